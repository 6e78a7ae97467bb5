//! What JPEG leaves: it rounds the cosine coefficients of 8×8 blocks, each to a step of its own.
//!
//! The steps survive decoding, as lattices among those coefficients (Fan and de Queiroz, 2003).

use std::f64::consts::TAU;
use std::sync::Arc;

use super::evidence::Evidence;
use super::{Kind, Likelihood, Term};
use crate::Result;
use crate::array::{Meaning, Stack, cosine_line};
use crate::error::ensure_nonnegative;

const SIDE: usize = 8;
/// The coefficients whose steps are sought. Higher ones are mostly zero.
const LOWEST: [(usize, usize); 5] = [(0, 1), (1, 0), (1, 1), (0, 2), (2, 0)];
/// A finer step than the first is no worse than the rounding of the pixels.
const STEPS: std::ops::RangeInclusive<u32> = 2..=160;
const MOST_BLOCKS: usize = 1000;
/// JPEG's weights of red, green and blue in the brightness.
const LUMA: [f64; 3] = [0.299, 0.587, 0.114];
/// A lattice must have this mean cosine, and so many standard errors of it.
const LATTICE: (f64, f64) = (0.4, 5.0);
const SHARP_LATTICE: f64 = 0.85;
/// The deviation, in steps. Rounding alone leaves 0.29; the rest is the detail rounded to zero.
const ERROR: f64 = 0.4;

pub(super) const KIND: Kind = Kind {
    name: "jpeg",
    sets_level: true,
    build: |arguments| Ok(Arc::new(Jpeg::new(arguments.number("step", None)?)?)),
    learn,
};

/// The errors of JPEG compression, as white noise that is as harmful.
#[derive(Clone, Copy, Debug)]
pub struct Jpeg {
    step: f64,
}

impl Jpeg {
    /// `step` is the mean of the quantisation table's lowest frequencies: 6 at a quality of 75.
    pub fn new(step: f64) -> Result<Self> {
        ensure_nonnegative("step", step).map(|()| Self { step })
    }
}

impl Term for Jpeg {
    fn name(&self) -> &'static str {
        KIND.name
    }

    fn is_gaussian(&self) -> bool {
        true
    }

    fn parameters(&self) -> Vec<(&'static str, Vec<f64>)> {
        vec![("step", vec![self.step])]
    }

    fn std(&self, _: f64) -> f64 {
        ERROR * self.step
    }
}

fn learn(evidence: &Evidence, noise: &mut Likelihood) {
    let [depth, height, width] = evidence.blocks[0].shape;
    let is_picture = depth == 1
        && height.min(width) >= 3 * SIDE
        && (evidence.count() == 1 || evidence.meaning == Meaning::Colour);
    let Some(level) = evidence.rounding().filter(|_| is_picture) else {
        return;
    };
    let luma = |block: &Stack<f64>| -> Vec<f64> {
        let weights = if evidence.count() == 1 {
            &[1.0][..]
        } else {
            &LUMA
        };
        let pixel = |at: usize| {
            weights
                .iter()
                .zip(block.planes())
                .map(|(weight, plane)| weight * ((plane[at] - evidence.bounds.0) / level))
                .sum()
        };
        (0..height * width).map(pixel).collect()
    };
    let pictures: Vec<Vec<f64>> = evidence.blocks.iter().map(luma).collect();
    // A crop moves the grid. Most pictures are not cropped, and a fine step leaves no seams to find.
    let seams = (seam(&pictures, width, height), seam(&pictures, 1, width));
    let found = [(0, 0), seams]
        .into_iter()
        .find_map(|corner| mean_step(&pictures, width, corner));
    if let Some(step) = found {
        noise.remove("rounded");
        noise.insert(Arc::new(Jpeg { step: step * level }));
    }
}

/// Where, modulo the side, blocks start along the axis that has this stride and length.
fn seam(pictures: &[Vec<f64>], stride: usize, len: usize) -> usize {
    let mut jumps = [0.0; SIDE];
    for picture in pictures {
        // Every third pixel is plenty, and falls evenly on the places in a block.
        for at in (0..picture.len()).step_by(3) {
            let place = at / stride % len;
            if (2..2 + (len - 3) / SIDE * SIDE).contains(&place) {
                let [a, b, c, d] = [0, 1, 2, 3].map(|i| picture[at + i * stride - 2 * stride]);
                jumps[place % SIDE] += ((d - 3.0 * (c - b) - a).abs()
                    / (2.0 + (b - a).abs() + (d - c).abs()))
                .min(2.0);
            }
        }
    }
    (0..SIDE)
        .max_by(|&a, &b| jumps[a].total_cmp(&jumps[b]))
        .unwrap_or(0)
}

/// The mean step of the lowest coefficients, if most of them have one on this grid.
fn mean_step(pictures: &[Vec<f64>], width: usize, (top, left): (usize, usize)) -> Option<f64> {
    let (down, across) = (
        (pictures[0].len() / width - top) / SIDE,
        (width - left) / SIDE,
    );
    let (total, cosines) = (pictures.len() * down * across, cosine_line(SIDE));
    let step = |(u, v): (usize, usize)| {
        let coefficient = |index: usize| {
            let corner =
                (top + index / across % down * SIDE) * width + left + index % across * SIDE;
            let block = &pictures[index / across / down][corner..];
            let term = |at: usize| {
                cosines[u * SIDE + at / SIDE]
                    * cosines[v * SIDE + at % SIDE]
                    * block[at / SIDE * width + at % SIDE]
            };
            (0..SIDE * SIDE).map(term).sum::<f64>().abs()
        };
        let sizes = (0..total)
            .step_by(total.div_ceil(MOST_BLOCKS))
            .map(coefficient);
        // Zero lies on every lattice. A drawing repeats a few values, which may lie on one by chance.
        let mut sizes: Vec<f64> = sizes.filter(|&size| size > 1.5).collect();
        sizes.sort_by(f64::total_cmp);
        sizes.dedup_by(|a, b| *a - *b < 1e-4);
        let agreement = |step: u32| {
            let far = &sizes[sizes.partition_point(|&size| size < f64::from(step) / 4.0)..];
            let sum: f64 = far
                .iter()
                .map(|size| f64::from(((TAU / f64::from(step) * size) as f32).cos()))
                .sum();
            let count = far.len() as f64;
            // Coefficients that are all about one step in size agree with it by chance.
            let is_spread = far
                .get(far.len() * 3 / 4)
                .is_some_and(|&size| size > 1.5 * f64::from(step));
            let least = if is_spread { LATTICE.0 } else { SHARP_LATTICE };
            (sum > (least * count).max(LATTICE.1 * (count / 2.0).sqrt())).then_some((sum, step))
        };
        // No step exceeds the smallest coefficients by much, stray ones apart.
        let largest = sizes.get(sizes.len() / 4).map_or(0.0, |size| size + 2.0);
        let steps = STEPS.take_while(|&step| f64::from(step) <= largest);
        steps
            .filter_map(agreement)
            .max_by(|a, b| a.0.total_cmp(&b.0))
            .map(|(_, step)| f64::from(step))
    };
    let steps: Vec<f64> = LOWEST.into_iter().filter_map(step).collect();
    (2 * steps.len() > LOWEST.len()).then(|| steps.iter().sum::<f64>() / steps.len() as f64)
}
