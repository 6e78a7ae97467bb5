//! Finds the samples that no signal of the data's own resolution could have made.
//!
//! An impulse is judged against its neighbours, by a mixture whose shares are learned: clean samples
//! follow Student's law about their neighbours' median, and the rest sit on a bound or anywhere. A
//! cosmic ray's track is its own neighbour, but is far brighter and sharper than anything else
//! (after van Dokkum, "Cosmic-ray rejection by Laplacian edge detection", 2001).

use statrs::distribution::{Continuous, ContinuousCDF, StudentsT};

use crate::array::{
    Meaning, Neighbourhood, Planes, Selection, Shape, Stack, Units, median, point, quantile, rank,
    sample_positions,
};
use crate::runtime::{check, parallel};
use crate::{Monitor, Result, Unwatched};

const ROUNDS: usize = 5;
/// The degrees of freedom of a clean sample about its neighbours.
const FREEDOM: f64 = 7.0;
/// The share of impulses of any value that is assumed at first, and at the least.
const PRIOR: (f64, f64) = (1e-3, 2e-5);
/// A sample within so many spreads of its neighbours, or on a bound within so many steps, is clean.
const PLAUSIBLE: f64 = 2.5;
/// A missed impulse does more harm than a repaired clean sample, so these odds suffice.
const ODDS: f64 = 0.25;
/// Values are told apart no more finely than this share of the contrast: one level of 8 bits.
const QUANTUM: f32 = 1.0 / 255.0;
/// The samples in one thread's share of a pass.
const SHARE: usize = 1 << 14;
/// A track is measured against the median within this radius.
const RADIUS: usize = 3;
/// It exceeds that by so many times the typical detail: twenty deviations of the noise.
const BRIGHT: f32 = 30.0;
/// It lies so many interquartile ranges above the upper quartile, where a photograph has nothing.
const FAR: f64 = 5.0;
/// Somewhere it falls by this share within one sample. No star does that is over 1.4 samples wide.
const SHARP: f32 = 0.75;
/// It extends for as long as it exceeds the median by so many times the typical detail.
const FAINT: f32 = 8.0;
/// But for no more than so many samples beyond its bright ones.
const WINGS: usize = 2;

/// A flag for each sample of a plane whose contrast is 1. Only a picture of light has tracks.
pub fn find(
    plane: &[f32],
    shape: Shape,
    is_light: bool,
    monitor: &dyn Monitor,
) -> Result<Vec<bool>> {
    let mut flags = impulses(plane, shape, monitor)?;
    if is_light && rank(shape) > 1 {
        add_tracks(plane, shape, &mut flags, monitor)?;
    }
    Ok(flags)
}

/// Replaces a block's impulses by their neighbours' median, and returns their share.
pub(super) fn smooth_over(block: &mut Stack<f64>) -> f64 {
    let (shape, total, mut found) = (block.shape, block.values.len(), 0);
    let (neighbourhood, mut room) = (Neighbourhood::nearest(shape), Vec::new());
    for plane in 0..block.count() {
        let units = Units::of(&Selection::one(block, plane), Meaning::Plain, true);
        let values: Vec<f32> = block
            .plane(plane)
            .iter()
            .map(|&value| units.inward(0, value))
            .collect();
        let flags = impulses(&values, shape, &Unwatched).unwrap_or_default();
        for at in (0..flags.len()).filter(|&at| flags[at]) {
            let clean = |other: usize| {
                if flags[other] {
                    f32::NAN
                } else {
                    values[other]
                }
            };
            block.values[plane * values.len() + at] =
                units.outward(0, neighbourhood.median(at, clean, &mut room));
            found += 1;
        }
    }
    f64::from(found) / total as f64
}

/// A sample that may be an impulse.
struct Suspect {
    at: usize,
    /// On the lower bound, on the upper one, or elsewhere.
    class: usize,
    /// Its likelihood as an impulse of its class, over that as a clean sample.
    ratio: f32,
}

fn impulses(plane: &[f32], shape: Shape, monitor: &dyn Monitor) -> Result<Vec<bool>> {
    let judge = Judge::new(plane, shape);
    let class = |at: usize| judge.class(at);
    // Samples on a bound start out as impulses, unless they are most of their neighbourhood.
    let is_alone = |at: usize| {
        let mut balance = 0;
        judge.neighbourhood.for_each(at, |other| {
            balance += if plane[other] == plane[at] { 1 } else { -1 }
        });
        balance <= 0
    };
    let mut flags: Vec<bool> = (0..plane.len())
        .map(|at| class(at) < 2 && is_alone(at))
        .collect();
    let mut shares = [0.0, 0.0, PRIOR.0];
    (0..plane.len())
        .filter(|&at| flags[at])
        .for_each(|at| shares[class(at)] += 0.5 / plane.len() as f64);
    for _ in 0..ROUNDS {
        check(monitor)?;
        let suspects = parallel::map(20 * plane.len(), plane.len().div_ceil(SHARE), |index| {
            let (some, room) = (
                index * SHARE..plane.len().min((index + 1) * SHARE),
                &mut Vec::new(),
            );
            Vec::from_iter(some.filter_map(|at| judge.suspect(at, &flags, room)))
        });
        let (before, clean) = (shares, (1.0 - shares.iter().sum::<f64>()).max(0.1));
        let was_empty = !flags.contains(&true);
        flags.fill(false);
        shares = [0.0; 3];
        for suspect in suspects.iter().flatten() {
            let odds = before[suspect.class] / clean * f64::from(suspect.ratio);
            shares[suspect.class] += odds / (1.0 + odds) / plane.len() as f64;
            flags[suspect.at] = odds > ODDS;
        }
        shares[2] = shares[2].max(PRIOR.1);
        if was_empty && !flags.contains(&true) {
            break;
        }
    }
    Ok(flags)
}

struct Judge<'a> {
    plane: &'a [f32],
    neighbourhood: Neighbourhood,
    /// The bounds, if several samples lie on them.
    bounds: [f32; 2],
    /// The width of the values that read as one.
    quantum: f64,
    /// The least spread that a neighbourhood is taken to have.
    least: f32,
    student: StudentsT,
}

impl<'a> Judge<'a> {
    fn new(plane: &'a [f32], shape: Shape) -> Self {
        let ends = [f32::min, f32::max].map(|end| plane.iter().copied().fold(f32::NAN, end));
        let mut sorted = Vec::from_iter(sample_positions(shape).step_by(3).map(|at| plane[at]));
        sorted.sort_unstable_by(f32::total_cmp);
        let gaps = sorted
            .windows(2)
            .map(|pair| pair[1] - pair[0])
            .filter(|&gap| gap > 0.0);
        // Counts are whole photons, and a lone photon is no impulse. A constant has no step.
        let quantum = gaps.reduce(f32::min).unwrap_or(0.0).max(QUANTUM);
        let is_piled = |end: f32| {
            let within = |low: f32, high: f32| {
                plane
                    .iter()
                    .filter(|value| (low..=high).contains(&(*value - end).abs()))
                    .count()
            };
            within(0.0, 0.0) > 2 + within(0.5 * quantum, 1.5 * quantum)
        };
        let neighbourhood = Neighbourhood::nearest(shape);
        // A drawing of two levels has nothing but bounds.
        let has_others = plane
            .iter()
            .any(|value| !value.is_nan() && !ends.contains(value));
        let bounds = ends.map(|end| {
            if has_others && is_piled(end) {
                end
            } else {
                f32::NAN
            }
        });
        let room = &mut Vec::new();
        let detail =
            |at: usize| (plane[at] - neighbourhood.median(at, |other| plane[other], room)).abs();
        let details = sample_positions(shape)
            .step_by(7)
            .map(detail)
            .filter(|detail| !detail.is_nan());
        let least = median(&mut Vec::from_iter(details)).max(0.5 * quantum);
        let student = StudentsT::new(0.0, 1.0, FREEDOM).expect("the parameters are valid");
        Self {
            plane,
            neighbourhood,
            bounds,
            quantum: quantum.into(),
            least,
            student,
        }
    }

    fn class(&self, at: usize) -> usize {
        self.bounds
            .iter()
            .position(|&bound| bound == self.plane[at])
            .unwrap_or(2)
    }

    /// Weighs a sample against the neighbours that are not flagged, unless it is plainly like them.
    fn suspect(&self, at: usize, flags: &[bool], near: &mut Vec<f32>) -> Option<Suspect> {
        let (value, class) = (self.plane[at], self.class(at));
        near.clear();
        self.neighbourhood.for_each(at, |other| {
            if !flags[other] && !self.plane[other].is_nan() {
                near.push(self.plane[other]);
            }
        });
        if near.len() < 2 {
            // Amid so many impulses, the last verdict stands.
            return flags[at].then_some(Suspect {
                at,
                class,
                ratio: 1e6,
            });
        }
        let (below, above) = near.iter().fold((0, 0), |(below, above), &other| {
            (
                below + usize::from(other <= value),
                above + usize::from(other >= value),
            )
        });
        if value.is_nan() || (class == 2 && 4 * below.min(above) >= near.len()) {
            return None;
        }
        let centre = median(near);
        let spread = near.iter().map(|other| (other - centre).abs()).sum::<f32>()
            / (near.len() as f32 - 0.5);
        let (miss, spread) = (
            f64::from((value - centre).abs()),
            f64::from(spread.hypot(self.least)),
        );
        if miss < PLAUSIBLE * if class == 2 { spread } else { self.quantum } {
            return None;
        }
        let density = self.student.pdf(miss / spread) / spread;
        let ratio = match class {
            // An impulse has no scale of its own beyond the data's contrast.
            2 => 1.0 / (miss.max(1.0) * density),
            // Beside clipped samples, all that would lie beyond the bound reads as it.
            _ if below.min(above) > 0 => 1.0 / self.student.sf(miss / spread),
            _ => 1.0 / (self.quantum * density),
        };
        Some(Suspect {
            at,
            class,
            ratio: ratio.min(1e30) as f32,
        })
    }
}

fn add_tracks(
    plane: &[f32],
    shape: Shape,
    flags: &mut [bool],
    monitor: &dyn Monitor,
) -> Result<()> {
    let [wide, nearest] = [RADIUS, 1].map(|radius| Neighbourhood::new(shape, [0, radius, radius]));
    let room = &mut Vec::new();
    let mut excess = |at: usize| plane[at] - wide.median(at, |other| plane[other], room);
    let sample = || sample_positions(shape).step_by(3);
    let detail = median(&mut Vec::from_iter(sample().map(|at| excess(at).abs())));
    let values = &mut Vec::from_iter(sample().map(|at| f64::from(plane[at])));
    let far = ((1.0 + FAR) * quantile(values, 0.75) - FAR * quantile(values, 0.25)) as f32;
    let (faint, bright, mut seen) = (FAINT * detail, BRIGHT * detail, vec![false; plane.len()]);
    // Without noise it is a drawing, whose strokes are as sharp as any track.
    for at in (0..plane.len()).filter(|&at| plane[at] > far && detail > 0.0) {
        if at % SHARE == 0 {
            check(monitor)?;
        }
        // How far it stands above both sides, at once and two samples away.
        let fall = |(axis, stride): (usize, usize)| {
            let sides = |by: usize| (plane[at - by * stride], plane[at + by * stride]);
            match (2..shape[axis].saturating_sub(2)).contains(&point(shape, at)[axis]) {
                true => {
                    plane[at]
                        - sides(1)
                            .0
                            .midpoint(sides(1).1)
                            .max(sides(2).0.max(sides(2).1))
                }
                false => 0.0,
            }
        };
        let fall = fall((2, 1)).max(fall((1, shape[2])));
        if seen[at] || fall < SHARP * bright || !(bright..fall / SHARP).contains(&excess(at)) {
            continue;
        }
        // Each step away from a bright sample is counted, so that a track cannot eat what it crosses.
        let (mut track, mut next) = (vec![(at, 0)], 0);
        seen[at] = true;
        while let Some(&(here, steps)) = track.get(next) {
            nearest.for_each(here, |other| {
                let height = if seen[other] { 0.0 } else { excess(other) };
                let is_bright = height > bright && plane[other] > far;
                if is_bright || (height > faint && steps < WINGS) {
                    seen[other] = true;
                    track.push((other, if is_bright { 0 } else { steps + 1 }));
                }
            });
            next += 1;
        }
        // A hot pixel has no wings.
        let is_lone = track.iter().filter(|(_, steps)| *steps == 0).count() == 1;
        track
            .iter()
            .filter(|(_, steps)| *steps == 0 || !is_lone)
            .for_each(|&(at, _)| flags[at] = true);
    }
    Ok(())
}
