//! Accelerated proximal gradient (FISTA: Beck and Teboulle, 2009), for the lasso and its
//! constrained form through a matrix-free operator.
//!
//! The momentum restarts when the objective rises (O'Donoghue and Candès, 2015), and `lam` falls to
//! its value from above. The gradient at the extrapolated point is the same extrapolation of the
//! last two gradients, so each step costs two products and yields the duality gap too. For a
//! loss other than the squared one, that holds to the first order.

use super::certificate::Patience;
use super::problem::{Goal, Point, Problem};
use crate::linalg::vector::viewed_as;
use crate::linalg::vectorized;
use crate::prior::penalty::l1::{SHARE, shrink};
use crate::runtime::parallel;
use crate::solver::{Solver, Step};
use crate::{Result, Scalar};

pub(crate) struct ProximalGradient<'a, T: Scalar> {
    problem: &'a Problem<'a, T>,
    goal: Goal,
    pub point: Point<T>,
    previous: Point<T>,
    /// The `lam` of the last step.
    threshold: f64,
    /// What each step multiplies the threshold by, until it is `lam`.
    rate: f64,
    /// Nesterov's sequence.
    inertia: f64,
    objective: f64,
    patience: Patience,
}

impl<'a, T: Scalar> ProximalGradient<'a, T> {
    pub fn new(problem: &'a Problem<T>, goal: Goal, start: Point<T>) -> Self {
        let threshold = problem.penalty.dual_norm(&start.correlations);
        // At a tiny lam the steps are tiny too, so the iterate must not lag when it gets there.
        let is_tiny = matches!(goal, Goal::Penalty(lam) if lam < 5e-5 * threshold);
        Self {
            problem,
            goal,
            threshold,
            rate: if is_tiny { 0.9 } else { 0.5 },
            previous: start.clone(),
            point: start,
            inertia: 1.0,
            objective: f64::INFINITY,
            patience: Patience::default(),
        }
    }

    /// Overwrites the previous `x` with the shrunk gradient step from the extrapolated point.
    fn extrapolate(&mut self, momentum: f64, step: f64, threshold: f64) {
        let [momentum, step, threshold] = [momentum, step, threshold].map(T::Real::of);
        let (problem, point, older) = (self.problem, &self.point, &self.previous.correlations);
        let (weights, nonnegative) = (&problem.penalty.weights, problem.penalty.nonnegative);
        let shares = self.previous.x.chunks_mut(SHARE).enumerate();
        parallel::for_each(4 * weights.len(), shares, |(share, out)| {
            let range = share * SHARE..share * SHARE + out.len();
            let (x, weights) = (&point.x[range.clone()], &weights[range.clone()]);
            let (slopes, older) = (&point.correlations[range.clone()], &older[range]);
            vectorized(
                #[inline(always)]
                || {
                    for j in 0..out.len() {
                        let now = x[j] + slopes[j].scaled(step);
                        let before = out[j] + older[j].scaled(step);
                        let ahead = now + (now - before).scaled(momentum);
                        out[j] = shrink(ahead, threshold * weights[j], nonnegative);
                    }
                },
            );
        });
    }
}

impl<T: Scalar> Solver for ProximalGradient<'_, T> {
    fn step(&mut self) -> Result<Step> {
        let curvature = (self.problem.misfit.as_ref()).map_or(1.0, |m| {
            m.largest_curvature(&viewed_as(&self.point.residual))
        });
        let step = (self.problem.size(0).powi(-2) / curvature).min(1e30);
        let inertia = 0.5 + (0.25 + self.inertia.powi(2)).sqrt();
        let momentum = (self.inertia - 1.0) / inertia;
        let mut is_final = true;
        match self.goal {
            Goal::Radius(radius) => {
                self.extrapolate(momentum, step, 0.0);
                let (penalty, x) = (&self.problem.penalty, &mut self.previous.x);
                self.threshold = penalty.project(x, radius, self.threshold * step) / step;
            }
            Goal::Penalty(lam) | Goal::Residual(lam) => {
                self.threshold = lam.max(self.rate * self.threshold * f64::from(lam > 0.0));
                is_final = self.threshold == lam;
                if let Some(elastic) = &self.problem.penalty.elastic {
                    self.extrapolate(momentum, step, 0.0);
                    elastic.shrink(&mut self.previous.x, step, self.threshold);
                } else {
                    self.extrapolate(momentum, step, (self.threshold * step).min(1e30));
                }
            }
        }
        std::mem::swap(&mut self.point, &mut self.previous);
        self.problem.evaluate(&mut self.point)?;
        let verdict = self.problem.judge(self.goal, &self.point)?;
        // Near the optimum the objective's changes drown in its rounding errors.
        let rose = verdict.objective > self.objective * (1.0 + 8.0 * self.problem.precision);
        self.inertia = if rose && is_final { 1.0 } else { inertia };
        self.objective = verdict.objective;
        Ok(self
            .patience
            .decide(self.problem, verdict.error, &self.point.x, &self.previous.x))
    }
}
