//! The lasso, with the penalty that predicts held-out measurements best.

use super::split::Split;
use crate::decode::{Options, basis_pursuit, lasso};
use crate::linalg::vector::{norm, scale};
use crate::recover::task::Task;
use crate::{Monitor, Recovery, Result, Scalar, Status};

/// Each penalty on the path is this share of the last.
const PATH_RATIO: f64 = 0.5;
const PATH_LENGTH: usize = 24;

/// The lasso that predicts best.
pub struct Tuned<T> {
    /// The penalty for each measurement.
    lam: f64,
    /// The estimate from the split, for its operator.
    pub x: Vec<T>,
    /// Its errors on the held-out measurements.
    pub errors: Vec<T>,
    /// Whether the errors fell all along the path, as they do without noise.
    pub exact: bool,
}

impl<T: Scalar> Tuned<T> {
    /// Follows the lasso's path down until the held-out error rises or levels off.
    pub fn new(split: &Split<T>, monitor: &dyn Monitor) -> Result<Self> {
        let mut x = vec![T::zero(); split.a.cols()];
        split.a.adjoint(&split.y, &mut x)?;
        let mut lam = (x.iter().map(|c| c.cast::<crate::c64>().norm())).fold(0.0, f64::max);
        let rows = split.y.len() as f64;
        x.fill(T::zero());
        let mut best = Self {
            lam: lam / rows,
            errors: split.errors(&x, 1.0)?,
            x: x.clone(),
            exact: false,
        };
        let rms = |size: f64, count: usize| size / (count.max(1) as f64).sqrt();
        let held = best.errors.len();
        let mut least = rms(norm(&best.errors), held);
        let (mut last, mut rises) = (least, 0);
        let mut path = vec![least];
        for step in 1..=if lam > 0.0 { PATH_LENGTH } else { 0 } {
            lam *= PATH_RATIO;
            let options = Options {
                tol: Some(1e-2),
                max_iter: split.a.matrix().is_none().then_some(150),
                x0: Some(&x),
                monitor,
                ..Options::default()
            };
            let fit = lasso(split.a.as_ref(), &split.y, lam, &options)?;
            let errors = split.errors(&fit.x, 1.0)?;
            let error = rms(norm(&errors), held);
            x = fit.x;
            path.push(error);
            if error <= least {
                best = Self {
                    lam: lam / rows,
                    x: x.clone(),
                    errors,
                    exact: step == PATH_LENGTH,
                };
            }
            rises = if error > 1.03 * least { rises + 1 } else { 0 };
            let interpolates = rms(fit.residual_norm, split.y.len()) < 0.25 * error;
            if rises == 2
                || (interpolates && error > 0.96 * last)
                || fit.status == Status::Cancelled
            {
                break;
            }
            (least, last) = (least.min(error), error);
        }
        // The penalties lie far apart, so the best is the vertex of a parabola through three.
        let dip = path
            .windows(3)
            .find(|three| three[1] == least && three[2] > least);
        if let Some(&[before, at, after]) = dip {
            best.lam *= PATH_RATIO.powf(0.5 * (before - after) / (before - 2.0 * at + after));
        }
        Ok(best)
    }

    /// The same lasso on all of `y`, or basis pursuit if that is `exact`, in the task's units.
    pub fn refit(&self, task: &Task<T>, y: &[T], exact: bool) -> Result<Recovery<T>> {
        let options = Options {
            x0: Some(&self.x),
            tol: (!exact).then_some(1e-3),
            monitor: task.monitor,
            ..Options::default()
        };
        let mut fit = match exact {
            true => basis_pursuit(task.a, y, &options)?,
            false => lasso(task.a, y, self.lam * y.len() as f64, &options)?,
        };
        scale(&mut fit.x, task.units.gain);
        Ok(fit)
    }
}
