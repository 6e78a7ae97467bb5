//! Bindings: noise models.

use cosparse::noise::Noise;
use pyo3::prelude::*;

use crate::convert::raise;

/// For each channel, the brightness of the data that it was learned from, and what was measured.
type Learned = Vec<(f64, Vec<(f64, f64)>)>;
/// A term's name, and its parameters unless they are yet to be learned.
type Term = (&'static str, Vec<(&'static str, Vec<f64>)>);

#[pyclass(frozen, name = "Noise")]
pub struct NativeNoise(pub Noise);

#[pymethods]
impl NativeNoise {
    #[new]
    fn new(text: &str, learned: Learned) -> PyResult<Self> {
        let mut channels = text.parse::<Noise>().map_err(raise)?.channels().to_vec();
        for (channel, learned) in channels.iter_mut().zip(learned) {
            (channel.brightness, channel.measured) = learned;
        }
        Noise::of_channels(channels).map(Self).map_err(raise)
    }

    fn text(&self) -> String {
        format!("{:#}", self.0)
    }

    fn summary(&self) -> String {
        self.0.to_string()
    }

    fn learned(&self) -> Learned {
        (self.0.channels().iter())
            .map(|own| (own.brightness, own.measured.clone()))
            .collect()
    }

    /// Of every channel.
    fn terms(&self) -> Vec<Term> {
        let each = self.0.channels().iter().flat_map(|own| {
            let known = own.terms().map(|term| (term.name(), term.parameters()));
            known.chain(own.unknown().iter().map(|&name| (name, Vec::new())))
        });
        each.collect()
    }

    fn typical_std(&self) -> f64 {
        self.0.std()
    }

    fn std(&self, means: Vec<f64>) -> Vec<f64> {
        means.into_iter().map(|mean| self.0.std_at(mean)).collect()
    }

    fn svg(&self) -> String {
        cosparse_io::plot::noise_svg(&self.0)
    }
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<NativeNoise>()
}
