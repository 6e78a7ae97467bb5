//! Uniform normalised tight frames: `ΩᵀΩ = I`, and every row has norm `√(n/a)`.

use crate::linalg::matrix::multiply;
use crate::linalg::vector::{dot, norm, scale};
use crate::linalg::{MatMut, MatRef};
use crate::model::{normalize, sum};
use crate::runtime::check;
use crate::{Monitor, Result};

/// The most iterations of either Newton method.
pub(super) const MOST_ITERATIONS: usize = 60;

/// A row-major matrix: an operator, or a change to one.
#[derive(Clone)]
pub(super) struct Frame {
    pub values: Vec<f64>,
    pub rows: usize,
    pub cols: usize,
}

impl Frame {
    pub fn new(values: Vec<f64>, cols: usize) -> Self {
        let rows = values.len() / cols;
        Self { values, rows, cols }
    }

    pub fn zeros(rows: usize, cols: usize) -> Self {
        Self::new(vec![0.0; rows * cols], cols)
    }

    pub fn view(&self) -> MatRef<'_, f64> {
        MatRef::from_row_major_slice(&self.values, self.rows, self.cols)
    }

    pub fn view_mut(&mut self) -> MatMut<'_, f64> {
        MatMut::from_row_major_slice_mut(&mut self.values, self.rows, self.cols)
    }

    pub fn row(&self, row: usize) -> &[f64] {
        &self.values[row * self.cols..][..self.cols]
    }

    pub fn rows_mut(&mut self) -> impl Iterator<Item = &mut [f64]> {
        self.values.chunks_exact_mut(self.cols)
    }

    pub fn product(a: MatRef<'_, f64>, b: MatRef<'_, f64>) -> Self {
        let mut product = Self::zeros(a.nrows(), b.ncols());
        multiply(product.view_mut(), a, b);
        product
    }

    /// The squared norm that each row must have.
    pub fn row_share(&self) -> f64 {
        self.cols as f64 / self.rows as f64
    }

    /// `|ωᵢ|² - n/a`.
    pub fn row_excesses(&self) -> Vec<f64> {
        let excess = |row: &[f64]| dot(row, row) - self.row_share();
        self.values.chunks_exact(self.cols).map(excess).collect()
    }

    /// `ΩᵀΩ - I`.
    pub fn slack(&self) -> Self {
        let mut slack = Self::product(self.view().transpose(), self.view());
        let diagonal = slack.values.iter_mut().step_by(self.cols + 1);
        diagonal.for_each(|entry| *entry -= 1.0);
        slack
    }

    /// The nearest matrix with the right row norms.
    pub fn normalize_rows(&mut self) {
        self.rows_mut().for_each(|row| _ = normalize(row));
        let norm = self.row_share().sqrt();
        scale(&mut self.values, norm);
    }

    /// The nearest tight frame, `Ω (ΩᵀΩ)^(-1/2)`, by the Newton-Schulz iteration: near the
    /// constraint, a few products cost less than one decomposition. `false` if `Ω` lacks rank.
    pub fn tighten(&mut self, tolerance: f64, monitor: &dyn Monitor) -> Result<bool> {
        for iteration in 0..MOST_ITERATIONS {
            check(monitor)?;
            let mut slack = self.slack();
            check(monitor)?;
            let error = norm(&slack.values);
            // Eigenvalues must be below 3. At first 1 + error bounds them, and from then on 1.
            let bound = if iteration == 0 { 1.0 + error } else { 1.0 };
            let shrink = (2.0 / bound).min(1.0);
            scale(&mut slack.values, -0.5 * shrink.powf(1.5));
            for entry in slack.values.iter_mut().step_by(self.cols + 1) {
                *entry += shrink.sqrt() * (1.5 - 0.5 * shrink);
            }
            *self = Self::product(self.view(), slack.view());
            if error * error <= tolerance {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The operator on signals of `len` samples. With one column too few, a frame holds its rows
    /// in a basis of the signals that have zero mean.
    pub fn to_samples(&self, len: usize) -> Self {
        let mut operator = Self::zeros(self.rows, len);
        for (index, row) in operator.rows_mut().enumerate() {
            row[..self.cols].copy_from_slice(self.row(index));
            if self.cols < len {
                reflect(row);
            }
        }
        operator
    }

    /// The adjoint of [`Frame::to_samples`].
    pub fn into_basis(mut self, cols: usize) -> Self {
        if cols == self.cols {
            return self;
        }
        let mut values = Vec::with_capacity(self.rows * cols);
        for row in self.rows_mut() {
            reflect(row);
            values.extend_from_slice(&row[..cols]);
        }
        Self::new(values, cols)
    }
}

/// The Householder reflection that swaps the last axis with the constant direction.
fn reflect(row: &mut [f64]) {
    let (entry, last) = ((row.len() as f64).sqrt().recip(), row.len() - 1);
    let along = (entry * sum(row) - row[last]) / (1.0 - entry);
    row.iter_mut().for_each(|value| *value -= along * entry);
    row[last] += along;
}

pub(super) fn largest(values: &[f64]) -> f64 {
    values.iter().fold(0.0, |most, value| value.abs().max(most))
}
