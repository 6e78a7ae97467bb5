//! Removes white Gaussian noise.

use super::denoiser::{Cleaner, Purpose, choose};
use super::image::Group;
use super::noise::{levels, root_mean_square};
use super::planes::{Mixing, Planes};
use super::{Image, Options, Restored};
use crate::error::ensure_nonnegative;
use crate::model::chunks::proceed;
use crate::{Result, Scalar};

/// The standard deviation of the white noise in each sample, in the image's units.
///
/// Where channels differ, it is their root mean square. Alpha is left out.
pub fn estimate_noise<T: Scalar>(image: &Image<T>) -> Result<f64> {
    let layout = image.finite_layout()?;
    let level = |group: Group| Ok(Noise::of(&group, &group.view(image.samples), None)?.reported);
    Ok(root_mean_square(
        &layout
            .groups()
            .into_iter()
            .map(level)
            .collect::<Result<Vec<_>>>()?,
    ))
}

/// Removes white noise from a signal, an image or a volume.
pub fn denoise<T: Scalar>(image: &Image<T>, options: &Options) -> Result<Restored<T>> {
    let layout = image.finite_layout()?;
    let denoiser = &*choose(options.prior, &layout)?;
    let (groups, tiles) = (layout.groups(), denoiser.tiling().tiles(layout.shape, None));
    let (mut samples, mut reported) = (image.samples.to_vec(), Vec::new());
    for (done, group) in groups.iter().enumerate() {
        let planes = &group.view(image.samples);
        let noise = Noise::of(group, planes, options.noise_std)?;
        reported.push(noise.reported);
        let cleaner = Cleaner {
            denoiser,
            mixing: noise.mixing,
        };
        for (index, tile) in tiles.iter().enumerate() {
            let pulse = || {
                proceed(
                    options.monitor,
                    done * tiles.len() + index,
                    groups.len() * tiles.len(),
                )
            };
            cleaner.find_noise(
                planes,
                tile,
                (&noise.levels, Purpose::Final),
                &pulse,
                &mut |plane, start, noise| {
                    group.update(&mut samples, (plane, start), noise, |number, noise| {
                        number - noise
                    });
                },
            )?;
        }
    }
    Ok(Restored {
        samples,
        noise_std: options.noise_std.unwrap_or(root_mean_square(&reported)),
        method: denoiser.name(),
    })
}

/// The noise in a group of planes.
pub(super) struct Noise {
    pub mixing: Mixing,
    /// The standard deviation in each mixed plane.
    pub levels: Vec<f64>,
    /// The standard deviation in a sample.
    pub reported: f64,
    /// Whether there is neither noise nor signal, whatever the caller says.
    pub is_constant: bool,
}

impl Noise {
    pub fn of(group: &Group, planes: &dyn Planes, given: Option<f64>) -> Result<Self> {
        ensure_nonnegative("noise_std", given.unwrap_or(0.0))?;
        let mixing = Mixing::of(planes);
        let mut levels = match given {
            Some(level) => vec![level / group.noise_divisor(); group.count],
            None => levels(planes, &mixing),
        };
        let reported = root_mean_square(&levels) * group.noise_divisor();
        // Noise is never as large as the span of the data that holds it.
        let contrast = planes.contrast(&mixing);
        levels
            .iter_mut()
            .for_each(|level| *level = level.min(contrast));
        Ok(Self {
            mixing,
            levels,
            reported,
            is_constant: contrast == 0.0,
        })
    }
}
