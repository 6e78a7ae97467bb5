//! The case `Aᴴ A = I`: an exact method for a line, and else the accelerated one, whose steps are
//! the cheapest.

use std::any::Any;

use super::plan::Parts;
use super::rounds::{Rounds, Solution};
use crate::linalg::vector::{cast, real_dot};
use crate::solver::Run;
use crate::solver::splitting::{Denoising, Penalty, blend, denoise_chain};
use crate::{Operator, Result, Scalar, Status, c32};

/// After this many accelerated steps, the general method is likely to finish sooner.
const MOST_ACCELERATED_STEPS: usize = 400;
/// Past this many unknowns, the general method's memory matters more than its speed.
const MOST_HANDED_OVER: usize = 1 << 22;
/// The least tolerance, and `lam` relative to a typical entry, that single precision serves.
const LEAST_SINGLE_TOL: f64 = 1e-4;
const LEAST_SINGLE_RADIUS: f64 = 1e-3;

impl<T: Scalar> Rounds<'_, T> {
    /// Denoises `Aᴴ y`. If that leaves work, it returns its dual point too.
    pub(super) fn denoise(
        &self,
        mut penalty: Penalty<T>,
        guess: Option<Vec<T>>,
        room: &mut [T],
    ) -> Result<(Solution<T>, Vec<T>)> {
        let Parts {
            a,
            omega,
            omega_norm,
            y,
            ..
        } = self.parts;
        let (mut noisy, mut constant) = (vec![T::zero(); a.cols()], 0.0);
        a.adjoint(y, &mut noisy)?;
        if !a.has_orthonormal_rows() {
            let mut unreached = vec![T::zero(); y.len()];
            a.apply(&noisy, &mut unreached)?;
            blend(&mut unreached, -1.0, [(1.0, y)]);
            constant = 0.5 * real_dot(&unreached, &unreached);
        }
        penalty.scale /= omega_norm;
        let guess = guess.as_deref().filter(|_| penalty.scale > 0.0);
        let is_felt = penalty.typical_radius() * (noisy.len() as f64).sqrt() > LEAST_SINGLE_RADIUS;
        let is_chain = omega.as_gradient().is_some() && omega.input_shape().len() == 1;
        if is_chain
            && is_felt
            && !T::IS_COMPLEX
            && let Some((x, force)) = denoise_chain(&noisy, &penalty, self.monitor)
        {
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
        // A loose tolerance needs no more than single precision, which is twice as fast. The
        // report measures the gap again in the caller's.
        let is_loose = self.tol >= LEAST_SINGLE_TOL && is_felt && noisy.len() <= MOST_HANDED_OVER;
        let data = (noisy, constant);
        match omega.as_gradient().filter(|_| is_loose) {
            Some(gradient) if T::IS_COMPLEX => {
                self.accelerate::<c32>(gradient, &penalty, data, guess, room)
            }
            Some(gradient) => self.accelerate::<f32>(gradient, &penalty, data, guess, room),
            None => self.accelerate::<T>(omega, &penalty, data, guess, room),
        }
    }

    /// [`Rounds::denoise`], in the scalar type `U`, which is no wider than `T`.
    fn accelerate<U: Scalar>(
        &self,
        omega: &dyn Operator<U>,
        penalty: &Penalty<T>,
        (noisy, constant): (Vec<T>, f64),
        guess: Option<&[T]>,
        room: &mut [T],
    ) -> Result<(Solution<T>, Vec<T>)> {
        let (penalty, noisy) = (penalty.cast::<U>(), convert::<T, U>(noisy));
        let start = guess.map_or_else(|| noisy.clone(), cast);
        let room = &mut bytemuck::cast_slice_mut(room)[..omega.rows()];
        // The margin covers the rounding by which the report's gap may differ.
        let (tol, norm) = (0.995 * self.tol, self.parts.omega_norm);
        let mut solver = Denoising::new(
            (omega, norm),
            &penalty,
            (&noisy, constant),
            start,
            tol,
            room,
        );
        let most = if noisy.len() > MOST_HANDED_OVER {
            self.limit
        } else {
            MOST_ACCELERATED_STEPS
        };
        let mut run = Run {
            status: Status::IterationLimit,
            iterations: 0,
        };
        self.go_on(&mut solver, most, &mut run)?;
        let (x, u, force) = solver.finish();
        let dual = if self.may_go_on(run) {
            convert(u)
        } else {
            Vec::new()
        };
        let (force, method) = (Some(convert(force)), "accelerated_primal_dual");
        Ok((
            Solution {
                x: convert(x),
                force,
                run,
                method,
                smoothing: None,
            },
            dual,
        ))
    }
}

/// The values as another scalar type, without a copy if it is the same.
fn convert<T: Scalar, U: Scalar>(values: Vec<T>) -> Vec<U> {
    let mut held = Some(values);
    let same = (&mut held as &mut dyn Any).downcast_mut::<Option<Vec<U>>>();
    same.and_then(Option::take)
        .unwrap_or_else(|| cast(&held.unwrap_or_default()))
}
