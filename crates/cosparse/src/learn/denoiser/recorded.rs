//! Examples that come with noise of their own, seen exactly as `denoise` shows them to a cascade.

use super::crops::{Album, Crop};
use crate::array::{Layout, Meaning, Mixing, Planes, Stack};
use crate::denoiser::unit;
use crate::linalg::random::Generator;
use crate::model::cascade::Conditions;
use crate::noise::{Likelihood, Request, describe};
use crate::{Monitor, Result};

/// The planes of a picture that are denoised together, with the noise that was learned from them.
pub(super) struct Recording {
    planes: std::ops::Range<usize>,
    pub noise: Likelihood,
    mixing: Mixing,
    pub conditions: Option<Conditions>,
}

impl Recording {
    /// The parts of a picture that have noise, for a cascade that sees so many planes together.
    pub fn parts(picture: &Stack<f64>, planes: usize, monitor: &dyn Monitor) -> Result<Vec<Self>> {
        let [_, height, width] = picture.shape;
        let layout = Layout::new(&[picture.count(), height, width], Some(0), None, false)?;
        let groups = match planes {
            1 => (0..picture.count())
                .map(|plane| {
                    let alone = Layout::new(&[height, width], None, None, false)?;
                    let own = layout.group(plane..plane + 1).select(picture);
                    let noise = describe(&alone, &own, &Request::default(), monitor)?.remove(0);
                    Ok((plane..plane + 1, noise.1))
                })
                .collect::<Result<Vec<_>>>()?,
            _ => describe(&layout, picture, &Request::default(), monitor)?
                .into_iter()
                .map(|(group, noise)| (group.channels(), noise))
                .collect(),
        };
        let noisy = groups.into_iter().filter(|own| own.1.typical_std() > 0.0);
        let recording = |(planes, noise): (std::ops::Range<usize>, Likelihood)| {
            let own = noise.spectrum().and_then(|spectrum| spectrum.mixing());
            Self {
                mixing: own.cloned().unwrap_or_else(|| match planes.len() {
                    1 => Mixing::identity(1),
                    _ => Mixing::of(picture, Meaning::Colour),
                }),
                conditions: Conditions::of(&noise),
                planes,
                noise,
            }
        };
        Ok(noisy.map(recording).collect())
    }

    /// The unit of a source, as a multiple of the level of the noise.
    pub fn unit(&self, source: usize) -> f64 {
        unit(self.noise.spectrum(), self.conditions, source)
    }

    /// Its sources in the units of their noise, of the picture itself or of the `is_mean` of many such.
    pub fn sources(&self, picture: &Stack<f64>, is_mean: bool) -> Stack<f64> {
        let (stabiliser, level) = (
            self.noise.stabiliser(1.0),
            self.noise.level(self.noise.brightness),
        );
        let even = |&value: &f64| match &stabiliser {
            // The transform is biased, which its inverse allows for.
            Some(own) if is_mean => {
                2.0 * own.forward(value) - own.forward(own.inverse(own.forward(value)))
            }
            Some(own) => own.forward(value),
            None => value / level,
        };
        let planes = self.planes.clone().map(|plane| picture.plane(plane));
        let planes = Vec::from_iter(planes.map(|plane| Vec::from_iter(plane.iter().map(even))));
        let sources = (0..planes.len()).flat_map(|source| {
            let (values, unit) = (self.mixing.source(source, &planes), self.unit(source));
            (values.into_iter()).map(move |value| if unit > 0.0 { value / unit } else { 0.0 })
        });
        Stack {
            shape: picture.shape,
            values: sources.collect(),
        }
    }
}

/// Planes in single precision, less the offsets that would use up its digits.
pub(super) fn centred(stack: &Stack<f64>) -> Stack {
    let centred = stack.planes().flat_map(|plane| {
        let mean = plane.iter().sum::<f64>() / plane.len() as f64;
        (plane.iter()).map(move |value| (value - mean).clamp(-1e15, 1e15) as f32)
    });
    Stack {
        shape: stack.shape,
        values: centred.collect(),
    }
}

/// The noise in a picture, which its clean twin reveals, and what the cascade is told of it.
pub(super) type Known = (Stack, Conditions);

/// The examples in a noisy picture and its clean twin.
pub(super) fn paired(
    [noisy, clean]: [&Stack<f64>; 2],
    planes: usize,
    monitor: &dyn Monitor,
) -> Result<Vec<(Stack, Known)>> {
    let example = |part: Recording| {
        let (seen, truth) = (part.sources(noisy, false), part.sources(clean, true));
        let errors = seen.values.iter().zip(&truth.values);
        let noise = Stack {
            shape: seen.shape,
            values: errors
                .map(|(a, b)| (a - b).clamp(-1e6, 1e6) as f32)
                .collect(),
        };
        (centred(&seen), (noise, part.conditions.unwrap_or_default()))
    };
    let parts = Recording::parts(noisy, planes, monitor)?;
    Ok(parts.into_iter().map(example).collect())
}

pub(super) fn draw(album: &Album<Known>, rng: &mut Generator) -> Crop {
    let (window, (noise, conditions)) = album.draw(rng);
    Crop {
        noisy: window.cut(window.picture),
        noise: window.cut(noise),
        conditions: *conditions,
    }
}
