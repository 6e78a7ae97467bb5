//! The error bars of a regression's predictions.

use crate::error::ensure;
use crate::linalg::MatRef;
use crate::linalg::vector::norm;
use crate::noise::{Likelihood, Observation};
use crate::operator::image_energies;
use crate::{Operator, Recovery, Result, Scalar};

/// Two intervals, in standard deviations, and the shares of a Gaussian that they cover.
const INTERVALS: [(f64, f64); 2] = [(0.6745, 0.5), (1.96, 0.95)];
/// The residuals' shape counts as much as a Gaussian's once there are so many.
const TRUSTED_COUNT: f64 = 30.0;
/// A sample that decides more of its own prediction leaves a residual that says little.
const MOST_LEVERAGE: f64 = 0.8;

/// Choosing among the features flatters the residuals, beyond what fitting them does. The bars widen
/// by this times the share of the samples that the fit uses up, times the share that it leaves.
const SEARCH: f64 = 0.4;

/// Draws of a model's error, which keep the coefficients' correlations.
#[derive(Clone, Debug)]
pub struct Uncertainty<W> {
    /// The number of features.
    pub features: usize,
    /// For each draw, the coefficients' errors and then the intercept's. Their squares add up to variances.
    pub errors: Vec<W>,
    /// The deviation of the noise on a new target.
    pub noise: f64,
}

impl<W: Scalar<Part = f64, Wide = W>> Uncertainty<W> {
    /// For a fit of `y` to the columns of `a`, the last of which is the intercept's.
    ///
    /// Real residuals have heavier tails than a Gaussian. So all is scaled until the two intervals
    /// together cover their share of the samples, each as predicted from the others.
    pub(super) fn new<T: Scalar<Wide = W>>(
        a: &dyn Operator<T>,
        y: &[T],
        fit: &Recovery<T>,
    ) -> Result<Self> {
        let noise = fit.noise_std.unwrap_or(0.0);
        let share = (fit.errors.len() as f64).powf(-0.5);
        let errors = fit
            .errors
            .iter()
            .flatten()
            .map(|error| error.rescaled(share))
            .collect();
        let mut uncertainty = Self {
            features: a.cols() - 1,
            errors,
            noise,
        };
        let (mut scores, mut leverage, plain) = (Vec::new(), 0.0, Likelihood::default());
        let model = fit
            .noise
            .as_ref()
            .map_or(&plain, |noise| &noise.channels()[0]);
        let misses = Vec::from_iter(
            y.iter()
                .zip(&*a.image(&fit.x)?)
                .map(|(&y, &mean)| norm(&[y - mean]) / noise),
        );
        let weight = |&measured: &f64| {
            model
                .approximate(&Observation {
                    measured,
                    mean: 0.0,
                    std: 1.0,
                    misfit: 1.0,
                })
                .weight
        };
        let mean_weight = misses.iter().map(weight).sum::<f64>() / y.len() as f64;
        for (miss, variance) in misses.iter().zip(uncertainty.variances(a, 1.0 / noise)?) {
            let left = 1.0 - variance * weight(miss) / mean_weight;
            leverage += (1.0 - left).min(1.0) / y.len() as f64;
            scores.extend(
                (left > 1.0 - MOST_LEVERAGE).then(|| miss / (left * (left + variance)).sqrt()),
            );
        }
        scores.sort_by(f64::total_cmp);
        let count = scores.len() as f64;
        let excess = |factor: f64| {
            let covered =
                |width: f64| scores.partition_point(|&score| score < factor * width) as f64;
            INTERVALS
                .iter()
                .map(|(width, share)| covered(*width) - share * count)
                .sum::<f64>()
        };
        let mut factors = (-70..70).map(|step| (0.01 * f64::from(step)).exp());
        let factor = factors.find(|&factor| excess(factor) >= 0.0).unwrap_or(2.0);
        let factor = if W::IS_COMPLEX {
            1.0
        } else {
            factor.powf(count / (count + TRUSTED_COUNT))
        };
        let factor = factor * (1.0 + SEARCH * leverage * (1.0 - leverage));
        uncertainty.noise *= factor;
        uncertainty
            .errors
            .iter_mut()
            .for_each(|error| *error = error.scaled(factor));
        Ok(uncertainty)
    }

    /// Turns errors for features that were shifted and then multiplied into those for the features.
    pub(super) fn unstandardise<T: Scalar>(&mut self, shifts: &[T], factors: &[f64]) {
        for draw in self.errors.chunks_mut(self.features + 1) {
            for j in 0..self.features {
                draw[j] = draw[j].scaled(factors[j]);
                let moved = draw[j] * shifts[j].cast::<W>();
                draw[self.features] -= moved;
            }
        }
    }

    /// For each row of `samples`, with or without the intercept's column, the variance of its
    /// prediction times `factor²`.
    fn variances<T: Scalar<Wide = W>>(
        &self,
        samples: &dyn Operator<T>,
        factor: f64,
    ) -> Result<Vec<f64>> {
        let (n, width) = (samples.cols(), self.features + 1);
        let draws = MatRef::from_column_major_slice(&self.errors, width, self.errors.len() / width);
        let offset = |k: usize| if n < width { draws[(n, k)] } else { W::zero() };
        let offsets = Vec::from_iter((0..draws.ncols()).map(offset));
        image_energies(samples, draws.subrows(0, n), &offsets, factor)
    }

    /// The standard deviation of a new target about its prediction, for each row of `samples`.
    pub fn predict(&self, samples: &dyn Operator<W>) -> Result<Vec<f64>> {
        let n = self.features;
        ensure!(
            samples.cols() == n && self.errors.len().is_multiple_of(n + 1),
            "each sample must have the model's {n} features"
        );
        let unit = self.noise.max(norm(&self.errors)).max(f64::MIN_POSITIVE);
        let std = |variance: f64| (unit * variance.sqrt()).hypot(self.noise);
        Ok(self
            .variances(samples, 1.0 / unit)?
            .into_iter()
            .map(std)
            .collect())
    }
}
