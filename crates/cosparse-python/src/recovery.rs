//! Runs a decoder on each right-hand side, and hands the reports to Python.

use cosparse::decode::batch;
use cosparse::{Monitor, Operator, Recovery};
use numpy::{IntoPyArray, PyUntypedArray};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};

use crate::convert::{Buffer, Number};
use crate::operators::Native;
use crate::priors::prior_to_py;
use crate::watch::watched;

/// The fields of Python's `Recovery`, for each right-hand side.
pub type Reports<'py> = PyResult<Vec<Bound<'py, PyDict>>>;

/// Python's `Problem`.
#[derive(FromPyObject)]
pub struct Problem<'py> {
    pub native: Bound<'py, Native>,
    /// One right-hand side in each row.
    pub y: Bound<'py, PyUntypedArray>,
    pub callback: Option<Bound<'py, PyAny>>,
}

/// A decoder of `(a, y, index of y, monitor)`.
pub type Decoder<'a, T> = &'a (
        dyn Fn(&dyn Operator<T>, &[T], usize, &dyn Monitor) -> cosparse::Result<Recovery<T>> + Sync
    );

impl<'py> Problem<'py> {
    /// Decodes every right-hand side with the GIL released.
    pub fn decode<T: Number>(&self, decoder: Decoder<'_, T>) -> Reports<'py> {
        let py = self.y.py();
        let a = self.native.get().get::<T>()?.as_ref();
        let y = Buffer::<T>::new(&self.y)?;
        let sides: Vec<&[T]> = y.as_ref().chunks(a.rows().max(1)).collect();
        let callback = self.callback.clone().map(Bound::unbind);
        let recoveries = watched(py, callback, |monitor| {
            batch(sides.len(), monitor, |index, monitor| {
                decoder(a, sides[index], index, monitor)
            })
        })?;
        recoveries
            .into_iter()
            .map(|recovery| report(py, recovery))
            .collect()
    }
}

/// The fields of Python's `Recovery`.
pub fn report<T: Number>(py: Python<'_>, recovery: Recovery<T>) -> PyResult<Bound<'_, PyDict>> {
    let fields = PyDict::new(py);
    fields.set_item("x", recovery.x.into_pyarray(py))?;
    fields.set_item("status", recovery.status.name())?;
    fields.set_item("method", recovery.method)?;
    fields.set_item("iterations", recovery.iterations)?;
    fields.set_item("objective", recovery.objective)?;
    fields.set_item("gap", recovery.gap)?;
    fields.set_item("dual", recovery.dual.map(|dual| dual.into_pyarray(py)))?;
    fields.set_item("residual_norm", recovery.residual_norm)?;
    fields.set_item("noise_std", recovery.noise_std)?;
    fields.set_item("std", recovery.std.map(|std| std.into_pyarray(py)))?;
    let to_python = |prior| prior_to_py(py, prior);
    fields.set_item("prior", recovery.prior.map(to_python).transpose()?)?;
    let band_priors: PyResult<Vec<_>> = recovery.band_priors.into_iter().map(to_python).collect();
    fields.set_item("band_priors", PyTuple::new(py, band_priors?)?)?;
    Ok(fields)
}
