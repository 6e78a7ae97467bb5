//! How large blocks should be, and how much around each must be restored with it.

use super::{Blocks, Span, Statistics, Task, sides};
use crate::Result;
use crate::array::{Region, Shape, Tiling, count, rank, size};
use crate::error::ensure;
use crate::restore::dead_lines::NEAR;
use crate::restore::hole_map::{HOLE, HoleMap};
use crate::solver::janssen;

/// The mark of a cell in which some plane has no known sample.
pub(super) const GAP: u8 = 4;
/// The side of the cells of the map of holes, for each number of axes.
const CELLS: [usize; 4] = [1, 256, 16, 8];
/// Inpainting reaches this many of the denoiser's margins, plus so many widths of the holes.
const REACH: (usize, usize) = (2, 2);
/// But beyond those widths, no further than twice what a signal's gaps are predicted from.
const FARTHEST: usize = 2 * janssen::REACH;
/// A block is at least this many times as wide as its margin, so that little work is repeated.
const LEAST_MARGINS: usize = 4;
/// Of a margin, this much counts for that. A signal's longest patches would undo the caller's chunks.
const JOINED_MARGIN: usize = 2048;
/// The most samples, of all channels, in the summaries of one survey.
const MOST_SURVEYED: usize = 1 << 23;
/// A window may have so many samples, or else so many times those of its block.
const LARGEST_WINDOW: (usize, usize) = (1 << 28, 16);

impl Blocks<'_> {
    /// The lengths of good blocks along each axis, given those in which the array is stored.
    ///
    /// Short ones are joined, as are colours. Many channels are split among several surveys.
    pub fn lengths(&self, stored: &[Vec<usize>]) -> Vec<Vec<usize>> {
        let margin = self.margin(self.cell(), &[]);
        let along = |(axis, stored): (usize, &Vec<usize>)| {
            if Some(axis) == self.channel_axis() && !self.joins_channels() {
                let most = MOST_SURVEYED / self.places(&self.whole()).len();
                return split(stored, most.max(1));
            }
            let slot = self.axes().iter().position(|&other| other == Some(axis));
            join(
                stored,
                slot.map_or(usize::MAX, |slot| {
                    LEAST_MARGINS * margin[slot].min(JOINED_MARGIN)
                }),
            )
        };
        stored.iter().enumerate().map(along).collect()
    }

    pub(super) fn cell(&self) -> usize {
        CELLS[rank(self.layout.shape)]
    }

    /// How far a sample's influence goes, among holes that hold no cube of this width.
    fn margin(&self, width: usize, statistics: &[Statistics]) -> Shape {
        let (denoiser, margins) = (
            self.job.denoiser(),
            statistics
                .iter()
                .map(|own| self.job.sources(own).final_margin()),
        );
        match (self.job.task, &self.job.kernel) {
            (Task::Deblur(_), Some(kernel)) => kernel.tiling(denoiser.tiling()).margin,
            (Task::Denoise(_) | Task::Deblur(_), _) => {
                margins.fold(denoiser.final_margin(), Shape::max)
            }
            (Task::Inpaint, _) => denoiser
                .tiling()
                .margin
                .map(|margin| (REACH.0 * margin).min(FARTHEST) + REACH.1 * width),
        }
    }

    /// The box whose restoration agrees with the whole's inside `span`; `None` if far from holes.
    pub(super) fn window(
        &self,
        span: &Span,
        statistics: &[Statistics],
        holes: Option<&HoleMap>,
    ) -> Result<Option<Span>> {
        let (inner, tiling) = (
            self.part(span)?.region,
            statistics
                .iter()
                .map(|own| self.job.sources(own).tiling())
                .max_by_key(|tiling| tiling.step),
        );
        let tiling = tiling.unwrap_or(self.job.denoiser().tiling());
        let mut width = 1;
        if let Some(holes) = holes {
            let near = self.widened(&inner, [NEAR; 3], [1; 3]);
            if !holes.any(&near, |mark| mark & HOLE != 0) {
                return Ok(None);
            }
            width = self.cell();
            let near = |width| self.widened(&inner, tiling.margin.map(|m| m + width), [width; 3]);
            while width < size(self.layout.shape) && self.has_gap(holes, &near(width), width) {
                width *= 2;
            }
        }
        // The denoiser's patches, and the first guess's coarse grids, must fall as the whole's do.
        let steps = tiling
            .step
            .map(|step| step * (width >> step.trailing_zeros()).max(1));
        // Noise that is followed must be found in the same spans, each with all that it reads.
        let (margin, steps) = match statistics
            .iter()
            .filter_map(|own| own.noise[0].span())
            .max()
        {
            Some(span) if holes.is_none() => ([0, 0, 2 * span], [1, 1, span]),
            _ => (self.margin(width, statistics), steps),
        };
        let (outer, mut window) = (self.widened(&inner, margin, steps), span.clone());
        for (axis, range) in self.axes().into_iter().zip(outer.0) {
            axis.into_iter()
                .for_each(|axis| window[axis] = range.clone());
        }
        let (samples, most) = (
            count(&sides(&window)),
            LARGEST_WINDOW.1 * count(&sides(span)),
        );
        ensure!(
            width <= self.cell() || samples <= LARGEST_WINDOW.0.max(most),
            "the hole near {span:?} is over {} samples wide: filling it takes a window of shape \
             {:?}, which exceeds the limit of 2^28 samples. Use larger blocks, or a coarser array",
            width / 2,
            sides(&window)
        );
        Ok(Some(window))
    }

    /// A region with a margin all round, and its ends moved out to multiples of `step`.
    fn widened(&self, region: &Region, margin: Shape, step: Shape) -> Region {
        let core = region.shape();
        Tiling { core, margin, step }.widened(region, self.layout.shape, 1)
    }

    /// Whether one of the cubes of this width that tile a region holds nothing but gaps.
    fn has_gap(&self, holes: &HoleMap, region: &Region, width: usize) -> bool {
        // A sliver at the array's far end would pass for a wide hole, so the last cube moves in.
        let ranges = |axis: usize| {
            let len = self.layout.shape[axis];
            let ends = region.0[axis]
                .clone()
                .step_by(width)
                .map(move |start| len.min(start + width));
            ends.map(move |end| end.saturating_sub(width)..end)
        };
        ranges(0).any(|z| {
            ranges(1).any(|y| {
                ranges(2).any(|x| !holes.any(&Region([z.clone(), y.clone(), x]), |m| m & GAP == 0))
            })
        })
    }
}

/// Joins neighbours until each is at least `least` long, or there is only one.
fn join(lengths: &[usize], least: usize) -> Vec<usize> {
    let (mut joined, mut pending) = (Vec::new(), 0);
    for length in lengths {
        pending += length;
        if pending >= least.max(1) {
            joined.push(std::mem::take(&mut pending));
        }
    }
    match joined.last_mut() {
        // What is left stands alone if it is long enough, so that no block doubles.
        Some(last) if pending < least.max(2) / 2 => *last += pending,
        _ => joined.push(pending),
    }
    joined
}

/// Cuts each length into pieces of at most `most`.
fn split(lengths: &[usize], most: usize) -> Vec<usize> {
    let pieces = |&len: &usize| (0..len).step_by(most).map(move |at| most.min(len - at));
    lengths.iter().flat_map(pieces).collect()
}
