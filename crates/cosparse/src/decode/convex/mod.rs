//! The convex decoders (Cevher's eq. 2), and the lasso's other forms.
//!
//! Each takes `|x|₁` to be `Σ w|x|` if [`Options::weights`] are given, and converges when its
//! relative duality gap is within [`Options::tol`]. That is 1e-6 by default for a stored matrix and
//! 1e-4 for a matrix-free operator. In single precision, where rounding may keep the gap from
//! getting there, 1e-3 is then accepted.

mod matrix_free;
mod real_part;
mod report;
mod route;
mod stored;
mod tall;

pub(super) use report::ensure_in_range;

use super::batch::{check_result_count, unless_proceeding};
use super::input::measured;
use super::{Options, Recovery, check_measurements};
use crate::error::{ensure, ensure_nonnegative};
use crate::linalg::vector::{cast, near_unit_norm};
use crate::solver::columns::Widened;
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
    Ok(decode(&measured(a, y)?, y, &[Goal::Residual(epsilon)], options)?.remove(0))
}

/// Minimises `½|y - A x|² + lam |x|₁`.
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
    Ok(path(&measured(a, y)?, y, &[lam], options)?.remove(0))
}

/// Minimises `|y - A x|₂` subject to `|x|₁ ≤ radius`.
pub fn lasso_constrained<T: Scalar>(
    a: &dyn Operator<T>,
    y: &[T],
    radius: f64,
    options: &Options<T>,
) -> Result<Recovery<T>> {
    Ok(decode(&measured(a, y)?, y, &[Goal::Radius(radius)], options)?.remove(0))
}

/// The [`lasso`] at each of `lams`, in their order. Each solve starts from that of the next larger.
pub fn lasso_path<T: Scalar>(
    a: &dyn Operator<T>,
    y: &[T],
    lams: &[f64],
    options: &Options<T>,
) -> Result<Vec<Recovery<T>>> {
    check_path_size(a, lams.len())?;
    path(&measured(a, y)?, y, lams, options)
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
    let penalised = lams.iter().filter(|&&lam| lam > 0.0).count();
    let mut solutions = decode(a, y, &goals[..penalised], options)?;
    if penalised < lams.len() {
        // The gap needs a penalty to scale the dual point by, so it is the weights that vanish.
        let zeros = vec![0.0; a.inner.cols()];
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
    let mut back = vec![T::Wide::default(); a.cols()];
    let options = Options {
        x0: None,
        ..*options
    };
    let has_free = options
        .weights
        .is_some_and(|weights| weights.contains(&0.0));
    // At a radius of zero, only the unpenalised entries fit y.
    let mut residual = y.to_vec();
    if has_free {
        a.apply(&lasso_constrained(a, y, 0.0, &options)?.x, &mut residual)?;
        residual
            .iter_mut()
            .zip(y)
            .for_each(|(value, &y)| *value = y - *value);
    } else {
        check(a, y, &options)?;
    }
    let (direction, unit) = near_unit_norm(&cast::<T, T::Wide>(&residual));
    Widened::for_measurements(a, &residual)?.adjoint(&direction, &mut back)?;
    let weight = |j: usize| options.weights.map_or(1.0, |weights| weights[j]);
    let dual_modulus = |value: T::Wide| {
        if options.nonnegative {
            value.real()
        } else {
            value.real().hypot(value.imag())
        }
    };
    let ratios = (0..back.len())
        .filter(|&j| weight(j) > 0.0)
        .map(|j| dual_modulus(back[j]) / weight(j));
    Ok(unit * ratios.fold(0.0, f64::max))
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

fn check<T: Scalar>(a: &dyn Operator<T>, y: &[T], options: &Options<T>) -> Result<()> {
    check_measurements(a, y)?;
    options.check(a.input_shape(), a.input_shape())
}

#[inline(never)]
pub(super) fn decode<T: Scalar>(
    a: &Widened<T>,
    y: &[T],
    goals: &[Goal],
    options: &Options<T>,
) -> Result<Vec<Recovery<T>>> {
    check(a.inner, y, options)?;
    match goals.first() {
        None => return Ok(Vec::new()),
        Some(&Goal::Residual(epsilon)) => ensure_nonnegative("epsilon", epsilon)?,
        Some(&Goal::Radius(radius)) => ensure_nonnegative("radius", radius)?,
        Some(Goal::Penalty(_)) => {}
    }
    if let Some(nothing) = unless_proceeding(a.inner, y, options.monitor) {
        return Ok(vec![nothing; goals.len()]);
    }
    match T::IS_COMPLEX && options.nonnegative {
        true => real_part::solve(a.inner, y, goals, options),
        false => route::solve(a, y, goals, options),
    }
}
