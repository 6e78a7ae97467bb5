//! Restores a window with the statistics of the whole.

use std::ops::Range;

use super::{Block, Blocks, Part, Statistics, Task};
use crate::array::{Region, rank};
use crate::error::ensure;
use crate::restore::dead_lines::best_blend;
use crate::restore::{deblur, denoise, inpaint};
use crate::{Monitor, Result, Scalar, Status};

/// What one block teaches about dead lines: normal equations, for each group of channels.
pub type Validation = Vec<[[f64; 4]; 3]>;

impl Blocks<'_> {
    /// Restores a window that the survey named. Only its block is sure to be right.
    pub fn restore<T: Scalar>(
        &self,
        window: &Block<T>,
        statistics: &[Statistics],
        monitor: &dyn Monitor,
    ) -> Result<Vec<T>> {
        let ((part, holes), job) = (self.open(window)?, &self.job);
        self.ensure_fits(&part, statistics)?;
        match (holes, job.task) {
            (Some(holes), _) => inpaint::run(
                job,
                (window.samples, &holes),
                (&self.layout, &part.layout, &part.region),
                statistics,
                monitor,
            ),
            (_, Task::Deblur(_)) => {
                let (samples, outcome) =
                    deblur::run(job, window.samples, &part.layout, statistics, monitor)?;
                ensure!(
                    outcome.status == Status::Converged,
                    "no sharp image explains the window at {:?}: is the kernel right?",
                    window.span
                );
                Ok(samples)
            }
            _ => denoise::run(job, window.samples, &part.layout, statistics, monitor),
        }
    }

    /// Where whole lines are dead, withholds some known ones of a block and restores its window.
    ///
    /// [`Blocks::learn`] takes the results of all blocks.
    pub fn validate<T: Scalar>(
        &self,
        window: &Block<T>,
        block: &[Range<usize>],
        statistics: &[Statistics],
        monitor: &dyn Monitor,
    ) -> Result<Validation> {
        let ((part, holes), inner) = (self.open(window)?, self.part(block)?.region);
        self.ensure_fits(&part, statistics)?;
        ensure!(
            part.region.contains(&inner),
            "the block {block:?} is not inside its window"
        );
        let corner = std::array::from_fn(|axis| inner.0[axis].start - part.region.0[axis].start);
        let inner = Region::at(corner, inner.shape());
        let validation = |own: &Statistics| {
            let planes = part
                .layout
                .group(own.channels.clone())
                .view(window.samples)
                .without(holes.as_deref());
            inpaint::validate(
                &self.job,
                &planes,
                own,
                (&self.layout, &part.region, &inner),
                monitor,
            )
        };
        statistics.iter().map(validation).collect()
    }

    /// Sets how dead lines are blended with their neighbours, from every block's validation.
    pub fn learn(statistics: &mut [Statistics], validations: &[Validation]) -> Result<()> {
        for (group, statistics) in statistics.iter_mut().enumerate() {
            statistics.blend = best_blend(validations.iter().filter_map(|block| block.get(group)))?;
        }
        Ok(())
    }

    fn ensure_fits(&self, part: &Part, statistics: &[Statistics]) -> Result<()> {
        let shape = self.layout.shape;
        let lines_fit = |(axis, missing): &(usize, Vec<bool>)| {
            rank(shape) == 2 && matches!(axis, 1 | 2) && missing.len() == shape[*axis]
        };
        let fits = |own: &Statistics| {
            let mixings = [
                Some(&own.mixing),
                own.noise[0]
                    .spectrum()
                    .and_then(|spectrum| spectrum.mixing()),
            ];
            (mixings.into_iter().flatten())
                .all(|mixing| mixing.count() == part.layout.group(own.channels.clone()).count)
                && own.dead_lines.as_ref().is_none_or(lines_fit)
        };
        ensure!(
            statistics
                .iter()
                .flat_map(|own| own.channels.clone())
                .eq(0..part.layout.channels)
                && statistics.iter().all(fits),
            "the statistics are of another array, or of other channels"
        );
        Ok(())
    }
}
