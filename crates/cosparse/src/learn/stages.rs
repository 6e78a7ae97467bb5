//! Several solvers in turn, reported as one job.

use crate::model::chunks::proceed;
use crate::solver::{Solver, drive};
use crate::{Error, Monitor, Progress, Result, Status};

/// Counts the steps of a job whose total is known.
#[derive(Clone, Copy)]
pub(super) struct Stages<'a> {
    monitor: &'a dyn Monitor,
    done: usize,
    total: usize,
}

impl<'a> Stages<'a> {
    pub fn new(monitor: &'a dyn Monitor, total: usize) -> Self {
        let done = 0;
        Self {
            monitor,
            done,
            total,
        }
    }

    /// Drives a solver for up to `limit` steps. A half-trained model is no result, so cancelling
    /// is an error.
    pub fn run(&mut self, solver: &mut dyn Solver, limit: usize) -> Result<()> {
        let overall = |progress: Progress| {
            self.monitor.proceed(Progress {
                iteration: self.done + progress.iteration,
                limit: self.total,
                error: progress.error,
            })
        };
        let run = drive(solver, limit, &overall)?;
        self.done += limit;
        (run.status != Status::Cancelled)
            .then_some(())
            .ok_or(Error::Cancelled)
    }

    /// A monitor for work between the stages, which may be cancelled but does not count.
    pub fn between(&self) -> impl Monitor {
        self.within(0)
    }

    /// The same inside a step of the next stage, which can be long for a large model.
    pub fn within(&self, step: usize) -> impl Monitor {
        move |_| proceed(self.monitor, self.done + step, self.total).is_ok()
    }
}
