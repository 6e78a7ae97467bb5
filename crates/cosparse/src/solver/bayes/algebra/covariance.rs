//! Solves `(noise I + A D Aᴴ) u = b` for an operator, by preconditioned conjugate gradients.

use crate::linalg::conjugate_gradients::ConjugateGradients;
use crate::linalg::random::generator;
use crate::linalg::vector::{add_scaled, real_dot, scale};
use crate::solver::bayes::phases;
use crate::{Monitor, Operator, Progress, Result, Scalar};

/// Random vectors in an estimate of the diagonal.
const PROBES: usize = 10;

/// The covariance of the measurements, when the entries of `x` are independent.
pub struct Covariance<'a, T: Scalar> {
    /// `A`.
    pub a: &'a dyn Operator<T>,
    /// The diagonal of `D`.
    pub variances: &'a [T::Real],
    /// The variance of the noise.
    pub noise: f64,
    /// An approximation to the inverse of the diagonal, up to a factor.
    pub preconditioner: Option<&'a [T::Real]>,
    /// May cut a solve short.
    pub monitor: &'a dyn Monitor,
}

impl<T: Scalar> Covariance<'_, T> {
    fn apply(&self, u: &[T], out: &mut [T], signal: &mut [T]) -> Result<()> {
        self.a.adjoint(u, signal)?;
        (signal.iter_mut().zip(self.variances)).for_each(|(x, &d)| *x = x.scaled(d));
        self.a.apply(signal, out)?;
        add_scaled(out, T::of(self.noise), u);
        Ok(())
    }

    fn precondition(&self, residual: &[T], out: &mut [T]) -> Result<()> {
        out.copy_from_slice(residual);
        if let Some(factors) = self.preconditioner {
            (out.iter_mut().zip(factors)).for_each(|(x, &factor)| *x = x.scaled(factor));
        }
        Ok(())
    }

    /// Improves `u` until the relative residual is `tol`, and returns the steps taken, up to `limit`.
    pub fn solve(&self, b: &[T], u: &mut [T], tol: f64, limit: usize) -> Result<usize> {
        let mut signal = vec![T::zero(); self.a.cols()];
        let mut apply = |u: &[T], out: &mut [T]| self.apply(u, out, &mut signal);
        let mut precondition = |residual: &[T], out: &mut [T]| self.precondition(residual, out);
        let (mut residual, mut image) = (b.to_vec(), vec![T::zero(); b.len()]);
        precondition(b, &mut image)?;
        let goal = tol * tol * real_dot(b, &image);
        if u.iter().any(|&u| u != T::zero()) {
            // The best multiple of an old solution is never worse than none.
            apply(u, &mut image)?;
            let multiple = real_dot(u, b) / real_dot(u, &image);
            let multiple = if multiple.is_finite() { multiple } else { 0.0 };
            scale(u, multiple);
            add_scaled(&mut residual, T::of(-multiple), &image);
        }
        drop(image);
        let mut state = ConjugateGradients::new(&mut apply, Some(&mut precondition), residual)?;
        // With a wide spectrum a small residual can hide a large error, which the steps' gains in
        // `uᴴ b` reveal.
        let (mut energy, mut gains) = (real_dot(u, b), [f64::INFINITY; 2]);
        for iteration in 0..limit {
            let size = state.residual_energy();
            let flat = gains[0] + gains[1] <= 3.0 * tol * tol * energy;
            if size <= goal && (flat || size <= 1e-6 * goal) {
                return Ok(iteration);
            }
            if !self.monitor.proceed(Progress::at(iteration, limit)) {
                break;
            }
            let Some(gain) = state.step(u)? else {
                return Ok(iteration);
            };
            (energy, gains) = (energy + gain, [gains[1], gain]);
        }
        Ok(limit)
    }

    /// [`Covariance::solve`], with a preconditioner of its own making.
    pub fn solve_afresh(self, b: &[T], u: &mut [T], tol: f64, limit: usize) -> Result<usize> {
        let preconditioner = self.inverse_diagonal()?;
        let preconditioned = Covariance {
            preconditioner: preconditioner.as_deref(),
            ..self
        };
        preconditioned.solve(b, u, tol, limit)
    }

    /// A rough estimate of the diagonal.
    pub fn diagonal(&self) -> Result<Vec<f64>> {
        let mut generator = generator(3);
        let mut diagonal = vec![self.noise; self.a.rows()];
        let mut image = vec![T::zero(); self.a.rows()];
        for iteration in 0..PROBES {
            if !self.monitor.proceed(Progress::at(iteration, PROBES)) {
                break;
            }
            let mut probe = phases::<T>(&mut generator, self.a.cols());
            for (x, &d) in probe.iter_mut().zip(self.variances) {
                *x = x.scaled(num_traits::Float::sqrt(d));
            }
            self.a.apply(&probe, &mut image)?;
            for (sum, value) in diagonal.iter_mut().zip(&image) {
                *sum += value.modulus_sq().real_f64() / PROBES as f64;
            }
        }
        Ok(diagonal)
    }

    /// The inverse of the diagonal, if that varies by more than its estimate's error.
    pub fn inverse_diagonal(&self) -> Result<Option<Vec<T::Real>>> {
        let mut diagonal = self.diagonal()?;
        let count = diagonal.len() as f64;
        let mean = diagonal.iter().sum::<f64>() / count;
        // A zero row must not dominate the preconditioned residual.
        diagonal.iter_mut().for_each(|d| *d = d.max(1e-8 * mean));
        let log_mean = diagonal.iter().map(|d| d.ln()).sum::<f64>() / count;
        let uneven = mean.ln() - log_mean > 0.7;
        let inverse = |d: &f64| T::Real::of(log_mean.exp() / d);
        Ok(uneven.then(|| diagonal.iter().map(inverse).collect()))
    }
}
