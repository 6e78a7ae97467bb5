//! A dictionary as a denoiser: each patch takes atoms until what is left is as small as noise.
//!
//! Source: Elad and Aharon, "Image denoising via sparse and redundant representations over learned
//! dictionaries" (2006).

use super::patches::{Average, PatchGrid};
use super::{Denoiser, Purpose, each_plane};
use crate::Monitor;
use crate::Result;
use crate::array::Layout;
use crate::array::Tiling;
use crate::array::{Stack, size};
use crate::model::{Coding, Dictionary, Grid, Signals};
use crate::runtime::Unwatched;

/// The norm of unit noise is `√n` give or take 0.7; this much more covers nine patches in ten.
const SLACK: f64 = 1.0;

pub(super) struct Synthesis<'a> {
    grid: PatchGrid,
    dictionary: &'a Dictionary,
}

impl<'a> Synthesis<'a> {
    pub fn new(dictionary: &'a Dictionary, layout: &Layout) -> Result<Self> {
        let grid = PatchGrid::of(dictionary.atoms(), layout)?;
        Ok(Self { grid, dictionary })
    }

    /// A [`Rule`](super::patches::Rule).
    fn residuals(&self, patches: &mut [f32]) -> Result<Vec<f32>> {
        let len = size(self.grid.side);
        let signals = Signals::rows(Grid::new(&*patches, &[patches.len() / len, len]))?;
        let coding = Coding::Greedy {
            sparsity: None,
            epsilon: Some((len as f64).sqrt() + SLACK),
        };
        let codes = self.dictionary.encode(&signals, coding, &Unwatched)?;
        let atoms = self.dictionary.atoms().values();
        let subtract = |(index, patch): (usize, &mut [f32])| {
            for (atom, value) in codes.of(index) {
                patch
                    .iter_mut()
                    .zip(&atoms[atom * len..])
                    .for_each(|(sample, entry)| *sample -= (value * entry) as f32);
            }
            1.0 / (1 + codes.of(index).count()) as f32
        };
        Ok(patches
            .chunks_exact_mut(len)
            .enumerate()
            .map(subtract)
            .collect())
    }
}

impl Denoiser for Synthesis<'_> {
    fn name(&self) -> &'static str {
        "dictionary"
    }

    fn tiling(&self) -> Tiling {
        self.grid.tiling(1)
    }

    fn ignores_offset(&self) -> bool {
        self.grid.centred
    }

    fn noise(&self, block: &Stack, _: Purpose, monitor: &dyn Monitor) -> Result<Stack> {
        each_plane(self, block, &|plane| {
            let (mut average, rule) = (
                Average::new(plane.len()),
                |patches: &mut [f32], _: Option<&[f32]>| self.residuals(patches),
            );
            self.grid
                .add((plane, None), block.shape, &rule, &mut average, monitor)?;
            Ok(average.finish())
        })
    }
}
