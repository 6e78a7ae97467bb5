//! Many independent problems, spread over the threads.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use crate::error::ensure;
use crate::linalg::parallel;
use crate::linalg::vector::norm;
use crate::solver::Run;
use crate::{Monitor, Operator, Progress, Recovery, Result, Scalar, Status};

/// Runs `solve(index, monitor)` for each of `count` problems, such as many right-hand sides.
///
/// The outer monitor sees the number of problems done, or the iterations if there is only one
/// problem. An error cancels the others.
pub fn map<R: Send>(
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

/// Runs any `decoder(y, index, monitor)` on the right-hand sides in `y`, which lie one after the other.
///
/// The monitor sees the number of problems done, or the iterations if there is only one problem.
/// Once it is cancelled, the problems that have not begun are reported without being prepared.
pub fn each<T: Scalar>(
    a: &dyn Operator<T>,
    y: &[T],
    monitor: &dyn Monitor,
    decoder: impl Fn(&[T], usize, &dyn Monitor) -> Result<Recovery<T>> + Sync,
) -> Result<Vec<Recovery<T>>> {
    let sides: Vec<&[T]> = y.chunks(a.rows().max(1)).collect();
    ensure!(!sides.is_empty(), "y is empty");
    check_result_count(a, sides.len())?;
    map(sides.len(), monitor, |index, monitor| {
        let skipped = (sides.len() > 1).then(|| unless_proceeding(a, sides[index], monitor));
        skipped
            .flatten()
            .map_or_else(|| decoder(sides[index], index, monitor), Ok)
    })
}

/// Refuses more solutions of one operator, in a batch or a path, than hold 2³¹ values.
pub fn check_result_count<T: Scalar>(a: &dyn Operator<T>, count: usize) -> Result<()> {
    let each = a.cols().saturating_add(a.rows()).saturating_add(64);
    ensure!(
        count <= ((1 << 31) / each).max(1),
        "{count} solutions would hold more than 2^31 values: ask for fewer at once"
    );
    Ok(())
}

/// The report for a problem of a cancelled batch, which must not pay for its preparation.
pub(super) fn unless_proceeding<T: Scalar>(
    a: &dyn Operator<T>,
    y: &[T],
    monitor: &dyn Monitor,
) -> Option<Recovery<T>> {
    let (status, iterations) = (Status::Cancelled, 0);
    let run = Run { status, iterations };
    let progress = Progress {
        iteration: 0,
        limit: 1,
        error: None,
    };
    (!monitor.proceed(progress))
        .then(|| Recovery::new(vec![T::zero(); a.cols()], "none", run, f64::NAN, norm(y)))
}
