//! An operator that calls Python functions.

use cosparse::{Error, Operator};
use numpy::{PyArray1, PyArrayDescr, PyArrayMethods};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use super::Native;
use crate::convert::{Number, with_scalar};

struct Foreign {
    input_shape: Vec<usize>,
    output_shape: Vec<usize>,
    forward: Py<PyAny>,
    adjoint: Py<PyAny>,
}

impl<T: Number> Operator<T> for Foreign {
    fn input_shape(&self) -> &[usize] {
        &self.input_shape
    }

    fn output_shape(&self) -> &[usize] {
        &self.output_shape
    }

    fn apply(&self, x: &[T], out: &mut [T]) -> cosparse::Result<()> {
        call(&self.forward, x, out)
    }

    fn adjoint(&self, y: &[T], out: &mut [T]) -> cosparse::Result<()> {
        call(&self.adjoint, y, out)
    }
}

/// The function gets a copy, which it is free to keep or overwrite.
fn call<T: Number>(function: &Py<PyAny>, x: &[T], out: &mut [T]) -> cosparse::Result<()> {
    let called = Python::attach(|py| {
        let result = function.bind(py).call1((PyArray1::from_slice(py, x),))?;
        let result = result.cast::<PyArray1<T>>()?.try_readonly()?;
        let values = result.as_slice()?;
        if values.len() != out.len() {
            return Err(PyValueError::new_err(
                "the operator returned the wrong number of entries",
            ));
        }
        out.copy_from_slice(values);
        Ok(())
    });
    called.map_err(|exception| Error::External(Box::new(exception)))
}

/// Each function takes and returns a flat contiguous array of `dtype`.
#[pyfunction]
pub fn foreign(
    dtype: &Bound<'_, PyArrayDescr>,
    input_shape: Vec<usize>,
    output_shape: Vec<usize>,
    forward: Py<PyAny>,
    adjoint: Py<PyAny>,
) -> PyResult<Native> {
    let operator = Foreign {
        input_shape,
        output_shape,
        forward,
        adjoint,
    };
    with_scalar!(dtype, T => Ok(Native::new::<T>(operator)))
}
