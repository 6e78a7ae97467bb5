//! What is read from a dense matrix's columns, in either memory order: norms, copies, products.

use crate::linalg::factor::add_lower_gram;
use crate::linalg::vector::{add_scaled, dot, norm};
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

/// The norm of each column and, unless `y` is empty, `Aᴴ y` from the same reading of the matrix.
pub(super) fn norms_and_product<T: Scalar>(a: MatRef<'_, T>, y: &[T]) -> (Vec<f64>, Vec<T>) {
    let (rows, cols) = a.shape();
    if matrix::is_column_major(a) {
        let mut pairs = vec![(0.0, T::zero()); cols];
        let width = cols.div_ceil(8);
        let shares = pairs.chunks_mut(width).enumerate();
        parallel::for_each(rows * cols, shares, |(part, pairs)| {
            for (j, pair) in pairs.iter_mut().enumerate() {
                let column = matrix::column(a, part * width + j);
                *pair = (norm(column), dot(&column[..y.len()], y));
            }
        });
        return pairs.into_iter().unzip();
    }
    // Whole rows are read fastest.
    let parts = if rows * cols < 1 << 17 {
        1
    } else {
        (rows / 16).clamp(1, 4)
    };
    let mut sums = parallel::map(rows * cols, parts, |part| {
        let (first, end) = (part * rows / parts, (part + 1) * rows / parts);
        let y = y.get(first..end).unwrap_or_default();
        sum_rows(a.subrows(first, end - first), y)
    });
    let (mut norms, mut product) = sums.swap_remove(0);
    for (squares, terms) in &sums {
        add_scaled(&mut norms, 1.0, squares);
        add_scaled(&mut product, T::one(), terms);
    }
    norms.iter_mut().for_each(|sum| *sum = sum.sqrt());
    product.iter_mut().for_each(|sum| *sum = sum.conjugate());
    // Squares leave the range of f64 long before the entries do.
    if !(1e-100..1e100).contains(&norms.iter().copied().fold(0.0, f64::max)) {
        (0..cols).for_each(|j| norms[j] = norm(&a.col(j).iter().copied().collect::<Vec<T>>()));
    }
    (norms, product)
}

/// The sum of the rows' squares and, unless `y` is empty, that of the rows times `conj(y)`.
fn sum_rows<T: Scalar>(a: MatRef<'_, T>, y: &[T]) -> (Vec<f64>, Vec<T>) {
    let mut squares = vec![0.0; a.ncols()];
    let mut product = vec![T::zero(); if y.is_empty() { 0 } else { a.ncols() }];
    let square = |value: T| value.cast::<T::Wide>().modulus_sq();
    let row = |i| &matrix::column(a.transpose(), i)[..a.ncols()];
    let factor = |i: usize| y.get(i).map_or(T::zero(), |y| y.conjugate());
    vectorized(
        #[inline(always)]
        || {
            let whole = a.nrows() / 4 * 4;
            for i in (0..whole).step_by(4) {
                let entries =
                    (row(i).iter().zip(row(i + 1))).zip(row(i + 2).iter().zip(row(i + 3)));
                let entries = entries.map(|((&p, &q), (&r, &s))| [p, q, r, s]);
                let squared = |[p, q, r, s]: [T; 4]| square(p) + square(q) + square(r) + square(s);
                if y.is_empty() {
                    for (sum, four) in squares.iter_mut().zip(entries) {
                        *sum += squared(four);
                    }
                    continue;
                }
                let y = [i, i + 1, i + 2, i + 3].map(factor);
                for ((sum, term), four) in squares.iter_mut().zip(&mut product).zip(entries) {
                    *sum += squared(four);
                    *term += y[0] * four[0] + y[1] * four[1] + y[2] * four[2] + y[3] * four[3];
                }
            }
            for i in whole..a.nrows() {
                for (sum, &value) in squares.iter_mut().zip(row(i)) {
                    *sum += square(value);
                }
                for (term, &value) in product.iter_mut().zip(row(i)) {
                    *term += factor(i) * value;
                }
            }
        },
    );
    (squares, product)
}

/// The lower triangle of `BᴴB`, where `B` is some columns, each times its factor, and then `last`.
/// `None` if the monitor cancels.
pub(super) fn gram<T: Scalar>(
    a: MatRef<'_, T>,
    columns: &[(usize, f64)],
    last: &[T::Wide],
    monitor: &dyn Monitor,
) -> Option<Mat<T::Wide>> {
    const MOST_PARTS: usize = 4;
    const BAND: usize = 256;
    let (rows, size) = (a.nrows(), columns.len() + 1);
    let bands = rows.div_ceil(BAND);
    let parts = (bands / 8).clamp(1, MOST_PARTS / 2) * 2;
    let sum_part = |part: usize| {
        let mut sum = Mat::<T::Wide>::zeros(size, size);
        let mut entries = vec![T::Wide::default(); BAND * size];
        for band in part * bands / parts..(part + 1) * bands / parts {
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
            let band = MatRef::from_row_major_slice(&entries[..size * count], size, count);
            add_lower_gram(sum.as_mut(), band);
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
    let parts = parallel::map_while_polling(rows * size * size, parts, sum_part, &poll);
    let mut parts: Vec<_> = parts.into_iter().collect::<Option<_>>()?;
    let mut sum = parts.swap_remove(0);
    for j in 0..size {
        let column = &mut sum.col_as_slice_mut(j)[j..];
        for part in &parts {
            add_scaled(column, Scalar::of(1.0), &part.col_as_slice(j)[j..]);
        }
        column.iter_mut().for_each(|sum| *sum = sum.conjugate());
    }
    Some(sum)
}
