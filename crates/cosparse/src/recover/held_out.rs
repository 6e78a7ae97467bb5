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
    /// Holds out a tenth of the rows, or fewer of very many, given each one's expected square.
    pub fn new(whole: &'a dyn Operator<T>, y: &[T], expected: &[f64]) -> Result<Self> {
        let m = y.len();
        // A few rows, such as an image's lowest frequencies, may hold most of the energy.
        // No other row can stand in for them, and their errors would drown the rest.
        let quantile =
            |mut values: Vec<f64>, rank| *values.select_nth_unstable_by(rank, f64::total_cmp).1;
        let squares: Vec<f64> = y.iter().map(|y| y.modulus_sq().real_f64()).collect();
        let outsized =
            quantile(squares.clone(), m - 1 - m / 100).max(20.0 * real_dot(y, y) / m as f64);
        let strong = 3.0 * quantile(expected.to_vec(), m / 2);
        let ordinary =
            |&i: &usize| squares[i] <= outsized && (expected[i] <= strong || strong == 0.0);
        let mut rows: Vec<usize> = (0..m).filter(ordinary).collect();
        rows.shuffle(&mut generator(0));
        rows.truncate((m / 10).min(500 + m / 40));
        let mut keep = vec![true; m];
        rows.iter().for_each(|&i| keep[i] = false);
        if T::IS_COMPLEX && whole.has_orthonormal_rows() {
            drop_mirrors(whole, &mut keep)?;
        }
        Ok(Self {
            whole,
            a: rows_of(whole, &keep)?,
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

    /// The rows that are held out.
    pub fn unseen(&self) -> Vec<usize> {
        self.held.iter().map(|&(i, _)| i).collect()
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
