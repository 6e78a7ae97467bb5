//! Holes that a file marks with a number of its choice. In memory they are NaN.

use crate::array::{Array, Element};

/// The index of the first number that stands for a hole.
pub(crate) fn first(array: &Array) -> Option<usize> {
    let marker = array.metadata.no_data?;
    array.values.position(|value| value == marker)
}

/// Gives each hole another value.
pub(crate) fn replace(array: &mut Array, hole: f64) {
    let Some(marker) = array.metadata.no_data else {
        return;
    };
    let is_hole = |value: f64| value == marker || value.is_nan();
    if array.values.position(is_hole).is_some() {
        (array.values).update(|value| if is_hole(value) { hole } else { value });
    }
}

/// Turns NaN into the marker, or the nearest number that the array's type has. If readers will take
/// the marker for a hole, a sample that was rounded to it moves to the next level.
pub(crate) fn mark(array: &mut Array, marker: f64, is_declared: bool) {
    let element = array.metadata.element;
    let (least, greatest) = element.range();
    let (hole, sample) = match element {
        Element::Float(_) => (marker, marker),
        _ if !is_declared => (marker.max(least).min(greatest), marker),
        _ if marker < greatest => (marker.max(least), marker + 1.0),
        _ => (greatest, marker - 1.0),
    };
    if array.values.is_float() {
        array.values.update(|value| match value {
            _ if value.is_nan() => hole,
            _ if value == marker => sample,
            _ => value,
        });
    }
}
