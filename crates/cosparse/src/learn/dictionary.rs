//! `min ½|Y - X D|² + lam |X|₁` over the codes `X` and the unit atoms `D`.
//!
//! The problem and the mini-batches are those of Mairal, Bach, Ponce and Sapiro (2010). Their
//! update averages over codes from long-gone dictionaries. Here each atom takes a stochastic
//! gradient step on its sphere, scaled by how much it is used, which needs fewer batches and no
//! matrix of statistics.

use std::ops::Range;

use rand::seq::SliceRandom;

use super::pool::{Member, Pool, read_direction};
use super::stages::Stages;
use crate::error::ensure;
use crate::linalg::matrix::multiply;
use crate::linalg::random::{Generator, gaussian, generator};
use crate::linalg::vector::{add_scaled, dot};
use crate::linalg::{Mat, MatRef};
use crate::model::chunks::map_chunks;
use crate::model::{
    Coder, Codes, Coding, Dictionary, Grid, Patterns, Signals, center, normalize, restrict,
};
use crate::solver::{Solver, Step};
use crate::{Monitor, Result};

/// By default, training takes at least this many batches, and codes at least this many signals.
const FEWEST_BATCHES: usize = 300;
const FEWEST_DRAWS: usize = 150_000;
/// Small batches give a small dictionary more steps, and the noise to leave local minima.
const SMALLEST_BATCH: usize = 128;
/// Batches between two searches for a wasted atom.
const REVIEW_INTERVAL: usize = 10;
/// An atom is wasted below this share of the median worth.
const LEAST_WORTH: f64 = 0.15;
/// The share of a Newton step that an atom takes at first; it falls linearly to zero.
const FIRST_RATE: f64 = 0.25;
/// The share of the mean energy that is added to each atom's, to steady those seldom used.
const DAMPING: f64 = 0.05;

/// The settings of [`learn_dictionary`], none of which needs choosing.
#[derive(Clone, Debug, Default)]
pub struct DictionaryOptions<'a> {
    /// The penalty's weight. By default `min(1.2/√n, 0.2)` times the signals' mean norm.
    pub lam: Option<f64>,
    /// Atoms to start from, in place of random signals.
    pub initial: Option<&'a Patterns>,
    /// The number of mini-batches; by default 300, or more for few atoms.
    pub iterations: Option<usize>,
    /// Fixes the start and the batches.
    pub seed: u64,
}

/// Learns `atoms` unit atoms in which the signals are sparse. Samples may be missing.
///
/// ```
/// use cosparse::learn::{DictionaryOptions, learn_dictionary};
/// use cosparse::model::{Grid, Signals};
/// use cosparse::solver::Unwatched;
///
/// let on_a_line = [3.0f64, 4.0, -6.0, -8.0, 1.5, 2.0];
/// let signals = Signals::rows(Grid::new(&on_a_line[..], &[3, 2]))?;
/// let dictionary = learn_dictionary(&signals, 1, &DictionaryOptions::default(), &Unwatched)?;
/// assert!((dictionary.atoms().values()[0].abs() - 0.6).abs() < 1e-6);
/// # Ok::<(), cosparse::Error>(())
/// ```
pub fn learn_dictionary(
    signals: &Signals,
    atoms: usize,
    options: &DictionaryOptions,
    monitor: &dyn Monitor,
) -> Result<Dictionary> {
    let len = signals.signal_len();
    Patterns::ensure_size(atoms, len)?;
    if let Some(initial) = options.initial {
        initial.ensure_shape("initial", atoms, len)?;
    }
    let batch_size = SMALLEST_BATCH.max(2 * atoms);
    let usual_steps = FEWEST_BATCHES.max(FEWEST_DRAWS / batch_size);
    let steps = options.iterations.unwrap_or(usual_steps);
    ensure!(steps > 0, "iterations must be at least 1");
    let mut stages = Stages::new(monitor, steps);
    let mut generator = generator(options.seed);
    let Pool { mut members, scale } = Pool::new(signals, &mut generator, &stages.between())?;

    let usual = (1.2 / (len as f64).sqrt()).min(0.2) * scale;
    let lam = options.lam.unwrap_or(usual);
    ensure!(lam > 0.0, "lam must be positive, but is {lam}");
    let relative_lam = (lam / scale) as f32;
    // A smaller signal has the code zero in any dictionary.
    members.retain(|member| member.size > relative_lam);
    ensure!(
        !members.is_empty(),
        "lam is {lam}, but no signal's norm is larger, so every code is zero; try {usual:.3e}"
    );

    let mut online = Online {
        signals,
        members,
        drawn: 0,
        generator,
        stages,
        atoms: vec![0.0; atoms * len],
        energies: vec![0.0; atoms],
        lam: relative_lam.into(),
        batch_size,
        step: 0,
        steps,
    };
    online.start(options.initial);
    stages.run(&mut online, steps)?;
    Dictionary::new(Patterns::like(signals, online.atoms)?).with_lam(lam)
}

struct Online<'a> {
    signals: &'a Signals<'a>,
    members: Vec<Member>,
    /// How many of the members this pass over them has used.
    drawn: usize,
    generator: Generator,
    stages: Stages<'a>,
    atoms: Vec<f64>,
    /// A running mean of each atom's sum of squared coefficients in a batch.
    energies: Vec<f64>,
    lam: f64,
    batch_size: usize,
    step: usize,
    steps: usize,
}

/// Signals in units of their mean norm, one after another.
struct Batch {
    samples: Vec<f64>,
    missing: Vec<bool>,
}

impl Online<'_> {
    fn start(&mut self, initial: Option<&Patterns>) {
        let len = self.signals.signal_len();
        let mut seeds = initial.map_or(Vec::new(), |atoms| atoms.values().to_vec());
        while seeds.len() < self.atoms.len() {
            seeds.extend(self.draw(self.energies.len()).samples);
        }
        for (atom, seed) in seeds
            .chunks_exact(len)
            .take(self.energies.len())
            .enumerate()
        {
            self.reseed(atom, seed, if initial.is_some() { 1e-6 } else { 0.1 });
        }
    }

    /// Points an atom along `seed`. The noise tells equal seeds apart, and replaces a zero one.
    fn reseed(&mut self, atom: usize, seed: &[f64], noise: f64) {
        let atom = &mut self.atoms[atom * seed.len()..][..seed.len()];
        atom.copy_from_slice(seed);
        normalize(atom);
        let draws = gaussian(&mut self.generator, seed.len());
        add_scaled(atom, noise / (seed.len() as f64).sqrt(), &draws);
        if self.signals.removes_means() {
            center(atom);
        }
        normalize(atom);
    }

    /// Up to `count` signals; none comes twice in a pass.
    fn draw(&mut self, count: usize) -> Batch {
        let (len, count) = (self.signals.signal_len(), count.min(self.members.len()));
        if self.drawn + count > self.members.len() {
            self.drawn = 0;
        }
        let unused = self.members.len() - self.drawn;
        let (chosen, _) = self.members[..unused].partial_shuffle(&mut self.generator, count);
        self.drawn += count;
        let mut batch = Batch {
            samples: Vec::with_capacity(count * len),
            missing: vec![false; count * len],
        };
        let (mut scratch, mut direction) = (vec![0.0; len], vec![0.0; len]);
        for (member, missing) in chosen.iter().zip(batch.missing.chunks_exact_mut(len)) {
            read_direction(self.signals, member.index, &mut scratch, &mut direction);
            let samples = direction.iter().map(|&x| f64::from(x * member.size));
            batch.samples.extend(samples);
            if self.signals.has_missing() {
                self.signals.read_missing(member.index, missing);
            }
        }
        batch
    }

    fn encode(&self, batch: &Batch) -> Result<Codes> {
        let len = self.signals.signal_len();
        let table = Grid::new(&batch.samples[..], &[batch.samples.len() / len, len]);
        let signals = Signals::rows(table.with_missing(&batch.missing))?;
        let signals =
            signals.remove_means(self.signals.removes_means() && self.signals.has_missing());
        let atoms = Patterns::new(self.atoms.clone(), len, None)?;
        let coding = Coding::Lasso { lam: self.lam };
        Coder::for_signals(&atoms, &signals).encode(
            &signals,
            coding,
            &self.stages.within(self.step),
        )
    }

    /// Turns the batch's samples into residuals, and moves each atom toward those that use it.
    fn descend(&mut self, batch: &mut Batch, codes: &Codes) {
        let len = self.signals.signal_len();
        let mut pulls = vec![0.0; self.atoms.len()];
        let mut energies = vec![0.0; self.energies.len()];
        let rows = (batch.samples.chunks_exact_mut(len)).zip(batch.missing.chunks_exact(len));
        for (signal, (residual, missing)) in rows.enumerate() {
            for (atom, value) in codes.of(signal) {
                add_scaled(residual, -value, &self.atoms[atom * len..][..len]);
            }
            let mut known_share = 1.0;
            if self.signals.has_missing() {
                restrict(residual, missing, self.signals.removes_means());
                known_share -= missing.iter().filter(|&&flag| flag).count() as f64 / len as f64;
            }
            for (atom, value) in codes.of(signal) {
                add_scaled(&mut pulls[atom * len..][..len], value, residual);
                energies[atom] += known_share * value * value;
            }
        }
        let fresh = (1.0 / (self.step + 1) as f64).max(0.2);
        for (mean, energy) in self.energies.iter_mut().zip(&energies) {
            *mean += fresh * (energy - *mean);
        }
        let floor = DAMPING * self.energies.iter().sum::<f64>() / energies.len() as f64;
        let rate = FIRST_RATE * (1.0 - self.step as f64 / self.steps as f64);
        let pairs = (self.atoms.chunks_exact_mut(len)).zip(pulls.chunks_exact_mut(len));
        for (index, (atom, pull)) in pairs.enumerate().filter(|(i, _)| energies[*i] > 0.0) {
            add_scaled(pull, -dot(atom, pull), atom);
            let curvature = self.energies[index].max(energies[index]) + floor;
            add_scaled(atom, rate / curvature, pull);
            if self.signals.removes_means() {
                center(atom);
            }
            normalize(atom);
        }
    }

    /// Moves atoms that are hardly used, or that nearly repeat another, to the largest residuals.
    fn review(&mut self, residuals: &[f64]) -> Result<()> {
        let len = self.signals.signal_len();
        let worths = self.worths()?;
        let mut order: Vec<usize> = (0..worths.len()).collect();
        order.sort_by(|&a, &b| worths[a].total_cmp(&worths[b]));
        let least = LEAST_WORTH * worths[order[order.len() / 2]];
        let mut largest: Vec<_> = residuals
            .chunks_exact(len)
            .map(|r| (dot(r, r), r))
            .collect();
        largest.sort_by(|a, b| b.0.total_cmp(&a.0));
        let wasted = order.into_iter().take_while(|&atom| worths[atom] <= least);
        for (atom, (_, residual)) in wasted.zip(largest) {
            self.reseed(atom, residual, 0.1);
        }
        Ok(())
    }

    /// The energy that would be lost if each atom's nearest busier neighbour had to stand in.
    fn worths(&self) -> Result<Vec<f64>> {
        let (len, energies) = (self.signals.signal_len(), &self.energies);
        let atoms = MatRef::from_column_major_slice(&self.atoms, len, energies.len());
        let worths = |_: &mut (), range: Range<usize>| {
            let mut cosines = Mat::zeros(energies.len(), range.len());
            multiply(
                cosines.as_mut(),
                atoms.transpose(),
                atoms.subcols(range.start, range.len()),
            );
            let worth = |(slot, atom): (usize, usize)| {
                let others = cosines.col_as_slice(slot).iter().enumerate();
                let busier =
                    others.filter(|&(other, _)| (energies[other], other) > (energies[atom], atom));
                let overlap = busier.fold(0.0, |most, (_, cosine)| cosine.powi(2).max(most));
                energies[atom] * (1.0 - overlap)
            };
            range.enumerate().map(worth).collect::<Vec<_>>()
        };
        Ok(map_chunks(
            energies.len(),
            self.atoms.len(),
            &self.stages.within(self.step),
            || (),
            worths,
        )?
        .concat())
    }
}

impl Solver for Online<'_> {
    fn step(&mut self) -> Result<Step> {
        let mut batch = self.draw(self.batch_size);
        let codes = self.encode(&batch)?;
        self.descend(&mut batch, &codes);
        self.step += 1;
        // An atom that moved late would have no time to settle.
        if self.step.is_multiple_of(REVIEW_INTERVAL) && 3 * self.step <= 2 * self.steps {
            self.review(&batch.samples)?;
        }
        Ok(Step::Continue(None))
    }
}
