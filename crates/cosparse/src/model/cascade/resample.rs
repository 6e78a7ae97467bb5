//! The linear maps between grids: channels to channels, and fine to coarse.

use super::aligned::Aligned;
use super::map::Map;
use super::product::{Product, Strided};
use crate::runtime::parallel;

/// Rows of a map in one parallel task.
pub(super) const BAND: usize = 8;

/// Multiplies every vector of a map by the first rows of a matrix with so many columns.
pub(crate) fn mix(map: &Map, matrix: &[f32], channels: usize) -> Map {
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

/// The gradient of the matrix of [`mix`], from its input and the gradient of its result.
pub(crate) fn mix_gradient(input: &Map, result: &Map) -> Aligned {
    let mut gradient = Aligned::zeros(input.channels * result.channels);
    for y in 0..input.height {
        Product {
            size: [input.channels, input.width, result.channels],
            left: Strided::columns(input.row(y), input.channels),
            right: (result.row(y), result.channels),
            out: (&mut *gradient, result.channels),
            add: true,
        }
        .run();
    }
    gradient
}

/// Multiplies each 2x2 cell of vectors by a matrix, which halves the grid.
pub(crate) fn coarsen(fine: &Map, matrix: &[f32]) -> Map {
    let pair = 2 * fine.channels;
    let channels = matrix.len() / (2 * pair);
    let mut coarse = Map::new(
        fine.pictures,
        fine.height / fine.pictures / 2,
        fine.width / 2,
        channels,
    );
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
                add: i > 0,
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

/// The gradient of the matrix of [`coarsen`] or [`refine`], from the input on one grid and
/// the gradient of the result on the other.
pub(crate) fn resample_gradient(fine: &Map, coarse: &Map) -> Aligned {
    let mut gradient = Aligned::zeros(4 * fine.channels * coarse.channels);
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
            add: true,
        }
        .run();
    }
    gradient
}

/// Calls `task` with each row of a map and its number, in parallel.
pub(super) fn for_each_row(map: &mut Map, task: impl Fn(usize, &mut [f32]) + Sync) {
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
