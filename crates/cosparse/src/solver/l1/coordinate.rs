//! Coordinate descent with memory, on a working set, for every [`Goal`] on a stored matrix.
//!
//! Sweeps run in single precision, on the change since the last pass over the whole matrix, so
//! their errors vanish as the iteration settles. [`Schedule`] explains the memory.

use super::atom::{Atom, Start};
use super::column::Padded;
use super::problem::{Goal, Point, Problem};
use super::schedule::Schedule;
use super::working_set::{Sweep, Tally, WorkingSet};
use crate::linalg::random::{self, Generator};
use crate::linalg::vector::{norm, scale};
use crate::linalg::vectorized;
use crate::prior::penalty::Penalty;
use crate::prior::penalty::l1::dual_modulus;
use crate::solver::columns::Columns;
use crate::solver::{Solver, Step, keep_largest};
use crate::{Result, Scalar, Status};

/// The threshold stops falling when the support has this share of the measurements.
const FULL: f64 = 0.85;
/// Below this error the working set is right.
const NEAR_END: f64 = 0.1;
/// The most multiply-adds between two passes, which keeps a step short.
const STEP_WORK: f64 = 5e8;
/// The most entries of a very wide matrix that the working set copies whole.
const MOST_COPIED: usize = 1 << 25;

pub(crate) struct CoordinateDescent<'a, W: Scalar> {
    problem: &'a Problem<'a, W>,
    columns: &'a dyn Columns<W>,
    pub point: Point<W>,
    schedule: Schedule,
    set: WorkingSet<W>,
    z: Vec<W>,
    tally: Tally,
    /// The verdict of the last pass.
    error: f64,
    /// Whether the next sweeps aim for the tolerance.
    is_finishing: bool,
    /// Whether the falling threshold sweeps every column.
    takes_all: bool,
    /// Gives each sweep a new order, once a fixed one has failed.
    shuffler: Option<Generator>,
}

impl<'a, W: Scalar<Part = f64>> CoordinateDescent<'a, W> {
    pub fn new(
        problem: &'a Problem<W>,
        columns: &'a dyn Columns<W>,
        goal: Goal,
        start: Point<W>,
    ) -> Self {
        let support = (0..problem.cols()).filter(|&j| start.x[j] != W::zero());
        let freedom = support.clone().count() as f64;
        let mut threshold = problem.penalty.dual_norm(&start.correlations);
        if !matches!(goal, Goal::Penalty(_)) {
            // A guess that fits leaves no residual to set the threshold by.
            let weight_sq: f64 = support.map(|j| problem.unit_weight(j).powi(2)).sum();
            threshold = threshold.max(0.1 * problem.penalty.value(&start.x) / weight_sq);
        }
        Self {
            problem,
            columns,
            schedule: Schedule::new(goal, threshold),
            set: WorkingSet::new(),
            z: start.residual.clone(),
            point: start,
            tally: Tally {
                freedom,
                ..Tally::default()
            },
            error: 1.0,
            is_finishing: false,
            takes_all: false,
            shuffler: None,
        }
    }

    /// Goes on from the last solution to a smaller penalty.
    pub fn retarget(&mut self, goal: Goal) {
        (self.schedule.goal, self.schedule.settled) = (goal, None);
        (self.error, self.is_finishing) = (1.0, false);
    }

    /// Where an exact method should start.
    pub fn support(&self) -> Start<W> {
        let whole = !W::IS_COMPLEX && self.fullness() >= FULL && self.schedule.memory > 0.99;
        let members = self
            .set
            .members()
            .filter(|member| whole || member.value != W::zero());
        let mut ranked: Vec<_> = members
            .map(|member| match whole {
                true => (
                    dual_modulus(member.mean, self.problem.penalty.nonnegative) / member.weight,
                    member,
                ),
                false => (member.value.modulus(), member),
            })
            .collect();
        ranked.sort_unstable_by(|a, b| b.0.total_cmp(&a.0));
        let atoms = ranked
            .into_iter()
            .map(|(_, member)| Atom::new(member.index, member.value));
        Start {
            atoms: atoms.collect(),
            whole,
            dual: Some(self.z.clone()),
        }
    }

    fn fullness(&self) -> f64 {
        (self.tally.freedom / self.problem.rows() as f64).min(1.0)
    }

    /// Whether the columns are so few, for the support to come, that a working set saves nothing,
    /// or the support will fill the rows, when the correlations no longer foretell who joins it.
    fn should_take_all(&self) -> bool {
        let (rows, cols) = (self.problem.rows(), self.problem.cols());
        let (goal, fullness) = (self.schedule.goal, self.fullness());
        let may_fill = matches!(goal, Goal::Residual(0.0)) || fullness > 0.25;
        let are_few = cols <= 3 * rows && (may_fill || rows * cols < 1 << 17);
        let is_far = match goal {
            Goal::Penalty(lam) => lam < 0.1 * self.schedule.lam(),
            Goal::Residual(bound) => bound < 0.1 * norm(&self.point.residual),
            Goal::Radius(_) => false,
        };
        let will_fill = fullness > 0.5 && is_far && rows * cols <= MOST_COPIED;
        cols >= rows && (are_few || will_fill)
    }

    /// The share of itself to which the threshold may fall before the next pass.
    fn fall(&self) -> f64 {
        match self.takes_all {
            true => 1e-3,
            // The fuller the support, the more of it would stand in for columns that the set lacks.
            false if self.fullness() < 0.15 => 0.1,
            false => 0.2,
        }
    }

    /// Chooses the support and the columns most likely to join it.
    fn choose_set(&mut self) {
        self.takes_all = self.should_take_all();
        let (problem, point, schedule) = (self.problem, &self.point, &self.schedule);
        let mut chosen: Vec<bool> = point.x.iter().map(|&x| x != W::zero()).collect();
        let (rank, support) = (
            problem.rows().min(problem.cols()),
            self.tally.freedom as usize,
        );
        // How near the threshold a column must be, and how many of those are taken.
        let (nearness, room) = match schedule.settled {
            None if self.takes_all => (0.0, problem.cols()),
            None => (self.fall(), (rank * 3 / 10).max(support / 2) + 16),
            Some(_) if schedule.has_multipliers() => (0.6, (rank / 6).max(support / 3) + 16),
            Some(_) => (0.5, (rank / 4).max(support * 2 / 3) + 16),
        };
        // The correlations are those of z or, after a restart, of the residual.
        let threshold = if point.dual.is_some() {
            schedule.threshold
        } else {
            schedule.lam()
        };
        let bar = match (schedule.settled, schedule.goal) {
            // The threshold will not fall below the penalty.
            (None, Goal::Penalty(lam)) if nearness > 0.0 => (nearness * threshold).max(0.6 * lam),
            _ => nearness * threshold,
        };
        let mut scores: Vec<(f64, usize)> = (0..problem.cols())
            .map(|j| {
                (
                    dual_modulus(point.correlations[j], problem.penalty.nonnegative),
                    j,
                )
            })
            .filter(|&(size, j)| size > bar * problem.penalty.weights[j] && !chosen[j])
            .map(|(size, j)| (size / problem.penalty.weights[j], j))
            .collect();
        keep_largest(&mut scores, room);
        scores.iter().for_each(|&(_, j)| chosen[j] = true);
        self.set.choose(self.columns, chosen);
        for member in self.set.members_mut() {
            let (j, size) = (member.index, problem.size(member.index));
            member.weight = problem.unit_weight(j);
            member.value = point.x[j].scaled(size);
            member.base = point.correlations[j].scaled(schedule.threshold / threshold / size);
        }
        self.set.arrange();
    }

    /// Sweeps until the next pass over the whole matrix is due.
    fn sweep_until_pass(&mut self) {
        let (rows, settled_before) = (self.problem.rows(), self.schedule.settled);
        let (origin, mut residual) = (self.z.clone(), self.point.residual.clone());
        let mut offset = Padded::zeros(rows);
        let work = (rows * self.set.members().len()) as f64 * self.set.density(rows);
        let first_threshold = self.schedule.threshold;
        let gain = if self.is_finishing {
            (0.25 * self.problem.tol / self.error).min(0.3)
        } else {
            0.05
        };
        let (mut enough, mut earlier_change) = (0.0, f64::INFINITY);
        for count in 0..(STEP_WORK / work).clamp(4.0, 100.0) as usize {
            let fullness = self.fullness();
            match self.schedule.settled {
                Some(_) => {}
                None if fullness < FULL => {
                    self.schedule
                        .descend(fullness, norm(&residual), &self.tally)
                }
                // The support may be full only for want of the right columns: try a fresh set first.
                None if count < 3 => {}
                None if count == 3 || self.takes_all => self.schedule.settle(),
                None => break,
            }
            if self.schedule.settled.is_some() {
                self.schedule.steer(|| norm(&self.z), fullness, &self.tally);
            }
            self.sweep(count, &origin, &mut residual, &mut offset);
            if count == 0 {
                enough = gain * self.tally.change;
            }
            if count % 16 == 0 && settled_before.is_some() {
                // A fixed order is the faster while it works, but a random one cannot resonate.
                let tolerated = if self.schedule.has_multipliers() {
                    1.5
                } else {
                    0.7
                };
                if self.tally.change > tolerated * earlier_change {
                    self.shuffler.get_or_insert_with(|| random::generator(0));
                }
                earlier_change = self.tally.change;
            }
            let is_due = match self.schedule.settled {
                None => self.schedule.threshold < self.fall() * first_threshold,
                // A set that lacks a column drives the multipliers astray, so pass often at first.
                Some(done)
                    if self.schedule.has_multipliers()
                        && done >= 2 * settled_before.unwrap_or(0) + 8 =>
                {
                    true
                }
                Some(_) => self.tally.change <= enough || self.is_spent(),
            };
            if is_due {
                break;
            }
        }
        self.point.residual = residual;
        for member in self.set.members() {
            self.point.x[member.index] = member.value.scaled(1.0 / self.problem.size(member.index));
        }
    }

    /// One sweep. `offset` carries `z - origin` through it, in single precision.
    fn sweep(
        &mut self,
        count: usize,
        origin: &[W],
        residual: &mut [W],
        offset: &mut Padded<W::Narrow>,
    ) {
        let (rows, schedule) = (origin.len(), &mut self.schedule);
        let (z, residual, memory) = (&mut self.z[..rows], &mut residual[..rows], schedule.memory);
        let entries = &mut offset.entries_mut()[..rows];
        vectorized(
            #[inline(always)]
            || {
                let vectors = z.iter_mut().zip(&mut *residual);
                for ((z, residual), (entry, &origin)) in vectors.zip(entries.iter_mut().zip(origin))
                {
                    let next = *residual + z.scaled(memory);
                    *entry = (next - origin).cast();
                    *z = next - entry.cast::<W>();
                    *residual -= entry.cast::<W>();
                }
            },
        );
        let sweep = Sweep {
            threshold: schedule.threshold,
            nonnegative: self.problem.penalty.nonnegative,
            skips_zeros: schedule.settled.is_some()
                && !count.is_multiple_of(if schedule.has_multipliers() { 2 } else { 3 }),
            averaging: 4.0 / (4 + schedule.settled.unwrap_or(0)) as f64,
        };
        self.tally = self.set.sweep(sweep, offset);
        vectorized(
            #[inline(always)]
            || {
                for ((z, residual), entry) in z.iter_mut().zip(residual).zip(offset.entries()) {
                    *z += entry.cast::<W>();
                    *residual += entry.cast::<W>();
                }
            },
        );
        if let Some(done) = &mut schedule.settled {
            *done += 1;
        }
        if let Some(generator) = &mut self.shuffler {
            self.set.shuffle(generator);
        }
    }

    /// Whether the sweeps have cost as much as an exact finish would.
    fn is_spent(&self) -> bool {
        let (rows, freedom) = (self.problem.rows(), self.tally.freedom);
        let budget = match (W::IS_COMPLEX, self.schedule.has_multipliers()) {
            (true, _) => 500.0 + 20.0 * freedom,
            (false, true) => 90.0 + freedom * 0.375,
            (false, false) => 8.0 + freedom / 4.0,
        };
        let done = self.schedule.settled.unwrap_or(0) as f64;
        // Sparse columns make the sweeps cheaper, but not the finish.
        done >= budget
            && done >= 0.1 * budget / self.set.density(rows)
            && Atom::fit(self.columns, freedom)
    }

    /// Whether a real problem should be finished exactly, from this error.
    fn wants_finish(&self) -> bool {
        let cost = self.problem.rows() as f64 * self.tally.freedom.powi(2);
        // Only the plain lasso's gap bounds the error in x itself, and not its square.
        let is_plain =
            matches!(self.schedule.goal, Goal::Penalty(_)) && self.problem.free.is_empty();
        let is_close = self.error <= self.problem.tol
            && (!is_plain || cost < 1e6 * self.set.density(self.problem.rows()));
        let is_sparse = self.schedule.memory == 1.0 && self.fullness() < 0.5 && self.error < 1e-3;
        !W::IS_COMPLEX && (is_close || is_sparse) && Atom::fit(self.columns, self.tally.freedom)
    }

    /// Passes over the matrix, and measures the error once the threshold has settled.
    fn pass(&mut self) -> Result<()> {
        let (problem, fullness, schedule) = (self.problem, self.fullness(), &mut self.schedule);
        // Restarting z from the residual lets one pass serve the gap and the next set.
        let restart = schedule.settled.is_some() && !schedule.has_multipliers();
        self.point.dual = (!restart).then(|| self.z.clone());
        // Far from the end, the sweeps' own residual is accurate enough to choose the next set.
        let is_rough = self.error > 0.4
            && !self.is_finishing
            && norm(&self.point.residual) > 1e-3 * problem.y_norm;
        match is_rough {
            true => problem.correlate(&mut self.point)?,
            false => problem.evaluate(&mut self.point)?,
        }
        if restart {
            schedule.tune_momentum(fullness);
            self.z.copy_from_slice(&self.point.residual);
            scale(&mut self.z, 1.0 / (1.0 - schedule.memory));
        }
        if schedule.settled.is_some() {
            self.error = problem.judge(schedule.goal, &self.point)?.error;
        }
        // On a small support the sweeps settle so soon that another pass would cost more.
        let is_quick = restart && fullness < 0.3 && problem.cols() >= 3 * self.set.members().len();
        self.is_finishing = self.error < NEAR_END || (is_quick && self.error < 0.75);
        if is_rough && self.error <= problem.tol {
            problem.evaluate(&mut self.point)?;
            self.error = problem.judge(schedule.goal, &self.point)?.error;
        } else if is_rough && self.is_finishing {
            // The next step could finish, but not from a residual of single precision.
            problem.residual(&self.point.x, &mut self.point.residual)?;
        }
        let is_still =
            self.error <= problem.tol || self.tally.change < problem.tol * schedule.lam();
        if let (Goal::Penalty(_), Some(_), false, true) =
            (schedule.goal, schedule.settled, restart, is_still)
        {
            // The lasso's gap is defined by its residual, which settles later than z.
            let mut official = Point {
                dual: None,
                ..self.point.clone()
            };
            problem.evaluate(&mut official)?;
            self.error = problem.judge(schedule.goal, &official)?.error;
            if self.error <= problem.tol {
                self.point = official;
            }
        }
        Ok(())
    }
}

impl<W: Scalar<Part = f64>> Solver for CoordinateDescent<'_, W> {
    /// Sweeps, then makes one pass over the matrix. Stalls when an exact method should take over.
    fn step(&mut self) -> Result<Step> {
        self.choose_set();
        self.sweep_until_pass();
        let z_norm = norm(&self.z);
        let has_diverged = z_norm.is_nan() || z_norm > 1e9 * self.problem.y_norm;
        if has_diverged {
            self.set = WorkingSet::new();
        }
        if has_diverged || self.is_spent() {
            return Ok(Step::Stop(Status::Stalled));
        }
        self.schedule.settle_if_exhausted(z_norm);
        self.pass()?;
        Ok(if self.wants_finish() {
            Step::Stop(Status::Stalled)
        } else if self.error <= self.problem.tol {
            Step::Stop(Status::Converged)
        } else {
            Step::Continue(Some(self.error))
        })
    }
}
