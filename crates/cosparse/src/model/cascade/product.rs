//! Small f32 matrix products on operands that already lie in the cache.
//!
//! A general matrix product would spend as long packing these as multiplying them. Each entry is
//! summed in index order, so the result does not depend on the register width.

use pulp::{Simd, WithSimd};

use super::aligned::{Aligned, LANES};
use crate::linalg::simd::arch;

/// A matrix whose entry (i, j) is `values[i * row_step + j * column_step]`.
#[derive(Clone, Copy)]
pub(crate) struct Strided<'a> {
    values: &'a [f32],
    row_step: usize,
    column_step: usize,
}

impl<'a> Strided<'a> {
    /// Rows that start `step` apart.
    pub fn rows(values: &'a [f32], step: usize) -> Self {
        Self {
            values,
            row_step: step,
            column_step: 1,
        }
    }

    /// Columns that start `step` apart: the transpose of [`Self::rows`].
    pub fn columns(values: &'a [f32], step: usize) -> Self {
        Self {
            values,
            row_step: 1,
            column_step: step,
        }
    }
}

/// `out = left * right` or `out += left * right`. The rows of `right` and `out` are contiguous.
pub(crate) struct Product<'a> {
    /// Rows of `left`, rows of `right`, and columns of `right`: the last a multiple of `LANES`.
    pub size: [usize; 3],
    pub left: Strided<'a>,
    /// The values, and the step between rows.
    pub right: (&'a [f32], usize),
    pub out: (&'a mut [f32], usize),
    pub add: bool,
}

impl Product<'_> {
    pub fn run(self) {
        let [rows, inner, columns] = self.size;
        assert!(rows > 0 && inner > 0 && columns.is_multiple_of(LANES));
        let last_left = (rows - 1) * self.left.row_step + (inner - 1) * self.left.column_step;
        assert!(last_left < self.left.values.len());
        assert!((inner - 1) * self.right.1 + columns <= self.right.0.len());
        arch().dispatch(self);
    }

    #[inline(always)]
    fn strips<S: Simd, const ROWS: usize, const VECTORS: usize>(&mut self, simd: S) {
        let [rows, _, columns] = self.size;
        for column in (0..columns).step_by(VECTORS * S::F32_LANES) {
            let mut row = 0;
            // Two blocks of four rows are faster than one of six and two single rows.
            while row + ROWS <= rows && (ROWS != 6 || rows - row != 8) {
                self.block::<S, ROWS, VECTORS>(simd, row, column);
                row += ROWS;
            }
            while row + 4 <= rows {
                self.block::<S, 4, VECTORS>(simd, row, column);
                row += 4;
            }
            for row in row..rows {
                self.block::<S, 1, VECTORS>(simd, row, column);
            }
        }
    }

    /// One block of the result, held in registers.
    #[inline(always)]
    fn block<S: Simd, const ROWS: usize, const VECTORS: usize>(
        &mut self,
        simd: S,
        row: usize,
        column: usize,
    ) {
        let Strided {
            values,
            row_step,
            column_step,
        } = self.left;
        let mut sums = [[simd.splat_f32s(0.0); VECTORS]; ROWS];
        for k in 0..self.size[1] {
            // SAFETY: `run` checked the last entry of `right`, and `with_simd` that strips divide its rows.
            let right = unsafe {
                self.right
                    .0
                    .as_ptr()
                    .add(k * self.right.1 + column)
                    .cast::<[S::f32s; VECTORS]>()
                    .read_unaligned()
            };
            for (i, sums) in sums.iter_mut().enumerate() {
                // SAFETY: `run` checked the last entry of `left`, and `strips` stays within its rows.
                let left = simd.splat_f32s(unsafe {
                    *values.get_unchecked((row + i) * row_step + k * column_step)
                });
                for (sum, right) in sums.iter_mut().zip(right) {
                    *sum = simd.mul_add_e_f32s(left, right, *sum);
                }
            }
        }
        for (i, sums) in sums.into_iter().enumerate() {
            let out = &mut self.out.0[(row + i) * self.out.1 + column..][..VECTORS * S::F32_LANES];
            for (out, sum) in S::as_mut_simd_f32s(out).0.iter_mut().zip(sums) {
                *out = if self.add {
                    simd.add_f32s(*out, sum)
                } else {
                    sum
                };
            }
        }
    }
}

impl WithSimd for Product<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(mut self, simd: S) {
        // Twelve running sums, two vectors of `right` and one of `left` fit the registers of AVX2.
        // AVX-512 has room for twice as many.
        let is_wide = S::F32_LANES == LANES;
        match self.size[2] / S::F32_LANES {
            vectors if is_wide && vectors.is_multiple_of(4) => self.strips::<S, 6, 4>(simd),
            vectors if is_wide && vectors.is_multiple_of(6) => self.strips::<S, 4, 6>(simd),
            7 if is_wide => self.strips::<S, 3, 7>(simd),
            vectors if vectors.is_multiple_of(2) => self.strips::<S, 6, 2>(simd),
            vectors if vectors.is_multiple_of(3) => self.strips::<S, 4, 3>(simd),
            _ => self.strips::<S, 4, 1>(simd),
        }
    }
}

/// The transpose of a row-major matrix. Zeros pad its rows to whole cache lines.
pub(crate) fn transposed(matrix: &[f32], columns: usize) -> Aligned {
    let step = (matrix.len() / columns).next_multiple_of(LANES);
    let mut out = Aligned::zeros(columns * step);
    // A few rows at a time, which stay in the cache.
    for (block, rows) in matrix.chunks(LANES * columns).enumerate() {
        for (j, column) in out.chunks_exact_mut(step).enumerate() {
            for (entry, row) in column[block * LANES..]
                .iter_mut()
                .zip(rows.chunks_exact(columns))
            {
                *entry = row[j];
            }
        }
    }
    out
}
