//! Linear regression with an intercept, and a prior on the coefficients that is learned.

use super::{Settings, under_white_noise};
use crate::decode::check_measurements;
use crate::error::ensure;
use crate::linalg::vector::{dot, norm, scale};
use crate::operator::Dense;
use crate::runtime::Unwatched;
use crate::solver::Units;
use crate::solver::bayes::{System, is_small};
use crate::{Error, Monitor, Operator, Recovery, Result, Scalar};

/// A fitted model, `y ≈ X coefficients + intercept`.
#[derive(Clone, Debug)]
pub struct Regression<T: Scalar> {
    /// The coefficients as its `x`. Its `prior` is that of the standardised features' coefficients.
    pub recovery: Recovery<T>,
    /// The prediction when all features are zero.
    pub intercept: T,
    /// What gives predictions their error bars.
    pub uncertainty: Uncertainty<T::Wide>,
}

/// A Gaussian approximation to a model's errors, which keeps the coefficients' correlations.
#[derive(Clone, Debug)]
pub struct Uncertainty<W> {
    /// Each feature's mean.
    pub centre: Vec<W>,
    /// The coefficients' covariance is `diag(variances) - Fᴴ F`.
    pub variances: Vec<f64>,
    /// `F`, row after row. It has no rows for a large problem.
    pub factor: Vec<W>,
    /// The variance of a prediction at the centre.
    pub least: f64,
}

impl<W: Scalar<Part = f64>> Uncertainty<W> {
    /// The standard deviation of a new target about its prediction, for each row of `samples`.
    pub fn predict(&self, samples: &[W]) -> Result<Vec<f64>> {
        let n = self.centre.len();
        let fits = |len: usize| n > 0 && len.is_multiple_of(n);
        ensure!(
            self.variances.len() == n && fits(self.factor.len()) && fits(samples.len()),
            "each sample must have the model's {n} features"
        );
        let std = |sample: &[W]| {
            let offset = |(&x, &centre): (&W, &W)| (x - centre).conjugate();
            let offsets: Vec<W> = sample.iter().zip(&self.centre).map(offset).collect();
            let terms = offsets.iter().zip(&self.variances);
            let before: f64 = terms.map(|(x, variance)| variance * x.modulus_sq()).sum();
            let explained = self.factor.chunks(n).map(|row| {
                let products = row.iter().zip(&offsets).map(|(&f, &x)| f * x);
                products.sum::<W>().modulus_sq()
            });
            (self.least + (before - explained.sum::<f64>()).max(0.0)).sqrt()
        };
        Ok(samples.chunks(n).map(std).collect())
    }
}

/// Fits `y` to a dense matrix of `features`, which has a sample in each row.
///
/// Features are centred and standardised inside, so that the units of none of them matter.
///
/// ```
/// use cosparse::{operator::Dense, recover::regress, Unwatched};
///
/// let features = Dense::row_major(4, 1, [0.0, 1.0, 2.0, 3.0])?;
/// let model = regress::<f64>(&features, &[5.0, 7.0, 9.0, 11.0], &Unwatched)?;
/// assert!((model.recovery.x[0] - 2.0).abs() < 1e-9 && (model.intercept - 5.0).abs() < 1e-9);
/// # Ok::<(), cosparse::Error>(())
/// ```
pub fn regress<T: Scalar>(
    features: &dyn Operator<T>,
    y: &[T],
    monitor: &dyn Monitor,
) -> Result<Regression<T>> {
    check_measurements(features, y)?;
    features.check()?;
    let not_dense = || Error::Invalid("regression needs a dense matrix of features".into());
    let stored = features.matrix().ok_or_else(not_dense)?;
    let (m, n) = stored.shape();
    let mut entries: Vec<T> = (0..m * n).map(|k| stored[(k % m, k / m)]).collect();
    let (mut means, mut factors) = (Vec::with_capacity(n), Vec::with_capacity(n));
    for column in entries.chunks_mut(m) {
        let mean = centre(column);
        means.push(mean.conjugate());
        // A feature that varies only by rounding errors is constant.
        let rounding = 4.0 * T::PRECISION * mean.cast::<crate::c64>().norm();
        let deviation = norm(column) / (m as f64).sqrt();
        let factor = if deviation > rounding {
            1.0 / deviation
        } else {
            0.0
        };
        scale(column, factor);
        factors.push(T::Real::of(factor));
    }
    let mut targets = y.to_vec();
    let mean = centre(&mut targets);
    let settings = Settings {
        monitor,
        ..Settings::default()
    };
    let standard = Dense::column_major(m, n, entries)?;
    let mut recovery = under_white_noise(&standard, &targets, &settings)?;
    let mut uncertainty = uncertainty(&standard, &targets, &recovery)?;
    uncertainty.centre = means.iter().map(|mean| mean.conjugate().cast()).collect();
    for (j, factor) in factors.iter().map(|factor| factor.real_f64()).enumerate() {
        uncertainty.variances[j] *= factor * factor;
        let column = uncertainty.factor.iter_mut().skip(j).step_by(n);
        column.for_each(|entry| *entry = entry.scaled(factor));
    }
    (recovery.x.iter_mut().zip(&factors)).for_each(|(x, &factor)| *x = x.scaled(factor));
    if let Some(std) = &mut recovery.std {
        (std.iter_mut().zip(&factors)).for_each(|(std, &factor)| *std *= factor);
        recovery.objective = norm(std).powi(2);
    }
    let intercept = mean - dot(&means, &recovery.x);
    Ok(Regression {
        recovery,
        intercept,
        uncertainty,
    })
}

/// Conditions a Gaussian with the posterior's second moments on centred data.
fn uncertainty<T: Scalar>(
    a: &dyn Operator<T>,
    y: &[T],
    recovery: &Recovery<T>,
) -> Result<Uncertainty<T::Wide>> {
    let noise_std = recovery.noise_std.unwrap_or(0.0);
    let squares = recovery
        .std
        .iter()
        .flatten()
        .map(|std| std.real_f64().powi(2));
    let (mut variances, mut factor): (Vec<f64>, _) = (squares.collect(), Vec::new());
    if let Some(units) = Units::of(a, y)?.filter(|_| is_small(a) && recovery.converged()) {
        for (variance, x) in variances.iter_mut().zip(&recovery.x) {
            // Past this the entry is as good as free, and more would only cost digits.
            *variance += x.cast::<T::Wide>().modulus_sq().min(1e6 * *variance);
        }
        let scaled: Vec<f64> = variances
            .iter()
            .map(|v| v / units.signal().powi(2))
            .collect();
        let noise = (noise_std / units.measurement).powi(2);
        factor = System::of(a, y, units, &Unwatched)?.explained(&scaled, noise);
        scale(&mut factor, units.signal());
    }
    let least = noise_std.powi(2) * (1.0 + 1.0 / y.len() as f64);
    Ok(Uncertainty {
        centre: Vec::new(),
        variances,
        factor,
        least,
    })
}

/// Subtracts the mean, and returns it. Constant values become exactly zero.
fn centre<T: Scalar>(values: &mut [T]) -> T {
    let first = values[0];
    let offsets = values
        .iter()
        .map(|&value| (value - first).cast::<T::Wide>());
    let shift: T = offsets
        .sum::<T::Wide>()
        .scaled(1.0 / values.len() as f64)
        .cast();
    values
        .iter_mut()
        .for_each(|value| *value = *value - first - shift);
    first + shift
}
