//! The progress of a training, whose steps are counted beforehand and may be long.

use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use crate::runtime::Stage;
use crate::solver::{Solver, drive};
use crate::{Error, Monitor, Progress, Result, Status};

/// A step that has taken this long lets the monitor cancel it midway.
const LONG_STEP: Duration = Duration::from_millis(20);

/// Counts the steps of a job whose total is known.
///
/// It is also the monitor of the work inside and between the steps, which does not count.
pub(super) struct Timeline<'a> {
    monitor: &'a dyn Monitor,
    /// The latest report, and when it was made.
    latest: Mutex<(Progress, Instant)>,
}

impl<'a> Timeline<'a> {
    pub fn new(monitor: &'a dyn Monitor, total: usize) -> Self {
        let latest = Mutex::new((Progress::at(0, total), Instant::now()));
        Self { monitor, latest }
    }

    /// Drives a solver for up to `limit` steps. A half-trained model is no result, so cancelling
    /// is an error.
    pub fn run(&self, solver: &mut dyn Solver, limit: usize) -> Result<()> {
        let Progress {
            iteration: done,
            limit: total,
            ..
        } = self.latest().0;
        let note = |at: Progress| {
            let now = Progress::at(at.iteration, total);
            *self.latest.lock().unwrap_or_else(PoisonError::into_inner) = (now, Instant::now());
            now
        };
        let noting = |at| self.monitor.proceed(note(at));
        let run = drive(
            solver,
            limit,
            &Stage::new(&noting, done..done + limit, total),
        )?;
        note(Progress::at(done + limit, total));
        (run.status != Status::Cancelled)
            .then_some(())
            .ok_or(Error::Cancelled)
    }

    fn latest(&self) -> (Progress, Instant) {
        *self.latest.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Monitor for Timeline<'_> {
    fn proceed(&self, _: Progress) -> bool {
        let (progress, since) = self.latest();
        since.elapsed() < LONG_STEP || self.monitor.proceed(progress)
    }
}
