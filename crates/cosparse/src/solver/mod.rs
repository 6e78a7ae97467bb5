//! Algorithms, one a file, and the driver that runs them.

pub(crate) mod bayes;
pub(crate) mod columns;
mod driver;
pub(crate) mod greedy;
pub(crate) mod l1;
pub(crate) mod splitting;

pub use driver::{Monitor, Progress, Run, Solver, Status, Step, Unwatched, drive};
