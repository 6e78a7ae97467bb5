//! Gaussian inference under the sites: the only part that changes with the size and structure of `A`.

mod blocks;
mod covariance;
mod generalized;
mod iterative;
mod levels;
mod plan;
mod precision;
mod probed;
mod system;
pub(super) mod whitened;

pub use covariance::Covariance;
pub use generalized::{Generalized, Moments};
pub use iterative::{Iterative, PROBES};
pub use levels::Levels;
pub use plan::Plan;
pub use precision::Precision;
pub use system::System;

use super::Noise;
use crate::linalg::random::{gaussian, generator};
use crate::{Result, Scalar};

/// The variance of a reading of an entry that nothing measures.
pub const UNSEEN: f64 = 1e60;

/// The draws of the error that an exact algebra makes.
const DRAWS: usize = 96;

/// The Gaussians that stand for the entries' priors.
#[derive(Clone)]
pub struct Sites<W> {
    pub means: Vec<W>,
    pub variances: Vec<f64>,
}

/// A way to solve `y = A x + noise` for a Gaussian `x`. `C` is then the covariance of `y`.
pub trait Algebra<W> {
    /// Each entry's reading and its variance, without the entry's own site. Then updates the noise.
    fn cavities(&mut self, sites: &Sites<W>, noise: &mut Noise) -> Result<Vec<(W, f64)>>;

    /// Draws of the error of the posterior mean under sites with these variances.
    fn errors(&self, variances: &[f64], noise: f64) -> Result<Vec<Vec<W>>>;

    /// `ln det C + rᴴ C⁻¹ r` for the last cavities, if it is known: the negative log-evidence of their
    /// sites, up to a constant, and doubled if the measurements are real.
    fn deviance(&self) -> Option<f64> {
        None
    }

    /// If a band's sites must share one variance in units of their columns, the columns' energies.
    fn pooling(&self) -> Option<&[f64]> {
        None
    }

    /// A site is at most this much wider than its cavity, which bounds the condition of `C`.
    fn widest_site(&self) -> f64 {
        1e3
    }
}

/// An algebra that also knows how the entries hang together.
pub trait Related<W>: Algebra<W> {
    /// For each of these entries, the columns whose correlation with its own is at least `least`.
    fn correlations(&self, entries: &[usize], least: f64) -> Result<Vec<Vec<(usize, f64)>>>;

    /// For each panel of entries, its block of `Aᴴ C⁻¹ A`, column after column.
    fn informations(
        &self,
        variances: &[f64],
        noise: f64,
        panels: &[Vec<usize>],
    ) -> Result<Vec<Vec<W>>>;

    /// `Aᴴ C⁻¹ r`, given the cavities of these sites.
    fn scores(&self, sites: &Sites<W>, _noise: f64, readings: &[(W, f64)]) -> Result<Vec<W>>
    where
        W: Scalar<Part = f64>,
    {
        let score = |(j, &(reading, c)): (usize, &(W, f64))| {
            (reading - sites.means[j]).scaled(1.0 / (sites.variances[j] + c))
        };
        Ok(readings.iter().enumerate().map(score).collect())
    }
}

/// An exact algebra.
pub trait Factored<W>: Related<W> {
    /// Takes the unknowns to be the steps `x[j] - x[j - 1]` from now on.
    fn use_steps(&mut self);
}

/// The signal with these steps.
pub fn running_sums<W: Scalar>(steps: &[W]) -> Vec<W> {
    let mut sum = W::zero();
    steps
        .iter()
        .map(|&step| {
            sum += step;
            sum
        })
        .collect()
}

/// A draw from centred Gaussians with these variances.
fn draw<W: Scalar>(variances: impl ExactSizeIterator<Item = f64>, seed: usize) -> Vec<W> {
    let draws = gaussian::<W>(&mut generator(100 + seed as u64), variances.len());
    draws
        .into_iter()
        .zip(variances)
        .map(|(z, variance)| z * W::of(variance.sqrt()))
        .collect()
}
