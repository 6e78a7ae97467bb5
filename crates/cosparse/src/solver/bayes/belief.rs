//! The prior of each band: given, or learned from the cavities.
//!
//! Two models compete: Student's t for compressible signals, and the same with exact zeros for
//! sparse ones. They are averaged by their likelihoods. Neighbouring bands pull on each other, as
//! strongly as they turn out to be alike, so that a small or poorly measured band stays sensible.

use super::Given;
use super::bands::Alignment;
use super::mixture::{Cavity, Moments, Window};
use super::student::{Anchor, Readings, Shape, Student};
use crate::linalg::{Scalar, vectorized};

/// The log-likelihood that exact zeros must gain, to be as credible as their absence.
const LOG_ODDS_AGAINST_ZEROS: f64 = 3.0;
/// The least variance of the difference between the shapes of neighbouring bands.
const LEAST_DIVERSITY: Shape = [0.1, 1.0, 1.0];

/// The priors of all bands.
#[derive(Clone)]
pub struct Beliefs {
    given: Option<Given>,
    /// For each band, the model without and with exact zeros.
    models: Vec<[Student; 2]>,
    /// The probability of the latter.
    sparse_share: f64,
    /// The log-likelihood that it must gain to be as credible.
    log_odds_against: f64,
    /// How far below a cavity's variance an entry's may be, and still add up to something.
    depth: f64,
    /// About the signal's energy.
    energy: f64,
    ceiling: f64,
    window: Window,
    /// For each band, the weights of the window's components.
    weights: Vec<Vec<f64>>,
    /// The cavities last learned from, and how many of them each band has.
    cavities: Vec<Cavity>,
    sizes: Vec<usize>,
    rows: Vec<f64>,
}

impl Beliefs {
    /// Starting priors for an M×N problem in which each band has about this mean square.
    pub fn new(given: Option<Given>, powers: &[f64], [m, n]: [usize; 2]) -> Self {
        // Bands have had their powers fitted, so they start nearer to a Gaussian.
        let fitted = powers.len() > 1;
        let start = |&power: &f64| [false, true].map(|sparse| Student::new(power, sparse, fitted));
        let ceiling = 4.0 * powers.iter().copied().fold(n as f64, f64::max);
        let least = 1e-4 * powers.iter().copied().fold(0.01, f64::min);
        let mut beliefs = Self {
            given,
            models: powers.iter().map(start).collect(),
            sparse_share: 0.0,
            log_odds_against: LOG_ODDS_AGAINST_ZEROS,
            depth: 32.0 * (n as f64 / m as f64).max(1.0),
            energy: n as f64,
            ceiling,
            window: Window::new(least, 4.0 * ceiling, false),
            weights: Vec::new(),
            cavities: Vec::new(),
            sizes: Vec::new(),
            rows: Vec::new(),
        };
        beliefs.weigh();
        beliefs
    }

    /// The number of bands.
    pub fn bands(&self) -> usize {
        self.models.len()
    }

    /// Learns from each band's cavities by `rate` of a full step.
    pub fn learn(&mut self, bands: &[Vec<Cavity>], circular: bool, rate: f64) {
        self.cavities = bands.concat();
        let least = (self.cavities.iter()).fold(f64::MAX, |least, c| least.min(c.variance));
        let most = match &self.given {
            // No rung matters that is far beyond every reading.
            Some(given) => given.ceiling().min(1e4 * self.ceiling),
            None => 4.0 * self.ceiling,
        };
        self.window = Window::new(least / self.depth, most, circular);
        let width = self.window.len();
        self.rows.resize(self.cavities.len() * width, 0.0);
        self.window.likelihoods(&self.cavities, &mut self.rows);
        if self.given.is_none() {
            self.fit(bands, rate);
        }
        self.weigh();

        // Without a ceiling, a heavy tail would read huge entries into the noise on weak columns.
        let (mut rows, mut largest) = (self.rows.chunks_exact(width), self.energy);
        for (cavities, weights) in bands.iter().zip(&self.weights) {
            for (&cavity, row) in cavities.iter().zip(&mut rows) {
                if cavity.square > largest {
                    let gain = self.window.moments(weights, row, cavity).gain;
                    largest = largest.max(gain.powi(2) * cavity.square);
                }
            }
        }
        self.ceiling = 4.0 * largest;
        self.sizes = bands.iter().map(Vec::len).collect();
    }

    /// The posteriors of the cavities last learned from, band by band.
    pub fn posteriors(&self) -> Vec<Vec<Moments>> {
        let mut readings = self
            .cavities
            .iter()
            .zip(self.rows.chunks_exact(self.window.len()));
        let of_band = |(&size, weights): (&usize, &Vec<f64>)| {
            let mut moments = Vec::with_capacity(size);
            vectorized(
                #[inline(always)]
                || {
                    for (&cavity, row) in readings.by_ref().take(size) {
                        moments.push(self.window.moments(weights, row, cavity));
                    }
                },
            );
            moments
        };
        self.sizes.iter().zip(&self.weights).map(of_band).collect()
    }

    /// [`Beliefs::learn`] from every entry's reading and its variance.
    pub fn learn_from<W: Scalar<Part = f64>>(
        &mut self,
        bands: &[u32],
        readings: &[(W, f64)],
        rate: f64,
    ) {
        let mut cavities = vec![Vec::new(); self.bands()];
        let mut alignment = Alignment::default();
        for (&band, &(reading, variance)) in bands.iter().zip(readings) {
            alignment.add(reading, variance);
            cavities[band as usize].push(Cavity {
                square: reading.modulus_sq(),
                variance,
                count: 1.0,
            });
        }
        self.learn(&cavities, alignment.is_circular(), rate);
    }

    /// [`Beliefs::posteriors`] after [`Beliefs::learn_from`], in the entries' order.
    pub fn entry_posteriors(&self, bands: &[u32]) -> Vec<Moments> {
        let mut by_band: Vec<_> = self.posteriors().into_iter().map(Vec::into_iter).collect();
        let next = |&band: &u32| by_band[band as usize].next();
        bands.iter().filter_map(next).collect()
    }

    fn fit(&mut self, bands: &[Vec<Cavity>], rate: f64) {
        let mut advantage = -self.log_odds_against;
        for (model, sign) in [(0, -1.0), (1, 1.0)] {
            let kinship = self.kinship(model);
            let mut rest = self.rows.as_slice();
            for (band, cavities) in bands.iter().enumerate() {
                let mut anchor = Anchor::vague(model == 1);
                anchor.precision = anchor.precision.map(|p| p / bands.len() as f64);
                for neighbour in [band.wrapping_sub(1), band + 1] {
                    if let Some(models) = self.models.get(neighbour) {
                        anchor.combine(models[model].shape, kinship);
                    }
                }
                let rows;
                (rows, rest) = rest.split_at(cavities.len() * self.window.len());
                let readings = Readings {
                    window: &self.window,
                    ceiling: self.ceiling,
                    cavities,
                    rows,
                };
                advantage += sign * self.models[band][model].improve(&readings, anchor, rate);
            }
        }
        let advantage = advantage - (bands.len() - 1) as f64;
        self.sparse_share += 0.5 * rate * (1.0 / (1.0 + (-advantage).exp()) - self.sparse_share);
    }

    /// The precision of the difference between the shapes of neighbouring bands.
    fn kinship(&self, model: usize) -> Shape {
        std::array::from_fn(|p| {
            let gap = |pair: &[[Student; 2]]| pair[0][model].shape[p] - pair[1][model].shape[p];
            let squares: f64 = self.models.windows(2).map(|pair| gap(pair).powi(2)).sum();
            1.0 / (LEAST_DIVERSITY[p] + squares / self.models.len() as f64)
        })
    }

    fn weigh(&mut self) {
        let of_band = |models: &[Student; 2]| match &self.given {
            Some(given) => self.window.gather(&given.0),
            None => {
                let [[dense, ..], [sparse, ..]] =
                    models.map(|model| model.weights(&self.window, self.ceiling));
                let blend =
                    |(a, b): (f64, f64)| (1.0 - self.sparse_share) * a + self.sparse_share * b;
                dense.into_iter().zip(sparse).map(blend).collect()
            }
        };
        self.weights = self.models.iter().map(of_band).collect();
    }

    /// The components, and their weights in a band.
    pub fn mixture(&self, band: u32) -> (&Window, &[f64]) {
        (&self.window, &self.weights[band as usize])
    }

    /// Sets whether exact zeros need much more evidence than usual.
    ///
    /// Zeros and faint noise together mimic a compressible signal, but estimate it worse.
    pub fn lower_odds_of_zeros(&mut self, lowered: bool) {
        if self.log_odds_against.is_finite() {
            self.log_odds_against = LOG_ODDS_AGAINST_ZEROS * if lowered { 8.0 } else { 1.0 };
        }
    }

    /// Rules out exact zeros, and says whether they were possible until now.
    pub fn forgo_zeros(&mut self) -> bool {
        std::mem::replace(&mut self.log_odds_against, f64::INFINITY).is_finite()
            && self.are_learned()
    }

    /// Whether the prior is being learned.
    pub fn are_learned(&self) -> bool {
        self.given.is_none()
    }

    /// `(q, scale)` of Student's t for each band.
    pub fn by_band(&self) -> Vec<(f64, f64)> {
        self.models.iter().map(|m| m[0].parameters()).collect()
    }

    /// `(q, scale)` of one Student's t for all entries.
    pub fn overall(&self) -> (f64, f64) {
        let mut model = self.models[self.bands() - 1][0];
        let readings = Readings {
            window: &self.window,
            ceiling: self.ceiling,
            cavities: &self.cavities,
            rows: &self.rows,
        };
        for _ in 0..if self.bands() > 1 { 20 } else { 0 } {
            model.improve(&readings, Anchor::vague(false), 1.0);
        }
        model.parameters()
    }
}
