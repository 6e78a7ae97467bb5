//! Denoising, inpainting, deblurring and reconstruction of images, volumes and signals.
//!
//! Every model is a denoiser at a stated noise level, and one loop turns a denoiser and a way to
//! fit the data into a solver. Nothing needs tuning, and units do not matter.
//!
//! ```
//! use cosparse::prior::{Family, Prior};
//! use cosparse::restore::{Image, Options, denoise};
//!
//! let clean = |i: usize| if i % 64 < 32 { 0.0 } else { 10.0 };
//! let gaussian = Prior::new(Family::GeneralizedGaussian, 2.0, 2f64.sqrt())?;
//! let mut noisy = gaussian.sample(64 * 64, 0)?;
//! noisy.iter_mut().enumerate().for_each(|(i, pixel)| *pixel += clean(i));
//!
//! let restored = denoise(&Image::new(&noisy, &[64, 64]), &Options::default())?;
//! assert!((restored.noise_std - 1.0).abs() < 0.1);
//! let errors = restored.samples.iter().enumerate().map(|(i, pixel)| (pixel - clean(i)).powi(2));
//! assert!(errors.sum::<f64>() / 4096.0 < 0.05);
//! # Ok::<(), cosparse::Error>(())
//! ```

mod alternate;
pub mod blocks;
mod blur;
mod census;
mod deblur;
mod denoise;
mod denoiser;
mod descent;
mod fill;
mod image;
mod inpaint;
mod measured;
mod noise;
mod planes;
mod reconstruct;
mod tiles;
mod traces;
mod window;
mod withheld;

pub use deblur::deblur;
pub use denoise::{denoise, estimate_noise};
pub use image::Image;
pub use inpaint::inpaint;
pub use reconstruct::reconstruct;

use crate::Monitor;
use crate::model::Model;
use crate::runtime::Unwatched;

/// Options of the restoring functions. The defaults suit most data.
#[derive(Clone, Copy)]
pub struct Options<'a> {
    /// What clean data looks like. By default the shipped cascade for two axes, and the
    /// compressible analysis prior on cosine patches for one or three.
    pub prior: Option<&'a Model>,
    /// The standard deviation of the noise in each sample; estimated by default.
    /// [`inpaint`] takes known samples as exact, and refuses it.
    pub noise_std: Option<f64>,
    /// Watches the job, and may cancel it.
    pub monitor: &'a dyn Monitor,
}

impl Default for Options<'_> {
    fn default() -> Self {
        Self {
            prior: None,
            noise_std: None,
            monitor: &Unwatched,
        }
    }
}

/// A restored array, with the report on how it was found.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Restored<T> {
    /// The samples, in the input's order and units.
    pub samples: Vec<T>,
    /// The noise level that was given or estimated; zero for [`inpaint`].
    pub noise_std: f64,
    /// The kind of prior.
    pub method: &'static str,
}
