//! Extrapolates a fixed-point iteration from its last few steps.
//!
//! Source: Anderson, "Iterative procedures for nonlinear integral equations", 1965; on coordinate
//! descent, Bertrand and Massias, "Anderson acceleration of coordinate descent", 2021.

use std::collections::VecDeque;

use crate::linalg::Mat;
use crate::linalg::factor::{cholesky, solve_lower, solve_lower_adjoint};
use crate::linalg::vector::{add_scaled, dot};

/// The steps that are remembered.
const DEPTH: usize = 8;
/// The share of itself that is added to the Gram matrix's diagonal, which bounds the coefficients.
const REGULARISATION: f64 = 1e-8;

struct Iterate {
    step: Vec<f64>,
    /// These two are less those of the next iterate, if there is one.
    point: Vec<f64>,
    image: Vec<f32>,
    /// The step's products with itself and with those before it, the latest first.
    products: Vec<f64>,
}

/// The latest iterate is the first.
#[derive(Default)]
pub struct Anderson(VecDeque<Iterate>);

impl Anderson {
    /// Remembers the `point` that a `step` has reached, and an `image` that is affine in it.
    pub fn push(&mut self, step: Vec<f64>, point: &[f64], image: &[f32]) {
        self.0.truncate(DEPTH - 1);
        if let Some(last) = self.0.front_mut() {
            add_scaled(&mut last.point, -1.0, point);
            add_scaled(&mut last.image, -1.0, image);
        }
        let steps = [&step]
            .into_iter()
            .chain(self.0.iter().map(|old| &old.step));
        let products = steps.map(|other| dot(other, &step)).collect();
        self.0.push_front(Iterate {
            step,
            point: point.to_vec(),
            image: image.to_vec(),
            products,
        });
    }

    /// The affine combination of the points, and of their images, whose steps cancel the best.
    pub fn extrapolate(&self) -> Option<(Vec<f64>, Vec<f32>)> {
        let count = self.0.len();
        let mut gram = Mat::from_fn(count, count, |i, j| match i == j {
            true => self.0[i].products[0] * (1.0 + REGULARISATION),
            false => self.0[i.min(j)].products[i.abs_diff(j)],
        });
        if count < 2 || !cholesky(gram.as_mut()) {
            return None;
        }
        let mut shares = Mat::from_fn(count, 1, |_, _| 1.0);
        solve_lower(gram.as_ref(), shares.as_mut());
        solve_lower_adjoint(gram.as_ref(), shares.as_mut());
        let (shares, latest) = (shares.col_as_slice(0), &self.0[0]);
        let total: f64 = shares.iter().sum();
        // Combining differences leaves what has not moved exactly as it is.
        let (mut point, mut image) = (latest.point.clone(), latest.image.clone());
        let mut older = 0.0;
        for (old, share) in self.0.iter().zip(shares).skip(1).rev() {
            older += share / total;
            add_scaled(&mut point, older, &old.point);
            add_scaled(&mut image, older as f32, &old.image);
        }
        Some((point, image))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_finds_the_limit_of_a_linear_iteration() {
        let (mut anderson, mut x) = (Anderson::default(), [0.0; 2]);
        for _ in 0..3 {
            let next = [0.9 * x[0] + 1.0, 0.5 * x[1] + 1.0];
            let step = vec![next[0] - x[0], next[1] - x[1]];
            anderson.push(step, &next, &[(next[0] + next[1]) as f32]);
            x = next;
        }
        let (limit, image) = anderson.extrapolate().unwrap();
        assert!((limit[0] - 10.0).abs() + (limit[1] - 2.0).abs() < 1e-3);
        assert!((image[0] - 12.0).abs() < 1e-3);
    }
}
