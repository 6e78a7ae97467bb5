//! Cosparse recovery: signals for which `Ω x` is sparse, as in total variation.
//!
//! Source: Nam, Davies, Elad and Gribonval, "The cosparse analysis model and algorithms", 2013.

mod denoise;
mod double;
mod plan;
mod problem;
mod rounds;

use super::compressible::residual_norm;
use super::{Options, bpdn, lasso};
use crate::error::ensure_nonnegative;
use crate::operator::{Adjoint, Product};
use crate::solver::splitting::Misfit;
use crate::{Error, Operator, Recovery, Result, Scalar, Status};
use problem::{AnalysisProblem, SMALL};

/// The prior on `Ω x`.
#[derive(Clone, Copy, Debug)]
pub struct Analysis<'a, T: Scalar> {
    /// `Ω`, which takes the signals that `A` takes.
    pub omega: &'a dyn Operator<T>,
    /// Sums the lengths of the [vectors](Operator::vector_fields) in `Ω x` instead of its entries.
    pub isotropic: bool,
    /// Replaces each magnitude `t` by `s ln(1 + t / s)`, the penalty of a generalized Pareto prior
    /// whose scale `s` is learned. That problem is not convex: l1 solves with new weights lower it.
    pub reweight: bool,
}

impl<'a, T: Scalar> Analysis<'a, T> {
    /// The plain prior, `|Ω x|₁`.
    pub fn new(omega: &'a dyn Operator<T>) -> Self {
        Self {
            omega,
            isotropic: false,
            reweight: false,
        }
    }
}

/// Minimises `½|y - A x|₂² + lam |Ω x|₁`.
///
/// The weights of `options` are one for each output of `Ω`. If `Aᴴ A = I`, as in denoising, or `Ω`
/// is an orthonormal basis, `tol`
/// bounds the relative duality gap. Otherwise there is no gap, and it bounds two relative residuals
/// of the optimality conditions, for a dual point `u` with `|u| ≤ lam`:
/// `(lam |Ω x|₁ - Re⟨u, Ω x⟩) / objective` and `|Aᴴ(A x - y) + Ωᴴ u| / |Ωᴴ u|`.
///
/// ```
/// use cosparse::decode::Options;
/// use cosparse::decode::analysis::{Analysis, analysis_lasso};
/// use cosparse::operator::{Gradient, Identity};
///
/// let (a, gradient) = (Identity::new(&[4])?, Gradient::new(&[4])?);
/// let y = [1.1_f64, 0.9, 5.1, 4.9];
/// let denoised = analysis_lasso(&a, &y, Analysis::new(&gradient), 1.0, &Options::default())?;
/// assert!(denoised.converged());
/// assert!((denoised.x[0] - 1.5).abs() < 0.01 && (denoised.x[3] - 4.5).abs() < 0.01);
/// # Ok::<(), cosparse::Error>(())
/// ```
pub fn analysis_lasso<T: Scalar>(
    a: &dyn Operator<T>,
    y: &[T],
    prior: Analysis<'_, T>,
    lam: f64,
    options: &Options<'_, T>,
) -> Result<Recovery<T>> {
    ensure_nonnegative("lam", lam)?;
    solve(a, y, prior, (Misfit::Squared, lam), options)
}

/// Minimises `|Ω x|₁` subject to `|y - A x|₂ ≤ epsilon`.
///
/// `tol` bounds the residuals of [`analysis_lasso`], and `(|y - A x|₂ - epsilon) / |y|₂`.
///
/// ```
/// use cosparse::decode::Options;
/// use cosparse::decode::analysis::{Analysis, analysis_pursuit};
/// use cosparse::operator::{Gradient, Mask};
///
/// let (a, gradient) = (Mask::new(&[4], &[true, false, true, true])?, Gradient::new(&[4])?);
/// let y = [2.0_f64, 2.0, 7.0];
/// let filled = analysis_pursuit(&a, &y, Analysis::new(&gradient), 0.0, &Options::default())?;
/// assert!((filled.x[1] - 2.0).abs() < 1e-4);
/// # Ok::<(), cosparse::Error>(())
/// ```
pub fn analysis_pursuit<T: Scalar>(
    a: &dyn Operator<T>,
    y: &[T],
    prior: Analysis<'_, T>,
    epsilon: f64,
    options: &Options<'_, T>,
) -> Result<Recovery<T>> {
    ensure_nonnegative("epsilon", epsilon)?;
    solve(a, y, prior, (Misfit::Within(epsilon), 1.0), options)
}

fn solve<T: Scalar>(
    a: &dyn Operator<T>,
    y: &[T],
    prior: Analysis<'_, T>,
    (misfit, lam): (Misfit, f64),
    options: &Options<'_, T>,
) -> Result<Recovery<T>> {
    let problem = AnalysisProblem::new(a, y, prior, (misfit, lam), options)?;
    let omega = prior.omega;
    let is_basis = omega.has_orthonormal_rows() && omega.has_orthonormal_columns();
    if !is_basis || prior.isotropic || prior.reweight || options.nonnegative {
        let (is_small, slack) = (problem.is_small(), problem.limits().0);
        let mut found = problem.solve()?;
        let is_single = T::PRECISION > f64::EPSILON;
        let is_open = is_single
            && is_small
            && a.rows() * a.cols() <= SMALL
            && found.gap.is_none()
            && !prior.reweight;
        match (found.status, misfit) {
            (Status::Converged, _) if is_open && found.iterations > 0 => {
                match double::solve((a, y), prior, (misfit, lam), options, (&found.x, slack)) {
                    Err(Error::Cancelled) => found.status = Status::Cancelled,
                    finer => double::prefer(&mut found, finer?, (a, y), slack)?,
                }
            }
            // The solver's variables stretch some directions, and may lose others that `A` does see.
            (Status::Infeasible, Misfit::Within(epsilon)) => {
                let Options {
                    nonnegative,
                    max_iter,
                    monitor,
                    ..
                } = *options;
                let plain = Options {
                    nonnegative,
                    max_iter,
                    monitor,
                    ..Options::default()
                };
                let fit = bpdn(a, y, epsilon, &plain)?;
                if fit.status != Status::Infeasible && fit.residual_norm < 0.9 * found.residual_norm
                {
                    found.status = Status::Stalled;
                }
            }
            _ => (),
        }
        return Ok(found);
    }
    // In an orthonormal basis this is the plain l1 problem, which always has a duality gap.
    let synthesis = Product::new(a, Adjoint(omega))?;
    let mut other_side = vec![T::zero(); a.cols()];
    if let Some(x0) = options.x0 {
        omega.apply(x0, &mut other_side)?;
    }
    let options = Options {
        x0: options.x0.map(|_| &other_side[..]),
        ..*options
    };
    let mut recovery = match misfit {
        Misfit::Squared => lasso(&synthesis, y, lam, &options)?,
        Misfit::Within(epsilon) => bpdn(&synthesis, y, epsilon, &options)?,
    };
    omega.adjoint(&recovery.x, &mut other_side)?;
    recovery.x = other_side;
    if !recovery.converged() {
        // Such an `x` may be so large that the basis's rounding shows.
        recovery.residual_norm = residual_norm(a, y, &recovery.x)?;
    }
    Ok(recovery)
}
