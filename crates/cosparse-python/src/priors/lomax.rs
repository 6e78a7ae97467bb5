//! Bindings: the multivariate Lomax distribution.

use cosparse::prior::MultivariateLomax;
use numpy::{PyArray1, PyUntypedArray};
use pyo3::prelude::*;

use super::{Array, Object, Values, expect_class, prior_to_py};
use crate::convert::{Buffer, raise};
use crate::watch::watched;

/// The Rust value of a `cosparse.priors.MultivariateLomax`.
pub fn lomax_from_py(prior: &Object<'_>) -> PyResult<MultivariateLomax> {
    expect_class(
        prior,
        "MultivariateLomax",
        "a cosparse.priors.MultivariateLomax",
    )?;
    let (q, scale) = (prior.getattr("q")?.extract()?, prior.getattr("scale")?);
    let lomax = match scale.cast::<PyUntypedArray>() {
        Ok(scales) => MultivariateLomax::with_scales(q, Buffer::new(scales)?.as_ref().to_vec()),
        Err(_) => MultivariateLomax::new(q, scale.extract()?),
    };
    lomax.map_err(raise)
}

fn lomax_to_py(py: Python<'_>, prior: cosparse::Result<MultivariateLomax>) -> PyResult<Object<'_>> {
    let prior = prior.map_err(raise)?;
    let class = py.import("cosparse.priors")?.getattr("MultivariateLomax")?;
    match prior.dimension() {
        Some(n) => class.call1((
            prior.q(),
            PyArray1::from_iter(py, (0..n).map(|i| prior.scale(i))),
        )),
        None => class.call1((prior.q(), prior.scale(0))),
    }
}

#[pyfunction]
fn check_lomax(prior: &Object<'_>) -> PyResult<()> {
    lomax_from_py(prior).map(drop)
}

/// The log-density of each run of `n` entries.
#[pyfunction]
fn lomax_logpdf<'py>(prior: &Object<'py>, x: &Array<'py>, n: usize) -> Values<'py> {
    let (py, prior, x) = (prior.py(), lomax_from_py(prior)?, Buffer::<f64>::new(x)?);
    let values = watched(py, None, |_| {
        x.as_ref().chunks(n).map(|x| prior.ln_pdf(x)).collect()
    })?;
    Ok(PyArray1::from_vec(py, values))
}

#[pyfunction]
fn lomax_sample<'py>(prior: &Object<'py>, n: usize, draws: usize, seed: u64) -> Values<'py> {
    let (py, prior) = (prior.py(), lomax_from_py(prior)?);
    Ok(PyArray1::from_vec(
        py,
        watched(py, None, |_| prior.sample(n, draws, seed))?,
    ))
}

#[pyfunction]
fn lomax_marginal<'py>(prior: &Object<'py>, index: usize) -> PyResult<Object<'py>> {
    prior_to_py(
        prior.py(),
        lomax_from_py(prior)?.marginal(index).map_err(raise)?,
    )
}

#[pyfunction]
fn lomax_joint_marginal<'py>(prior: &Object<'py>, indices: Vec<usize>) -> PyResult<Object<'py>> {
    lomax_to_py(prior.py(), lomax_from_py(prior)?.joint_marginal(&indices))
}

#[pyfunction]
fn lomax_conditional<'py>(
    prior: &Object<'py>,
    indices: Vec<usize>,
    values: &Array<'py>,
) -> PyResult<Object<'py>> {
    let values = Buffer::<f64>::new(values)?;
    lomax_to_py(
        prior.py(),
        lomax_from_py(prior)?.conditional(&indices, values.as_ref()),
    )
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    add_functions!(module: check_lomax lomax_logpdf lomax_sample);
    add_functions!(module: lomax_marginal lomax_joint_marginal lomax_conditional);
    Ok(())
}
