//! Linear maps: how a signal is measured, and the bases in which it is compressible.

mod dense;
mod interface;

pub use dense::Dense;
pub use interface::{Operator, SparseColumns};
