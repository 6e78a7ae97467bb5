//! Work on many signals: shared between threads, watched, and in a fixed order.

use std::ops::{Range, RangeInclusive};

use crate::runtime::{Stage, check, try_map_with};
use crate::{Monitor, Result};

/// The signals in a chunk: enough to repay its set-up, but so few that the threads end together.
const SIZES: RangeInclusive<usize> = 12..=384;
const FEWEST_CHUNKS: usize = 24;
/// The most multiply-adds between two looks at the monitor, unless one signal takes more.
const CHUNK_COST: usize = 1 << 30;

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
    let chunks = (0..count).step_by(size);
    let in_signals = Stage::new(monitor, 0..count, count);
    let cost = count.saturating_mul(cost_each);
    try_map_with(cost, chunks, &in_signals, workspace, |own, start, inner| {
        check(inner).map(|()| work(own, start..count.min(start + size)))
    })
}
