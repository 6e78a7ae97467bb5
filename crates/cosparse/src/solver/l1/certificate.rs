//! The duality gap, which alone decides whether an l1 problem is solved.

use super::problem::{Goal, Point, Problem};
use crate::error::ensure;
use crate::linalg::conjugate_gradients::ConjugateGradients;
use crate::linalg::vector::{add_scaled, converted, distance, norm, real_dot, viewed_as};
use crate::prior::penalty::Penalty;
use crate::prior::penalty::l1::dual_modulus;
use crate::solver::Step;
use crate::{Result, Scalar, Status};

/// The most conjugate gradient steps in a projection off the unpenalised columns.
const PROJECTION_STEPS: usize = 100;

/// How good a point is.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Verdict {
    pub objective: f64,
    pub gap: f64,
    pub residual_norm: f64,
    /// The larger of the gap and the constraint's violation: at most `tol` once solved.
    pub error: f64,
    /// What turns the point's direction into the dual point.
    pub dual_scale: f64,
    /// Whether the bound rests on the ridge.
    pub is_smooth: bool,
}

impl<T: Scalar> Problem<'_, T> {
    /// Judges a point during a solve. Its error is within `tol` only if that is proven.
    pub fn judge(&self, goal: Goal, point: &Point<T>) -> Result<Verdict> {
        Ok(self.judge_with_proof(goal, point)?.0)
    }

    /// [`Problem::judge`], with the [certified](Self::certify) point if the verdict needed one.
    pub(super) fn judge_with_proof(
        &self,
        goal: Goal,
        point: &Point<T>,
    ) -> Result<(Verdict, Option<Point<T>>)> {
        let mut verdict = self.measure(goal, point)?;
        if self.free.is_empty() || verdict.error > self.tol || self.is_exact_fit(&verdict) {
            return Ok((verdict, None));
        }
        // Projecting costs many products, so try only when it is likely to succeed.
        let defect = self.free_defect(point) / norm(point.direction());
        if defect > self.projection_bar.get() && self.free_defect(point) > self.noise(point) {
            verdict.error = defect.max(2.0 * self.tol);
            return Ok((verdict, None));
        }
        self.projection_bar.set(defect / 2.0);
        let mut proof = point.clone();
        Ok((self.certify(goal, &mut proof)?, Some(proof)))
    }

    /// The final verdict. The point's direction is made feasible on the unpenalised entries.
    pub fn certify(&self, goal: Goal, point: &mut Point<T>) -> Result<Verdict> {
        if self.free.is_empty() {
            return self.measure(goal, point);
        }
        // As a dual point, the residual is held to its own rounding. That of `y` could hide what a
        // faint combination of these columns still explains.
        point.dual.get_or_insert_with(|| point.residual.clone());
        let (first_noise, first_length) = (self.noise(point), norm(point.direction()));
        let (mut noise, mut bound) = (first_noise, Vec::<usize>::new());
        for _ in 0..3 {
            if self.free_defect(point) <= noise {
                return self.measure(goal, point);
            }
            // Under a sign constraint, an entry at zero needs only a correlation that is not positive.
            let is_slack = |j: usize| {
                self.penalty.nonnegative
                    && point.x[j] == T::zero()
                    && point.correlations[j].real_f64() <= 0.0
            };
            bound.extend(
                self.free
                    .iter()
                    .filter(|&&j| !is_slack(j) && self.size(j) > 0.0),
            );
            bound.sort_unstable();
            bound.dedup();
            self.project_off(&bound, noise, point)?;
            // Under a constraint the direction is scaled up again, and any error in it too.
            if !matches!(goal, Goal::Penalty(_)) {
                noise = first_noise * (4.0 * norm(point.direction()) / first_length).min(1.0);
            }
        }
        if self.free_defect(point) > noise {
            // Zero is always dual feasible.
            point.dual = Some(vec![T::zero(); self.rows()]);
            point.correlations.fill(T::zero());
        }
        self.measure(goal, point)
    }

    /// The residual norm up to which a bound of `epsilon` counts as met.
    pub fn residual_allowance(&self, epsilon: f64) -> f64 {
        epsilon + self.tol * self.residual_reference(epsilon)
    }

    /// The size that a violation of `|r| ≤ epsilon` is relative to.
    fn residual_reference(&self, epsilon: f64) -> f64 {
        if epsilon > self.tol * self.penalised_norm {
            epsilon
        } else {
            0.1 * self.penalised_norm
        }
    }

    /// The norm of `y` once it is projected off the unpenalised columns, so that an offset which
    /// they absorb loosens no tolerance. If they explain all of `y`, its own norm.
    pub(super) fn norm_off_free_columns(&self) -> Result<f64> {
        let free: Vec<usize> = self
            .free
            .iter()
            .copied()
            .filter(|&j| self.size(j) > 0.0)
            .collect();
        if free.is_empty() || free.len() >= self.rows() {
            return Ok(self.y_norm);
        }
        let mut point = self.start(None)?;
        // Only the order of magnitude matters, so stop once a step changes little.
        let mut rest = self.y_norm;
        loop {
            self.project_off(&free, 0.02 * rest, &mut point)?;
            let before = std::mem::replace(&mut rest, norm(point.direction()));
            if rest <= self.exact_fit() {
                return Ok(self.y_norm);
            }
            if rest.is_nan() || rest > 0.5 * before {
                return Ok(rest.min(self.y_norm));
            }
        }
    }

    /// A residual this small is all that an ill-conditioned fit may reach.
    fn exact_fit(&self) -> f64 {
        (32.0 * self.rounding()).min(1e-6 * self.y_norm)
    }

    /// How far rounding may move `A x`.
    pub fn blur(&self, x: &[T]) -> f64 {
        let square = |(j, x): (usize, &T)| x.modulus_sq().real_f64() * self.size(j).powi(2);
        self.precision * x.iter().enumerate().map(square).sum::<f64>().sqrt()
    }

    /// A residual this small is rounding error.
    pub fn rounding(&self) -> f64 {
        32.0 * self.precision * self.y_norm
    }

    /// Whether the objective is zero but for rounding, so that nothing can be better.
    fn is_exact_fit(&self, verdict: &Verdict) -> bool {
        verdict.gap == 0.0 && verdict.dual_scale == 0.0
    }

    /// The verdict if the direction were feasible on the unpenalised entries.
    pub fn measure(&self, goal: Goal, point: &Point<T>) -> Result<Verdict> {
        let (direction, mut residual_norm) = (point.direction(), norm(&point.residual));
        let (penalty, dual_norm) = (
            self.penalty.value(&point.x),
            self.penalty.dual_norm(&point.correlations),
        );
        let length = if point.dual.is_some() {
            norm(direction)
        } else {
            residual_norm
        };
        ensure!(
            (residual_norm + length).is_finite(),
            "the operator returned NaN or infinity, or the solution is out of the range of its type"
        );
        // What is left of the unpenalised correlations must not count toward the bound.
        let leftover = |&j: &usize| point.correlations[j].real_product(point.x[j]).real_f64();
        let leftover: f64 = self.free.iter().map(leftover).sum();
        let (alignment, mut is_smooth) = (real_dot(direction, &self.y) - leftover, false);
        let inverse = |size: f64| if size > 0.0 { 1.0 / size } else { 0.0 };
        let excess = |value: f64, bound: f64, reference: f64| match value - bound {
            over if over > 0.0 => over / reference,
            _ => 0.0,
        };
        let (objective, mut dual_scale, bound, violation) = match goal {
            Goal::Penalty(lam) => {
                let (mut fit, mut reach) = (0.5 * residual_norm.powi(2), 1.0);
                let misfit = self.misfit.as_ref();
                let misfit = misfit.map(|misfit| (misfit, viewed_as(direction)));
                if let Some((misfit, theta)) = &misfit {
                    let z = viewed_as(&point.image);
                    (fit, reach) = (misfit.value(&z), misfit.reach(theta));
                    residual_norm = norm(&misfit.error(&z, &viewed_as(&point.residual)));
                }
                let bound_at = |scale: f64| match &misfit {
                    Some((misfit, theta)) => misfit.dual_value(theta, scale) - scale * leftover,
                    None => scale * alignment - 0.5 * (scale * length).powi(2),
                };
                let mut scale = match reach * dual_norm > lam {
                    true => lam / dual_norm,
                    false => reach,
                };
                let mut bound = bound_at(scale);
                if let Some(elastic) = self.penalty.elastic.as_ref().filter(|e| e.ridge > 0.0) {
                    // With a ridge, correlations may pass the penalty at a price.
                    let (correlations, sign) = (&point.correlations, self.penalty.nonnegative);
                    let price = reach * reach * elastic.conjugate(correlations, sign, lam / reach);
                    let other = bound_at(reach) - price;
                    if other > bound {
                        (scale, bound, is_smooth) = (reach, other, true);
                    }
                    fit += elastic.ridge_value(&point.x);
                }
                (fit + lam * penalty, scale, bound, 0.0)
            }
            Goal::Residual(epsilon) => {
                let scale = inverse(dual_norm);
                let allowed = epsilon + self.rounding() / 8.0;
                let violation = excess(residual_norm, allowed, self.residual_reference(epsilon));
                (
                    penalty,
                    scale,
                    scale * (alignment - epsilon * length),
                    violation,
                )
            }
            Goal::Radius(radius) => {
                let scale = inverse(length);
                // At a least-squares fit the correlations are rounding, which a loose radius must not magnify.
                let noise = self.noise(point);
                let is_flat = |(j, &c): (usize, &T)| {
                    dual_modulus(c, self.penalty.nonnegative).real_f64() <= noise * self.size(j)
                };
                let is_loose = point.correlations.iter().enumerate().all(is_flat);
                let bound_on_norm = if is_loose {
                    penalty.min(radius)
                } else {
                    radius
                };
                let bound = scale * (alignment - bound_on_norm * dual_norm);
                (residual_norm, scale, bound, excess(penalty, radius, radius))
            }
        };
        let mut gap = (objective - bound) / objective;
        if let Goal::Radius(_) = goal {
            // Where y can be fitted, the optimum is zero and no gap is small relative to it.
            gap = gap.min(excess(
                objective,
                self.rounding() / 16.0,
                self.penalised_norm,
            ));
        }
        let is_exact = penalty == 0.0
            && residual_norm <= self.exact_fit()
            && residual_norm <= self.rounding() + 16.0 * self.blur(&point.x);
        if objective == 0.0 || is_exact {
            (gap, dual_scale) = (0.0, 0.0);
        }
        let error = if gap.is_nan() {
            f64::INFINITY
        } else {
            gap.abs().max(violation)
        };
        Ok(Verdict {
            objective,
            gap,
            residual_norm,
            error,
            dual_scale,
            is_smooth,
        })
    }

    /// The rounding error of a unit column's correlation.
    fn noise(&self, point: &Point<T>) -> f64 {
        let source = if point.dual.is_some() {
            0.0
        } else {
            self.y_norm
        };
        16.0 * self.precision * norm(point.direction()).max(source)
    }

    /// The largest correlation of an unpenalised unit column that optimality forbids.
    fn free_defect(&self, point: &Point<T>) -> f64 {
        let defect = |&j: &usize| {
            let one_sided = self.penalty.nonnegative && point.x[j] == T::zero();
            dual_modulus(point.correlations[j], one_sided).real_f64() / self.size(j)
        };
        self.free.iter().map(defect).fold(0.0, f64::max)
    }

    /// Projects the direction off some columns, by conjugate gradients on their least squares.
    fn project_off(&self, columns: &[usize], noise: f64, point: &mut Point<T>) -> Result<()> {
        let direction = point.dual.get_or_insert_with(|| point.residual.clone());
        let (mut spread, mut image) = (vec![T::zero(); self.cols()], direction.clone());
        // The unknowns are the coefficients of unit columns.
        let per_size = |value: T, j: usize| value.scaled(Scalar::of(1.0 / self.size(j)));
        let mut combine = |unknowns: &[T], room: &[f64], image: &mut [T]| {
            (columns.iter().zip(unknowns)).for_each(|(&j, &value)| spread[j] = per_size(value, j));
            self.apply(&spread, image)?;
            for (value, &room) in image.iter_mut().zip(room) {
                *value = value.scaled(Scalar::of(room));
            }
            Ok::<(), crate::Error>(())
        };
        let gather = |correlations: &[T], out: &mut [T]| {
            (out.iter_mut().zip(columns)).for_each(|(out, &j)| *out = per_size(correlations[j], j));
        };
        let is_flat = |slopes: &[T]| slopes.iter().all(|s| s.modulus().real_f64() <= noise / 2.0);
        let mut steps = 0;
        // The recurrence drifts from the true correlations, so restart until those are small.
        while steps < PROJECTION_STEPS {
            let [mut slopes, mut unknowns] = [(); 2].map(|()| vec![T::zero(); columns.len()]);
            gather(&point.correlations, &mut slopes);
            if is_flat(&slopes) {
                break;
            }
            // Entries near the edge of a conjugate's domain must move the least.
            let room = (self.misfit.as_ref()).map_or(Vec::new(), |m| m.room(&viewed_as(direction)));
            let mut normal = |unknowns: &[T], out: &mut [T]| {
                combine(unknowns, &room, &mut image)?;
                self.adjoint(&image, &mut point.correlations)?;
                gather(&point.correlations, out);
                Ok(())
            };
            // Further than this, rounding errors outside the range of dependent columns would grow.
            let floor = (16.0 * self.precision * norm(&slopes)).powi(2);
            let mut state = ConjugateGradients::new(&mut normal, None, slopes)?;
            while steps < PROJECTION_STEPS
                && !is_flat(state.residual())
                && state.residual_energy() > floor
            {
                steps = match state.step(&mut unknowns)? {
                    Some(_) => steps + 1,
                    None => PROJECTION_STEPS,
                };
            }
            combine(&unknowns, &room, &mut image)?;
            add_scaled(direction, -T::one(), &image);
            if let Some(misfit) = &self.misfit {
                *direction = converted(misfit.confined(&viewed_as(direction)));
            }
            self.adjoint(direction, &mut point.correlations)?;
            steps += 1;
        }
        Ok(())
    }
}

/// Stops a first-order method once it is solved, or once only rounding errors move it.
#[derive(Default)]
pub(super) struct Patience {
    /// The best error so far.
    record: Option<f64>,
    steps_since: usize,
}

impl Patience {
    pub fn decide<T: Scalar>(
        &mut self,
        problem: &Problem<T>,
        error: f64,
        x: &[T],
        last: &[T],
    ) -> Step {
        if error <= problem.tol {
            return Step::Stop(Status::Converged);
        }
        self.steps_since += 1;
        if self.record.is_none_or(|record| error < 0.9 * record) {
            (self.record, self.steps_since) = (Some(error), 0);
        } else if self.steps_since.is_multiple_of(100)
            && distance(x, last) < 4.0 * problem.precision * norm(x)
        {
            return Step::Stop(Status::Stalled);
        }
        Step::Continue(Some(error))
    }
}
