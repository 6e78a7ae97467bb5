//! Long jobs: run without the GIL, report progress, and notice Ctrl-C.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock, PoisonError};
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

use cosparse::{Monitor, Progress};
use pyo3::prelude::*;

use crate::convert::raise;

/// How often to take the GIL to look for a signal.
const SIGNAL_INTERVAL: Duration = Duration::from_millis(50);

/// Runs `job` with the GIL released.
///
/// `callback(iteration, limit, error)` returns whether to go on. An exception from it, or from a
/// signal handler, cancels the job and is raised.
pub fn watched<R: Send>(
    py: Python<'_>,
    callback: Option<Py<PyAny>>,
    job: impl FnOnce(&dyn Monitor) -> cosparse::Result<R> + Send,
) -> PyResult<R> {
    let watcher = Watcher {
        callback,
        caller: thread::current().id(),
        last_look: Mutex::new(Instant::now()),
        cancelled: AtomicBool::new(false),
        exception: OnceLock::new(),
    };
    let result = py.detach(|| job(&watcher));
    match watcher.exception.into_inner() {
        Some(exception) => Err(exception),
        None => result.map_err(raise),
    }
}

struct Watcher {
    callback: Option<Py<PyAny>>,
    caller: ThreadId,
    last_look: Mutex<Instant>,
    cancelled: AtomicBool,
    exception: OnceLock<PyErr>,
}

impl Watcher {
    fn is_due(&self) -> bool {
        let mut last = self
            .last_look
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        let due = self.callback.is_some() || last.elapsed() >= SIGNAL_INTERVAL;
        if due {
            *last = Instant::now();
        }
        due
    }

    fn ask(&self, py: Python<'_>, progress: Progress) -> PyResult<bool> {
        py.check_signals()?;
        let Some(callback) = &self.callback else {
            return Ok(true);
        };
        let arguments = (progress.iteration, progress.limit, progress.error);
        callback.call1(py, arguments)?.is_truthy(py)
    }
}

impl Monitor for Watcher {
    fn proceed(&self, progress: Progress) -> bool {
        // Python delivers signals to one thread only; the workers learn of them from the flag.
        if !self.cancelled.load(Relaxed) && thread::current().id() == self.caller && self.is_due() {
            let go_on = Python::attach(|py| self.ask(py, progress)).unwrap_or_else(|exception| {
                _ = self.exception.set(exception);
                false
            });
            self.cancelled.store(!go_on, Relaxed);
        }
        !self.cancelled.load(Relaxed)
    }
}
