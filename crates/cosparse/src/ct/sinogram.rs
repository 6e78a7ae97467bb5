//! One slice's views.

use std::slice::Chunks;

use crate::Result;
use crate::array::quantile;
use crate::error::ensure;

/// The median magnitude of a standard Gaussian.
pub const MEDIAN_MAGNITUDE: f64 = 0.6745;
/// One detector in so many, at each end, says what passes the object there.
const END: usize = 64;
/// Air, in unlogged counts, is within this share of the shadow's depth from the brightest; and level
/// to this share, unlike a pipe that is wider than the detector.
const BRIGHT: f64 = 0.1;
/// A shadow is deeper than so many deviations of the noise, and air strays by less than half that.
const SHADOW: f64 = 8.0;
/// Readings are of the wrong sign if their mean is below zero by this share of their deviation,
/// which noise about zero does not reach.
const NEGATIVE: f64 = 0.25;

#[derive(Clone)]
pub struct Sinogram {
    /// One view after another, in multiples of the unit.
    pub values: Vec<f64>,
    pub unit: f64,
    pub detectors: usize,
    /// The inverse of each value's deviation, near 1, where that is known.
    pub weights: Option<Vec<f32>>,
}

impl Sinogram {
    pub fn new(values: Vec<f64>, detectors: usize) -> Self {
        Self {
            values,
            unit: 1.0,
            detectors,
            weights: None,
        }
    }

    pub fn views(&self) -> Chunks<'_, f64> {
        self.values.chunks(self.detectors)
    }

    /// One detector's values.
    pub fn column(&self, detector: usize) -> impl Iterator<Item = f64> {
        self.views().map(move |view| view[detector])
    }

    pub fn mean_view(&self) -> Vec<f64> {
        let mean = |detector| self.column(detector).sum::<f64>() / self.views().len() as f64;
        (0..self.detectors).map(mean).collect()
    }

    /// Changes the unit, so that the largest value is 1 unless all are zero.
    pub fn normalise(&mut self) {
        let largest = (self.values.iter()).fold(0.0, |most: f64, value| most.max(value.abs()));
        if largest > 0.0 {
            self.values.iter_mut().for_each(|value| *value /= largest);
            self.unit *= largest;
        }
    }

    /// The root-mean-square of white noise with the same second differences, which bounds both
    /// the noise and what pixels cannot represent.
    pub fn roughness(&self) -> f64 {
        let bends = self.views().flat_map(|view| view.windows(3)).map(bend);
        (bends.map(|bend| bend * bend).sum::<f64>() / (6 * self.values.len()) as f64).sqrt()
    }

    /// Refuses counts or transmissions whose logarithm was not taken, or was given the wrong sign.
    pub fn refuse_other_quantities(&self) -> Result<()> {
        let profile = self.mean_view();
        let inner = &profile[self.detectors / 16..self.detectors - self.detectors / 16];
        let [low, high] = [0.01, 0.9].map(|share| quantile(&mut profile.clone(), share));
        // Each detector's own gain does not average out over the views.
        let bends = profile.windows(3).map(|three| bend(three).abs());
        let (depth, noise) = (high - low, median(bends) / MEDIAN_MAGNITUDE / 6f64.sqrt());
        let slack = BRIGHT * depth + SHADOW / 2.0 * noise;
        let is_air = |(end, inner): (f64, f64)| end > high - slack && (end - inner).abs() < slack;
        let has_bright_ends = ends(&profile).into_iter().zip(ends(inner)).all(is_air);
        let is_shadow = depth > SHADOW * noise && low > -BRIGHT * high && self.detectors >= 16;
        ensure!(
            !(has_bright_ends && is_shadow),
            "the sinogram is brightest at both ends, as counts are: give their flats, or pass -log(counts / flat)"
        );
        let (mean, std) = moments(&self.values);
        ensure!(
            mean >= -NEGATIVE * std,
            "the sinogram is mostly negative, which attenuation cannot be: pass -log(counts / flat)"
        );
        Ok(())
    }
}

/// The mean at each end of a view.
pub fn ends(view: &[f64]) -> [f64; 2] {
    let len = view.len().div_ceil(END);
    [&view[..len], &view[view.len() - len..]].map(|end| moments(end).0)
}

pub fn peak(view: &[f64]) -> f64 {
    view.iter().copied().fold(0.0, f64::max)
}

/// The second difference of three values.
pub fn bend(three: &[f64]) -> f64 {
    three[0] - 2.0 * three[1] + three[2]
}

/// A value's mean with its neighbours.
pub fn smoothed(view: &[f64], at: usize) -> f64 {
    let near = &view[at.saturating_sub(1)..view.len().min(at + 2)];
    near.iter().sum::<f64>() / near.len() as f64
}

/// The mean and the standard deviation.
pub fn moments(values: &[f64]) -> (f64, f64) {
    let mean = values.iter().sum::<f64>() / values.len() as f64;
    let squares = values.iter().map(|value| (value - mean).powi(2));
    (mean, (squares.sum::<f64>() / values.len() as f64).sqrt())
}

pub fn median(values: impl Iterator<Item = f64>) -> f64 {
    quantile(&mut values.collect::<Vec<_>>(), 0.5)
}
