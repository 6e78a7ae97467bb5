//! A real signal seen through a complex operator, as a real problem with twice the rows.

use super::report::convert;
use super::route;
use crate::decode::{Options, Recovery};
use crate::linalg::vector::{cast, converted, parts};
use crate::operator::real_part;
use crate::solver::columns::Widened;
use crate::solver::l1::Goal;
use crate::{Operator, Result, Scalar};

/// Solves for a real `x`, and returns it in the operator's complex type.
pub(super) fn solve<T: Scalar>(
    a: &dyn Operator<T>,
    y: &[T],
    goals: &[Goal],
    options: &Options<T>,
) -> Result<Vec<Recovery<T>>> {
    let real = real_part(a)?;
    let x0 = options.x0.map(cast::<T, T::Real>);
    let recoveries = route::solve(
        &Widened::new(&*real)?,
        parts(y),
        goals,
        &options.with_guess(x0.as_deref()),
    )?;
    let join = |dual: Vec<T::Real>| bytemuck::cast_slice(&dual).to_vec();
    Ok(recoveries
        .into_iter()
        .map(|real| convert(real, converted, join))
        .collect())
}
