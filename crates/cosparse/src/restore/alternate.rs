//! The one loop that turns a denoiser `D` and a way `P` to fit the data into a solver.
//!
//! Each round is `z = D(v)`, `u = v - z`, `x = P(z - m u)`, `v = x + m u`, at a noise level that
//! falls from round to round. With `m = 1` this is plug-and-play ADMM (Venkatakrishnan, Bouman and
//! Wohlberg, 2013), and with `m = 0` plain alternation.

use super::denoiser::{Cleaner, Pulse, Purpose};
use super::planes::{Planes, Stack, size};
use super::tiles::Tile;
use crate::Result;
use crate::linalg::vector::add_scaled;

/// The denoiser's first level, as a share of the contrast: 40 grey levels of 255.
pub(super) const FIRST_LEVEL: f64 = 0.16;

/// `P`: moves an estimate toward the data.
pub(super) type Fit<'a> = &'a mut dyn FnMut(&mut Stack) -> Result<()>;

pub(super) struct Alternation<'a> {
    cleaner: Cleaner<'a>,
    tiles: Vec<Tile>,
    /// `m`.
    memory: f32,
    /// `x`, between rounds.
    pub estimate: Stack,
    /// `u`.
    removed: Stack,
    pub rounds: usize,
}

impl<'a> Alternation<'a> {
    /// With `wanted`, the denoiser runs only near the pixels that it marks.
    pub fn new(cleaner: Cleaner<'a>, start: Stack, memory: f32, wanted: Option<&[bool]>) -> Self {
        let tiles = cleaner.denoiser.tiling().tiles(start.shape, wanted);
        let removed = Stack::zeros(start.shape, start.count());
        Self {
            cleaner,
            tiles,
            memory,
            estimate: start,
            removed,
            rounds: 0,
        }
    }

    pub fn round(&mut self, level: f64, fit: Fit, pulse: Pulse) -> Result<()> {
        self.denoise(level, pulse)?;
        fit(&mut self.estimate)
    }

    /// A round up to its fit.
    pub fn denoise(&mut self, level: f64, pulse: Pulse) -> Result<()> {
        self.add_removed(self.memory);
        self.find_noise(level, pulse)?;
        self.add_removed(-1.0 - self.memory);
        self.rounds += 1;
        Ok(())
    }

    fn find_noise(&mut self, level: f64, pulse: Pulse) -> Result<()> {
        let (levels, len) = (
            vec![level; self.estimate.count()],
            size(self.estimate.shape),
        );
        for tile in &self.tiles {
            self.cleaner.find_noise(
                &self.estimate,
                tile,
                (&levels, Purpose::Round(self.rounds)),
                pulse,
                &mut |plane, start, noise| {
                    let removed = &mut self.removed.values[plane * len + start..];
                    removed
                        .iter_mut()
                        .zip(noise)
                        .for_each(|(removed, &noise)| *removed = noise as f32);
                },
            )?;
        }
        Ok(())
    }

    fn add_removed(&mut self, factor: f32) {
        add_scaled(&mut self.estimate.values, factor, &self.removed.values);
    }
}

/// `count` levels that fall geometrically from `first` to `last`.
pub(super) fn falling(first: f64, last: f64, count: usize) -> impl Iterator<Item = f64> {
    (0..count).map(move |round| first * (last / first).powf(round as f64 / (count - 1) as f64))
}
