//! Which algorithms solve a problem with groups, a ridge or another loss on a stored matrix.
//!
//! A first-order method goes first. Once it has cost as much as Newton's method would, that one tries.

use super::report::{Standard, conclude};
use crate::decode::{Options, Recovery};
use crate::operator::spectral_norm;
use crate::runtime::Stage;
use crate::solver::columns::{Columns, Repeated};
use crate::solver::l1::{BlockDescent, Goal, Point, PrimalDual, Problem, Semismooth};
use crate::solver::{Run, Solver};
use crate::{Error, Monitor, Result, Scalar, Status};

const MOST_PASSES: usize = 2000;
const MOST_PRIMAL_DUAL_STEPS: usize = 20_000;
const MOST_NEWTON_STEPS: usize = 250;
/// Newton's method costs about as much as so many of its steps' multiply-adds do in sweeps or in
/// products with a vector: it takes some forty steps, whose matrix products run ten times as fast.
const NEWTON_COST: f64 = 4.0;
/// A long pass of block descent costs about as much as so many products with the matrix.
const PRODUCTS_PER_PASS: f64 = 50.0;

/// Solves for each goal in turn.
#[inline(never)]
pub(super) fn solve<W: Scalar<Part = f64, Wide = W>>(
    a: &dyn Columns<W>,
    y: &[W],
    goals: &[Goal],
    options: &Options<W>,
    (standard, tol): (Standard, f64),
) -> Result<Vec<Recovery<W>>> {
    let (whole, terms) = (Repeated::stored(a, y), options.terms(goals, a.cols()));
    let is_pursuit = matches!(goals, [Goal::Residual(_)]);
    let sizes = match is_pursuit {
        true => vec![spectral_norm(a)?],
        false => a.norms().unwrap_or_default().repeat(y.len() / a.rows()),
    };
    let problem = &Problem::new(&whole, &sizes, y, terms, standard.precision, tol)?;
    let (start, product) = (problem.start(options.x0)?, (y.len() * a.cols()) as f64);
    let relay = |goal: Goal, most: usize, fewest: usize, products: f64| Relay {
        problem,
        goal: problem.scaled(goal),
        limit: options.max_iter.unwrap_or(most),
        patience: Semismooth::cost(problem, goal)
            .map(|cost| fewest + (NEWTON_COST * cost / product / products) as usize),
        monitor: options.monitor,
        standard,
    };
    if is_pursuit {
        let relay = relay(goals[0], MOST_PRIMAL_DUAL_STEPS, 100, 2.0);
        let is_solved = problem.judge(relay.goal, &start)?.error <= tol;
        let mut solver = PrimalDual::new(problem, relay.goal.value(), start);
        let found = relay.solve(
            &mut solver,
            |s| &mut s.point,
            (!is_solved).then_some("primal-dual"),
        )?;
        return Ok(vec![found]);
    }
    let mut descent = BlockDescent::new(problem, a, start);
    let solve = |&goal: &Goal| {
        let relay = relay(goal, MOST_PASSES, 12, PRODUCTS_PER_PASS);
        let is_solved = descent.retarget(relay.goal.value())?;
        let method = (!is_solved).then_some("block coordinate descent");
        relay.solve(&mut descent, |s| &mut s.point, method)
    };
    goals.iter().map(solve).collect()
}

struct Relay<'a, W: Scalar> {
    problem: &'a Problem<'a, W>,
    goal: Goal,
    /// The steps that the methods share.
    limit: usize,
    /// The steps after which Newton's method tries, if it can.
    patience: Option<usize>,
    monitor: &'a dyn Monitor,
    standard: Standard,
}

impl<W: Scalar<Part = f64>> Relay<'_, W> {
    /// The first-order solver ends at the solution. Without a `method`, it is there already.
    fn solve<S: Solver>(
        &self,
        solver: &mut S,
        point: fn(&mut S) -> &mut Point<W>,
        method: Option<&'static str>,
    ) -> Result<Recovery<W>> {
        let (mut run, mut name) = (Run::idle(Status::Converged), method.unwrap_or("none"));
        if method.is_some() {
            let steps = self.patience.unwrap_or(usize::MAX);
            run.resume(solver, steps, self.limit, self.monitor)?;
        }
        let is_open = |run: Run| !matches!(run.status, Status::Converged | Status::Cancelled);
        if self.patience.is_some() && is_open(run) && run.iterations < self.limit {
            match self.by_newton(point(solver).clone(), &mut run) {
                Ok(Some(found)) => (*point(solver), name) = (found, "semismooth Newton"),
                Ok(None) if run.status == Status::IterationLimit => {
                    run.resume(solver, usize::MAX, self.limit, self.monitor)?;
                }
                Ok(None) => {}
                Err(Error::Cancelled) => run.status = Status::Cancelled,
                Err(error) => return Err(error),
            }
        }
        let last = point(solver).clone();
        conclude(self.problem, self.goal, last, name, run, self.standard)
    }

    /// The solution, if it is found. Otherwise the run keeps its status.
    fn by_newton(&self, start: Point<W>, run: &mut Run) -> Result<Option<Point<W>>> {
        let done = run.iterations;
        let preparation = Stage::new(self.monitor, done..done, self.limit);
        let mut newton = Semismooth::new(self.problem, self.goal, start, &preparation)?;
        let before = run.status;
        match run.resume(&mut newton, MOST_NEWTON_STEPS, self.limit, self.monitor)? {
            Status::Converged => return Ok(Some(newton.point)),
            Status::Cancelled => {}
            _ => run.status = before,
        }
        Ok(None)
    }
}
