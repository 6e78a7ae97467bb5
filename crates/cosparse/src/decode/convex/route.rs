//! Sends an l1 problem to the solvers for a stored matrix, or to those for any operator.

use super::report::Standard;
use super::{matrix_free, stored};
use crate::decode::{Options, Recovery};
use crate::solver::columns::{Columns, Widened};
use crate::solver::l1::Goal;
use crate::{Result, Scalar};

/// Solves for each goal in turn. The inputs have been checked.
#[inline(never)]
pub(super) fn solve<T: Scalar>(
    a: &Widened<T>,
    y: &[T],
    goals: &[Goal],
    options: &Options<T>,
) -> Result<Vec<Recovery<T>>> {
    match a.norms() {
        Some(_) => stored::solve(a, y, goals, options, Standard::STORED_TOL),
        None => matrix_free::solve(a.inner, y, goals, options),
    }
}
