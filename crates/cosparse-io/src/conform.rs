//! Bringing an array to a number type that a format holds, with a note on each loss.

use crate::array::Array;
use crate::array::Element::{self, Bool, Float, Signed, Unsigned};
use crate::error::{Result, require};
use crate::format::Format;

/// How far a restored picture may overshoot black or white, as a share of their distance.
const OVERSHOOT: f64 = 0.25;
/// The least share of the way to white that a picture's brightest pixel reaches.
const DIMMEST: f64 = 1.0 / 16.0;
/// Beyond this, double precision does not hold every integer.
const LARGEST_EXACT: f64 = (1u64 << 53) as f64;

pub(crate) fn conform(array: &mut Array, format: Format) -> Result<Vec<String>> {
    let mut notes = Vec::from_iter(array.metadata.change.map(String::from));
    if array.complex && matches!(format, Format::Png | Format::Tiff) {
        array.convert(array.is_single(), false);
        notes.push("holds magnitudes only; .npy keeps the phase".into());
    }
    let (wanted, held) = (
        array.metadata.element,
        Float(if array.is_single() { 4 } else { 8 }),
    );
    if format == Format::Png || wanted.is_integer() {
        require!(
            array.values.first_not_finite().is_none(),
            "whole numbers cannot be NaN or infinite: write floats, as .npy or .tif"
        );
    }
    if wanted.is_integer() && !array.is_single() {
        let inexact = array.values.position(|x| x.abs() >= LARGEST_EXACT);
        notes.extend(inexact.map(|_| "integers beyond 2^53 were rounded".into()));
    } else if matches!(wanted, Float(9..)) {
        notes.push(format!("rounded to {held}"));
    }
    let element = match (format, wanted) {
        (Format::Bart, _) => Float(4),
        _ if array.complex => held,
        (Format::Png, _) => png_levels(array, wanted, &mut notes),
        (Format::Wav, Signed(1..=4)) => wanted,
        (Format::Wav, _) => wav_floats(array, held, &mut notes),
        (Format::MatrixMarket | Format::Table(_), Float(_)) | (Format::Matlab, Float(2)) => held,
        (Format::Tiff, Bool) => Unsigned(1),
        (_, Signed(3)) => Signed(4),
        (_, Bool | Unsigned(1 | 2 | 4 | 8) | Signed(1 | 2 | 4 | 8) | Float(2 | 4 | 8)) => wanted,
        _ => held,
    };
    array.metadata.element = element;
    if element.is_integer() || element.bytes() < held.bytes() {
        notes.extend(round_and_clip(array, element));
    }
    Ok(notes)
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

/// Players take floats to run from -1 to 1, whatever the integers that they came from did.
fn wav_floats(array: &mut Array, held: Element, notes: &mut Vec<String>) -> Element {
    let full_scale = array.metadata.full_scale;
    if full_scale != 1.0 {
        array.values.update(|sample| sample / full_scale);
        notes.push(format!(
            "scaled so that {full_scale} is 1, the full scale of floats"
        ));
    }
    held
}

/// PNG has only 8 and 16-bit levels. Other types keep their units if they look like such levels, or
/// like the usual 0 to 1; otherwise their own range is stretched over the levels.
fn png_levels(array: &mut Array, wanted: Element, notes: &mut Vec<String>) -> Element {
    if matches!(wanted, Unsigned(1 | 2)) {
        return wanted;
    }
    let (least, greatest) = (array.values.iter())
        .fold((f64::INFINITY, f64::NEG_INFINITY), |(low, high), x| {
            (low.min(x), high.max(x))
        });
    let fits = |white: f64| {
        least >= -OVERSHOOT * white && (DIMMEST..=1.0 + OVERSHOOT).contains(&(greatest / white))
    };
    let is_levels = wanted.is_integer() && least >= 0.0 && greatest <= 65535.0;
    let (element, black, white) = if fits(1.0) {
        (Unsigned(1), 0.0, 1.0)
    } else if fits(255.0) || (least, greatest) == (0.0, 0.0) {
        return Unsigned(1);
    } else if is_levels {
        return Unsigned(2);
    } else {
        (Unsigned(2), least.min(0.0), greatest.max(0.0))
    };
    let top = element.range().1;
    // Dividing first keeps the span from overflowing.
    let peak = white.max(-black);
    let (start, span) = (black / peak, white / peak - black / peak);
    (array.values).update(|value| (value / peak - start) / span * top);
    let shown = |level: f64| format!("{level:.6e}").parse().unwrap_or(level);
    notes.push(format!(
        "scaled so that {:?} is black and {:?} is white",
        shown(black),
        shown(white)
    ));
    element
}
