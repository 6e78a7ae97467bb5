//! Restores a window with the statistics of the whole.

use std::ops::Range;

use super::{Block, Blocks, Part, Statistics};
use crate::error::ensure;
use crate::restore::denoise::remove;
use crate::restore::denoiser::Cleaner;
use crate::restore::inpaint::{descend, fill_groups};
use crate::restore::planes::{Mixing, Units, rank};
use crate::restore::tiles::Region;
use crate::restore::traces::{Traces, best_blend};
use crate::runtime::checkpoint;
use crate::{Monitor, Result, Scalar};

/// What one block teaches about dead lines: normal equations, for each group of channels.
pub type Rehearsal = Vec<[[f64; 4]; 3]>;

impl Blocks<'_> {
    /// Restores a window that the survey named. Only its block is sure to be right.
    pub fn restore<T: Scalar>(
        &self,
        window: &Block<T>,
        statistics: &[Statistics],
        monitor: &dyn Monitor,
    ) -> Result<Vec<T>> {
        let (part, holes) = self.open(window)?;
        self.ensure_fits(&part, statistics)?;
        let Some(holes) = holes else {
            let noise = |group: &Statistics| (Mixing(group.mixing), group.levels.clone());
            let noises: Vec<_> = statistics.iter().map(noise).collect();
            return remove(
                window.samples,
                &part.layout,
                &*self.denoiser,
                &noises,
                monitor,
            );
        };
        fill_groups(
            window.samples,
            &part.layout,
            &holes,
            &|group, planes, pulse| {
                let (cleaner, units, traces) = self.tools(&statistics[group], &part);
                let mut estimate = descend(planes, cleaner, &units, pulse)?;
                if let Some(traces) = traces {
                    traces.blend(&mut estimate, statistics[group].blend);
                }
                Ok((estimate, units))
            },
            monitor,
        )
    }

    /// Where whole lines are dead, hides some known ones of a block and restores its window.
    ///
    /// [`Blocks::learn`] takes the results of all blocks.
    pub fn rehearse<T: Scalar>(
        &self,
        window: &Block<T>,
        block: &[Range<usize>],
        statistics: &[Statistics],
        monitor: &dyn Monitor,
    ) -> Result<Rehearsal> {
        let ((part, holes), inner) = (self.open(window)?, self.part(block)?.region);
        self.ensure_fits(&part, statistics)?;
        let mut ranges = inner.0.iter().zip(&part.region.0);
        ensure!(
            ranges.all(|(inner, outer)| outer.start <= inner.start && inner.end <= outer.end),
            "the block {block:?} is not inside its window"
        );
        let corner = std::array::from_fn(|axis| inner.0[axis].start - part.region.0[axis].start);
        let inner = Region::at(corner, inner.shape());
        let groups = part.layout.all_groups().into_iter().zip(statistics);
        let rehearsals = groups.map(|(group, statistics)| {
            let (cleaner, units, Some(traces)) = self.tools(statistics, &part) else {
                return Ok(Default::default());
            };
            let mut planes = group.view(window.samples);
            planes.missing = holes.as_deref();
            traces.rehearse(&planes, &units, &inner, &|fewer| {
                descend(fewer, cleaner, &units, &|round, of| {
                    checkpoint(monitor, round, of)
                })
            })
        });
        rehearsals.collect()
    }

    /// Sets how dead lines are blended with their neighbours, from every block's rehearsal.
    pub fn learn(statistics: &mut [Statistics], rehearsals: &[Rehearsal]) -> Result<()> {
        for (group, statistics) in statistics.iter_mut().enumerate() {
            statistics.blend = best_blend(rehearsals.iter().filter_map(|block| block.get(group)))?;
        }
        Ok(())
    }

    fn tools(&self, group: &Statistics, part: &Part) -> (Cleaner<'_>, Units, Option<Traces>) {
        let cleaner = Cleaner {
            denoiser: &*self.denoiser,
            mixing: Mixing(group.mixing),
        };
        let (offsets, scale, gains) = group.units;
        let traces = |(axis, missing)| Traces::new(self.layout.shape, axis, missing);
        let traces = group.dead_lines.clone().map(traces);
        let within = traces.map(|traces| traces.within(&part.region));
        (
            cleaner,
            Units {
                offsets,
                scale,
                gains,
            },
            within,
        )
    }

    fn ensure_fits(&self, part: &Part, statistics: &[Statistics]) -> Result<()> {
        let (shape, groups) = (self.layout.shape, part.layout.all_groups());
        let lines_fit = |(axis, missing): &(usize, Vec<bool>)| {
            rank(shape) == 2 && matches!(axis, 1 | 2) && missing.len() == shape[*axis]
        };
        let fits = |group: &Statistics| {
            group.levels.len() <= 3 && group.dead_lines.as_ref().is_none_or(lines_fit)
        };
        ensure!(
            statistics.len() == groups.len() && statistics.iter().all(fits),
            "the statistics are of another array, or of other channels"
        );
        Ok(())
    }
}
