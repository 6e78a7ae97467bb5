//! Operators, held for Python.

use std::any::Any;
use std::sync::Arc;

use cosparse::Operator;
use cosparse::operator::Dense;
use numpy::{PyUntypedArray, PyUntypedArrayMethods};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;

use crate::convert::{Buffer, Number, raise, with_scalar};

/// An operator on one of the four scalar types.
#[pyclass(frozen)]
pub struct Native(Box<dyn Any + Send + Sync>);

impl Native {
    pub fn new<T: Number>(operator: impl Operator<T> + 'static) -> Self {
        Self(Box::new(Arc::new(operator) as Arc<dyn Operator<T>>))
    }

    pub fn get<T: Number>(&self) -> PyResult<&Arc<dyn Operator<T>>> {
        let wrong_type = || PyTypeError::new_err("the operator was built for another dtype");
        self.0.downcast_ref().ok_or_else(wrong_type)
    }
}

/// A C-contiguous matrix or, with `transposed`, its transpose.
#[pyfunction]
fn dense(entries: &Bound<'_, PyUntypedArray>, transposed: bool) -> PyResult<Native> {
    let &[rows, cols] = entries.shape() else {
        return Err(PyValueError::new_err("a matrix has two dimensions"));
    };
    with_scalar!(entries.dtype(), T => {
        let entries = Buffer::<T>::new(entries)?;
        let matrix = match transposed {
            true => Dense::column_major::<T>(cols, rows, entries),
            false => Dense::row_major::<T>(rows, cols, entries),
        };
        Ok(Native::new::<T>(matrix.map_err(raise)?))
    })
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<Native>()?;
    module.add_function(wrap_pyfunction!(dense, module)?)
}
