//! From a solver's last point to the user's report.

use crate::decode::Recovery;
use crate::error::ensure;
use crate::linalg::vector::{cast, norm, real_dot};
use crate::solver::Run;
use crate::solver::l1::{Goal, Point, Problem};
use crate::{Result, Scalar, Status};

/// What a solution is held to.
#[derive(Clone, Copy)]
pub(super) struct Standard {
    /// The gap that counts as converged.
    pub accepted: f64,
    /// The precision of the operator's products.
    pub precision: f64,
    /// Whether the user gets `x` in single precision, though the products are in double.
    pub rounds: bool,
}

impl Standard {
    pub const STORED_TOL: f64 = 1e-6;
    pub const MATRIX_FREE_TOL: f64 = 1e-4;
    /// What the default accepts in single precision, once a solve can get no further.
    const SINGLE_TOL: f64 = 1e-3;

    pub fn new<T: Scalar>(tol: Option<f64>, default_tol: f64) -> Self {
        let is_single = T::PRECISION > f64::EPSILON;
        Self {
            accepted: tol.unwrap_or(if is_single {
                Self::SINGLE_TOL
            } else {
                default_tol
            }),
            precision: T::PRECISION,
            rounds: false,
        }
    }
}

/// Certifies a point. Its gap, and not the solver's word, decides whether it has converged.
pub(super) fn conclude<T: Scalar>(
    problem: &Problem<T>,
    goal: Goal,
    mut point: Point<T>,
    method: &'static str,
    mut run: Run,
    standard: Standard,
) -> Result<Recovery<T>> {
    let is_plain = problem.penalty.elastic.is_none();
    if standard.rounds {
        if !is_plain {
            // Rounding `x` spoils its residual far more than its objective.
            point.dual.get_or_insert_with(|| point.residual.clone());
        }
        // A misfit within the rounding of the user's data proves nothing.
        let rounding = 4.0 * f64::from(f32::EPSILON) * problem.y_norm;
        if let (Status::Infeasible, Goal::Residual(epsilon)) = (run.status, goal)
            && norm(&point.residual) <= epsilon + rounding
        {
            run.status = Status::Stalled;
        }
        // The solvers' units are powers of two, so this is the rounding that the user will get.
        point.x = cast::<T::Narrow, T>(&cast(&point.x));
    }
    // The plain lasso's gap is defined by its residual, and a solver stopped early may have only a rough one.
    let has_other_dual = point
        .dual
        .take_if(|_| is_plain && matches!(goal, Goal::Penalty(_)))
        .is_some();
    if has_other_dual || standard.rounds || run.status != Status::Converged {
        problem.evaluate(&mut point)?;
    }
    let verdict = match run.status {
        Status::Cancelled | Status::Infeasible => problem.measure(goal, &point)?,
        _ => problem.certify(goal, &mut point)?,
    };
    let is_hidden = matches!(goal, Goal::Residual(epsilon) if !standard.rounds
        && problem.blur(&point.x) > 4.0 * (problem.residual_allowance(epsilon) - epsilon) + problem.rounding());
    run.status = match run.status {
        Status::Cancelled | Status::Infeasible => run.status,
        // An `x` can be so large that rounding hides whether it fits.
        Status::Converged if is_hidden => Status::Stalled,
        _ if verdict.error <= standard.accepted => Status::Converged,
        Status::Converged => Status::Stalled,
        status => status,
    };
    let [residual_unit, objective_unit, dual_unit] = problem.report_units(goal);
    let dual = rescaled(
        point.dual.unwrap_or(point.residual),
        verdict.dual_scale * dual_unit,
    );
    let was_zero = real_dot(&point.x, &point.x) == 0.0;
    let x = rescaled(point.x, problem.units.signal());
    ensure_in_range(&x, was_zero)?;
    let (objective, residual) = (
        verdict.objective * objective_unit,
        verdict.residual_norm * residual_unit,
    );
    let mut recovery = Recovery::new(x, method, run, objective, residual);
    if !matches!(run.status, Status::Cancelled | Status::Infeasible) {
        (recovery.gap, recovery.dual) = (Some(verdict.gap), Some(dual));
    }
    Ok(recovery)
}

/// The values times `factor`, in place.
fn rescaled<T: Scalar>(mut values: Vec<T>, factor: f64) -> Vec<T> {
    values
        .iter_mut()
        .for_each(|value| *value = value.rescaled(factor));
    values
}

/// Refuses a solution that its type cannot hold, as when tiny `A` meets huge `y`.
pub(in crate::decode) fn ensure_in_range<T: Scalar>(x: &[T], may_be_zero: bool) -> Result<()> {
    let smallest = <T::Real as num_traits::Float>::min_positive_value().real_f64();
    let size = norm(x);
    ensure!(
        size.is_finite() && (may_be_zero || size > smallest),
        "the solution is out of the range of its number type: rescale A or y"
    );
    Ok(())
}

/// The same report in another scalar type.
pub(super) fn convert<T: Scalar, U: Scalar>(
    from: Recovery<T>,
    signal: fn(Vec<T>) -> Vec<U>,
    dual: fn(Vec<T>) -> Vec<U>,
) -> Recovery<U> {
    let run = Run {
        status: from.status,
        iterations: from.iterations,
    };
    let mut to = Recovery::new(
        signal(from.x),
        from.method,
        run,
        from.objective,
        from.residual_norm,
    );
    (to.gap, to.dual) = (from.gap, from.dual.map(dual));
    to
}
