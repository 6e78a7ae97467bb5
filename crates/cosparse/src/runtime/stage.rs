//! A part of a job, whose progress is reported as that of the whole.

use std::ops::Range;

use super::{Monitor, Progress};

/// A monitor that maps its own progress, from none to all, onto a range of another's steps.
///
/// An empty range suits the work inside one step: it can be cancelled, and moves nothing.
#[derive(Clone, Copy, Debug)]
pub struct Stage<'a> {
    monitor: &'a dyn Monitor,
    start: usize,
    len: usize,
    total: usize,
}

impl<'a> Stage<'a> {
    /// These `steps` of a job that has `total`.
    pub fn new(monitor: &'a dyn Monitor, steps: Range<usize>, total: usize) -> Self {
        Self {
            monitor,
            start: steps.start,
            len: steps.len(),
            total,
        }
    }
}

impl Monitor for Stage<'_> {
    fn proceed(&self, own: Progress) -> bool {
        // A limit may be `usize::MAX`.
        let done = own.iteration.min(own.limit) as u128 * self.len as u128;
        self.monitor.proceed(Progress {
            iteration: self.start + (done / own.limit.max(1) as u128) as usize,
            limit: self.total,
            ..own
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::runtime::checkpoint;

    fn expecting(iteration: usize, limit: usize) -> impl Monitor {
        move |seen: Progress| (seen.iteration, seen.limit) == (iteration, limit)
    }

    #[test]
    fn progress_maps_onto_the_range() {
        let huge = usize::MAX;
        for (steps, own, limit, overall) in [
            (10..30, 7, 20, 17),
            (10..30, 1, 4, 15),
            (10..30, 9, 4, 30),
            (10..30, 0, 0, 10),
            (10..10, 3, 4, 10),
            (1..huge, 5, huge - 1, 6),
        ] {
            let monitor = expecting(overall, huge);
            assert!(checkpoint(&Stage::new(&monitor, steps, huge), own, limit).is_ok());
        }
    }

    #[test]
    fn stages_nest() {
        let monitor = expecting(85, 100);
        let outer = Stage::new(&monitor, 60..100, 100);
        assert!(checkpoint(&Stage::new(&outer, 4..8, 8), 1, 4).is_ok());
    }
}
