//! The steps of dictionary learning, one for each mini-batch.

use std::ops::Range;

use rand::seq::SliceRandom;

use super::batch::Batch;
use crate::learn::training_set::{Member, read_direction};
use crate::linalg::matrix::multiply;
use crate::linalg::random::{Generator, gaussian};
use crate::linalg::vector::{add_scaled, cast, dot};
use crate::linalg::{Mat, MatRef};
use crate::model::chunks::map_chunks;
use crate::model::{Patterns, Signals, center, normalize};
use crate::solver::{Solver, Step};
use crate::{Monitor, Result};

/// Batches between two searches for a wasted atom.
const REVIEW_INTERVAL: usize = 10;
/// An atom is wasted below this share of the median worth.
const LEAST_WORTH: f64 = 0.15;
/// The share of a Newton step that an atom takes at first; it falls linearly to zero.
const FIRST_RATE: f64 = 0.25;
/// The share of the mean energy that is added to each atom's, to steady those seldom used.
const DAMPING: f64 = 0.05;

pub(super) struct Online<'a> {
    pub signals: &'a Signals<'a>,
    pub members: Vec<Member>,
    /// How many of the members this pass over them has used.
    pub drawn: usize,
    pub generator: Generator,
    pub monitor: &'a dyn Monitor,
    pub atoms: Vec<f64>,
    /// A running mean of each atom's sum of squared coefficients in a batch.
    pub energies: Vec<f64>,
    /// In units of the signals' mean norm.
    pub lam: f64,
    pub nonnegative_atoms: bool,
    pub nonnegative_codes: bool,
    pub batch_size: usize,
    pub step: usize,
    pub steps: usize,
}

impl Online<'_> {
    /// Starts from these atoms, or from random signals.
    pub fn start(&mut self, initial: Option<&Patterns>) {
        if let Some(initial) = initial {
            let seeds = initial.iter().enumerate();
            return seeds.for_each(|(atom, seed)| self.reseed(atom, seed, 1e-6));
        }
        let len = self.signals.signal_len();
        let (mut scratch, mut direction) = (vec![0.0; len], vec![0.0; len]);
        for atom in 0..self.energies.len() {
            let index = self.draw(1)[0].index;
            read_direction(self.signals, index, &mut scratch, &mut direction);
            self.reseed(atom, &cast(&direction), 0.1);
        }
    }

    /// Points an atom along `seed`. The noise tells equal seeds apart, and replaces a zero one.
    fn reseed(&mut self, atom: usize, seed: &[f64], noise: f64) {
        let atom = &mut self.atoms[atom * seed.len()..][..seed.len()];
        atom.copy_from_slice(seed);
        let mut draws: Vec<f64> = gaussian(&mut self.generator, seed.len());
        if self.nonnegative_atoms {
            atom.iter_mut().for_each(|entry| *entry = entry.max(0.0));
            draws.iter_mut().for_each(|draw| *draw = draw.abs());
        }
        normalize(atom);
        add_scaled(atom, noise / (seed.len() as f64).sqrt(), &draws);
        if self.signals.removes_means() {
            center(atom);
        }
        normalize(atom);
    }

    /// Up to `count` signals; none comes twice in a pass.
    fn draw(&mut self, count: usize) -> Vec<Member> {
        let count = count.min(self.members.len());
        if self.drawn + count > self.members.len() {
            self.drawn = 0;
        }
        let unused = self.members.len() - self.drawn;
        self.drawn += count;
        let (chosen, _) = self.members[..unused].partial_shuffle(&mut self.generator, count);
        chosen.to_vec()
    }

    /// Moves each atom toward the residuals of the signals that use it.
    fn descend(&mut self, batch: &Batch) {
        let len = self.signals.signal_len();
        let (slopes, energies) = batch.slopes_and_energies(self.energies.len());
        let fresh = (1.0 / (self.step + 1) as f64).max(0.2);
        for (mean, energy) in self.energies.iter_mut().zip(&energies) {
            *mean += fresh * (energy - *mean);
        }
        let floor = DAMPING * self.energies.iter().sum::<f64>() / energies.len() as f64;
        let rate = FIRST_RATE * (1.0 - self.step as f64 / self.steps as f64);
        let mut slope = vec![0.0; len];
        let pairs = (self.atoms.chunks_exact_mut(len)).zip(slopes.chunks_exact(len));
        for (index, (atom, narrow)) in pairs.enumerate().filter(|(i, _)| energies[*i] > 0.0) {
            (slope.iter_mut().zip(narrow)).for_each(|(wide, &narrow)| *wide = narrow.into());
            let length = rate / (self.energies[index].max(energies[index]) + floor);
            // The part of the slope that lies along the atom would only change its norm.
            let keep = 1.0 - length * dot(atom, &slope);
            let least = if self.nonnegative_atoms {
                0.0
            } else {
                f64::MIN
            };
            for (entry, slope) in atom.iter_mut().zip(&slope) {
                *entry = (keep * *entry + length * slope).max(least);
            }
            if self.signals.removes_means() {
                center(atom);
            }
            normalize(atom);
        }
    }

    /// Moves atoms that are hardly used, or that nearly repeat another, to the largest residuals.
    fn review(&mut self, batch: &Batch) -> Result<()> {
        let worths = self.worths()?;
        let mut order: Vec<usize> = (0..worths.len()).collect();
        order.sort_by(|&a, &b| worths[a].total_cmp(&worths[b]));
        let least = LEAST_WORTH * worths[order[order.len() / 2]];
        let mut largest: Vec<_> = batch.residuals().map(|r| (dot(r, r), r)).collect();
        largest.sort_by(|a, b| b.0.total_cmp(&a.0));
        let wasted = order.into_iter().take_while(|&atom| worths[atom] <= least);
        for (atom, (_, residual)) in wasted.zip(largest) {
            self.reseed(atom, &cast(residual), 0.1);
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
            self.monitor,
            || (),
            worths,
        )?
        .concat())
    }
}

impl Solver for Online<'_> {
    fn step(&mut self) -> Result<Step> {
        let chosen = self.draw(self.batch_size);
        let atoms = Patterns::new(self.atoms.clone(), self.signals.signal_len(), None)?;
        let batch = Batch::new(
            self.signals,
            &chosen,
            &atoms,
            (self.lam, self.nonnegative_codes),
            self.monitor,
        )?;
        self.descend(&batch);
        self.step += 1;
        // An atom that moved late would have no time to settle.
        if self.step.is_multiple_of(REVIEW_INTERVAL) && 3 * self.step <= 2 * self.steps {
            self.review(&batch)?;
        }
        Ok(Step::Continue(None))
    }
}
