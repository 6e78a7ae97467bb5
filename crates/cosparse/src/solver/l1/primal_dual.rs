//! Restarted Halpern primal-dual iteration (Lu and Yang, 2024), for `min Σ w|x|` subject to
//! `|y - A x| ≤ epsilon` through a matrix-free operator.
//!
//! With orthonormal rows it is Douglas-Rachford splitting. Each restart balances the primal and
//! the dual step by how far each side has moved, so the data's scale does not matter.

use super::certificate::Patience;
use super::problem::{Goal, Point, Problem};
use crate::linalg::vector::{distance, norm, parts, parts_mut, scale};
use crate::prior::penalty::Penalty;
use crate::prior::penalty::l1::SHARE;
use crate::prior::penalty::l1::shrink;
use crate::runtime::parallel;
use crate::solver::{Solver, Step};
use crate::{Result, Scalar, Status};

/// Steps between two tests for infeasibility, each of which costs a product.
const FEASIBILITY_INTERVAL: usize = 50;

pub(crate) struct PrimalDual<'a, T: Scalar> {
    problem: &'a Problem<'a, T>,
    epsilon: f64,
    /// The image of `state` under one primal-dual step: sparse, and the one to report.
    pub point: Point<T>,
    state: Point<T>,
    anchor: Point<T>,
    primal_step: f64,
    steps: usize,
    steps_since_restart: usize,
    /// The length of the first and of the last step since the restart.
    lengths: (f64, f64),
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
            steps: 0,
            steps_since_restart: 0,
            lengths: (0.0, 0.0),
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

    fn should_restart(&mut self) -> bool {
        let (primal, dual) = self.distances(&self.state);
        let length = (primal.powi(2) / self.primal_step + dual.powi(2) / self.dual_step()).sqrt();
        let (first, last) = self.lengths;
        self.lengths = (
            if self.steps_since_restart == 1 {
                length
            } else {
                first
            },
            length,
        );
        self.steps_since_restart >= 8
            && (length < 0.2 * first
                || (length < 0.8 * first && length > last)
                || self.steps_since_restart as f64 > 0.36 * self.steps as f64)
    }

    fn restart(&mut self) {
        let (primal, dual) = self.distances(&self.anchor);
        let balanced = primal / dual / self.problem.size(0);
        if balanced.is_normal() {
            self.primal_step *= (balanced / self.primal_step).powf(0.5).clamp(0.1, 10.0);
            self.primal_step = self.primal_step.clamp(1e-18, 1e18);
        }
        self.state.clone_from(&self.point);
        self.anchor.clone_from(&self.point);
        self.steps_since_restart = 0;
    }

    /// Reflects `state` in `point`, and draws it toward the anchor.
    fn reflect(&mut self) {
        let pull = T::Real::of(1.0 / (self.steps_since_restart + 1) as f64);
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
            let inputs = parts(point).chunks(SHARE).zip(parts(anchor).chunks(SHARE));
            let shares = parts_mut(state).chunks_mut(SHARE).zip(inputs);
            parallel::for_each(4 * point.len(), shares, |(state, (point, anchor))| {
                for ((state, &point), &anchor) in state.iter_mut().zip(point).zip(anchor) {
                    let reflected = point + point - *state;
                    *state = reflected + (anchor - reflected) * pull;
                }
            });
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
        self.steps += 1;
        self.steps_since_restart += 1;
        let verdict = self
            .problem
            .judge(Goal::Residual(self.epsilon), &self.point)?;
        if self.steps.is_multiple_of(FEASIBILITY_INTERVAL)
            && self.is_infeasible(verdict.residual_norm)?
        {
            return Ok(Step::Stop(Status::Infeasible));
        }
        let outcome =
            self.patience
                .decide(self.problem, verdict.error, &self.point.x, &self.anchor.x);
        if self.should_restart() {
            self.restart();
        } else {
            self.reflect();
        }
        Ok(outcome)
    }
}
