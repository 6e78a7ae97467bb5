//! A tile of a blurred image on a periodic grid, with what lies beyond the image's edges.
//!
//! A photograph is a window on a scene that goes on, and nothing is assumed about the rest. But a
//! simulated blur often takes the scene to be black or periodic. The step that this puts at the
//! edge is more than the prior would guess, so each is assumed where it explains the data as well.

use super::kernel::Kernel;
use crate::Result;
use crate::array::{Neighbourhood, Planes, Region, Shape, Stack, Units, point, size};
use crate::operator::Circulant;
use crate::operator::kernel::grid::for_each_share;
use crate::solver::plug_and_play::Darkness;

/// A scene that is free beyond the edges fits this many more lines of samples than a periodic one
/// does, times the share of the frequencies that are fitted at all.
const FREE_LINES: f64 = 7.0;
/// A periodic scene is continued by this many lines beyond the kernel's reach.
const CONTINUED: usize = 8;

/// What lies beyond the image's edges.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Beyond {
    Unknown,
    Black,
    Periodic,
}

pub(super) struct Frame {
    pub blur: Circulant,
    /// The data on the blur's grid, with NaN around it.
    pub observed: Stack<f64>,
    seen: Region,
    /// Where the tile starts on the grid.
    pub corner: Shape,
    pub darkness: Darkness,
    /// The share of the tile that is periodic edges, and that is lines which continue it.
    shares: [f64; 2],
}

impl Frame {
    pub fn new(
        planes: &dyn Planes,
        units: &Units,
        (tile, kernel): (&Region, &Kernel),
        beyond: Beyond,
    ) -> Result<Self> {
        let (shape, whole) = (tile.shape(), planes.shape());
        let at_edge = [0, 1, 2].map(|axis| {
            [tile.0[axis].start == 0, tile.0[axis].end == whole[axis]]
                .map(|is| is && kernel.shape[axis] > 1)
        });
        let periodic = at_edge.map(|ends| ends.map(|is| is && beyond == Beyond::Periodic));
        // A tile that holds one edge of a periodic image goes on with the data from the other.
        let added = [0, 1, 2].map(|axis| match periodic[axis] {
            [true, true] => [0; 2],
            ends => {
                ends.map(|is| usize::from(is) * (kernel.shape[axis] + CONTINUED).min(whole[axis]))
            }
        });
        let sides = [0, 1, 2].map(|axis| shape[axis] + added[axis][0] + added[axis][1]);
        let grid = [0, 1, 2].map(|axis| {
            if periodic[axis] == [true; 2] {
                sides[axis]
            } else {
                kernel.grid(sides)[axis]
            }
        });
        let seen = Region::at([0, 1, 2].map(|axis| (grid[axis] - sides[axis]) / 2), sides);
        let first = [0, 1, 2].map(|axis| tile.0[axis].start + whole[axis] - added[axis][0]);
        let lit = Region([0, 1, 2].map(|axis| {
            let [first, last] = at_edge[axis].map(|is| is && beyond == Beyond::Black);
            (if first { seen.0[axis].start } else { 0 })..if last {
                seen.0[axis].end
            } else {
                grid[axis]
            }
        }));
        let dark = (0..size(grid))
            .filter(|_| beyond == Beyond::Black)
            .map(|at| (at, nearest(&lit, grid, at)));
        Ok(Self {
            blur: Circulant::new(&kernel.taps, kernel.shape, grid, planes.count())?,
            observed: placed(planes, first, &seen, grid),
            corner: [0, 1, 2].map(|axis| seen.0[axis].start + added[axis][0]),
            darkness: Darkness {
                places: dark.filter(|(at, nearest)| at != nearest).collect(),
                black: (0..planes.count())
                    .map(|plane| units.inward(plane, 0.0))
                    .collect(),
            },
            shares: [0, 1].map(|which| {
                (0..3)
                    .map(|axis| {
                        [
                            usize::from(periodic[axis].contains(&true)),
                            sides[axis] - shape[axis],
                        ][which] as f64
                            / shape[axis] as f64
                    })
                    .sum()
            }),
            seen,
        })
    }

    /// How many times the misfit of a free scene it may have, in a fit with this damping.
    pub fn allowance(&self, damping: f64) -> f64 {
        let fitted = self.blur.mean(|power| power / (power + damping as f32));
        1.0 + FREE_LINES * fitted * self.shares[0] + self.shares[1]
    }

    /// A first estimate that no outlier reaches: local medians, repeated into the frame.
    pub fn start(&self, units: &Units) -> Stack {
        let (grid, mut start) = (
            self.observed.shape,
            Stack::zeros(self.observed.shape, self.observed.count()),
        );
        let neighbourhood = Neighbourhood::new(grid, [1; 3]);
        for (plane, (out, values)) in start.planes_mut().zip(self.observed.planes()).enumerate() {
            let values = Vec::from_iter(values.iter().map(|&value| units.inward(plane, value)));
            for_each_share(out, 100, &|first, out| {
                let room = &mut Vec::new();
                for (at, out) in (first..).zip(out) {
                    *out = neighbourhood.median(
                        nearest(&self.seen, grid, at),
                        |other| values[other],
                        room,
                    );
                }
            });
        }
        start
    }
}

/// The position in a region that is nearest to another on its grid.
fn nearest(region: &Region, grid: Shape, at: usize) -> usize {
    let place = point(grid, at);
    let [z, y, x] =
        [0, 1, 2].map(|axis| place[axis].clamp(region.0[axis].start, region.0[axis].end - 1));
    (z * grid[1] + y) * grid[2] + x
}

/// The data from `first` on, in a region of a grid. Past the image's end, it goes on from its start.
fn placed(planes: &dyn Planes, first: Shape, region: &Region, grid: Shape) -> Stack<f64> {
    let (whole, sides, mut stack) = (
        planes.shape(),
        region.shape(),
        Stack::zeros(grid, planes.count()),
    );
    stack.values.fill(f64::NAN);
    for (plane, values) in stack.planes_mut().enumerate() {
        for (line, start) in region.lines(grid).enumerate() {
            let (z, y) = (
                (first[0] + line / sides[1]) % whole[0],
                (first[1] + line % sides[1]) % whole[1],
            );
            let (row, left) = ((z * whole[1] + y) * whole[2], first[2] % whole[2]);
            let (head, tail) =
                values[start..][..sides[2]].split_at_mut(sides[2].min(whole[2] - left));
            planes.read(plane, row + left, head);
            tail.chunks_mut(whole[2])
                .for_each(|run| planes.read(plane, row, run));
        }
    }
    stack
}
