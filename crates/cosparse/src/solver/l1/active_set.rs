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

use super::atom::{Atom, Start};
use super::problem::{Goal, Point, Problem};
use crate::linalg::Qr;
use crate::linalg::vector::{dot, norm, parts, parts_mut, scale};
use crate::prior::penalty::l1::dual_modulus;
use crate::solver::columns::Columns;
use crate::solver::{Solver, Step, keep_largest};
use crate::{Result, Scalar, Status};

/// Columns factored at once at the start.
const PANEL: usize = 32;

pub(crate) struct ActiveSet<'a, W: Scalar> {
    problem: &'a Problem<'a, W>,
    columns: &'a dyn Columns<W>,
    goal: Goal,
    atoms: Vec<Atom<W>>,
    factor: Qr<f64>,
    residual: Vec<W>,
    lam: f64,
    /// `R⁻ᵀ` of the weights, as the last approach found it.
    slope: Vec<f64>,
    /// The starting atoms that are not factored yet, and whether to fill a basis from them.
    waiting: Option<(Vec<Atom<W>>, bool)>,
    dual_guess: Option<Vec<W>>,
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
        start: Start<W>,
    ) -> Self {
        Self {
            problem,
            columns,
            goal,
            atoms: Vec::new(),
            factor: Qr::new(parts(&problem.y).len()),
            residual: problem.y.clone(),
            lam: 0.0,
            slope: Vec::new(),
            waiting: Some((start.atoms, start.whole)),
            dual_guess: start.dual,
            arrived: false,
            candidates: Vec::new(),
            refused: Vec::new(),
            repairs: 2,
            solution: None,
        }
    }

    /// Goes on from the last solution to another goal.
    pub fn retarget(&mut self, goal: Goal) {
        (self.goal, self.arrived, self.repairs) = (goal, false, 2);
        self.refused.clear();
    }

    /// Whether the factor has cost too little yet to be worth keeping at any price.
    pub fn is_young(&self) -> bool {
        4 * self.atoms.len() < self.problem.rows()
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
            image: Vec::new(),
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
        if whole && !self.problem.penalty.nonnegative {
            // With the right signs, any basis is feasible.
            let mut amounts = self.factor.coordinates(parts(&self.problem.y));
            self.factor.solve(&mut amounts);
            self.atoms
                .iter_mut()
                .zip(amounts)
                .for_each(|(atom, amount)| atom.amount = amount);
            self.correct_signs();
        }
        self.recompute_residual()
    }

    fn weight(&self, atom: &Atom<W>) -> f64 {
        self.problem.unit_weight(atom.index)
    }

    /// Whether anything happens when the atom's amount passes zero.
    fn is_bounded(&self, atom: &Atom<W>) -> bool {
        self.problem.penalty.nonnegative || self.weight(atom) > 0.0
    }

    /// The `lam` at which the lasso on these atoms meets the goal. Its residual has coordinates
    /// `lam · slope`, where the present one has `coordinates`.
    fn equivalent_lam(&self, coordinates: &[f64], slope: &[f64]) -> f64 {
        let steepness = norm(slope);
        let outside_sq = match self.atoms.len() == parts(&self.residual).len() {
            true => 0.0,
            false => (norm(&self.residual).powi(2) - norm(coordinates).powi(2)).max(0.0),
        };
        // Without a penalised atom `lam` is unbounded, unless the goal needs one.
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

    /// Moves the amounts along `direction` by at most one. An atom that reaches zero first
    /// stops the move, and its position comes back with the length moved.
    fn advance(&mut self, direction: &[f64]) -> (f64, Option<usize>) {
        let (mut length, mut blocking) = (1.0, None);
        for (i, (atom, &rate)) in self.atoms.iter().zip(direction).enumerate() {
            if rate < 0.0 && atom.amount < -rate * length && self.is_bounded(atom) {
                (length, blocking) = (atom.amount.max(0.0) / -rate, Some(i));
            }
        }
        self.atoms
            .iter_mut()
            .zip(direction)
            .for_each(|(atom, rate)| atom.amount += length * rate);
        (length, blocking)
    }

    /// One step toward the optimum on the present atoms. Returns the position of one that left.
    ///
    /// If all but the last atom `were_optimal` at the same penalty, only that one's direction is new.
    fn approach(&mut self, were_optimal: bool) -> Option<usize> {
        let mut slope = std::mem::take(&mut self.slope);
        let mut change = if were_optimal {
            let known = slope.iter().map(|slope| self.lam * slope);
            known
                .chain([dot(self.factor.newest(), parts(&self.residual))])
                .collect()
        } else {
            slope.clear();
            self.factor.coordinates(parts(&self.residual))
        };
        let known = slope.len();
        slope.extend(self.atoms[known..].iter().map(|atom| self.weight(atom)));
        self.factor.solve_transposed(&mut slope, known);
        self.lam = self.equivalent_lam(&change, &slope);
        change
            .iter_mut()
            .zip(&slope)
            .for_each(|(change, slope)| *change -= self.lam * slope);
        self.slope = slope;
        let mut direction = change.clone();
        self.factor.solve(&mut direction);
        let (length, blocking) = self.advance(&direction);
        self.factor
            .add_to(parts_mut(&mut self.residual), -length, &change);
        // A step much longer than the new residual leaves rounding errors in it: take another.
        let is_accurate = norm(&change) <= 4.0 * norm(&self.residual) || self.is_fitted_freely();
        self.arrived = blocking.is_none() && is_accurate;
        let position = blocking?;
        self.atoms.remove(position);
        self.factor.remove(position);
        blocking
    }

    /// Once few atoms fit `y` exactly, the rest of the residual is rounding error and may point
    /// anywhere. Pointing it along the guess saves finding the dual point again, atom by atom.
    fn adopt_dual_guess(&mut self) -> bool {
        let size = norm(&self.residual);
        let fits = size <= 1.01 * self.problem.rounding()
            && self.atoms.len() < parts(&self.residual).len();
        let Some(mut guess) = self
            .dual_guess
            .take_if(|guess| fits && norm(guess).is_normal())
        else {
            return false;
        };
        let factor = size / norm(&guess);
        scale(&mut guess, factor);
        let change: Vec<W> = self
            .residual
            .iter()
            .zip(&guess)
            .map(|(&old, &new)| old - new)
            .collect();
        self.factor.add_to(
            parts_mut(&mut guess),
            1.0,
            &self.factor.coordinates(parts(&change)),
        );
        (self.residual, self.arrived) = (guess, false);
        true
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
        dual_modulus(correlation, problem.penalty.nonnegative)
            - allowed
            - 2.0 * problem.precision * residual_norm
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
        // Most columns are ruled out without a division.
        let threshold = 0.999 * self.lam / residual_norm;
        let is_near = |&(j, c): &(usize, W)| {
            dual_modulus(c, problem.penalty.nonnegative) >= threshold * problem.penalty.weights[j]
        };
        let violations = correlations
            .into_iter()
            .enumerate()
            .filter(is_near)
            .map(violation);
        let mut worst: Vec<_> = violations.filter(|violator| violator.0 > 0.0).collect();
        keep_largest(&mut worst, (problem.cols() / 32).clamp(8, 64));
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

    /// Grows an atom whose column has these coordinates in the others' span, as long as that lowers the
    /// cost, and removes the one that has then reached zero. Entries passed on the way change sign
    /// (Barrodale and Roberts, 1973).
    fn exchange(&mut self, entering: &mut Atom<W>, coordinates: Vec<f64>) -> bool {
        let mut combination = coordinates.clone();
        self.factor.solve(&mut combination);
        // Coefficients at the level of rounding must neither speak for the exchange nor end it.
        let negligible = 1e-11 * norm(&combination);
        let (mut saving, mut crossings) = (-self.weight(entering), Vec::new());
        for (i, (atom, &rate)) in self.atoms.iter().zip(&combination).enumerate() {
            if rate.abs() <= negligible {
                continue;
            }
            saving += self.weight(atom) * rate;
            if rate > 0.0 && self.is_bounded(atom) {
                crossings.push((atom.amount.max(0.0) / rate, i));
            }
        }
        if crossings.is_empty() || saving <= 0.0 {
            return false;
        }
        let (length, leaving) = loop {
            let nearest =
                (0..crossings.len()).min_by(|&a, &b| crossings[a].0.total_cmp(&crossings[b].0));
            let (length, i) = crossings.swap_remove(nearest.unwrap_or(0));
            saving -= 2.0 * self.weight(&self.atoms[i]) * combination[i];
            if saving <= 0.0 || self.problem.penalty.nonnegative || crossings.is_empty() {
                break (length, i);
            }
        };
        entering.amount = length;
        self.atoms
            .iter_mut()
            .zip(combination)
            .for_each(|(atom, rate)| atom.amount -= length * rate);
        self.atoms.remove(leaving);
        self.factor.replace(leaving, coordinates);
        self.correct_signs();
        true
    }

    /// Turns each negative amount into a positive one of the opposite column.
    fn correct_signs(&mut self) {
        for (i, atom) in self.atoms.iter_mut().enumerate() {
            if atom.amount < 0.0 && !self.problem.penalty.nonnegative {
                (atom.amount, atom.phase) = (-atom.amount, -atom.phase);
                self.factor.negate(i);
            }
        }
    }

    /// Adds an atom. Returns false if rounding errors were all that spoke for it.
    fn enter(&mut self, mut atom: Atom<W>, column: &[W]) -> bool {
        self.arrived = false;
        let pushed = self.factor.push(parts(column));
        let were_optimal =
            pushed.is_ok() && matches!(self.goal, Goal::Penalty(lam) if lam == self.lam);
        // A dependent column enters at the expense of the others, which leaves the fit as it is.
        if let Err(coordinates) = pushed
            && !self.exchange(&mut atom, coordinates)
        {
            return false;
        }
        self.atoms.push(atom);
        let last = self.atoms.len() - 1;
        self.approach(were_optimal) != Some(last) || atom.amount > 0.0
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
                self.retarget(Goal::Residual((2.0 * least).min(least.midpoint(allowance))));
                return Ok(Step::Continue(None));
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
                    if problem.penalty.nonnegative {
                        amount
                    } else {
                        amount.abs()
                    }
                };
                atoms.retain(|atom| size(atom.amount) > problem.rounding() / 4.0);
            }
        }
        let mut point = self.evaluate(&atoms)?;
        let mut error = problem.judge(self.goal, &point)?.error;
        // In single precision it is the certificate that is inexact, and not the factor.
        if error > problem.tol && problem.precision < 1e-10 {
            if self.repairs > 0 {
                self.repairs -= 1;
                self.refused.clear();
                self.recompute_residual()?;
                return Ok(Step::Continue(Some(error)));
            }
            // The last stretch may take amounts through zero, at a cost that grows with the
            // factor's condition. Short of it, the gap is only what the residual is worth.
            let short = self.evaluate(&self.atoms)?;
            let short_error = problem.judge(self.goal, &short)?.error;
            if short_error < error {
                (point, error) = (short, short_error);
            }
        }
        self.solution = Some(point);
        Ok(Step::Stop(if error <= problem.tol {
            Status::Converged
        } else {
            Status::Stalled
        }))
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
            self.approach(false);
            if !self.arrived {
                return Ok(Step::Continue(None));
            }
        }
        if self.is_fitted_freely() {
            return self.conclude();
        }
        if self.adopt_dual_guess() {
            return Ok(Step::Continue(None));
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
