//! The posterior mean of `x` given `y = A x + noise`, while learning the prior and the noise.
//!
//! Every solver here alternates two views of an entry. The rest of the problem sees it as a
//! Gaussian, its *site*; it sees the rest of the problem as one noisy reading of itself, its
//! *cavity*. All work in units where the entries of `x` are about one.

pub mod activity;
pub mod algebra;
mod average;
mod bands;
mod belief;
pub mod effects;
mod given;
mod half_normal;
mod likeness;
mod mixture;
mod noise;
mod panel;
mod propagation;
pub mod sampling;
mod sharing;
mod student;
mod table;
#[cfg(test)]
mod tests;
pub mod tilted;

pub use bands::{band_sizes, band_sums};
pub use belief::Beliefs;
pub use given::Given;
pub use likeness::{BATCH, Likeness};
pub use mixture::visibility;
pub use noise::Noise;
pub use propagation::{Propagation, Rounds};
pub use sharing::Sharing;

use crate::Scalar;
use crate::linalg::MatMut;
use crate::linalg::random::{Generator, gaussian};
use crate::linalg::vector::norm;

/// Where a solver of small problems starts.
#[derive(Clone)]
pub struct Start {
    /// Each unknown's variance.
    pub variances: Vec<f64>,
    pub beliefs: Beliefs,
    pub noise: Noise,
}

/// What a solver has found.
#[derive(Clone)]
pub struct Posterior<T> {
    /// Each entry's mean.
    pub mean: Vec<T>,
    /// Each entry's variance.
    pub variance: Vec<f64>,
    /// The variance of the noise.
    pub noise: f64,
    /// The priors.
    pub beliefs: Beliefs,
}

impl<W: Scalar<Part = f64>> Posterior<W> {
    /// Whether the estimate is certain, to within rounding errors.
    pub fn is_exact(&self, precision: f64) -> bool {
        self.variance.iter().sum::<f64>().sqrt() < (100.0 * precision).max(1e-8) * norm(&self.mean)
    }

    /// Becomes a mixture, in which another posterior has this `share`.
    pub fn mix(&mut self, means: &[W], variances: &[f64], noise: f64, share: f64) {
        for j in 0..means.len() {
            let apart = means[j] - self.mean[j];
            self.mean[j] = means[j] - apart.scaled(1.0 - share);
            self.variance[j] = (1.0 - share) * (self.variance[j] + share * apart.modulus_sq())
                + share * variances[j];
        }
        self.noise += share * (noise - self.noise);
    }
}

/// Tells whether rounds of an iteration have settled, and whether they still get anywhere.
#[derive(Clone)]
struct Trend {
    log_variance: f64,
    lowest_log_variance: f64,
    lowest_mismatch: f64,
    /// Rounds since either reached a new low.
    idle: usize,
    /// Whether the variances reached a new low in the last round.
    fell: bool,
}

impl Trend {
    fn new() -> Self {
        Self {
            log_variance: f64::INFINITY,
            lowest_log_variance: f64::INFINITY,
            lowest_mismatch: f64::INFINITY,
            idle: 0,
            fell: false,
        }
    }

    /// Records a round, and returns how far it is from a fixed point.
    ///
    /// `mismatch` is the distance between the two views' means, in posterior standard deviations.
    /// `log_variance` is the mean logarithm of the cavities' variances.
    fn record(&mut self, mismatch: f64, log_variance: f64) -> f64 {
        self.idle += 1;
        self.fell = log_variance < self.lowest_log_variance - 0.1;
        if self.fell {
            (self.lowest_log_variance, self.lowest_mismatch, self.idle) =
                (log_variance, mismatch, 0);
        } else if mismatch < 0.8 * self.lowest_mismatch {
            (self.lowest_mismatch, self.idle) = (mismatch, 0);
        }
        let drift = (log_variance - self.log_variance).abs();
        self.log_variance = log_variance;
        mismatch.max(2.0 * drift)
    }
}

/// Random entries of modulus one, which make better probes than Gaussian ones.
pub fn phases<T: Scalar>(generator: &mut Generator, len: usize) -> Vec<T> {
    let unit = |z: T| match z == T::zero() {
        true => T::one(),
        false => z / T::from_real(z.modulus()),
    };
    gaussian(generator, len).into_iter().map(unit).collect()
}

/// Column `j` of a column-major matrix, to write to.
fn column_mut<T>(a: MatMut<'_, T>, j: usize) -> &mut [T] {
    let contiguous = a.col_mut(j).try_as_col_major_mut();
    contiguous
        .expect("the matrix is column-major")
        .as_slice_mut()
}
