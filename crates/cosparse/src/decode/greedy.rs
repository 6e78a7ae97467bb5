//! Orthogonal matching pursuit.

use super::convex::ensure_in_range;
use super::input::measured;
use super::{Recovery, check_measurements};
use crate::error::{ensure, ensure_nonnegative};
use crate::linalg::vector::{cast, norm};
use crate::solver::columns::Widened;
use crate::solver::greedy::MatchingPursuit;
use crate::solver::{Run, drive};
use crate::{Monitor, Operator, Result, Scalar};

/// Adds the column that lowers the residual most, until there are `sparsity` of them or
/// `|y - A x|₂ ≤ epsilon`; with neither, until nothing lowers it. The objective is that norm.
///
/// ```
/// use cosparse::{decode::omp, operator::Dense, Unwatched};
///
/// let a = Dense::row_major(2, 3, [1.0, 0.0, 0.6, 0.0, 1.0, 0.8])?;
/// let found = omp::<f64>(&a, &[3.0, 4.1], Some(1), None, &Unwatched)?;
/// assert!((found.x[2] - 5.08).abs() < 1e-12);
/// # Ok::<(), cosparse::Error>(())
/// ```
pub fn omp<T: Scalar>(
    a: &dyn Operator<T>,
    y: &[T],
    sparsity: Option<usize>,
    epsilon: Option<f64>,
    monitor: &dyn Monitor,
) -> Result<Recovery<T>> {
    solve(&measured(a, y)?, y, sparsity, epsilon, monitor)
}

#[inline(never)]
pub(super) fn solve<T: Scalar>(
    a: &Widened<T>,
    y: &[T],
    sparsity: Option<usize>,
    epsilon: Option<f64>,
    monitor: &dyn Monitor,
) -> Result<Recovery<T>> {
    check_measurements(a.inner, y)?;
    ensure_nonnegative("epsilon", epsilon.unwrap_or(0.0))?;
    let sparsity = sparsity.unwrap_or(usize::MAX);
    let mut pursuit = MatchingPursuit::new(a, &cast(y), sparsity, epsilon, T::PRECISION)?;
    let limit = pursuit.most_steps();
    let mut run = drive(&mut pursuit, limit, monitor)?;
    let wide = pursuit.solution();
    run.iterations = pursuit.support.len();
    let x: Vec<T> = cast(&wide);
    ensure_in_range(&x, norm(&wide) == 0.0)?;
    greedy_report(a.inner, y, x, run)
}

/// The report on a fit that matching pursuit has found.
pub(crate) fn greedy_report<T: Scalar>(
    a: &dyn Operator<T>,
    y: &[T],
    x: Vec<T>,
    run: Run,
) -> Result<Recovery<T>> {
    let mut residual = y.to_vec();
    a.apply(&x, &mut residual)?;
    residual
        .iter_mut()
        .zip(y)
        .for_each(|(value, &y)| *value -= y);
    let residual_norm = norm(&residual);
    ensure!(
        residual_norm.is_finite(),
        "the operator returned NaN or infinity"
    );
    Ok(Recovery::new(
        x,
        "matching pursuit",
        run,
        residual_norm,
        residual_norm,
    ))
}
