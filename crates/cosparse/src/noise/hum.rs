//! Steady lines, such as the mains and its harmonics, that last through the pauses of a signal.
//!
//! Each line is demodulated frame by frame. Its amplitude and phase are then smoothed, with weights
//! that leave out the frames in which the signal covers it, and it is subtracted. So unlike a notch,
//! this takes next to nothing from the signal.

use std::f64::consts::TAU;

use super::periodogram::hann;
use super::tracking::live_frames;
use crate::array::{ShortTime, Table, mean, quantile, runs, smoothed, variation, widened};
use crate::linalg::vector::{add_combination, add_scaled, dot, dots};
use crate::{Result, c64};

/// The longest frame, and the fewest lengths of a frame that a signal has.
const FRAME: (usize, usize) = (8192, 16);
/// Two low quantiles of a bin's power over time. Those of noise are four times apart, and those of
/// a line are within the factor that follows.
const STEADY: ([f64; 2], f32) = ([0.1, 0.35], 2.2);
/// A line has this many times the power of the quieter bins, among so many on each side.
const PROMINENT: (f32, usize) = (8.0, 16);
/// Half the pauses show the lowest line within this share of its amplitude.
const SCATTER: f32 = 0.3;
/// Lines are followed in the shortest frames that keep them so many bins apart, down to this fraction.
/// A line with less than the last share of another's power does not disturb it.
const APART: (f64, usize, f32) = (8.0, 4, 0.01);
/// The frames on each side over which a line may be smoothed.
const WIDTHS: [usize; 7] = [192, 96, 48, 24, 12, 6, 3];
/// The lowest line's amplitude keeps within this factor for four fifths of the time, as a held
/// note's does not. The signal covers the others more, so they get the second.
const CONSTANT: [f64; 2] = [1.3, 2.0];
/// A line with a longer period than this, and less than this share of the power, is left as faint rumble is.
const INFRASOUND: (f64, f32) = (1200.0, 0.01);
/// A pause holds this many periods of a line. The quietest so many of such spans are pauses, if
/// they have at most the last share of the mean power.
const PAUSE: (f64, f64, f32) = (4.0, 0.3, 0.5);
/// Loud harmonics bury the pauses. Without so many of them, those must have at most this share.
const BURIED: (usize, f32) = (12, 0.1);

/// Takes the hum out of a signal of about unit size, and says whether there was any.
pub fn subtract(signal: &mut [f32]) -> Result<bool> {
    let len = (1 << (signal.len() / FRAME.1).max(16).ilog2()).min(FRAME.0);
    let live = live_frames(signal, len, len / 2);
    if live.len() < FRAME.1 {
        return Ok(false);
    }
    let powers = ShortTime::hann(len, len / 2)?.powers(signal, live.iter().copied(), true);
    let (lines, least) = (lines(&powers), powers.quantiles(STEADY.0[0]));
    let power = |bin: f64| least[bin.round() as usize];
    let follow = |signal: &[f32], bin: f64, change: f64| {
        let others = lines
            .iter()
            .copied()
            .filter(|&other| other != bin && power(other) > APART.2 * power(bin));
        let spacing = others.map(|other| (other - bin).abs()).fold(bin, f64::min);
        let shorter = len >> ((spacing / APART.0) as usize).clamp(1, APART.1).ilog2();
        followed(signal, shorter, TAU * bin / len as f64, change)
    };
    let mut pause = None;
    for (index, &bin) in lines.iter().enumerate() {
        let is_audible = |line: &Vec<f32>| {
            len as f64 <= INFRASOUND.0 * bin
                || dot(line, line) >= INFRASOUND.1 * dot(signal, signal)
        };
        let Some(line) =
            follow(signal, bin, CONSTANT[usize::from(pause.is_some())]).filter(is_audible)
        else {
            continue;
        };
        // Harmonics cancel each other within a period of the lowest, so that sets the pause for all.
        let span = pause.unwrap_or((PAUSE.0 * len as f64 / bin) as usize);
        let pauses = || {
            let mut rest = signal.to_vec();
            add_scaled(&mut rest, -1.0, &line);
            quietness(&rest, span) < PAUSE.2 || {
                let higher = lines[index + 1..]
                    .iter()
                    .take(BURIED.0)
                    .filter_map(|&bin| follow(signal, bin, CONSTANT[1]));
                higher.for_each(|line| add_scaled(&mut rest, -1.0, &line));
                quietness(&rest, span) < BURIED.1
            }
        };
        if lasts(signal, &line, span, pause.is_none()) && (pause.is_some() || pauses()) {
            add_scaled(signal, -1.0, &line);
            pause = Some(span);
        }
    }
    Ok(pause.is_some())
}

/// The places of a spectrogram's steady lines, in bins, from the lowest up.
pub fn lines(powers: &Table) -> Vec<f64> {
    let [least, usual] = STEADY.0.map(|share| powers.quantiles(share));
    let is_line = |&k: &usize| {
        let around = || {
            quantile(
                &mut usual[widened(&(k..k + 1), PROMINENT.1, usual.len())].to_vec(),
                0.25,
            )
        };
        usual[k] > usual[k - 1]
            && usual[k] >= usual[k + 1]
            && usual[k] < STEADY.1 * least[k]
            && least[k] > PROMINENT.0 * around()
    };
    let summit = |k: usize| {
        let [before, own, after] = [k - 1, k, k + 1].map(|k| f64::from(usual[k]).ln());
        k as f64 + 0.5 * (after - before) / (2.0 * own - before - after)
    };
    (2..powers.width - 2).filter(is_line).map(summit).collect()
}

/// The line near a frequency, in radians a sample, as the live frames of this length show it,
/// unless its amplitude has more than this `change`.
fn followed(signal: &[f32], len: usize, mut frequency: f64, change: f64) -> Option<Vec<f32>> {
    let (hop, live) = (len / 2, &live_frames(signal, len, len / 2)[..]);
    let waves = |frequency: f64| -> (Vec<f32>, Vec<f32>) {
        let wave = |i: usize| c64::cis(frequency * (i as f64 - hop as f64)) * hann(i, len);
        (0..len)
            .map(wave)
            .map(|wave| (wave.re as f32, wave.im as f32))
            .unzip()
    };
    let carrier = |frequency: f64, frame: f64| c64::cis(frequency * frame * hop as f64);
    let (cosines, sines) = waves(frequency);
    let measure = |&frame: &usize| {
        let [re, im] = dots([&cosines[..], &sines[..]], &signal[frame * hop..][..len]);
        c64::new(re.into(), (-im).into()) * (4.0 / len as f64) / carrier(frequency, frame as f64)
    };
    let mut track = Track {
        frames: live,
        seen: live.iter().map(measure).collect(),
        weights: Vec::new(),
    };
    let size = quantile(
        &mut Vec::from_iter(track.seen.iter().map(|seen| seen.norm())),
        0.3,
    );
    track.weigh(|_, seen| (seen.norm() - size).powi(2));
    // The phase's advance over ever more frames gives the frequency ever more finely.
    for lag in [1, 3, 9] {
        let pairs = (lag..live.len()).filter(|&i| live[i] == live[i - lag] + lag);
        let advance = |i: usize| {
            track.seen[i]
                * track.seen[i - lag].conj()
                * track.weights[i].min(track.weights[i - lag])
        };
        let shift = pairs.map(advance).sum::<c64>().arg() / (lag * hop) as f64;
        (track.seen.iter_mut().zip(live))
            .for_each(|(seen, &frame)| *seen /= carrier(shift, frame as f64));
        frequency += shift;
    }
    let width = track.settle();
    let sizes = &mut Vec::from_iter(live.iter().map(|&frame| track.mean(frame, width, 0).norm()));
    (quantile(sizes, 0.9) < change * quantile(sizes, 0.1)).then_some(())?;
    let (cosines, sines) = waves(frequency);
    let mut line = vec![0.0; signal.len() + 2 * len];
    for frame in 0..signal.len() / hop + 2 {
        // The first frame starts a hop before the signal.
        let amplitude =
            track.mean(frame.saturating_sub(1), width, 0) * carrier(frequency, frame as f64 - 1.0);
        let factors = [amplitude.re as f32, -amplitude.im as f32];
        add_combination(
            &mut line[frame * hop..][..len],
            factors,
            [&cosines[..], &sines[..]],
        );
    }
    // Digital silence has no hum.
    let mut line = line[hop..][..signal.len()].to_vec();
    for silence in runs(1..signal.len(), |at| signal[at] == signal[at - 1]) {
        if silence.len() >= hop / 8 {
            line[silence].fill(0.0);
        }
    }
    Some(line)
}

/// A line's complex amplitude in some frames.
struct Track<'a> {
    frames: &'a [usize],
    seen: Vec<c64>,
    weights: Vec<f64>,
}

impl Track<'_> {
    /// Weighs each frame by the inverse of the squared `error` around it.
    fn weigh(&mut self, error: impl Fn(usize, c64) -> f64) {
        let errors = Vec::from_iter(
            self.seen
                .iter()
                .enumerate()
                .map(|(i, &seen)| error(i, seen) as f32),
        );
        let errors = smoothed(&errors, 1);
        let least = quantile(&mut errors.clone(), 0.25).max(Table::LEAST);
        self.weights = errors
            .iter()
            .map(|error| f64::from(least / (least + error)))
            .collect();
    }

    /// The weighted mean around a frame, of those that are at least `apart` from it.
    fn mean(&self, frame: usize, width: usize, apart: usize) -> c64 {
        let first = self.frames.partition_point(|&other| other + width < frame);
        let (mut sum, mut total) = (c64::ZERO, f64::MIN_POSITIVE);
        for i in (first..self.frames.len()).take_while(|&i| self.frames[i] <= frame + width) {
            let distance = self.frames[i].abs_diff(frame);
            let weight =
                self.weights[i] * (width + 1 - distance) as f64 * f64::from(distance >= apart);
            (sum, total) = (sum + self.seen[i] * weight, total + weight);
        }
        sum / total
    }

    /// Returns the width that best predicts each frame from those that do not overlap it.
    fn settle(&mut self) -> usize {
        let mut best = WIDTHS[0];
        for _ in 0..3 {
            let miss = |i: usize, width: usize| {
                (self.seen[i] - self.mean(self.frames[i], width, 2)).norm_sqr()
            };
            let cost = |width: usize| {
                (0..self.seen.len())
                    .map(|i| self.weights[i] * miss(i, width))
                    .sum::<f64>()
            };
            best = WIDTHS
                .map(|width| (cost(width), width))
                .into_iter()
                .min_by(|a, b| a.0.total_cmp(&b.0))
                .map_or(best, |least| least.1);
            let misses = Vec::from_iter((0..self.seen.len()).map(|i| miss(i, best)));
            self.weigh(|i, _| misses[i]);
        }
        best
    }
}

/// The variance in the quietest spans of this length, over the mean of all but digital silence.
fn quietness(signal: &[f32], span: usize) -> f32 {
    let mut variances = Vec::from_iter(
        live_frames(signal, span, span)
            .into_iter()
            .map(|index| variation(&signal[index * span..][..span])),
    );
    variances.sort_by(f32::total_cmp);
    mean(&variances[..(PAUSE.1 * variances.len() as f64) as usize]) / mean(&variances)
}

/// Whether a signal holds the line in its quietest spans of this length. The harmonics of a regular
/// heartbeat are steady too, but they cancel between the beats.
fn lasts(signal: &[f32], line: &[f32], span: usize, is_lowest: bool) -> bool {
    let moments = |(signal, line): (&[f32], &[f32])| {
        let level = mean(signal);
        let terms = signal
            .iter()
            .zip(line)
            .map(|(value, line)| [(value - level).powi(2), (value - level) * line, line * line]);
        terms.fold([0.0; 3], |sums, terms| {
            [0, 1, 2].map(|i| sums[i] + terms[i])
        })
    };
    let mut spans = Vec::from_iter(
        signal
            .chunks_exact(span)
            .zip(line.chunks_exact(span))
            .map(moments),
    );
    spans.retain(|[_, _, own]| *own > 0.0);
    spans.sort_by(|a, b| a[0].total_cmp(&b[0]));
    spans.truncate((PAUSE.1 * spans.len() as f64) as usize);
    if is_lowest {
        let misses = &mut Vec::from_iter(spans.iter().map(|span| (span[1] / span[2] - 1.0).abs()));
        return quantile(misses, 0.5) < SCATTER;
    }
    // A faint harmonic shows only in all pauses together.
    let own: f32 = spans.iter().map(|span| span[2]).sum();
    let slope = spans.iter().map(|span| span[1]).sum::<f32>() / own;
    let error = spans
        .iter()
        .map(|span| ((span[1] - slope * span[2]) / own).powi(2))
        .sum::<f32>()
        .sqrt();
    slope > 0.5 || slope + 3.0 * error > 1.0
}
