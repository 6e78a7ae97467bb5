//! A decoder as a value, so that a batch can name one for each of its problems.

use super::{Options, Recovery, convex, greedy};
use crate::solver::columns::Widened;
use crate::solver::l1::Goal;
use crate::{Result, Scalar};

/// A decoder with its parameter.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Decoder {
    /// [`bpdn`](super::bpdn) at this `epsilon`; basis pursuit if that is zero.
    Bpdn(f64),
    /// The [`lasso`](super::lasso) at this `lam`.
    Lasso(f64),
    /// [`lasso_constrained`](super::lasso_constrained) at this `radius`.
    LassoConstrained(f64),
    /// [`omp`](super::omp), which takes only the monitor from the options.
    Omp {
        /// The most columns.
        sparsity: Option<usize>,
        /// The residual norm that is small enough.
        epsilon: Option<f64>,
    },
}

impl Decoder {
    /// Solves one problem on an operator that has been checked and measured.
    #[inline(never)]
    pub(crate) fn solve<T: Scalar>(
        self,
        a: &Widened<T>,
        y: &[T],
        options: &Options<T>,
    ) -> Result<Recovery<T>> {
        let goal = match self {
            Self::Bpdn(epsilon) => Goal::Residual(epsilon),
            Self::Lasso(lam) => return Ok(convex::path(a, y, &[lam], options)?.remove(0)),
            Self::LassoConstrained(radius) => Goal::Radius(radius),
            Self::Omp { sparsity, epsilon } => {
                return greedy::solve(a, y, sparsity, epsilon, options.monitor);
            }
        };
        Ok(convex::decode(a, y, &[goal], options)?.remove(0))
    }
}
