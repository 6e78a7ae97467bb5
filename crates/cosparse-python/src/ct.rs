//! Bindings: computed tomography.

use cosparse::Real;
use cosparse::ct::{self, Options, Scan};
use numpy::{PyArrayDescrMethods, PyUntypedArray, PyUntypedArrayMethods};
use pyo3::prelude::*;

use crate::convert::{Buffer, Number};
use crate::learn::NativeModel;
use crate::recovery::{Reports, report};
use crate::watch::watched;

type Array<'py> = Bound<'py, PyUntypedArray>;

/// Python's `Scan`.
#[derive(FromPyObject)]
struct Job<'py> {
    sinogram: Array<'py>,
    angles: Vec<f64>,
    center: Option<f64>,
    flats: Option<Array<'py>>,
    darks: Option<Array<'py>>,
    source_distance: Option<f64>,
    size: Option<usize>,
    rings: Option<bool>,
    prior: Option<Bound<'py, NativeModel>>,
    callback: Option<Py<PyAny>>,
}

impl<'py> Job<'py> {
    fn is_single(&self) -> bool {
        self.sinogram.dtype().itemsize() == 4
    }

    /// Calls `work` with the GIL released.
    fn run<R: Real + Number, V: Send>(
        self,
        work: impl FnOnce(&Scan<R>, &Options) -> cosparse::Result<V> + Send,
    ) -> PyResult<V> {
        let (samples, shape) = (
            Buffer::<R>::new(&self.sinogram)?,
            self.sinogram.shape().to_vec(),
        );
        let flats = Buffer::<R>::optional(self.flats.as_ref())?;
        let darks = Buffer::<R>::optional(self.darks.as_ref())?;
        let scan = Scan::new(samples.as_ref(), &shape, &self.angles)
            .with_flats(flats.as_ref().map(Buffer::as_ref))
            .with_darks(darks.as_ref().map(Buffer::as_ref));
        let mut options = Options::default();
        (options.center, options.source_distance) = (self.center, self.source_distance);
        (options.size, options.rings) = (self.size, self.rings);
        options.prior = self.prior.as_ref().map(|prior| &prior.get().0);
        watched(self.sinogram.py(), self.callback, |monitor| {
            let mut options = options;
            options.monitor = monitor;
            work(&scan, &options)
        })
    }

    fn reconstruct<R: Real + Number>(self, surveyed: Option<f64>) -> Reports<'py> {
        let py = self.sinogram.py();
        let found = self.run::<R, _>(|scan, options| match surveyed {
            Some(center) => ct::reconstruct_about(scan, center, options),
            None => ct::reconstruct(scan, options),
        })?;
        let fields = report(py, vec![found.recovery], false)?;
        fields.set_item("shape", found.shape)?;
        fields.set_item("center", found.center)?;
        fields.set_item("truncated", found.is_truncated)?;
        Ok(fields)
    }
}

/// With the center that `survey` gave, the job may be part of a stack.
#[pyfunction]
fn reconstruct(job: Job<'_>, surveyed: Option<f64>) -> Reports<'_> {
    match job.is_single() {
        true => job.reconstruct::<f32>(surveyed),
        false => job.reconstruct::<f64>(surveyed),
    }
}

#[pyfunction]
fn survey(job: Job<'_>) -> PyResult<f64> {
    match job.is_single() {
        true => job.run(ct::survey::<f32>),
        false => job.run(ct::survey::<f64>),
    }
}

#[pyfunction]
fn surveyed_rows(rows: usize) -> Vec<usize> {
    ct::surveyed_rows(rows)
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(reconstruct, module)?)?;
    module.add_function(wrap_pyfunction!(survey, module)?)?;
    module.add_function(wrap_pyfunction!(surveyed_rows, module)?)
}
