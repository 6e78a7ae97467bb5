//! Rearranging an array's axes.

use super::{Array, each};
use crate::memory;

/// This many numbers are moved together, so that what is read and written stays in the cache.
const TILE: usize = 2048;
/// An axis this short, such as that of colours, would make a slow inner loop.
const SHORT: usize = 4;

/// An axis, with the step along it in the source and in the target.
#[derive(Clone, Copy)]
struct Axis {
    length: usize,
    steps: [isize; 2],
}

impl Array {
    /// The array whose axis `i` is this one's `axes[i]`.
    pub fn permuted(self, axes: &[usize]) -> Self {
        self.rearranged(axes, &[])
    }

    /// Reverses the order of the axes, which turns column-major entries into row-major ones.
    pub(crate) fn transposed(self) -> Self {
        let axes = Vec::from_iter((0..self.shape.len()).rev());
        self.permuted(&axes)
    }

    /// Like [`Array::permuted`], and the result's axis `i` runs backwards if `reversed[i]`.
    pub(crate) fn rearranged(mut self, axes: &[usize], reversed: &[bool]) -> Self {
        let (parts, shape) = (
            self.parts(),
            Vec::from_iter(axes.iter().map(|&a| self.shape[a])),
        );
        let step =
            |shape: &[usize], a: usize| (shape[a + 1..].iter().product::<usize>() * parts) as isize;
        let (mut walk, mut start) = (vec![], 0);
        for (index, (&axis, &length)) in axes.iter().zip(&shape).enumerate() {
            let mut steps = [step(&self.shape, axis), step(&shape, index)];
            if reversed.get(index) == Some(&true) {
                start += steps[0] * (length as isize - 1);
                steps[0] = -steps[0];
            }
            walk.push(Axis { length, steps });
        }
        walk.push(Axis {
            length: parts,
            steps: [1, 1],
        });
        walk.retain(|axis| axis.length > 1);
        if self.size() > 0 && walk.iter().any(|axis| axis.steps[0] != axis.steps[1]) {
            walk.sort_by_key(|axis| axis.length > SHORT);
            each!(&mut self.values, source => {
                let mut target = memory::collect(std::iter::repeat_n(source[0], source.len()));
                copy_tiles(source, &mut target, &mut walk, [start, 0]);
                *source = target;
            });
        }
        if self.metadata.axes.len() == axes.len() {
            self.metadata.axes = axes.iter().map(|&axis| self.metadata.axes[axis]).collect();
        }
        self.shape = shape;
        self
    }

    /// The same entries in another shape.
    ///
    /// # Panics
    /// If the shape does not have that many entries.
    pub fn reshaped(self, shape: &[usize]) -> Self {
        assert_eq!(shape.iter().product::<usize>(), self.size());
        Self {
            shape: shape.to_vec(),
            ..self
        }
    }

    /// The part where `keep`, which has a flag for each index of the first axis, is true.
    pub fn select_rows(mut self, keep: &[bool]) -> Self {
        let rows = Vec::from_iter((0..self.shape[0]).filter(|&row| keep[row]));
        let width = self.values.len() / self.shape[0];
        let source = |i: usize| rows[i / width] * width + i % width;
        self.values = self.values.select((0..rows.len() * width).map(source));
        self.shape[0] = rows.len();
        self
    }

    /// Drops the axes of length one, so that a row and a column are both a vector.
    pub fn squeezed(mut self) -> Self {
        self.shape.retain(|&side| side != 1);
        if self.shape.is_empty() {
            self.shape.push(1);
        }
        self
    }
}

impl Axis {
    fn advance(self, starts: [isize; 2], by: usize) -> [isize; 2] {
        [0, 1].map(|side| starts[side] + self.steps[side] * by as isize)
    }
}

/// Halves the longest axis until what is left is a tile.
fn copy_tiles<T: Copy>(source: &[T], target: &mut [T], walk: &mut [Axis], starts: [isize; 2]) {
    if walk.iter().map(|axis| axis.length).product::<usize>() <= TILE {
        return copy(source, target, walk, starts);
    }
    let longest = (0..walk.len()).rev().max_by_key(|&axis| walk[axis].length);
    let longest = longest.unwrap_or_default();
    let (whole, half) = (walk[longest], walk[longest].length / 2);
    walk[longest].length = half;
    copy_tiles(source, target, walk, starts);
    walk[longest].length = whole.length - half;
    copy_tiles(source, target, walk, whole.advance(starts, half));
    walk[longest] = whole;
}

fn copy<T: Copy>(source: &[T], target: &mut [T], walk: &[Axis], starts: [isize; 2]) {
    let (&axis, inner) = walk.split_first().expect("some axis is out of order");
    let places = (0..axis.length).map(|index| axis.advance(starts, index));
    if inner.is_empty() {
        places.for_each(|[from, to]| target[to as usize] = source[from as usize]);
    } else {
        places.for_each(|starts| copy(source, target, inner, starts));
    }
}
