//! A matrix with every entry stored.

use super::Operator;
use crate::error::ensure;
use crate::linalg::vector::ensure_finite;
use crate::linalg::{MatRef, Scalar, matrix};
use crate::{Error, Result};

/// A dense matrix over any storage, owned or borrowed, which is never copied.
///
/// ```
/// use cosparse::{Operator, operator::Dense};
///
/// let a = Dense::row_major(2, 3, [1.0, 2.0, 3.0, 4.0, 5.0, 6.0])?;
/// let mut y = [0.0; 2];
/// a.apply(&[1.0, 0.0, -1.0], &mut y)?;
/// assert_eq!(y, [-2.0, -2.0]);
/// # Ok::<(), cosparse::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Dense<S> {
    entries: S,
    shape: [usize; 2],
    column_major: bool,
}

impl<S> Dense<S> {
    /// A matrix stored row after row, as in C.
    pub fn row_major<T: Scalar>(rows: usize, cols: usize, entries: S) -> Result<Self>
    where
        S: AsRef<[T]>,
    {
        let len = entries.as_ref().len();
        ensure!(
            rows.checked_mul(cols) == Some(len),
            "a {rows}×{cols} matrix cannot have {len} entries"
        );
        ensure!(len > 0, "the matrix is empty: its shape is {rows}×{cols}");
        Ok(Self {
            entries,
            shape: [rows, cols],
            column_major: rows == 1 || cols == 1,
        })
    }

    /// A matrix stored column after column, as in Fortran.
    pub fn column_major<T: Scalar>(rows: usize, cols: usize, entries: S) -> Result<Self>
    where
        S: AsRef<[T]>,
    {
        Ok(Self {
            column_major: true,
            ..Self::row_major(rows, cols, entries)?
        })
    }

    fn view<T>(&self) -> MatRef<'_, T>
    where
        S: AsRef<[T]>,
    {
        let ([rows, cols], entries) = (self.shape, self.entries.as_ref());
        if self.column_major {
            MatRef::from_column_major_slice(entries, rows, cols)
        } else {
            MatRef::from_row_major_slice(entries, rows, cols)
        }
    }
}

impl<T: Scalar, S: AsRef<[T]> + Send + Sync> Operator<T> for Dense<S> {
    fn input_shape(&self) -> &[usize] {
        &self.shape[1..]
    }

    fn output_shape(&self) -> &[usize] {
        &self.shape[..1]
    }

    fn apply(&self, x: &[T], out: &mut [T]) -> Result<()> {
        matrix::apply(self.view(), x, out);
        Ok(())
    }

    fn adjoint(&self, y: &[T], out: &mut [T]) -> Result<()> {
        matrix::adjoint(self.view(), y, out);
        Ok(())
    }

    fn check(&self) -> Result<()> {
        let mut stored_shape = self.shape;
        if self.column_major {
            stored_shape.reverse();
        }
        let mut checked = ensure_finite("A", self.entries.as_ref(), &stored_shape);
        if let (Err(Error::NonFinite { position, .. }), true) = (&mut checked, self.column_major) {
            position.reverse();
        }
        checked
    }

    fn matrix(&self) -> Option<MatRef<'_, T>> {
        Some(self.view())
    }
}
