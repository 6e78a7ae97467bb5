//! Solves `M x = b` for a Hermitian `M` that is not negative, by preconditioned conjugate gradients.
//!
//! Hestenes and Stiefel, "Methods of conjugate gradients for solving linear systems", 1952. Only
//! real inner products are taken, so `M` need only be linear over the reals.

use super::Scalar;
use super::vector::{add_scaled, real_dot, scale};
use crate::Result;

/// `out = M x`. An error ends the solve, which is how a map cancels it.
pub type Map<'a, T> = &'a mut dyn FnMut(&[T], &mut [T]) -> Result<()>;

/// Improves `x` until its residual has shrunk by `tol`, and says whether `limit` steps sufficed.
///
/// The preconditioner approximates `M⁻¹` up to a factor, and sets the norm of the residual.
pub fn solve<'a, T: Scalar>(
    map: Map<'a, T>,
    preconditioner: Option<Map<'a, T>>,
    b: &[T],
    x: &mut [T],
    tol: f64,
    limit: usize,
) -> Result<bool> {
    let mut residual = vec![T::zero(); b.len()];
    if x.iter().any(|&x| x != T::zero()) {
        map(x, &mut residual)?;
    }
    (residual.iter_mut().zip(b)).for_each(|(r, &b)| *r = b - *r);
    let mut state = ConjugateGradients::new(map, preconditioner, residual)?;
    let goal = tol * tol * state.residual_energy();
    for _ in 0..limit {
        if state.residual_energy() <= goal || state.step(x)?.is_none() {
            break;
        }
    }
    Ok(state.residual_energy() <= goal)
}

/// The iteration, for callers with their own rule for stopping. A step allocates nothing.
pub struct ConjugateGradients<'a, T> {
    map: Map<'a, T>,
    preconditioner: Option<Map<'a, T>>,
    residual: Vec<T>,
    direction: Vec<T>,
    image: Vec<T>,
    energy: f64,
}

impl<'a, T: Scalar> ConjugateGradients<'a, T> {
    /// Starts from an `x` whose residual is `b - M x`.
    pub fn new(
        map: Map<'a, T>,
        preconditioner: Option<Map<'a, T>>,
        residual: Vec<T>,
    ) -> Result<Self> {
        let mut state = Self {
            map,
            preconditioner,
            direction: vec![T::zero(); residual.len()],
            image: vec![T::zero(); residual.len()],
            residual,
            energy: f64::INFINITY,
        };
        state.turn()?;
        Ok(state)
    }

    /// `r = b - M x`, by recurrence.
    pub fn residual(&self) -> &[T] {
        &self.residual
    }

    /// `rᴴ P r`, for the preconditioner `P`.
    pub fn residual_energy(&self) -> f64 {
        self.energy
    }

    /// Moves `x`, and returns the fall in its error `eᴴ M e`; nothing if no step can lower that.
    pub fn step(&mut self, x: &mut [T]) -> Result<Option<f64>> {
        (self.map)(&self.direction, &mut self.image)?;
        let length = self.energy / real_dot(&self.direction, &self.image);
        if !(T::of(length).finite() && length > 0.0) {
            return Ok(None);
        }
        add_scaled(x, T::of(length), &self.direction);
        add_scaled(&mut self.residual, T::of(-length), &self.image);
        let fall = length * self.energy;
        self.turn()?;
        Ok(Some(fall))
    }

    /// Makes the next direction from the residual, conjugate to those before.
    fn turn(&mut self) -> Result<()> {
        let preconditioned = match &mut self.preconditioner {
            Some(precondition) => {
                precondition(&self.residual, &mut self.image)?;
                &self.image
            }
            None => &self.residual,
        };
        let energy = real_dot(&self.residual, preconditioned);
        scale(&mut self.direction, energy / self.energy);
        add_scaled(&mut self.direction, T::one(), preconditioned);
        self.energy = energy;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::linalg::random::{gaussian, generator};
    use crate::linalg::vector::distance;
    use crate::{Error, c64};

    /// `diag(1, 2, …) + v vᴴ`, by a direct sum.
    fn product(v: &[c64], x: &[c64], out: &mut [c64]) -> Result<()> {
        let along: c64 = v.iter().zip(x).map(|(v, x)| v.conj() * x).sum();
        (0..x.len()).for_each(|i| out[i] = x[i] * (i + 1) as f64 + v[i] * along);
        Ok(())
    }

    fn system() -> [Vec<c64>; 3] {
        let [v, truth] = [0, 1].map(|seed| gaussian(&mut generator(seed), 40));
        let mut b = truth.clone();
        product(&v, &truth, &mut b).unwrap();
        [v, truth, b]
    }

    #[test]
    fn it_solves_from_any_start() {
        let [v, truth, b] = system();
        for mut x in [vec![c64::ZERO; 40], v.clone()] {
            let map = &mut |x: &[c64], out: &mut [c64]| product(&v, x, out);
            assert!(!solve(map, None, &b, &mut x, 1e-13, 3).unwrap());
            assert!(solve(map, None, &b, &mut x, 1e-13, 80).unwrap());
            assert!(distance(&x, &truth) < 1e-10);
        }
    }

    #[test]
    fn two_eigenvalues_after_preconditioning_take_two_steps() {
        let [v, truth, b] = system();
        let jacobi = &mut |r: &[c64], out: &mut [c64]| {
            (0..r.len()).for_each(|i| out[i] = r[i] / (i + 1) as f64);
            Ok(())
        };
        let map = &mut |x: &[c64], out: &mut [c64]| product(&v, x, out);
        let mut x = vec![c64::ZERO; 40];
        assert!(solve(map, Some(jacobi), &b, &mut x, 1e-12, 2).unwrap());
        assert!(distance(&x, &truth) < 1e-10);
    }

    #[test]
    fn a_zero_map_or_side_leaves_x_alone() {
        let zero = &mut |_: &[f32], out: &mut [f32]| {
            out.fill(0.0);
            Ok(())
        };
        let mut x = [0.0; 3];
        assert!(solve(zero, None, &[0.0; 3], &mut x, 1e-6, 9).unwrap());
        assert!(!solve(zero, None, &[1.0; 3], &mut x, 1e-6, 9).unwrap());
        assert_eq!(x, [0.0; 3]);
    }

    #[test]
    fn the_map_can_cancel() {
        let cancel = &mut |_: &[f32], _: &mut [f32]| Err(Error::Cancelled);
        assert!(solve(cancel, None, &[1.0], &mut [0.0], 1e-6, 9).is_err());
    }
}
