//! What is read from a dense matrix's columns, in either memory order: norms, copies, products.

use crate::linalg::factor::add_lower_gram;
use crate::linalg::vector::{add_scaled, dot, norm};
use crate::linalg::{Mat, MatRef, matrix, vectorized};
use crate::runtime::{check, parallel, try_map};
use crate::{Monitor, Scalar};

/// The rows that are read side by side.
const GROUP: usize = 8;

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
            if let ([out], &[(j, factor)]) = (&mut *out, columns) {
                let values = a.col(j).iter();
                return (out.iter_mut().zip(values)).for_each(|(out, &x)| *out = entry(x, factor));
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
        let width = (1usize << 15).div_ceil(rows.max(1));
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
    let parts = parallel::partial_sums(rows * cols, 2 * cols)
        .min(rows.div_ceil(16))
        .max(1);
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
    let whole = a.nrows() / GROUP * GROUP;
    for first in (0..whole).step_by(GROUP) {
        add_rows::<T, GROUP>(a, first, y, &mut squares, &mut product);
    }
    for first in whole..a.nrows() {
        add_rows::<T, 1>(a, first, y, &mut squares, &mut product);
    }
    (squares, product)
}

/// Adds `K` rows, from the `first` on, to the sums of [`sum_rows`].
fn add_rows<T: Scalar, const K: usize>(
    a: MatRef<'_, T>,
    first: usize,
    y: &[T],
    squares: &mut [f64],
    product: &mut [T],
) {
    const LANES: usize = 8;
    let rows: [&[T]; K] = std::array::from_fn(|k| matrix::column(a.transpose(), first + k));
    let factors: [T; K] =
        std::array::from_fn(|k| y.get(first + k).map_or(T::zero(), |y| y.conjugate()));
    vectorized(
        #[inline(always)]
        move || {
            let whole = squares.len() / LANES * LANES;
            for start in (0..whole).step_by(LANES) {
                add_block::<T, K, LANES>(rows, factors, start, squares, product);
            }
            for start in whole..squares.len() {
                add_block::<T, K, 1>(rows, factors, start, squares, product);
            }
        },
    );
}

#[inline(always)]
fn add_block<T: Scalar, const K: usize, const N: usize>(
    rows: [&[T]; K],
    factors: [T; K],
    start: usize,
    squares: &mut [f64],
    product: &mut [T],
) {
    let (mut sizes, mut terms) = ([0.0; N], [T::zero(); N]);
    for k in 0..K {
        let entries = &rows[k][start..][..N];
        for i in 0..N {
            sizes[i] += entries[i].cast::<T::Wide>().modulus_sq();
            terms[i] += factors[k] * entries[i];
        }
    }
    let squares = &mut squares[start..][..N];
    (0..N).for_each(|i| squares[i] += sizes[i]);
    if let Some(product) = product.get_mut(start..start + N) {
        (0..N).for_each(|i| product[i] += terms[i]);
    }
}

/// Some columns, each times its factor, and then `last`, in the matrix's own memory order.
fn copy_band<'a, T: Scalar>(
    a: MatRef<'_, T>,
    columns: &[(usize, f64)],
    last: &[T::Wide],
    room: &'a mut [T::Wide],
) -> MatRef<'a, T::Wide> {
    let (rows, size) = (a.nrows(), columns.len() + 1);
    if matrix::is_column_major(a) {
        let mut out: Vec<_> = room.chunks_mut(rows).collect();
        copy(a, columns, &mut out);
        out[size - 1].copy_from_slice(last);
        return MatRef::from_column_major_slice(room, rows, size);
    }

    for (i, out) in room.chunks_exact_mut(size).enumerate() {
        let row = matrix::column(a.transpose(), i);
        for (out, &(j, factor)) in out.iter_mut().zip(columns) {
            *out = row[j].cast::<T::Wide>().scaled(factor);
        }
        out[size - 1] = last[i];
    }
    MatRef::from_row_major_slice(room, rows, size)
}

/// The lower triangle of `BᴴB`, where `B` is some columns, each times its factor, and then `last`.
/// `None` if the monitor cancels.
pub(super) fn gram<T: Scalar>(
    a: MatRef<'_, T>,
    columns: &[(usize, f64)],
    last: &[T::Wide],
    monitor: &dyn Monitor,
) -> Option<Mat<T::Wide>> {
    const BAND: usize = 256;
    let (rows, size) = (a.nrows(), columns.len() + 1);
    let bands = rows.div_ceil(BAND);
    // Each part holds a whole Gram matrix, and all together no more than half of the columns do.
    let parts = (bands / 8).min(rows / (4 * size)).max(1) * 2;
    let sum_part = |part: usize, monitor: &dyn Monitor| {
        let mut sum = Mat::<T::Wide>::zeros(size, size);
        let mut entries = vec![T::Wide::default(); BAND * size];
        for band in part * bands / parts..(part + 1) * bands / parts {
            check(monitor)?;
            let first = band * BAND;
            let count = BAND.min(rows - first);
            let (a, last) = (a.subrows(first, count), &last[first..][..count]);
            let band = copy_band(a, columns, last, &mut entries[..size * count]);
            // Transposed, it gives the conjugate of the product.
            add_lower_gram(sum.as_mut(), band.transpose());
        }
        Ok(sum)
    };
    let mut parts = try_map(rows * size * size, 0..parts, monitor, sum_part).ok()?;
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
