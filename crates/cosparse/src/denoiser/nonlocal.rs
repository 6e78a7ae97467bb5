//! Filters groups of similar patches together, to use repetition that the cascade cannot see.
//!
//! The filter is the Wiener stage of BM3D (Dabov, Foi, Katkovnik and Egiazarian, 2007). It runs with
//! the cascade's estimate as its guide, and is averaged in.

use std::ops::Range;

use super::matching::{Corner, GROUP, Guide, LEN, REACH, SIDE};
use crate::Monitor;
use crate::Result;
use crate::array::cosine_rows;
use crate::linalg::vector::{add_scaled, cast};
use crate::linalg::vectorized;
use crate::model::cascade::map::{Aligned, lane_sum};
use crate::model::cascade::product::{Product, Strided, transposed};
use crate::runtime::check;
use crate::runtime::parallel;

/// The distance between the patches that gather a group.
const STRIDE: usize = 4;
/// The rows of pixels whose groups make one parallel task.
const BAND: usize = 16;
/// The bands that each thread filters between two looks for an interrupt.
const BANDS_PER_CHECK: usize = 12;
/// The Wiener stage's share of the answer.
const SHARE: f32 = 0.3;
/// A patch joins a group if its mismatch is at most this multiple of the third best, plus this.
const SLACK: (f32, f32) = (1.7, 0.1);

/// Improves `noise`, an estimate of the unit noise in `noisy`.
pub(super) fn refine(
    noisy: &[f32],
    width: usize,
    noise: &mut [f32],
    monitor: &dyn Monitor,
) -> Result<()> {
    let height = noisy.len() / width;
    if height.min(width) < 2 * SIDE {
        return Ok(());
    }
    let starts = |len: usize| (0..len - SIDE).step_by(STRIDE).chain([len - SIDE]);
    let corners: Vec<Corner> = starts(height)
        .flat_map(|top| starts(width).map(move |left| (top, left)))
        .collect();
    let changes = pass(noisy, width, noise, &corners, monitor)?;
    add_scaled(noise, SHARE, &changes);
    Ok(())
}

/// Filters the groups of the patches at some corners. Returns the mean change that the groups which
/// hold a pixel make to its noise.
fn pass(
    noisy: &[f32],
    width: usize,
    noise: &[f32],
    corners: &[Corner],
    monitor: &dyn Monitor,
) -> Result<Vec<f32>> {
    let (guide, cosines) = (Guide::new(noisy, noise, width), Cosines::new());
    let bands: Vec<&[Corner]> = corners.chunk_by(|a, b| a.0 / BAND == b.0 / BAND).collect();
    let rows = |band: &[Corner]| {
        band[0].0.saturating_sub(REACH)
            ..(noisy.len() / width).min(band[band.len() - 1].0 + REACH + SIDE)
    };
    let filter_band = |band: &[Corner]| {
        let mut filter = Filter::new(noisy, &guide, &cosines, rows(band));
        for &corner in band {
            vectorized(
                #[inline(always)]
                || filter.add_group(corner),
            );
        }
        filter.sums
    };
    let mut parts = Vec::new();
    for some in bands.chunks(BANDS_PER_CHECK * parallel::thread_count()) {
        check(monitor)?;
        let cost = 20_000 * some.iter().map(|band| band.len()).sum::<usize>();
        parts.extend(parallel::map(cost, some.len(), |band| {
            filter_band(some[band])
        }));
    }
    let mut sums = [(); 2].map(|()| vec![0.0; noisy.len()]);
    for (part, band) in parts.iter().zip(bands) {
        for (sums, part) in sums.iter_mut().zip(part) {
            add_scaled(
                &mut sums[rows(band).start * width..][..part.len()],
                1.0,
                part,
            );
        }
    }
    let [mut changes, weights] = sums;
    for (change, weight) in changes.iter_mut().zip(weights) {
        *change /= weight.max(f32::MIN_POSITIVE);
    }
    Ok(changes)
}

/// One task's workspace. A group is stored by pixel and then by patch.
struct Filter<'a> {
    noisy: &'a [f32],
    guide: &'a Guide,
    cosines: &'a Cosines,
    first_row: usize,
    /// The weighted sum of the changes, and the sum of the weights.
    sums: [Vec<f32>; 2],
    keys: Vec<u64>,
    groups: [Aligned; 3],
}

impl<'a> Filter<'a> {
    fn new(noisy: &'a [f32], guide: &'a Guide, cosines: &'a Cosines, rows: Range<usize>) -> Self {
        Self {
            noisy,
            guide,
            cosines,
            first_row: rows.start,
            sums: [(); 2].map(|()| vec![0.0; rows.len() * guide.width]),
            keys: Vec::new(),
            groups: [(); 3].map(|()| Aligned::zeros(LEN * GROUP)),
        }
    }

    #[inline(always)]
    fn add_group(&mut self, corner: Corner) {
        let width = self.guide.width;
        let matches = self.guide.best_matches(corner, &mut self.keys);
        let worst = SLACK.0 * matches[3].1 + SLACK.1;
        let members = &matches[..matches
            .partition_point(|(_, mismatch)| *mismatch <= worst)
            .max(2)];
        let count = members.len();
        let [guide, noisy, spare] = self
            .groups
            .each_mut()
            .map(|group| &mut group[..LEN * GROUP]);
        for (member, &((y, x), _)) in matches.iter().enumerate() {
            for i in 0..SIDE {
                let (guessed, seen) = (
                    self.guide.line(y + i, x),
                    &self.noisy[(y + i) * width + x..][..SIDE],
                );
                for j in 0..SIDE {
                    guide[(i * SIDE + j) * GROUP + member] = guessed[j];
                    noisy[(i * SIDE + j) * GROUP + member] = seen[j];
                }
            }
        }
        let (guide, spare) = self.cosines.transform(count, FORWARD, guide, spare);
        let (noisy, spare) = self.cosines.transform(count, FORWARD, noisy, spare);
        // The guide's mean stands, so that the image's offset plays no part.
        (guide[0], noisy[0]) = (0.0, 0.0);
        let mut kept = [0.0; GROUP];
        for (guide, noisy) in guide
            .as_chunks::<GROUP>()
            .0
            .iter()
            .zip(noisy.as_chunks_mut::<GROUP>().0)
        {
            for k in 0..GROUP {
                let (guessed, seen) = (guide[k], noisy[k]);
                let gain = 1.0 - 1.0 / (1.0 + guessed * guessed);
                noisy[k] = guessed - gain * seen;
                kept[k] += gain * gain;
            }
        }
        let weight = 1.0 / (1.0 + lane_sum(&kept, |power| power));

        let (changes, _) = self.cosines.transform(count, INVERSE, noisy, spare);
        for (member, &((y, x), _)) in members.iter().enumerate() {
            for i in 0..SIDE {
                let at = (y - self.first_row + i) * width + x;
                let line: [f32; SIDE] =
                    std::array::from_fn(|j| changes[(i * SIDE + j) * GROUP + member]);
                for (sums, terms) in self.sums.iter_mut().zip([line, [1.0; SIDE]]) {
                    let sums: &mut [f32; SIDE] = sums[at..]
                        .first_chunk_mut()
                        .expect("the patch lies in the band");
                    *sums = std::array::from_fn(|j| sums[j] + weight * terms[j]);
                }
            }
        }
    }
}

const FORWARD: usize = 0;
const INVERSE: usize = 1;

/// For each length up to `GROUP`, the cosine transform and its inverse, padded with zeros to `GROUP²`.
struct Cosines(Vec<[Aligned; 2]>);

impl Cosines {
    fn new() -> Self {
        let padded = |len: usize| {
            let mut matrix = Aligned::zeros(GROUP * GROUP);
            let rows: Vec<f32> = cast(&cosine_rows([1, 1, len]));
            matrix
                .chunks_mut(GROUP)
                .zip(rows.chunks(len))
                .for_each(|(padded, row)| padded[..len].copy_from_slice(row));
            let transpose = transposed(&matrix, GROUP);
            [matrix, transpose]
        };
        Self((1..=GROUP).map(padded).collect())
    }

    /// Transforms the first `count` patches of a group along all three axes.
    ///
    /// Returns the buffer that holds the result, and the one that is now spare.
    fn transform<'a>(
        &self,
        count: usize,
        direction: usize,
        group: &'a mut [f32],
        out: &'a mut [f32],
    ) -> (&'a mut [f32], &'a mut [f32]) {
        let line = Strided::rows(&self.0[SIDE - 1][direction], GROUP);
        let multiply = |left: Strided, right: &[f32], out: &mut [f32], size: [usize; 3]| {
            Product {
                size,
                left,
                right: (right, size[2]),
                out: (out, size[2]),
                add: false,
            }
            .run();
        };
        multiply(line, group, out, [SIDE, SIDE, SIDE * GROUP]);
        for (from, to) in out
            .chunks_exact(SIDE * GROUP)
            .zip(group.chunks_exact_mut(SIDE * GROUP))
        {
            multiply(line, from, to, [SIDE, SIDE, GROUP]);
        }
        multiply(
            Strided::rows(group, GROUP),
            &self.0[count - 1][1 - direction],
            out,
            [LEN, count, GROUP],
        );
        (out, group)
    }
}
