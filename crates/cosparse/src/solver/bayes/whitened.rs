//! A small system under Gaussian sites, multiplied by `L⁻¹`, where `L Lᴴ` is the covariance of `z`.

use super::{Noise, System};
use crate::linalg::matrix::{self, column};
use crate::linalg::vector::{dots, norm, real_dot};
use crate::linalg::{MatMut, MatRef, Scalar, factor, vectorized};

/// A row whose signal has less than this share of its noise's variance tells only of the noise.
const INAUDIBLE: f64 = 0.01;
/// Unless its residual's square is this many times that variance.
const STRIKING: f64 = 12.0;

/// The whitened matrix and residual.
pub struct Whitened<W> {
    /// `L⁻¹ V`, then `L⁻¹` times the noise gains, then the residual.
    entries: Vec<W>,
    rank: usize,
    unknowns: usize,
    /// `ln det C + rᴴ C⁻¹ r` for all the measurements: the negative log-evidence, up to a constant,
    /// and doubled if they are real.
    pub deviance: f64,
}

impl<W: Scalar<Part = f64>> System<W> {
    /// Whitens the system for sites with these means and variances, then updates the noise.
    pub fn whiten(&self, means: &[W], variances: &[f64], noise: &mut Noise) -> Whitened<W> {
        self.whiten_rows(self.rank(), &self.residual(means), variances, noise)
    }

    /// [`System::whiten`] without the last rows, as far as the noise drowns them.
    pub fn whiten_audible(&self, means: &[W], variances: &[f64], noise: &mut Noise) -> Whitened<W> {
        let (residual, mut signal) = (self.residual(means), vec![0.0; self.rank()]);
        vectorized(
            #[inline(always)]
            || {
                for (j, variance) in variances.iter().enumerate() {
                    let entries = signal.iter_mut().zip(column(self.rows.as_ref(), j));
                    entries.for_each(|(sum, entry)| *sum += variance * entry.modulus_sq());
                }
            },
        );
        let audible = (0..self.rank()).rposition(|i| {
            let noise = noise.variance * self.noise_gains[i].powi(2);
            signal[i] > INAUDIBLE * noise || residual[i].modulus_sq() > STRIKING * noise
        });
        self.whiten_rows(audible.unwrap_or(0) + 1, &residual, variances, noise)
    }

    fn whiten_rows(
        &self,
        rank: usize,
        residual: &[W],
        variances: &[f64],
        noise: &mut Noise,
    ) -> Whitened<W> {
        let (n, noise_variance) = (self.unknowns(), noise.variance);
        let mut entries = Vec::with_capacity(rank * (n + rank + 1));
        (0..n).for_each(|j| entries.extend_from_slice(&column(self.rows.as_ref(), j)[..rank]));
        entries.resize(rank * (n + rank), W::zero());
        for (i, &gain) in self.noise_gains[..rank].iter().enumerate() {
            entries[rank * (n + i) + i] = W::of(gain);
        }
        entries.extend_from_slice(&residual[..rank]);
        let pivots = self.solve_factor(&mut entries, rank, variances, noise_variance);

        let columns = MatRef::from_column_major_slice(&entries, rank, n + rank + 1);
        let (gains, whitened) = (columns.subcols(n, rank), column(columns, n + rank));
        let mut misfit = vec![W::zero(); rank];
        matrix::adjoint(gains, whitened, &mut misfit);
        let trace: f64 = (0..rank).map(|i| norm(column(gains, i)).powi(2)).sum();
        let drowned = residual.iter().zip(&self.noise_gains).skip(rank);
        let drowned: f64 = drowned.map(|(r, g)| r.modulus_sq() / (g * g)).sum();
        let outside = (self.leftover + drowned) / noise_variance;
        let spare = (self.spare + self.rank() - rank) as f64;
        noise.update(
            noise_variance * real_dot(&misfit, &misfit) + outside,
            noise_variance * trace + spare,
            self.rank() + self.spare,
        );
        let pivot = |i: usize| (pivots[i] / self.noise_gains[i]).ln();
        let determinant = 2.0 * (0..rank).map(pivot).sum::<f64>() + spare * noise_variance.ln();
        Whitened {
            deviance: determinant + real_dot(whitened, whitened) + outside,
            entries,
            rank,
            unknowns: n,
        }
    }

    /// Multiplies columns of `rank` entries by `L⁻¹`, and returns the diagonal of `L`.
    fn solve_factor(
        &self,
        entries: &mut [W],
        rank: usize,
        variances: &[f64],
        noise: f64,
    ) -> Vec<f64> {
        if let Some(deviations) = self.deviations(rank, variances, noise) {
            let weights: Vec<f64> = deviations.iter().map(|deviation| 1.0 / deviation).collect();
            for column in entries.chunks_exact_mut(rank) {
                (column.iter_mut().zip(&weights)).for_each(|(x, &weight)| *x = x.scaled(weight));
            }
            return deviations;
        }
        let (lower, count) = (self.factor(rank, variances, noise), entries.len() / rank);
        factor::solve_lower(
            lower.as_ref(),
            MatMut::from_column_major_slice_mut(entries, rank, count),
        );
        (0..rank).map(|i| lower[(i, i)].real()).collect()
    }
}

impl<W: Scalar<Part = f64>> Whitened<W> {
    /// `L⁻¹ V`.
    pub fn matrix(&self) -> MatRef<'_, W> {
        MatRef::from_column_major_slice(
            &self.entries[..self.rank * self.unknowns],
            self.rank,
            self.unknowns,
        )
    }

    /// `L⁻¹ (z - V means)`.
    pub fn residual(&self) -> &[W] {
        &self.entries[self.entries.len() - self.rank..]
    }

    /// Each entry's [`cavity`], and its mean, under the sites for which this was whitened.
    pub fn read(&self, means: &[W], variances: &[f64]) -> (Vec<(W, f64)>, Vec<W>) {
        let read = |j: usize| {
            let column = column(self.matrix(), j);
            let [information, score] = dots([column, self.residual()], column);
            let score = score.conjugate();
            let reading = cavity(information.real(), score, means[j], variances[j]);
            (reading, means[j] + score.scaled(variances[j]))
        };
        (0..self.unknowns).map(read).unzip()
    }
}

/// The reading of an entry and its variance, without the entry's own site.
///
/// For its column `a`, the Fisher `information` is `aᴴ C⁻¹ a`, and the `score` is
/// `aᴴ C⁻¹ (z - V means)`.
#[inline(always)]
pub fn cavity<W: Scalar<Part = f64>>(
    information: f64,
    score: W,
    mean: W,
    variance: f64,
) -> (W, f64) {
    // A zero column has none.
    let total = 1.0 / information.max(1e-60);
    (
        mean + score.scaled(total),
        (total - variance).max(1e-10 * total),
    )
}
