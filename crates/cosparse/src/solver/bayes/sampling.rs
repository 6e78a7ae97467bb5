//! Collapsed Gibbs sampling of each entry's variance (after George and McCulloch, 1997).
//!
//! Given the variances, `x` is Gaussian and is integrated out, so a sweep can trade one collinear
//! column for another. Every state's mean is a ridge estimate, which cannot diverge; their average
//! tends to the posterior mean. Independent chains measure how far it has still to go.

use rand::seq::SliceRandom;

use super::mixture::Cavity;
use super::propagation::learn;
use super::runs::Runs;
use super::system::cavity;
use super::{Beliefs, Noise, Posterior, System, column_mut};
use crate::linalg::matrix::{self, column};
use crate::linalg::random::{Generator, generator};
use crate::linalg::vector::{add_scaled, dot, norm, scale};
use crate::linalg::{Mat, parallel};
use crate::solver::{Solver, Step};
use crate::{Result, Scalar, Status};

const CHAINS: usize = 4;
/// Sweeps that let a chain forget its start.
const WARM_UP: usize = 40;
/// Entries whose changes reach the covariance in one matrix product.
const BLOCK: usize = 16;
/// A site is at most this much wider than its cavity; a wider one is recentred instead.
const WIDEST_SITE: f64 = 1e5;
/// The variance of the average, relative to the posterior's, at which to stop.
const TOLERANCE: f64 = 0.01;
/// The same ratio beyond which, at the last sweep, the chains are taken to disagree.
const LOOSE_TOLERANCE: f64 = 0.25;

/// The relative error below which an estimate is exact.
const EXACT: f64 = 1e-9;

/// The state of all chains.
pub struct Sampling<'a, W> {
    system: &'a System<W>,
    bands: &'a [u32],
    chains: Vec<Chain<W>>,
    sweeps: usize,
    most_sweeps: usize,
}

struct Chain<W> {
    site_means: Vec<W>,
    site_variances: Vec<f64>,
    noise: Noise,
    runs: Runs,
    /// Whether it has found a sparse signal that fits exactly, which it would never leave.
    exact: bool,
    generator: Generator,
    /// The posterior, averaged over the sweeps since the warm-up.
    average: Posterior<W>,
}

impl<'a, W: Scalar<Part = f64>> Sampling<'a, W> {
    /// Starts from these variances. `bands` holds each entry's band.
    pub fn new(
        system: &'a System<W>,
        bands: &'a [u32],
        variances: &[f64],
        beliefs: &Beliefs,
        noise: Noise,
    ) -> Self {
        let (rank, n) = (system.rank(), system.unknowns());
        let chain = |seed| Chain {
            site_means: vec![W::zero(); n],
            site_variances: variances.to_vec(),
            noise,
            runs: Runs::new(variances.to_vec()),
            exact: false,
            generator: generator(seed as u64),
            average: Posterior {
                mean: vec![W::zero(); n],
                variance: vec![1.0; n],
                noise: noise.variance,
                beliefs: beliefs.clone(),
            },
        };
        Self {
            system,
            bands,
            chains: (0..CHAINS).map(chain).collect(),
            sweeps: 0,
            most_sweeps: (2_000_000_000 / ((rank * rank + 4000) * n)).clamp(WARM_UP + 20, 400),
        }
    }

    /// The sweeps after which it stops.
    pub fn most_sweeps(&self) -> usize {
        self.most_sweeps
    }

    /// The average of the chains, and the share of its variance that comes from sampling.
    pub fn posterior(&self) -> (Posterior<W>, f64) {
        // A chain that has flared up, or is still far from settled, has a variance to match.
        let total = |chain: &Chain<W>| chain.average.variance.iter().sum::<f64>();
        let mut chains: Vec<&Chain<W>> = self.chains.iter().collect();
        chains.sort_by(|a, b| total(a).abs().total_cmp(&total(b).abs()));
        let most = 8.0 * total(chains[1]);
        chains.truncate(chains.partition_point(|chain| total(chain) <= most).max(2));
        let mut pooled = chains[0].average.clone();
        for (index, Chain { average, .. }) in chains.iter().enumerate().skip(1) {
            absorb(
                &mut pooled,
                &average.mean,
                &average.variance,
                average.noise,
                index + 1,
            );
        }
        let deviations = chains.iter().flat_map(|chain| {
            let pairs = chain.average.mean.iter().zip(&pooled.mean);
            pairs.map(|(&own, &all)| (own - all).modulus_sq())
        });
        let sampling = deviations.sum::<f64>() / (chains.len() * (chains.len() - 1)) as f64;
        let negligible = (100.0 * EXACT * norm(&pooled.mean)).powi(2) + f64::MIN_POSITIVE;
        let share = sampling / (pooled.variance.iter().sum::<f64>() + negligible);
        (pooled, share)
    }
}

impl<W: Scalar<Part = f64>> Solver for Sampling<'_, W> {
    fn step(&mut self) -> Result<Step> {
        self.sweeps += 1;
        let kept = self.sweeps.saturating_sub(WARM_UP);
        let cost = (self.system.rank().pow(2) + 4000) * self.system.unknowns();
        parallel::for_each(cost, self.chains.iter_mut(), |chain| {
            if chain.exact {
                return;
            }
            chain.sweep(self.system, self.bands, kept.max(1));
            let beliefs = &chain.average.beliefs;
            if self.sweeps >= WARM_UP / 2 && beliefs.are_learned() {
                chain
                    .runs
                    .redraw_copying(self.bands, beliefs, &mut chain.generator);
            }
        });
        let last = self.sweeps == self.most_sweeps;
        if !last && (kept < WARM_UP || !kept.is_multiple_of(10)) {
            return Ok(Step::Continue(None));
        }
        let (_, share) = self.posterior();
        Ok(
            match share < if last { LOOSE_TOLERANCE } else { TOLERANCE } {
                true => Step::Stop(Status::Converged),
                false => Step::Continue(Some(share)),
            },
        )
    }
}

impl<W: Scalar<Part = f64>> Chain<W> {
    /// Redraws every variance, in a random order, and makes the result sample number `count`.
    fn sweep(&mut self, system: &System<W>, bands: &[u32], count: usize) {
        let (rank, n) = (system.rank(), system.unknowns());
        let whitened = system.whiten(&self.site_means, &self.site_variances, &mut self.noise);
        let before = (self.site_means.clone(), self.site_variances.clone());
        // The inverse covariance, and its product with the residual, follow each change.
        let mut inverse = Mat::<W>::identity(rank, rank);
        let mut dual = whitened.residual().to_vec();
        let [mut columns, mut images, mut changes, mut scaled] =
            [(); 4].map(|()| Mat::<W>::zeros(rank, BLOCK));
        let mut readings = vec![(W::zero(), 1.0); n];
        let mut order: Vec<usize> = (0..n).collect();
        order.shuffle(&mut self.generator);
        for block in order.chunks(BLOCK) {
            for (slot, &j) in block.iter().enumerate() {
                column_mut(columns.as_mut(), slot).copy_from_slice(column(whitened.matrix(), j));
            }
            matrix::multiply(images.as_mut(), inverse.as_ref(), columns.as_ref());
            let (mut changed, mut overlaps) = (0, [W::zero(); BLOCK]);
            for (slot, &j) in block.iter().enumerate() {
                let own = column(columns.as_ref(), slot);
                let image = column_mut(images.as_mut(), slot);
                matrix::adjoint(scaled.subcols(0, changed), own, &mut overlaps[..changed]);
                for (earlier, &overlap) in overlaps[..changed].iter().enumerate() {
                    add_scaled(image, -overlap, column(changes.as_ref(), earlier));
                }
                let (reach, pull) = (dot(own, image).real(), dot(own, &dual));
                let (old_mean, old_variance) = (self.site_means[j], self.site_variances[j]);
                readings[j] = cavity(reach, pull, old_mean, old_variance);
                let (mean, variance) = self.redraw(j, bands, readings[j]);
                (self.site_means[j], self.site_variances[j]) = (mean, variance);
                if (mean, variance) == (old_mean, old_variance) {
                    continue;
                }
                // Sherman and Morrison's formula; this form of its denominator stays positive.
                let c = readings[j].1;
                let ratio = (c + old_variance) / (c + variance);
                let factor = (variance - old_variance) * ratio;
                let shift = pull.scaled(factor) + (mean - old_mean).scaled(ratio);
                add_scaled(&mut dual, -shift, image);
                column_mut(changes.as_mut(), changed).copy_from_slice(image);
                scale(image, factor);
                column_mut(scaled.as_mut(), changed).copy_from_slice(image);
                changed += 1;
            }
            let (left, right) = (changes.subcols(0, changed), scaled.subcols(0, changed));
            matrix::add_product(inverse.as_mut(), -W::one(), left, right.adjoint());
        }

        // A sweep whose updates have lost all their digits is undone.
        let sound = |&(reading, c): &(W, f64)| reading.finite() && c.is_finite();
        if !(norm(&dual) < 1e12 && readings.iter().all(sound)) {
            (self.site_means, self.site_variances) = before;
            return;
        }
        learn(&mut self.average.beliefs, bands, &readings, 0.5);
        // Means from one state fit the data together; each entry's own, from its reading, would not.
        let mut means = vec![W::zero(); n];
        matrix::adjoint(whitened.matrix(), &dual, &mut means);
        let mut variances = vec![0.0; n];
        for j in 0..n {
            let (c, site) = (readings[j].1, self.site_variances[j]);
            means[j] = self.site_means[j] + means[j].scaled(site);
            variances[j] = site * c / (site + c);
        }
        self.exact = variances.iter().sum::<f64>().sqrt() < EXACT * norm(&means);
        let count = if self.exact { 1 } else { count };
        absorb(
            &mut self.average,
            &means,
            &variances,
            self.noise.variance,
            count,
        );
    }

    /// A site for an entry with this reading.
    fn redraw(&mut self, j: usize, bands: &[u32], (reading, c): (W, f64)) -> (W, f64) {
        let cavity = Cavity {
            square: reading.modulus_sq(),
            variance: c,
            count: 1.0,
        };
        let drawn = self
            .runs
            .redraw(j, cavity, bands, &self.average.beliefs, &mut self.generator);
        let variance = drawn.min(WIDEST_SITE * c);
        (reading.scaled((drawn - variance) / (drawn + c)), variance)
    }
}

/// Makes `average` the mixture of `count` posteriors, of which this is the last.
fn absorb<W: Scalar<Part = f64>>(
    average: &mut Posterior<W>,
    means: &[W],
    variances: &[f64],
    noise: f64,
    count: usize,
) {
    let weight = 1.0 / count as f64;
    for j in 0..means.len() {
        let offset = means[j] - average.mean[j];
        average.mean[j] += offset.scaled(weight);
        let old = average.variance[j] + weight * offset.modulus_sq();
        average.variance[j] = (1.0 - weight) * old + weight * variances[j];
    }
    average.noise = (1.0 - weight) * average.noise + weight * noise;
}
