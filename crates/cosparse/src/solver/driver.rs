//! The one loop that owns limits, cancellation and progress.

use std::fmt;

use crate::runtime::Stage;
use crate::{Monitor, Progress, Result};

/// Why a solve stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    /// The result meets the tolerance.
    Converged,
    /// The iteration limit came first.
    IterationLimit,
    /// Rounding errors prevent further progress.
    Stalled,
    /// No signal satisfies the constraints.
    Infeasible,
    /// The monitor asked to stop.
    Cancelled,
}

impl Status {
    /// The name in snake case, as Python and the command line show it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Converged => "converged",
            Self::IterationLimit => "iteration_limit",
            Self::Stalled => "stalled",
            Self::Infeasible => "infeasible",
            Self::Cancelled => "cancelled",
        }
    }
}

impl fmt::Display for Status {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.name())
    }
}

/// What one step found.
#[derive(Clone, Copy, Debug)]
pub enum Step {
    /// There is more to do; holds [`Progress::error`].
    Continue(Option<f64>),
    /// There is no more to do.
    Stop(Status),
}

/// The state of an iterative algorithm.
pub trait Solver {
    /// Advances by one iteration, which should take well under a second.
    fn step(&mut self) -> Result<Step>;
}

/// How a run ended.
#[derive(Clone, Copy, Debug)]
pub struct Run {
    /// Why it stopped.
    pub status: Status,
    /// The steps taken.
    pub iterations: usize,
}

impl Run {
    /// A run that has taken no step.
    pub fn idle(status: Status) -> Self {
        Self {
            status,
            iterations: 0,
        }
    }

    /// Goes on with this solver for up to `steps`, of a `limit` that all who take turns share.
    pub fn resume(
        &mut self,
        solver: &mut dyn Solver,
        steps: usize,
        limit: usize,
        monitor: &dyn Monitor,
    ) -> Result<Status> {
        let done = self.iterations;
        let steps = steps.min(limit - done);
        let stage = Stage::new(monitor, done..done + steps, limit);
        *self = drive(solver, steps, &stage)?;
        self.iterations += done;
        Ok(self.status)
    }
}

/// Steps a solver until it stops, has taken `limit` steps, or is cancelled.
pub fn drive(solver: &mut dyn Solver, limit: usize, monitor: &dyn Monitor) -> Result<Run> {
    let (mut iterations, mut error) = (0, None);
    let status = loop {
        if iterations == limit {
            break Status::IterationLimit;
        }
        let progress = Progress {
            iteration: iterations,
            limit,
            error,
        };
        if !monitor.proceed(progress) {
            break Status::Cancelled;
        }
        iterations += 1;
        match solver.step()? {
            Step::Continue(latest) => error = latest.or(error),
            Step::Stop(status) => break status,
        }
    };
    Ok(Run { status, iterations })
}
