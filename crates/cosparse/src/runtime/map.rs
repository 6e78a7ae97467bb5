//! The parallel loop that reports progress, and stops on an error or when it is cancelled.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use super::{Monitor, Progress, parallel};
use crate::{Error, Result};

/// `work(item, monitor)` for each item, in their order. `cost` is the whole loop's, roughly in
/// multiply-adds.
///
/// The outer monitor sees the number of items done, or the item's own progress if there is only
/// one. Once it cancels, so does every item's monitor, and the item decides what that means: most
/// begin with [`check`](super::check). An error cancels the items under way, and skips the rest.
pub fn try_map<I, R: Send>(
    cost: usize,
    items: I,
    monitor: &dyn Monitor,
    work: impl Fn(I::Item, &dyn Monitor) -> Result<R> + Sync,
) -> Result<Vec<R>>
where
    I: ExactSizeIterator + Send,
{
    let work = |(): &mut (), item, monitor: &dyn Monitor| work(item, monitor);
    try_map_with(cost, items, monitor, || (), work)
}

/// [`try_map`], with a workspace that each thread makes once.
pub fn try_map_with<I, W, R: Send>(
    cost: usize,
    items: I,
    monitor: &dyn Monitor,
    workspace: impl Fn() -> W + Sync,
    work: impl Fn(&mut W, I::Item, &dyn Monitor) -> Result<R> + Sync,
) -> Result<Vec<R>>
where
    I: ExactSizeIterator + Send,
{
    let count = items.len();
    let shared = Shared {
        monitor,
        count,
        done: AtomicUsize::new(0),
        cancelled: AtomicBool::new(false),
        failed: AtomicBool::new(false),
    };
    let inner = if count == 1 { monitor } else { &shared };
    let mut results: Vec<Result<R>> = (0..count).map(|_| Err(Error::Cancelled)).collect();
    let run = |own: &mut W, (item, result): (I::Item, &mut Result<R>)| {
        if !shared.failed.load(Relaxed) {
            *result = work(own, item, inner);
            shared.done.fetch_add(1, Relaxed);
            shared.failed.fetch_or(result.is_err(), Relaxed);
        }
    };
    let poll = || _ = shared.proceed(Progress::at(0, 1));
    parallel::for_each_polling(cost, items.zip(&mut results), workspace, run, &poll);
    // The items that an error cancelled must not hide it.
    let is_cause = |result: &Result<R>| !matches!(result, Ok(_) | Err(Error::Cancelled));
    if let Some(cause) = results.iter().position(is_cause) {
        results.swap(0, cause);
    }
    results.into_iter().collect()
}

/// The monitor of every item.
struct Shared<'a> {
    monitor: &'a dyn Monitor,
    count: usize,
    done: AtomicUsize,
    cancelled: AtomicBool,
    failed: AtomicBool,
}

impl Monitor for Shared<'_> {
    fn proceed(&self, _: Progress) -> bool {
        let is_stopped = || self.cancelled.load(Relaxed) || self.failed.load(Relaxed);
        let progress = Progress::at(self.done.load(Relaxed), self.count);
        if !is_stopped() && !self.monitor.proceed(progress) {
            self.cancelled.store(true, Relaxed);
        }
        !is_stopped()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::error::ensure;
    use crate::runtime::{Unwatched, check, checkpoint};

    #[test]
    fn results_keep_their_order() {
        let squares = try_map(usize::MAX, 0..500usize, &Unwatched, |i, _| Ok(i * i)).unwrap();
        assert!(squares.into_iter().eq((0..500).map(|i| i * i)));
    }

    #[test]
    fn cancelling_skips_the_rest() {
        let begun = AtomicUsize::new(0);
        let outcome = try_map(0, 0..100, &|at: Progress| at.iteration < 3, |_, monitor| {
            begun.fetch_add(1, Relaxed);
            check(monitor)
        });
        assert!(matches!(outcome, Err(Error::Cancelled)));
        assert_eq!(begun.into_inner(), 4);
    }

    #[test]
    fn an_item_may_outlive_a_cancellation_which_stays() {
        let only_at_two = |at: Progress| at.iteration != 2;
        let going = try_map(0, 0..4, &only_at_two, |_, inner| Ok(check(inner).is_ok()));
        assert_eq!(going.unwrap(), [true, true, false, false]);
    }

    #[test]
    fn an_error_is_not_hidden_by_what_it_cancels() {
        let outcome = try_map(usize::MAX, 0..8, &Unwatched, |i, monitor| {
            ensure!(i != 1, "the cause");
            std::thread::sleep(std::time::Duration::from_millis(20));
            check(monitor)
        });
        assert!(matches!(outcome, Err(Error::Invalid(_))));
    }

    #[test]
    fn a_lone_item_reports_its_own_progress() {
        let monitor = |at: Progress| (at.iteration, at.limit) == (5, 9);
        assert!(try_map(0, 0..1, &monitor, |_, inner| checkpoint(inner, 5, 9)).is_ok());
    }
}
