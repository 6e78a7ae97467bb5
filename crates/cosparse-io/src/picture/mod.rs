//! Images. An array is (height, width), with a last axis for colours and a first for pages.

pub(crate) mod jpeg;
pub(crate) mod png;
pub(crate) mod tiff;

use crate::array::{Array, Medium, Metadata, Values};
use crate::element::Element;

const METRES_PER_INCH: f64 = 0.0254;

fn picture(mut shape: Vec<usize>, channels: usize, element: Element, values: Values) -> Array {
    if channels > 1 {
        shape.push(channels);
    }
    let mut array = Array::from_values(shape, element, values, false);
    array.metadata.medium = Medium::Picture;
    array.metadata.channels = channels > 1;
    array
}

/// Pixels per metre, from a count per inch or per centimetre.
fn per_metre(density: [f64; 2], is_per_inch: bool) -> Option<[f64; 2]> {
    let unit = if is_per_inch { METRES_PER_INCH } else { 0.01 };
    density
        .iter()
        .all(|d| d.is_finite() && *d > 0.0)
        .then(|| density.map(|d| d / unit))
}

/// Turns a single picture the way that its Exif or TIFF orientation, 1 to 8, says it is shown.
fn upright(mut array: Array, orientation: u32) -> Array {
    if (5..=8).contains(&orientation) {
        let axes = [1, 0, 2];
        let rank = array.shape.len();
        array = array.permuted(&axes[..rank]);
        array
            .metadata
            .pixels_per_metre
            .iter_mut()
            .for_each(|density| density.reverse());
    }
    let (flips_rows, flips_columns) = (
        matches!(orientation, 3 | 4 | 7 | 8),
        matches!(orientation, 2 | 3 | 6 | 7),
    );
    if flips_rows || flips_columns {
        let (height, width) = (array.shape[0], array.shape[1]);
        let channels = array.size() / (height * width);
        array.values = array.values.like(array.size(), |index| {
            let (row, column) = (index / channels / width, index / channels % width);
            let row = if flips_rows { height - 1 - row } else { row };
            let column = if flips_columns {
                width - 1 - column
            } else {
                column
            };
            array
                .values
                .get((row * width + column) * channels + index % channels)
        });
    }
    array
}

/// Whether a palette of RGB triples has only greys, as palettes of grey pictures do.
fn is_grey<T: PartialEq>(mut colours: impl Iterator<Item = [T; 3]>) -> bool {
    colours.all(|[red, green, blue]| red == green && green == blue)
}

/// How an array lies in an image file.
pub(crate) struct Layout {
    pub pages: usize,
    pub height: usize,
    pub width: usize,
    pub channels: usize,
}

impl Layout {
    /// Unless it came from an image file, a last axis of 3 or 4 is colour, as it is to Pillow.
    pub fn of(shape: &[usize], metadata: &Metadata) -> Option<Self> {
        let is_colour = |last| {
            metadata.channels || (metadata.medium != Medium::Picture && matches!(last, 3 | 4))
        };
        let (pages, height, width, channels) = match *shape {
            [height, width] => (1, height, width, 1),
            [height, width, channels] if is_colour(channels) => (1, height, width, channels),
            [pages, height, width] => (pages, height, width, 1),
            [pages, height, width, channels] if channels <= u16::MAX.into() => {
                (pages, height, width, channels)
            }
            _ => return None,
        };
        Some(Self {
            pages,
            height,
            width,
            channels,
        })
    }
}
