//! Finds the levels at which a recording was clipped, with or without noise that came after.

use crate::array::{Planes, size};

/// Samples within this power of two of the range are equal but for rounding.
const EXACT: usize = 20;
/// Dither or resampling blurs a level by no more than this power of two of the range.
const BLURRED: usize = 5;
/// The fewest samples on a level, and how many times as many they are as those beside it: if it is
/// exact, and if it is blurred. The crests of a tone give 1 + √2.
const PILES: [(usize, f64); 2] = [(3, 2.9), (32, 6.0)];
/// Data with a smaller share of its samples between the levels has two values, and no peaks to restore.
const BETWEEN: f64 = 0.02;
/// Clicks may pass a level, if at least so many times as many samples lie on it.
const OUTNUMBER: usize = 10;

/// The values at and beyond which a plane's samples were clipped; infinite on a side where none was.
pub fn clipping_levels(plane: &dyn Planes) -> (f64, f64) {
    let (low, high) = levels_at(plane, plane.bounds());
    if low.is_finite() && high.is_finite() {
        return (low, high);
    }
    let inner = match flat_bounds(plane) {
        flat if flat.0 < flat.1 => levels_at(plane, flat),
        _ => (low, high),
    };
    let either = |outer: f64, inner: f64| if outer.is_finite() { outer } else { inner };
    (either(low, inner.0), either(high, inner.1))
}

/// The least and the greatest value that three samples in a row have. If there is only one, it
/// replaces the nearer bound.
fn flat_bounds(plane: &dyn Planes) -> (f64, f64) {
    let (low, high) = plane.bounds();
    let (mut least, mut most) = (f64::INFINITY, f64::NEG_INFINITY);
    plane.scan(0, |_, values| {
        for three in values.windows(3) {
            if three[0] == three[1] && three[1] == three[2] {
                (least, most) = (least.min(three[0]), most.max(three[0]));
            }
        }
    });
    if least < most {
        (least, most)
    } else if most > low / 2.0 + high / 2.0 {
        (low, most)
    } else {
        (least, high)
    }
}

/// The levels on which samples pile up, at these bounds or just within them.
fn levels_at(plane: &dyn Planes, (low, high): (f64, f64)) -> (f64, f64) {
    // Halves cannot overflow.
    let half = high / 2.0 - low / 2.0;
    // For each bound, the samples in each octave of distance from it, the nearest first.
    let mut octaves = [[(0, 0f64); EXACT + 1]; 2];
    let mut beyond = [0; 2];
    plane.scan(0, |_, values| {
        for &value in values {
            for (side, distance) in [value - low, high - value].into_iter().enumerate() {
                if distance < 0.0 {
                    beyond[side] += 1;
                    continue;
                }
                let steps = (distance / half * f64::from(1 << (EXACT - 1))) as u32;
                let (count, farthest) =
                    &mut octaves[side][EXACT.min((u32::BITS - steps.leading_zeros()) as usize)];
                (*count, *farthest) = (*count + 1, farthest.max(distance));
            }
        }
    });
    let [below, above] = [0, 1].map(|side| {
        let occupied = Vec::from_iter(
            octaves[side]
                .iter()
                .enumerate()
                .filter(|(_, (count, _))| *count > 0),
        );
        let (mut on, mut best) = (0, (0.0, None));
        for pair in occupied
            .windows(2)
            .filter(|pair| pair[0].0 <= EXACT - BLURRED)
        {
            let [(octave, &(count, farthest)), (_, &(beside, _))] = [pair[0], pair[1]];
            let (fewest, least): (usize, f64) = PILES[usize::from(octave > 0)];
            on += count;
            let excess = on as f64 / beside as f64;
            if on >= fewest.max(OUTNUMBER * beyond[side]) && excess > least.max(best.0) {
                // An exact level needs no wider search.
                best = (
                    if octave == 0 { f64::INFINITY } else { excess },
                    Some((on, farthest)),
                );
            }
        }
        best.1
    });
    let clipped: usize = [below, above]
        .iter()
        .flatten()
        .map(|(count, _)| count)
        .sum();
    let has_others = clipped as f64 <= (1.0 - BETWEEN) * size(plane.shape()) as f64;
    let level = |pile: Option<(usize, f64)>| {
        pile.filter(|_| has_others)
            .map_or(f64::NEG_INFINITY, |(_, width)| width)
    };
    (low + level(below), high - level(above))
}
