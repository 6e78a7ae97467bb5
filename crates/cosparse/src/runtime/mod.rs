//! Threads, progress and cancellation.

mod map;
mod monitor;
pub mod parallel;
mod stage;
mod stages;

pub use map::{try_map, try_map_with};
pub use monitor::{Monitor, Progress, Unwatched, check, checkpoint};
pub use stage::Stage;
pub use stages::Stages;
