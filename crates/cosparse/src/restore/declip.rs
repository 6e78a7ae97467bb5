//! Restores the peaks that a recorder cut off.

use super::job::{Job, Task};
use super::stretches::{self, Stretch};
use super::{Image, Options, Restored, inpaint};
use crate::array::{Layout, Planes, Selection, rank, widened};
use crate::error::ensure;
use crate::noise::{Clipped, Likelihood, Noise, clipping_levels};
use crate::runtime::check;
use crate::solver::social;
use crate::{Monitor, Result, Scalar};

const STRETCH: (usize, usize) = (1 << 18, social::FRAMES.1);

/// Finds the levels at which each channel was clipped, and restores what lay beyond them.
///
/// The other samples stay as they are. The result's `noise` holds the levels, if there are any.
///
/// ```
/// use cosparse::restore::{Image, Options, declip};
///
/// let tone: Vec<f64> = (0..4000).map(|i| (0.11 * i as f64).sin()).collect();
/// let seen: Vec<f64> = tone.iter().map(|value| value.clamp(-0.7, 0.7)).collect();
/// let whole = declip(&Image::new(&seen, &[4000]), &Options::default())?.samples;
/// assert!(whole.iter().zip(&tone).all(|(a, b)| (a - b).abs() < 0.05));
/// # Ok::<(), cosparse::Error>(())
/// ```
pub fn declip<T: Scalar>(image: &Image<T>, options: &Options) -> Result<Restored<T>> {
    ensure!(
        options.noise_std.is_none() && options.noise.is_none(),
        "declipping keeps the other samples, so it takes no noise model"
    );
    ensure!(
        !T::IS_COMPLEX,
        "only real data can be clipped, but the data is complex"
    );
    let layout = image.finite_layout()?;
    let (job, data) = (
        Job::new(Task::Inpaint, &layout, options)?,
        layout.group(layout.data_channels()),
    );
    let view = data.view(image.samples);
    let mut levels = Vec::new();
    for plane in 0..data.count {
        check(options.monitor)?;
        levels.push(clipping_levels(&Selection::one(&view, plane)));
    }
    let model = |&(low, high): &(f64, f64)| {
        Clipped::new(low, high).map_or(Likelihood::white(0.0), |term| {
            Likelihood::default().with(term)
        })
    };
    let noise = Noise::of_channels(levels.iter().map(model).collect())?;
    if rank(layout.shape) == 1 && job.may_choose_prior() {
        let samples = of_signal(image.samples, &layout, &levels, options.monitor)?;
        return Ok(Restored {
            method: "social sparsity",
            ..job.report(samples, noise)
        });
    }
    let mut holes = vec![false; image.samples.len()];
    let places = |plane: usize| {
        data.indices(plane, 0)
            .take(image.samples.len() / layout.channels)
    };
    for (plane, &levels) in levels.iter().enumerate() {
        places(plane)
            .for_each(|index| holes[index] = is_clipped(image.samples[index].real_f64(), levels));
    }
    let mut samples =
        inpaint::filled(&job, image.samples, &layout, &holes, options.monitor)?.samples;
    for (plane, &levels) in levels.iter().enumerate() {
        data.update(&mut samples, (plane, 0), places(plane), |value, index| {
            let [lower, upper] = bounds(image.samples[index].real_f64(), levels);
            value.clamp(lower, upper)
        });
    }
    Ok(job.report(samples, noise))
}

fn is_clipped(value: f64, (low, high): (f64, f64)) -> bool {
    value <= low || value >= high
}

/// What a sample says of the truth. By how much it passes a level is dither, or a click.
fn bounds(value: f64, (low, high): (f64, f64)) -> [f64; 2] {
    match value {
        _ if value <= low => [f64::NEG_INFINITY, low],
        _ if value >= high => [high, f64::INFINITY],
        _ => [value; 2],
    }
}

fn of_signal<T: Scalar>(
    seen: &[T],
    layout: &Layout,
    levels: &[(f64, f64)],
    monitor: &dyn Monitor,
) -> Result<Vec<T>> {
    let (data, mut samples) = (layout.group(layout.data_channels()), seen.to_vec());
    let planes: &dyn Planes = &data.view(seen);
    let work = |stretch: &Stretch, monitor: &dyn Monitor| {
        let (values, levels) = (stretch.read(planes, stretch.source), levels[stretch.source]);
        let is_lost = |at: usize| {
            values
                .get(at)
                .is_some_and(|&value| is_clipped(value, levels))
        };
        // A peak that two stretches share goes to the first, so that it has no step.
        let [start, end] = [stretch.inner().start, stretch.inner().end].map(|at| {
            (at..at + STRETCH.1 / 2)
                .find(|&at| at == 0 || !is_lost(at))
                .unwrap_or(at)
        });
        let lost = Vec::from_iter((start..end).filter(|&at| is_lost(at)));
        let (Some(&first), Some(&last)) = (lost.first(), lost.last()) else {
            return Ok(Vec::new());
        };
        let near = widened(&(first..last + 1), STRETCH.1, values.len());
        let mean = values[near.clone()]
            .iter()
            .map(|value| value / near.len() as f64)
            .sum::<f64>();
        let unit = values[near.clone()]
            .iter()
            .fold(f64::MIN_POSITIVE, |most, value| {
                most.max((value - mean).abs())
            });
        let scaled = |of: &dyn Fn(f64) -> f64| {
            Vec::from_iter(
                values[near.clone()]
                    .iter()
                    .map(|&value| ((of(value) - mean) / unit) as f32),
            )
        };
        let [lower, upper] = [0, 1].map(|side| scaled(&|value| bounds(value, levels)[side]));
        let start = scaled(&|value| value.max(levels.0).min(levels.1));
        let estimate = social::solve(
            &start,
            [&lower, &upper],
            social::frame_len(&start)?,
            monitor,
        )?;
        let restored = |at: usize| {
            let [lower, upper] = bounds(values[at], levels);
            (
                stretch.window.start + at,
                (mean + unit * f64::from(estimate[at - near.start])).clamp(lower, upper),
            )
        };
        Ok(lost.into_iter().map(restored).collect())
    };
    let keep = |stretch: &Stretch, found: Vec<(usize, f64)>| {
        found.into_iter().for_each(|(at, value)| {
            data.update(&mut samples, (stretch.source, at), [value], |_, value| {
                value
            })
        });
    };
    stretches::for_each(
        &Stretch::all(data.count, layout.shape[2], STRETCH),
        monitor,
        work,
        keep,
    )?;
    Ok(samples)
}
