//! Writes out the matrix of a linear map, one product for each line.

use super::Operator;
use crate::linalg::conjugate_gradients::Map;
use crate::linalg::{MatMut, Scalar};
use crate::runtime::checkpoint;
use crate::{Monitor, Result};

/// `out = factor A`: a copy if the entries are stored, and else by products along the shorter side.
pub fn write_matrix<T: Scalar, U: Scalar>(
    a: &dyn Operator<T>,
    factor: f64,
    mut out: MatMut<'_, U>,
    monitor: &dyn Monitor,
) -> Result<()> {
    if let Some(stored) = a.matrix() {
        for j in 0..a.cols() {
            (0..a.rows()).for_each(|i| out[(i, j)] = stored[(i, j)].rescaled(factor));
        }
        return Ok(());
    }
    if a.rows() >= a.cols() {
        return write_columns(&mut |x, column| a.apply(x, column), factor, out, monitor);
    }
    let mut transposed = |y: &[T], row: &mut [T]| {
        a.adjoint(y, row)?;
        row.iter_mut().for_each(|entry| *entry = entry.conjugate());
        Ok(())
    };
    write_columns(&mut transposed, factor, out.transpose_mut(), monitor)
}

/// Sets each column of `out` to `factor` times the image of a unit vector.
pub fn write_columns<T: Scalar, U: Scalar>(
    map: Map<T>,
    factor: f64,
    mut out: MatMut<'_, U>,
    monitor: &dyn Monitor,
) -> Result<()> {
    let (rows, cols) = out.shape();
    let (mut unit, mut column) = (vec![T::zero(); cols], vec![T::zero(); rows]);
    for j in 0..cols {
        checkpoint(monitor, j, cols)?;
        unit[j] = T::one();
        map(&unit, &mut column)?;
        unit[j] = T::zero();
        (out.as_mut().col_mut(j).iter_mut().zip(&column))
            .for_each(|(entry, value)| *entry = value.rescaled(factor));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::linalg::Mat;
    use crate::operator::{Adjoint, Fourier};
    use crate::{Unwatched, c64};

    #[test]
    fn both_sides_give_the_fourier_matrix() {
        let keep: Vec<bool> = (0..8).map(|k| k < 3).collect();
        let a = Fourier::<c64>::new(&[8], &keep, false).unwrap();
        let (mut wide, mut tall) = (Mat::<c64>::zeros(3, 8), Mat::<c64>::zeros(8, 3));
        write_matrix(&a, 8f64.sqrt(), wide.as_mut(), &Unwatched).unwrap();
        write_matrix(&Adjoint(&a), 8f64.sqrt(), tall.as_mut(), &Unwatched).unwrap();
        for (k, j) in (0..24).map(|at| (at / 8, at % 8)) {
            let wave = c64::cis(-std::f64::consts::TAU * (k * j) as f64 / 8.0);
            assert!((wide[(k, j)] - wave).norm() + (tall[(j, k)] - wave.conj()).norm() < 1e-14);
        }
    }
}
