//! Seeded problems for the unit tests, and direct sums that share no code with the solvers.

use crate::linalg::random::{gaussian, generator};
use crate::operator::Dense;
use crate::solver::{Solver, drive};
use crate::{Status, Unwatched};

pub const ROWS: usize = 24;
pub const COLS: usize = 50;

/// Exact measurements of a sparse signal, by a Gaussian matrix.
pub struct Planted {
    /// Row by row.
    pub entries: Vec<f64>,
    pub x: Vec<f64>,
    pub y: Vec<f64>,
}

impl Planted {
    pub fn new(seed: u64) -> Self {
        let mut x = vec![0.0; COLS];
        (x[3], x[20], x[41]) = (2.0, -1.0, 0.5);
        let entries = gaussian::<f64>(&mut generator(seed), ROWS * COLS);
        let y = entries.chunks(COLS).map(|row| dot(row, &x)).collect();
        Self { entries, x, y }
    }

    pub fn matrix(&self) -> Dense<&[f64]> {
        Dense::row_major::<f64>(ROWS, COLS, &self.entries[..]).unwrap()
    }

    /// `Aᵀ (y - A x)`.
    pub fn correlations(&self, x: &[f64]) -> Vec<f64> {
        let rows = || self.entries.chunks(COLS).zip(&self.y);
        let residual: Vec<f64> = rows().map(|(row, y)| y - dot(row, x)).collect();
        let of_column = |j: usize| rows().zip(&residual).map(|((row, _), r)| row[j] * r).sum();
        (0..COLS).map(of_column).collect()
    }

    /// Holds `x` to the lasso's optimality conditions.
    pub fn assert_solves_lasso(&self, x: &[f64], lam: f64) {
        assert!(x.iter().any(|&x| x != 0.0));
        for (&x, correlation) in x.iter().zip(self.correlations(x)) {
            let miss = match x {
                0.0 => correlation.abs() - lam,
                _ => (correlation - lam.copysign(x)).abs(),
            };
            assert!(miss < 1e-4 * lam, "{correlation} at {x}");
        }
    }
}

pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

#[track_caller]
pub fn assert_close(a: &[f64], b: &[f64], tolerance: f64) {
    let is_close = a.iter().zip(b).all(|(a, b)| (a - b).abs() <= tolerance);
    assert!(is_close && a.len() == b.len(), "{a:?} is not {b:?}");
}

/// Runs a solver to its end.
pub fn finish(solver: &mut dyn Solver) -> Status {
    drive(solver, 20_000, &Unwatched).unwrap().status
}
