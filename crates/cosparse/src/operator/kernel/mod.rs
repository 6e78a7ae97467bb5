//! What the transforms are made of.

pub mod copy;
pub mod fft;
pub mod filter;
pub mod grid;
pub mod half_spectrum;
pub mod lines;
pub mod real_fft;
mod scratch;

use std::sync::OnceLock;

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

/// What `place` holds, made first if need be. It waits for no other thread to finish making it,
/// since in a forked child that thread is gone.
pub fn made_once<T>(place: &OnceLock<T>, make: impl FnOnce() -> T) -> &T {
    place.get().unwrap_or_else(|| {
        let made = make();
        place.get_or_init(|| made)
    })
}
