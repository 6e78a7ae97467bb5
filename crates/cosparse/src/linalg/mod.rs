//! Scalars, SIMD kernels, matrix products, factorisations and conjugate gradients.

mod blend;
pub mod conjugate_gradients;
pub mod factor;
pub mod matrix;
mod qr;
pub mod random;
mod scalar;
pub mod simd;
pub mod toeplitz;
pub mod vector;

pub use blend::blend;
pub use faer::{Mat, MatMut, MatRef};
pub(crate) use qr::Qr;
pub use scalar::{Real, Scalar, c32, c64};
pub use simd::vectorized;
