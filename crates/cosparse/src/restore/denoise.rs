//! Removes noise: evens out its variance, and hands it with its spectrum to the denoiser.

use super::despike::repaired;
use super::job::{Job, Statistics, Task, no_lines};
use super::{Image, Options, Restored, followed};
use crate::array::{Layout, Meaning, Planes, Region, Stack, without_trend};
use crate::denoiser::{Purpose, Sources};
use crate::model::cascade::Conditions;
use crate::noise::{Likelihood, learn};
use crate::runtime::Stage;
use crate::{Monitor, Result, Scalar};

/// Anscombe's transform fails below about three photons, where one deviation adds this share to the variance.
const FEW_PHOTONS: f64 = 0.58;
/// There a second pass takes this share of the data, and the rest from the first pass's estimate.
const SECOND_SHARE: f64 = 0.4;

/// The standard deviation of the noise in a typical sample, in the image's units.
///
/// Where channels differ, it is their root mean square. Alpha is left out.
pub fn estimate_noise<T: Scalar>(image: &Image<T>) -> Result<f64> {
    learn(image).map(|noise| noise.std())
}

/// Removes noise from a signal, an image or a volume.
///
/// A lone bright sample may be a star, so it stays unless the noise is said to have outliers.
pub fn denoise<T: Scalar>(image: &Image<T>, options: &Options) -> Result<Restored<T>> {
    let layout = image.finite_layout()?;
    let job = Job::new(Task::Denoise(options.noise_std), &layout, options)?;
    let (statistics, noise) = job.learn(
        &layout,
        &layout.all().view(image.samples),
        &no_lines,
        options.monitor,
    )?;
    Ok(job.report(
        run(&job, image.samples, &layout, &statistics, options.monitor)?,
        noise,
    ))
}

pub(super) fn run<T: Scalar>(
    job: &Job,
    noisy: &[T],
    layout: &Layout,
    statistics: &[Statistics],
    monitor: &dyn Monitor,
) -> Result<Vec<T>> {
    let has_outliers = statistics
        .iter()
        .any(|group| group.noise[0].has("outliers"));
    let repaired = has_outliers
        .then(|| {
            repaired(
                &job.inpainting(),
                noisy,
                layout,
                &Stage::new(monitor, 0..1, 2),
            )
        })
        .transpose()?;
    let monitor = &Stage::new(monitor, usize::from(has_outliers) << 20..2 << 20, 2 << 20);
    let noisy = repaired.as_ref().map_or(noisy, |(samples, _)| samples);
    let mut samples = noisy.to_vec();
    followed::run(job, (noisy, &mut samples), layout, statistics, monitor)?;
    for (done, own) in statistics.iter().enumerate() {
        let (group, sources) = (layout.group(own.channels.clone()), job.sources(own));
        if own.is_constant() || own.noise[0].typical_std() == 0.0 || own.noise[0].span().is_some() {
            continue;
        }
        let tiles = sources.tiling().tiles(layout.shape, None);
        for (index, tile) in tiles.iter().enumerate() {
            let step = done * tiles.len() + index;
            let stage = Stage::new(monitor, step..step, statistics.len() * tiles.len());
            let block = <dyn Planes>::cut(&group.view(noisy), &tile.outer);
            let estimate = estimate(block, sources, (own, group.meaning()), &stage)?;
            group.write(&mut samples, tile, ([0; 3], &estimate), |_, value| {
                value.max(own.floor())
            });
        }
    }
    Ok(samples)
}

pub(super) fn estimate(
    noisy: Stack<f64>,
    sources: Sources,
    (statistics, meaning): (&Statistics, Meaning),
    monitor: &dyn Monitor,
) -> Result<Stack<f64>> {
    let (noise, whole) = (&statistics.noise[0], Region::whole(noisy.shape));
    let conditions = Conditions::of(noise)
        .filter(|_| noisy.shape[0] == 1 && Conditions::can_describe(noise, meaning, noisy.count()));
    let denoised = |mut block: Stack<f64>, level: f64, purpose| {
        let rest = sources
            .denoiser
            .ignores_offset()
            .then(|| without_trend(&block))
            .flatten();
        let found = sources.conditioned_noise(
            (rest.as_ref().unwrap_or(&block), &whole),
            (level, conditions),
            purpose,
            monitor,
        )?;
        (block.values.iter_mut().zip(found.values))
            .for_each(|(value, noise)| *value -= level * f64::from(noise));
        Ok(block)
    };
    let stabilised = |mut block: Stack<f64>, share: f64, purpose| -> Result<Stack<f64>> {
        let Some(stabiliser) = noise.stabiliser(share) else {
            // Noise is never as large as the span of the data that holds it.
            let excess = (noise.typical_std() / statistics.units.scales[0]).max(1.0);
            return denoised(
                block,
                noise.level(noise.brightness) / excess / meaning.noise_divisor(),
                purpose,
            );
        };
        block
            .values
            .iter_mut()
            .for_each(|value| *value = stabiliser.forward(*value));
        block = denoised(block, 1.0, purpose)?;
        block
            .values
            .iter_mut()
            .for_each(|value| *value = stabiliser.inverse(*value));
        Ok(block)
    };
    let mut estimate = if has_few_photons(noise) {
        let mut average = stabilised(noisy.clone(), 1.0, Purpose::Round(1))?;
        (average.values.iter_mut().zip(&noisy.values))
            .for_each(|(value, noisy)| *value += SECOND_SHARE * (noisy - *value));
        stabilised(average, SECOND_SHARE, Purpose::Final)?
    } else {
        stabilised(noisy, 1.0, Purpose::Final)?
    };
    if !noise.is_gaussian() {
        estimate
            .values
            .iter_mut()
            .for_each(|value| *value = noise.unbiased(*value));
    }
    Ok(estimate)
}

fn has_few_photons(noise: &Likelihood) -> bool {
    let level = noise.level(noise.brightness);
    (noise.level(noise.brightness + level) / level).powi(2) - 1.0 > FEW_PHOTONS
}
