//! Recover signals and images from too few, noisy or incomplete measurements, `y = A x + noise`.

mod error;
pub mod linalg;

pub mod operator;

pub mod prior;

pub mod solver;

pub mod decode;

pub mod model;

pub mod learn;

pub mod restore;

pub mod recover;

pub use decode::Recovery;
pub use error::{Error, Result};
pub use linalg::{Real, Scalar, c32, c64};
pub use operator::Operator;
pub use solver::{Monitor, Progress, Status};
