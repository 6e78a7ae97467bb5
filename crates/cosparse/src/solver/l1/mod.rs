//! Algorithms for the convex l1 problems, and the certificate that they share.

mod active_set;
mod atom;
mod block;
mod block_descent;
mod block_set;
mod certificate;
mod column;
mod coordinate;
mod face;
mod primal_dual;
mod problem;
mod proximal;
mod schedule;
mod semismooth;
#[cfg(test)]
mod tests;
mod working_set;

pub(crate) use active_set::ActiveSet;
pub(crate) use atom::Start;
pub(crate) use block_descent::BlockDescent;
pub(crate) use coordinate::CoordinateDescent;
pub(crate) use primal_dual::PrimalDual;
pub(crate) use problem::{Goal, Point, Problem, Terms};
pub(crate) use proximal::ProximalGradient;
pub(crate) use semismooth::Semismooth;
