//! Orthonormal bases, by name.

use super::{Dct, Identity, Operator, Wavelet, wavelet};
use crate::error::ensure;
use crate::linalg::{random, vector};
use crate::{Result, Scalar};

/// The map from signals of this shape to their coefficients in `"identity"`, `"dct"`, or a
/// [`Wavelet`] such as `"db4"`. Its adjoint is its inverse.
///
/// ```
/// let dct = cosparse::operator::basis::<f32>("dct", &[30, 40])?;
/// assert!(dct.has_orthonormal_columns());
/// # Ok::<(), cosparse::Error>(())
/// ```
pub fn basis<T: Scalar>(name: &str, shape: &[usize]) -> Result<Box<dyn Operator<T>>> {
    Ok(match name {
        "identity" => Box::new(Identity::new(shape)?),
        "dct" => Box::new(Dct::new(shape)?),
        _ => {
            ensure!(
                wavelet::taps(name).is_ok(),
                "unknown basis {name:?}: choose from identity, dct, {}",
                wavelet::NAMES
            );
            Box::new(Wavelet::new(shape, name, None)?)
        }
    })
}

/// Refuses an operator `B` unless `BᴴB = I`, as tested on a random vector.
pub(crate) fn check_basis<T: Scalar>(basis: &dyn Operator<T>) -> Result<()> {
    basis.check()?;
    if basis.has_orthonormal_columns() {
        return Ok(());
    }
    let probe = random::gaussian::<T>(&mut random::generator(0), basis.cols());
    let (mut coefficients, mut back) = (vec![T::zero(); basis.rows()], probe.clone());
    basis.apply(&probe, &mut coefficients)?;
    basis.adjoint(&coefficients, &mut back)?;
    let error = vector::distance(&back, &probe) / vector::norm(&probe);
    ensure!(
        error < 1e-4,
        "the basis must be orthonormal, with B^H B = I, but is off by a relative {error:.1e}"
    );
    Ok(())
}
