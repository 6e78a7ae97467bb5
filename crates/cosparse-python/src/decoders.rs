//! The l1 decoders and matching pursuit.

use cosparse::Monitor;
use cosparse::decode::{self, Options};
use numpy::{PyUntypedArray, PyUntypedArrayMethods};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::convert::{Buffer, Number, with_scalar};
use crate::recovery::{Problem, Reports, report};
use crate::watch::watched;

/// Python's `Settings`.
#[derive(FromPyObject)]
pub struct Settings<'py>(
    Option<Bound<'py, PyUntypedArray>>,
    bool,
    Option<f64>,
    Option<usize>,
    Option<Bound<'py, PyUntypedArray>>,
);

/// [`Settings`], readable without the GIL.
pub struct Held<T> {
    weights: Option<Buffer<f64>>,
    nonnegative: bool,
    tol: Option<f64>,
    max_iter: Option<usize>,
    /// One guess for each right-hand side, and the length of each.
    guesses: Option<(Buffer<T>, usize)>,
}

impl Settings<'_> {
    pub fn hold<T: Number>(&self) -> PyResult<Held<T>> {
        let &Self(ref weights, nonnegative, tol, max_iter, ref guesses) = self;
        let length = guesses
            .as_ref()
            .and_then(|rows| rows.shape().last().copied());
        let (weights, guesses) = (
            Buffer::optional(weights.as_ref())?,
            Buffer::optional(guesses.as_ref())?,
        );
        Ok(Held {
            weights,
            nonnegative,
            tol,
            max_iter,
            guesses: guesses.zip(length),
        })
    }
}

impl<T: Number> Held<T> {
    /// The options for one right-hand side.
    pub fn options<'a>(&'a self, index: usize, monitor: &'a dyn Monitor) -> Options<'a, T> {
        let row = |(rows, length): &'a (Buffer<T>, usize)| {
            rows.as_ref().get(index * length..(index + 1) * length)
        };
        Options {
            weights: self.weights.as_ref().map(Buffer::as_ref),
            nonnegative: self.nonnegative,
            tol: self.tol,
            max_iter: self.max_iter,
            x0: self.guesses.as_ref().and_then(row),
            monitor,
        }
    }
}

/// The decoder of this name, at one value of its parameter for each right-hand side.
#[pyfunction]
fn convex<'py>(
    problem: Problem<'py>,
    name: &str,
    values: Vec<f64>,
    settings: Settings<'py>,
) -> Reports<'py> {
    if Some(&values.len()) != problem.y.shape().first() {
        return Err(PyValueError::new_err(
            "each right-hand side needs one value",
        ));
    }
    with_scalar!(problem.y.dtype(), T => {
        let decoder = match name {
            "epsilon" => decode::bpdn::<T>,
            "radius" => decode::lasso_constrained::<T>,
            _ => decode::lasso::<T>,
        };
        let held = settings.hold::<T>()?;
        problem.decode::<T>(&|a, y, index, monitor| {
            decoder(a, y, values[index], &held.options(index, monitor))
        })
    })
}

type Path<'py> = (Vec<f64>, Vec<Bound<'py, pyo3::types::PyDict>>);

/// The penalties and the reports of each right-hand side's path.
#[pyfunction]
fn lasso_path<'py>(
    problem: Problem<'py>,
    lams: Option<Vec<f64>>,
    count: usize,
    ratio: f64,
    settings: Settings<'py>,
) -> PyResult<Vec<Path<'py>>> {
    let py = problem.y.py();
    with_scalar!(problem.y.dtype(), T => {
        let (a, held) = (problem.native.get().get::<T>()?.as_ref(), settings.hold::<T>()?);
        let y = Buffer::<T>::new(&problem.y)?;
        let sides: Vec<&[T]> = y.as_ref().chunks(a.rows().max(1)).collect();
        let paths = watched(py, problem.callback.map(Bound::unbind), |monitor| {
            decode::batch(sides.len(), monitor, |index, monitor| {
                let (y, options) = (sides[index], held.options(index, monitor));
                let lams = match &lams {
                    Some(lams) => lams.clone(),
                    None => decode::path_penalties(a, y, count, ratio, &options)?,
                };
                decode::lasso_path(a, y, &lams, &options).map(|path| (lams, path))
            })
        })?;
        let reports = |path: Vec<_>| path.into_iter().map(|each| report(py, each)).collect::<Reports>();
        paths.into_iter().map(|(lams, path)| Ok((lams, reports(path)?))).collect()
    })
}

#[pyfunction]
fn omp(problem: Problem<'_>, sparsity: Option<usize>, epsilon: Option<f64>) -> Reports<'_> {
    with_scalar!(problem.y.dtype(), T => {
        problem.decode::<T>(&|a, y, _, monitor| decode::omp(a, y, sparsity, epsilon, monitor))
    })
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(convex, module)?)?;
    module.add_function(wrap_pyfunction!(lasso_path, module)?)?;
    module.add_function(wrap_pyfunction!(omp, module)?)
}
