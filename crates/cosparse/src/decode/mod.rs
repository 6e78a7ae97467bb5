//! The problems that users pose. Each decoder picks its own solver.

pub mod analysis;
pub(crate) mod batch;
pub mod compressible;
mod convex;
pub(crate) mod decoder;
mod greedy;
mod input;
mod recovery;

pub use convex::{
    basis_pursuit, bpdn, lambda_max, lasso, lasso_constrained, lasso_path, path_penalties,
};
pub(crate) use greedy::greedy_report;
pub use greedy::omp;
pub use input::Options;
pub(crate) use input::check_measurements;
pub use recovery::Recovery;
