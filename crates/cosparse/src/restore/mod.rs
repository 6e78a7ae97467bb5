//! Denoising, inpainting, deblurring and reconstruction of images, volumes and signals.
//!
//! Each function assembles an operator, a [noise model](crate::noise) that is learned from the data,
//! and a [denoiser](crate::denoiser) as the prior. Nothing needs tuning, and units do not matter.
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

pub mod blocks;
mod dead_lines;
mod deblur;
mod declip;
mod denoise;
mod descent;
mod despike;
mod followed;
mod frame;
mod gaps;
mod hole_map;
mod inpaint;
mod job;
mod kernel;
mod planar;
mod reconstruct;
mod smooth;
mod stretches;

pub use deblur::deblur;
pub use declip::declip;
pub use denoise::{denoise, estimate_noise};
pub use despike::despike;
pub use inpaint::inpaint;
pub use reconstruct::reconstruct;

pub use crate::array::Image;
use crate::denoiser::Denoiser;
use crate::model::Model;
use crate::noise::Noise;
use crate::{Monitor, Status, Unwatched};

/// Options of the restoring functions. The defaults suit most data.
#[derive(Clone, Copy, Debug)]
pub struct Options<'a> {
    /// What clean data looks like. By default the shipped cascade for two axes, and the
    /// compressible analysis prior on cosine patches for one or three. A signal's gaps get linear prediction.
    pub prior: Option<&'a Model>,
    /// A prior of your own, in its place.
    pub denoiser: Option<&'a dyn Denoiser>,
    /// What is known of the noise. The rest is learned.
    pub noise: Option<&'a Noise>,
    /// In its place, the standard deviation of white noise. [`inpaint`] refuses it.
    pub noise_std: Option<f64>,
    /// Watches the job, and may cancel it.
    pub monitor: &'a dyn Monitor,
}

impl Default for Options<'_> {
    fn default() -> Self {
        Self {
            prior: None,
            denoiser: None,
            noise: None,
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
    /// The noise, as given and learned.
    pub noise: Noise,
    /// Its standard deviation in a typical sample.
    pub noise_std: f64,
    /// The kind of prior.
    pub method: &'static str,
    /// [`Status::Stalled`] if the result contradicts the data, as under a kernel that is far off.
    pub status: Status,
}
