//! The orthonormal Walsh-Hadamard transform, by butterflies.

use super::Operator;
use super::interface::built_in;
use super::kernel::grid::{SHARE, checked_size, for_each_share};
use crate::error::ensure;
use crate::linalg::vectorized;
use crate::runtime::parallel;
use crate::{Result, Scalar};

/// Sylvester's Hadamard matrix, divided by `√n`. It is its own inverse.
///
/// ```
/// use cosparse::{Operator, operator::Hadamard};
///
/// let mut y = [0.0; 4];
/// Hadamard::new(4)?.apply(&[0.0, 2.0, 0.0, 0.0], &mut y)?;
/// assert_eq!(y, [1.0, -1.0, 1.0, -1.0]);
/// # Ok::<(), cosparse::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Hadamard {
    shape: [usize; 1],
}

impl Hadamard {
    /// The transform of `n` entries, a power of two.
    pub fn new(n: usize) -> Result<Self> {
        checked_size("the signal", &[n])?;
        ensure!(
            n.is_power_of_two(),
            "the Hadamard transform needs a power of two, but n is {n}"
        );
        Ok(Self { shape: [n] })
    }
}

impl<T: Scalar> Operator<T> for Hadamard {
    built_in!(unitary shape);

    fn apply(&self, x: &[T], out: &mut [T]) -> Result<()> {
        let scale = T::Part::of((x.len() as f64).sqrt().recip());
        for_each_share(out, 12, &|start, share| {
            for (value, x) in share.iter_mut().zip(&x[start..]) {
                *value = x.scaled(scale);
            }
            transform_in_cache(share);
        });
        for span in (SHARE.ilog2()..x.len().ilog2()).map(|stage| 1 << stage) {
            for block in out.chunks_exact_mut(2 * span) {
                let (first, second) = block.split_at_mut(span);
                let shares = first.chunks_mut(SHARE).zip(second.chunks_mut(SHARE));
                parallel::for_each(4 * span, shares, |(a, b)| {
                    vectorized(
                        #[inline(always)]
                        || butterflies(a, b),
                    )
                });
            }
        }
        Ok(())
    }

    fn adjoint(&self, y: &[T], out: &mut [T]) -> Result<()> {
        self.apply(y, out)
    }
}

fn transform_in_cache<T: Scalar>(values: &mut [T]) {
    vectorized(
        #[inline(always)]
        || {
            // Constant spans let the compiler unroll the stages that are narrower than a register.
            let (groups, short) = values.as_chunks_mut::<16>();
            let first_stage = if short.is_empty() { 4 } else { 0 };
            for group in groups {
                stage(group, 1);
                stage(group, 2);
                stage(group, 4);
                stage(group, 8);
            }
            for level in first_stage..values.len().ilog2() {
                stage(values, 1 << level);
            }
        },
    );
}

#[inline(always)]
fn stage<T: Scalar>(values: &mut [T], span: usize) {
    for block in values.chunks_exact_mut(2 * span) {
        let (first, second) = block.split_at_mut(span);
        butterflies(first, second);
    }
}

#[inline(always)]
fn butterflies<T: Scalar>(first: &mut [T], second: &mut [T]) {
    for (a, b) in first.iter_mut().zip(second) {
        (*a, *b) = (*a + *b, *a - *b);
    }
}
