//! Finds the signal within given bounds whose short-time spectrum is sparsest: cosparse declipping.
//!
//! The loop is the alternating directions of Kitić, Bertin and Gribonval's A-SPADE (2015), with a
//! threshold that falls. The shrinkage is the persistent empirical Wiener one of Siedenburg,
//! Kowalski and Dörfler, "Audio declipping with social sparsity" (2014): a coefficient stays if its
//! neighbours in time are large too. It is also readier to keep a frequency that the signal has elsewhere.

use crate::array::ShortTime;
use crate::linalg::vectorized;
use crate::runtime::checkpoint;
use crate::{Monitor, Result, c32};

/// The shortest and the longest frame.
pub const FRAMES: (usize, usize) = (16, 16384);
const OVERLAP: usize = 4;
/// The longest frame is taken whose coefficients have an l1 norm within this factor of the least:
/// a longer frame has more known samples for each unknown.
const AS_SPARSE: f64 = 1.07;
const ROUNDS: usize = 300;
/// The first and the last threshold, as shares of the largest coefficient.
const THRESHOLDS: (f32, f32) = (0.1, 1e-4);
/// The squared threshold is this many times as high at a frequency that the signal never has.
const UNUSED: f32 = 2.5;

/// The length of frame that suits a signal.
pub fn frame_len(signal: &[f32]) -> Result<usize> {
    let lens = (FRAMES.0.ilog2()..=FRAMES.1.ilog2()).map(|power| 1 << power);
    let mut norms = Vec::new();
    for len in lens.filter(|&len| len == FRAMES.0 || len <= signal.len() / 2) {
        let (mut transform, padded) = (
            ShortTime::hann(len, len / OVERLAP)?,
            padded(signal, len, 0.0),
        );
        let mut norm = 0.0;
        for index in 0..transform.count(padded.len()) {
            transform.analyse(&padded, index);
            norm += f64::from(
                transform
                    .bins
                    .iter()
                    .map(|bin| bin.norm_sqr().sqrt())
                    .sum::<f32>(),
            );
        }
        norms.push((len, norm));
    }
    let least = norms
        .iter()
        .map(|&(_, norm)| norm)
        .fold(f64::INFINITY, f64::min);
    let from_best = norms.iter().skip_while(|(_, norm)| *norm > least);
    Ok(from_best
        .take_while(|(_, norm)| *norm <= AS_SPARSE * least)
        .last()
        .map_or(FRAMES.0, |&(len, _)| len))
}

/// With a frame's length of `beyond` at each end, and to a whole number of hops.
fn padded(signal: &[f32], len: usize, beyond: f32) -> Vec<f32> {
    let mut padded = vec![beyond; (signal.len() + 2 * len).next_multiple_of(len / OVERLAP)];
    padded[len..][..signal.len()].copy_from_slice(signal);
    padded
}

/// The estimate under frames of this length. Each sample has its `bounds`, which hold the `start`.
pub fn solve(
    start: &[f32],
    [lower, upper]: [&[f32]; 2],
    len: usize,
    monitor: &dyn Monitor,
) -> Result<Vec<f32>> {
    let (lower, upper) = (
        padded(lower, len, f32::NEG_INFINITY),
        padded(upper, len, f32::INFINITY),
    );
    let (mut transform, mut estimate) = (
        ShortTime::hann(len, len / OVERLAP)?,
        padded(start, len, 0.0),
    );
    let (count, width) = (transform.count(estimate.len()), transform.bins.len());
    let largest = transform
        .powers(&estimate, 0..count, false)
        .values
        .into_iter()
        .fold(0.0, f32::max);
    let (mut duals, mut next) = (vec![c32::ZERO; count * width], vec![0.0; estimate.len()]);
    // The energies of three frames in turn, and each frequency's mean energy after shrinkage.
    let (mut energies, mut used) = ([(); 3].map(|()| vec![0.0; width]), vec![0.0; width]);
    for round in 0..ROUNDS {
        checkpoint(monitor, round, ROUNDS)?;
        let fall = (THRESHOLDS.1 / THRESHOLDS.0).powf(round as f32 / (ROUNDS - 1) as f32);
        let square = largest * (THRESHOLDS.0 * fall).powi(2);
        let threshold =
            |sum: &f32| square * (1.0 + (UNUSED - 1.0) / (1.0 + sum / count as f32 / square));
        let thresholds = Vec::from_iter(used.iter().map(threshold));
        (energies.iter_mut().chain([&mut used, &mut next])).for_each(|values| values.fill(0.0));
        // A frame is shrunk once the one after it has been analysed.
        for index in 0..=count {
            energies.rotate_left(1);
            match duals.chunks_exact_mut(width).nth(index) {
                Some(duals) => {
                    transform.analyse(&estimate, index);
                    gather(&transform.bins, duals, &mut energies[2]);
                }
                None => energies[2].fill(0.0),
            }
            if let Some(index) = index.checked_sub(1) {
                let outputs = (&mut transform.bins[..], &mut used[..]);
                shrink(
                    &mut duals[index * width..][..width],
                    &energies,
                    &thresholds,
                    outputs,
                );
                transform.synthesise(&mut next, index);
            }
        }
        for ((value, next), (lower, upper)) in
            estimate.iter_mut().zip(&next).zip(lower.iter().zip(&upper))
        {
            *value = next.max(*lower).min(*upper);
        }
    }
    Ok(estimate[len..][..start.len()].to_vec())
}

/// Adds a frame's coefficients to their duals. `energies` gets those of the sums.
fn gather(bins: &[c32], duals: &mut [c32], energies: &mut [f32]) {
    vectorized(
        #[inline(always)]
        move || {
            for ((dual, bin), energy) in duals.iter_mut().zip(bins).zip(energies) {
                *dual += bin;
                *energy = dual.norm_sqr();
            }
        },
    );
}

/// Leaves in `sums` what shrinkage takes from them, and in `bins` what it keeps less that.
fn shrink(
    sums: &mut [c32],
    energies: &[Vec<f32>; 3],
    thresholds: &[f32],
    (bins, used): (&mut [c32], &mut [f32]),
) {
    let len = sums.len();
    let [before, own, after] = energies.each_ref().map(|energies| &energies[..len]);
    let (thresholds, bins, used) = (&thresholds[..len], &mut bins[..len], &mut used[..len]);
    vectorized(
        #[inline(always)]
        move || {
            for k in 0..len {
                let energy = 0.5 * own[k] + 0.25 * (before[k] + after[k]);
                let taken = thresholds[k]
                    / if energy > thresholds[k] {
                        energy
                    } else {
                        thresholds[k]
                    };
                used[k] += sums[k].norm_sqr() * (1.0 - taken) * (1.0 - taken);
                bins[k] = sums[k] * (1.0 - 2.0 * taken);
                sums[k] *= taken;
            }
        },
    );
}
