//! How a job reports its progress, and learns that it is cancelled.

use std::fmt;

use crate::{Error, Result};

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

impl Progress {
    /// `iteration` steps of `limit`, with no known error.
    pub fn at(iteration: usize, limit: usize) -> Self {
        Self {
            iteration,
            limit,
            error: None,
        }
    }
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

/// So that options which hold a monitor can derive `Debug`.
impl fmt::Debug for dyn Monitor + '_ {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Monitor")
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

/// Reports `iteration` steps of `limit`, and fails if the monitor cancels.
pub fn checkpoint(monitor: &dyn Monitor, iteration: usize, limit: usize) -> Result<()> {
    match monitor.proceed(Progress::at(iteration, limit)) {
        true => Ok(()),
        false => Err(Error::Cancelled),
    }
}

/// Fails if the monitor cancels. For work with no steps of its own, which reports the start of its
/// [`Stage`](super::Stage).
pub fn check(monitor: &dyn Monitor) -> Result<()> {
    checkpoint(monitor, 0, 1)
}
