//! One goal's iteration limit, shared by the algorithms that take turns on it.

use crate::solver::{Run, Solver, drive};
use crate::{Monitor, Progress, Result, Status};

pub(super) struct Budget<'a> {
    limit: usize,
    pub run: Run,
    monitor: &'a dyn Monitor,
}

impl<'a> Budget<'a> {
    pub fn new(limit: usize, monitor: &'a dyn Monitor) -> Self {
        let (status, iterations) = (Status::Converged, 0);
        let run = Run { status, iterations };
        Self {
            limit,
            run,
            monitor,
        }
    }

    /// Runs a stage for at most `steps`.
    pub fn spend(&mut self, solver: &mut dyn Solver, steps: usize) -> Result<Status> {
        let (done, limit) = (self.run.iterations, self.limit);
        let monitor = |stage: Progress| {
            self.monitor.proceed(Progress {
                iteration: done + stage.iteration,
                limit,
                ..stage
            })
        };
        let stage = drive(solver, steps.min(limit - done), &monitor)?;
        self.run = Run {
            iterations: done + stage.iterations,
            ..stage
        };
        Ok(stage.status)
    }
}
