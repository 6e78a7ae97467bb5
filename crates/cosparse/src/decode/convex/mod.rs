//! The convex decoders (Cevher's eq. 2), and the lasso's other forms.
//!
//! Each takes `|x|₁` to be `Σ w|x|` if [`Options::weights`] are given, and converges when its
//! relative duality gap is within [`Options::tol`]. That is 1e-6 by default for a stored matrix and
//! 1e-4 for a matrix-free operator. In single precision, where rounding may keep the gap from
//! getting there, 1e-3 is then accepted.

mod barred;
mod matrix_free;
mod real_part;
mod report;
mod route;
mod stored;
mod structured;
mod tall;

pub(super) use report::ensure_in_range;

use super::batch::{check_result_count, unless_proceeding};
use super::{Options, Recovery};
use crate::error::{ensure, ensure_nonnegative};
use crate::linalg::vector::{cast, near_unit_norm};
use crate::noise::Loss;
use crate::prior::penalty::{Groups, L1Norm};
use crate::solver::columns::{Repeated, Widened};
use crate::solver::l1::Goal;
use crate::{Operator, Result, Scalar};

/// Minimises `|x|₁` subject to `A x = y`.
///
/// ```
/// use cosparse::decode::{Options, basis_pursuit};
/// use cosparse::operator::Dense;
///
/// let a = Dense::row_major(2, 3, [1.0, 0.0, 0.6, 0.0, 1.0, 0.8])?;
/// let found = basis_pursuit::<f64>(&a, &[3.0, 4.0], &Options::default())?;
/// assert!(found.converged());
/// assert_eq!(found.x[..2], [0.0, 0.0]);
/// assert!((found.x[2] - 5.0).abs() < 1e-12);
/// # Ok::<(), cosparse::Error>(())
/// ```
pub fn basis_pursuit<T: Scalar>(
    a: &dyn Operator<T>,
    y: &[T],
    options: &Options<T>,
) -> Result<Recovery<T>> {
    bpdn(a, y, 0.0, options)
}

/// Minimises `|x|₁` subject to `|y - A x|₂ ≤ epsilon`.
pub fn bpdn<T: Scalar>(
    a: &dyn Operator<T>,
    y: &[T],
    epsilon: f64,
    options: &Options<T>,
) -> Result<Recovery<T>> {
    Ok(decode(
        &measured(a, y, options)?,
        y,
        &[Goal::Residual(epsilon)],
        options,
    )?
    .remove(0))
}

/// Minimises `½|y - A x|² + lam |x|₁`, or another [loss](Options::loss), perhaps with
/// [groups](Options::groups) and a [ridge](Options::ridge).
///
/// ```
/// use cosparse::decode::{Options, lasso};
/// use cosparse::operator::Dense;
///
/// let identity = Dense::row_major(2, 2, [1.0, 0.0, 0.0, 1.0])?;
/// let weights = [1.0, 0.0]; // the second entry is not penalised
/// let options = Options { weights: Some(&weights), ..Options::default() };
/// let found = lasso::<f64>(&identity, &[3.0, 0.5], 1.0, &options)?;
/// assert!((found.x[0] - 2.0).abs() < 1e-6 && (found.x[1] - 0.5).abs() < 1e-6);
/// # Ok::<(), cosparse::Error>(())
/// ```
pub fn lasso<T: Scalar>(
    a: &dyn Operator<T>,
    y: &[T],
    lam: f64,
    options: &Options<T>,
) -> Result<Recovery<T>> {
    Ok(path(&measured(a, y, options)?, y, &[lam], options)?.remove(0))
}

/// Minimises `|y - A x|₂` subject to `|x|₁ ≤ radius`.
pub fn lasso_constrained<T: Scalar>(
    a: &dyn Operator<T>,
    y: &[T],
    radius: f64,
    options: &Options<T>,
) -> Result<Recovery<T>> {
    Ok(decode(
        &measured(a, y, options)?,
        y,
        &[Goal::Radius(radius)],
        options,
    )?
    .remove(0))
}

/// The [`lasso`] at each of `lams`, in their order. Each solve starts from that of the next larger.
pub fn lasso_path<T: Scalar>(
    a: &dyn Operator<T>,
    y: &[T],
    lams: &[f64],
    options: &Options<T>,
) -> Result<Vec<Recovery<T>>> {
    check_path_size(a, lams.len())?;
    path(&measured(a, y, options)?, y, lams, options)
}

#[inline(never)]
pub(super) fn path<T: Scalar>(
    a: &Widened<T>,
    y: &[T],
    lams: &[f64],
    options: &Options<T>,
) -> Result<Vec<Recovery<T>>> {
    lams.iter()
        .try_for_each(|&lam| ensure_nonnegative("lam", lam))?;
    let mut order: Vec<usize> = (0..lams.len()).collect();
    order.sort_by(|&i, &j| lams[j].total_cmp(&lams[i]));
    let goals: Vec<Goal> = order.iter().map(|&i| Goal::Penalty(lams[i])).collect();
    let is_penalised = |&&lam: &&f64| lam > 0.0 || options.ridge > 0.0;
    let penalised = lams.iter().filter(is_penalised).count();
    let mut solutions = decode(a, y, &goals[..penalised], options)?;
    if penalised < lams.len() {
        // The gap needs a penalty to scale the dual point by, so it is the weights that vanish.
        options.check_problem(a.inner, y)?;
        let zeros = only(a.inner, options, f64::is_finite);
        let unpenalised = Options {
            weights: Some(&zeros),
            ..*options
        };
        let least_squares = decode(a, y, &[Goal::Penalty(1.0)], &unpenalised)?.remove(0);
        solutions.resize(lams.len(), least_squares);
    }
    let mut path: Vec<_> = order.into_iter().zip(solutions).collect();
    path.sort_by_key(|&(position, _)| position);
    Ok(path.into_iter().map(|(_, recovery)| recovery).collect())
}

/// The smallest `lam` at which every penalised entry of the [`lasso`] is zero.
#[inline(never)]
pub fn lambda_max<T: Scalar>(a: &dyn Operator<T>, y: &[T], options: &Options<T>) -> Result<f64> {
    options.check_problem(a, y)?;
    let has_free = options.weights.is_some_and(|all| all.contains(&0.0));
    let mut residual: Vec<T::Wide> = cast(&options.first_residual(y));
    if has_free {
        let weights = only(a, options, |weight| weight == 0.0);
        let options = Options {
            weights: Some(&weights),
            x0: None,
            ..*options
        };
        residual = cast(&lasso(a, y, 1.0, &options)?.dual.unwrap_or_default());
        residual.resize(y.len(), T::Wide::default());
    }
    let (direction, unit) = near_unit_norm(&residual);
    let a = Widened::for_measurements(a, &cast(&residual))?;
    let mut back = vec![T::Wide::default(); y.len() / a.inner.rows() * a.inner.cols()];
    Repeated::new(&a, &direction).adjoint(&direction, &mut back)?;
    let (back, gain) = near_unit_norm(&back);
    let columns = a.inner.cols();
    let norm = L1Norm {
        weights: options.weights.map_or(vec![1.0; columns], <[f64]>::to_vec),
        nonnegative: options.nonnegative,
        elastic: None,
    };
    // Under the sign constraint, the unknowns are real.
    let back = match options.nonnegative {
        true => cast(&cast::<_, f64>(&back)),
        false => back,
    };
    let norm = norm.grouped(Groups::new(columns, options.groups), 0.0);
    Ok(unit * gain * norm.dual_norm::<T::Wide>(&back))
}

/// Weights that leave unpenalised the entries whose own weight passes a test, and bar the others.
fn only<T: Scalar>(a: &dyn Operator<T>, options: &Options<T>, test: fn(f64) -> bool) -> Vec<f64> {
    let passes = |j: usize| test(options.weights.map_or(1.0, |weights| weights[j]));
    Vec::from_iter((0..a.cols()).map(|j| if passes(j) { 0.0 } else { f64::INFINITY }))
}

/// `count` penalties for [`lasso_path`], falling geometrically from [`lambda_max`] to `ratio` of it.
pub fn path_penalties<T: Scalar>(
    a: &dyn Operator<T>,
    y: &[T],
    count: usize,
    ratio: f64,
    options: &Options<T>,
) -> Result<Vec<f64>> {
    check_path_size(a, count)?;
    ensure!(
        ratio > 0.0 && ratio <= 1.0,
        "ratio must be above 0 and at most 1, but is {ratio}"
    );
    let (largest, last) = (lambda_max(a, y, options)?, (count - 1).max(1) as f64);
    Ok((0..count)
        .map(|i| largest * ratio.powf(i as f64 / last))
        .collect())
}

fn check_path_size<T: Scalar>(a: &dyn Operator<T>, count: usize) -> Result<()> {
    ensure!(count > 0, "a path needs at least one penalty");
    check_result_count(a, count)
}

/// The operator, checked and with its columns measured. The cheaper checks come first.
fn measured<'a, T: Scalar>(
    a: &'a dyn Operator<T>,
    y: &[T],
    options: &Options<T>,
) -> Result<Widened<'a, T>> {
    options.check_problem(a, y)?;
    Widened::for_measurements(a, &options.first_residual(y))
}

#[inline(never)]
pub(super) fn decode<T: Scalar>(
    a: &Widened<T>,
    y: &[T],
    goals: &[Goal],
    options: &Options<T>,
) -> Result<Vec<Recovery<T>>> {
    options.check_problem(a.inner, y)?;
    match goals.first() {
        None => return Ok(Vec::new()),
        Some(&Goal::Residual(epsilon)) => {
            ensure_nonnegative("epsilon", epsilon)?;
            ensure!(
                options.ridge == 0.0 && options.loss == Loss::Squared,
                "only the lasso takes a ridge or another loss"
            );
        }
        Some(&Goal::Radius(radius)) => {
            ensure_nonnegative("radius", radius)?;
            ensure!(
                options.is_plain(),
                "the constrained lasso takes no groups, joint, ridge or loss"
            );
        }
        Some(Goal::Penalty(_)) => {}
    }
    if let Some(nothing) = unless_proceeding(a.inner, y, options.monitor) {
        return Ok(vec![nothing; goals.len()]);
    }
    if let Some(weights) = options.weights.filter(|all| all.contains(&f64::INFINITY)) {
        return barred::solve(a.inner, y, goals, options, weights);
    }
    match T::IS_COMPLEX && options.nonnegative {
        true => real_part::solve(a.inner, y, goals, options),
        false => route::solve(a, y, goals, options),
    }
}
