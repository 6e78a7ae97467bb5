//! 3x3 convolutions of feature maps, with zeros beyond the edges, and their gradients.
//!
//! The weights are a matrix of `9 channels + 1` rows, ordered by tap and then input channel, with
//! the offsets in the last row. It has one column for each output channel.

use std::cell::RefCell;
use std::ops::Range;

use super::aligned::{Aligned, LANES};
use super::gate;
use super::map::Map;
use super::product::{Product, Strided, transposed};
use super::winograd::{Adjoint, Basis, Filter, Input, Output, POINTS, TILE, change_basis, spaced};
use crate::linalg::simd::prefetch;
use crate::linalg::vectorized;
use crate::runtime::parallel;

/// The most channels that a map may have.
pub(crate) const MOST_CHANNELS: usize = 256;
/// Tiles transformed together: enough to reuse each weight, few enough to stay in the cache.
const BATCH: usize = 36;

thread_local! {
    static WORKSPACE: RefCell<[Aligned; 2]> = RefCell::default();
}

/// Lends two buffers, each for a batch of transformed tiles with one point to spare. They are stored
/// by point and then by tile; `work` is also given the step between points.
fn with_workspace(channels: usize, work: impl FnOnce(&mut [f32], &mut [f32], usize)) {
    // The extra cache line spreads the points over the cache's sets.
    let step = BATCH * channels + LANES;
    WORKSPACE.with_borrow_mut(|buffers| {
        if buffers[0].len() < (POINTS + 1) * step {
            *buffers = [(); 2].map(|()| Aligned::zeros((POINTS + 1) * step));
        }
        let [first, second] = buffers;
        work(first, second, step);
    });
}

/// What becomes of a convolution's result.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Finish {
    Write,
    Add,
    /// It is written after the [gate].
    Gate,
}

/// A filter bank in the Winograd basis.
#[derive(Clone, Debug)]
pub(crate) struct Convolution {
    points: Aligned,
    offsets: Vec<f32>,
}

impl Convolution {
    pub fn new(weights: &[f32], channels: usize) -> Self {
        let square = channels * channels;
        Self::from_taps(&spaced(weights, square), weights[9 * square..].to_vec())
    }

    /// The adjoint of the linear part.
    pub fn adjoint(weights: &[f32], channels: usize) -> Self {
        let taps: Vec<_> = weights
            .chunks_exact(channels * channels)
            .rev()
            .map(|tap| transposed(tap, channels))
            .collect();
        let taps = std::array::from_fn(|i| std::array::from_fn(|j| &*taps[3 * i + j]));
        Self::from_taps(&taps, vec![0.0; channels])
    }

    fn from_taps(taps: &[[&[f32]; 3]; 3], offsets: Vec<f32>) -> Self {
        let step = point_step(offsets.len());
        let mut points = Aligned::unset(POINTS * step);
        change_basis::<Filter, 6, 3>(taps, offsets.len().pow(2), &mut points, step);
        Self { points, offsets }
    }

    pub fn apply(&self, input: &Map, out: &mut Map, finish: Finish) {
        let (across, channels) = (input.width.div_ceil(TILE), input.channels);
        let tile_rows = (2 * BATCH / across).max(1);
        let bands = out
            .values
            .chunks_mut(tile_rows * TILE * input.row_len())
            .enumerate();
        parallel::for_each(input.values.len() * channels, bands, |(band, out)| {
            let count = across * out.len().div_ceil(TILE * input.row_len());
            let first = band * tile_rows * across;
            with_workspace(channels, |points, tile, step| {
                for batch in batches(count) {
                    let tiles = first + batch.start..first + batch.end;
                    transform::<Input, 6>(input, tiles, &mut points[step..], step);
                    self.mix(batch.len(), points, step);
                    for (index, at) in batch.enumerate() {
                        let corner = [at / across * TILE, at % across * TILE];
                        for y in corner[0]..corner[0] + TILE {
                            prefetch_tile(out, y * input.width + corner[1] + TILE, channels);
                        }
                        let mixed = spaced(&points[index * channels..], step);
                        change_basis::<Output, 4, 6>(&mixed, channels, tile, channels);
                        self.write(tile, corner, input.width, out, finish);
                    }
                }
            });
        });
    }

    /// Mixes the channels at each point of `count` transformed tiles. Each result takes the place of
    /// the point before, which is still in the cache.
    fn mix(&self, count: usize, points: &mut [f32], step: usize) {
        let channels = self.offsets.len();
        for (point, weights) in self.points.chunks_exact(point_step(channels)).enumerate() {
            let (mixed, tiles) = points[point * step..].split_at_mut(step);
            Product {
                size: [count, channels, channels],
                left: Strided::rows(tiles, channels),
                right: (weights, channels),
                out: (mixed, channels),
                add: false,
            }
            .run();
        }
    }

    fn write(
        &self,
        tile: &[f32],
        [top, left]: [usize; 2],
        width: usize,
        out: &mut [f32],
        finish: Finish,
    ) {
        let (channels, offsets) = (self.offsets.len(), self.offsets.as_chunks::<LANES>().0);
        vectorized(
            #[inline(always)]
            move || {
                let rows = out[top * width * channels..].chunks_mut(width * channels);
                for (row, results) in rows.zip(tile.chunks(TILE * channels).take(TILE)) {
                    let row = &mut row[left * channels..width.min(left + TILE) * channels];
                    for (out, sums) in row.chunks_mut(channels).zip(results.chunks(channels)) {
                        let lines = out.as_chunks_mut::<LANES>().0.iter_mut();
                        for ((out, sums), offsets) in
                            lines.zip(sums.as_chunks::<LANES>().0).zip(offsets)
                        {
                            let values: [f32; LANES] =
                                std::array::from_fn(|i| sums[i] + offsets[i]);
                            *out = match finish {
                                Finish::Add => std::array::from_fn(|i| out[i] + values[i]),
                                _ => values,
                            };
                        }
                    }
                    if finish == Finish::Gate {
                        gate::apply(row, channels);
                    }
                }
            },
        );
    }
}

/// The gradient of a convolution's weights, from its input and the gradient of its result.
pub(crate) fn weight_gradient(input: &Map, result: &Map) -> Aligned {
    let channels = input.channels;
    let (square, step) = (channels * channels, point_step(channels));
    let mut points = Aligned::zeros(POINTS * step);
    let mut gradient = Aligned::zeros(9 * square + channels);
    let (taps, offsets) = gradient.split_at_mut(9 * square);
    with_workspace(channels, |inputs, results, spacing| {
        for batch in batches(input.height.div_ceil(TILE) * input.width.div_ceil(TILE)) {
            transform::<Input, 6>(input, batch.clone(), inputs, spacing);
            transform::<Adjoint<Output>, 4>(result, batch.clone(), results, spacing);
            for (point, sums) in points.chunks_exact_mut(step).enumerate() {
                Product {
                    size: [channels, batch.len(), channels],
                    left: Strided::columns(&inputs[point * spacing..], channels),
                    right: (&results[point * spacing..], channels),
                    out: (sums, channels),
                    add: true,
                }
                .run();
            }
            // Point (1, 1) of a transformed result is the sum of its tile.
            for sums in results[7 * spacing..].chunks(channels).take(batch.len()) {
                (offsets.iter_mut().zip(sums)).for_each(|(offset, sum)| *offset += sum);
            }
        }
    });
    change_basis::<Adjoint<Filter>, 3, 6>(&spaced(&points, step), square, taps, square);
    gradient
}

/// The step between the matrices of a transformed filter bank, padded as the workspace is.
fn point_step(channels: usize) -> usize {
    channels * channels + LANES
}

/// Asks the cache for one row of a tile, from a position on.
fn prefetch_tile(values: &[f32], position: usize, channels: usize) {
    let row = values.get(position * channels..(position + TILE) * channels);
    row.unwrap_or_default()
        .iter()
        .step_by(LANES)
        .for_each(prefetch);
}

/// Splits `count` tiles into batches of nearly equal size.
fn batches(count: usize) -> impl Iterator<Item = Range<usize>> {
    let size = count.div_ceil(count.div_ceil(BATCH)).next_multiple_of(4);
    (0..count)
        .step_by(size)
        .map(move |start| start..count.min(start + size))
}

/// Changes the basis of the `SIDE` x `SIDE` window centred on each of some tiles.
fn transform<B: Basis<6, SIDE>, const SIDE: usize>(
    map: &Map,
    tiles: Range<usize>,
    out: &mut [f32],
    step: usize,
) {
    static OUTSIDE: [f32; MOST_CHANNELS] = [0.0; MOST_CHANNELS];
    let (across, margin, values) = (map.width.div_ceil(TILE), (SIDE - TILE) / 2, &*map.values);
    let height = map.height / map.pictures;
    debug_assert!(map.pictures == 1 || height.is_multiple_of(TILE));
    for (index, tile) in tiles.enumerate() {
        let (top, left) = (tile / across * TILE, tile % across * TILE);
        let (picture, top) = (
            &values[top / height * height * map.row_len()..],
            top % height,
        );
        let entry = |i: usize, j: usize| {
            let (y, x) = (
                (top + i).wrapping_sub(margin),
                (left + j).wrapping_sub(margin),
            );
            match y < height && x < map.width {
                true => &picture[(y * map.width + x) * map.channels..],
                false => &OUTSIDE[..],
            }
        };
        // The rows are too short for the processor to see the next tile's coming.
        for y in top.saturating_sub(margin)..height.min(top + TILE + margin) {
            prefetch_tile(picture, y * map.width + left + TILE + margin, map.channels);
        }
        let entries = std::array::from_fn(|i| std::array::from_fn(|j| entry(i, j)));
        let out = &mut out[index * map.channels..];
        change_basis::<B, 6, SIDE>(&entries, map.channels, out, step);
    }
}
