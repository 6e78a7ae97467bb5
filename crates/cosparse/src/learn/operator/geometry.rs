//! The linearisation of the constraint on a frame.
//!
//! Scaling the rows of a tight frame by `exp(t)` and tightening it again changes their squared
//! norms by `2 (diag(P) - P∘P) t`, where `P = Ω Ωᵀ`. That graph Laplacian gives both a Newton
//! method for the norms and the projection onto the tangent space.

use super::frame::{Frame, largest};
use crate::linalg::MatMut;
use crate::linalg::factor::{cholesky, solve_lower, solve_lower_adjoint};
use crate::linalg::matrix::add_product;
use crate::linalg::vector::{add_scaled, dot, scale};
use crate::runtime::check;
use crate::{Monitor, Result};

/// The constraint's linearisation at a tight frame.
pub(super) struct Geometry {
    /// `P`, the inner products of the rows.
    pub overlaps: Frame,
    /// The Cholesky factor of the damped Laplacian, column-major.
    factor: Option<Frame>,
}

impl Geometry {
    pub fn new(frame: &Frame, damping: f64) -> Self {
        let overlaps = Frame::product(frame.view(), frame.view().transpose());
        let mut laplacian = overlaps.clone();
        for (index, row) in laplacian.rows_mut().enumerate() {
            // Not P's diagonal: this sum keeps the matrix definite when the frame is not quite tight.
            let degree = dot(row, row);
            row.iter_mut().for_each(|entry| *entry *= -*entry);
            row[index] += degree + damping;
        }
        let factor = cholesky(laplacian.view_mut().transpose_mut()).then_some(laplacian);
        Self { overlaps, factor }
    }

    fn solve(&self, side: &mut [f64]) {
        if let Some(factor) = &self.factor {
            let mut side = MatMut::from_column_major_slice_mut(side, factor.rows, 1);
            solve_lower(factor.view().transpose(), side.as_mut());
            solve_lower_adjoint(factor.view().transpose(), side);
        }
    }

    /// Scales the rows so that tightening will remove these excesses, to first order.
    pub fn balance(&self, frame: &mut Frame, mut excesses: Vec<f64>) {
        self.solve(&mut excesses);
        let rate = -0.5 / largest(&excesses).max(1.0);
        for (row, excess) in frame.rows_mut().zip(excesses) {
            scale(row, (rate * excess).exp());
        }
    }

    /// Keeps the part of `change` along which `frame` stays feasible.
    pub fn keep_tangent(
        &self,
        frame: &Frame,
        change: &mut Frame,
        monitor: &dyn Monitor,
    ) -> Result<()> {
        let mut inner = Frame::product(frame.view().transpose(), change.view());
        let size = inner.cols;
        for i in 0..size {
            for j in 0..=i {
                let mean = 0.5 * (inner.values[i * size + j] + inner.values[j * size + i]);
                (inner.values[i * size + j], inner.values[j * size + i]) = (mean, mean);
            }
        }
        check(monitor)?;
        add_product(change.view_mut(), -1.0, frame.view(), inner.view());
        check(monitor)?;
        let growth = |row| dot(frame.row(row), change.row(row));
        let mut stretches: Vec<f64> = (0..frame.rows).map(growth).collect();
        self.solve(&mut stretches);
        let mut normal = frame.clone();
        for (row, stretch) in normal.rows_mut().zip(stretches) {
            scale(row, stretch);
        }
        add_scaled(&mut change.values, -1.0, &normal.values);
        add_product(change.view_mut(), 1.0, self.overlaps.view(), normal.view());
        Ok(())
    }
}
