//! The choice of method where the covariance of the measurements can be factored.
//!
//! Expectation propagation is fast, and is accepted only at a fixed point, and then only if no
//! column can stand in for another. Otherwise the posterior mean is found by sampling.

use super::{Outcome, Task};
use crate::solver::bayes::{
    Beliefs, Noise, Posterior, Propagation, Sampling, System, left_out_error,
};
use crate::solver::drive;
use crate::{Monitor, Result, Scalar, Status};

const SAMPLING: &str = "gibbs_sampling";
const MOST_ROUNDS: usize = 200;
/// The correlation between columns beyond which a fixed point is not to be trusted.
const MOST_AMBIGUITY: f64 = 0.8;

pub fn solve<T: Scalar>(task: &Task<T>) -> Result<Outcome<T::Wide>> {
    let system = task.units.system(task.a, task.y, task.monitor)?;
    let mut gaussian_noise = task.noise;
    let powers = system.band_powers(task.bands, &mut gaussian_noise, task.monitor);
    let variances: Vec<f64> = task
        .bands
        .iter()
        .map(|&band| powers[band as usize])
        .collect();
    let beliefs = Beliefs::new(
        task.given.clone(),
        &powers,
        [system.rank(), system.unknowns()],
    );
    let mut outcome = choose(
        &system,
        task.bands,
        &variances,
        beliefs,
        task.noise,
        T::PRECISION,
        task.monitor,
    )?;
    if task.monitor.cancelled() {
        return Ok(outcome);
    }
    let graded = powers
        .iter()
        .any(|&power| power > 30.0 * powers[powers.len() - 1]);
    if outcome.method == SAMPLING && graded && task.y.len() <= 2 * variances.len() {
        hedge(
            task,
            &system,
            &variances,
            gaussian_noise.variance,
            &mut outcome,
        )?;
    }
    if task.noise.is_absent() {
        // The truth fits exact data, so a projection onto them can only come closer to it.
        let Posterior {
            mean,
            variance,
            noise,
            ..
        } = &mut outcome.posterior;
        let typical = variance.iter().sum::<f64>() / mean.len() as f64;
        *mean = system.nearest(mean, &vec![typical; mean.len()], *noise).0;
    }
    if task.noise.rules_out(system.leftover, task.y.len()) {
        outcome.run.status = Status::Infeasible;
    }
    Ok(outcome)
}

/// Leans on the Gaussian prior for each band, unless the heavy tails predict clearly better.
///
/// Where measurements are local, heavy tails can take the samples of a real signal's peak for
/// spikes at the finest scale, since they do not know that large coefficients line up across scales.
fn hedge<T: Scalar>(
    task: &Task<T>,
    system: &System<T::Wide>,
    variances: &[f64],
    noise: f64,
    outcome: &mut Outcome<T::Wide>,
) -> Result<()> {
    let (a, y) = (
        task.units.entries(task.a, task.monitor)?,
        task.units.measurements(task.y),
    );
    let posterior = &mut outcome.posterior;
    let moments = posterior.mean.iter().zip(&posterior.variance);
    let fitted: Vec<f64> = moments
        .map(|(mean, variance)| mean.modulus_sq() + 0.5 * variance)
        .collect();
    let ratio = left_out_error(a.as_ref(), &y, &fitted, posterior.noise)
        / left_out_error(a.as_ref(), &y, variances, noise);
    // The fitted variances have seen every measurement, which flatters them by a third or so.
    // Chains that disagree have found nothing to set against it.
    let agreed = outcome.run.status == Status::Converged;
    let share = if agreed {
        ((ratio - 0.4) / 0.3).min(1.0)
    } else {
        1.0
    };
    if share > 0.0 {
        let (gaussian, _) =
            system.nearest(&vec![T::Wide::default(); variances.len()], variances, noise);
        posterior.move_toward(&gaussian, share);
        outcome.method = if share < 1.0 {
            "gibbs_sampling+gaussian_bands"
        } else {
            "gaussian_bands"
        };
        outcome.run.status = Status::Converged;
    }
    Ok(())
}

fn choose<W: Scalar<Part = f64>>(
    system: &System<W>,
    bands: &[u32],
    variances: &[f64],
    beliefs: Beliefs,
    noise: Noise,
    precision: f64,
    monitor: &dyn Monitor,
) -> Result<Outcome<W>> {
    let mut propagation = Propagation::new(system, bands, variances, beliefs.clone(), noise);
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
    let mut sampling = Sampling::new(system, bands, variances, &beliefs, noise);
    let limit = sampling.most_sweeps();
    let mut run = drive(&mut sampling, limit, monitor)?;
    run.iterations += first.iterations;
    Ok(Outcome {
        posterior: sampling.posterior().0,
        method: SAMPLING,
        run,
    })
}
