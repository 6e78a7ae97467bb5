//! Finds hot pixels, cosmic rays, salt and pepper, clicks and dropouts, and fills them in as holes.

use super::job::{Job, Task};
use super::stretches::{self, Stretch};
use super::{Image, Options, Restored, inpaint};
use crate::array::{Layout, Meaning, Planes, Selection, Units, rank, widened};
use crate::error::ensure;
use crate::linalg::vector::cast;
use crate::noise::{Likelihood, Noise, Outliers, spikes};
use crate::runtime::Stage;
use crate::solver::clicks;
use crate::{Monitor, Result, Scalar};

const STRETCH: (usize, usize) = (1 << 17, 2 * clicks::LONGEST.1);
/// With this share of spikes, few runs between them are long enough to predict from.
const CROWDED: f64 = 0.01;
/// They count if they stand out by so many of the mean steps among so many samples on each side.
const TOWERS: (f64, usize) = (5.0, 16);

/// Repairs the samples that are sharper than the data's own resolution. The rest stay as they are.
///
/// The result's `noise` holds the share of the samples that were repaired.
///
/// ```
/// use cosparse::restore::{Image, Options, despike};
///
/// let ramp: Vec<f64> = (0..32 * 32).map(|i| (i % 32) as f64).collect();
/// let mut seen = ramp.clone();
/// seen[333] = 900.0;
/// let repaired = despike(&Image::new(&seen, &[32, 32]), &Options::default())?.samples;
/// assert!(repaired.iter().zip(&ramp).all(|(a, b)| (a - b).abs() < 1e-3));
/// # Ok::<(), cosparse::Error>(())
/// ```
pub fn despike<T: Scalar>(image: &Image<T>, options: &Options) -> Result<Restored<T>> {
    ensure!(
        options.noise_std.is_none() && options.noise.is_none(),
        "despiking keeps the other samples, so it takes no noise model"
    );
    let layout = image.finite_layout()?;
    let job = Job::new(Task::Inpaint, &layout, options)?;
    let (samples, count) = repaired(&job, image.samples, &layout, options.monitor)?;
    let share = (count as f64 / samples.len() as f64).min(0.5);
    Ok(inpaint::report(
        &job,
        &layout,
        samples,
        Noise::from(Likelihood::default().with(Outliers::new(share)?)),
    ))
}

/// The samples without their spikes, by a job that inpaints, and how many there were.
pub(super) fn repaired<T: Scalar>(
    job: &Job,
    samples: &[T],
    layout: &Layout,
    monitor: &dyn Monitor,
) -> Result<(Vec<T>, usize)> {
    let (mut holes, data) = (
        vec![false; samples.len()],
        layout.group(layout.data_channels()),
    );
    let (view, quiet) = (data.view(samples), &Stage::new(monitor, 0..0, 1));
    let units = Vec::from_iter(
        (0..data.count).map(|plane| Units::of(&Selection::one(&view, plane), Meaning::Plain, true)),
    );
    let mut mark = |(plane, start): (usize, usize), flags: &[bool]| {
        (flags.iter().zip(data.indices(plane, start)))
            .for_each(|(flag, index)| holes[index] |= flag);
    };
    if rank(layout.shape) == 1 {
        let work = |stretch: &Stretch, monitor: &dyn Monitor| {
            let inward = |value| units[stretch.source].precisely_inward(0, value);
            of_signal(
                &Vec::from_iter(stretch.read(&view, stretch.source).into_iter().map(inward)),
                monitor,
            )
        };
        let keep = |stretch: &Stretch, flags: Vec<bool>| {
            mark(
                (stretch.source, stretch.core.start),
                &flags[stretch.inner()],
            )
        };
        stretches::for_each(
            &Stretch::all(data.count, layout.shape[2], STRETCH),
            quiet,
            work,
            keep,
        )?;
    } else {
        for (plane, units) in units.iter().enumerate() {
            let mut values = Vec::with_capacity(samples.len() / layout.channels);
            <dyn Planes>::scan(&view, plane, |_, piece| {
                values.extend(piece.iter().map(|&value| units.inward(0, value)))
            });
            mark(
                (plane, 0),
                &spikes::find(
                    &values,
                    layout.shape,
                    data.meaning() != Meaning::Complex,
                    quiet,
                )?,
            );
        }
    }
    let count = holes.iter().filter(|&&hole| hole).count();
    if count == 0 {
        return Ok((samples.to_vec(), 0));
    }
    Ok((
        inpaint::filled(job, samples, layout, &holes, monitor)?.samples,
        count,
    ))
}

/// A flag for each sample of a signal's clicks and dropouts. Where prediction cannot judge, at the
/// ends and among crowded spikes, each sample is judged by its neighbours.
fn of_signal(signal: &[f64], monitor: &dyn Monitor) -> Result<Vec<bool>> {
    let (len, mut flags) = (signal.len(), clicks::find(signal, monitor)?);
    let lone = spikes::find(&cast(signal), [1, 1, len], false, monitor)?;
    // Beside silence any noise looks like spikes, so only those count that tower over their surroundings.
    let towers = |&at: &usize| {
        let near = widened(&(at..at + 1), TOWERS.1, len);
        let clean = || {
            near.clone()
                .filter(|&other| !lone[other])
                .map(|other| signal[other])
        };
        let level = clean().sum::<f64>() / clean().count() as f64;
        let steps = clean().zip(clean().skip(1)).map(|(a, b)| (a - b).abs());
        (signal[at] - level).abs() * clean().count() as f64 > TOWERS.0 * steps.sum::<f64>()
    };
    let are_crowded =
        (0..len).filter(|&at| lone[at]).filter(towers).count() as f64 > CROWDED * len as f64;
    for at in (0..len).filter(|&at| are_crowded || at.min(len - 1 - at) < clicks::BLIND) {
        flags[at] |= lone[at] && (are_crowded || towers(&at));
    }
    Ok(flags)
}
