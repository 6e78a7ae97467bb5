//! The choice of method where the covariance of the measurements can be factored.
//!
//! Expectation propagation is fast, and is accepted only at a fixed point, and then only if no
//! column can stand in for another. Otherwise the posterior mean is found by sampling.

use super::{Outcome, Task};
use crate::solver::bayes::{Beliefs, Noise, Propagation, Sampling, System};
use crate::solver::drive;
use crate::{Monitor, Result, Scalar, Status};

const MOST_ROUNDS: usize = 200;
/// The correlation between columns beyond which a fixed point is not to be trusted.
const MOST_AMBIGUITY: f64 = 0.8;

pub fn solve<T: Scalar>(task: &Task<T>) -> Result<Outcome<T::Wide>> {
    let system = task.units.system(task.a, task.y, task.monitor)?;
    let bands = task.bands.iter().max().map_or(1, |&last| last as usize + 1);
    let shape = [system.rank(), system.unknowns()];
    let beliefs = Beliefs::new(task.given.clone(), &vec![1.0; bands], shape, T::IS_COMPLEX);
    let mut outcome = choose(
        &system,
        task.bands,
        beliefs,
        task.noise,
        T::PRECISION,
        task.monitor,
    )?;
    if outcome.run.status != Status::Cancelled
        && task.noise.rules_out(system.leftover, task.y.len())
    {
        outcome.run.status = Status::Infeasible;
    }
    Ok(outcome)
}

fn choose<W: Scalar<Part = f64>>(
    system: &System<W>,
    bands: &[u32],
    beliefs: Beliefs,
    noise: Noise,
    precision: f64,
    monitor: &dyn Monitor,
) -> Result<Outcome<W>> {
    let mut propagation = Propagation::new(system, bands, beliefs.clone(), noise);
    let first = drive(&mut propagation, MOST_ROUNDS, monitor)?;
    let trusted = first.status == Status::Converged
        && (propagation.is_exact(precision) || propagation.ambiguity() < MOST_AMBIGUITY);
    if trusted || first.status == Status::Cancelled {
        return Ok(Outcome {
            posterior: propagation.posterior,
            method: "expectation_propagation",
            run: first,
        });
    }
    let mut sampling = Sampling::new(system, bands, &beliefs, noise);
    let limit = sampling.most_sweeps();
    let mut run = drive(&mut sampling, limit, monitor)?;
    run.iterations += first.iterations;
    Ok(Outcome {
        posterior: sampling.posterior().0,
        method: "gibbs_sampling",
        run,
    })
}
