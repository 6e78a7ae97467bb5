//! Arrays and errors, between Python and Rust.

use cosparse::{Error, Scalar};
use numpy::{Element, PyArrayDyn, PyArrayMethods, PyUntypedArray, PyUntypedArrayMethods};
use pyo3::exceptions::{PyKeyboardInterrupt, PyRuntimeError, PyValueError};
use pyo3::prelude::*;

/// A scalar that NumPy has, as it has the scalar's real type.
pub trait Number: Scalar<Part: Element> + Element {}
impl<T: Scalar<Part: Element> + Element> Number for T {}

/// Evaluates an expression with a type name bound to the scalar of a NumPy dtype.
macro_rules! with_scalar {
    ($dtype:expr, $scalar:ident => $body:expr) => {{
        use numpy::PyArrayDescrMethods as _;
        let dtype = $dtype;
        match (dtype.kind(), dtype.itemsize()) {
            (b'f', 4) => {
                type $scalar = f32;
                $body
            }
            (b'f', 8) => {
                type $scalar = f64;
                $body
            }
            (b'c', 8) => {
                type $scalar = cosparse::c32;
                $body
            }
            (b'c', 16) => {
                type $scalar = cosparse::c64;
                $body
            }
            _ => Err(pyo3::exceptions::PyTypeError::new_err(format!(
                "unsupported dtype {dtype}"
            ))),
        }
    }};
}
pub(crate) use with_scalar;

/// The Python exception for an error. A user's own exception comes back unchanged.
pub fn raise(error: Error) -> PyErr {
    match error {
        Error::External(cause) => match cause.downcast::<PyErr>() {
            Ok(exception) => *exception,
            Err(other) => PyRuntimeError::new_err(other.to_string()),
        },
        Error::Cancelled => PyKeyboardInterrupt::new_err("cancelled"),
        other => PyValueError::new_err(other.to_string()),
    }
}

/// A contiguous NumPy array's memory, readable without the GIL and without a copy.
pub struct Buffer<T> {
    _owner: Py<PyArrayDyn<T>>,
    entries: *const [T],
}

impl<T: Element> Buffer<T> {
    /// The entries in row-major order.
    pub fn new(array: &Bound<'_, PyUntypedArray>) -> PyResult<Self> {
        if !array.is_c_contiguous() {
            return Err(PyValueError::new_err("the array is not C-contiguous"));
        }
        let array = array.cast::<PyArrayDyn<T>>()?;
        let entries = std::ptr::from_ref(array.try_readonly()?.as_slice()?);
        let _owner = array.clone().unbind();
        Ok(Self { _owner, entries })
    }

    /// [`Buffer::new`] for an optional argument.
    pub fn optional(array: Option<&Bound<'_, PyUntypedArray>>) -> PyResult<Option<Self>> {
        array.map(Self::new).transpose()
    }
}

impl<T> AsRef<[T]> for Buffer<T> {
    fn as_ref(&self) -> &[T] {
        // SAFETY: the pointer came from a checked slice, and `_owner` keeps that memory alive:
        // NumPy refuses to resize an array that has other references. As with NumPy's own
        // functions that release the GIL, the caller must not write to an input during the call.
        unsafe { &*self.entries }
    }
}

// SAFETY: the memory is only read, and `Py` may be moved and shared between threads.
unsafe impl<T: Sync> Send for Buffer<T> {}
// SAFETY: as above.
unsafe impl<T: Sync> Sync for Buffer<T> {}
