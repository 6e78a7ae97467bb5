//! Atoms at unit norm, laid out for their inner products with signals and with each other.
//!
//! Every product sums its samples in order. So a signal's code is the same, to the last bit, alone
//! or in a batch, and whether or not the Gram matrix has been stored yet.

use std::marker::PhantomData;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use pulp::{Arch, Simd, WithSimd};

use super::blocks::{Aligned, WAYS, add_block, block_len, blocks, blocks_mut, instructions};
use crate::Real;
use crate::model::{Patterns, normalize};
use crate::runtime::parallel;

/// The most atoms whose Gram matrix is stored: 128 MiB in double precision.
const MOST_STORED: usize = 4096;
/// One signal's lines cost about as much as this many that are stored together.
const LINES_PER_SIGNAL: usize = 32;
/// Signals that are correlated together: they share each read of the atoms, and fit the cache.
pub(super) const GROUP: usize = 24;

pub(super) struct Atoms<R> {
    pub count: usize,
    pub signal_len: usize,
    /// The length of a line that has an entry for each atom.
    pub width: usize,
    /// What every kernel on these lines must run with, since it sets the length of a block.
    pub arch: Arch,
    /// One over each atom's first norm; 0 for a zero atom.
    pub inverse_norms: Vec<f64>,
    pub largest_norm: f64,
    /// A line of each atom's penalty, relative to that of the largest.
    pub penalties: Aligned<R>,
    /// The atoms, one after another.
    units: Vec<R>,
    /// For each block of atoms, that block of each sample in turn.
    panels: Aligned<R>,
    /// A line for each atom, once enough signals have come to repay it.
    gram: OnceLock<Aligned<R>>,
    expected: AtomicUsize,
}

impl<R: Real> Atoms<R> {
    pub fn new(patterns: &Patterns) -> Self {
        let (count, signal_len) = (patterns.count(), patterns.signal_len());
        let arch = instructions::<R>(count);
        let block = arch.dispatch(BlockLen::<R>(PhantomData));
        let width = count.next_multiple_of(block);
        let (mut units, mut norms) = (Vec::with_capacity(count * signal_len), Vec::new());
        let mut unit = vec![0.0; signal_len];
        for atom in patterns.iter() {
            unit.copy_from_slice(atom);
            norms.push(normalize(&mut unit));
            units.extend(unit.iter().map(|&value| R::of(value)));
        }
        let mut panels = Aligned::new(signal_len * width);
        let size = block * signal_len;
        for (panel, units) in panels.chunks_exact_mut(size).zip(units.chunks(size)) {
            for (slot, unit) in units.chunks_exact(signal_len).enumerate() {
                for (entries, &value) in panel.chunks_exact_mut(block).zip(unit) {
                    entries[slot] = value;
                }
            }
        }
        let largest_norm = norms.iter().copied().fold(f64::MIN_POSITIVE, f64::max);
        let mut penalties = Aligned::new(width);
        penalties.fill(R::of(1.0));
        for (penalty, norm) in penalties.iter_mut().zip(&norms) {
            *penalty = R::of(largest_norm / norm).min(R::max_value());
        }
        let inverse = |&norm: &f64| if norm.is_normal() { norm.recip() } else { 0.0 };
        Self {
            count,
            signal_len,
            width,
            arch,
            inverse_norms: norms.iter().map(inverse).collect(),
            largest_norm,
            penalties,
            units,
            panels,
            gram: OnceLock::new(),
            expected: AtomicUsize::new(0),
        }
    }

    /// Counts signals that are about to be coded. The call that makes it pay stores the Gram matrix.
    pub fn expect(&self, signals: usize) {
        if self.count > MOST_STORED || self.gram.get().is_some() {
            return;
        }
        let before = self.expected.fetch_add(signals, Relaxed);
        if !(before..before + signals).contains(&(self.count / LINES_PER_SIGNAL)) {
            return;
        }
        let mut gram = Aligned::new(self.count * self.width);
        let groups = self.units.chunks(GROUP * self.signal_len);
        let groups = groups.zip(gram.chunks_mut(GROUP * self.width));
        let cost = self.count * self.panels.len() / 4;
        parallel::for_each(cost, groups, |(units, lines)| self.correlate(units, lines));
        _ = self.gram.set(gram);
    }

    #[inline(always)]
    pub fn unit(&self, atom: usize) -> &[R] {
        &self.units[atom * self.signal_len..][..self.signal_len]
    }

    /// One atom's inner products with all of them, if they are stored.
    #[inline(always)]
    pub fn stored_line(&self, atom: usize) -> Option<&[R]> {
        Some(&self.gram.get()?[atom * self.width..][..self.width])
    }

    /// Writes a line of inner products for each signal.
    #[inline(never)]
    pub fn correlate(&self, signals: &[R], lines: &mut [R]) {
        self.arch.dispatch(Correlate(self, signals, lines));
    }

    /// For each atom, `Σ weight atom[sample]` over the `(sample, weight)` in `terms`; or with
    /// `SQUARED`, of the squares of those entries.
    #[inline(always)]
    pub fn combine<S: Simd, const SQUARED: bool>(
        &self,
        simd: S,
        terms: &[(usize, R)],
        line: &mut [R],
    ) {
        let (line, len) = (blocks_mut::<R, S>(line), self.signal_len);
        let panels = blocks::<R, S>(&self.panels);
        // Two panels at once hide the latency of the multiply-add.
        for first in (0..line.len()).step_by(2) {
            let second = (first + 1).min(line.len() - 1);
            let pair = [
                &panels[first * len..][..len],
                &panels[second * len..][..len],
            ];
            let mut sums = [[R::splat(simd, R::of(0.0)); WAYS]; 2];
            for &(sample, weight) in terms {
                for (sum, panel) in sums.iter_mut().zip(pair) {
                    let mut block = panel[sample];
                    if SQUARED {
                        let zero = R::splat(simd, R::of(0.0));
                        for entry in &mut block {
                            *entry = R::fused(simd, *entry, *entry, zero);
                        }
                    }
                    add_block(simd, sum, weight, &block);
                }
            }
            (line[first], line[second]) = (sums[0], sums[1]);
        }
    }
}

struct BlockLen<R>(PhantomData<R>);

impl<R: Real> WithSimd for BlockLen<R> {
    type Output = usize;

    fn with_simd<S: Simd>(self, _: S) -> usize {
        block_len::<R, S>()
    }
}

/// A matrix product that, unlike a general one, has nothing to pack.
struct Correlate<'a, R>(&'a Atoms<R>, &'a [R], &'a mut [R]);

impl<R: Real> WithSimd for Correlate<'_, R> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self(atoms, signals, lines) = self;
        let (len, count) = (atoms.signal_len, signals.len() / atoms.signal_len);
        let (lines, across) = (blocks_mut::<R, S>(lines), atoms.width / block_len::<R, S>());
        for (index, panel) in blocks::<R, S>(&atoms.panels).chunks_exact(len).enumerate() {
            // Three signals make twelve sums, which with their operands fill sixteen registers.
            for first in (0..count).step_by(3) {
                let rows = [
                    first,
                    (first + 1).min(count - 1),
                    (first + 2).min(count - 1),
                ];
                let triples = (signals[rows[0] * len..].iter())
                    .zip(&signals[rows[1] * len..])
                    .zip(&signals[rows[2] * len..]);
                let mut sums = [[R::splat(simd, R::of(0.0)); WAYS]; 3];
                for (block, ((&a, &b), &c)) in panel.iter().zip(triples) {
                    let weights = [R::splat(simd, a), R::splat(simd, b), R::splat(simd, c)];
                    for (way, &entry) in block.iter().enumerate() {
                        for (sum, weight) in sums.iter_mut().zip(weights) {
                            sum[way] = R::fused(simd, weight, entry, sum[way]);
                        }
                    }
                }
                for (row, sum) in rows.into_iter().zip(sums) {
                    lines[row * across + index] = sum;
                }
            }
        }
    }
}
