//! Samples that stopped at the end of the recorder's range.

use std::f64::consts::{PI, SQRT_2};
use std::sync::Arc;

use statrs::function::erf::erfc;

use super::evidence::Evidence;
use super::{Gaussian, Kind, Likelihood, Observation, Term};
use crate::Result;
use crate::array::Meaning;
use crate::error::ensure;

/// A bound clips if at least so many samples lie on it, and this many times as many as on the next value.
const PILE: (usize, usize) = (8, 2);
/// Clipping biases a mean only within so many deviations of the bound.
const NEAR: f64 = 3.0;

pub(super) const KIND: Kind = Kind {
    name: "clipped",
    sets_level: false,
    build: |arguments| {
        let low = arguments.number("low", Some(f64::NEG_INFINITY))?;
        Ok(Arc::new(Clipped::new(
            low,
            arguments.number("high", Some(f64::INFINITY))?,
        )?))
    },
    learn,
};

/// A sample on a bound says only that the truth, with its noise, lay there or beyond.
#[derive(Clone, Copy, Debug)]
pub struct Clipped {
    low: f64,
    high: f64,
}

impl Clipped {
    /// One of the bounds may be infinite.
    pub fn new(low: f64, high: f64) -> Result<Self> {
        ensure!(
            low < high && (low.is_finite() || high.is_finite()),
            "low must be below high, and one of them finite, but they are {low} and {high}"
        );
        Ok(Self { low, high })
    }
}

impl Term for Clipped {
    fn name(&self) -> &'static str {
        KIND.name
    }

    fn parameters(&self) -> Vec<(&'static str, Vec<f64>)> {
        let bounds = [("low", self.low), ("high", self.high)].into_iter();
        bounds
            .filter(|(_, bound)| bound.is_finite())
            .map(|(name, bound)| (name, vec![bound]))
            .collect()
    }

    fn approximate(&self, seen: &Observation, gaussian: Gaussian) -> Gaussian {
        // Within a deviation of the bound a mean is as good as beyond it.
        let agrees = (seen.measured >= self.high && seen.mean >= self.high - seen.std)
            || (seen.measured <= self.low && seen.mean <= self.low + seen.std);
        let weight = if agrees { 0.0 } else { gaussian.weight };
        Gaussian { weight, ..gaussian }
    }

    fn unbiased(&self, mean: f64, std: f64) -> f64 {
        match (mean - self.low, self.high - mean) {
            (above, below) if above.min(below) >= NEAR * std => mean,
            (above, below) if above < below => self.low + std * unclipped(above / std),
            (_, below) => self.high - std * unclipped(below / std),
        }
    }
}

/// The `t ≥ 0` for which `max(t + unit noise, 0)` has this mean. Past the bound nothing is known.
fn unclipped(mean: f64) -> f64 {
    let newton = |t: f64, _| {
        let (below, density) = (
            erfc(-t / SQRT_2) / 2.0,
            (-t * t / 2.0).exp() / (2.0 * PI).sqrt(),
        );
        (t - (t * below + density - mean) / below).max(0.0)
    };
    (0..4).fold(mean.max(0.0), newton)
}

fn learn(evidence: &Evidence, noise: &mut Likelihood) {
    if evidence.meaning == Meaning::Complex || noise.typical_std() == 0.0 {
        return;
    }
    let samples = || evidence.blocks.iter().flat_map(|block| &block.values);
    let is_piled = |bound: f64| {
        let (mut on, mut next) = (0, (f64::INFINITY, 0));
        for distance in samples().map(|value| (value - bound).abs()) {
            on += usize::from(distance == 0.0);
            if distance > 0.0 && distance <= next.0 {
                next = (distance, if distance == next.0 { next.1 + 1 } else { 1 });
            }
        }
        on >= PILE.0 && on > PILE.1 * next.1
    };
    let (low, high) = evidence.bounds;
    // Counts pile up at zero by themselves, which shows in the noise's dying away there.
    let is_dark = noise.has("poisson_gaussian") && noise.level(low) <= noise.level(f64::MIN);
    let low = if !is_dark && is_piled(low) {
        low
    } else {
        f64::NEG_INFINITY
    };
    if let Ok(term) = Clipped::new(low, if is_piled(high) { high } else { f64::INFINITY }) {
        noise.insert(Arc::new(term));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::linalg::random::{gaussian, generator};

    #[test]
    fn the_bias_of_clipped_noise_is_undone() {
        let (noise, term) = (
            gaussian::<f64>(&mut generator(0), 100_000),
            Clipped::new(0.0, 255.0).unwrap(),
        );
        for truth in [2.0, 15.0, 128.0, 240.0] {
            let mean = noise
                .iter()
                .map(|n| (truth + 20.0 * n).clamp(0.0, 255.0))
                .sum::<f64>()
                / 1e5;
            assert!((term.unbiased(mean, 20.0) - truth).abs() < 0.3);
        }
    }
}
