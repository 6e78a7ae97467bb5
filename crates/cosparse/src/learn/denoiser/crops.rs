//! Random crops of pictures, turned and flipped.

use rand::RngExt;

use crate::array::{Stack, size};
use crate::linalg::random::Generator;
use crate::model::cascade::Conditions;
use crate::model::cascade::map::mirror;

/// The side of a crop.
pub(super) const SIDE: usize = 64;

/// One to three planes in units of their noise, with the noise that the cascade should find.
pub(super) struct Crop {
    pub noisy: Vec<f32>,
    pub noise: Vec<f32>,
    pub conditions: Conditions,
}

/// Pictures, each with something more, to be drawn in proportion to their areas.
pub(super) struct Album<T = ()> {
    pictures: Vec<(Stack, T)>,
    /// The pixels in all the pictures up to each one.
    ends: Vec<u64>,
}

impl<T> Album<T> {
    /// `None` if there are no pictures.
    pub fn new(pictures: Vec<(Stack, T)>) -> Option<Self> {
        let ends = pictures.iter().scan(0, |total, (picture, _)| {
            *total += size(picture.shape) as u64;
            Some(*total)
        });
        let ends = Vec::from_iter(ends);
        (!ends.is_empty()).then_some(Self { pictures, ends })
    }

    pub fn draw(&self, rng: &mut Generator) -> (Window<'_>, &T) {
        let pixel = rng.random_range(0..self.ends[self.ends.len() - 1]);
        let (picture, more) = &self.pictures[self.ends.partition_point(|&end| end <= pixel)];
        let [_, height, width] = picture.shape;
        let mut offsets = [span(height, rng).map(|row| row * width), span(width, rng)];
        let is_transposed = rng.random();
        if is_transposed {
            offsets.reverse();
        }
        (
            Window {
                picture,
                is_transposed,
                offsets,
            },
            more,
        )
    }
}

/// A crop's place in a picture.
pub(super) struct Window<'a> {
    pub picture: &'a Stack,
    pub is_transposed: bool,
    /// What each of its rows, and each of its columns, adds to a position.
    offsets: [[usize; SIDE]; 2],
}

impl Window<'_> {
    /// Its part of each of the picture's planes, or of a stack of the same shape.
    pub fn cut(&self, stack: &Stack) -> Vec<f32> {
        let mut values = Vec::with_capacity(stack.values.len() / size(stack.shape) * SIDE * SIDE);
        for plane in stack.planes() {
            for row in self.offsets[0] {
                values.extend(self.offsets[1].iter().map(|column| plane[row + column]));
            }
        }
        values
    }

    /// How much its first plane varies from pixel to pixel.
    pub fn detail(&self) -> f32 {
        let ([rows, columns], plane) = (&self.offsets, self.picture.plane(0));
        let change = |at: usize| {
            let (i, j) = (at / 8 * (SIDE / 8), at % 8 * (SIDE / 8));
            (plane[rows[i] + columns[j]] - plane[rows[i + 2] + columns[j + 1]]).abs()
        };
        (0..64).map(change).sum()
    }
}

/// A crop's indices along one axis, in either direction. A short axis is mirrored.
fn span(len: usize, rng: &mut Generator) -> [usize; SIDE] {
    let start = rng.random_range(0..=len.saturating_sub(SIDE) as u64) as usize;
    let mut indices = std::array::from_fn(|i| mirror((start + i) as isize, len));
    if rng.random() {
        indices.reverse();
    }
    indices
}
