//! One small problem, `min ½|y - D x|² + Σ λⱼ |xⱼ|`, by adding the best atom at each step.
//!
//! With `λ = 0` and no atom ever dropped, this is order-recursive matching pursuit (Cotter, Adler,
//! Rao and Kreutz-Delgado, 1999). With `λ > 0`, and an atom dropped when its sign would change, it
//! is the active-set method for the lasso (Osborne, Presnell and Turlach, 2000), which ends at the
//! exact solution.
//!
//! Both keep `U = L⁻¹ Dₛᵀ D`, where `L Lᵀ` is the Gram matrix of the support `S`. The columns of
//! `U` in the support are `Lᵀ`, so a step is a few passes over contiguous lines.

use pulp::Simd;

use super::gram::Gram;
use super::kernels::{Aligned, Candidates, combine, rotate, shift};
use crate::linalg::vector::{add_scaled, norm};

/// An atom with less than this squared norm outside the support's span counts as inside it.
const DEPENDENT: f64 = 1e-12;
/// A correlation that exceeds its penalty by less than this is rounding error.
const ROUNDING: f64 = 1e-12;
/// In the lasso, an atom near the support's span gains less than it promises: signs soon change.
const LASSO_FLOOR: f64 = 0.02;

/// An atom of the support.
#[derive(Clone, Copy)]
pub(super) struct Member {
    pub atom: usize,
    pub value: f64,
    /// The sign that the value must keep, or zero if it is free.
    sign: f64,
}

/// The state for signals and atoms of unit norm, reused from one signal to the next.
pub(super) struct Pursuit<'a> {
    pub gram: Gram<'a>,
    pub support: Vec<Member>,
    /// Their residual is that of the best fit with the support's signs.
    pub candidates: Candidates,
    /// The best of the candidates.
    next: Option<usize>,
    /// `U`, a line for each member.
    factor: Aligned,
    /// `L` again, in rows of `capacity`: gathering it from `U` would miss the cache at each entry.
    lower: Vec<f64>,
    /// `Lᵀ x` of that best fit.
    projections: Vec<f64>,
    solution: Vec<f64>,
    terms: Vec<(usize, f64)>,
    capacity: usize,
    width: usize,
    lam: f64,
}

impl<'a> Pursuit<'a> {
    pub fn new(gram: Gram<'a>, most_atoms: usize) -> Self {
        let width = gram.atoms.width;
        let capacity = most_atoms.min(gram.atoms.count).min(gram.atoms.signal_len);
        Self {
            gram,
            support: Vec::new(),
            candidates: Candidates {
                correlations: Aligned::new(width),
                room: Aligned::new(width),
                thresholds: Aligned::new(width),
                floor: 0.0,
            },
            next: None,
            factor: Aligned::new(capacity * width),
            lower: vec![0.0; capacity * capacity],
            projections: Vec::new(),
            solution: Vec::new(),
            terms: Vec::new(),
            capacity,
            width,
            lam: 0.0,
        }
    }

    /// Adds atoms until there are `sparsity` or the residual's norm is at most `epsilon`.
    ///
    /// Returns `false` if it ran out of useful atoms short of an `epsilon`.
    #[inline(always)]
    pub fn greedy<S: Simd>(
        &mut self,
        simd: S,
        signal: &[f64],
        sparsity: usize,
        epsilon: Option<f64>,
    ) -> bool {
        self.start(simd, 0.0, DEPENDENT);
        // This comes by subtraction, so a small residual is lost in its rounding.
        let mut unexplained = 1.0;
        let is_enough = |unexplained: f64| epsilon.is_some_and(|e| unexplained + 1e-14 <= e * e);
        while self.support.len() < self.capacity && !is_enough(unexplained) {
            let Some(atom) = self.next else {
                break;
            };
            match self.append(simd, atom, 0.0, 0.0) {
                Some(projection) => unexplained -= projection * projection,
                None => {
                    self.candidates.thresholds[atom] = f64::INFINITY;
                    self.rank(simd);
                }
            }
        }
        self.solution.clone_from(&self.projections);
        self.back_substitute();
        for (member, &value) in self.support.iter_mut().zip(&self.solution) {
            member.value = value;
        }
        is_enough(unexplained)
            || self.support.len() == sparsity
            || epsilon.is_none_or(|epsilon| self.residual_norm(signal) <= epsilon + 1e-9)
    }

    /// Solves the lasso in which an atom's penalty is `lam` over its first norm.
    ///
    /// Returns whether the optimality conditions hold.
    #[inline(always)]
    pub fn lasso<S: Simd>(&mut self, simd: S, lam: f64) -> bool {
        self.start(simd, lam, LASSO_FLOOR);
        // Each round lowers the objective, so only rounding errors could use up this many.
        for _ in 0..100 * self.capacity + 100 {
            let Some(atom) = self.next else {
                return true;
            };
            let (sign, mut value) = (self.candidates.correlations[atom].signum(), 0.0);
            while self.append(simd, atom, sign, value).is_none() {
                let Some(traded) = self.trade(simd, atom, sign) else {
                    self.settle(simd);
                    return false;
                };
                value += traded;
            }
            self.settle(simd);
        }
        false
    }

    #[inline(always)]
    fn start<S: Simd>(&mut self, simd: S, lam: f64, floor: f64) {
        (self.lam, self.candidates.floor) = (lam, floor);
        self.support.clear();
        self.projections.clear();
        self.gram.diagonal(simd, &mut self.candidates.room);
        let inverse_norms = &self.gram.atoms.inverse_norms;
        for (threshold, inverse_norm) in self.candidates.thresholds.iter_mut().zip(inverse_norms) {
            *threshold = lam * inverse_norm + ROUNDING;
        }
        self.rank(simd);
    }

    #[inline(always)]
    fn penalty(&self, atom: usize) -> f64 {
        self.lam * self.gram.atoms.inverse_norms[atom]
    }

    #[inline(always)]
    fn rank<S: Simd>(&mut self, simd: S) {
        self.next = shift(simd, &mut self.candidates, &self.gram.atoms.zeros, 0.0, 0.0);
    }

    /// Adds an atom and returns its projection, unless it lies in the support's span.
    #[inline(always)]
    fn append<S: Simd>(&mut self, simd: S, atom: usize, sign: f64, value: f64) -> Option<f64> {
        let size = self.support.len();
        if size == self.capacity {
            return None;
        }
        let excess = self.candidates.correlations[atom] - sign * self.penalty(atom);
        let (earlier, rest) = self.factor.split_at_mut(size * self.width);
        let products = self.gram.line(simd, atom);
        let mut room = products[atom];
        let row = &mut self.lower[size * self.capacity..][..=size];
        for (line, entry) in row[..size].iter_mut().enumerate() {
            *entry = earlier[line * self.width + atom];
            room -= *entry * *entry;
        }
        if room <= DEPENDENT {
            return None;
        }
        let scale = room.sqrt().recip();
        row[size] = room * scale;
        let (line, projection) = (&mut rest[..self.width], excess * scale);
        self.candidates.thresholds[atom] = f64::INFINITY;
        // No atom follows the last of a greedy code, so its line is not needed.
        if sign != 0.0 || size + 1 < self.capacity {
            self.terms.clear();
            let weights = row[..size].iter().map(|entry| -scale * entry);
            self.terms.extend(weights.enumerate());
            combine(simd, line, (scale, products), earlier, &self.terms);
            self.next = shift(simd, &mut self.candidates, line, -projection, -1.0);
        }
        self.support.push(Member { atom, value, sign });
        self.projections.push(projection);
        Some(projection)
    }

    /// Drops a member; rotations make `L` triangular again and free the last line.
    #[inline(always)]
    fn remove<S: Simd>(&mut self, simd: S, position: usize) {
        let (atom, width) = (self.support.remove(position).atom, self.width);
        self.candidates.thresholds[atom] = self.penalty(atom) + ROUNDING;
        let (size, stride) = (self.support.len(), self.capacity);
        let later_rows = (position + 1) * stride..(size + 1) * stride;
        self.lower.copy_within(later_rows, position * stride);
        for line in position..size {
            let (a, b) = (
                self.lower[line * stride + line],
                self.lower[line * stride + line + 1],
            );
            let radius = (a * a + b * b).sqrt();
            let (cos, sin) = (a / radius, b / radius);
            let turn = |pair: &mut [f64]| {
                (pair[0], pair[1]) = (cos * pair[0] + sin * pair[1], cos * pair[1] - sin * pair[0]);
            };
            (line..size).for_each(|row| turn(&mut self.lower[row * stride + line..]));
            turn(&mut self.projections[line..]);
            let (this, next) = self.factor[line * width..][..2 * width].split_at_mut(width);
            rotate(simd, this, next, cos, sin);
        }
        let last = &self.factor[self.support.len() * width..][..width];
        let projection = self.projections.pop().unwrap_or(0.0);
        self.next = shift(simd, &mut self.candidates, last, projection, 1.0);
    }

    /// Moves to the best fit on the support, dropping each member that reaches zero on the way.
    #[inline(always)]
    fn settle<S: Simd>(&mut self, simd: S) {
        loop {
            self.solution.clone_from(&self.projections);
            self.back_substitute();
            for (change, member) in self.solution.iter_mut().zip(&self.support) {
                *change -= member.value;
            }
            match self.advance(1.0) {
                (_, Some(position)) => self.remove(simd, position),
                (_, None) => return,
            }
        }
    }

    /// Lets an atom inside the support's span take over from the members, with the fit unchanged,
    /// until one is dropped. Returns the value that the atom gains.
    #[inline(always)]
    fn trade<S: Simd>(&mut self, simd: S, atom: usize, sign: f64) -> Option<f64> {
        self.solution.clear();
        let lines = self
            .factor
            .chunks_exact(self.width)
            .take(self.support.len());
        self.solution.extend(lines.map(|line| -sign * line[atom]));
        self.back_substitute();
        let (step, position) = self.advance(f64::INFINITY);
        self.remove(simd, position?);
        Some(sign * step)
    }

    /// Adds up to `longest` times `solution` to the values, and stops where one reaches zero.
    #[inline(always)]
    fn advance(&mut self, longest: f64) -> (f64, Option<usize>) {
        let (mut step, mut blocker) = (longest, None);
        for (position, (member, change)) in self.support.iter().zip(&self.solution).enumerate() {
            let (height, fall) = ((member.sign * member.value).max(0.0), -member.sign * change);
            if fall * step > height {
                (step, blocker) = (height / fall, Some(position));
            }
        }
        if step.is_finite() {
            for (member, change) in self.support.iter_mut().zip(&self.solution) {
                member.value += step * change;
            }
        }
        (step, blocker)
    }

    /// `solution = L⁻ᵀ solution`.
    #[inline(always)]
    fn back_substitute(&mut self) {
        for position in (0..self.support.len()).rev() {
            let row = &self.lower[position * self.capacity..][..=position];
            let value = self.solution[position] * row[position].recip();
            self.solution[position] = value;
            for (entry, factor) in self.solution[..position].iter_mut().zip(row) {
                *entry -= value * factor;
            }
        }
    }

    fn residual_norm(&self, signal: &[f64]) -> f64 {
        let mut fit = vec![0.0; signal.len()];
        for member in &self.support {
            add_scaled(&mut fit, member.value, self.gram.atoms.unit(member.atom));
        }
        self.gram.restrict(&mut fit);
        add_scaled(&mut fit, -1.0, signal);
        norm(&fit)
    }
}
