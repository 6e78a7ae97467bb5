//! The mode of the posterior under a multivariate Lomax prior (Cevher, eq. 10 and 11).

use crate::decode::{Options, basis_pursuit, lambda_max, lasso};
use crate::error::{ensure, ensure_nonnegative};
use crate::linalg::vector::norm;
use crate::prior::MultivariateLomax;
use crate::runtime::Stages;
use crate::{Monitor, Operator, Recovery, Result, Scalar, Status};

const MOST_ROUNDS: usize = 500;
/// The relative change of the lasso's penalty at which to stop.
const TOLERANCE: f64 = 1e-5;

/// Minimises `|y - A x|² + 2 σ² (q + N) ln(1 + Σ |x[j]| / scale[j])`, with σ the `noise_std`.
///
/// Each round is a lasso whose penalty is the slope of the logarithm at the last estimate, so the
/// objective never rises. The problem is not convex. The rounds start from basis pursuit, because
/// zero, where the paper starts, is usually a local minimum.
///
/// ```
/// use cosparse::decode::compressible::lomax_map;
/// use cosparse::{operator::Dense, prior::MultivariateLomax, Unwatched};
///
/// let a = Dense::row_major(2, 3, [1.0, 0.0, 0.6, 0.0, 1.0, 0.8])?;
/// let prior = MultivariateLomax::new(1.0, 1.0)?;
/// let recovery = lomax_map::<f64>(&a, &[3.0, 4.0], &prior, 0.01, &Unwatched)?;
/// assert!((recovery.x[2] - 5.0).abs() < 1e-3);
/// # Ok::<(), cosparse::Error>(())
/// ```
pub fn lomax_map<T: Scalar>(
    a: &dyn Operator<T>,
    y: &[T],
    prior: &MultivariateLomax,
    noise_std: f64,
    monitor: &dyn Monitor,
) -> Result<Recovery<T>> {
    ensure_nonnegative("noise_std", noise_std)?;
    let n = a.cols();
    if let Some(scales) = prior.dimension() {
        ensure!(
            scales == n,
            "the prior has {scales} scales, but A has {n} columns"
        );
    }
    let scale = prior.scale(0);
    let weights: Vec<f64> = (0..n).map(|j| scale / prior.scale(j)).collect();
    let size = |x: &[T]| -> f64 {
        let term = |(x, weight): (&T, &f64)| weight * x.cast::<T::Wide>().modulus();
        x.iter().zip(&weights).map(term).sum()
    };
    let stages = Stages::new(monitor);
    let options = Options {
        weights: prior.dimension().map(|_| weights.as_slice()),
        monitor: &stages,
        ..Options::default()
    };
    let strength = noise_std.powi(2) * (prior.q() + n as f64);
    // Noise at the level of rounding errors is none: no lasso could be certified there.
    let noisy = noise_std * (y.len() as f64).sqrt() > (10.0 * T::PRECISION).max(1e-7) * norm(y);
    let start = Options {
        tol: noisy.then_some(1e-2),
        ..options
    };
    let mut recovery = basis_pursuit(a, y, &start)?;
    let (mut lam, mut rounds) = (0.0, 0);
    while noisy && !stages.cancelled() {
        let next = strength / (scale + size(&recovery.x));
        if (next - lam).abs() <= TOLERANCE * next {
            break;
        }
        if rounds == MOST_ROUNDS {
            recovery.status = Status::IterationLimit;
            break;
        }
        let x0 = (rounds > 0).then_some(recovery.x.as_slice());
        recovery = lasso(a, y, next, &Options { x0, ..options })?;
        (lam, rounds) = (next, rounds + 1);
    }
    // Rounding x moves the correlations with the residual, which a tiny penalty's gap magnifies.
    if let (Status::Stalled, Some(gap), 1..) = (recovery.status, recovery.gap, rounds)
        && gap < 0.5
        && gap * lam <= 10.0 * T::PRECISION * lambda_max(a, y, &options)?
    {
        recovery.status = Status::Converged;
    }
    let penalty = 2.0 * strength * (size(&recovery.x) / scale).ln_1p();
    recovery.objective = recovery.residual_norm.powi(2) + penalty;
    (recovery.method, recovery.iterations) = ("lomax_map", rounds);
    (recovery.gap, recovery.dual, recovery.noise_std) = (None, None, Some(noise_std));
    Ok(recovery)
}
