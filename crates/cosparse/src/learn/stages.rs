//! Several solvers in turn, reported as one job.

use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use crate::solver::{Solver, drive};
use crate::{Error, Monitor, Progress, Result, Status};

/// A step that has taken this long lets the monitor cancel it midway.
const LONG_STEP: Duration = Duration::from_millis(20);

/// Counts the steps of a job whose total is known.
///
/// It is also the monitor of the work inside and between the steps, which does not count.
pub(super) struct Stages<'a> {
    monitor: &'a dyn Monitor,
    /// The latest report, and when it was made.
    latest: Mutex<(Progress, Instant)>,
}

impl<'a> Stages<'a> {
    pub fn new(monitor: &'a dyn Monitor, total: usize) -> Self {
        let start = Progress {
            iteration: 0,
            limit: total,
            error: None,
        };
        let latest = Mutex::new((start, Instant::now()));
        Self { monitor, latest }
    }

    /// Drives a solver for up to `limit` steps. A half-trained model is no result, so cancelling
    /// is an error.
    pub fn run(&self, solver: &mut dyn Solver, limit: usize) -> Result<()> {
        let before = self.latest().0;
        let reach = |steps: usize| {
            let iteration = before.iteration + steps;
            let now = Progress {
                iteration,
                ..before
            };
            *self.latest.lock().unwrap_or_else(PoisonError::into_inner) = (now, Instant::now());
            now
        };
        let overall = |own: Progress| self.monitor.proceed(reach(own.iteration));
        let run = drive(solver, limit, &overall)?;
        reach(limit);
        (run.status != Status::Cancelled)
            .then_some(())
            .ok_or(Error::Cancelled)
    }

    fn latest(&self) -> (Progress, Instant) {
        *self.latest.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Monitor for Stages<'_> {
    fn proceed(&self, _: Progress) -> bool {
        let (progress, since) = self.latest();
        since.elapsed() < LONG_STEP || self.monitor.proceed(progress)
    }
}
