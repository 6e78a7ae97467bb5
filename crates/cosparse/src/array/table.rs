//! A spectrogram, or numbers that are drawn from one: a row for each frame.

use std::ops::Range;

use super::{quantile, widened};
use crate::linalg::vector::add_scaled;

#[derive(Clone, Debug)]
pub struct Table {
    /// One row after another.
    pub values: Vec<f32>,
    pub width: usize,
}

impl Table {
    /// The least power of a signal of unit size, which is below its rounding. Ratios stay finite.
    pub const LEAST: f32 = 1e-18;

    pub fn height(&self) -> usize {
        self.values.len() / self.width
    }

    pub fn rows(&self) -> std::slice::ChunksExact<'_, f32> {
        self.values.chunks_exact(self.width)
    }

    pub fn row(&self, index: usize) -> &[f32] {
        &self.values[index * self.width..][..self.width]
    }

    pub fn column(&self, index: usize) -> Vec<f32> {
        self.values[index..]
            .iter()
            .step_by(self.width)
            .copied()
            .collect()
    }

    /// Each column's value that has this share of the others below it.
    pub fn quantiles(&self, share: f64) -> Vec<f32> {
        (0..self.width)
            .map(|index| quantile(&mut self.column(index), share))
            .collect()
    }

    /// Each column's mean.
    pub fn means(&self) -> Vec<f32> {
        self.mean_of(0..self.height())
    }

    fn mean_of(&self, rows: Range<usize>) -> Vec<f32> {
        let (mut sums, share) = (vec![0.0; self.width], 1.0 / rows.len() as f32);
        rows.for_each(|index| add_scaled(&mut sums, share, self.row(index)));
        sums
    }

    /// The means over so many rows, and so many columns, on each side.
    pub fn smoothed(&self, rows: usize, columns: usize) -> Self {
        let row = |index: usize| {
            smoothed(
                &self.mean_of(widened(&(index..index + 1), rows, self.height())),
                columns,
            )
        };
        Self {
            values: (0..self.height()).flat_map(row).collect(),
            width: self.width,
        }
    }

    /// Each row divided by another.
    pub fn over(&self, divisors: &[f32]) -> Self {
        let mut table = self.clone();
        for row in table.values.chunks_exact_mut(self.width) {
            (row.iter_mut().zip(divisors))
                .for_each(|(value, divisor)| *value = (*value / divisor).min(1e30));
        }
        table
    }

    /// One number for each of these ranges of each row.
    pub fn by_bands(&self, bands: &[Range<usize>], statistic: impl Fn(&[f32]) -> f32) -> Self {
        let row = |row| {
            Vec::from_iter(
                bands
                    .iter()
                    .map(|band| statistic(&<[f32]>::as_ref(row)[band.clone()])),
            )
        };
        Self {
            values: self.rows().flat_map(row).collect(),
            width: bands.len(),
        }
    }
}

pub fn mean(values: &[f32]) -> f32 {
    values.iter().sum::<f32>() / values.len() as f32
}

/// The sum of the squares about the mean.
pub fn variation(values: &[f32]) -> f32 {
    let level = mean(values);
    values.iter().map(|value| (value - level).powi(2)).sum()
}

/// The means over so many values on each side, of those that there are.
pub fn smoothed(values: &[f32], radius: usize) -> Vec<f32> {
    let (len, mut means) = (values.len(), vec![0.0; values.len()]);
    // A running sum would lose the small values after a large one.
    let inner = len.saturating_sub(2 * radius);
    for shift in (0..=2 * radius).filter(|_| inner > 0) {
        add_scaled(
            &mut means[radius..][..inner],
            1.0 / (2 * radius + 1) as f32,
            &values[shift..][..inner],
        );
    }
    for at in (0..radius.min(len)).chain(radius + inner..len) {
        means[at] = mean(&values[widened(&(at..at + 1), radius, len)]);
    }
    means
}
