//! Each detector's own offset, which is the same in every view and so draws a ring.
//!
//! The object's fine detail moves from view to view, so the median over the views of a second
//! difference is that of the offsets. They follow by regularised least squares (after Titarenko,
//! Withers and Yagola, "An analytical formula for ring artefact suppression in X-ray tomography",
//! 2010), here with each median's standard error, and a heavy-tailed prior for bad detectors.

use super::sinogram::{MEDIAN_MAGNITUDE, Sinogram, bend, median};
use crate::linalg::conjugate_gradients;

/// The variance of a median, over that of a mean.
const MEDIAN_VARIANCE: f64 = std::f64::consts::FRAC_PI_2;
/// The object's own steady curvature, as a share of a typical offset. It leaves alone what is
/// wider than about 12 detectors.
const CURVATURE: f64 = 0.25;
/// The degrees of freedom of the offsets' Student-t prior, and the rounds that reweight it.
const FREEDOM: f64 = 3.0;
const ROUNDS: usize = 3;
/// A median is outsized beyond so many times a typical one's deviation.
const OUTSIZED: f64 = 4.0;

/// It spares the edges that are concentric with the axis.
pub fn remove(sinogram: &mut Sinogram, center: f64) {
    let (views, detectors) = (sinogram.views().len() as f64, sinogram.detectors);
    let statistics = |at: usize| {
        let bends = || sinogram.views().map(|view| bend(&view[at..]));
        let middle = median(bends());
        let std = median(bends().map(|bend| (bend - middle).abs())) / MEDIAN_MAGNITUDE;
        (middle, MEDIAN_VARIANCE * std * std / views)
    };
    let (medians, errors): (Vec<f64>, Vec<f64>) =
        (0..detectors.saturating_sub(2)).map(statistics).unzip();
    let spread = median(medians.iter().map(|middle| middle.abs())) / MEDIAN_MAGNITUDE;
    let error = median(errors.iter().copied());
    // A lone bad detector may be the only offset, so the prior is never narrower than the errors.
    let variance = (spread * spread - error).max(error) / 6.0;
    if variance < f64::EPSILON {
        return;
    }
    let mut weights = Vec::from_iter(
        errors
            .iter()
            .map(|e| 1.0 / (e / variance + CURVATURE.powi(2))),
    );
    for at in concentric(&medians, OUTSIZED * spread, center) {
        weights[at] = 0.0;
    }
    let mut offsets = vec![0.0; detectors];
    for _ in 0..ROUNDS {
        let precision = |offset: &f64| (FREEDOM + 1.0) / (FREEDOM + offset * offset / variance);
        let precisions = Vec::from_iter(offsets.iter().map(precision));
        let mut side = vec![0.0; detectors];
        spread_bends(medians.iter().copied(), &weights, &mut side);
        let normal = &mut |x: &[f64], out: &mut [f64]| {
            (out.iter_mut().zip(x).zip(&precisions)).for_each(|((out, x), p)| *out = p * x);
            spread_bends(x.windows(3).map(bend), &weights, out);
            Ok(())
        };
        // The map cannot fail, and a solve that falls short only removes less.
        _ = conjugate_gradients::solve(normal, None, &side, &mut offsets, 1e-6, 1000);
    }
    for view in sinogram.values.chunks_mut(detectors) {
        (view.iter_mut().zip(&offsets)).for_each(|(value, offset)| *value -= offset);
    }
}

/// Adds the adjoint of weighted second differences.
fn spread_bends(bends: impl Iterator<Item = f64>, weights: &[f64], out: &mut [f64]) {
    for (at, (bend, weight)) in bends.zip(weights).enumerate() {
        for (out, tap) in out[at..].iter_mut().zip([1.0, -2.0, 1.0]) {
            *out += tap * weight * bend;
        }
    }
}

/// The second differences at an edge that is concentric with the axis, such as a vial's wall. That
/// stands still too, but unlike a bad detector it is seen on both sides of the axis.
fn concentric(medians: &[f64], outsized: f64, center: f64) -> Vec<usize> {
    let near = |at: usize| at.saturating_sub(1)..medians.len().min(at + 2);
    let is_edge = |&at: &usize| {
        // The second difference `at` is centred on the next detector.
        let mirror = (2.0 * center - 2.0 - at as f64).round();
        let is_alike = |other: usize| medians[other] * medians[at].signum() > outsized;
        medians[at].abs() > outsized && mirror >= 0.0 && near(mirror as usize).any(is_alike)
    };
    (0..medians.len()).filter(is_edge).flat_map(near).collect()
}
