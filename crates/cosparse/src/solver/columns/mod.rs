//! An operator seen column by column, in double precision whatever its own.

mod dense;
mod products;
mod repeated;

pub(crate) use repeated::Repeated;

use crate::linalg::vector::{cast, converted, near_unit_norm, norm, scale, viewed_as};
use crate::linalg::{Mat, MatRef};
use crate::operator::{Dense, Sparse};
use crate::runtime::parallel;
use crate::{Monitor, Operator, Result, Scalar};

/// The most entries of a dense matrix that are copied to double precision.
const LARGEST_COPY: usize = 1 << 24;

/// A dense matrix with this many entries takes longer to read than to multiply.
const UNCACHED: usize = 1 << 18;
/// Columns that one thread gathers at a time.
const GATHERED: usize = 8;
/// With this many entries, a product is worth taking along with the norms.
const LEAST_FUSED: usize = 1 << 14;

/// What the exact solvers need of a matrix. They see only this, so they compile for two types.
pub(crate) trait Columns<W: Scalar>: Operator<W> {
    /// The norm of each column, if the entries are stored; NaN or infinite if an entry is.
    fn norms(&self) -> Option<&[f64]>;
    /// The chosen columns, one after the other. Rising indices are the fastest.
    fn gather(&self, indices: &[usize]) -> Result<Vec<W>>;
    /// Copies non-zero columns of a dense matrix at unit norm, in single precision.
    fn copy_narrow(&self, indices: &[usize], out: &mut [&mut [W::Narrow]]);
    /// The rows and values of a column, if the matrix is sparse.
    fn sparse_column(&self, j: usize) -> Option<(&[u32], Vec<W>)>;
    /// The lower triangle of the Gram matrix of non-zero columns at unit norm, followed by `last`.
    /// `None` if the matrix is not dense, or the monitor cancels.
    fn unit_gram(&self, indices: &[usize], last: &[W], monitor: &dyn Monitor) -> Option<Mat<W>>;
    /// Whether the matrix is dense, and so large that one product costs nearly as much as several.
    fn is_slow_to_read(&self) -> bool;
    /// A dense matrix's adjoint times several vectors, one after the other.
    fn correlate(&self, vectors: &[W]) -> Vec<W>;
    /// Takes `factor A x` from a residual for each of the signals `x`, and [correlates](Self::correlate) those.
    fn subtract_and_correlate(&self, signals: &[W], factor: f64, residuals: &mut [W]) -> Vec<W>;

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
    pub inner: &'a dyn Operator<T>,
    norms: Option<Vec<f64>>,
    /// A vector, and the adjoint's product with it.
    known_product: Option<(Vec<T>, Vec<T>)>,
}

impl<'a, T: Scalar> Widened<'a, T> {
    /// Checks the operator. The pass that measures stored columns finds NaN too.
    pub fn new(inner: &'a dyn Operator<T>) -> Result<Self> {
        Self::for_measurements(inner, &[])
    }

    /// [`Widened::new`], where that pass also takes the product with which a solve of `y` starts.
    pub fn for_measurements(inner: &'a dyn Operator<T>, y: &[T]) -> Result<Self> {
        let mut known_product = None;
        let norms = match (inner.matrix(), inner.sparse_columns()) {
            (Some(a), _) if y.len() == a.nrows() && y.len() * a.ncols() >= LEAST_FUSED => {
                let y = near_unit_norm(y).0;
                let (norms, product) = dense::norms_and_product(a, &y);
                known_product = Some((y, product));
                Some(norms)
            }
            (Some(a), _) => Some(dense::norms_and_product(a, &[]).0),
            (_, Some(a)) => Some((0..inner.cols()).map(|j| norm(a.column(j).1)).collect()),
            _ => None,
        };
        let is_finite = |norms: &Vec<f64>| norms.iter().all(|norm| norm.is_finite());
        if !norms.as_ref().is_some_and(is_finite) {
            inner.check()?;
        }
        Ok(Self {
            inner,
            norms,
            known_product,
        })
    }

    /// Stored entries of single precision in double, unless they are too many.
    pub fn double_precision_copy(&self) -> Result<Option<Box<dyn Operator<T::Wide>>>> {
        let (rows, cols) = (self.inner.rows(), self.inner.cols());
        Ok(match self.inner.sparse_columns() {
            _ if size_of::<T>() == size_of::<T::Wide>() => None,
            Some(a) => {
                let (starts, places) = (a.starts.to_vec(), a.rows.to_vec());
                Some(Box::new(Sparse::from_columns(
                    rows,
                    starts,
                    places,
                    cast(a.values),
                )?))
            }
            None if rows * cols > LARGEST_COPY => None,
            None => {
                let entries = self.gather(&(0..cols).collect::<Vec<_>>())?;
                Some(Box::new(Dense::column_major::<T::Wide>(
                    rows, cols, entries,
                )?))
            }
        })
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

    /// Each index with the factor that brings its column to unit norm.
    fn unit_factors(&self, indices: &[usize]) -> Vec<(usize, f64)> {
        let norms = self.norms.as_deref().unwrap_or_default();
        indices.iter().map(|&j| (j, 1.0 / norms[j])).collect()
    }

    fn dense(&self) -> MatRef<'_, T> {
        self.inner.matrix().expect("the matrix is dense")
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
        Self::convert(y, out, |y, out| match &self.known_product {
            Some((known, product)) if known == y => {
                out.copy_from_slice(product);
                Ok(())
            }
            _ => self.inner.adjoint(y, out),
        })
    }
}

impl<T: Scalar<Wide = W>, W: Scalar> Columns<W> for Widened<'_, T> {
    fn norms(&self) -> Option<&[f64]> {
        self.norms.as_deref()
    }

    fn gather(&self, indices: &[usize]) -> Result<Vec<W>> {
        let mut columns = vec![W::zero(); self.rows() * indices.len()];
        let mut out: Vec<_> = columns.chunks_mut(self.rows()).collect();
        if let Some(a) = self.inner.matrix() {
            let whole: Vec<_> = indices.iter().map(|&j| (j, 1.0)).collect();
            let shares = whole.chunks(GATHERED).zip(out.chunks_mut(GATHERED));
            // In a row-major matrix each entry lies in a cache line of its own.
            let cost = 12 * a.nrows() * indices.len();
            parallel::for_each(cost, shares, |(whole, out)| dense::copy(a, whole, out));
            return Ok(columns);
        }
        for (column, &j) in out.into_iter().zip(indices) {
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

    fn copy_narrow(&self, indices: &[usize], out: &mut [&mut [W::Narrow]]) {
        dense::copy(self.dense(), &self.unit_factors(indices), out);
    }

    fn sparse_column(&self, j: usize) -> Option<(&[u32], Vec<W>)> {
        let (rows, values) = self.inner.sparse_columns()?.column(j);
        Some((rows, cast(values)))
    }

    fn unit_gram(&self, indices: &[usize], last: &[W], monitor: &dyn Monitor) -> Option<Mat<W>> {
        dense::gram(
            self.inner.matrix()?,
            &self.unit_factors(indices),
            last,
            monitor,
        )
    }

    fn is_slow_to_read(&self) -> bool {
        self.inner.matrix().is_some() && self.rows() * self.cols() >= UNCACHED
    }

    fn correlate(&self, vectors: &[W]) -> Vec<W> {
        converted(products::correlate(self.dense(), &viewed_as(vectors)))
    }

    fn subtract_and_correlate(&self, signals: &[W], factor: f64, residuals: &mut [W]) -> Vec<W> {
        products::subtract_and_correlate(self.dense(), &viewed_as(signals), factor, residuals)
    }
}
