//! A small system under Gaussian sites, multiplied by `L⁻¹`, where `L Lᴴ` is the covariance of `z`.

use super::{Algebra, DRAWS, Factored, Related, Sites, System, draw};
use crate::Result;
use crate::linalg::matrix::{self, column};
use crate::linalg::vector::{dots, norm, real_dot};
use crate::linalg::{Mat, MatMut, MatRef, Scalar, factor};
use crate::solver::bayes::Noise;

impl<W: Scalar<Part = f64>> System<W> {
    /// `L⁻¹ V`, then `L⁻¹` times the noise gains, then `L⁻¹` times each signal's residual; and the
    /// diagonal of `L`.
    fn whiten(&self, means: &[W], variances: &[f64], noise: f64) -> (Vec<W>, Vec<f64>) {
        let (rank, n, residual) = (self.rank(), self.unknowns(), self.residual(means));
        let mut entries = Vec::with_capacity(rank * (n + rank) + residual.len());
        (0..n).for_each(|j| entries.extend_from_slice(column(self.rows.as_ref(), j)));
        entries.resize(rank * (n + rank), W::zero());
        for (i, &gain) in self.noise_gains.iter().enumerate() {
            entries[rank * (n + i) + i] = W::of(gain);
        }
        entries.extend(residual);
        let pivots = self.solve_factor(&mut entries, rank, variances, noise);
        (entries, pivots)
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

impl<W: Scalar<Part = f64>> Algebra<W> for System<W> {
    fn cavities(&mut self, sites: &Sites<W>, noise: &mut Noise) -> Result<Vec<(W, f64)>> {
        let (rank, n, level) = (self.rank(), self.unknowns(), noise.variance);
        let (means, variances, signals) =
            (&sites.means, &sites.variances[..n], sites.means.len() / n);
        let (entries, pivots) = self.whiten(means, variances, level);
        let whitened = MatRef::from_column_major_slice(&entries, rank, n + rank + signals);
        let (gains, residuals) = (whitened.subcols(n, rank), &entries[rank * (n + rank)..]);

        let (mut misfit, mut observed) = (vec![W::zero(); rank], 0.0);
        for residual in residuals.chunks(rank) {
            matrix::adjoint(gains, residual, &mut misfit);
            observed += level * real_dot(&misfit, &misfit);
        }
        self.noise_shares = (0..rank)
            .map(|i| level * norm(column(gains, i)).powi(2))
            .collect();
        let (outside, spare) = (self.leftover / level, self.spare as f64);
        let expected = self.noise_shares.iter().sum::<f64>() + spare;
        noise.update(
            observed + outside,
            signals as f64 * expected,
            signals * (rank + self.spare),
        );
        let pivot = |i: usize| (pivots[i] / self.noise_gains[i]).ln();
        let determinant = 2.0 * (0..rank).map(pivot).sum::<f64>() + spare * level.ln();
        self.deviance = signals as f64 * determinant + real_dot(residuals, residuals) + outside;

        let mut readings = vec![(W::zero(), 0.0); means.len()];
        for (j, &variance) in variances.iter().enumerate() {
            let column = column(whitened, j);
            for (residual, at) in residuals.chunks(rank).zip((j..).step_by(n)) {
                let [information, score] = dots([column, residual], column);
                readings[at] = cavity(information.real(), score.conjugate(), means[at], variance);
            }
        }
        Ok(readings)
    }

    fn deviance(&self) -> Option<f64> {
        Some(self.deviance)
    }

    fn errors(&self, variances: &[f64], noise: f64) -> Result<Vec<Vec<W>>> {
        let (rank, n) = (self.rank(), self.unknowns());
        let noises = || self.noise_gains.iter().map(|gain| noise * gain * gain);
        let mut signals =
            Vec::from_iter((0..DRAWS).flat_map(|k| draw::<W>(variances.iter().copied(), k)));
        let mut duals = Vec::from_iter((0..DRAWS).flat_map(|k| draw::<W>(noises(), DRAWS + k)));
        let mut duals = MatMut::from_column_major_slice_mut(&mut duals, rank, DRAWS);
        matrix::add_product(
            duals.as_mut(),
            W::one(),
            self.rows.as_ref(),
            MatRef::from_column_major_slice(&signals, n, DRAWS),
        );
        let (lower, mut scores) = (self.factor(rank, variances, noise), Mat::zeros(n, DRAWS));
        factor::solve_lower(lower.as_ref(), duals.as_mut());
        factor::solve_lower_adjoint(lower.as_ref(), duals.as_mut());
        matrix::multiply(scores.as_mut(), self.rows.adjoint(), duals.as_ref());
        for (k, signal) in signals.chunks_mut(n).enumerate() {
            (0..n).for_each(|j| signal[j] -= scores[(j, k)].scaled(variances[j]));
        }
        Ok(signals.chunks(n).map(<[W]>::to_vec).collect())
    }

    fn pooling(&self) -> Option<&[f64]> {
        self.pooling.as_deref()
    }
}

impl<W: Scalar<Part = f64>> Related<W> for System<W> {
    fn correlations(&self, entries: &[usize], least: f64) -> Result<Vec<Vec<(usize, f64)>>> {
        let weighted =
            |i: usize, k: usize| self.rows[(i, entries[k])].scaled(self.noise_gains[i].powi(-2));
        let mut gram = Mat::zeros(self.unknowns(), entries.len());
        matrix::multiply(
            gram.as_mut(),
            self.rows.adjoint(),
            Mat::from_fn(self.rank(), entries.len(), weighted).as_ref(),
        );
        let of_entry = |(k, &j): (usize, &usize)| {
            let pairs = column(gram.as_ref(), k).iter().zip(&self.norms);
            let all = pairs.map(|(overlap, norm)| overlap.modulus() / (norm * self.norms[j]));
            all.enumerate()
                .filter(|&(_, correlation)| correlation >= least && correlation < 2.0)
                .collect()
        };
        Ok(entries.iter().enumerate().map(of_entry).collect())
    }

    fn informations(
        &self,
        variances: &[f64],
        noise: f64,
        panels: &[Vec<usize>],
    ) -> Result<Vec<Vec<W>>> {
        let entries = panels.concat();
        let mut columns = Mat::from_fn(self.rank(), entries.len(), |i, k| {
            self.rows[(i, entries[k])]
        });
        factor::solve_lower(
            self.factor(self.rank(), variances, noise).as_ref(),
            columns.as_mut(),
        );
        let mut start = 0;
        let of_panel = |panel: &Vec<usize>| {
            let (own, mut block) = (
                columns.subcols(start, panel.len()),
                vec![W::zero(); panel.len().pow(2)],
            );
            matrix::multiply(
                MatMut::from_column_major_slice_mut(&mut block, panel.len(), panel.len()),
                own.adjoint(),
                own,
            );
            start += panel.len();
            block
        };
        Ok(panels.iter().map(of_panel).collect())
    }
}

impl<W: Scalar<Part = f64>> Factored<W> for System<W> {
    fn use_steps(&mut self) {
        self.sum_columns();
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
