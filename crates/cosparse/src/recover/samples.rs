//! The samples of a regression: their weights, and their copies.

use std::cmp::Ordering;

use crate::error::ensure;
use crate::linalg::vector::parts;
use crate::operator::{Dense, Sparse};
use crate::runtime::Unwatched;
use crate::{Error, Operator, Result, Scalar};

/// Rows of the features, and how much each counts.
pub struct Samples {
    pub rows: Vec<usize>,
    pub weights: Vec<f64>,
}

fn order<T: Scalar>(a: T, b: T) -> Ordering {
    let value = |x: T| (x.real_f64(), x.imag().real_f64());
    value(a).partial_cmp(&value(b)).unwrap_or(Ordering::Equal)
}

/// A sparse copy of sparse features, whose rows can be read; nothing for dense ones.
fn by_rows<T: Scalar>(features: &dyn Operator<T>) -> Result<Option<Sparse<T>>> {
    match (features.matrix(), features.sparse_columns()) {
        (None, None) => Err(Error::Invalid(
            "regression needs a dense or sparse matrix of features".into(),
        )),
        (None, _) => Sparse::find(features, &Unwatched),
        _ => Ok(None),
    }
}

impl Samples {
    /// Those of `count` samples that have any weight.
    pub fn new(count: usize, weights: Option<&[f64]>) -> Result<Self> {
        let weights = weights.map_or_else(|| vec![1.0; count], <[f64]>::to_vec);
        ensure!(
            weights.len() == count,
            "there are {} weights for {count} samples",
            weights.len()
        );
        let total: f64 = weights.iter().sum();
        ensure!(
            weights.iter().all(|&weight| weight >= 0.0) && total > 0.0 && total.is_finite(),
            "the samples' weights must be finite, not negative, and not all zero"
        );
        let (rows, weights) = weights
            .into_iter()
            .enumerate()
            .filter(|(_, weight)| *weight > 0.0)
            .unzip();
        Ok(Self { rows, weights })
    }

    /// One of each set of equal samples, with all their weight, in an order that their values decide.
    pub fn distinct<T: Scalar>(&self, features: &dyn Operator<T>, y: &[T]) -> Result<Self> {
        let sparse = by_rows(features)?;
        let (stored, rows) = (
            features.matrix(),
            sparse.as_ref().map(Sparse::adjoint_columns),
        );
        let compare = |i: usize, k: usize| {
            order(y[i], y[k]).then_with(|| match (stored, rows) {
                (_, Some(rows)) => {
                    let row = |i: usize| (rows.column(i).0, parts(rows.column(i).1));
                    row(i).partial_cmp(&row(k)).unwrap_or(Ordering::Equal)
                }
                (stored, _) => (stored.iter().flat_map(|stored| stored.col_iter()))
                    .map(|column| order(column[i], column[k]))
                    .find(|order| order.is_ne())
                    .unwrap_or(Ordering::Equal),
            })
        };
        let mut sorted =
            Vec::from_iter(self.rows.iter().copied().zip(self.weights.iter().copied()));
        sorted.sort_by(|a, b| compare(a.0, b.0));
        let runs = sorted.chunk_by(|a, b| compare(a.0, b.0).is_eq());
        let (rows, weights) = runs
            .map(|run| (run[0].0, run.iter().map(|copy| copy.1).sum::<f64>()))
            .unzip();
        Ok(Self { rows, weights })
    }

    pub fn mean_weight(&self) -> f64 {
        self.weights.iter().sum::<f64>() / self.weights.len() as f64
    }

    pub fn of<U: Copy>(&self, values: &[U]) -> Vec<U> {
        self.rows.iter().map(|&i| values[i]).collect()
    }

    /// A copy of their rows of the features; nothing if that is all of them, in order.
    pub fn features<T: Scalar>(
        &self,
        all: &dyn Operator<T>,
    ) -> Result<Option<Box<dyn Operator<T>>>> {
        let (m, n) = (self.rows.len(), all.cols());
        if self.rows.iter().copied().eq(0..all.rows()) {
            return Ok(None);
        }
        let Some(sparse) = by_rows(all)? else {
            let columns = all
                .matrix()
                .into_iter()
                .flat_map(|stored| stored.col_iter());
            let entries = columns.flat_map(|column| self.rows.iter().map(move |&i| column[i]));
            return Ok(Some(Box::new(Dense::column_major::<T>(
                m,
                n,
                Vec::from_iter(entries),
            )?)));
        };
        let (mut starts, mut columns, mut values) = (vec![0], Vec::new(), Vec::new());
        for &i in &self.rows {
            let row = sparse.adjoint_columns().column(i);
            columns.extend(row.0);
            values.extend(row.1.iter().map(|value| value.conjugate()));
            starts.push(columns.len());
        }
        Ok(Some(Box::new(Sparse::from_rows(
            n, starts, columns, values,
        )?)))
    }
}
