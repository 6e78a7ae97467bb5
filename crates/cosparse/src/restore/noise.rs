//! The level of white noise in an array, from the highest frequencies of its flattest patches.
//!
//! After Ponomarenko and others, "An automatic approach to lossy compression of AVIRIS images"
//! (2007). Patches are chosen by their low frequencies and measured on their high ones. The noise
//! in the two is independent, so the choice does not bias the measure.

use super::denoiser::cosine_rows;
use super::planes::{Mixing, Planes, Shape, rank, size};
use super::tiles::Region;
use crate::linalg::matrix::multiply;
use crate::linalg::{MatMut, MatRef};

/// A patch's side, for each number of axes.
const SIDES: [usize; 4] = [1, 32, 8, 4];
const MOST_PATCHES: usize = 20_000;
/// The estimate rests on at least this share of the patches, and on at least so many.
const FEWEST: (f64, usize) = (0.03, 100);
/// A patch this many times as rough as the flattest few holds more than noise.
const EDGE: f64 = 8.0;
/// Planes whose levels differ by less than this factor are taken to share one.
const ALIKE: f64 = 1.5;

/// The noise's standard deviation in each mixed plane.
pub(super) fn levels(planes: &dyn Planes, mixing: &Mixing) -> Vec<f64> {
    let (low, high) = planes.bounds();
    let side = planes
        .shape()
        .map(|len| len.min(SIDES[rank(planes.shape())]));
    if low == high || size(side) < 4 {
        return vec![0.0; planes.count()];
    }
    let (range, patches) = (high - low, usable_patches(planes, side, (low, high)));
    let len = size(side);
    let rows = cosine_rows(side);
    let level = |plane: usize| {
        let mut mixed = vec![0.0; patches.len() * len];
        for (mixed, patch) in mixed.chunks_exact_mut(len).zip(&patches) {
            for (original, values) in patch.chunks_exact(len).enumerate() {
                let weight = mixing.weight(plane, original);
                mixed
                    .iter_mut()
                    .zip(values)
                    .for_each(|(sum, value)| *sum += weight * ((value - values[0]) / range));
            }
        }
        let mut spectra = vec![0.0; mixed.len()];
        multiply(
            MatMut::from_column_major_slice_mut(&mut spectra, len, patches.len()),
            MatRef::from_row_major_slice(&rows, len, len),
            MatRef::from_column_major_slice(&mixed, len, patches.len()),
        );
        range * variance(&spectra, side).sqrt()
    };
    let mut levels: Vec<f64> = (0..planes.count()).map(level).collect();
    let least = levels.iter().copied().fold(f64::INFINITY, f64::min);
    if levels.iter().all(|&level| level <= ALIKE * least) {
        let shared = root_mean_square(&levels);
        levels.fill(shared);
    }
    levels
}

/// All that [`levels`] reads of an array, besides its bounds.
pub(super) fn regions(shape: Shape) -> impl Iterator<Item = Region> {
    let side = shape.map(|len| len.min(SIDES[rank(shape)]));
    corners(shape, side).map(move |corner| Region::at(corner, side))
}

pub(super) fn root_mean_square(levels: &[f64]) -> f64 {
    levels.iter().copied().fold(0.0, f64::hypot) / (levels.len() as f64).sqrt()
}

/// Patches, each with all its planes, from where the noise is neither clipped nor blanked out.
fn usable_patches(planes: &dyn Planes, side: Shape, (low, high): (f64, f64)) -> Vec<Vec<f64>> {
    let shape = planes.shape();
    let read = |corner| {
        let (region, mut patch) = (
            Region::at(corner, side),
            vec![0.0; planes.count() * size(side)],
        );
        let starts = (0..planes.count())
            .flat_map(|plane| region.lines(shape).map(move |start| (plane, start)));
        patch
            .chunks_exact_mut(side[2])
            .zip(starts)
            .for_each(|(line, (plane, start))| planes.read(plane, start, line));
        patch
    };
    let mut patches: Vec<Vec<f64>> = corners(shape, side).map(read).collect();
    let is_blank = |patch: &Vec<f64>| {
        let repeats = |plane: &[f64]| plane.windows(2).filter(|pair| pair[0] == pair[1]).count();
        patch
            .chunks_exact(size(side))
            .all(|plane| 2 * repeats(plane) >= plane.len())
    };
    // Where nearly all is blank, the picture is a clean drawing and the rest is its edges.
    if 10 * patches.iter().filter(|patch| !is_blank(patch)).count() < patches.len() {
        return patches;
    }
    patches.retain(|patch| !is_blank(patch));
    // The bounds of complex data turn with its phase.
    if planes.count() == 2 {
        return patches;
    }
    let clipped = |patch: &Vec<f64>| {
        patch
            .iter()
            .filter(|&&value| value == low || value == high)
            .count()
    };
    let mut counts: Vec<usize> = patches.iter().map(clipped).collect();
    let allowed = *counts.select_nth_unstable(patches.len() / 4).1;
    patches.retain(|patch| clipped(patch) <= allowed.max(1));
    patches
}

/// Corners on a grid of half-overlapping patches, thinned evenly if there are too many.
fn corners(shape: Shape, side: Shape) -> impl Iterator<Item = Shape> {
    let step = side.map(|side| side.div_ceil(2));
    let counts: Shape = std::array::from_fn(|axis| (shape[axis] - side[axis]) / step[axis] + 1);
    let (total, taken) = (size(counts), size(counts).min(MOST_PATCHES));
    (0..taken).map(move |index| {
        let at = index * total / taken;
        [
            at / counts[2] / counts[1] * step[0],
            at / counts[2] % counts[1] * step[1],
            at % counts[2] * step[2],
        ]
    })
}

/// The noise variance, from each patch's cosine coefficients.
fn variance(spectra: &[f64], side: Shape) -> f64 {
    let len = size(side);
    let top: usize = side.iter().map(|side| side - 1).sum();
    let frequency = |k: &usize| k / side[2] / side[1] + k / side[2] % side[1] + k % side[2];
    let (high, low): (Vec<usize>, Vec<usize>) = (1..len).partition(|k| 2 * frequency(k) > top);
    let roughness =
        |spectrum: &[f64]| low.iter().map(|&k| spectrum[k].powi(2)).sum::<f64>() / low.len() as f64;
    let mut ranked: Vec<(f64, &[f64])> = spectra
        .chunks_exact(len)
        .map(|spectrum| (roughness(spectrum), spectrum))
        .collect();
    ranked.sort_by(|a, b| a.0.total_cmp(&b.0));
    let measure = |count: usize| {
        let power = |&k: &usize| {
            ranked[..count]
                .iter()
                .map(|(_, spectrum)| spectrum[k].powi(2))
                .sum::<f64>()
                / count as f64
        };
        // The median ignores a tone or a fine pattern; this is the median of χ² over its mean.
        let mut powers: Vec<f64> = high.iter().map(power).collect();
        powers.sort_by(f64::total_cmp);
        let median = powers[(powers.len() - 1) / 2].midpoint(powers[powers.len() / 2]);
        median / (1.0 - 2.0 / (9.0 * count as f64)).powi(3)
    };
    // In a small picture even the flatter half may hold edges, which noise alone cannot explain.
    let flat = EDGE * ranked[(ranked.len() / 8).min(FEWEST.1 / 8)].0;
    let fewest = FEWEST
        .1
        .max((FEWEST.0 * ranked.len() as f64) as usize)
        .min(ranked.len().div_ceil(2))
        .min(ranked.partition_point(|patch| patch.0 <= flat));
    // Keep the patches that are no rougher than noise of the level found so far would make them.
    (0..4).fold(measure(fewest), |variance, _| {
        measure(
            ranked
                .partition_point(|patch| patch.0 <= variance)
                .max(fewest),
        )
    })
}
