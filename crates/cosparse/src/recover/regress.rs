//! Linear regression with an intercept, and a prior on the coefficients that is learned.

use super::reweighting::{self, Fitter};
use super::uncertainty::Uncertainty;
use super::{Settings, intercept};
use crate::decode::check_measurements;
use crate::linalg::vector::{dot, norm, scale};
use crate::operator::{Dense, Sparse, SparseColumns};
use crate::runtime::Stages;
use crate::solver::Run;
use crate::{Error, Monitor, Operator, Recovery, Result, Scalar, Status};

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

/// Features of unit deviation, and a column of ones.
struct Standard<T> {
    a: Box<dyn Operator<T>>,
    /// What was subtracted from each feature, and what it was then multiplied by.
    shifts: Vec<T>,
    factors: Vec<f64>,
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
/// # Ok::<(), cosparse::Error>(())
/// ```
pub fn regress<T: Scalar>(
    features: &dyn Operator<T>,
    y: &[T],
    monitor: &dyn Monitor,
) -> Result<Regression<T>> {
    check_measurements(features, y)?;
    features.check()?;
    let n = features.cols();
    let Standard { a, shifts, factors } = match features.sparse_columns() {
        Some(columns) => standardise_sparse(columns, y.len())?,
        None => standardise(features)?,
    };
    let (mut targets, monitor) = (y.to_vec(), &Stages::new(monitor));
    let mean = centre(&mut targets);
    let fitter = Fitter {
        fit: &intercept::fit,
        rows_have_order: false,
    };
    let mut recovery = match y.len() {
        1 => Recovery::new(
            vec![T::zero(); n + 1],
            "zero",
            Run::idle(Status::Converged),
            0.0,
            0.0,
        ),
        _ => reweighting::recover(
            &*a,
            &targets,
            &Settings {
                monitor,
                ..Settings::default()
            },
            fitter,
        )?,
    };
    let mut uncertainty = Uncertainty::new(&*a, &targets, &recovery)?;
    uncertainty.unstandardise(&shifts, &factors);
    recovery.errors.clear();
    let offset = recovery.x.pop().unwrap_or_default();
    let std = recovery
        .std
        .get_or_insert_with(|| vec![T::Real::of(0.0); n]);
    for j in 0..n {
        (recovery.x[j], std[j]) = (
            recovery.x[j].rescaled(factors[j]),
            std[j].rescaled(factors[j]),
        );
    }
    recovery.objective = norm(std).powi(2);
    let shifts = Vec::from_iter(shifts.iter().map(|shift| shift.conjugate()));
    Ok(Regression {
        intercept: mean + offset - dot(&shifts, &recovery.x),
        recovery,
        uncertainty,
    })
}

/// One over a feature's deviation; zero if it varies only by rounding errors.
fn factor<T: Scalar>(mean: T, deviation: f64) -> f64 {
    let rounding = 4.0 * T::PRECISION * mean.cast::<crate::c64>().norm();
    if deviation > rounding {
        1.0 / deviation
    } else {
        0.0
    }
}

fn standardise<T: Scalar>(features: &dyn Operator<T>) -> Result<Standard<T>> {
    let not_stored =
        || Error::Invalid("regression needs a dense or sparse matrix of features".into());
    let stored = features.matrix().ok_or_else(not_stored)?;
    let (m, n) = stored.shape();
    let mut entries = vec![T::one(); m * (n + 1)];
    crate::linalg::MatMut::from_column_major_slice_mut(&mut entries[..m * n], m, n)
        .copy_from(stored);
    let of_column = |column: &mut [T]| {
        let mean = centre(column);
        let factor = factor(mean, norm(column) / (m as f64).sqrt());
        scale(column, factor);
        (mean, factor)
    };
    let (shifts, factors) = entries.chunks_mut(m).take(n).map(of_column).unzip();
    Ok(Standard {
        a: Box::new(Dense::column_major::<T>(m, n + 1, entries)?),
        shifts,
        factors,
    })
}

/// Only a full column is centred; the intercept takes up the others' means.
fn standardise_sparse<T: Scalar>(columns: SparseColumns<T>, m: usize) -> Result<Standard<T>> {
    let mut values = columns.values.to_vec();
    let of_column = |ends: &[usize]| {
        let column = &mut values[ends[0]..ends[1]];
        let shift = if column.len() == m {
            centre(column)
        } else {
            T::zero()
        };
        let mean: T = column
            .iter()
            .map(|x| x.cast::<T::Wide>())
            .sum::<T::Wide>()
            .rescaled(1.0 / m as f64);
        let mut offsets = Vec::from_iter(column.iter().map(|&x| x - mean));
        offsets.push(mean.rescaled(((m - column.len()) as f64).sqrt()));
        let factor = factor(shift + mean, norm(&offsets) / (m as f64).sqrt());
        scale(column, factor);
        (shift, factor)
    };
    let (shifts, factors) = columns.starts.windows(2).map(of_column).unzip();
    let starts = [columns.starts, &[values.len() + m]].concat();
    let rows = columns.rows.iter().copied().chain(0..m as u32).collect();
    values.resize(values.len() + m, T::one());
    Ok(Standard {
        a: Box::new(Sparse::from_columns(m, starts, rows, values)?),
        shifts,
        factors,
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
