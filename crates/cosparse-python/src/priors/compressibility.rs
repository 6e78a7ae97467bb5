//! Bindings: the analysis of a signal's compressibility.

use std::path::PathBuf;

use cosparse::prior::{Compressibility, Forecast};
use numpy::PyUntypedArrayMethods;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use super::{Array, prior_to_py};
use crate::convert::{Buffer, raise, with_scalar};
use crate::operators::Native;
use crate::watch::watched;

/// The fields of a [`Forecast`], which Python keeps so that the analysis pickles.
type ForecastParts = (Vec<[f64; 2]>, usize, bool);

#[pyfunction]
fn analyse<'py>(
    x: &Array<'py>,
    basis: Option<&Native>,
    title: &str,
) -> PyResult<Bound<'py, PyDict>> {
    let py = x.py();
    let analysis = with_scalar!(x.dtype(), T => {
        let signal = Buffer::<T>::new(x)?;
        let basis = basis.map(Native::get::<T>).transpose()?;
        let basis = basis.map(AsRef::as_ref);
        watched(py, None, |monitor| Compressibility::of_signal_while(signal.as_ref(), basis, monitor))
    })?;
    let fits = analysis
        .fits()
        .iter()
        .map(|fit| Ok((prior_to_py(py, fit.prior)?, fit.misfit)));
    let (decay, forecast) = (analysis.decay(), analysis.forecast());
    let fields = PyDict::new(py);
    fields.set_item("decay", (decay.p, decay.radius))?;
    fields.set_item(
        "prior",
        analysis
            .prior()
            .map(|prior| prior_to_py(py, prior))
            .transpose()?,
    )?;
    fields.set_item("fits", fits.collect::<PyResult<Vec<_>>>()?)?;
    fields.set_item("p_holds", analysis.p_holds())?;
    fields.set_item("size", analysis.size())?;
    fields.set_item("nonzeros", analysis.nonzeros())?;
    fields.set_item("svg", cosparse_io::plot::decay_svg(&analysis, title))?;
    fields.set_item(
        "_forecast",
        (forecast.magnitudes.clone(), forecast.size, forecast.complex),
    )?;
    Ok(fields)
}

fn forecast((magnitudes, size, complex): ForecastParts) -> Forecast {
    Forecast {
        magnitudes,
        size,
        complex,
    }
}

#[pyfunction]
fn measurements_for(parts: ForecastParts, relative_error: f64) -> PyResult<usize> {
    forecast(parts)
        .measurements_for(relative_error)
        .map_err(raise)
}

#[pyfunction]
fn error_for(parts: ForecastParts, measurements: usize) -> f64 {
    forecast(parts).error_for(measurements)
}

#[pyfunction]
fn write_text(path: PathBuf, text: &str) -> std::io::Result<()> {
    cosparse_io::write_bytes(&path, text.as_bytes()).map_err(|error| {
        std::io::Error::new(
            error.kind().unwrap_or(std::io::ErrorKind::Other),
            error.to_string(),
        )
    })
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    add_functions!(module: analyse measurements_for error_for write_text);
    Ok(())
}
