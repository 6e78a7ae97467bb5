//! Iteratively reweighted decoding under a scale mixture prior (Cevher, eq. 12 to 14).

use super::weighted_squares::WeightedSquares;
use crate::decode::{Options, basis_pursuit, bpdn, check_measurements};
use crate::error::{ensure, ensure_nonnegative};
use crate::linalg::vector::norm;
use crate::prior::{Decay, Family, Prior, Threshold, resolvable_terms};
use crate::runtime::{Stages, Unwatched};
use crate::solver::{Run, Units, drive};
use crate::{Monitor, Operator, Recovery, Result, Scalar, Status};

/// The paper's number of l1 solves; more gain little.
const SOLVES: usize = 5;
/// The least smoothing, relative to the largest entry, in units of the precision.
const LEAST_SMOOTHING: f64 = 1e3;
/// An entry is as good as free below this weight, and less would defeat the certificate.
const LEAST_WEIGHT: f64 = 1e-8;
/// Uneven weights slow a first-order method, so the last solve gets more steps than is usual.
const MOST_LAST_STEPS: usize = 100_000;

/// Options of [`reweighted`].
#[derive(Clone, Copy, Debug)]
pub struct Reweighting<'a> {
    /// The exponent, in (0, 2]. The default is 1.
    pub s: f64,
    /// The prior, if it is known; otherwise its decay is learned from each estimate.
    pub prior: Option<Prior>,
    /// The bound on `|y - A x|₂`. The default is 0.
    pub epsilon: f64,
    /// Fixes the smoothing. The paper's rule is the prior's scale.
    pub smoothing: Option<f64>,
    /// What RANSAC counts as an inlier when it fits the decay.
    pub threshold: Threshold,
    /// Watches the solve, and may cancel it.
    pub monitor: &'a dyn Monitor,
}

impl Default for Reweighting<'_> {
    fn default() -> Self {
        Self {
            s: 1.0,
            prior: None,
            epsilon: 0.0,
            smoothing: None,
            threshold: Threshold::default(),
            monitor: &Unwatched,
        }
    }
}

/// Lowers `Σ ln(1 + (|x[j]| / smoothing)^s)` subject to `|y - A x|₂ ≤ epsilon`, by reweighting.
///
/// For `s ≤ 1` it takes five weighted l1 solves, with the smoothing at the size of the smallest
/// entry that M measurements can resolve. For `s > 1` it takes rounds of weighted least squares,
/// with the smoothing at the size of entry number M/2. The status is that of the last solve.
///
/// ```
/// use cosparse::decode::compressible::{Reweighting, reweighted};
/// use cosparse::prior::{Family, Prior};
/// use cosparse::{Operator, operator::gaussian};
///
/// let x = Prior::new(Family::GeneralizedPareto, 0.4, 1.0)?.sample(256, 1)?;
/// let (a, mut y) = (gaussian::<f64>(128, 256, 0)?, vec![0.0; 128]);
/// a.apply(&x, &mut y)?;
/// let recovery = reweighted(&a, &y, &Reweighting::default())?;
/// assert!(recovery.converged());
/// assert!(recovery.prior.is_some_and(|prior| (0.2..0.7).contains(&prior.q())));
/// # Ok::<(), cosparse::Error>(())
/// ```
pub fn reweighted<T: Scalar>(
    a: &dyn Operator<T>,
    y: &[T],
    options: &Reweighting,
) -> Result<Recovery<T>> {
    let s = options.s;
    ensure!(s > 0.0 && s <= 2.0, "s must lie in (0, 2], but is {s}");
    ensure_nonnegative("epsilon", options.epsilon)?;
    if let Some(smoothing) = options.smoothing {
        let positive = smoothing.is_finite() && smoothing > 0.0;
        ensure!(
            positive,
            "smoothing must be finite and positive, but is {smoothing}"
        );
    }
    // Refuses a bad threshold now, since later a failed fit only means too few non-zeros.
    Decay::fit(&[3.0, 2.0, 1.0], Some(3), options.threshold, 0)?;
    let stages = Stages::new(options.monitor);
    let (mut recovery, smoothing) = match s <= 1.0 {
        true => by_l1(a, y, options, &stages)?,
        false => by_least_squares(a, y, options, &stages)?,
    };
    let sizes = magnitudes(&recovery.x);
    let term = |size: &f64| {
        if *size > 0.0 {
            (size / smoothing).powf(s).ln_1p()
        } else {
            0.0
        }
    };
    recovery.objective = sizes.iter().map(term).sum();
    (recovery.gap, recovery.dual) = (None, None);
    recovery.prior = options.prior.or_else(|| {
        let terms = Some(resolvable_terms(a.rows(), a.cols()));
        let decay = Decay::fit(&sizes, terms, options.threshold, 0).ok()?;
        with_decay(decay, s, a.cols()).ok()
    });
    Ok(recovery)
}

/// Returns the estimate and the last smoothing.
fn by_l1<T: Scalar>(
    a: &dyn Operator<T>,
    y: &[T],
    options: &Reweighting,
    monitor: &dyn Monitor,
) -> Result<(Recovery<T>, f64)> {
    let matrix_free = a.matrix().is_none() && a.sparse_columns().is_none();
    let solve = |weights, x0: Option<&[T]>, last: bool| {
        let weights: Option<Vec<f64>> = weights;
        // A rough estimate gives as good weights, but only the default meets the constraint.
        let tol = (weights.is_some() && matrix_free && !last).then_some(1e-2);
        let inner = Options {
            weights: weights.as_deref(),
            tol,
            max_iter: (matrix_free && last).then_some(MOST_LAST_STEPS),
            x0,
            monitor,
            ..Options::default()
        };
        match options.epsilon > 0.0 {
            true => bpdn(a, y, options.epsilon, &inner),
            false => basis_pursuit(a, y, &inner),
        }
    };
    let (n, s) = (a.cols(), options.s);
    let terms = resolvable_terms(a.rows(), n);
    let (mut recovery, mut smoothing, mut solves) = (solve(None, None, false)?, 0.0, 1);
    loop {
        let sizes = magnitudes(&recovery.x);
        let largest = sizes.iter().copied().fold(0.0, f64::max);
        if largest == 0.0 {
            break;
        }
        if solves < SOLVES {
            let known = options.prior.map(|prior| prior.order_statistic(terms, n));
            let chosen = options.smoothing.or(known).unwrap_or_else(|| {
                let fit = Decay::fit(&sizes, Some(terms), options.threshold, 0);
                fit.map_or(largest, |decay| decay.at(terms as f64))
            });
            smoothing = chosen.clamp(LEAST_SMOOTHING * T::PRECISION * largest, 1e12 * largest);
        }
        if solves == SOLVES || matches!(recovery.status, Status::Cancelled | Status::Infeasible) {
            break;
        }
        let weight = |size: &f64| match (s == 1.0, 1.0 + size / smoothing) {
            (true, smoothed) => 1.0 / smoothed,
            (false, smoothed) => 2.0 * smoothed.powf(s - 1.0) / (1.0 + smoothed.powf(s)),
        };
        recovery = solve(
            Some(
                sizes
                    .iter()
                    .map(|size| weight(size).max(LEAST_WEIGHT))
                    .collect(),
            ),
            Some(&recovery.x),
            solves + 1 == SOLVES,
        )?;
        solves += 1;
    }
    if recovery.status == Status::Stalled && is_within_rounding(&recovery, y, options.epsilon) {
        recovery.status = Status::Converged;
    }
    (recovery.method, recovery.iterations) = ("reweighted_l1", solves);
    Ok((recovery, smoothing))
}

/// Returns the estimate and the last smoothing.
fn by_least_squares<T: Scalar>(
    a: &dyn Operator<T>,
    y: &[T],
    options: &Reweighting,
    monitor: &dyn Monitor,
) -> Result<(Recovery<T>, f64)> {
    const METHOD: &str = "reweighted_l2";
    check_measurements(a, y)?;
    a.check()?;
    let size = norm(y);
    let nothing = |status| {
        let run = Run::idle(status);
        Ok((
            Recovery::new(vec![T::zero(); a.cols()], METHOD, run, 0.0, size),
            0.0,
        ))
    };
    if size <= options.epsilon {
        return nothing(Status::Converged);
    }
    let Some(units) = Units::of(a, y)? else {
        return nothing(Status::Infeasible);
    };
    let rank = (a.rows().min(a.cols()) / 2).max(1);
    let known = options
        .prior
        .map(|prior| prior.order_statistic(rank, a.cols()));
    let target = options
        .smoothing
        .or(known)
        .map(|size| size / units.signal());
    let mut solver = match WeightedSquares::new(a, y, units, options, target, monitor) {
        Err(crate::Error::Cancelled) => return nothing(Status::Cancelled),
        solver => solver?,
    };
    let run = drive(&mut solver, WeightedSquares::<T>::MOST_ROUNDS, monitor)?;
    let x = units.restore(&solver.x);
    let residual_norm = crate::decode::compressible::residual_norm(a, y, &x)?;
    let recovery = Recovery::new(x, METHOD, run, 0.0, residual_norm);
    Ok((recovery, solver.smoothing * units.signal()))
}

/// Whether a weighted solve is as close to its optimum as rounding errors let anyone show.
///
/// Small weights hide the largest entries from the objective, but not their rounding errors. Those
/// of `y` move the optimum by up to their norm times the dual point's.
fn is_within_rounding<T: Scalar>(recovery: &Recovery<T>, y: &[T], epsilon: f64) -> bool {
    let rounding = 100.0 * T::PRECISION;
    let unweighted: f64 = magnitudes(&recovery.x).iter().sum();
    let sensitivity = recovery.dual.as_deref().map_or(0.0, norm) * norm(y);
    let closed = |gap: f64| gap.abs() * recovery.objective <= rounding * (unweighted + sensitivity);
    recovery.gap.is_some_and(closed) && recovery.residual_norm <= epsilon + rounding * norm(y)
}

fn magnitudes<T: Scalar>(x: &[T]) -> Vec<f64> {
    x.iter().map(|x| x.cast::<crate::c64>().norm()).collect()
}

/// The scale mixture whose `n` draws decay like this.
fn with_decay(decay: Decay, s: f64, n: usize) -> Result<Prior> {
    let family = match s {
        1.0 => Family::GeneralizedPareto,
        2.0 => Family::StudentT,
        s => Family::ScaleMixture { s },
    };
    let q = decay.p.min(1e3);
    let unit_radius = Prior::new(family, q, 1.0)?.decay(n)?.radius;
    Prior::new(family, q, decay.radius / unit_radius)
}
