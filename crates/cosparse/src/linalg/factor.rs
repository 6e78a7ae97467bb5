//! Dense factorisations. They are slow to compile: use few scalar types.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::cholesky::llt::factor::{cholesky_in_place, cholesky_in_place_scratch};
use faer::linalg::triangular_solve::{
    solve_lower_triangular_in_place, solve_upper_triangular_in_place,
};
use faer::{Par, Side};

use super::vector::norm;
use super::{Mat, MatMut, MatRef, Scalar, matrix};
use crate::runtime::{check, parallel};
use crate::{Monitor, Result};

/// Right-hand sides in one thread's share of a triangular solve.
const SHARE: usize = 128;
/// Columns that a large factorisation takes at once.
const PANEL: usize = 192;
/// Beyond this size, a factorisation takes long enough to ask its monitor.
const LONG: usize = 2000;

/// Overwrites the lower triangle of a Hermitian `a` with `L`, where `a = L Lᴴ`.
///
/// Returns whether `a` is positive definite to working precision; if not, `a` is spoilt.
#[inline(never)]
#[must_use]
pub fn cholesky<T: Scalar>(a: MatMut<'_, T>) -> bool {
    let scratch = cholesky_in_place_scratch::<T>(a.nrows(), Par::Seq, Default::default());
    let mut buffer = MemBuffer::new(scratch);
    let stack = MemStack::new(&mut buffer);
    cholesky_in_place(a, Default::default(), Par::Seq, stack, Default::default()).is_ok()
}

/// [`cholesky`] of a matrix that may be large: panel by panel, on all threads.
pub fn shared_cholesky<T: Scalar>(mut a: MatMut<'_, T>, monitor: &dyn Monitor) -> Result<bool> {
    while a.nrows() > 3 * PANEL {
        if a.nrows() > LONG {
            check(monitor)?;
        }
        let (mut corner, _, mut below, mut rest) = a.split_at_mut(PANEL, PANEL);
        if !cholesky(corner.as_mut()) {
            return Ok(false);
        }
        let mut beside = below.as_ref().adjoint().to_owned();
        solve_lower(corner.as_ref(), beside.as_mut());
        below.copy_from(beside.adjoint());
        update_lower(rest.as_mut(), -T::one(), below.as_ref());
        a = rest;
    }
    Ok(cholesky(a))
}

/// The diagonal of `(L Lᴴ)⁻¹`, where `L` is the lower triangle of `lower`.
pub fn inverse_diagonal<T: Scalar>(
    lower: MatRef<'_, T>,
    monitor: &dyn Monitor,
) -> Result<Vec<f64>> {
    let (size, mut diagonal) = (lower.nrows(), Vec::new());
    let width = (size / 8).clamp(32, PANEL);
    // These columns of `L⁻¹` are zero above their first.
    let of_panel = |start: usize| {
        let rest = size - start;
        let mut columns = Mat::<T>::identity(rest, width.min(rest));
        let corner = lower.submatrix(start, start, rest, rest);
        solve_lower_triangular_in_place(corner, columns.as_mut(), Par::Seq);
        let square = |k| norm(matrix::column(columns.as_ref(), k)).powi(2);
        Vec::from_iter((0..columns.ncols()).map(square))
    };
    let starts = Vec::from_iter((0..size).step_by(width));
    let at_once = if size > LONG {
        2 * parallel::thread_count()
    } else {
        size
    };
    for starts in starts.chunks(at_once) {
        if size > LONG {
            check(monitor)?;
        }
        let panels = parallel::map(size.pow(3) / 48, starts.len(), |k| of_panel(starts[k]));
        diagonal.extend(panels.concat());
    }
    Ok(diagonal)
}

/// `sides = L⁻¹ sides`, where `L` is the lower triangle of `lower`. Many sides use threads.
#[inline(never)]
pub fn solve_lower<T: Scalar>(lower: MatRef<'_, T>, sides: MatMut<'_, T>) {
    for_each_share(sides, &|share| {
        solve_lower_triangular_in_place(lower, share, Par::Seq)
    });
}

/// `sides = L⁻ᴴ sides`, where `L` is the lower triangle of `lower`. Many sides use threads.
#[inline(never)]
pub fn solve_lower_adjoint<T: Scalar>(lower: MatRef<'_, T>, sides: MatMut<'_, T>) {
    let upper = lower.adjoint();
    for_each_share(sides, &|share| {
        solve_upper_triangular_in_place(upper, share, Par::Seq)
    });
}

fn for_each_share<T: Scalar>(mut sides: MatMut<'_, T>, solve: &(dyn Fn(MatMut<'_, T>) + Sync)) {
    let cost = sides.nrows().pow(2) * sides.ncols() / 16;
    let mut shares = Vec::new();
    while sides.ncols() > 0 {
        let width = SHARE.min(sides.ncols());
        let (share, rest) = sides.split_at_col_mut(width);
        shares.push(share);
        sides = rest;
    }
    parallel::for_each(cost, shares.into_iter(), solve);
}

/// `side = (gram + shift I)⁻¹ side`, unless that matrix is not positive.
pub(crate) fn solve_positive(mut gram: Mat<f64>, shift: f64, side: &mut [f64]) -> Option<()> {
    let count = side.len();
    (0..count).for_each(|j| gram[(j, j)] += shift);
    cholesky(gram.as_mut()).then_some(())?;
    let mut side = MatMut::from_column_major_slice_mut(side, count, 1);
    solve_lower(gram.as_ref(), side.as_mut());
    solve_lower_adjoint(gram.as_ref(), side);
    Some(())
}

/// The rising eigenvalues and the eigenvectors of a Hermitian matrix, given by its lower triangle.
///
/// `None` if the iteration fails, as it does on NaN.
#[inline(never)]
pub fn hermitian_eigen<T: Scalar>(a: MatRef<'_, T>) -> Option<(Vec<f64>, Mat<T>)> {
    let eigen = a.self_adjoint_eigen(Side::Lower).ok()?;
    let values = eigen
        .S()
        .column_vector()
        .iter()
        .map(|value| value.real_f64());
    Some((values.collect(), eigen.U().to_owned()))
}

/// `R` in the QR factorisation of a matrix with no more columns than rows.
#[inline(never)]
pub fn triangular_factor<T: Scalar>(a: MatRef<'_, T>) -> Mat<T> {
    a.qr().thin_R().to_owned()
}

/// A matrix whose lower triangle is that of `a aᴴ`.
pub fn lower_gram<T: Scalar>(a: MatRef<'_, T>) -> Mat<T> {
    let mut gram = Mat::zeros(a.nrows(), a.nrows());
    add_lower_gram(gram.as_mut(), a);
    gram
}

/// Adds `a aᴴ` to the lower triangle of `sum`, and spoils the rest.
pub fn add_lower_gram<T: Scalar>(sum: MatMut<'_, T>, a: MatRef<'_, T>) {
    update_lower(sum, T::one(), a);
}

#[inline(never)]
fn update_lower<T: Scalar>(sum: MatMut<'_, T>, scale: T, a: MatRef<'_, T>) {
    let size = a.nrows();
    let width = if size > 4 * PANEL { PANEL } else { 64 };
    let (mut rest, mut panels) = (sum, Vec::new());
    for start in (0..size).step_by(width) {
        let (panel, others) = rest.split_at_col_mut(width.min(size - start));
        panels.push((start, panel.subrows_mut(start, size - start)));
        rest = others;
    }
    let cost = size * size * a.ncols() / 32;
    parallel::for_each(cost, panels.into_iter(), |(start, panel)| {
        let (below, beside) = (
            a.subrows(start, size - start),
            a.subrows(start, panel.ncols()),
        );
        matrix::add_product(panel, scale, below, beside.adjoint());
    });
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::c64;
    use crate::linalg::random::{gaussian, generator};

    /// More than one panel of the Gram matrix.
    const SIZE: usize = 70;

    /// `a aᴴ`, by a direct sum.
    fn outer(a: MatRef<'_, c64>) -> Mat<c64> {
        let entry = |i, j| (0..a.ncols()).map(|k| a[(i, k)] * a[(j, k)].conj()).sum();
        Mat::from_fn(a.nrows(), a.nrows(), entry)
    }

    fn wide() -> Mat<c64> {
        let entries = gaussian::<c64>(&mut generator(0), SIZE * 2 * SIZE);
        MatRef::from_column_major_slice(&entries, SIZE, 2 * SIZE).to_owned()
    }

    #[test]
    fn cholesky_and_its_solves_invert_a_gram_matrix() {
        let (mut lower, mut sides) = (lower_gram(wide().as_ref()), outer(wide().as_ref()));
        assert!(cholesky(lower.as_mut()));
        solve_lower(lower.as_ref(), sides.as_mut());
        solve_lower_adjoint(lower.as_ref(), sides.as_mut());
        for (i, j) in (0..SIZE * SIZE).map(|at| (at / SIZE, at % SIZE)) {
            assert!((sides[(i, j)] - f64::from(i == j)).norm() < 1e-12);
        }
    }

    #[test]
    fn cholesky_refuses_an_indefinite_matrix() {
        let mut entries = [1.0, 2.0, 2.0, 1.0];
        assert!(!cholesky::<f64>(MatMut::from_column_major_slice_mut(
            &mut entries,
            2,
            2
        )));
    }

    #[test]
    fn eigenpairs_rise_and_rebuild_the_matrix() {
        let gram = outer(wide().as_ref());
        let (values, vectors) = hermitian_eigen(gram.as_ref()).unwrap();
        assert!(values.is_sorted());
        let root = Mat::from_fn(SIZE, SIZE, |i, j| vectors[(i, j)] * values[j].sqrt());
        let rebuilt = outer(root.as_ref());
        for (i, j) in (0..SIZE * SIZE).map(|at| (at / SIZE, at % SIZE)) {
            assert!((rebuilt[(i, j)] - gram[(i, j)]).norm() < 1e-10);
        }
    }
}
