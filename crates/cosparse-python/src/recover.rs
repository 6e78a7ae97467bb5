//! Bindings: `recover`, and the decoders with compressible priors.

use cosparse::decode::compressible::{self, Reweighting};
use cosparse::prior::Threshold;
use cosparse::recover::{Belief, Regression, Settings, Uncertainty};
use numpy::{Element, IntoPyArray, PyArray1, PyReadonlyArray1, PyUntypedArrayMethods};
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use crate::convert::{Number, raise, with_scalar};
use crate::learn::NativeModel;
use crate::noise::NativeNoise;
use crate::operators::Native;
use crate::priors::{lomax_from_py, prior_from_py};
use crate::recovery::{Decoder, Problem, Reports, report};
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
    settings: (Option<f64>, bool, Option<usize>, Option<Vec<i64>>, bool),
) -> Reports<'py> {
    let (noise_std, nonnegative, max_iter, groups, joint) = settings;
    let groups = groups.as_deref();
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
        let decoder: Decoder<T> = &|a, y, _, monitor| {
            cosparse::recover(a, y, &Settings { basis, prior, noise, noise_std, nonnegative, groups, joint, max_iter, monitor })
        };
        match joint {
            true => report(problem.y.py(), vec![problem.run(|a, y, monitor| decoder(a, y, 0, monitor))?], false),
            false => problem.decode(decoder),
        }
    })
}

type Model<'py> = PyResult<Bound<'py, PyTuple>>;

/// The report, the intercept as an array of one entry, and the fields of the uncertainty.
fn model<T: Number<Wide: Element>>(py: Python<'_>, model: Regression<T>) -> Model<'_> {
    let Uncertainty {
        features,
        errors,
        noise,
    } = model.uncertainty;
    let uncertainty = (features, errors.into_pyarray(py), noise);
    let intercept = vec![model.intercept].into_pyarray(py);
    (
        report(py, vec![model.recovery], false)?,
        intercept,
        uncertainty,
    )
        .into_pyobject(py)
}

#[pyfunction]
fn regress(problem: Problem<'_>, weights: Option<Vec<f64>>) -> Model<'_> {
    with_scalar!(problem.y.dtype(), T => model(problem.y.py(), problem.run::<T, _>(|a, y, monitor| {
        cosparse::recover::regress_weighted(a, y, weights.as_deref(), monitor)
    })?))
}

#[pyfunction]
fn regress_counts(problem: Problem<'_>, weights: Option<Vec<f64>>) -> Model<'_> {
    let fit = problem.run(|a, y, monitor| {
        cosparse::recover::regress_counts(a, y, weights.as_deref(), monitor)
    })?;
    model(problem.y.py(), fit)
}

/// The problem's `y` holds the labels.
#[pyfunction]
fn classify(problem: Problem<'_>, weights: Option<Vec<f64>>) -> PyResult<Vec<Bound<'_, PyTuple>>> {
    let fit = problem.run(|a, y: &[f64], monitor| {
        let labels = Vec::from_iter(y.iter().map(|&label| label as usize));
        cosparse::classify(a, &labels, weights.as_deref(), monitor)
    })?;
    fit.models
        .into_iter()
        .map(|each| model(problem.y.py(), each))
        .collect()
}

#[pyfunction]
fn select(inclusion: PyReadonlyArray1<f64>, fdr: f64) -> PyResult<Vec<usize>> {
    cosparse::recover::select(&inclusion.as_array().to_vec(), fdr).map_err(raise)
}

#[pyfunction]
fn credible_sets(
    inclusion: PyReadonlyArray1<f64>,
    effects: Vec<Vec<(usize, f64)>>,
    coverage: f64,
) -> PyResult<Vec<Vec<usize>>> {
    cosparse::recover::credible_sets(&inclusion.as_array().to_vec(), &effects, coverage)
        .map_err(raise)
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
    module.add_function(wrap_pyfunction!(regress_counts, module)?)?;
    module.add_function(wrap_pyfunction!(classify, module)?)?;
    module.add_function(wrap_pyfunction!(select, module)?)?;
    module.add_function(wrap_pyfunction!(credible_sets, module)?)?;
    module.add_function(wrap_pyfunction!(reweighted, module)?)?;
    module.add_function(wrap_pyfunction!(lomax_map, module)?)
}
