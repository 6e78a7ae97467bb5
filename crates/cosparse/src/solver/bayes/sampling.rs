//! Collapsed Gibbs sampling of the variances of like columns (after George and McCulloch, 1997).
//!
//! Where columns can stand in for each other, propagation settles on one of the posterior's modes.
//! So each large entry and those most like it form a panel, which is sampled with all other entries
//! left to their sites. Several short chains find the modes, and their evidence weighs them.

use rand::RngExt;
use rand::seq::SliceRandom;

use super::algebra::Factored;
use super::average::{Average, Sample};
use super::mixture::{Domain, RUNGS};
use super::panel::{Panel, Site, WIDTH};
use super::{Likeness, Posterior, Propagation, half_normal};
use crate::linalg::random::{Generator, generator};
use crate::linalg::vector::norm;
use crate::linalg::vectorized;
use crate::runtime::{check, try_map};
use crate::{Monitor, Result, Scalar};

/// The chains of a panel, and those of them that start from a greedy search.
const CHAINS: usize = 7;
const GROWN: usize = 3;
/// The sweeps of a chain before its samples count, and in all; a small panel affords more.
const SWEEPS: (usize, usize) = (5, 15);
/// An entry may exchange its variance with so many others.
const PARTNERS: usize = 4;
/// The deviance that an entry must save, to be worth its place in a start.
const ENTRY_COST: f64 = 8.0;
/// How far the evidence of equally good chains strays.
const SLACK: f64 = 1.0;

/// Corrects the `estimate` of a finished propagation, and says whether there are any panels.
pub fn correct<W: Scalar<Part = f64>>(
    estimate: &mut Posterior<W>,
    state: &Propagation<W>,
    algebra: &mut dyn Factored<W>,
    likeness: &Likeness,
    monitor: &dyn Monitor,
) -> Result<bool> {
    let Propagation {
        sites,
        readings,
        posterior,
        bands,
        ..
    } = state;
    let (shares, panels) = (&likeness.shares, likeness.narrow_panels());
    if panels.is_empty() {
        return Ok(false);
    }
    let blocks = algebra.informations(&sites.variances, posterior.noise, &panels)?;
    let of_panel = |(entries, block): (&Vec<usize>, Vec<W>), monitor: &dyn Monitor| {
        check(monitor)?;
        let mut panel = Panel::default();
        for (i, &j) in entries.iter().enumerate() {
            let (mean, variance, (reading, c)) = (sites.means[j], sites.variances[j], readings[j]);
            panel.gram[i][..entries.len()]
                .copy_from_slice(&block[i * entries.len()..][..entries.len()]);
            panel.scores[i] = (reading - mean).scaled(1.0 / (variance + c));
            panel.sites[i] = Site {
                mean,
                variance,
                drawn: f64::NAN,
            };
        }
        Ok(Chains {
            entries,
            posterior,
            bands,
            generator: generator(entries[0] as u64),
        }
        .run(&panel))
    };
    let found = try_map(
        100_000 * panels.len(),
        panels.iter().zip(blocks),
        monitor,
        of_panel,
    )?;
    // Sites with these means give each panel its new mean, and pass the change on to all other entries.
    let mut moved = sites.clone();
    for (entries, sample) in panels.iter().zip(found) {
        let Some(Sample { mean, variance, .. }) = sample else {
            continue;
        };
        for (i, &j) in entries.iter().enumerate() {
            moved.means[j] = mean[i] - mean[entries.len() + i].scaled(sites.variances[j]);
            estimate.variance[j] = variance[i];
        }
    }
    let mut noise = state.noise;
    noise.variance = posterior.noise;
    for (j, (reading, _)) in algebra
        .cavities(&moved, &mut noise)?
        .into_iter()
        .enumerate()
    {
        estimate.mean[j] = moved.means[j] + (reading - moved.means[j]).scaled(shares[j]);
    }
    Ok(true)
}

/// What the chains of a panel share.
struct Chains<'a, W> {
    entries: &'a [usize],
    posterior: &'a Posterior<W>,
    bands: &'a [u32],
    generator: Generator,
}

impl<W: Scalar<Part = f64>> Chains<'_, W> {
    /// The weighted average of all samples. Their means are followed by their scores.
    fn run(&mut self, opened: &Panel<W>) -> Option<Sample<W>> {
        let square = |&j: &usize| self.posterior.mean[j].modulus_sq() + self.posterior.variance[j];
        let squares = Vec::from_iter(self.entries.iter().map(square));
        let (count, widest) = (squares.len(), squares.iter().copied().fold(0.0, f64::max));
        let started = |variance: &dyn Fn(usize) -> f64| {
            let mut panel = opened.clone();
            // Widening first never leaves the data unexplained, which would cost digits.
            (0..count)
                .filter(|&i| variance(i) > opened.sites[i].variance)
                .for_each(|i| panel.set_variance(i, variance(i)));
            (0..count).for_each(|i| panel.set_variance(i, variance(i)));
            panel
        };
        let narrowest = self.posterior.beliefs.mixture(0).0.variances[1];
        let empty = started(&|_| narrowest);
        let partners = self.partners(&empty);
        // Chains hardly find a close pair that looks like several entries, but a greedy search does,
        // from one of the pair.
        let mut grown = Vec::from_iter((0..count).filter_map(|first| {
            let mut panel = empty.clone();
            let size = panel.grow(first, count, widest, ENTRY_COST)?;
            Some((
                (panel.deviance + ENTRY_COST * size as f64).round() as i64,
                panel,
            ))
        }));
        grown.sort_by_key(|start| start.0);
        grown.dedup_by_key(|start| start.0);
        let mut starts = vec![started(&|i| squares[i].max(narrowest))];
        starts.extend(
            grown
                .iter()
                .take(GROWN)
                .map(|(_, panel)| started(&|i| panel.sites[i].drawn)),
        );
        starts.push(started(&|_| widest));
        let mut averages = Vec::new();
        for chain in 0..CHAINS {
            let (mut panel, mut average) =
                (starts[chain.min(starts.len() - 1)].clone(), Average::new());
            for sweep in 0..SWEEPS.1 * WIDTH / count {
                let evidence = self.sweep(&mut panel, &partners);
                if sweep >= SWEEPS.0 {
                    let mut sample = panel.sample(count, evidence);
                    if self.is_nonnegative() {
                        let centres = sample
                            .mean
                            .iter()
                            .zip(&sample.variance)
                            .map(|(mean, variance)| mean.real() / variance.sqrt());
                        sample.evidence += centres.map(half_normal::log_doubled_mass).sum::<f64>();
                    }
                    average.add(&sample, 1.0);
                }
            }
            // A chain that has lost its digits shows it by entries far beyond any seen.
            let is_sound = |sample: &Sample<W>| {
                let energy =
                    sample.variance.iter().sum::<f64>() + norm(&sample.mean[..count]).powi(2);
                sample.evidence.is_finite() && energy < 100.0 * squares.iter().sum::<f64>()
            };
            averages.extend(average.mixture.filter(is_sound));
        }
        let best = averages
            .iter()
            .map(|average| average.evidence)
            .fold(f64::MIN, f64::max);
        let mut whole = Average::new();
        for average in averages
            .iter()
            .filter(|average| average.evidence > best - 30.0)
        {
            whole.add(average, (average.evidence - best + SLACK).min(0.0).exp());
        }
        // Samples of entries that cannot be negative are rough, and serve only to show other modes.
        let own: f64 = self
            .entries
            .iter()
            .map(|&j| self.posterior.variance[j])
            .sum();
        let counts = |sample: &Sample<W>| {
            !self.is_nonnegative() || sample.variance.iter().sum::<f64>() > 4.0 * own
        };
        whole
            .mixture
            .filter(counts)
            .map(|sample| opened.share_among_twins(sample, |i| self.bands[self.entries[i]]))
    }

    fn is_nonnegative(&self) -> bool {
        self.posterior.beliefs.mixture(0).0.domain == Domain::Nonnegative
    }

    /// For each entry, the others with its prior whose columns are most like its own.
    fn partners(&self, panel: &Panel<W>) -> Vec<Vec<usize>> {
        let (count, band) = (self.entries.len(), |i: usize| self.bands[self.entries[i]]);
        let of_entry = |i: usize| {
            let likeness = |k: usize| {
                panel.gram[i][k].modulus_sq() / (panel.gram[i][i] * panel.gram[k][k]).real()
            };
            let mut others = Vec::from_iter((0..count).filter(|&k| k != i && band(k) == band(i)));
            others.sort_by_key(|&k| -(1e6 * likeness(k)).round() as i64);
            others.truncate(PARTNERS);
            others
        };
        (0..count).map(of_entry).collect()
    }

    /// Exchanges and redraws the variances. Returns the logarithm of an importance weight whose mean
    /// is the probability of the data, so even a chain that is far from settled seldom overstates it.
    fn sweep(&mut self, panel: &mut Panel<W>, partners: &[Vec<usize>]) -> f64 {
        let Self {
            entries,
            posterior,
            bands,
            generator,
        } = self;
        let (mut room, half) = ([0.0; RUNGS], posterior.beliefs.mixture(0).0.half());
        let mut slots: [usize; WIDTH] = std::array::from_fn(|i| i);
        let slots = &mut slots[..entries.len()];
        slots.shuffle(generator);
        let mut credit = 0.0;
        vectorized(
            #[inline(always)]
            || {
                for &i in &*slots {
                    // A fixed number of exchanges would undo each other.
                    for among in [2, PARTNERS] {
                        if let Some(&k) = partners[i].get(generator.random_range(0..among)) {
                            panel.exchange(i, k, half, generator);
                        }
                    }
                }
                for &i in &*slots {
                    credit += panel
                        .redraw(
                            i,
                            posterior.beliefs.mixture(bands[entries[i]]),
                            &mut room,
                            generator,
                        )
                        .ln();
                }
            },
        );
        credit - half * panel.deviance
    }
}
