//! The analysis model: a signal is orthogonal to many rows of an operator.

use rand::seq::SliceRandom;

use super::chunks::map_chunks;
use super::signals::{center, normalize};
use super::{Archive, Patterns, Signals, Stored};
use crate::error::{ensure, ensure_nonnegative};
use crate::linalg::matrix::multiply;
use crate::linalg::random::{gaussian, generator};
use crate::linalg::vector::{add_scaled, dot, norm};
use crate::linalg::{MatMut, MatRef};
use crate::runtime::checkpoint;
use crate::{Monitor, Result};

/// The most numbers that [`AnalysisOperator::sample`] returns.
const MOST_SAMPLES: usize = 1 << 30;
/// Orders of the rows to try before a cosparsity counts as out of reach.
const ATTEMPTS: usize = 100;

/// An operator `Ω` for which `Ω x` has many zeros.
///
/// ```
/// use cosparse::model::{AnalysisOperator, Grid, Patterns, Signals};
/// use cosparse::Unwatched;
///
/// let differences = vec![1.0, -1.0, 0.0, 0.0, 1.0, -1.0];
/// let omega = AnalysisOperator::new(Patterns::new(differences, 3, None)?);
/// let steps = omega.sample(4, 1, 0, &Unwatched)?;
/// let signals = Signals::rows(Grid::new(&steps[..], &[4, 3]))?;
/// assert_eq!(omega.cosparsity(&signals, 1e-9, &Unwatched)?, [1; 4]);
/// # Ok::<(), cosparse::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct AnalysisOperator {
    rows: Patterns,
}

impl AnalysisOperator {
    /// An operator with these rows, which need not form a frame.
    pub fn new(rows: Patterns) -> Self {
        Self { rows }
    }

    /// The rows.
    pub fn rows(&self) -> &Patterns {
        &self.rows
    }

    /// For each signal `x`, how many rows `ω` have `|ω·x| ≤ tol |ω| |x|`.
    ///
    /// If the rows have zero mean, `|x|` leaves out the signal's mean too.
    pub fn cosparsity(
        &self,
        signals: &Signals,
        tol: f64,
        monitor: &dyn Monitor,
    ) -> Result<Vec<usize>> {
        ensure_nonnegative("tol", tol)?;
        self.rows.ensure_fits(signals)?;
        signals.ensure_complete()?;
        let (rows, len) = (self.rows.count(), self.rows.signal_len());
        let bounds: Vec<f64> = self.rows.iter().map(|row| tol * norm(row)).collect();
        let ignores_means = (self.rows.iter()).all(|row| {
            let sum: f64 = row.iter().sum();
            sum.abs() <= 1e-6 * norm(row)
        });
        let count = |_: &mut (), range: std::ops::Range<usize>| {
            let mut units = vec![0.0; range.len() * len];
            for (index, unit) in range.clone().zip(units.chunks_exact_mut(len)) {
                signals.read(index, unit);
                if ignores_means {
                    center(unit);
                }
                normalize(unit);
            }
            let mut products = vec![0.0; range.len() * rows];
            multiply(
                MatMut::from_column_major_slice_mut(&mut products, rows, range.len()),
                self.rows.matrix(),
                MatRef::from_column_major_slice(&units, len, range.len()),
            );
            let zeros = |z: &[f64]| {
                z.iter()
                    .zip(&bounds)
                    .filter(|(z, b)| z.abs() <= **b)
                    .count()
            };
            products.chunks_exact(rows).map(zeros).collect::<Vec<_>>()
        };
        Ok(map_chunks(signals.count(), rows * len, monitor, || (), count)?.concat())
    }

    /// `count` random unit signals, one after another, each orthogonal to `cosparsity` random rows.
    pub fn sample(
        &self,
        count: usize,
        cosparsity: usize,
        seed: u64,
        monitor: &dyn Monitor,
    ) -> Result<Vec<f64>> {
        let len = self.rows.signal_len();
        ensure!(
            count.saturating_mul(len) <= MOST_SAMPLES,
            "{count} signals of {len} samples exceed the limit of {MOST_SAMPLES} numbers"
        );
        let mut generator = generator(seed);
        let mut rows: Vec<&[f64]> = self.rows.iter().collect();
        let mut signals = Vec::with_capacity(count * len);
        for index in 0..count {
            checkpoint(monitor, index, count)?;
            let basis = (0..ATTEMPTS).find_map(|_| {
                rows.shuffle(&mut generator);
                proper_span(&rows, cosparsity)
            });
            let Some(basis) = basis else {
                let message = format!("no signal is orthogonal to {cosparsity} random rows");
                return Err(crate::Error::Invalid(message + ": lower the cosparsity"));
            };
            let mut signal = gaussian(&mut generator, len);
            project_off(&basis, &mut signal);
            normalize(&mut signal);
            signals.append(&mut signal);
        }
        Ok(signals)
    }
}

/// An orthonormal basis for the first `count` rows that leave room for a signal.
fn proper_span(rows: &[&[f64]], count: usize) -> Option<Vec<Vec<f64>>> {
    let (mut basis, mut taken) = (Vec::new(), 0);
    for row in rows {
        if taken == count {
            break;
        }
        let mut rest = row.to_vec();
        normalize(&mut rest);
        project_off(&basis, &mut rest);
        if normalize(&mut rest) < 1e-12 {
            taken += 1;
        } else if basis.len() + 1 < row.len() {
            basis.push(rest);
            taken += 1;
        }
    }
    (taken == count).then_some(basis)
}

/// Gram-Schmidt; the second pass removes what rounding left.
fn project_off(basis: &[Vec<f64>], vector: &mut [f64]) {
    for direction in basis.iter().chain(basis) {
        add_scaled(vector, -dot(direction, vector), direction);
    }
}

impl Stored for AnalysisOperator {
    const KIND: &str = "analysis_operator";

    fn store(&self, archive: &mut Archive) {
        self.rows.store("matrix", archive);
    }

    fn restore(archive: &Archive) -> Result<Self> {
        Patterns::restore("matrix", archive).map(Self::new)
    }
}
