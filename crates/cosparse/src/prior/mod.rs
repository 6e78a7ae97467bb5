//! Compressible priors: distributions, their order statistics, and fits to data.
//!
//! A signal is p-compressible when its sorted magnitudes follow a power law, a [`Decay`]. A
//! [`Prior`] is compressible when its draws are. The source throughout is Cevher, *Learning with
//! Compressible Priors* (NIPS 2009), whose equation numbers these pages use.

mod curve_fit;
mod decay;
mod family;
mod law;
mod likelihood;
mod lomax;
mod magnitudes;
mod order;
mod ransac;
mod sample;
mod scalar;
mod search;
mod special;

pub use decay::{Decay, resolvable_terms};
pub use family::Family;
pub use lomax::MultivariateLomax;
pub use order::{Band, generalized_gaussian_shape, log_spaced_ranks};
pub use ransac::Threshold;
pub use sample::MOST_DRAWS;
pub use scalar::Prior;
