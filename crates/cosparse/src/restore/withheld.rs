//! Keeps a few measurements from the loop, to judge its estimate by how well it predicts them.
//!
//! The estimate itself cannot tell how noisy the data is: with fewer measurements than unknowns,
//! a close fit hides their noise in the image's busy parts, and a loose one leaves aliasing.

use super::measured::Measure;
use crate::holdout::Holdout;
use crate::{Operator, Result, Scalar, c64};

/// One measurement in so many is withheld, but no fewer and no more than the two counts.
const RARITY: usize = 24;
const COUNTS: (usize, usize) = (100, 2000);

/// The measurements to withhold.
pub(super) fn choose<T: Scalar>(a: &dyn Operator<T>, y: &[T]) -> Vec<usize> {
    let total = y.len();
    let count = (total / RARITY).clamp(COUNTS.0, COUNTS.1).min(total / 8);
    let keep = Holdout::new(a, |_| true).keep(0, count + count / 8);
    let mut positions: Vec<usize> = (0..total).filter(|&i| !keep[i]).collect();
    // The loop could not do without the largest, such as an image's mean.
    let size = |position: usize| y[position].cast::<c64>().norm();
    positions.sort_by(|&a, &b| size(a).total_cmp(&size(b)));
    positions.truncate(count);
    positions
}

/// An operator, less the withheld measurements.
pub(super) struct Withheld<'a> {
    a: &'a dyn Measure,
    y: &'a [f32],
    /// The numbers in one measurement: two if it is complex.
    width: usize,
    positions: &'a [usize],
}

impl<'a> Withheld<'a> {
    pub fn new(a: &'a dyn Measure, y: &'a [f32], width: usize, positions: &'a [usize]) -> Self {
        Self {
            a,
            y,
            width,
            positions,
        }
    }

    /// The squared error with which an estimate predicts each withheld measurement.
    pub fn misses(&self, estimate: &[f32]) -> Result<Vec<f64>> {
        let mut errors = self.a.apply(estimate)?;
        errors.iter_mut().zip(self.y).for_each(|(e, y)| *e -= y);
        let miss = |&position: &usize| power(&errors[position * self.width..][..self.width]);
        Ok(self.positions.iter().map(miss).collect())
    }

    /// The deviation, in each number, of Gaussian errors with the same median as these.
    pub fn deviation(&self, mut misses: Vec<f64>) -> Option<f64> {
        let median_of_chi_squared = [0.455, 1.386][self.width - 1];
        misses.sort_by(f64::total_cmp);
        Some((misses.get(misses.len() / 2)? / median_of_chi_squared).sqrt())
    }

    fn blanked(&self, mut numbers: Vec<f32>) -> Vec<f32> {
        for position in self.positions {
            numbers[position * self.width..][..self.width].fill(0.0);
        }
        numbers
    }
}

impl Measure for Withheld<'_> {
    fn apply(&self, planes: &[f32]) -> Result<Vec<f32>> {
        self.a.apply(planes).map(|numbers| self.blanked(numbers))
    }

    fn adjoint(&self, numbers: &[f32]) -> Result<Vec<f32>> {
        self.a.adjoint(&self.blanked(numbers.to_vec()))
    }
}

fn power(numbers: &[f32]) -> f64 {
    numbers.iter().map(|&part| f64::from(part).powi(2)).sum()
}
