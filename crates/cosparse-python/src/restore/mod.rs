//! Bindings: denoising, despiking, declipping, inpainting, deblurring, and the cascade.

mod blocks;

use std::path::PathBuf;

use cosparse::learn::denoiser::{self, Training};
use cosparse::model::Model;
use cosparse::model::cascade::Cascade;
use cosparse::restore::{self, Image, Options, Restored};
use cosparse_io::CheckpointFile;
use numpy::{IntoPyArray, PyUntypedArray, PyUntypedArrayMethods};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;

use crate::convert::{Buffer, Number, flags, with_scalar};
use crate::learn::{NativeModel, SignalsArgument};
use crate::noise::NativeNoise;
use crate::watch::watched;

type Array<'py> = Bound<'py, PyUntypedArray>;
/// The samples, and whether they agree with the data.
type Samples<'py> = PyResult<(Bound<'py, PyAny>, bool)>;
type Restorer<'a, T> = &'a (dyn Fn(&Image<T>, &Options) -> cosparse::Result<Restored<T>> + Sync);

/// Python's `Job`.
#[derive(FromPyObject)]
struct Job<'py> {
    image: Array<'py>,
    channel_axis: Option<usize>,
    prior: Option<Bound<'py, NativeModel>>,
    noise: Option<Bound<'py, NativeNoise>>,
    noise_std: Option<f64>,
    callback: Option<Py<PyAny>>,
}

impl<'py> Job<'py> {
    /// Calls `work` with the GIL released.
    fn run<T: Number, R: Send>(
        self,
        work: impl Fn(&Image<T>, &Options) -> cosparse::Result<R> + Sync,
    ) -> PyResult<R> {
        let (samples, shape) = (Buffer::<T>::new(&self.image)?, self.image.shape().to_vec());
        let image = Image::new(samples.as_ref(), &shape);
        let image = self
            .channel_axis
            .map_or(image, |axis| image.with_channels(axis));
        let (prior, noise_std) = (
            self.prior.as_ref().map(|prior| &prior.get().0),
            self.noise_std,
        );
        let noise = self.noise.as_ref().map(|noise| &noise.get().0);
        watched(self.image.py(), self.callback, |monitor| {
            work(
                &image,
                &Options {
                    prior,
                    denoiser: None,
                    noise,
                    noise_std,
                    monitor,
                },
            )
        })
    }

    fn restored<T: Number>(self, restorer: Restorer<'_, T>) -> Samples<'py> {
        let py = self.image.py();
        let Restored {
            samples, status, ..
        } = self.run(restorer)?;
        Ok((
            samples.into_pyarray(py).into_any(),
            status == cosparse::Status::Converged,
        ))
    }
}

#[pyfunction]
fn learn_noise(job: Job<'_>) -> PyResult<NativeNoise> {
    with_scalar!(job.image.dtype(), T => job.run::<T, _>(|image, _| cosparse::noise::learn(image).map(NativeNoise)))
}

#[pyfunction]
fn despike(job: Job<'_>) -> Samples<'_> {
    with_scalar!(job.image.dtype(), T => job.restored::<T>(&restore::despike))
}

#[pyfunction]
fn declip(job: Job<'_>) -> Samples<'_> {
    with_scalar!(job.image.dtype(), T => job.restored::<T>(&restore::declip))
}

#[pyfunction]
fn denoise(job: Job<'_>) -> Samples<'_> {
    with_scalar!(job.image.dtype(), T => job.restored::<T>(&restore::denoise))
}

#[pyfunction]
fn inpaint<'py>(job: Job<'py>, missing: Option<Array<'py>>) -> Samples<'py> {
    let missing = missing.as_ref().map(flags).transpose()?;
    let missing = missing.as_deref();
    with_scalar!(job.image.dtype(), T => {
        job.restored::<T>(&|image, options| restore::inpaint(image, missing, options))
    })
}

#[pyfunction]
fn deblur<'py>(job: Job<'py>, kernel: Array<'py>) -> Samples<'py> {
    let (taps, shape) = (Buffer::<f64>::new(&kernel)?, kernel.shape().to_vec());
    with_scalar!(job.image.dtype(), T => {
        job.restored::<T>(&|image, options| restore::deblur(image, taps.as_ref(), &shape, options))
    })
}

/// Python's `Training`.
#[derive(FromPyObject)]
struct TrainingArgument<'py> {
    steps: Option<usize>,
    noisy: bool,
    /// Each noisy image, and then its clean twin.
    pairs: Option<SignalsArgument<'py>>,
    initial: Option<PyRef<'py, NativeModel>>,
    from_scratch: bool,
    seed: u64,
    checkpoint: Option<PathBuf>,
    callback: Option<Py<PyAny>>,
}

#[pyfunction]
fn learn_denoiser(
    py: Python<'_>,
    images: Option<SignalsArgument<'_>>,
    training: TrainingArgument<'_>,
) -> PyResult<NativeModel> {
    let images = images.map(SignalsArgument::hold).transpose()?;
    let pairs = training.pairs.map(SignalsArgument::hold).transpose()?;
    let initial = match training.initial.as_deref() {
        None => None,
        Some(NativeModel(Model::Cascade(cascade))) => Some(cascade.clone()),
        Some(_) => return Err(PyTypeError::new_err("initial must be a Cascade")),
    };
    let (steps, from_scratch, seed) = (training.steps, training.from_scratch, training.seed);
    let (noisy, checkpoints) = (training.noisy, training.checkpoint.map(CheckpointFile));
    let cascade = watched(py, training.callback, |monitor| {
        let [images, pairs] = [&images, &pairs].map(|own| own.as_ref().map(|own| own.grids()));
        let training = Training {
            steps: steps.unwrap_or(Training::default().steps),
            noisy,
            pairs: pairs.as_deref().unwrap_or_default().as_chunks().0,
            initial: initial.as_ref(),
            from_scratch,
            seed,
            checkpoints: checkpoints.as_ref().map(|file| file as _),
            monitor,
        };
        denoiser::learn_denoiser(&images.unwrap_or_default(), &training)
    })?;
    Ok(NativeModel(Model::Cascade(cascade)))
}

#[pyfunction]
fn shipped_cascade() -> NativeModel {
    NativeModel(Model::Cascade(Cascade::shipped()))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    blocks::register(module)?;
    module.add_function(wrap_pyfunction!(learn_noise, module)?)?;
    module.add_function(wrap_pyfunction!(despike, module)?)?;
    module.add_function(wrap_pyfunction!(declip, module)?)?;
    module.add_function(wrap_pyfunction!(denoise, module)?)?;
    module.add_function(wrap_pyfunction!(inpaint, module)?)?;
    module.add_function(wrap_pyfunction!(deblur, module)?)?;
    module.add_function(wrap_pyfunction!(learn_denoiser, module)?)?;
    module.add_function(wrap_pyfunction!(shipped_cascade, module)?)
}
