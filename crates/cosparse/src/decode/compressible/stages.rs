//! One count of progress for a job that runs several solves.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use crate::{Monitor, Progress};

/// A monitor whose count never restarts, and which stays cancelled.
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
