//! Bringing an array to a number type that a format holds, with a note on each loss.

use crate::array::Element::{self, Bool, Float, Signed, Unsigned};
use crate::array::{Array, NO_DATA};
use crate::codec::{Complex, Numbers, Writer};
use crate::error::{Result, require};
use crate::no_data;

/// The types that most formats of arrays hold.
pub(crate) const USUAL: &[Element] = &[
    Unsigned(1),
    Signed(1),
    Unsigned(2),
    Signed(2),
    Unsigned(4),
    Signed(4),
    Unsigned(8),
    Signed(8),
    Float(4),
    Float(8),
];
pub(crate) const MAGNITUDES: &str = "holds magnitudes only; .npy keeps the phase";
/// Beyond this, double precision does not hold every integer.
const LARGEST_EXACT: f64 = (1u64 << 53) as f64;

pub(crate) fn conform(array: &mut Array, writer: &Writer) -> Result<Vec<String>> {
    let mut notes = Vec::from_iter(array.metadata.change.map(String::from));
    if array.complex && writer.complex == Complex::Magnitude {
        array.convert(array.is_single(), false);
        notes.push(MAGNITUDES.into());
    }
    let (wanted, held) = (array.metadata.element, held(array));
    if wanted.is_integer() && !array.is_single() {
        let inexact = array.values.position(|x| x.abs() >= LARGEST_EXACT);
        notes.extend(inexact.map(|_| "integers beyond 2^53 were rounded".into()));
    } else if matches!(wanted, Float(9..)) {
        notes.push(format!("rounded to {held}"));
    }
    let has_holes =
        array.metadata.no_data.is_some() && array.values.position(f64::is_nan).is_some();
    let is_declared = writer.keeps.contains(&NO_DATA);
    let takes_nan = !is_declared && !matches!(writer.numbers, Numbers::Levels(_));
    if array.complex || (has_holes && takes_nan) {
        array.metadata.element = held;
    }
    let element = match writer.numbers {
        Numbers::Listed(types) => nearest(types, array),
        Numbers::Chosen(choose) | Numbers::Levels(choose) => choose(array, &mut notes),
    };
    array.metadata.element = element;
    if element.is_integer() || element.bytes() < held.bytes() {
        notes.extend(round_and_clip(array, element));
    }
    let marker = array.metadata.no_data;
    if let Some(marker) = marker.filter(|_| !takes_nan) {
        no_data::mark(array, marker, is_declared);
    }
    if has_holes && !takes_nan && !is_declared {
        notes.push("cannot mark the input's holes; .tif can".into());
    } else if has_holes && takes_nan && marker.is_some_and(|marker| !marker.is_nan()) {
        notes.push(format!("holds NaN for the input's {NO_DATA}"));
    }
    require!(
        !element.is_integer() || array.values.first_not_finite().is_none(),
        "whole numbers cannot be NaN or infinite: write floats, as .npy or .tif"
    );
    Ok(notes)
}

/// The floats that hold an array's values as they are in memory.
pub(crate) fn held(array: &Array) -> Element {
    Float(if array.is_single() { 4 } else { 8 })
}

/// The array's own type if it is listed, or else the first that holds its every value.
pub(crate) fn nearest(types: &[Element], array: &Array) -> Element {
    let wanted = array.metadata.element;
    let (least, greatest) = wanted.range();
    let covers = |other: &Element| match *other {
        Float(bytes) => bytes >= held(array).bytes(),
        _ => wanted.is_integer() && other.range().0 <= least && greatest <= other.range().1,
    };
    match types.contains(&wanted) {
        true => wanted,
        false => (types.iter().copied().find(covers)).unwrap_or(types[types.len() - 1]),
    }
}

/// For formats that have booleans besides the usual types.
pub(crate) fn usual_or_bool(array: &mut Array, _: &mut Vec<String>) -> Element {
    match array.metadata.element {
        Bool => Bool,
        _ => nearest(USUAL, array),
    }
}

/// Text holds any number in full.
pub(crate) fn as_text(array: &mut Array, notes: &mut Vec<String>) -> Element {
    match array.metadata.element {
        Float(_) => held(array),
        _ => usual_or_bool(array, notes),
    }
}

fn round_and_clip(array: &mut Array, element: Element) -> Vec<String> {
    let (least, greatest) = element.range();
    let (own_least, own_greatest) = Element::of(&array.values).range();
    if !array.values.is_float() && least <= own_least && own_greatest <= greatest {
        return vec![];
    }
    (array.values).make_floats(array.values.is_single() && element.fits_single());
    let (mut clipped, mut is_rounded) = (0, false);
    array.values.update(|value| {
        if !value.is_finite() {
            return value;
        }
        let rounded = match element {
            Float(2) => half::f16::from_f64(value).into(),
            Float(_) => f64::from(value as f32),
            _ => value.round_ties_even(),
        };
        is_rounded |= rounded != value;
        clipped += usize::from(!(least..=greatest).contains(&rounded));
        rounded.clamp(least, greatest)
    });
    let rounding = is_rounded.then(|| format!("rounded to {element}"));
    let range = match element {
        Float(_) => format!("the range of {element}"),
        _ => format!("{least}..{greatest}"),
    };
    let total = array.values.len();
    let clipping =
        (clipped > 0).then(|| format!("{clipped} of {total} samples were clipped to {range}"));
    rounding.into_iter().chain(clipping).collect()
}
