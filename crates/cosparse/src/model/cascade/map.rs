//! Feature maps: a grid of vectors, laid out for SIMD across the channels.

use super::aligned::Aligned;

/// A `height` x `width` grid of vectors of `channels` numbers, in row-major order.
#[derive(Clone, Debug)]
pub(crate) struct Map {
    /// How many pictures of equal height share the rows. No filter reaches from one into the next.
    pub pictures: usize,
    pub height: usize,
    pub width: usize,
    pub channels: usize,
    pub values: Aligned,
}

impl Map {
    /// Room for so many pictures, each of this `height`. The caller writes every value.
    pub fn new(pictures: usize, height: usize, width: usize, channels: usize) -> Self {
        Self {
            pictures,
            height: pictures * height,
            width,
            channels,
            values: Aligned::unset(pictures * height * width * channels),
        }
    }

    /// Room on the same grid.
    pub fn with_channels(&self, channels: usize) -> Self {
        Self::new(
            self.pictures,
            self.height / self.pictures,
            self.width,
            channels,
        )
    }

    pub fn row_len(&self) -> usize {
        self.width * self.channels
    }

    pub fn row(&self, y: usize) -> &[f32] {
        &self.values[y * self.row_len()..][..self.row_len()]
    }
}

/// The index that `position` reflects to on an axis of `len` samples: `c b | a b c | b a`.
///
/// The edge is not repeated, because two equal neighbours would pass for signal rather than noise.
pub(crate) fn mirror(position: isize, len: usize) -> usize {
    if (0..len as isize).contains(&position) {
        return position as usize;
    }
    let period = (2 * len - 2).max(1);
    let folded = position.rem_euclid(period as isize) as usize;
    folded.min(period - folded)
}

/// The sum of `term` over some values, in an order that SIMD can follow.
#[inline(always)]
pub(crate) fn lane_sum(values: &[f32], term: impl Fn(f32) -> f32) -> f32 {
    let (lines, rest) = values.as_chunks::<8>();
    let mut sums = [0.0; 8];
    for line in lines {
        sums.iter_mut()
            .zip(line)
            .for_each(|(sum, &value)| *sum += term(value));
    }
    sums.into_iter()
        .chain(rest.iter().map(|&value| term(value)))
        .sum()
}
