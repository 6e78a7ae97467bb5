//! The cascade's two ends: from pixels to the patch around each 2x2 cell, and back.

use super::aligned::{Aligned, LANES};
use super::design::Design;
use super::map::{Map, lane_sum, mirror};
use super::product::{Product, Strided};
use super::resample::{BAND, for_each_row};
use crate::linalg::vectorized;
use crate::runtime::parallel;

/// Many patches cover each pixel; this keeps the last operator's weights as large as the rest.
pub(crate) const OUTPUT_GAIN: f32 = 0.125;
/// The root-mean-square that a patch approaches as the contrast grows without limit.
const SATURATION: f32 = 8.0;

/// Pictures of one size with even sides, each a run of planes.
#[derive(Clone, Copy)]
pub(crate) struct Pictures<'a> {
    pub values: &'a [f32],
    pub planes: usize,
    pub height: usize,
    pub width: usize,
}

/// The numbers that precede the patches of each picture.
type Told<'a> = &'a (dyn Fn(usize) -> &'a [f32] + Sync);

impl Pictures<'_> {
    fn map(&self, channels: usize) -> Map {
        let count = self.values.len() / (self.planes * self.height * self.width);
        Map::new(count, self.height / 2, self.width / 2, channels)
    }

    /// Writes one row of the map of [`unfold`].
    fn unfold_row(&self, y: usize, side: usize, told: Option<Told>, row: &mut [f32]) {
        vectorized(
            #[inline(always)]
            || match side {
                4 => self.unfold_sized::<4>(y, told, row),
                6 => self.unfold_sized::<6>(y, told, row),
                _ => self.unfold_sized::<8>(y, told, row),
            },
        );
    }

    #[inline(always)]
    fn unfold_sized<const SIDE: usize>(&self, y: usize, told: Option<Told>, row: &mut [f32]) {
        let (height, width, margin) = (self.height, self.width, SIDE / 2 - 1);
        let (picture, top) = (2 * y / height, (2 * y % height) as isize - margin as isize);
        let first = told.map_or(&[][..], |told| told(picture));
        let (channels, step) = (first.len() + self.planes * SIDE * SIDE, width + 2 * margin);
        let mut lines = vec![0.0; SIDE * step];
        for vector in row.chunks_exact_mut(channels) {
            vector[..first.len()].copy_from_slice(first);
        }
        for plane in 0..self.planes {
            let source = &self.values[(picture * self.planes + plane) * height * width..];
            for (y, line) in (top..).zip(lines.chunks_exact_mut(step)) {
                let source = &source[mirror(y, height) * width..][..width];
                if told.is_some() || (0..height as isize).contains(&y) {
                    line[margin..][..width].copy_from_slice(source);
                }
                for x in (0..margin).chain(width + margin..step) {
                    let beyond = source[mirror(x as isize - margin as isize, width)];
                    line[x] = if told.is_some() { beyond } else { 0.0 };
                }
            }
            let start = first.len() + plane * SIDE * SIDE;
            for (x, vector) in row.chunks_exact_mut(channels).enumerate() {
                let patch = vector[start..][..SIDE * SIDE].as_chunks_mut::<SIDE>().0;
                for (i, line) in patch.iter_mut().enumerate() {
                    line.copy_from_slice(&lines[i * step + 2 * x..][..SIDE]);
                }
            }
            // A second loop, since reading a patch at once would wait for the writes of its lines.
            for vector in row.chunks_exact_mut(channels).filter(|_| told.is_some()) {
                normalise(&mut vector[start..][..SIDE * SIDE]);
            }
        }
    }
}

/// Removes a patch's mean and bounds its size, so that no contrast lies far outside the training.
#[inline(always)]
fn normalise(patch: &mut [f32]) {
    let share = 1.0 / patch.len() as f32;
    let mean = lane_sum(patch, |value| value) * share;
    let power = lane_sum(patch, |value| (value - mean) * (value - mean)) * share;
    let gain = (1.0 + power / (SATURATION * SATURATION)).sqrt().recip();
    patch
        .iter_mut()
        .for_each(|value| *value = (*value - mean) * gain);
}

/// For each cell, what the cascade is `told`, and the normalised patch of each plane, mirrored at the
/// edges. With nothing told, the patches are as they are and zero beyond the edges, which is the
/// adjoint of adding them up.
pub(crate) fn unfold(pictures: Pictures, side: usize, told: Option<Told>) -> Map {
    let first = told.map_or(0, |told| told(0).len());
    let mut patches = pictures.map(first + pictures.planes * side * side);
    for_each_row(&mut patches, |y, row| {
        pictures.unfold_row(y, side, told, row)
    });
    patches
}

/// The patches of [`unfold`] times a matrix, without ever holding them all. Planes that the design has
/// and the pictures lack count as zeros.
pub(crate) fn analyse(pictures: Pictures, design: &Design, told: Told, matrix: &[f32]) -> Map {
    let (mut features, channels) = (pictures.map(design.channels), design.channels);
    let inner = design.conditions + pictures.planes * design.patch.pow(2);
    let (width, len, cost) = (features.width, features.row_len(), features.values.len());
    parallel::for_each_with(
        cost * inner,
        features.values.chunks_mut(BAND * len).enumerate(),
        || Aligned::zeros(width * inner),
        |patches, (band, rows)| {
            for (y, row) in (BAND * band..).zip(rows.chunks_exact_mut(len)) {
                pictures.unfold_row(y, design.patch, Some(told), patches);
                Product {
                    size: [width, inner, channels],
                    left: Strided::rows(patches, inner),
                    right: (matrix, channels),
                    out: (row, channels),
                    add: false,
                }
                .run();
            }
        },
    );
    features
}

/// Turns features into patches of the first `planes`, given the transpose of the operator, and adds
/// those up into pictures.
pub(crate) fn synthesise(
    features: &Map,
    transpose: &[f32],
    side: usize,
    planes: usize,
) -> Vec<f32> {
    const ROWS: usize = 4 * BAND;
    let (cells, across) = (features.height / features.pictures, features.width);
    let (bands, margin) = (cells.div_ceil(ROWS), side / 2 - 1);
    let (columns, step) = (
        (planes * side * side).next_multiple_of(LANES),
        2 * across + 2 * margin,
    );
    let band_len = (2 * ROWS + 2 * margin) * step;
    let cost = features.values.len() * columns;
    let parts = parallel::map(cost, features.pictures * bands, |task| {
        let (picture, top) = (task / bands, task % bands * ROWS);
        let mut sums = vec![0.0; planes * band_len];
        let mut patches = Aligned::zeros(across * columns);
        for y in 0..ROWS.min(cells - top) {
            Product {
                size: [across, features.channels, columns],
                left: Strided::rows(features.row(picture * cells + top + y), features.channels),
                right: (transpose, transpose.len() / features.channels),
                out: (&mut patches, columns),
                add: false,
            }
            .run();
            for (plane, sums) in sums.chunks_exact_mut(band_len).enumerate() {
                let lines = sums[2 * y * step..].chunks_exact_mut(step).take(side);
                for (i, line) in lines.enumerate() {
                    let patches = &patches[(plane * side + i) * side..];
                    match side {
                        4 => add_lines::<4>(line, patches, columns),
                        6 => add_lines::<6>(line, patches, columns),
                        _ => add_lines::<8>(line, patches, columns),
                    }
                }
            }
        }
        sums
    });
    let (height, width) = (2 * cells, 2 * across);
    let mut pictures = vec![0.0; features.pictures * planes * height * width];
    for (task, sums) in parts.iter().enumerate() {
        for (plane, sums) in sums.chunks_exact(band_len).enumerate() {
            let out = &mut pictures[(task / bands * planes + plane) * height * width..];
            for (y, line) in (task % bands * 2 * ROWS..).zip(sums.chunks_exact(step)) {
                if (margin..height + margin).contains(&y) {
                    let pairs = out[(y - margin) * width..][..width].iter_mut();
                    (pairs.zip(&line[margin..])).for_each(|(out, sum)| *out += OUTPUT_GAIN * sum);
                }
            }
        }
    }
    pictures
}

/// Adds one line of each patch, which start `step` apart, at every second place.
fn add_lines<const SIDE: usize>(sums: &mut [f32], patches: &[f32], step: usize) {
    // Patches half a side apart do not overlap, so these sums need not wait for each other.
    for phase in 0..SIDE / 2 {
        let sources = patches.chunks(step).skip(phase).step_by(SIDE / 2);
        for (sums, line) in (sums[2 * phase..].as_chunks_mut::<SIDE>().0.iter_mut()).zip(sources) {
            let line = &line[..SIDE];
            *sums = std::array::from_fn(|j| sums[j] + line[j]);
        }
    }
}
