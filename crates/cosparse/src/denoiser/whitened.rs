//! Removes noise whose spectrum changes in time, with a denoiser of white noise.
//!
//! Each cell of the spectrogram is divided by its noise's deviation, and what the denoiser finds in
//! the result is multiplied by it again.

use std::ops::Range;

use super::sources::unit_noise;
use super::{Denoiser, Purpose};
use crate::array::{ShortTime, Stack, Table, quantile};
use crate::model::cascade::map::mirror;
use crate::noise::Spectrogram;
use crate::{Monitor, Result};

/// Real noise has heavier tails than Gaussian noise, and its spectrum is known only roughly. So its
/// power is taken this much higher, and where no signal shows in the cells around, higher by the second.
const CAUTION: (f32, f32) = (1.1, 2.0);
/// Those cells: so many frames and so many bins on each side.
const AROUND: (usize, usize) = (4, 2);
/// The noise up to this quantile of all cells is white and steady, and so needs no caution.
const HISS: f64 = 0.1;
/// A patch keeps its mean, so a denoiser sees no noise in so many of the lowest bins. They are
/// shrunk here, by the garrote with this squared threshold.
const LOWEST: (usize, f32) = (2, 2.0);

/// The noise in a part of a signal, which starts at a multiple of the longest frame.
pub fn noise(
    denoiser: &dyn Denoiser,
    (signal, part): (&[f32], &Range<usize>),
    spectrogram: &Spectrogram,
    monitor: &dyn Monitor,
) -> Result<Vec<f32>> {
    let (width, hop) = (spectrogram.noise.width, spectrogram.noise.width - 1);
    let (mut transform, count) = (ShortTime::sine(2 * hop)?, part.len().div_ceil(hop) + 1);
    let cells = part.start / hop * width..(part.start / hop + count) * width;
    let noise = &spectrogram.noise.values[cells.clone()];
    let ratios = spectrogram.powers.values[cells]
        .iter()
        .zip(noise)
        .map(|(power, noise)| (power / noise).min(1e30));
    let ratios = Table {
        values: ratios.collect(),
        width,
    }
    .smoothed(AROUND.0, AROUND.1);
    let hiss = quantile(&mut spectrogram.noise.values.clone(), HISS);
    let deviation = |(&noise, ratio): (&f32, &f32)| {
        let caution = CAUTION.0 * (1.0 + CAUTION.1 / ratio.max(1.0));
        (noise.min(hiss) + caution * (noise - hiss).max(0.0)).sqrt()
    };
    let deviations = Table {
        values: noise.iter().zip(&ratios.values).map(deviation).collect(),
        width,
    };
    let padded = |signal: &[f32]| {
        Vec::from_iter(
            (0..(count + 1) * hop)
                .map(|at| signal[mirror(at as isize - hop as isize, signal.len())]),
        )
    };
    let (seen, mut white, mut lowest) = (
        padded(&signal[part.clone()]),
        vec![0.0; (count + 1) * hop],
        Vec::new(),
    );
    for (frame, deviations) in deviations.rows().enumerate() {
        transform.analyse(&seen, frame);
        (transform.bins.iter_mut().zip(deviations)).for_each(|(bin, deviation)| *bin /= deviation);
        lowest.extend_from_slice(&transform.bins[..LOWEST.0]);
        transform.synthesise(&mut white, frame);
    }
    let block = Stack {
        shape: [1, 1, part.len()],
        values: white[hop..][..part.len()].to_vec(),
    };
    let found = padded(&unit_noise(denoiser, &block, Purpose::Final, monitor)?.values);
    let energies = Table {
        values: lowest.iter().map(|bin| bin.norm_sqr()).collect(),
        width: LOWEST.0,
    }
    .smoothed(2, 0);
    let mut coloured = vec![0.0; white.len()];
    for (frame, deviations) in deviations.rows().enumerate() {
        transform.analyse(&found, frame);
        for ((bin, whole), energy) in transform
            .bins
            .iter_mut()
            .zip(&lowest[frame * LOWEST.0..])
            .zip(energies.row(frame))
        {
            *bin += (whole - *bin) * (LOWEST.1 / energy.max(LOWEST.1));
        }
        (transform.bins.iter_mut().zip(deviations)).for_each(|(bin, deviation)| *bin *= deviation);
        transform.synthesise(&mut coloured, frame);
    }
    Ok(coloured[hop..][..part.len()].to_vec())
}
