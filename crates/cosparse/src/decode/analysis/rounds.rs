//! The solves that make up one recovery, under one iteration limit.
//!
//! Denoising starts with the accelerated method, whose steps are cheapest, and hands over to the
//! general one if that takes long. Reweighting (Candès, Wakin and Boyd, "Enhancing sparsity by
//! reweighted l1 minimization", 2008) runs the general one again from where it stopped.

use std::any::Any;

use super::plan::Parts;
use crate::decode::Options;
use crate::linalg::vector::{cast, distance, norm, real_dot};
use crate::prior::resolvable_terms;
use crate::solver::splitting::{Denoising, Fit, Goal, Misfit, Penalty, PrimalDual, blend};
use crate::solver::{Run, Solver, drive};
use crate::{Operator, Progress, Result, Scalar, Status, c32};

/// After this many accelerated steps, the general method is likely to finish sooner.
const MOST_ACCELERATED_STEPS: usize = 400;
/// Past this many unknowns, the general method's memory matters more than its speed.
const MOST_HANDED_OVER: usize = 1 << 22;
/// The least tolerance, and `lam` relative to a typical entry, that single precision serves.
const LEAST_SINGLE_TOL: f64 = 1e-4;
const LEAST_SINGLE_RADIUS: f64 = 1e-3;
/// The most times that the weights change.
const MOST_REWEIGHTINGS: usize = 20;
/// A solve that only sets the next weights stops at this tolerance, or after this many steps.
const ROUGH: (f64, usize) = (1e-3, 500);

/// An estimate in units where `|y| = |A| = 1`.
pub struct Solution<T> {
    pub x: Vec<T>,
    /// `Ωᴴ u` for a dual point `u`, where that certifies a gap.
    pub force: Option<Vec<T>>,
    pub run: Run,
    pub method: &'static str,
    /// The scale of the compressible prior, in the units of `Ω x`.
    pub smoothing: Option<f64>,
}

/// A problem in units where `|y| = 1`, and the rules for solving it.
pub struct Rounds<'a, T: Scalar> {
    pub parts: Parts<'a, T>,
    pub misfit: Misfit,
    pub tol: f64,
    /// The norm of the measurements before any level was taken out.
    pub given_norm: f64,
    pub limit: usize,
    pub options: &'a Options<'a, T>,
    pub by_gap: bool,
    pub reweight: bool,
}

impl<T: Scalar> Rounds<'_, T> {
    /// `penalty` is on `Ω x / |Ω|`, and `room` has the size of that.
    pub fn solve(
        &self,
        penalty: Penalty<T>,
        mut guess: Option<Vec<T>>,
        room: &mut [T],
    ) -> Result<Solution<T>> {
        let Parts {
            omega, omega_norm, ..
        } = self.parts;
        let (mut run, mut u) = (
            Run {
                status: Status::IterationLimit,
                iterations: 0,
            },
            None,
        );
        if self.by_gap {
            let (solution, mut dual) = self.denoise(penalty.clone(), guess, room)?;
            run = solution.run;
            if !self.may_go_on(run) {
                return Ok(solution);
            }
            blend(&mut dual, omega_norm, []);
            (guess, u) = (Some(solution.x), Some(dual));
        }
        let (metric, fit) = self.parts.plan(self.options.nonnegative)?;
        let (mut misfit, mut is_feasible) = (self.misfit, true);
        if let (Misfit::Within(epsilon), Fit::Exact(fit)) = (&mut misfit, &fit) {
            // Without a feasible point, the best of the least-squares fits is still of use.
            is_feasible = fit.unexplained <= *epsilon + self.tol * self.given_norm;
            // Fitting the data's rounding errors would blow them up where the gain is small.
            let rounding = 2.0 * T::PRECISION * self.given_norm;
            let is_amplified = rounding > self.tol * fit.least_gain();
            let leeway = if is_amplified {
                rounding.max(0.1 * self.tol)
            } else {
                0.0
            };
            *epsilon = epsilon.max(fit.unexplained.hypot(leeway));
        }
        let (tol, by_gap) = (self.tol, self.by_gap);
        let goal = Goal {
            omega,
            omega_norm,
            metric,
            fit,
            misfit,
            penalty,
            tol,
            by_gap,
        };
        guess
            .iter_mut()
            .for_each(|x| blend(x, omega_norm.recip(), []));
        let mut solver = PrimalDual::new(goal, guess.take().as_deref(), u)?;
        let smoothing = match self.reweight && is_feasible {
            true => self.learn_weights(&mut solver, &mut run)?,
            false => None,
        };
        if !matches!(run.status, Status::Cancelled | Status::Infeasible) {
            self.go_on(&mut solver, self.limit, &mut run)?;
        }
        if !is_feasible && run.status != Status::Cancelled {
            run.status = Status::Infeasible;
        }
        let mut x = solver.estimate()?.0.to_vec();
        blend(&mut x, omega_norm, []);
        let mut force = by_gap.then(|| vec![T::zero(); x.len()]);
        if let Some(force) = &mut force {
            omega.adjoint(solver.dual(), force)?;
            blend(force, omega_norm.recip(), []);
        }
        let method = if self.reweight {
            "reweighted_primal_dual"
        } else {
            "primal_dual"
        };
        Ok(Solution {
            x,
            force,
            run,
            method,
            smoothing: smoothing.map(|scale| scale * omega_norm),
        })
    }

    /// Takes up to `most` more steps, and adds them to `run`.
    fn go_on(&self, solver: &mut dyn Solver, most: usize, run: &mut Run) -> Result<()> {
        let (before, limit) = (run.iterations, self.limit);
        let monitor = self.options.monitor;
        let overall = |at: Progress| {
            monitor.proceed(Progress {
                iteration: before + at.iteration,
                limit,
                ..at
            })
        };
        *run = drive(solver, most.min(limit - before), &overall)?;
        run.iterations += before;
        Ok(())
    }

    fn may_go_on(&self, run: Run) -> bool {
        run.status == Status::IterationLimit && run.iterations < self.limit
    }

    /// Runs the accelerated method on `Aᴴ y`. If that leaves work, it returns its dual point too.
    fn denoise(
        &self,
        mut penalty: Penalty<T>,
        guess: Option<Vec<T>>,
        room: &mut [T],
    ) -> Result<(Solution<T>, Vec<T>)> {
        let Parts {
            a,
            omega,
            omega_norm,
            y,
            ..
        } = self.parts;
        let (mut noisy, mut constant) = (vec![T::zero(); a.cols()], 0.0);
        a.adjoint(y, &mut noisy)?;
        if !a.has_orthonormal_rows() {
            let mut unreached = vec![T::zero(); y.len()];
            a.apply(&noisy, &mut unreached)?;
            blend(&mut unreached, -1.0, [(1.0, y)]);
            constant = 0.5 * real_dot(&unreached, &unreached);
        }
        penalty.scale /= omega_norm;
        let guess = guess.as_deref().filter(|_| penalty.scale > 0.0);
        // A loose tolerance needs no more than single precision, which is twice as fast. The
        // report measures the gap again in the caller's.
        let is_felt = penalty.typical_radius() * (noisy.len() as f64).sqrt() > LEAST_SINGLE_RADIUS;
        let is_loose = self.tol >= LEAST_SINGLE_TOL && is_felt && noisy.len() <= MOST_HANDED_OVER;
        let data = (noisy, constant);
        match omega.as_gradient().filter(|_| is_loose) {
            Some(gradient) if T::IS_COMPLEX => {
                self.accelerate::<c32>(gradient, &penalty, data, guess, room)
            }
            Some(gradient) => self.accelerate::<f32>(gradient, &penalty, data, guess, room),
            None => self.accelerate::<T>(omega, &penalty, data, guess, room),
        }
    }

    /// [`Rounds::denoise`], in the scalar type `U`, which is no wider than `T`.
    fn accelerate<U: Scalar>(
        &self,
        omega: &dyn Operator<U>,
        penalty: &Penalty<T>,
        (noisy, constant): (Vec<T>, f64),
        guess: Option<&[T]>,
        room: &mut [T],
    ) -> Result<(Solution<T>, Vec<T>)> {
        let (penalty, noisy) = (penalty.cast::<U>(), convert::<T, U>(noisy));
        let start = guess.map_or_else(|| noisy.clone(), cast);
        let room = &mut bytemuck::cast_slice_mut(room)[..omega.rows()];
        // The margin covers the rounding by which the report's gap may differ.
        let (tol, norm) = (0.995 * self.tol, self.parts.omega_norm);
        let mut solver = Denoising::new(
            (omega, norm),
            &penalty,
            (&noisy, constant),
            start,
            tol,
            room,
        );
        let most = if noisy.len() > MOST_HANDED_OVER {
            self.limit
        } else {
            MOST_ACCELERATED_STEPS
        };
        let mut run = Run {
            status: Status::IterationLimit,
            iterations: 0,
        };
        self.go_on(&mut solver, most, &mut run)?;
        let (x, u, force) = solver.finish();
        let dual = if self.may_go_on(run) {
            convert(u)
        } else {
            Vec::new()
        };
        let (force, method) = (Some(convert(force)), "accelerated_primal_dual");
        Ok((
            Solution {
                x: convert(x),
                force,
                run,
                method,
                smoothing: None,
            },
            dual,
        ))
    }

    /// Alternates rough solves with new weights, and returns the last scale of the prior.
    fn learn_weights(&self, solver: &mut PrimalDual<'_, T>, run: &mut Run) -> Result<Option<f64>> {
        let plain = solver.goal.penalty.clone();
        let terms = resolvable_terms(self.parts.a.rows(), self.parts.a.cols());
        let (mut smoothing, mut previous) = (None, None);
        solver.goal.tol = self.tol.max(ROUGH.0);
        for _ in 0..MOST_REWEIGHTINGS {
            self.go_on(solver, ROUGH.1, run)?;
            if matches!(run.status, Status::Cancelled | Status::Infeasible)
                || run.iterations == self.limit
            {
                break;
            }
            let lengths = plain.lengths(solver.estimate()?.1);
            let Some(scale) = prior_scale(&lengths, terms) else {
                break;
            };
            let moved = previous
                .as_ref()
                .map(|previous: &Vec<_>| distance(previous, &lengths));
            let has_settled = moved.is_some_and(|moved| moved <= ROUGH.0 * norm(&lengths));
            (smoothing, previous) = (Some(scale), Some(lengths.clone()));
            solver.goal.penalty = plain.reweighted(lengths, scale);
            solver.resume();
            if has_settled {
                break;
            }
        }
        solver.goal.tol = self.tol;
        Ok(smoothing)
    }
}

/// The values as another scalar type, without a copy if it is the same.
fn convert<T: Scalar, U: Scalar>(values: Vec<T>) -> Vec<U> {
    let mut held = Some(values);
    let same = (&mut held as &mut dyn Any).downcast_mut::<Option<Vec<U>>>();
    same.and_then(Option::take)
        .unwrap_or_else(|| cast(&held.unwrap_or_default()))
}

/// The scale of a generalized Pareto prior on these magnitudes, unless they are all zero.
fn prior_scale<R: crate::Real>(lengths: &[R], terms: usize) -> Option<f64> {
    let mut sizes: Vec<f64> = lengths.iter().map(|length| length.real_f64()).collect();
    let mean = sizes.iter().sum::<f64>() / sizes.len() as f64;
    let rank = terms.min(sizes.len()) - 1;
    let resolved = *sizes.select_nth_unstable_by(rank, |a, b| b.total_cmp(a)).1;
    (mean > 0.0).then_some(resolved.max(mean))
}
