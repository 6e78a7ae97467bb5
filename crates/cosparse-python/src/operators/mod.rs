//! Operators, held for Python.

mod build;
mod foreign;

use std::any::Any;
use std::sync::{Arc, OnceLock};

use cosparse::linalg::{MatMut, MatRef, matrix, parallel};
use cosparse::{Monitor, Operator, Progress};
use numpy::{
    IntoPyArray, PyArray1, PyArrayDyn, PyArrayMethods, PyUntypedArray, PyUntypedArrayMethods,
};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;

use crate::convert::{Buffer, Number, with_scalar};
use crate::watch::watched;

/// An operator on one of the four scalar types.
#[pyclass(frozen)]
pub struct Native {
    operator: Box<dyn Any + Send + Sync>,
    #[pyo3(get)]
    input_shape: Vec<usize>,
    #[pyo3(get)]
    output_shape: Vec<usize>,
    bands: Box<dyn Fn() -> Option<Vec<u32>> + Send + Sync>,
}

impl Native {
    pub fn new<T: Number>(operator: impl Operator<T> + 'static) -> Self {
        Self::share(Arc::new(operator))
    }

    fn share<T: Number>(operator: Arc<dyn Operator<T>>) -> Self {
        Self {
            input_shape: operator.input_shape().to_vec(),
            output_shape: operator.output_shape().to_vec(),
            operator: Box::new(Arc::clone(&operator)),
            bands: Box::new(move || operator.bands()),
        }
    }

    pub fn get<T: Number>(&self) -> PyResult<&Arc<dyn Operator<T>>> {
        let wrong_type = || PyTypeError::new_err("the operator was built for another dtype");
        self.operator.downcast_ref().ok_or_else(wrong_type)
    }
}

#[pymethods]
impl Native {
    /// Writes the operator's product with each row of `signals` to that row of `out`.
    fn apply(
        &self,
        signals: &Bound<'_, PyUntypedArray>,
        out: &Bound<'_, PyUntypedArray>,
        adjoint: bool,
    ) -> PyResult<()> {
        with_scalar!(signals.dtype(), T => {
            let (a, x) = (self.get::<T>()?.as_ref(), Buffer::<T>::new(signals)?);
            let mut written = out.cast::<PyArrayDyn<T>>()?.try_readwrite()?;
            let (x, y) = (x.as_ref(), written.as_slice_mut()?);
            let (taken, given) = if adjoint { (a.rows(), a.cols()) } else { (a.cols(), a.rows()) };
            let count = x.len() / taken;
            if signals.shape() != [count, taken] || out.shape() != [count, given] {
                return Err(PyValueError::new_err("the arrays do not fit the operator"));
            }
            watched(out.py(), None, |monitor| apply_to_rows(a, adjoint, count, x, y, monitor))
        })
    }

    fn bands<'py>(&self, py: Python<'py>) -> Option<Bound<'py, PyArray1<u32>>> {
        (self.bands)().map(|bands| bands.into_pyarray(py))
    }
}

fn apply_to_rows<T: Number>(
    a: &dyn Operator<T>,
    adjoint: bool,
    count: usize,
    x: &[T],
    y: &mut [T],
    monitor: &dyn Monitor,
) -> cosparse::Result<()> {
    let (taken, given) = (x.len() / count.max(1), y.len() / count.max(1));
    if let Some(entries) = a.matrix().filter(|_| count > 1) {
        let x = MatRef::from_column_major_slice(x, taken, count);
        let y = MatMut::from_column_major_slice_mut(y, given, count);
        match adjoint {
            true => matrix::multiply(y, entries.adjoint(), x),
            false => matrix::multiply(y, entries, x),
        }
        return Ok(());
    }
    let (failure, cost) = (OnceLock::new(), 8 * (x.len() + y.len()));
    let pairs = x.chunks(taken.max(1)).zip(y.chunks_mut(given.max(1)));
    parallel::for_each(cost, pairs.enumerate(), |(iteration, (x, y))| {
        let progress = Progress {
            iteration,
            limit: count,
            error: None,
        };
        if failure.get().is_none() && monitor.proceed(progress) {
            let done = if adjoint {
                a.adjoint(x, y)
            } else {
                a.apply(x, y)
            };
            _ = done.map_err(|error| failure.set(error));
        }
    });
    failure.into_inner().map_or(Ok(()), Err)
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<Native>()?;
    module.add_function(wrap_pyfunction!(foreign::foreign, module)?)?;
    build::register(module)
}
