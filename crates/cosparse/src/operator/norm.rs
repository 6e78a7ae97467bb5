//! The largest singular value of an operator, by bidiagonalisation.
//!
//! Source: Golub and Kahan, "Calculating the singular values and pseudo-inverse of a matrix", 1965.

use super::Operator;
use crate::error::ensure;
use crate::linalg::random;
use crate::linalg::vector::{add_scaled, norm, scale};
use crate::{Result, Scalar};

/// From a random start, this many steps fall short by more than [`MARGIN`] only by rare chance.
const STEPS: usize = 24;
const MARGIN: f64 = 1.02;

/// An upper bound on `|A|₂`: the operator's own, or else an estimate from below with 2% added.
pub fn spectral_norm<T: Scalar>(a: &dyn Operator<T>) -> Result<f64> {
    if let Some(bound) = a.norm_bound() {
        return Ok(bound);
    }
    let mut current = random::gaussian::<T>(&mut random::generator(0), a.cols());
    let mut length = norm(&current);
    let mut previous = vec![T::zero(); a.rows()];
    let (mut next, mut couplings) = (Vec::new(), Vec::<f64>::new());
    for step in 0..2 * STEPS {
        scale(&mut current, 1.0 / length);
        next.resize(previous.len(), T::zero());
        match step % 2 {
            0 => a.apply(&current, &mut next)?,
            _ => a.adjoint(&current, &mut next)?,
        }
        add_scaled(&mut next, T::of(-length), &previous);
        length = norm(&next);
        ensure!(length.is_finite(), "the operator returned NaN or infinity");
        couplings.push(length);
        if length <= 100.0 * T::PRECISION * couplings[0] {
            break;
        }
        (previous, current, next) = (current, next, previous);
    }
    Ok(MARGIN * largest_eigenvalue(&couplings))
}

/// Bisects for the top of a symmetric tridiagonal matrix's spectrum. Its diagonal is zero.
fn largest_eigenvalue(couplings: &[f64]) -> f64 {
    let mut low = couplings.iter().copied().fold(0.0, f64::max);
    let mut high = 2.0 * low;
    for _ in 0..20 {
        let middle = low.midpoint(high);
        let next_pivot =
            |pivot: f64, &b: &f64| Some(middle - b * (b / pivot)).filter(|&next| next > 0.0);
        match couplings.iter().try_fold(middle, next_pivot) {
            Some(_) => high = middle,
            None => low = middle,
        }
    }
    high
}
