//! The one loop that owns limits, cancellation and progress.

use std::fmt;

use crate::Result;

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

/// How far a job has come.
#[derive(Clone, Copy, Debug)]
pub struct Progress {
    /// Steps done so far: iterations, or the problems of a batch.
    pub iteration: usize,
    /// The most steps that there will be.
    pub limit: usize,
    /// What the job drives toward zero, such as the duality gap, where it is known.
    pub error: Option<f64>,
}

/// Watches a job, and may cancel it. Any `Fn(Progress) -> bool` is one.
pub trait Monitor: Sync {
    /// Called before each step, from any thread, so keep it cheap. `false` cancels the job.
    fn proceed(&self, progress: Progress) -> bool;
}

impl<F: Fn(Progress) -> bool + Sync> Monitor for F {
    fn proceed(&self, progress: Progress) -> bool {
        self(progress)
    }
}

/// The monitor that never cancels.
#[derive(Clone, Copy, Debug, Default)]
pub struct Unwatched;

impl Monitor for Unwatched {
    fn proceed(&self, _: Progress) -> bool {
        true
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
