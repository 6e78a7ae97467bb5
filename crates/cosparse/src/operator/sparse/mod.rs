//! A matrix that stores only its non-zero entries.

mod batch;
mod find;
mod lines;

use std::sync::OnceLock;

use self::lines::Lines;
use super::kernel::grid::checked_size;
use super::kernel::made_once;
use super::{Operator, SparseColumns};
use crate::error::ensure;
use crate::{Error, Result, Scalar};

/// A signal with fewer than one non-zero in so many is multiplied by just those columns.
const SPARSE_SIGNAL: usize = 5;

/// A matrix in compressed sparse column form. Its first product with a dense signal adds a copy
/// by rows.
///
/// ```
/// use cosparse::{Operator, operator::Sparse};
///
/// let a = Sparse::from_columns(2, vec![0, 1, 1, 3], vec![1, 0, 1], vec![5.0, 2.0, 3.0])?;
/// let mut y = [0.0; 2];
/// a.apply(&[1.0, 1.0, 1.0], &mut y)?;
/// assert_eq!(y, [2.0, 8.0]);
/// # Ok::<(), cosparse::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Sparse<T> {
    shape: [usize; 2],
    columns: Lines<T>,
    adjoint_columns: OnceLock<Lines<T>>,
}

impl<T: Scalar> Sparse<T> {
    /// A matrix of `height` rows, laid out as in [`SparseColumns`]. Rows rise within each column.
    pub fn from_columns(
        height: usize,
        starts: Vec<usize>,
        rows: Vec<u32>,
        values: Vec<T>,
    ) -> Result<Self> {
        let width = starts.len().saturating_sub(1);
        ensure!(
            height > 0 && width > 0,
            "the matrix is empty: its shape is {height}×{width}"
        );
        Self::from_lines(["column", "row"], height, starts, rows, values)
    }

    /// A matrix of `width` columns in compressed sparse row form. Columns rise within each row.
    pub fn from_rows(
        width: usize,
        starts: Vec<usize>,
        columns: Vec<u32>,
        mut values: Vec<T>,
    ) -> Result<Self> {
        let height = starts.len().saturating_sub(1);
        ensure!(
            height > 0 && width > 0,
            "the matrix is empty: its shape is {height}×{width}"
        );
        values
            .iter_mut()
            .for_each(|value| *value = value.conjugate());
        let adjoint = Self::from_lines(["row", "column"], width, starts, columns, values)?;
        Ok(Self {
            shape: [height, width],
            columns: adjoint.columns.adjoint(width),
            adjoint_columns: adjoint.columns.into(),
        })
    }

    /// [`Sparse::from_columns`], whose errors call a column and a row by these names.
    fn from_lines(
        [column, row]: [&str; 2],
        height: usize,
        starts: Vec<usize>,
        rows: Vec<u32>,
        values: Vec<T>,
    ) -> Result<Self> {
        let shape = [height, starts.len() - 1];
        checked_size(&format!("a {column}"), &shape[..1])?;
        checked_size(&format!("a {row}"), &shape[1..])?;
        ensure!(
            starts[0] == 0
                && starts.is_sorted()
                && starts[shape[1]] == rows.len()
                && rows.len() == values.len(),
            "the sparse matrix's {column}s do not divide its entries among them"
        );
        let matrix = Self {
            shape,
            columns: Lines::new(starts, rows, values),
            adjoint_columns: OnceLock::new(),
        };
        for j in 0..shape[1] {
            let (rows, _) = matrix.columns.view().column(j);
            // A loop without an early exit vectorises.
            let pairs = rows.iter().zip(rows.iter().skip(1));
            ensure!(
                pairs.fold(true, |rises, (a, b)| rises & (a < b))
                    && rows.last().is_none_or(|&row| (row as usize) < height),
                "the {row}s in {column} {j} of the sparse matrix must rise, and stay below {height}"
            );
        }
        Ok(matrix)
    }

    fn adjoint_lines(&self) -> &Lines<T> {
        made_once(&self.adjoint_columns, || {
            self.columns.adjoint(self.shape[0])
        })
    }

    /// The columns of `Aᴴ`.
    pub(crate) fn adjoint_columns(&self) -> SparseColumns<'_, T> {
        self.adjoint_lines().view()
    }
}

impl<T: Scalar> Operator<T> for Sparse<T> {
    fn input_shape(&self) -> &[usize] {
        &self.shape[1..]
    }

    fn output_shape(&self) -> &[usize] {
        &self.shape[..1]
    }

    fn apply(&self, x: &[T], out: &mut [T]) -> Result<()> {
        let mut nonzeros = x.iter().filter(|&&x| x != T::zero());
        if nonzeros.nth(x.len() / SPARSE_SIGNAL).is_some() {
            self.adjoint_lines().correlate(x, out);
            return Ok(());
        }
        out.fill(T::zero());
        for (j, &factor) in x.iter().enumerate().filter(|&(_, &x)| x != T::zero()) {
            let (rows, values) = self.columns.view().column(j);
            for (&row, &value) in rows.iter().zip(values) {
                out[row as usize] += value * factor;
            }
        }
        Ok(())
    }

    fn adjoint(&self, y: &[T], out: &mut [T]) -> Result<()> {
        self.columns.correlate(y, out);
        Ok(())
    }

    fn check(&self) -> Result<()> {
        let columns = self.columns.view();
        let Some(entry) = columns.values.iter().position(|value| !value.finite()) else {
            return Ok(());
        };
        let column = columns.starts.partition_point(|&start| start <= entry) - 1;
        Err(Error::NonFinite {
            name: "A".to_owned(),
            position: vec![columns.rows[entry] as usize, column],
        })
    }

    fn sparse_columns(&self) -> Option<SparseColumns<'_, T>> {
        Some(self.columns.view())
    }
}
