//! Works through a long signal a stretch at a time, so that memory does not grow with it.

use std::ops::Range;

use crate::array::{Planes, widened};
use crate::runtime::{Stage, check, try_map};
use crate::{Monitor, Result};

/// The stretches whose results are held at once.
const HELD: usize = 16;

/// A part of a signal.
pub(super) struct Stretch {
    /// Which plane, or which group of them.
    pub source: usize,
    /// What it gives of the result.
    pub core: Range<usize>,
    /// What it reads.
    pub window: Range<usize>,
}

impl Stretch {
    /// Those of several sources. They start at multiples of `core`, and the last takes a short rest.
    pub fn all(sources: usize, len: usize, (core, margin): (usize, usize)) -> Vec<Self> {
        let count = ((len + core / 2) / core).max(1);
        let stretch = |index: usize| {
            let (source, index) = (index / count, index % count);
            let core = index * core..if index + 1 == count {
                len
            } else {
                (index + 1) * core
            };
            Self {
                source,
                window: widened(&core, margin, len),
                core,
            }
        };
        (0..sources * count).map(stretch).collect()
    }

    /// Its core, counted from the start of its window.
    pub fn inner(&self) -> Range<usize> {
        self.core.start - self.window.start..self.core.end - self.window.start
    }

    pub fn read(&self, planes: &dyn Planes, plane: usize) -> Vec<f64> {
        let mut values = vec![0.0; self.window.len()];
        planes.read(plane, self.window.start, &mut values);
        values
    }
}

/// Does the `work` of several stretches at once, and hands each result in order to `keep`.
pub(super) fn for_each<R: Send>(
    stretches: &[Stretch],
    monitor: &dyn Monitor,
    work: impl Fn(&Stretch, &dyn Monitor) -> Result<R> + Sync,
    mut keep: impl FnMut(&Stretch, R),
) -> Result<()> {
    // One alone reports its own progress.
    let steps = if stretches.len() == 1 { 1000 } else { 1 };
    for (index, some) in stretches.chunks(HELD).enumerate() {
        let done = index * HELD;
        let stage = Stage::new(
            monitor,
            done * steps..(done + some.len()) * steps,
            stretches.len() * steps,
        );
        let cost = some.iter().map(|stretch| 1000 * stretch.window.len()).sum();
        let results = try_map(cost, some.iter(), &stage, |stretch, monitor| {
            check(monitor)?;
            work(stretch, monitor)
        })?;
        (some.iter().zip(results)).for_each(|(stretch, result)| keep(stretch, result));
    }
    Ok(())
}
