//! Arrays and errors, between Python and Rust.

use cosparse::{Error, Scalar};
use numpy::{
    Element, PyArrayDescrMethods, PyArrayDyn, PyArrayMethods, PyReadonlyArrayDyn, PyUntypedArray,
    PyUntypedArrayMethods, dtype,
};
use pyo3::exceptions::{PyKeyboardInterrupt, PyRuntimeError, PyValueError};
use pyo3::intern;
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

/// A contiguous NumPy array of numbers, readable without the GIL and without a copy.
pub struct Buffer<T: Element> {
    /// Keeps the memory alive, and other Rust code from borrowing it to write.
    guard: Option<PyReadonlyArrayDyn<'static, T>>,
    entries: *const [T],
}

/// A boolean array's entries. NumPy takes any byte but 0 for true, which no `bool` may be.
pub fn flags(array: &Bound<'_, PyUntypedArray>) -> PyResult<Vec<bool>> {
    let py = array.py();
    let bytes = (array.cast::<PyArrayDyn<bool>>()?).call_method1("view", (dtype::<u8>(py),))?;
    let bytes = Buffer::<u8>::new(bytes.cast()?)?;
    Ok(bytes.as_ref().iter().map(|&byte| byte != 0).collect())
}

impl<T: Element> Buffer<T> {
    /// The entries in row-major order.
    pub fn new(array: &Bound<'_, PyUntypedArray>) -> PyResult<Self> {
        if !array.is_c_contiguous() || array.dtype().kind() == b'b' {
            return Err(PyValueError::new_err(
                "the array is not of C-contiguous numbers",
            ));
        }
        // A guard is released by its array's shape, which the user could change on their own.
        let view = array.call_method0(intern!(array.py(), "view"))?;
        let guard = view.cast::<PyArrayDyn<T>>()?.try_readonly()?;
        let entries = std::ptr::from_ref(guard.as_slice()?);
        // SAFETY: the lifetime only says that the thread is attached to Python. The guard owns a
        // reference, and is not touched again until `drop` attaches.
        let guard = Some(unsafe {
            std::mem::transmute::<PyReadonlyArrayDyn<'_, T>, PyReadonlyArrayDyn<'static, T>>(guard)
        });
        Ok(Self { guard, entries })
    }

    /// [`Buffer::new`] for an optional argument.
    pub fn optional(array: Option<&Bound<'_, PyUntypedArray>>) -> PyResult<Option<Self>> {
        array.map(Self::new).transpose()
    }
}

impl<T: Element> Drop for Buffer<T> {
    fn drop(&mut self) {
        Python::try_attach(|_| self.guard = None);
        // The interpreter is gone.
        std::mem::forget(self.guard.take());
    }
}

impl<T: Element> AsRef<[T]> for Buffer<T> {
    fn as_ref(&self) -> &[T] {
        // SAFETY: the pointer came from a checked slice, and `guard` keeps that memory alive:
        // NumPy refuses to resize an array that has other references. As with NumPy's own
        // functions that release the GIL, the caller must not write to an input during the call.
        unsafe { &*self.entries }
    }
}

// SAFETY: the memory is only read, and the guard only by a thread that is attached to Python.
unsafe impl<T: Element> Send for Buffer<T> {}
// SAFETY: as above.
unsafe impl<T: Element> Sync for Buffer<T> {}
