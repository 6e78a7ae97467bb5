//! Which algorithms solve an l1 problem on a stored matrix, and when one hands over to the next.
//!
//! Coordinate descent finds the support, and an active-set method finishes exactly once more sweeps
//! would cost more than that. A tall matrix is first reduced to a small one, and a tiny one first
//! tries the active set alone.

use super::report::{Standard, conclude, convert, ensure_in_range};
use super::{structured, tall};
use crate::decode::{Options, Recovery};
use crate::linalg::vector::{converted, norm, viewed_as};
use crate::solver::Run;
use crate::solver::columns::{Columns, Widened};
use crate::solver::l1::{ActiveSet, CoordinateDescent, Goal, Point, Problem, Start};
use crate::{Monitor, Result, Scalar, Status};

/// Up to so many entries, so many steps of the active set cost less than setting up the sweeps.
const TINY: usize = 1 << 15;
const DIRECT_STEPS: usize = 28;

/// Solves for each goal in turn. `default_tol` is accepted unless the options have their own.
#[inline(never)]
pub(super) fn solve<T: Scalar>(
    a: &Widened<T>,
    y: &[T],
    goals: &[Goal],
    options: &Options<T>,
    default_tol: f64,
) -> Result<Vec<Recovery<T>>> {
    let (y, x0) = (viewed_as(y), options.x0.map(viewed_as::<T, T::Wide>));
    let standard = Standard::new::<T>(options.tol, default_tol);
    let options = options.with_guess(x0.as_deref());
    let mut wide = solve_wide(a, &y, goals, &options, standard)?;
    // The rounding of single-precision products may be all that stands in the way.
    let is_stuck = |each: &Recovery<_>| matches!(each.status, Status::Stalled | Status::Infeasible);
    if let Some(first) = wide.iter().position(is_stuck)
        && let Some(copy) = a.double_precision_copy()?
    {
        let standard = Standard {
            precision: f64::EPSILON,
            rounds: true,
            ..standard
        };
        let again = solve_wide(
            &Widened::new(&*copy)?,
            &y,
            &goals[first..],
            &options,
            standard,
        )?;
        for (old, new) in wide[first..].iter_mut().zip(again) {
            if !old.converged() {
                *old = new;
            }
        }
    }
    let narrow = |wide: Recovery<T::Wide>| {
        let is_zero = norm(&wide.x) == 0.0;
        let narrow = convert(wide, converted, converted);
        ensure_in_range(&narrow.x, is_zero).map(|()| narrow)
    };
    wide.into_iter().map(narrow).collect()
}

#[inline(never)]
fn solve_wide<W: Scalar<Part = f64, Wide = W>>(
    a: &dyn Columns<W>,
    y: &[W],
    goals: &[Goal],
    options: &Options<W>,
    standard: Standard,
) -> Result<Vec<Recovery<W>>> {
    let tol = options
        .tol
        .unwrap_or(Standard::STORED_TOL.max(100.0 * standard.precision));
    if !options.is_plain() {
        return structured::solve(a, y, goals, options, (standard, tol));
    }
    let (norms, terms) = (
        a.norms().unwrap_or_default(),
        options.terms(goals, a.cols()),
    );
    let problem = &Problem::new(a, norms, y, terms, standard.precision, tol)?;
    let pivots = if W::IS_COMPLEX { 1000 } else { 100 };
    let limit = options
        .max_iter
        .unwrap_or(10_000 + pivots * a.rows().min(a.cols()));
    let goals: Vec<Goal> = goals.iter().map(|&goal| problem.scaled(goal)).collect();
    let start = problem.start(options.x0)?;
    // The problems of a coded batch come solved, and need only their certificate.
    if let [goal] = goals[..]
        && options.x0.is_some()
        && problem.judge(goal, &start)?.error <= tol
    {
        let run = Run::idle(Status::Converged);
        return Ok(vec![conclude(problem, goal, start, "none", run, standard)?]);
    }
    let mut relay = Relay {
        problem,
        a,
        start,
        descent: None,
        limit,
        monitor: options.monitor,
        exact: None,
        may_go_direct: options.max_iter.is_none() && options.x0.is_none(),
    };
    // A limit on the iterations is one on the time, which the reduction would not keep to.
    let reduces = tall::suits(problem, a, &goals, &relay.start)
        && options.max_iter.is_none()
        && problem.judge(goals[goals.len() - 1], &relay.start)?.error > tol;
    let mut reduced = match reduces {
        true => tall::solve(
            problem,
            a,
            &goals,
            &relay.start,
            solve_wide,
            options.monitor,
        )?,
        false => Vec::new(),
    }
    .into_iter();
    let solve = |&goal: &Goal| {
        let mut run = Run::idle(Status::Converged);
        let mut candidate = reduced.next();
        if let Some((point, _)) = &mut candidate
            && problem.certify(goal, point)?.error > tol
        {
            candidate = None;
        }
        let (point, method) = match candidate {
            Some((point, steps)) => {
                run.iterations = steps;
                (point, "reduction to a square matrix")
            }
            None => relay.solve(goal, &mut run)?,
        };
        conclude(problem, goal, point, method, run, standard)
    };
    goals.iter().map(solve).collect()
}

/// The algorithms, each of which goes on from one goal's solution to the next goal.
struct Relay<'a, W: Scalar> {
    problem: &'a Problem<'a, W>,
    a: &'a dyn Columns<W>,
    start: Point<W>,
    descent: Option<CoordinateDescent<'a, W>>,
    exact: Option<ActiveSet<'a, W>>,
    /// Whether the start is zero, and short steps cannot use up a limit on the iterations.
    may_go_direct: bool,
    /// The steps that they share on one goal.
    limit: usize,
    monitor: &'a dyn Monitor,
}

impl<W: Scalar<Part = f64>> Relay<'_, W> {
    fn solve(&mut self, goal: Goal, run: &mut Run) -> Result<(Point<W>, &'static str)> {
        let (problem, a) = (self.problem, self.a);
        if let Some(exact) = &mut self.exact {
            exact.retarget(goal);
        } else if let Some(descent) = &mut self.descent {
            descent.retarget(goal);
        } else if problem.judge(goal, &self.start)?.error <= problem.tol {
            return Ok((self.start.clone(), "none"));
        } else if let Some(direct) = Start::from_guess(problem, a, goal, &self.start.x) {
            self.exact = Some(ActiveSet::new(problem, a, goal, direct));
        } else if let Some(point) = self.go_direct(goal, run)? {
            return Ok((point, "active set"));
        } else {
            self.descent = Some(CoordinateDescent::new(problem, a, goal, self.start.clone()));
        }
        let exact = match &mut self.descent {
            Some(descent) => {
                if run.resume(descent, usize::MAX, self.limit, self.monitor)? != Status::Stalled {
                    return Ok((descent.point.clone(), "coordinate descent"));
                }
                self.exact
                    .insert(ActiveSet::new(problem, a, goal, descent.support()))
            }
            None => self.exact.as_mut().expect("one of the two has started"),
        };
        self.descent = None;
        run.resume(exact, usize::MAX, self.limit, self.monitor)?;
        let point = exact.take_point()?;
        // The factor of sparse columns is dense, so sweeps may suit the next goal better again.
        if a.sparse_column(0).is_some() && exact.is_young() && matches!(goal, Goal::Penalty(_)) {
            (self.exact, self.start) = (None, point.clone());
        }
        Ok((point, "active set"))
    }

    /// The solution, if the problem is tiny and a few steps of the active set find it.
    fn go_direct(&mut self, goal: Goal, run: &mut Run) -> Result<Option<Point<W>>> {
        let problem = self.problem;
        let may_be_sparse = match goal {
            Goal::Penalty(lam) => 25.0 * lam >= problem.penalty.dual_norm(&self.start.correlations),
            Goal::Residual(epsilon) => 20.0 * epsilon >= problem.y_norm,
            Goal::Radius(_) => true,
        };
        let is_tiny = !W::IS_COMPLEX && problem.rows() * problem.cols() <= TINY;
        if !(std::mem::take(&mut self.may_go_direct) && is_tiny && may_be_sparse) {
            return Ok(None);
        }
        let mut exact = ActiveSet::new(problem, self.a, goal, Start::default());
        let status = run.resume(&mut exact, DIRECT_STEPS, self.limit, self.monitor)?;
        if !matches!(status, Status::Converged | Status::Cancelled) {
            return Ok(None);
        }
        self.exact.insert(exact).take_point().map(Some)
    }
}
