//! What the methods are given, and what they hand back.

use crate::decode::compressible::residual_norm;
use crate::linalg::vector::norm;
use crate::operator::Repeated;
use crate::prior::{Family, Prior};
use crate::runtime::Stages;
use crate::solver::bayes::effects::Selection;
use crate::solver::bayes::{Given, Noise, Posterior, Sharing};
use crate::solver::{Run, Units};
use crate::{Operator, Recovery, Result, Scalar};

/// A problem with no basis, and what is known about it in its [`Units`].
pub struct Task<'a, T: Scalar> {
    pub a: &'a dyn Operator<T>,
    /// The measurements of each signal, one after the other.
    pub y: &'a [T],
    pub units: Units,
    pub bands: &'a [u32],
    pub sharing: Option<&'a Sharing>,
    pub given: Option<Given>,
    pub nonnegative: bool,
    pub noise: Noise,
    /// Whether what may be noise or signal counts as noise, as in a regression.
    pub expects_noise: bool,
    /// Whether pooled rounds will do, since the estimate only serves a comparison.
    pub is_rough: bool,
    /// Whether to draw the estimate's errors.
    pub wants_errors: bool,
    pub max_iter: usize,
    pub monitor: &'a Stages<'a>,
}

/// A posterior in the task's [`Units`], and how it was found.
pub struct Outcome<W> {
    pub posterior: Posterior<W>,
    /// Empty if it is not known.
    pub selection: Selection,
    /// Draws of the mean's error, if they are wanted.
    pub errors: Vec<Vec<W>>,
    /// The logarithm of the data's probability, up to a constant, where that is known and wanted.
    pub evidence: Option<f64>,
    pub method: &'static str,
    pub run: Run,
}

impl<W> Outcome<W> {
    /// Takes the estimate of further rounds, unless they failed to improve on a fixed point.
    pub fn take_if_converged(&mut self, later: Self) {
        match later.run.status {
            crate::Status::Converged | crate::Status::Cancelled => *self = later,
            _ => self.run.iterations = later.run.iterations,
        }
    }
}

impl<T: Scalar> Task<'_, T> {
    pub fn signals(&self) -> usize {
        self.y.len() / self.a.rows()
    }

    /// The outcome in the caller's units.
    pub fn report(&self, outcome: Outcome<T::Wide>, known: Option<Prior>) -> Result<Recovery<T>> {
        let Outcome {
            mut posterior,
            selection,
            errors,
            method,
            run,
            ..
        } = outcome;
        if self.nonnegative {
            posterior
                .mean
                .iter_mut()
                .for_each(|x| *x = T::Wide::of(x.real_f64().max(0.0)));
        }
        let (x, unit) = (self.units.restore(&posterior.mean), self.units.signal());
        let expected_error = posterior.variance.iter().sum::<f64>() * unit * unit;
        let residual_norm = residual_norm(&Repeated::new(self.a, self.y), self.y, &x)?;
        let mut recovery = Recovery::new(x, method, run, expected_error, residual_norm);
        let std = |variance: &f64| T::Real::of(variance.sqrt() * unit);
        recovery.std = Some(posterior.variance.iter().map(std).collect());
        recovery.inclusion = Some(selection.inclusion).filter(|inclusion| !inclusion.is_empty());
        recovery.effects = selection.effects;
        recovery.errors = errors
            .iter()
            .map(|error| self.units.restore(error))
            .collect();
        recovery.noise_std = Some(posterior.noise.sqrt() * self.units.measurement);
        if recovery.converged()
            && residual_norm / self.units.measurement > self.most_residual(&posterior)
        {
            recovery.status = crate::Status::Stalled;
        }
        let student = |(q, scale): (f64, f64)| Prior::new(Family::StudentT, q, scale * unit).ok();
        recovery.prior = known.or_else(|| student(posterior.beliefs.overall()));
        if posterior.beliefs.bands() > 1 {
            recovery.band_priors = posterior
                .beliefs
                .by_band()
                .into_iter()
                .filter_map(student)
                .collect();
        }
        Ok(recovery)
    }

    /// The largest residual that agrees with the noise: its norm and a quarter more, four deviations of
    /// that, a twentieth of the error bars as the tolerance of the rounds, and rounding errors.
    fn most_residual(&self, posterior: &Posterior<T::Wide>) -> f64 {
        let noise =
            posterior.noise.sqrt() * (1.25 * (self.y.len() as f64).sqrt() + 4.0 * 0.5f64.sqrt());
        let rounding = (100.0 * T::PRECISION).max(1e-8)
            * (norm(self.y) / self.units.measurement + norm(&posterior.mean));
        let is_seen = |variance: &&f64| **variance < self.bands.len() as f64;
        noise
            + 0.05
                * posterior
                    .variance
                    .iter()
                    .filter(is_seen)
                    .sum::<f64>()
                    .sqrt()
                    .min(norm(&posterior.mean))
            + rounding
    }
}
