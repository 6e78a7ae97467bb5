//! Vector approximate message passing (Rangan, Schniter and Fletcher, 2019), with bands.
//!
//! This is expectation propagation in which the sites of a band share one variance, so that a round
//! needs only products with `A`, and memory is linear. The cavities' variances come from solving a
//! simulated problem, whose answer is known, beside the real one. It assumes that the columns of a
//! band are alike and incoherent: check its estimate against measurements that it has not seen.

use super::bands::{Alignment, band_sizes, band_sums, better_power};
use super::table::Table;
use super::{Beliefs, Covariance, State, Trend, phases};
use crate::linalg::random::generator;
use crate::linalg::vector::{add_scaled, real_dot, scale};
use crate::solver::{Solver, Step};
use crate::{Monitor, Operator, Result, Scalar, Status};

/// The distance from a fixed point, in posterior standard deviations, at which to stop.
const TOLERANCE: f64 = 0.04;
/// The distance that is still accepted when rounds bring no more progress.
const LOOSE_TOLERANCE: f64 = 0.12;
/// Rounds without progress before giving up.
const PATIENCE: usize = 8;
/// A site is at most this much wider than its cavity, which bounds the cost of a linear solve.
const WIDEST_SITE: f64 = 20.0;
const DAMPING: f64 = 0.7;
const LINEAR_TOLERANCE: f64 = 1e-2;
const LINEAR_LIMIT: usize = 100;

/// The state of message passing.
pub struct MessagePassing<'a, T: Scalar> {
    a: &'a dyn Operator<T>,
    y: &'a [T],
    /// `A Aᴴ` is this multiple of the identity, if that is known.
    row_energy: Option<f64>,
    bands: &'a [u32],
    sizes: Vec<f64>,
    monitor: &'a dyn Monitor,
    /// What carries over to the same problem with other measurements.
    pub state: State<T>,
    /// `C⁻¹` times the residuals of the real and the simulated problem.
    duals: [Vec<T>; 2],
    /// The simulated signal and noise, before they are given their variances.
    probes: [Vec<T>; 2],
    preconditioner: Option<Vec<T::Real>>,
    trend: Trend,
    rounds: usize,
}

/// What the linear step tells a band: an entry reads `mean + score / information`, with this
/// variance.
#[derive(Clone, Copy)]
struct Channel {
    information: f64,
    variance: f64,
    /// The expected `|score|²`.
    energy: f64,
}

impl<'a, T: Scalar> MessagePassing<'a, T> {
    /// Continues from `state`.
    pub fn new(
        a: &'a dyn Operator<T>,
        y: &'a [T],
        row_energy: Option<f64>,
        bands: &'a [u32],
        state: State<T>,
        monitor: &'a dyn Monitor,
    ) -> Self {
        let sizes = band_sizes(bands);
        let row_energy = row_energy.filter(|_| sizes.len() == 1);
        let lengths = if row_energy.is_some() {
            [0, 0]
        } else {
            [a.cols(), a.rows()]
        };
        let mut generator = generator(2);
        Self {
            a,
            y,
            row_energy,
            bands,
            sizes,
            monitor,
            state,
            duals: [y.len(), lengths[1]].map(|len| vec![T::zero(); len]),
            probes: lengths.map(|len| phases(&mut generator, len)),
            preconditioner: None,
            trend: Trend::new(),
            rounds: 0,
        }
    }

    /// Finds the first dual for this residual, when the covariance is a multiple of the identity.
    fn solve_exactly(&mut self, residual: Vec<T>, row_energy: f64) -> Vec<Channel> {
        let (m, n) = (self.a.rows() as f64, self.a.cols() as f64);
        let (site, noise) = (self.state.site_variances[0], self.state.noise.variance);
        let total = row_energy * site + noise;
        let observed = noise * real_dot(&residual, &residual) / (total * total);
        (self.state.noise).update(observed, noise * m / total, self.y.len());
        self.duals[0] = residual;
        scale(&mut self.duals[0], 1.0 / total);
        let information = m * row_energy / (n * total);
        vec![Channel {
            information,
            energy: information,
            variance: site * (n - m) / m + n * noise / (m * row_energy),
        }]
    }

    /// Finds the first dual for this residual, and the channels by simulation.
    fn solve_iteratively(&mut self, residual: Vec<T>) -> Result<Vec<Channel>> {
        let (sites, noise) = (&self.state.site_variances, self.state.noise.variance);
        let variances = self.state.variances(self.bands);
        let mut covariance = Covariance {
            a: self.a,
            variances: &variances,
            noise,
            preconditioner: None,
            monitor: self.monitor,
        };
        if self.rounds == 0 || (self.preconditioner.is_some() && self.rounds % 5 == 2) {
            self.preconditioner = covariance.inverse_diagonal()?;
        }
        covariance.preconditioner = self.preconditioner.as_deref();
        covariance.solve(
            &residual,
            &mut self.duals[0],
            LINEAR_TOLERANCE,
            LINEAR_LIMIT,
        )?;

        let spreads: Vec<T::Real> = sites.iter().map(|d| T::Real::of(d.sqrt())).collect();
        let truth = |j: usize| self.probes[0][j].scaled(spreads[self.bands[j] as usize]);
        let (mut score, mut measured): (Vec<T>, _) =
            ((0..self.a.cols()).map(truth).collect(), residual);
        self.a.apply(&score, &mut measured)?;
        add_scaled(&mut measured, T::of(noise.sqrt()), &self.probes[1]);
        covariance.solve(
            &measured,
            &mut self.duals[1],
            LINEAR_TOLERANCE,
            LINEAR_LIMIT,
        )?;
        self.a.adjoint(&self.duals[1], &mut score)?;

        let energies = band_sums(self.bands, sites.len(), |j| square(score[j]));
        let overlap = |j: usize| score[j].real_product(truth(j)).real_f64();
        let overlaps = band_sums(self.bands, sites.len(), overlap);
        let channel = |band: usize| {
            let (size, site) = (self.sizes[band].max(1.0), sites[band]);
            let (energy, overlap) = (energies[band] / size + 1e-60, overlaps[band] / size);
            // Both estimate the information: the energy better in a poorly measured band, and the
            // regression on the truth in a well measured one.
            let measured = (2.0 * site * energy - 0.5).clamp(0.0, 1.0);
            let information =
                (measured * overlap / site + (1.0 - measured) * energy).max(0.3 * energy);
            let variance =
                energy / (information * information) - 2.0 * overlap / information + site;
            Channel {
                information,
                energy,
                variance: variance.max(1e-6 * site),
            }
        };
        let channels = (0..sites.len()).map(channel).collect();
        let [observed, expected] = [0, 1].map(|k| noise * real_dot(&self.duals[k], &self.duals[k]));
        // While the noise is a small part of the residual, a shortfall is the sites' fault.
        let minor = expected < 0.1 * self.y.len() as f64;
        let observed = observed.max(if minor { 0.5 * expected } else { 0.0 });
        self.state.noise.update(observed, expected, self.y.len());
        Ok(channels)
    }

    /// Takes the sites for the prior, and improves their variances from each band's `Σ |score|²`.
    fn fit_gaussians(&mut self, scores: &[T], energies: &[f64], channels: &[Channel]) {
        let State {
            site_variances: powers,
            posterior,
            ..
        } = &mut self.state;
        for (j, &band) in self.bands.iter().enumerate() {
            let (power, c) = (powers[band as usize], channels[band as usize].variance);
            posterior.mean[j] = scores[j].scaled(T::Real::of(power));
            posterior.variance[j] = power * c / (power + c);
        }
        for (band, power) in powers.iter_mut().enumerate() {
            *power = better_power(
                *power,
                energies[band],
                self.sizes[band] * channels[band].energy,
            );
        }
        posterior.beliefs = Beliefs::new(None, powers, [self.a.rows(), self.a.cols()]);
    }

    /// Updates the posterior and the sites, and returns the mismatch between the two views.
    fn denoise(&mut self, scores: &[T], channels: &[Channel]) -> f64 {
        let State {
            site_means,
            site_variances,
            posterior,
            ..
        } = &mut self.state;
        let steps: Vec<T::Real> = (channels.iter())
            .map(|channel| T::Real::of((1.0 / channel.information).min(1e30)))
            .collect();
        let reading = |mean: T, j: usize| mean + scores[j].scaled(steps[self.bands[j] as usize]);
        let mut tables: Vec<Table> = channels.iter().map(|c| Table::new(c.variance)).collect();
        let mut alignment = Alignment::default();
        for (j, &band) in self.bands.iter().enumerate() {
            let reading = reading(site_means[j], j);
            tables[band as usize].add(square(reading));
            alignment.add(reading, channels[band as usize].variance);
        }
        let cavities: Vec<_> = tables.iter().map(Table::cavities).collect();
        posterior
            .beliefs
            .learn(&cavities, alignment.is_circular(), 1.0);
        let moments = posterior.beliefs.posteriors();

        // Each band's new site variance, as a multiple of its cavity's.
        let (mut widths, mut spread) = (Vec::new(), 1e-3);
        for (band, channel) in channels.iter().enumerate() {
            let nodes = cavities[band].iter().zip(&moments[band]);
            let sum: f64 = nodes.map(|(cavity, at)| cavity.count * at.variance).sum();
            let ratio = sum / (channel.variance * self.sizes[band].max(1.0));
            widths.push(1.0 / (1.0 / ratio.max(1e-60) - 1.0).max(1.0 / WIDEST_SITE));
            spread += sum / channel.variance;
        }
        let denoisers: Vec<_> = (tables.into_iter().zip(moments))
            .map(|(table, moments)| table.interpolate(moments))
            .collect();
        let mut mismatches = vec![0.0; channels.len()];
        for (j, &band) in self.bands.iter().enumerate() {
            let (band, old) = (band as usize, site_means[j]);
            let reading = reading(old, j);
            let moments = denoisers[band](square(reading));
            let mean = reading.scaled(T::Real::of(moments.gain));
            let linear_mean = old + scores[j].scaled(T::Real::of(site_variances[band]));
            mismatches[band] += square(mean - linear_mean);
            let new = mean - reading.scaled(T::Real::of((1.0 - moments.gain) * widths[band]));
            site_means[j] = old + (new - old).scaled(T::Real::of(DAMPING));
            (posterior.mean[j], posterior.variance[j]) = (mean, moments.variance);
        }
        let mut mismatch = 0.0;
        for (band, channel) in channels.iter().enumerate() {
            let (old, new) = (site_variances[band], widths[band] * channel.variance);
            let damped = DAMPING * new.sqrt() + (1.0 - DAMPING) * old.sqrt();
            site_variances[band] = (damped * damped).max(1e-30);
            mismatch += mismatches[band] / channel.variance;
        }
        (mismatch / spread).sqrt()
    }
}

impl<T: Scalar> Solver for MessagePassing<'_, T> {
    fn step(&mut self) -> Result<Step> {
        let mut residual = vec![T::zero(); self.y.len()];
        self.a.apply(&self.state.site_means, &mut residual)?;
        (residual.iter_mut().zip(self.y)).for_each(|(r, &y)| *r = y - *r);
        let old_noise = self.state.noise.variance;
        let mut channels = match self.row_energy {
            Some(row_energy) => self.solve_exactly(residual, row_energy),
            None => self.solve_iteratively(residual)?,
        };
        self.rounds += 1;
        let mut scores = vec![T::zero(); self.a.cols()];
        self.a.adjoint(&self.duals[0], &mut scores)?;
        let energies = band_sums(self.bands, channels.len(), |j| square(scores[j]));
        let checks = channels
            .iter()
            .map(|c| c.variance)
            .chain(energies.iter().copied());
        if !checks.sum::<f64>().is_finite() {
            return Ok(Step::Stop(Status::Stalled));
        }
        self.state.posterior.noise = self.state.noise.variance;
        if self.state.gaussian_rounds > 0 {
            self.state.gaussian_rounds -= 1;
            self.fit_gaussians(&scores, &energies, &channels);
            return Ok(Step::Continue(None));
        }
        let mut log_variance = 0.0;
        for (band, channel) in channels.iter_mut().enumerate() {
            // Trusting the real residual over the simulated one keeps the variances from swinging.
            // It says less about the cavity, the more of it the band's own site accounts for.
            let excess = (energies[band] / channel.energy + 30.0) / (self.sizes[band] + 30.0);
            let own = (self.state.site_variances[band] * channel.information).min(1.0);
            channel.variance *= excess.clamp(0.05, 20.0).powf(1.0 - own);
            log_variance += self.sizes[band] * channel.variance.ln();
        }
        let mismatch = self.denoise(&scores, &channels);
        let distance = self
            .trend
            .record(mismatch, log_variance / scores.len() as f64);
        let rising = self.state.noise.variance > 1.1 * old_noise;
        if rising && mismatch < 1.0 {
            // Earlier lows were reached with too little noise, and are no mark to beat.
            self.trend = Trend::new();
            return Ok(Step::Continue(Some(distance)));
        }
        let impatient = self.trend.idle >= PATIENCE;
        Ok(
            if distance
                < if impatient {
                    LOOSE_TOLERANCE
                } else {
                    TOLERANCE
                }
            {
                Step::Stop(Status::Converged)
            } else if impatient || !mismatch.is_finite() {
                Step::Stop(Status::Stalled)
            } else {
                Step::Continue(Some(distance))
            },
        )
    }
}

#[inline(always)]
fn square<T: Scalar>(value: T) -> f64 {
    value.cast::<T::Wide>().modulus_sq()
}
