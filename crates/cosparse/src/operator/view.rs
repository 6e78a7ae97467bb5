//! Matrices of faer and of ndarray as operators, read where they lie.

use super::Operator;
use crate::error::ensure;
use crate::linalg::{Mat, MatMut, MatRef, Scalar, matrix};
use crate::{Error, Result};

/// A borrowed matrix of faer, with any strides. It is never copied.
///
/// With the feature `ndarray`, that crate's arrays with two axes are operators themselves. The
/// methods for a stored matrix need contiguous rows or columns; any other counts as matrix-free.
///
/// ```
/// use cosparse::{Options, View, lasso};
///
/// let a = faer::Mat::<f64>::identity(3, 2);
/// let found = lasso(&View::from(&a), &[3.0, 0.5, 9.0], 1.0, &Options::default())?;
/// assert!((found.x[0] - 2.0).abs() < 1e-6 && found.x[1] == 0.0);
/// # Ok::<(), cosparse::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct View<'a, T> {
    entries: MatRef<'a, T>,
    shape: [usize; 2],
}

impl<'a, T> From<MatRef<'a, T>> for View<'a, T> {
    fn from(entries: MatRef<'a, T>) -> Self {
        let shape = entries.shape().into();
        Self { entries, shape }
    }
}

impl<'a, T> From<&'a Mat<T>> for View<'a, T> {
    fn from(matrix: &'a Mat<T>) -> Self {
        matrix.as_ref().into()
    }
}

impl<'a, T> View<'a, T> {
    fn contiguous(&self) -> Option<MatRef<'a, T>> {
        Some(self.entries).filter(|a| a.row_stride() == 1 || a.col_stride() == 1)
    }
}

impl<T: Scalar> Operator<T> for View<'_, T> {
    fn input_shape(&self) -> &[usize] {
        &self.shape[1..]
    }

    fn output_shape(&self) -> &[usize] {
        &self.shape[..1]
    }

    fn apply(&self, x: &[T], out: &mut [T]) -> Result<()> {
        match self.contiguous() {
            Some(a) => matrix::apply(a, x, out),
            None => matrix::multiply(column_mut(out), self.entries, column(x)),
        }
        Ok(())
    }

    fn adjoint(&self, y: &[T], out: &mut [T]) -> Result<()> {
        match self.contiguous() {
            Some(a) => matrix::adjoint(a, y, out),
            None => matrix::multiply(column_mut(out), self.entries.adjoint(), column(y)),
        }
        Ok(())
    }

    fn check(&self) -> Result<()> {
        let [rows, cols] = self.shape;
        ensure!(
            rows > 0 && cols > 0,
            "the matrix is empty: its shape is {rows}×{cols}"
        );
        let mut places = (0..rows).flat_map(|i| (0..cols).map(move |j| (i, j)));
        match places.find(|&place| !self.entries[place].finite()) {
            Some((i, j)) => Err(Error::NonFinite {
                name: "A".to_owned(),
                position: vec![i, j],
            }),
            None => Ok(()),
        }
    }

    fn matrix(&self) -> Option<MatRef<'_, T>> {
        self.contiguous()
    }
}

fn column<T>(values: &[T]) -> MatRef<'_, T> {
    MatRef::from_column_major_slice(values, values.len(), 1)
}

fn column_mut<T>(values: &mut [T]) -> MatMut<'_, T> {
    let len = values.len();
    MatMut::from_column_major_slice_mut(values, len, 1)
}

#[cfg(feature = "ndarray")]
mod arrays {
    use ndarray::{ArrayBase, ArrayView2, Data, Ix2};

    use super::{MatRef, Operator, Result, Scalar, View};

    impl<'a, T> From<ArrayView2<'a, T>> for View<'a, T> {
        fn from(array: ArrayView2<'a, T>) -> Self {
            let ((rows, cols), strides) = (array.dim(), array.strides());
            // SAFETY: the view lends these entries for `'a`, at these strides from its first one.
            unsafe { MatRef::from_raw_parts(array.as_ptr(), rows, cols, strides[0], strides[1]) }
                .into()
        }
    }

    impl<T: Scalar, S: Data<Elem = T> + Send + Sync> Operator<T> for ArrayBase<S, Ix2> {
        fn input_shape(&self) -> &[usize] {
            &self.shape()[1..]
        }

        fn output_shape(&self) -> &[usize] {
            &self.shape()[..1]
        }

        fn apply(&self, x: &[T], out: &mut [T]) -> Result<()> {
            View::from(self.view()).apply(x, out)
        }

        fn adjoint(&self, y: &[T], out: &mut [T]) -> Result<()> {
            View::from(self.view()).adjoint(y, out)
        }

        fn check(&self) -> Result<()> {
            View::from(self.view()).check()
        }

        fn matrix(&self) -> Option<MatRef<'_, T>> {
            View::from(self.view()).contiguous()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::Planted;
    use crate::{Options, Sparse, lasso};

    fn assert_solves(planted: &Planted, a: &dyn Operator<f64>) {
        let options = Options {
            tol: Some(1e-11),
            ..Options::default()
        };
        planted.assert_solves_lasso(&lasso(a, &planted.y, 0.8, &options).unwrap().x, 0.8);
    }

    #[test]
    fn every_layout_gives_the_solution() {
        let planted = Planted::new(0);
        let dense = planted.matrix();
        let a = dense.matrix().unwrap();
        let (rows, cols) = a.shape();
        let (owned, flipped) = (a.to_owned(), a.reverse_rows().to_owned());
        assert_solves(&planted, &View::from(&owned));
        assert_solves(&planted, &View::from(flipped.as_ref().reverse_rows()));
        assert_eq!(
            View::from(&owned).matrix().unwrap().as_ptr(),
            owned.as_ptr()
        );

        let starts = (0..=rows).map(|i| i * cols).collect();
        let entries = (0..rows * cols).map(|at| ((at % cols) as u32, a[(at / cols, at % cols)]));
        let (columns, values) = entries.unzip();
        assert_solves(
            &planted,
            &Sparse::from_rows(cols, starts, columns, values).unwrap(),
        );

        #[cfg(feature = "ndarray")]
        {
            let doubled = ndarray::Array2::from_shape_fn((rows, 2 * cols), |(i, j)| a[(i, j / 2)]);
            let strided = doubled.slice(ndarray::s![.., ..;2]);
            assert_solves(&planted, &strided);
            assert_solves(&planted, &strided.to_owned());
        }
    }
}
