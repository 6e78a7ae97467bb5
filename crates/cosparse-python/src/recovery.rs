//! Runs a decoder on each right-hand side, and hands the reports to Python.

use cosparse::{Monitor, Operator, Recovery, Status, batch};
use numpy::{Element, IntoPyArray, PyUntypedArray};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};
use pyo3::{IntoPyObjectExt, intern};

use crate::convert::{Buffer, Number};
use crate::noise::NativeNoise;
use crate::operators::Native;
use crate::priors::prior_to_py;
use crate::watch::watched;

/// The fields of Python's `Recovery`.
pub type Reports<'py> = PyResult<Bound<'py, PyDict>>;

/// Python's `Problem`.
#[derive(FromPyObject)]
pub struct Problem<'py> {
    pub native: Bound<'py, Native>,
    /// One right-hand side in each row.
    pub y: Bound<'py, PyUntypedArray>,
    pub callback: Option<Bound<'py, PyAny>>,
    pub is_batch: bool,
}

/// A decoder of `(a, y, index of y, monitor)`.
pub type Decoder<'a, T> = &'a (
        dyn Fn(&dyn Operator<T>, &[T], usize, &dyn Monitor) -> cosparse::Result<Recovery<T>> + Sync
    );

impl<'py> Problem<'py> {
    /// Runs `job(a, all of y, monitor)` with the GIL released.
    pub fn run<T: Number, R: Send>(
        &self,
        job: impl FnOnce(&dyn Operator<T>, &[T], &dyn Monitor) -> cosparse::Result<R> + Send,
    ) -> PyResult<R> {
        let a = self.native.get().get::<T>()?.as_ref();
        let y = Buffer::<T>::new(&self.y)?;
        let callback = self.callback.clone().map(Bound::unbind);
        watched(self.y.py(), callback, |monitor| job(a, y.as_ref(), monitor))
    }

    /// Decodes every right-hand side.
    pub fn decode<T: Number>(&self, decoder: Decoder<'_, T>) -> Reports<'py> {
        let recoveries = self.run(|a, y, monitor| {
            batch::each(a, y, monitor, |y, index, monitor| {
                decoder(a, y, index, monitor)
            })
        })?;
        report(self.y.py(), recoveries, self.is_batch)
    }
}

/// The fields of Python's `Recovery`. A batch's arrays are flat, with one problem after the other.
#[inline(never)]
pub fn report<T: Number>(py: Python<'_>, mut all: Vec<Recovery<T>>, is_batch: bool) -> Reports<'_> {
    let fields = PyDict::new(py);
    let mut statuses = all.iter().map(|each| each.status);
    let status = statuses.find(|&status| status != Status::Converged);
    fields.set_item(
        intern!(py, "status"),
        status.unwrap_or(Status::Converged).name(),
    )?;
    let mut methods = Vec::new();
    for each in &all {
        if !methods.contains(&each.method) {
            methods.push(each.method);
        }
    }
    fields.set_item(intern!(py, "method"), methods.join(", "))?;
    let counts: Vec<i64> = all.iter().map(|each| each.iterations as i64).collect();
    fields.set_item(
        intern!(py, "iterations"),
        numbers(py, Some(counts), is_batch)?,
    )?;
    let measure =
        |get: fn(&Recovery<T>) -> Option<f64>| numbers(py, all.iter().map(get).collect(), is_batch);
    fields.set_item(
        intern!(py, "objective"),
        measure(|each| Some(each.objective))?,
    )?;
    fields.set_item(
        intern!(py, "residual_norm"),
        measure(|each| Some(each.residual_norm))?,
    )?;
    fields.set_item(intern!(py, "gap"), measure(|each| each.gap)?)?;
    fields.set_item(intern!(py, "noise_std"), measure(|each| each.noise_std)?)?;
    let x = all.iter_mut().map(|each| Some(std::mem::take(&mut each.x)));
    fields.set_item(intern!(py, "x"), joined(py, x.collect()))?;
    let dual = all.iter_mut().map(|each| each.dual.take());
    fields.set_item(intern!(py, "dual"), joined(py, dual.collect()))?;
    let std = all.iter_mut().map(|each| each.std.take());
    fields.set_item(intern!(py, "std"), joined(py, std.collect()))?;
    if all.iter().any(|each| each.inclusion.is_some()) {
        let inclusion = all.iter_mut().map(|each| each.inclusion.take());
        fields.set_item("inclusion", joined(py, inclusion.collect()))?;
        fields.set_item(
            "_effects",
            Vec::from_iter(all.iter_mut().map(|each| std::mem::take(&mut each.effects))),
        )?;
    }
    if is_batch {
        let names = all.iter().map(|each| each.status.name());
        fields.set_item("statuses", PyTuple::new(py, names)?)?;
    }
    let gathered = |mut values: Vec<_>| match is_batch {
        true => PyTuple::new(py, values).map(Bound::into_any),
        false => Ok(values.swap_remove(0)),
    };
    if all.iter().any(|each| each.noise.is_some()) {
        let models = all
            .iter_mut()
            .map(|each| each.noise.take().map(NativeNoise));
        fields.set_item("noise", models.collect::<Vec<_>>())?;
    }
    let to_python = |prior| prior_to_py(py, prior);
    if all.iter().any(|each| each.prior.is_some()) {
        let priors = all.iter_mut().map(|each| {
            each.prior
                .take()
                .map(to_python)
                .transpose()?
                .into_bound_py_any(py)
        });
        fields.set_item("prior", gathered(priors.collect::<PyResult<_>>()?)?)?;
    }
    if all.iter().any(|each| !each.band_priors.is_empty()) {
        let bands = all.into_iter().map(|each| {
            let priors: PyResult<Vec<_>> = each.band_priors.into_iter().map(to_python).collect();
            PyTuple::new(py, priors?).map(Bound::into_any)
        });
        fields.set_item("band_priors", gathered(bands.collect::<PyResult<_>>()?)?)?;
    }
    Ok(fields)
}

/// An array for a batch, a number for one problem, and `None` unless every problem has one.
fn numbers<'py, N: Element + IntoPyObject<'py>>(
    py: Python<'py>,
    values: Option<Vec<N>>,
    is_batch: bool,
) -> PyResult<Bound<'py, PyAny>> {
    match is_batch {
        true => values
            .map(|values| values.into_pyarray(py))
            .into_bound_py_any(py),
        false => values
            .and_then(|mut values| values.pop())
            .into_bound_py_any(py),
    }
}

fn joined<N: Element + Copy>(
    py: Python<'_>,
    parts: Option<Vec<Vec<N>>>,
) -> Option<Bound<'_, PyAny>> {
    let mut parts = parts?;
    let whole = if parts.len() == 1 {
        parts.swap_remove(0)
    } else {
        parts.concat()
    };
    Some(whole.into_pyarray(py).into_any())
}
