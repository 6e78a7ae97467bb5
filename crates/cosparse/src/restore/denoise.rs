//! Removes white Gaussian noise.

use super::denoiser::{Cleaner, Denoiser, Purpose, choose};
use super::image::{Group, Layout};
use super::noise::{levels, root_mean_square};
use super::planes::{Mixing, NO_BOUNDS, Planes, joined};
use super::{Image, Options, Restored};
use crate::error::ensure_nonnegative;
use crate::runtime::checkpoint;
use crate::{Monitor, Result, Scalar};

/// Colours whose noise levels differ by more than this factor are restored one by one, or the
/// noisiest would spoil the rest.
const UNEVEN_COLOURS: f64 = 3.0;
/// A fourth channel whose noise is within this factor of the colours' is data, not opacity.
const NOISY_ALPHA: f64 = 2.0;
/// A given level this near the measured one is shared among the planes as that is.
const CONFIRMED: f64 = 0.15;
/// A mixed plane with this share of another's noise has none: the planes are copies of one.
const NOISELESS: f64 = 1e-3;

/// The standard deviation of the white noise in each sample, in the image's units.
///
/// Where channels differ, it is their root mean square. Alpha is left out.
pub fn estimate_noise<T: Scalar>(image: &Image<T>) -> Result<f64> {
    let layout = image.finite_layout()?;
    let noises = measure(&layout, None, |group| Ok(group.view(image.samples)))?;
    Ok(reported(&layout, &noises))
}

/// Removes white noise from a signal, an image or a volume.
pub fn denoise<T: Scalar>(image: &Image<T>, options: &Options) -> Result<Restored<T>> {
    let layout = image.finite_layout()?;
    let denoiser = &*choose(options.prior, &layout)?;
    let noises = measure(&layout, options.noise_std, |group| {
        checkpoint(options.monitor, 0, layout.channels)?;
        Ok(group.view(image.samples))
    })?;
    let noise_std = options.noise_std.unwrap_or(reported(&layout, &noises));
    let found: Vec<_> = noises.into_iter().map(|n| (n.mixing, n.levels)).collect();
    Ok(Restored {
        samples: remove(image.samples, &layout, denoiser, &found, options.monitor)?,
        noise_std,
        method: denoiser.name(),
    })
}

/// The noise in [each group](Layout::all_groups), whose planes `read` returns in turn.
pub(super) fn measure<'a, P: Planes>(
    layout: &'a Layout,
    given: Option<f64>,
    mut read: impl FnMut(Group<'a>) -> Result<P>,
) -> Result<Vec<Noise>> {
    let (mut noises, colours) = (Vec::<Noise>::new(), layout.groups().len());
    for (index, group) in layout.all_groups().into_iter().enumerate() {
        let planes = read(group)?;
        let is_data = index < colours || {
            let own = || Ok::<_, crate::Error>(Noise::of(&group, &planes, None)?.reported);
            layout.guesses_alpha && (own()? / noises[0].reported).ln().abs() <= NOISY_ALPHA.ln()
        };
        let level = if is_data { given } else { Some(0.0) };
        noises.push(Noise::of(&group, &planes, level)?);
    }
    Ok(noises)
}

fn reported(layout: &Layout, noises: &[Noise]) -> f64 {
    let colours = noises.iter().take(layout.groups().len());
    root_mean_square(&colours.map(|noise| noise.reported).collect::<Vec<_>>())
}

/// The samples without their noise, given each group's mixing and the levels in its mixed planes.
pub(super) fn remove<T: Scalar>(
    noisy: &[T],
    layout: &Layout,
    denoiser: &dyn Denoiser,
    noises: &[(Mixing, Vec<f64>)],
    monitor: &dyn Monitor,
) -> Result<Vec<T>> {
    let tiles = denoiser.tiling().tiles(layout.shape, None);
    let (mut samples, steps) = (noisy.to_vec(), noises.len() * tiles.len());
    for (done, (group, (mixing, levels))) in layout.all_groups().iter().zip(noises).enumerate() {
        let cleaner = Cleaner {
            denoiser,
            mixing: *mixing,
        };
        for (index, tile) in tiles.iter().enumerate() {
            cleaner.find_noise(
                &group.view(noisy),
                tile,
                (levels, Purpose::Final),
                &|| checkpoint(monitor, done * tiles.len() + index, steps),
                &mut |plane, start, noise| {
                    group.update(&mut samples, (plane, start), noise, |number, noise| {
                        number - noise
                    });
                },
            )?;
        }
    }
    Ok(samples)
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
        let (mixing, mut levels) = match given.map(|level| level / group.noise_divisor()) {
            Some(level) if group.count == 1 => (Mixing::NONE, vec![level]),
            Some(level) => shared(level, measured(planes)),
            None => measured(planes),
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

/// The mixing that suits the planes' noise, and the level in each mixed plane.
fn measured(planes: &dyn Planes) -> (Mixing, Vec<f64>) {
    if planes.count() == 3 {
        let own = levels(planes, &Mixing::NONE);
        let (least, most) = extremes(&own);
        if most > UNEVEN_COLOURS * least {
            return (Mixing::NONE, own);
        }
    }
    let mixing = Mixing::of(planes);
    (mixing, levels(planes, &mixing))
}

/// Shares a given level among the planes. It goes to each alike, unless the measured levels can be
/// trusted to say otherwise: they read too high on texture, and too low on correlated noise.
fn shared(level: f64, (mixing, measured): (Mixing, Vec<f64>)) -> (Mixing, Vec<f64>) {
    let (total, (least, most)) = (root_mean_square(&measured), extremes(&measured));
    let is_confirmed = (total - level).abs() < CONFIRMED * level;
    let are_copies = least < NOISELESS * most && (measured.len() == 2 || mixing != Mixing::NONE);
    let share = |own: &f64| match is_confirmed || are_copies {
        true => own / total * level,
        false => level,
    };
    (mixing, measured.iter().map(share).collect())
}

fn extremes(levels: &[f64]) -> (f64, f64) {
    let each = levels.iter().map(|&level| (level, level));
    each.fold(NO_BOUNDS, joined)
}
