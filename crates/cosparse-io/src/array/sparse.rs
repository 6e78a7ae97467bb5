//! A sparse matrix as files hold it.

use cosparse::Scalar;
use cosparse::operator::Sparse;

use super::{Array, Values};
use crate::error::{Result, require};
use crate::limits::MAX_SPARSE_SIDE;
use crate::memory;
use crate::words::shape_text;

/// The entries of a sparse matrix, in any order. Entries at the same place add up.
#[derive(Clone, Debug)]
pub struct Triplets {
    pub(super) shape: [usize; 2],
    pub(super) rows: Vec<u32>,
    pub(super) columns: Vec<u32>,
    pub(super) values: Array,
}

impl Triplets {
    pub(crate) fn new(
        shape: [usize; 2],
        rows: Vec<u32>,
        columns: Vec<u32>,
        values: Array,
    ) -> Result<Self> {
        Self::check_shape(shape)?;
        require!(
            rows.len() == values.size() && columns.len() == values.size(),
            "the sparse matrix's indices and values differ in number"
        );
        let fits = |indices: &[u32], side| indices.iter().all(|&index| (index as usize) < side);
        require!(
            fits(&rows, shape[0]) && fits(&columns, shape[1]),
            "an entry lies outside the {} sparse matrix",
            shape_text(&shape)
        );
        Ok(Self {
            shape,
            rows,
            columns,
            values,
        })
    }

    pub(crate) fn check_shape(shape: [usize; 2]) -> Result<()> {
        require!(
            shape[0].max(shape[1]) <= MAX_SPARSE_SIDE,
            "a {} sparse matrix is past the limit of {MAX_SPARSE_SIDE} rows or columns",
            shape_text(&shape)
        );
        Ok(())
    }

    /// The matrix as an operator on `T`.
    pub fn to_operator<T: Scalar>(&self) -> cosparse::Result<Sparse<T>> {
        // A counting sort by column. Afterwards each column's count is where it ends.
        let mut ends = vec![0; self.shape[1] + 1];
        (self.columns.iter()).for_each(|&column| ends[column as usize + 1] += 1);
        (1..ends.len()).for_each(|column| ends[column] += ends[column - 1]);
        let mut sorted = memory::collect(self.rows.iter().map(|_| (0, T::zero())));
        let mut stored = self.values.clone();
        for ((&row, &column), &value) in self.rows.iter().zip(&self.columns).zip(stored.entries()) {
            sorted[ends[column as usize]] = (row, value);
            ends[column as usize] += 1;
        }
        drop(stored);

        let (mut rows, mut values) = (
            Vec::with_capacity(sorted.len()),
            Vec::with_capacity(sorted.len()),
        );
        let (mut starts, mut start) = (ends, 0);
        for slot in &mut starts {
            let end = std::mem::replace(slot, rows.len());
            let column = &mut sorted[start..end];
            column.sort_by_key(|entry| entry.0);
            for alike in column.chunk_by(|a, b| a.0 == b.0) {
                rows.push(alike[0].0);
                values.push(alike.iter().map(|entry| entry.1).sum());
            }
            start = end;
        }
        Sparse::from_columns(self.shape[0], starts, rows, values)
    }

    pub(crate) fn to_dense(&self) -> Result<Array> {
        let [height, width] = self.shape;
        require!(
            height.saturating_mul(width) <= MAX_SPARSE_SIDE,
            "a {} sparse matrix is past the limit of {MAX_SPARSE_SIDE} entries for a dense array",
            shape_text(&self.shape)
        );
        self.sum_into_dense()
    }

    /// [`Triplets::to_dense`] without its limit, for a matrix that lists most of its entries.
    pub(crate) fn sum_into_dense(&self) -> Result<Array> {
        let [height, width] = self.shape;
        let Array {
            values,
            complex,
            metadata,
            ..
        } = &self.values;
        let parts = self.values.parts();
        let mut sums = memory::zeros(height * width * parts)?;
        for (index, value) in values.iter().enumerate() {
            let [row, column] = [&self.rows, &self.columns].map(|all| all[index / parts] as usize);
            sums[(row * width + column) * parts + index % parts] += value;
        }
        let mut sums = Values::Double(sums);
        sums.make_floats(values.is_single());
        Ok(Array::from_values(
            self.shape.into(),
            metadata.element,
            sums,
            *complex,
        ))
    }
}

/// An index for each stored number. What is no index becomes one that no matrix has.
pub(crate) fn indices(numbers: impl ExactSizeIterator<Item = f64>) -> Vec<u32> {
    let index = |x: f64| Some(x as u32).filter(|&index| f64::from(index) == x);
    memory::collect(numbers.map(|x| index(x).unwrap_or(u32::MAX)))
}

/// The row (or column) of each of `count` entries, given the entry at which each row starts.
pub(crate) fn expand_pointers(pointers: &[u32], count: usize) -> Result<Vec<u32>> {
    let last = pointers.last().map(|&last| last as usize);
    require!(
        pointers.is_sorted() && pointers.first() == Some(&0) && last == Some(count),
        "the sparse matrix's pointers do not match its entries"
    );
    let mut lines = memory::reserve(count)?;
    for (line, &end) in pointers[1..].iter().enumerate() {
        lines.resize(end as usize, line as u32);
    }
    Ok(lines)
}
