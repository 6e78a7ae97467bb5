//! Message passing, watched on held-out measurements so that it is stopped before it can diverge.

use super::activity;
use super::split::Split;
use crate::linalg::vector::{norm, real_dot, scale};
use crate::operator::Scaled;
use crate::recover::task::Task;
use crate::solver::bayes::{Beliefs, MessagePassing, Posterior, State};
use crate::solver::{Solver, Step, drive};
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

/// The best that message passing did on a split.
pub struct Passing<T> {
    trial: Trial<T>,
    /// Finer bands, if they predict better, and the priors of the task's own for the report.
    refined: Option<(Vec<u32>, Beliefs)>,
    rounds: usize,
    /// Whether it predicts to within rounding errors.
    pub is_flawless: bool,
}

impl<T: Scalar> Passing<T> {
    pub fn attempt(task: &Task<T>, split: &Split<T>) -> Result<Self> {
        let (mut rounds, mut refined) = (0, None);
        let mut trial = attempt(task, split, task.bands, &mut rounds)?;
        let typical = (trial.errors.len() as f64 / split.y.len() as f64).sqrt() * norm(&split.y);
        let is_flawless =
            trial.at_rest && norm(&trial.errors) < (100.0 * T::PRECISION).max(1e-8) * typical;
        let mean = &trial.state.posterior.mean;
        let finer = activity::refine(task.bands, mean, task.a.input_shape());
        if let Some(bands) = finer.filter(|_| !is_flawless && !task.monitor.cancelled()) {
            let second = attempt(task, split, &bands, &mut rounds)?;
            if norm(&second.errors) < norm(&trial.errors) {
                let first = std::mem::replace(&mut trial, second);
                refined = Some((bands, first.state.posterior.beliefs));
            }
        }
        Ok(Self {
            trial,
            refined,
            rounds,
            is_flawless,
        })
    }

    /// The estimate from the split.
    pub fn mean(&self) -> &[T] {
        &self.trial.state.posterior.mean
    }

    /// Its errors on the held-out measurements.
    pub fn errors(&self) -> &[T] {
        &self.trial.errors
    }

    /// The variance of the noise.
    pub fn noise(&self) -> f64 {
        self.trial.state.posterior.noise
    }

    /// Whether it is a fixed point.
    pub fn is_at_rest(&self) -> bool {
        self.trial.at_rest
    }

    /// Takes in the rows that were not kept, with more rounds if the estimate `counts`.
    ///
    /// Returns the posterior and all the rounds taken.
    pub fn finish(
        self,
        task: &Task<T>,
        y: &[T],
        keep: &[bool],
        counts: bool,
    ) -> Result<(Posterior<T>, usize)> {
        let whole = Scaled::new(T::of(1.0 / task.units.gain), task.a)?;
        let bands = self.refined.as_ref().map_or(task.bands, |(bands, _)| bands);
        let (mut state, mut rounds) = (self.trial.state, self.rounds);
        let mut unseen: Vec<usize> = (0..y.len()).filter(|&i| !keep[i]).collect();
        // Only an iteration that has proved itself goes on without being watched.
        if self.trial.at_rest && counts {
            let (energy, start) = (row_energy(task), state.clone());
            let mut solver = MessagePassing::new(&whole, y, energy, bands, start, task.monitor);
            let rest = drive(&mut solver, MOST_ROUNDS, task.monitor)?;
            rounds += rest.iterations;
            if rest.status == Status::Converged {
                (state, unseen) = (solver.state, Vec::new());
            }
        }
        if (!unseen.is_empty() || task.noise.is_absent()) && !task.monitor.cancelled() {
            let Posterior { mean, noise, .. } = &state.posterior;
            let residual = innovation(&whole, y, mean, *noise, &unseen)?;
            state.explain(&whole, bands, &residual, task.monitor)?;
        }
        if let Some((_, beliefs)) = self.refined {
            state.posterior.beliefs = beliefs;
        }
        Ok((state.posterior, rounds))
    }
}

/// What `x` leaves unexplained of `y`: all of the `unseen` rows' residual, and the rest beyond noise.
fn innovation<T: Scalar>(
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
