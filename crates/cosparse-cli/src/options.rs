//! Kinds of argument that several commands take.

use std::path::Path;
use std::str::FromStr;

use cosparse::model::Model;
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
