//! Some rows of an operator, each with a weight.

use super::{Dense, Diagonal, Mask, Operator, Product, Sparse};
use crate::{Result, Scalar};

/// The rows to `keep`, times their weights. Stored entries are copied, so that solvers still see them.
pub fn weighted_rows<'a, T: Scalar>(
    a: &'a dyn Operator<T>,
    keep: &[bool],
    weights: &[T],
) -> Result<Box<dyn Operator<T> + 'a>> {
    let kept = Vec::from_iter((0..keep.len()).filter(|&i| keep[i]));
    let (m, n) = (kept.len(), a.cols());
    if let Some(stored) = a.matrix() {
        let entry = |i: usize, j: usize| stored[(i, j)] * weights[i];
        return Ok(match stored.row_stride() {
            1 => Box::new(Dense::column_major::<T>(
                m,
                n,
                Vec::from_iter((0..n).flat_map(|j| kept.iter().map(move |&i| entry(i, j)))),
            )?),
            _ => Box::new(Dense::row_major::<T>(
                m,
                n,
                Vec::from_iter(kept.iter().flat_map(|&i| (0..n).map(move |j| entry(i, j)))),
            )?),
        });
    }
    let Some(stored) = a.sparse_columns() else {
        let shape = a.output_shape();
        let rows = Product::new(
            Mask::new(shape, keep)?,
            Diagonal::new(shape, weights.to_vec())?,
        )?;
        return Ok(Box::new(Product::new(rows, a)?));
    };
    let mut places = vec![0; keep.len()];
    (0u32..)
        .zip(&kept)
        .for_each(|(place, &i)| places[i] = place);
    let (mut starts, mut rows, mut values) = (vec![0], Vec::new(), Vec::new());
    for j in 0..n {
        let (old_rows, old_values) = stored.column(j);
        for (&i, &value) in old_rows
            .iter()
            .zip(old_values)
            .filter(|(i, _)| keep[**i as usize])
        {
            rows.push(places[i as usize]);
            values.push(value * weights[i as usize]);
        }
        starts.push(rows.len());
    }
    Ok(Box::new(Sparse::from_columns(m, starts, rows, values)?))
}
