//! Weighted mixtures of Gaussian posteriors, as their means and variances.

use crate::Scalar;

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
#[derive(Clone)]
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
            if let Some(variance) = mixture.variance.get_mut(j) {
                let old = *variance + share * offset.modulus_sq();
                *variance = (1.0 - share) * old + share * sample.variance[j];
            }
        }
        mixture.noise += share * (sample.noise - mixture.noise);
        mixture.evidence += share * (sample.evidence - mixture.evidence);
    }
}
