//! Bringing an array to a number type that a format holds, with a note on each loss.

use crate::array::{Array, Values};
use crate::element::Element::{self, Bool, Float, Signed, Unsigned};
use crate::format::Format;

/// How far a restored picture may overshoot black or white, as a share of their distance.
const OVERSHOOT: f64 = 0.25;
/// The least share of the way to white that a picture's brightest pixel reaches.
const DIMMEST: f64 = 1.0 / 16.0;

pub(crate) fn conform(array: &mut Array, format: Format) -> Vec<String> {
    let mut notes = Vec::new();
    if array.complex && matches!(format, Format::Png | Format::Tiff) {
        array.convert(array.is_single(), false);
        notes.push("holds magnitudes only; .npy keeps the phase".into());
    }
    let held = array.values.element();
    let element = match (format, array.metadata.element) {
        (Format::Bart, _) => Float(4),
        _ if array.complex => held,
        (Format::Png, wanted) => png_levels(array, wanted, &mut notes),
        (Format::Wav, wanted @ Signed(1..=4)) => wanted,
        (Format::Wav, _) => Float(4),
        (Format::MatrixMarket | Format::Table(_), _) | (_, Float(9..)) => held,
        (Format::Matlab | Format::Tiff, Bool) => Unsigned(1),
        (Format::Matlab, Float(2)) => Float(4),
        (_, Signed(3)) => Signed(4),
        (_, wanted) => wanted,
    };
    array.metadata.element = element;
    if let Some((least, greatest)) = element.range() {
        notes.extend(round_and_clip(&mut array.values, element, least, greatest));
    } else if element.bytes() < held.bytes() {
        notes.push(format!("rounded to {element}"));
    }
    notes
}

fn round_and_clip(values: &mut Values, element: Element, least: f64, greatest: f64) -> Vec<String> {
    let (mut clipped, mut is_rounded) = (0, false);
    values.update(|value| {
        let whole = value.round();
        is_rounded |= whole != value;
        clipped += usize::from(!(least..=greatest).contains(&whole));
        whole.clamp(least, greatest)
    });
    let rounding = is_rounded.then(|| format!("rounded to {element}"));
    let total = values.len();
    let clipping = (clipped > 0)
        .then(|| format!("{clipped} of {total} samples were clipped to {least}..{greatest}"));
    rounding.into_iter().chain(clipping).collect()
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
    let top = element.range().map_or(1.0, |(_, top)| top);
    array
        .values
        .update(|value| (value - black) / (white - black) * top);
    notes.push(format!(
        "scaled so that {:?} is black and {:?} is white",
        black as f32, white as f32
    ));
    element
}
