//! The cascade as a denoiser, with a nonlocal step for a final answer.

use super::{Denoiser, Purpose, each_plane, nonlocal};
use crate::Monitor;
use crate::Result;
use crate::array::Tiling;
use crate::array::{Shape, Stack};
use crate::model::cascade::Cascade;
use crate::model::cascade::map::mirror;
use crate::model::cascade::network::CELL;
use crate::runtime::check;

pub(super) struct Photograph(pub Cascade);

impl Denoiser for Photograph {
    fn name(&self) -> &'static str {
        "cascade"
    }

    fn tiling(&self) -> Tiling {
        Tiling {
            core: [1, 512, 512],
            margin: [0, 48, 48],
            step: [1, CELL, CELL],
        }
    }

    fn final_margin(&self) -> Shape {
        // Where the image repeats itself, each pass of the groups reaches further.
        [0, 72, 72]
    }

    fn descent(&self) -> (usize, f64) {
        (24, 0.02)
    }

    fn noise(&self, block: &Stack, purpose: Purpose, monitor: &dyn Monitor) -> Result<Stack> {
        let width = block.shape[2];
        each_plane(self, block, &|plane| {
            check(monitor)?;
            if let Purpose::Round(round) = purpose {
                return Ok(self.seen_from(round, plane, width));
            }
            let mut noise = self.seen_from(0, plane, width);
            check(monitor)?;
            let other = self.seen_from(7, plane, width);
            (noise.iter_mut().zip(other))
                .for_each(|(noise, other)| *noise = (*noise + other) / 2.0);
            nonlocal::refine(plane, width, &mut noise, monitor)?;
            Ok(noise)
        })
    }
}

impl Photograph {
    /// The cascade's estimate on one of the image's eight turns and flips.
    ///
    /// Each view also shifts the image on the cascade's grid, so that their errors differ more.
    fn seen_from(&self, view: usize, image: &[f32], width: usize) -> Vec<f32> {
        let axis = |len: usize, stride: usize, shift: usize, flip: bool| {
            let padded = 0..(shift + len).next_multiple_of(CELL);
            let positions = padded.map(|at| at as isize - shift as isize);
            let mut sources: Vec<_> = positions
                .map(|at| (mirror(at, len) * stride, (0..len as isize).contains(&at)))
                .collect();
            if flip {
                sources.reverse();
            }
            sources
        };
        let mut rows = axis(image.len() / width, width, view % CELL, view & 2 != 0);
        let mut columns = axis(width, 1, (view + view / CELL * 2) % CELL, view & 4 != 0);
        if view & 1 != 0 {
            std::mem::swap(&mut rows, &mut columns);
        }
        let mut seen = Vec::with_capacity(rows.len() * columns.len());
        for (row, _) in &rows {
            seen.extend(columns.iter().map(|(column, _)| image[row + column]));
        }
        let found = self.0.network().noise(&seen, columns.len(), &mut |_| ());
        let mut noise = vec![0.0; image.len()];
        for (line, (row, _)) in found
            .chunks_exact(columns.len())
            .zip(&rows)
            .filter(|(_, row)| row.1)
        {
            for (&value, (column, _)) in line.iter().zip(&columns).filter(|(_, column)| column.1) {
                noise[row + column] = value;
            }
        }
        noise
    }
}
