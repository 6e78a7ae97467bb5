//! Runs of consecutive samples of a signal.

use std::ops::Range;

/// The longest runs, within a range, whose places all pass.
pub fn runs(range: Range<usize>, passes: impl Fn(usize) -> bool) -> Vec<Range<usize>> {
    let mut runs: Vec<Range<usize>> = Vec::new();
    for at in range.filter(|&at| passes(at)) {
        match runs.last_mut() {
            Some(last) if last.end == at => last.end += 1,
            _ => runs.push(at..at + 1),
        }
    }
    runs
}

/// A range with a margin on both sides, within a signal of this length.
pub fn widened(range: &Range<usize>, margin: usize, len: usize) -> Range<usize> {
    range.start.saturating_sub(margin)..len.min(range.end + margin)
}
