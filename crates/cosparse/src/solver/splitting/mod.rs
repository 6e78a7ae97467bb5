//! Splitting methods for `min fit(x) + penalty(Ω x)`.

mod chain;
mod denoising;
mod fit;
mod goal;
mod metric;
mod primal_dual;

pub use chain::denoise_chain;
pub use denoising::{Denoising, PLAIN_STEPS};
pub use fit::{Diagonal, Fit, Misfit};
pub use goal::{FLOOR_WEIGHT, Goal};
pub use metric::{EigenTransform, Metric};
pub use primal_dual::PrimalDual;

use crate::Scalar;
use crate::linalg::vector::{parts, parts_mut};
use crate::linalg::vectorized;
use crate::operator::kernel::grid::for_each_share;

/// `out = keep · out + Σ factor · term`, on every thread.
#[inline(never)]
pub fn blend<T: Scalar, const K: usize>(out: &mut [T], keep: f64, terms: [(f64, &[T]); K]) {
    blend_reals(
        parts_mut(out),
        keep,
        terms.map(|(factor, term)| (factor, parts(term))),
    );
}

fn blend_reals<R: Scalar, const K: usize>(out: &mut [R], keep: f64, terms: [(f64, &[R]); K]) {
    for_each_share(out, 2 + K, &|start, share| {
        let (keep, factors) = (R::of(keep), terms.map(|(factor, _)| R::of(factor)));
        vectorized(
            #[inline(always)]
            move || {
                let terms = terms.map(|(_, term)| &term[start..][..share.len()]);
                for (i, value) in share.iter_mut().enumerate() {
                    *value = (0..K).fold(keep * *value, |sum, k| sum + factors[k] * terms[k][i]);
                }
            },
        );
    });
}
