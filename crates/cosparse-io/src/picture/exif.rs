//! Exif data: how a photograph is turned, and the rest, which an output takes over.

use exif::{Exif, In, Tag};

use super::upright;
use crate::array::{Array, Fact};

pub(super) const EXIF: Fact = "Exif data";

pub(super) fn parse(raw: &[u8]) -> Option<Exif> {
    exif::Reader::new().read_raw(raw.to_vec()).ok()
}

/// Turns a picture as it is shown, and keeps the data without the turn.
pub(super) fn apply(mut array: Array, exif: Option<&Exif>) -> Array {
    let Some(exif) = exif else {
        return array;
    };
    let field = exif.get_field(Tag::Orientation, In::PRIMARY);
    let orientation = field.and_then(|field| field.value.get_uint(0)).unwrap_or(1);
    if exif.fields().any(|field| field.tag != Tag::Orientation) {
        // The tag's number, its type, a count of one in two halves, and its value.
        let entry = |value: u16| match exif.little_endian() {
            true => [0x112, 3, 1, 0, value].map(u16::to_le_bytes).concat(),
            false => [0x112, 3, 0, 1, value].map(u16::to_be_bytes).concat(),
        };
        let (mut raw, turned) = (exif.buf().to_vec(), entry(orientation as u16));
        let place = raw.windows(turned.len()).position(|bytes| bytes == turned);
        if let Some(place) = place {
            raw[place..][..turned.len()].copy_from_slice(&entry(1));
        }
        if place.is_some() || orientation == 1 {
            array.metadata.keep(EXIF, 0, raw);
        }
    }
    upright(array, orientation)
}
