//! Sparse codes for many small signals in one dictionary.

mod atoms;
mod blocks;
mod candidates;
mod codes;
mod factor;
mod gram;
mod precision;
mod pursuit;
mod worker;

use std::ops::Range;
use std::sync::OnceLock;

use self::atoms::Atoms;
pub use self::codes::Codes;
use self::worker::Worker;
use super::chunks::map_chunks;
use super::{Patterns, Signals};
use crate::error::{ensure, ensure_nonnegative};
use crate::operator::kernel::made_once;
use crate::{Monitor, Real, Result};

/// Single precision counts this many atoms exactly, padding included.
const MOST_SINGLE_ATOMS: usize = 1 << 23;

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

/// What coding has worked out about some atoms, in each precision that it has needed.
#[derive(Default)]
pub(crate) struct Prepared {
    single: OnceLock<Atoms<f32>>,
    double: OnceLock<Atoms<f64>>,
}

/// Readies atoms for `count` more signals.
fn prepare<'a, R: Real>(
    place: &'a OnceLock<Atoms<R>>,
    patterns: &Patterns,
    count: usize,
) -> &'a Atoms<R> {
    let atoms = made_once(place, || Atoms::new(patterns));
    atoms.expect(count);
    atoms
}

/// Atoms that are ready to code signals in one way.
#[derive(Clone, Copy)]
pub(crate) struct Coder<'a> {
    patterns: &'a Patterns,
    prepared: &'a Prepared,
    coding: Coding,
    /// Whether the codes must not be negative.
    pub nonnegative: bool,
    single: Option<&'a Atoms<f32>>,
}

/// What one thread keeps between its calls of a [`Coder`].
#[derive(Default)]
pub(crate) struct Workers<'a> {
    single: Option<Worker<'a, f32>>,
    double: Option<Worker<'a, f64>>,
}

impl<'a> Coder<'a> {
    /// For `count` signals, which with `is_single` are tried in single precision first.
    pub fn new(
        patterns: &'a Patterns,
        prepared: &'a Prepared,
        coding: Coding,
        count: usize,
        is_single: bool,
    ) -> Result<Self> {
        coding.check()?;
        let is_single = is_single && patterns.count() <= MOST_SINGLE_ATOMS;
        if !is_single {
            prepare(&prepared.double, patterns, count);
        }
        Ok(Self {
            patterns,
            prepared,
            coding,
            nonnegative: false,
            single: is_single.then(|| prepare(&prepared.single, patterns, count)),
        })
    }

    /// The most multiply-adds that one signal takes, roughly.
    pub fn cost(&self) -> usize {
        let (count, len) = (self.patterns.count(), self.patterns.signal_len());
        (count * len).saturating_mul(self.coding.most_atoms().min(count).min(len).max(1))
    }

    /// The codes of all the signals, on every thread.
    pub fn encode(&self, signals: &Signals, monitor: &dyn Monitor) -> Result<Codes> {
        let some = |workers: &mut _, range| self.encode_some(workers, signals, range);
        let parts = map_chunks(
            signals.count(),
            self.cost(),
            monitor,
            Workers::default,
            some,
        )?;
        Ok(Codes::concat(parts))
    }

    /// The codes of some signals, on this thread.
    pub fn encode_some(
        &self,
        workers: &mut Workers<'a>,
        signals: &Signals,
        range: Range<usize>,
    ) -> Codes {
        let (first, indices) = (range.start, range.collect::<Vec<_>>());
        let mut in_double = |indices: &[usize]| {
            let atoms = prepare(&self.prepared.double, self.patterns, indices.len());
            let new = || Worker::new(atoms, self.coding, self.nonnegative);
            (workers.double.get_or_insert_with(new)).encode(signals, indices)
        };
        let Some(atoms) = self.single else {
            return in_double(&indices);
        };
        let new = || Worker::new(atoms, self.coding, self.nonnegative);
        let codes = (workers.single.get_or_insert_with(new)).encode(signals, &indices);
        if codes.unconverged.is_empty() {
            return codes;
        }
        let redone = in_double(&codes.unconverged);
        codes.mended(first, redone)
    }
}
