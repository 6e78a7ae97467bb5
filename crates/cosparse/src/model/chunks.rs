//! Work on many signals: shared between threads, watched, and in a fixed order.

use std::ops::{Range, RangeInclusive};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::linalg::parallel;
use crate::{Error, Monitor, Progress, Result};

/// The signals in a chunk: enough to repay its set-up, but so few that the threads end together.
const SIZES: RangeInclusive<usize> = 12..=384;
const FEWEST_CHUNKS: usize = 24;
/// The most multiply-adds between two looks at the monitor, unless one signal takes more.
const CHUNK_COST: usize = 1 << 30;

/// Reports progress, and fails if the monitor cancels.
pub(crate) fn proceed(monitor: &dyn Monitor, iteration: usize, limit: usize) -> Result<()> {
    let progress = Progress {
        iteration,
        limit,
        error: None,
    };
    monitor
        .proceed(progress)
        .then_some(())
        .ok_or(Error::Cancelled)
}

/// `work` on consecutive ranges of `count` signals, each of which costs up to `cost_each`.
pub(crate) fn map_chunks<W, R: Send>(
    count: usize,
    cost_each: usize,
    monitor: &dyn Monitor,
    workspace: impl Fn() -> W + Sync,
    work: impl Fn(&mut W, Range<usize>) -> R + Sync,
) -> Result<Vec<R>> {
    let even = (count / FEWEST_CHUNKS).next_multiple_of(*SIZES.start());
    let size = (CHUNK_COST / cost_each.max(1)).clamp(1, even.clamp(*SIZES.start(), *SIZES.end()));
    let mut results: Vec<Option<R>> = (0..count.div_ceil(size)).map(|_| None).collect();
    let cancelled = AtomicBool::new(false);
    let (cost, slots) = (count.saturating_mul(cost_each), results.iter_mut());
    parallel::for_each_with(cost, slots.enumerate(), workspace, |own, (chunk, slot)| {
        let start = chunk * size;
        if cancelled.load(Relaxed) || proceed(monitor, start, count).is_err() {
            return cancelled.store(true, Relaxed);
        }
        *slot = Some(work(own, start..count.min(start + size)));
    });
    let complete: Option<Vec<R>> = results.into_iter().collect();
    complete.ok_or(Error::Cancelled)
}
