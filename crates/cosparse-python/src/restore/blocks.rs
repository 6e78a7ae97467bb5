//! Bindings: restoring an array in blocks. What passes between the steps is plain data, so it pickles.

use std::ops::Range;

use cosparse::Monitor;
use cosparse::restore::blocks::{
    Block, Blocks, Encoded, Span, Statistics, Summary, Task, Validation,
};
use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1, PyUntypedArrayMethods};
use pyo3::prelude::*;

use super::Array;
use crate::convert::{Buffer, raise, with_scalar};
use crate::learn::NativeModel;
use crate::noise::NativeNoise;
use crate::watch::watched;

/// The start and the end along each axis.
type Ends = Vec<(usize, usize)>;
type SummaryOut<'py> = (Ends, Bound<'py, PyArray1<f64>>, Bound<'py, PyArray1<u8>>);
type SummaryIn<'py> = (Ends, PyReadonlyArray1<'py, f64>, PyReadonlyArray1<'py, u8>);

/// Python's `Plan`.
#[derive(FromPyObject)]
struct Plan<'py> {
    shape: Vec<usize>,
    channel_axis: Option<usize>,
    is_complex: bool,
    #[pyo3(attribute("native_prior"))]
    prior: Option<Bound<'py, NativeModel>>,
    #[pyo3(attribute("native_noise"))]
    noise: Option<Bound<'py, NativeNoise>>,
    noise_std: Option<f64>,
    kernel: Option<Array<'py>>,
    inpaints: bool,
}

impl Plan<'_> {
    /// Calls `work` with the GIL released.
    fn run<R: Send>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(&Blocks, &dyn Monitor) -> cosparse::Result<R> + Send,
    ) -> PyResult<R> {
        let (shape, axis, is_complex) = (&self.shape, self.channel_axis, self.is_complex);
        let prior = self.prior.as_ref().map(|prior| &prior.get().0);
        let noise = self.noise.as_ref().map(|noise| &noise.get().0);
        let kernel = self
            .kernel
            .as_ref()
            .map(|kernel| Buffer::<f64>::new(kernel).map(|taps| (taps, kernel.shape().to_vec())))
            .transpose()?;
        let task = match (self.inpaints, &kernel) {
            (true, _) => Task::Inpaint,
            (_, Some(_)) => Task::Deblur(self.noise_std),
            (_, None) => Task::Denoise(self.noise_std),
        };
        watched(py, None, |monitor| {
            let mut blocks = Blocks::new(shape, axis, is_complex, prior, task)?;
            if let Some(noise) = noise {
                blocks = blocks.with_noise(noise);
            }
            if let Some((taps, sides)) = &kernel {
                blocks = blocks.with_kernel(taps.as_ref(), sides)?;
            }
            work(&blocks, monitor)
        })
    }
}

fn span(ends: Ends) -> Span {
    ends.into_iter().map(|(start, end)| start..end).collect()
}

fn ends(span: Span) -> Ends {
    let pair = |range: Range<usize>| (range.start, range.end);
    span.into_iter().map(pair).collect()
}

fn decoded(groups: Vec<Encoded>) -> cosparse::Result<Vec<Statistics>> {
    groups.into_iter().map(Statistics::decode).collect()
}

fn encoded(groups: Vec<Statistics>) -> Vec<Encoded> {
    groups.into_iter().map(Statistics::encode).collect()
}

/// The channel axis, whether there is alpha, and the blocks' lengths along each axis.
#[pyfunction]
fn arrange(
    py: Python<'_>,
    plan: Plan<'_>,
    stored: Vec<Vec<usize>>,
) -> PyResult<(Option<usize>, bool, Vec<Vec<usize>>)> {
    plan.run(py, |blocks, _| {
        Ok((
            blocks.channel_axis(),
            blocks.has_alpha(),
            blocks.lengths(&stored),
        ))
    })
}

#[pyfunction]
fn summarise<'py>(plan: Plan<'py>, block: Array<'py>, at: Ends) -> PyResult<SummaryOut<'py>> {
    let py = block.py();
    let Summary {
        span,
        values,
        marks,
    } = with_scalar!(block.dtype(), T => {
        let samples = Buffer::<T>::new(&block)?;
        plan.run(py, |blocks, _| blocks.summarise(&Block::new(samples.as_ref(), &span(at))))
    })?;
    Ok((ends(span), values.into_pyarray(py), marks.into_pyarray(py)))
}

/// The statistics, each block's window, and whether the blocks must be validated.
#[pyfunction]
fn survey(
    py: Python<'_>,
    plan: Plan<'_>,
    summaries: Vec<SummaryIn<'_>>,
) -> PyResult<(Vec<Encoded>, Vec<Option<Ends>>, bool)> {
    let summary = |(at, values, marks): SummaryIn| Summary {
        span: span(at),
        values: values.as_array().to_vec(),
        marks: marks.as_array().to_vec(),
    };
    let summaries: Vec<Summary> = summaries.into_iter().map(summary).collect();
    let survey = plan.run(py, |blocks, _| blocks.survey(&summaries))?;
    let has_lines = survey.statistics.iter().any(Statistics::has_dead_lines);
    let windows = survey.windows.into_iter().map(|window| window.map(ends));
    Ok((encoded(survey.statistics), windows.collect(), has_lines))
}

#[pyfunction]
fn validate(
    plan: Plan<'_>,
    statistics: Vec<Encoded>,
    window: Array<'_>,
    at: Ends,
    block: Ends,
) -> PyResult<Validation> {
    with_scalar!(window.dtype(), T => {
        let samples = Buffer::<T>::new(&window)?;
        plan.run(window.py(), |blocks, monitor| {
            let window = Block::new(samples.as_ref(), &span(at));
            blocks.validate(&window, &span(block), &decoded(statistics)?, monitor)
        })
    })
}

#[pyfunction]
fn learn_blend(statistics: Vec<Encoded>, validations: Vec<Validation>) -> PyResult<Vec<Encoded>> {
    let mut statistics = decoded(statistics).map_err(raise)?;
    Blocks::learn(&mut statistics, &validations).map_err(raise)?;
    Ok(encoded(statistics))
}

#[pyfunction]
fn restore_window<'py>(
    plan: Plan<'py>,
    statistics: Vec<Encoded>,
    window: Array<'py>,
    at: Ends,
) -> PyResult<Bound<'py, PyAny>> {
    let py = window.py();
    with_scalar!(window.dtype(), T => {
        let samples = Buffer::<T>::new(&window)?;
        let restored = plan.run(py, |blocks, monitor| {
            let window = Block::new(samples.as_ref(), &span(at));
            blocks.restore(&window, &decoded(statistics)?, monitor)
        })?;
        Ok(restored.into_pyarray(py).into_any())
    })
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(arrange, module)?)?;
    module.add_function(wrap_pyfunction!(summarise, module)?)?;
    module.add_function(wrap_pyfunction!(survey, module)?)?;
    module.add_function(wrap_pyfunction!(validate, module)?)?;
    module.add_function(wrap_pyfunction!(learn_blend, module)?)?;
    module.add_function(wrap_pyfunction!(restore_window, module)?)
}
