//! The change between the data's units and those of the work, which keep single precision near 1.

use super::{Meaning, Planes, Selection};

/// The colours of a photograph have contrasts within this factor of each other.
const UNEVEN_CONTRASTS: f64 = 4.0;

/// An offset and a scale for each plane.
#[derive(Clone, Debug)]
pub struct Units {
    pub offsets: Vec<f64>,
    pub scales: Vec<f64>,
}

impl Units {
    /// Units in which the contrast is 1 and, if `centred`, each plane's median is 0.
    pub fn of(planes: &dyn Planes, meaning: Meaning, centred: bool) -> Self {
        let contrast = planes.contrast(meaning);
        // A constant has no other unit than its own value.
        let offset = |mut values: Vec<f64>| match centred || contrast == 0.0 {
            true => super::quantile(&mut values, 0.5),
            false => 0.0,
        };
        Self {
            offsets: planes.sample().into_iter().map(offset).collect(),
            scales: vec![contrast.max(f64::MIN_POSITIVE); planes.count()],
        }
    }

    /// No change, for one plane.
    pub fn same() -> Self {
        Self {
            offsets: vec![0.0],
            scales: vec![1.0],
        }
    }

    /// The same, but colours whose contrasts are far apart each get their own.
    pub fn evened(mut self, planes: &dyn Planes, meaning: Meaning) -> Self {
        if meaning == Meaning::Colour {
            let own =
                |plane| <dyn Planes>::contrast(&Selection::one(planes, plane), Meaning::Plain);
            let contrasts = [0, 1, 2].map(|plane| own(plane).max(f64::MIN_POSITIVE));
            if (contrasts.iter()).any(|own| UNEVEN_CONTRASTS * own < self.scales[0]) {
                self.scales = contrasts.into();
            }
        }
        self
    }

    pub fn inward(&self, plane: usize, value: f64) -> f32 {
        self.precisely_inward(plane, value) as f32
    }

    pub fn precisely_inward(&self, plane: usize, value: f64) -> f64 {
        // An outlier may be any size, and its square must not overflow.
        ((value - self.offsets[plane]) / self.scales[plane]).clamp(-1e12, 1e12)
    }

    pub fn outward(&self, plane: usize, value: impl Into<f64>) -> f64 {
        value.into() * self.scales[plane] + self.offsets[plane]
    }
}
