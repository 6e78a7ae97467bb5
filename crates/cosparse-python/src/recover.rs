//! Bindings: `recover`, and the decoders with compressible priors.

use cosparse::decode::compressible::{self, Reweighting};
use cosparse::prior::Threshold;
use cosparse::recover::{Belief, Settings, Uncertainty};
use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1, PyUntypedArrayMethods};
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use crate::convert::{Buffer, with_scalar};
use crate::learn::NativeModel;
use crate::noise::NativeNoise;
use crate::operators::Native;
use crate::priors::{lomax_from_py, prior_from_py};
use crate::recovery::{Problem, Reports, report};
use crate::watch::watched;

type Optional<'py> = Option<Bound<'py, PyAny>>;

#[pyfunction]
fn recover<'py>(
    problem: Problem<'py>,
    basis: Option<Bound<'py, Native>>,
    distribution: Optional<'py>,
    lomax: Optional<'py>,
    model: Option<Bound<'py, NativeModel>>,
    noise: Option<Bound<'py, NativeNoise>>,
    settings: (Option<f64>, bool, Option<usize>),
) -> Reports<'py> {
    let (noise_std, nonnegative, max_iter) = settings;
    let noise = noise.as_ref().map(|noise| &noise.get().0);
    let lomax = lomax.as_ref().map(lomax_from_py).transpose()?;
    let prior = match (distribution, &lomax) {
        (Some(prior), _) => Belief::Distribution(prior_from_py(&prior)?),
        (_, Some(prior)) => Belief::Lomax(prior),
        _ => model
            .as_ref()
            .map_or(Belief::Learned, |model| Belief::Model(&model.get().0)),
    };
    with_scalar!(problem.y.dtype(), T => {
        let basis = basis.as_ref().map(|basis| basis.get().get::<T>()).transpose()?;
        let basis = basis.map(AsRef::as_ref);
        problem.decode::<T>(&|a, y, _, monitor| {
            cosparse::recover::recover(a, y, &Settings { basis, prior, noise, noise_std, nonnegative, max_iter, monitor })
        })
    })
}

/// The report, the intercept as an array of one entry, and the fields of the uncertainty.
#[pyfunction]
fn regress(problem: Problem<'_>) -> PyResult<Bound<'_, PyTuple>> {
    let py = problem.y.py();
    with_scalar!(problem.y.dtype(), T => {
        let features = problem.native.get().get::<T>()?.as_ref();
        let y = Buffer::<T>::new(&problem.y)?;
        let model = watched(py, problem.callback.map(Bound::unbind), |monitor| {
            cosparse::recover::regress(features, y.as_ref(), monitor)
        })?;
        let Uncertainty { features, errors, noise } = model.uncertainty;
        let uncertainty = (features, errors.into_pyarray(py), noise);
        let intercept = vec![model.intercept].into_pyarray(py);
        (report(py, vec![model.recovery], false)?, intercept, uncertainty).into_pyobject(py)
    })
}

#[pyfunction]
fn predictive_std<'py>(
    samples: Bound<'py, Native>,
    features: usize,
    errors: PyReadonlyArray1<f64>,
    noise: f64,
) -> PyResult<Bound<'py, PyArray1<f64>>> {
    let uncertainty = Uncertainty {
        features,
        errors: errors.as_array().to_vec(),
        noise,
    };
    let (py, samples) = (samples.py(), samples.get().get::<f64>()?.as_ref());
    let std = watched(py, None, |_| uncertainty.predict(samples))?;
    Ok(std.into_pyarray(py))
}

#[pyfunction]
fn reweighted<'py>(
    problem: Problem<'py>,
    s: f64,
    prior: Optional<'py>,
    epsilon: f64,
    smoothing: Option<f64>,
    threshold: Option<f64>,
    tail_probability: Option<f64>,
) -> Reports<'py> {
    let prior = prior.as_ref().map(prior_from_py).transpose()?;
    let threshold = threshold.map(Threshold::Log);
    let threshold = threshold
        .or(tail_probability.map(Threshold::TailProbability))
        .unwrap_or_default();
    with_scalar!(problem.y.dtype(), T => problem.decode::<T>(&|a, y, _, monitor| {
        let options = Reweighting { s, prior, epsilon, smoothing, threshold, monitor };
        compressible::reweighted(a, y, &options)
    }))
}

#[pyfunction]
fn lomax_map<'py>(problem: Problem<'py>, prior: Bound<'py, PyAny>, noise_std: f64) -> Reports<'py> {
    let prior = lomax_from_py(&prior)?;
    with_scalar!(problem.y.dtype(), T => problem.decode::<T>(&|a, y, _, monitor| {
        compressible::lomax_map(a, y, &prior, noise_std, monitor)
    }))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(recover, module)?)?;
    module.add_function(wrap_pyfunction!(predictive_std, module)?)?;
    module.add_function(wrap_pyfunction!(regress, module)?)?;
    module.add_function(wrap_pyfunction!(reweighted, module)?)?;
    module.add_function(wrap_pyfunction!(lomax_map, module)?)
}
