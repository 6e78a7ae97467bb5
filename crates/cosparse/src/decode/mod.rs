//! The problems that users pose. Each decoder picks its own solver.

pub mod analysis;
mod batch;
pub mod compressible;
mod convex;
mod decoder;
mod greedy;
mod input;
mod recovery;

pub use batch::{batch, check_result_count, decode_each};
pub use convex::{
    basis_pursuit, bpdn, lambda_max, lasso, lasso_constrained, lasso_path, path_penalties,
};
pub use decoder::Decoder;
pub(crate) use greedy::greedy_report;
pub use greedy::omp;
pub use input::{Options, check_measurements};
pub use recovery::Recovery;
