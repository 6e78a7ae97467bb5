//! Orthonormal bases, by name.

use super::{Dct, Identity, Operator, Wavelet, wavelet};
use crate::error::ensure;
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
