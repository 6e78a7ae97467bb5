//! Weighted sums of shifted slices: the inner loop of wavelets and convolutions.

use pulp::{Simd, WithSimd};

use crate::Real;
use crate::linalg::simd::arch;

/// `outs[k][i] = Σₜ taps[t][k] source[offsets[t] + i]`, for outputs of equal length.
#[inline(never)]
pub fn filter<R: Real, const K: usize>(
    outs: [&mut [R]; K],
    source: &[R],
    offsets: &[usize],
    taps: &[[R; K]],
) {
    arch().dispatch(Filter {
        outs,
        source,
        offsets,
        taps,
    });
}

struct Filter<'a, R, const K: usize> {
    outs: [&'a mut [R]; K],
    source: &'a [R],
    offsets: &'a [usize],
    taps: &'a [[R; K]],
}

impl<R: Real, const K: usize> WithSimd for Filter<'_, R, K> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(mut self, simd: S) {
        // Eight independent sums hide the latency of the multiply-add.
        let done = K == 1 && self.sweep::<S, 8>(simd)
            || self.sweep::<S, 4>(simd)
            || self.sweep::<S, 1>(simd);
        if !done {
            self.sweep::<_, 1>(pulp::Scalar);
        }
    }
}

impl<R: Real, const K: usize> Filter<'_, R, K> {
    /// Fills the outputs `WIDTH` registers at a time, if they are that long.
    #[inline(always)]
    fn sweep<S: Simd, const WIDTH: usize>(&mut self, simd: S) -> bool {
        let block = WIDTH * size_of::<R::Register<S>>() / size_of::<R>();
        let Some(last) = self.outs[0].len().checked_sub(block) else {
            return false;
        };
        for start in (0..last + block).step_by(block) {
            // The last block overlaps the one before, which spares a scalar tail.
            let start = start.min(last);
            let source = &self.source[start..];
            let mut sums = [[R::splat(simd, R::of(0.0)); WIDTH]; K];
            for (&offset, taps) in self.offsets.iter().zip(self.taps) {
                let values = R::registers::<S>(&source[offset..][..block]).0;
                for (sums, &tap) in sums.iter_mut().zip(taps) {
                    let tap = R::splat(simd, tap);
                    for (sum, &value) in sums.iter_mut().zip(values) {
                        *sum = R::fused(simd, tap, value, *sum);
                    }
                }
            }
            for (out, sums) in self.outs.iter_mut().zip(sums) {
                R::registers_mut::<S>(&mut out[start..][..block])
                    .0
                    .copy_from_slice(&sums);
            }
        }
        true
    }
}
