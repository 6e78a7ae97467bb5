//! Finds the samples that a spark or a loose contact spoiled. Each would draw stripes over the whole image.
//!
//! An object and its coils are of limited size, so a true peak of k-space has shoulders; and unless
//! the phase is wild, it has a twin at the opposite frequency.

use crate::array::{Shape, point, size};
use crate::runtime::check;
use crate::{Monitor, Result};

/// A spike has the first multiple of its neighbours' power, and the second of its twin's. One coil's
/// noise does that once in ten million samples.
const TOWERS: (f32, f32) = (25.0, 4.0);
/// It is compared with so many of the nearest samples, of which so many may be part of it.
const NEIGHBOURS: (usize, usize) = (12, 2);
/// They lie within so many steps along each axis.
const RADIUS: usize = 8;
/// Within so many steps of the zero frequency, any peak may be the object's.
const MIDDLE: usize = 4;

/// The places of the spikes, from the coils' total power at each place. That is zero where none was sampled.
pub(super) fn find(powers: &[f32], shape: Shape, monitor: &dyn Monitor) -> Result<Vec<usize>> {
    let sides = shape.map(|side| 2 * RADIUS.min(side - 1) + 1);
    let step = |at: usize| {
        let place = point(sides, at);
        [0, 1, 2].map(|axis| place[axis] as isize - (sides[axis] / 2) as isize)
    };
    let mut steps = Vec::from_iter((0..size(sides)).map(step));
    steps.sort_by_key(|step| step.iter().map(|along| along * along).sum::<isize>());
    let sampled = |from: Shape, step: [isize; 3]| {
        let at = (0..3).try_fold(0, |at, axis| {
            let index = from[axis].checked_add_signed(step[axis])?;
            (index < shape[axis]).then(|| at * shape[axis] + index)
        })?;
        Some(powers[at]).filter(|&power| power > 0.0)
    };
    let middle = shape.map(|side| side / 2);
    let is_spike = |&at: &usize| {
        let (place, power) = (point(shape, at), powers[at]);
        let inward = [0, 1, 2].map(|axis| middle[axis] as isize - place[axis] as isize);
        let (mut low, mut high) = (0, 0);
        let near = steps[1..].iter().filter_map(|&step| sampled(place, step));
        for other in near.take(NEIGHBOURS.0) {
            *if power > TOWERS.0 * other {
                &mut low
            } else {
                &mut high
            } += 1;
            if high > NEIGHBOURS.1 {
                return false;
            }
        }
        low + high == NEIGHBOURS.0
            && inward.iter().any(|steps| steps.unsigned_abs() > MIDDLE)
            && sampled(middle, inward).is_none_or(|twin| power > TOWERS.1 * twin)
    };
    let mut spikes = Vec::new();
    for start in (0..powers.len()).step_by(shape[2]) {
        check(monitor)?;
        let line = (start..start + shape[2]).filter(|&at| powers[at] > 0.0);
        spikes.extend(line.filter(is_spike));
    }
    Ok(spikes)
}
