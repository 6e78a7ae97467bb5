//! Moves entries about without changing them.

use crate::Scalar;
use crate::linalg::vector::{parts, parts_mut};
use crate::linalg::vectorized;

/// `out = x`.
///
/// On some processors `memcpy` is ten times slower when its arguments lie nearly a multiple of
/// 4096 bytes apart, as the lines of a power-of-two image do.
#[inline(never)]
pub fn copy<T: Scalar>(x: &[T], out: &mut [T]) {
    assert_eq!(x.len(), out.len());
    // Adding this changes no number, and keeps the compiler from calling `memcpy` after all.
    let nothing = std::hint::black_box(T::Part::of(-0.0));
    vectorized(
        #[inline(always)]
        move || {
            for (to, &from) in parts_mut(out).iter_mut().zip(parts(x)) {
                *to = from + nothing;
            }
        },
    );
}

/// Puts the even entries in the first half of `phases`, and the odd ones in the second.
#[inline(never)]
pub fn deinterleave<T: Scalar>(line: &[T], phases: &mut [T]) {
    let (even, odd) = phases.split_at_mut(line.len() / 2);
    vectorized(
        #[inline(always)]
        || {
            for ((pair, even), odd) in line.as_chunks().0.iter().zip(even).zip(odd) {
                [*even, *odd] = *pair;
            }
        },
    );
}

/// Undoes [`deinterleave`].
#[inline(never)]
pub fn interleave<T: Scalar>(even: &[T], odd: &[T], line: &mut [T]) {
    vectorized(
        #[inline(always)]
        || {
            for ((pair, &even), &odd) in line.as_chunks_mut().0.iter_mut().zip(even).zip(odd) {
                *pair = [even, odd];
            }
        },
    );
}
