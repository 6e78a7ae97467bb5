//! Operators, held for Python.

mod build;
mod foreign;

use std::any::Any;
use std::sync::{Arc, OnceLock};

use cosparse::linalg::{MatMut, MatRef, matrix, parallel};
use cosparse::{Monitor, Operator, Progress};
use numpy::{
    IntoPyArray, PyArray1, PyArrayDyn, PyArrayMethods, PyReadwriteArrayDyn, PyUntypedArray,
    PyUntypedArrayMethods,
};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;

use crate::convert::{Buffer, Number, with_scalar};
use crate::watch::watched;

type Array<'a, 'py> = &'a Bound<'py, PyUntypedArray>;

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
    /// Writes the products with `count` signals to `out`. In both, one follows another.
    ///
    /// The signals have the type of `out` or, unless `adjoint`, that of its real part.
    fn apply(&self, signals: Array, out: Array, count: usize, adjoint: bool) -> PyResult<()> {
        with_scalar!(out.dtype(), T => {
            let a = self.get::<T>()?.as_ref();
            let mut written = fitting::<T>(a, (signals, out), count, adjoint)?;
            let (py, y) = (out.py(), written.as_slice_mut()?);
            if !adjoint && signals.dtype().itemsize() < size_of::<T>() {
                let x = Buffer::new(signals)?;
                let product = |x: &_, y: &mut _| a.apply_to_real(x, y);
                return watched(py, None, |monitor| each(count, x.as_ref(), y, &product, monitor));
            }
            let x = Buffer::<T>::new(signals)?;
            watched(py, None, |monitor| apply_to_rows(a, adjoint, count, x.as_ref(), y, monitor))
        })
    }

    /// The same for a sparse matrix, and signals that are the columns of a row-major matrix.
    fn multiply(&self, signals: Array, out: Array, count: usize, adjoint: bool) -> PyResult<()> {
        with_scalar!(out.dtype(), T => {
            let (a, x) = (self.get::<T>()?.as_ref(), Buffer::<T>::new(signals)?);
            let mut written = fitting::<T>(a, (signals, out), count, adjoint)?;
            let (x, y) = (x.as_ref(), written.as_slice_mut()?);
            let matrix = a.sparse_columns().ok_or_else(|| PyTypeError::new_err("not sparse"))?;
            out.py().detach(|| match adjoint {
                true => matrix.multiply_adjoint(x, y),
                false => matrix.multiply(x, y),
            });
            Ok(())
        })
    }

    fn bands<'py>(&self, py: Python<'py>) -> Option<Bound<'py, PyArray1<u32>>> {
        (self.bands)().map(|bands| bands.into_pyarray(py))
    }
}

/// `out`, to write to, if both arrays hold `count` signals of the operator.
fn fitting<'py, T: Number>(
    a: &dyn Operator<T>,
    (signals, out): (Array<'_, 'py>, Array<'_, 'py>),
    count: usize,
    adjoint: bool,
) -> PyResult<PyReadwriteArrayDyn<'py, T>> {
    let mut sizes = [a.cols(), a.rows()].map(|size| size.saturating_mul(count));
    sizes.rotate_left(usize::from(adjoint));
    if count == 0 || [signals.len(), out.len()] != sizes {
        return Err(PyValueError::new_err("the arrays do not fit the operator"));
    }
    Ok(out.cast::<PyArrayDyn<T>>()?.try_readwrite()?)
}

fn apply_to_rows<T: Number>(
    a: &dyn Operator<T>,
    adjoint: bool,
    count: usize,
    x: &[T],
    y: &mut [T],
    monitor: &dyn Monitor,
) -> cosparse::Result<()> {
    if let Some(entries) = a.matrix().filter(|_| count > 1) {
        let (taken, given) = (x.len() / count, y.len() / count);
        let x = MatRef::from_column_major_slice(x, taken, count);
        let y = MatMut::from_column_major_slice_mut(y, given, count);
        match adjoint {
            true => matrix::multiply(y, entries.adjoint(), x),
            false => matrix::multiply(y, entries, x),
        }
        return Ok(());
    }
    match adjoint {
        true => each(count, x, y, &|x, y| a.adjoint(x, y), monitor),
        false => each(count, x, y, &|x, y| a.apply(x, y), monitor),
    }
}

type Product<'a, X, Y> = &'a (dyn Fn(&[X], &mut [Y]) -> cosparse::Result<()> + Sync);

/// Runs `product` on each of `count` signals, until one fails or the monitor cancels.
fn each<X: Sync, Y: Send>(
    count: usize,
    x: &[X],
    y: &mut [Y],
    product: Product<'_, X, Y>,
    monitor: &dyn Monitor,
) -> cosparse::Result<()> {
    if count == 1 {
        return product(x, y);
    }
    let (failure, cost) = (OnceLock::new(), 8 * (x.len() + y.len()));
    let pairs = x.chunks(x.len() / count).zip(y.chunks_mut(y.len() / count));
    parallel::for_each(cost, pairs.enumerate(), |(iteration, (x, y))| {
        let progress = Progress {
            iteration,
            limit: count,
            error: None,
        };
        if failure.get().is_none() && monitor.proceed(progress) {
            _ = product(x, y).map_err(|error| failure.set(error));
        }
    });
    failure.into_inner().map_or(Ok(()), Err)
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<Native>()?;
    module.add_function(wrap_pyfunction!(foreign::foreign, module)?)?;
    build::register(module)
}
