//! The taper and the power spectrum that the noise's learners share.

use std::f64::consts::PI;

use crate::c64;
use crate::operator::kernel::Direction;
use crate::operator::kernel::fft::GridFft;

/// Hann's taper ties this many neighbouring frequencies together, along each axis.
pub const TAPERED: f64 = 35.0 / 18.0;

/// Hann's taper, at one of `len` samples.
pub fn hann(i: usize, len: usize) -> f64 {
    (PI * (i as f64 + 0.5) / len as f64).sin().powi(2)
}

/// The power at each frequency.
pub fn powers(values: impl Iterator<Item = f64>, fft: &GridFft<f64>) -> Vec<f64> {
    let mut spectrum: Vec<c64> = values.map(c64::from).collect();
    fft.transform(&mut spectrum, Direction::Forward);
    spectrum.iter().map(c64::norm_sqr).collect()
}
