//! The solves that make up one recovery, under one iteration limit.
//!
//! Denoising starts with methods of its own, and hands over to the general one if they take long.
//! Reweighting (Candès, Wakin and Boyd, "Enhancing sparsity by reweighted l1 minimization", 2008)
//! runs the general one again from where it stopped.

use super::plan::Parts;
use crate::linalg::blend;
use crate::linalg::vector::{distance, norm};
use crate::prior::penalty::{Analysed, GroupNorm};
use crate::prior::resolvable_terms;
use crate::solver::splitting::{DataTerm, Goal, Misfit, PrimalDual};
use crate::solver::{Run, Solver};
use crate::{Monitor, Progress, Result, Scalar, Status};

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
    /// The norm of the measurements before any offset was taken out.
    pub given_norm: f64,
    pub limit: usize,
    pub monitor: &'a dyn Monitor,
    pub by_gap: bool,
    pub reweight: bool,
}

impl<T: Scalar> Rounds<'_, T> {
    /// `penalty` is on `Ω x / |Ω|`.
    pub fn solve(&self, penalty: GroupNorm<T>, mut guess: Option<Vec<T>>) -> Result<Solution<T>> {
        let Parts {
            omega, omega_norm, ..
        } = self.parts;
        let (mut run, mut u) = (Run::idle(Status::IterationLimit), None);
        if self.by_gap {
            let (solution, mut dual) = self.denoise(penalty.clone(), guess)?;
            run = solution.run;
            if !self.may_go_on(run) {
                return Ok(solution);
            }
            blend(&mut dual, omega_norm, []);
            (guess, u) = (Some(solution.x), Some(dual));
        }
        // Planning may take a second.
        if !self
            .monitor
            .proceed(Progress::at(run.iterations, self.limit))
        {
            let x = guess.unwrap_or_else(|| vec![T::zero(); omega.cols()]);
            run.status = Status::Cancelled;
            return Ok(Solution {
                x,
                force: None,
                run,
                method: "primal_dual",
                smoothing: None,
            });
        }
        let (metric, fit) = self.parts.plan()?;
        let (mut misfit, mut shortfall, mut ignored_gain) = (self.misfit, 0.0, 0.0);
        if let (Misfit::Within(epsilon), DataTerm::Exact(fit)) = (&mut misfit, &fit) {
            // Without a feasible point, the best of the least-squares fits is still of use.
            shortfall = fit.unexplained - *epsilon - leniency::<T>(self.tol, self.given_norm);
            ignored_gain = fit.ignored_gain;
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
        if let (DataTerm::Exact(fit), Misfit::Squared, None, 0.0) =
            (&fit, misfit, self.parts.floor, penalty.scale)
        {
            // With no penalty, any least-squares fit will do, and one projection finds it.
            misfit = Misfit::Within(fit.unexplained);
        }
        let (tol, by_gap) = (self.tol, self.by_gap);
        let plain = self.reweight.then(|| penalty.clone());
        let goal = Goal {
            omega,
            omega_norm,
            metric,
            fit,
            misfit,
            penalty: Box::new(penalty),
            floor: self.parts.floor,
            tol,
            by_gap,
        };
        guess
            .iter_mut()
            .for_each(|x| blend(x, omega_norm.recip(), []));
        let mut solver = PrimalDual::new(goal, guess.take().as_deref(), u)?;
        let smoothing = match plain.filter(|_| shortfall <= 0.0) {
            Some(plain) => self.learn_weights(&mut solver, &plain, &mut run)?,
            None => None,
        };
        if !matches!(run.status, Status::Cancelled | Status::Infeasible) {
            self.go_on(&mut solver, self.limit, &mut run)?;
        }
        let mut x = solver.estimate()?.0.to_vec();
        blend(&mut x, omega_norm, []);
        if shortfall > 0.0 && run.status != Status::Cancelled {
            // It is no proof if the directions that were too faint to use could close the gap.
            let is_proved =
                shortfall > 100.0 * ignored_gain * norm(&x).max(self.given_norm.max(1.0));
            run.status = if is_proved {
                Status::Infeasible
            } else {
                Status::Stalled
            };
        }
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
    pub(super) fn go_on(&self, solver: &mut dyn Solver, most: usize, run: &mut Run) -> Result<()> {
        run.resume(solver, most, self.limit, self.monitor).map(drop)
    }

    pub(super) fn may_go_on(&self, run: Run) -> bool {
        run.status == Status::IterationLimit && run.iterations < self.limit
    }

    /// Alternates rough solves with new weights, and returns the last scale of the prior.
    fn learn_weights(
        &self,
        solver: &mut PrimalDual<'_, T>,
        plain: &GroupNorm<T>,
        run: &mut Run,
    ) -> Result<Option<f64>> {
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
            let lengths = plain.lengths(Analysed::Stored(solver.estimate()?.1));
            let Some(scale) = prior_scale(&lengths, terms) else {
                break;
            };
            let moved = previous
                .as_ref()
                .map(|previous: &Vec<_>| distance(previous, &lengths));
            let has_settled = moved.is_some_and(|moved| moved <= ROUGH.0 * norm(&lengths));
            (smoothing, previous) = (Some(scale), Some(lengths.clone()));
            solver.resume(Box::new(plain.reweighted(lengths, scale)));
            if has_settled {
                break;
            }
        }
        solver.goal.tol = self.tol;
        Ok(smoothing)
    }
}

/// How far a residual may exceed its bound, where the data have norm 1 once their offset is taken
/// out, and had `given_norm` before.
pub fn leniency<T: Scalar>(tol: f64, given_norm: f64) -> f64 {
    tol + 10.0 * T::PRECISION * given_norm
}

/// The scale of a generalized Pareto prior on these magnitudes, unless they are all zero.
fn prior_scale<R: crate::Real>(lengths: &[R], terms: usize) -> Option<f64> {
    let mut sizes: Vec<f64> = lengths.iter().map(|length| length.real_f64()).collect();
    let mean = sizes.iter().sum::<f64>() / sizes.len() as f64;
    let rank = terms.min(sizes.len()) - 1;
    let resolved = *sizes.select_nth_unstable_by(rank, |a, b| b.total_cmp(a)).1;
    (mean > 0.0).then_some(resolved.max(mean))
}
