//! What is read from a dense matrix's columns, in either memory order: norms, copies, products.

use crate::linalg::factor::lower_gram;
use crate::linalg::vector::{add_scaled, norm};
use crate::linalg::{Mat, MatRef, matrix, parallel, vectorized};
use crate::{Monitor, Progress, Scalar};

/// Copies some columns, each times its factor, to `out`.
pub(super) fn copy<T: Scalar, U: Scalar>(
    a: MatRef<'_, T>,
    columns: &[(usize, f64)],
    out: &mut [&mut [U]],
) {
    let rows = a.nrows();
    let entry = |value: T, factor: f64| value.cast::<T::Wide>().scaled(factor).cast::<U>();
    vectorized(
        #[inline(always)]
        || {
            if matrix::is_column_major(a) {
                for (out, &(j, factor)) in out.iter_mut().zip(columns) {
                    for (out, &value) in out.iter_mut().zip(matrix::column(a, j)) {
                        *out = entry(value, factor);
                    }
                }
                return;
            }
            // Eight rows at a time keep as many reads in flight, and fill a register.
            for first in (0..rows).step_by(8) {
                let band: [&[T]; 8] = std::array::from_fn(|i| {
                    matrix::column(a.transpose(), (first + i).min(rows - 1))
                });
                for (out, &(j, factor)) in out.iter_mut().zip(columns) {
                    match out[first..rows].first_chunk_mut::<8>() {
                        Some(line) => (0..8).for_each(|i| line[i] = entry(band[i][j], factor)),
                        None => {
                            (first..rows).for_each(|i| out[i] = entry(band[i - first][j], factor))
                        }
                    }
                }
            }
        },
    );
}

/// The norm of each column.
pub(super) fn norms<T: Scalar>(a: MatRef<'_, T>) -> Vec<f64> {
    let (rows, cols) = a.shape();
    if matrix::is_column_major(a) {
        let mut norms = vec![0.0; cols];
        let width = cols.div_ceil(8);
        parallel::for_each(
            rows * cols,
            norms.chunks_mut(width).enumerate(),
            |(part, norms)| {
                (0..norms.len()).for_each(|j| norms[j] = norm(matrix::column(a, part * width + j)));
            },
        );
        return norms;
    }
    // Whole rows are read fastest.
    let parts = if rows * cols < 1 << 17 {
        1
    } else {
        (rows / 16).clamp(1, 4)
    };
    let mut sums = parallel::map(rows * cols, parts, |part| {
        let (first, end) = (part * rows / parts, (part + 1) * rows / parts);
        sum_squares(a.subrows(first, end - first))
    });
    let mut norms = sums.swap_remove(0);
    sums.iter()
        .for_each(|sums| add_scaled(&mut norms, 1.0, sums));
    norms.iter_mut().for_each(|sum| *sum = sum.sqrt());
    // Squares leave the range of f64 long before the entries do.
    if !(1e-100..1e100).contains(&norms.iter().copied().fold(0.0, f64::max)) {
        (0..cols).for_each(|j| norms[j] = norm(&a.col(j).iter().copied().collect::<Vec<T>>()));
    }
    norms
}

fn sum_squares<T: Scalar>(a: MatRef<'_, T>) -> Vec<f64> {
    let mut sums = vec![0.0; a.ncols()];
    let square = |value: T| value.cast::<T::Wide>().modulus_sq();
    let row = |i| &matrix::column(a.transpose(), i)[..a.ncols()];
    vectorized(
        #[inline(always)]
        || {
            let whole = a.nrows() / 4 * 4;
            for i in (0..whole).step_by(4) {
                let entries = row(i)
                    .iter()
                    .zip(row(i + 1))
                    .zip(row(i + 2))
                    .zip(row(i + 3));
                for (sum, (((&p, &q), &r), &s)) in sums.iter_mut().zip(entries) {
                    *sum += square(p) + square(q) + square(r) + square(s);
                }
            }
            for i in whole..a.nrows() {
                sums.iter_mut()
                    .zip(row(i))
                    .for_each(|(sum, &value)| *sum += square(value));
            }
        },
    );
    sums
}

/// The lower triangle of `BᴴB`, where `B` is some columns, each times its factor, and then `last`.
/// `None` if the monitor cancels.
pub(super) fn gram<T: Scalar>(
    a: MatRef<'_, T>,
    columns: &[(usize, f64)],
    last: &[T::Wide],
    monitor: &dyn Monitor,
) -> Option<Mat<T::Wide>> {
    const PARTS: usize = 4;
    const BAND: usize = 256;
    let (rows, size) = (a.nrows(), columns.len() + 1);
    let bands = rows.div_ceil(BAND);
    let sum_part = |part: usize| {
        let mut sum = Mat::<T::Wide>::zeros(size, size);
        let mut entries = vec![T::Wide::default(); BAND * size];
        for band in part * bands / PARTS..(part + 1) * bands / PARTS {
            let (first, error) = (band * BAND, None);
            let count = BAND.min(rows - first);
            monitor
                .proceed(Progress {
                    iteration: band,
                    limit: bands,
                    error,
                })
                .then_some(())?;
            let mut out: Vec<_> = entries.chunks_mut(count).take(size).collect();
            copy(a.subrows(first, count), columns, &mut out);
            out[size - 1].copy_from_slice(&last[first..][..count]);
            // Transposed, it gives the conjugate of the product.
            let term = lower_gram(MatRef::from_row_major_slice(
                &entries[..size * count],
                size,
                count,
            ));
            for j in 0..size {
                add_scaled(
                    &mut sum.col_as_slice_mut(j)[j..],
                    Scalar::of(1.0),
                    &term.col_as_slice(j)[j..],
                );
            }
        }
        Some(sum)
    };
    let poll = || {
        _ = monitor.proceed(Progress {
            iteration: bands - 1,
            limit: bands,
            error: None,
        })
    };
    let parts = parallel::map_while_polling(rows * size * size, PARTS, sum_part, &poll);
    let parts: Vec<_> = parts.into_iter().collect::<Option<_>>()?;
    Some(Mat::from_fn(size, size, |i, j| {
        parts.iter().map(|part| part[(i, j)].conjugate()).sum()
    }))
}
