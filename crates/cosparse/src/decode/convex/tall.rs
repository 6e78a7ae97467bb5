//! Solves a problem with many more rows than columns on a small one that has the same solution.
//!
//! With `RᴴR` the Gram matrix of some columns, their fit to `y` is that of `R` to `R⁻ᴴAᴴy`, plus a
//! constant. The columns are those that have violated optimality so far. Forming the Gram matrix
//! squares the condition number, so a result counts only once it is certified on `A` itself.

use super::report::Standard;
use crate::decode::{Options, Recovery};
use crate::linalg::MatMut;
use crate::linalg::factor::{cholesky, solve_lower};
use crate::linalg::vector::norm;
use crate::operator::Dense;
use crate::runtime::try_map;
use crate::solver::columns::{Columns, Widened};
use crate::solver::l1::{Goal, Point, Problem};
use crate::{Monitor, Result, Scalar};

/// The fewest columns that join at once.
const FEWEST: usize = 40;
/// The Gram matrix of more columns costs more than the sweeps that solve for one penalty: it takes a
/// product for each pair, and they take a few dozen for each column.
const MOST_VIOLATORS: usize = 160;
/// With at least so many columns, a path is solved in stretches of so many penalties.
const FEWEST_STRETCHED: usize = 128;
const STRETCH: usize = 20;

/// Solves the small problem, as any other on a stored matrix.
type SolveSmall<W> =
    fn(&dyn Columns<W>, &[W], &[Goal], &Options<W>, Standard) -> Result<Vec<Recovery<W>>>;

/// Whether the small problem is worth forming.
pub(super) fn suits<W: Scalar>(
    problem: &Problem<W>,
    a: &dyn Columns<W>,
    goals: &[Goal],
    start: &Point<W>,
) -> bool {
    // An exact fit leaves no residual to serve as the dual point.
    let has_residual = !matches!(goals, [Goal::Residual(0.0)]);
    let is_tall = a.rows() >= 3 * a.cols() && a.rows() * a.cols() >= 50_000;
    let are_few = || match goals {
        [Goal::Penalty(lam)] => {
            let mut violators = Vec::new();
            problem.add_violators(&mut violators, start, *lam, MOST_VIOLATORS + 1);
            violators.len() <= MOST_VIOLATORS
        }
        _ => true,
    };
    is_tall && has_residual && a.sparse_column(0).is_none() && are_few()
}

/// Evaluated points for the goals, each with the steps that it took. They may fall short, or lack.
pub(super) fn solve<W: Scalar<Part = f64, Wide = W>>(
    problem: &Problem<W>,
    a: &dyn Columns<W>,
    goals: &[Goal],
    start: &Point<W>,
    solve_small: SolveSmall<W>,
    monitor: &dyn Monitor,
) -> Result<Vec<(Point<W>, usize)>> {
    // So many columns cost as much in the Gram matrix as the passes of one more round would.
    let is_cached = a.rows() * a.cols() < 1 << 20;
    let fewest = match goals {
        // A penalty tells at once which columns violate optimality.
        [Goal::Penalty(_)] if a.cols() <= 3 * FEWEST => a.cols(),
        _ => (a.cols().isqrt() * if is_cached { 3 } else { 4 }).max(FEWEST),
    };
    let (mut chosen, mut found) = (Vec::new(), Vec::<(Point<W>, usize)>::new());
    loop {
        let (last, known) = (found.last().map_or(start, |last| &last.0), chosen.len());
        let threshold = match goals {
            [Goal::Penalty(lam)] => *lam,
            _ => problem.threshold_on(&chosen, last),
        };
        // A path will need nearly all columns, and its points are dear to evaluate twice.
        let room = if goals.len() > 1 {
            a.cols()
        } else {
            known.max(fewest)
        };
        let share = if goals.len() > 1 {
            f64::NEG_INFINITY
        } else {
            0.9 * threshold
        };
        problem.add_violators(&mut chosen, last, share, room);
        if chosen.len() == known {
            return Ok(found);
        }
        let Some((signals, steps)) = solve_on(problem, a, &chosen, goals, solve_small, monitor)?
        else {
            return Ok(found);
        };
        found = problem
            .evaluate_all(a, signals)
            .into_iter()
            .zip(steps)
            .collect();
        if goals.len() > 1 || problem.judge(goals[0], &found[0].0)?.error <= problem.tol {
            return Ok(found);
        }
    }
}

type Solutions<W> = (Vec<Vec<W>>, Vec<usize>);

/// The solutions that use only the chosen columns, unless these are dependent.
fn solve_on<W: Scalar<Part = f64, Wide = W>>(
    problem: &Problem<W>,
    a: &dyn Columns<W>,
    chosen: &[usize],
    goals: &[Goal],
    solve_small: SolveSmall<W>,
    monitor: &dyn Monitor,
) -> Result<Option<Solutions<W>>> {
    let count = chosen.len();
    let Some(mut gram) = a.unit_gram(chosen, &problem.y, monitor) else {
        return Ok(None);
    };
    let mut y: Vec<W> = (0..count).map(|j| gram[(count, j)].conjugate()).collect();
    let mut lower = gram.submatrix_mut(0, 0, count, count);
    if !cholesky(lower.as_mut()) || (0..count).any(|j| lower[(j, j)].real() < 1e-4) {
        return Ok(None);
    }
    solve_lower(
        lower.as_ref(),
        MatMut::from_column_major_slice_mut(&mut y, count, 1),
    );
    y.push(W::of(
        (problem.y_norm.powi(2) - norm(&y).powi(2)).max(0.0).sqrt(),
    ));
    let mut entries = vec![W::zero(); (count + 1) * count];
    for (j, column) in entries.chunks_mut(count + 1).enumerate() {
        (0..=j).for_each(|i| column[i] = lower[(j, i)].conjugate());
    }
    let small = Dense::column_major::<W>(count + 1, count, entries)?;
    let weights: Vec<f64> = chosen.iter().map(|&j| problem.unit_weight(j)).collect();
    let options = Options {
        weights: Some(&weights),
        nonnegative: problem.penalty.nonnegative,
        tol: Some(0.1 * problem.tol),
        ..Options::default()
    };
    let (small, standard) = (Widened::new(&small)?, Standard::new::<W>(options.tol, 0.0));
    // The small problem's products are too short to share, so the threads take stretches of a path.
    let stretch = if count >= FEWEST_STRETCHED {
        STRETCH
    } else {
        goals.len()
    };
    let stretches: Vec<&[Goal]> = goals.chunks(stretch).rev().collect();
    let solutions = try_map(usize::MAX, stretches.iter(), monitor, |goals, monitor| {
        solve_small(&small, &y, goals, &Options { monitor, ..options }, standard)
    })?;
    let spread = |values: &[W]| {
        let mut x = vec![W::zero(); problem.cols()];
        for (&j, value) in chosen.iter().zip(values) {
            x[j] = value.scaled(1.0 / problem.size(j));
        }
        x
    };
    Ok(Some(
        solutions
            .iter()
            .rev()
            .flatten()
            .map(|solution| (spread(&solution.x), solution.iterations))
            .unzip(),
    ))
}
