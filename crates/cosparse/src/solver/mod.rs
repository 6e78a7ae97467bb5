//! Algorithms, one a file, and the driver that runs them.

pub(crate) mod bayes;
mod driver;
pub(crate) mod splitting;

pub use driver::{Monitor, Progress, Run, Solver, Status, Step, Unwatched, drive};
