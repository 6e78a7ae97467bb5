//! Sums over bands, and the Gaussian prior for each that gives every solver its start.
//!
//! A heavy tail, learned too early, explains a smooth signal's samples by fine-scale spikes and
//! never recovers. A Gaussian prior has no such trap, and finds how the energy is spread.

use crate::Scalar;

/// `Σ term(j)` over the entries of each of `count` bands.
pub fn band_sums(bands: &[u32], count: usize, term: impl Fn(usize) -> f64) -> Vec<f64> {
    let mut sums = vec![0.0; count];
    for (j, &band) in bands.iter().enumerate() {
        sums[band as usize] += term(j);
    }
    sums
}

/// The number of entries in each band.
pub fn band_sizes(bands: &[u32]) -> Vec<f64> {
    let count = bands.iter().max().map_or(1, |&last| last as usize + 1);
    band_sums(bands, count, |_| 1.0)
}

/// MacKay's update of a band's variance, from its observed and expected `Σ |mean|² / variance`.
pub fn better_power(power: f64, observed: f64, expected: f64) -> f64 {
    // The added ones keep a band that is barely measured where it is.
    power * ((observed + 1.0) / (expected + 1.0)).clamp(1.0 / 30.0, 30.0)
}

/// Tells whether complex readings lie on one line, as a real image's do under a symmetric mask.
#[derive(Default)]
pub struct Alignment {
    sum: crate::c64,
    weight: f64,
}

impl Alignment {
    /// Counts a reading whose noise has this variance.
    #[inline(always)]
    pub fn add<T: Scalar>(&mut self, reading: T, variance: f64) {
        if T::IS_COMPLEX {
            let reading: crate::c64 = reading.cast();
            let weight = 1.0 / (variance + reading.norm_sqr());
            self.sum += reading * reading * weight;
            self.weight += reading.norm_sqr() * weight;
        }
    }

    /// Whether the readings are complex and spread over all phases.
    pub fn is_circular(&self) -> bool {
        self.sum.norm() < 0.7 * self.weight
    }
}
