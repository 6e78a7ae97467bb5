//! Weighs each view's frequencies so that the projector is nearly a projection.
//!
//! Low frequencies are in every view, and so count many times over. A ramp evens that out (Ramani
//! and Fessler, "A splitting-based iterative algorithm for accelerated statistical X-ray CT
//! reconstruction", 2012), and a few conjugate gradients then suffice. It also suits real scans,
//! whose errors neighbouring detectors share.

use std::f64::consts::PI;

use super::sinogram::Sinogram;
use crate::linalg::vector::cast;
use crate::operator::{Dct, Diagonal, Geometry, Product, Radon};
use crate::{Operator, Result};

/// The share of its weight that the highest frequency loses. Edges are sharper than pixels, so they
/// alias there; this gains 0.3 dB on average over real and simulated scans, and 0.85 loses it again.
const ROLL_OFF: f64 = 0.6;

/// The directions that the views span, which is all but their widest gap.
pub fn coverage(angles: &[f64]) -> f64 {
    let mut folded = Vec::from_iter(angles.iter().map(|angle| angle.rem_euclid(PI)));
    folded.sort_by(f64::total_cmp);
    folded.push(folded[0] + PI);
    let gaps = folded.windows(2).map(|pair| pair[1] - pair[0]);
    (PI - gaps.fold(0.0, f64::max)).max(0.0)
}

/// The weighted projector of a square image, and the views weighted alike.
pub fn weighted(
    sinogram: &Sinogram,
    geometry: &Geometry,
    side: usize,
) -> Result<(Product<'static, f32>, Vec<f32>)> {
    let shape @ [views, detectors] = [geometry.angles.len(), sinogram.detectors];
    let (step, len) = (
        coverage(geometry.angles) / (views - 1).max(1) as f64,
        side as f64,
    );
    let gain = |index: usize| {
        let frequency = index as f64 / (2 * detectors) as f64;
        // A frequency's eigenvalue is a ray's length, for each view that it cannot be told from.
        let alike = (frequency.hypot(len.recip()) * step * len).recip();
        let eigenvalue = len * alike.hypot(1.0).min(views as f64);
        ((1.0 - ROLL_OFF * (PI * frequency).sin().powi(2)) / eigenvalue).sqrt() as f32
    };
    let gains = Vec::from_iter((0..detectors).map(gain)).repeat(views);
    let mut filter = Product::new(Diagonal::new(&shape, gains)?, Dct::of_lines(&shape)?)?;
    if let Some(weights) = &sinogram.weights {
        filter = Product::new(filter, Diagonal::new(&shape, weights.clone())?)?;
    }
    let mut data = vec![0.0; sinogram.values.len()];
    filter.apply(&cast(&sinogram.values), &mut data)?;
    Ok((
        Product::new(filter, Radon::new(&[side; 2], geometry)?)?,
        data,
    ))
}
