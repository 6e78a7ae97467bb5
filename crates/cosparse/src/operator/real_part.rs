//! A real signal seen through a complex operator, as a real map with twice the rows.

use super::{Dense, Operator, Sparse};
use crate::linalg::vector::{cast, parts};
use crate::{Result, Scalar};

/// The map from real signals to the real and imaginary parts of their measurements, interleaved.
pub fn real_part<'a, T: Scalar>(a: &'a dyn Operator<T>) -> Result<Box<dyn Operator<T::Real> + 'a>> {
    let rows = 2 * a.rows();
    Ok(match (a.matrix(), a.sparse_columns()) {
        (Some(matrix), _) => {
            let entries = matrix.col_iter().flat_map(|column| column.iter());
            let entries: Vec<T::Real> = entries.flat_map(|z| [z.real(), z.imag()]).collect();
            Box::new(Dense::column_major::<T::Real>(rows, a.cols(), entries)?)
        }
        (_, Some(columns)) if rows <= u32::MAX as usize => {
            let starts = columns.starts.iter().map(|start| 2 * start).collect();
            let places = columns
                .rows
                .iter()
                .flat_map(|row| [2 * row, 2 * row + 1])
                .collect();
            Box::new(Sparse::from_columns(
                rows,
                starts,
                places,
                parts(columns.values).to_vec(),
            )?)
        }
        _ => Box::new(RealPart { a, shape: [rows] }),
    })
}

struct RealPart<'a, T> {
    a: &'a dyn Operator<T>,
    shape: [usize; 1],
}

impl<T: Scalar> Operator<T::Real> for RealPart<'_, T> {
    fn input_shape(&self) -> &[usize] {
        self.a.input_shape()
    }

    fn output_shape(&self) -> &[usize] {
        &self.shape
    }

    fn apply(&self, x: &[T::Real], out: &mut [T::Real]) -> Result<()> {
        self.a.apply(&cast(x), bytemuck::cast_slice_mut(out))
    }

    fn adjoint(&self, y: &[T::Real], out: &mut [T::Real]) -> Result<()> {
        let mut back = vec![T::zero(); out.len()];
        self.a.adjoint(bytemuck::cast_slice(y), &mut back)?;
        out.iter_mut()
            .zip(back)
            .for_each(|(out, value)| *out = value.real());
        Ok(())
    }

    /// The complex operator has been checked.
    fn check(&self) -> Result<()> {
        Ok(())
    }
}
