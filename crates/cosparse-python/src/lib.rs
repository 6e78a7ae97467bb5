//! The extension module behind the Python package: conversions only.

mod analysis;
mod command;
mod convert;
mod ct;
mod decoders;
mod learn;
mod mri;
mod noise;
mod operators;
mod priors;
mod recover;
mod recovery;
mod restore;
mod table;
mod watch;

use cosparse::parallel;
use pyo3::prelude::*;

#[pyfunction]
fn set_num_threads(count: usize) {
    parallel::set_thread_count(count);
}

#[pyfunction]
fn get_num_threads() -> usize {
    parallel::thread_count()
}

#[pymodule]
fn _core(core: &Bound<'_, PyModule>) -> PyResult<()> {
    type Register = fn(&Bound<'_, PyModule>) -> PyResult<()>;
    let parts: &[(&str, Register)] = &[
        ("analysis", analysis::register),
        ("command", command::register),
        ("ct", ct::register),
        ("decoders", decoders::register),
        ("learn", learn::register),
        ("mri", mri::register),
        ("noise", noise::register),
        ("operators", operators::register),
        ("priors", priors::register),
        ("recover", recover::register),
        ("restore", restore::register),
        ("table", table::register),
    ];
    for (name, register) in parts {
        let part = PyModule::new(core.py(), name)?;
        register(&part)?;
        core.add_submodule(&part)?;
    }
    core.add("VERSION", env!("CARGO_PKG_VERSION"))?;
    core.add_function(wrap_pyfunction!(set_num_threads, core)?)?;
    core.add_function(wrap_pyfunction!(get_num_threads, core)?)
}
