//! Block coordinate descent on a working set, for the lasso with groups, a ridge or another loss.
//!
//! A loss is replaced by its quadratic model, and the step to that one's minimum is halved until it
//! pays: Lee, Sun and Saunders, "Proximal Newton-type methods for minimizing composite functions", 2014.

use super::block_set::BlockSet;
use super::certificate::{Patience, Verdict};
use super::problem::{Goal, Point, Problem};
use crate::linalg::vector::{add_scaled, largest, parts, parts_mut, real_dot};
use crate::noise::Misfit;
use crate::prior::penalty::ElasticGroups;
use crate::solver::columns::Columns;
use crate::solver::{Solver, Step, keep_largest};
use crate::{Result, Scalar};

/// The share of itself to which the threshold may fall from one pass over the matrix to the next,
/// and from one sweep to the next.
const FALL_PER_PASS: f64 = 0.1;
const FALL_PER_SWEEP: f64 = 0.6;
/// What the sweeps shrink their step by while the set may lack columns, and at the most.
const ROUGH_GAIN: f64 = 0.03;
const FINEST_GAIN: f64 = 1e-6;
/// What they shrink it by on the first quadratic model of a loss. On later ones it is the square of
/// what the last model gained, if that is less (Eisenstat and Walker, 1996).
const MODEL_GAIN: f64 = 0.1;
/// The most multiply-adds and sweeps between two passes, which keeps a step short.
const STEP_WORK: usize = 500_000_000;
const MOST_SWEEPS: usize = 300;
/// The share of the predicted fall that a step must achieve.
const SUFFICIENT_FALL: f64 = 0.01;
/// The range of [`Misfit::curvature`]'s damping.
const DAMPING: [f64; 2] = [1e-4, 0.3];

pub(crate) struct BlockDescent<'a, W: Scalar> {
    problem: &'a Problem<'a, W>,
    penalty: &'a ElasticGroups,
    set: BlockSet<'a, W>,
    /// The most columns that a solution of the plain lasso would use.
    rank: usize,
    pub point: Point<W>,
    lam: f64,
    /// The penalty of the last sweeps, which falls to `lam`.
    threshold: f64,
    verdict: Verdict,
    damping: f64,
    patience: Patience,
}

impl<'a, W: Scalar<Part = f64>> BlockDescent<'a, W> {
    /// It has no goal until it is [given one](Self::retarget).
    pub fn new(problem: &'a Problem<W>, a: &'a dyn Columns<W>, start: Point<W>) -> Self {
        let penalty = problem.penalty.elastic.as_ref();
        let penalty = penalty.expect("the plain lasso has its own solvers");
        Self {
            problem,
            penalty,
            set: BlockSet::new(problem, a, penalty),
            rank: a.rows().min(a.cols()),
            point: start,
            lam: 0.0,
            threshold: f64::INFINITY,
            verdict: Verdict::default(),
            damping: DAMPING[1],
            patience: Patience::default(),
        }
    }

    /// Goes on from its point to another penalty, and says whether that is solved already.
    pub fn retarget(&mut self, lam: f64) -> Result<bool> {
        (self.lam, self.patience) = (lam, Patience::default());
        self.verdict = self.problem.judge(Goal::Penalty(lam), &self.point)?;
        Ok(self.verdict.error <= self.problem.tol)
    }

    /// Chooses the support and the groups most likely to join it at this threshold. Returns
    /// whether so few are due to join that the set is likely to be the last.
    fn choose_set(&mut self, ratios: &[f64], threshold: f64) -> bool {
        let groups = &self.penalty.groups;
        let lengths = groups.lengths(&self.point.x, false);
        let is_held = |g: &usize| lengths[*g] > 0.0 || self.penalty.weights[*g] == 0.0;
        let mut chosen: Vec<usize> = (0..ratios.len()).filter(is_held).collect();
        let is_near = |g: &usize| ratios[*g] > 0.6 * threshold && !is_held(g);
        let near = (0..ratios.len()).filter(is_near);
        let mut scores: Vec<_> = near.map(|g| (ratios[g], g)).collect();
        let violators = scores.iter().filter(|score| score.0 > threshold).count();
        // As many groups of the mean size as hold three tenths of the rank.
        let share = 3 * self.rank * groups.count() / (10 * groups.columns());
        let (support, most) = (chosen.len(), share.max(chosen.len()));
        keep_largest(&mut scores, (violators + support / 4).min(most) + 16);
        chosen.extend(scores.iter().map(|score| score.1));
        chosen.sort_unstable();
        self.set.choose(&chosen, &self.point);
        4 * violators <= support || chosen.len() == ratios.len()
    }

    /// Minimises over the set, while the threshold falls, until the steps have shrunk by `gain`.
    fn descend(&mut self, threshold: f64, gain: f64) {
        let (problem, work) = (self.problem, self.set.work().max(1));
        let limit = (STEP_WORK / work).clamp(4, MOST_SWEEPS);
        let (mut sweeps, mut enough, mut previous) = (0, None, 0.0);
        while sweeps < limit {
            let point = &self.point;
            if let Some(misfit) = &problem.misfit {
                let (z, residual) = (parts(&point.image), parts(&point.residual));
                self.set.weigh(&misfit.curvature(z, residual, self.damping));
            }
            while FALL_PER_SWEEP * self.threshold > threshold && threshold > 0.0 {
                self.threshold *= FALL_PER_SWEEP;
                self.set.sweep(self.threshold, false);
                sweeps += 1;
            }
            self.threshold = threshold;
            let Some(misfit) = &problem.misfit else {
                self.set.settle(threshold, limit, &|first| gain * first);
                break;
            };
            let reached = |first: f64| first * (first / previous).powi(2).min(MODEL_GAIN);
            let on_model = |first: f64| reached(first).max(enough.unwrap_or(0.0));
            let (count, first) = self.set.settle(threshold, limit, &on_model);
            let is_done = reached(first) <= *enough.get_or_insert(gain * first);
            (sweeps, previous) = (sweeps + count + 2, first);
            if !self.search(misfit) || is_done {
                break;
            }
        }
    }

    /// Moves as far toward the model's minimum as pays, and says whether any step did.
    fn search(&mut self, misfit: &Misfit) -> bool {
        let (set, point, lam) = (&mut self.set, &mut self.point, self.threshold);
        let mut change = set.values.clone();
        add_scaled(&mut change, -W::one(), &set.origin);
        let (image, penalty) = (set.image(&change), set.penalty(&set.origin, lam));
        let fall = real_dot(&set.slopes, &change) + penalty - set.penalty(&set.values, lam);
        let (before, slope) = (
            misfit.value(parts(&point.image)),
            real_dot(&point.residual, &image),
        );
        let rounding = 256.0 * f64::EPSILON * (before + penalty + self.problem.y_norm);
        // Only the loss's rise over its tangent is taken from the image, which is of single precision.
        let mut trials = (0..40).map(|halvings| 0.5f64.powi(halvings));
        let found = trials.find_map(|length| {
            let mut z = point.image.clone();
            add_scaled(&mut z, W::of(length), &image);
            let rise = misfit.value(parts(&z)) - before + length * slope;
            (rise <= (1.0 - SUFFICIENT_FALL) * length * fall + rounding).then_some((length, z))
        });
        let Some((length, z)) = found else {
            set.values.clone_from(&set.origin);
            self.damping = DAMPING[1];
            return false;
        };
        let factor = if length < 1.0 { 4.0 } else { 0.25 };
        self.damping = (factor * self.damping).clamp(DAMPING[0], DAMPING[1]);
        if length < 1.0 {
            set.values.clone_from(&set.origin);
            add_scaled(&mut set.values, W::of(length), &change);
        }
        let mut fallen = std::mem::replace(&mut point.residual, image);
        misfit.residual(parts(&z), parts_mut(&mut point.residual));
        (fallen.iter_mut().zip(&point.residual)).for_each(|(old, &new)| *old = new - *old);
        point.image = z;
        set.correlate(&fallen);
        set.restart();
        true
    }
}

impl<W: Scalar<Part = f64>> Solver for BlockDescent<'_, W> {
    /// Sweeps, then makes one pass over the matrix.
    fn step(&mut self) -> Result<Step> {
        let (problem, lam) = (self.problem, self.lam);
        let ratios = (self.penalty).ratios(&self.point.correlations, problem.penalty.nonnegative);
        let top = largest(ratios.iter().map(|&r| if r.is_finite() { r } else { 0.0 }));
        self.threshold = self.threshold.min(top).max(lam);
        let threshold = match FALL_PER_PASS * self.threshold {
            next if lam > 0.0 && next > 1.5 * lam => next,
            _ => lam,
        };
        let is_last = self.choose_set(&ratios, threshold) && threshold == lam;
        let gain = match 0.25 * problem.tol / self.verdict.error {
            _ if !is_last => ROUGH_GAIN,
            // The ridge's gap is of the second order in the error.
            gain if self.verdict.is_smooth => gain.sqrt(),
            gain => gain,
        };
        self.descend(threshold, gain.clamp(FINEST_GAIN, 0.3));
        let last = self.point.x.clone();
        self.set.store(&mut self.point.x);
        self.point.dual = None;
        problem.evaluate(&mut self.point)?;
        let (verdict, proof) = problem.judge_with_proof(Goal::Penalty(lam), &self.point)?;
        let error = verdict.error;
        self.verdict = verdict;
        if let Some(proof) = proof.filter(|_| error <= problem.tol) {
            self.point = proof;
        }
        Ok(self.patience.decide(problem, error, &self.point.x, &last))
    }
}
