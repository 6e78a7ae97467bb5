//! Fills in missing samples.

use super::dead_lines::{DeadLines, Equations, best_blend};
use super::hole_map::HoleMap;
use super::job::{Job, Statistics, Task};
use super::smooth::{self, refill_smooth};
use super::{Image, Options, Restored, gaps};
use crate::array::{
    Crop, Flags, Group, Layout, Neighbourhood, Planes, Region, Stack, Tiling, point, rank, size,
};
use crate::error::ensure;
use crate::linalg::vector::ensure_finite;
use crate::noise::{Likelihood, Noise};
use crate::operator::Identity;
use crate::runtime::Stage;
use crate::solver::harmonic;
use crate::solver::plug_and_play::{Admm, DataTerm, FIRST_LEVEL, falling};
use crate::{Error, Monitor, Result, Scalar, Status};

/// Noise below this share of the loop's last level changes nothing, and the data is taken as exact.
const NEGLIGIBLE: f64 = 0.5;
/// Where this share of a picture's holes touch a known sample, as in a colour mosaic, the first guess
/// is already close. The levels then start at the first of these, and end no higher than the second.
const SHALLOW: f64 = 0.99;
const SHALLOW_LEVELS: (f64, f64) = (0.04, 0.005);
/// The last rounds, whose estimates are averaged, since each sees another view.
const AVERAGED: usize = 4;

/// Fills in the samples that `missing` marks, and any that are NaN. The rest stay as they are.
///
/// The holes get the signal without its noise, which is learned from the rest unless it is given.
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
        "inpainting keeps the known samples, so it takes no noise_std: give noise instead"
    );
    let layout = image.layout()?;
    let job = Job::new(Task::Inpaint, &layout, options)?;
    filled(
        &job,
        image.samples,
        &layout,
        &holes(image, &layout, missing)?,
        options.monitor,
    )
}

/// The samples with their holes filled, from statistics of their own.
pub(super) fn filled<T: Scalar>(
    job: &Job,
    samples: &[T],
    layout: &Layout,
    holes: &[bool],
    monitor: &dyn Monitor,
) -> Result<Restored<T>> {
    let (all, whole) = (
        layout.all().view(samples).without(holes),
        Region::whole(layout.shape),
    );
    has_holes(&all)?;
    let lines = |group: Group, axis| {
        let mut map = HoleMap::of_lines(axis, &whole);
        (0..group.count).for_each(|plane| map.take(&group.select(&all), plane));
        map
    };
    let (mut statistics, noise) = job.learn(layout, &all, &lines, monitor)?;
    let passes = 1 + usize::from(statistics.iter().any(Statistics::has_dead_lines));
    for own in &mut statistics {
        let planes = layout.group(own.channels.clone()).select(&all);
        let equations = validate(
            job,
            &planes,
            own,
            (layout, &whole, &whole),
            &Stage::new(monitor, 0..1, 2),
        )?;
        own.blend = best_blend([&equations])?;
    }
    let stage = Stage::new(monitor, (passes - 1) << 20..passes << 20, passes << 20);
    let samples = run(
        job,
        (samples, holes),
        (layout, layout, &whole),
        &statistics,
        &stage,
    )?;
    Ok(report(job, layout, samples, noise))
}

/// The report on some filled samples.
pub(super) fn report<T>(job: &Job, layout: &Layout, samples: Vec<T>, noise: Noise) -> Restored<T> {
    let mut restored = job.report(samples, noise);
    if job.predicts(layout) {
        restored.method = gaps::METHOD;
    }
    restored
}

/// The lines of a group that lie in a window of an array with this layout, if some are dead.
fn dead_lines(own: &Statistics, whole: &Layout, window: &Region) -> Option<DeadLines> {
    let (axis, missing) = own.dead_lines.clone()?;
    Some(DeadLines::new(whole.shape, axis, missing).within(window))
}

/// What withholding known lines of a window teaches about dead ones, inside a region of it.
pub(super) fn validate(
    job: &Job,
    planes: &dyn Planes,
    own: &Statistics,
    (whole, window, inner): (&Layout, &Region, &Region),
    monitor: &dyn Monitor,
) -> Result<Equations> {
    dead_lines(own, whole, window).map_or(Ok(Equations::default()), |lines| {
        lines.validate(planes, &own.units, inner, &|fewer| {
            estimate(job, fewer, own, monitor)
        })
    })
}

/// Fills the holes of a `window`, which has its own `layout`, of an array with the layout `whole`.
pub(super) fn run<T: Scalar>(
    job: &Job,
    seen: (&[T], &[bool]),
    layouts: (&Layout, &Layout, &Region),
    statistics: &[Statistics],
    monitor: &dyn Monitor,
) -> Result<Vec<T>> {
    if !job.predicts(layouts.0) {
        return by_prior(job, seen, layouts, statistics, monitor);
    }
    match gaps::fill(seen, layouts.1, statistics, monitor)? {
        (samples, Some(left)) => by_prior(job, (&samples, &left), layouts, statistics, monitor),
        (samples, None) => Ok(samples),
    }
}

fn by_prior<T: Scalar>(
    job: &Job,
    (samples, holes): (&[T], &[bool]),
    (whole, layout, window): (&Layout, &Layout, &Region),
    statistics: &[Statistics],
    monitor: &dyn Monitor,
) -> Result<Vec<T>> {
    // The result is made last, to keep the peak of memory low.
    let mut estimates = Vec::new();
    for (done, own) in statistics.iter().enumerate() {
        let (group, rounds) = (
            layout.group(own.channels.clone()),
            job.denoiser().descent().0,
        );
        let planes = group.view(samples).without(holes);
        if has_holes(&planes)? {
            let stage = Stage::new(
                monitor,
                done * rounds..(done + 1) * rounds,
                statistics.len() * rounds,
            );
            let region = match own.has_dead_lines() {
                true => Region::whole(layout.shape),
                false => around_holes(&planes, job.sources(own).tiling()),
            };
            let mut estimate = estimate(job, &Crop(&planes, &region), own, &stage)?;
            if let Some(lines) = dead_lines(own, whole, window) {
                lines.blend(&mut estimate, own.blend);
            }
            estimates.push((group, own, region, estimate));
        }
    }
    let mut samples = samples.to_vec();
    for (group, own, region, estimate) in estimates {
        for (plane, values) in estimate.planes().enumerate() {
            let choose = |known, (&value, index): (&f32, usize)| match holes[index] {
                true => own.units.outward(plane, value).max(own.floor()),
                false => known,
            };
            for (line, start) in values
                .chunks(region.width())
                .zip(region.lines(layout.shape))
            {
                let line = line.iter().zip(group.indices(plane, start));
                group.update(&mut samples, (plane, start), line, choose);
            }
        }
    }
    Ok(samples)
}

/// The box that holds the holes and all that is read to fill them, so that a spot takes little memory.
fn around_holes(planes: &dyn Planes, tiling: Tiling) -> Region {
    let shape = planes.shape();
    let (mut low, mut high) = (shape, [0; 3]);
    for plane in 0..planes.count() {
        planes.scan(plane, |first, values| {
            for (at, _) in (first..).zip(values).filter(|(_, value)| value.is_nan()) {
                let point = point(shape, at);
                low = std::array::from_fn(|axis| low[axis].min(point[axis]));
                high = std::array::from_fn(|axis| high[axis].max(point[axis] + 1));
            }
        });
    }
    // A tile reaches beyond its holes, and then reads its margin.
    let margin = tiling.margin.map(|margin| 2 * margin.max(smooth::MARGIN));
    let holes = Region(std::array::from_fn(|axis| low[axis]..high[axis]));
    Tiling { margin, ..tiling }.widened(&holes, shape, 1)
}

/// The whole of some planes whose holes read as NaN.
fn estimate(
    job: &Job,
    planes: &dyn Planes,
    own: &Statistics,
    monitor: &dyn Monitor,
) -> Result<Stack> {
    let ((rounds, last), shape) = (job.denoiser().descent(), planes.shape());
    let (mut start, mut wanted) = (Stack::zeros(shape, planes.count()), Flags::new(size(shape)));
    let (mut holes, mut deep) = (0, 0);
    for (plane, values) in start.planes_mut().enumerate() {
        planes.scan(plane, |first, known| {
            for (at, &known) in (first..).zip(known) {
                values[at] = own.units.inward(plane, known);
                if known.is_nan() {
                    wanted.set(at);
                }
            }
        });
        if rank(shape) == 2 {
            let around = Neighbourhood::new(shape, [1; 3]);
            for at in (0..values.len()).filter(|&at| values[at].is_nan()) {
                let mut is_deep = true;
                around.for_each(at, |other| is_deep &= values[other].is_nan());
                (holes, deep) = (holes + 1, deep + usize::from(is_deep));
            }
        }
        harmonic::fill(values, shape);
    }
    let (is_smooth, all_are) = refill_smooth(
        planes,
        &own.units,
        &mut start,
        last,
        &Stage::new(monitor, 0..0, 1),
    )?;
    if all_are {
        return Ok(start);
    }
    let plates = Vec::from_iter(is_smooth.places().map(|at| start.values[at]));
    let identity = Identity::new(&[start.values.len()])?;
    let mut data = DataTerm {
        a: &identity,
        y: planes,
        units: &own.units,
        noise: own.noise.clone(),
        least: 0.0,
    };
    let (first, last) = match (deep as f64) < (1.0 - SHALLOW) * holes as f64 {
        true => (SHALLOW_LEVELS.0, last.min(SHALLOW_LEVELS.1)),
        false => (FIRST_LEVEL, last),
    };
    if data.std() < NEGLIGIBLE * last {
        data.noise = vec![Likelihood::white(0.0)];
    }
    let levels =
        Vec::from_iter(falling(first, last, rounds).map(|level| level.max(data.std().min(1.0))));
    let mut admm = Admm::new(
        job.sources(own),
        data,
        start,
        Some(&wanted),
        (rounds, monitor),
    );
    let (early, late) = levels.split_at((rounds + 1).saturating_sub(AVERAGED).max(1).min(rounds));
    // Only the holes are averaged, which spares a copy of the image.
    let starts = (0..planes.count()).map(|plane| plane * size(shape));
    let places = || (starts.clone()).flat_map(|start| wanted.places().map(move |at| start + at));
    let (mut means, share) = (vec![0.0; places().count()], 1.0 / (1 + late.len()) as f32);
    for levels in [early].into_iter().chain(late.chunks(1)) {
        if admm.descend(levels, false)? == Status::Cancelled {
            return Err(Error::Cancelled);
        }
        (means.iter_mut().zip(places()))
            .for_each(|(mean, at)| *mean += share * admm.estimate.values[at]);
    }
    let mut estimate = admm.into_estimate();
    (places().zip(means)).for_each(|(at, mean)| estimate.values[at] = mean);
    (is_smooth.places().zip(plates)).for_each(|(at, value)| estimate.values[at] = value);
    Ok(estimate)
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
            let group = layout.group(layout.data_channels());
            for plane in 0..group.count {
                (missing.iter().zip(group.indices(plane, 0)))
                    .for_each(|(&flag, index)| holes[index] = flag);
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
