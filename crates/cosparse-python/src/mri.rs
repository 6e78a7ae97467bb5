//! Bindings: MRI.

use cosparse::mri::{self, Options};
use cosparse::{c32, c64};
use numpy::{IntoPyArray, PyArrayDescrMethods, PyUntypedArray, PyUntypedArrayMethods};
use pyo3::prelude::*;

use crate::convert::{Buffer, Number, raise};
use crate::learn::NativeModel;
use crate::recovery::{Reports, report};
use crate::watch::watched;

/// Python's `Scan`.
#[derive(FromPyObject)]
struct Scan<'py> {
    kspace: Bound<'py, PyUntypedArray>,
    trajectory: Option<Bound<'py, PyUntypedArray>>,
    shape: Option<Vec<usize>>,
    maps: Option<Bound<'py, PyUntypedArray>>,
    model: Option<Bound<'py, NativeModel>>,
    callback: Option<Bound<'py, PyAny>>,
}

impl Scan<'_> {
    fn is_single(&self) -> bool {
        self.kspace.dtype().itemsize() == size_of::<c32>()
    }

    /// Runs `job(kspace, its shape, options)` with the GIL released.
    fn run<T: Number, R: Send>(
        &self,
        job: impl FnOnce(&[T], &[usize], &Options<T>) -> cosparse::Result<R> + Send,
    ) -> PyResult<R> {
        let (kspace, sides) = (
            Buffer::<T>::new(&self.kspace)?,
            self.kspace.shape().to_vec(),
        );
        let maps = Buffer::<T>::optional(self.maps.as_ref())?;
        let trajectory = Buffer::<f64>::optional(self.trajectory.as_ref())?;
        let (shape, prior) = (
            self.shape.as_deref(),
            self.model.as_ref().map(|model| &model.get().0),
        );
        watched(
            self.kspace.py(),
            self.callback.clone().map(Bound::unbind),
            |monitor| {
                let options = Options {
                    trajectory: trajectory.as_ref().map(AsRef::as_ref),
                    shape,
                    maps: maps.as_ref().map(AsRef::as_ref),
                    prior,
                    monitor,
                };
                job(kspace.as_ref(), &sides, &options)
            },
        )
    }
}

#[pyfunction]
fn image_shape(
    kspace: Vec<usize>,
    trajectory: Option<Bound<'_, PyUntypedArray>>,
    shape: Option<Vec<usize>>,
) -> PyResult<Vec<usize>> {
    let trajectory = Buffer::<f64>::optional(trajectory.as_ref())?;
    let options = Options::<c32> {
        trajectory: trajectory.as_ref().map(AsRef::as_ref),
        shape: shape.as_deref(),
        ..Options::default()
    };
    mri::image_shape(&kspace, &options).map_err(raise)
}

#[pyfunction]
fn reconstruct(scan: Scan<'_>, is_stack: bool) -> Reports<'_> {
    fn run<T: Number>(scan: Scan<'_>, is_stack: bool) -> Reports<'_> {
        let recoveries = scan.run::<T, _>(|kspace, shape, options| match is_stack {
            true => mri::reconstruct_stack(kspace, shape, options),
            false => mri::reconstruct(kspace, shape, options).map(|one| vec![one]),
        })?;
        report(scan.kspace.py(), recoveries, is_stack)
    }
    match scan.is_single() {
        true => run::<c32>(scan, is_stack),
        false => run::<c64>(scan, is_stack),
    }
}

#[pyfunction]
fn estimate_maps(scan: Scan<'_>, sets: Option<usize>) -> PyResult<Bound<'_, PyAny>> {
    fn run<T: Number>(scan: Scan<'_>, sets: Option<usize>) -> PyResult<Bound<'_, PyAny>> {
        let maps = scan.run::<T, _>(|kspace, shape, options| {
            mri::estimate_maps(kspace, shape, sets, options)
        })?;
        Ok(maps.into_pyarray(scan.kspace.py()).into_any())
    }
    match scan.is_single() {
        true => run::<c32>(scan, sets),
        false => run::<c64>(scan, sets),
    }
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(estimate_maps, module)?)?;
    module.add_function(wrap_pyfunction!(image_shape, module)?)?;
    module.add_function(wrap_pyfunction!(reconstruct, module)?)
}
