//! Coordinate descent with memory, on a working set, for every [`Goal`] on a stored matrix.
//!
//! A sweep shrinks the entries by `level` against `z = r + memory · z`, not against the residual
//! `r` alone. Its fixed point is the lasso's solution at `lam = level (1 - memory)`. A moderate
//! memory acts as momentum, and a memory of one is the method of multipliers for `A x = y` (Yin,
//! Osher, Goldfarb and Darbon, 2008). So the level first falls until the goal is met or the support
//! nearly fills the measurements, and from then on the memory does the rest.
//!
//! Sweeps run in single precision, on the change since the last pass over the whole matrix, so
//! their errors vanish as the iteration settles.

use super::active_set::Atom;
use super::problem::{Goal, Point, Problem, pull};
use super::working_set::{Padded, Sweep, Tally, WorkingSet};
use crate::linalg::random::{self, Generator};
use crate::linalg::vector::{norm, scale};
use crate::solver::columns::Columns;
use crate::solver::{Solver, Step};
use crate::{Result, Scalar, Status};

/// The level stops falling when the support has this share of the measurements.
const FULL: f64 = 0.85;
/// Up to this memory, a pass may restart `z` from the residual, and so measure the lasso's own gap.
const RESTARTABLE: f64 = 0.9;
/// The most multiply-adds between two passes, which keeps a step short.
const STEP_WORK: f64 = 5e8;

pub(crate) struct CoordinateDescent<'a, W: Scalar> {
    problem: &'a Problem<'a, W>,
    columns: &'a dyn Columns<W>,
    goal: Goal,
    pub point: Point<W>,
    set: WorkingSet<W>,
    z: Vec<W>,
    level: f64,
    memory: f64,
    first_level: f64,
    /// `|z| / level` at the last pass. Once it stays, a falling level finds nothing new.
    last_spread: f64,
    /// Sweeps since the level stopped falling.
    settled: Option<usize>,
    tally: Tally,
    /// The verdict of the last pass.
    error: f64,
    generator: Generator,
}

impl<'a, W: Scalar<Part = f64>> CoordinateDescent<'a, W> {
    pub fn new(
        problem: &'a Problem<W>,
        columns: &'a dyn Columns<W>,
        goal: Goal,
        start: Point<W>,
    ) -> Self {
        let freedom = start.x.iter().filter(|&&x| x != W::zero()).count() as f64;
        let mut level = problem.dual_norm(&start.correlations);
        if freedom > 0.0 && !matches!(goal, Goal::Penalty(_)) {
            // A guess that fits leaves no residual to set the level by.
            let weight_sq = |j: usize| problem.unit_weight(j).powi(2);
            let support = (0..problem.cols()).filter(|&j| start.x[j] != W::zero());
            level =
                level.max(0.1 * problem.penalty(&start.x) / support.map(weight_sq).sum::<f64>());
        }
        if let Goal::Penalty(lam) = goal {
            level = level.max(lam);
        }
        Self {
            problem,
            columns,
            goal,
            set: WorkingSet::new(),
            z: start.residual.clone(),
            point: start,
            level: if level > 0.0 { level } else { 1.0 },
            memory: 0.0,
            first_level: level,
            last_spread: 0.0,
            settled: None,
            tally: Tally {
                freedom,
                ..Tally::default()
            },
            error: 1.0,
            generator: random::generator(0),
        }
    }

    /// Goes on from the last solution to a smaller penalty.
    pub fn retarget(&mut self, goal: Goal) {
        (self.goal, self.settled, self.error) = (goal, None, 1.0);
    }

    /// The columns from which an exact method should start, the surest first, and whether they
    /// should form a whole basis.
    pub fn support(&self) -> (Vec<Atom<W>>, bool) {
        let nonnegative = self.problem.nonnegative;
        let whole = !W::IS_COMPLEX && self.fullness() >= FULL && self.memory > 0.99;
        let mut ranked: Vec<_> = self.set.members().collect();
        if whole {
            let rank = |mean: W, weight: f64| pull(mean, nonnegative) / weight;
            ranked
                .sort_unstable_by(|a, b| rank(b.mean, b.weight).total_cmp(&rank(a.mean, a.weight)));
        } else {
            ranked.retain(|member| member.value != W::zero());
            ranked.sort_unstable_by(|a, b| b.value.modulus().total_cmp(&a.value.modulus()));
        }
        let atoms = ranked
            .into_iter()
            .map(|member| Atom::new(member.index, member.value));
        (atoms.collect(), whole)
    }

    fn fullness(&self) -> f64 {
        (self.tally.freedom / self.problem.rows() as f64).min(1.0)
    }

    /// Chooses the support and the columns most likely to join it.
    fn choose_set(&mut self) -> Result<()> {
        let (problem, point) = (self.problem, &self.point);
        let mut chosen: Vec<bool> = point.x.iter().map(|&x| x != W::zero()).collect();
        let support = chosen.iter().filter(|&&chosen| chosen).count();
        let (reach, share) = match self.settled {
            None => (0.2, 0.3),
            Some(_) => (0.6, 0.3),
        };
        // The correlations are those of z or, after a restart, of the residual.
        let level = self.level
            * if point.dual.is_some() {
                1.0
            } else {
                1.0 - self.memory
            };
        let mut scores: Vec<(f64, usize)> = (0..problem.cols())
            .map(|j| (pull(point.correlations[j], problem.nonnegative), j))
            .filter(|&(pull, j)| pull > reach * level * problem.weights[j] && !chosen[j])
            .map(|(pull, j)| (pull / problem.weights[j], j))
            .collect();
        let rank = problem.rows().min(problem.cols()) as f64;
        let room = (share * rank).max(0.5 * support as f64) as usize + 16;
        if scores.len() > room {
            scores.select_nth_unstable_by(room, |a, b| b.0.total_cmp(&a.0));
            scores.truncate(room);
        }
        scores.iter().for_each(|&(_, j)| chosen[j] = true);
        self.set.choose(self.columns, chosen)?;
        for member in self.set.members_mut() {
            let (j, size) = (member.index, problem.size(member.index));
            member.weight = problem.unit_weight(j);
            member.value = point.x[j].scaled(size);
            member.base = point.correlations[j].scaled(self.level / level / size);
        }
        Ok(())
    }

    /// Lowers the level for the next sweep, or finds that it should stay.
    fn descend(&mut self, residual_norm: f64) {
        let fullness = self.fullness();
        self.memory = 0.9 * fullness;
        let next = self.level * (0.6 + 0.35 * fullness);
        let arrived = match self.goal {
            Goal::Penalty(lam) => next * (1.0 - self.memory) <= lam,
            Goal::Residual(epsilon) => residual_norm <= epsilon,
            Goal::Radius(radius) => self.tally.penalty >= radius,
        };
        if let (true, Goal::Penalty(lam)) = (arrived, self.goal) {
            self.level = lam / (1.0 - self.memory);
        }
        if arrived || fullness >= FULL || next < 1e-12 * self.first_level {
            self.settled = Some(0);
        } else {
            self.level = next;
        }
    }

    /// Sets the memory so that the fixed point is the goal's solution.
    fn steer(&mut self) {
        let lam = match self.goal {
            Goal::Penalty(lam) => lam,
            Goal::Residual(0.0) => 0.0,
            Goal::Residual(epsilon) => self.level * (epsilon / norm(&self.z)).min(1.0),
            Goal::Radius(radius) => {
                let correction = 0.5 * (self.tally.penalty - radius) / self.tally.weight_sq;
                let lam = self.level * (1.0 - self.memory);
                (lam + correction.clamp(-0.5 * self.level, self.level)).max(0.0)
            }
        };
        self.level = self.level.max(lam);
        self.memory = 1.0 - lam / self.level;
    }

    /// Sweeps until the next pass over the whole matrix is due.
    fn sweep(&mut self, error: f64) {
        let (rows, start_level) = (self.problem.rows(), self.level);
        let (origin, mut residual) = (self.z.clone(), self.point.residual.clone());
        let mut offset = Padded::<W::Narrow>::zeros(rows);
        let work = (rows * self.set.members().len()) as f64 * self.set.density(rows);
        let most = (STEP_WORK / work).clamp(1.0, 40.0) as usize;
        let was_settled = self.settled.is_some();
        let mut first_change = 0.0;
        for count in 0..most {
            if self.settled.is_none() {
                self.descend(norm(&residual));
            }
            if self.settled.is_some() {
                self.steer();
            }
            let entries = offset.entries_mut();
            for i in 0..rows {
                self.z[i] = residual[i] + self.z[i].scaled(self.memory);
                entries[i] = (self.z[i] - origin[i]).cast();
                residual[i] -= entries[i].cast::<W>();
                self.z[i] -= entries[i].cast::<W>();
            }
            let sweep = Sweep {
                level: self.level,
                nonnegative: self.problem.nonnegative,
                averaging: 4.0 / (4 + self.settled.unwrap_or(0)) as f64,
            };
            let before = self.tally.change;
            self.tally = self.set.sweep(sweep, &mut offset);
            for (i, &entry) in offset.entries()[..rows].iter().enumerate() {
                residual[i] += entry.cast::<W>();
                self.z[i] += entry.cast::<W>();
            }
            // A fixed order is the faster while it works, but a random one cannot resonate.
            if self.tally.change > 0.95 * before {
                self.set.shuffle(&mut self.generator);
            }
            if count == 0 {
                first_change = self.tally.change;
            }
            let done = match &mut self.settled {
                None => self.level < 0.2 * start_level,
                Some(sweeps) => {
                    *sweeps += 1;
                    let wanted = if was_settled && error < 0.05 {
                        (0.3 * self.problem.tol / error).min(0.3)
                    } else {
                        0.05
                    };
                    self.tally.change <= wanted * first_change || self.is_spent()
                }
            };
            if done {
                break;
            }
        }
        for member in self.set.members() {
            self.point.x[member.index] = member.value.scaled(1.0 / self.problem.size(member.index));
        }
    }

    /// Whether the sweeps have cost as much as an exact finish would.
    fn is_spent(&self) -> bool {
        let (rows, freedom) = (self.problem.rows(), self.tally.freedom);
        let budget = if W::IS_COMPLEX {
            500.0 + 20.0 * freedom
        } else {
            8.0 + 0.25 * freedom + 60.0 * self.fullness().powi(4)
        };
        let is_past = |factor: f64| {
            self.settled
                .is_some_and(|done| done as f64 >= factor * budget)
        };
        is_past(1.0)
            && is_past(0.1 / self.set.density(rows))
            && Atom::<W>::fit(self.columns, freedom)
    }

    /// Whether to finish exactly although the gap is closed: where that is nearly free, and where
    /// entries are unpenalised, since the gap bounds only the square of their error.
    fn wants_polish(&self) -> bool {
        let cost = self.problem.rows() as f64 * self.tally.freedom.powi(2);
        !W::IS_COMPLEX
            && cost
                < if self.problem.free.is_empty() {
                    1e6
                } else {
                    1e9
                }
    }

    /// Whether a falling level has found the whole of a sparse signal.
    fn is_exhausted(&mut self) -> bool {
        let spread = norm(&self.z) / self.level;
        let steady = (spread / self.last_spread - 1.0).abs() < 0.1;
        self.last_spread = spread;
        self.settled.is_none() && steady && self.level < 1e-4 * self.first_level
    }
}

impl<W: Scalar<Part = f64>> Solver for CoordinateDescent<'_, W> {
    /// Sweeps, then makes one pass over the matrix. Stalls when an exact method should take over.
    fn step(&mut self) -> Result<Step> {
        let problem = self.problem;
        let error = self.error;
        self.choose_set()?;
        self.sweep(error);
        if self.is_exhausted() {
            if !W::IS_COMPLEX && Atom::<W>::fit(self.columns, self.tally.freedom) {
                return Ok(Step::Stop(Status::Stalled));
            }
            self.settled = Some(0);
        }
        if self.is_spent() || !norm(&self.z).is_finite() {
            return Ok(Step::Stop(Status::Stalled));
        }
        let restart = self.settled.is_some() && self.memory <= RESTARTABLE;
        self.point.dual = (!restart).then(|| self.z.clone());
        problem.evaluate(&mut self.point)?;
        if restart {
            self.z.copy_from_slice(&self.point.residual);
            scale(&mut self.z, 1.0 / (1.0 - self.memory));
        }
        let mut error = problem.judge(self.goal, &self.point)?.error;
        if let (Goal::Penalty(_), false) = (self.goal, restart) {
            // The lasso's gap is defined by its residual, which settles later than z.
            if self.tally.change < problem.tol * self.level * (1.0 - self.memory)
                || error <= problem.tol
            {
                let mut official = Point {
                    dual: None,
                    ..self.point.clone()
                };
                problem.evaluate(&mut official)?;
                error = problem.judge(self.goal, &official)?.error;
                if error <= problem.tol {
                    self.point = official;
                }
            }
        }
        self.error = error;
        if error <= problem.tol && self.wants_polish() {
            return Ok(Step::Stop(Status::Stalled));
        }
        Ok(if error <= problem.tol {
            Step::Stop(Status::Converged)
        } else {
            Step::Continue(Some(error))
        })
    }
}
