//! Fills in missing samples.

use super::alternate::{Alternation, FIRST_LEVEL, falling};
use super::denoiser::{Cleaner, Denoiser, choose};
use super::fill::fill;
use super::image::Layout;
use super::planes::{Mixing, Planes, Stack, Units, size};
use super::tiles::Region;
use super::traces::{Traces, best_blend};
use super::{Image, Options, Restored};
use crate::error::ensure;
use crate::linalg::vector::ensure_finite;
use crate::runtime::checkpoint;
use crate::{Monitor, Result, Scalar};

/// Told of each round, and of how many there are; it fails once the job is cancelled.
pub(super) type Rounds<'a> = &'a dyn Fn(usize, usize) -> Result<()>;

/// Estimates the whole of the group with this index, whose holes read as NaN.
type Filler<'a> = &'a dyn Fn(usize, &dyn Planes, Rounds) -> Result<(Stack, Units)>;

/// Fills in the samples that `missing` marks, and any that are NaN. The rest stay as they are.
///
/// `missing` has one flag for each pixel, or one for each sample of each channel.
///
/// ```
/// use cosparse::restore::{Image, Options, inpaint};
///
/// let tone: Vec<f64> = (0..400).map(|i| (0.3 * i as f64).sin()).collect();
/// let mut gapped = tone.clone();
/// gapped[200..215].fill(f64::NAN);
/// let whole = inpaint(&Image::new(&gapped, &[400]), None, &Options::default())?.samples;
/// assert!(whole.iter().zip(&tone).all(|(a, b)| (a - b).abs() < 0.1));
/// # Ok::<(), cosparse::Error>(())
/// ```
pub fn inpaint<T: Scalar>(
    image: &Image<T>,
    missing: Option<&[bool]>,
    options: &Options,
) -> Result<Restored<T>> {
    ensure!(
        options.noise_std.is_none(),
        "inpainting keeps the known samples, so it takes no noise_std"
    );
    let layout = image.layout()?;
    let denoiser = &*choose(options.prior, &layout)?;
    let holes = holes(image, &layout, missing)?;
    let filler: Filler = &|_, planes, pulse| filled(planes, denoiser, pulse);
    Ok(Restored {
        samples: fill_groups(image.samples, &layout, &holes, filler, options.monitor)?,
        noise_std: 0.0,
        method: denoiser.name(),
    })
}

/// The samples, with their holes as `filler` estimates them.
pub(super) fn fill_groups<T: Scalar>(
    samples: &[T],
    layout: &Layout,
    holes: &[bool],
    filler: Filler,
    monitor: &dyn Monitor,
) -> Result<Vec<T>> {
    let groups = layout.all_groups();
    // The result is made last, to keep the peak of memory low.
    let mut fillings = Vec::new();
    for (done, group) in groups.iter().enumerate() {
        let mut planes = group.view(samples);
        planes.missing = Some(holes);
        let pulse =
            |round, rounds| checkpoint(monitor, done * rounds + round, groups.len() * rounds);
        if has_holes(&planes)? {
            fillings.push((group, filler(done, &planes, &pulse)?));
        }
    }
    let mut samples = samples.to_vec();
    for (group, (stack, units)) in fillings {
        for plane in 0..group.count {
            let values = stack.plane(plane).iter().zip(group.indices(plane, 0));
            let choose = |known, (&value, index): (&f32, usize)| match holes[index] {
                true => units.outward(plane, value),
                false => known,
            };
            group.update(&mut samples, (plane, 0), values, choose);
        }
    }
    Ok(samples)
}

/// A flag for each sample. A mask of pixels leaves alpha alone.
pub(super) fn holes<T: Scalar>(
    image: &Image<T>,
    layout: &Layout,
    missing: Option<&[bool]>,
) -> Result<Vec<bool>> {
    let (samples, pixels) = (image.samples, size(layout.shape));
    let mut holes = vec![false; samples.len()];
    match missing {
        Some(missing) if missing.len() == samples.len() => holes.copy_from_slice(missing),
        Some(missing) => {
            ensure!(
                missing.len() == pixels,
                "missing has {} entries, but the image has shape {:?}",
                missing.len(),
                image.shape
            );
            for group in layout.groups() {
                for plane in 0..group.count {
                    missing
                        .iter()
                        .zip(group.indices(plane, 0))
                        .for_each(|(&flag, index)| holes[index] = flag);
                }
            }
        }
        None => {}
    }
    let is_nan = |sample: T| sample.real_f64().is_nan() || sample.imag().real_f64().is_nan();
    holes
        .iter_mut()
        .zip(samples)
        .for_each(|(hole, &sample)| *hole |= is_nan(sample));
    if samples
        .iter()
        .zip(&holes)
        .any(|(sample, hole)| !hole && !sample.finite())
    {
        let known: Vec<T> = samples
            .iter()
            .zip(&holes)
            .map(|(&sample, &hole)| if hole { T::zero() } else { sample })
            .collect();
        ensure_finite("image", &known, image.shape)?;
    }
    Ok(holes)
}

/// Whether the planes hold NaN. It fails if one holds nothing else.
fn has_holes(planes: &dyn Planes) -> Result<bool> {
    let mut has_holes = false;
    for plane in 0..planes.count() {
        let mut holes = 0;
        planes.scan(plane, |_, values| {
            holes += values.iter().filter(|value| value.is_nan()).count()
        });
        ensure_some_known(holes < size(planes.shape()))?;
        has_holes |= holes > 0;
    }
    Ok(has_holes)
}

pub(super) fn ensure_some_known(is_known: bool) -> Result<()> {
    ensure!(
        is_known,
        "every sample of the image, or of one of its channels, is missing"
    );
    Ok(())
}

/// The mixing and the units in which planes are filled.
pub(super) fn frame_of(planes: &dyn Planes, denoiser: &dyn Denoiser) -> (Mixing, Units) {
    let mixing = Mixing::of(planes);
    let units = Units::of(planes, &mixing, denoiser.ignores_offset());
    (mixing, units.evened(planes))
}

/// The planes with their NaN replaced.
fn filled(planes: &dyn Planes, denoiser: &dyn Denoiser, pulse: Rounds) -> Result<(Stack, Units)> {
    let (mixing, units) = frame_of(planes, denoiser);
    let cleaner = Cleaner { denoiser, mixing };
    let Some(traces) = Traces::find(planes) else {
        return Ok((descend(planes, cleaner, &units, pulse)?, units));
    };
    let whole = Region::at([0; 3], planes.shape());
    let equations = traces.rehearse(planes, &units, &whole, &|fewer| {
        descend(fewer, cleaner, &units, &|round, rounds| {
            pulse(round / 2, rounds)
        })
    })?;
    let mut estimate = descend(planes, cleaner, &units, &|round, rounds| {
        pulse((rounds + round) / 2, rounds)
    })?;
    traces.blend(&mut estimate, best_blend([&equations])?);
    Ok((estimate, units))
}

/// Runs the loop from a smooth filling of the holes.
pub(super) fn descend(
    planes: &dyn Planes,
    cleaner: Cleaner,
    units: &Units,
    pulse: Rounds,
) -> Result<Stack> {
    let (mut start, mut wanted) = (
        Stack::zeros(planes.shape(), planes.count()),
        vec![false; size(planes.shape())],
    );
    start.values.fill(f32::NAN);
    put_back(planes, units, &mut start);
    for plane in start.planes_mut() {
        wanted
            .iter_mut()
            .zip(&*plane)
            .for_each(|(wanted, value)| *wanted |= value.is_nan());
        fill(plane, planes.shape());
    }
    let mut alternation = Alternation::new(cleaner, start, 1.0, Some(&wanted));
    drop(wanted);
    let (rounds, last) = cleaner.denoiser.descent();
    let mut fit = |estimate: &mut Stack| {
        put_back(planes, units, estimate);
        Ok(())
    };
    for (round, level) in falling(FIRST_LEVEL, last, rounds).enumerate() {
        alternation.round(level, &mut fit, &|| pulse(round, rounds))?;
    }
    Ok(alternation.estimate)
}

/// Overwrites an estimate with the samples that are known.
fn put_back(planes: &dyn Planes, units: &Units, estimate: &mut Stack) {
    for (plane, values) in estimate.planes_mut().enumerate() {
        planes.scan(plane, |start, known| {
            for (value, &known) in values[start..].iter_mut().zip(known) {
                *value = if known.is_nan() {
                    *value
                } else {
                    units.inward(plane, known)
                };
            }
        });
    }
}
