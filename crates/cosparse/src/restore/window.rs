//! A tile of a blurred image, with what lies beyond the image's edges.
//!
//! A photograph is a window on a scene that goes on, and nothing is assumed about the rest. But a
//! simulated blur often takes the scene to be black or periodic. The step that this puts at the
//! edge is more than the prior would guess, so each is assumed where it explains the data as well.

use super::blur::{Blur, Kernel};
use super::denoiser::Pulse;
use super::planes::{Planes, Shape, Stack, Units, size};
use super::tiles::Tile;
use crate::Result;

/// How much more a periodic scene may cost than one that is free beyond the edges, in
/// the mean cost of this many lines of pixels.
const PERIODIC_ALLOWANCE: f64 = 7.0;
/// A periodic scene is continued by this many lines beyond the kernel's reach.
const CONTINUED: usize = 8;

pub(super) struct Window {
    pub blur: Blur,
    /// Where the tile starts on the blur's grid.
    pub corner: Shape,
    /// The data on the blur's grid, with its edges repeated into the frame.
    pub observed: Stack,
    /// A first estimate.
    pub start: Stack,
    /// The positions that are known to be black, each with the nearest one that is not.
    dark: Vec<(usize, usize)>,
    /// Black, in each plane's units.
    black: [f32; 3],
}

impl Window {
    /// The window that explains a tile best, in a fit with this damping.
    pub fn new(
        planes: &dyn Planes,
        units: &Units,
        tile: &Tile,
        kernel: &Kernel,
        damping: f64,
        pulse: Pulse,
    ) -> Result<Self> {
        let (shape, whole) = (tile.outer.shape(), planes.shape());
        let with = |added: [[usize; 2]; 3], wrap: [bool; 3]| -> Result<Self> {
            let image = std::array::from_fn(|axis| shape[axis] + added[axis][0] + added[axis][1]);
            let blur = Blur::new(kernel, image, wrap)?;
            let first =
                std::array::from_fn(|axis| tile.outer.0[axis].start + whole[axis] - added[axis][0]);
            let observed = framed(planes, units, first, &blur);
            Ok(Self {
                start: observed.clone(),
                observed,
                corner: std::array::from_fn(|axis| blur.seen.0[axis].start + added[axis][0]),
                blur,
                dark: Vec::new(),
                black: std::array::from_fn(|plane| units.inward(plane, 0.0)),
            })
        };
        let free = || with([[0; 2]; 3], [false; 3]);
        let at_edge: [[bool; 2]; 3] = std::array::from_fn(|axis| {
            let span = &tile.outer.0[axis];
            [span.start == 0, span.end == whole[axis]].map(|is| is && kernel.shape[axis] > 1)
        });
        let mut best = free()?;
        if !at_edge.as_flattened().contains(&true) {
            return Ok(best);
        }
        let mut least = best.misfit(damping, pulse)?;
        let dark = free()?.darkened(tile, whole);
        let misfit = dark.misfit(damping, pulse)?;
        if misfit < least {
            (best, least) = (dark, misfit);
        }
        // A tile that holds one edge of a periodic image goes on with the data from the other.
        let wrap = at_edge.map(|[first, last]| first && last);
        let added: [[usize; 2]; 3] = std::array::from_fn(|axis| {
            let lines = (kernel.shape[axis] + CONTINUED).min(whole[axis]);
            at_edge[axis].map(|is| if is && !wrap[axis] { lines } else { 0 })
        });
        let excess = |axis: usize| {
            let edges = at_edge[axis].iter().filter(|&&is| is).count() as f64;
            let lines = (added[axis][0] + added[axis][1]) as f64;
            (PERIODIC_ALLOWANCE * edges.min(1.0) + lines) / shape[axis] as f64
        };
        let periodic = with(added, wrap)?;
        if periodic.misfit(damping, pulse)? < least * (1.0 + (0..3).map(excess).sum::<f64>()) {
            best = periodic;
        }
        Ok(best)
    }

    /// Moves an estimate to the least sum of its squared misfit and its damped squared move, and
    /// returns that sum.
    pub fn fit(&self, estimate: &mut Stack, damping: f64, pulse: Pulse) -> Result<f64> {
        let fit = |(plane, values): (usize, &mut [f32])| {
            self.dark
                .iter()
                .for_each(|&(at, _)| values[at] = self.black[plane]);
            let cost = self
                .blur
                .fit(values, self.observed.plane(plane), damping as f32, pulse);
            // The denoiser must not see the step.
            self.dark
                .iter()
                .for_each(|&(at, nearest)| values[at] = values[nearest]);
            cost
        };
        estimate.planes_mut().enumerate().map(fit).sum()
    }

    fn misfit(&self, damping: f64, pulse: Pulse) -> Result<f64> {
        self.fit(&mut self.start.clone(), damping, pulse)
    }

    /// Takes all beyond an image of this shape to be black.
    fn darkened(mut self, tile: &Tile, whole: Shape) -> Self {
        let (shape, seen) = (self.blur.shape, &self.blur.seen.0);
        let inside = |axis: usize, at: usize| {
            let low = if tile.outer.0[axis].start == 0 {
                seen[axis].start
            } else {
                0
            };
            let end = if tile.outer.0[axis].end == whole[axis] {
                seen[axis].end
            } else {
                shape[axis]
            };
            at.clamp(low, end - 1)
        };
        let nearest = |at: usize| {
            let (z, y) = (
                inside(0, at / shape[2] / shape[1]),
                inside(1, at / shape[2] % shape[1]),
            );
            (at, (z * shape[1] + y) * shape[2] + inside(2, at % shape[2]))
        };
        self.dark = (0..size(shape))
            .map(nearest)
            .filter(|(at, nearest)| at != nearest)
            .collect();
        let mut is_lit = vec![1.0; size(shape)];
        self.dark.iter().for_each(|&(at, _)| is_lit[at] = 0.0);
        let shares = self.blur.apply(&is_lit);
        for (values, black) in self.start.planes_mut().zip(self.black) {
            for (value, share) in values.iter_mut().zip(&shares) {
                *value += (*value - black) * (1.0 / share.max(0.1) - 1.0);
            }
        }
        self
    }
}

/// The data from `first` on, on the blur's grid, with its edges repeated into the frame. Past the
/// image's end, the data goes on from its start.
fn framed(planes: &dyn Planes, units: &Units, first: Shape, blur: &Blur) -> Stack {
    let (whole, shape) = (planes.shape(), blur.shape);
    let nearest = |axis: usize, at: usize| {
        at.clamp(blur.seen.0[axis].start, blur.seen.0[axis].end - 1) - blur.seen.0[axis].start
    };
    let mut stack = Stack::zeros(shape, planes.count());
    let mut source = vec![0.0; blur.seen.width()];
    for (plane, values) in stack.planes_mut().enumerate() {
        for (index, line) in values.chunks_exact_mut(shape[2]).enumerate() {
            let z = (first[0] + nearest(0, index / shape[1])) % whole[0];
            let y = (first[1] + nearest(1, index % shape[1])) % whole[1];
            let (row, left) = ((z * whole[1] + y) * whole[2], first[2] % whole[2]);
            let (head, tail) = source.split_at_mut(blur.seen.width().min(whole[2] - left));
            planes.read(plane, row + left, head);
            tail.chunks_mut(whole[2])
                .for_each(|run| planes.read(plane, row, run));
            line.iter_mut()
                .enumerate()
                .for_each(|(x, value)| *value = units.inward(plane, source[nearest(2, x)]));
        }
    }
    stack
}
