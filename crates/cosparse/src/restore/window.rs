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

pub(super) struct Window {
    pub blur: Blur,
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
        let shape = tile.outer.shape();
        let with = |blur: Blur| {
            let observed = framed(planes, units, tile, &blur);
            let black = std::array::from_fn(|plane| units.inward(plane, 0.0));
            Self {
                start: observed.clone(),
                observed,
                blur,
                dark: Vec::new(),
                black,
            }
        };
        let mut best = with(Blur::windowed(kernel, shape)?);
        if (0..3).all(|axis| {
            tile.outer.0[axis].start > 0 && tile.outer.0[axis].end < planes.shape()[axis]
                || kernel.shape[axis] == 1
        }) {
            return Ok(best);
        }
        let blurred = (0..3).filter(|&axis| kernel.shape[axis] > 1);
        let line_share: f64 = blurred.map(|axis| 1.0 / shape[axis] as f64).sum();
        let mut least = best.misfit(damping, pulse)?;
        let dark = with(Blur::windowed(kernel, shape)?).darkened(tile, planes.shape());
        let misfit = dark.misfit(damping, pulse)?;
        if misfit < least {
            (best, least) = (dark, misfit);
        }
        if shape == planes.shape() {
            let periodic = with(Blur::periodic(kernel, shape)?);
            let misfit = periodic.misfit(damping, pulse)?;
            if misfit < least * (1.0 + PERIODIC_ALLOWANCE * line_share) {
                best = periodic;
            }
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

/// A tile on the blur's grid, with its edges repeated into the frame.
fn framed(planes: &dyn Planes, units: &Units, tile: &Tile, blur: &Blur) -> Stack {
    let (whole, shape) = (planes.shape(), blur.shape);
    let nearest = |axis: usize, at: usize| {
        at.clamp(blur.seen.0[axis].start, blur.seen.0[axis].end - 1) - blur.seen.0[axis].start
    };
    let [front, top, left] = tile.outer.0.clone().map(|range| range.start);
    let (mut stack, mut source) = (
        Stack::zeros(shape, planes.count()),
        vec![0.0; tile.outer.width()],
    );
    for (plane, values) in stack.planes_mut().enumerate() {
        for (index, line) in values.chunks_exact_mut(shape[2]).enumerate() {
            let (z, y) = (
                front + nearest(0, index / shape[1]),
                top + nearest(1, index % shape[1]),
            );
            planes.read(plane, (z * whole[1] + y) * whole[2] + left, &mut source);
            line.iter_mut()
                .enumerate()
                .for_each(|(x, value)| *value = units.inward(plane, source[nearest(2, x)]));
        }
    }
    stack
}
