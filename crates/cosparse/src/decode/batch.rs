//! Many independent problems, spread over the threads.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use crate::linalg::parallel;
use crate::{Monitor, Progress, Result};

/// Runs `solve(index, monitor)` for each of `count` problems, such as many right-hand sides.
///
/// The outer monitor sees the number of problems done, or the iterations if there is only one
/// problem. An error cancels the others.
pub fn batch<R: Send>(
    count: usize,
    monitor: &dyn Monitor,
    solve: impl Fn(usize, &dyn Monitor) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    if count == 1 {
        return Ok(vec![solve(0, monitor)?]);
    }
    let (done, stopped) = (AtomicUsize::new(0), AtomicBool::new(false));
    let proceed = || {
        let progress = Progress {
            iteration: done.load(Relaxed),
            limit: count,
            error: None,
        };
        if !stopped.load(Relaxed) && !monitor.proceed(progress) {
            stopped.store(true, Relaxed);
        }
        !stopped.load(Relaxed)
    };
    let solve_one = |index| {
        let result = solve(index, &|_| proceed());
        done.fetch_add(1, Relaxed);
        stopped.fetch_or(result.is_err(), Relaxed);
        result
    };
    let results = parallel::map_while_polling(usize::MAX, count, solve_one, &|| _ = proceed());
    results.into_iter().collect()
}
