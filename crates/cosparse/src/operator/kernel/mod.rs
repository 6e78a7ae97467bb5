//! What the transforms are made of.

pub mod copy;
pub mod fft;
pub mod filter;
pub mod grid;
pub mod lines;
mod scratch;

pub use scratch::Scratch;

/// Which of an operator's two maps to run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Forward,
    Adjoint,
}

/// The real numbers in one scalar.
pub const fn reals_in<T: crate::Scalar>() -> usize {
    size_of::<T>() / size_of::<T::Part>()
}
