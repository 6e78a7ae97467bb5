//! Follows the level of the noise in each band of a sound's spectrogram.
//!
//! That is Martin's minimum statistics (2001). The minimum is a morphological opening, which lags
//! neither a rise nor a fall.

use super::pauses::{NARROW, RISE, TONAL, bands, between_tones, floor, ramp};
use crate::Result;
use crate::array::{ShortTime, Table, mean, smoothed};

/// The longest frame, and the fewest lengths of a frame that a signal has.
pub const FRAME: (usize, usize) = (4096, 16);
const SHORTEST_FRAME: usize = 64;
/// A frame in which this share of the samples are repeats is digital silence, and says nothing.
const SILENT: f32 = 0.9;
/// The frames on each side over which a level is averaged, and those within which it has a pause.
const FRAMES: (usize, usize) = (3, 35);
/// A level that lasts until an end of the signal need last only so many frames.
const AT_AN_END: usize = 8;

/// The length of the frames in which a signal's noise is learned.
pub fn frame_len(samples: usize) -> usize {
    (1 << (samples / FRAME.1).max(SHORTEST_FRAME).ilog2()).min(FRAME.0)
}

/// The frames of this length and hop that are not silent.
pub fn live_frames(signal: &[f32], len: usize, hop: usize) -> Vec<usize> {
    let is_live = |frame: &[f32]| {
        (frame
            .iter()
            .zip(&frame[1..])
            .filter(|(a, b)| a == b)
            .count() as f32)
            < SILENT * len as f32
    };
    signal
        .windows(len)
        .step_by(hop)
        .enumerate()
        .filter(|(_, frame)| is_live(frame))
        .map(|(index, _)| index)
        .collect()
}

/// A signal's noise, in frames that overlap by half. The first starts half a frame before the signal.
pub struct Spectrogram {
    /// The power of the data, and that of its noise.
    pub powers: Table,
    pub noise: Table,
}

impl Spectrogram {
    /// Of a signal of about unit size; none if nearly all of it is digital silence.
    pub fn of(signal: &[f32]) -> Result<Option<Self>> {
        let len = frame_len(signal.len());
        let (hop, live) = (len / 2, live_frames(signal, len, len / 2));
        if live.len() < 2 * FRAMES.0 {
            return Ok(None);
        }
        let powers = ShortTime::hann(len, hop)?.powers(signal, live.iter().copied(), false);
        let noise = followed(&powers, &floor(&powers));
        // A frame that is silent, or hangs over an end, takes after a live one beside it.
        let nearest = |frame: usize| {
            live.partition_point(|&other| other + 1 < frame)
                .min(live.len() - 1)
        };
        let [powers, noise] = [powers, noise].map(|table| {
            let rows = (0..signal.len() / hop + 2).map(|frame| table.row(nearest(frame)));
            Table {
                values: Vec::from_iter(rows).concat(),
                width: table.width,
            }
        });
        Ok(Some(Self { powers, noise }))
    }
}

/// The floor, times the level of each band at each time.
fn followed(powers: &Table, floor: &[f32]) -> Table {
    let (bands, ratios) = (bands(floor.len()), powers.over(floor));
    let [means, medians] =
        [mean, between_tones].map(|statistic| ratios.by_bands(&bands, statistic));
    let logs = |index: usize| {
        let [means, medians] =
            [&means, &medians].map(|table| opened(&smoothed(&table.column(index), FRAMES.0)));
        // A minimum lies about two standard errors low. Neighbouring cells are not independent.
        let bias = 1.0 + 2.0 / (((2 * FRAMES.0 + 1) * bands[index].len()) as f32 / 2.0).sqrt();
        let level = |(mean, median): (&f32, f32)| {
            (bias * mean)
                .powf(1.0 - ramp(mean / median, TONAL))
                .min(bias * mean)
        };
        let levels = smoothed(
            &Vec::from_iter(means.iter().zip(medians).map(level)),
            FRAMES.0,
        );
        Vec::from_iter(levels.into_iter().map(f32::ln))
    };
    let mut logs = Vec::from_iter((0..bands.len()).map(logs));
    // A few bins cannot tell close notes from noise, so there it may rise only somewhat more than above.
    for index in (0..bands.len() - 1)
        .rev()
        .filter(|&index| bands[index].len() < NARROW)
    {
        let above = logs[index + 1].clone();
        (logs[index].iter_mut().zip(above))
            .for_each(|(log, above)| *log = log.min(above.max(0.0) + 2.0 * RISE.ln()));
    }
    let middles = Vec::from_iter(bands.iter().map(|band| (band.start + band.end) / 2));
    let mut values = Vec::with_capacity(powers.values.len());
    for logs in
        (0..powers.height()).map(|frame| Vec::from_iter(logs.iter().map(|band| band[frame])))
    {
        // From one band's middle to the next, the level changes by a steady factor.
        let (mut level, mut start) = (logs[0].exp(), 0);
        for (index, &end) in middles.iter().chain([&floor.len()]).enumerate() {
            let factor =
                ((logs[index.min(bands.len() - 1)] - level.ln()) / (end - start) as f32).exp();
            for power in &floor[start..end] {
                values.push((power * level).max(Table::LEAST));
                level *= factor;
            }
            start = end;
        }
    }
    Table {
        values,
        width: floor.len(),
    }
}

/// Without the peaks that are too short to be noise.
fn opened(levels: &[f32]) -> Vec<f32> {
    let (len, least) = (levels.len(), AT_AN_END.min(levels.len()));
    let mut opened = vec![0f32; len];
    for end in least..=len + 2 * FRAMES.1 + 1 - least {
        let window = end.saturating_sub(2 * FRAMES.1 + 1)..end.min(len);
        let low = levels[window.clone()]
            .iter()
            .copied()
            .fold(f32::INFINITY, f32::min);
        opened[window]
            .iter_mut()
            .for_each(|level| *level = level.max(low));
    }
    opened
}
