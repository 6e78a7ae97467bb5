//! The error of basis pursuit on a given signal, from `M` Gaussian measurements.
//!
//! For large `N`, each entry of the solution is distributed as `shrink(x + τZ, ατ)` with `Z` a unit
//! Gaussian (Donoho, Maleki and Montanari, *Message passing algorithms for compressed sensing*,
//! 2009; for complex signals Maleki, Anitori, Yang and Baraniuk, 2013). Two conditions fix `τ` and
//! `α`: the mean slope of that shrinkage is `δ = M/N`, and its mean squared error is `δτ²`. By
//! Stein's lemma, with `r = |x/τ + Z|`, they come to `E min(r, α)² = 1 - δ`. So each `τ` gives one
//! point of the curve of error against `M`.
//!
//! The paper's own rule, eq. 6 at `K = M / (4 ln(N/M))`, is much coarser: see
//! [`resolvable_terms`](super::resolvable_terms).

use std::f64::consts::PI;

use super::ranking::Ranking;
use super::search::bisect;
use super::special::ln_gamma;
use crate::error::{Result, ensure};

/// Magnitudes this far below the largest are lost to rounding in any solve.
const SMALLEST_SIZE: f64 = 1e-17;
/// Entries with `d|x/τ|²` past this lie beyond any threshold that arises.
const FAR: f64 = 120.0;
/// Enough terms of a Poisson series whose mean is below `FAR`.
const TERMS: usize = 220;
/// A count's safety margin, in units of `√(M (1 - M/N))`, which is how far the count that one
/// matrix needs strays from its median.
const MARGIN: f64 = 2.0;

/// All that the error of basis pursuit depends on.
#[derive(Clone, Debug, PartialEq)]
pub struct Forecast {
    /// Each magnitude, relative to the largest, and the share of the coefficients that have it.
    pub magnitudes: Vec<[f64; 2]>,
    /// The number of entries in the signal.
    pub size: usize,
    /// Whether the coefficients, and so the measurements, are complex.
    pub complex: bool,
}

impl Forecast {
    /// From the non-zero magnitudes among `count` coefficients, in groups 2% wide.
    pub(super) fn new(ranking: &Ranking, count: usize, size: usize, complex: bool) -> Self {
        let largest = ranking.runs().next().map_or(1.0, |(largest, _)| largest);
        let relative = ranking.runs().map(|(x, members)| (x / largest, members));
        let mut runs = relative.take_while(|&(x, _)| x > SMALLEST_SIZE).peekable();
        let (mut magnitudes, mut left) = (vec![[0.0; 2]], count);
        while let Some(&(first, _)) = runs.peek() {
            let (mut energy, mut members) = (0.0, 0);
            while let Some((x, more)) = runs.next_if(|&(x, _)| x > 0.98 * first) {
                (energy, members) = (energy + more as f64 * x * x, members + more);
            }
            magnitudes.push([
                (energy / members as f64).sqrt(),
                members as f64 / count as f64,
            ]);
            left -= members;
        }
        magnitudes[0][1] = left as f64 / count as f64;
        Self {
            magnitudes,
            size,
            complex,
        }
    }

    /// How many measurements bring `|estimate - x| / |x|` down to `relative_error`, for at least
    /// nine Gaussian matrices in ten. Zero asks for exact recovery.
    pub fn measurements_for(&self, relative_error: f64) -> Result<usize> {
        ensure!(
            (0.0..1.0).contains(&relative_error),
            "relative_error must be at least 0 and below 1, but is {relative_error}"
        );
        if self.root_mean_square() == 0.0 {
            return Ok(0);
        }
        let (share, _) = self.point_where(|_, error| error > relative_error);
        let median = share * self.size as f64;
        let margin = MARGIN * (median * (1.0 - share)).max(0.0).sqrt();
        Ok(((median + margin).ceil() as usize).min(self.size))
    }

    /// The median of `|estimate - x| / |x|` from `measurements` Gaussian measurements.
    pub fn error_for(&self, measurements: usize) -> f64 {
        if measurements >= self.size || self.root_mean_square() == 0.0 {
            return 0.0;
        }
        if measurements == 0 {
            return 1.0;
        }
        let wanted = measurements as f64 / self.size as f64;
        let (_, error) = self.point_where(|share, _| share < wanted);
        if error < SMALLEST_SIZE { 0.0 } else { error }
    }

    fn root_mean_square(&self) -> f64 {
        self.magnitudes
            .iter()
            .map(|[magnitude, share]| share * magnitude * magnitude)
            .sum::<f64>()
            .sqrt()
    }

    /// The `(δ, relative error)` at which `is_past` turns true as `τ` grows.
    fn point_where(&self, is_past: impl Fn(f64, f64) -> bool) -> (f64, f64) {
        let rms = self.root_mean_square();
        let point = |ln_tau: f64| {
            let share = NoisySignal::new(self, ln_tau.exp()).measured_share();
            (share, ln_tau.exp() * share.sqrt() / rms)
        };
        let low = 0.1 * SMALLEST_SIZE * rms;
        let high = 2.0 * rms * (self.size as f64).sqrt();
        point(bisect(low.ln(), high.ln(), |ln_tau| {
            let (share, error) = point(ln_tau);
            is_past(share, error)
        }))
    }
}

/// The distribution of `d r²`, where `d` is 1/2 for real signals and 1 for complex ones.
///
/// For one entry it is `Gamma(d + J)`, with `J` Poisson of mean `d|x/τ|²`.
struct NoisySignal {
    complex: bool,
    /// The probability of each `J`, over the entries that are not far.
    weights: [f64; TERMS],
    far_share: f64,
    /// The far entries' part of `E 1/r`.
    far_reciprocal: f64,
}

impl NoisySignal {
    fn new(forecast: &Forecast, tau: f64) -> Self {
        let complex = forecast.complex;
        let mut noisy = Self {
            complex,
            weights: [0.0; TERMS],
            far_share: 0.0,
            far_reciprocal: 0.0,
        };
        for &[magnitude, share] in &forecast.magnitudes {
            let mean = noisy.shape() * (magnitude / tau).powi(2);
            if mean > FAR {
                noisy.far_share += share;
                noisy.far_reciprocal += share * tau / magnitude * (1.0 + 0.25 / mean);
                continue;
            }
            let mut probability = (-mean).exp();
            for (j, weight) in noisy.weights.iter_mut().enumerate() {
                *weight += share * probability;
                probability *= mean / (j + 1) as f64;
                if probability < 1e-18 && j as f64 > mean {
                    break;
                }
            }
        }
        noisy
    }

    fn shape(&self) -> f64 {
        if self.complex { 1.0 } else { 0.5 }
    }

    /// The `δ` at which both conditions hold.
    fn measured_share(&self) -> f64 {
        let ln_cut = bisect(-40.0, 4.0, |ln_cut| {
            let (clipped, slope) = self.moments(ln_cut.exp());
            clipped > 1.0 - slope
        });
        self.moments(ln_cut.exp()).1.clamp(0.0, 1.0)
    }

    /// `E min(r, α)²` and the shrinkage's mean slope, where `cut` is `dα²`.
    fn moments(&self, cut: f64) -> (f64, f64) {
        let d = self.shape();
        let below = gamma_ladder(d, cut);
        let (mut clipped, mut slope) = (self.far_share * cut, self.far_share);
        for (j, weight) in self.weights.iter().enumerate() {
            clipped += weight * ((d + j as f64) * below[j + 1] + cut * (1.0 - below[j]));
            slope += weight * (1.0 - below[j]);
        }
        if self.complex {
            // Shrinking a modulus also contracts across it, which takes α/2r off the slope.
            let below = gamma_ladder(0.5, cut);
            let (mut reciprocal, mut gamma_ratio) = (self.far_reciprocal, PI.sqrt());
            for (j, weight) in self.weights.iter().enumerate() {
                reciprocal += weight * gamma_ratio * (1.0 - below[j]);
                gamma_ratio *= (j as f64 + 0.5) / (j as f64 + 1.0);
            }
            slope -= 0.5 * cut.sqrt() * reciprocal;
        }
        (clipped / d, slope)
    }
}

/// `P(Gamma(shape + j) ≤ x)` for each `j`, as the tails of one series.
fn gamma_ladder(shape: f64, x: f64) -> [f64; TERMS + 1] {
    let mut ladder = [0.0; TERMS + 1];
    let (mut term, mut used) = ((shape * x.ln() - x - ln_gamma(shape + 1.0)).exp(), 0);
    while used < TERMS && term > 1e-30 {
        ladder[used] = term;
        used += 1;
        term *= x / (shape + used as f64);
    }
    (0..used).rev().for_each(|j| ladder[j] += ladder[j + 1]);
    ladder
}
