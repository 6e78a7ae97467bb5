//! Finds the detector that sees the rotation axis.
//!
//! Under parallel rays, the centre of mass of a whole object swings about the axis as a sinusoid
//! (Azevedo, Schneberk, Fitch and Martz, "Calculation of the rotational centers in computed
//! tomography sinograms", 1990). That holds for any few views on any arc. For a fan, or an object
//! that is cut off, each ray is instead compared with the same one taken from the other side.

use std::f64::consts::{PI, TAU};

use super::sinogram::{Sinogram, bend, ends, median, moments, peak, smoothed};
use super::truncation;
use crate::linalg::Mat;
use crate::linalg::factor::hermitian_eigen;
use crate::operator::Geometry;
use crate::runtime::{check, try_map};
use crate::{Error, Monitor, Result};

/// Air, whose errors would pull on the centre of mass, is below this share of a view's peak,
/// and so many detectors from anything that is not.
const AIR: (f64, usize) = (0.02, 3);
/// The middle of the detector is kept unless the evidence is so many standard errors against it.
const SIGNIFICANT: f64 = 3.0;
/// Views that leave the axis more open than this, relative to their own errors, do not fix it.
const MOST_AMPLIFICATION: f64 = 100.0;
/// Hardening and drift of the beam may move the centre of mass by so many detectors, or this share of all.
const SLACK: (f64, f64) = (0.75, 0.003);
/// The most views whose rays are compared with their opposites.
const COMPARED_VIEWS: usize = 32;
/// One detector in so many must have its opposite on the detector too.
const LEAST_OVERLAP: usize = 8;
/// Views are interpolated across gaps of up to so many typical ones.
const WIDEST_GAP: f64 = 3.0;
/// Rays that vary by less than this share of the whole, as air does, agree about no axis.
const FEATURELESS: f64 = 0.01;

pub fn find(sinogram: &Sinogram, geometry: &Geometry, monitor: &dyn Monitor) -> Result<f64> {
    let is_uniform = moments(&sinogram.values).1 == 0.0;
    let found = if is_uniform || sinogram.detectors < LEAST_OVERLAP {
        geometry.axis()
    } else if geometry.source_distance.is_none() && !truncation::is_marked(sinogram) {
        by_mass(sinogram, geometry).unwrap_or(geometry.axis())
    } else {
        by_opposites(sinogram, geometry, monitor)?
    };
    Ok(found.clamp(0.0, sinogram.detectors as f64 - 1.0))
}

/// Whether the views swing about another axis than the geometry's. On a half turn a slice can be
/// bent to fit those, so its residual does not tell.
pub fn is_contradicted(sinogram: &Sinogram, geometry: &Geometry) -> bool {
    let slack = SLACK.0.max(SLACK.1 * sinogram.detectors as f64);
    geometry.source_distance.is_none()
        && sinogram.detectors >= LEAST_OVERLAP
        && truncation::is_whole(sinogram)
        && by_mass(sinogram, geometry).is_some_and(|found| (found - geometry.axis()).abs() > slack)
}

fn centre_of_mass(view: &[f64], air: f64) -> Option<f64> {
    let least = air + AIR.0 * (peak(view) - air);
    let is_object = Vec::from_iter((0..view.len()).map(|at| smoothed(view, at) > least));
    let (mut mass, mut moment) = (0.0, 0.0);
    for (at, value) in view.iter().enumerate() {
        if is_object[at.saturating_sub(AIR.1)..view.len().min(at + AIR.1 + 1)].contains(&true) {
            (mass, moment) = (mass + (value - air), moment + at as f64 * (value - air));
        }
    }
    (mass > 0.0).then(|| moment / mass)
}

/// `None` if the views have nothing against the middle.
fn by_mass(sinogram: &Sinogram, geometry: &Geometry) -> Option<f64> {
    let air = median(sinogram.views().flat_map(ends));
    let point = |(view, angle): (&[f64], &f64)| {
        let offset = centre_of_mass(view, air)? - geometry.axis();
        Some(([1.0, angle.cos(), angle.sin()], offset))
    };
    let points = Vec::from_iter(sinogram.views().zip(geometry.angles).filter_map(point));
    let gram = Mat::<f64>::from_fn(3, 3, |i, j| points.iter().map(|(x, _)| x[i] * x[j]).sum());
    let (values, vectors) = hermitian_eigen(gram.as_ref())?;
    let inverse = |i: usize, j: usize| -> f64 {
        let term = |k: usize| vectors[(i, k)] * vectors[(j, k)] / values[k].max(1e-12);
        (0..3).map(term).sum()
    };
    let side = [0, 1, 2].map(|j| points.iter().map(|(x, offset)| x[j] * offset).sum::<f64>());
    let fit = [0, 1, 2].map(|i| (0..3).map(|j| inverse(i, j) * side[j]).sum::<f64>());
    let miss = |(x, offset): &([f64; 3], f64)| offset - (0..3).map(|i| fit[i] * x[i]).sum::<f64>();
    let squares: f64 = points.iter().map(|point| miss(point).powi(2)).sum();
    let error = (inverse(0, 0) * squares / points.len().saturating_sub(3).max(1) as f64).sqrt();
    (inverse(0, 0).sqrt() < MOST_AMPLIFICATION && fit[0].abs() > SIGNIFICANT * error)
        .then(|| geometry.axis() + fit[0])
}

/// The distinct angles of one turn in rising order, each with its view.
struct Circle {
    angles: Vec<(f64, usize)>,
    typical_gap: f64,
}

impl Circle {
    fn new(angles: &[f64]) -> Self {
        let mut angles = Vec::from_iter(angles.iter().map(|angle| angle.rem_euclid(TAU)).zip(0..));
        angles.sort_by(|a, b| a.0.total_cmp(&b.0));
        angles.dedup_by(|later, earlier| later.0 - earlier.0 < 1e-6);
        let typical_gap = median(angles.windows(2).map(|pair| pair[1].0 - pair[0].0));
        Self {
            angles,
            typical_gap,
        }
    }

    /// Two views, and the second's share in the view at this angle. A half turn lacks just one
    /// step to its opposite, so views are also extrapolated by that much.
    fn blend(&self, angle: f64) -> Option<([usize; 2], f64)> {
        let (count, angle) = (self.angles.len(), angle.rem_euclid(TAU));
        let after = self.angles.partition_point(|&(other, _)| other <= angle) + 2 * count;
        [after - 1, after - 2, after].into_iter().find_map(|first| {
            let [from, to] = [first, first + 1].map(|at| self.angles[at % count]);
            let gap = (to.0 - from.0).rem_euclid(TAU);
            let share = ((angle - from.0 + PI).rem_euclid(TAU) - PI) / gap;
            (gap <= WIDEST_GAP * self.typical_gap && (-1.01..=2.01).contains(&share))
                .then_some(([from.1, to.1], share))
        })
    }
}

fn by_opposites(sinogram: &Sinogram, geometry: &Geometry, monitor: &dyn Monitor) -> Result<f64> {
    let (circle, detectors) = (Circle::new(geometry.angles), sinogram.detectors);
    let distance = geometry.source_distance.unwrap_or(f64::INFINITY);
    // Offsets from the axis are in half detectors, counted from the most negative.
    let opposite = |view: usize, offset: usize| {
        let fan_angle = ((offset as f64 - detectors as f64) / 2.0 / distance).atan();
        circle.blend(geometry.angles[view] + PI - 2.0 * fan_angle)
    };
    let has_opposites =
        |view: &usize| (0..=4).any(|k| opposite(*view, k * detectors / 2).is_some());
    let views = Vec::from_iter((0..geometry.angles.len()).filter(has_opposites));
    let compared = (views.iter()).step_by(views.len().div_ceil(COMPARED_VIEWS).max(1));
    let blends = |view: usize| Vec::from_iter((0..=2 * detectors).map(|at| opposite(view, at)));
    let compared = Vec::from_iter(compared.map(|&view| (view, blends(view))));
    // Stripes and noise are sharper than the object, and must not decide.
    let smooth = |view| (0..detectors).map(move |at| smoothed(view, at));
    let smooth = Vec::from_iter(sinogram.views().flat_map(smooth));
    let (least, floor) = (detectors / LEAST_OVERLAP, FEATURELESS * moments(&smooth).1);
    let disagreement = |doubled: usize, monitor: &dyn Monitor| {
        check(monitor)?;
        let (mut sums, mut differences) = (Vec::new(), Vec::new());
        for (view, blends) in &compared {
            for at in (doubled + 1).saturating_sub(detectors)..detectors.min(doubled + 1) {
                if let Some((views, share)) = blends[2 * at + detectors - doubled] {
                    let [from, to] = views.map(|view| smooth[view * detectors + doubled - at]);
                    let (own, other) = (smooth[view * detectors + at], from + share * (to - from));
                    sums.push(own + other);
                    differences.push(own - other);
                }
            }
        }
        let ((bias, scatter), spread) = (moments(&differences), moments(&sums).1);
        let ratio = bias.hypot(scatter).hypot(floor) / spread.hypot(floor);
        // A narrow overlap matches more easily by chance.
        let overlap = (doubled + 1).min(2 * detectors - 1 - doubled) as f64;
        let cost = ratio * ratio / overlap;
        Ok((
            if sums.len() > least {
                cost
            } else {
                f64::INFINITY
            },
            sums.len(),
        ))
    };
    let cost = 16 * compared.len() * detectors * detectors;
    let tried = try_map(
        cost,
        least..2 * detectors - 1 - least,
        monitor,
        disagreement,
    )?;
    let (costs, counts): (Vec<f64>, Vec<usize>) = tried.into_iter().unzip();
    let best = (1..costs.len() - 1).min_by(|&a, &b| costs[a].total_cmp(&costs[b]));
    let Some(best) = best.filter(|&best| costs[best].is_finite()) else {
        return Err(Error::Invalid(
            "the rotation axis cannot be found, since no views face each other and the beam is a fan \
             or the object is wider than the detector: give center"
                .into(),
        ));
    };
    // The relative error of a mean square, of which smoothing leaves a third independent.
    let error = (6.0 / counts[best] as f64).sqrt();
    if costs[detectors - 1 - least] <= (1.0 + SIGNIFICANT * error) * costs[best]
        && least + best != detectors - 1
    {
        return Ok(geometry.axis());
    }
    let vertex = (costs[best - 1] - costs[best + 1]) / (2.0 * bend(&costs[best - 1..]));
    let vertex = if vertex.abs() <= 0.5 { vertex } else { 0.0 };
    Ok(((least + best) as f64 + vertex) / 2.0)
}
