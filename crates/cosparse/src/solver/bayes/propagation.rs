//! Expectation propagation (Minka, 2001), with every site updated at once.
//!
//! Each site becomes the Gaussian that gives its entry the same mean and variance as the true prior
//! would. On incoherent columns this finds the posterior mean in tens of rounds. On collinear ones
//! it cycles or diverges, so it reports convergence only when the two views of the means agree:
//! small steps alone prove nothing.
//!
//! On a large, well-conditioned system the first rounds pool the sites' variances, which leaves
//! nothing to factor. They learn the prior and the noise, and a few full rounds then finish.

use super::{Noise, Posterior, Start, System, Trend};
use crate::linalg::matrix::{self, column};
use crate::linalg::vector::norm;
use crate::solver::{Solver, Step};
use crate::{Result, Scalar, Status};

/// The distance from a fixed point, in posterior standard deviations, at which to stop.
const TOLERANCE: f64 = 0.03;
/// The distance that is still accepted when rounds bring no more progress.
const LOOSE_TOLERANCE: f64 = 0.1;
/// Rounds without progress before taking shorter steps, and as many again before giving up.
const PATIENCE: usize = 6;
/// A site is at most this much wider than its cavity, which keeps the covariance well conditioned.
const WIDEST_SITE: f64 = 1e3;
/// Singular values within this ratio are too alike to tell noise from small entries.
const FLAT: f64 = 4.0;
/// Where a round takes so many multiply-adds, up to so many first ones are pooled.
const LEAST_POOLED_COST: usize = 10_000_000;
const POOLED_ROUNDS: usize = 20;

/// The state of expectation propagation.
pub struct Propagation<'a, W> {
    system: &'a System<W>,
    bands: &'a [u32],
    site_means: Vec<W>,
    site_variances: Vec<f64>,
    noise: Noise,
    trend: Trend,
    damping: f64,
    /// The most rounds still to take in which all sites share one variance.
    pooled_rounds: usize,
    /// The latest estimate.
    pub posterior: Posterior<W>,
}

impl<'a, W: Scalar<Part = f64>> Propagation<'a, W> {
    /// `bands` holds each entry's band.
    pub fn new(system: &'a System<W>, bands: &'a [u32], start: Start) -> Self {
        let Start {
            variances,
            beliefs,
            noise,
        } = start;
        let n = system.unknowns();
        let noise = if beliefs.bands() == 1 && system.spread() < FLAT {
            noise.annealed(1.0)
        } else {
            noise
        };
        let is_dear = system.rank().pow(2) * n >= LEAST_POOLED_COST;
        let pooled_rounds = if is_dear && beliefs.bands() == 1 && system.is_well_conditioned() {
            POOLED_ROUNDS
        } else {
            0
        };
        Self {
            system,
            bands,
            site_means: vec![W::zero(); n],
            site_variances: variances,
            noise,
            trend: Trend::new(),
            damping: 0.8,
            pooled_rounds,
            posterior: Posterior {
                mean: vec![W::zero(); n],
                variance: vec![1.0; n],
                noise: noise.variance,
                beliefs,
            },
        }
    }

    /// How nearly another column could stand in for that of a large entry, as a correlation.
    ///
    /// Near one the posterior has many modes, and a fixed point describes only one of them.
    pub fn ambiguity(&self) -> f64 {
        const ENTRIES: usize = 16;
        let n = self.site_means.len();
        // Correlations count only in the directions that stand out of the noise and the small entries.
        let mut sites = self.site_variances.clone();
        let typical = *sites.select_nth_unstable_by(n / 4, f64::total_cmp).1;
        let whitened =
            (self.system).whiten(&self.site_means, &vec![typical; n], &mut self.noise.clone());
        let columns = whitened.matrix();
        let norms: Vec<f64> = (0..n).map(|j| norm(column(columns, j))).collect();
        let size = |j: usize| self.posterior.mean[j].modulus() * norms[j];
        let mut largest: Vec<usize> = (0..n).collect();
        largest.sort_by(|&i, &j| size(j).total_cmp(&size(i)));
        let (mut overlaps, mut worst) = (vec![W::zero(); n], 0.0f64);
        for &j in largest.iter().take(ENTRIES).filter(|&&j| size(j) > 0.5) {
            matrix::adjoint(columns, column(columns, j), &mut overlaps);
            for other in (0..n).filter(|&other| other != j && norms[other] > 0.0) {
                worst = worst.max(overlaps[other].modulus() / (norms[j] * norms[other]));
            }
        }
        worst
    }

    /// Whether all sites still share one variance.
    pub fn is_pooled(&self) -> bool {
        self.pooled_rounds > 0
    }

    /// The mean logarithm of the cavities' variances, which falls as long as the fit sharpens.
    pub fn log_variance(&self) -> f64 {
        self.trend.log_variance
    }

    /// Whether the estimate is certain, to within rounding errors.
    pub fn is_exact(&self, precision: f64) -> bool {
        let Posterior { mean, variance, .. } = &self.posterior;
        variance.iter().sum::<f64>().sqrt() < (100.0 * precision).max(1e-8) * norm(mean)
    }

    /// Moves each site toward the one that reproduces its entry's posterior.
    fn update_sites(&mut self, readings: &[(W, f64)], damping: f64) {
        let Posterior { mean, variance, .. } = &self.posterior;
        // A posterior wider than its cavity would need a negative variance. Clipping it alone
        // would shrink the error bars round after round, so the other entries take up the excess.
        let (mut excess, mut room) = (0.0, 1e-9);
        for (&(_, c), variance) in readings.iter().zip(variance) {
            let ratio = variance / c;
            excess += (ratio - 1.0).max(0.0);
            room += (1.0 - ratio).max(0.0);
        }
        let taken_up = (excess / room).min(0.5);
        let precision =
            |ratio: f64, c: f64| (1.0 / ratio.max(1e-80) - 1.0).max(1.0 / WIDEST_SITE) / c;
        let pooled = self.is_pooled().then(|| {
            let (count, pairs) = (readings.len() as f64, readings.iter().zip(variance));
            let ratio = pairs.map(|(&(_, c), variance)| variance / c).sum::<f64>() / count;
            precision(
                ratio,
                count / readings.iter().map(|&(_, c)| 1.0 / c).sum::<f64>(),
            )
        });
        for (j, &(reading, c)) in readings.iter().enumerate() {
            let ratio = (variance[j] / c).min(1.0);
            let precision =
                pooled.unwrap_or_else(|| precision(ratio + taken_up * (1.0 - ratio), c));
            let shift = mean[j].scaled(precision) + (mean[j] - reading).scaled(1.0 / c);
            let old = (1.0 - damping) / self.site_variances[j];
            let damped = 1.0 / (damping * precision + old);
            self.site_means[j] =
                (shift.scaled(damping) + self.site_means[j].scaled(old)).scaled(damped);
            self.site_variances[j] = damped;
        }
    }
}

impl<W: Scalar<Part = f64>> Solver for Propagation<'_, W> {
    fn step(&mut self) -> Result<Step> {
        let (means, variances) = (&self.site_means, &self.site_variances);
        let whitened = self.system.whiten(means, variances, &mut self.noise);
        let (readings, linear_means) = whitened.read(means, variances);
        self.posterior
            .beliefs
            .lower_odds_of_zeros(self.noise.is_suspect());
        self.posterior
            .beliefs
            .learn_from(self.bands, &readings, 1.0);
        let moments = self.posterior.beliefs.entry_posteriors(self.bands);

        let (mut mismatch, mut spread, mut log_variance) = (0.0, 1e-3, 0.0);
        for (j, &(reading, c)) in readings.iter().enumerate() {
            let mean = reading.scaled(moments[j].gain);
            mismatch += (mean - linear_means[j]).modulus_sq() / c;
            spread += moments[j].variance / c;
            log_variance += c.ln() / readings.len() as f64;
            (self.posterior.mean[j], self.posterior.variance[j]) = (mean, moments[j].variance);
        }
        self.posterior.noise = self.noise.variance;
        if !(mismatch + log_variance).is_finite() {
            return Ok(Step::Stop(Status::Stalled));
        }
        let distance = self.trend.record((mismatch / spread).sqrt(), log_variance);
        if self.is_pooled() {
            self.pooled_rounds -= 1;
            if distance < TOLERANCE || self.trend.idle >= PATIENCE / 2 {
                self.pooled_rounds = 0;
            }
            // The shared variance says nothing about each site's own, so the first step is whole.
            let damping = if self.is_pooled() { self.damping } else { 1.0 };
            self.update_sites(&readings, damping);
            if !self.is_pooled() {
                self.trend = Trend::new();
            }
            return Ok(Step::Continue(None));
        }
        let impatient = self.trend.idle >= PATIENCE;
        if distance
            < if impatient {
                LOOSE_TOLERANCE
            } else {
                TOLERANCE
            }
        {
            return Ok(Step::Stop(Status::Converged));
        }
        if self.trend.idle >= 2 * PATIENCE {
            // The rounds may only be swinging between the priors with and without exact zeros.
            if !self.posterior.beliefs.forgo_zeros() {
                return Ok(Step::Stop(Status::Stalled));
            }
            self.trend = Trend::new();
        }
        if impatient {
            self.damping = 0.4;
        }
        self.update_sites(&readings, self.damping);
        Ok(Step::Continue(Some(distance)))
    }
}
