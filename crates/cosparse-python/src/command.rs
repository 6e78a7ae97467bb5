//! The `cosparse` command, for the package's entry point.

use std::ffi::OsString;

use pyo3::prelude::*;

#[pyfunction]
fn run(py: Python<'_>, args: Vec<OsString>) -> u8 {
    py.detach(|| cosparse_cli::run(args))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(run, module)?)
}
