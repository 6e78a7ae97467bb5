//! The problems that users pose. Each decoder picks its own solver.

pub mod analysis;
mod batch;
pub mod compressible;
mod input;
mod recovery;

pub use batch::batch;
pub use input::{Options, check_measurements};
pub use recovery::Recovery;
