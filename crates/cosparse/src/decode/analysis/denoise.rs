//! The case `Aᴴ A = I`: an exact method for a line, and else the accelerated one, whose steps are
//! the cheapest.

use super::plan::Parts;
use super::rounds::{Rounds, Solution};
use crate::linalg::vector::{cast, converted, distance, viewed_as};
use crate::prior::penalty::{GroupNorm, Penalty};
use crate::solver::Run;
use crate::solver::splitting::{Denoising, PLAIN_STEPS, denoise_chain};
use crate::{Operator, Result, Scalar, Status, c32};

/// After this many accelerated steps, the general method is likely to finish sooner.
const MOST_ACCELERATED_STEPS: usize = 400;
/// Past this many unknowns, the general method's memory matters more than its speed.
const MOST_HANDED_OVER: usize = 1 << 22;
/// The least tolerance, and `lam` relative to a typical entry, that single precision serves.
const LEAST_SINGLE_TOL: f64 = 1e-4;
const LEAST_SINGLE_RADIUS: f64 = 1e-3;
/// From this tolerance on, a few steps may solve a line sooner than the exact method.
const LEAST_HASTY_TOL: f64 = 1e-3;

impl<T: Scalar> Rounds<'_, T> {
    /// Denoises `Aᴴ y`. If that leaves work, it returns its dual point too.
    pub(super) fn denoise(
        &self,
        mut penalty: GroupNorm<T>,
        guess: Option<Vec<T>>,
    ) -> Result<(Solution<T>, Vec<T>)> {
        let Parts {
            a,
            omega,
            omega_norm,
            y,
            ..
        } = self.parts;
        let noisy = &*a.adjoint_image(y)?;
        let constant = match a.has_orthonormal_rows() {
            true => 0.0,
            false => 0.5 * distance(&a.image(noisy)?, y).powi(2),
        };
        penalty.scale /= omega_norm;
        let guess = guess.as_deref().filter(|_| penalty.scale > 0.0);
        let is_felt = penalty.profile().slope * (noisy.len() as f64).sqrt() > LEAST_SINGLE_RADIUS;
        // A loose tolerance needs no more than single precision, which is twice as fast. The
        // report measures the gap again in the caller's.
        let is_loose = self.tol >= LEAST_SINGLE_TOL && is_felt && noisy.len() <= MOST_HANDED_OVER;
        let data = (noisy, constant);
        let iterate = |most| match omega.as_gradient().filter(|_| is_loose) {
            Some(gradient) if T::IS_COMPLEX => {
                self.accelerate::<c32>(gradient, &penalty, data, guess, most)
            }
            Some(gradient) => self.accelerate::<f32>(gradient, &penalty, data, guess, most),
            None => self.accelerate::<T>(omega, &penalty, data, guess, most),
        };
        let is_chain = omega.as_gradient().is_some() && omega.input_shape().len() == 1;
        if is_chain && is_felt && !T::IS_COMPLEX {
            if self.tol >= LEAST_HASTY_TOL {
                let attempt = iterate(PLAIN_STEPS)?;
                if attempt.0.run.status != Status::IterationLimit {
                    return Ok(attempt);
                }
            }
            if let Some((x, force)) = denoise_chain(noisy, &penalty, self.monitor) {
                let run = Run {
                    status: Status::Converged,
                    iterations: 1,
                };
                let solution = Solution {
                    x,
                    force: Some(force),
                    run,
                    method: "dynamic_programming",
                    smoothing: None,
                };
                return Ok((solution, Vec::new()));
            }
        }
        iterate(match noisy.len() > MOST_HANDED_OVER {
            true => self.limit,
            false => MOST_ACCELERATED_STEPS,
        })
    }

    /// Up to `most` steps of [`Rounds::denoise`], in the scalar type `U`, which is no wider than `T`.
    fn accelerate<U: Scalar>(
        &self,
        omega: &dyn Operator<U>,
        penalty: &GroupNorm<T>,
        (noisy, constant): (&[T], f64),
        guess: Option<&[T]>,
        most: usize,
    ) -> Result<(Solution<T>, Vec<T>)> {
        let (penalty, noisy) = (penalty.cast::<U>(), viewed_as::<T, U>(noisy));
        // The margin covers the rounding by which the report's gap may differ.
        let (tol, norm) = (0.995 * self.tol, self.parts.omega_norm);
        let mut solver = Denoising::new(
            (omega, norm),
            &penalty,
            (&noisy, constant),
            guess.map(cast),
            tol,
        );
        let mut run = Run::idle(Status::IterationLimit);
        self.go_on(&mut solver, most, &mut run)?;
        let (x, u, force) = solver.finish();
        let dual = if self.may_go_on(run) {
            converted(u)
        } else {
            Vec::new()
        };
        let solution = Solution {
            x: converted(x),
            force: Some(converted(force)),
            run,
            method: "accelerated_primal_dual",
            smoothing: None,
        };
        Ok((solution, dual))
    }
}
