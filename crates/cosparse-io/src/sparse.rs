//! A sparse matrix as files hold it.

use cosparse::Scalar;
use cosparse::operator::Sparse;

use crate::array::Array;
use crate::error::{Result, require};
use crate::limits::{MAX_SPARSE_SIDE, shape_text};

/// The entries of a sparse matrix, in any order. Entries at the same place add up.
#[derive(Clone, Debug)]
pub struct Triplets {
    pub(crate) shape: [usize; 2],
    pub(crate) rows: Vec<usize>,
    pub(crate) columns: Vec<usize>,
    pub(crate) values: Array,
}

impl Triplets {
    pub(crate) fn new(
        shape: [usize; 2],
        rows: Vec<usize>,
        columns: Vec<usize>,
        values: Array,
    ) -> Result<Self> {
        require!(
            shape[0].max(shape[1]) <= MAX_SPARSE_SIDE,
            "a {} sparse matrix is past the limit of {MAX_SPARSE_SIDE} rows or columns",
            shape_text(&shape)
        );
        require!(
            rows.len() == values.size() && columns.len() == values.size(),
            "the sparse matrix's indices and values differ in number"
        );
        require!(
            rows.iter().all(|&row| row < shape[0]) && columns.iter().all(|&c| c < shape[1]),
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

    /// The matrix as an operator on `T`.
    pub fn to_operator<T: Scalar>(&self) -> cosparse::Result<Sparse<T>> {
        let place = |&entry: &usize| (self.columns[entry], self.rows[entry]);
        let mut order = Vec::from_iter(0..self.rows.len());
        order.sort_by_key(place);
        let mut entries = self.values.clone();
        let entries = entries.entries::<T>();
        let (mut starts, mut rows, mut values) = (vec![], vec![], vec![]);
        for alike in order.chunk_by(|a, b| place(a) == place(b)) {
            let (column, row) = place(&alike[0]);
            starts.resize(column + 1, rows.len());
            rows.push(row as u32);
            values.push(alike.iter().map(|&entry| entries[entry]).sum());
        }
        starts.resize(self.shape[1] + 1, rows.len());
        Sparse::from_columns(self.shape[0], starts, rows, values)
    }

    pub(crate) fn to_dense(&self) -> Result<Array> {
        let [height, width] = self.shape;
        require!(
            height.saturating_mul(width) <= MAX_SPARSE_SIDE,
            "a {} sparse matrix is past the limit of {MAX_SPARSE_SIDE} entries for a signal",
            shape_text(&self.shape)
        );
        let parts = self.values.parts();
        let mut sums = vec![0.0; height * width * parts];
        for (index, value) in self.values.values.iter().enumerate() {
            let entry = index / parts;
            sums[(self.rows[entry] * width + self.columns[entry]) * parts + index % parts] += value;
        }
        let values = self.values.values.like(sums.len(), |i| sums[i]);
        Ok(Array::from_values(
            self.shape.into(),
            self.values.metadata.element,
            values,
            parts == 2,
        ))
    }
}

/// An index for each stored number. What is no index becomes one that no matrix has.
pub(crate) fn indices(numbers: impl Iterator<Item = f64>) -> Vec<usize> {
    numbers
        .map(|x| {
            if x >= 0.0 && x.fract() == 0.0 {
                x as usize
            } else {
                usize::MAX
            }
        })
        .collect()
}

/// The row (or column) of each of `count` entries, given the entry at which each row starts.
pub(crate) fn expand_pointers(pointers: &[usize], count: usize) -> Result<Vec<usize>> {
    require!(
        pointers.is_sorted() && pointers.first() == Some(&0) && pointers.last() == Some(&count),
        "the sparse matrix's pointers do not match its entries"
    );
    let runs = pointers.windows(2).enumerate();
    Ok(runs
        .flat_map(|(line, run)| std::iter::repeat_n(line, run[1] - run[0]))
        .collect())
}
