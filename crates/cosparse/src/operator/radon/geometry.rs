//! Where the rays of a scan run.

use std::f64::consts::TAU;

use crate::Result;
use crate::error::ensure;
use crate::linalg::vector::ensure_finite;

/// The source must be this many times the width of the image and of the detector away. It then lies
/// outside the image, and no ray runs nearly along the lines that its view sweeps.
const LEAST_DISTANCE: f64 = 0.75;
/// Angles that span more turns than this are taken to be in degrees by mistake.
const MOST_TURNS: f64 = 5.0;

/// A scan's views and its flat detector. Lengths are in detector widths.
///
/// A pixel is as wide as a detector's ray is at the rotation axis.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Geometry<'a> {
    /// The angle of each view, in radians.
    pub angles: &'a [f64],
    /// The detectors in a view.
    pub detectors: usize,
    /// The detector that sees the rotation axis, counting from 0. By default the middle.
    pub center: Option<f64>,
    /// For a fan beam, the distance from the source to the detector. At the angle 0 the source is
    /// below the image.
    pub source_distance: Option<f64>,
}

/// One view, as seen from the lines that it sweeps.
///
/// A point is `u` along a line and `v` across them, both from the axis. A ray is named by the `u`
/// at which it crosses `v = 0`.
#[derive(Clone, Debug)]
pub(super) struct View {
    pub by_columns: bool,
    pub detectors: usize,
    pub center: f64,
    /// How fast the middle of the detector is left, with `u`.
    pub gain: f64,
    /// `du/dv` along the ray through the axis.
    pub slope: f64,
    /// How fast the distance from the source grows with `u`, relative to that of the axis.
    pub recession: f64,
    /// How fast the gaps between rays grow with `v`.
    pub divergence: f64,
}

impl<'a> Geometry<'a> {
    /// Parallel rays, and the axis in the middle.
    pub fn parallel(angles: &'a [f64], detectors: usize) -> Self {
        Self {
            angles,
            detectors,
            center: None,
            source_distance: None,
        }
    }

    /// The detector that sees the axis.
    pub(crate) fn axis(&self) -> f64 {
        self.center.unwrap_or((self.detectors as f64 - 1.0) / 2.0)
    }

    /// The distances from the axis to both ends of the detector.
    pub(crate) fn spans(&self) -> [f64; 2] {
        [self.axis() + 0.5, self.detectors as f64 - 0.5 - self.axis()]
    }

    /// The widest image that the source stays clear of.
    pub(crate) fn widest_image(&self) -> f64 {
        self.source_distance.unwrap_or(f64::INFINITY) / LEAST_DISTANCE
    }

    pub(crate) fn check(&self, image: [usize; 2]) -> Result<()> {
        ensure_finite("angles", self.angles, &[self.angles.len()])?;
        let span = |pick: fn(f64, f64) -> f64| self.angles.iter().copied().fold(f64::NAN, pick);
        let (least, most) = (span(f64::min), span(f64::max));
        ensure!(
            most - least <= MOST_TURNS * TAU,
            "angles must be in radians, but run from {least} to {most}: convert them from degrees, \
             or if they are radians, reduce them modulo 2 pi"
        );
        ensure!(
            self.axis().abs() < 1e9,
            "center must be the number of a detector, but is {}",
            self.axis()
        );
        let [before, after] = self.spans();
        let width = (2.0 * before.max(after)).max(image[0].max(image[1]) as f64);
        if let Some(distance) = self.source_distance {
            ensure!(
                distance.is_finite() && self.widest_image() >= width,
                "source_distance must be finite and at least {}, but is {distance}: it is the distance \
                 from the source to the detector, divided by the width of one detector",
                LEAST_DISTANCE * width
            );
        }
        Ok(())
    }

    pub(super) fn views(&self, image: [usize; 2]) -> Result<Vec<View>> {
        self.check(image)?;
        let curvature = self.source_distance.map_or(0.0, f64::recip);
        let view = |angle: &f64| {
            let (sin, cos) = angle.sin_cos();
            let by_columns = sin.abs() > cos.abs();
            // The direction of the rays is `(along, across)`.
            let [gain, along, across] = match by_columns {
                true => [-sin, -cos, -sin],
                false => [cos, -sin, -cos],
            };
            View {
                by_columns,
                detectors: self.detectors,
                center: self.axis(),
                gain,
                slope: along / across,
                recession: curvature * along,
                divergence: curvature / across,
            }
        };
        Ok(self.angles.iter().map(view).collect())
    }
}

impl View {
    /// The rays between the detectors, and at both ends.
    #[inline(always)]
    pub fn edges(&self) -> Vec<f64> {
        let mut rays = vec![0.0; self.detectors + 1];
        for (edge, ray) in rays.iter_mut().enumerate() {
            let offset = edge as f64 - 0.5 - self.center;
            *ray = offset / (self.gain - offset * self.recession);
        }
        rays
    }

    /// The length, from one line to the next, of the ray midway between two edges.
    #[inline(always)]
    pub fn length(&self, edges: &[f64]) -> f64 {
        let slope = self.slope + 0.5 * (edges[0] + edges[1]) * self.divergence;
        (1.0 + slope * slope).sqrt()
    }

    /// `[scale, shift]`, such that a ray crosses this one of `count` lines at `scale ray + shift`.
    #[inline(always)]
    pub fn crossing(&self, line: usize, count: usize) -> [f64; 2] {
        let v = line as f64 - (count - 1) as f64 / 2.0;
        [1.0 + v * self.divergence, v * self.slope]
    }
}
