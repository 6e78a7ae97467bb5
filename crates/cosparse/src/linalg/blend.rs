//! Linear combinations of long vectors, in one pass on every thread.

use super::vector::{parts, parts_mut};
use super::{Scalar, vectorized};
use crate::runtime::parallel;

/// Real numbers in one thread's share.
const SHARE: usize = 1 << 13;

/// `out = keep · out + Σ factor · term`.
#[inline(never)]
pub fn blend<T: Scalar, const K: usize>(out: &mut [T], keep: f64, terms: [(f64, &[T]); K]) {
    blend_reals(
        parts_mut(out),
        keep,
        terms.map(|(factor, term)| (factor, parts(term))),
    );
}

fn blend_reals<R: Scalar, const K: usize>(out: &mut [R], keep: f64, terms: [(f64, &[R]); K]) {
    let (cost, shares) = ((2 + K) * out.len(), out.chunks_mut(SHARE).enumerate());
    parallel::for_each(cost, shares, |(index, share)| {
        let (keep, factors) = (R::of(keep), terms.map(|(factor, _)| R::of(factor)));
        vectorized(
            #[inline(always)]
            move || {
                let terms = terms.map(|(_, term)| &term[index * SHARE..][..share.len()]);
                for (i, value) in share.iter_mut().enumerate() {
                    *value = (0..K).fold(keep * *value, |sum, k| sum + factors[k] * terms[k][i]);
                }
            },
        );
    });
}
