//! Measurements set aside to judge estimates by.

use crate::holdout::{Holdout, ordinary, ranked};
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
    // Nothing can stand in for a row that the prior expects to be strong, either.
    let strong = 3.0 * ranked(&expected, m / 2);
    let ordinary = ordinary(y);
    let holdout = Holdout::new(task.a, |i| {
        ordinary[i] && (expected[i] <= strong || strong == 0.0)
    });
    let size = (m / 10).min(500 + m / 40);
    let count = wanted.div_ceil(size.max(1)).min(MOST_FOLDS);
    (0..count)
        .map(|fold| holdout.keep_unmirrored(fold, size))
        .collect()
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
