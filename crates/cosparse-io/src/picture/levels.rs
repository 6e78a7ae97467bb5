//! Mapping numbers of any type to the whole levels that PNG and JPEG hold.

use crate::array::Array;
use crate::array::Element::{self, Unsigned};
use crate::words::rounded;

/// How far a restored picture may overshoot black or white, as a share of their distance.
const OVERSHOOT: f64 = 0.25;
/// The least share of the way to white that a picture's brightest pixel reaches.
const DIMMEST: f64 = 1.0 / 16.0;

/// Other types than levels of up to so many bytes keep their units if they look like such levels, or
/// like the usual 0 to 1; otherwise their own range is stretched over the levels.
pub(super) fn levels(array: &mut Array, bytes: usize, notes: &mut Vec<String>) -> Element {
    let (wanted, widest) = (array.metadata.element, Unsigned(bytes));
    if wanted == Unsigned(1) || wanted == widest {
        return wanted;
    }
    let (least, greatest) = (array.values.iter())
        .fold((f64::INFINITY, f64::NEG_INFINITY), |(low, high), x| {
            (low.min(x), high.max(x))
        });
    let fits = |white: f64| {
        least >= -OVERSHOOT * white && (DIMMEST..=1.0 + OVERSHOOT).contains(&(greatest / white))
    };
    let is_levels = wanted.is_integer() && least >= 0.0 && greatest <= widest.range().1;
    let (element, black, white) = if fits(1.0) {
        (Unsigned(1), 0.0, 1.0)
    } else if fits(255.0) || (least, greatest) == (0.0, 0.0) {
        return Unsigned(1);
    } else if is_levels {
        return widest;
    } else {
        (widest, least.min(0.0), greatest.max(0.0))
    };
    let top = element.range().1;
    // Dividing first keeps the span from overflowing.
    let peak = white.max(-black);
    let (start, span) = (black / peak, white / peak - black / peak);
    (array.values).update(|value| (value / peak - start) / span * top);
    notes.push(format!(
        "scaled so that {:?} is black and {:?} is white",
        rounded(black),
        rounded(white)
    ));
    element
}
