//! One Markov chain over the variances, which learns its own prior and noise.

use rand::RngExt;
use rand::seq::SliceRandom;

use super::average::Sample;
use super::hypothesis::Hypothesis;
use super::panel::{Panel, Site, WIDTH};
use super::sweep::Sweep;
use crate::Scalar;
use crate::linalg::random::{Generator, generator};
use crate::linalg::vectorized;
use crate::solver::bayes::mixture::RUNGS;
use crate::solver::bayes::{Beliefs, Noise, Start};

/// How many places apart two entries may be, and exchange their variances.
const EXCHANGE_RANGE: usize = 2;
/// The share of a full step by which a sweep moves the prior.
const LEARNING_RATE: f64 = 0.7;
/// The evidence of every exact fit by fewer entries than rows. Rounding errors alone would rank them.
const CERTAINTY: f64 = 1e12;

/// The state of a chain.
#[derive(Clone)]
pub struct Chain<'a, W> {
    pub hypothesis: &'a Hypothesis<'a, W>,
    pub beliefs: Beliefs,
    pub generator: Generator,
    sites: Vec<Site<W>>,
    noise: Noise,
    /// The logarithm of the variances' prior probability, over that of the draws that gave them.
    credit: Option<f64>,
}

impl<'a, W: Scalar<Part = f64>> Chain<'a, W> {
    pub fn new(hypothesis: &'a Hypothesis<'a, W>, start: &Start, seed: u64) -> Self {
        let site = |&variance: &f64| Site {
            mean: W::zero(),
            variance,
            drawn: variance,
        };
        Self {
            hypothesis,
            beliefs: start.beliefs.clone(),
            generator: generator(seed),
            sites: start.variances.iter().map(site).collect(),
            noise: start.noise,
            credit: None,
        }
    }

    /// Returns the posterior given the present variances, if they were drawn, and draws new ones.
    ///
    /// The sample's evidence is the logarithm of an importance weight whose mean is the probability
    /// of the data. So even a chain that is far from settled seldom overstates it.
    pub fn sweep(&mut self) -> Option<Sample<W>> {
        let Hypothesis { system, bands, .. } = *self.hypothesis;
        let (means, widths): (Vec<W>, Vec<f64>) =
            (self.sites.iter().map(|site| (site.mean, site.variance))).unzip();
        let noise = self.noise.variance;
        let large = self.sites.iter().filter(|site| site.drawn > 1e4 * noise);
        let is_exact = self.noise.is_negligible() && large.count() < system.rank();
        let whitened = system.whiten_audible(&means, &widths, &mut self.noise);
        let (readings, mean) = whitened.read(&means, &widths);
        let sample = self.credit.map(|credit| {
            let narrowed = |(&(_, c), site): (&(W, f64), &f64)| site * c / (site + c);
            let half = if W::IS_COMPLEX { 1.0 } else { 0.5 };
            let mut sample = Sample {
                mean,
                variance: readings.iter().zip(&widths).map(narrowed).collect(),
                noise,
                evidence: credit - half * whitened.deviance,
            };
            (self.hypothesis).to_signal(&mut sample, whitened.matrix(), &widths);
            // A fit that has lost its digits has far less evidence than no fit at all.
            if is_exact && sample.evidence > 0.0 {
                sample.evidence = CERTAINTY;
            }
            sample
        });
        self.beliefs.learn_from(bands, &readings, LEARNING_RATE);

        let order = &self.hypothesis.order;
        let (head, rest) = order.split_at(match order.len() > WIDTH {
            true => self.generator.random_range(1..=WIDTH),
            false => order.len(),
        });
        let mut panels: Vec<&[usize]> = rest.chunks(WIDTH).chain([head]).collect();
        panels.shuffle(&mut self.generator);
        let (mut sweep, mut credit) = (Sweep::new(&whitened), 0.0);
        for entries in panels {
            let opened = sweep.open(entries, &self.sites);
            let mut panel = opened.clone();
            credit += self.stir(&mut panel, entries);
            sweep.close(opened, &panel.sites[..entries.len()]);
            (entries.iter().zip(panel.sites)).for_each(|(&j, site)| self.sites[j] = site);
        }
        self.credit = Some(credit);
        sample
    }

    /// Exchanges and redraws the variances of a panel, and returns the credit of the draws.
    fn stir(&mut self, panel: &mut Panel<W>, entries: &[usize]) -> f64 {
        let Self {
            beliefs, generator, ..
        } = self;
        let band = |i: usize| self.hypothesis.bands[entries[i]];
        let (mut room, half) = ([0.0; RUNGS], beliefs.mixture(0).0.half());
        let mut slots: [usize; WIDTH] = std::array::from_fn(|i| i);
        let slots = &mut slots[..entries.len()];
        slots.shuffle(generator);
        let mut ratios = [1.0; WIDTH];
        vectorized(
            #[inline(always)]
            || {
                for &i in &*slots {
                    for k in (i + 1..entries.len())
                        .take(EXCHANGE_RANGE)
                        .filter(|&k| band(i) == band(k))
                    {
                        panel.exchange(i, k, half, generator);
                    }
                }
                for &i in &*slots {
                    ratios[i] = panel.redraw(i, beliefs.mixture(band(i)), &mut room, generator);
                }
            },
        );
        ratios.iter().map(|ratio| ratio.ln()).sum()
    }
}
