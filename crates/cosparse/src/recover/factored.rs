//! The choice of method where the covariance of the measurements can be factored.
//!
//! Expectation propagation is fast, and is accepted only at a fixed point, and then only if no
//! column can stand in for another. Otherwise the posterior mean is found by sampling. So it is if
//! basis pursuit finds a sparse, exact fit that propagation has missed.

use super::task::{Outcome, Task};
use crate::decode::{Options, basis_pursuit};
use crate::operator::Dense;
use crate::solver::bayes::{Beliefs, Hypothesis, Posterior, Propagation, Sampling, Start, System};
use crate::solver::{Run, drive};
use crate::{Monitor, Result, Scalar, Status};

/// Rounds of propagation between looks at whether it is worth going on.
const STAGE: usize = 8;
const MOST_STAGES: usize = 25;
/// The correlation between columns beyond which a fixed point is not to be trusted.
const MOST_AMBIGUITY: f64 = 0.8;

pub fn solve<T: Scalar>(task: &Task<T>) -> Result<Outcome<T::Wide>> {
    let system = System::of(task.a, task.y, task.units, task.monitor)?;
    let powers = system.band_powers(task.bands, &mut task.noise.clone(), task.monitor);
    let power = |&band: &u32| powers[band as usize];
    let size = [system.rank(), system.unknowns()];
    let start = Start {
        variances: task.bands.iter().map(power).collect(),
        beliefs: Beliefs::new(task.given.clone(), &powers, size),
        noise: task.noise,
    };
    let mut outcome = choose(&system, task.bands, &start, T::PRECISION, task.monitor)?;
    if task.monitor.cancelled() {
        return Ok(outcome);
    }
    let Posterior {
        mean,
        variance,
        noise,
        ..
    } = &mut outcome.posterior;
    // Where `A` is ill-conditioned, a step within the error bars can miss `y` by far. `|y|² = N`.
    let most_misfit = (10.0 * *noise * task.y.len() as f64).max(0.01 * mean.len() as f64);
    if task.noise.is_absent() || system.misfit(mean) > most_misfit {
        // The truth fits the data, so a projection onto them can only come closer to it.
        let typical = variance.iter().sum::<f64>() / mean.len() as f64;
        *mean = system.nearest(mean, &vec![typical; mean.len()], *noise).0;
    }
    if task.noise.rules_out(system.leftover, task.y.len()) {
        outcome.run.status = Status::Infeasible;
    }
    Ok(outcome)
}

fn choose<W: Scalar<Part = f64>>(
    system: &System<W>,
    bands: &[u32],
    start: &Start,
    precision: f64,
    monitor: &dyn Monitor,
) -> Result<Outcome<W>> {
    let mut propagation = Propagation::new(system, bands, start.clone());
    let (first, trusted) = propagate(&mut propagation, precision, monitor)?;
    let settled = first.status == Status::Cancelled || (trusted && propagation.is_exact(precision));
    // Complex pursuit is too slow to be a mere check.
    let guess = match settled || (trusted && W::IS_COMPLEX) {
        true => None,
        false => pursue(
            system,
            start,
            propagation.posterior.noise,
            precision,
            monitor,
        )?,
    };
    if settled || (trusted && !guess.as_ref().is_some_and(|guess| guess.1)) {
        return Ok(Outcome {
            posterior: propagation.posterior,
            method: "expectation_propagation",
            run: first,
        });
    }
    let zeros = vec![W::zero(); bands.len()];
    let whitened = system.whiten(&zeros, &start.variances, &mut start.noise.clone());
    let entries = Hypothesis::entries(system, bands, whitened.matrix());
    drop(whitened);
    let mut starts = [(&entries, start); 4];
    if let Some((guess, _)) = &guess {
        starts[0].1 = guess;
    }

    let open = start.beliefs.are_learned() && start.beliefs.bands() == 1;
    let stepped = open.then(|| system.of_steps()).flatten();
    let steps = stepped.as_ref().map(|(system, power)| {
        let start = Start {
            variances: vec![*power; bands.len()],
            beliefs: Beliefs::new(None, &[*power], [system.rank(), bands.len()]),
            noise: start.noise,
        };
        (Hypothesis::steps(system, bands), start)
    });
    if let Some((hypothesis, start)) = &steps {
        starts[3] = (hypothesis, start);
    }

    let mut sampling = Sampling::new(&starts);
    let limit = sampling.most_sweeps();
    let mut run = drive(&mut sampling, limit, monitor)?;
    run.iterations += first.iterations;
    Ok(Outcome {
        method: match sampling.share_of_steps() > 0.5 {
            true => "gibbs_sampling_of_steps",
            false => "gibbs_sampling",
        },
        posterior: sampling.posterior().unwrap_or(propagation.posterior),
        run,
    })
}

/// A start at basis pursuit's answer, and whether that is too sparse to be a coincidence.
fn pursue<W: Scalar<Part = f64>>(
    system: &System<W>,
    start: &Start,
    noise: f64,
    precision: f64,
    monitor: &dyn Monitor,
) -> Result<Option<(Start, bool)>> {
    let (entries, z) = system.clear_part(noise.min(start.noise.variance));
    let (rows, n) = (z.len(), system.unknowns());
    if rows < 4 || rows >= n || !start.beliefs.are_learned() {
        return Ok(None);
    }
    let weights: Vec<f64> = start.variances.iter().map(|v| v.powf(-0.5)).collect();
    let options = Options {
        weights: Some(&weights),
        tol: W::IS_COMPLEX.then_some(1e-2),
        monitor,
        ..Options::default()
    };
    let x = basis_pursuit::<W>(&Dense::column_major::<W>(rows, n, entries)?, z, &options)?.x;
    let mut squares: Vec<f64> = x.iter().map(|x| x.modulus_sq()).collect();
    squares.sort_by(|a, b| b.total_cmp(a));
    // A heavy tail also ends far below its top, but an exact fit falls off a cliff.
    let cliff = (1e4 * precision).max(1e-8).powi(2);
    let rounding = (100.0 * precision).max(1e-9).powi(2) * squares[0];
    let is_sparse = (0..rows * 9 / 10).any(|k| squares[k + 1] < rounding.min(cliff * squares[k]));
    let floor = match is_sparse {
        true => 1e-6 * squares[0],
        false => (squares[rows * 3 / 4] * rows as f64 / n as f64).max(1e-14 * squares[0]),
    };
    let guess = Start {
        variances: x.iter().map(|x| x.modulus_sq() + floor).collect(),
        beliefs: start.beliefs.clone(),
        noise: start.noise.guessing(if is_sparse { 1e-4 } else { 1e-2 }),
    };
    Ok((floor > 0.0 && floor.is_finite()).then_some((guess, is_sparse)))
}

/// Runs propagation as long as it may end in an answer to trust, and says whether it has.
fn propagate<W: Scalar<Part = f64>>(
    solver: &mut Propagation<W>,
    precision: f64,
    monitor: &dyn Monitor,
) -> Result<(Run, bool)> {
    let (mut iterations, mut log_variance) = (0, f64::INFINITY);
    loop {
        let is_pooled = solver.is_pooled();
        let Run {
            status,
            iterations: more,
        } = drive(solver, if is_pooled { 1 } else { STAGE }, monitor)?;
        iterations += more;
        let run = Run { status, iterations };
        let plain = || solver.ambiguity() < MOST_AMBIGUITY;
        if status != Status::IterationLimit {
            let trusted = status == Status::Converged && (solver.is_exact(precision) || plain());
            return Ok((run, trusted));
        }
        if is_pooled {
            continue;
        }
        // On ambiguous columns only an exact fit will do, and toward one the variances fall.
        let falling = solver.log_variance() < log_variance - 2.0;
        if iterations >= STAGE * MOST_STAGES || !(falling || plain()) {
            return Ok((run, false));
        }
        log_variance = solver.log_variance();
    }
}
