//! What one kind of noise must say of itself.

use std::fmt::Debug;
use std::sync::Arc;

use super::evidence::Evidence;
use super::text::{Arguments, rounded};
use super::{Correlated, Likelihood};
use crate::Result;

/// One source of error in the measurements. Each method's default has no effect.
pub trait Term: Debug + Send + Sync {
    /// Its name in a model's text.
    fn name(&self) -> &'static str;

    /// Each parameter's name and values.
    fn parameters(&self) -> Vec<(&'static str, Vec<f64>)>;

    /// The standard deviation of what it adds to a measurement with this mean.
    fn std(&self, _mean: f64) -> f64 {
        0.0
    }

    /// Whether it leaves the noise Gaussian, with a variance that is the same at every mean.
    fn is_gaussian(&self) -> bool {
        false
    }

    /// The term of its kind whose deviation is so many times as large, if there is one.
    fn scaled(&self, _factor: f64) -> Option<Arc<dyn Term>> {
        None
    }

    /// Changes the Gaussian approximation that the terms before it have made.
    fn approximate(&self, _observation: &Observation, gaussian: Gaussian) -> Gaussian {
        gaussian
    }

    /// If its variance depends on the mean, the transform that evens it out.
    ///
    /// The other terms add noise of the deviation `others`. The data is this `share` of the
    /// measurements, and for the rest an estimate of their means.
    fn stabiliser(&self, _others: f64, _share: f64) -> Option<Box<dyn Stabiliser>> {
        None
    }

    /// The signal whose measurements have this mean, where the noise has this deviation.
    fn unbiased(&self, mean: f64, _std: f64) -> f64 {
        mean
    }

    /// Whether it shows that the signal is not negative.
    fn is_nonnegative(&self) -> bool {
        false
    }

    /// Itself, if it is a spectrum.
    fn as_spectrum(&self) -> Option<&Correlated> {
        None
    }

    /// The samples of a signal within which it is found anew, if it is.
    fn span(&self) -> Option<usize> {
        None
    }

    /// Its parameters, for a reader.
    fn summary(&self) -> String {
        let shown = |(name, values): (_, Vec<f64>)| format!("{name}={}", rounded(&values));
        Vec::from_iter(self.parameters().into_iter().map(shown)).join(", ")
    }
}

/// A measurement, beside what an estimate predicts for it.
#[derive(Clone, Copy, Debug)]
pub struct Observation {
    /// What was measured.
    pub measured: f64,
    /// What the estimate predicts.
    pub mean: f64,
    /// The noise's standard deviation there.
    pub std: f64,
    /// The size of the estimate's own misfit nearby, or `std` if that is more.
    pub misfit: f64,
}

/// A negative log-likelihood, near some mean, as `weight (datum - mean)² / (2 std²)`.
#[derive(Clone, Copy, Debug)]
pub struct Gaussian {
    /// The value toward which the mean is drawn.
    pub datum: f64,
    /// How much it counts, from 0 to 1.
    pub weight: f64,
}

/// A map under which the noise has unit variance.
pub trait Stabiliser: Sync {
    /// A measurement's image.
    fn forward(&self, measured: f64) -> f64;
    /// The mean of the measurements whose images have this mean.
    fn inverse(&self, mean: f64) -> f64;
}

/// How the terms of one kind are read and learned.
pub(super) struct Kind {
    pub name: &'static str,
    /// Whether it says how large the noise is. If no given term does, that is learned.
    pub sets_level: bool,
    pub build: fn(&mut Arguments) -> Result<Arc<dyn Term>>,
    /// Adds a term to those learned so far, or replaces some, if the evidence calls for it.
    pub learn: fn(&Evidence, &mut Likelihood),
}
