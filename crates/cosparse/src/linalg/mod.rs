//! Scalars, SIMD kernels, matrix products and threads.

pub mod factor;
pub mod matrix;
pub mod parallel;
mod qr;
pub mod random;
mod scalar;
pub mod vector;

pub use faer::{Mat, MatMut, MatRef};
pub(crate) use qr::Qr;
pub use scalar::{Real, Scalar, c32, c64};

/// Runs `work` compiled for the widest SIMD that this processor has.
///
/// Only inlined code gains, so mark the closure and what it calls `#[inline(always)]`.
#[inline(always)]
pub fn vectorized<R>(work: impl FnOnce() -> R) -> R {
    pulp::Arch::new().dispatch(work)
}
