//! Which algorithms solve an l1 problem, and when one hands over to the next.
//!
//! On a stored matrix, coordinate descent finds the support, and an active-set method finishes
//! exactly once more sweeps would cost more than that. A matrix-free operator gets a first-order
//! method; if that is slow and the operator is small, its matrix is formed and solved as stored.

use super::report::{conclude, convert, ensure_in_range};
use crate::decode::{Options, Recovery};
use crate::linalg::vector::{cast, norm};
use crate::operator::{Dense, spectral_norm};
use crate::solver::columns::{Columns, Widened};
use crate::solver::l1::{
    ActiveSet, CoordinateDescent, Goal, PrimalDual, Problem, ProximalGradient, Start,
};
use crate::solver::{Run, Solver, Step, drive};
use crate::{Monitor, Operator, Progress, Result, Scalar, Status};

const STORED_TOL: f64 = 1e-6;
const MATRIX_FREE_TOL: f64 = 1e-4;
/// What the default accepts in single precision, once a solve can get no further.
const SINGLE_TOL: f64 = 1e-3;
const MATRIX_FREE_STEPS: usize = 10_000;
/// The most entries of a matrix-free operator that are ever formed.
const LARGEST_FORMED: usize = 1 << 24;

/// Solves for each goal in turn.
#[inline(never)]
pub(super) fn solve<T: Scalar>(
    a: &dyn Operator<T>,
    y: &[T],
    goals: &[Goal],
    options: &Options<T>,
) -> Result<Vec<Recovery<T>>> {
    if !options.monitor.proceed(Progress {
        iteration: 0,
        limit: 1,
        error: None,
    }) {
        // The rest of a cancelled batch must not pay for its preparation.
        let run = Run {
            status: Status::Cancelled,
            iterations: 0,
        };
        let nothing = Recovery::new(vec![T::zero(); a.cols()], "none", run, f64::NAN, norm(y));
        return Ok(vec![nothing; goals.len()]);
    }
    if a.matrix().is_some() || a.sparse_columns().is_some() {
        stored(a, y, goals, options, STORED_TOL)
    } else {
        matrix_free(a, y, goals, options)
    }
}

/// One goal's iteration limit, shared by its stages.
struct Budget<'a> {
    limit: usize,
    run: Run,
    monitor: &'a dyn Monitor,
}

impl<'a> Budget<'a> {
    fn new(limit: usize, monitor: &'a dyn Monitor) -> Self {
        Self {
            limit,
            run: Run {
                status: Status::Converged,
                iterations: 0,
            },
            monitor,
        }
    }

    /// Runs a stage for at most `steps`.
    fn spend(&mut self, solver: &mut dyn Solver, steps: usize) -> Result<Status> {
        let (done, limit) = (self.run.iterations, self.limit);
        let monitor = |stage: Progress| {
            self.monitor.proceed(Progress {
                iteration: done + stage.iteration,
                limit,
                ..stage
            })
        };
        let stage = drive(solver, steps.min(limit - done), &monitor)?;
        self.run = Run {
            iterations: done + stage.iterations,
            ..stage
        };
        Ok(stage.status)
    }
}

fn accepted(tol: Option<f64>, default: f64, precision: f64) -> f64 {
    tol.unwrap_or(if precision > f64::EPSILON {
        SINGLE_TOL
    } else {
        default
    })
}

fn stored<T: Scalar>(
    a: &dyn Operator<T>,
    y: &[T],
    goals: &[Goal],
    options: &Options<T>,
    default_tol: f64,
) -> Result<Vec<Recovery<T>>> {
    let x0 = options.x0.map(cast::<T, T::Wide>);
    let accepted = accepted(options.tol, default_tol, T::PRECISION);
    let options = options.with_guess(x0.as_deref());
    let wide = stored_wide(
        &Widened::new(a)?,
        &cast(y),
        goals,
        &options,
        T::PRECISION,
        accepted,
    )?;
    let narrow = |wide: Recovery<T::Wide>| {
        let is_zero = norm(&wide.x) == 0.0;
        let narrow = convert(wide, cast, cast);
        ensure_in_range(&narrow.x, is_zero).map(|()| narrow)
    };
    wide.into_iter().map(narrow).collect()
}

#[inline(never)]
fn stored_wide<W: Scalar<Part = f64>>(
    a: &dyn Columns<W>,
    y: &[W],
    goals: &[Goal],
    options: &Options<W>,
    precision: f64,
    accepted: f64,
) -> Result<Vec<Recovery<W>>> {
    let tol = options.tol.unwrap_or(STORED_TOL.max(100.0 * precision));
    let norms = a.norms().unwrap_or_default().to_vec();
    let problem = &Problem::new(
        a,
        norms,
        y,
        options.weights,
        options.nonnegative,
        precision,
        tol,
    );
    let pivots = if W::IS_COMPLEX { 1000 } else { 100 };
    let limit = options
        .max_iter
        .unwrap_or(10_000 + pivots * a.rows().min(a.cols()));
    let start = problem.start(options.x0)?;
    let (mut descent, mut exact) = (None::<CoordinateDescent<W>>, None::<ActiveSet<W>>);
    let mut recoveries = Vec::with_capacity(goals.len());
    for &goal in goals {
        let (goal, mut budget) = (problem.scaled(goal), Budget::new(limit, options.monitor));
        if let Some(exact) = &mut exact {
            exact.retarget(goal);
        } else if let Some(descent) = &mut descent {
            descent.retarget(goal);
        } else if problem.judge(goal, &start)?.error <= tol {
            recoveries.push(conclude(
                problem,
                goal,
                start.clone(),
                "none",
                budget.run,
                accepted,
            )?);
            continue;
        } else if let Some(direct) = Start::from_guess(problem, a, goal, &start.x) {
            exact = Some(ActiveSet::new(problem, a, goal, direct));
        } else {
            descent = Some(CoordinateDescent::new(problem, a, goal, start.clone()));
        }
        if let Some(stage) = &mut descent {
            if budget.spend(stage, limit)? != Status::Stalled {
                let point = stage.point.clone();
                recoveries.push(conclude(
                    problem,
                    goal,
                    point,
                    "coordinate descent",
                    budget.run,
                    accepted,
                )?);
                continue;
            }
            exact = Some(ActiveSet::new(problem, a, goal, stage.support()));
            descent = None;
        }
        if let Some(stage) = &mut exact {
            budget.spend(stage, limit)?;
            recoveries.push(conclude(
                problem,
                goal,
                stage.take_point()?,
                "active set",
                budget.run,
                accepted,
            )?);
        }
    }
    Ok(recoveries)
}

fn matrix_free<T: Scalar>(
    a: &dyn Operator<T>,
    y: &[T],
    goals: &[Goal],
    options: &Options<T>,
) -> Result<Vec<Recovery<T>>> {
    a.check()?;
    let tol = options.tol.unwrap_or(MATRIX_FREE_TOL);
    let accepted = accepted(options.tol, MATRIX_FREE_TOL, T::PRECISION);
    let size = vec![spectral_norm(a)?];
    let problem = &Problem::new(
        a,
        size,
        y,
        options.weights,
        options.nonnegative,
        T::PRECISION,
        tol,
    );
    let limit = options.max_iter.unwrap_or(MATRIX_FREE_STEPS);
    // Forming the matrix and solving it costs a few products for each row.
    let can_form = a.rows().saturating_mul(a.cols()) <= LARGEST_FORMED;
    let patience = if can_form {
        100 + 2 * a.rows().min(a.cols())
    } else {
        limit
    };
    let mut recoveries: Vec<Recovery<T>> = Vec::with_capacity(goals.len());
    for (position, &user_goal) in goals.iter().enumerate() {
        let (goal, mut budget) = (
            problem.scaled(user_goal),
            Budget::new(limit, options.monitor),
        );
        let start = problem.start(recoveries.last().map_or(options.x0, |last| Some(&last.x)))?;
        let (point, method) = if problem.judge(goal, &start)?.error <= tol {
            (start, "none")
        } else if let Goal::Residual(epsilon) = goal {
            let mut solver = PrimalDual::new(problem, epsilon, start);
            budget.spend(&mut solver, patience)?;
            (solver.point, "primal-dual")
        } else {
            let mut solver = ProximalGradient::new(problem, goal, start);
            budget.spend(&mut solver, patience)?;
            (solver.point, "proximal gradient")
        };
        let mut recovery = conclude(problem, goal, point, method, budget.run, accepted)?;
        let is_open = matches!(
            recovery.status,
            Status::IterationLimit | Status::Stalled | Status::Infeasible
        );
        if can_form && is_open && recovery.iterations < limit {
            let mut former = Former {
                a,
                entries: Vec::with_capacity(a.rows() * a.cols()),
            };
            if drive(&mut former, usize::MAX, options.monitor)?.status == Status::Cancelled {
                recovery.status = Status::Cancelled;
            } else {
                let max_iter = options.max_iter.map(|limit| limit - recovery.iterations);
                let options = Options {
                    max_iter,
                    ..*options
                };
                let mut rest = stored(
                    &former.finish()?,
                    y,
                    &goals[position..],
                    &options,
                    MATRIX_FREE_TOL,
                )?;
                rest[0].iterations += recovery.iterations;
                recoveries.extend(rest);
                break;
            }
        }
        recoveries.push(recovery);
    }
    Ok(recoveries)
}

/// Forms an operator's matrix, along its shorter side, one product a step.
struct Former<'a, T> {
    a: &'a dyn Operator<T>,
    entries: Vec<T>,
}

impl<T: Scalar> Former<'_, T> {
    fn finish(self) -> Result<Dense<Vec<T>>> {
        let (rows, cols) = (self.a.rows(), self.a.cols());
        match rows < cols {
            true => Dense::row_major::<T>(rows, cols, self.entries),
            false => Dense::column_major::<T>(rows, cols, self.entries),
        }
    }
}

impl<T: Scalar> Solver for Former<'_, T> {
    fn step(&mut self) -> Result<Step> {
        let (rows, cols, done) = (self.a.rows(), self.a.cols(), self.entries.len());
        let mut unit = vec![T::zero(); rows.min(cols)];
        unit[done / rows.max(cols)] = T::one();
        self.entries.resize(done + rows.max(cols), T::zero());
        let line = &mut self.entries[done..];
        if rows < cols {
            self.a.adjoint(&unit, line)?;
            line.iter_mut().for_each(|value| *value = value.conjugate());
        } else {
            self.a.apply(&unit, line)?;
        }
        let is_whole = self.entries.len() == rows * cols;
        Ok(if is_whole {
            Step::Stop(Status::Converged)
        } else {
            Step::Continue(None)
        })
    }
}
