//! Exact inference by factoring the covariance of `y`, which suits wide and ill-conditioned matrices.
//!
//! With `A = U S V`, the measurements become `z = S⁻¹ Uᴴ y = V x + noise`. The rows of `V` are
//! orthonormal, and all of `A`'s ill-conditioning moves into the noise's diagonal covariance, where
//! it does a Cholesky factorisation no harm.

use crate::linalg::matrix::{self, column};
use crate::linalg::vector::{add_scaled, norm};
use crate::linalg::{Mat, MatRef, Scalar, factor, vectorized};
use crate::operator::entries::write_matrix;
use crate::solver::Units;
use crate::solver::bayes::column_mut;
use crate::{Error, Monitor, Operator, Progress, Result};

/// Eigenvalues of a Gram matrix are trusted down to this share of the largest.
const TRUSTED_SHARE: f64 = 1e-6;

/// `z = V x + noise`, and what the measurements outside the range of `A` say about the noise.
#[derive(Clone)]
pub struct System<W> {
    /// `V`, with the best measured rows first.
    pub rows: Mat<W>,
    /// That of each signal, one after the other.
    z: Vec<W>,
    /// The standard deviation of each row's noise, for unit noise on `y`.
    pub(super) noise_gains: Vec<f64>,
    /// The squared distance of `y` from the range of `A`.
    pub leftover: f64,
    /// The dimensions outside that range which tell of the noise.
    pub(super) spare: usize,
    /// Whether the rows are orthonormal, as they are unless the unknowns are steps.
    is_orthonormal: bool,
    /// Ones, while all sites share one variance, which leaves nothing to factor.
    pub pooling: Option<Vec<f64>>,
    /// That of the last cavities.
    pub(super) deviance: f64,
    /// For each row, the share of the last cavities' covariance that is noise.
    pub(super) noise_shares: Vec<f64>,
    /// The norms of the columns of `A`.
    pub(super) norms: Vec<f64>,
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

    /// The system as it is, for noise so strong that the condition of `A` does no harm.
    pub(super) fn unreduced(rows: Mat<W>, z: Vec<W>) -> Self {
        Self {
            noise_gains: vec![1.0; rows.nrows()],
            norms: (0..rows.ncols())
                .map(|j| norm(column(rows.as_ref(), j)))
                .collect(),
            rows,
            z,
            leftover: 0.0,
            spare: 0,
            is_orthonormal: false,
            pooling: None,
            deviance: 0.0,
            noise_shares: Vec::new(),
        }
    }

    /// Reduces `A` and the measurements `y` of one or more signals, whose entries carry this relative
    /// precision.
    pub fn new(a: MatRef<'_, W>, y: &[W], precision: f64, monitor: &dyn Monitor) -> Result<Self> {
        let (m, n) = a.shape();
        let (y, size) = (MatRef::from_column_major_slice(y, m, y.len() / m), norm(y));
        let width = n + y.ncols();
        let (mut block, mut leftover) = match m >= width {
            true => compress(a, y, monitor)?,
            false => (joined(a, y), 0.0),
        };
        let mut rotated = Mat::<W>::zeros(block.nrows(), width);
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
            let (kept, mut rest) = (values.len() - small, Mat::zeros(small, width));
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
        leftover += (n..width)
            .map(|j| norm(column(block.as_ref(), j)).powi(2))
            .sum::<f64>();
        let rank = sizes.len();
        // Measurements that merely repeat others are no evidence that there is no noise.
        let repeats = rank < n && leftover.sqrt() < 100.0 * precision.max(1e-13) * size;
        let mut order: Vec<usize> = (0..rank).collect();
        order.sort_by(|&i, &k| sizes[k].total_cmp(&sizes[i]));
        let noise_gains: Vec<f64> = order.iter().map(|&i| 1.0 / sizes[i]).collect();
        let entry = |i: usize, j: usize| rotated[(order[i], j)].scaled(noise_gains[i]);
        Ok(Self {
            rows: Mat::from_fn(rank, n, entry),
            z: (n..width)
                .flat_map(|j| (0..rank).map(move |i| entry(i, j)))
                .collect(),
            leftover: if repeats { 0.0 } else { leftover },
            spare: if repeats { 0 } else { m - rank },
            noise_gains,
            is_orthonormal: true,
            pooling: None,
            deviance: 0.0,
            noise_shares: Vec::new(),
            norms: (0..n).map(|j| norm(column(a, j))).collect(),
        })
    }

    /// The rank of `A`.
    pub fn rank(&self) -> usize {
        self.rows.nrows()
    }

    /// Whether three quarters of the singular values lie within a decade of the largest.
    pub fn is_well_conditioned(&self) -> bool {
        let gains = &self.noise_gains;
        gains
            .get(gains.len() * 3 / 4)
            .is_some_and(|gain| *gain < 10.0 * gains[0])
    }

    /// The mean square of the measurements along the weaker half of their directions. A signal can
    /// only add to that, so it bounds the noise.
    pub fn weak_power(&self) -> f64 {
        let (mut sum, mut count) = (self.leftover, 0);
        for z in self.z.chunks(self.rank().max(1)) {
            let weak = z.iter().zip(&self.noise_gains).skip(self.rank() / 2);
            count += weak.len() + self.spare;
            sum += weak
                .map(|(z, gain)| z.modulus_sq() / (gain * gain))
                .sum::<f64>();
        }
        if count < 4 {
            f64::INFINITY
        } else {
            sum / count as f64
        }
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
        let mut out = vec![W::zero(); self.z.len()];
        for (x, out) in x
            .chunks(self.unknowns())
            .zip(out.chunks_mut(self.rank().max(1)))
        {
            matrix::apply(self.rows.as_ref(), x, out);
        }
        (out.iter_mut().zip(&self.z)).for_each(|(out, &z)| *out = z - *out);
        out
    }

    /// The same measurements in terms of the steps `x[j] - x[j - 1]`.
    pub(super) fn sum_columns(&mut self) {
        self.is_orthonormal = false;
        for j in (1..self.unknowns()).rev() {
            let (left, right) = self.rows.as_mut().split_at_col_mut(j);
            add_scaled(column_mut(left, j - 1), W::one(), column(right.as_ref(), 0));
        }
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
fn joined<W: Scalar>(a: MatRef<'_, W>, y: MatRef<'_, W>) -> Mat<W> {
    let mut both = Mat::zeros(a.nrows(), a.ncols() + y.ncols());
    both.subcols_mut(0, a.ncols()).copy_from(a);
    both.subcols_mut(a.ncols(), y.ncols()).copy_from(y);
    both
}

/// The N rows that say as much as a tall `[A y]`, and the squared least-squares residual.
fn compress<W: Scalar>(
    a: MatRef<'_, W>,
    y: MatRef<'_, W>,
    monitor: &dyn Monitor,
) -> Result<(Mat<W>, f64)> {
    let (m, n) = a.shape();
    let width = n + y.ncols();
    let (mut triangle, height) = (Mat::<W>::zeros(0, width), (4 * width).max(1024));
    for (iteration, start) in (0..m).step_by(height).enumerate() {
        let limit = m.div_ceil(height);
        if !monitor.proceed(Progress::at(iteration, limit)) {
            return Err(Error::Cancelled);
        }
        let (old, new) = (triangle.nrows(), height.min(m - start));
        let mut stacked = Mat::zeros(old + new, width);
        stacked.subrows_mut(0, old).copy_from(&triangle);
        (stacked.subrows_mut(old, new))
            .copy_from(joined(a.subrows(start, new), y.subrows(start, new)));
        triangle = factor::triangular_factor(stacked.as_ref());
    }
    let leftover = (n..width)
        .map(|j| norm(&column(triangle.as_ref(), j)[n..]).powi(2))
        .sum();
    Ok((triangle.subrows(0, n).to_owned(), leftover))
}
