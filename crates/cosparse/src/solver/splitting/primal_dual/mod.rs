//! `min misfit(y - B ξ) + penalty(Ω T ξ)`, by the primal-dual hybrid gradient method.
//!
//! Source: Chambolle and Pock, "A first-order primal-dual algorithm for convex problems with
//! applications to imaging", 2011. The anchors, the restarts and the balance are [`Halpern`]'s.

mod track;
mod verdict;

use num_traits::Float;

use self::track::Track;
use super::{DataTerm, FLOOR_WEIGHT, Goal, Misfit};
use crate::linalg::blend;
use crate::linalg::vector::norm;
use crate::operator::kernel::grid::for_each_share;
use crate::prior::penalty::Penalty;
use crate::solver::halpern::{Halpern, MOST_CHANGE, rebalancing};
use crate::solver::{Solver, Step};
use crate::{Result, Scalar};

/// Iterations between two looks at the residuals, each of which costs about one more.
const LOOK_INTERVAL: usize = 10;
/// The product of the step sizes, which leaves room for rounding in the bound `|Ω T| ≤ 1`.
const STEP_PRODUCT: f64 = 0.998;
/// How far past each step to go, where there is no anchor.
const RELAXATION: f64 = 1.8;
/// An anchor stays for at least so many steps, and for at most one in so many of all.
const SHORTEST_RUN: usize = 2;
const HORIZON: f64 = 3.0;

/// The iterates.
pub struct PrimalDual<'a, T: Scalar> {
    pub goal: Goal<'a, T>,
    xi: Track<T>,
    /// The penalty's dual variable.
    u: Track<T>,
    /// The dual variable of the measurements or of the floor; empty if neither needs one.
    theta: Track<T>,
    /// Anchors pay where the solution is a corner. On a curved problem they halve the speed.
    is_curved: bool,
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
    halpern: Halpern,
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
            (None, DataTerm::Exact(fit)) => fit.prox(goal.misfit, 100.0, &mut xi, &mut spare)?,
            (None, DataTerm::Dual { a, factor, y }) => {
                a.adjoint(y, &mut spare)?;
                blend(&mut xi, 0.0, [(*factor, &spare)]);
            }
        }
        let (measurements, profile) = (goal.theta_len(), goal.penalty.profile());
        let mut solver = Self {
            is_curved: goal.misfit == Misfit::Squared && profile.is_curved,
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
            halpern: Halpern::new(SHORTEST_RUN, HORIZON),
            best: (f64::INFINITY, 0),
        };
        // The steps balance when each variable crosses its own range in as many of them.
        let size = norm(solver.estimate()?.1) / (profile.terms as f64).sqrt();
        let tau = 0.3 * size / profile.slope;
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
        if let Some(floor) = self.goal.dual_floor() {
            raise_to(floor / self.goal.omega_norm, &mut self.signal);
        }
        self.goal.omega.apply(&self.signal, &mut self.analysed)?;
        Ok((&self.signal, &self.analysed))
    }

    /// The penalty's dual point.
    pub fn dual(&self) -> &[T] {
        &self.u.next
    }

    /// Goes on from the estimate, with another penalty of the same kind.
    pub fn resume(&mut self, penalty: Box<dyn Penalty<T> + 'a>) {
        // The dual point must lie where the new conjugate is finite.
        self.analysed.fill(T::zero());
        penalty.prox_conjugate(1.0, &self.u.next, &mut self.analysed);
        std::mem::swap(&mut self.u.next, &mut self.analysed);
        self.goal.penalty = penalty;
        _ = [&mut self.xi, &mut self.u, &mut self.theta].map(Track::restart);
        (self.halpern, self.best) = (Halpern::new(SHORTEST_RUN, HORIZON), (f64::INFINITY, 0));
    }

    fn dual_steps(&self) -> [f64; 2] {
        // The metric has made room for the floor already.
        let shares = match self.goal.dual_floor() {
            Some(_) => [1.0; 2],
            None => [1.0 - self.theta_share, self.theta_share],
        };
        shares.map(|share| share * STEP_PRODUCT / self.tau)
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
        match (&goal.fit, goal.floor) {
            (DataTerm::Exact(fit), _) => {
                fit.prox(goal.misfit, self.tau, &mut self.xi.next, &mut self.spare)?
            }
            (DataTerm::Dual { .. }, Some(floor)) => raise_to(floor, &mut self.xi.next),
            (DataTerm::Dual { .. }, None) => {}
        }
        blend(
            &mut self.spare,
            0.0,
            [(2.0, &self.xi.next), (-1.0, &self.xi.now)],
        );
        goal.metric.to_signal(&self.spare, &mut self.signal)?;
        goal.omega.apply(&self.signal, &mut self.u.next)?;
        goal.penalty
            .prox_conjugate(sigma, &self.u.now, &mut self.u.next);
        if let Some(floor) = goal.dual_floor() {
            let step = theta_step * FLOOR_WEIGHT;
            let (least, step) = (
                T::of(floor / goal.omega_norm),
                T::Part::of(step * goal.omega_norm),
            );
            let (signal, now) = (&self.signal, &self.theta.now);
            for_each_share(&mut self.theta.next, 4, &|start, share| {
                for (next, (&x, &now)) in share
                    .iter_mut()
                    .zip(signal[start..].iter().zip(&now[start..]))
                {
                    let moved = now + (x - least).scaled(step);
                    *next = T::from_parts(Float::min(moved.real(), T::Part::of(0.0)), moved.imag());
                }
            });
        }
        if let DataTerm::Dual { a, factor, y } = goal.fit {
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

    /// Anchors at the new point, and moves the step sizes halfway to what the last run suggests.
    fn restart(&mut self) {
        let [xi, u, theta] = [&mut self.xi, &mut self.u, &mut self.theta].map(Track::restart);
        let change = rebalancing(self.tau, xi / (u + theta));
        if !change.is_nan() {
            let change = change.max(self.least_tau.min(self.first_tau) / self.tau);
            self.tau = (self.tau * change.min(MOST_CHANGE)).clamp(1e-12, 1e15);
        }
        if theta > 0.0 {
            self.theta_share = self
                .theta_share
                .midpoint(theta / (u + theta))
                .clamp(0.1, 0.9);
        }
    }
}

impl<T: Scalar> Solver for PrimalDual<'_, T> {
    fn step(&mut self) -> Result<Step> {
        self.plain_step()?;
        self.halpern.count();
        let (mut latest, since_restart) = (None, self.halpern.since_restart);
        if since_restart == 1 || since_restart.is_multiple_of(LOOK_INTERVAL) {
            let (error, stride, status) = self.look()?;
            if let Some(status) = status {
                return Ok(Step::Stop(status));
            }
            if self.halpern.restarts(stride) {
                self.restart();
                return Ok(Step::Continue(Some(error)));
            }
            latest = Some(error);
        }
        for track in [&mut self.xi, &mut self.u, &mut self.theta] {
            match self.is_curved {
                true => blend(
                    &mut track.now,
                    1.0 - RELAXATION,
                    [(RELAXATION, &track.next)],
                ),
                false => self
                    .halpern
                    .advance(&mut track.now, &track.next, &track.anchor),
            }
        }
        Ok(Step::Continue(latest))
    }
}

/// Replaces each entry by the nearest real number that is at least `floor`.
fn raise_to<T: Scalar>(floor: f64, values: &mut [T]) {
    let floor = T::Part::of(floor);
    for_each_share(values, 2, &|_, share| {
        for value in share {
            // Unlike `max`, this keeps a NaN, for the next look to find.
            *value = T::from_real(if value.real() < floor {
                floor
            } else {
                value.real()
            });
        }
    });
}
