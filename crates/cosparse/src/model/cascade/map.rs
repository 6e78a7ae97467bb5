//! Feature maps: a grid of vectors, laid out for SIMD across the channels.

use std::ops::{Deref, DerefMut};

/// Channel counts are multiples of this, the number of f32 in the widest register and in a cache line.
pub(crate) const LANES: usize = 16;

/// Zero-initialised numbers that start on a cache line, so that no vector load straddles two.
#[derive(Debug, Default)]
pub(crate) struct Aligned {
    storage: Vec<f32>,
    start: usize,
    len: usize,
}

impl Aligned {
    pub fn zeros(len: usize) -> Self {
        let storage = vec![0.0; len + LANES];
        let start = storage
            .as_ptr()
            .align_offset(LANES * size_of::<f32>())
            .min(LANES);
        Self {
            storage,
            start,
            len,
        }
    }
}

impl Clone for Aligned {
    fn clone(&self) -> Self {
        let mut copy = Self::zeros(self.len);
        copy.copy_from_slice(self);
        copy
    }
}

impl Deref for Aligned {
    type Target = [f32];

    #[inline]
    fn deref(&self) -> &[f32] {
        &self.storage[self.start..self.start + self.len]
    }
}

impl DerefMut for Aligned {
    #[inline]
    fn deref_mut(&mut self) -> &mut [f32] {
        &mut self.storage[self.start..self.start + self.len]
    }
}

/// A `height` x `width` grid of vectors of `channels` numbers, in row-major order.
#[derive(Clone, Debug)]
pub(crate) struct Map {
    pub height: usize,
    pub width: usize,
    pub channels: usize,
    pub values: Aligned,
}

impl Map {
    pub fn zeros(height: usize, width: usize, channels: usize) -> Self {
        Self {
            height,
            width,
            channels,
            values: Aligned::zeros(height * width * channels),
        }
    }

    /// Zeros on the same grid.
    pub fn with_channels(&self, channels: usize) -> Self {
        Self::zeros(self.height, self.width, channels)
    }

    pub fn positions(&self) -> usize {
        self.height * self.width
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
