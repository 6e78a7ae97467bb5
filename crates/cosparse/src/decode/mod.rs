//! The problems that users pose. Each decoder picks its own solver.

pub mod analysis;
mod batch;
pub mod compressible;
mod convex;
mod greedy;
mod input;
mod recovery;

pub use batch::batch;
pub use convex::{
    basis_pursuit, bpdn, lambda_max, lasso, lasso_constrained, lasso_path, path_penalties,
};
pub use greedy::omp;
pub use input::{Options, check_measurements};
pub use recovery::Recovery;
