//! Linear regression with an intercept, and a prior on the coefficients that is learned.

use super::reweighting::{self, Fitter};
use super::samples::Samples;
use super::standard::{Size, Standard, centre};
use super::uncertainty::Uncertainty;
use super::{Settings, intercept};
use crate::decode::check_measurements;
use crate::error::ensure;
use crate::noise::Loss;
use crate::operator::weighted_rows;
use crate::runtime::Stages;
use crate::solver::Run;
use crate::{Monitor, Operator, Recovery, Result, Scalar, Status};

/// A fitted model, `y ≈ X coefficients + intercept`.
#[derive(Clone, Debug)]
pub struct Regression<T: Scalar> {
    /// The coefficients as its `x`. Its `prior` is that of the standardised features' coefficients.
    pub recovery: Recovery<T>,
    /// The prediction when all features are zero.
    pub intercept: T,
    /// What gives predictions their error bars.
    pub uncertainty: Uncertainty<T::Wide>,
    /// What turns that linear function into the expected `y`: see [`Loss::mean`].
    pub loss: Loss,
}

impl<T: Scalar> Regression<T> {
    /// The expected target of each row of `samples`.
    pub fn predict(&self, samples: &dyn Operator<T>) -> Result<Vec<T>> {
        let mut values = self.linear(samples)?;
        if !self.loss.is_scalable() {
            values
                .iter_mut()
                .for_each(|z| *z = T::of(self.loss.mean(z.real_f64())));
        }
        Ok(values)
    }

    pub(super) fn linear(&self, samples: &dyn Operator<T>) -> Result<Vec<T>> {
        let n = self.recovery.x.len();
        ensure!(
            samples.cols() == n,
            "each sample must have the model's {n} features"
        );
        samples.check()?;
        Ok(samples
            .image(&self.recovery.x)?
            .iter()
            .map(|&z| z + self.intercept)
            .collect())
    }
}

/// Fits `y` to a dense or sparse matrix of `features`, which has a sample in each row.
///
/// Features are standardised inside, so that the units of none of them matter. A few gross errors in
/// `y` are found and left out.
///
/// ```
/// use cosparse::{operator::Dense, recover::regress, Unwatched};
///
/// let features = Dense::row_major(4, 1, [0.0, 1.0, 2.0, 3.0])?;
/// let model = regress::<f64>(&features, &[5.0, 7.0, 9.0, 11.0], &Unwatched)?;
/// assert!((model.recovery.x[0] - 2.0).abs() < 1e-9 && (model.intercept - 5.0).abs() < 1e-9);
/// assert!((model.predict(&Dense::row_major(1, 1, [10.0])?)?[0] - 25.0).abs() < 1e-8);
/// # Ok::<(), cosparse::Error>(())
/// ```
pub fn regress<T: Scalar>(
    features: &dyn Operator<T>,
    y: &[T],
    monitor: &dyn Monitor,
) -> Result<Regression<T>> {
    regress_weighted(features, y, None, monitor)
}

/// [`regress`], where the variance of each sample's noise is inversely proportional to its weight.
///
/// The noise that is reported, and predicted, is that of a sample of the mean weight.
pub fn regress_weighted<T: Scalar>(
    features: &dyn Operator<T>,
    y: &[T],
    weights: Option<&[f64]>,
    monitor: &dyn Monitor,
) -> Result<Regression<T>> {
    check_measurements(features, y)?;
    features.check()?;
    let (n, mut samples) = (features.cols(), Samples::new(y.len(), weights)?);
    let distinct = samples.distinct(features, y)?;
    if distinct.rows.len() <= n + 1 {
        // These can be fitted exactly, so a copy would pass for proof that there is no noise.
        samples = distinct;
    }
    let standard = Standard::new(
        samples.features(features)?.as_deref().unwrap_or(features),
        Size::Deviation,
    )?;
    let (mut targets, monitor, typical) =
        (samples.of(y), &Stages::new(monitor), samples.mean_weight());
    let mean = centre(&mut targets);
    let roots = Vec::from_iter(
        samples
            .weights
            .iter()
            .map(|weight| T::of((weight / typical).sqrt())),
    );
    targets
        .iter_mut()
        .zip(&roots)
        .for_each(|(y, &root)| *y *= root);
    let is_even = samples
        .weights
        .iter()
        .all(|&weight| weight == samples.weights[0]);
    let weighted = (!is_even)
        .then(|| weighted_rows(&*standard.a, &vec![true; roots.len()], &roots))
        .transpose()?;
    let a = weighted.as_deref().unwrap_or(&*standard.a);
    let fitter = Fitter {
        fit: &intercept::fit,
        rows_have_order: false,
    };
    let mut recovery = match targets.len() {
        1 => Recovery::new(
            vec![T::zero(); n + 1],
            "zero",
            Run::idle(Status::Converged),
            0.0,
            0.0,
        ),
        _ => reweighting::recover(
            a,
            &targets,
            &Settings {
                monitor,
                ..Settings::default()
            },
            fitter,
        )?,
    };
    let mut uncertainty = Uncertainty::new(a, &targets, &recovery)?;
    uncertainty.unstandardise(&standard.shifts, &standard.factors);
    let offset = recovery.x.pop().unwrap_or_default();
    Ok(Regression {
        intercept: mean + offset + standard.restore(&mut recovery),
        recovery,
        uncertainty,
        loss: Loss::Squared,
    })
}
