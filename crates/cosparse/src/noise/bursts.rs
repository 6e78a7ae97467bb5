//! Whether a signal comes and goes. Only then can what stays through its pauses be called noise.
//!
//! In each bin of a spectrogram the power of steady noise is exponential, so its median gives its
//! mean. Whatever the mean has beyond that is intermittent.

use std::f32::consts::LN_2;

use super::evidence::Evidence;
use super::tracking::{FRAME, frame_len, live_frames};
use crate::Result;
use crate::array::{Meaning, ShortTime, Table, mean, quantile};

/// A signal with fewer samples has too few frames to show a pause. With fewer than the second, its
/// frames are too short to see between the partials of a sound.
const SHORTEST: (usize, usize) = (1024, 16384);
/// The frames that see between the beats of a pulse train.
const SHORT_FRAME: usize = 64;
/// This share of the frames may hold a click or a step, which is not a signal that comes and goes.
const RARE: f64 = 0.02;
/// A bin is intermittent if its mean power is this many times what its median implies.
const EXCESS: f32 = 2.0;
/// The least share of the variance that is intermittent.
const LEAST_SHARE: f32 = 0.02;
/// What is in fewer bins than this, and not most of the data, is one more tone among steady ones.
const FEW_BINS: f32 = 6.0;
/// Gaussian noise has a kurtosis of 3. Quiet frames with more than this still hold pulses.
const PEAKED: f64 = 6.0;
/// One frame in so many is quiet.
const QUIETEST: usize = 8;
/// A slow wave hides pulses, unless changes are taken; and hiss does, unless they span several samples.
const LAGS: [usize; 2] = [4, 16];

/// What the evidence holds of one source of a signal, in units of the contrast.
pub struct Excerpt {
    pub samples: Vec<f32>,
    /// The length of the pieces that it joins.
    pub piece: usize,
}

/// How a signal comes and goes.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Bursts {
    None,
    /// Its pauses are shorter than a frame, as between heartbeats.
    Pulses,
    /// As speech and music do.
    Sounds,
}

impl Excerpt {
    /// One for each source, if the evidence is of a whole, sharp, real signal that is long enough.
    pub fn all(evidence: &Evidence) -> Vec<Self> {
        let values = || evidence.blocks.iter().flat_map(|block| &block.values);
        let is_signal = evidence.rank() == 1
            && evidence.meaning == Meaning::Plain
            && evidence.blurred.is_none();
        let piece = evidence.blocks[0].shape[2];
        if !is_signal
            || piece < SHORTEST.0
            || evidence.contrast == 0.0
            || values().any(|value| value.is_nan())
        {
            return Vec::new();
        }
        let excerpt = |source: usize| {
            let pieces = evidence.blocks.iter().map(|block| {
                evidence
                    .mixing
                    .source(source, &Vec::from_iter(block.planes()))
            });
            Self {
                samples: standardised(&Vec::from_iter(pieces.flatten()), evidence.contrast),
                piece,
            }
        };
        (0..evidence.count()).map(excerpt).collect()
    }

    /// Its frames' length, and their hop, with which none spans two pieces.
    fn frames(&self) -> (usize, usize) {
        let len = frame_len(self.samples.len());
        (
            len,
            if self.piece < self.samples.len() {
                len
            } else {
                len / 2
            },
        )
    }

    /// The spectrogram of its live frames, unless they are too few.
    pub fn powers(&self, centred: bool) -> Result<Option<Table>> {
        let (len, hop) = self.frames();
        let live = live_frames(&self.samples, len, hop);
        let powers = ShortTime::hann(len, hop)?.powers(&self.samples, live.into_iter(), centred);
        Ok(Some(powers).filter(|powers| powers.height() >= FRAME.1))
    }

    /// How it comes and goes, beside the whole `power` of the frames that it was taken from.
    pub fn bursts(&self, power: f32) -> Result<Bursts> {
        let Some(powers) = self.powers(true)? else {
            return Ok(Bursts::None);
        };
        let long = intermittent(&powers);
        let share = mean(&long) / power;
        let bins = 1.0
            / long
                .iter()
                .map(|part| (part / (mean(&long) * long.len() as f32)).powi(2))
                .sum::<f32>();
        if share > LEAST_SHARE {
            return Ok(match () {
                () if bins < FEW_BINS && share < 0.5 => Bursts::None,
                () if self.samples.len() < SHORTEST.1 || self.quiet_kurtosis() > PEAKED => {
                    Bursts::Pulses
                }
                () => Bursts::Sounds,
            });
        }
        let live = live_frames(&self.samples, SHORT_FRAME, SHORT_FRAME);
        let short = ShortTime::hann(SHORT_FRAME, SHORT_FRAME)?.powers(
            &self.samples,
            live.into_iter(),
            true,
        );
        Ok(if mean(&intermittent(&short)) > LEAST_SHARE * power {
            Bursts::Pulses
        } else {
            Bursts::None
        })
    }

    /// The median kurtosis of the changes in the frames where they are least, over the lag that shows most.
    /// Under rumble, the frames' own power would not say which are quiet.
    fn quiet_kurtosis(&self) -> f64 {
        let (len, hop) = self.frames();
        let live = live_frames(&self.samples, len, hop);
        let median = |lag: usize| {
            let moments = |index: &usize| {
                let frame = &self.samples[index * hop..][..len];
                let changes = frame.iter().zip(&frame[lag..]);
                let squares = changes.map(|(a, b)| f64::from(b - a).powi(2));
                let (second, fourth) = squares.fold((0.0, 0.0), |sums, square| {
                    (sums.0 + square, sums.1 + square * square)
                });
                (second, (len - lag) as f64 * fourth / (second * second))
            };
            let mut frames: Vec<(f64, f64)> = live.iter().map(moments).collect();
            frames.sort_by(|a, b| a.0.total_cmp(&b.0));
            let quiet = frames.iter().take(live.len() / QUIETEST);
            quantile(&mut Vec::from_iter(quiet.map(|frame| frame.1)), 0.5)
        };
        LAGS.map(median).into_iter().fold(0.0, f64::max)
    }
}

/// A signal about its mean, in these units. A wild sample is cut down, so that no power overflows.
pub fn standardised(signal: &[f64], unit: f64) -> Vec<f32> {
    let middle = quantile(&mut Vec::from_iter(signal.iter().step_by(7).copied()), 0.5);
    let mut values = Vec::from_iter(
        signal
            .iter()
            .map(|value| ((value - middle) / unit).clamp(-1e3, 1e3) as f32),
    );
    let level = values.iter().map(|&value| f64::from(value)).sum::<f64>() / values.len() as f64;
    values.iter_mut().for_each(|value| *value -= level as f32);
    values
}

/// The intermittent power in each bin.
fn intermittent(powers: &Table) -> Vec<f32> {
    let excess = |bin: usize| {
        let mut column = powers.column(bin);
        let (steady, most) = (
            quantile(&mut column, 0.5) / LN_2,
            quantile(&mut column, 1.0 - RARE),
        );
        column.iter_mut().for_each(|power| *power = power.min(most));
        if mean(&column) > EXCESS * steady {
            mean(&column) - steady
        } else {
            0.0
        }
    };
    (0..powers.width)
        .filter(|_| powers.height() > 0)
        .map(excess)
        .collect()
}
