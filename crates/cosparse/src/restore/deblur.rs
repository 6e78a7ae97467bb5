//! Undoes a known blur.

use super::frame::{Beyond, Frame};
use super::job::{Job, Statistics, Task, no_lines};
use super::kernel::Kernel;
use super::{Image, Options, Restored};
use crate::array::{Layout, Stack, quantile};
use crate::noise::{Likelihood, Outliers};
use crate::operator::Circulant;
use crate::runtime::Stage;
use crate::solver::plug_and_play::{DataTerm, Sampler};
use crate::solver::richardson_lucy;
use crate::{Monitor, Result, Scalar, Status};

/// The least noise that is assumed, as a share of the contrast: no blur is known exactly.
const LEAST_NOISE: f64 = 4e-4;
/// A scene may be sources on a dark ground if its median lies below this share of its range.
const DARK: f64 = 0.1;
/// The ground is smooth over so many widths of the kernel.
const GROUND: f64 = 6.0;
/// A result contradicts the data if it misses this share of the samples by so many deviations, plus
/// this share of the contrast.
const CONTRADICTION: (f64, f32, f32) = (0.2, 4.0, 0.02);

/// Undoes a convolution with `kernel`, whose origin is entry `n / 2` of each axis.
///
/// The kernel has one axis for each of the image's, but none for the channels. What lies beyond
/// the image's edges is solved for too, unless the data shows it to be black or periodic.
///
/// ```
/// use cosparse::restore::{Image, Options, deblur};
///
/// let ramp = |i: usize| ((i % 32) as f32 - 13.0).clamp(0.0, 5.0) / 5.0;
/// let blurred: Vec<f32> = (0..32 * 32).map(ramp).collect();
/// let sharp = deblur(&Image::new(&blurred, &[32, 32]), &[0.2; 5], &[1, 5], &Options::default())?;
/// assert!(sharp.samples[16 * 32 + 16] - sharp.samples[16 * 32 + 15] > 0.9);
/// # Ok::<(), cosparse::Error>(())
/// ```
pub fn deblur<T: Scalar>(
    image: &Image<T>,
    kernel: &[f64],
    kernel_shape: &[usize],
    options: &Options,
) -> Result<Restored<T>> {
    let layout = image.finite_layout()?;
    let mut job = Job::new(Task::Deblur(options.noise_std), &layout, options)?;
    job.kernel = Some(Kernel::new(kernel, kernel_shape, &layout)?);
    let (statistics, noise) = job.learn(
        &layout,
        &layout.all().view(image.samples),
        &no_lines,
        options.monitor,
    )?;
    let (samples, Outcome { is_sparse, status }) =
        run(&job, image.samples, &layout, &statistics, options.monitor)?;
    let report = job.report(samples, noise);
    let method = if is_sparse {
        "sparse sources"
    } else {
        report.method
    };
    Ok(Restored {
        method,
        status,
        ..report
    })
}

pub(super) struct Outcome {
    /// Whether the evidence took any tile for sources on a dark ground.
    is_sparse: bool,
    pub status: Status,
}

pub(super) fn run<T: Scalar>(
    job: &Job,
    blurred: &[T],
    layout: &Layout,
    statistics: &[Statistics],
    monitor: &dyn Monitor,
) -> Result<(Vec<T>, Outcome)> {
    let Some(kernel) = &job.kernel else {
        return Err(crate::Error::Invalid("deblurring needs a kernel".into()));
    };
    let tiles = kernel
        .tiling(job.denoiser().tiling())
        .tiles(layout.shape, None);
    let (mut samples, mut outcome) = (
        blurred.to_vec(),
        Outcome {
            is_sparse: false,
            status: Status::Converged,
        },
    );
    for (done, own) in statistics.iter().enumerate() {
        let group = layout.group(own.channels.clone());
        for (index, tile) in tiles.iter().enumerate().filter(|_| !group.is_alpha()) {
            let step = done * tiles.len() + index;
            let stage = Stage::new(monitor, step..step + 1, statistics.len() * tiles.len());
            let view = group.view(blurred);
            let framed = |beyond| Frame::new(&view, &own.units, (&tile.outer, kernel), beyond);
            let (frame, sharp) = match own.is_constant() {
                true => (framed(Beyond::Unknown)?, None),
                false => sharpen(job, (kernel, &framed), own, &mut outcome, &stage)
                    .map(|(frame, sharp)| (frame, Some(sharp)))?,
            };
            let sharp = sharp.unwrap_or_else(|| Stack::zeros(frame.observed.shape, group.count));
            let outward = |plane: usize, value: f64| {
                own.units.outward(plane, value as f32).max(own.floor()) / kernel.gain
            };
            group.write(&mut samples, tile, (frame.corner, &sharp), outward);
        }
    }
    Ok((samples, outcome))
}

type Framer<'a> = &'a dyn Fn(Beyond) -> Result<Frame>;

/// One tile's estimate, by the prior and in the frame that the evidence chooses.
fn sharpen(
    job: &Job,
    (kernel, framed): (&Kernel, Framer),
    own: &Statistics,
    outcome: &mut Outcome,
    monitor: &dyn Monitor,
) -> Result<(Frame, Stack)> {
    let (mut frame, within) = (framed(Beyond::Unknown)?, &Stage::new(monitor, 0..0, 1));
    let (grid, count) = (frame.observed.shape, own.mixing.count());
    let floors = Vec::from_iter((0..count).map(|plane| own.units.inward(plane, own.floor())));
    let mut sharp = None;
    // Two planes are the parts of complex data.
    if job.may_choose_prior()
        && kernel.is_nonnegative()
        && count != 2
        && frame.observed.planes().all(is_dark)
    {
        let smoothing = Circulant::gaussian(
            kernel.widths().map(|width| GROUND * width.max(1.0)),
            grid,
            count,
        )?;
        sharp = richardson_lucy::fit(
            &data_term(&frame, own)?,
            (&frame.blur, &smoothing),
            &floors,
            within,
        )?;
        outcome.is_sparse |= sharp.is_some();
    }
    let mut sharp = match sharp {
        Some(sharp) => sharp,
        None => {
            let start;
            (frame, start) = best_frame(frame, framed, own, within)?;
            Sampler::run(
                job.sources(own),
                (&data_term(&frame, own)?, &frame.blur, &frame.darkness),
                start,
                &floors,
                monitor,
            )?
        }
    };
    let data = data_term(&frame, own)?;
    frame.darkness.darken(&mut sharp);
    let means = data.predict(&sharp.values)?;
    let ((residuals, stds), quadratic) = (
        data.residuals(&means, 0.0),
        data.approximate(&means, false, 0.0),
    );
    // Beyond a bound, a clipped sample agrees with any estimate.
    let counted =
        (residuals.iter().zip(stds).zip(quadratic.weights)).filter(|(_, weight)| *weight > 0.0);
    let missed = counted
        .filter(|((residual, std), _)| residual.abs() > CONTRADICTION.1 * std + CONTRADICTION.2)
        .count();
    if missed as f64
        > CONTRADICTION.0
            * residuals
                .iter()
                .filter(|residual| !residual.is_nan())
                .count() as f64
    {
        outcome.status = Status::Stalled;
    }
    Ok((frame, sharp))
}

fn data_term<'a>(frame: &'a Frame, own: &'a Statistics) -> Result<DataTerm<'a>> {
    let robust = |noise: &Likelihood| {
        // Noise is never as large as the span of the data that holds it.
        let noise = noise.scaled((own.units.scales[0] / noise.typical_std()).min(1.0));
        Ok(if noise.has("outliers") {
            noise
        } else {
            noise.with(Outliers::new(0.0)?)
        })
    };
    let noise = own.noise.iter().map(robust).collect::<Result<_>>()?;
    Ok(DataTerm {
        a: &frame.blur,
        y: &frame.observed,
        units: &own.units,
        noise,
        least: LEAST_NOISE,
    })
}

/// The frame that explains the data best, with its first estimate.
fn best_frame(
    unknown: Frame,
    framed: Framer,
    own: &Statistics,
    monitor: &dyn Monitor,
) -> Result<(Frame, Stack)> {
    let (start, black) = (unknown.start(&own.units), framed(Beyond::Black)?);
    if black.darkness.places.is_empty() {
        return Ok((unknown, start));
    }
    let misfit = |frame: &Frame, start: &Stack| {
        Sampler::misfit((&data_term(frame, own)?, &frame.darkness), start, monitor)
            .map(|(misfit, damping)| misfit / frame.allowance(damping))
    };
    let mut best = (misfit(&unknown, &start)?, unknown, start);
    for frame in [black, framed(Beyond::Periodic)?] {
        let start = frame.start(&own.units);
        let cost = misfit(&frame, &start)?;
        if cost < best.0 {
            best = (cost, frame, start);
        }
    }
    Ok((best.1, best.2))
}

/// Whether most of a plane lies near its darkest level.
fn is_dark(values: &[f64]) -> bool {
    let sample = &mut Vec::from_iter(
        values
            .iter()
            .step_by(5)
            .copied()
            .filter(|value| !value.is_nan()),
    );
    let (darkest, brightest) = (
        quantile(sample, 0.02),
        values.iter().copied().fold(f64::MIN, f64::max),
    );
    quantile(sample, 0.5) - darkest < DARK * (brightest - darkest)
}
