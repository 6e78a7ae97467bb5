//! Measurements set aside to judge estimates by, and the lasso that predicts them best.

use rand::seq::SliceRandom;

use crate::decode::{Options, lasso};
use crate::linalg::random::generator;
use crate::linalg::vector::{norm, real_dot};
use crate::operator::{Dense, Mask, Product, Sparse};
use crate::{Monitor, Operator, Result, Scalar, Status};

/// Each penalty on the path is this share of the last.
const PATH_RATIO: f64 = 0.5;
const PATH_LENGTH: usize = 24;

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

/// The lasso that predicts best.
pub struct Tuned<T> {
    pub lam: f64,
    pub x: Vec<T>,
    /// Its errors on the held-out measurements.
    pub errors: Vec<T>,
    /// Whether the errors fell all along the path, as they do without noise.
    pub exact: bool,
}

impl<'a, T: Scalar> Split<'a, T> {
    /// Holds out a tenth of the rows, or fewer of very many.
    pub fn new(whole: &'a dyn Operator<T>, y: &[T]) -> Result<Self> {
        let m = y.len();
        let square = |i: usize| y[i].modulus_sq().real_f64();
        let mut rows: Vec<usize> = (0..m).collect();
        rows.sort_by(|&i, &j| square(j).total_cmp(&square(i)));
        // A few rows, such as an image's lowest frequencies, may hold most of the energy.
        // No other row can stand in for them, and their errors would drown the rest.
        let outsized = 20.0 * real_dot(y, y) / m as f64;
        let essential = rows[..m / 100].partition_point(|&i| square(i) > outsized);
        rows.drain(..essential);
        rows.sort_unstable();
        rows.shuffle(&mut generator(0));
        rows.truncate((m / 10).min(500 + m / 40));
        let mut keep = vec![true; m];
        rows.iter().for_each(|&i| keep[i] = false);
        Ok(Self {
            whole,
            a: rows_of(whole, &keep)?,
            y: (0..m).filter(|&i| keep[i]).map(|i| y[i]).collect(),
            held: rows.into_iter().map(|i| (i, y[i])).collect(),
        })
    }

    /// The errors of `factor · x` on the held-out measurements.
    pub fn errors(&self, x: &[T], factor: f64) -> Result<Vec<T>> {
        let mut image = vec![T::zero(); self.whole.rows()];
        self.whole.apply(x, &mut image)?;
        let error = |&(i, y): &(usize, T)| y - image[i].scaled(T::Real::of(factor));
        Ok(self.held.iter().map(error).collect())
    }

    /// Follows the lasso's path down until the held-out error rises or levels off.
    pub fn tune_lasso(&self, monitor: &dyn Monitor) -> Result<Tuned<T>> {
        let mut x = vec![T::zero(); self.a.cols()];
        self.a.adjoint(&self.y, &mut x)?;
        let mut lam = (x.iter().map(|c| c.cast::<crate::c64>().norm())).fold(0.0, f64::max);
        x.fill(T::zero());
        let mut best = Tuned {
            lam,
            errors: self.errors(&x, 1.0)?,
            x: x.clone(),
            exact: false,
        };
        let rms = |size: f64, count: usize| size / (count.max(1) as f64).sqrt();
        let mut least = rms(norm(&best.errors), self.held.len());
        let (mut last, mut rises) = (least, 0);
        for step in 1..=if lam > 0.0 { PATH_LENGTH } else { 0 } {
            lam *= PATH_RATIO;
            let options = Options {
                tol: Some(1e-2),
                max_iter: self.a.matrix().is_none().then_some(150),
                x0: Some(&x),
                monitor,
                ..Options::default()
            };
            let fit = lasso(self.a.as_ref(), &self.y, lam, &options)?;
            let errors = self.errors(&fit.x, 1.0)?;
            let error = rms(norm(&errors), self.held.len());
            x = fit.x;
            if error <= least {
                best = Tuned {
                    lam,
                    x: x.clone(),
                    errors,
                    exact: step == PATH_LENGTH,
                };
            }
            rises = if error > 1.03 * least { rises + 1 } else { 0 };
            let interpolates = rms(fit.residual_norm, self.y.len()) < 0.25 * error;
            if rises == 2
                || (interpolates && error > 0.96 * last)
                || fit.status == Status::Cancelled
            {
                break;
            }
            (least, last) = (least.min(error), error);
        }
        Ok(best)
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
