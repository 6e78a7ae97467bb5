//! The low frequencies of complex images, whose origin is entry `n / 2` of each axis.

use std::f64::consts::TAU;

use super::{Shape, point, size};
use crate::operator::Fourier;
use crate::{Operator, Result, c32};

/// The offset of a row-major position from the origin.
pub fn from_origin(shape: Shape, at: usize) -> [f64; 3] {
    let point = point(shape, at);
    [0, 1, 2].map(|axis| point[axis] as f64 - (shape[axis] / 2) as f64)
}

/// Takes images to a grid of another shape, through the frequencies of a centred box.
pub struct Resampling {
    from: Fourier<c32>,
    to: Fourier<c32>,
}

impl Resampling {
    pub fn new(from: Shape, band: Shape, to: Shape) -> Result<Self> {
        Ok(Self {
            from: Fourier::low_band(from, band)?,
            to: Fourier::low_band(to, band)?,
        })
    }

    pub fn apply(&self, image: &[c32]) -> Result<Vec<c32>> {
        let spectrum = <dyn Operator<c32>>::image(&self.from, image)?;
        Ok(<dyn Operator<c32>>::adjoint_image(&self.to, &spectrum)?.into_owned())
    }
}

/// Fades a box of frequencies toward its edges, so that its image does not ring.
pub fn taper(spectrum: &mut [c32], band: Shape) {
    for (at, value) in spectrum.iter_mut().enumerate() {
        let offsets = from_origin(band, at % size(band));
        let hann = |axis: usize| 0.5 + 0.5 * (TAU * offsets[axis] / (band[axis] + 1) as f64).cos();
        *value *= (0..3).map(hann).product::<f64>() as f32;
    }
}
