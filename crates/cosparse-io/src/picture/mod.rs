//! Images. An array is (height, width), with a last axis for colours and a first for pages.

mod exif;
pub(crate) mod jpeg;
mod levels;
pub(crate) mod png;
pub(crate) mod tiff;

use std::path::Path;

use crate::array::{Array, Axis, Element, Medium, Metadata, Role, Values};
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
    let roles = [Role::Space, Role::Space, Role::Colour].map(|role| Axis::new(role, None));
    array.metadata.axes = roles[..array.shape.len()].into();
    array
}

/// Pixels per metre, from a count in a unit of so many metres.
fn per_metre(density: [f64; 2], unit: f64) -> Option<[f64; 2]> {
    density
        .iter()
        .all(|d| d.is_finite() && *d > 0.0)
        .then(|| density.map(|d| d / unit))
}

/// Gives a single picture its pixels per metre, across and down.
fn set_density(array: &mut Array, density: Option<[f64; 2]>) {
    for (axis, index) in array.metadata.axes.iter_mut().zip([1, 0]) {
        *axis = Axis::new(Role::Space, density.map(|density| 1.0 / density[index]));
    }
}

/// The pixels per metre of a single picture, across and down.
fn density(array: &Array) -> Option<[f64; 2]> {
    let top = Layout::of_array(array).stack.len();
    let along = |axis: Axis| Some(1.0 / axis.step.filter(|_| axis.role == Role::Space)?);
    Some([
        along(array.metadata.axis(top + 1))?,
        along(array.metadata.axis(top))?,
    ])
}

/// Turns a single picture the way that its Exif or TIFF orientation, 1 to 8, says it is shown.
fn upright(array: Array, orientation: u32) -> Array {
    let mut axes = Vec::from_iter(0..array.shape.len());
    if (5..=8).contains(&orientation) {
        axes.swap(0, 1);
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
