//! `min misfit(y - B ξ) + penalty(Ω T ξ)`, by the primal-dual hybrid gradient method.
//!
//! Sources: Chambolle and Pock, "A first-order primal-dual algorithm for convex problems with
//! applications to imaging", 2011; and for the anchors, the restarts and the balance of the step
//! sizes, Lu and Yang, "Restarted Halpern PDHG for linear programming", 2024.

use super::{Analysed, Fit, Goal, Misfit, blend};
use crate::error::ensure;
use crate::linalg::vector::{norm, real_dot};
use crate::solver::{Solver, Step};
use crate::{Result, Scalar, Status};

/// Iterations between two looks at the residuals, each of which costs about one more.
const LOOK_INTERVAL: usize = 10;
/// Steps as small as rounding errors, with no gain, after which a solve has stalled.
const PATIENCE: usize = 1000;
/// How much of the dual residual may be put down to rounding, in units of the tolerance.
const MOST_EXCUSED: f64 = 30.0;
/// The product of the step sizes, which leaves room for rounding in the bound `|Ω T| ≤ 1`.
const STEP_PRODUCT: f64 = 0.998;
/// How far past each step to go, where there is no anchor.
const RELAXATION: f64 = 1.8;

/// One variable: where it is, where a plain step takes it, and where it was at the last restart.
struct Track<T> {
    now: Vec<T>,
    next: Vec<T>,
    anchor: Vec<T>,
}

impl<T: Scalar> Track<T> {
    fn new(start: Vec<T>) -> Self {
        Self {
            now: start.clone(),
            next: start.clone(),
            anchor: start,
        }
    }

    fn advance(&mut self, reach: f64, pull: f64) {
        let weight = 1.0 - pull;
        blend(
            &mut self.now,
            weight * (1.0 - reach),
            [(weight * reach, &self.next), (pull, &self.anchor)],
        );
    }

    /// Puts `next - now` in `room`, and returns its norm.
    fn movement(&self, room: &mut [T]) -> f64 {
        blend(room, 0.0, [(1.0, &self.next), (-1.0, &self.now)]);
        norm(room)
    }

    /// Moves to `next`, anchors there, and returns the distance from the last anchor.
    fn restart(&mut self) -> f64 {
        blend(&mut self.anchor, -1.0, [(1.0, &self.next)]);
        let travelled = norm(&self.anchor);
        self.anchor.copy_from_slice(&self.next);
        self.now.copy_from_slice(&self.next);
        travelled
    }
}

/// The iterates.
pub struct PrimalDual<'a, T: Scalar> {
    pub goal: Goal<'a, T>,
    xi: Track<T>,
    /// The penalty's dual variable.
    u: Track<T>,
    /// The measurements' dual variable; empty for an exact fit.
    theta: Track<T>,
    tau: f64,
    /// With a smaller `tau`, rounding in `xi` would keep the dual residual above the tolerance.
    least_tau: f64,
    first_tau: f64,
    /// The part of the dual step that goes to `theta`.
    theta_share: f64,
    /// Workspace, of the sizes of `xi` (three), `u` and `theta`.
    force: Vec<T>,
    signal: Vec<T>,
    spare: Vec<T>,
    analysed: Vec<T>,
    measured: Vec<T>,
    taken: usize,
    since_restart: usize,
    /// The length of the first step after the restart, and of the step at the last look.
    strides: [f64; 2],
    /// The least error so far, and when it was reached.
    best: (f64, usize),
}

impl<'a, T: Scalar> PrimalDual<'a, T> {
    /// Starts from `x` and the dual point `u`, where they are known.
    pub fn new(goal: Goal<'a, T>, x: Option<&[T]>, u: Option<Vec<T>>) -> Result<Self> {
        let zeros = |len| vec![T::zero(); len];
        let (n, rows) = (goal.omega.cols(), goal.omega.rows());
        let (mut xi, mut spare) = (zeros(n), zeros(n));
        match (x, &goal.fit) {
            (Some(x), _) => xi = goal.metric.coordinates(x)?,
            (None, Fit::Exact(fit)) => fit.prox(goal.misfit, 100.0, &mut xi, &mut spare)?,
            (None, Fit::Dual { a, factor, y, .. }) => {
                a.adjoint(y, &mut spare)?;
                blend(&mut xi, 0.0, [(*factor, &spare)]);
            }
        }
        let measurements = if let Fit::Dual { y, .. } = goal.fit {
            y.len()
        } else {
            0
        };
        let mut solver = Self {
            goal,
            xi: Track::new(xi),
            u: Track::new(u.unwrap_or_else(|| zeros(rows))),
            theta: Track::new(zeros(measurements)),
            tau: 1.0,
            least_tau: 0.0,
            first_tau: 1.0,
            theta_share: if measurements > 0 { 0.5 } else { 0.0 },
            force: zeros(n),
            signal: zeros(n),
            spare,
            analysed: zeros(rows),
            measured: zeros(measurements),
            taken: 0,
            since_restart: 0,
            strides: [0.0; 2],
            best: (f64::INFINITY, 0),
        };
        // The steps balance when each variable crosses its own range in as many of them.
        let size = norm(solver.estimate()?.1) / (solver.goal.penalty.count() as f64).sqrt();
        let tau = 0.3 * size / solver.goal.penalty.typical_radius();
        solver.tau = if tau.is_normal() {
            tau.clamp(1e-4, 1e12)
        } else {
            1.0
        };
        solver.first_tau = solver.tau;
        Ok(solver)
    }

    /// `x` and `Ω x`.
    pub fn estimate(&mut self) -> Result<(&[T], &[T])> {
        self.goal
            .metric
            .to_signal(&self.xi.next, &mut self.signal)?;
        self.goal.omega.apply(&self.signal, &mut self.analysed)?;
        Ok((&self.signal, &self.analysed))
    }

    /// The penalty's dual point.
    pub fn dual(&self) -> &[T] {
        &self.u.next
    }

    /// Goes on from the estimate, after a change to the goal's weights.
    pub fn resume(&mut self) {
        self.goal
            .penalty
            .project(&mut self.u.next, 1.0, 0.0, Analysed::Stored(&self.analysed));
        _ = [&mut self.xi, &mut self.u, &mut self.theta].map(Track::restart);
        (self.taken, self.since_restart, self.best) = (0, 0, (f64::INFINITY, 0));
    }

    fn dual_steps(&self) -> [f64; 2] {
        [1.0 - self.theta_share, self.theta_share].map(|share| share * STEP_PRODUCT / self.tau)
    }

    /// One plain step, from each `now` to its `next`. It leaves `Kᴴ (u, θ)` in `force`.
    fn plain_step(&mut self) -> Result<()> {
        let ([sigma, theta_step], goal) = (self.dual_steps(), &self.goal);
        goal.gather(
            &self.u.now,
            &self.theta.now,
            &mut self.force,
            &mut self.signal,
        )?;
        blend(
            &mut self.xi.next,
            0.0,
            [(1.0, &self.xi.now), (-self.tau, &self.force)],
        );
        match &goal.fit {
            Fit::Exact(fit) => {
                fit.prox(goal.misfit, self.tau, &mut self.xi.next, &mut self.spare)?
            }
            Fit::Dual {
                nonnegative: true, ..
            } => keep_positive(&mut self.xi.next, 1.0),
            Fit::Dual { .. } => {}
        }
        blend(
            &mut self.spare,
            0.0,
            [(2.0, &self.xi.next), (-1.0, &self.xi.now)],
        );
        goal.metric.to_signal(&self.spare, &mut self.signal)?;
        goal.omega.apply(&self.signal, &mut self.u.next)?;
        goal.penalty
            .project(&mut self.u.next, sigma, 1.0, Analysed::Stored(&self.u.now));
        if let Fit::Dual { a, factor, y, .. } = goal.fit {
            let theta = &mut self.theta.next;
            a.apply(&self.spare, theta)?;
            blend(
                theta,
                theta_step * factor,
                [(1.0, &self.theta.now), (-theta_step, y)],
            );
            let shrink = match goal.misfit {
                Misfit::Squared => (1.0 + theta_step).recip(),
                Misfit::Within(epsilon) => (1.0 - theta_step * epsilon / norm(theta)).max(0.0),
            };
            blend(theta, shrink, []);
        }
        Ok(())
    }

    /// The penalty, the objective, the part of the duality gap that is not due to the dual
    /// residual, and the excess of the residual over its bound.
    fn primal_side(&mut self) -> Result<[f64; 4]> {
        self.estimate()?;
        let (goal, theta) = (&self.goal, &self.theta.next);
        let penalty = goal.penalty.value(&self.analysed);
        let slack = penalty - real_dot(&self.u.next, &self.analysed);
        let (residual, theta_slack) = match &goal.fit {
            Fit::Exact(fit) => (fit.residual_norm(&self.xi.next)?, 0.0),
            Fit::Dual { a, factor, y, .. } => {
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
        Ok(match goal.misfit {
            Misfit::Squared => [
                penalty,
                penalty + 0.5 * residual.powi(2),
                slack + theta_slack,
                0.0,
            ],
            Misfit::Within(epsilon) => [penalty, penalty, slack + theta_slack, residual - epsilon],
        })
    }

    /// Whether the last step of `theta` shows that only an absurdly large `ξ` could fit.
    fn is_infeasible(&mut self) -> Result<bool> {
        let (
            &Fit::Dual {
                a,
                factor,
                y,
                nonnegative,
            },
            Misfit::Within(epsilon),
        ) = (&self.goal.fit, self.goal.misfit)
        else {
            return Ok(false);
        };
        let length = self.theta.movement(&mut self.measured);
        let separation = -real_dot(&self.measured, y) - (epsilon + self.goal.tol) * length;
        a.adjoint(&self.measured, &mut self.spare)?;
        if nonnegative {
            keep_positive(&mut self.spare, -1.0);
        }
        let least_size = separation / (factor * norm(&self.spare));
        Ok(least_size * T::PRECISION.powf(0.4) > norm(&self.xi.next).max(1.0))
    }

    /// Measures the plain step just taken: the relative error after it, its length, and any verdict.
    fn look(&mut self) -> Result<(f64, f64, Option<Status>)> {
        let [penalty, objective, slack, excess] = self.primal_side()?;
        ensure!(
            objective.is_finite(),
            "the operator returned NaN or infinity"
        );
        let signal_norm = norm(&self.signal);
        let is_rounding = self.goal.is_rounding(penalty, objective, signal_norm);
        let (goal, [sigma, theta_step]) = (&self.goal, self.dual_steps());
        goal.gather(&self.u.next, &[], &mut self.spare, &mut self.signal)?;
        let typical_force = norm(&self.spare).max(goal.least_force());
        goal.add_measured(&self.theta.next, &mut self.spare, &mut self.signal)?;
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
            Fit::Exact(fit) if goal.by_gap => (slack + fit.excess(&self.force)?) / objective,
            _ => (slack / objective).max(norm(&self.force) / typical_force - excused),
        };
        let (error, tol) = (error.max(excess), goal.tol);
        let size = norm(&self.xi.next).hypot(self.tau * norm(&self.u.next)) / self.tau.sqrt();
        if error < 0.9 * self.best.0 {
            self.best = (error, self.taken);
        }
        let is_stuck =
            self.taken > PATIENCE + 2 * self.best.1 && stride <= 100.0 * T::PRECISION * size;
        let status = if error <= tol {
            Some(Status::Converged)
        } else if excess > tol && self.is_infeasible()? {
            Some(Status::Infeasible)
        } else {
            is_stuck.then_some(Status::Stalled)
        };
        Ok((error, stride, status))
    }

    /// Anchors at the new point, and moves the step sizes halfway to what the last run suggests.
    fn restart(&mut self) {
        let [xi, u, theta] = [&mut self.xi, &mut self.u, &mut self.theta].map(Track::restart);
        let change = (xi / (u + theta) / self.tau).sqrt();
        if !change.is_nan() {
            let change = change.max(self.least_tau.min(self.first_tau) / self.tau);
            self.tau = (self.tau * change.clamp(0.1, 10.0)).clamp(1e-12, 1e15);
        }
        if theta > 0.0 {
            self.theta_share = self
                .theta_share
                .midpoint(theta / (u + theta))
                .clamp(0.1, 0.9);
        }
        self.since_restart = 0;
    }
}

impl<T: Scalar> Solver for PrimalDual<'_, T> {
    fn step(&mut self) -> Result<Step> {
        self.plain_step()?;
        (self.taken, self.since_restart) = (self.taken + 1, self.since_restart + 1);
        let mut latest = None;
        if self.since_restart == 1 || self.since_restart.is_multiple_of(LOOK_INTERVAL) {
            let (error, stride, status) = self.look()?;
            if let Some(status) = status {
                return Ok(Step::Stop(status));
            }
            let [first, last] = self.strides;
            let has_gained = stride < 0.2 * first || (stride < 0.8 * first && stride > last);
            if self.since_restart > 1 && (has_gained || 3 * self.since_restart > self.taken) {
                self.restart();
                return Ok(Step::Continue(Some(error)));
            }
            self.strides = [
                if self.since_restart == 1 {
                    stride
                } else {
                    first
                },
                stride,
            ];
            latest = Some(error);
        }
        // Anchors pay where the solution is a corner. On a curved problem they halve the speed.
        let is_curved = self.goal.misfit == Misfit::Squared && self.goal.penalty.is_isotropic();
        let (reach, pull) = if is_curved {
            (RELAXATION, 0.0)
        } else {
            (2.0, 1.0 / (self.since_restart + 1) as f64)
        };
        for track in [&mut self.xi, &mut self.u, &mut self.theta] {
            track.advance(reach, pull);
        }
        Ok(Step::Continue(latest))
    }
}

/// Replaces each entry by the nearest real number to `sign` times it that is not negative.
fn keep_positive<T: Scalar>(values: &mut [T], sign: f64) {
    for value in values {
        *value = T::of((sign * value.real_f64()).max(0.0));
    }
}
