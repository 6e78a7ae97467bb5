//! What the primal-dual method solves: `min misfit(y - B ξ) + penalty(Ω T ξ)`, perhaps above a floor.
//!
//! A step can meet the measurements or the floor exactly, but not both. The other gets the second
//! dual variable, `θ`.

use super::{DataTerm, Metric, Misfit};
use crate::linalg::blend;
use crate::prior::penalty::Penalty;
use crate::{Operator, Result, Scalar};

/// The floor's dual variable acts on `x` times this, as the penalty's does on `Ω x / |Ω|`. A weak
/// penalty would like more, and a strong one less.
pub const FLOOR_WEIGHT: f64 = 0.4;

/// The problem, in units where `|y| = 1`.
pub struct Goal<'a, T: Scalar> {
    pub omega: &'a dyn Operator<T>,
    pub omega_norm: f64,
    pub metric: Metric<T>,
    pub fit: DataTerm<'a, T>,
    pub misfit: Misfit,
    pub penalty: Box<dyn Penalty<T> + 'a>,
    /// `x = |Ω| T ξ` must be real, and no less than this.
    pub floor: Option<f64>,
    pub tol: f64,
    /// Whether to stop on the duality gap, which needs an exact fit of full column rank.
    pub by_gap: bool,
}

impl<T: Scalar> Goal<'_, T> {
    /// The floor, if it is what `θ` enforces.
    pub(super) fn dual_floor(&self) -> Option<f64> {
        self.floor
            .filter(|_| matches!(self.fit, DataTerm::Exact(_)))
    }

    /// The entries of `θ`.
    pub(super) fn theta_len(&self) -> usize {
        match self.fit {
            DataTerm::Dual { y, .. } => y.len(),
            DataTerm::Exact(_) => self.floor.map_or(0, |_| self.omega.cols()),
        }
    }

    /// `out = Kᴴ (u, θ)`: the force of both dual variables on `ξ`.
    pub(super) fn gather(&self, u: &[T], theta: &[T], out: &mut [T], room: &mut [T]) -> Result<()> {
        self.omega.adjoint(u, room)?;
        if self.dual_floor().is_some() && !theta.is_empty() {
            blend(room, 1.0, [(FLOOR_WEIGHT * self.omega_norm, theta)]);
            return self.metric.pull_back(room, out);
        }
        self.metric.pull_back(room, out)?;
        self.add_second_force(theta, out, room)
    }

    /// Adds the force of `θ` to `out`.
    pub(super) fn add_second_force(
        &self,
        theta: &[T],
        out: &mut [T],
        room: &mut [T],
    ) -> Result<()> {
        let factor = match &self.fit {
            _ if theta.is_empty() => return Ok(()),
            DataTerm::Dual { a, factor, .. } => a.adjoint(theta, room).map(|()| *factor)?,
            DataTerm::Exact(_) => {
                self.metric.pull_back(theta, room)?;
                FLOOR_WEIGHT * self.omega_norm
            }
        };
        blend(out, 1.0, [(factor, room)]);
        Ok(())
    }

    /// What the dual residual is compared with, where the penalty exerts no force at the solution.
    pub(super) fn least_force(&self) -> f64 {
        match (self.misfit, self.penalty.profile().slope) {
            (Misfit::Within(_), _) => 0.0,
            (Misfit::Squared, 0.0) => 0.1,
            (Misfit::Squared, slope) => 1e-3 * slope.min(1.0),
        }
    }
}
