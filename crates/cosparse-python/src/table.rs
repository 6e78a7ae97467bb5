//! Bindings: a data frame's columns as the features of a regression.

use cosparse_io::{Code, Column, Encoding};
use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;

use crate::convert::raise;

#[derive(FromPyObject)]
enum Cells<'py> {
    Numbers(PyReadonlyArray1<'py, f64>),
    Labels(Vec<String>),
}

/// A [`Code`] in types that pickle.
#[derive(FromPyObject, IntoPyObject)]
enum Plain {
    Number(f64, bool),
    Categories(Vec<String>),
}

fn owned(columns: Vec<Cells>) -> Vec<Column> {
    let column = |cells| match cells {
        Cells::Numbers(numbers) => Column::Numbers(numbers.as_array().to_vec()),
        Cells::Labels(labels) => Column::Labels(labels),
    };
    columns.into_iter().map(column).collect()
}

#[pyfunction]
fn is_text(cells: Vec<String>) -> bool {
    Column::is_text(&cells)
}

/// Each column's code, and the names of the features.
#[pyfunction]
fn learn(names: Vec<String>, columns: Vec<Cells>) -> (Vec<Plain>, Vec<String>) {
    let encoding = Encoding::learn(&owned(columns));
    let names = encoding.names(&names);
    let plain = |code| match code {
        Code::Number { mean, marks_gaps } => Plain::Number(mean, marks_gaps),
        Code::Categories(categories) => Plain::Categories(categories),
    };
    (encoding.0.into_iter().map(plain).collect(), names)
}

/// The features, row after row.
#[pyfunction]
fn encode<'py>(
    py: Python<'py>,
    codes: Vec<Plain>,
    names: Vec<String>,
    columns: Vec<Cells>,
) -> PyResult<Bound<'py, PyArray1<f64>>> {
    let code = |plain| match plain {
        Plain::Number(mean, marks_gaps) => Code::Number { mean, marks_gaps },
        Plain::Categories(categories) => Code::Categories(categories),
    };
    let (encoding, columns) = (
        Encoding(codes.into_iter().map(code).collect()),
        owned(columns),
    );
    let features = py.detach(|| encoding.apply(&names, &columns));
    Ok(features.map_err(raise)?.into_pyarray(py))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(is_text, module)?)?;
    module.add_function(wrap_pyfunction!(learn, module)?)?;
    module.add_function(wrap_pyfunction!(encode, module)?)
}
