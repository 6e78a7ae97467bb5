//! The part of message passing that carries over to the same problem with other measurements.

use super::bands::{band_sizes, band_sums};
use super::{Beliefs, Covariance, Given, Noise, Posterior, phases};
use crate::linalg::random::generator;
use crate::{Monitor, Operator, Result, Scalar};

/// Rounds with a Gaussian prior for each band.
const GAUSSIAN_ROUNDS: usize = 6;

/// The sites and the estimate.
#[derive(Clone)]
pub struct State<T> {
    pub(super) site_means: Vec<T>,
    /// One for each band.
    pub(super) site_variances: Vec<f64>,
    pub(super) noise: Noise,
    /// The rounds still to take with a Gaussian prior.
    pub gaussian_rounds: usize,
    /// The latest estimate.
    pub posterior: Posterior<T>,
}

impl<T: Scalar> State<T> {
    /// Sites as wide as `Aᴴ y` suggests. `bands` holds each entry's band.
    pub fn new(
        a: &dyn Operator<T>,
        y: &[T],
        bands: &[u32],
        given: Option<Given>,
        noise: Noise,
    ) -> Result<Self> {
        let (m, n) = (a.rows(), a.cols());
        let mut powers = vec![1.0; band_sizes(bands).len()];
        if powers.len() > 1 {
            let (mut probe, mut image) = (phases(&mut generator(1), n), vec![T::zero(); m]);
            a.apply(&probe, &mut image)?;
            let mut energies = |measured: &[T]| -> Result<Vec<f64>> {
                a.adjoint(measured, &mut probe)?;
                Ok(band_sums(bands, powers.len(), |j| {
                    probe[j].modulus_sq().real_f64()
                }))
            };
            let (seen, unit) = (energies(y)?, energies(&image)?);
            let ratio = |(seen, unit): (&f64, &f64)| (seen / (unit + 1e-30)).clamp(1e-8, n as f64);
            powers = seen.iter().zip(&unit).map(ratio).collect();
        }
        Ok(Self {
            site_means: vec![T::zero(); n],
            gaussian_rounds: if powers.len() > 1 { GAUSSIAN_ROUNDS } else { 0 },
            posterior: Posterior {
                mean: vec![T::zero(); n],
                variance: vec![1.0; n],
                noise: noise.variance,
                beliefs: Beliefs::new(given, &powers, [m, n]),
            },
            // Real signals hold most of their energy in a band or two, far above their noise.
            noise: if powers.len() > 1 {
                noise
            } else {
                noise.annealed(0.5)
            },
            site_variances: powers,
        })
    }

    /// The variance of each entry's site.
    pub(super) fn variances(&self, bands: &[u32]) -> Vec<T::Real> {
        let of_band = |&band: &u32| T::Real::of(self.site_variances[band as usize]);
        bands.iter().map(of_band).collect()
    }

    /// Moves the mean to explain `residual`, by the linear step with the sites for its prior.
    pub fn explain(
        &mut self,
        a: &dyn Operator<T>,
        bands: &[u32],
        residual: &[T],
        monitor: &dyn Monitor,
    ) -> Result<()> {
        let variances = &self.variances(bands);
        let covariance = Covariance {
            a,
            variances,
            noise: self.noise.variance,
            preconditioner: None,
            monitor,
        };
        let (mut dual, mut scores) = (vec![T::zero(); a.rows()], vec![T::zero(); a.cols()]);
        covariance.solve_afresh(residual, &mut dual, 3e-3, 300)?;
        a.adjoint(&dual, &mut scores)?;
        for ((mean, score), &variance) in self.posterior.mean.iter_mut().zip(scores).zip(variances)
        {
            *mean += score.scaled(variance);
        }
        Ok(())
    }

    /// Each measurement's variance under the sites, roughly.
    pub fn row_variances(
        &self,
        a: &dyn Operator<T>,
        bands: &[u32],
        monitor: &dyn Monitor,
    ) -> Result<Vec<f64>> {
        let covariance = Covariance {
            a,
            variances: &self.variances(bands),
            noise: 0.0,
            preconditioner: None,
            monitor,
        };
        covariance.diagonal()
    }
}
