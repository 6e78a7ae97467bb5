//! `min ½|x - y|² + penalty(Ω x)`, by the accelerated primal-dual method.
//!
//! Source: Chambolle and Pock, "A first-order primal-dual algorithm for convex problems with
//! applications to imaging", 2011, algorithm 2.

use crate::error::ensure;
use crate::linalg::vector::{add_scaled, real_dot};
use crate::linalg::vectorized;
use crate::operator::kernel::grid::SHARE;
use crate::prior::penalty::{Analysed, GroupNorm};
use crate::runtime::parallel;
use crate::solver::{Solver, Step};
use crate::{Operator, Result, Scalar, Status};

/// The strong convexity that sets the acceleration. Half the true value converges fastest.
const CONVEXITY: f64 = 0.5;
/// The gap falls about as this power of the iteration count, which tells when to look again.
const DECAY: f64 = 3.2;

/// So many steps of the projected gradient on the dual come first. They solve a weak penalty at
/// once, where the accelerated `x` would still lag.
pub const PLAIN_STEPS: usize = 4;
/// Their length, of which 2 is the limit.
const PLAIN_LENGTH: f64 = 1.9;

/// The iterates, for a `y` of about unit size.
pub struct Denoising<'a, T: Scalar> {
    omega: &'a dyn Operator<T>,
    omega_norm: f64,
    penalty: &'a GroupNorm<T>,
    y: &'a [T],
    tol: f64,
    /// A part of the objective that no `x` changes.
    constant: f64,
    x: Vec<T>,
    /// The dual point, inside the penalty's balls.
    u: Vec<T>,
    /// `Ωᴴ u`.
    force: Vec<T>,
    ahead: Vec<T>,
    analysed: Vec<T>,
    step_size: f64,
    plain_steps: usize,
    taken: usize,
    next_look: usize,
}

impl<'a, T: Scalar> Denoising<'a, T> {
    pub fn new(
        (omega, omega_norm): (&'a dyn Operator<T>, f64),
        penalty: &'a GroupNorm<T>,
        (y, constant): (&'a [T], f64),
        guess: Option<Vec<T>>,
        tol: f64,
    ) -> Self {
        // The plain steps would forget a guess.
        let plain_steps = if guess.is_none() { PLAIN_STEPS } else { 0 };
        let x = guess.unwrap_or_else(|| y.to_vec());
        Self {
            omega,
            omega_norm,
            penalty,
            y,
            tol,
            constant,
            u: vec![T::zero(); omega.rows()],
            force: vec![T::zero(); y.len()],
            ahead: x.clone(),
            analysed: Vec::new(),
            plain_steps,
            x,
            step_size: 1.0,
            taken: 0,
            next_look: 1,
        }
    }

    /// `x`, `u` and `Ωᴴ u`.
    pub fn finish(self) -> (Vec<T>, Vec<T>, Vec<T>) {
        (self.x, self.u, self.force)
    }

    /// The primal step, in one pass. For a gradient it computes `force` on the way.
    fn descend(&mut self, share: f64, momentum: f64) {
        let (share, momentum) = (T::Part::of(share), T::Part::of(momentum));
        let (gradient, u, y) = (self.omega.as_gradient(), &self.u, self.y);
        let shares = self.x.chunks_mut(SHARE).zip(self.ahead.chunks_mut(SHARE));
        let shares = shares.zip(self.force.chunks_mut(SHARE)).enumerate();
        parallel::for_each(8 * y.len(), shares, |(index, ((x, ahead), force))| {
            if let Some(gradient) = gradient {
                gradient.adjoint_piece(u, index * SHARE, force);
            }
            let data = y[index * SHARE..].iter().zip(&*force);
            vectorized(
                #[inline(always)]
                move || {
                    for ((x, ahead), (&y, &force)) in x.iter_mut().zip(ahead).zip(data) {
                        let change = (y - force - *x).scaled(share);
                        *x += change;
                        *ahead = *x + change.scaled(momentum);
                    }
                },
            );
        });
    }

    /// The relative duality gap.
    fn gap(&mut self) -> Result<f64> {
        let penalty = self
            .penalty
            .total(Analysed::of(self.omega, &self.x, &mut self.analysed)?);
        let sums = parallel::map(8 * self.y.len(), self.y.len().div_ceil(SHARE), |index| {
            let share = index * SHARE..self.y.len().min((index + 1) * SHARE);
            let mut error = self.x[share.clone()].to_vec();
            add_scaled(&mut error, -T::one(), &self.y[share.clone()]);
            let misfit = real_dot(&error, &error);
            add_scaled(&mut error, T::one(), &self.force[share.clone()]);
            let work = real_dot(&self.force[share.clone()], &self.x[share]);
            [0.5 * misfit, 0.5 * real_dot(&error, &error), work]
        });
        let [misfit, imbalance, work] =
            [0, 1, 2].map(|k| sums.iter().map(|sum| sum[k]).sum::<f64>());
        // This form of `primal - dual` subtracts nothing as large as `|y|²`.
        let gap = penalty - work + imbalance;
        ensure!(gap.is_finite(), "the operator returned NaN or infinity");
        let objective = misfit + self.constant + penalty;
        let is_rounding = objective <= T::PRECISION.powi(2);
        Ok(if is_rounding {
            0.0
        } else {
            gap.max(0.0) / objective
        })
    }
}

impl<T: Scalar> Solver for Denoising<'_, T> {
    fn step(&mut self) -> Result<Step> {
        let tau = self.step_size;
        let (length, share, momentum) = if self.taken < self.plain_steps {
            (PLAIN_LENGTH, 1.0, 0.0)
        } else {
            self.step_size /= (1.0 + 2.0 * CONVEXITY * tau).sqrt();
            (1.0 / tau, tau / (1.0 + tau), self.step_size / tau)
        };
        let analysed = Analysed::of(self.omega, &self.ahead, &mut self.analysed)?;
        let sigma = length / self.omega_norm.powi(2);
        self.penalty.project(&mut self.u, 1.0, sigma, analysed);
        if self.omega.as_gradient().is_none() {
            self.omega.adjoint(&self.u, &mut self.force)?;
        }
        self.descend(share, momentum);
        self.taken += 1;
        if self.taken < self.next_look {
            return Ok(Step::Continue(None));
        }
        let gap = self.gap()?;
        let growth = (gap / self.tol).powf(1.0 / DECAY).clamp(1.05, 4.0);
        self.next_look = (self.taken as f64 * growth).ceil() as usize;
        Ok(if gap <= self.tol {
            Step::Stop(Status::Converged)
        } else {
            Step::Continue(Some(gap))
        })
    }
}
