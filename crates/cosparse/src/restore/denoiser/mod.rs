//! Every model as a denoiser: given an array with noise of unit variance, it estimates that noise.

mod analysis;
mod dictionary;
mod matching;
mod nonlocal;
mod patches;
mod photograph;
mod repetition;

use self::analysis::Analysis;
pub(super) use self::analysis::cosine_rows;
use self::dictionary::Synthesis;
use self::photograph::Photograph;
use super::image::Layout;
use super::planes::{Mixing, Planes, Shape, rank, size};
use super::tiles::{Tile, Tiling};
use crate::Result;
use crate::error::ensure;
use crate::model::Model;
use crate::model::cascade::Cascade;

/// Gaussian noise is all but never larger than this, so no estimate of it should be.
const LARGEST_NOISE: f32 = 6.0;

/// Called often during long work; it fails once the job is cancelled.
pub(super) type Pulse<'a> = &'a dyn Fn() -> Result<()>;

/// What an estimate is for.
#[derive(Clone, Copy, Debug)]
pub(super) enum Purpose {
    /// It is the answer, so it is worth more time.
    Final,
    /// It is this round of many, whose errors should differ so that they cancel.
    Round(usize),
}

pub(super) trait Denoiser {
    fn name(&self) -> &'static str;
    fn tiling(&self) -> Tiling;
    /// The noise in a block.
    fn noise(
        &self,
        block: &[f32],
        shape: Shape,
        purpose: Purpose,
        pulse: Pulse,
    ) -> Result<Vec<f32>>;

    /// How far around a block a final answer must read, to be that of the whole array.
    fn final_margin(&self) -> Shape {
        self.tiling().margin
    }

    /// Whether adding a constant to a block leaves its noise as it was.
    fn ignores_offset(&self) -> bool {
        true
    }

    /// The rounds that an inverse problem takes, and their last noise level as a share of the contrast.
    fn descent(&self) -> (usize, f64) {
        if !self.ignores_offset() {
            // A model of whole signals is exact, and its rounds are cheap.
            return (300, 1e-6);
        }
        (60, 0.003)
    }
}

/// The denoiser of a model, or the default one for arrays of this layout.
pub(super) fn choose<'a>(
    prior: Option<&'a Model>,
    layout: &Layout,
) -> Result<Box<dyn Denoiser + 'a>> {
    Ok(match prior {
        None if rank(layout.shape) == 2 => Box::new(Photograph(Cascade::shipped())),
        None => Box::new(Analysis::cosines(layout.shape)),
        Some(Model::Cascade(cascade)) => {
            ensure!(
                layout.sides.len() > 1,
                "a cascade is a model of images, but the data has one axis"
            );
            Box::new(Photograph(cascade.clone()))
        }
        Some(Model::AnalysisOperator(operator)) => {
            Box::new(Analysis::learned(operator.rows(), layout)?)
        }
        Some(Model::Dictionary(dictionary)) => Box::new(Synthesis::new(dictionary, layout)?),
    })
}

/// A denoiser, with what it takes to bring a group of planes to independent unit noise.
#[derive(Clone, Copy)]
pub(super) struct Cleaner<'a> {
    pub denoiser: &'a dyn Denoiser,
    pub mixing: Mixing,
}

impl Cleaner<'_> {
    /// Calls `write(plane, start, noise)` for each line of a tile's inner region.
    ///
    /// `levels` has the noise's standard deviation in each mixed plane.
    pub fn find_noise(
        &self,
        planes: &dyn Planes,
        tile: &Tile,
        (levels, purpose): (&[f64], Purpose),
        pulse: Pulse,
        write: &mut dyn FnMut(usize, usize, &[f64]),
    ) -> Result<()> {
        let shape = tile.outer.shape();
        let mut noises = Vec::new();
        for (mixed, &level) in levels.iter().enumerate().filter(|(_, level)| **level > 0.0) {
            pulse()?;
            let block = self.block(planes, tile, mixed, level);
            if self.denoiser.ignores_offset() && block.iter().all(|&value| value == block[0]) {
                continue;
            }
            let noise = self.denoiser.noise(&block, shape, purpose, pulse)?;
            ensure!(
                !noise.iter().any(|value| value.is_nan()),
                "the model gave NaN: its numbers are too large"
            );
            noises.push((mixed, level, noise));
        }
        let mut line = vec![0.0; tile.inner.width()];
        for plane in 0..planes.count() {
            for (start, within) in tile
                .inner
                .lines(planes.shape())
                .zip(tile.inner_within([0; 3]).lines(shape))
            {
                line.fill(0.0);
                for (mixed, level, noise) in &noises {
                    let weight = level * self.mixing.weight(*mixed, plane);
                    for (sum, value) in line.iter_mut().zip(&noise[within..]) {
                        *sum += weight * f64::from(value.clamp(-LARGEST_NOISE, LARGEST_NOISE));
                    }
                }
                write(plane, start, &line);
            }
        }
        Ok(())
    }

    /// One mixed plane of a tile, in units of its noise level.
    fn block(&self, planes: &dyn Planes, tile: &Tile, mixed: usize, level: f64) -> Vec<f32> {
        let mut block = Vec::with_capacity(size(tile.outer.shape()));
        let (mut line, mut sums) = (vec![0.0; tile.outer.width()], vec![0.0; tile.outer.width()]);
        let mut offset = (!self.denoiser.ignores_offset()).then_some(0.0);
        for start in tile.outer.lines(planes.shape()) {
            sums.fill(0.0);
            for plane in 0..planes.count() {
                planes.read(plane, start, &mut line);
                let weight = self.mixing.weight(mixed, plane);
                sums.iter_mut()
                    .zip(&line)
                    .for_each(|(sum, value)| *sum += weight * value);
            }
            // A large offset would use up the digits of f32. A median is safe from outliers.
            let offset = *offset.get_or_insert_with(|| {
                *sums
                    .clone()
                    .select_nth_unstable_by(line.len() / 2, f64::total_cmp)
                    .1
            });
            block.extend(
                sums.iter()
                    .map(|sum| ((sum - offset) / level).clamp(-1e15, 1e15) as f32),
            );
        }
        block
    }
}
