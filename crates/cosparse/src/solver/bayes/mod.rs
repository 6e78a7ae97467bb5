//! The posterior mean of `x` given `y = A x + noise`, while learning the prior and the noise.
//!
//! Every solver here alternates two views of an entry. The rest of the problem sees it as a
//! Gaussian, its *site*; it sees the rest of the problem as one noisy reading of itself, its
//! *cavity*. All work in units where the entries of `x` are about one.

mod bands;
mod belief;
mod covariance;
mod given;
mod message_passing;
mod mixture;
mod noise;
mod propagation;
mod sampling;
mod state;
mod student;
mod system;
mod table;
#[cfg(test)]
mod tests;
mod whitened;

pub use bands::band_sizes;
pub use belief::Beliefs;
pub use covariance::Covariance;
pub use given::Given;
pub use message_passing::MessagePassing;
pub use noise::Noise;
pub use propagation::Propagation;
pub use sampling::{Hypothesis, Sampling};
pub use state::State;
pub use system::{System, is_small};

use crate::Scalar;
use crate::linalg::MatMut;
use crate::linalg::random::{Generator, gaussian};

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

impl<T: Scalar> Posterior<T> {
    /// Moves the mean by `share` of the way to another estimate, and widens the error bars.
    pub fn move_toward(&mut self, other: &[T], share: f64) {
        for ((mean, variance), &other) in self.mean.iter_mut().zip(&mut self.variance).zip(other) {
            let difference = other - *mean;
            *variance += 0.5 * share * difference.modulus_sq().real_f64();
            *mean = other - difference.scaled(T::Real::of(1.0 - share));
        }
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
}

impl Trend {
    fn new() -> Self {
        Self {
            log_variance: f64::INFINITY,
            lowest_log_variance: f64::INFINITY,
            lowest_mismatch: f64::INFINITY,
            idle: 0,
        }
    }

    /// Records a round, and returns how far it is from a fixed point.
    ///
    /// `mismatch` is the distance between the two views' means, in posterior standard deviations.
    /// `log_variance` is the mean logarithm of the cavities' variances.
    fn record(&mut self, mismatch: f64, log_variance: f64) -> f64 {
        self.idle += 1;
        if log_variance < self.lowest_log_variance - 0.1 {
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
