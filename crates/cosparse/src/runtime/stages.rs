//! One count of progress for several solves whose lengths are not known beforehand.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use super::{Monitor, Progress};

/// A monitor whose count never restarts, and which stays cancelled.
///
/// Where the lengths are known, give each solve a [`Stage`](super::Stage).
pub struct Stages<'a> {
    monitor: &'a dyn Monitor,
    steps: AtomicUsize,
    cancelled: AtomicBool,
}

impl<'a> Stages<'a> {
    pub fn new(monitor: &'a dyn Monitor) -> Self {
        Self {
            monitor,
            steps: AtomicUsize::new(0),
            cancelled: AtomicBool::new(false),
        }
    }

    /// Whether any solve was cancelled.
    pub fn cancelled(&self) -> bool {
        self.cancelled.load(Relaxed)
    }
}

impl Monitor for Stages<'_> {
    fn proceed(&self, progress: Progress) -> bool {
        let iteration = self.steps.fetch_add(1, Relaxed);
        let limit = iteration.saturating_add(progress.limit.saturating_sub(progress.iteration));
        let overall = Progress {
            iteration,
            limit,
            ..progress
        };
        if !self.cancelled() && !self.monitor.proceed(overall) {
            self.cancelled.store(true, Relaxed);
        }
        !self.cancelled()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::runtime::checkpoint;

    #[test]
    fn the_count_goes_on_and_a_cancellation_stays() {
        let monitor = |at: Progress| at.iteration != 3;
        let stages = Stages::new(&monitor);
        let going = [0, 1, 0, 1, 2].map(|own| checkpoint(&stages, own, 10).is_ok());
        assert_eq!(going, [true, true, true, false, false]);
        assert!(stages.cancelled());
    }
}
