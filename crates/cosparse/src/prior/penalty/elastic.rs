//! The group norm `Σ w |x_g|₂`, to which the elastic net adds `½ ridge |x|²` wherever `w > 0`.
//!
//! Source: Zou and Hastie, "Regularization and variable selection via the elastic net", 2005.

use super::Groups;
use crate::Scalar;
use crate::linalg::vector::{largest, real_dot};

/// What turns an [`L1Norm`](super::L1Norm) into these.
pub struct ElasticGroups {
    pub groups: Groups,
    /// One for each group.
    pub weights: Vec<f64>,
    pub ridge: f64,
}

impl ElasticGroups {
    /// The group norm.
    pub fn norm<T: Scalar>(&self, x: &[T]) -> f64 {
        real_dot(&self.groups.lengths(x, false), &self.weights)
    }

    /// Each group's correlation for its weight; infinite if it has none.
    pub fn ratios<T: Scalar>(&self, correlations: &[T], nonnegative: bool) -> Vec<f64> {
        let mut ratios = self.groups.lengths(correlations, nonnegative);
        for (ratio, &weight) in ratios.iter_mut().zip(&self.weights) {
            *ratio = if weight > 0.0 {
                *ratio / weight
            } else {
                f64::INFINITY
            };
        }
        ratios
    }

    /// The dual of the group norm, on the penalised groups.
    pub fn dual_norm<T: Scalar>(&self, correlations: &[T], nonnegative: bool) -> f64 {
        let ratios = self.ratios(correlations, nonnegative).into_iter();
        largest((ratios.zip(&self.weights)).map(|(r, &w)| if w > 0.0 { r } else { 0.0 }))
    }

    /// The ridge's part of the penalty.
    pub fn ridge_value<T: Scalar>(&self, x: &[T]) -> f64 {
        0.5 * self.ridge * self.excess(self.groups.lengths(x, false), 0.0)
    }

    /// The conjugate of `lam` times the norm plus the ridge's part, which must be there.
    pub fn conjugate<T: Scalar>(&self, correlations: &[T], nonnegative: bool, lam: f64) -> f64 {
        0.5 / self.ridge * self.excess(self.groups.lengths(correlations, nonnegative), lam)
    }

    /// The sum of the squares of what the penalised lengths have over `lam w`.
    fn excess(&self, mut lengths: Vec<f64>, lam: f64) -> f64 {
        for (length, &weight) in lengths.iter_mut().zip(&self.weights) {
            *length = (*length - lam * weight).max(0.0) * f64::from(weight > 0.0);
        }
        real_dot(&lengths, &lengths)
    }

    /// The proximal map of `step` times the penalty at `lam`. The signs must be allowed already.
    pub fn shrink<T: Scalar>(&self, x: &mut [T], step: f64, lam: f64) {
        let mut kept = self.groups.lengths(x, false);
        for (kept, &weight) in kept.iter_mut().zip(&self.weights) {
            *kept = match weight > 0.0 {
                true => (1.0 - step * lam * weight / *kept).max(0.0) / (1.0 + step * self.ridge),
                false => 1.0,
            };
        }
        for (j, x) in x.iter_mut().enumerate() {
            *x = x.scaled(Scalar::of(kept[self.groups.of(j)]));
        }
    }
}
