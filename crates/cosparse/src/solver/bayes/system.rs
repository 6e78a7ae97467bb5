//! A small problem in the form that exact Gaussian inference needs.
//!
//! With `A = U S V`, the measurements become `z = S⁻¹ Uᴴ y = V x + noise`. The rows of `V` are
//! orthonormal, and all of `A`'s ill-conditioning moves into the noise's diagonal covariance, where
//! it does a Cholesky factorisation no harm.

use super::bands::{band_sizes, band_sums, better_power};
use super::{Noise, column_mut};
use crate::linalg::matrix::{self, column};
use crate::linalg::vector::{dot, norm, real_dot, scale};
use crate::linalg::{Mat, MatRef, Scalar, factor};
use crate::{Error, Monitor, Progress, Result};

/// Eigenvalues of a Gram matrix are trusted down to this share of the largest.
const TRUSTED_SHARE: f64 = 1e-6;

/// `z = V x + noise`, and what the measurements outside the range of `A` say about the noise.
pub struct System<W> {
    /// `V`.
    rows: Mat<W>,
    z: Vec<W>,
    /// The standard deviation of each row's noise, for unit noise on `y`.
    noise_gains: Vec<f64>,
    /// The squared distance of `y` from the range of `A`.
    pub leftover: f64,
    /// The dimensions outside that range which tell of the noise.
    spare: usize,
}

/// The system under Gaussian sites, multiplied by `L⁻¹`, where `L Lᴴ` is the covariance of `z`.
pub struct Whitened<W> {
    /// `L⁻¹ V`, then `L⁻¹` times the noise gains, then the residual.
    columns: Mat<W>,
    unknowns: usize,
}

impl<W: Scalar<Part = f64>> System<W> {
    /// Reduces `A` and `y`, whose entries carry this relative precision.
    pub fn new(a: MatRef<'_, W>, y: &[W], precision: f64, monitor: &dyn Monitor) -> Result<Self> {
        let (m, n) = a.shape();
        let (mut block, mut leftover) = match m > n {
            true => compress(a, y, monitor)?,
            false => (joined(a, y), 0.0),
        };
        let mut rotated = Mat::<W>::zeros(block.nrows(), n + 1);
        let (mut sizes, mut negligible) = (Vec::new(), None);
        // Each pass resolves three decades of singular values, and hands on the smaller ones.
        while block.nrows() > 0 {
            let gram = factor::lower_gram(block.subcols(0, n));
            let failed = || Error::Invalid("the eigendecomposition of A failed".into());
            let (values, vectors) = factor::hermitian_eigen(gram.as_ref()).ok_or_else(failed)?;
            let largest = values[values.len() - 1];
            let floor = *negligible.get_or_insert(largest * (4.0 * precision).max(1e-12).powi(2));
            if largest <= floor {
                break;
            }
            let small = values.partition_point(|&v| v <= floor.max(TRUSTED_SHARE * largest));
            let (kept, mut rest) = (values.len() - small, Mat::zeros(small, n + 1));
            let target = rotated.subrows_mut(sizes.len(), kept);
            matrix::multiply(
                target,
                vectors.subcols(small, kept).adjoint(),
                block.as_ref(),
            );
            matrix::multiply(
                rest.as_mut(),
                vectors.subcols(0, small).adjoint(),
                block.as_ref(),
            );
            sizes.extend(values[small..].iter().map(|value| value.sqrt()));
            block = rest;
        }
        leftover += norm(column(block.as_ref(), n)).powi(2);
        let rank = sizes.len();
        // Measurements that merely repeat others are no evidence that there is no noise.
        let repeats = rank < n && leftover.sqrt() < 100.0 * precision.max(1e-13) * norm(y);
        let noise_gains: Vec<f64> = sizes.iter().map(|size| 1.0 / size).collect();
        let entry = |i: usize, j: usize| rotated[(i, j)].scaled(noise_gains[i]);
        Ok(Self {
            rows: Mat::from_fn(rank, n, entry),
            z: (0..rank).map(|i| entry(i, n)).collect(),
            leftover: if repeats { 0.0 } else { leftover },
            spare: if repeats { 0 } else { m - rank },
            noise_gains,
        })
    }

    /// The rank of `A`.
    pub fn rank(&self) -> usize {
        self.rows.nrows()
    }

    /// N.
    pub fn unknowns(&self) -> usize {
        self.rows.ncols()
    }

    /// The lower Cholesky factor of the covariance of `z`.
    fn factor(&self, variances: &[f64], noise: f64) -> Mat<W> {
        let active: Vec<usize> = (0..variances.len())
            .filter(|&j| variances[j] > 0.0)
            .collect();
        let mut scaled = Mat::<W>::zeros(self.rank(), active.len());
        for (slot, &j) in active.iter().enumerate() {
            let target = column_mut(scaled.as_mut(), slot);
            target.copy_from_slice(column(self.rows.as_ref(), j));
            scale(target, variances[j].sqrt());
        }
        let gram = factor::lower_gram(scaled.as_ref());
        let trace: f64 = (0..self.rank()).map(|i| gram[(i, i)].real()).sum();
        let mut lower = gram.clone();
        for jitter in [1e-14, 1e-11, 1e-7, 1e-3] {
            lower.copy_from(&gram);
            for (i, gain) in self.noise_gains.iter().enumerate() {
                lower[(i, i)] += W::of(noise * gain * gain + jitter * trace / self.rank() as f64);
            }
            if factor::cholesky(lower.as_mut()) {
                break;
            }
        }
        lower
    }

    fn residual(&self, x: &[W], out: &mut [W]) {
        matrix::apply(self.rows.as_ref(), x, out);
        (out.iter_mut().zip(&self.z)).for_each(|(out, &z)| *out = z - *out);
    }

    /// Whitens the system for sites with these means and variances, then updates the noise.
    pub fn whiten(&self, means: &[W], variances: &[f64], noise: &mut Noise) -> Whitened<W> {
        let (rank, n) = self.rows.shape();
        let lower = self.factor(variances, noise.variance);
        let mut columns = Mat::<W>::zeros(rank, n + rank + 1);
        columns.subcols_mut(0, n).copy_from(&self.rows);
        for (i, &gain) in self.noise_gains.iter().enumerate() {
            columns[(i, n + i)] = W::of(gain);
        }
        self.residual(means, column_mut(columns.as_mut(), n + rank));
        factor::solve_lower(lower.as_ref(), columns.as_mut());

        let (gains, mut misfit) = (columns.subcols(n, rank), vec![W::zero(); rank]);
        matrix::adjoint(gains, column(columns.as_ref(), n + rank), &mut misfit);
        let trace: f64 = (0..rank).map(|i| norm(column(gains, i)).powi(2)).sum();
        noise.update(
            noise.variance * real_dot(&misfit, &misfit) + self.leftover / noise.variance,
            noise.variance * trace + self.spare as f64,
        );
        Whitened {
            columns,
            unknowns: n,
        }
    }

    /// The variance of each band under the Gaussian prior that best explains the data.
    pub fn band_powers(&self, bands: &[u32], noise: &mut Noise, monitor: &dyn Monitor) -> Vec<f64> {
        let mut powers = vec![1.0; band_sizes(bands).len()];
        let (zeros, limit) = (
            vec![W::zero(); bands.len()],
            if powers.len() > 1 { 10 } else { 0 },
        );
        for iteration in 0..limit {
            if !monitor.proceed(Progress {
                iteration,
                limit,
                error: None,
            }) {
                break;
            }
            let variances: Vec<f64> = bands.iter().map(|&band| powers[band as usize]).collect();
            let whitened = self.whiten(&zeros, &variances, noise);
            let column = |j| column(whitened.matrix(), j);
            let pull = |j| dot(column(j), whitened.residual()).modulus_sq();
            let observed = band_sums(bands, powers.len(), pull);
            let expected = band_sums(bands, powers.len(), |j| real_dot(column(j), column(j)));
            for (band, power) in powers.iter_mut().enumerate() {
                *power = better_power(*power, observed[band], expected[band]);
            }
        }
        powers
    }

    /// The rows of `F`, where the data lower the covariance `diag(variances)` of `x` by `Fᴴ F`.
    pub fn explained(&self, variances: &[f64], noise: f64) -> Vec<W> {
        let mut rows = self.rows.clone();
        factor::solve_lower(self.factor(variances, noise).as_ref(), rows.as_mut());
        let n = self.unknowns();
        let entry = |k: usize| rows[(k / n, k % n)].scaled(variances[k % n]);
        (0..self.rank() * n).map(entry).collect()
    }

    /// Minimises `Σ |x - means|² / variances + |y - A x|² / noise`; returns `x` and `|y - A x|`.
    pub fn nearest(&self, means: &[W], variances: &[f64], noise: f64) -> (Vec<W>, f64) {
        let lower = self.factor(variances, noise);
        let mut dual = Mat::<W>::zeros(self.rank(), 1);
        self.residual(means, column_mut(dual.as_mut(), 0));
        factor::solve_lower(lower.as_ref(), dual.as_mut());
        factor::solve_lower_adjoint(lower.as_ref(), dual.as_mut());
        let (dual, mut x) = (column(dual.as_ref(), 0), vec![W::zero(); means.len()]);
        matrix::adjoint(self.rows.as_ref(), dual, &mut x);
        for ((x, &mean), &variance) in x.iter_mut().zip(means).zip(variances) {
            *x = mean + x.scaled(variance);
        }
        let misfits = dual.iter().zip(&self.noise_gains);
        let misfit: f64 = misfits
            .map(|(u, gain)| u.scaled(noise * gain).modulus_sq())
            .sum();
        (x, (misfit + self.leftover).sqrt())
    }
}

impl<W: Scalar<Part = f64>> Whitened<W> {
    /// `L⁻¹ V`.
    pub fn matrix(&self) -> MatRef<'_, W> {
        self.columns.subcols(0, self.unknowns)
    }

    /// `L⁻¹ (z - V means)`.
    pub fn residual(&self) -> &[W] {
        column(self.columns.as_ref(), self.columns.ncols() - 1)
    }
}

/// The reading of an entry and its variance, without the entry's own site.
///
/// `reach` is `aᴴ C⁻¹ a` for its column `a`, and `pull` is `aᴴ C⁻¹ (z - V means)`.
pub fn cavity<W: Scalar<Part = f64>>(reach: f64, pull: W, mean: W, variance: f64) -> (W, f64) {
    // A zero column reaches nothing.
    let total = 1.0 / reach.max(1e-60);
    (
        mean + pull.scaled(total),
        (total - variance).max(1e-10 * total),
    )
}

/// `[A y]`.
fn joined<W: Scalar>(a: MatRef<'_, W>, y: &[W]) -> Mat<W> {
    let mut both = Mat::zeros(a.nrows(), a.ncols() + 1);
    both.subcols_mut(0, a.ncols()).copy_from(a);
    column_mut(both.as_mut(), a.ncols()).copy_from_slice(y);
    both
}

/// The N rows that say as much as a tall `[A y]`, and the squared least-squares residual.
fn compress<W: Scalar>(a: MatRef<'_, W>, y: &[W], monitor: &dyn Monitor) -> Result<(Mat<W>, f64)> {
    let (m, n) = a.shape();
    let (mut triangle, height) = (Mat::<W>::zeros(0, n + 1), (4 * n).max(1024));
    for (iteration, start) in (0..m).step_by(height).enumerate() {
        let limit = m.div_ceil(height);
        if !monitor.proceed(Progress {
            iteration,
            limit,
            error: None,
        }) {
            return Err(Error::Cancelled);
        }
        let (old, new) = (triangle.nrows(), height.min(m - start));
        let mut stacked = Mat::zeros(old + new, n + 1);
        stacked.subrows_mut(0, old).copy_from(&triangle);
        (stacked.subrows_mut(old, new))
            .copy_from(joined(a.subrows(start, new), &y[start..][..new]));
        triangle = factor::triangular_factor(stacked.as_ref());
    }
    let leftover = triangle[(n, n)].modulus_sq().real_f64();
    Ok((triangle.subrows(0, n).to_owned(), leftover))
}
