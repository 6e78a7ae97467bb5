//! What the primal-dual method solves: `min misfit(y - B ξ) + penalty(Ω T ξ)`.

use super::{Fit, Metric, Misfit, Penalty, blend};
use crate::{Operator, Result, Scalar};

/// The problem, in units where `|y| = 1`.
pub struct Goal<'a, T: Scalar> {
    pub omega: &'a dyn Operator<T>,
    pub omega_norm: f64,
    pub metric: Metric<T>,
    pub fit: Fit<'a, T>,
    pub misfit: Misfit,
    pub penalty: Penalty<T>,
    pub tol: f64,
    /// Whether to stop on the duality gap, which needs an exact fit of full column rank.
    pub by_gap: bool,
}

impl<T: Scalar> Goal<'_, T> {
    /// `out = Tᴴ Ωᴴ u + Bᴴ θ`.
    pub(super) fn gather(&self, u: &[T], theta: &[T], out: &mut [T], room: &mut [T]) -> Result<()> {
        self.omega.adjoint(u, room)?;
        self.metric.pull_back(room, out)?;
        self.add_measured(theta, out, room)
    }

    /// `out += Bᴴ θ`.
    pub(super) fn add_measured(&self, theta: &[T], out: &mut [T], room: &mut [T]) -> Result<()> {
        if let (Fit::Dual { a, factor, .. }, [_, ..]) = (&self.fit, theta) {
            a.adjoint(theta, room)?;
            blend(out, 1.0, [(*factor, room)]);
        }
        Ok(())
    }

    /// Whether the objective is no more than rounding gives to a perfect signal of this norm.
    pub(super) fn is_rounding(&self, penalty: f64, objective: f64, signal_norm: f64) -> bool {
        let error = 10.0 * T::PRECISION;
        let in_omega = error * self.omega_norm * signal_norm * (self.penalty.count() as f64).sqrt();
        objective <= penalty.min(self.penalty.typical_radius() * in_omega) + error.powi(2)
    }

    /// What the dual residual is compared with, where the penalty exerts no force at the solution.
    pub(super) fn least_force(&self) -> f64 {
        match (self.misfit, self.penalty.typical_radius()) {
            (Misfit::Within(_), _) => 0.0,
            (Misfit::Squared, 0.0) => 0.1,
            (Misfit::Squared, radius) => 1e-3 * radius.min(1.0),
        }
    }
}
