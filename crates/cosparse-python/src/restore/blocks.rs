//! Bindings: restoring an array in blocks. What passes between the steps is plain data, so it pickles.

use std::ops::Range;

use cosparse::Monitor;
use cosparse::restore::blocks::{Block, Blocks, Rehearsal, Span, Statistics, Summary, Task};
use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1, PyUntypedArrayMethods};
use pyo3::prelude::*;

use super::{Array, Samples};
use crate::convert::{Buffer, raise, with_scalar};
use crate::learn::NativeModel;
use crate::watch::watched;

/// The start and the end along each axis.
type Ends = Vec<(usize, usize)>;
type SummaryOut<'py> = (Ends, Bound<'py, PyArray1<f64>>, Bound<'py, PyArray1<u8>>);
type SummaryIn<'py> = (Ends, PyReadonlyArray1<'py, f64>, PyReadonlyArray1<'py, u8>);
type DeadLines = Option<(usize, Vec<bool>)>;
/// The fields of [`Statistics`].
type Fields = (
    [[f64; 3]; 3],
    Vec<f64>,
    ([f64; 3], f64, [f64; 3]),
    DeadLines,
    [f32; 3],
);

/// Python's `Plan`.
#[derive(FromPyObject)]
struct Plan<'py> {
    shape: Vec<usize>,
    channel_axis: Option<usize>,
    is_complex: bool,
    #[pyo3(attribute("native_prior"))]
    prior: Option<Bound<'py, NativeModel>>,
    noise_std: Option<f64>,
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
        let task = match self.inpaints {
            true => Task::Inpaint,
            false => Task::Denoise(self.noise_std),
        };
        watched(py, None, |monitor| {
            work(&Blocks::new(shape, axis, is_complex, prior, task)?, monitor)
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

fn from_fields(groups: Vec<Fields>) -> Vec<Statistics> {
    let group = |(mixing, levels, units, dead_lines, blend)| Statistics {
        mixing,
        levels,
        units,
        dead_lines,
        blend,
    };
    groups.into_iter().map(group).collect()
}

fn to_fields(groups: Vec<Statistics>) -> Vec<Fields> {
    let fields = |s: Statistics| (s.mixing, s.levels, s.units, s.dead_lines, s.blend);
    groups.into_iter().map(fields).collect()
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

/// The statistics, each block's window, and whether the blocks must be rehearsed.
#[pyfunction]
fn survey(
    py: Python<'_>,
    plan: Plan<'_>,
    summaries: Vec<SummaryIn<'_>>,
) -> PyResult<(Vec<Fields>, Vec<Option<Ends>>, bool)> {
    let summary = |(at, values, marks): SummaryIn| Summary {
        span: span(at),
        values: values.as_array().to_vec(),
        marks: marks.as_array().to_vec(),
    };
    let summaries: Vec<Summary> = summaries.into_iter().map(summary).collect();
    let survey = plan.run(py, |blocks, _| blocks.survey(&summaries))?;
    let has_lines = survey.statistics.iter().any(|s| s.dead_lines.is_some());
    let windows = survey.windows.into_iter().map(|window| window.map(ends));
    Ok((to_fields(survey.statistics), windows.collect(), has_lines))
}

#[pyfunction]
fn rehearse(
    plan: Plan<'_>,
    statistics: Vec<Fields>,
    window: Array<'_>,
    at: Ends,
    block: Ends,
) -> PyResult<Rehearsal> {
    with_scalar!(window.dtype(), T => {
        let samples = Buffer::<T>::new(&window)?;
        plan.run(window.py(), |blocks, monitor| {
            let window = Block::new(samples.as_ref(), &span(at));
            blocks.rehearse(&window, &span(block), &from_fields(statistics), monitor)
        })
    })
}

#[pyfunction]
fn learn_blend(statistics: Vec<Fields>, rehearsals: Vec<Rehearsal>) -> PyResult<Vec<Fields>> {
    let mut statistics = from_fields(statistics);
    Blocks::learn(&mut statistics, &rehearsals).map_err(raise)?;
    Ok(to_fields(statistics))
}

#[pyfunction]
fn restore_window<'py>(
    plan: Plan<'py>,
    statistics: Vec<Fields>,
    window: Array<'py>,
    at: Ends,
) -> Samples<'py> {
    let py = window.py();
    with_scalar!(window.dtype(), T => {
        let samples = Buffer::<T>::new(&window)?;
        let restored = plan.run(py, |blocks, monitor| {
            let window = Block::new(samples.as_ref(), &span(at));
            blocks.restore(&window, &from_fields(statistics), monitor)
        })?;
        Ok(restored.into_pyarray(py).into_any())
    })
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(arrange, module)?)?;
    module.add_function(wrap_pyfunction!(summarise, module)?)?;
    module.add_function(wrap_pyfunction!(survey, module)?)?;
    module.add_function(wrap_pyfunction!(rehearse, module)?)?;
    module.add_function(wrap_pyfunction!(learn_blend, module)?)?;
    module.add_function(wrap_pyfunction!(restore_window, module)?)
}
