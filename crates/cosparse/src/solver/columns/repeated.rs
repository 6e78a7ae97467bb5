//! An operator applied to each of several signals, which lie one after the other.

use super::Columns;
use crate::linalg::{MatMut, MatRef, matrix};
use crate::{Operator, Result, Scalar};

/// The columns that are gathered for one matrix product.
const PANEL: usize = 128;

pub(crate) struct Repeated<'a, T: Scalar> {
    a: &'a dyn Operator<T>,
    /// The same operator, if it is a dense matrix, which is then read once for all signals.
    dense: Option<&'a dyn Columns<T>>,
    shape: [usize; 2],
}

impl<'a, T: Scalar> Repeated<'a, T> {
    /// For as many signals as `y` holds measurements of.
    pub fn new(a: &'a dyn Operator<T>, y: &[T]) -> Self {
        let shape = [y.len(), y.len() / a.rows() * a.cols()];
        let dense = None;
        Self { a, dense, shape }
    }

    /// [`Repeated::new`] for a stored matrix.
    pub fn stored(a: &'a dyn Columns<T>, y: &[T]) -> Self {
        Self {
            dense: (y.len() > a.rows() && a.sparse_column(0).is_none()).then_some(a),
            ..Self::new(a, y)
        }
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
        let (rows, cols) = (self.a.rows(), self.a.cols());
        let Some(dense) = self.dense else {
            let mut pairs = x.chunks(cols).zip(out.chunks_mut(rows));
            return pairs.try_for_each(|(x, out)| self.a.apply(x, out));
        };
        let count = x.len() / cols;
        let entries = |&j: &usize| x[j..].iter().step_by(cols).copied();
        let is_used = |j: &usize| entries(j).any(|x| x != T::zero());
        out.fill(T::zero());
        for panel in Vec::from_iter((0..cols).filter(is_used)).chunks(PANEL) {
            let factors: Vec<T> = panel.iter().flat_map(entries).collect();
            matrix::add_product(
                MatMut::from_column_major_slice_mut(out, rows, count),
                T::one(),
                MatRef::from_column_major_slice(&dense.gather(panel)?, rows, panel.len()),
                MatRef::from_row_major_slice(&factors, panel.len(), count),
            );
        }
        Ok(())
    }

    fn adjoint(&self, y: &[T], out: &mut [T]) -> Result<()> {
        let Some(dense) = self.dense else {
            let mut pairs = y.chunks(self.a.rows()).zip(out.chunks_mut(self.a.cols()));
            return pairs.try_for_each(|(y, out)| self.a.adjoint(y, out));
        };
        out.copy_from_slice(&dense.correlate(y));
        Ok(())
    }
}
