//! The damped normal equations of any operator, by conjugate gradients.

use crate::error::ensure_nonnegative;
use crate::linalg::conjugate_gradients::{self, Map};
use crate::linalg::vector::add_scaled;
use crate::runtime::checkpoint;
use crate::{Monitor, Result, Scalar, Unwatched};

/// When an iterative [`solve_normal`](super::Operator::solve_normal) stops.
#[derive(Clone, Copy, Debug)]
pub struct Stopping<'a> {
    /// The factor by which the starting point's residual must shrink.
    pub tol: f64,
    /// The most steps.
    pub max_iter: usize,
    /// Watches the solve, and may cancel it.
    pub monitor: &'a dyn Monitor,
}

impl Default for Stopping<'_> {
    fn default() -> Self {
        Self {
            tol: 1e-6,
            max_iter: 1000,
            monitor: &Unwatched,
        }
    }
}

pub(super) fn solve<T: Scalar>(
    normal: Map<T>,
    preconditioner: Option<Map<T>>,
    damping: f64,
    (b, x): (&[T], &mut [T]),
    stopping: Stopping,
) -> Result<bool> {
    ensure_nonnegative("damping", damping)?;
    let (limit, mut products) = (stopping.max_iter, 0);
    let mut damped = |x: &[T], out: &mut [T]| {
        checkpoint(stopping.monitor, products, limit)?;
        products += 1;
        normal(x, out)?;
        add_scaled(out, T::of(damping), x);
        Ok(())
    };
    let preconditioner = preconditioner.map(|map| map as Map<T>);
    conjugate_gradients::solve(&mut damped, preconditioner, b, x, stopping.tol, limit)
}
