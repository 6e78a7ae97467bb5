//! A small problem in the form that exact Gaussian inference needs.
//!
//! With `A = U S V`, the measurements become `z = S⁻¹ Uᴴ y = V x + noise`. The rows of `V` are
//! orthonormal, and all of `A`'s ill-conditioning moves into the noise's diagonal covariance, where
//! it does a Cholesky factorisation no harm.

use super::bands::{band_sizes, band_sums, better_power};
use super::{Noise, column_mut};
use crate::linalg::matrix::{self, column};
use crate::linalg::vector::{add_scaled, dot, norm, real_dot};
use crate::linalg::{Mat, MatRef, Scalar, factor, vectorized};
use crate::operator::entries::write_matrix;
use crate::solver::Units;
use crate::{Error, Monitor, Operator, Progress, Result};

/// Eigenvalues of a Gram matrix are trusted down to this share of the largest.
const TRUSTED_SHARE: f64 = 1e-6;
/// With fewer unknowns, no plateau could stand out.
const FEWEST_STEPS: usize = 8;

/// Whether a round that factors an M×M covariance is affordable.
pub fn is_small<T: Scalar>(a: &dyn Operator<T>) -> bool {
    let (m, n) = (a.rows() as f64, a.cols() as f64);
    let (rank, entries) = (m.min(n), m * n);
    let cost = rank * rank * n;
    // With few rows, too few can be held out to check the alternative; so pay more.
    let affordable = cost <= 3e8 || (m <= 400.0 && cost <= 2e9);
    affordable && (a.matrix().is_some() || entries <= f64::from(1 << 22))
}

/// `z = V x + noise`, and what the measurements outside the range of `A` say about the noise.
#[derive(Clone)]
pub struct System<W> {
    /// `V`, with the best measured rows first.
    pub(super) rows: Mat<W>,
    z: Vec<W>,
    /// The standard deviation of each row's noise, for unit noise on `y`.
    pub(super) noise_gains: Vec<f64>,
    /// The squared distance of `y` from the range of `A`.
    pub leftover: f64,
    /// The dimensions outside that range which tell of the noise.
    pub(super) spare: usize,
    /// Whether the rows are orthonormal, as they are unless the unknowns are steps.
    is_orthonormal: bool,
}

impl<W: Scalar<Part = f64>> System<W> {
    /// A problem in these units, written out in double precision and reduced.
    pub fn of<T: Scalar<Wide = W>>(
        a: &dyn Operator<T>,
        y: &[T],
        units: Units,
        monitor: &dyn Monitor,
    ) -> Result<Self> {
        let mut entries = Mat::<W>::zeros(a.rows(), a.cols());
        write_matrix(a, 1.0 / units.gain, entries.as_mut(), monitor)?;
        Self::new(
            entries.as_ref(),
            &units.measurements(y),
            T::PRECISION,
            monitor,
        )
    }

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
        let mut order: Vec<usize> = (0..rank).collect();
        order.sort_by(|&i, &k| sizes[k].total_cmp(&sizes[i]));
        let noise_gains: Vec<f64> = order.iter().map(|&i| 1.0 / sizes[i]).collect();
        let entry = |i: usize, j: usize| rotated[(order[i], j)].scaled(noise_gains[i]);
        Ok(Self {
            rows: Mat::from_fn(rank, n, entry),
            z: (0..rank).map(|i| entry(i, n)).collect(),
            leftover: if repeats { 0.0 } else { leftover },
            spare: if repeats { 0 } else { m - rank },
            noise_gains,
            is_orthonormal: true,
        })
    }

    /// The rank of `A`.
    pub fn rank(&self) -> usize {
        self.rows.nrows()
    }

    /// The ratio of the largest singular value to the smallest, of which there is one for each row.
    pub fn spread(&self) -> f64 {
        match (self.noise_gains.as_slice(), self.spare) {
            ([first, .., last], 0) => last / first,
            _ => f64::INFINITY,
        }
    }

    /// Whether three quarters of the singular values lie within a decade of the largest.
    pub fn is_well_conditioned(&self) -> bool {
        let gains = &self.noise_gains;
        gains
            .get(gains.len() * 3 / 4)
            .is_some_and(|gain| *gain < 10.0 * gains[0])
    }

    /// N.
    pub fn unknowns(&self) -> usize {
        self.rows.ncols()
    }

    /// The deviation of each of the first `rank` entries of `z`, if these are independent.
    pub(super) fn deviations(
        &self,
        rank: usize,
        variances: &[f64],
        noise: f64,
    ) -> Option<Vec<f64>> {
        let is_even = variances.iter().all(|&variance| variance == variances[0]);
        let deviation = |gain: &f64| (variances[0] + noise * gain * gain).sqrt();
        (is_even && self.is_orthonormal)
            .then(|| self.noise_gains[..rank].iter().map(deviation).collect())
    }

    /// The lower Cholesky factor of the covariance of the first `rank` entries of `z`.
    pub(super) fn factor(&self, rank: usize, variances: &[f64], noise: f64) -> Mat<W> {
        let mut scaled = Vec::with_capacity(rank * variances.len());
        vectorized(
            #[inline(always)]
            || {
                for (j, variance) in variances.iter().enumerate() {
                    let (entries, size) = (&column(self.rows.as_ref(), j)[..rank], variance.sqrt());
                    scaled.extend(entries.iter().map(|entry| entry.scaled(size)));
                }
            },
        );
        let gram = factor::lower_gram(MatRef::from_column_major_slice(
            &scaled,
            rank,
            variances.len(),
        ));
        let trace: f64 = (0..rank).map(|i| gram[(i, i)].real()).sum();
        let mut lower = Mat::new();
        for jitter in [1e-14, 1e-11, 1e-7, 1e-3] {
            lower = gram.clone();
            for (i, gain) in self.noise_gains[..rank].iter().enumerate() {
                lower[(i, i)] += W::of(noise * gain * gain + jitter * trace / rank as f64);
            }
            if factor::cholesky(lower.as_mut()) {
                break;
            }
        }
        lower
    }

    /// `z - V x`.
    pub(super) fn residual(&self, x: &[W]) -> Vec<W> {
        let mut out = vec![W::zero(); self.rank()];
        matrix::apply(self.rows.as_ref(), x, &mut out);
        (out.iter_mut().zip(&self.z)).for_each(|(out, &z)| *out = z - *out);
        out
    }

    /// `|y - A x|²`.
    pub fn misfit(&self, x: &[W]) -> f64 {
        let terms = self.residual(x).into_iter().zip(&self.noise_gains);
        self.leftover
            + terms
                .map(|(r, gain)| r.modulus_sq() / (gain * gain))
                .sum::<f64>()
    }

    /// The rows of `V` whose noise is well below the signal, and their entries of `z`.
    pub fn clear_part(&self, noise: f64) -> (Vec<W>, &[W]) {
        let count = (self.noise_gains).partition_point(|gain| noise * gain * gain < 0.3);
        let columns = (0..self.unknowns()).map(|j| &column(self.rows.as_ref(), j)[..count]);
        (columns.flatten().copied().collect(), &self.z[..count])
    }

    /// Column `j` of `A`, up to a rotation.
    fn unscaled(&self, j: usize) -> Vec<W> {
        let entries = column(self.rows.as_ref(), j).iter().zip(&self.noise_gains);
        entries.map(|(v, gain)| v.scaled(1.0 / gain)).collect()
    }

    /// The same measurements in terms of the steps `x[j] - x[j - 1]`, and a typical step's square.
    ///
    /// `None` unless most columns are like their neighbours, as otherwise the steps gain nothing.
    pub fn of_steps(&self) -> Option<(Self, f64)> {
        let n = self.unknowns();
        let alike = |&j: &usize| {
            let (left, right) = (self.unscaled(j - 1), self.unscaled(j));
            real_dot(&left, &right) > 0.5 * norm(&left) * norm(&right)
        };
        if n < FEWEST_STEPS || 2 * (1..n).filter(alike).count() < n {
            return None;
        }
        let mut steps = Self {
            is_orthonormal: false,
            ..self.clone()
        };
        for j in (1..n).rev() {
            let (left, right) = steps.rows.as_mut().split_at_col_mut(j);
            add_scaled(column_mut(left, j - 1), W::one(), column(right.as_ref(), 0));
        }
        let energy: f64 = (0..n).map(|j| norm(&steps.unscaled(j)).powi(2)).sum();
        Some((steps, n as f64 / energy))
    }

    /// The variance of each band under the Gaussian prior that best explains the data.
    pub fn band_powers(&self, bands: &[u32], noise: &mut Noise, monitor: &dyn Monitor) -> Vec<f64> {
        let mut powers = vec![1.0; band_sizes(bands).len()];
        let (zeros, limit) = (
            vec![W::zero(); bands.len()],
            if powers.len() > 1 { 10 } else { 0 },
        );
        for iteration in 0..limit {
            if !monitor.proceed(Progress::at(iteration, limit)) {
                break;
            }
            let variances: Vec<f64> = bands.iter().map(|&band| powers[band as usize]).collect();
            let whitened = self.whiten(&zeros, &variances, noise);
            let column = |j| column(whitened.matrix(), j);
            let score = |j| dot(column(j), whitened.residual()).modulus_sq();
            let observed = band_sums(bands, powers.len(), score);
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
        let lower = self.factor(self.rank(), variances, noise);
        factor::solve_lower(lower.as_ref(), rows.as_mut());
        let n = self.unknowns();
        let entry = |k: usize| rows[(k / n, k % n)].scaled(variances[k % n]);
        (0..self.rank() * n).map(entry).collect()
    }

    /// Minimises `Σ |x - means|² / variances + |y - A x|² / noise`; returns `x` and `|y - A x|`.
    pub fn nearest(&self, means: &[W], variances: &[f64], noise: f64) -> (Vec<W>, f64) {
        let lower = self.factor(self.rank(), variances, noise);
        let mut dual = Mat::<W>::zeros(self.rank(), 1);
        column_mut(dual.as_mut(), 0).copy_from_slice(&self.residual(means));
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
        if !monitor.proceed(Progress::at(iteration, limit)) {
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
