//! Compressible priors: distributions, their order statistics, and fits to data.
//!
//! A signal is p-compressible when its sorted magnitudes follow a power law, a [`Decay`]. A
//! [`Prior`] is compressible when its draws are. The source throughout is Cevher, *Learning with
//! Compressible Priors* (NIPS 2009), whose equation numbers these pages use.

mod compressibility;
mod curve_fit;
mod decay;
mod elementary;
mod evaluate;
mod family;
mod forecast;
mod law;
mod likelihood;
mod lomax;
mod magnitudes;
mod moments;
mod order;
pub(crate) mod penalty;
mod ranking;
mod ransac;
mod sample;
mod scalar;
mod search;
mod special;

pub use compressibility::Compressibility;
pub use curve_fit::Fit;
pub use decay::{Decay, resolvable_terms};
pub(crate) use elementary::{exp, ln};
pub use evaluate::Function;
pub use family::Family;
pub use forecast::Forecast;
pub use lomax::MultivariateLomax;
pub use order::{Band, generalized_gaussian_shape};
pub use ransac::Threshold;
pub use sample::MOST_DRAWS;
pub use scalar::Prior;
