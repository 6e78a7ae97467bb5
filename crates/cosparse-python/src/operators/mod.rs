//! Operators, held for Python.

mod build;
mod foreign;

use std::any::Any;
use std::sync::Arc;

use cosparse::{Operator, batch};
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
                return watched(py, None, |monitor| batch::apply_to_real(a, x.as_ref(), y, monitor));
            }
            let x = Buffer::<T>::new(signals)?;
            let product = if adjoint { batch::adjoint } else { batch::apply };
            watched(py, None, |monitor| product(a, x.as_ref(), y, monitor))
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

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<Native>()?;
    module.add_function(wrap_pyfunction!(foreign::foreign, module)?)?;
    build::register(module)
}
