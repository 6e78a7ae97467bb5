//! The default denoiser of volumes and stacks.
//!
//! The cascade sees three neighbouring slices at a time, as it would three colours, across each axis
//! in turn. The mean of those estimates guides a filter of [groups](super::groups) of similar cubes,
//! which finds what repeats over more slices than three.

use super::analysis::Analysis;
use super::groups::Shrinkage;
use super::matching::SIDE;
use super::photograph::Photograph;
use super::{Denoiser, Purpose, each_plane, groups};
use crate::array::{Shape, Stack, Tiling, as_opponents, opponents};
use crate::linalg::vector::{add_scaled, blend};
use crate::model::cascade::{Cascade, Conditions};
use crate::runtime::{parallel::thread_count, try_map};
use crate::{Monitor, Result};

/// The cascade is of no use on slices that are narrower than this.
const NARROWEST: usize = 12;
/// Each filtering of the groups, and the share of the estimate that it replaces.
const PASSES: [(Shrinkage, f32); 2] = [(Shrinkage::Threshold, 0.5), (Shrinkage::Wiener, 1.0)];
/// The cascade's share of the result: it does better than the groups on what is smooth.
const CASCADE_SHARE: f32 = 0.3;

pub(super) struct Volume {
    photograph: Photograph,
    /// For rounds, where it is cheaper, and for what is too small.
    cosines: Analysis,
}

impl Volume {
    /// `None` if a volume of this shape is too thin or too small.
    pub fn new(shape: Shape) -> Result<Option<Self>> {
        let cosines = Analysis::cosines(shape)?;
        Ok((!axes(shape).is_empty()).then(|| Self {
            photograph: Photograph::new(Cascade::shipped()),
            cosines,
        }))
    }

    fn estimate(&self, noisy: &[f32], shape: Shape, monitor: &dyn Monitor) -> Result<Vec<f32>> {
        let (axes, mut noise) = (axes(shape), vec![0.0; noisy.len()]);
        for &axis in &axes {
            let found = self.across(axis, noisy, shape, monitor)?;
            add_scaled(&mut noise, 1.0 / axes.len() as f32, &found);
        }
        let of_cascade = noise.clone();
        for (shrinkage, share) in PASSES {
            let clean =
                Vec::from_iter(noisy.iter().zip(&noise).map(|(noisy, noise)| noisy - noise));
            let grouped = groups::noise(noisy, &clean, shape, shrinkage, monitor)?;
            blend(&mut noise, share, &grouped);
        }
        blend(&mut noise, CASCADE_SHARE, &of_cascade);
        Ok(noise)
    }

    /// The cascade's estimate on the slices across an axis.
    fn across(
        &self,
        axis: usize,
        noisy: &[f32],
        shape: Shape,
        monitor: &dyn Monitor,
    ) -> Result<Vec<f32>> {
        let (strides, [down, along]) = ([shape[1] * shape[2], shape[2], 1], others(axis));
        let (height, width, len) = (shape[down], shape[along], shape[axis]);
        let offset = |at: usize| at / width * strides[down] + at % width * strides[along];
        let offsets = Vec::from_iter((0..height * width).map(offset));
        let (area, rotation) = (offsets.len(), opponents().map(|row| row.map(|w| w as f32)));
        let run = |&first: &usize, monitor: &dyn Monitor| {
            let planes = [0, 1, 2].map(|slice| {
                let start = (first + slice) * strides[axis];
                Vec::from_iter(offsets.iter().map(|offset| noisy[start + offset]))
            });
            let sources = Stack {
                shape: [1, height, width],
                values: as_opponents(&planes.each_ref().map(Vec::as_slice)),
            };
            let (slices, view) = (Conditions::slices(), Purpose::Round(first % 8 + axis));
            (self.photograph).conditioned_noise(&sources, slices, view, monitor)
        };
        let firsts = Vec::from_iter((0..len - 3).step_by(2).chain([len - 3]));
        let mut noise = vec![0.0; noisy.len()];
        for some in firsts.chunks(8 * thread_count()) {
            for (first, found) in some
                .iter()
                .zip(try_map(usize::MAX, some.iter(), monitor, run)?)
            {
                for slice in 0..3 {
                    let holds = |other: &&usize| (**other..**other + 3).contains(&(first + slice));
                    let share = 1.0 / firsts.iter().filter(holds).count() as f32;
                    let mut values = vec![0.0; area];
                    for (source, weights) in found.planes().zip(rotation) {
                        add_scaled(&mut values, share * weights[slice], source);
                    }
                    let start = (first + slice) * strides[axis];
                    (offsets.iter().zip(values)).for_each(|(at, value)| noise[start + at] += value);
                }
            }
        }
        Ok(noise)
    }
}

fn others(axis: usize) -> [usize; 2] {
    [[1, 2], [0, 2], [0, 1]][axis]
}

/// The axes across which slices are worth taking.
fn axes(shape: Shape) -> Vec<usize> {
    let is_thick = shape.iter().all(|&side| side >= SIDE);
    let is_wide = |axis: usize| others(axis).iter().all(|&other| shape[other] >= NARROWEST);
    (0..3).filter(|&axis| is_thick && is_wide(axis)).collect()
}

impl Denoiser for Volume {
    fn name(&self) -> &'static str {
        "cascade and groups of cubes"
    }

    fn tiling(&self) -> Tiling {
        Tiling {
            core: [96; 3],
            margin: [16; 3],
            step: [8; 3],
        }
    }

    fn final_margin(&self) -> Shape {
        [32; 3]
    }

    fn noise(&self, block: &Stack, purpose: Purpose, monitor: &dyn Monitor) -> Result<Stack> {
        if matches!(purpose, Purpose::Round(_)) || axes(block.shape).is_empty() {
            return self.cosines.noise(block, purpose, monitor);
        }
        each_plane(self, block, &|plane| {
            self.estimate(plane, block.shape, monitor)
        })
    }
}
