//! A few steps of preconditioned conjugate gradients, for the loop's fits to the data.

use crate::Result;
use crate::linalg::vector::{add_scaled, real_dot, scale};

/// A symmetric map that is not negative.
pub(super) type Map<'a> = &'a dyn Fn(&[f32]) -> Result<Vec<f32>>;

/// Solves `map(x) = residual` from zero, until the residual has shrunk by `tol` or for `limit` steps.
pub(super) fn solve(
    map: Map,
    preconditioner: Map,
    mut residual: Vec<f32>,
    tol: f64,
    limit: usize,
) -> Result<Vec<f32>> {
    let mut x = vec![0.0; residual.len()];
    let mut direction = preconditioner(&residual)?;
    let mut energy = real_dot(&residual, &direction);
    let goal = tol * tol * energy;
    for _ in 0..limit {
        if energy <= goal {
            break;
        }
        let image = map(&direction)?;
        let step = (energy / real_dot(&direction, &image)) as f32;
        if !(step.is_finite() && step > 0.0) {
            break;
        }
        add_scaled(&mut x, step, &direction);
        add_scaled(&mut residual, -step, &image);
        let preconditioned = preconditioner(&residual)?;
        let next = real_dot(&residual, &preconditioned);
        scale(&mut direction, next / energy);
        add_scaled(&mut direction, 1.0, &preconditioned);
        energy = next;
    }
    Ok(x)
}
