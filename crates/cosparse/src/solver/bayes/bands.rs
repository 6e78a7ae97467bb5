//! Sums over bands, and the Gaussian prior for each that gives every solver its start.
//!
//! A heavy tail, learned too early, explains a smooth signal's samples by fine-scale spikes and
//! never recovers. A Gaussian prior has no such trap, and finds how the energy is spread.

use crate::linalg::vector::{dot, norm, real_dot};
use crate::linalg::{Mat, MatRef, Scalar, factor, matrix};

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

/// MacKay's update of a band's variance, from its observed and expected `Σ |aᴴ C⁻¹ y|²`.
pub fn better_power(power: f64, observed: f64, expected: f64) -> f64 {
    // The added ones keep a band that is barely measured where it is.
    power * ((power * observed + 1.0) / (power * expected + 1.0)).clamp(1.0 / 30.0, 30.0)
}

/// The norm of the errors with which a Gaussian prior predicts each measurement from the others.
pub fn left_out_error<W: Scalar<Part = f64>>(
    a: MatRef<'_, W>,
    y: &[W],
    variances: &[f64],
    noise: f64,
) -> f64 {
    let (m, n) = a.shape();
    let scaled = Mat::from_fn(m, n, |i, j| a[(i, j)].scaled(variances[j].sqrt()));
    let mut lower = factor::lower_gram(scaled.as_ref());
    for i in 0..m {
        lower[(i, i)] = W::of(lower[(i, i)].real() * (1.0 + 1e-11) + noise);
    }
    if !factor::cholesky(lower.as_mut()) {
        return f64::NAN;
    }
    let (mut inverse, mut whitened) = (Mat::<W>::identity(m, m), vec![W::zero(); m]);
    factor::solve_lower(lower.as_ref(), inverse.as_mut());
    matrix::apply(inverse.as_ref(), y, &mut whitened);
    let error = |i| {
        let column = matrix::column(inverse.as_ref(), i);
        dot(column, &whitened).modulus() / real_dot(column, column)
    };
    norm(&(0..m).map(error).collect::<Vec<_>>())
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
