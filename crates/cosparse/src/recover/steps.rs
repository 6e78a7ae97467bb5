//! The prior under which the steps `x[j] - x[j - 1]` are compressible, rather than the entries.
//!
//! Where neighbouring columns are alike, as in a blur or a spectrum, a few spikes fit the data of a
//! plateau as well as the plateau does. Only a prior on the steps can find the plateau likelier. The
//! two answers are averaged by their evidence.

use super::inference::Inference;
use super::task::{Outcome, Task};
use crate::linalg::random::{gaussian, generator};
use crate::linalg::vector::{cast, norm, rescaled};
use crate::solver::bayes::algebra::{Factored, running_sums};
use crate::solver::bayes::{Beliefs, Posterior, Start, phases, visibility};
use crate::{Result, Scalar, Status};

/// With fewer unknowns, no plateau could stand out.
const FEWEST: usize = 8;
/// Random vectors by which columns are compared.
const PROBES: usize = 8;
/// The evidence that compressible steps must gain, to be as credible as compressible entries.
const LOG_ODDS_AGAINST: f64 = 1.0;
/// Rounds between looks at the evidence, and the most in all.
const STAGE: usize = 3;
const MOST_ROUNDS: usize = 100;

/// Whether the prior is open, the unknowns lie on a line, and most columns are like their neighbours,
/// or their opposites.
pub fn are_plausible<T: Scalar>(task: &Task<T>) -> Result<bool> {
    let (a, n) = (task.a, task.a.cols());
    let is_open =
        task.given.is_none() && task.sharing.is_none() && task.bands.iter().all(|&band| band == 0);
    if !is_open || n < FEWEST || !a.input_shape().contains(&n) {
        return Ok(false);
    }
    let (mut generator, mut sums) = (generator(9), vec![(0.0, 0.0); n]);
    let mut alike = 0;
    for probe in 0..PROBES {
        let seen: Vec<T::Wide> = rescaled(
            &a.adjoint_image(&phases(&mut generator, a.rows()))?,
            1.0 / task.units.gain,
        );
        for j in 0..n {
            sums[j].0 += seen[j].modulus_sq();
            sums[j].1 += seen[j].real_product(seen[j.saturating_sub(1)]);
        }
        let count = |sign: f64| {
            (1..n)
                .filter(|&j| sign * sums[j].1 > 0.5 * (sums[j].0 * sums[j - 1].0).sqrt())
                .count()
        };
        alike = count(1.0).max(count(-1.0));
        // Unrelated columns agree in sign half of the time, which many of them show at once.
        if probe == 0 && (alike as f64) < 0.6 * n as f64 - 2.0 * (n as f64).sqrt() {
            return Ok(false);
        }
    }
    Ok(2 * alike >= n)
}

/// The average of the `entries`' outcome, which has this `evidence`, and that of the steps.
pub fn weigh<T: Scalar>(
    mut entries: Outcome<T::Wide>,
    evidence: f64,
    task: &Task<T>,
    algebra: &mut dyn Factored<T::Wide>,
) -> Result<Outcome<T::Wide>> {
    let (m, n) = (task.a.rows(), task.a.cols());
    algebra.use_steps();
    let walk = running_sums(&gaussian::<T::Wide>(&mut generator(10), n));
    let power = n as f64 * (task.units.gain / norm(&task.a.image(&cast(&walk))?)).powi(2);
    let start = Start {
        variances: vec![power; n],
        beliefs: Beliefs::new(None, false, &[power], [m.min(n), n]),
        noise: task.noise,
    };
    let task = &Task {
        max_iter: task.max_iter - entries.run.iterations,
        given: None,
        ..*task
    };
    let (mut steps, mut lead) = (Inference::new(task, start), f64::NEG_INFINITY);
    // Summed columns are so alike that only ridges are safe.
    steps.state.slope = 1.0;
    let mut before = lead;
    while steps.run.status == Status::IterationLimit
        && steps.run.iterations < task.max_iter.min(MOST_ROUNDS)
    {
        steps.rounds(algebra, STAGE)?;
        before = std::mem::replace(&mut lead, steps.state.evidence() - evidence);
        // It is given up once it would stay far behind, even if it went on gaining as fast.
        if lead + 3.0 * (lead - before).abs() < -10.0 {
            break;
        }
    }
    entries.run.iterations += steps.run.iterations;
    let lead = if steps.state.wanders() {
        lead.min(before)
    } else {
        lead
    };
    let share = 1.0 / (1.0 + (LOG_ODDS_AGAINST - lead).exp());
    if share > 0.01 && !steps.state.readings.is_empty() && steps.run.status != Status::Cancelled {
        let Posterior { mean, noise, .. } = steps.state.estimate(true);
        let errors = Vec::from_iter(
            steps
                .state
                .errors(algebra)?
                .iter()
                .map(|error| running_sums(error)),
        );
        let variance = |j: usize| {
            errors
                .iter()
                .map(|error| error[j].modulus_sq())
                .sum::<f64>()
                / errors.len() as f64
        };
        let variances = Vec::from_iter((0..n).map(variance));
        let mean = running_sums(&mean);
        // No entry is zero under this prior, so one matters as far as it stands clear of zero.
        for (j, inclusion) in entries.selection.inclusion.iter_mut().enumerate() {
            let contrast = 0.25 * (mean[j].modulus_sq() / variances[j] - 1.0).max(0.0);
            *inclusion += share * (visibility(contrast * contrast) - *inclusion);
        }
        entries
            .selection
            .effects
            .iter_mut()
            .flatten()
            .for_each(|entry| entry.1 *= 1.0 - share);
        entries.posterior.mix(
            &mean,
            &variances,
            noise,
            if share > 0.99 { 1.0 } else { share },
        );
        if share > 0.5 {
            (entries.method, entries.run.status) =
                ("expectation_propagation_of_steps", steps.run.status);
            entries.evidence = None;
            entries.errors = if task.wants_errors {
                errors
            } else {
                Vec::new()
            };
        }
    }
    Ok(entries)
}
