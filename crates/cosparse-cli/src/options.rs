//! Kinds of argument that several commands take.

use std::path::Path;
use std::str::FromStr;

use cosparse::model::Model;
use cosparse::noise::Noise;
use cosparse::prior::{Family, Prior};
use serde_json::{Value, json};

use crate::failure::{Failure, Result};

/// The sides of an array, written as `64x48`.
#[derive(Clone)]
pub struct Shape(pub Vec<usize>);

impl FromStr for Shape {
    type Err = &'static str;

    fn from_str(text: &str) -> std::result::Result<Self, Self::Err> {
        let side = |text: &str| text.trim().parse().ok().filter(|&side| side > 0);
        let sides: Option<_> = text.split(['x', '×', ',']).map(side).collect();
        sides.map(Self).ok_or("write positive sides, as in 64x48")
    }
}

pub const NOISE_HELP: &str = "What is known of the noise, such as 'poisson_gaussian(gain=2) + clipped(high=255)'. \
    The terms are white, poisson_gaussian, correlated, outliers, clipped, rounded, jpeg and inexact_kernel; one without \
    parameters is learned [default: all is learned]";

#[derive(clap::Args)]
pub struct NoiseArguments {
    #[arg(long, value_name = "MODEL", help = NOISE_HELP)]
    noise: Option<Noise>,
    /// In its place, the standard deviation of white noise, in the file's units
    #[arg(long, value_name = "S", value_parser = amount, conflicts_with = "noise")]
    noise_std: Option<f64>,
}

impl NoiseArguments {
    pub fn both(&self) -> (Option<&Noise>, Option<f64>) {
        (self.noise.as_ref(), self.noise_std)
    }
}

/// A number that is finite and not negative.
pub fn amount(text: &str) -> std::result::Result<f64, &'static str> {
    let amount = text
        .parse()
        .ok()
        .filter(|amount: &f64| amount.is_finite() && *amount >= 0.0);
    amount.ok_or("it must be a finite number, and not negative")
}

pub fn load_model(path: &Path) -> Result<Model> {
    let bytes = cosparse_io::read_bytes(path, Model::MOST_BYTES)?;
    Model::from_bytes(&bytes).map_err(|error| Failure::from(error).about(path))
}

/// A prior, as a fact for a summary.
pub fn describe(prior: Prior) -> Value {
    let mut fields =
        json!({"family": prior.family().name(), "q": prior.q(), "scale": prior.scale()});
    if let Family::ScaleMixture { s } = prior.family() {
        fields["s"] = s.into();
    }
    fields
}

/// The model that `--prior` names; none for `image`, the shipped one.
pub fn load_prior(path: Option<&Path>) -> Result<Option<Model>> {
    path.filter(|path| path.as_os_str() != "image")
        .map(load_model)
        .transpose()
}
