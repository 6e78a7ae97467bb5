//! The spectrum of the noise under a sound, from where that pauses.
//!
//! Each bin's noise is the mean of the cells that look like noise, as in Cohen's minima-controlled
//! averaging (2003), but over the past and the future alike. A sound that never pauses would pass
//! its softest notes off as noise. Then only what lies between its partials counts, and only if that is steady.

use std::f32::consts::LN_2;
use std::ops::Range;

use crate::array::{Table, mean, quantile, smoothed};

/// This quantile of the power in three frames by three bins of noise is the second share of its mean.
const START: (f64, f32) = (0.15, 0.55);
/// Such a cell is noise if it has less than this multiple of the noise's power.
const NOISE_LIKE: f32 = 3.5;
/// Over so many frames on each side, noise is never this many times below its mean. A note is,
/// before it starts, however long it is then held.
const QUIETEST: (usize, f32) = (2, 5.0);
/// The fewest bins in a band, and the ratio of its ends.
const BAND: (usize, f64) = (12, 1.5);
/// From the first of these ratios the pauses are in doubt, and at the second there are none: that of
/// the quietest frames to the noise, or to each other.
const NO_PAUSES: (f32, f32) = (1.5, 3.0);
/// A signal of fewer samples than this may be one held note, so its pauses are in doubt too.
const BRIEF: usize = 60_000;
/// Between these many standard errors of unsteadiness, a band's floor goes from noise to signal.
const UNSTEADY: (f32, f32) = (2.0, 4.0);
/// So it does between these ratios of the band's mean power to what lies between its tones.
pub const TONAL: (f32, f32) = (1.3, 2.0);
/// The noise under such a band is at most this multiple of that in the next: a random walk's ratio.
pub const RISE: f32 = (BAND.1 * BAND.1) as f32;
/// A band of fewer bins than this is narrow: it cannot tell close notes from noise.
pub const NARROW: usize = 40;
/// Noise that is strong in such a band is rumble, which is stronger still beneath it. Between these
/// ratios to the quietest bin there, the band's floor goes from noise to signal.
const HUMP: (f32, f32) = (2.0, 8.0);
/// The bins on each side among which steady tones are few.
const AROUND: usize = 8;
/// The bins of rumble. Between these shares of the power it goes from inaudible, and as likely to
/// be a slow part of the signal, to noise.
const RUMBLE: (usize, (f32, f32)) = (6, (0.01, 0.04));
/// The lowest half of those holds any trend. Its noise is at most this multiple of the other half's.
const TREND: f32 = 3.0;
/// The noise in a bin is at least this share of the largest, which single precision can still whiten.
const RANGE: f32 = 1e-8;

/// 0 at the first ratio, 1 at the second, and a line in the logarithm between.
pub fn ramp(ratio: f32, (none, full): (f32, f32)) -> f32 {
    ((ratio / none).max(1.0).ln() / (full / none).ln()).min(1.0)
}

/// Bands that widen with their frequency.
pub fn bands(bins: usize) -> Vec<Range<usize>> {
    let (mut bands, mut start) = (Vec::new(), 0);
    while start < bins {
        let end = (start + BAND.0).max((start as f64 * BAND.1) as usize);
        let end = if end + BAND.0 > bins { bins } else { end };
        bands.push(start..end);
        start = end;
    }
    bands
}

/// The mean power of the noise in some bins, of which fewer than half hold a tone.
pub fn between_tones(powers: &[f32]) -> f32 {
    quantile(&mut powers.to_vec(), 0.5) / LN_2
}

/// The power of the noise in each bin of a spectrogram.
pub fn floor(powers: &Table) -> Vec<f32> {
    let (mut floor, bands) = (quiet_cells(powers), bands(powers.width));
    let is_brief = powers.height() * powers.width < BRIEF;
    let doubt = if is_brief {
        1.0
    } else {
        doubt(powers, &floor, &bands)
    };
    if doubt > 0.0 {
        let [levels, means] =
            [between_tones, mean].map(|statistic| powers.by_bands(&bands, statistic));
        let (mut above, beneath) = (f32::INFINITY, least_so_far(&floor));
        for (index, band) in bands.iter().enumerate().rev() {
            let (own, mut is_signal) =
                lowest_level(&levels.column(index), &means.column(index), band.len());
            if band.len() < NARROW {
                is_signal = is_signal.max(ramp(own / beneath[band.start.max(RUMBLE.0)], HUMP));
            }
            let level = own * (RISE * above / own).min(1.0).powf(is_signal);
            for k in band.clone() {
                // The lowest band spans octaves, over which rumble may rise as a random walk does.
                let walk = above * (1.5 * BAND.0 as f32 / k.max(1) as f32).powi(2);
                let rumble = if index == 0 {
                    walk.min(beneath[k])
                } else {
                    0.0
                };
                floor[k] *= (level.max(rumble) / floor[k]).min(1.0).powf(doubt);
            }
            above = level;
        }
    }
    spare_the_lowest(&mut floor, powers.means().iter().sum());
    let least = RANGE * floor.iter().copied().fold(0.0, f32::max);
    floor
        .iter()
        .map(|power| power.max(least).max(Table::LEAST))
        .collect()
}

/// For each bin, the least power up to it. The first holds any trend, and does not count.
fn least_so_far(powers: &[f32]) -> Vec<f32> {
    let mut least = powers[1];
    let lowered = |&power: &f32| {
        least = least.min(power);
        least
    };
    [powers[1]]
        .iter()
        .chain(&powers[1..])
        .map(lowered)
        .collect()
}

/// As [`floor`], for a signal that is steady tones and never pauses.
pub fn steady_floor(powers: &Table) -> Vec<f32> {
    let powers = powers.means();
    let last = powers.len() - 2 * AROUND - 1;
    let around = |k: usize| {
        quantile(
            &mut powers[k.saturating_sub(AROUND).min(last)..][..=2 * AROUND].to_vec(),
            0.5,
        )
    };
    (0..powers.len()).map(around).collect()
}

fn quiet_cells(powers: &Table) -> Vec<f32> {
    let cells = powers.smoothed(1, 1);
    let mut floor = Vec::from_iter(cells.quantiles(START.0).iter().map(|power| power / START.1));
    for _ in 0..3 {
        let (mut sums, mut counts) = (vec![0.0; floor.len()], vec![0.0; floor.len()]);
        for (powers, cells) in powers.rows().zip(cells.rows()) {
            for k in 0..floor.len() {
                let is_noise = f32::from(cells[k] < NOISE_LIKE * floor[k]);
                (sums[k], counts[k]) = (sums[k] + is_noise * powers[k], counts[k] + is_noise);
            }
        }
        let means = smoothed(&sums, 1).into_iter().zip(smoothed(&counts, 1));
        floor = means
            .map(|(sum, count)| (sum / count).max(Table::LEAST))
            .collect();
    }
    let least = powers.smoothed(QUIETEST.0, 1).quantiles(0.0);
    (floor.iter_mut().zip(least)).for_each(|(power, least)| *power = power.min(QUIETEST.1 * least));
    floor
}

/// From 0 to 1, that there are pauses, in which every band is on its floor at once.
fn doubt(powers: &Table, floor: &[f32], bands: &[Range<usize>]) -> f32 {
    let levels = powers.over(floor).by_bands(bands, mean).smoothed(1, 0);
    let under = |weights: Vec<f32>| {
        let average = |of: fn(f32) -> f32| {
            let sum = |row: &[f32]| {
                row.iter()
                    .zip(&weights)
                    .map(|(&level, weight)| of(level) * weight)
                    .sum::<f32>()
            };
            Vec::from_iter(
                levels
                    .rows()
                    .map(|row| sum(row) / weights.iter().sum::<f32>()),
            )
        };
        let (means, logs) = (&mut average(|level| level), &mut average(f32::ln));
        let spread = (quantile(logs, START.0) - quantile(logs, 0.02)).exp();
        ramp(quantile(means, 0.1).max(spread), NO_PAUSES)
    };
    // One band may hold noise that flutters, and those with next to none need never fall to it.
    let deviation = |band: &Range<usize>| {
        floor[band.start.max(RUMBLE.0)..band.end]
            .iter()
            .sum::<f32>()
            .sqrt()
    };
    under(vec![1.0; bands.len()]).min(under(bands.iter().map(deviation).collect()))
}

/// A band's lowest level between its tones, and from 0 to 1 how far that looks like signal.
fn lowest_level(levels: &[f32], means: &[f32], bins: usize) -> (f32, f32) {
    let slow = &mut smoothed(levels, 3);
    // Real noise is no steadier than that of some forty bins.
    let errors = (quantile(slow, 0.35) / quantile(slow, 0.05)).ln() * (bins.min(40) as f32).sqrt();
    let [level, mean] = [levels, means].map(|values| quantile(&mut smoothed(values, 1), 0.1));
    (level, ramp(errors, UNSTEADY).max(ramp(mean / level, TONAL)))
}

fn spare_the_lowest(floor: &mut [f32], total: f32) {
    let (bins, above) = (RUMBLE.0, mean(&floor[RUMBLE.0..2 * RUMBLE.0]));
    let share = floor[..bins]
        .iter()
        .map(|power| (power - above).max(0.0))
        .sum::<f32>()
        / total;
    let (most, spared) = (
        TREND * mean(&floor[bins / 2..bins]),
        1.0 - ramp(share, RUMBLE.1),
    );
    floor[..bins / 2]
        .iter_mut()
        .for_each(|power| *power = power.min(most));
    floor[..bins]
        .iter_mut()
        .for_each(|power| *power *= (above / *power).min(1.0).powf(spared));
}
