//! The decoders of the analysis model.

use cosparse::decode::analysis::{Analysis, analysis_lasso, analysis_pursuit};
use numpy::PyUntypedArrayMethods;
use pyo3::prelude::*;

use crate::convert::with_scalar;
use crate::decoders::Settings;
use crate::operators::Native;
use crate::recovery::{Problem, Reports};

/// The decoder whose parameter has this name, at one value of it for each right-hand side.
#[pyfunction]
fn decode<'py>(
    problem: Problem<'py>,
    prior: (Bound<'py, Native>, bool, bool),
    name: &str,
    values: Vec<f64>,
    settings: Settings<'py>,
) -> Reports<'py> {
    let (omega, isotropic, reweight) = prior;
    with_scalar!(problem.y.dtype(), T => {
        let prior = Analysis { omega: omega.get().get::<T>()?.as_ref(), isotropic, reweight };
        let decoder = if name == "epsilon" { analysis_pursuit } else { analysis_lasso };
        let held = settings.hold::<T>()?;
        problem.decode::<T>(&|a, y, index, monitor| {
            let value = values.get(index).copied().unwrap_or(f64::NAN);
            decoder(a, y, prior, value, &held.options(index, monitor))
        })
    })
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(decode, module)?)
}
