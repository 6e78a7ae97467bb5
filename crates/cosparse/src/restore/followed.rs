//! Denoises a signal whose noise must be followed: it hums, or its spectrum drifts.

use super::denoise::estimate;
use super::job::{Job, Statistics};
use super::stretches::{self, Stretch};
use crate::array::{Group, Layout, Stack, rank, widened};
use crate::denoiser::whitened;
use crate::error::ensure;
use crate::noise::{Spectrogram, standardised, subtract_hum};
use crate::{Monitor, Result, Scalar};

/// The samples on each side of a stretch that are denoised with it, and those in which it fades into the next.
const OVERLAP: (usize, usize) = (8192, 512);

/// Writes over `samples` the groups whose noise has a span.
pub(super) fn run<T: Scalar>(
    job: &Job,
    (noisy, samples): (&[T], &mut [T]),
    layout: &Layout,
    statistics: &[Statistics],
    monitor: &dyn Monitor,
) -> Result<()> {
    let (len, mut all) = (layout.shape[2], Vec::new());
    for (source, own) in statistics
        .iter()
        .enumerate()
        .filter(|(_, own)| !own.is_constant())
    {
        if let Some(span) = own.noise[0].span() {
            ensure!(
                rank(layout.shape) == 1,
                "hum and drift are models of a signal, but the data has {} axes",
                rank(layout.shape)
            );
            all.extend(
                Stretch::all(1, len, (span, span / 2))
                    .into_iter()
                    .map(|stretch| Stretch { source, ..stretch }),
            );
        }
    }
    let group = |stretch: &Stretch| layout.group(statistics[stretch.source].channels.clone());
    let work = |stretch: &Stretch, monitor: &dyn Monitor| {
        denoised(
            job,
            (group(stretch), noisy),
            &statistics[stretch.source],
            stretch,
            monitor,
        )
    };
    let keep = |stretch: &Stretch, estimate: Stack<f64>| {
        let (first, kept) = (
            stretch.core.start.saturating_sub(OVERLAP.0),
            widened(&stretch.core, OVERLAP.1, len),
        );
        let share = |at: usize| {
            if kept.start == 0 {
                1.0
            } else {
                ((at - kept.start) as f64 / (2 * OVERLAP.1) as f64).min(1.0)
            }
        };
        for (plane, values) in estimate.planes().enumerate() {
            group(stretch).update(samples, (plane, kept.start), kept.clone(), |before, at| {
                ((1.0 - share(at)) * before + share(at) * values[at - first])
                    .max(statistics[stretch.source].floor())
            });
        }
    };
    stretches::for_each(&all, monitor, work, keep)
}

/// The estimate of a stretch's core and its overlaps.
fn denoised<T: Scalar>(
    job: &Job,
    (group, noisy): (Group, &[T]),
    own: &Statistics,
    stretch: &Stretch,
    monitor: &dyn Monitor,
) -> Result<Stack<f64>> {
    let (unit, sources) = (own.units.scales[0], job.sources(own));
    let mut planes =
        Vec::from_iter((0..group.count).map(|plane| stretch.read(&group.view(noisy), plane)));
    for plane in planes.iter_mut().filter(|_| own.noise[0].has("hum")) {
        let before = standardised(plane, unit);
        let mut after = before.clone();
        subtract_hum(&mut after)?;
        (plane.iter_mut().zip(before.iter().zip(after)))
            .for_each(|(value, (before, after))| *value -= unit * f64::from(before - after));
    }
    let part = widened(&stretch.inner(), OVERLAP.0, stretch.window.len());
    let values = planes
        .iter()
        .flat_map(|plane| &plane[part.clone()])
        .copied()
        .collect();
    let mut block = Stack {
        shape: [1, 1, part.len()],
        values,
    };
    if !own.noise[0].has("drifting") {
        return if own.noise[0].typical_std() > 0.0 {
            estimate(block, sources, (own, group.meaning()), monitor)
        } else {
            Ok(block)
        };
    }
    for source in 0..group.count {
        let signal = standardised(&sources.mixing.source(source, &planes), unit);
        if let Some(spectrogram) = Spectrogram::of(&signal)? {
            let noise = whitened::noise(sources.denoiser, (&signal, &part), &spectrogram, monitor)?;
            for (plane, values) in block.planes_mut().enumerate() {
                let weight = unit * sources.mixing.weight(plane, source);
                (values.iter_mut().zip(&noise))
                    .for_each(|(value, &noise)| *value -= weight * f64::from(noise));
            }
        }
    }
    Ok(block)
}
