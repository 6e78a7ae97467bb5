//! Real edges are sharper than pixels, so the staircase that fits them best overshoots beside them.
//!
//! The fit undoes the blur of a pixel's width. Blurring by that again ends the ringing, and gains up
//! to 2.6 dB on exact line integrals of ellipses. An object that is made of pixels needs none of
//! it, and shows that by leaving its views' finest detail explained.

use crate::operator::{Boundary, Convolution};
use crate::{Operator, Result};

/// The variance of a pixel's box.
const PIXEL: f64 = 1.0 / 12.0;
/// Sharp, continuous objects leave at least this share of the views' roughness in the residual.
const ALIASED: f64 = 0.25;

/// A square image, blurred as the `unexplained` share of the roughness calls for.
pub fn remove(image: &[f32], side: usize, unexplained: f64) -> Result<Vec<f32>> {
    let variance = (PIXEL * (unexplained / ALIASED).powi(2).min(1.0)) as f32;
    let taps = [variance / 2.0, 1.0 - variance, variance / 2.0];
    let kernel = taps.map(|row| taps.map(|column| row * column));
    let blur = Convolution::new(
        &[side; 2],
        kernel.as_flattened(),
        &[3, 3],
        Boundary::Reflect,
    )?;
    let mut blurred = vec![0.0; image.len()];
    blur.apply(image, &mut blurred)?;
    blurred.iter_mut().for_each(|value| *value = value.max(0.0));
    Ok(blurred)
}
