//! Every model as a denoiser: given planes with white noise of unit variance, it estimates that noise.
//!
//! That is all that the [restoring functions](crate::restore) ask of a prior, so any [`Denoiser`]
//! serves them all, under any noise model.
//!
//! ```
//! use cosparse::denoiser::{Denoiser, Purpose, Stack, Tiling};
//! use cosparse::restore::{Image, Options, denoise};
//! use cosparse::{Monitor, Result};
//!
//! /// Takes each plane to be flat.
//! struct Flat;
//!
//! impl Denoiser for Flat {
//!     fn name(&self) -> &'static str {
//!         "flat"
//!     }
//!     fn tiling(&self) -> Tiling {
//!         Tiling { core: [64; 3], margin: [0; 3], step: [1; 3] }
//!     }
//!     fn noise(&self, block: &Stack, _: Purpose, _: &dyn Monitor) -> Result<Stack> {
//!         let mut noise = block.clone();
//!         for plane in noise.planes_mut() {
//!             let mean = plane.iter().sum::<f32>() / plane.len() as f32;
//!             plane.iter_mut().for_each(|value| *value -= mean);
//!         }
//!         Ok(noise)
//!     }
//! }
//!
//! let options = Options { denoiser: Some(&Flat), noise_std: Some(1.0), ..Options::default() };
//! assert_eq!(denoise(&Image::new(&[4.0, 6.0, 5.0], &[3]), &options)?.samples, [5.0; 3]);
//! # Ok::<(), cosparse::Error>(())
//! ```

mod analysis;
mod dictionary;
mod groups;
mod matching;
mod multiscale;
mod patches;
pub(crate) mod photograph;
mod sources;
mod volume;
pub(crate) mod whitened;

use self::analysis::Analysis;
use self::dictionary::Synthesis;
use self::photograph::Photograph;
pub(crate) use self::sources::{Sources, unit};
use self::volume::Volume;
use crate::array::{Layout, rank};
pub use crate::array::{Shape, Stack, Tiling};
use crate::error::ensure;
use crate::model::Model;
use crate::model::cascade::{Cascade, Conditions};
use crate::{Monitor, Result};

/// Sharpening a picture by more than this makes its edges ring, which no prior expects.
const MULTISCALE: (usize, f64) = (2, 3.5);

/// What an estimate is for.
#[derive(Clone, Copy, Debug)]
pub enum Purpose {
    /// It is the answer, so it is worth more time.
    Final,
    /// It is this round of many, whose errors should differ so that they cancel.
    Round(usize),
}

/// A prior, as what it would remove from noisy data.
pub trait Denoiser: Sync {
    /// What a report calls it.
    fn name(&self) -> &'static str;

    /// How a large array may be cut into blocks.
    fn tiling(&self) -> Tiling;

    /// The noise in a block, whose planes hold independent white noise of unit variance.
    ///
    /// The planes are all the channels that are restored together, after a change of basis: colours
    /// come as brightness and two opponent colours, and complex data as two parts.
    fn noise(&self, block: &Stack, purpose: Purpose, monitor: &dyn Monitor) -> Result<Stack>;

    /// Whether it can be told of a picture's noise that is not white. If not, that is whitened for it.
    fn takes_conditions(&self) -> bool {
        false
    }

    /// The noise in a block that is in units of its root mean square, and meets these conditions.
    fn conditioned_noise(
        &self,
        block: &Stack,
        _conditions: Conditions,
        purpose: Purpose,
        monitor: &dyn Monitor,
    ) -> Result<Stack> {
        self.noise(block, purpose, monitor)
    }

    /// How far around a block a final answer must read, to be that of the whole array.
    fn final_margin(&self) -> Shape {
        self.tiling().margin
    }

    /// Whether adding a constant to a block leaves its noise as it was.
    fn ignores_offset(&self) -> bool {
        true
    }

    /// For correlated noise: how often a block may be halved, and by what factor a frequency may be
    /// raised to make the noise white, before the prior no longer describes it.
    fn multiscale(&self) -> (usize, f64) {
        MULTISCALE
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

impl std::fmt::Debug for dyn Denoiser + '_ {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(self.name())
    }
}

/// The noise of a block, for a denoiser that sees one plane at a time.
fn each_plane(
    denoiser: &dyn Denoiser,
    block: &Stack,
    noise: &dyn Fn(&[f32]) -> Result<Vec<f32>>,
) -> Result<Stack> {
    let mut values = Vec::with_capacity(block.values.len());
    for plane in block.planes() {
        let is_flat = plane.iter().all(|&value| value == plane[0]);
        match is_flat && (denoiser.ignores_offset() || plane[0] == 0.0) {
            true => values.resize(values.len() + plane.len(), 0.0),
            false => values.extend(noise(plane)?),
        }
    }
    let shape = block.shape;
    Ok(Stack { shape, values })
}

/// The default denoiser where its one estimate is the answer. For a volume, that is worth more time
/// than a round is.
pub(crate) fn choose_final(layout: &Layout) -> Result<Box<dyn Denoiser>> {
    if rank(layout.shape) == 3
        && let Some(volume) = Volume::new(layout.shape)?
    {
        return Ok(Box::new(volume));
    }
    choose(None, layout)
}

/// The denoiser of a model, or the default one for arrays of this layout.
pub(crate) fn choose<'a>(
    prior: Option<&'a Model>,
    layout: &Layout,
) -> Result<Box<dyn Denoiser + 'a>> {
    Ok(match prior {
        None if rank(layout.shape) == 2 => Box::new(Photograph::new(Cascade::shipped())),
        None => Box::new(Analysis::cosines(layout.shape)?),
        Some(Model::Cascade(cascade)) => {
            ensure!(
                layout.sides.len() > 1,
                "a cascade is a model of images, but the data has one axis"
            );
            Box::new(Photograph::new(cascade.clone()))
        }
        Some(Model::AnalysisOperator(operator)) => {
            Box::new(Analysis::learned(operator.rows(), layout)?)
        }
        Some(Model::Dictionary(dictionary)) => Box::new(Synthesis::new(dictionary, layout)?),
    })
}
