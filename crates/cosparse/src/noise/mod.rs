//! How measurements scatter about `A x`, and learning that from the data.
//!
//! A model is a sum of [terms](Term), such as photon noise, a spectrum and clipping. It prints as
//! text and parses from it; a term that is named without parameters is to be learned.
//!
//! ```
//! use cosparse::noise::{Clipped, Noise, PoissonGaussian, learn};
//! use cosparse::prior::{Family, Prior};
//! use cosparse::restore::Image;
//!
//! let known = Noise::from(PoissonGaussian::new(2.0, 0.0, 0.0)?) + Clipped::new(f64::NEG_INFINITY, 255.0)?;
//! assert_eq!(known, "poisson_gaussian(gain=2) + clipped(high=255)".parse()?);
//!
//! let mut frame = Prior::new(Family::GeneralizedGaussian, 2.0, 2f64.sqrt())?.sample(128 * 128, 0)?;
//! for (i, pixel) in frame.iter_mut().enumerate() {
//!     let light = 20.0 + 5.0 * (i % 128) as f64;
//!     *pixel = light + (2.0 * light).sqrt() * *pixel;
//! }
//! let learned = learn(&Image::new(&frame, &[128, 128]))?;
//! assert!((learned.channels()[0].std(450.0) - 30.0).abs() < 2.0);
//! # Ok::<(), cosparse::Error>(())
//! ```

mod bursts;
mod channels;
mod clipped;
pub(crate) mod coils;
mod correlated;
mod evidence;
mod floor;
mod followed;
mod hum;
mod inexact;
mod jpeg;
mod levels;
mod likelihood;
mod loss;
mod octave;
mod outliers;
mod patches;
mod pauses;
mod periodogram;
mod poisson;
mod residual;
mod rounded;
mod spectrum;
pub(crate) mod spikes;
mod term;
mod text;
mod texture;
mod tones;
mod tracking;
mod white;

use std::ops::Add;

pub(crate) use bursts::standardised;
pub(crate) use channels::{Request, describe};
pub use clipped::Clipped;
pub use correlated::Correlated;
pub(crate) use evidence::regions;
pub(crate) use hum::subtract as subtract_hum;
pub use inexact::InexactKernel;
pub use jpeg::Jpeg;
pub(crate) use levels::clipping_levels;
pub use likelihood::Likelihood;
pub use loss::Loss;
pub(crate) use loss::Misfit;
pub use outliers::Outliers;
pub use poisson::PoissonGaussian;
pub(crate) use residual::{learn_from_residual, white_std};
pub use rounded::Rounded;
use term::Kind;
pub use term::{Gaussian, Observation, Stabiliser, Term};
pub(crate) use tracking::Spectrogram;
pub use white::White;

use crate::array::Image;
use crate::error::ensure;
use crate::{Result, Scalar, Unwatched};

/// Every kind of term, in the order in which they are learned and applied.
const KINDS: [&Kind; 10] = [
    &white::KIND,
    &poisson::KIND,
    &rounded::KIND,
    &jpeg::KIND,
    &followed::HUM,
    &followed::DRIFTING,
    &correlated::KIND,
    &inexact::KIND,
    &clipped::KIND,
    &outliers::KIND,
];

/// The noise of an array: one model for all its channels, or one for each.
#[derive(Clone, Debug, PartialEq)]
pub struct Noise(Vec<Likelihood>);

impl Noise {
    /// A model for each channel.
    pub fn of_channels(channels: Vec<Likelihood>) -> Result<Self> {
        ensure!(
            !channels.is_empty(),
            "a noise model needs at least one channel"
        );
        Ok(Self(channels))
    }

    /// The model of all channels, or those of each.
    pub fn channels(&self) -> &[Likelihood] {
        &self.0
    }

    /// The root mean square of the noise in a sample with this mean.
    pub fn std_at(&self, mean: f64) -> f64 {
        root_mean_square(self.0.iter().map(|channel| channel.std(mean)))
    }

    /// The same at the brightness of the data from which it was learned.
    pub fn std(&self) -> f64 {
        root_mean_square(self.0.iter().map(Likelihood::typical_std))
    }
}

impl From<Likelihood> for Noise {
    fn from(likelihood: Likelihood) -> Self {
        Self(vec![likelihood])
    }
}

impl<T: Term + 'static> From<T> for Noise {
    fn from(term: T) -> Self {
        Likelihood::default().with(term).into()
    }
}

/// Adds a term to each channel, in place of any of the same kind.
impl<T: Term + Clone + 'static> Add<T> for Noise {
    type Output = Self;

    fn add(self, term: T) -> Self {
        Self(
            self.0
                .into_iter()
                .map(|each| each.with(term.clone()))
                .collect(),
        )
    }
}

/// The model that [`denoise`](crate::restore::denoise()) would use.
pub fn learn<T: Scalar>(image: &Image<T>) -> Result<Noise> {
    let layout = image.finite_layout()?;
    let planes = layout.all().view(image.samples);
    let found = describe(&layout, &planes, &Request::default(), &Unwatched)?;
    Ok(Noise::of_groups(
        found.iter().map(|(group, noise)| (group.is_alpha(), noise)),
    ))
}

impl Noise {
    /// The models of some groups of channels, less that of an alpha which is kept as it is.
    pub(crate) fn of_groups<'a>(groups: impl Iterator<Item = (bool, &'a Likelihood)>) -> Self {
        let noisy = groups.filter(|(is_alpha, noise)| !is_alpha || noise.typical_std() > 0.0);
        Self(noisy.map(|(_, noise)| noise.clone()).collect())
    }
}

/// Whether terms of this name say how large the noise is. One from another crate does.
fn sets_level(name: &str) -> bool {
    KINDS
        .iter()
        .all(|kind| kind.name != name || kind.sets_level)
}

fn root_mean_square(values: impl Iterator<Item = f64>) -> f64 {
    let (norm, count) = values.fold((0.0, 0.0), |(norm, count), value| {
        (value.hypot(norm), count + 1.0)
    });
    norm / f64::sqrt(count).max(1.0)
}
