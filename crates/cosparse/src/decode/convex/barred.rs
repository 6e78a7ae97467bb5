//! Entries with an infinite weight are zero, so a problem is solved on the other columns.

use crate::decode::{Options, Recovery};
use crate::operator::{Adjoint, Dense, Mask, Product, Sparse};
use crate::solver::columns::Widened;
use crate::solver::l1::Goal;
use crate::{Operator, Result, Scalar};

/// Solves for each goal in turn, given the options' weights.
pub(super) fn solve<T: Scalar>(
    a: &dyn Operator<T>,
    y: &[T],
    goals: &[Goal],
    options: &Options<T>,
    weights: &[f64],
) -> Result<Vec<Recovery<T>>> {
    let keep: Vec<bool> = weights.iter().map(|weight| weight.is_finite()).collect();
    let kept: Vec<usize> = (0..keep.len()).filter(|&j| keep[j]).collect();
    let (rows, tasks) = (a.rows(), y.len() / a.rows());
    let rest: Box<dyn Operator<T>> = match (a.matrix(), a.sparse_columns()) {
        // No matrix may be empty, so a column of zeros stands in.
        _ if kept.is_empty() => Box::new(Dense::column_major::<T>(rows, 1, vec![T::zero(); rows])?),
        (Some(matrix), _) => {
            let entries = kept.iter().flat_map(|&j| matrix.col(j).iter().copied());
            let entries: Vec<T> = entries.collect();
            Box::new(Dense::column_major::<T>(rows, kept.len(), entries)?)
        }
        (_, Some(columns)) => {
            let (mut starts, mut places, mut values) = (vec![0], Vec::new(), Vec::new());
            for column in kept.iter().map(|&j| columns.column(j)) {
                places.extend(column.0);
                values.extend(column.1);
                starts.push(places.len());
            }
            Box::new(Sparse::from_columns(rows, starts, places, values)?)
        }
        _ => Box::new(Product::new(
            a,
            Adjoint(Mask::new(a.input_shape(), &keep)?),
        )?),
    };
    let weights = options.weights.and_then(|all| selected(all, &keep));
    let groups = options.groups.and_then(|all| selected(all, &keep));
    let x0 = options.x0.and_then(|all| selected(all, &keep));
    let options = Options {
        weights: weights.as_deref(),
        groups: groups.as_deref(),
        x0: x0.as_deref(),
        ..*options
    };
    let mut recoveries = super::decode(&Widened::new(&*rest)?, y, goals, &options)?;
    for recovery in &mut recoveries {
        let mut x = vec![T::zero(); tasks * keep.len()];
        let places = (0..tasks).flat_map(|task| kept.iter().map(move |j| task * a.cols() + j));
        places.zip(&recovery.x).for_each(|(j, &value)| x[j] = value);
        recovery.x = x;
    }
    Ok(recoveries)
}

/// The kept entries of each signal, if there are any.
fn selected<V: Copy>(values: &[V], keep: &[bool]) -> Option<Vec<V>> {
    let pairs = values.iter().zip(keep.iter().cycle());
    let kept: Vec<V> = pairs.filter(|pair| *pair.1).map(|pair| *pair.0).collect();
    (!kept.is_empty()).then_some(kept)
}
