//! An exact active-set method for every [`Goal`] on a stored matrix.
//!
//! It is Lawson and Hanson's method with a linear cost, or equally Goldfarb and Idnani's on the
//! dual. On a fixed support with fixed signs each goal is the lasso at some `lam`, whose solution is
//! linear in the data: step toward it, drop an entry that reaches zero, and on arrival add the
//! column that most violates optimality. Once the support fills the measurements, this is the
//! simplex method. Each addition lowers the objective, so ties cannot make it cycle.
//!
//! Equality is a residual bound at the level of rounding. The residual is updated and never
//! recomputed, so it stays accurate relative to its own size, and serves as the dual point.
//!
//! A complex entry is a sum of real atoms with fixed phases, which are added as cutting planes.

use super::problem::{Goal, Point, Problem, pull};
use crate::linalg::Qr;
use crate::linalg::vector::{dot, norm, parts, parts_mut, scale};
use crate::solver::columns::Columns;
use crate::solver::{Solver, Step};
use crate::{Result, Scalar, Status};

/// Columns factored at once at the start.
const PANEL: usize = 32;
/// The most entries in the factor of a sparse matrix's support.
const LARGEST_FACTOR: f64 = (1 << 26) as f64;

/// A unit column with a fixed sign or phase, and its share of `x`.
#[derive(Clone, Copy)]
pub(crate) struct Atom<W> {
    index: usize,
    phase: W,
    amount: f64,
}

impl<W: Scalar<Part = f64>> Atom<W> {
    pub fn new(index: usize, value: W) -> Self {
        let amount = value.modulus();
        let phase = if amount > 0.0 {
            value.scaled(1.0 / amount)
        } else {
            W::one()
        };
        Self {
            index,
            phase,
            amount,
        }
    }

    /// Whether the dense factor of so many columns is affordable.
    pub fn fit(columns: &dyn Columns<W>, count: f64) -> bool {
        columns.sparse_column(0).is_none() || columns.rows() as f64 * count <= LARGEST_FACTOR
    }
}

pub(crate) struct ActiveSet<'a, W: Scalar> {
    problem: &'a Problem<'a, W>,
    columns: &'a dyn Columns<W>,
    goal: Goal,
    atoms: Vec<Atom<W>>,
    factor: Qr<f64>,
    residual: Vec<W>,
    lam: f64,
    /// The starting atoms that are not factored yet, and whether to fill a basis from them.
    waiting: Option<(Vec<Atom<W>>, bool)>,
    /// Whether the amounts are optimal for the present atoms.
    arrived: bool,
    /// The worst violators at the last pass over the matrix, with their unit columns.
    candidates: Vec<(usize, Vec<W>)>,
    /// Columns whose violation proved to be rounding error.
    refused: Vec<usize>,
    /// How often the residual may still be recomputed after a failed certificate.
    repairs: usize,
    /// The evaluated solution, once there is one.
    solution: Option<Point<W>>,
}

impl<'a, W: Scalar<Part = f64>> ActiveSet<'a, W> {
    pub fn new(
        problem: &'a Problem<W>,
        columns: &'a dyn Columns<W>,
        goal: Goal,
        start: (Vec<Atom<W>>, bool),
    ) -> Self {
        Self {
            problem,
            columns,
            goal,
            atoms: Vec::new(),
            factor: Qr::new(parts(&problem.y).len()),
            residual: problem.y.clone(),
            lam: 0.0,
            waiting: Some(start),
            arrived: false,
            candidates: Vec::new(),
            refused: Vec::new(),
            repairs: 2,
            solution: None,
        }
    }

    /// The atoms of a guess, the largest first, if there is no better start than that.
    ///
    /// Under a constraint, coordinate descent would lose a guess while it looks for the level.
    pub fn direct_start(
        problem: &Problem<W>,
        columns: &dyn Columns<W>,
        goal: Goal,
        x: &[W],
    ) -> Option<Vec<Atom<W>>> {
        let entries = x.iter().enumerate().filter(|&(_, &x)| x != W::zero());
        let atom = |(j, x): (usize, &W)| Atom::new(j, x.scaled(problem.size(j)));
        let mut atoms: Vec<_> = entries.map(atom).collect();
        atoms.sort_unstable_by(|a, b| b.amount.total_cmp(&a.amount));
        let is_vertex = !W::IS_COMPLEX && (1..=problem.rows()).contains(&atoms.len());
        let is_direct = match goal {
            Goal::Penalty(_) => false,
            Goal::Radius(0.0) => true,
            Goal::Residual(_) | Goal::Radius(_) => is_vertex,
        };
        (is_direct && Atom::fit(columns, atoms.len() as f64)).then_some(atoms)
    }

    /// Goes on from the last solution to another goal.
    pub fn retarget(&mut self, goal: Goal) {
        (self.goal, self.arrived, self.repairs) = (goal, false, 2);
        self.refused.clear();
    }

    /// The solution or, short of it, the point reached.
    pub fn take_point(&mut self) -> Result<Point<W>> {
        let waiting = self.waiting.as_ref().map_or(&[][..], |(atoms, _)| atoms);
        self.solution
            .take()
            .map_or_else(|| self.evaluate(&[&self.atoms, waiting].concat()), Ok)
    }

    fn signal(&self, atoms: &[Atom<W>]) -> Vec<W> {
        let mut x = vec![W::zero(); self.problem.cols()];
        for atom in atoms {
            x[atom.index] += atom
                .phase
                .scaled(atom.amount / self.problem.size(atom.index));
        }
        x
    }

    fn evaluate(&self, atoms: &[Atom<W>]) -> Result<Point<W>> {
        let is_lasso = matches!(self.goal, Goal::Penalty(_));
        let x = self.signal(atoms);
        let (residual, correlations) = (self.residual.clone(), x.clone());
        let dual = (!is_lasso).then(|| self.residual.clone());
        let mut point = Point {
            x,
            residual,
            dual,
            correlations,
        };
        self.problem.evaluate(&mut point)?;
        Ok(point)
    }

    fn recompute_residual(&mut self) -> Result<()> {
        self.arrived = false;
        self.problem
            .residual(&self.signal(&self.atoms), &mut self.residual)
    }

    /// Factors some of the starting atoms, passing over dependent ones.
    fn load(&mut self, mut waiting: Vec<Atom<W>>, whole: bool) -> Result<()> {
        let (rows, real_rows) = (self.problem.rows(), parts(&self.residual).len());
        let mut work = 0;
        while !waiting.is_empty() && self.atoms.len() < real_rows {
            if work > 1 << 30 {
                self.waiting = Some((waiting, whole));
                return Ok(());
            }
            let count = PANEL.min(waiting.len()).min(real_rows - self.atoms.len());
            let panel: Vec<_> = waiting.drain(..count).collect();
            let indices: Vec<usize> = panel.iter().map(|atom| atom.index).collect();
            let mut columns = self.columns.gather_unit(&indices)?;
            for (column, atom) in columns.chunks_mut(rows).zip(&panel) {
                column.iter_mut().for_each(|value| *value *= atom.phase);
            }
            work += real_rows * self.atoms.len() * count;
            if self.factor.try_extend(parts(&columns)) {
                self.atoms.extend(panel);
                continue;
            }
            for (column, atom) in columns.chunks(rows).zip(panel) {
                if self.factor.push(parts(column)).is_ok() {
                    self.atoms.push(atom);
                }
            }
        }
        if whole && !self.problem.nonnegative {
            // With the right signs, any basis is feasible.
            let mut amounts = self.factor.coordinates(parts(&self.problem.y));
            self.factor.solve(&mut amounts);
            for (i, (atom, amount)) in self.atoms.iter_mut().zip(amounts).enumerate() {
                atom.amount = amount.abs();
                if amount < 0.0 {
                    atom.phase = -atom.phase;
                    self.factor.negate(i);
                }
            }
        }
        self.recompute_residual()
    }

    fn weight(&self, atom: &Atom<W>) -> f64 {
        self.problem.unit_weight(atom.index)
    }

    /// The `lam` at which the lasso on these atoms meets the goal. Its residual has coordinates
    /// `lam · slope`, where the present one has `coordinates`.
    fn level(&self, coordinates: &[f64], slope: &[f64]) -> f64 {
        let steepness = norm(slope);
        let outside_sq = match self.atoms.len() == parts(&self.residual).len() {
            true => 0.0,
            false => (norm(&self.residual).powi(2) - norm(coordinates).powi(2)).max(0.0),
        };
        // Without a penalised atom the level is unbounded, unless the goal needs one.
        let per_steepness = |value: f64| {
            if value > 0.0 {
                (value / steepness).min(1e100)
            } else {
                0.0
            }
        };
        let for_residual = |epsilon: f64| {
            let bound = epsilon.max(self.problem.rounding());
            per_steepness((bound * bound - outside_sq).max(0.0).sqrt())
        };
        match self.goal {
            Goal::Penalty(lam) => lam.max(for_residual(0.0)),
            Goal::Residual(epsilon) => for_residual(epsilon),
            Goal::Radius(0.0) if steepness == 0.0 => 1e100,
            Goal::Radius(radius) => {
                let penalty: f64 = self
                    .atoms
                    .iter()
                    .map(|atom| self.weight(atom) * atom.amount)
                    .sum();
                let surplus = penalty + dot(slope, coordinates) - radius;
                per_steepness(per_steepness(surplus)).max(for_residual(0.0))
            }
        }
    }

    /// Moves the amounts along `direction` by at most `length`. An atom that reaches zero first
    /// stops the move, and its position comes back with the length moved.
    fn advance(&mut self, direction: &[f64], mut length: f64) -> (f64, Option<usize>) {
        let mut blocking = None;
        for (i, (atom, &rate)) in self.atoms.iter().zip(direction).enumerate() {
            let is_bounded = self.problem.nonnegative || self.weight(atom) > 0.0;
            if rate < 0.0 && atom.amount < -rate * length && is_bounded {
                (length, blocking) = (atom.amount.max(0.0) / -rate, Some(i));
            }
        }
        if length.is_finite() {
            self.atoms
                .iter_mut()
                .zip(direction)
                .for_each(|(atom, rate)| atom.amount += length * rate);
        }
        (length, blocking)
    }

    fn remove(&mut self, position: usize) {
        self.atoms.remove(position);
        self.factor.remove(position);
    }

    /// One step toward the optimum on the present atoms. Returns the position of one that left.
    fn approach(&mut self) -> Option<usize> {
        let mut slope: Vec<f64> = self.atoms.iter().map(|atom| self.weight(atom)).collect();
        self.factor.solve_transposed(&mut slope);
        let mut change = self.factor.coordinates(parts(&self.residual));
        self.lam = self.level(&change, &slope);
        change
            .iter_mut()
            .zip(slope)
            .for_each(|(change, slope)| *change -= self.lam * slope);
        let mut direction = change.clone();
        self.factor.solve(&mut direction);
        let (length, blocking) = self.advance(&direction, 1.0);
        self.factor
            .add_to(parts_mut(&mut self.residual), -length, &change);
        // A step much longer than the new residual leaves rounding errors in it: take another.
        let is_accurate = norm(&change) <= 4.0 * norm(&self.residual) || self.is_fitted_freely();
        self.arrived = blocking.is_none() && is_accurate;
        blocking.inspect(|&position| self.remove(position))
    }

    /// Whether the unpenalised atoms alone meet the goal, so that nothing is left to gain.
    fn is_fitted_freely(&self) -> bool {
        let epsilon = if let Goal::Residual(epsilon) = self.goal {
            epsilon
        } else {
            0.0
        };
        self.atoms.iter().all(|atom| self.weight(atom) == 0.0)
            && norm(&self.residual) <= epsilon.max(self.problem.rounding())
    }

    /// By how much a unit column's correlation exceeds what optimality and rounding allow.
    fn violation(&self, j: usize, correlation: W, residual_norm: f64) -> f64 {
        let problem = self.problem;
        let margin = if W::IS_COMPLEX {
            0.1 * problem.tol
        } else {
            1e-4 * problem.tol.min(1e-6)
        };
        let allowed = self.lam * problem.unit_weight(j) * (1.0 + margin);
        pull(correlation, problem.nonnegative) - allowed - 2.0 * problem.precision * residual_norm
    }

    /// Makes a pass over the matrix for new candidates.
    fn price(&mut self) -> Result<()> {
        let (problem, residual_norm) = (self.problem, norm(&self.residual));
        let mut correlations = vec![W::zero(); problem.cols()];
        let mut direction = self.residual.clone();
        scale(&mut direction, 1.0 / residual_norm);
        problem.adjoint(&direction, &mut correlations)?;
        let held = self
            .atoms
            .iter()
            .filter(|_| !W::IS_COMPLEX)
            .map(|atom| &atom.index);
        held.chain(&self.refused)
            .for_each(|&j| correlations[j] = W::zero());
        let violation = |(j, correlation): (usize, W)| {
            let unit = correlation.scaled(residual_norm / problem.size(j));
            (self.violation(j, unit, residual_norm), j)
        };
        let violations = correlations.into_iter().enumerate().map(violation);
        let mut worst: Vec<_> = violations.filter(|violator| violator.0 > 0.0).collect();
        let room = (problem.cols() / 32).clamp(8, 64);
        if worst.len() > room {
            worst.select_nth_unstable_by(room, |a, b| b.0.total_cmp(&a.0));
            worst.truncate(room);
        }
        let indices: Vec<usize> = worst.iter().map(|violator| violator.1).collect();
        let columns = self.columns.gather_unit(&indices)?;
        let columns = columns.chunks(problem.rows()).map(<[W]>::to_vec);
        self.candidates = indices.into_iter().zip(columns).collect();
        Ok(())
    }

    /// The candidate that most violates optimality now, turned to its best phase.
    fn take_candidate(&mut self) -> Option<(Atom<W>, Vec<W>)> {
        let residual_norm = norm(&self.residual);
        let judged = self
            .candidates
            .iter()
            .enumerate()
            .map(|(position, (j, column))| {
                let correlation = dot(column, &self.residual);
                (
                    self.violation(*j, correlation, residual_norm),
                    position,
                    correlation,
                )
            });
        let worst = judged.max_by(|a, b| a.0.total_cmp(&b.0));
        let (_, position, correlation) = worst.filter(|worst| worst.0 > 0.0)?;
        let (index, mut column) = self.candidates.swap_remove(position);
        let atom = Atom {
            amount: 0.0,
            ..Atom::new(index, correlation)
        };
        column.iter_mut().for_each(|value| *value *= atom.phase);
        Some((atom, column))
    }

    /// Adds an atom. Returns false if rounding errors were all that spoke for it.
    fn enter(&mut self, mut atom: Atom<W>, column: &[W]) -> bool {
        self.arrived = false;
        // A dependent column enters at the expense of the others, which leaves the fit as it is.
        while let Err(mut direction) = self.factor.push(parts(column)) {
            self.factor.solve(&mut direction);
            let saved: f64 = self
                .atoms
                .iter()
                .zip(&direction)
                .map(|(a, d)| self.weight(a) * d)
                .sum();
            if atom.amount == 0.0 && saved <= self.weight(&atom) {
                return false;
            }
            // Coefficients at the level of rounding must not choose the atom that leaves.
            let negligible = 1e-14 * norm(&direction);
            direction
                .iter_mut()
                .for_each(|d| *d = if d.abs() > negligible { -*d } else { 0.0 });
            let (length, Some(position)) = self.advance(&direction, f64::INFINITY) else {
                return false;
            };
            atom.amount += length;
            self.remove(position);
        }
        self.atoms.push(atom);
        let last = self.atoms.len() - 1;
        self.approach() != Some(last) || atom.amount > 0.0
    }

    /// No column violates optimality: certifies the solution, or finds why there is none.
    fn conclude(&mut self) -> Result<Step> {
        let (problem, mut atoms) = (self.problem, self.atoms.clone());
        if let Goal::Residual(epsilon) = self.goal {
            let least = norm(&self.residual);
            if self.lam == 0.0 && least > epsilon.max(problem.rounding()) {
                let allowance = problem.residual_allowance(epsilon);
                if least >= allowance {
                    return Ok(Step::Stop(Status::Infeasible));
                }
                // The data is consistent to the tolerance, though not to rounding.
                return self.relax((2.0 * least).min(0.5 * (least + allowance)));
            }
            if epsilon == 0.0 {
                // The last stretch, to lam = 0, takes the atoms that only served the dual to zero.
                let mut rest = self.factor.coordinates(parts(&self.residual));
                self.factor.solve(&mut rest);
                atoms
                    .iter_mut()
                    .zip(rest)
                    .for_each(|(atom, rest)| atom.amount += rest);
                let size = |amount: f64| {
                    if problem.nonnegative {
                        amount
                    } else {
                        amount.abs()
                    }
                };
                atoms.retain(|atom| size(atom.amount) > problem.rounding() / 4.0);
            }
        }
        let point = self.evaluate(&atoms)?;
        let error = problem.judge(self.goal, &point)?.error;
        // In single precision it is the certificate that is inexact, and not the factor.
        if error > problem.tol && self.repairs > 0 && problem.precision < 1e-10 {
            self.repairs -= 1;
            self.refused.clear();
            self.recompute_residual()?;
            return Ok(Step::Continue(Some(error)));
        }
        self.solution = Some(point);
        Ok(Step::Stop(if error <= problem.tol {
            Status::Converged
        } else {
            Status::Stalled
        }))
    }

    fn relax(&mut self, epsilon: f64) -> Result<Step> {
        self.retarget(Goal::Residual(epsilon));
        Ok(Step::Continue(None))
    }
}

impl<W: Scalar<Part = f64>> Solver for ActiveSet<'_, W> {
    /// Adds or drops one atom.
    fn step(&mut self) -> Result<Step> {
        if let Some((waiting, whole)) = self.waiting.take() {
            self.load(waiting, whole)?;
            return Ok(Step::Continue(None));
        }
        if !self.arrived {
            self.approach();
            if !self.arrived {
                return Ok(Step::Continue(None));
            }
        }
        if self.is_fitted_freely() {
            return self.conclude();
        }
        let mut candidate = self.take_candidate();
        if candidate.is_none() {
            self.price()?;
            if self.candidates.is_empty() {
                return self.conclude();
            }
            candidate = self.take_candidate();
        }
        match candidate {
            Some((atom, column)) if !self.enter(atom, &column) => self.refused.push(atom.index),
            Some(_) => self.refused.clear(),
            None => self
                .refused
                .extend(self.candidates.drain(..).map(|candidate| candidate.0)),
        }
        Ok(Step::Continue(None))
    }
}
