//! Products with dense matrices, in either memory order.

use faer::linalg::matmul::matmul_with_conj;
use faer::traits::Conjugate;
use faer::{Accum, Conj, Par};

use super::vector::{add_combination, add_scaled, dot, dots};
use super::{MatMut, MatRef, Scalar};
use crate::runtime::parallel;

/// Entries of the matrix in one thread's share of a matrix-vector product.
const SHARE: usize = 1 << 16;
/// The columns that are added to a sum at once.
const GROUP: usize = 8;

/// Column `j` of a column-major matrix.
#[inline(always)]
pub fn column<T>(a: MatRef<'_, T>, j: usize) -> &[T] {
    let contiguous = a.col(j).try_as_col_major();
    contiguous.expect("the matrix is column-major").as_slice()
}

/// Whether each column is contiguous.
pub fn is_column_major<T>(a: MatRef<'_, T>) -> bool {
    a.row_stride() == 1
}

/// `out = A x`, for contiguous columns or rows. Zeros in `x` save work.
#[inline(never)]
pub fn apply<T: Scalar>(a: MatRef<'_, T>, x: &[T], out: &mut [T]) {
    if is_column_major(a) {
        combine_columns(a, x, out);
    } else if let Some(support) = small_support(x, x.len() / 12) {
        sample_rows(a, x, &support, out);
    } else {
        conjugated(x, out, |x, out| dot_columns(a.transpose(), x, out));
    }
}

/// `out = Aᴴ y`, for contiguous columns or rows.
#[inline(never)]
pub fn adjoint<T: Scalar>(a: MatRef<'_, T>, y: &[T], out: &mut [T]) {
    if is_column_major(a) {
        dot_columns(a, y, out);
    } else {
        conjugated(y, out, |y, out| combine_columns(a.transpose(), y, out));
    }
}

/// Runs `product` with its matrix conjugated, since `conj(M) x = conj(M conj(x))`.
fn conjugated<T: Scalar>(x: &[T], out: &mut [T], product: impl FnOnce(&[T], &mut [T])) {
    if !T::IS_COMPLEX {
        return product(x, out);
    }
    product(&x.iter().map(|x| x.conjugate()).collect::<Vec<_>>(), out);
    out.iter_mut().for_each(|value| *value = value.conjugate());
}

/// The positions of the non-zeros, if they are fewer than `limit`.
fn small_support<T: Scalar>(x: &[T], limit: usize) -> Option<Vec<usize>> {
    const RUN: usize = 32;
    let (mut support, mut count) = (vec![0; limit + RUN], 0);
    for (first, run) in (0..).step_by(RUN).zip(x.chunks(RUN)) {
        // Every position is written, so that there is no branch to mispredict.
        for (j, &value) in (first..).zip(run) {
            support[count] = j;
            count += usize::from(value != T::zero());
        }
        if count >= limit {
            return None;
        }
    }
    support.truncate(count);
    Some(support)
}

/// `out = A x` for contiguous rows, reading only the entries on the support of `x`.
fn sample_rows<T: Scalar>(a: MatRef<'_, T>, x: &[T], support: &[usize], out: &mut [T]) {
    assert_eq!((out.len(), x.len()), a.shape());
    let cost = 8 * support.len() * out.len();
    parallel::for_each(cost, out.chunks_mut(64).enumerate(), |(part, out)| {
        for (group, out) in out.chunks_mut(4).enumerate() {
            let first = part * 64 + group * 4;
            let rows = [0, 1, 2, 3].map(|i| column(a.transpose(), first + i.min(out.len() - 1)));
            let mut sums = [T::zero(); 4];
            for &j in support {
                (0..4).for_each(|i| sums[i] += rows[i][j] * x[j]);
            }
            out.iter_mut().zip(sums).for_each(|(out, sum)| *out = sum);
        }
    });
}

fn dot_columns<T: Scalar>(a: MatRef<'_, T>, y: &[T], out: &mut [T]) {
    assert_eq!(out.len(), a.ncols());
    let width = (SHARE / y.len().max(1)).max(1).next_multiple_of(4);
    let cost = y.len() * out.len();
    parallel::for_each(cost, out.chunks_mut(width).enumerate(), |(part, out)| {
        let (groups, rest) = out.as_chunks_mut::<4>();
        let mut j = part * width;
        for group in groups {
            *group = dots([j, j + 1, j + 2, j + 3].map(|j| column(a, j)), y);
            j += 4;
        }
        for (offset, value) in rest.iter_mut().enumerate() {
            *value = dot(column(a, j + offset), y);
        }
    });
}

fn combine_columns<T: Scalar>(a: MatRef<'_, T>, x: &[T], out: &mut [T]) {
    assert_eq!(x.len(), a.ncols());
    let add_range = |range: std::ops::Range<usize>, sum: &mut [T]| {
        let (mut factors, mut columns, mut held) = ([T::zero(); GROUP], [&[][..]; GROUP], 0);
        for j in range.filter(|&j| x[j] != T::zero()) {
            (factors[held], columns[held]) = (x[j], column(a, j));
            held = (held + 1) % GROUP;
            if held == 0 {
                add_combination(sum, factors, columns);
            }
        }
        let triples = factors[..held].as_chunks::<3>().0.iter();
        for (&factors, &columns) in triples.zip(columns.as_chunks().0) {
            add_combination(sum, factors, columns);
        }
        for k in held / 3 * 3..held {
            add_scaled(sum, factors[k], columns[k]);
        }
    };
    out.fill(T::zero());
    let cost = out.len() * x.iter().filter(|&&x| x != T::zero()).count();
    let parts = parallel::partial_sums(cost, out.len()).min(x.len() / GROUP);
    if parts < 2 {
        return add_range(0..x.len(), out);
    }
    let rows = out.len();
    let sums = parallel::map(cost, parts, |part| {
        let mut sum = vec![T::zero(); rows];
        add_range(
            part * x.len() / parts..(part + 1) * x.len() / parts,
            &mut sum,
        );
        sum
    });
    sums.iter().for_each(|sum| add_scaled(out, T::one(), sum));
}

/// `out = a b`. Either factor may be a `transpose()` or an `adjoint()`.
pub fn multiply<T: Scalar>(
    out: MatMut<'_, T>,
    a: MatRef<'_, impl Conjugate<Canonical = T>>,
    b: MatRef<'_, impl Conjugate<Canonical = T>>,
) {
    product(out, Accum::Replace, T::one(), factor(a), factor(b));
}

/// `out += scale a b`. Either factor may be a `transpose()` or an `adjoint()`.
pub fn add_product<T: Scalar>(
    out: MatMut<'_, T>,
    scale: T,
    a: MatRef<'_, impl Conjugate<Canonical = T>>,
    b: MatRef<'_, impl Conjugate<Canonical = T>>,
) {
    product(out, Accum::Add, scale, factor(a), factor(b));
}

type Factor<'a, T> = (MatRef<'a, T>, Conj);

fn factor<U: Conjugate>(a: MatRef<'_, U>) -> Factor<'_, U::Canonical> {
    (a.canonical(), Conj::get::<U>())
}

/// Splits the longer side of `out` into blocks, each a serial product.
#[inline(never)]
fn product<T: Scalar>(out: MatMut<'_, T>, mode: Accum, scale: T, a: Factor<T>, b: Factor<T>) {
    if out.nrows() > out.ncols() {
        let (a, b) = ((b.0.transpose(), b.1), (a.0.transpose(), a.1));
        return product(out.transpose_mut(), mode, scale, a, b);
    }
    let (columns, cost) = (out.ncols(), out.nrows() * out.ncols() * a.0.ncols());
    let blocks = match cost >> 21 {
        0 => 1,
        shares => shares.min(columns / 192).clamp(2, 16) / 2 * 2,
    };
    // A thin product is bound by reading its long factor. The processor follows only so many of
    // that factor's rows, and its columns are packed fastest a few at a time.
    let inner = a.0.ncols();
    let is_thin = out.nrows() <= 16 && columns * inner >= 4 * SHARE;
    let even = columns.div_ceil(blocks).next_multiple_of(8).max(8);
    let (width, depth) = match (is_thin, b.0.col_stride()) {
        (true, 1) => (even, 24),
        (true, _) => (even.min(48), inner),
        (false, _) => (even, inner.max(1)),
    };
    let (mut rest, mut shares) = (out, Vec::with_capacity(blocks));
    for start in (0..columns).step_by(width) {
        let count = width.min(columns - start);
        let (share, others) = rest.split_at_col_mut(count);
        shares.push((share, b.0.subcols(start, count)));
        rest = others;
    }
    parallel::for_each(cost, shares.into_iter(), |(mut out, right)| {
        for first in (0..inner.max(1)).step_by(depth) {
            let count = depth.min(inner - first);
            let (left, right) = (a.0.subcols(first, count), right.subrows(first, count));
            let mode = if first == 0 { mode } else { Accum::Add };
            matmul_with_conj(out.as_mut(), mode, left, a.1, right, b.1, scale, Par::Seq);
        }
    });
}
