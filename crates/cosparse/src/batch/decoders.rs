//! The convex and greedy decoders on many right-hand sides.

use super::{Decoder, each};
use crate::decode::batch::check_result_count;
use crate::decode::{Options, check_measurements, greedy_report, lasso_path, path_penalties};
use crate::error::ensure;
use crate::linalg::vector::{cast, norm, viewed_as};
use crate::model::{Codes, Coding, Dictionary, Grid, Patterns, Signals};
use crate::runtime::try_map;
use crate::solver::Run;
use crate::solver::columns::{Columns, Widened};
use crate::{Error, Monitor, Operator, Recovery, Result, Scalar, Status};

/// A matrix is coded as a dictionary for at least so many problems, if it has at most so many entries.
const FEWEST_CODED: usize = 16;
const LARGEST_CODED: usize = 1 << 22;

/// Solves one problem for each decoder, on all threads.
///
/// `y` holds their measurements, one after the other, and so does [`Options::x0`] their guesses.
/// The monitor sees the number of problems done, or the iterations if there is only one problem.
/// With [`Options::joint`] they are one problem, which has one decoder and one report.
pub fn decode<T: Scalar>(
    a: &dyn Operator<T>,
    y: &[T],
    decoders: &[Decoder],
    options: &Options<T>,
) -> Result<Vec<Recovery<T>>> {
    let (rows, cols, count) = (a.rows(), a.cols(), decoders.len());
    check_measurements(a, &y[..rows.min(y.len())])?;
    if options.joint {
        ensure!(
            matches!(decoders, [Decoder::Bpdn(_) | Decoder::Lasso(_)]),
            "a joint problem takes one lam or epsilon"
        );
        check_result_count(a, y.len() / rows)?;
        return Ok(vec![decoders[0].solve(&Widened::new(a)?, y, options)?]);
    }
    ensure!(
        Some(y.len()) == rows.checked_mul(count),
        "y must hold {count} problems of {rows} measurements"
    );
    check_guesses(a, count, options)?;
    check_result_count(a, count)?;
    let first = (options.x0.is_none() && count == 1).then(|| options.first_residual(y));
    let a = &Widened::for_measurements(a, &first.unwrap_or_default())?;
    let (codes, monitor) = match codes(a, y, decoders, options) {
        Err(Error::Cancelled) => (None, &(|_: crate::Progress| false) as &dyn Monitor),
        codes => (codes.ok().flatten(), options.monitor),
    };
    each(a.inner, y, monitor, |y, index, monitor| {
        let decoder = decoders[index];
        let coded = codes.as_ref().map(|codes| {
            let mut x = vec![T::zero(); cols];
            codes.of(index).for_each(|(j, value)| x[j] = T::of(value));
            (x, codes.of(index).count())
        });
        let guess = match (coded, decoder) {
            (Some((x, iterations)), Decoder::Omp { sparsity, epsilon }) => {
                let status = Status::Converged;
                let found = greedy_report(a.inner, y, x, Run { status, iterations })?;
                // Short of both limits, the Gram matrix may have hidden a column that would help.
                let y_norm = norm(y);
                let least = epsilon.unwrap_or(0.0).max(16.0 * T::PRECISION * y_norm);
                if found.residual_norm <= least
                    || (Some(iterations) == sparsity && found.residual_norm <= y_norm)
                {
                    return Ok(found);
                }
                None
            }
            (coded, _) => coded.map(|(x, _)| x).filter(|x| norm(x).is_finite()),
        };
        let x0 = guess
            .as_deref()
            .or(options.x0.map(|x0| &x0[index * cols..][..cols]));
        let mut found = decoder.solve(
            a,
            y,
            &Options {
                x0,
                monitor,
                ..*options
            },
        )?;
        if codes.is_some() && found.iterations == 0 {
            found.method = "sparse coding";
        }
        Ok(found)
    })
}

/// The penalties of a lasso's path, and the solution at each.
pub type Path<T> = (Vec<f64>, Vec<Recovery<T>>);

/// [`lasso_path`] for each right-hand side in `y`, at `lams`, or else at the `count` penalties that
/// [`path_penalties`] chooses for that side with this `ratio`.
pub fn lasso_paths<T: Scalar>(
    a: &dyn Operator<T>,
    y: &[T],
    lams: Option<&[f64]>,
    (count, ratio): (usize, f64),
    options: &Options<T>,
) -> Result<Vec<Path<T>>> {
    let signals = y.len().div_ceil(a.rows().max(1));
    let tasks = if options.joint { signals } else { 1 };
    let sides: Vec<&[T]> = y.chunks((tasks * a.rows()).max(1)).collect();
    check_guesses(a, signals, options)?;
    check_result_count(a, signals.saturating_mul(lams.map_or(count, <[f64]>::len)))?;
    try_map(
        usize::MAX,
        0..sides.len(),
        options.monitor,
        |index, monitor| {
            let x0 = options
                .x0
                .map(|x0| &x0[index * a.cols()..][..tasks * a.cols()]);
            let (y, options) = (
                sides[index],
                Options {
                    x0,
                    monitor,
                    ..*options
                },
            );
            let lams = match lams {
                Some(lams) => lams.to_vec(),
                None => path_penalties(a, y, count, ratio, &options)?,
            };
            lasso_path(a, y, &lams, &options).map(|path| (lams, path))
        },
    )
}

fn check_guesses<T: Scalar>(a: &dyn Operator<T>, count: usize, options: &Options<T>) -> Result<()> {
    let cols = a.cols();
    ensure!(
        options
            .x0
            .is_none_or(|x0| Some(x0.len()) == cols.checked_mul(count)),
        "x0 must hold {count} guesses of {cols} entries"
    );
    Ok(())
}

/// Each problem's solution with the matrix as a dictionary, where that is faster. Its Gram matrix
/// squares the condition number, so these are only guesses.
fn codes<T: Scalar>(
    a: &Widened<T>,
    y: &[T],
    decoders: &[Decoder],
    options: &Options<T>,
) -> Result<Option<Codes>> {
    let (rows, cols, count) = (a.inner.rows(), a.inner.cols(), decoders.len());
    let is_plain = options.is_plain()
        && options.weights.is_none()
        && !options.nonnegative
        && options.x0.is_none()
        && options.max_iter.is_none();
    let is_small = a.inner.matrix().is_some() && !T::IS_COMPLEX && rows * cols <= LARGEST_CODED;
    let is_many =
        count >= FEWEST_CODED.max(cols / 32) && decoders.windows(2).all(|pair| pair[0] == pair[1]);
    let coding = match decoders[0] {
        _ if !(is_plain && is_small && is_many) => return Ok(None),
        Decoder::Lasso(lam) if lam > 0.0 => Coding::Lasso { lam },
        Decoder::Omp { sparsity, epsilon } => Coding::Greedy { sparsity, epsilon },
        _ => return Ok(None),
    };
    let atoms = a.gather(&(0..cols).collect::<Vec<_>>())?;
    let dictionary = Dictionary::new(Patterns::new(cast(&atoms), rows, None)?);
    let y = viewed_as::<T, f64>(y);
    let signals = Signals::rows(Grid::new(&y[..], &[count, rows]))?;
    dictionary
        .encode(&signals, coding, options.monitor)
        .map(Some)
}
