//! An operator applied to each of several signals, which lie one after the other.

use crate::linalg::{MatMut, MatRef, matrix};
use crate::{Operator, Result, Scalar};

/// The block diagonal matrix of so many copies of an operator. It takes and gives flat arrays.
pub(crate) struct Repeated<'a, T: Scalar> {
    a: &'a dyn Operator<T>,
    count: usize,
    shape: [usize; 2],
}

impl<'a, T: Scalar> Repeated<'a, T> {
    /// For as many signals as `y` holds measurements of.
    pub fn new<U>(a: &'a dyn Operator<T>, y: &[U]) -> Self {
        Self::times(a, y.len() / a.rows())
    }

    pub fn times(a: &'a dyn Operator<T>, count: usize) -> Self {
        let shape = [count * a.rows(), count * a.cols()];
        Self { a, count, shape }
    }

    /// The matrix and the signals as its factors, if one product can read it once for all of them.
    fn factors<'x>(
        &self,
        x: &'x [T],
        out: &'x mut [T],
    ) -> Option<(MatMut<'x, T>, MatRef<'_, T>, MatRef<'x, T>)> {
        let (count, height) = (self.count, out.len() / self.count);
        Some((
            MatMut::from_column_major_slice_mut(out, height, count),
            self.a.matrix().filter(|_| count > 1)?,
            MatRef::from_column_major_slice(x, x.len() / count, count),
        ))
    }
}

impl<T: Scalar> Operator<T> for Repeated<'_, T> {
    fn input_shape(&self) -> &[usize] {
        &self.shape[1..]
    }

    fn output_shape(&self) -> &[usize] {
        &self.shape[..1]
    }

    fn apply(&self, x: &[T], out: &mut [T]) -> Result<()> {
        if let Some((out, a, x)) = self.factors(x, out) {
            matrix::multiply(out, a, x);
            return Ok(());
        }
        let mut pairs = x.chunks(self.a.cols()).zip(out.chunks_mut(self.a.rows()));
        pairs.try_for_each(|(x, out)| self.a.apply(x, out))
    }

    fn adjoint(&self, y: &[T], out: &mut [T]) -> Result<()> {
        if let Some((out, a, y)) = self.factors(y, out) {
            matrix::multiply(out, a.adjoint(), y);
            return Ok(());
        }
        let mut pairs = y.chunks(self.a.rows()).zip(out.chunks_mut(self.a.cols()));
        pairs.try_for_each(|(y, out)| self.a.adjoint(y, out))
    }

    fn has_orthonormal_rows(&self) -> bool {
        self.a.has_orthonormal_rows()
    }

    fn has_orthonormal_columns(&self) -> bool {
        self.a.has_orthonormal_columns()
    }

    fn bands(&self) -> Option<Vec<u32>> {
        self.a.bands().map(|bands| bands.repeat(self.count))
    }

    fn check(&self) -> Result<()> {
        self.a.check()
    }
}
