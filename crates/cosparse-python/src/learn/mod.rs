//! Models, and the trainers that return them.

mod model;
mod signals;

use cosparse::learn::{self, DictionaryOptions, OperatorOptions};
use cosparse::model::Model;
use pyo3::prelude::*;

pub use self::model::NativeModel;
use self::model::PatternsArgument;
pub use self::signals::SignalsArgument;
use crate::convert::raise;
use crate::watch::watched;

/// Python's `Training`: what both trainers take.
#[derive(FromPyObject)]
struct Training<'py> {
    size: usize,
    lam: Option<f64>,
    initial: Option<PatternsArgument<'py>>,
    iterations: Option<usize>,
    seed: u64,
    callback: Option<Py<PyAny>>,
}

#[pyfunction]
fn learn_analysis_operator(
    py: Python<'_>,
    signals: SignalsArgument<'_>,
    training: Training<'_>,
    method: &str,
) -> PyResult<NativeModel> {
    let (signals, rows) = (signals.hold()?, training.size);
    let initial = training.initial.map(PatternsArgument::read).transpose()?;
    let options = OperatorOptions {
        method: method.parse().map_err(raise)?,
        lam: training.lam,
        initial: initial.as_ref(),
        iterations: training.iterations,
        seed: training.seed,
    };
    let operator = watched(py, training.callback, |monitor| {
        learn::learn_analysis_operator(&signals.view()?, rows, &options, monitor)
    })?;
    Ok(NativeModel(Model::AnalysisOperator(operator)))
}

#[pyfunction]
fn learn_dictionary(
    py: Python<'_>,
    signals: SignalsArgument<'_>,
    training: Training<'_>,
    nonnegative_atoms: bool,
    nonnegative_codes: bool,
) -> PyResult<NativeModel> {
    let (signals, atoms) = (signals.hold()?, training.size);
    let initial = training.initial.map(PatternsArgument::read).transpose()?;
    let options = DictionaryOptions {
        lam: training.lam,
        initial: initial.as_ref(),
        iterations: training.iterations,
        seed: training.seed,
        nonnegative_atoms,
        nonnegative_codes,
    };
    let dictionary = watched(py, training.callback, |monitor| {
        learn::learn_dictionary(&signals.view()?, atoms, &options, monitor)
    })?;
    Ok(NativeModel(Model::Dictionary(dictionary)))
}

#[pyfunction]
fn random_frame(
    py: Python<'_>,
    rows: usize,
    len: usize,
    remove_mean: bool,
    seed: u64,
) -> PyResult<NativeModel> {
    let frame = watched(py, None, |monitor| {
        learn::random_frame(rows, len, remove_mean, seed, monitor)
    })?;
    Ok(NativeModel(Model::AnalysisOperator(frame)))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<NativeModel>()?;
    module.add_function(wrap_pyfunction!(learn_analysis_operator, module)?)?;
    module.add_function(wrap_pyfunction!(learn_dictionary, module)?)?;
    module.add_function(wrap_pyfunction!(random_frame, module)?)
}
