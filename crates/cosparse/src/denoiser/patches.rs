//! Overlapping patches of a block: cutting them out, and averaging what is found in each.

use crate::Monitor;
use crate::array::Layout;
use crate::array::Tiling;
use crate::array::{Shape, rank, size};
use crate::error::ensure;
use crate::model::Patterns;
use crate::model::cascade::map::{lane_sum, mirror};
use crate::runtime::check;
use crate::runtime::parallel;
use crate::{Error, Result};

/// The numbers in a batch of patches, and the batches that are held at once.
const BATCH: (usize, usize) = (1 << 15, 32);

/// The patches that a model sees.
#[derive(Clone, Debug)]
pub(super) struct PatchGrid {
    pub side: Shape,
    pub stride: Shape,
    /// Whether each patch loses its mean.
    pub centred: bool,
    /// The window that multiplies a patch as it is cut and again as it is put back. Patches with
    /// one hang over the block's ends, so that every sample is near some patch's middle.
    pub taper: Option<Vec<f32>>,
}

/// Sums over the patches that hold each sample.
pub(super) struct Average {
    sums: Vec<f32>,
    weights: Vec<f32>,
}

impl Average {
    pub fn new(len: usize) -> Self {
        Self {
            sums: vec![0.0; len],
            weights: vec![0.0; len],
        }
    }

    pub fn finish(mut self) -> Vec<f32> {
        self.sums
            .iter_mut()
            .zip(self.weights)
            .for_each(|(sum, weight)| *sum /= weight);
        self.sums
    }
}

/// Replaces a batch of noisy patches by their noise, given the same patches of any guide, and
/// returns how much each should count.
pub(super) type Rule<'a> = &'a (dyn Fn(&mut [f32], Option<&[f32]>) -> Result<Vec<f32>> + Sync);

impl PatchGrid {
    /// The patches of a learned model. One that was learned on plain vectors describes the whole
    /// array if it has that many samples, and otherwise a run, a square or a cube.
    pub fn of(patterns: &Patterns, layout: &Layout) -> Result<Self> {
        let (len, axes) = (patterns.signal_len(), layout.sides.len().min(3));
        let sides = match patterns.patch_shape() {
            Some(sides) => sides.to_vec(),
            None if len == size(layout.shape) => {
                return Ok(Self {
                    side: layout.shape,
                    stride: layout.shape,
                    centred: false,
                    taper: None,
                });
            }
            None => {
                let cube =
                    |axes: usize| vec![(len as f64).powf(1.0 / axes as f64).round() as usize; axes];
                let mut cubes = (axes.min(2)..=axes).rev().map(cube);
                cubes.find(|sides| sides.iter().product::<usize>() == len).ok_or_else(|| {
                    Error::Invalid(format!("the model's {len} samples are neither the whole of an array of shape {:?} nor a square patch of it", layout.sides))
                })?
            }
        };
        ensure!(
            sides.len() <= axes,
            "the model is for patches of shape {sides:?}, but the data has shape {:?}",
            layout.sides
        );
        let mut side = [1; 3];
        side[3 - sides.len()..].copy_from_slice(&sides);
        let overlaps = if rank(side) == 3 { 4 } else { 8 };
        Ok(Self {
            side,
            stride: side.map(|side| side.div_ceil(overlaps)),
            centred: true,
            taper: None,
        })
    }

    /// The tiling for `passes` passes, each of which reaches a patch further.
    pub fn tiling(&self, passes: usize) -> Tiling {
        let usual = [1, 1 << 16, 512, 96][rank(self.side)];
        let core = self
            .side
            .map(|side| if side == 1 { 1 } else { usual.max(8 * side) });
        Tiling {
            core,
            margin: self.side.map(|side| passes * (side - 1)),
            step: self.stride,
        }
    }

    /// Adds what `rule` finds in each patch of a block to an average.
    pub fn add(
        &self,
        (block, guide): (&[f32], Option<&[f32]>),
        shape: Shape,
        rule: Rule,
        average: &mut Average,
        monitor: &dyn Monitor,
    ) -> Result<()> {
        let starts: [Vec<isize>; 3] = std::array::from_fn(|axis| self.starts(axis, shape[axis]));
        let counts = starts.each_ref().map(Vec::len);
        let corner = |index: usize| {
            [
                starts[0][index / counts[2] / counts[1]],
                starts[1][index / counts[2] % counts[1]],
                starts[2][index % counts[2]],
            ]
        };
        let (len, total) = (size(self.side), size(counts));
        let batch = BATCH.0.div_ceil(len);
        for first in (0..total).step_by(batch * BATCH.1) {
            check(monitor)?;
            let members = |index: usize| {
                (first + index * batch..total.min(first + (index + 1) * batch)).map(corner)
            };
            let held = (total - first).min(batch * BATCH.1);
            let found = parallel::map(held * len * len, held.div_ceil(batch), |index| {
                let cut = |source| self.cut(source, shape, members(index));
                let mut patches = cut(block);
                rule(&mut patches, guide.map(cut).as_deref()).map(|weights| (patches, weights))
            });
            for (index, result) in found.into_iter().enumerate() {
                let (patches, weights) = result?;
                for ((patch, weight), corner) in
                    patches.chunks_exact(len).zip(weights).zip(members(index))
                {
                    self.paste(patch, weight, corner, shape, average);
                }
            }
        }
        Ok(())
    }

    fn starts(&self, axis: usize, len: usize) -> Vec<isize> {
        let (side, stride) = (self.side[axis] as isize, self.stride[axis]);
        let last = (len as isize - side).max(0);
        match self.taper {
            Some(_) => (stride as isize - side..len as isize)
                .step_by(stride)
                .collect(),
            None => (0..last).step_by(stride).chain([last]).collect(),
        }
    }

    fn cut(
        &self,
        block: &[f32],
        shape: Shape,
        corners: impl ExactSizeIterator<Item = [isize; 3]>,
    ) -> Vec<f32> {
        let (side, len) = (self.side, size(self.side));
        let mut patches = Vec::with_capacity(corners.len() * len);
        for [front, top, left] in corners {
            for z in (front..).take(side[0]) {
                for y in (top..).take(side[1]) {
                    let line = &block
                        [(mirror(z, shape[0]) * shape[1] + mirror(y, shape[1])) * shape[2]..]
                        [..shape[2]];
                    match usize::try_from(left)
                        .ok()
                        .and_then(|left| line.get(left..left + side[2]))
                    {
                        Some(inside) => patches.extend_from_slice(inside),
                        None => patches
                            .extend((left..).take(side[2]).map(|x| line[mirror(x, shape[2])])),
                    }
                }
            }
        }
        for patch in patches.chunks_exact_mut(len).filter(|_| self.centred) {
            let first = patch[0];
            let mean = first + lane_sum(patch, |value| value - first) / len as f32;
            patch.iter_mut().for_each(|value| *value -= mean);
            patch
                .iter_mut()
                .zip(self.taper.iter().flatten())
                .for_each(|(value, taper)| *value *= taper);
        }
        patches
    }

    fn paste(
        &self,
        patch: &[f32],
        weight: f32,
        [front, top, left]: [isize; 3],
        shape: Shape,
        average: &mut Average,
    ) {
        let side = self.side;
        let (skipped, start) = ((-left).max(0) as usize, left.max(0) as usize);
        let width = (side[2] - skipped).min(shape[2] - start);
        for (i, z) in (front as usize..shape[0]).take(side[0]).enumerate() {
            for (j, y) in (top as usize..shape[1]).take(side[1]).enumerate() {
                let (from, to) = (
                    (i * side[1] + j) * side[2] + skipped,
                    (z * shape[1] + y) * shape[2] + start,
                );
                let terms = average.sums[to..][..width]
                    .iter_mut()
                    .zip(&mut average.weights[to..][..width])
                    .zip(&patch[from..]);
                match &self.taper {
                    None => terms.for_each(|((sum, total), value)| {
                        (*sum, *total) = (*sum + weight * value, *total + weight)
                    }),
                    Some(taper) => {
                        terms
                            .zip(&taper[from..])
                            .for_each(|(((sum, total), value), taper)| {
                                (*sum, *total) = (
                                    *sum + weight * taper * value,
                                    *total + weight * taper * taper,
                                );
                            })
                    }
                }
            }
        }
    }
}
