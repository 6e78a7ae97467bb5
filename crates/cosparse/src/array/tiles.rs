//! Cuts a large array into overlapping blocks, so that working memory does not grow with it.

use std::ops::Range;

use super::{Flags, Shape, point};

/// How to cut along each axis.
#[derive(Clone, Copy, Debug)]
pub struct Tiling {
    /// About how much of the result a tile gives.
    pub core: Shape,
    /// How far beyond that it must read.
    pub margin: Shape,
    /// Tiles start at multiples of this, so that their patches fall where the whole's would.
    pub step: Shape,
}

/// A box within an array.
#[derive(Clone, Debug)]
pub struct Region(pub [Range<usize>; 3]);

/// A region to read, and the part of it to write.
#[derive(Clone, Debug)]
pub struct Tile {
    pub outer: Region,
    pub inner: Region,
}

impl Tiling {
    /// Tiles that cover the array; or, given `wanted`, only what lies near those that are set.
    pub(crate) fn tiles(&self, shape: Shape, wanted: Option<&Flags>) -> Vec<Tile> {
        let [slabs, rows, columns] = std::array::from_fn(|axis| self.cuts(axis, shape[axis]));
        let mut tiles = Vec::new();
        for slab in &slabs {
            for row in &rows {
                for column in &columns {
                    let cell = Region([slab.clone(), row.clone(), column.clone()]);
                    let inner = wanted.map_or(Some(cell.clone()), |wanted| {
                        self.trimmed(&cell, shape, wanted)
                    });
                    tiles.extend(inner.map(|inner| Tile {
                        outer: self.widened(&inner, shape, 1),
                        inner,
                    }));
                }
            }
        }
        tiles
    }

    fn cuts(&self, axis: usize, len: usize) -> Vec<Range<usize>> {
        let core = self.core[axis];
        let pieces = if len <= core + core / 2 {
            1
        } else {
            len.div_ceil(core)
        };
        let side = len.div_ceil(pieces).next_multiple_of(self.step[axis]);
        (0..len)
            .step_by(side)
            .map(|start| start..len.min(start + side))
            .collect()
    }

    /// A region with the margin, divided by `divisor`, added all round.
    pub(crate) fn widened(&self, region: &Region, shape: Shape, divisor: usize) -> Region {
        Region(std::array::from_fn(|axis| {
            let (range, margin, step) = (
                &region.0[axis],
                self.margin[axis] / divisor,
                self.step[axis],
            );
            range.start.saturating_sub(margin) / step * step
                ..shape[axis].min((range.end + margin).next_multiple_of(step))
        }))
    }

    /// The part of a cell that lies near wanted entries, if any does.
    fn trimmed(&self, cell: &Region, shape: Shape, wanted: &Flags) -> Option<Region> {
        let around = self.widened(cell, shape, 2);
        let (mut low, mut high) = (shape, [0; 3]);
        for start in around.lines(shape) {
            let mut line = (start..start + around.width()).filter(|&at| wanted.get(at));
            for at in [line.next(), line.next_back()].into_iter().flatten() {
                let point = point(shape, at);
                low = std::array::from_fn(|axis| low[axis].min(point[axis]));
                high = std::array::from_fn(|axis| high[axis].max(point[axis] + 1));
            }
        }
        let near = self.widened(
            &Region(std::array::from_fn(|axis| low[axis]..high[axis])),
            shape,
            2,
        );
        let shared = std::array::from_fn(|axis| {
            near.0[axis].start.max(cell.0[axis].start)..near.0[axis].end.min(cell.0[axis].end)
        });
        (high[0] > 0 && !shared.iter().any(Range::is_empty)).then_some(Region(shared))
    }
}

impl Region {
    /// The box of this shape with its corner at `corner`.
    pub fn at(corner: Shape, shape: Shape) -> Self {
        Self(std::array::from_fn(|axis| {
            corner[axis]..corner[axis] + shape[axis]
        }))
    }

    pub fn whole(shape: Shape) -> Self {
        Self::at([0; 3], shape)
    }

    pub fn corner(&self) -> Shape {
        self.0.clone().map(|range| range.start)
    }

    pub fn contains(&self, other: &Self) -> bool {
        (self.0.iter().zip(&other.0))
            .all(|(own, other)| own.start <= other.start && other.end <= own.end)
    }

    pub fn shape(&self) -> Shape {
        self.0.clone().map(|range| range.len())
    }

    pub fn width(&self) -> usize {
        self.0[2].len()
    }

    /// Where each of its lines starts in a row-major array of this shape.
    pub fn lines(&self, shape: Shape) -> impl Iterator<Item = usize> + use<> {
        let [slabs, rows, columns] = self.0.clone();
        slabs.flat_map(move |z| {
            rows.clone()
                .map(move |y| (z * shape[1] + y) * shape[2] + columns.start)
        })
    }
}

impl Tile {
    /// The inner region, measured from the outer one's corner moved to `corner`.
    pub fn inner_within(&self, corner: Shape) -> Region {
        let start = std::array::from_fn(|axis| {
            corner[axis] + self.inner.0[axis].start - self.outer.0[axis].start
        });
        Region::at(start, self.inner.shape())
    }
}
