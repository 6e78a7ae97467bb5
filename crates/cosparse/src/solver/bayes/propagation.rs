//! Expectation propagation (Minka, 2001), with every site updated at once.
//!
//! Each site becomes the Gaussian that gives its entry the same mean and variance as the true prior
//! would. On incoherent columns this finds the posterior mean in tens of rounds. On collinear ones the
//! posterior has many modes, and the rounds wander among them: the answer is then their average.
//! Either way, two estimates must agree before it reports convergence; small steps prove nothing.

use super::algebra::{Algebra, Sites, UNSEEN};
use super::average::{Average, Sample};
use super::bands::{band_sums, better_power};
use super::{Noise, Posterior, Start, Trend};
use crate::linalg::vector::distance;
use crate::solver::{Solver, Step};
use crate::{Result, Scalar, Status};

/// The distance from a fixed point, in posterior standard deviations, at which to stop.
const TOLERANCE: f64 = 0.03;
/// The distance that is still accepted when rounds bring no more progress.
const LOOSE_TOLERANCE: f64 = 0.1;
/// Pooled rounds that rest further from a fixed point have failed.
const FARTHEST_POOLED: f64 = 0.6;
/// The relative precision of pooled rounds.
const POOLED_PRECISION: f64 = 1e-8;
/// Rounds without progress before they are averaged, and the rounds in each average.
const PATIENCE: usize = 6;
/// The distance between two averages that agree, in posterior standard deviations.
const AGREEMENT: f64 = 0.3;
/// The share of a full step that the sites take: at first, once the rounds wander, and if pooled.
const DAMPING: (f64, f64, f64) = (0.8, 0.4, 0.7);
/// How many times wider than a ridge a site may be. A wider one acts as a slope, and the slopes of
/// like columns drive each other off; up to twice, what the data do not see of them dies away.
const SLOPE: f64 = 1.7;
/// The steps in which a prior settles on fixed cavities.
const SETTLING_STEPS: usize = 15;
/// Rounds with a Gaussian prior for each band.
const GAUSSIAN_ROUNDS: usize = 8;

/// The state of expectation propagation, which outlasts a change of algebra.
#[derive(Clone)]
pub struct Propagation<W> {
    pub bands: Vec<u32>,
    pub sites: Sites<W>,
    /// The cavities that these sites give, once a round has found them.
    pub readings: Vec<(W, f64)>,
    deviance: Option<f64>,
    pub noise: Noise,
    trend: Trend,
    /// How many times wider than a ridge a site may be, unless the sites are released from that.
    pub slope: f64,
    is_released: bool,
    /// The rounds still to take with a Gaussian prior.
    pub gaussian_rounds: usize,
    wandering: Option<Wandering<W>>,
    /// Each entry's posterior given its cavity, and the noise in the last round.
    pub posterior: Posterior<W>,
}

/// The averages of rounds that reach no fixed point.
#[derive(Clone)]
struct Wandering<W> {
    latest: Average<W>,
    count: usize,
    /// The last two that are complete.
    complete: [Option<Sample<W>>; 2],
}

/// Propagation with an algebra to solve by.
pub struct Rounds<'a, W>(pub &'a mut Propagation<W>, pub &'a mut dyn Algebra<W>);

impl<W: Scalar<Part = f64>> Propagation<W> {
    /// `bands` holds each entry's band.
    pub fn new(bands: &[u32], start: Start) -> Self {
        let zeros = vec![W::zero(); bands.len()];
        let has_bands = start.beliefs.bands() > 1;
        Self {
            bands: bands.to_vec(),
            readings: Vec::new(),
            deviance: None,
            noise: start.noise,
            trend: Trend::new(),
            slope: SLOPE,
            is_released: false,
            gaussian_rounds: if has_bands { GAUSSIAN_ROUNDS } else { 0 },
            wandering: None,
            posterior: Posterior {
                mean: zeros.clone(),
                variance: start.variances.clone(),
                noise: start.noise.variance,
                beliefs: start.beliefs,
            },
            sites: Sites {
                means: zeros,
                variances: start.variances,
            },
        }
    }

    /// Forgets how the rounds have gone, as another algebra or other bands take over.
    ///
    /// `released` sites match their entries' variances however wide that makes them. The rounds are
    /// then more accurate on incoherent columns, but may diverge, so they stall rather than wander.
    pub fn resume(&mut self, released: bool) {
        (self.trend, self.wandering, self.is_released) = (Trend::new(), None, released);
        let period = self.period();
        for j in period..self.bands.len() {
            self.sites.variances[j] = self.sites.variances[j - period];
        }
    }

    /// The entries of one signal. All signals have the same sites' variances, so one factor serves them.
    pub fn period(&self) -> usize {
        self.bands.len() / self.posterior.beliefs.signals()
    }

    /// Whether the rounds have reached no fixed point.
    pub fn wanders(&self) -> bool {
        self.wandering.is_some()
    }

    /// The share of a measurement that each entry of a signal takes up.
    pub fn shares(&self) -> Vec<f64> {
        let pairs = self.sites.variances.iter().zip(&self.readings);
        pairs
            .take(self.period())
            .map(|(v, (_, c))| v / (v + c))
            .collect()
    }

    /// Draws of the estimate's error.
    pub fn errors(&self, algebra: &dyn Algebra<W>) -> Result<Vec<Vec<W>>> {
        algebra.errors(&self.widened(algebra), self.posterior.noise)
    }

    /// The variances of sites that give each entry its whole variance.
    pub fn widened(&self, algebra: &dyn Algebra<W>) -> Vec<f64> {
        let mut sites = self.sites.variances.clone();
        if algebra.pooling().is_none() {
            for ((site, &(_, c)), variance) in sites
                .iter_mut()
                .zip(&self.readings)
                .zip(&self.posterior.variance)
            {
                *site = site.max(variance / (1.0 - variance / c).max(1.0 / algebra.widest_site()));
            }
        }
        sites
    }

    /// Puts the sites into units of columns with these energies.
    pub fn rescale(&mut self, energies: &[f64]) {
        let sites = self.sites.variances.iter_mut().zip(energies);
        sites
            .filter(|(_, energy)| **energy > 0.0)
            .for_each(|(site, energy)| *site /= energy);
    }

    /// The posterior mean under the sites, which fits the data as well as their noise allows.
    fn linear_mean(&self, j: usize) -> W {
        let (mean, site, (reading, c)) = (
            self.sites.means[j],
            self.sites.variances[j],
            self.readings[j],
        );
        mean + (reading - mean).scaled(site / (site + c))
    }

    /// The estimate: the last round's, or the average of those that wandered.
    ///
    /// If the algebra `is_exact`, the mean is that under the sites, which holds to the data.
    pub fn estimate(&self, is_exact: bool) -> Posterior<W> {
        let mut posterior = self.posterior.clone();
        if let Some(Sample {
            mean,
            variance,
            noise,
            ..
        }) = self.wandering.as_ref().and_then(Wandering::average)
        {
            (posterior.mean, posterior.variance, posterior.noise) = (mean, variance, noise);
        } else if is_exact && !self.readings.is_empty() {
            posterior.mean = (0..self.bands.len()).map(|j| self.linear_mean(j)).collect();
        }
        posterior
    }

    /// The logarithm of the probability of the data under the learned prior, up to a constant.
    pub fn evidence(&self) -> f64 {
        let half = self.posterior.beliefs.mixture(0).0.half();
        let mut evidence = -half * self.deviance.unwrap_or(f64::NAN);
        for (j, &(reading, c)) in self.readings.iter().enumerate() {
            let total = c + self.sites.variances[j];
            evidence +=
                half * ((total / c).ln() + (reading - self.sites.means[j]).modulus_sq() / total);
            // Away from a fixed point, like columns each claim the same gain.
            evidence -= half * (self.posterior.mean[j] - self.linear_mean(j)).modulus_sq() / c;
            evidence += self
                .posterior
                .beliefs
                .log_likelihood(self.bands[j], (reading, c));
        }
        evidence
    }

    /// The same once the prior has settled, which a fit with little noise does not wait for.
    pub fn settled_evidence(&self) -> f64 {
        let mut settled = self.clone();
        for _ in 0..SETTLING_STEPS {
            settled
                .posterior
                .beliefs
                .learn_from(&self.bands, &self.readings, 1.0);
        }
        settled.evidence()
    }

    /// Takes the sites for the prior, and improves each band's variance.
    fn fit_gaussians(&mut self, readings: &[(W, f64)], energies: Option<&[f64]>) {
        let (sites, count) = (&mut self.sites.variances, self.posterior.beliefs.bands());
        let gain = |j: usize| sites[j] / (sites[j] + readings[j].1);
        for (j, &(reading, c)) in readings.iter().enumerate() {
            (self.posterior.mean[j], self.posterior.variance[j]) =
                (reading.scaled(gain(j)), c * gain(j));
        }
        let observed = band_sums(&self.bands, count, |j| {
            self.posterior.mean[j].modulus_sq() / sites[j]
        });
        let expected = band_sums(&self.bands, count, gain);
        let mut powers = vec![1.0; count];
        for (j, &band) in self.bands.iter().enumerate() {
            let band = band as usize;
            sites[j] = better_power(sites[j], observed[band], expected[band]);
            let energy = energies.map_or(1.0, |energies| energies[j]);
            powers[band] = if energy > 0.0 {
                sites[j] * energy
            } else {
                powers[band]
            };
        }
        self.posterior.beliefs.restart(&powers);
    }

    /// Moves the sites of each band toward the one variance that reproduces its posteriors on average.
    fn update_pooled_sites(&mut self, readings: &[(W, f64)], energies: &[f64], widest: f64) {
        let Posterior {
            mean,
            variance,
            beliefs,
            ..
        } = &self.posterior;
        let mut sums = vec![[0.0; 4]; beliefs.bands()];
        for (j, &(_, c)) in readings
            .iter()
            .enumerate()
            .filter(|(j, _)| energies[*j] > 0.0)
        {
            let terms = [
                1.0,
                variance[j] / c,
                1.0 / (c * energies[j]),
                self.sites.variances[j] * energies[j],
            ];
            (sums[self.bands[j] as usize].iter_mut().zip(terms))
                .for_each(|(sum, term)| *sum += term);
        }
        let damping = DAMPING.2;
        let of_band = |&[size, ratios, precisions, sites]: &[f64; 4]| {
            let new = size / precisions / (size / ratios.max(1e-60) - 1.0).max(1.0 / widest);
            let damped = damping * new.sqrt() + (1.0 - damping) * (sites / size).sqrt();
            (new, (damped * damped).max(1e-30))
        };
        let widths: Vec<(f64, f64)> = sums.iter().map(of_band).collect();
        for (j, &(reading, c)) in readings
            .iter()
            .enumerate()
            .filter(|(j, _)| energies[*j] > 0.0)
        {
            let (new, damped) = widths[self.bands[j] as usize];
            let target = mean[j] + (mean[j] - reading).scaled(new / (energies[j] * c));
            let old = self.sites.means[j];
            self.sites.means[j] = old + (target - old).scaled(damping);
            self.sites.variances[j] = damped / energies[j];
        }
    }

    /// Moves each site toward the one that reproduces its entry's posterior.
    fn update_sites(&mut self, readings: &[(W, f64)], widest: f64) {
        let Posterior { mean, variance, .. } = &self.posterior;
        let (damping, slope) = match (&self.wandering, self.is_released) {
            (Some(_), _) => (DAMPING.1, 1.0),
            (_, true) => (DAMPING.0, f64::INFINITY),
            _ => (DAMPING.0, self.slope),
        };
        // The share of a measurement that each entry asks for, and the most that its site may take. At
        // a slope of one that site is a ridge: it gives the entry its mean with no mean of its own.
        let (period, signals) = (self.period(), self.posterior.beliefs.signals() as f64);
        let of_row = |first: usize| {
            let (mut asked, mut kept, mut lost) = (0.0, 0.0, 0.0);
            for j in (first..readings.len()).step_by(period) {
                asked += variance[j] / readings[j].1;
                kept += mean[j].modulus_sq();
                lost += (readings[j].0 - mean[j]).modulus_sq();
            }
            let size = slope * kept.sqrt();
            let most = size / (size + lost.sqrt());
            (asked / signals, if most > 0.0 { most } else { 1.0 })
        };
        let rows = Vec::from_iter((0..period).map(of_row));
        let shares = |j: usize| rows[j % period];
        // Holding a site back would shrink the error bars round after round, so the others take up the
        // excess. While there is noise it does that instead, but for a site that would turn negative.
        let unbacked = 1.0 - (5.0 * self.noise.share()).min(1.0);
        let (mut excess, mut room) = (0.0, 1e-9);
        for (asked, most) in (0..readings.len())
            .filter(|&j| readings[j].1 < UNSEEN)
            .map(shares)
        {
            excess += (asked - 1.0).max(0.0) + unbacked * (asked.min(1.0) - most).max(0.0);
            room += 1.0 - asked.min(most);
        }
        let taken_up = (excess / room).min(0.5);
        for (j, &(reading, c)) in readings
            .iter()
            .enumerate()
            .filter(|(_, (_, c))| *c < UNSEEN)
        {
            let (mean, (asked, most)) = (mean[j], shares(j));
            let share = asked.min(most);
            let share = share
                + (taken_up * (1.0 - share)).min(if self.is_released {
                    1.0
                } else {
                    unbacked * share
                });
            let precision = 1.0 / (c * (share / (1.0 - share)).max(1e-60).min(widest));
            let shift = mean.scaled(precision) + (mean - reading).scaled(1.0 / c);
            let old = (1.0 - damping) / self.sites.variances[j];
            let damped = 1.0 / (damping * precision + old);
            self.sites.means[j] =
                (shift.scaled(damping) + self.sites.means[j].scaled(old)).scaled(damped);
            self.sites.variances[j] = damped;
        }
    }

    /// How far the estimate is from a fixed point; nothing if it has lost its digits.
    fn record(&mut self) -> Option<f64> {
        let readings = &self.readings;
        let (mut mismatch, mut spread, mut log_variance, mut product) = (0.0, 1e-3, 0.0, 1.0);
        for (j, &(_, c)) in readings.iter().enumerate() {
            mismatch += (self.posterior.mean[j] - self.linear_mean(j)).modulus_sq() / c;
            spread += self.posterior.variance[j] / c;
            product *= c;
            if !(1e-100..1e100).contains(&product) {
                log_variance += std::mem::replace(&mut product, 1.0).ln();
            }
        }
        let log_variance = (log_variance + product.ln()) / readings.len() as f64;
        ((mismatch + log_variance).is_finite())
            .then(|| self.trend.record((mismatch / spread).sqrt(), log_variance))
    }

    /// Moves the sites by what the last round found, if they have not moved since.
    fn advance(&mut self, algebra: &dyn Algebra<W>) {
        let readings = std::mem::take(&mut self.readings);
        match (self.gaussian_rounds, algebra.pooling()) {
            _ if readings.is_empty() => (),
            (1.., energies) => self.fit_gaussians(&readings, energies),
            (_, Some(energies)) => {
                self.update_pooled_sites(&readings, energies, algebra.widest_site())
            }
            _ => self.update_sites(&readings, algebra.widest_site()),
        }
    }
}

impl<W: Scalar<Part = f64>> Wandering<W> {
    /// Adds a round, and says whether it completes an average that agrees with the one before.
    fn add(&mut self, round: &Sample<W>) -> bool {
        self.latest.add(round, 1.0);
        self.count += 1;
        if self.count < PATIENCE {
            return false;
        }
        let latest = std::mem::replace(&mut self.latest, Average::new()).mixture;
        let agree = |a: &Sample<W>, b: &Sample<W>| {
            distance(&a.mean, &b.mean) <= AGREEMENT * a.variance.iter().sum::<f64>().sqrt()
        };
        self.count = 0;
        self.complete = [latest, self.complete[0].take()];
        matches!(&self.complete, [Some(a), Some(b)] if agree(a, b))
    }

    fn average(&self) -> Option<Sample<W>> {
        let mut whole = Average::new();
        self.complete
            .iter()
            .flatten()
            .for_each(|part| whole.add(part, PATIENCE as f64));
        self.latest
            .mixture
            .iter()
            .for_each(|part| whole.add(part, self.count as f64));
        whole.mixture
    }
}

impl<W: Scalar<Part = f64>> Solver for Rounds<'_, W> {
    fn step(&mut self) -> Result<Step> {
        let Self(state, algebra) = self;
        state.advance(*algebra);
        let (noise, is_pooled) = (state.noise.variance, algebra.pooling().is_some());
        let readings = algebra.cavities(&state.sites, &mut state.noise)?;
        if !readings
            .iter()
            .all(|(reading, c)| (reading.modulus_sq() + c).is_finite())
        {
            return Ok(Step::Stop(Status::Stalled));
        }
        (state.readings, state.deviance, state.posterior.noise) =
            (readings, algebra.deviance(), noise);
        if state.gaussian_rounds > 0 {
            state.advance(*algebra);
            state.gaussian_rounds -= 1;
            return Ok(Step::Continue(None));
        }
        let Posterior {
            mean,
            variance,
            beliefs,
            ..
        } = &mut state.posterior;
        beliefs.lower_odds_of_zeros(state.noise.is_suspect());
        let rate = if state.wandering.is_some() {
            DAMPING.1
        } else {
            1.0
        };
        beliefs.denoise(&state.bands, &state.readings, rate, (mean, variance));
        let Some(distance) = state.record() else {
            return Ok(Step::Stop(Status::Stalled));
        };
        if is_pooled && state.noise.variance > 1.1 * noise && distance < 1.0 {
            // Earlier lows were reached with too little noise, and are no mark to beat.
            state.trend.idle = 0;
        }
        let impatient = state.trend.idle >= PATIENCE;
        let is_at_rest = distance
            < if impatient {
                LOOSE_TOLERANCE
            } else {
                TOLERANCE
            };
        let diverges = state.trend.idle >= PATIENCE / 2 && distance > 1.0;
        if state.is_released && !is_at_rest && (impatient || diverges) {
            return Ok(Step::Stop(Status::Stalled));
        }
        if is_at_rest || state.trend.fell {
            state.wandering = None;
        }
        // An exact fit has no fixed point, and loose solves gain its last digits ever more slowly.
        let mut agrees = is_pooled
            && !state.trend.fell
            && distance < 1.0
            && state.posterior.is_exact(POOLED_PRECISION);
        if is_pooled && impatient && distance > FARTHEST_POOLED {
            return Ok(Step::Stop(Status::Stalled));
        }
        if !is_at_rest && (impatient || state.wandering.is_some()) {
            let mean = |j: usize| {
                if is_pooled {
                    state.posterior.mean[j]
                } else {
                    state.linear_mean(j)
                }
            };
            let mean = (0..state.bands.len()).map(mean).collect();
            let round = Sample {
                mean,
                variance: state.posterior.variance.clone(),
                noise,
                evidence: 0.0,
            };
            let fresh = || Wandering {
                latest: Average::new(),
                count: 0,
                complete: [None, None],
            };
            agrees |= state.wandering.get_or_insert_with(fresh).add(&round);
        }
        Ok(match is_at_rest || agrees {
            true => Step::Stop(Status::Converged),
            false => Step::Continue(Some(distance)),
        })
    }
}
