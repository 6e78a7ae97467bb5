//! The variance of the noise, by MacKay's fixed-point rule ("Bayesian interpolation", 1992).

/// The noise's share of the measurements' power at the start.
const FIRST_GUESS: f64 = 1e-2;
/// The same, when it is approached from above.
const HIGHEST_GUESS: f64 = 0.7;
/// The share of a shortfall in the residual by which it then falls.
const ANNEALING: f64 = 0.5;
/// Below this share, it may as well be a signal's smallest entries.
const FAINT: f64 = 1e-5;

/// The noise's variance, given or being learned.
#[derive(Clone, Copy)]
pub struct Noise {
    /// The current value.
    pub variance: f64,
    learned: bool,
    floor: f64,
    /// The measurements' mean square.
    pub power: f64,
    /// How many measurements' worth of the residual it explains.
    weight: f64,
    /// The number of measurements.
    count: usize,
    is_annealed: bool,
}

impl Noise {
    /// Noise on measurements with the mean square `power`, stored with this relative precision.
    pub fn new(given: Option<f64>, power: f64, precision: f64) -> Self {
        // Rounding errors must pass for noise, or an exact fit would never settle.
        let floor = power * (4.0 * precision).max(1e-13).powi(2);
        Self {
            variance: given
                .unwrap_or(FIRST_GUESS * power)
                .clamp(floor, 1e12 * power),
            learned: given.is_none(),
            floor,
            power,
            weight: 0.0,
            count: 1,
            is_annealed: false,
        }
    }

    /// The same, with a first guess that is this many times as large.
    pub fn guessing(mut self, factor: f64) -> Self {
        self.variance *= if self.learned { factor } else { 1.0 };
        self
    }

    /// Lowers a first guess that is far above a bound, where it could rest for good.
    pub fn bound(&mut self, most: f64) {
        if self.learned {
            self.variance = self.variance.min(1e4 * most).max(self.floor);
        }
    }

    /// The same, to be approached from above.
    ///
    /// Where `A Aᴴ` is nearly a multiple of the identity, noise looks like many small entries. Once
    /// the prior has taken it for those it never returns, and no held-out measurement can tell.
    pub fn annealed(mut self) -> Self {
        if self.learned {
            (self.variance, self.is_annealed) = (HIGHEST_GUESS * self.power, true);
        }
        self
    }

    /// Whether it matters to the fit, yet is so faint that it may be a signal's smallest entries.
    pub fn is_suspect(&self) -> bool {
        self.learned && self.weight > 1.0 && self.variance < FAINT * self.power
    }

    /// The share of the measurements that it explains.
    pub fn share(&self) -> f64 {
        self.weight / self.count as f64
    }

    /// Whether it is being learned.
    pub fn is_learned(&self) -> bool {
        self.learned
    }

    /// The same, known to have this variance.
    pub fn fixed_at(self, variance: f64) -> Self {
        Self {
            variance: variance.max(self.floor),
            learned: false,
            ..self
        }
    }

    /// Takes the squared residual of `count` measurements in units of the variance, and the value
    /// expected of it.
    pub fn update(&mut self, mut observed: f64, expected: f64, count: usize) {
        let is_short = observed < expected && self.variance > FAINT * self.power;
        if self.is_annealed && is_short {
            // The sites lag, so a shortfall is their fault as far as they account for the residual.
            let share = (expected / count as f64).min(1.0);
            observed = expected * (observed / expected).max(1e-3).powf(ANNEALING * share);
        }
        // Where less than one measurement's worth speaks for noise, lean toward none.
        // Noise below 120 dB is rarer still.
        let prior_count = if self.variance < 1e-12 * self.power {
            3.0
        } else {
            0.5
        };
        let lean = prior_count * expected / (expected + 0.5);
        (self.weight, self.count) = (expected, count);
        let ratio = observed / (expected + lean);
        if self.learned && ratio >= 0.0 {
            self.variance = (self.variance * ratio.clamp(0.1, 4.0)).max(self.floor);
        }
    }
}
