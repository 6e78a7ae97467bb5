//! Finds the clicks and dropouts of a signal, as what its prediction-error filter cannot explain.
//!
//! After Vaseghi and Rayner, "Detection and suppression of impulsive noise in speech communication
//! systems" (1990), with the errors of both directions (Niedźwiecki and Ciołek, 2013): forward
//! prediction first fails where a click starts, and backward prediction where it ends. The attack of
//! a note upsets prediction too, but replacing a few samples does not mend that.

use std::ops::Range;
use std::slice::from_ref;

use crate::array::{median, runs, widened};
use crate::linalg::toeplitz;
use crate::linalg::vector::{add_scaled, dot};
use crate::model::Predictor;
use crate::runtime::{check, try_map};
use crate::{Monitor, Result};

const ORDER: usize = 32;
/// Nothing is found this near an end of the signal.
pub const BLIND: usize = 2 * ORDER;
/// The samples that share a filter, and those on each side that it is fitted on too.
pub const BLOCK: (usize, usize) = (1024, 768);
/// The clicks spoil the first filter, and each later one is fitted without those found so far.
const ROUNDS: usize = 3;
/// The errors' usual size is taken over this many samples.
const CELL: usize = 128;
/// What is this near a burst tells whether it belongs to the sound.
const NEAR: usize = 512;
/// A click's errors exceed the first multiple of their deviation somewhere, and the second at its ends.
const ALARM: (f64, f64) = (12.0, 3.5);
/// The samples by which a click may reach beyond those, on each side.
const MARGINS: [usize; 4] = [0, 1, 3, 8];
/// Once it is replaced, they are within this multiple, and their norm has fallen by the next.
const MENDED: f64 = 5.0;
const EXPLAINED: f64 = 20.0;
/// Errors below this multiple are the pulses of a voice if others near them reach this share of them.
const RECURS: (f64, f32) = (25.0, 0.25);
/// A long burst is an attack if it is less [rough](ROUGH) than this, and the errors after it are this
/// many times those before. White noise has a roughness of 6.
const ATTACK: (f64, f64) = (2.0, 3.0);
/// The least deviation, over the filter's own. In coarsely rounded data most errors are zero.
const LEAST: f64 = 0.3;
/// The median size of Gaussian noise of unit variance.
const MEDIAN_SIZE: f64 = 0.6745;
/// The longest click and the longest dropout.
pub const LONGEST: (usize, usize) = (256, 4096);
/// A click's second differences have this share of its energy or more. A heartbeat's have less.
const ROUGH: f64 = 0.25;
/// The chance, at most, that the signal around a dropout would stand still for so long.
const STILL: f64 = 1e-9;
/// Right beside a dropout, the signal moves at this share of its usual pace or more.
const LIVELY: f64 = 0.1;

/// A flag for each sample of a signal of about unit size.
pub fn find(signal: &[f64], monitor: &dyn Monitor) -> Result<Vec<bool>> {
    let (len, mut flags) = (signal.len(), vec![false; signal.len()]);
    dropouts(signal)
        .into_iter()
        .for_each(|run| flags[run].fill(true));
    let found = try_map(
        10 * ORDER * len,
        (0..len).step_by(BLOCK.0),
        monitor,
        |start, monitor| {
            check(monitor)?;
            let window = widened(&(start..start + BLOCK.0), BLOCK.1, len);
            let mut clicks = in_window(&signal[window.clone()], &flags[window.clone()]);
            clicks
                .iter_mut()
                .for_each(|click| *click = click.start + window.start..click.end + window.start);
            clicks.retain(|click| (start..start + BLOCK.0).contains(&click.start));
            Ok(clicks)
        },
    )?;
    found
        .into_iter()
        .flatten()
        .for_each(|click| flags[click].fill(true));
    Ok(flags)
}

/// The runs in which a lively signal stands still, other than at a bound, where it may be clipped.
fn dropouts(signal: &[f64]) -> Vec<Range<usize>> {
    let (low, high) = signal
        .iter()
        .fold((f64::MAX, f64::MIN), |(low, high), &value| {
            (low.min(value), high.max(value))
        });
    let stillness = |side: &[f64]| {
        (1 + side.windows(2).filter(|pair| pair[0] == pair[1]).count()) as f64 / side.len() as f64
    };
    let is_dropout = |run: &Range<usize>| {
        let around = widened(run, CELL, signal.len());
        let sides = [
            &signal[around.start..run.start],
            &signal[run.end..around.end],
        ];
        let chance = sides.map(stillness).into_iter().fold(0.0, f64::max);
        run.len() <= LONGEST.1
            && ![low, high].contains(&signal[run.start])
            && chance < 0.5
            && chance.powi(run.len() as i32 - 1) < STILL
            && is_abrupt(signal, run)
    };
    let repeats = runs(1..signal.len(), |at| signal[at] == signal[at - 1]);
    repeats
        .into_iter()
        .map(|run| run.start - 1..run.end)
        .filter(|run| run.len() > 4)
        .filter(is_dropout)
        .collect()
}

/// Whether the signal breaks off at a run. It does not where it fades out, or at a rounded crest.
fn is_abrupt(signal: &[f64], run: &Range<usize>) -> bool {
    let around = widened(run, CELL, signal.len());
    let step = |at: usize| (signal[at] - signal[at - 1]).abs();
    let sides = [
        Vec::from_iter((around.start + 1..=run.start).rev().map(step)),
        (run.end..around.end).map(step).collect(),
    ];
    let quantum = sides
        .iter()
        .flatten()
        .copied()
        .filter(|&step| step > 0.0)
        .fold(f64::INFINITY, f64::min);
    let [before, after] = sides.map(|steps| {
        let nearest = steps.iter().take(4).copied().fold(0.0, f64::max);
        (
            nearest,
            nearest * steps.len() as f64 >= LIVELY * steps.iter().sum::<f64>(),
        )
    });
    before.1 && after.1 && before.0.max(after.0) > ALARM.1 * quantum
}

fn in_window(signal: &[f64], is_lost: &[bool]) -> Vec<Range<usize>> {
    let len = signal.len();
    let level = f64::from(median(&mut Vec::from_iter(
        signal.iter().map(|&value| value as f32),
    )));
    let (signal, weights) = (
        Vec::from_iter(signal.iter().map(|value| value - level)),
        vec![1.0; len],
    );
    let (mut is_unfit, mut clicks) = (is_lost.to_vec(), Vec::new());
    for round in 0..if len > 2 * BLIND { ROUNDS } else { 0 } {
        let errors = Errors::of(
            &signal,
            Predictor::fit(&signal, &weights, &runs(0..len, |at| !is_unfit[at]), ORDER),
        );
        clicks = errors.suspects();
        if round + 1 == ROUNDS || clicks.is_empty() {
            return clicks
                .into_iter()
                .filter_map(|suspect| errors.confirmed(suspect))
                .collect();
        }
        is_unfit.copy_from_slice(is_lost);
        clicks
            .iter()
            .for_each(|click| is_unfit[widened(click, 2, len)].fill(true));
    }
    clicks
}

/// The errors of prediction from the past and from the future.
struct Errors<'a> {
    signal: &'a [f64],
    predictor: Predictor,
    sizes: [Vec<f32>; 2],
    /// Their deviation in each cell.
    deviations: Vec<f64>,
}

impl<'a> Errors<'a> {
    fn of(signal: &'a [f64], predictor: Predictor) -> Self {
        let (order, taps) = (predictor.order(), &predictor.taps);
        let reversed = Vec::from_iter(taps.iter().rev().copied());
        let sizes = [(&reversed, order), (taps, 0)].map(|(taps, delay)| {
            let mut errors = vec![0.0; signal.len()];
            for (lag, &tap) in taps.iter().enumerate() {
                let count = signal.len() - order;
                add_scaled(&mut errors[delay..][..count], tap, &signal[lag..][..count]);
            }
            Vec::from_iter(errors.iter().map(|error| error.abs() as f32))
        });
        let deviation =
            |cell: &[f32]| (f64::from(median(&mut cell.to_vec())) / MEDIAN_SIZE).max(LEAST);
        Self {
            deviations: sizes[0].chunks(CELL).map(deviation).collect(),
            signal,
            predictor,
            sizes,
        }
    }

    /// The larger of the deviations on the two sides of a run, each of which another click may have raised.
    fn deviation(&self, run: &Range<usize>) -> f64 {
        let (first, last) = (run.start / CELL, (run.end + self.predictor.order()) / CELL);
        let (count, cells) = (self.deviations.len(), &self.deviations);
        let sides = [
            &cells[first.saturating_sub(2)..first],
            &cells[count.min(last + 1)..count.min(last + 3)],
        ];
        let least = |side: &[f64]| side.iter().copied().reduce(f64::min);
        sides
            .into_iter()
            .filter_map(least)
            .reduce(f64::max)
            .unwrap_or(1.0)
    }

    fn suspects(&self) -> Vec<Range<usize>> {
        let (order, len) = (self.predictor.order(), self.signal.len());
        let size = |at: usize| f64::from(self.sizes[0][at].max(self.sizes[1][at]));
        let usual = Vec::from_iter(
            (0..len)
                .step_by(CELL)
                .map(|start| self.deviation(&(start + CELL / 2..start + CELL / 2))),
        );
        let mut alarms: Vec<Range<usize>> = Vec::new();
        for run in runs(0..len, |at| size(at) > ALARM.1 * usual[at / CELL]) {
            match alarms.last_mut() {
                Some(last) if run.start - last.end < order.min(8) => last.end = run.end,
                _ => alarms.push(run),
            }
        }
        let suspect = |alarm: Range<usize>| {
            let (deviation, peak) = (
                self.deviation(&alarm),
                alarm.clone().map(size).fold(0.0, f64::max),
            );
            let fails = |direction: usize, at: usize| {
                f64::from(self.sizes[direction][at]) > ALARM.1 * deviation
            };
            let run = alarm.clone().find(|&at| fails(0, at))?
                ..alarm.clone().rfind(|&at| fails(1, at))? + 1;
            let is_inside = run.start >= BLIND && run.end + BLIND <= len;
            (peak > ALARM.0 * deviation && is_inside && (1..=LONGEST.0).contains(&run.len()))
                .then_some(run)
        };
        alarms.into_iter().filter_map(suspect).collect()
    }

    /// Whether errors like a run's lie near it, as do those of the pulses of a voice.
    fn recurs(&self, run: &Range<usize>) -> bool {
        let (sizes, order) = (&self.sizes[0], self.predictor.order());
        let peak = |range: Range<usize>| sizes[range].iter().copied().fold(0.0, f32::max);
        let near = widened(run, NEAR, sizes.len());
        let least = RECURS.1 * peak(run.clone());
        peak(near.start..run.start) > least || peak(run.end + order..near.end) > least
    }

    /// Whether the filter of what came before a run fails on what follows it, as after an attack.
    fn leaves_a_new_sound(&self, run: &Range<usize>) -> bool {
        let near = widened(run, NEAR, self.signal.len());
        let before = &self.signal[near.start..run.start];
        let taps = Predictor::fit(
            before,
            &vec![1.0; before.len()],
            from_ref(&(0..before.len())),
            ORDER,
        )
        .taps;
        let after = self.signal[run.end..near.end]
            .windows(taps.len())
            .take(CELL);
        let errors = &mut Vec::from_iter(after.map(|window| dot(window, &taps).abs() as f32));
        f64::from(median(errors)) / MEDIAN_SIZE > ATTACK.1
    }

    /// The samples to replace, if taking a rough burst from a suspect mends the errors. A burst of
    /// several gets one more at each end, where it may be too faint to show.
    fn confirmed(&self, suspect: Range<usize>) -> Option<Range<usize>> {
        let (order, deviation) = (self.predictor.order() as f64, self.deviation(&suspect));
        let peak = self.sizes[0][suspect.clone()]
            .iter()
            .copied()
            .fold(0.0, f32::max);
        if f64::from(peak) < RECURS.0 * deviation && self.recurs(&suspect) {
            return None;
        }
        let widths = MARGINS.map(|margin| widened(&suspect, margin, self.signal.len()));
        let repairs = Vec::from_iter(widths.into_iter().filter_map(|run| self.repair(run)));
        // A faint end of a click would mislead the filling, so a wider run is taken if it mends far better.
        let least = repairs
            .iter()
            .map(|repair| repair.left)
            .fold(f64::INFINITY, f64::min);
        let repair = repairs
            .into_iter()
            .find(|repair| repair.left <= 2.0 * least.max(order * deviation * deviation))?;
        let is_attack = || {
            suspect.len() > ORDER
                && repair.roughness < ATTACK.0
                && self.leaves_a_new_sound(&repair.run)
        };
        let is_mended = repair.left < order * (MENDED * deviation).powi(2)
            && repair.explained > (EXPLAINED * deviation).powi(2);
        (is_mended && repair.roughness > ROUGH && !is_attack()).then(|| {
            widened(
                &repair.run,
                usize::from(repair.run.len() > 1),
                self.signal.len(),
            )
        })
    }

    /// Replaces a run by what the filter expects there.
    fn repair(&self, run: Range<usize>) -> Option<Repair> {
        let (order, precision) = (self.predictor.order(), self.predictor.precision());
        let pulls = Vec::from_iter(
            run.clone()
                .map(|at| dot(&precision, &self.signal[at - order..=at + order])),
        );
        let mut row = precision[order..].to_vec();
        row.resize(run.len(), 0.0);
        let burst = toeplitz::solve(&row, &pulls)?;
        let mut mended = self.signal[run.start - order..run.end + order].to_vec();
        add_scaled(&mut mended[order..][..run.len()], -1.0, &burst);
        let bends = [&[0.0; 2], &burst[..], &[0.0; 2]].concat();
        let bends = bends.windows(3).map(|x| (x[0] - 2.0 * x[1] + x[2]).powi(2));
        Some(Repair {
            run,
            explained: dot(&burst, &pulls),
            left: mended
                .windows(order + 1)
                .map(|window| dot(window, &self.predictor.taps).powi(2))
                .sum(),
            roughness: bends.sum::<f64>() / dot(&burst, &burst),
        })
    }
}

/// What replacing a run does.
struct Repair {
    run: Range<usize>,
    /// The energy of the errors that it takes away, and of those that it leaves.
    explained: f64,
    left: f64,
    /// That of what it takes from the signal.
    roughness: f64,
}
