//! How much each of a few estimates should count, given their errors on held-out measurements.
//!
//! This is stacking (Wolpert, 1992), with the weights averaged over their posterior. So estimates
//! that the held-out data cannot tell apart are averaged, and a clearly better one stands alone.

use crate::Scalar;
use crate::linalg::vector::real_dot;

/// Weights are tried in multiples of one over this.
const PARTS: usize = 8;
/// A smaller weight is not worth fitting its estimate to all the measurements.
const LEAST_WEIGHT: f64 = 0.1;
/// Errors that lie in a few places still tell a far better estimate from the rest.
const LEAST_COUNT: f64 = 10.0;

/// The weights, which add up to one. `favour` holds each estimate's log odds beforehand, and `trust`
/// is the share of the errors that count as independent evidence.
pub fn weights<T: Scalar>(errors: &[Vec<T>], favour: &[f64], trust: f64) -> Vec<f64> {
    let count = errors.len();
    let products: Vec<f64> = (0..count * count)
        .map(|k| real_dot(&errors[k / count], &errors[k % count]))
        .collect();
    let own = |k: &usize| products[k * count + k].abs();
    let best = (0..count).min_by(|i, k| own(i).total_cmp(&own(k)));
    let best = best.unwrap_or(0);
    let half_count = 0.5 * (trust * effective_count(&errors[best])).max(LEAST_COUNT);

    let mut trials: Vec<(Vec<f64>, f64)> = Vec::new();
    for code in 0..(PARTS + 1).pow(count as u32) {
        let parts = (0..count as u32).map(|k| code / (PARTS + 1).pow(k) % (PARTS + 1));
        if parts.clone().sum::<usize>() != PARTS {
            continue;
        }
        let trial: Vec<f64> = parts.map(|part| part as f64 / PARTS as f64).collect();
        let pairs = (0..count * count).map(|k| (trial[k / count] * trial[k % count], products[k]));
        let square: f64 = pairs.filter(|(w, _)| *w > 0.0).map(|(w, p)| w * p).sum();
        let prior: f64 = trial.iter().zip(favour).map(|(w, odds)| w * odds).sum();
        let score = prior - half_count * (square.abs() + f64::MIN_POSITIVE).ln();
        trials.extend(score.is_finite().then_some((trial, score)));
    }
    let top = trials.iter().fold(f64::MIN, |top, trial| top.max(trial.1));
    let mut weights = vec![0.0; count];
    weights[best] = f64::MIN_POSITIVE;
    for (trial, score) in trials {
        (weights.iter_mut().zip(trial)).for_each(|(sum, w)| *sum += w * (score - top).exp());
    }
    let least = LEAST_WEIGHT * weights.iter().sum::<f64>();
    (weights.iter_mut().filter(|w| **w < least)).for_each(|w| *w = 0.0);
    let total: f64 = weights.iter().sum();
    weights.iter().map(|w| w / total).collect()
}

/// How many real Gaussian errors would say as much as these, of which a few may dominate.
fn effective_count<T: Scalar>(errors: &[T]) -> f64 {
    let (kurtosis, dimensions) = if T::IS_COMPLEX {
        (2.0, 2.0)
    } else {
        (3.0, 1.0)
    };
    dimensions * (kurtosis * participation(errors)).min(errors.len() as f64)
}

/// How many equal entries would spread their energy as these do.
pub fn participation<T: Scalar>(values: &[T]) -> f64 {
    let squares = values.iter().map(|x| x.cast::<T::Wide>().modulus_sq());
    let (sum, fourth) = squares.fold((0.0, 0.0), |(s, f), x| (s + x, f + x * x));
    sum * sum / fourth
}
