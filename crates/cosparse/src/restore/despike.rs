//! Finds hot pixels, cosmic rays and salt and pepper, and fills them in as holes.

use super::job::{Job, Task};
use super::{Image, Options, Restored, inpaint};
use crate::array::{Layout, Meaning, Planes, Selection, Units};
use crate::error::ensure;
use crate::noise::{Likelihood, Noise, Outliers, spikes};
use crate::runtime::Stage;
use crate::{Monitor, Result, Scalar};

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
    Ok(job.report(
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
    let view = data.view(samples);
    for plane in 0..data.count {
        let one: &dyn Planes = &Selection::one(&view, plane);
        let (units, mut values) = (
            Units::of(one, Meaning::Plain, true),
            Vec::with_capacity(samples.len() / layout.channels),
        );
        one.scan(0, |_, piece| {
            values.extend(piece.iter().map(|&value| units.inward(0, value)))
        });
        let is_light = data.meaning() != Meaning::Complex;
        let flags = spikes::find(
            &values,
            layout.shape,
            is_light,
            &Stage::new(monitor, 0..0, 1),
        )?;
        (flags.into_iter().zip(data.indices(plane, 0)))
            .for_each(|(flag, index)| holes[index] |= flag);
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
