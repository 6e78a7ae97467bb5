//! One thread's coding of signals in one precision.

use pulp::{Simd, WithSimd};

use super::atoms::{Atoms, GROUP};
use super::blocks::Aligned;
use super::precision::Precision;
use super::pursuit::Pursuit;
use super::{Codes, Coding};
use crate::model::Signals;
use crate::model::signals::normalize_with;

pub(super) struct Worker<'a, R> {
    pursuit: Pursuit<'a, R>,
    coding: Coding,
    nonnegative: bool,
    samples: Vec<f64>,
    /// A group of signals at unit norm, and a line of correlations for each.
    units: Vec<R>,
    correlations: Aligned<R>,
}

impl<'a, R: Precision> Worker<'a, R> {
    pub fn new(atoms: &'a Atoms<R>, coding: Coding, nonnegative: bool) -> Self {
        Self {
            pursuit: Pursuit::new(atoms, coding.most_atoms(), nonnegative),
            coding,
            nonnegative,
            samples: Vec::new(),
            units: Vec::new(),
            correlations: Aligned::new(0),
        }
    }

    /// A row for each of these signals.
    #[inline(never)]
    pub fn encode(&mut self, signals: &Signals, indices: &[usize]) -> Codes {
        let (atoms, held) = (self.pursuit.gram.atoms, GROUP.min(indices.len()));
        if self.units.len() < held * atoms.signal_len {
            self.samples.resize(held * atoms.signal_len, 0.0);
            self.units.resize(held * atoms.signal_len, R::of(0.0));
            self.correlations = Aligned::new(held * atoms.width);
        }
        self.pursuit.rounding = if signals.is_single() {
            0.5 * f64::from(f32::EPSILON)
        } else {
            0.0
        };
        atoms.arch.dispatch(Job(self, signals, indices))
    }

    /// Returns whether the code is what was asked for.
    #[inline(always)]
    fn solve<S: Simd>(&mut self, simd: S, slot: usize, norm: f64) -> bool {
        let atoms = self.pursuit.gram.atoms;
        let unit = &self.units[slot * atoms.signal_len..][..atoms.signal_len];
        let line = &self.correlations[slot * atoms.width..][..atoms.width];
        self.pursuit.support.clear();
        let (lam, epsilon) = match self.coding {
            Coding::Greedy { epsilon, .. } => (None, epsilon),
            Coding::Lasso { lam } => (Some(lam / norm / atoms.largest_norm), None),
        };
        let relative = epsilon.map(|epsilon| epsilon / norm);
        match lam {
            _ if norm <= epsilon.unwrap_or(0.0) => true,
            None if !self.nonnegative => self.pursuit.greedy(simd, unit, line, relative),
            _ => {
                let goal = relative.map(|epsilon| (unit, epsilon));
                self.pursuit.lasso(simd, line, lam.unwrap_or(0.0), goal)
            }
        }
    }

    /// Appends the code, for a signal of this norm.
    #[inline(always)]
    fn write(&mut self, norm: f64, codes: &mut Codes) {
        let (atoms, support) = (self.pursuit.gram.atoms, &mut self.pursuit.support);
        support.retain(|member| member.value != R::of(0.0));
        let start = codes.atoms.len();
        codes.atoms.resize(start + support.len(), 0);
        codes.values.resize(start + support.len(), 0.0);
        for member in &*support {
            // Counting has no branches, so on so few it beats sorting.
            let rank = support.iter().filter(|m| m.atom < member.atom).count();
            let scale = norm * atoms.inverse_norms[member.atom as usize];
            codes.atoms[start + rank] = member.atom;
            codes.values[start + rank] = member.value.real_f64() * scale;
        }
        codes.starts.push(codes.atoms.len());
    }
}

struct Job<'a, 'b, R>(&'a mut Worker<'b, R>, &'a Signals<'a>, &'a [usize]);

impl<R: Precision> WithSimd for Job<'_, '_, R> {
    type Output = Codes;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> Codes {
        let Self(worker, signals, indices) = self;
        let atoms = worker.pursuit.gram.atoms;
        let (len, usual) = (atoms.signal_len, worker.coding.most_atoms().min(12));
        let mut codes = Codes::with_capacity(indices.len(), indices.len() * usual);
        for group in indices.chunks(GROUP) {
            let (samples, mut norms) = (&mut worker.samples[..group.len() * len], [0.0; GROUP]);
            for (&index, signal) in group.iter().zip(samples.chunks_exact_mut(len)) {
                signals.read(index, signal);
            }
            for (norm, signal) in norms.iter_mut().zip(samples.chunks_exact_mut(len)) {
                *norm = normalize_with(simd, signal);
            }
            for (unit, &sample) in worker.units.iter_mut().zip(&*samples) {
                *unit = R::of(sample);
            }
            atoms.correlate(&worker.units[..samples.len()], &mut worker.correlations);
            for (slot, (&index, norm)) in group.iter().zip(norms).enumerate() {
                worker.pursuit.gram.look_from(signals, index);
                if !worker.solve(simd, slot, norm) {
                    codes.unconverged.push(index);
                }
                worker.write(norm, &mut codes);
            }
        }
        codes
    }
}
