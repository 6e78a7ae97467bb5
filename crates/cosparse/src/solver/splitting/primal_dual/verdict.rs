//! How far the iterates are from a solution, and whether there is none.

use rand::Rng;

use super::{PrimalDual, raise_to};
use crate::error::ensure;
use crate::linalg::vector::{norm, real_dot};
use crate::linalg::{blend, random};
use crate::solver::splitting::{DataTerm, FLOOR_WEIGHT, Misfit};
use crate::{Result, Scalar, Status};

/// Steps as small as rounding errors, with no gain, after which a solve has stalled.
const PATIENCE: usize = 1000;
/// How much of the dual residual may be put down to rounding, in units of the tolerance.
const MOST_EXCUSED: f64 = 30.0;

/// The most work, as a share of the objective, that the dual residual may do over the length of `ξ`.
const MOST_AT_STAKE: f64 = 0.005;

impl<T: Scalar> PrimalDual<'_, T> {
    /// Measures the plain step just taken: the relative error after it, its length, and any verdict.
    pub(super) fn look(&mut self) -> Result<(f64, f64, Option<Status>)> {
        let [penalty, objective, slack, excess] = self.primal_side()?;
        ensure!(
            objective.is_finite(),
            "the operator returned NaN or infinity"
        );
        let signal_norm = norm(&self.signal);
        let is_rounding = self.is_rounding(penalty, objective, signal_norm)?;
        let (goal, [sigma, theta_step]) = (&self.goal, self.dual_steps());
        goal.gather(&self.u.next, &[], &mut self.spare, &mut self.signal)?;
        let typical_force = norm(&self.spare).max(goal.least_force());
        goal.add_second_force(&self.theta.next, &mut self.spare, &mut self.signal)?;
        // Rounding in `x` reaches the dual residual divided by `tau`.
        let noise = 4.0 * T::PRECISION * goal.omega_norm * signal_norm / typical_force;
        self.least_tau = noise / (MOST_EXCUSED * goal.tol);
        let excused = noise / self.tau.max(self.least_tau);
        blend(&mut self.force, -1.0, [(1.0, &self.spare)]);
        let moved = self.xi.movement(&mut self.spare);
        let (u_moved, theta_moved) = (
            self.u.movement(&mut self.analysed),
            self.theta.movement(&mut self.measured),
        );
        let squares = moved.powi(2) / self.tau
            + u_moved.powi(2) / sigma
            + theta_moved.powi(2) / theta_step.max(f64::MIN_POSITIVE);
        let stride = (squares - 2.0 * real_dot(&self.spare, &self.force))
            .max(0.0)
            .sqrt();
        // What is left is the dual residual: a subgradient of the Lagrangian at the new point.
        blend(&mut self.force, 1.0, [(-self.tau.recip(), &self.spare)]);
        let error = match &goal.fit {
            _ if is_rounding => 0.0,
            DataTerm::Exact(fit) if goal.by_gap => (slack + fit.excess(&self.force)?) / objective,
            _ => {
                let residual = norm(&self.force);
                // Where `Ω` hardly sees most of `x`, a small force can be worth the whole objective.
                let at_stake = residual * norm(&self.xi.next) / objective;
                let allowed = (MOST_AT_STAKE / goal.tol).max(50.0);
                (slack / objective)
                    .max(residual / typical_force - excused)
                    .max(at_stake / allowed)
            }
        };
        let (error, tol) = (error.max(excess), goal.tol);
        let size = norm(&self.xi.next).hypot(self.tau * norm(&self.u.next)) / self.tau.sqrt();
        if error < 0.9 * self.best.0 {
            self.best = (error, self.halpern.taken);
        }
        let is_stuck = self.halpern.taken > PATIENCE + 2 * self.best.1
            && stride <= 100.0 * T::PRECISION * size;
        let status = if error <= tol {
            Some(Status::Converged)
        } else if excess > tol && self.is_infeasible()? {
            Some(Status::Infeasible)
        } else {
            is_stuck.then_some(Status::Stalled)
        };
        Ok((error, stride, status))
    }

    /// Whether the objective is no more than rounding gives to a perfect signal of this norm.
    fn is_rounding(&mut self, penalty: f64, objective: f64, signal_norm: f64) -> Result<bool> {
        let (goal, error) = (&self.goal, 10.0 * T::PRECISION);
        let profile = goal.penalty.profile();
        let worth = profile.slope * (profile.terms as f64).sqrt();
        let is_within = |size: f64| objective <= penalty.min(worth * error * size) + error.powi(2);
        let is_small = is_within(goal.omega_norm * signal_norm);
        if !is_small || T::PRECISION < 1e-10 {
            return Ok(is_small);
        }
        // That bound is far too high for single precision if the large entries meet small columns.
        let generator = &mut random::generator(0);
        for (flipped, &x) in self.spare.iter_mut().zip(&self.signal) {
            *flipped = if generator.next_u32() & 1 == 0 { x } else { -x };
        }
        goal.omega.apply(&self.spare, &mut self.analysed)?;
        Ok(is_within(10.0 * norm(&self.analysed)))
    }

    /// The penalty, the objective, the part of the duality gap that is not due to the dual
    /// residual, and the excess of the residual over its bound.
    fn primal_side(&mut self) -> Result<[f64; 4]> {
        let lagrangian = self.unclipped_lagrangian()?;
        self.estimate()?;
        let (goal, theta) = (&self.goal, &self.theta.next);
        let penalty = goal.penalty.value(&self.analysed);
        let (residual, theta_slack) = match &goal.fit {
            DataTerm::Exact(fit) if lagrangian.is_some() => {
                let clipped = goal.metric.coordinates(&self.signal)?;
                (fit.residual_norm(&clipped)?, 0.0)
            }
            DataTerm::Exact(fit) => (fit.residual_norm(&self.xi.next)?, 0.0),
            DataTerm::Dual { a, factor, y } => {
                a.apply(&self.xi.next, &mut self.measured)?;
                blend(&mut self.measured, *factor, [(-1.0, y)]);
                let (residual, work) = (norm(&self.measured), real_dot(theta, &self.measured));
                blend(&mut self.measured, 1.0, [(-1.0, theta)]);
                match goal.misfit {
                    Misfit::Squared => (residual, 0.5 * norm(&self.measured).powi(2)),
                    Misfit::Within(epsilon) => (residual, (epsilon * norm(theta) - work).abs()),
                }
            }
        };
        let (objective, excess) = match goal.misfit {
            Misfit::Squared => (penalty + 0.5 * residual.powi(2), 0.0),
            Misfit::Within(epsilon) => (penalty, residual - epsilon),
        };
        let conjugate = goal.penalty.conjugate(&self.u.next);
        let slack = match lagrangian {
            Some(lagrangian) => (objective - lagrangian + conjugate).abs(),
            None => penalty + conjugate - real_dot(&self.u.next, &self.analysed) + theta_slack,
        };
        Ok([penalty, objective, slack, excess])
    }

    /// Where `θ` enforces the floor, the Lagrangian at `ξ`, but for the penalty's conjugate. The
    /// estimate is `ξ` raised to the floor.
    fn unclipped_lagrangian(&mut self) -> Result<Option<f64>> {
        let goal = &self.goal;
        let (DataTerm::Exact(fit), Some(floor)) = (&goal.fit, goal.floor) else {
            return Ok(None);
        };
        goal.metric.to_signal(&self.xi.next, &mut self.signal)?;
        goal.omega.apply(&self.signal, &mut self.analysed)?;
        let misfit = match goal.misfit {
            Misfit::Squared => 0.5 * fit.residual_norm(&self.xi.next)?.powi(2),
            Misfit::Within(_) => 0.0,
        };
        let least = T::of(floor / goal.omega_norm);
        self.signal.iter_mut().for_each(|x| *x -= least);
        let work = FLOOR_WEIGHT * goal.omega_norm * real_dot(&self.theta.next, &self.signal);
        Ok(Some(misfit + real_dot(&self.u.next, &self.analysed) + work))
    }

    /// Whether the growth of `θ` shows that only an absurdly large `ξ` could fit.
    fn is_infeasible(&mut self) -> Result<bool> {
        let goal = &self.goal;
        let Misfit::Within(epsilon) = goal.misfit else {
            return Ok(false);
        };
        let total = |values: &[T]| values.iter().map(|value| value.real_f64()).sum::<f64>();
        let (separation, slope) = match (&goal.fit, goal.floor) {
            (DataTerm::Exact(_), None) => return Ok(false),
            (DataTerm::Exact(fit), Some(floor)) => {
                goal.metric.pull_back(&self.theta.next, &mut self.spare)?;
                let (least, slope) =
                    fit.least_product(&self.spare, epsilon + goal.tol, &mut self.signal)?;
                let highest = floor / goal.omega_norm * total(&self.theta.next);
                (least - highest, slope)
            }
            (&DataTerm::Dual { a, factor, y }, floor) => {
                let length = self.theta.movement(&mut self.measured);
                let mut separation = -real_dot(&self.measured, y) - (epsilon + goal.tol) * length;
                a.adjoint(&self.measured, &mut self.spare)?;
                if let Some(floor) = floor {
                    blend(&mut self.spare, -1.0, []);
                    let whole = total(&self.spare);
                    raise_to(0.0, &mut self.spare);
                    separation += factor * floor * (total(&self.spare) - whole);
                }
                (separation, factor * norm(&self.spare))
            }
        };
        Ok(separation / slope * T::PRECISION.powf(0.4) > norm(&self.xi.next).max(1.0))
    }
}
