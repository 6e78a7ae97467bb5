//! Undoes a known blur.

use super::alternate::{Alternation, FIRST_LEVEL, falling};
use super::blur::Kernel;
use super::denoise::Noise;
use super::denoiser::{Cleaner, Pulse, choose};
use super::image::Layout;
use super::noise::root_mean_square;
use super::planes::{Planes, Stack, Units, size};
use super::tiles::Tiling;
use super::window::Window;
use super::{Image, Options, Restored};
use crate::error::ensure;
use crate::linalg::random::{gaussian, generator};
use crate::linalg::vector::{add_scaled, ensure_finite, scale};
use crate::operator::kernel::grid::checked_size;
use crate::runtime::checkpoint;
use crate::{Result, Scalar};

/// The least noise that is assumed, as a share of the contrast: no blur is known exactly.
const LEAST_NOISE: f64 = 4e-4;
const ROUNDS: usize = 14;
/// The weight of the prior against the data.
const STRENGTH: f64 = 0.22;
/// A fit may pass on noise of at most this share of the level, or the denoiser would keep it.
const MOST_NOISE: f64 = 0.65;
/// The last level is the geometric mean of this share of the contrast and the noise's.
const LAST_LEVEL: f64 = 0.03;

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
    let (kernel, gain) = normalised(kernel, kernel_shape, &layout)?;
    let denoiser = &*choose(options.prior, &layout)?;
    let (groups, tiles) = (
        layout.groups(),
        widened(denoiser.tiling(), &kernel).tiles(layout.shape, None),
    );
    let (mut samples, mut reported) = (image.samples.to_vec(), Vec::new());
    for (done, group) in groups.iter().enumerate() {
        let planes = &group.view(image.samples);
        let noise = Noise::of(group, planes, options.noise_std)?;
        reported.push(noise.reported);
        let units = Units::of(planes, &noise.mixing, denoiser.ignores_offset());
        let cleaner = Cleaner {
            denoiser,
            mixing: noise.mixing,
        };
        let level =
            (noise.levels.iter().copied().fold(0.0, f64::max) / units.scale).max(LEAST_NOISE);
        for (index, tile) in tiles.iter().enumerate() {
            let pulse = || {
                checkpoint(
                    options.monitor,
                    done * tiles.len() + index,
                    groups.len() * tiles.len(),
                )
            };
            if noise.is_constant {
                for plane in 0..group.count {
                    for start in tile.inner.lines(layout.shape) {
                        group.update(
                            &mut samples,
                            (plane, start),
                            &vec![(); tile.inner.width()],
                            |value, ()| value / gain,
                        );
                    }
                }
                continue;
            }
            let window = Window::new(
                planes,
                &units,
                tile,
                &kernel,
                damping(level, FIRST_LEVEL),
                &pulse,
            )?;
            let (blur, sharp) = (&window.blur, sharpen(&window, cleaner, level, &pulse)?);
            let inner = tile.inner_within(window.corner);
            for plane in 0..group.count {
                for (start, within) in tile.inner.lines(layout.shape).zip(inner.lines(blur.shape)) {
                    let line = &sharp.plane(plane)[within..][..inner.width()];
                    group.update(&mut samples, (plane, start), line, |_, &value| {
                        units.outward(plane, value) / gain
                    });
                }
            }
        }
    }
    Ok(Restored {
        samples,
        noise_std: options.noise_std.unwrap_or(root_mean_square(&reported)),
        method: denoiser.name(),
    })
}

/// The kernel on the layout's axes, divided by its sum; and that sum.
fn normalised(taps: &[f64], sides: &[usize], layout: &Layout) -> Result<(Kernel, f64)> {
    ensure!(
        checked_size("kernel", sides)? == taps.len(),
        "a kernel of shape {sides:?} cannot have {} entries",
        taps.len()
    );
    ensure!(
        sides.len() == layout.sides.len(),
        "kernel has shape {sides:?}, but needs one axis for each of the image's {:?}, and none for channels",
        layout.sides
    );
    ensure_finite("kernel", taps, sides)?;
    let sum: f64 = taps.iter().sum();
    ensure!(
        sum.abs() > 1e-6 * taps.iter().map(|tap| tap.abs()).sum::<f64>(),
        "the kernel adds up to zero, so it is no blur: the image's brightness is lost"
    );
    // Along an axis of length 1 the image can only be taken as constant, so the taps add up.
    let kept = || {
        sides
            .iter()
            .zip(&layout.sides)
            .rev()
            .filter(|(_, len)| **len > 1)
    };
    let mut shape = [1; 3];
    shape
        .iter_mut()
        .rev()
        .zip(kept())
        .for_each(|(side, (&taps, _))| *side = taps);
    let mut summed = vec![0.0; size(shape)];
    for (mut index, tap) in taps.iter().enumerate() {
        let (mut target, mut stride) = (0, 1);
        for (&side, &len) in sides.iter().zip(&layout.sides).rev() {
            if len > 1 {
                (target, stride) = (target + index % side * stride, stride * side);
            }
            index /= side;
        }
        summed[target] += tap / sum;
    }
    Ok((
        Kernel {
            taps: summed,
            shape,
        },
        sum,
    ))
}

/// A denoiser's tiling, with room for the blur and its inverse.
fn widened(tiling: Tiling, kernel: &Kernel) -> Tiling {
    let margin: [usize; 3] =
        std::array::from_fn(|axis| tiling.margin[axis] + 2 * (kernel.shape[axis] - 1));
    Tiling {
        core: std::array::from_fn(|axis| tiling.core[axis].max(2 * margin[axis])),
        margin,
        ..tiling
    }
}

/// The damping of a fit that comes before the denoiser at this level.
fn damping(noise: f64, level: f64) -> f64 {
    STRENGTH * (noise / level).powi(2)
}

/// Runs the loop on one tile whose noise has the deviation `noise`.
///
/// The denoiser expects white noise. A fit leaves none where the blur hides the image, so the
/// denoiser would take its own guesses there for certain. Topping each fit up to white noise makes
/// the result a draw from the posterior instead (after Kawar, Elad, Ermon and Song, "Denoising
/// diffusion restoration models", 2022). Two draws with opposite noise average to nearly its mean.
fn sharpen(window: &Window, cleaner: Cleaner, noise: f64, pulse: Pulse) -> Result<Stack> {
    let last = (LAST_LEVEL * noise).sqrt().max(noise);
    let first = FIRST_LEVEL.max(2.0 * last);
    let mut draws = [1.0, -1.0].map(|sign| {
        (
            sign,
            Alternation::new(cleaner, window.start.clone(), 0.0, None),
        )
    });
    let mut generator = generator(0);
    for level in falling(first, last, ROUNDS) {
        let mut damping = damping(noise, level);
        while noise * window.blur.noise_gain(damping) > MOST_NOISE * level {
            damping *= 1.15;
        }
        // It is drawn for the mixed planes, so that the data's phase plays no part.
        let mut lacking = Stack::zeros(window.start.shape, window.start.count());
        for mixed in 0..lacking.count() {
            let white = gaussian(&mut generator, size(lacking.shape));
            let coloured = window.blur.lacking_noise(&white, damping, noise / level);
            for (plane, values) in lacking.planes_mut().enumerate() {
                add_scaled(
                    values,
                    cleaner.mixing.weight(mixed, plane) as f32,
                    &coloured,
                );
            }
        }
        for (sign, draw) in &mut draws {
            window.fit(&mut draw.estimate, damping, pulse)?;
            add_scaled(
                &mut draw.estimate.values,
                *sign * level as f32,
                &lacking.values,
            );
            draw.denoise(level, pulse)?;
        }
    }
    let [mut mean, other] = draws.map(|(_, draw)| draw.estimate);
    add_scaled(&mut mean.values, 1.0, &other.values);
    scale(&mut mean.values, 0.5);
    Ok(mean)
}
