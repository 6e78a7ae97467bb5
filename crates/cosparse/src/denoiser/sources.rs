//! Brings planes to what a denoiser takes: independent sources, with white noise of unit variance.

use super::{Denoiser, Purpose, multiscale};
use crate::array::{Mixing, Planes, Region, Shape, Stack, Tiling, quantile, size};
use crate::error::ensure;
use crate::model::cascade::Conditions;
use crate::noise::Correlated;
use crate::{Monitor, Result};

/// Gaussian noise is all but never larger than this, so no estimate of it should be. A lone bright
/// sample, which may be a star, thus stays.
const LARGEST_NOISE: f32 = 6.0;
/// A camera's noise and JPEG's errors are uneven, and may be so many times their mean size.
const LARGEST_CONDITIONED: f32 = 18.0;

/// A denoiser, with how the noise is spread over the planes and the frequencies.
#[derive(Clone, Copy)]
pub struct Sources<'a> {
    pub denoiser: &'a dyn Denoiser,
    pub mixing: &'a Mixing,
    /// White, and alike in each source, if there is none.
    pub spectrum: Option<&'a Correlated>,
}

impl Sources<'_> {
    /// The denoiser's tiling, with room for its coarser scales.
    pub fn tiling(&self) -> Tiling {
        match self.spectrum.filter(|spectrum| !spectrum.is_white()) {
            Some(_) => multiscale::tiling(self.denoiser),
            None => self.denoiser.tiling(),
        }
    }

    /// How far around a block a final answer must read, to be that of the whole array.
    pub fn final_margin(&self) -> Shape {
        let (own, tiled) = (self.denoiser.tiling().margin, self.tiling().margin);
        std::array::from_fn(|axis| self.denoiser.final_margin()[axis] + tiled[axis] - own[axis])
    }

    /// The noise in a region, in units of its standard deviation `level`.
    pub fn noise(
        &self,
        part: (&dyn Planes, &Region),
        level: f64,
        purpose: Purpose,
        monitor: &dyn Monitor,
    ) -> Result<Stack> {
        self.conditioned_noise(part, (level, None), purpose, monitor)
    }

    /// The same, where the denoiser may be told what the noise is like.
    pub fn conditioned_noise(
        &self,
        (planes, region): (&dyn Planes, &Region),
        (level, conditions): (f64, Option<Conditions>),
        purpose: Purpose,
        monitor: &dyn Monitor,
    ) -> Result<Stack> {
        let count = planes.count();
        let conditions = conditions.filter(|_| self.denoiser.takes_conditions());
        let gain = |source| unit(self.spectrum, conditions, source);
        let gains: Vec<f64> = (0..count).map(gain).collect();
        let mut block = self.block(planes, region, &gains, level);
        block = match (conditions, self.spectrum.filter(|own| !own.is_white())) {
            (Some(told), _) => {
                let noise = self
                    .denoiser
                    .conditioned_noise(&block, told, purpose, monitor)?;
                bounded(noise, &block, LARGEST_CONDITIONED)?
            }
            (_, Some(own)) => multiscale::noise(self.denoiser, own, &block, purpose, monitor)?,
            _ => unit_noise(self.denoiser, &block, purpose, monitor)?,
        };
        if count == 1 && self.spectrum.is_none() {
            return Ok(block);
        }
        let mut noise = Stack::zeros(block.shape, count);
        for (plane, sums) in noise.planes_mut().enumerate() {
            for (source, values) in block.planes().enumerate() {
                let weight = (gains[source] * self.mixing.weight(plane, source)) as f32;
                crate::linalg::vector::add_scaled(sums, weight, values);
            }
        }
        Ok(noise)
    }

    /// Each source in units of its noise; zeros if it has none.
    fn block(&self, planes: &dyn Planes, region: &Region, gains: &[f64], level: f64) -> Stack {
        let (mut block, len) = (
            Stack::zeros(region.shape(), gains.len()),
            size(region.shape()),
        );
        let mut lines = vec![vec![0.0; region.width()]; gains.len()];
        let mut offsets = vec![(!self.denoiser.ignores_offset()).then_some(0.0); gains.len()];
        for (index, start) in region.lines(planes.shape()).enumerate() {
            (lines.iter_mut().enumerate())
                .for_each(|(plane, line)| planes.read(plane, start, line));
            for (source, gain) in gains.iter().enumerate() {
                let (sums, level) = (self.mixing.source(source, &lines), level * gain);
                // A large offset would use up the digits of f32. A median is safe from outliers.
                let offset =
                    *offsets[source].get_or_insert_with(|| quantile(&mut sums.clone(), 0.5));
                let out = &mut block.values[source * len + index * region.width()..];
                for (out, sum) in out.iter_mut().zip(sums).filter(|_| level > 0.0) {
                    *out = ((sum - offset) / level).clamp(-1e15, 1e15) as f32;
                }
            }
        }
        block
    }
}

/// The unit in which a denoiser sees a source, as a multiple of the level of the noise.
pub fn unit(spectrum: Option<&Correlated>, conditions: Option<Conditions>, source: usize) -> f64 {
    spectrum.map_or(1.0, |spectrum| match conditions {
        Some(_) => spectrum.gain(),
        None => spectrum.peak(source),
    })
}

/// What a denoiser finds, checked and bounded.
pub(super) fn unit_noise(
    denoiser: &dyn Denoiser,
    block: &Stack,
    purpose: Purpose,
    monitor: &dyn Monitor,
) -> Result<Stack> {
    bounded(
        denoiser.noise(block, purpose, monitor)?,
        block,
        LARGEST_NOISE,
    )
}

fn bounded(mut noise: Stack, block: &Stack, largest: f32) -> Result<Stack> {
    ensure!(
        noise.shape == block.shape && noise.values.len() == block.values.len(),
        "the denoiser returned another shape than it was given"
    );
    ensure!(
        !noise.values.iter().any(|value| value.is_nan()),
        "the model gave NaN: its numbers are too large"
    );
    (noise.values.iter_mut()).for_each(|value| *value = value.clamp(-largest, largest));
    Ok(noise)
}
