//! Sparse codes for many small signals in one dictionary.

mod gram;
mod kernels;
mod pursuit;

use std::ops::Range;

use pulp::{Arch, Simd, WithSimd};

use self::gram::{Atoms, Gram};
use self::kernels::Aligned;
use self::pursuit::Pursuit;
use super::chunks::{CHUNK, map_chunks};
use super::{Dictionary, Patterns, Signals, normalize};
use crate::error::{ensure, ensure_nonnegative};
use crate::{Monitor, Result};

/// What makes a code sparse. Residuals count only the known samples.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Coding {
    /// Adds the atom that lowers the residual most, until either limit is met.
    Greedy {
        /// The most atoms for each signal.
        sparsity: Option<usize>,
        /// The residual norm that is small enough.
        epsilon: Option<f64>,
    },
    /// The exact solution of `min ½|y - D x|² + lam |x|₁`.
    Lasso {
        /// The penalty's weight.
        lam: f64,
    },
}

impl Coding {
    fn check(self) -> Result<()> {
        match self {
            Self::Greedy { sparsity, epsilon } => {
                ensure!(
                    sparsity.is_some() || epsilon.is_some(),
                    "give sparsity, epsilon or lam"
                );
                ensure_nonnegative("epsilon", epsilon.unwrap_or(0.0))
            }
            Self::Lasso { lam } => ensure_nonnegative("lam", lam),
        }
    }

    fn most_atoms(self) -> usize {
        match self {
            Self::Greedy { sparsity, .. } => sparsity.unwrap_or(usize::MAX),
            Self::Lasso { .. } => usize::MAX,
        }
    }
}

/// A sparse matrix in compressed rows, with a row for each signal and a column for each atom.
#[derive(Clone, Debug, PartialEq)]
pub struct Codes {
    /// Where each signal's entries start, and where the last one's end.
    pub starts: Vec<usize>,
    /// Each entry's atom, rising within a signal.
    pub atoms: Vec<u32>,
    /// Each entry's coefficient.
    pub values: Vec<f64>,
    /// The signals for which `epsilon` was out of reach, or rounding stalled the lasso.
    pub unconverged: Vec<usize>,
}

impl Codes {
    /// The atoms and coefficients of one signal.
    pub fn of(&self, signal: usize) -> impl Iterator<Item = (usize, f64)> {
        let entries = self.starts[signal]..self.starts[signal + 1];
        entries.map(|entry| (self.atoms[entry] as usize, self.values[entry]))
    }

    fn with_capacity(entries: usize) -> Self {
        Self {
            starts: vec![0],
            atoms: Vec::with_capacity(entries),
            values: Vec::with_capacity(entries),
            unconverged: Vec::new(),
        }
    }

    fn concat(parts: Vec<Self>) -> Self {
        let mut whole = Self::with_capacity(parts.iter().map(|part| part.atoms.len()).sum());
        for part in parts {
            let offset = whole.atoms.len();
            let ends = part.starts[1..].iter();
            whole.starts.extend(ends.map(|end| end + offset));
            whole.atoms.extend(part.atoms);
            whole.values.extend(part.values);
            whole.unconverged.extend(part.unconverged);
        }
        whole
    }
}

/// A dictionary with its Gram matrix, ready to code batch after batch.
pub struct Coder<'a> {
    patterns: &'a Patterns,
    atoms: Atoms,
}

impl<'a> Coder<'a> {
    /// Prepares a dictionary.
    pub fn new(dictionary: &'a Dictionary) -> Self {
        let patterns = dictionary.atoms();
        let atoms = Atoms::new(patterns, true);
        Self { patterns, atoms }
    }

    /// Leaves out the Gram matrix where these signals would not repay it.
    pub(crate) fn for_signals(patterns: &'a Patterns, signals: &Signals) -> Self {
        let atoms = Atoms::new(patterns, signals.count() >= patterns.count() / 32);
        Self { patterns, atoms }
    }

    /// Each signal's sparse coefficients.
    ///
    /// A signal that has lost its mean and has missing samples is fitted up to a constant, since
    /// its true mean is unknown.
    pub fn encode(
        &self,
        signals: &Signals,
        coding: Coding,
        monitor: &dyn Monitor,
    ) -> Result<Codes> {
        coding.check()?;
        self.patterns.ensure_fits(signals)?;
        let (len, width) = (self.atoms.signal_len, self.atoms.width);
        let most_atoms = coding.most_atoms();
        let held = CHUNK.min(signals.count());
        let workspace = || Workspace {
            pursuit: Pursuit::new(Gram::new(&self.atoms, signals.removes_means()), most_atoms),
            units: vec![0.0; held * len],
            correlations: Aligned::new(held * width),
        };
        let cost = len * width * most_atoms.min(len).min(width).max(1);
        let parts = map_chunks(signals.count(), cost, monitor, workspace, |own, range| {
            Arch::new().dispatch(Chunk {
                own,
                signals,
                range,
                coding,
            })
        })?;
        Ok(Codes::concat(parts))
    }
}

struct Workspace<'a> {
    pursuit: Pursuit<'a>,
    /// A chunk's signals, scaled to unit norm.
    units: Vec<f64>,
    correlations: Aligned,
}

struct Chunk<'a, 'b> {
    own: &'a mut Workspace<'b>,
    signals: &'a Signals<'a>,
    range: Range<usize>,
    coding: Coding,
}

impl WithSimd for Chunk<'_, '_> {
    type Output = Codes;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> Codes {
        let (pursuit, signals) = (&mut self.own.pursuit, self.signals);
        let atoms = pursuit.gram.atoms;
        let units = &mut self.own.units[..self.range.len() * atoms.signal_len];
        let mut norms = [0.0; CHUNK];
        for (slot, unit) in units.chunks_exact_mut(atoms.signal_len).enumerate() {
            signals.read(self.range.start + slot, unit);
            norms[slot] = normalize(unit);
        }
        atoms.correlate(units, &mut self.own.correlations);

        let mut codes = Codes::with_capacity(self.range.len() * 8);
        let lines = self.own.correlations.chunks_exact(atoms.width);
        for (slot, (unit, line)) in units.chunks_exact(atoms.signal_len).zip(lines).enumerate() {
            let (index, norm) = (self.range.start + slot, norms[slot]);
            pursuit.support.clear();
            pursuit.candidates.correlations.copy_from_slice(line);
            pursuit.gram.is_masked =
                signals.has_missing() && signals.read_missing(index, &mut pursuit.gram.missing);
            let converged = match self.coding {
                _ if norm == 0.0 => true,
                Coding::Greedy {
                    epsilon: Some(epsilon),
                    ..
                } if norm <= epsilon => true,
                Coding::Greedy { epsilon, .. } => {
                    let epsilon = epsilon.map(|epsilon| epsilon / norm);
                    pursuit.greedy(simd, unit, self.coding.most_atoms(), epsilon)
                }
                Coding::Lasso { lam } => pursuit.lasso(simd, lam / norm),
            };
            codes.unconverged.extend((!converged).then_some(index));
            pursuit.support.sort_unstable_by_key(|member| member.atom);
            for member in pursuit.support.iter().filter(|member| member.value != 0.0) {
                let scale = norm * atoms.inverse_norms[member.atom];
                codes.atoms.push(member.atom as u32);
                codes.values.push(member.value * scale);
            }
            codes.starts.push(codes.atoms.len());
        }
        codes
    }
}
