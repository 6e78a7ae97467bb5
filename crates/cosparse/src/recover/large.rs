//! The choice of method where only products with `A` are affordable.
//!
//! Message passing and the lasso both fit most of the measurements, and are judged on the rest.
//! That also picks the lasso's penalty, and stops message passing before it can diverge. The
//! winner, or a blend if each adds something, is then fitted to all the measurements.

use super::held_out::{Split, Tuned};
use super::{Outcome, Task};
use crate::decode::{Options, basis_pursuit, lasso};
use crate::linalg::vector::{add_scaled, norm, real_dot, scale};
use crate::operator::Scaled;
use crate::solver::bayes::{MessagePassing, State};
use crate::solver::{Run, Solver, Step, drive};
use crate::{Result, Scalar, Status};

const MOST_ROUNDS: usize = 150;
/// Rounds that may predict worse than the best one before message passing is stopped.
const PATIENCE: usize = 4;
/// Standard errors by which the second method must help, to be given a share.
const SIGNIFICANCE: f64 = 2.0;

/// Message passing that keeps the state which has predicted best.
struct Validated<'a, T: Scalar> {
    solver: MessagePassing<'a, T>,
    split: &'a Split<'a, T>,
    /// Turns an estimate in the solver's units into one for the split's operator.
    factor: f64,
    best: State<T>,
    errors: Vec<T>,
    least: f64,
    worse: usize,
}

impl<T: Scalar> Solver for Validated<'_, T> {
    fn step(&mut self) -> Result<Step> {
        let step = self.solver.step()?;
        let errors = (self.split).errors(&self.solver.state.posterior.mean, self.factor)?;
        let size = norm(&errors);
        // The held-out error is itself noisy, so a fixed point need only come close to the best.
        let at_rest = matches!(step, Step::Stop(Status::Converged));
        if size <= self.least * if at_rest { 1.1 } else { 1.003 } {
            self.best.clone_from(&self.solver.state);
            (self.errors, self.least, self.worse) = (errors, self.least.min(size), 0);
            return Ok(step);
        }
        self.worse += usize::from(size > 1.03 * self.least || size.is_nan());
        let given_up = at_rest || self.worse == PATIENCE;
        Ok(if given_up {
            Step::Stop(Status::Stalled)
        } else {
            step
        })
    }
}

pub fn solve<T: Scalar>(task: &Task<T>) -> Result<Outcome<T>> {
    let (y, factor) = (
        task.units.measurements::<T, T>(task.y),
        1.0 / task.units.gain,
    );
    let row_energy = task.a.has_orthonormal_rows().then_some(factor * factor);
    let split = Split::new(task.a, &y)?;
    let part = Scaled::new(T::of(factor), split.a.as_ref())?;
    let start = State::new(&part, &split.y, task.bands, task.given.clone(), task.noise)?;
    let mut validated = Validated {
        solver: MessagePassing::new(
            &part,
            &split.y,
            row_energy,
            task.bands,
            start.clone(),
            task.monitor,
        ),
        split: &split,
        factor,
        errors: split.errors(&start.posterior.mean, factor)?,
        best: start,
        least: f64::INFINITY,
        worse: 0,
    };
    let mut run = drive(&mut validated, MOST_ROUNDS, task.monitor)?;
    let Validated {
        solver,
        best,
        errors,
        ..
    } = validated;
    drop(solver);
    let at_rest = run.status == Status::Converged;
    if run.status == Status::Cancelled {
        return Ok(Outcome {
            posterior: best.posterior,
            method: "message_passing",
            run,
        });
    }
    let typical = (errors.len() as f64 / y.len() as f64).sqrt() * norm(&y);
    let flawless = at_rest && norm(&errors) < (100.0 * T::PRECISION).max(1e-8) * typical;
    let tuned = (!flawless)
        .then(|| split.tune_lasso(task.monitor))
        .transpose()?;
    let share = (tuned.as_ref()).map_or(0.0, |tuned| lasso_share(&errors, &tuned.errors, at_rest));
    let growth = y.len() as f64 / split.y.len() as f64;
    drop(split);

    // One round takes in the held-out measurements; only a proven iteration may go on from there.
    let whole = Scaled::new(T::of(factor), task.a)?;
    let mut solver = MessagePassing::new(&whole, &y, row_energy, task.bands, best, task.monitor);
    run.iterations += drive(&mut solver, 1, task.monitor)?.iterations;
    let mut posterior = solver.state.posterior.clone();
    if at_rest && share < 1.0 {
        let rest = drive(&mut solver, MOST_ROUNDS, task.monitor)?;
        run.iterations += rest.iterations;
        if rest.status == Status::Converged {
            posterior = solver.state.posterior.clone();
        }
    }
    drop(solver);
    run.status = Status::Converged;
    let Some(tuned) = tuned.filter(|_| share > 0.0) else {
        return Ok(Outcome {
            posterior,
            method: "message_passing",
            run,
        });
    };

    let (x, fit) = refit(task, &y, &tuned, growth)?;
    // Where two fair estimates differ, neither is to be trusted further than that.
    for ((mean, variance), x) in posterior
        .mean
        .iter_mut()
        .zip(&mut posterior.variance)
        .zip(x)
    {
        let difference = x - *mean;
        *variance += share * share * difference.modulus_sq().real_f64();
        *mean = x - difference.scaled(T::Real::of(1.0 - share));
    }
    let method = match (share < 1.0, tuned.exact) {
        (true, _) => "message_passing+lasso",
        (false, true) => "basis_pursuit",
        (false, false) => "lasso",
    };
    let run = Run {
        status: fit.status,
        iterations: run.iterations + fit.iterations,
    };
    Ok(Outcome {
        posterior,
        method,
        run,
    })
}

/// The tuned lasso on `growth` times as many measurements, in the task's units.
fn refit<T: Scalar>(
    task: &Task<T>,
    y: &[T],
    tuned: &Tuned<T>,
    growth: f64,
) -> Result<(Vec<T>, Run)> {
    let options = Options {
        x0: Some(&tuned.x),
        monitor: task.monitor,
        ..Options::default()
    };
    let mut fit = match tuned.exact {
        true => basis_pursuit(task.a, y, &options)?,
        false => lasso(
            task.a,
            y,
            tuned.lam * growth,
            &Options {
                tol: Some(1e-3),
                ..options
            },
        )?,
    };
    scale(&mut fit.x, task.units.gain);
    Ok((
        fit.x,
        Run {
            status: fit.status,
            iterations: fit.iterations,
        },
    ))
}

/// The lasso's share of the blend that predicts best, from each method's held-out errors.
///
/// Unless the errors clearly say otherwise, it is 0 if message passing is at rest, and 1 if not.
fn lasso_share<T: Scalar>(passing: &[T], lasso: &[T], at_rest: bool) -> f64 {
    let default = if at_rest { 0.0 } else { 1.0 };
    let mut difference = passing.to_vec();
    add_scaled(&mut difference, -T::one(), lasso);
    let energy = real_dot(&difference, &difference);
    let share = real_dot(&difference, passing) / energy;
    let influence = |(&d, &e): (&T, &T)| {
        let left = e - d.scaled(T::Real::of(share));
        d.real_product(left).real_f64().powi(2)
    };
    let error = difference
        .iter()
        .zip(passing)
        .map(influence)
        .sum::<f64>()
        .sqrt()
        / energy;
    let departure = if at_rest { share } else { 1.0 - share };
    match share {
        _ if !departure.is_finite() || departure <= SIGNIFICANCE * error => default,
        ..0.1 => 0.0,
        0.9.. => 1.0,
        _ => share,
    }
}
