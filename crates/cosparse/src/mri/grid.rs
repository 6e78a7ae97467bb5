//! What the zeros of Cartesian k-space say about how it was sampled.

use super::spikes;
use crate::array::{Cut, Shape, point, rank, size};
use crate::error::ensure;
use crate::runtime::check;
use crate::{Monitor, Result, c32};

/// Along an axis of an image's k-space, the strongest line has at least this multiple of the mean
/// power. Along one of slices or coils, it has less than the second.
const PEAK: (f64, f64) = (6.0, 2.0);
/// A volume is solved plane by plane only if the planes are this wide, or the largest that it has.
const WIDE: usize = 32;

/// The sampled places, with their count and their power in each plane across each axis.
pub(super) struct Pattern {
    shape: Shape,
    keep: Vec<bool>,
    spikes: Vec<usize>,
    counts: [Vec<usize>; 3],
    powers: [Vec<f64>; 3],
}

impl Pattern {
    /// A place is sampled if any coil is not zero there.
    pub fn new(kspace: &[c32], shape: Shape, monitor: &dyn Monitor) -> Result<Self> {
        let (mut keep, mut totals) = (vec![false; size(shape)], vec![0.0; size(shape)]);
        for coil in kspace.chunks(size(shape)) {
            check(monitor)?;
            for ((value, kept), total) in coil.iter().zip(&mut keep).zip(&mut totals) {
                (*kept, *total) = (*kept | (*value != c32::ZERO), *total + value.norm_sqr());
            }
        }
        let spikes = spikes::find(&totals, shape, monitor)?;
        spikes.iter().for_each(|&at| totals[at] = 0.0);
        let mut counts = shape.map(|side| vec![0; side]);
        let mut powers = shape.map(|side| vec![0.0; side]);
        for at in (0..keep.len()).filter(|&at| keep[at]) {
            for (axis, i) in point(shape, at).into_iter().enumerate() {
                counts[axis][i] += 1;
                powers[axis][i] += f64::from(totals[at]);
            }
        }
        Ok(Self {
            shape,
            keep,
            spikes,
            counts,
            powers,
        })
    }

    fn sampled(&self, axis: usize) -> Vec<usize> {
        Vec::from_iter((0..self.shape[axis]).filter(|&i| self.counts[axis][i] > 0))
    }

    /// Refuses an array whose axes are plainly not those of centred k-space.
    pub fn check_axes(&self, coils: usize) -> Result<()> {
        let peaks = [0, 1, 2].map(|axis| {
            let (sampled, powers) = (self.sampled(axis), &self.powers[axis]);
            let top = sampled
                .iter()
                .copied()
                .max_by(|&i, &j| powers[i].total_cmp(&powers[j]));
            let mean = powers.iter().sum::<f64>() / sampled.len() as f64;
            top.map_or((0, 0.0), |top| (top, powers[top] / mean))
        });
        if peaks.iter().all(|peak| peak.1 < PEAK.0) {
            return Ok(());
        }
        for (&side, (top, height)) in self.shape.iter().zip(peaks) {
            ensure!(
                height >= PEAK.1 || side < 3 || (rank(self.shape) < 3 && coils <= side),
                "the axis of length {side} has no peak, so it does not look like k-space: \
                 the coils come first, and an axis of slices must be named (slice_axis=)"
            );
            ensure!(
                height < PEAK.1 || top.abs_diff(side / 2) <= side / 4,
                "k-space peaks at {top} along its axis of length {side}, but the zero frequency \
                 must be in the middle: apply fftshift, and put the coils first"
            );
        }
        Ok(())
    }

    /// The side of the centred box that holds every sample along an axis.
    fn extent(&self, axis: usize) -> usize {
        let middle = self.shape[axis] / 2;
        let side = |i: usize| 2 * i.abs_diff(middle) + usize::from(i >= middle);
        self.sampled(axis).into_iter().map(side).max().unwrap_or(1)
    }

    /// The centred box that was scanned, without the zeros that only refine the image's grid. A margin
    /// no wider than a gap between lines is not such zeros.
    pub fn band(&self) -> Shape {
        [0, 1, 2].map(|axis| {
            let (sampled, side) = (self.sampled(axis), self.shape[axis]);
            let gap = sampled
                .windows(2)
                .map(|pair| pair[1] - pair[0])
                .max()
                .unwrap_or(side);
            Some(self.extent(axis))
                .filter(|extent| extent + 2 * gap < side)
                .unwrap_or(side)
        })
    }

    /// The places to use: those without a spike. Across a `readout` they stand for whole lines.
    pub fn usable(mut self, readout: Option<usize>) -> Vec<bool> {
        self.spikes.iter().for_each(|&at| self.keep[at] = false);
        let Some(axis) = readout else {
            return self.keep;
        };
        let cut = Cut::new(self.shape, axis);
        let mut lines = vec![true; self.keep.len() / cut.count()];
        for slice in self.sampled(axis) {
            (lines.iter_mut().zip(cut.positions(slice)))
                .for_each(|(line, at)| *line &= self.keep[at]);
        }
        lines
    }

    /// A volume's axis that is sampled in whole lines.
    pub fn readout(&self) -> Option<usize> {
        let (shape, mut axes) = (self.shape, [0, 1, 2]);
        axes.sort_by_key(|&axis| shape[axis]);
        let is_wide = |axis: usize| axis == axes[0] || shape[axes[0]] >= WIDE;
        let mut candidates = axes
            .into_iter()
            .filter(|&axis| rank(shape) == 3 && is_wide(axis));
        candidates.find_map(|axis| {
            let (sampled, cut) = (self.sampled(axis), Cut::new(shape, axis));
            let plane = |slice: usize| cut.positions(slice).map(|at| self.keep[at]);
            let lines = Vec::from_iter(plane(*sampled.first()?));
            let is_whole = sampled.len() + 1 >= self.extent(axis)
                && sampled
                    .iter()
                    .all(|&slice| plane(slice).eq(lines.iter().copied()));
            is_whole.then_some(axis)
        })
    }
}
