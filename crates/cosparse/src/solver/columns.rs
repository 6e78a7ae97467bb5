//! An operator seen column by column, in double precision whatever its own.

use std::sync::OnceLock;

use num_traits::Zero;

use crate::linalg::vector::{cast, norm, scale};
use crate::linalg::{MatRef, matrix, parallel, vectorized};
use crate::{Operator, Result, Scalar};

/// What the exact solvers need of a matrix. They see only this, so they compile for two types.
pub(crate) trait Columns<W: Scalar>: Operator<W> {
    /// The norm of each column, if the entries are stored; NaN or infinite if an entry is.
    fn norms(&self) -> Option<&[f64]>;
    /// The chosen columns, one after the other. Rising indices are the fastest.
    fn gather(&self, indices: &[usize]) -> Result<Vec<W>>;
    /// The rows and values of a column, if the matrix is sparse.
    fn sparse_column(&self, j: usize) -> Option<(&[u32], Vec<W>)>;

    /// [`Columns::gather`] of stored, non-zero columns, each scaled to unit norm.
    fn gather_unit(&self, indices: &[usize]) -> Result<Vec<W>> {
        let mut columns = self.gather(indices)?;
        for (column, &j) in columns.chunks_mut(self.rows()).zip(indices) {
            let size = self.norms().map_or_else(|| norm(column), |norms| norms[j]);
            scale(column, 1.0 / size);
        }
        Ok(columns)
    }
}

/// Any operator as [`Columns`]. Products stay in the operator's own precision.
pub(crate) struct Widened<'a, T> {
    inner: &'a dyn Operator<T>,
    norms: OnceLock<Option<Vec<f64>>>,
}

impl<'a, T: Scalar> Widened<'a, T> {
    /// Checks the operator. The pass that measures stored columns finds NaN too.
    pub fn new(inner: &'a dyn Operator<T>) -> Result<Self> {
        let widened = Self {
            inner,
            norms: OnceLock::new(),
        };
        if !widened
            .norms()
            .is_some_and(|norms| norms.iter().all(|norm| norm.is_finite()))
        {
            inner.check()?;
        }
        Ok(widened)
    }

    fn convert(
        input: &[T::Wide],
        out: &mut [T::Wide],
        product: impl Fn(&[T], &mut [T]) -> Result<()>,
    ) -> Result<()> {
        if size_of::<T>() == size_of::<T::Wide>() {
            return product(bytemuck::cast_slice(input), bytemuck::cast_slice_mut(out));
        }
        let mut narrow = vec![T::zero(); out.len()];
        product(&cast(input), &mut narrow)?;
        out.iter_mut()
            .zip(narrow)
            .for_each(|(out, value)| *out = value.cast());
        Ok(())
    }
}

impl<T: Scalar<Wide = W>, W: Scalar> Operator<W> for Widened<'_, T> {
    fn input_shape(&self) -> &[usize] {
        self.inner.input_shape()
    }

    fn output_shape(&self) -> &[usize] {
        self.inner.output_shape()
    }

    fn apply(&self, x: &[W], out: &mut [W]) -> Result<()> {
        Self::convert(x, out, |x, out| self.inner.apply(x, out))
    }

    fn adjoint(&self, y: &[W], out: &mut [W]) -> Result<()> {
        Self::convert(y, out, |y, out| self.inner.adjoint(y, out))
    }
}

impl<T: Scalar<Wide = W>, W: Scalar> Columns<W> for Widened<'_, T> {
    fn norms(&self) -> Option<&[f64]> {
        let measure = || match (self.inner.matrix(), self.inner.sparse_columns()) {
            (Some(a), _) => Some(dense_norms(a)),
            (_, Some(a)) => Some((0..self.cols()).map(|j| norm(a.column(j).1)).collect()),
            _ => None,
        };
        self.norms.get_or_init(measure).as_deref()
    }

    fn gather(&self, indices: &[usize]) -> Result<Vec<W>> {
        if let Some(a) = self.inner.matrix() {
            return Ok(gather_dense(a, indices));
        }
        let mut columns = vec![W::zero(); self.rows() * indices.len()];
        for (column, &j) in columns.chunks_mut(self.rows()).zip(indices) {
            if let Some((rows, values)) = self.sparse_column(j) {
                rows.iter()
                    .zip(values)
                    .for_each(|(&i, value)| column[i as usize] = value);
            } else {
                let mut unit = vec![W::zero(); self.cols()];
                unit[j] = Scalar::of(1.0);
                self.apply(&unit, column)?;
            }
        }
        Ok(columns)
    }

    fn sparse_column(&self, j: usize) -> Option<(&[u32], Vec<W>)> {
        let (rows, values) = self.inner.sparse_columns()?.column(j);
        Some((rows, cast(values)))
    }
}

fn gather_dense<T: Scalar>(a: MatRef<'_, T>, indices: &[usize]) -> Vec<T::Wide> {
    let rows = a.nrows();
    let mut columns = Vec::with_capacity(rows * indices.len());
    if matrix::is_column_major(a) {
        for &j in indices {
            columns.extend(
                matrix::column(a, j)
                    .iter()
                    .map(|value| value.cast::<T::Wide>()),
            );
        }
        return columns;
    }
    columns.resize(rows * indices.len(), T::Wide::zero());
    // Eight rows at a time fill whole cache lines of the output.
    for first in (0..rows).step_by(8) {
        let band: [&[T]; 8] =
            std::array::from_fn(|i| matrix::column(a.transpose(), (first + i).min(rows - 1)));
        for (column, &j) in columns.chunks_exact_mut(rows).zip(indices) {
            match column[first..].first_chunk_mut::<8>() {
                Some(line) => (0..8).for_each(|i| line[i] = band[i][j].cast()),
                None => (first..rows).for_each(|i| column[i] = band[i - first][j].cast()),
            }
        }
    }
    columns
}

fn dense_norms<T: Scalar>(a: MatRef<'_, T>) -> Vec<f64> {
    let mut norms = vec![0.0; a.ncols()];
    let (cost, by_column) = (a.nrows() * a.ncols(), matrix::is_column_major(a));
    let width = a.ncols().div_ceil(4).max(64);
    parallel::for_each(
        cost,
        norms.chunks_mut(width).enumerate(),
        |(part, norms)| {
            let block = a.subcols(part * width, norms.len());
            if by_column {
                (0..norms.len()).for_each(|j| norms[j] = norm(matrix::column(block, j)));
            } else {
                row_major_norms(block, norms);
            }
        },
    );
    // Squares leave the range of f64 long before the entries do.
    let largest = norms.iter().copied().fold(0.0, f64::max);
    if !by_column && !(1e-100..1e100).contains(&largest) {
        (0..a.ncols()).for_each(|j| norms[j] = norm(&gather_dense(a, &[j])));
    }
    norms
}

fn row_major_norms<T: Scalar>(a: MatRef<'_, T>, norms: &mut [f64]) {
    let square = |value: T| value.cast::<T::Wide>().modulus_sq();
    let row = |i| &matrix::column(a.transpose(), i)[..a.ncols()];
    vectorized(
        #[inline(always)]
        || {
            let whole = a.nrows() / 4 * 4;
            for i in (0..whole).step_by(4) {
                let entries = row(i)
                    .iter()
                    .zip(row(i + 1))
                    .zip(row(i + 2))
                    .zip(row(i + 3));
                for (sum, (((&p, &q), &r), &s)) in norms.iter_mut().zip(entries) {
                    *sum += square(p) + square(q) + square(r) + square(s);
                }
            }
            for i in whole..a.nrows() {
                norms
                    .iter_mut()
                    .zip(row(i))
                    .for_each(|(sum, &value)| *sum += square(value));
            }
            norms.iter_mut().for_each(|sum| *sum = sum.sqrt());
        },
    );
}
