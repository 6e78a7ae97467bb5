//! One small problem, `min ½|y - D x|² + Σ λⱼ |xⱼ|`, by adding the best atom at each step.
//!
//! With `λ = 0` and no atom ever dropped, this is order-recursive matching pursuit (Cotter, Adler,
//! Rao and Kreutz-Delgado, 1999). With `λ > 0`, and an atom dropped when its sign would change, it
//! is the active-set method for the lasso (Osborne, Presnell and Turlach, 2000), which ends at the
//! exact solution. With `λ = 0` and positive signs only, that is Lawson and Hanson's non-negative
//! least squares, which gives a greedy code if it stops early.
//!
//! In single precision both give up on whatever rounding could decide, for double to take over.

use pulp::Simd;

use super::atoms::Atoms;
use super::candidates::Candidates;
use super::factor::Factor;
use super::gram::Gram;
use super::precision::Precision;

/// What single precision vouches for: a penalty, a squared `epsilon` and a squared residual from
/// which to choose an atom that are no smaller than these.
const SINGLE_PENALTY: f64 = 3e-3;
const SINGLE_EPSILON: f64 = 1e-3;
const SINGLE_RESIDUAL: f64 = 1e-4;
/// A code with a larger squared norm magnifies the rounding in the atoms' products.
const MOST_ENERGY: f64 = 16.0;

/// An atom of the support.
#[derive(Clone, Copy)]
pub(super) struct Member<R> {
    pub atom: u32,
    pub value: R,
    /// The sign that the value must keep, or zero if it is free.
    sign: R,
}

/// The state for signals and atoms of unit norm, reused from one signal to the next.
pub(super) struct Pursuit<'a, R> {
    pub gram: Gram<'a, R>,
    pub support: Vec<Member<R>>,
    /// The relative error with which the caller will hold the values.
    pub rounding: f64,
    /// Their residual is that of the best fit with the support's signs.
    candidates: Candidates<R>,
    factor: Factor<R>,
    /// `Lᵀ x` of that best fit.
    projections: Vec<R>,
    solution: Vec<R>,
    sparsity: usize,
    capacity: usize,
    lam: R,
}

impl<'a, R: Precision> Pursuit<'a, R> {
    pub fn new(atoms: &'a Atoms<R>, sparsity: usize, nonnegative: bool) -> Self {
        let capacity = sparsity.min(atoms.count).min(atoms.signal_len);
        Self {
            gram: Gram::new(atoms),
            support: Vec::new(),
            rounding: 0.0,
            candidates: Candidates::new(atoms.width, nonnegative),
            factor: Factor::new(atoms.width, capacity),
            projections: Vec::new(),
            solution: Vec::new(),
            sparsity,
            capacity,
            lam: R::of(0.0),
        }
    }

    /// Adds atoms until there are `sparsity` or the residual's norm is at most `epsilon`.
    ///
    /// Returns `false` if it ran out of useful atoms short of an `epsilon`, or gave up.
    #[inline(always)]
    pub fn greedy<S: Simd>(
        &mut self,
        simd: S,
        signal: &[R],
        correlations: &[R],
        epsilon: Option<f64>,
    ) -> bool {
        if R::IS_SINGLE && epsilon.is_some_and(|e| e * e < SINGLE_EPSILON) {
            return false;
        }
        self.start::<S, false>(simd, correlations);
        let (mut unexplained, zero) = (1.0, R::of(0.0));
        let enough = epsilon.map_or(f64::NEG_INFINITY, |e| e * e - R::RESIDUAL_ERROR);
        while self.support.len() < self.capacity && unexplained > enough {
            let best = self.candidates.best;
            if R::IS_SINGLE && (best.is_none() || unexplained < SINGLE_RESIDUAL) {
                return false;
            }
            let Some(atom) = best else {
                break;
            };
            match self.append::<S, false>(simd, atom, zero, zero, unexplained - enough) {
                Some(projection) => unexplained -= projection.real_f64().powi(2),
                None if R::IS_SINGLE => return false,
                None => {
                    self.candidates.bar::<false>(atom);
                    self.candidates.rank::<S, false>(simd);
                }
            }
        }
        self.factor.back_substitute(&mut self.projections);
        for (member, &value) in self.support.iter_mut().zip(&self.projections) {
            member.value = value;
        }
        let is_resolved = self.is_resolved();
        match epsilon {
            _ if R::IS_SINGLE && !is_resolved => false,
            Some(_) if unexplained <= enough && is_resolved => true,
            Some(epsilon) if self.support.len() < self.sparsity => {
                !R::IS_SINGLE && self.is_within(signal, epsilon)
            }
            _ => true,
        }
    }

    /// Solves the lasso in which the largest atom's penalty is `lam`.
    ///
    /// Returns whether the optimality conditions hold. It stops sooner at `sparsity` atoms; and
    /// given a signal with an `epsilon`, at that residual, which it must then reach.
    #[inline(always)]
    pub fn lasso<S: Simd>(
        &mut self,
        simd: S,
        correlations: &[R],
        lam: f64,
        goal: Option<(&[R], f64)>,
    ) -> bool {
        if R::IS_SINGLE && lam < SINGLE_PENALTY {
            return false;
        }
        self.lam = R::of(lam);
        self.start::<S, true>(simd, correlations);
        // Each round lowers the objective, so only rounding errors could use up this many.
        for _ in 0..100 * self.capacity + 100 {
            if self.support.len() == self.sparsity
                || goal.is_some_and(|(signal, epsilon)| self.is_within(signal, epsilon))
            {
                return true;
            }
            let Some(atom) = self.candidates.best else {
                return goal.is_none() && (!R::IS_SINGLE || self.is_resolved());
            };
            let sign = R::of(1.0).copysign(self.candidates.correlations[atom]);
            let mut value = R::of(0.0);
            while (self.append::<S, true>(simd, atom, sign, value, 0.0)).is_none() {
                if R::IS_SINGLE && self.support.len() < self.gram.atoms.signal_len {
                    return false;
                }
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

    /// Whether the atoms cancel so little that the rounding in their products does not matter.
    #[inline(always)]
    fn is_resolved(&self) -> bool {
        let squares = self
            .support
            .iter()
            .map(|member| member.value * member.value);
        squares.sum::<R>() <= R::of(MOST_ENERGY)
    }

    #[inline(always)]
    fn start<S: Simd, const LASSO: bool>(&mut self, simd: S, correlations: &[R]) {
        self.projections.clear();
        let candidates = &mut self.candidates;
        self.gram.diagonal(simd, &mut candidates.room);
        candidates.correlations.copy_from_slice(correlations);
        if LASSO {
            let thresholds = R::registers_mut::<S>(&mut candidates.thresholds).0;
            let penalties = R::registers::<S>(&self.gram.atoms.penalties).0;
            for (threshold, &penalty) in thresholds.iter_mut().zip(penalties) {
                *threshold = R::times(simd, R::splat(simd, self.lam), penalty);
            }
        }
        candidates.rank::<S, LASSO>(simd);
    }

    #[inline(always)]
    fn penalty(&self, atom: usize) -> R {
        self.lam * self.gram.atoms.penalties[atom]
    }

    /// Adds an atom and returns its projection, unless it lies in the support's span. A greedy code
    /// ends if the projection's square reaches `wanted`.
    #[inline(always)]
    fn append<S: Simd, const LASSO: bool>(
        &mut self,
        simd: S,
        atom: usize,
        sign: R,
        value: R,
        wanted: f64,
    ) -> Option<R> {
        let size = self.support.len();
        if size == self.capacity {
            return None;
        }
        let mut excess = self.candidates.correlations[atom];
        if LASSO {
            excess -= sign * self.penalty(atom);
        }
        let products = self.gram.line(simd, atom);
        if self.factor.begin_row::<S>(size, atom, products[atom]) <= R::DEPENDENT {
            return None;
        }
        let projection = excess * self.factor.inverse_pivot(size);
        self.candidates.bar::<LASSO>(atom);
        // No atom follows the last of a greedy code, so its line is not needed.
        if LASSO || (size + 1 < self.capacity && projection.real_f64().powi(2) < 1.01 * wanted) {
            let line = self.factor.new_line(simd, size, products);
            (self.candidates).shift::<S, LASSO>(simd, [-projection, R::of(-1.0)], line);
        }
        let atom = atom as u32;
        self.support.push(Member { atom, value, sign });
        self.projections.push(projection);
        Some(projection)
    }

    #[inline(always)]
    fn remove<S: Simd>(&mut self, simd: S, position: usize) {
        let atom = self.support.remove(position).atom as usize;
        self.candidates.thresholds[atom] = self.penalty(atom);
        (self.factor).delete_row(simd, position, &mut self.projections);
        let (last, projection) = (self.support.len(), self.projections.pop());
        self.candidates.shift::<S, true>(
            simd,
            [projection.unwrap_or_default(), R::of(1.0)],
            #[inline(always)]
            |index| self.factor.block::<S>(last, index),
        );
    }

    /// Moves to the best fit on the support, dropping each member that reaches zero on the way.
    #[inline(always)]
    fn settle<S: Simd>(&mut self, simd: S) {
        loop {
            self.solution.clone_from(&self.projections);
            self.factor.back_substitute(&mut self.solution);
            for (change, member) in self.solution.iter_mut().zip(&self.support) {
                *change -= member.value;
            }
            match self.advance(R::of(1.0)) {
                (_, Some(position)) => self.remove(simd, position),
                (_, None) => return,
            }
        }
    }

    /// Lets an atom inside the support's span take over from the members, with the fit unchanged,
    /// until one is dropped. Returns the value that the atom gains.
    #[inline(always)]
    fn trade<S: Simd>(&mut self, simd: S, atom: usize, sign: R) -> Option<R> {
        self.solution.clear();
        let column = self.factor.column::<S>(atom).take(self.support.len());
        self.solution.extend(column.map(|entry| -sign * entry));
        self.factor.back_substitute(&mut self.solution);
        let (step, position) = self.advance(R::infinity());
        self.remove(simd, position?);
        Some(sign * step)
    }

    /// Adds up to `longest` times `solution` to the values, and stops where one reaches zero.
    #[inline(always)]
    fn advance(&mut self, longest: R) -> (R, Option<usize>) {
        let (mut step, mut blocker) = (longest, None);
        for (position, (member, &change)) in self.support.iter().zip(&self.solution).enumerate() {
            let height = (member.sign * member.value).max(R::of(0.0));
            let fall = -member.sign * change;
            if fall * step > height {
                (step, blocker) = (height / fall, Some(position));
            }
        }
        if step.finite() {
            for (member, &change) in self.support.iter_mut().zip(&self.solution) {
                member.value += step * change;
            }
        }
        (step, blocker)
    }

    fn is_within(&mut self, signal: &[R], epsilon: f64) -> bool {
        self.residual(signal) <= epsilon + 1e-9 + 100.0 * self.rounding
    }

    /// The residual's norm without the cancellation of the running sum, and what `rounding` may add.
    fn residual(&mut self, signal: &[R]) -> f64 {
        let members = self.support.iter();
        let multiples: Vec<_> = members.map(|m| (m.atom as usize, m.value)).collect();
        let size: f64 = multiples.iter().map(|pair| pair.1.real_f64().abs()).sum();
        let pairs = self.gram.synthesise(&multiples).iter().zip(signal);
        let squares = pairs.map(|(fit, sample)| (fit - sample.real_f64()).powi(2));
        squares.sum::<f64>().sqrt() + self.rounding * size
    }
}
