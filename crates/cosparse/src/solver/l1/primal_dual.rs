//! `min Σ w|x|` subject to `|y - A x| ≤ epsilon` through a matrix-free operator, by primal-dual
//! steps under [`Halpern`]'s iteration. The iterates keep their products, which certify them too.
//!
//! With orthonormal rows it is Douglas-Rachford splitting. Each restart balances the primal and
//! the dual step by how far each side has moved, so the data's scale does not matter.

use super::certificate::Patience;
use super::problem::{Goal, Point, Problem};
use crate::linalg::vector::{distance, norm, scale};
use crate::prior::penalty::Penalty;
use crate::prior::penalty::l1::shrink;
use crate::solver::halpern::{Halpern, rebalancing};
use crate::solver::{Solver, Step};
use crate::{Result, Scalar, Status};

/// Steps between two tests for infeasibility, each of which costs a product.
const FEASIBILITY_INTERVAL: usize = 50;
/// An anchor stays for at least so many steps, and for at most one in so many of all.
const SHORTEST_RUN: usize = 8;
const HORIZON: f64 = 1.0 / 0.36;

pub(crate) struct PrimalDual<'a, T: Scalar> {
    problem: &'a Problem<'a, T>,
    epsilon: f64,
    /// The image of `state` under one primal-dual step: sparse, and the one to report.
    pub point: Point<T>,
    state: Point<T>,
    anchor: Point<T>,
    primal_step: f64,
    halpern: Halpern,
    patience: Patience,
}

impl<'a, T: Scalar> PrimalDual<'a, T> {
    pub fn new(problem: &'a Problem<T>, epsilon: f64, mut start: Point<T>) -> Self {
        let size = problem.size(0).max(1e-30);
        let primal_step = 0.1 * problem.y_norm / size / norm(&problem.penalty.weights).max(1.0);
        start.dual = Some(vec![T::zero(); problem.rows()]);
        start.correlations.fill(T::zero());
        Self {
            problem,
            epsilon,
            state: start.clone(),
            anchor: start.clone(),
            point: start,
            primal_step,
            halpern: Halpern::new(SHORTEST_RUN, HORIZON),
            patience: Patience::default(),
        }
    }

    fn dual_step(&self) -> f64 {
        0.998 / (self.primal_step * self.problem.size(0).max(1e-30).powi(2))
    }

    /// Takes the primal-dual step from `state` to `point`.
    fn map(&mut self) -> Result<()> {
        let (problem, state, dual_step) = (self.problem, &self.state, self.dual_step());
        let (x, slopes) = (&state.x, &state.correlations);
        problem
            .penalty
            .prox(self.primal_step, x, slopes, &mut self.point.x);
        problem.residual(&self.point.x, &mut self.point.residual)?;
        let dual = self.point.dual.get_or_insert_default();
        let residuals = self.point.residual.iter().zip(&state.residual);
        for ((out, &old), (&now, &before)) in dual.iter_mut().zip(state.direction()).zip(residuals)
        {
            *out = old + (now + now - before).scaled(Scalar::of(dual_step));
        }
        if self.epsilon > 0.0 {
            let kept = (1.0 - dual_step * self.epsilon / norm(dual)).max(0.0);
            scale(dual, kept);
        }
        problem.adjoint(dual, &mut self.point.correlations)
    }

    /// How far `point` is from another, on the primal and on the dual side.
    fn distances(&self, other: &Point<T>) -> (f64, f64) {
        (
            distance(&self.point.x, &other.x),
            distance(self.point.direction(), other.direction()),
        )
    }

    /// The length of the step just taken.
    fn stride(&self) -> f64 {
        let (primal, dual) = self.distances(&self.state);
        (primal.powi(2) / self.primal_step + dual.powi(2) / self.dual_step()).sqrt()
    }

    fn restart(&mut self) {
        let (primal, dual) = self.distances(&self.anchor);
        let balanced = primal / dual / self.problem.size(0);
        if balanced.is_normal() {
            self.primal_step *= rebalancing(self.primal_step, balanced);
            self.primal_step = self.primal_step.clamp(1e-18, 1e18);
        }
        self.state.clone_from(&self.point);
        self.anchor.clone_from(&self.point);
    }

    /// Reflects `state` in `point`, and draws it toward the anchor.
    fn reflect(&mut self) {
        let (state, point, anchor) = (&mut self.state, &self.point, &self.anchor);
        let dual = state.dual.get_or_insert_default();
        for (state, point, anchor) in [
            (&mut state.x, &point.x[..], &anchor.x[..]),
            (&mut state.residual, &point.residual, &anchor.residual),
            (dual, point.direction(), anchor.direction()),
            (
                &mut state.correlations,
                &point.correlations,
                &anchor.correlations,
            ),
        ] {
            self.halpern.advance(state, point, anchor);
        }
    }

    /// Whether the residual is too large although no change in `x` can lower it.
    fn is_infeasible(&self, residual_norm: f64) -> Result<bool> {
        let (problem, point) = (self.problem, &self.point);
        if residual_norm <= problem.residual_allowance(self.epsilon) {
            return Ok(false);
        }
        let mut slopes = vec![T::zero(); problem.cols()];
        problem.adjoint(&point.residual, &mut slopes)?;
        for (slope, &x) in slopes.iter_mut().zip(&point.x) {
            *slope = shrink(
                *slope,
                Scalar::of(0.0),
                problem.penalty.nonnegative && x == T::zero(),
            );
        }
        let flat = problem.precision.sqrt() * residual_norm;
        Ok(norm(&slopes) <= flat * problem.size(0))
    }
}

impl<T: Scalar> Solver for PrimalDual<'_, T> {
    fn step(&mut self) -> Result<Step> {
        self.map()?;
        self.halpern.count();
        let verdict = self
            .problem
            .judge(Goal::Residual(self.epsilon), &self.point)?;
        if self.halpern.taken.is_multiple_of(FEASIBILITY_INTERVAL)
            && self.is_infeasible(verdict.residual_norm)?
        {
            return Ok(Step::Stop(Status::Infeasible));
        }
        let outcome =
            self.patience
                .decide(self.problem, verdict.error, &self.point.x, &self.anchor.x);
        if self.halpern.restarts(self.stride()) {
            self.restart();
        } else {
            self.reflect();
        }
        Ok(outcome)
    }
}
