//! A sparse matrix times many vectors, whose entries lie side by side.

use std::ops::Range;

use pulp::{Simd, WithSimd};

use crate::Scalar;
use crate::linalg::simd::arch;
use crate::linalg::vector::{add_combination_with, add_scaled};
use crate::operator::SparseColumns;
use crate::runtime::parallel;

/// Threads share the adjoint's columns in this many runs.
const RUNS: usize = 32;
/// A matrix with so many times more columns than rows is multiplied in partial sums.
const WIDE: usize = 32;
/// The least mean length of a column for each thread that takes some of its rows.
const SEARCHED: usize = 4;

impl<T: Scalar> SparseColumns<'_, T> {
    /// `out = A X`, for row-major matrices with a column for each signal.
    pub fn multiply(&self, x: &[T], out: &mut [T]) {
        let count = self.starts.len() - 1;
        let width = x.len() / count;
        if out.len() * WIDE <= x.len() {
            return self.multiply_wide(x, out);
        }
        // Each sum keeps its order however the rows are shared, so this may count the threads.
        let shares = (self.rows.len() / (SEARCHED * count)).clamp(1, parallel::thread_count());
        let rows = (out.len() / width).div_ceil(shares);
        let shares = out.chunks_mut(rows * width).enumerate();
        parallel::for_each(self.rows.len() * width, shares, |(index, out)| {
            let rows = index * rows..index * rows + out.len() / width;
            arch().dispatch(Scatter(*self, rows, x, out));
        });
    }

    /// [`SparseColumns::multiply`] where `out` is so small that each run of columns can have its own.
    fn multiply_wide(&self, x: &[T], out: &mut [T]) {
        let (count, len) = (self.starts.len() - 1, out.len());
        let width = x.len() / count;
        let cost = self.rows.len() * width;
        let parts = parallel::partial_sums(cost, len);
        let sums = parallel::map(cost, parts, |part| {
            let (first, end) = (part * count / parts, (part + 1) * count / parts);
            let (starts, x) = (&self.starts[first..=end], &x[first * width..end * width]);
            let mut sum = vec![T::zero(); len];
            arch().dispatch(Scatter(
                Self { starts, ..*self },
                0..len / width,
                x,
                &mut sum,
            ));
            sum
        });
        out.fill(T::zero());
        sums.iter().for_each(|sum| add_scaled(out, T::one(), sum));
    }

    /// `out = Aᴴ Y`, for row-major matrices with a column for each signal.
    pub fn multiply_adjoint(&self, y: &[T], out: &mut [T]) {
        let count = self.starts.len() - 1;
        let (width, run) = (out.len() / count, count.div_ceil(RUNS));
        let runs = out.chunks_mut(run * width).enumerate();
        parallel::for_each(self.rows.len() * width, runs, |(index, out)| {
            let columns = index * run..index * run + out.len() / width;
            arch().dispatch(Gather(*self, columns, y, out));
        });
    }
}

/// Some rows of the product.
struct Scatter<'a, T>(SparseColumns<'a, T>, Range<usize>, &'a [T], &'a mut [T]);

impl<T: Scalar> WithSimd for Scatter<'_, T> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self(matrix, own, x, out) = self;
        let width = out.len() / own.len();
        out.fill(T::zero());
        for (j, x) in x.chunks_exact(width).enumerate() {
            let (rows, values) = matrix.column(j);
            let before = |end| rows.iter().filter(|&&row| (row as usize) < end).count();
            let inside = before(own.start)..before(own.end);
            for (&row, &value) in rows[inside.clone()].iter().zip(&values[inside]) {
                let sums = &mut out[(row as usize - own.start) * width..][..width];
                add_combination_with(simd, sums, [value], [x]);
            }
        }
    }
}

/// Some rows of the adjoint's product.
struct Gather<'a, T>(SparseColumns<'a, T>, Range<usize>, &'a [T], &'a mut [T]);

impl<T: Scalar> WithSimd for Gather<'_, T> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self(matrix, own, y, out) = self;
        let width = out.len() / own.len();
        out.fill(T::zero());
        for (j, sums) in own.zip(out.chunks_exact_mut(width)) {
            let (rows, values) = matrix.column(j);
            for (&row, value) in rows.iter().zip(values) {
                let y = &y[row as usize * width..][..width];
                add_combination_with(simd, sums, [value.conjugate()], [y]);
            }
        }
    }
}
