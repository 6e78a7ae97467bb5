//! Splitting methods for `min fit(x) + penalty(Ω x)`.

mod chain;
mod denoising;
mod fit;
mod goal;
mod metric;
mod primal_dual;
#[cfg(test)]
mod tests;

pub use chain::denoise_chain;
pub use denoising::{Denoising, PLAIN_STEPS};
pub use fit::{DataTerm, Diagonalised, Misfit};
pub use goal::{FLOOR_WEIGHT, Goal};
pub use metric::{EigenTransform, Metric};
pub use primal_dual::PrimalDual;
