//! Convex penalties, one a file.
//!
//! The primal-dual solver of `solver::splitting` takes any [`Penalty`]. The solvers of `solver::l1`
//! are fast paths for [`L1Norm`], and the denoisers of `solver::splitting` for [`GroupNorm`].

mod elastic;
mod group;
mod groups;
pub mod l1;

pub use elastic::ElasticGroups;
pub use group::{Analysed, GroupNorm};
pub use groups::Groups;
pub use l1::L1Norm;

use crate::Scalar;
use crate::linalg::vector::{add_scaled, scale};

/// A convex function `g` that is least at zero, with its conjugate `g*`.
///
/// Both proximal maps take the gradient step that comes before them too, in the same pass.
pub trait Penalty<T: Scalar>: Sync {
    /// `g(x)`.
    fn value(&self, x: &[T]) -> f64;

    /// `out = argmin step · g(v) + ½|v - (x + step · direction)|²`.
    fn prox(&self, step: f64, x: &[T], direction: &[T], out: &mut [T]);

    /// `g*(u)`, for a `u` at which it is finite, as [`prox_conjugate`](Self::prox_conjugate) leaves
    /// it. For a norm that is zero.
    fn conjugate(&self, u: &[T]) -> f64;

    /// `z = argmin step · g*(v) + ½|v - (u + step · z)|²`; by default from Moreau's identity.
    fn prox_conjugate(&self, step: f64, u: &[T], z: &mut [T]) {
        let mut primal = vec![T::zero(); z.len()];
        self.prox(step.recip(), z, u, &mut primal);
        add_scaled(z, -T::one(), &primal);
        scale(z, step);
        add_scaled(z, T::one(), u);
    }

    /// What a solver sets its first steps and its tolerances by.
    fn profile(&self) -> Profile;
}

/// The rough shape of a penalty.
#[derive(Clone, Copy, Debug)]
pub struct Profile {
    /// The number of terms that it sums.
    pub terms: usize,
    /// The typical slope of one.
    pub slope: f64,
    /// Whether its terms are curved away from zero, as the length of a vector is.
    pub is_curved: bool,
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::c64;
    use crate::linalg::random::{gaussian, generator};
    use crate::linalg::vector::{distance, real_dot};
    use crate::operator::Gradient;

    /// Holds a penalty's maps to their definitions, given only its value.
    fn check<T: Scalar>(penalty: &dyn Penalty<T>, len: usize) {
        let draw = |seed| gaussian::<T>(&mut generator(seed), len);
        let (x, direction, step) = (draw(0), draw(1), 0.7);
        let (mut point, mut target) = (draw(2), x.clone());
        add_scaled(&mut target, T::of(step), &direction);
        penalty.prox(step, &x, &direction, &mut point);
        let cost = |v: &[T]| step * penalty.value(v) + 0.5 * distance(v, &target).powi(2);
        for seed in 3..40 {
            // Between two images of the map, a rival meets any constraint.
            let mut rival = draw(seed);
            penalty.prox(step, &draw(seed), &direction, &mut rival);
            scale(&mut rival, 1e-3);
            add_scaled(&mut rival, T::of(1.0 - 1e-3), &point);
            assert!(cost(&point) <= cost(&rival));
        }
        // Moreau's identity, and Fenchel and Young's equality at the pair that it gives.
        let mut dual = x.clone();
        penalty.prox_conjugate(step.recip(), &direction, &mut dual);
        let gap = penalty.value(&point) + penalty.conjugate(&dual) - real_dot(&point, &dual);
        add_scaled(&mut point, T::of(step), &dual);
        assert!(gap.abs() < 1e-12 && distance(&point, &target) < 1e-12);
    }

    #[test]
    fn the_l1_norm_meets_the_definitions() {
        let weights: Vec<f64> = (0..37).map(|j| 0.5 * (j % 4) as f64).collect();
        let norm = |nonnegative| L1Norm {
            weights: weights.clone(),
            nonnegative,
            elastic: None,
        };
        check::<f64>(&norm(false), 37);
        check::<f64>(&norm(true), 37);
        check::<c64>(&norm(false), 37);
        let labels: Vec<i64> = (0..37).map(|j| 7 - j % 12).collect();
        let grouped = |nonnegative| norm(nonnegative).grouped(Groups::new(37, Some(&labels)), 0.0);
        check::<f64>(&grouped(true), 37);
        check::<c64>(&grouped(false), 37);
    }

    #[test]
    fn the_group_norm_meets_the_definitions() {
        let omega = Gradient::new(&[4, 5]).unwrap();
        let weights: Vec<f64> = (0..40).map(|j| 0.5 * (j % 5) as f64).collect();
        for isotropic in [false, true] {
            check(
                &GroupNorm::<c64>::new(&omega, isotropic, Some(&weights)).unwrap(),
                40,
            );
        }
    }

    #[test]
    fn values_are_direct_sums() {
        let z = [3.0, 0.0, -5.0, 1.0, 4.0, -2.0, 12.0, 0.0];
        let weights = [1.0, 2.0, 0.5, 0.0].repeat(2);
        let omega = Gradient::new(&[2, 2]).unwrap();
        let group = GroupNorm::<f64>::new(&omega, true, Some(&weights)).unwrap();
        assert_eq!(group.value(&z), 5.0 + 2.0 * 2.0 + 0.5 * 13.0);
        let norm = L1Norm {
            weights,
            nonnegative: false,
            elastic: None,
        };
        assert_eq!((norm.value(&z), norm.dual_norm(&z)), (19.5, 24.0));
    }
}
