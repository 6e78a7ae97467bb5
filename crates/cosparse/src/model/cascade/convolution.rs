//! 3x3 convolutions of feature maps, with zeros beyond the edges, and their gradients.
//!
//! The weights are a matrix of `9 channels + 1` rows, ordered by tap and then input channel, with
//! the offsets in the last row. It has one column for each output channel.

use std::cell::RefCell;
use std::ops::Range;

use super::map::{Aligned, LANES, Map};
use super::product::{Product, Strided, transposed};
use super::winograd::{Adjoint, Basis, Filter, Input, Output, POINTS, TILE, change_basis, spaced};
use crate::linalg::vectorized;
use crate::runtime::parallel;

/// The most channels that a map may have.
pub(crate) const MAX_CHANNELS: usize = 64;
/// Tiles transformed together: enough to reuse each weight, few enough to stay in the cache.
const BATCH: usize = 32;
/// The step between transformed tiles. The extra cache line spreads them over the cache's sets.
const STEP: usize = POINTS * MAX_CHANNELS + LANES;

thread_local! {
    static WORKSPACE: RefCell<[Aligned; 2]> = RefCell::new([(); 2].map(|()| Aligned::zeros(BATCH * STEP)));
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
        let mut points = Aligned::zeros(POINTS * step);
        change_basis::<Filter, 6, 3>(taps, offsets.len().pow(2), &mut points, step);
        Self { points, offsets }
    }

    /// Writes the result to `out`, or adds it if `add`.
    pub fn apply(&self, input: &Map, out: &mut Map, add: bool) {
        let across = input.width.div_ceil(TILE);
        let tile_rows = (BATCH / across).max(1);
        let bands = out
            .values
            .chunks_mut(tile_rows * TILE * input.row_len())
            .enumerate();
        parallel::for_each(input.values.len() * input.channels, bands, |(band, out)| {
            let count = across * out.len().div_ceil(TILE * input.row_len());
            let first = band * tile_rows * across;
            WORKSPACE.with_borrow_mut(|[tiles, mixed]| {
                for batch in batches(count) {
                    transform::<Input, 6>(input, first + batch.start..first + batch.end, tiles);
                    self.mix(batch.len(), tiles, mixed);
                    for (tile, mixed) in batch.zip(mixed.chunks(STEP)) {
                        self.write_tile(
                            mixed,
                            [tile / across * TILE, tile % across * TILE],
                            input.width,
                            out,
                            add,
                        );
                    }
                }
            });
        });
    }

    /// Mixes the channels at each of the points of `count` transformed tiles.
    fn mix(&self, count: usize, tiles: &[f32], mixed: &mut [f32]) {
        let channels = self.offsets.len();
        for (point, weights) in self.points.chunks_exact(point_step(channels)).enumerate() {
            Product {
                size: [count, channels, channels],
                left: Strided::rows(&tiles[point * channels..], STEP),
                right: (weights, channels),
                out: (&mut mixed[point * channels..], STEP),
                add: false,
            }
            .run();
        }
    }

    fn write_tile(
        &self,
        mixed: &[f32],
        [top, left]: [usize; 2],
        width: usize,
        out: &mut [f32],
        add: bool,
    ) {
        let channels = self.offsets.len();
        let mut tile = [0.0; TILE * TILE * MAX_CHANNELS];
        change_basis::<Output, 4, 6>(&spaced(mixed, channels), channels, &mut tile, channels);
        vectorized(
            #[inline(always)]
            || {
                let rows = out[top * width * channels..].chunks_mut(width * channels);
                for (row, results) in
                    rows.zip(tile[..TILE * TILE * channels].chunks(TILE * channels))
                {
                    for (out, results) in row[left * channels..]
                        .chunks_mut(channels)
                        .zip(results.chunks(channels))
                    {
                        let pairs = out.iter_mut().zip(
                            results
                                .iter()
                                .zip(&self.offsets)
                                .map(|(sum, offset)| sum + offset),
                        );
                        pairs
                            .for_each(|(out, value)| *out = if add { *out + value } else { value });
                    }
                }
            },
        );
    }
}

/// Writes the gradient of a convolution's weights, from its input and the gradient of its result.
pub(crate) fn weight_gradient(input: &Map, result: &Map, gradient: &mut [f32]) {
    let channels = input.channels;
    let step = point_step(channels);
    let mut points = Aligned::zeros(POINTS * step);
    WORKSPACE.with_borrow_mut(|[inputs, results]| {
        for batch in batches(input.height.div_ceil(TILE) * input.width.div_ceil(TILE)) {
            transform::<Input, 6>(input, batch.clone(), inputs);
            transform::<Adjoint<Output>, 4>(result, batch.clone(), results);
            for (point, sums) in points.chunks_exact_mut(step).enumerate() {
                Product {
                    size: [channels, batch.len(), channels],
                    left: Strided::columns(&inputs[point * channels..], STEP),
                    right: (&results[point * channels..], STEP),
                    out: (sums, channels),
                    add: true,
                }
                .run();
            }
        }
    });
    let square = channels * channels;
    let (taps, offsets) = gradient.split_at_mut(9 * square);
    change_basis::<Adjoint<Filter>, 3, 6>(&spaced(&points, step), square, taps, square);
    offsets.fill(0.0);
    for vector in result.values.chunks_exact(channels) {
        offsets
            .iter_mut()
            .zip(vector)
            .for_each(|(sum, value)| *sum += value);
    }
}

/// The step between the matrices of a transformed filter bank, padded as `STEP` is.
fn point_step(channels: usize) -> usize {
    channels * channels + LANES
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
) {
    static OUTSIDE: [f32; MAX_CHANNELS] = [0.0; MAX_CHANNELS];
    let (across, margin, values) = (map.width.div_ceil(TILE), (SIDE - TILE) / 2, &*map.values);
    for (tile, out) in tiles.zip(out.chunks_mut(STEP)) {
        let (top, left) = (tile / across * TILE, tile % across * TILE);
        let mut entries = [[&OUTSIDE[..]; SIDE]; SIDE];
        for (i, row) in entries.iter_mut().enumerate() {
            for (j, entry) in row.iter_mut().enumerate() {
                let (y, x) = (
                    (top + i).wrapping_sub(margin),
                    (left + j).wrapping_sub(margin),
                );
                if y < map.height && x < map.width {
                    *entry = &values[(y * map.width + x) * map.channels..];
                }
            }
        }
        change_basis::<B, 6, SIDE>(&entries, map.channels, out, map.channels);
    }
}
