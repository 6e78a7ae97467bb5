//! Algorithms, one a file, and the driver that runs them.

mod anderson;
pub(crate) mod bayes;
pub(crate) mod clicks;
pub(crate) mod columns;
mod driver;
pub(crate) mod greedy;
mod halpern;
pub(crate) mod harmonic;
pub(crate) mod janssen;
pub(crate) mod l1;
mod lookahead;
pub(crate) mod plug_and_play;
pub(crate) mod related;
pub(crate) mod richardson_lucy;
pub(crate) mod social;
pub(crate) mod splitting;
pub(crate) mod thin_plate;
mod units;

pub use driver::{Run, Solver, Status, Step, drive};
pub use units::Units;

/// Keeps the `count` columns with the largest scores, in any order.
fn keep_largest(scores: &mut Vec<(f64, usize)>, count: usize) {
    if scores.len() > count {
        scores.select_nth_unstable_by(count, |a, b| b.0.total_cmp(&a.0));
        scores.truncate(count);
    }
}
