//! A mini-batch of signals, coded in the current atoms. Single precision is plenty for a gradient.

use pulp::{Simd, WithSimd};

use crate::learn::training_set::{Member, read_direction};
use crate::linalg::simd::arch;
use crate::linalg::vector::{add_combination_with, cast};
use crate::model::chunks::map_chunks;
use crate::model::{Coder, Codes, Coding, Grid, Patterns, Prepared, Signals, Workers, restrict};
use crate::{Monitor, Result};

/// Some of a batch's signals, which one thread codes.
struct Part {
    codes: Codes,
    /// One after another, in units of the signals' mean norm.
    residuals: Vec<f32>,
    /// The share of each signal's samples that are known.
    known: Vec<f64>,
}

pub(super) struct Batch {
    parts: Vec<Part>,
    signal_len: usize,
}

impl Batch {
    pub fn new(
        signals: &Signals,
        members: &[Member],
        atoms: &Patterns,
        (lam, nonnegative): (f64, bool),
        monitor: &dyn Monitor,
    ) -> Result<Self> {
        let (prepared, narrow) = (Prepared::default(), cast::<f64, f32>(atoms.values()));
        let mut coder = Coder::new(atoms, &prepared, Coding::Lasso { lam }, members.len(), true)?;
        coder.nonnegative = nonnegative;
        let (count, cost) = (members.len(), coder.cost());
        let parts = map_chunks(count, cost, monitor, Workers::default, |workers, range| {
            let code = |table: &Signals| coder.encode_some(workers, table, 0..table.count());
            Part::new(signals, &members[range], &narrow, code)
        })?;
        Ok(Self {
            parts: parts.into_iter().collect::<Result<_>>()?,
            signal_len: signals.signal_len(),
        })
    }

    pub fn residuals(&self) -> impl Iterator<Item = &[f32]> {
        let parts = self.parts.iter();
        parts.flat_map(|part| part.residuals.chunks_exact(self.signal_len))
    }

    /// For each of `count` atoms, the objective's downhill slope, and its curvature: the sum of the
    /// atom's squared coefficients.
    pub fn slopes_and_energies(&self, count: usize) -> (Vec<f32>, Vec<f64>) {
        arch().dispatch(Slopes(self, count))
    }
}

impl Part {
    fn new(
        signals: &Signals,
        members: &[Member],
        atoms: &[f32],
        code: impl FnOnce(&Signals) -> Codes,
    ) -> Result<Self> {
        let (len, has_missing) = (signals.signal_len(), signals.has_missing());
        let (mut samples, mut scratch) = (vec![0.0; members.len() * len], vec![0.0; len]);
        let mut missing = vec![false; if has_missing { samples.len() } else { 0 }];
        for (member, signal) in members.iter().zip(samples.chunks_exact_mut(len)) {
            read_direction(signals, member.index, &mut scratch, signal);
            signal.iter_mut().for_each(|value| *value *= member.size);
        }
        for (member, missing) in members.iter().zip(missing.chunks_exact_mut(len)) {
            signals.read_missing(member.index, missing);
        }
        let table = Grid::new(&samples[..], &[members.len(), len]).with_missing(&missing);
        let recentres = signals.removes_means() && has_missing;
        let codes = code(&Signals::rows(table)?.remove_means(recentres));
        arch().dispatch(Subtract(&codes, atoms, &mut samples));

        let mut known = vec![1.0; members.len()];
        let holed = samples.chunks_exact_mut(len).zip(missing.chunks_exact(len));
        for ((residual, missing), known) in holed.zip(&mut known) {
            let mut wide = cast(residual);
            restrict(&mut wide, missing, recentres);
            residual.copy_from_slice(&cast(&wide));
            *known -= missing.iter().filter(|&&flag| flag).count() as f64 / len as f64;
        }
        Ok(Self {
            codes,
            residuals: samples,
            known,
        })
    }
}

/// Takes each code's atoms away from its signal.
struct Subtract<'a>(&'a Codes, &'a [f32], &'a mut [f32]);

impl WithSimd for Subtract<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self(codes, atoms, samples) = self;
        let len = samples.len() / (codes.starts.len() - 1);
        for (signal, residual) in samples.chunks_exact_mut(len).enumerate() {
            for (atom, value) in codes.of(signal) {
                let atom = &atoms[atom * len..][..len];
                add_combination_with(simd, residual, [-value as f32], [atom]);
            }
        }
    }
}

struct Slopes<'a>(&'a Batch, usize);

impl WithSimd for Slopes<'_> {
    type Output = (Vec<f32>, Vec<f64>);

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> Self::Output {
        let (Self(batch, count), len) = (&self, self.0.signal_len);
        let (mut slopes, mut energies) = (vec![0.0; count * len], vec![0.0; *count]);
        for part in &batch.parts {
            for (signal, residual) in part.residuals.chunks_exact(len).enumerate() {
                for (atom, value) in part.codes.of(signal) {
                    let slope = &mut slopes[atom * len..][..len];
                    add_combination_with(simd, slope, [value as f32], [residual]);
                    energies[atom] += part.known[signal] * value * value;
                }
            }
        }
        (slopes, energies)
    }
}
