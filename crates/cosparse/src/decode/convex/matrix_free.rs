//! Solves an l1 problem through an operator, with a first-order method. If that is slow and the
//! operator is small, its matrix is formed and solved as stored.

use super::report::{Standard, conclude};
use super::stored;
use crate::decode::{Options, Recovery};
use crate::linalg::MatMut;
use crate::linalg::vector::{add_scaled, norm};
use crate::operator::entries::write_matrix;
use crate::operator::{Dense, spectral_norm};
use crate::solver::Run;
use crate::solver::columns::{Repeated, Widened};
use crate::solver::l1::{Goal, PrimalDual, Problem, ProximalGradient};
use crate::{Error, Monitor, Operator, Result, Scalar, Status};

const MOST_STEPS: usize = 10_000;
/// The most entries of an operator that are ever formed.
const LARGEST_FORMED: usize = 1 << 24;

/// Solves for each goal in turn.
#[inline(never)]
pub(super) fn solve<T: Scalar>(
    a: &dyn Operator<T>,
    y: &[T],
    goals: &[Goal],
    options: &Options<T>,
) -> Result<Vec<Recovery<T>>> {
    let tol = options.tol.unwrap_or(Standard::MATRIX_FREE_TOL);
    let standard = Standard::new::<T>(options.tol, Standard::MATRIX_FREE_TOL);
    let size = &[spectral_norm(a)?];
    let (whole, terms) = (Repeated::new(a, y), options.terms(goals, a.cols()));
    let problem = &Problem::new(&whole, size, y, terms, T::PRECISION, tol)?;
    let entries = a.rows().saturating_mul(a.cols());
    let can_form = entries <= LARGEST_FORMED;
    // Forming the matrix and solving it costs a few products for each row, or very many of a fast
    // transform. Only those know a bound on their norm.
    let is_fast = can_form && a.norm_bound().is_some();
    let extra = if is_fast { entries / 200 } else { 0 };
    let limit = options.max_iter.unwrap_or(MOST_STEPS + extra);
    let patience = if can_form {
        100 + 2 * a.rows().min(a.cols()) + extra
    } else {
        limit
    };
    let mut recoveries: Vec<Recovery<T>> = Vec::with_capacity(goals.len());
    for (position, &user_goal) in goals.iter().enumerate() {
        let (goal, mut run) = (problem.scaled(user_goal), Run::idle(Status::Converged));
        let start = problem.start(recoveries.last().map_or(options.x0, |last| Some(&last.x)))?;
        let (point, method) = if problem.judge(goal, &start)?.error <= tol {
            (start, "none")
        } else if let Goal::Residual(epsilon) = goal {
            let mut solver = PrimalDual::new(problem, epsilon, start);
            run.resume(&mut solver, patience, limit, options.monitor)?;
            (solver.point, "primal-dual")
        } else {
            let mut solver = ProximalGradient::new(problem, goal, start);
            run.resume(&mut solver, patience, limit, options.monitor)?;
            (solver.point, "proximal gradient")
        };
        let mut recovery = conclude(problem, goal, point, method, run, standard)?;
        let is_open = matches!(
            recovery.status,
            Status::IterationLimit | Status::Stalled | Status::Infeasible
        );
        if can_form && is_open && recovery.iterations < limit {
            match formed(a, &problem.free, options.monitor) {
                Err(Error::Cancelled) => recovery.status = Status::Cancelled,
                matrix => {
                    let max_iter = options.max_iter.map(|limit| limit - recovery.iterations);
                    let options = Options {
                        max_iter,
                        ..*options
                    };
                    let mut rest = stored::solve(
                        &Widened::new(&matrix?)?,
                        y,
                        &goals[position..],
                        &options,
                        Standard::MATRIX_FREE_TOL,
                    )?;
                    for (found, goal) in rest.iter_mut().zip(&goals[position..]) {
                        // The entries carry the products' rounding, which a long dual point magnifies.
                        let dual = found.dual.as_deref().map_or(0.0, norm);
                        let doubt = dual * T::PRECISION * size[0] * norm(&found.x);
                        if matches!(goal, Goal::Residual(_))
                            && found.converged()
                            && doubt > 0.1 * found.objective
                        {
                            found.status = Status::Stalled;
                        }
                    }
                    rest[0].iterations += recovery.iterations;
                    recoveries.extend(rest);
                    break;
                }
            }
        }
        recoveries.push(recovery);
    }
    Ok(recoveries)
}

/// The operator's matrix, with zeros for those of the `free` columns that are mere rounding errors
/// of its products. One of those would fit `y` with an absurd coefficient.
fn formed<T: Scalar>(
    a: &dyn Operator<T>,
    free: &[usize],
    monitor: &dyn Monitor,
) -> Result<Dense<Vec<T>>> {
    let (rows, cols) = (a.rows(), a.cols());
    let mut entries = vec![T::zero(); rows * cols];
    // Each product fills a contiguous line.
    let (matrix, down, across) = match rows < cols {
        true => (
            MatMut::from_row_major_slice_mut(&mut entries, rows, cols),
            cols,
            1,
        ),
        false => (
            MatMut::from_column_major_slice_mut(&mut entries, rows, cols),
            1,
            rows,
        ),
    };
    write_matrix(a, 1.0, matrix, monitor)?;
    let rounding = 2.0 * T::PRECISION * norm(&entries);
    for &j in free.iter().filter(|&&j| j < cols) {
        let places = (0..rows).map(|i| i * down + j * across);
        let mut column: Vec<T> = places.clone().map(|at| entries[at]).collect();
        let size = norm(&column);
        if size == 0.0 || size > rounding {
            continue;
        }
        // A column that is truly so small is the same in another product; rounding errors are not.
        let mut probe = vec![T::zero(); cols];
        probe[j] = T::of(0.7);
        add_scaled(&mut column, T::of(-1.0 / 0.7), &a.image(&probe)?);
        if norm(&column) > 0.01 * size {
            places.for_each(|at| entries[at] = T::zero());
        }
    }
    match rows < cols {
        true => Dense::row_major::<T>(rows, cols, entries),
        false => Dense::column_major::<T>(rows, cols, entries),
    }
}
