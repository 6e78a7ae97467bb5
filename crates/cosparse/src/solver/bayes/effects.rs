//! Which entries matter, where columns can stand in for each other.
//!
//! A panel holds a few single effects, as in Wang, Sarkar, Carbonetto and Stephens's SuSiE (2020).
//! Each in turn is taken out, and redrawn from its exact distribution over all the panel's entries,
//! given the others. So it passes between near twins in one step, and those distributions, averaged,
//! are the probabilities of inclusion.

use rand::RngExt;

use super::algebra::Related;
use super::algebra::whitened::cavity;
use super::mixture::{Domain, decay, visibility};
use super::{Likeness, Posterior, Propagation, half_normal};
use crate::linalg::random::generator;
use crate::linalg::vector::{add_scaled, real_dot};
use crate::linalg::vectorized;
use crate::prior::ln;
use crate::runtime::{check, try_map};
use crate::{Monitor, Result, Scalar};

/// The fewest and the most sweeps of a panel; the first quarter does not count.
const SWEEPS: (usize, usize) = (8, 80);
/// The work that all panels share, in updates of one entry.
const BUDGET: usize = 4_000_000;
/// The places that are kept open for further effects.
const SPARE: usize = 3;
/// With less noise, as a share of the measurements' power, emptying a panel would take all its digits.
const LEAST_NOISE: f64 = 1e-7;
/// A smaller probability is left out of an effect's list, and a fainter variance out of its prior.
const NEGLIGIBLE: (f64, f64) = (1e-4, 0.01);

/// Which entries, or which groups, matter.
#[derive(Clone, Default)]
pub struct Selection {
    /// The probability of each.
    pub inclusion: Vec<f64>,
    /// For each likely effect among like columns, the entries that may carry it, the likeliest
    /// first, and what each adds to the probability that at least one so far matters.
    pub effects: Vec<Vec<(usize, f64)>>,
}

/// Shares the inclusion out among like columns. Unless the `estimate` `is_sampled` already, its
/// variances take in the spread that is found here.
pub fn share<W: Scalar<Part = f64>>(
    selection: &mut Selection,
    (estimate, is_sampled): (&mut Posterior<W>, bool),
    (state, likeness): (&Propagation<W>, &Likeness),
    algebra: &mut dyn Related<W>,
    monitor: &dyn Monitor,
) -> Result<()> {
    let (panels, n) = (likeness.wide_panels(), state.period());
    if panels.is_empty() {
        return Ok(());
    }
    let (sites, noise) = (
        &state.sites,
        state.posterior.noise.max(LEAST_NOISE * state.noise.power),
    );
    let readings = match noise > state.posterior.noise {
        true => &algebra.cavities(sites, &mut state.noise.fixed_at(noise))?,
        false => &state.readings,
    };
    let blocks = algebra.informations(&sites.variances[..n], noise, &panels)?;
    let scores = algebra.scores(sites, noise, readings)?;
    let places = |entries: &[usize]| {
        let starts = (0..readings.len()).step_by(n);
        Vec::from_iter(starts.flat_map(|start| entries.iter().map(move |j| start + j)))
    };
    let of_panel =
        |(entries, gram): (&Vec<usize>, Vec<W>), monitor: &dyn Monitor| {
            check(monitor)?;
            let (places, width) = (places(entries), entries.len());
            let mut block = Block {
                width,
                gram,
                scores: places.iter().map(|&j| scores[j]).collect(),
            };
            for (i, &j) in entries.iter().enumerate() {
                block.remove_site(i, sites.variances[j], sites.means[j..].iter().step_by(n));
            }
            let clear = |(i, &j): (usize, &usize)| {
                let mean = |values: &dyn Fn(usize) -> f64| {
                    (j..readings.len()).step_by(n).map(values).sum::<f64>() * n as f64
                        / readings.len() as f64
                };
                let square = mean(&|j| estimate.mean[j].modulus_sq());
                (square > mean(&|j| estimate.variance[j])).then_some((i, square))
            };
            let start = entries.iter().enumerate().filter_map(clear).collect();
            Ok(Sampler::new(block, state, entries).run(
                start,
                BUDGET / panels.len(),
                entries[0] as u64,
            ))
        };
    let found = try_map(
        100_000 * panels.len(),
        panels.iter().zip(blocks),
        monitor,
        of_panel,
    )?;
    for (
        entries,
        Tally {
            effects,
            means,
            squares,
        },
    ) in panels.iter().zip(found)
    {
        if !effects
            .iter()
            .flat_map(|effect| &effect.chances)
            .chain(&squares)
            .all(|value| value.is_finite())
        {
            continue;
        }
        for (i, &j) in entries.iter().enumerate() {
            selection.inclusion[j] = effects
                .iter()
                .map(|effect| effect.chances[i])
                .sum::<f64>()
                .min(1.0);
        }
        for effect in effects
            .iter()
            .filter(|effect| effect.chances.iter().sum::<f64>() > 0.5)
        {
            let ranked = effect.ranked().into_iter();
            selection
                .effects
                .push(ranked.map(|(i, gain)| (entries[i], gain)).collect());
        }
        for (at, j) in places(entries)
            .into_iter()
            .enumerate()
            .filter(|_| !is_sampled)
        {
            let spread =
                squares[at] - means[at].modulus_sq() + (means[at] - estimate.mean[j]).modulus_sq();
            estimate.variance[j] = estimate.variance[j].max(spread);
        }
    }
    Ok(())
}

/// What the data say about a panel: `Aᴴ C⁻¹ A` by columns, and `Aᴴ C⁻¹ r` for each signal.
struct Block<W> {
    width: usize,
    gram: Vec<W>,
    scores: Vec<W>,
}

impl<W: Scalar<Part = f64>> Block<W> {
    /// Takes entry `i` to be zero, by Sherman and Morrison's formula.
    fn remove_site<'m>(&mut self, i: usize, variance: f64, means: impl Iterator<Item = &'m W>) {
        let own = self.gram[i * self.width..][..self.width].to_vec();
        let c = cavity(own[i].real(), W::zero(), W::zero(), variance).1;
        let ratio = (c + variance) / c;
        for (scores, &mean) in self.scores.chunks_mut(self.width).zip(means) {
            add_scaled(
                scores,
                (mean + scores[i].scaled(variance)).scaled(ratio),
                &own,
            );
        }
        for (column, entry) in self.gram.chunks_mut(self.width).zip(&own) {
            add_scaled(column, entry.conjugate().scaled(variance * ratio), &own);
        }
    }

    /// Each entry's information, and its scores, once the `effects` have these places and variances.
    #[inline(always)]
    fn given(&self, effects: impl Iterator<Item = (usize, f64)>) -> (Vec<f64>, Vec<W>) {
        let (width, mut scores, mut factor) = (self.width, self.scores.clone(), Vec::<W>::new());
        let mut informations = Vec::from_iter((0..width).map(|i| self.gram[i * width + i].real()));
        for (i, variance) in effects {
            let start = factor.len();
            factor.extend_from_slice(&self.gram[i * width..][..width]);
            let (earlier, own) = factor.split_at_mut(start);
            for other in earlier.chunks_exact(width) {
                let overlap = other[i].conjugate();
                own.iter_mut()
                    .zip(other)
                    .for_each(|(x, &other)| *x -= overlap * other);
            }
            let weight = (informations[i] + 1.0 / variance).powf(-0.5);
            for (x, information) in own.iter_mut().zip(&mut informations) {
                *x = x.scaled(weight);
                *information = (*information - x.modulus_sq()).max(1e-12 * *information);
            }
            for scores in scores.chunks_exact_mut(width) {
                let score = scores[i].scaled(weight);
                scores
                    .iter_mut()
                    .zip(&*own)
                    .for_each(|(x, &own)| *x -= score * own);
            }
        }
        (informations, scores)
    }
}

/// An effect's distribution over a panel; and for each sweep, its part in that and where the others were.
struct Effect {
    chances: Vec<f64>,
    sweeps: Vec<(Vec<f64>, Vec<usize>)>,
}

impl Effect {
    /// Its places, the likeliest first, and what each adds to the probability of any effect so far.
    fn ranked(&self) -> Vec<(usize, f64)> {
        let places = (0..self.chances.len()).filter(|&i| self.chances[i] > NEGLIGIBLE.0);
        let mut ranked = Vec::from_iter(places.map(|i| (i, 0.0)));
        ranked.sort_by(|a, b| self.chances[b.0].total_cmp(&self.chances[a.0]));
        for (chances, others) in &self.sweeps {
            let mut left = 1.0 / self.sweeps.len() as f64;
            for (i, gain) in &mut ranked {
                let own = if others.contains(i) {
                    left
                } else {
                    chances[*i].min(left)
                };
                (*gain, left) = (*gain + own, left - own);
            }
        }
        ranked
    }
}

/// Averages over the sweeps: each effect's distribution, and each entry's mean and mean square.
struct Tally<W> {
    effects: Vec<Effect>,
    means: Vec<W>,
    squares: Vec<f64>,
}

struct Sampler<W> {
    block: Block<W>,
    /// The variances that an effect may have, and for each, the log odds of each entry against zero.
    variances: Vec<f64>,
    odds: Vec<f64>,
    half: f64,
    is_nonnegative: bool,
}

impl<W: Scalar<Part = f64>> Sampler<W> {
    fn new(block: Block<W>, state: &Propagation<W>, entries: &[usize]) -> Self {
        let (beliefs, width) = (&state.posterior.beliefs, block.width);
        let (window, informations) = (beliefs.mixture(0).0, block.given([].into_iter()).0);
        let visible =
            |v: f64, i: usize| visibility(beliefs.signals() as f64 * (v * informations[i]).powi(2));
        let weights = |i: usize| beliefs.mixture(state.bands[entries[i]]).1;
        let hidden = |i: usize| {
            window
                .variances
                .iter()
                .zip(weights(i))
                .map(|(&v, w)| w * (1.0 - visible(v, i)))
                .sum::<f64>()
        };
        let hidden = Vec::from_iter((0..width).map(hidden));
        let (mut variances, mut odds) = (Vec::new(), Vec::new());
        for (k, &v) in window.variances.iter().enumerate() {
            if (0..width).any(|i| visible(v, i) > NEGLIGIBLE.1 && weights(i)[k] > 1e-12) {
                variances.push(v);
                odds.extend(
                    (0..width).map(|i| ln(weights(i)[k] * visible(v, i) / hidden[i].max(1e-6))),
                );
            }
        }
        Self {
            block,
            variances,
            odds,
            half: window.half(),
            is_nonnegative: window.domain == Domain::Nonnegative,
        }
    }

    /// The probability of each variance at each entry, for one of so many `open` places.
    #[inline(always)]
    fn chances(
        &self,
        informations: &[f64],
        scores: &[W],
        taken: impl Iterator<Item = usize>,
        open: usize,
    ) -> Vec<f64> {
        let (width, mut logs) = (self.block.width, self.odds.clone());
        let (signals, mut squares) = ((scores.len() / width) as f64, vec![0.0; width]);
        for scores in scores.chunks_exact(width) {
            squares
                .iter_mut()
                .zip(scores)
                .for_each(|(sum, score)| *sum += score.modulus_sq());
        }
        for (row, &v) in logs.chunks_exact_mut(width).zip(&self.variances) {
            for ((log, information), square) in row.iter_mut().zip(informations).zip(&squares) {
                let widening = 1.0 + v * information;
                *log += self.half * (square * v / widening - signals * ln(widening));
            }
            for (at, score) in scores.iter().enumerate().filter(|_| self.is_nonnegative) {
                let centre = score.real() * (v / (1.0 + v * informations[at % width])).sqrt();
                row[at % width] += half_normal::log_doubled_mass(centre);
            }
        }
        for i in taken {
            logs.iter_mut()
                .skip(i)
                .step_by(width)
                .for_each(|log| *log = -1e300);
        }
        let empty = (open as f64).ln();
        let peak = logs.iter().copied().fold(empty, f64::max);
        logs.iter_mut().for_each(|log| *log = decay(peak - *log));
        let share = 1.0 / (logs.iter().sum::<f64>() + decay(peak - empty));
        logs.iter_mut().for_each(|chance| *chance *= share);
        logs
    }

    /// Starts from effects with these entries and variances.
    fn run(&self, start: Vec<(usize, f64)>, budget: usize, seed: u64) -> Tally<W> {
        let (width, size, mut generator) =
            (self.block.width, self.block.scores.len(), generator(seed));
        let work = (start.len() + SPARE)
            * (self.odds.len() + start.len() * (size + start.len() * width) / 16 + 1);
        let sweeps = (budget / work).clamp(SWEEPS.0, SWEEPS.1);
        let (mut places, weight) = (
            Vec::from_iter(start.into_iter().map(Some)),
            1.0 / (sweeps - sweeps / 4) as f64,
        );
        let mut tally = Tally {
            effects: Vec::new(),
            means: vec![W::zero(); size],
            squares: vec![0.0; size],
        };
        for sweep in 0..sweeps {
            if sweep <= sweeps / 4 {
                places.retain(Option::is_some);
                places.resize((places.len() + SPARE).min(width), None);
            }
            let mut seen = Vec::new();
            for place in 0..places.len() {
                places[place] = None;
                let others = || places.iter().flatten().copied();
                let (informations, scores, chances) = vectorized(
                    #[inline(always)]
                    || {
                        let (informations, scores) = self.block.given(others());
                        let open = places.len() - others().count();
                        let chances = self.chances(
                            &informations,
                            &scores,
                            others().map(|other| other.0),
                            open,
                        );
                        (informations, scores, chances)
                    },
                );
                let mut left = generator.random::<f64>();
                let drawn = chances.iter().position(|chance| {
                    left -= chance;
                    left <= 0.0
                });
                places[place] = drawn.map(|at| (at % width, self.variances[at / width]));
                if sweep < sweeps / 4 {
                    continue;
                }
                let mut effect = vec![0.0; width];
                chances.chunks_exact(width).for_each(|row| {
                    effect
                        .iter_mut()
                        .zip(row)
                        .for_each(|(sum, chance)| *sum += weight * chance)
                });
                for (i, &share) in effect
                    .iter()
                    .enumerate()
                    .filter(|(_, share)| **share > 1e-3 * NEGLIGIBLE.0)
                {
                    let terms = self
                        .variances
                        .iter()
                        .zip(chances[i..].iter().step_by(width));
                    let variance = terms
                        .map(|(v, chance)| chance / (1.0 / v + informations[i]))
                        .sum::<f64>()
                        * weight
                        / share;
                    for at in (i..size).step_by(width) {
                        let mean = scores[at].scaled(variance);
                        tally.means[at] += mean.scaled(share);
                        tally.squares[at] += share * (mean.modulus_sq() + variance);
                    }
                }
                let others = places.iter().enumerate().filter(|other| other.0 != place);
                let others = others.filter_map(|(_, other)| other.map(|other| other.0));
                seen.push(Effect {
                    sweeps: vec![(effect.clone(), others.collect())],
                    chances: effect,
                });
            }
            tally.add(seen);
        }
        tally
    }
}

impl<W> Tally<W> {
    /// Adds each effect of a sweep to the one that it overlaps most, since effects change places.
    fn add(&mut self, mut seen: Vec<Effect>) {
        if self.effects.is_empty() {
            self.effects = seen;
            return;
        }
        let mut free = Vec::from_iter(0..seen.len());
        seen.sort_by_cached_key(|effect| -(1e9 * effect.chances.iter().sum::<f64>()) as i64);
        for effect in seen {
            let overlaps = free
                .iter()
                .map(|&k| real_dot(&self.effects[k].chances, &effect.chances))
                .enumerate();
            let best = overlaps
                .max_by(|a, b| a.1.total_cmp(&b.1))
                .map_or(0, |best| best.0);
            let kept = &mut self.effects[free.swap_remove(best)];
            add_scaled(&mut kept.chances, 1.0, &effect.chances);
            kept.sweeps.extend(effect.sweeps);
        }
    }
}
