//! Images. An array is (height, width), with a last axis for colours and a first for pages.

pub(crate) mod jpeg;
mod levels;
pub(crate) mod png;
pub(crate) mod tiff;

use std::path::Path;

use exif::{Exif, In, Tag};

use crate::array::{Array, Element, Medium, Metadata, Values};
use crate::error::Result;
use crate::{limits, source};

const METRES_PER_INCH: f64 = 0.0254;
const METRES_PER_CENTIMETRE: f64 = 0.01;
const FROM_INKS: &str = "the input's CMYK was turned into RGB";

fn whole(path: &Path) -> Result<Vec<u8>> {
    source::bytes(path, limits::MAX_PICTURE_BYTES)
}

fn picture(mut shape: Vec<usize>, channels: usize, element: Element, values: Values) -> Array {
    if channels > 1 {
        shape.push(channels);
    }
    let mut array = Array::from_values(shape, element, values, false);
    array.metadata.medium = Medium::Picture;
    array.metadata.channels = channels > 1;
    array
}

/// Pixels per metre, from a count in a unit of so many metres.
fn per_metre(density: [f64; 2], unit: f64) -> Option<[f64; 2]> {
    density
        .iter()
        .all(|d| d.is_finite() && *d > 0.0)
        .then(|| density.map(|d| d / unit))
}

fn parse_exif(raw: &[u8]) -> Option<Exif> {
    exif::Reader::new().read_raw(raw.to_vec()).ok()
}

fn orientation(exif: Option<&Exif>) -> u32 {
    let field = exif.and_then(|exif| exif.get_field(Tag::Orientation, In::PRIMARY));
    field.and_then(|field| field.value.get_uint(0)).unwrap_or(1)
}

/// Turns a single picture the way that its Exif or TIFF orientation, 1 to 8, says it is shown.
fn upright(mut array: Array, orientation: u32) -> Array {
    let mut axes = Vec::from_iter(0..array.shape.len());
    if (5..=8).contains(&orientation) {
        axes.swap(0, 1);
        (array.metadata.pixels_per_metre.iter_mut()).for_each(|density| density.reverse());
    }
    let reversed = [
        matches!(orientation, 3 | 4 | 7 | 8),
        matches!(orientation, 2 | 3 | 6 | 7),
    ];
    array.rearranged(&axes, &reversed)
}

/// Whether a palette of RGB triples has only greys, as palettes of grey pictures do.
fn is_grey<T: PartialEq>(mut colours: impl Iterator<Item = [T; 3]>) -> bool {
    colours.all(|[red, green, blue]| red == green && green == blue)
}

/// How an array lies in an image file.
pub(crate) struct Layout {
    /// The axes that run over pages.
    pub stack: Vec<usize>,
    pub height: usize,
    pub width: usize,
    pub channels: usize,
}

impl Layout {
    /// Unless it came from an image file, a last axis of 1, 3 or 4 holds colours.
    pub fn of(shape: &[usize], metadata: &Metadata) -> Option<Self> {
        let is_colour = |last| {
            metadata.channels || (metadata.medium != Medium::Picture && matches!(last, 1 | 3 | 4))
        };
        let (stack, height, width, channels) = match *shape {
            [ref stack @ .., height, width, last] if is_colour(last) => {
                (stack, height, width, last)
            }
            [ref stack @ .., height, width] => (stack, height, width, 1),
            _ => return None,
        };
        (channels <= u16::MAX.into()).then(|| Self {
            stack: stack.into(),
            height,
            width,
            channels,
        })
    }

    /// The layout of an array that its codec has accepted.
    fn of_array(array: &Array) -> Self {
        Self::of(&array.shape, &array.metadata).expect("the codec holds this shape")
    }

    pub fn pages(&self) -> usize {
        self.stack.iter().product()
    }
}
