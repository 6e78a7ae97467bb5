//! The linear maps between grids: pixels to patches, channels to channels, and fine to coarse.

use super::map::{Map, mirror};
use super::product::{Product, Strided};
use crate::runtime::parallel;

/// The side of the patches that the first and last operators see.
pub(crate) const PATCH: usize = 8;
pub(crate) const PATCH_LEN: usize = PATCH * PATCH;
/// How far a patch reaches beyond the 2x2 pixels at its centre.
const MARGIN: usize = PATCH / 2 - 1;
/// Rows of a map in one parallel task.
const BAND: usize = 8;

/// The patch around each 2x2 cell of an image with even sides. Beyond the edges the image is
/// mirrored if `mirrored`, and otherwise zero, which makes this the adjoint of [`fold`].
pub(crate) fn unfold(image: &[f32], width: usize, mirrored: bool) -> Map {
    let (height, padded_width) = (image.len() / width, width + 2 * MARGIN);
    let mut padded = vec![0.0; (height + 2 * MARGIN) * padded_width];
    for (y, row) in padded.chunks_exact_mut(padded_width).enumerate() {
        if mirrored || (MARGIN..height + MARGIN).contains(&y) {
            let source = &image[mirror(y as isize - MARGIN as isize, height) * width..][..width];
            row[MARGIN..][..width].copy_from_slice(source);
            for x in (0..MARGIN)
                .chain(width + MARGIN..padded_width)
                .filter(|_| mirrored)
            {
                row[x] = source[mirror(x as isize - MARGIN as isize, width)];
            }
        }
    }
    let mut patches = Map::zeros(height / 2, width / 2, PATCH_LEN);
    for_each_row(&mut patches, |y, row| {
        for (x, patch) in row.chunks_exact_mut(PATCH_LEN).enumerate() {
            for (i, line) in patch.chunks_exact_mut(PATCH).enumerate() {
                line.copy_from_slice(&padded[(2 * y + i) * padded_width + 2 * x..][..PATCH]);
            }
        }
    });
    patches
}

/// Adds the patches up into an image.
pub(crate) fn fold(patches: &Map) -> Vec<f32> {
    let width = 2 * patches.width;
    let mut image = vec![0.0; 4 * patches.positions()];
    let bands = image.chunks_mut(2 * BAND * width).enumerate();
    parallel::for_each(4 * patches.values.len(), bands, |(band, rows)| {
        for (y, row) in (2 * BAND * band + MARGIN..).zip(rows.chunks_exact_mut(width)) {
            let mut padded = vec![0.0; width + 2 * MARGIN];
            for cell in (y + 1).saturating_sub(PATCH).div_ceil(2)..patches.height.min(y / 2 + 1) {
                // Patches four cells apart do not overlap, so these sums need not wait for each other.
                for phase in 0..patches.width.min(PATCH / 2) {
                    let sources =
                        patches.row(cell)[phase * PATCH_LEN..].chunks(PATCH / 2 * PATCH_LEN);
                    for (sums, patch) in padded[2 * phase..].chunks_exact_mut(PATCH).zip(sources) {
                        let line = &patch[(y - 2 * cell) * PATCH..][..PATCH];
                        sums.iter_mut()
                            .zip(line)
                            .for_each(|(sum, value)| *sum += value);
                    }
                }
            }
            row.copy_from_slice(&padded[MARGIN..][..width]);
        }
    });
    image
}

/// Multiplies every vector of a map by a matrix with one row for each of its channels.
pub(crate) fn mix(map: &Map, matrix: &[f32]) -> Map {
    let channels = matrix.len() / map.channels;
    let mut out = map.with_channels(channels);
    for_each_row(&mut out, |y, row| {
        let (size, left) = (
            [map.width, map.channels, channels],
            Strided::rows(map.row(y), map.channels),
        );
        Product {
            size,
            left,
            right: (matrix, channels),
            out: (row, channels),
            add: false,
        }
        .run();
    });
    out
}

/// Writes the gradient of the matrix of [`mix`], from its input and the gradient of its result.
pub(crate) fn mix_gradient(input: &Map, result: &Map, gradient: &mut [f32]) {
    for y in 0..input.height {
        Product {
            size: [input.channels, input.width, result.channels],
            left: Strided::columns(input.row(y), input.channels),
            right: (result.row(y), result.channels),
            out: (&mut *gradient, result.channels),
            add: y > 0,
        }
        .run();
    }
}

/// Multiplies each 2x2 cell of vectors by a matrix, which halves the grid.
pub(crate) fn coarsen(fine: &Map, matrix: &[f32]) -> Map {
    let pair = 2 * fine.channels;
    let channels = matrix.len() / (2 * pair);
    let mut coarse = Map::zeros(fine.height / 2, fine.width / 2, channels);
    for_each_row(&mut coarse, |y, row| {
        for (i, half) in matrix.chunks_exact(pair * channels).enumerate() {
            let (size, left) = (
                [fine.width / 2, pair, channels],
                Strided::rows(fine.row(2 * y + i), pair),
            );
            Product {
                size,
                left,
                right: (half, channels),
                out: (&mut *row, channels),
                add: true,
            }
            .run();
        }
    });
    coarse
}

/// Adds the adjoint of [`coarsen`] to `fine`, given the transpose of its matrix.
pub(crate) fn refine(coarse: &Map, transpose: &[f32], fine: &mut Map) {
    let pair = 2 * fine.channels;
    for_each_row(fine, |y, row| {
        Product {
            size: [coarse.width, coarse.channels, pair],
            left: Strided::rows(coarse.row(y / 2), coarse.channels),
            right: (&transpose[y % 2 * pair..], 2 * pair),
            out: (row, pair),
            add: true,
        }
        .run();
    });
}

/// Writes the gradient of the matrix of [`coarsen`] or [`refine`], from the input on one grid and
/// the gradient of the result on the other.
pub(crate) fn resample_gradient(fine: &Map, coarse: &Map, gradient: &mut [f32]) {
    let pair = 2 * fine.channels;
    for y in 0..fine.height {
        Product {
            size: [pair, coarse.width, coarse.channels],
            left: Strided::columns(fine.row(y), pair),
            right: (coarse.row(y / 2), coarse.channels),
            out: (
                &mut gradient[y % 2 * pair * coarse.channels..],
                coarse.channels,
            ),
            add: y > 1,
        }
        .run();
    }
}

/// Calls `task` with each row of a map and its number, in parallel.
pub(crate) fn for_each_row(map: &mut Map, task: impl Fn(usize, &mut [f32]) + Sync) {
    let len = map.row_len();
    parallel::for_each(
        4 * map.values.len(),
        map.values.chunks_mut(BAND * len).enumerate(),
        |(band, rows)| {
            (BAND * band..)
                .zip(rows.chunks_exact_mut(len))
                .for_each(|(y, row)| task(y, row));
        },
    );
}
