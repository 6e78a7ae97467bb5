//! Joins the blocks' summaries into the statistics of the whole.

use super::summary::{Readers, Sketch, Summary};
use super::windows::GAP;
use super::{Blocks, Span, Task, sides};
use crate::Result;
use crate::error::ensure;
use crate::restore::census::{Census, HOLE, KNOWN};
use crate::restore::denoise::measure;
use crate::restore::image::count;
use crate::restore::inpaint::{ensure_some_known, frame_of};
use crate::restore::planes::{rank, size};
use crate::restore::traces::dead_lines;

/// What restoring any block needs to know of the whole.
#[derive(Clone, Debug)]
pub struct Survey {
    /// One for each group of channels that are restored together.
    pub statistics: Vec<Statistics>,
    /// For each block, the box to restore, which holds it; `None` if it stays as it is.
    pub windows: Vec<Option<Span>>,
}

/// The statistics of a group of channels. The fields are public so that it can be sent elsewhere.
#[derive(Clone, Debug, Default)]
pub struct Statistics {
    /// The rotation that makes the real planes nearly independent.
    pub mixing: [[f64; 3]; 3],
    /// For denoising, the noise's standard deviation in each rotated plane.
    pub levels: Vec<f64>,
    /// For inpainting, each plane's offset, the contrast, and each plane's share of it.
    pub units: ([f64; 3], f64, [f64; 3]),
    /// If the holes are whole rows (1) or whole columns (2), that number and a flag for each line.
    /// The blocks must then be [rehearsed](Blocks::rehearse).
    pub dead_lines: Option<(usize, Vec<bool>)>,
    /// How far dead lines move toward interpolations between their neighbours.
    pub blend: [f32; 3],
}

impl Blocks<'_> {
    /// Surveys the blocks that make up a range of channels.
    pub fn survey(&self, summaries: &[Summary]) -> Result<Survey> {
        let part = self.part(summaries.first().map_or(&[], |first| &first.span))?;
        let samples = summaries.iter().map(|each| count(&sides(&each.span)));
        ensure!(
            samples.fold(0, usize::saturating_add)
                == size(self.layout.shape) * part.layout.channels,
            "the summaries must cover a range of channels once"
        );
        let places = self.places(&self.whole());
        let mut readers = Readers::new(self, &places, summaries)?;
        let (mut statistics, mut holes) = (Vec::new(), None);
        if let Task::Denoise(given) = self.task {
            let noises = measure(&part.layout, given, |group| readers.next(group.count))?;
            statistics.extend(noises.into_iter().map(|noise| Statistics {
                mixing: noise.mixing.0,
                levels: noise.levels,
                ..Statistics::default()
            }));
        } else {
            let all = holes.insert(Census::new([self.cell(); 3], &self.whole()));
            for group in part.layout.all_groups() {
                let sketch = readers.next(group.count)?;
                for cubes in sketch.censuses.iter().map(|plane| &plane[0]) {
                    ensure_some_known(cubes.marks.iter().any(|mark| mark & KNOWN != 0))?;
                    for (all, &mark) in all.marks.iter_mut().zip(&cubes.marks) {
                        *all |= if mark == HOLE { HOLE | GAP } else { mark };
                    }
                }
                statistics.push(self.for_inpainting(&sketch));
            }
        }
        let window = |summary: &Summary| self.window(&summary.span, holes.as_ref());
        Ok(Survey {
            statistics,
            windows: summaries.iter().map(window).collect::<Result<_>>()?,
        })
    }

    fn for_inpainting(&self, sketch: &Sketch) -> Statistics {
        let (mixing, units) = frame_of(sketch, &*self.denoiser);
        let lines = |axis: usize| {
            let mut all = Census::of_lines(axis, &self.whole());
            sketch
                .censuses
                .iter()
                .for_each(|plane| all.absorb(&plane[axis]));
            all
        };
        let is_image = rank(self.layout.shape) == 2;
        let dead_lines = is_image.then(|| dead_lines(lines)).flatten();
        Statistics {
            mixing: mixing.0,
            units: (units.offsets, units.scale, units.gains),
            dead_lines: dead_lines.filter(|(_, missing)| missing.contains(&true)),
            ..Statistics::default()
        }
    }
}
