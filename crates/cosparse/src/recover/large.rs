//! The choice of method where only products with `A` are affordable.
//!
//! Message passing and the lasso both fit most of the measurements, and are judged on the rest.
//! That also picks the lasso's penalty, and stops message passing before it can diverge. The
//! winner is then fitted to all the measurements.

use super::held_out::{Split, Tuned};
use super::{Outcome, Task, context};
use crate::decode::{Options, basis_pursuit, lasso};
use crate::linalg::vector::{norm, real_dot, scale};
use crate::operator::Scaled;
use crate::solver::bayes::{MessagePassing, Posterior, State};
use crate::solver::{Run, Solver, Step, drive};
use crate::{Operator, Result, Scalar, Status};

const MOST_ROUNDS: usize = 150;
/// Rounds that may predict worse than the best one before message passing is stopped.
const PATIENCE: usize = 4;

/// What message passing achieved on the rows that it was shown.
struct Trial<T> {
    /// The state after the round that predicted best.
    state: State<T>,
    /// Its errors on the held-out measurements.
    errors: Vec<T>,
    /// Whether it was a fixed point.
    at_rest: bool,
}

/// Message passing that keeps its best round.
struct Validated<'a, T: Scalar> {
    solver: MessagePassing<'a, T>,
    split: &'a Split<'a, T>,
    /// Turns an estimate in the solver's units into one for the split's operator.
    factor: f64,
    best: Trial<T>,
    least: f64,
    worse: usize,
}

impl<T: Scalar> Solver for Validated<'_, T> {
    fn step(&mut self) -> Result<Step> {
        let step = self.solver.step()?;
        let state = &self.solver.state;
        let errors = self.split.errors(&state.posterior.mean, self.factor)?;
        let size = norm(&errors);
        // The held-out error is itself noisy, so a fixed point need only come close to the best.
        let at_rest = matches!(step, Step::Stop(Status::Converged));
        let slack = 1.0 + (2.5 / (errors.len() as f64).sqrt()).max(0.05);
        if size <= self.least * if at_rest { slack } else { 1.003 } {
            self.best = Trial {
                state: state.clone(),
                errors,
                at_rest,
            };
            (self.least, self.worse) = (self.least.min(size), 0);
            return Ok(step);
        }
        let harmless = size <= slack * self.least || state.gaussian_rounds > 0;
        self.worse += usize::from(!harmless);
        let given_up = at_rest || self.worse == PATIENCE;
        Ok(if given_up {
            Step::Stop(Status::Stalled)
        } else {
            step
        })
    }
}

/// `A Aᴴ` in the task's units, if it is a multiple of the identity.
fn row_energy<T: Scalar>(task: &Task<T>) -> Option<f64> {
    task.a
        .has_orthonormal_rows()
        .then(|| task.units.gain.powi(-2))
}

/// Runs message passing with these bands on the split's rows, and counts its rounds.
fn attempt<T: Scalar>(
    task: &Task<T>,
    split: &Split<T>,
    bands: &[u32],
    rounds: &mut usize,
) -> Result<Trial<T>> {
    let factor = 1.0 / task.units.gain;
    let part = Scaled::new(T::of(factor), split.a.as_ref())?;
    let state = State::new(&part, &split.y, bands, task.given.clone(), task.noise)?;
    let best = Trial {
        errors: split.errors(&state.posterior.mean, factor)?,
        state: state.clone(),
        at_rest: false,
    };
    let mut validated = Validated {
        solver: MessagePassing::new(
            &part,
            &split.y,
            row_energy(task),
            bands,
            state,
            task.monitor,
        ),
        split,
        factor,
        best,
        least: f64::INFINITY,
        worse: 0,
    };
    *rounds += drive(&mut validated, MOST_ROUNDS, task.monitor)?.iterations;
    Ok(validated.best)
}

pub fn solve<T: Scalar>(task: &Task<T>) -> Result<Outcome<T>> {
    let y = task.units.measurements::<T, T>(task.y);
    let whole = Scaled::new(T::of(1.0 / task.units.gain), task.a)?;
    let expected =
        State::new(&whole, &y, task.bands, None, task.noise)?.row_variances(&whole, task.bands)?;
    let split = Split::new(task.a, &y, &expected)?;
    let mut run = Run {
        status: Status::Converged,
        iterations: 0,
    };
    let mut trial = attempt(task, &split, task.bands, &mut run.iterations)?;
    let typical = (trial.errors.len() as f64 / y.len() as f64).sqrt() * norm(&y);
    let flawless =
        trial.at_rest && norm(&trial.errors) < (100.0 * T::PRECISION).max(1e-8) * typical;

    // The report keeps the priors of the basis's own bands, even if finer ones predict better.
    let mut refined = None;
    let finer = context::refine(
        task.bands,
        &trial.state.posterior.mean,
        task.a.input_shape(),
    );
    if let Some(bands) = finer.filter(|_| !flawless && !task.monitor.cancelled()) {
        let second = attempt(task, &split, &bands, &mut run.iterations)?;
        if norm(&second.errors) < norm(&trial.errors) {
            refined = Some((
                bands,
                std::mem::replace(&mut trial, second)
                    .state
                    .posterior
                    .beliefs,
            ));
        }
    }
    let racing = !flawless && !task.monitor.cancelled();
    let tuned = racing.then(|| split.tune_lasso(task.monitor)).transpose()?;
    let tuned = tuned.filter(|tuned| lasso_wins(&trial, &tuned.errors));
    let (unseen, growth) = (split.unseen(), y.len() as f64 / split.y.len() as f64);
    drop(split);

    let bands = refined.as_ref().map_or(task.bands, |(bands, _)| bands);
    let (mut state, mut unseen) = (trial.state, unseen.as_slice());
    // Only an iteration that has proved itself goes on without being watched.
    if trial.at_rest && tuned.is_none() {
        let mut solver = MessagePassing::new(
            &whole,
            &y,
            row_energy(task),
            bands,
            state.clone(),
            task.monitor,
        );
        let rest = drive(&mut solver, MOST_ROUNDS, task.monitor)?;
        run.iterations += rest.iterations;
        if rest.status == Status::Converged {
            (state, unseen) = (solver.state, &[]);
        }
    }
    if (!unseen.is_empty() || task.noise.is_absent()) && !task.monitor.cancelled() {
        let Posterior { mean, noise, .. } = &state.posterior;
        let residual = surprise(&whole, &y, mean, *noise, unseen)?;
        state.explain(&whole, bands, &residual, task.monitor)?;
    }
    let (mut posterior, mut method) = (state.posterior, "message_passing");
    if let Some((_, beliefs)) = refined {
        posterior.beliefs = beliefs;
    }
    if let Some(mut tuned) = tuned.filter(|_| !task.monitor.cancelled()) {
        tuned.exact |= task.noise.is_absent();
        let (x, fit) = refit(task, &y, &tuned, growth)?;
        posterior.move_toward(&x, 1.0);
        method = if tuned.exact {
            "basis_pursuit"
        } else {
            "lasso"
        };
        run = Run {
            status: fit.status,
            iterations: run.iterations + fit.iterations,
        };
    }
    Ok(Outcome {
        posterior,
        method,
        run,
    })
}

/// What `x` leaves unexplained of `y`: all of the `unseen` rows' residual, and the rest beyond noise.
fn surprise<T: Scalar>(
    a: &dyn Operator<T>,
    y: &[T],
    x: &[T],
    noise: f64,
    unseen: &[usize],
) -> Result<Vec<T>> {
    let mut residual = vec![T::zero(); y.len()];
    a.apply(x, &mut residual)?;
    (residual.iter_mut().zip(y)).for_each(|(r, &y)| *r = y - *r);
    let new: Vec<T> = unseen
        .iter()
        .map(|&i| std::mem::take(&mut residual[i]))
        .collect();
    let expected = noise * (y.len() - unseen.len()) as f64;
    let excess = (1.0 - expected / real_dot(&residual, &residual)).max(0.0);
    scale(&mut residual, excess);
    unseen
        .iter()
        .zip(new)
        .for_each(|(&i, error)| residual[i] = error);
    Ok(residual)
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

/// Whether the lasso's held-out errors are the smaller.
///
/// Within one standard error, message passing wins if it is at rest, and loses if not.
fn lasso_wins<T: Scalar>(trial: &Trial<T>, lasso: &[T]) -> bool {
    let gain = |(own, lasso): (&T, &T)| (own.modulus_sq() - lasso.modulus_sq()).real_f64();
    let gains: Vec<f64> = trial.errors.iter().zip(lasso).map(gain).collect();
    let margin = if trial.at_rest {
        norm(&gains)
    } else {
        -norm(&gains)
    };
    let total: f64 = gains.iter().sum();
    total > margin || total.is_nan()
}
