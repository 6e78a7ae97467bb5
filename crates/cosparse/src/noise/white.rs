//! Gaussian noise of one variance, independent from sample to sample.

use std::sync::Arc;

use super::evidence::Evidence;
use super::floor::{Bands, Floor, power};
use super::patches::Patches;
use super::{Kind, Likelihood, Term, root_mean_square};
use crate::Result;
use crate::array::size;
use crate::error::ensure_nonnegative;

/// A patch is blank if this share of its samples are repeats.
pub(super) const BLANK: f32 = 0.5;

pub(super) const KIND: Kind = Kind {
    name: "white",
    sets_level: true,
    build: |arguments| Ok(Arc::new(White::new(arguments.number("std", None)?)?)),
    learn,
};

/// White Gaussian noise. Of complex data, `std` is the root mean square of the modulus.
#[derive(Clone, Copy, Debug)]
pub struct White {
    pub(super) std: f64,
}

impl White {
    /// Noise of this standard deviation.
    pub fn new(std: f64) -> Result<Self> {
        ensure_nonnegative("std", std).map(|()| Self { std })
    }
}

impl Term for White {
    fn name(&self) -> &'static str {
        KIND.name
    }

    fn is_gaussian(&self) -> bool {
        true
    }

    fn parameters(&self) -> Vec<(&'static str, Vec<f64>)> {
        vec![("std", vec![self.std])]
    }

    fn std(&self, _: f64) -> f64 {
        self.std
    }

    fn scaled(&self, factor: f64) -> Option<Arc<dyn Term>> {
        Some(Arc::new(Self::new(factor * self.std).ok()?))
    }
}

fn learn(evidence: &Evidence, noise: &mut Likelihood) {
    let std = root_mean_square(evidence.levels.iter().copied()) * evidence.meaning.noise_divisor();
    noise.insert(Arc::new(White { std }));
}

/// The variance of a plane's white noise. Where its spectrum still falls, all but the end is texture.
pub(super) fn variance(patches: &Patches, coefficients: &[f32]) -> f64 {
    let (
        Floor {
            variance, flattest, ..
        },
        high,
    ) = (floor(patches, coefficients), Bands::new(patches.side).high);
    let top = &high[high.len() * 2 / 3..];
    let count = (flattest.len() * top.len()) as f64;
    let mean = flattest
        .iter()
        .map(|patch| power(patch.coefficients, top))
        .sum::<f64>()
        / flattest.len() as f64;
    // Three standard errors, of patches that overlap by half.
    variance.min(mean * (1.0 + 3.0 * (4.0 / count).sqrt()))
}

/// The noise in one plane, given its coefficients.
pub(super) fn floor<'a>(patches: &Patches, coefficients: &'a [f32]) -> Floor<'a> {
    let bands = Bands::new(patches.side);
    let of = |chosen: &[usize]| bands.floor(bands.patches(coefficients, &patches.means[0], chosen));
    let found = of(&patches.usable(BLANK, 1));
    // Where nearly all is blank, and the rest is not plainly noise, it is the edges of a drawing.
    let filled = patches
        .repeats
        .iter()
        .filter(|&&share| share < BLANK)
        .count();
    // Print can pass for noise, but nearly every patch of it shows the paper, which is a bound.
    let samples = size(patches.side) * patches.means.len();
    let is_inside =
        |&(&repeats, &clipped): &(&f32, &usize)| repeats < BLANK && 8 * clipped < samples;
    let inside = patches
        .repeats
        .iter()
        .zip(&patches.clipped)
        .filter(is_inside)
        .count();
    match (10 * filled < patches.len() && !found.is_cluster) || 10 * inside < filled {
        true => of(&Vec::from_iter(0..patches.len())),
        false => found,
    }
}
