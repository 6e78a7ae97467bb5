//! Features brought to one size, so that the units of none of them matter.

use crate::linalg::MatMut;
use crate::linalg::vector::{dot, norm, scale};
use crate::operator::{Dense, Sparse, SparseColumns};
use crate::{Error, Operator, Recovery, Result, Scalar};

/// What a feature is divided by.
#[derive(Clone, Copy, PartialEq)]
pub enum Size {
    /// Its deviation. A column of ones then follows the features.
    Deviation,
    /// The same, as if it occurred in every sample. A rare word could otherwise decide the label of
    /// each text that holds it.
    WherePresent,
}

/// Standardised features, stored by columns.
pub struct Standard<T> {
    pub a: Box<dyn Operator<T>>,
    /// What was subtracted from each feature, and what it was then multiplied by.
    pub shifts: Vec<T>,
    pub factors: Vec<f64>,
    /// The sum of the features' squared deviations.
    pub energy: f64,
}

impl<T: Scalar> Standard<T> {
    pub fn new(features: &dyn Operator<T>, size: Size) -> Result<Self> {
        let (m, n) = (features.rows(), features.cols());
        let (mut energy, ones) = (0.0, usize::from(size == Size::Deviation));
        // One over a feature's size; zero if it varies only by rounding errors.
        let mut factor = |mean: T, spread: f64, present: usize| {
            let count = if size == Size::Deviation { m } else { present } as f64;
            let varies = spread > 4.0 * T::PRECISION * norm(&[mean]) * (m as f64).sqrt();
            energy += if varies { count } else { 0.0 };
            if varies { count.sqrt() / spread } else { 0.0 }
        };
        let present = |column: &[T]| column.iter().filter(|&&x| x != T::zero()).count();
        let (a, (shifts, factors)): (Box<dyn Operator<T>>, _) =
            match (features.sparse_columns(), features.matrix()) {
                (
                    Some(SparseColumns {
                        starts,
                        rows,
                        values,
                    }),
                    _,
                ) => {
                    let mut values = values.to_vec();
                    // Only a full column is centred; the intercept takes up the others' means.
                    let of_column = |ends: &[usize]| {
                        let column = &mut values[ends[0]..ends[1]];
                        let present = present(column);
                        let shift = if column.len() == m {
                            centre(column)
                        } else {
                            T::zero()
                        };
                        let mean: T = column
                            .iter()
                            .map(|x| x.cast::<T::Wide>())
                            .sum::<T::Wide>()
                            .rescaled(1.0 / m as f64);
                        let mut offsets = Vec::from_iter(column.iter().map(|&x| x - mean));
                        offsets.push(mean.rescaled(((m - column.len()) as f64).sqrt()));
                        let factor = factor(shift + mean, norm(&offsets), present);
                        scale(column, factor);
                        (shift, factor)
                    };
                    let changes = starts.windows(2).map(of_column).unzip();
                    values.resize(values.len() + ones * m, T::one());
                    let starts = [starts, &[values.len()][..ones]].concat();
                    let rows = rows.iter().copied().chain(0..(ones * m) as u32).collect();
                    (
                        Box::new(Sparse::from_columns(m, starts, rows, values)?),
                        changes,
                    )
                }
                (_, Some(stored)) => {
                    let mut entries = vec![T::one(); m * (n + ones)];
                    MatMut::from_column_major_slice_mut(&mut entries[..m * n], m, n)
                        .copy_from(stored);
                    let of_column = |column: &mut [T]| {
                        let (present, mean) = (present(column), centre(column));
                        let factor = factor(mean, norm(column), present);
                        scale(column, factor);
                        (mean, factor)
                    };
                    let changes = entries.chunks_mut(m).take(n).map(of_column).unzip();
                    (
                        Box::new(Dense::column_major::<T>(m, n + ones, entries)?),
                        changes,
                    )
                }
                _ => {
                    return Err(Error::Invalid(
                        "regression needs a dense or sparse matrix of features".into(),
                    ));
                }
            };
        Ok(Self {
            a,
            shifts,
            factors,
            energy,
        })
    }

    /// Turns a fit of these features into one of the caller's. Returns what that adds to the intercept.
    pub fn restore(&self, fit: &mut Recovery<T>) -> T {
        let n = self.factors.len();
        let std = fit.std.get_or_insert_with(|| vec![T::Real::of(0.0); n]);
        for (j, &factor) in self.factors.iter().enumerate() {
            (fit.x[j], std[j]) = (fit.x[j].rescaled(factor), std[j].rescaled(factor));
        }
        fit.objective = norm(std).powi(2);
        fit.inclusion.get_or_insert_with(|| vec![0.0; n]);
        fit.errors.clear();
        -dot(
            &Vec::from_iter(self.shifts.iter().map(|shift| shift.conjugate())),
            &fit.x,
        )
    }
}

/// Subtracts the mean, and returns it. Constant values become exactly zero.
pub fn centre<T: Scalar>(values: &mut [T]) -> T {
    let first = values[0];
    let offsets = values
        .iter()
        .map(|&value| (value - first).cast::<T::Wide>());
    let shift: T = offsets
        .sum::<T::Wide>()
        .scaled(1.0 / values.len() as f64)
        .cast();
    values
        .iter_mut()
        .for_each(|value| *value = *value - first - shift);
    first + shift
}
