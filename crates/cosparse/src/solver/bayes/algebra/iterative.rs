//! Inference by products with `A` alone, in memory that is linear in its sides.
//!
//! The means come from conjugate gradients. The cavities' variances come from solving simulated
//! problems, whose answers are known, beside the real one (Papandreou and Yuille, 2010). While the
//! entries of a band are alike one such probe serves them all, which is vector approximate message
//! passing (Rangan, Schniter and Fletcher, 2019). More probes tell the entries apart.

use super::{Algebra, Covariance, Sites, UNSEEN, draw};
use crate::linalg::random::generator;
use crate::linalg::vector::{add_scaled, cast, real_dot, scale};
use crate::runtime::{check, try_map};
use crate::solver::bayes::bands::{band_sizes, band_sums};
use crate::solver::bayes::{Noise, phases};
use crate::{Monitor, Operator, Result, Scalar};

const TOLERANCE: f64 = 1e-2;
const MOST_STEPS: usize = 100;
/// Wider sites would take many more steps.
pub(super) const WIDEST_SITE: f64 = 20.0;
/// Simulated problems that tell the entries apart.
pub const PROBES: usize = 16;
/// The columns whose correlations stand for all.
const COMPARED: usize = 6;
/// A column with less than this share of the mean energy is zero.
const NEGLIGIBLE: f64 = 1e-12;
/// Random vectors that show whether an operator's columns differ, and that then measure them.
const COLUMN_PROBES: (usize, usize) = (4, 32);

/// The state that one round leaves to the next.
pub struct Iterative<'a, T: Scalar> {
    pub(super) a: &'a dyn Operator<T>,
    /// A multiple of it, if that is stored.
    pub(super) stored: Option<&'a dyn Operator<T>>,
    y: Vec<T>,
    /// `A Aᴴ` is this multiple of the identity, if that is known.
    row_energy: Option<f64>,
    bands: Vec<u32>,
    /// Each column's energy, over its band's mean.
    pub(super) energies: Vec<f64>,
    is_pooled: bool,
    /// `C⁻¹` times the residuals of the real problem, and of each simulated one.
    pub(super) duals: Vec<Vec<T>>,
    preconditioner: Option<Vec<T::Real>>,
    rounds: usize,
    /// The steps that a solve took in the last round.
    pub steps: usize,
    /// The errors of the last round's simulated estimates, if there is a list to keep them in.
    pub(super) simulated: Option<Vec<Vec<T>>>,
    pub(super) monitor: &'a dyn Monitor,
}

/// A simulated signal, and its scores.
type Probe<T> = [Vec<T>; 2];

impl<'a, T: Scalar> Iterative<'a, T> {
    /// Starts with the entries of each band pooled. `energies` are the columns', if they are known.
    pub fn new(
        a: &'a dyn Operator<T>,
        y: Vec<T>,
        row_energy: Option<f64>,
        bands: &[u32],
        energies: Option<Vec<f64>>,
        monitor: &'a dyn Monitor,
    ) -> Result<Self> {
        let mut energies = energies.map_or_else(|| column_energies(a, bands, monitor), Ok)?;
        let least = NEGLIGIBLE * energies.iter().sum::<f64>() / energies.len() as f64;
        let sizes = band_sizes(bands);
        let sums = band_sums(bands, sizes.len(), |j| energies[j]);
        for (energy, &band) in energies.iter_mut().zip(bands) {
            let mean = sums[band as usize] / sizes[band as usize];
            *energy = if *energy > least { *energy / mean } else { 0.0 };
        }
        Ok(Self {
            a,
            duals: vec![vec![T::zero(); y.len()]; 2],
            y,
            row_energy,
            bands: bands.to_vec(),
            energies,
            is_pooled: true,
            preconditioner: None,
            rounds: 0,
            steps: 0,
            stored: None,
            simulated: None,
            monitor,
        })
    }

    /// Pools the entries of these bands from now on.
    pub fn regroup(&mut self, bands: &[u32]) {
        self.bands = bands.to_vec();
    }

    /// Gives each entry its own variance from now on.
    pub fn separate(&mut self) {
        self.is_pooled = false;
        self.duals.resize(PROBES + 1, vec![T::zero(); self.y.len()]);
    }

    /// How nearly another column could stand in for a typical one of those that use up the
    /// measurements, as a correlation. Pooled variances hold only while that is small.
    pub fn coherence(
        &self,
        sites: &[f64],
        noise: f64,
        readings: &[(T::Wide, f64)],
        posterior: &[f64],
    ) -> Result<f64> {
        let (n, share) = (sites.len(), |j: usize| posterior[j] / readings[j].1);
        let (total, mut sum, mut entries) = ((0..n).map(share).sum::<f64>(), 0.0, Vec::new());
        for j in 0..n {
            sum += share(j);
            entries.extend(
                (sum * COMPARED as f64 > (entries.len() as f64 + 0.5) * total).then_some(j),
            );
        }
        let (narrow, total) = (cast::<f64, T::Real>(sites), |j: usize| {
            sites[j] + readings[j].1
        });
        let correlation = |&j: &usize, monitor: &dyn Monitor| {
            let impulse = Vec::from_iter((0..n).map(|k| T::of(f64::from(k == j))));
            let overlaps = self.scores_of(
                &narrow,
                noise,
                &self.a.image(&impulse)?,
                (0.1, MOST_STEPS),
                monitor,
            )?;
            let others = (0..n).filter(|&k| k != j && self.energies[k] > 0.0);
            let most = others
                .map(|k| square(overlaps[k]) * total(k))
                .fold(0.0, f64::max);
            Ok((most * total(j)).sqrt().min(1.0))
        };
        let found = try_map(usize::MAX, entries.iter(), self.monitor, correlation)?;
        Ok(found.iter().sum::<f64>() / found.len().max(1) as f64)
    }

    /// Moves `x` to explain what its residual holds beyond the noise, which loose solves leave.
    pub fn fit(&self, x: &mut [T::Wide], sites: &[f64], noise: f64) -> Result<()> {
        let residual = self.residual(x)?;
        let share = noise * residual.len() as f64 / real_dot(&residual, &residual);
        if share < 0.8 {
            let tol = (0.3 * share.sqrt()).clamp(1e-4, TOLERANCE);
            let scores = self.scores_of(
                &cast(sites),
                noise,
                &residual,
                (tol, 3 * MOST_STEPS),
                self.monitor,
            )?;
            (0..x.len()).for_each(|j| x[j] += scores[j].rescaled::<T::Wide>(sites[j]));
        }
        Ok(())
    }

    /// `Aᴴ C⁻¹ measured`.
    pub(super) fn scores_of(
        &self,
        variances: &[T::Real],
        noise: f64,
        measured: &[T],
        (tol, limit): (f64, usize),
        monitor: &dyn Monitor,
    ) -> Result<Vec<T>> {
        let mut dual = vec![T::zero(); measured.len()];
        self.covariance(variances, noise, monitor)
            .solve(measured, &mut dual, tol, limit)?;
        check(monitor)?;
        Ok(self.a.adjoint_image(&dual)?.into_owned())
    }

    fn covariance<'s>(
        &'s self,
        variances: &'s [T::Real],
        noise: f64,
        monitor: &'s dyn Monitor,
    ) -> Covariance<'s, T> {
        Covariance {
            a: self.a,
            variances,
            noise,
            preconditioner: self.preconditioner.as_deref(),
            monitor,
        }
    }

    pub(super) fn residual(&self, means: &[T::Wide]) -> Result<Vec<T>> {
        let mut residual = self.y.clone();
        add_scaled(&mut residual, -T::one(), &self.a.image(&cast(means))?);
        Ok(residual)
    }

    /// The cavities when `C` is a multiple of the identity.
    fn solve_exactly(
        &self,
        sites: &Sites<T::Wide>,
        noise: &mut Noise,
        row_energy: f64,
    ) -> Result<Vec<(T::Wide, f64)>> {
        let (m, n) = (self.a.rows() as f64, self.a.cols() as f64);
        let (site, level) = (sites.variances[0], noise.variance);
        let (residual, total) = (self.residual(&sites.means)?, row_energy * site + level);
        let observed = level * real_dot(&residual, &residual) / (total * total);
        noise.update(observed, level * m / total, self.y.len());
        let step = n / (m * row_energy);
        let excess = (observed * total / level + 30.0) / (m + 30.0);
        let variance =
            (site * (n - m) / m + level * step) * widening(excess, site / (step * total));
        let read =
            |(&mean, back): (&T::Wide, &T)| (mean + back.rescaled::<T::Wide>(step), variance);
        Ok((sites
            .means
            .iter()
            .zip(&*self.a.adjoint_image(&residual)?)
            .map(read))
        .collect())
    }

    /// The cavities, if those of a band share one variance in units of their columns.
    fn read_bands(
        &self,
        sites: &Sites<T::Wide>,
        scores: &[T],
        [truth, simulated]: &Probe<T>,
    ) -> Vec<(T::Wide, f64)> {
        // For each band: its columns, their sites, the real and simulated scores' energies, and the
        // simulated scores' overlap with the truth.
        let mut sums = vec![[0.0; 5]; band_sizes(&self.bands).len()];
        for (j, &energy) in self.energies.iter().enumerate().filter(|(_, e)| **e > 0.0) {
            let overlap = simulated[j].real_product(truth[j]).real_f64();
            let [real, own] = [scores[j], simulated[j]].map(|score| square(score) / energy);
            let terms = [1.0, sites.variances[j] * energy, real, own, overlap];
            (sums[self.bands[j] as usize].iter_mut().zip(terms))
                .for_each(|(sum, term)| *sum += term);
        }
        let of_band = |&[size, site, real, energy, overlap]: &[f64; 5]| {
            let [site, energy, overlap] = [site, energy, overlap].map(|sum| sum / size.max(1.0));
            let energy = energy + 1.0 / UNSEEN;
            // Both estimate the information: the energy better in a poorly measured band, and the
            // regression on the truth in a well measured one.
            let measured = (2.0 * site * energy - 0.5).clamp(0.0, 1.0);
            let information =
                (measured * overlap / site + (1.0 - measured) * energy).max(0.3 * energy);
            let variance =
                energy / (information * information) - 2.0 * overlap / information + site;
            let excess = (real / energy + 30.0) / (size + 30.0);
            (
                1.0 / information,
                variance.max(1e-6 * site) * widening(excess, site * information),
            )
        };
        let channels: Vec<(f64, f64)> = sums.iter().map(of_band).collect();
        let read = |j: usize| {
            let ((step, variance), energy) = (channels[self.bands[j] as usize], self.energies[j]);
            match energy > 0.0 {
                true => (
                    sites.means[j] + scores[j].rescaled::<T::Wide>(step / energy),
                    variance / energy,
                ),
                false => (sites.means[j], UNSEEN),
            }
        };
        (0..scores.len()).map(read).collect()
    }

    /// The cavities, each from its own entry's simulated scores and errors.
    fn read_entries(
        &self,
        sites: &Sites<T::Wide>,
        scores: &[T],
        probes: &[Probe<T>],
    ) -> Vec<(T::Wide, f64)> {
        let count = probes.len() as f64;
        let estimate = |j: usize| {
            let site = sites.variances[j];
            let (mut found, mut missed) = (0.0, 0.0);
            for [truth, scores] in probes {
                let mean: T::Wide = scores[j].rescaled(site);
                found += mean.modulus_sq() / (site * count);
                missed += (truth[j].cast::<T::Wide>() - mean).modulus_sq() / (site * count);
            }
            // These shares of the site should add up to one, and the smaller is known the better.
            let total = found + missed;
            let variance = site * missed / found * total.powf((found - missed) / total);
            // Unlike `clamp`, this makes the upper bound of a NaN.
            f64::max((variance * self.energies[j]).min(UNSEEN), 1.0 / UNSEEN)
        };
        let mut variances = Vec::from_iter((0..scores.len()).map(estimate));
        let is_seen = |j: usize| self.energies[j] > 0.0;
        shrink(
            &mut variances,
            &self.bands,
            count * if T::IS_COMPLEX { 2.0 } else { 1.0 },
            &is_seen,
        );
        let read = |j: usize| match is_seen(j) {
            true => {
                let variance = variances[j] / self.energies[j];
                (
                    sites.means[j] + scores[j].rescaled::<T::Wide>(sites.variances[j] + variance),
                    variance,
                )
            }
            false => (sites.means[j], UNSEEN),
        };
        (0..scores.len()).map(read).collect()
    }
}

impl<T: Scalar> Algebra<T::Wide> for Iterative<'_, T> {
    fn cavities(
        &mut self,
        sites: &Sites<T::Wide>,
        noise: &mut Noise,
    ) -> Result<Vec<(T::Wide, f64)>> {
        let is_even = self.is_pooled && sites.variances.iter().all(|&v| v == sites.variances[0]);
        if let Some(row_energy) = self
            .row_energy
            .filter(|_| is_even && self.bands.iter().all(|&b| b == 0))
        {
            return self.solve_exactly(sites, noise, row_energy);
        }
        let (variances, level) = (cast::<f64, T::Real>(&sites.variances), noise.variance);
        if self.rounds == 0 || (self.preconditioner.is_some() && self.rounds % 5 == 2) {
            self.preconditioner = self
                .covariance(&variances, level, self.monitor)
                .inverse_diagonal()?;
        }
        self.rounds += 1;
        let mut duals = std::mem::take(&mut self.duals);
        let solve = |(k, dual): (usize, &mut Vec<T>), monitor: &dyn Monitor| {
            let (mut truth, mut measured) = (Vec::new(), Vec::new());
            if k == 0 {
                measured = self.residual(&sites.means)?;
            } else {
                // The same draws serve every round, so that each solve starts near its answer.
                let mut generator = generator(1 + k as u64);
                truth = phases::<T>(&mut generator, variances.len());
                (truth.iter_mut().zip(&variances))
                    .for_each(|(x, &v)| *x = x.scaled(num_traits::Float::sqrt(v)));
                measured.extend(phases::<T>(&mut generator, dual.len()));
                scale(&mut measured, level.sqrt());
                add_scaled(&mut measured, T::one(), &self.a.image(&truth)?);
            }
            let covariance = self.covariance(&variances, level, monitor);
            let steps = covariance.solve(&measured, dual, TOLERANCE, MOST_STEPS)?;
            Ok(([truth, self.a.adjoint_image(dual)?.into_owned()], steps))
        };
        let solved = try_map(
            usize::MAX,
            duals.iter_mut().enumerate(),
            self.monitor,
            solve,
        )?;
        self.duals = duals;
        check(self.monitor)?;
        self.steps = solved[0].1;
        let probes = Vec::from_iter(solved.into_iter().map(|(probe, _)| probe));

        let misfits = Vec::from_iter(self.duals.iter().map(|dual| level * real_dot(dual, dual)));
        let expected = misfits[1..].iter().sum::<f64>() / (misfits.len() - 1) as f64;
        // While the noise is a small part of the residual, a shortfall is the sites' fault.
        let minor = expected < 0.1 * self.y.len() as f64;
        noise.update(
            misfits[0].max(if minor { 0.5 * expected } else { 0.0 }),
            expected,
            self.y.len(),
        );
        if let Some(errors) = &mut self.simulated {
            let error = |[truth, scores]: &Probe<T>| {
                Vec::from_iter((0..truth.len()).map(|j| truth[j] - scores[j].scaled(variances[j])))
            };
            *errors = probes[1..].iter().map(error).collect();
        }
        Ok(match self.is_pooled {
            true => self.read_bands(sites, &probes[0][1], &probes[1]),
            false => self.read_entries(sites, &probes[0][1], &probes[1..]),
        })
    }

    fn errors(&self, variances: &[f64], noise: f64) -> Result<Vec<Vec<T::Wide>>> {
        let narrow = cast::<f64, T::Real>(variances);
        let error = |k: usize, monitor: &dyn Monitor| {
            let signal = draw::<T>(variances.iter().copied(), k);
            let mut measured = draw::<T>((0..self.y.len()).map(|_| noise), PROBES + k);
            add_scaled(&mut measured, T::one(), &self.a.image(&signal)?);
            let scores = self.scores_of(
                &narrow,
                noise,
                &measured,
                (TOLERANCE, 3 * MOST_STEPS),
                monitor,
            )?;
            Ok((0..signal.len())
                .map(|j| (signal[j] - scores[j].scaled(narrow[j])).cast())
                .collect())
        };
        try_map(usize::MAX, 0..PROBES, self.monitor, error)
    }

    fn pooling(&self) -> Option<&[f64]> {
        self.is_pooled.then_some(&self.energies)
    }

    fn widest_site(&self) -> f64 {
        WIDEST_SITE
    }
}

/// The factor on a simulated cavity's variance, where the real scores have `excess` times the
/// simulated energy. Trusting them keeps the variances from swinging, but they say the less about the
/// cavity, the more of them the entry's `own` site accounts for.
fn widening(excess: f64, own: f64) -> f64 {
    excess.clamp(0.05, 20.0).powf(1.0 - own.min(1.0))
}

/// Each column's energy, from its products with random vectors.
fn column_energies<T: Scalar>(
    a: &dyn Operator<T>,
    bands: &[u32],
    monitor: &dyn Monitor,
) -> Result<Vec<f64>> {
    let (mut generator, mut sums, mut done) = (generator(7), vec![0.0; a.cols()], 0);
    let mut energies = Vec::new();
    for count in [COLUMN_PROBES.0, COLUMN_PROBES.1] {
        for _ in done..count {
            check(monitor)?;
            let probe = phases(&mut generator, a.rows());
            (sums.iter_mut().zip(&*a.adjoint_image(&probe)?))
                .for_each(|(sum, &x)| *sum += square(x));
        }
        (done, energies) = (count, sums.clone());
        let least = NEGLIGIBLE * sums.iter().sum::<f64>() / sums.len() as f64;
        let freedom = count as f64 * if T::IS_COMPLEX { 2.0 } else { 1.0 };
        // Sums of a few random signs can vanish by chance, so a zero calls for more of them.
        if !shrink(&mut energies, bands, freedom, &|j| sums[j] > least)
            && sums.iter().all(|&sum| sum > least)
        {
            break;
        }
    }
    Ok(energies)
}

/// Draws estimates of variances, with so many degrees of `freedom`, toward their band's mean: as far
/// as their scatter is that of sampling (James and Stein, 1961). Says whether any still differ.
fn shrink(
    estimates: &mut [f64],
    bands: &[u32],
    freedom: f64,
    counts: &dyn Fn(usize) -> bool,
) -> bool {
    let logs = Vec::from_iter(estimates.iter().map(|estimate| estimate.ln()));
    let mut sums = vec![[0.0; 3]; band_sizes(bands).len()];
    for j in (0..logs.len()).filter(|&j| counts(j)) {
        let terms = [1.0, logs[j], logs[j] * logs[j]];
        (sums[bands[j] as usize].iter_mut().zip(terms)).for_each(|(sum, term)| *sum += term);
    }
    // The variance and the bias of the logarithm of a mean of squares.
    let sampling = 2.0 / freedom + 2.0 / freedom.powi(2) + 4.0 / (3.0 * freedom.powi(3));
    let bias = -1.0 / freedom - 1.0 / (3.0 * freedom * freedom);
    let of_band = |&[count, sum, squares]: &[f64; 3]| {
        let scatter = (squares - sum * sum / count) / count;
        let kept = 1.0 - sampling / scatter.max(sampling);
        // Chance alone leaves a little, and a little is not worth telling the entries apart.
        (
            sum / count,
            if kept > 0.1 + 2.0 / count.sqrt() {
                kept
            } else {
                0.0
            },
        )
    };
    let lines: Vec<(f64, f64)> = sums.iter().map(of_band).collect();
    for j in (0..logs.len()).filter(|&j| counts(j)) {
        let (mean, kept) = lines[bands[j] as usize];
        estimates[j] = (mean + kept * (logs[j] - mean) - bias).exp();
    }
    lines.iter().any(|&(_, kept)| kept > 0.0)
}

#[inline(always)]
fn square<T: Scalar>(value: T) -> f64 {
    value.cast::<T::Wide>().modulus_sq()
}
