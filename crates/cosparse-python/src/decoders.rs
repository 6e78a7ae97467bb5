//! The l1 decoders and matching pursuit.

use std::str::FromStr;

use cosparse::Monitor;
use cosparse::batch::{self, Decoder};
use cosparse::decode::Options;
use cosparse::noise::Loss;
use numpy::{PyReadonlyArray1, PyUntypedArray, PyUntypedArrayMethods};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::convert::{Buffer, Number, raise, with_scalar};
use crate::recovery::{Problem, Reports, report};

/// Python's `Settings`.
#[derive(FromPyObject)]
pub struct Settings<'py>(
    Option<Bound<'py, PyUntypedArray>>,
    bool,
    Option<f64>,
    Option<usize>,
    Option<Bound<'py, PyUntypedArray>>,
    Option<Structure<'py>>,
);

/// Python's `Structure`: the groups, `joint`, the ridge, the loss's name and its knee.
#[derive(FromPyObject)]
struct Structure<'py>(
    Option<PyReadonlyArray1<'py, i64>>,
    bool,
    f64,
    String,
    Option<f64>,
);

/// [`Settings`], readable without the GIL.
pub struct Held<T: Number> {
    weights: Option<Buffer<f64>>,
    nonnegative: bool,
    groups: Option<Vec<i64>>,
    joint: bool,
    ridge: f64,
    loss: Loss,
    tol: Option<f64>,
    max_iter: Option<usize>,
    /// One guess for each right-hand side, and the length of each.
    guesses: Option<(Buffer<T>, usize)>,
}

impl Settings<'_> {
    pub fn hold<T: Number>(&self) -> PyResult<Held<T>> {
        let &Self(ref weights, nonnegative, tol, max_iter, ref guesses, ref structure) = self;
        let length = guesses
            .as_ref()
            .and_then(|rows| rows.shape().last().copied());
        let (weights, guesses) = (
            Buffer::optional(weights.as_ref())?,
            Buffer::optional(guesses.as_ref())?,
        );
        let (groups, joint, ridge, loss) = match structure {
            Some(Structure(groups, joint, ridge, loss, knee)) => {
                let loss = Loss::from_str(loss).and_then(|loss| loss.with_knee(*knee));
                let groups = groups.as_ref().map(|labels| labels.as_array().to_vec());
                (groups, *joint, *ridge, loss.map_err(raise)?)
            }
            None => (None, false, 0.0, Loss::Squared),
        };
        Ok(Held {
            weights,
            nonnegative,
            groups,
            joint,
            ridge,
            loss,
            tol,
            max_iter,
            guesses: guesses.zip(length),
        })
    }
}

impl<T: Number> Held<T> {
    /// The options for a whole batch.
    fn for_all<'a>(&'a self, monitor: &'a dyn Monitor) -> Options<'a, T> {
        let x0 = self.guesses.as_ref().map(|(rows, _)| rows.as_ref());
        Options {
            x0,
            ..self.options(0, monitor)
        }
    }

    /// The options for one right-hand side.
    pub fn options<'a>(&'a self, index: usize, monitor: &'a dyn Monitor) -> Options<'a, T> {
        let row = |(rows, length): &'a (Buffer<T>, usize)| {
            rows.as_ref().get(index * length..(index + 1) * length)
        };
        Options {
            weights: self.weights.as_ref().map(Buffer::as_ref),
            nonnegative: self.nonnegative,
            groups: self.groups.as_deref(),
            joint: self.joint,
            ridge: self.ridge,
            loss: self.loss,
            tol: self.tol,
            max_iter: self.max_iter,
            x0: self.guesses.as_ref().and_then(row),
            monitor,
        }
    }
}

/// The decoder whose parameter has this name, at one value for each right-hand side.
#[pyfunction]
fn convex<'py>(
    problem: Problem<'py>,
    name: &str,
    values: Vec<f64>,
    settings: Settings<'py>,
) -> Reports<'py> {
    let decoder = match name {
        "epsilon" => Decoder::Bpdn,
        "radius" => Decoder::LassoConstrained,
        _ => Decoder::Lasso,
    };
    solve(
        &problem,
        &values.into_iter().map(decoder).collect::<Vec<_>>(),
        &settings,
    )
}

#[pyfunction]
fn omp(problem: Problem<'_>, sparsity: Option<usize>, epsilon: Option<f64>) -> Reports<'_> {
    let count = problem.y.shape().first().copied().unwrap_or(0);
    let decoders = vec![Decoder::Omp { sparsity, epsilon }; count];
    solve(
        &problem,
        &decoders,
        &Settings(None, false, None, None, None, None),
    )
}

fn solve<'py>(
    problem: &Problem<'py>,
    decoders: &[Decoder],
    settings: &Settings<'py>,
) -> Reports<'py> {
    with_scalar!(problem.y.dtype(), T => {
        let held = settings.hold::<T>()?;
        let recoveries = problem.run(|a, y, monitor| {
            batch::decode(a, y, decoders, &held.for_all(monitor))
        })?;
        report(problem.y.py(), recoveries, problem.is_batch && !held.joint)
    })
}

/// The penalties, and the reports as one batch: each right-hand side's path after the other's.
#[pyfunction]
fn lasso_path<'py>(
    problem: Problem<'py>,
    lams: Option<Vec<f64>>,
    count: usize,
    ratio: f64,
    settings: Settings<'py>,
) -> PyResult<(Vec<Vec<f64>>, Bound<'py, PyDict>)> {
    with_scalar!(problem.y.dtype(), T => {
        let held = settings.hold::<T>()?;
        let paths = problem.run(|a, y, monitor| {
            batch::lasso_paths(a, y, lams.as_deref(), (count, ratio), &held.for_all(monitor))
        })?;
        let (lams, paths): (_, Vec<_>) = paths.into_iter().unzip();
        Ok((lams, report(problem.y.py(), paths.into_iter().flatten().collect(), true)?))
    })
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(convex, module)?)?;
    module.add_function(wrap_pyfunction!(lasso_path, module)?)?;
    module.add_function(wrap_pyfunction!(omp, module)?)
}
