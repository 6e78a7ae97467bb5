//! A coarse map of where an array's holes are.

use crate::array::{Planes, Region, Shape, size};

/// The marks of a cell that holds a known sample, and of one that holds a missing one.
pub(super) const KNOWN: u8 = 1;
pub(super) const HOLE: u8 = 2;

/// The marks of those cells, of a grid on the whole array, that meet a region of it.
pub(super) struct HoleMap {
    cell: Shape,
    region: Region,
    /// The cells' indices on the grid.
    cells: Region,
    pub marks: Vec<u8>,
}

impl HoleMap {
    /// A map with nothing marked.
    pub fn new(cell: Shape, region: &Region) -> Self {
        let cells = cells_of(cell, region);
        Self {
            cell,
            region: region.clone(),
            marks: vec![0; size(cells.shape())],
            cells,
        }
    }

    /// The same, with a cell for each position along an axis.
    pub fn of_lines(axis: usize, region: &Region) -> Self {
        let mut cell = [usize::MAX; 3];
        cell[axis] = 1;
        Self::new(cell, region)
    }

    /// A map on the same grid of another region.
    pub fn of_part(&self, region: &Region) -> Self {
        Self::new(self.cell, region)
    }

    /// Marks the samples of a plane that has the region's shape.
    pub fn take(&mut self, planes: &dyn Planes, plane: usize) {
        let ([_, height, width], counts) = (planes.shape(), self.cells.shape());
        let cell_along = |axis: usize, offset: usize| {
            (self.region.0[axis].start + offset) / self.cell[axis] - self.cells.0[axis].start
        };
        planes.scan(plane, |mut at, mut values| {
            while !values.is_empty() {
                let (z, y, x) = (at / width / height, at / width % height, at % width);
                let left_in_cell = self.cell[2] - (self.region.0[2].start + x) % self.cell[2];
                let (run, rest) = values.split_at(left_in_cell.min(width - x).min(values.len()));
                let mark = |value: &f64| if value.is_nan() { HOLE } else { KNOWN };
                let line = cell_along(0, z) * counts[1] + cell_along(1, y);
                self.marks[line * counts[2] + cell_along(2, x)] |=
                    run.iter().map(mark).fold(0, |all, mark| all | mark);
                (at, values) = (at + run.len(), rest);
            }
        });
    }

    /// Adds the marks of a part to a map of the whole array.
    pub fn absorb(&mut self, part: &HoleMap) {
        let lines = part.marks.chunks_exact(part.cells.width());
        for (start, line) in part.cells.lines(self.cells.shape()).zip(lines) {
            let marks = self.marks[start..].iter_mut().zip(line);
            marks.for_each(|(mark, other)| *mark |= other);
        }
    }

    /// In a map of the whole array, whether a cell that meets a region has a mark that passes.
    pub fn any(&self, region: &Region, passes: impl Fn(u8) -> bool) -> bool {
        let cells = cells_of(self.cell, region);
        let line = |start: usize| &self.marks[start..][..cells.width()];
        let mut marks = cells.lines(self.cells.shape()).flat_map(line);
        marks.any(|&mark| passes(mark))
    }
}

fn cells_of(cell: Shape, region: &Region) -> Region {
    Region(std::array::from_fn(|axis| {
        region.0[axis].start / cell[axis]..region.0[axis].end.div_ceil(cell[axis])
    }))
}
