//! What the methods are given, and what they hand back.

use crate::decode::compressible::residual_norm;
use crate::prior::{Family, Prior};
use crate::runtime::Stages;
use crate::solver::bayes::{Given, Noise, Posterior};
use crate::solver::{Run, Units};
use crate::{Operator, Recovery, Result, Scalar};

/// A problem with no basis, and what is known about it in its [`Units`].
pub struct Task<'a, T: Scalar> {
    pub a: &'a dyn Operator<T>,
    pub y: &'a [T],
    pub units: Units,
    pub bands: &'a [u32],
    pub given: Option<Given>,
    pub noise: Noise,
    pub monitor: &'a Stages<'a>,
}

/// A posterior in the task's [`Units`], and how it was found.
pub struct Outcome<T> {
    pub posterior: Posterior<T>,
    pub method: &'static str,
    pub run: Run,
}

impl<T: Scalar> Task<'_, T> {
    /// The outcome in the caller's units.
    pub fn report<U: Scalar>(
        &self,
        Outcome {
            posterior,
            method,
            run,
        }: Outcome<U>,
        known: Option<Prior>,
    ) -> Result<Recovery<T>> {
        let (x, unit) = (self.units.restore(&posterior.mean), self.units.signal());
        let expected_error = posterior.variance.iter().sum::<f64>() * unit * unit;
        let residual_norm = residual_norm(self.a, self.y, &x)?;
        let mut recovery = Recovery::new(x, method, run, expected_error, residual_norm);
        let std = |variance: &f64| T::Real::of(variance.sqrt() * unit);
        recovery.std = Some(posterior.variance.iter().map(std).collect());
        recovery.noise_std = Some(posterior.noise.sqrt() * self.units.measurement);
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
}
