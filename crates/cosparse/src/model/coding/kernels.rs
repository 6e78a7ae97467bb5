//! Passes over one number for each atom. Lines are padded and aligned, so no pass has a tail.

use std::ops::{Deref, DerefMut};

use pulp::Simd;

/// Lines are a multiple of this long: eight of the widest registers.
pub(super) const PADDING: usize = 64;
/// Registers that hold sums at once, which hides the latency of the multiply-add.
const SUMS: usize = 8;

/// Zeros, from the start of a cache line.
pub(super) struct Aligned {
    memory: Vec<f64>,
    start: usize,
}

impl Aligned {
    pub fn new(len: usize) -> Self {
        let mut memory = vec![0.0; len + 8];
        let start = memory.as_ptr().align_offset(64).min(8);
        memory.truncate(start + len);
        Self { memory, start }
    }
}

impl Deref for Aligned {
    type Target = [f64];
    #[inline(always)]
    fn deref(&self) -> &[f64] {
        &self.memory[self.start..]
    }
}

impl DerefMut for Aligned {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [f64] {
        &mut self.memory[self.start..]
    }
}

/// `out = factor start + Σ weight lines[i]` over the `(i, weight)` in `terms`.
///
/// The lines lie one after another, each as long as `out`.
#[inline(always)]
pub(super) fn combine<S: Simd>(
    simd: S,
    out: &mut [f64],
    (factor, start): (f64, &[f64]),
    lines: &[f64],
    terms: &[(usize, f64)],
) {
    let (out, _) = S::as_mut_simd_f64s(out).0.as_chunks_mut::<SUMS>();
    let (start, _) = S::as_simd_f64s(start).0.as_chunks::<SUMS>();
    let (lines, _) = S::as_simd_f64s(lines).0.as_chunks::<SUMS>();
    let (groups, factor) = (out.len(), simd.splat_f64s(factor));
    for (group, (out, start)) in out.iter_mut().zip(start).enumerate() {
        let mut sums = *start;
        for sum in &mut sums {
            *sum = simd.mul_f64s(factor, *sum);
        }
        for &(line, weight) in terms {
            let weight = simd.splat_f64s(weight);
            for (sum, &entry) in sums.iter_mut().zip(&lines[line * groups + group]) {
                *sum = simd.mul_add_e_f64s(weight, entry, *sum);
            }
        }
        *out = sums;
    }
}

/// A Givens rotation: `(a, b) = (cos a + sin b, cos b - sin a)`.
#[inline(always)]
pub(super) fn rotate<S: Simd>(simd: S, a: &mut [f64], b: &mut [f64], cos: f64, sin: f64) {
    let (cos, sin) = (simd.splat_f64s(cos), simd.splat_f64s(sin));
    let (a, b) = (S::as_mut_simd_f64s(a).0, S::as_mut_simd_f64s(b).0);
    for (a, b) in a.iter_mut().zip(b) {
        (*a, *b) = (
            simd.mul_add_e_f64s(sin, *b, simd.mul_f64s(cos, *a)),
            simd.negate_mul_add_e_f64s(sin, *a, simd.mul_f64s(cos, *b)),
        );
    }
}

/// What decides which atom enters next.
pub(super) struct Candidates {
    /// Each atom's inner product with the residual.
    pub correlations: Aligned,
    /// Each atom's squared norm outside the support's span.
    pub room: Aligned,
    /// The correlation that an atom needs to enter; infinite for those that may not.
    pub thresholds: Aligned,
    /// The least room with which an atom is credited.
    pub floor: f64,
}

/// `correlations += step line` and `room += sign line²`. Returns the atom that then has the
/// largest `(|correlation| - threshold)₊² / room`, unless that is zero.
///
/// One pass does both, since the update is free while the divisions take their time.
#[inline(always)]
pub(super) fn shift<S: Simd>(
    simd: S,
    candidates: &mut Candidates,
    line: &[f64],
    step: f64,
    sign: f64,
) -> Option<usize> {
    let (zero, one) = (simd.splat_f64s(0.0), simd.splat_f64s(1.0));
    let (step, sign) = (simd.splat_f64s(step), simd.splat_f64s(sign));
    let floor = simd.splat_f64s(candidates.floor);
    let (mut best, mut best_at, mut at) = (zero, zero, zero);
    let correlations = S::as_mut_simd_f64s(&mut candidates.correlations)
        .0
        .iter_mut();
    let changing = correlations.zip(S::as_mut_simd_f64s(&mut candidates.room).0);
    let fixed = (S::as_simd_f64s(line).0.iter()).zip(S::as_simd_f64s(&candidates.thresholds).0);
    for ((correlation, room), (&entry, &threshold)) in changing.zip(fixed) {
        *correlation = simd.mul_add_e_f64s(step, entry, *correlation);
        *room = simd.mul_add_e_f64s(simd.mul_f64s(sign, entry), entry, *room);
        let excess = simd.sub_f64s(simd.abs_f64s(*correlation), threshold);
        let excess = simd.max_f64s(excess, zero);
        let gain = simd.div_f64s(simd.mul_f64s(excess, excess), simd.max_f64s(*room, floor));
        best_at = simd.select_f64s(simd.greater_than_f64s(gain, best), at, best_at);
        best = simd.max_f64s(best, gain);
        at = simd.add_f64s(at, one);
    }
    let gains: &[f64] = bytemuck::cast_slice(std::slice::from_ref(&best));
    let registers: &[f64] = bytemuck::cast_slice(std::slice::from_ref(&best_at));
    let mut lane = 0;
    for other in 1..gains.len() {
        lane = if gains[other] > gains[lane] {
            other
        } else {
            lane
        };
    }
    (gains[lane] > 0.0).then(|| registers[lane] as usize * gains.len() + lane)
}
