//! Averages of samples, in which those count that explain the data about as well as the best.

use crate::Scalar;
use crate::linalg::vector::{distance, norm};

/// Errors below this share of the signal are rounding errors.
const NEGLIGIBLE: f64 = 1e-7;

/// A posterior given some variances, or a mixture of such.
#[derive(Clone)]
pub struct Sample<W> {
    pub mean: Vec<W>,
    pub variance: Vec<f64>,
    pub noise: f64,
    /// An estimate, from below, of the logarithm of the probability of the data.
    pub evidence: f64,
}

/// A weighted mixture of samples.
pub struct Average<W> {
    /// The mixture, unless it is empty.
    pub mixture: Option<Sample<W>>,
    weight: f64,
}

impl<W: Scalar<Part = f64>> Average<W> {
    pub fn new() -> Self {
        Self {
            mixture: None,
            weight: 0.0,
        }
    }

    pub fn add(&mut self, sample: &Sample<W>, weight: f64) {
        self.weight += weight;
        let share = weight / self.weight;
        let Some(mixture) = &mut self.mixture else {
            self.mixture = Some(sample.clone());
            return;
        };
        for j in 0..sample.mean.len() {
            let offset = sample.mean[j] - mixture.mean[j];
            mixture.mean[j] += offset.scaled(share);
            let old = mixture.variance[j] + share * offset.modulus_sq();
            mixture.variance[j] = (1.0 - share) * old + share * sample.variance[j];
        }
        mixture.noise += share * (sample.noise - mixture.noise);
        mixture.evidence += share * (sample.evidence - mixture.evidence);
    }

    /// The mixture of independent averages, and the share of its variance that comes from sampling.
    pub fn merge(averages: &[Self]) -> Option<(Sample<W>, f64)> {
        let parts = || {
            (averages.iter())
                .filter_map(|average| Some((average.mixture.as_ref()?, average.weight)))
        };
        let mut whole = Self::new();
        parts().for_each(|(part, weight)| whole.add(part, weight));
        let mixture = whole.mixture?;
        let (mut scatter, mut concentration) = (0.0, 0.0);
        for (part, weight) in parts() {
            let share = weight / whole.weight;
            scatter += share * distance(&part.mean, &mixture.mean).powi(2);
            concentration += share * share;
        }
        let negligible = (NEGLIGIBLE * norm(&mixture.mean)).powi(2) + f64::MIN_POSITIVE;
        let total: f64 = mixture.variance.iter().sum();
        let sampling = match concentration < 0.9 {
            true => scatter * concentration / (1.0 - concentration),
            // One average alone says nothing of how far it is from the others.
            false => 0.2 * total,
        };
        Some((mixture, sampling / (total + negligible)))
    }
}
