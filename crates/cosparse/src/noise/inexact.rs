//! What a kernel that is not exactly the true one leaves behind.
//!
//! Where the kernel passes nothing, whatever the data holds is not the signal as the kernel has it.
//! So each band of the periodogram is fitted, by Whittle's likelihood, with a blurred power law plus
//! a constant. That also finds noise which flat patches hide, such as a resampled JPEG's.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::evidence::{Evidence, Taps};
use super::periodogram::{TAPERED, hann, powers};
use super::{Kind, Likelihood, Term};
use crate::array::{Shape, point, radius, size};
use crate::error::ensure_nonnegative;
use crate::operator::kernel::Direction;
use crate::operator::kernel::fft::GridFft;
use crate::{Result, c64};

/// The shortest side of a block that shows anything.
const SHORTEST: usize = 16;
/// A block in which more than this share of the samples are clipped shows nothing.
const CLIPPED: f64 = 0.02;
/// As shares of the highest frequency.
const BANDS: [(f64, f64); 3] = [(0.15, 0.35), (0.25, 0.5), (0.4, 0.8)];
/// A band tells the constant from the signal only if the kernel passes under this share of some power.
const BLOCKED: f64 = 0.01;
/// The constant is the least whose log-likelihood is this near the best.
const SLACK: f64 = 2.5;
/// It counts if it is this many times the deviation that is already explained.
const SIGNIFICANT: f64 = 1.25;

pub(super) const KIND: Kind = Kind {
    name: "inexact_kernel",
    sets_level: false,
    build: |arguments| {
        Ok(Arc::new(InexactKernel::new(
            arguments.number("std", None)?,
        )?))
    },
    learn,
};

/// The error of a blur's kernel, as white noise that is as harmful.
#[derive(Clone, Copy, Debug)]
pub struct InexactKernel {
    std: f64,
}

impl InexactKernel {
    /// An error of this standard deviation.
    pub fn new(std: f64) -> Result<Self> {
        ensure_nonnegative("std", std).map(|()| Self { std })
    }
}

impl Term for InexactKernel {
    fn name(&self) -> &'static str {
        KIND.name
    }

    fn parameters(&self) -> Vec<(&'static str, Vec<f64>)> {
        vec![("std", vec![self.std])]
    }

    fn is_gaussian(&self) -> bool {
        true
    }

    fn std(&self, _: f64) -> f64 {
        self.std
    }
}

/// Frequencies that are alike in radius and in what the kernel passes: their sums, and their number.
#[derive(Clone, Copy, Default)]
struct Cell {
    radius: f64,
    passed: f64,
    power: f64,
    count: f64,
}

fn learn(evidence: &Evidence, noise: &mut Likelihood) {
    let Some((kernel, block)) = evidence
        .blurred
        .as_ref()
        .filter(|_| evidence.contrast > 0.0)
    else {
        return;
    };
    // A periodogram cannot resolve the zeros of a kernel that fills its block.
    let (shape, values) = (block.shape, &block.values);
    let resolves =
        (0..3).all(|axis| shape[axis] == 1 || shape[axis] >= SHORTEST.max(3 * kernel.1[axis]));
    // Clipping leaves errors of its own, which the data step sees through.
    let is_clipped = values
        .iter()
        .filter(|&&value| value == evidence.bounds.1)
        .count() as f64
        > CLIPPED * values.len() as f64;
    let Some(fft) = GridFft::new(&shape)
        .ok()
        .filter(|_| resolves && !is_clipped)
    else {
        return;
    };
    let mut taper = Vec::from_iter((0..size(shape)).map(|at| {
        (0..3)
            .map(|axis| hann(point(shape, at)[axis], shape[axis]))
            .product::<f64>()
    }));
    let norm = crate::linalg::vector::norm(&taper);
    taper.iter_mut().for_each(|weight| *weight /= norm);
    let passed = passed(*kernel, &taper, shape, &fft);

    let variances = block
        .plane(0)
        .iter()
        .zip(&taper)
        .map(|(&mean, weight)| (weight * noise.level(mean) / evidence.contrast).powi(2));
    let (explained, mut cells) = (
        evidence.contrast * variances.sum::<f64>().sqrt(),
        BTreeMap::<_, Cell>::new(),
    );
    let source = evidence.mixing.source(0, &Vec::from_iter(block.planes()));
    let mean = source[0]
        + source
            .iter()
            .zip(&taper)
            .map(|(value, weight)| (value - source[0]) * weight * weight)
            .sum::<f64>();
    let tapered = source
        .iter()
        .zip(&taper)
        .map(|(value, weight)| weight * ((value - mean) / evidence.contrast).clamp(-1e12, 1e12));
    for (at, (power, &passed)) in powers(tapered, &fft).into_iter().zip(&passed).enumerate() {
        let radius = radius([0, 1, 2].map(|axis| {
            2.0 * point(shape, at)[axis].min(shape[axis] - point(shape, at)[axis]) as f64
                / shape[axis] as f64
        }));
        if (BANDS[0].0..BANDS[2].1).contains(&radius) {
            let cell = cells
                .entry([(10.0 * radius.ln()) as i32, (3.0 * passed.ln()) as i32])
                .or_default();
            *cell = Cell {
                radius: cell.radius + radius,
                passed: cell.passed + passed,
                power: cell.power + power,
                count: cell.count + 1.0,
            };
        }
    }
    // A real array's spectrum has each power twice.
    let independent = 0.5 / TAPERED.powi(evidence.rank() as i32);
    let in_band = |(low, high)| {
        Vec::from_iter(
            cells
                .values()
                .copied()
                .filter(|cell| (low..high).contains(&(cell.radius / cell.count))),
        )
    };
    let variance = BANDS
        .map(in_band)
        .iter()
        .filter(|band| band.iter().any(|cell| cell.passed < BLOCKED * cell.count))
        .map(|band| least_constant(band, independent))
        .fold(0.0, f64::max);
    let found = variance.sqrt() * evidence.contrast * evidence.meaning.noise_divisor();
    let gain = noise.spectrum().map_or(1.0, |spectrum| spectrum.peak(0));
    let share = gain * explained / found;
    if share * SIGNIFICANT < 1.0 && gain > 0.0 {
        noise.insert(Arc::new(InexactKernel {
            std: found / gain * (1.0 - share * share).sqrt(),
        }));
    }
}

/// The power that the kernel passes at each frequency, with what the taper leaks from those nearby.
fn passed((taps, sides): Taps, taper: &[f64], shape: Shape, fft: &GridFft<f64>) -> Vec<f64> {
    let mut padded = vec![0.0; size(shape)];
    for (at, tap) in taps.iter().enumerate() {
        let [z, y, x] = point(sides, at);
        padded[(z * shape[1] + y) * shape[2] + x] += tap;
    }
    let [mut product, other] = [&padded[..], taper].map(|values| {
        let mut correlation = Vec::from_iter(
            powers(values.iter().copied(), fft)
                .into_iter()
                .map(|power| c64::from(power / size(shape) as f64)),
        );
        fft.transform(&mut correlation, Direction::Adjoint);
        correlation
    });
    (product.iter_mut().zip(other)).for_each(|(own, other)| *own *= other);
    fft.transform(&mut product, Direction::Forward);
    product.iter().map(|power| power.re.max(1e-14)).collect()
}

/// The least `n` for which `c passed / radius^slope + n` fits nearly as well as any.
fn least_constant(cells: &[Cell], independent: f64) -> f64 {
    let count: f64 = cells.iter().map(|cell| cell.count).sum();
    let mut fits = Vec::new();
    for slope in (0..=5).filter(|_| count > 0.0) {
        let shapes = Vec::from_iter(
            cells
                .iter()
                .map(|cell| cell.passed / cell.count / (cell.radius / cell.count).powi(slope)),
        );
        let mean = cells
            .iter()
            .zip(&shapes)
            .map(|(cell, shape)| cell.count * shape)
            .sum::<f64>()
            / count;
        for ratio in (0..60).map(|step| {
            if step == 0 {
                0.0
            } else {
                1e-7 * 1.5f64.powi(step)
            }
        }) {
            let each = || {
                cells
                    .iter()
                    .zip(&shapes)
                    .map(|(cell, shape)| (cell, shape / mean + ratio))
            };
            let scale = each().map(|(cell, model)| cell.power / model).sum::<f64>() / count;
            fits.push((
                independent
                    * each()
                        .map(|(cell, model)| cell.count * (scale * model).ln())
                        .sum::<f64>(),
                scale * ratio,
            ));
        }
    }
    let best = fits.iter().map(|fit| fit.0).fold(f64::INFINITY, f64::min);
    let near = fits.iter().filter(|fit| fit.0 <= best + SLACK);
    near.map(|fit| fit.1).reduce(f64::min).unwrap_or(0.0)
}
