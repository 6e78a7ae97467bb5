//! Joins the blocks' summaries into the statistics of the whole.

use super::summary::{Sketch, Summary};
use super::windows::GAP;
use super::{Blocks, Span, Statistics, Task, sides};
use crate::array::{Group, count, size};
use crate::error::ensure;
use crate::restore::hole_map::{HOLE, HoleMap, KNOWN};
use crate::restore::inpaint::ensure_some_known;
use crate::{Result, Unwatched};

/// What restoring any block needs to know of the whole.
#[derive(Clone, Debug)]
pub struct GlobalStatistics {
    /// One for each group of channels that are restored together.
    pub statistics: Vec<Statistics>,
    /// For each block, the box to restore, which holds it; `None` if it stays as it is.
    pub windows: Vec<Option<Span>>,
}

impl Blocks<'_> {
    /// Surveys the blocks that make up a range of channels.
    pub fn survey(&self, summaries: &[Summary]) -> Result<GlobalStatistics> {
        let part = self.part(summaries.first().map_or(&[], |first| &first.span))?;
        let samples = summaries.iter().map(|each| count(&sides(&each.span)));
        ensure!(
            samples.fold(0, usize::saturating_add)
                == size(self.layout.shape) * part.layout.channels,
            "the summaries must cover a range of channels once"
        );
        let places = self.places(&self.whole());
        let sketch = Sketch::new(self, &places, summaries, part.layout.all().count)?;
        let mut holes = matches!(self.job.task, Task::Inpaint)
            .then(|| HoleMap::new([self.cell(); 3], &self.whole()));
        if let Some(all) = &mut holes {
            for cubes in sketch.maps.iter().map(|plane| &plane[0]) {
                ensure_some_known(cubes.marks.iter().any(|mark| mark & KNOWN != 0))?;
                for (all, &mark) in all.marks.iter_mut().zip(&cubes.marks) {
                    *all |= if mark == HOLE { HOLE | GAP } else { mark };
                }
            }
        }
        let lines = |group: Group, axis: usize| {
            let mut all = HoleMap::of_lines(axis, &self.whole());
            (sketch.maps[group.select(&sketch).1].iter())
                .for_each(|plane| all.absorb(&plane[axis]));
            all
        };
        let (statistics, _) = self.job.learn(&part.layout, &sketch, &lines, &Unwatched)?;
        let window = |summary: &Summary| self.window(&summary.span, &statistics, holes.as_ref());
        Ok(GlobalStatistics {
            windows: summaries.iter().map(window).collect::<Result<_>>()?,
            statistics,
        })
    }
}
