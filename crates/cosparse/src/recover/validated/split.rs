//! Measurements set aside to judge estimates by.

use rand::seq::SliceRandom;

use crate::linalg::random::generator;
use crate::linalg::vector::real_dot;
use crate::operator::{Dense, Mask, Product, Scaled, Sparse};
use crate::recover::task::Task;
use crate::solver::bayes::State;
use crate::{Error, Operator, Result, Scalar};

const MOST_FOLDS: usize = 4;

/// A problem split in two.
pub struct Split<'a, T: Scalar> {
    whole: &'a dyn Operator<T>,
    /// The rows to fit.
    pub a: Box<dyn Operator<T> + 'a>,
    /// Their measurements.
    pub y: Vec<T>,
    /// The other rows, with their measurements.
    held: Vec<(usize, T)>,
}

/// For each of some disjoint folds, the rows that it keeps; together they hold out about `wanted`.
///
/// Each holds out a tenth of the rows, or fewer of very many.
pub fn folds<T: Scalar>(task: &Task<T>, y: &[T], wanted: usize) -> Result<Vec<Vec<bool>>> {
    let (m, whole) = (y.len(), Scaled::new(T::of(1.0 / task.units.gain), task.a)?);
    let state = State::new(&whole, y, task.bands, None, task.noise)?;
    let expected = state.row_variances(&whole, task.bands, task.monitor)?;
    if task.monitor.cancelled() {
        return Err(Error::Cancelled);
    }
    // A few rows, such as an image's lowest frequencies, may hold most of the energy.
    // No other row can stand in for them, and their errors would drown the rest.
    let quantile =
        |mut values: Vec<f64>, rank| *values.select_nth_unstable_by(rank, f64::total_cmp).1;
    let squares: Vec<f64> = y.iter().map(|y| y.modulus_sq().real_f64()).collect();
    let outsized = quantile(squares.clone(), m - 1 - m / 100).max(20.0 * real_dot(y, y) / m as f64);
    let strong = 3.0 * quantile(expected.clone(), m / 2);
    let ordinary = |&i: &usize| squares[i] <= outsized && (expected[i] <= strong || strong == 0.0);
    let mut rows: Vec<usize> = (0..m).filter(ordinary).collect();
    rows.shuffle(&mut generator(0));
    let size = (m / 10).min(500 + m / 40);
    let fold = |k: usize| {
        let mut keep = vec![true; m];
        (rows.iter().skip(k * size).take(size)).for_each(|&i| keep[i] = false);
        if T::IS_COMPLEX && task.a.has_orthonormal_rows() {
            drop_mirrors(task.a, &mut keep)?;
        }
        Ok(keep)
    };
    let count = wanted.div_ceil(size.max(1)).min(MOST_FOLDS);
    (0..count).map(fold).collect()
}

impl<'a, T: Scalar> Split<'a, T> {
    /// Holds out the rows that are not kept.
    pub fn new(whole: &'a dyn Operator<T>, y: &[T], keep: &[bool]) -> Result<Self> {
        let m = y.len();
        Ok(Self {
            whole,
            a: rows_of(whole, keep)?,
            y: (0..m).filter(|&i| keep[i]).map(|i| y[i]).collect(),
            held: (0..m).filter(|&i| !keep[i]).map(|i| (i, y[i])).collect(),
        })
    }

    /// The errors of `factor · x` on the held-out measurements.
    pub fn errors(&self, x: &[T], factor: f64) -> Result<Vec<T>> {
        let mut image = vec![T::zero(); self.whole.rows()];
        self.whole.apply(x, &mut image)?;
        let error = |&(i, y): &(usize, T)| y - image[i].scaled(T::Real::of(factor));
        Ok(self.held.iter().map(error).collect())
    }
}

/// Drops the rows that are conjugates of dropped ones, since for a real signal they give them away.
fn drop_mirrors<T: Scalar>(a: &dyn Operator<T>, keep: &mut [bool]) -> Result<()> {
    let mut marks: Vec<T> = keep.iter().map(|&kept| T::of(f64::from(!kept))).collect();
    let mut signal = vec![T::zero(); a.cols()];
    a.adjoint(&marks, &mut signal)?;
    signal.iter_mut().for_each(|x| *x = x.conjugate());
    a.apply(&signal, &mut marks)?;
    for (kept, mark) in keep.iter_mut().zip(marks) {
        *kept &= mark.modulus().real_f64() < 0.9;
    }
    Ok(())
}

/// Some rows of `a`. Stored entries are copied, since the lasso is much faster when it can see them.
fn rows_of<'a, T: Scalar>(
    a: &'a dyn Operator<T>,
    keep: &[bool],
) -> Result<Box<dyn Operator<T> + 'a>> {
    let kept: Vec<usize> = (0..keep.len()).filter(|&i| keep[i]).collect();
    let (m, n) = (kept.len(), a.cols());
    if let Some(stored) = a.matrix() {
        let mut entries = vec![T::zero(); m * n];
        // Sixteen columns at a time, so that either memory order is read in whole cache lines.
        for (block, columns) in entries.chunks_mut(16 * m).enumerate() {
            for (row, &i) in kept.iter().enumerate() {
                for k in 0..columns.len() / m {
                    columns[k * m + row] = stored[(i, 16 * block + k)];
                }
            }
        }
        return Ok(Box::new(Dense::column_major(m, n, entries)?));
    }
    if let Some(stored) = a.sparse_columns() {
        let (mut starts, mut rows, mut values) = (vec![0], Vec::new(), Vec::new());
        for j in 0..n {
            let (old_rows, old_values) = stored.column(j);
            for (&i, &value) in old_rows.iter().zip(old_values) {
                if let Ok(row) = kept.binary_search(&(i as usize)) {
                    rows.push(row as u32);
                    values.push(value);
                }
            }
            starts.push(rows.len());
        }
        return Ok(Box::new(Sparse::from_columns(m, starts, rows, values)?));
    }
    Ok(Box::new(Product::new(Mask::new(&[keep.len()], keep)?, a)?))
}
