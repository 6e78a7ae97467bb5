//! The decoders of Cevher's "Learning with compressible priors" (NIPS 2009).

mod lomax;
mod reweighted;
mod weighted_squares;

pub use lomax::lomax_map;
pub use reweighted::{Reweighting, reweighted};

use crate::linalg::vector::{add_scaled, norm};
use crate::{Operator, Result, Scalar};

/// `|y - A x|₂`.
pub(crate) fn residual_norm<T: Scalar>(a: &dyn Operator<T>, y: &[T], x: &[T]) -> Result<f64> {
    let mut residual = vec![T::zero(); y.len()];
    a.apply(x, &mut residual)?;
    add_scaled(&mut residual, -T::one(), y);
    Ok(norm(&residual))
}
