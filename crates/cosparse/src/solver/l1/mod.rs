//! Algorithms for the convex l1 problems, and the certificate that they share.

mod active_set;
mod atom;
mod certificate;
mod coordinate;
mod primal_dual;
mod problem;
mod proximal;
mod schedule;
#[cfg(test)]
mod tests;
mod working_set;

pub(crate) use active_set::ActiveSet;
pub(crate) use atom::Start;
pub(crate) use coordinate::CoordinateDescent;
pub(crate) use primal_dual::PrimalDual;
pub(crate) use problem::{Goal, Point, Problem};
pub(crate) use proximal::ProximalGradient;
