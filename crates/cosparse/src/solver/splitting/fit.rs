//! How a solver meets the measurements, `y ≈ B ξ`.

use crate::linalg::blend;
use crate::linalg::vector::{distance, norm, real_dot};
use crate::operator::kernel::Scratch;
use crate::operator::kernel::grid::for_each_share;
use crate::{Operator, Result, Scalar};

/// Newton's method on the ball's multiplier converges long before this.
const MOST_NEWTON_STEPS: usize = 50;

/// What is asked of the residual `r`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Misfit {
    /// `½|r|²` is part of the objective.
    Squared,
    /// `|r|` is at most this.
    Within(f64),
}

/// The measurements.
pub enum DataTerm<'a, T: Scalar> {
    /// `B` has a known singular value decomposition, so every step meets them exactly.
    Exact(Diagonalised<'a, T>),
    /// `B = factor · a` has norm at most 1, and a dual variable enforces them.
    Dual {
        a: &'a dyn Operator<T>,
        factor: f64,
        y: &'a [T],
    },
}

/// `|y - B ξ|² = |target - diag(gains) frame ξ|² + unexplained²`.
pub struct Diagonalised<'a, T: Scalar> {
    /// Orthonormal rows; `None` is the identity.
    frame: Option<Box<dyn Operator<T> + 'a>>,
    gains: Vec<T::Part>,
    /// Zero where the gain is.
    target: Vec<T>,
    pub unexplained: f64,
    /// No gain of `A` that was taken for zero is larger than this.
    pub ignored_gain: f64,
    scratch: Scratch<T>,
}

impl<'a, T: Scalar> Diagonalised<'a, T> {
    pub fn new(
        frame: Option<Box<dyn Operator<T> + 'a>>,
        gains: Vec<T::Part>,
        target: Vec<T>,
        unexplained: f64,
        ignored_gain: f64,
    ) -> Self {
        Self {
            frame,
            gains,
            target,
            unexplained,
            ignored_gain,
            scratch: Scratch::default(),
        }
    }

    /// The smallest gain that is not zero.
    pub fn least_gain(&self) -> f64 {
        let gains = self.gains.iter().map(|gain| gain.real_f64());
        gains
            .filter(|&gain| gain > 0.0)
            .fold(f64::INFINITY, f64::min)
    }

    /// `out = frame ξ`.
    fn rotate(&self, xi: &[T], out: &mut [T]) -> Result<()> {
        match &self.frame {
            Some(frame) => frame.apply(xi, out),
            None => {
                blend(out, 0.0, [(1.0, xi)]);
                Ok(())
            }
        }
    }

    fn residual(&self, xi: &[T], out: &mut [T]) -> Result<()> {
        self.rotate(xi, out)?;
        for_each_share(out, 4, &|start, share| {
            let data = self.target[start..].iter().zip(&self.gains[start..]);
            share
                .iter_mut()
                .zip(data)
                .for_each(|(r, (&target, &gain))| *r = target - r.scaled(gain));
        });
        Ok(())
    }

    /// `|y - B ξ|`.
    pub fn residual_norm(&self, xi: &[T]) -> Result<f64> {
        let residual = &mut *self.scratch.take(self.gains.len());
        self.residual(xi, residual)?;
        Ok(norm(residual).hypot(self.unexplained))
    }

    /// How far `½|y - B ξ|²` plus a linear term is above its least value, given the sum's gradient.
    /// `B` has full column rank.
    pub fn excess(&self, gradient: &[T]) -> Result<f64> {
        let rotated = &mut *self.scratch.take(self.gains.len());
        self.rotate(gradient, rotated)?;
        rotated
            .iter_mut()
            .zip(&self.gains)
            .for_each(|(e, &gain)| *e = e.scaled(T::Part::of(1.0) / gain));
        Ok(0.5 * real_dot(rotated, rotated))
    }

    /// A bound `(least, slope)`: `Re⟨g, ξ⟩ ≥ least - slope |ξ|` wherever `|y - B ξ| ≤ epsilon`.
    pub fn least_product(&self, g: &[T], epsilon: f64, room: &mut [T]) -> Result<(f64, f64)> {
        let seen = &mut *self.scratch.take(self.gains.len());
        self.rotate(g, seen)?;
        let zero = T::Part::of(0.0);
        let blind = seen
            .iter_mut()
            .zip(&self.gains)
            .filter(|pair| *pair.1 == zero);
        blind.for_each(|(seen, _)| *seen = T::zero());
        match &self.frame {
            Some(frame) => frame.adjoint(seen, room)?,
            None => room.copy_from_slice(seen),
        }
        let multipliers = seen
            .iter_mut()
            .zip(&self.gains)
            .filter(|pair| *pair.1 != zero);
        multipliers.for_each(|(seen, &gain)| *seen = seen.scaled(T::Part::of(1.0) / gain));
        let least = real_dot(seen, &self.target) - epsilon * norm(seen);
        Ok((least, distance(g, room)))
    }

    /// Applies the proximal map of `tau` times the misfit to `xi`, using `room` of its size.
    pub fn prox(&self, misfit: Misfit, tau: f64, xi: &mut [T], room: &mut [T]) -> Result<()> {
        let change = &mut *self.scratch.take(self.gains.len());
        self.residual(xi, change)?;
        let damping = match misfit {
            Misfit::Squared => tau.recip(),
            Misfit::Within(epsilon) if epsilon <= self.unexplained => 0.0,
            Misfit::Within(epsilon) => {
                self.ball_damping(change, epsilon.powi(2) - self.unexplained.powi(2))
            }
        };
        let damping = T::Part::of(damping.max(1e-30));
        for_each_share(change, 4, &|start, share| {
            for (r, &gain) in share.iter_mut().zip(&self.gains[start..]) {
                *r = r.scaled(gain / (damping + gain * gain));
            }
        });
        let change = match &self.frame {
            Some(frame) => frame.adjoint(change, room).map(|()| room)?,
            None => change,
        };
        blend(xi, 1.0, [(1.0, change)]);
        Ok(())
    }

    /// `1 / μ`, where `Σ |r / (1 + μ gain²)|² = allowed`; infinite if the residual is within that.
    fn ball_damping(&self, residual: &[T], allowed: f64) -> f64 {
        let mut multiplier = 0.0;
        for _ in 0..MOST_NEWTON_STEPS {
            let (mut square, mut slope) = (0.0, 0.0);
            for (r, gain) in residual
                .iter()
                .zip(&self.gains)
                .filter(|(r, _)| **r != T::zero())
            {
                let power = gain.real_f64().powi(2);
                let shrink = (1.0 + multiplier * power).recip();
                let term = r.modulus_sq().real_f64() * shrink * shrink;
                (square, slope) = (square + term, slope + term * power * shrink);
            }
            // One over the norm is concave and nearly linear in μ, so the steps never overshoot.
            let excess = (square / allowed).sqrt() - 1.0;
            if excess > 0.0 {
                multiplier += excess * square / slope;
            }
            if excess <= T::PRECISION.sqrt() {
                break;
            }
        }
        multiplier.recip()
    }
}
