//! A volume as the planes across one of its axes.

use super::Shape;

/// The planes across one axis of a row-major array.
#[derive(Clone, Copy, Debug)]
pub struct Cut {
    /// The axis that is cut, and then the other two.
    axes: [usize; 3],
    shape: Shape,
}

impl Cut {
    pub fn new(shape: Shape, axis: usize) -> Self {
        let axes = [[0, 1, 2], [1, 0, 2], [2, 0, 1]][axis];
        Self { axes, shape }
    }

    /// The number of planes.
    pub fn count(&self) -> usize {
        self.shape[self.axes[0]]
    }

    /// The shape of a plane of an array that is cut alike.
    pub fn plane_of(&self, shape: Shape) -> Shape {
        [1, shape[self.axes[1]], shape[self.axes[2]]]
    }

    /// Where a plane's entries lie in the array.
    pub fn positions(&self, plane: usize) -> impl Iterator<Item = usize> + use<> {
        let [_, height, width] = self.plane_of(self.shape);
        let strides = [self.shape[1] * self.shape[2], self.shape[2], 1];
        let [through, down, across] = self.axes.map(|axis| strides[axis]);
        let rows = (0..height).map(move |row| plane * through + row * down);
        rows.flat_map(move |row| (0..width).map(move |column| row + column * across))
    }
}
