//! Bindings: priors and their decay.

macro_rules! add_functions {
    ($module:ident: $($function:ident)+) => {
        $($module.add_function(wrap_pyfunction!($function, $module)?)?;)+
    };
}

mod compressibility;
mod lomax;

pub use lomax::lomax_from_py;

use cosparse::parallel;
use cosparse::prior::{self, Band, Decay, Family, Function, Prior, Threshold};
use numpy::{PyArray1, PyUntypedArray};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;

use crate::convert::{Buffer, raise};
use crate::watch::watched;

type Array<'py> = Bound<'py, PyUntypedArray>;
type Values<'py> = PyResult<Bound<'py, PyArray1<f64>>>;
type Object<'py> = Bound<'py, PyAny>;

/// The Rust value of a `cosparse.priors.Prior`.
pub fn prior_from_py(prior: &Object<'_>) -> PyResult<Prior> {
    expect_class(prior, "Prior", "a scalar prior from cosparse.priors")?;
    let (name, q, scale, s): (String, f64, f64, Option<f64>) =
        prior.call_method0("_parts")?.extract()?;
    Family::from_name(&name, s)
        .and_then(|family| Prior::new(family, q, scale))
        .map_err(raise)
}

/// The `cosparse.priors.Prior` of a Rust value.
pub fn prior_to_py(py: Python<'_>, prior: Prior) -> PyResult<Object<'_>> {
    let family = prior.family();
    let s = if let Family::ScaleMixture { s } = family {
        Some(s)
    } else {
        None
    };
    let parts = (family.name(), prior.q(), prior.scale(), s);
    py.import("cosparse.priors")?
        .call_method1("_from_parts", parts)
}

fn expect_class(prior: &Object<'_>, class: &str, wanted: &str) -> PyResult<()> {
    if prior.is_instance(&prior.py().import("cosparse.priors")?.getattr(class)?)? {
        return Ok(());
    }
    let found = prior.get_type().name()?;
    Err(PyTypeError::new_err(format!(
        "prior must be {wanted}, not {found}"
    )))
}

/// `count` values, of which `fill(first, block)` gives some; on all threads, and stopped by Ctrl-C.
fn in_blocks<V: Copy + Default + Send>(
    py: Python<'_>,
    count: usize,
    fill: &(dyn Fn(usize, &mut [V]) + Sync),
) -> PyResult<Vec<V>> {
    const BLOCK: usize = 1024;
    let mut out = vec![V::default(); count];
    watched(py, None, |monitor| {
        let blocks = out.chunks_mut(BLOCK).enumerate();
        parallel::for_each(50 * count, blocks, |(index, block)| {
            if monitor.proceed(cosparse::Progress::at(index * BLOCK, count)) {
                fill(index * BLOCK, block);
            }
        });
        Ok(())
    })?;
    Ok(out)
}

/// `value(0), value(1), …`, [`in_blocks`].
fn tabulate<V: Copy + Default + Send>(
    py: Python<'_>,
    count: usize,
    value: &(dyn Fn(usize) -> V + Sync),
) -> PyResult<Vec<V>> {
    in_blocks(py, count, &|first, block| {
        (first..).zip(block).for_each(|(i, slot)| *slot = value(i));
    })
}

#[pyfunction]
fn check(prior: &Object<'_>) -> PyResult<()> {
    prior_from_py(prior).map(drop)
}

#[pyfunction]
fn evaluate<'py>(prior: &Object<'py>, function: &str, x: &Array<'py>) -> Values<'py> {
    let function = match function {
        "pdf" => Function::Pdf,
        "logpdf" => Function::LnPdf,
        "cdf" => Function::Cdf,
        "magnitude_cdf" => Function::MagnitudeCdf,
        "magnitude_sf" => Function::MagnitudeSf,
        "magnitude_quantile" => Function::MagnitudeQuantile,
        "magnitude_isf" => Function::MagnitudeIsf,
        other => return Err(PyValueError::new_err(format!("no function {other}"))),
    };
    let (py, prior, x) = (prior.py(), prior_from_py(prior)?, Buffer::<f64>::new(x)?);
    let x = x.as_ref();
    Ok(PyArray1::from_vec(
        py,
        in_blocks(py, x.len(), &|first, block| {
            prior.evaluate(function, &x[first..][..block.len()], block)
        })?,
    ))
}

#[pyfunction]
fn sample<'py>(prior: &Object<'py>, n: usize, seed: u64) -> Values<'py> {
    let (py, prior) = (prior.py(), prior_from_py(prior)?);
    let draws = watched(py, None, |monitor| prior.sample_while(n, seed, monitor))?;
    Ok(PyArray1::from_vec(py, draws))
}

#[pyfunction]
fn order_statistics<'py>(prior: &Object<'py>, n: usize, ranks: &Array<'py>) -> Values<'py> {
    let (py, prior, ranks) = (
        prior.py(),
        prior_from_py(prior)?,
        Buffer::<usize>::new(ranks)?,
    );
    let ranks = ranks.as_ref();
    Ok(PyArray1::from_vec(
        py,
        tabulate(py, ranks.len(), &|i| prior.order_statistic(ranks[i], n))?,
    ))
}

/// The lower and upper ends for each rank in turn.
#[pyfunction]
fn band<'py>(
    prior: &Object<'py>,
    n: usize,
    ranks: &Array<'py>,
    level: f64,
    exact: bool,
) -> Values<'py> {
    let (py, prior, ranks) = (
        prior.py(),
        prior_from_py(prior)?,
        Buffer::<usize>::new(ranks)?,
    );
    let (ranks, band) = (
        ranks.as_ref(),
        if exact { Band::Exact } else { Band::Normal },
    );
    let ends = tabulate(py, ranks.len(), &|i| {
        prior.order_statistic_band(ranks[i], n, level, band)
    })?;
    Ok(PyArray1::from_vec(py, ends.into_flattened()))
}

#[pyfunction]
fn decay(prior: &Object<'_>, n: usize) -> PyResult<(f64, f64)> {
    let decay = prior_from_py(prior)?.decay(n).map_err(raise)?;
    Ok((decay.p, decay.radius))
}

#[pyfunction]
fn fit<'py>(
    name: &str,
    s: Option<f64>,
    x: &Array<'py>,
    by_likelihood: bool,
) -> PyResult<Object<'py>> {
    let values = Buffer::<f64>::new(x)?;
    let values = values.as_ref();
    let fitted = watched(x.py(), None, |_| match (name, s, by_likelihood) {
        ("scale-mixture", None, true) => Prior::fit_scale_mixture(values),
        ("scale-mixture", None, false) => Prior::fit_scale_mixture_order_statistics(values),
        (_, _, true) => Prior::fit(Family::from_name(name, s)?, values),
        (_, _, false) => Prior::fit_order_statistics(Family::from_name(name, s)?, values),
    })?;
    prior_to_py(x.py(), fitted)
}

#[pyfunction]
fn fit_decay(
    x: &Array<'_>,
    terms: Option<usize>,
    width: Option<f64>,
    tail_probability: Option<f64>,
    seed: u64,
) -> PyResult<(f64, f64)> {
    let values = Buffer::<f64>::new(x)?;
    let threshold = width
        .map(Threshold::Log)
        .or(tail_probability.map(Threshold::TailProbability));
    let fit = || Decay::fit(values.as_ref(), terms, threshold.unwrap_or_default(), seed);
    let decay = watched(x.py(), None, |_| fit())?;
    Ok((decay.p, decay.radius))
}

#[pyfunction]
fn decay_at<'py>(p: f64, radius: f64, ranks: &Array<'py>) -> Values<'py> {
    let (decay, values) = (Decay { p, radius }, Buffer::<f64>::new(ranks)?);
    Ok(PyArray1::from_iter(
        ranks.py(),
        values.as_ref().iter().map(|&rank| decay.at(rank)),
    ))
}

#[pyfunction]
fn best_term_error(p: f64, radius: f64, terms: usize, r: f64) -> PyResult<f64> {
    Decay { p, radius }.best_term_error(terms, r).map_err(raise)
}

#[pyfunction]
fn terms_for_share(p: f64, radius: f64, share: f64) -> PyResult<usize> {
    Decay { p, radius }.terms_for_share(share).map_err(raise)
}

#[pyfunction]
fn resolvable_terms(m: usize, n: usize) -> usize {
    prior::resolvable_terms(m, n)
}

#[pyfunction]
fn generalized_gaussian_shape(p: f64, n: usize) -> PyResult<f64> {
    prior::generalized_gaussian_shape(p, n).map_err(raise)
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    add_functions!(module: check evaluate sample order_statistics band decay fit fit_decay decay_at);
    add_functions!(module: best_term_error terms_for_share resolvable_terms);
    add_functions!(module: generalized_gaussian_shape);
    module.add("MOST_DRAWS", prior::MOST_DRAWS)?;
    compressibility::register(module)?;
    lomax::register(module)
}
