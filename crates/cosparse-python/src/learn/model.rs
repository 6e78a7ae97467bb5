//! A model of any kind, held for Python.

use std::io;
use std::path::PathBuf;

use cosparse::model::{AnalysisOperator, Coding, Dictionary, Model, Patterns};
use cosparse_io::mosaic::Mosaic;
use numpy::{
    IntoPyArray, PyArray1, PyArray2, PyArrayMethods, PyUntypedArray, PyUntypedArrayMethods,
};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;

use super::signals::SignalsArgument;
use crate::convert::{Buffer, raise};
use crate::watch::watched;

type Vector<'py, T> = Bound<'py, PyArray1<T>>;
/// Values, atoms, starts, and the signals that did not converge.
type Codes<'py> = (
    Vector<'py, f64>,
    Vector<'py, u32>,
    Vector<'py, usize>,
    Vec<usize>,
);

/// A matrix of `float32` or `float64`, and its patch shape.
#[derive(FromPyObject)]
pub struct PatternsArgument<'py>(Bound<'py, PyUntypedArray>, Option<Vec<usize>>);

impl PatternsArgument<'_> {
    pub fn read(self) -> PyResult<Patterns> {
        let len = self.0.shape().last().copied().unwrap_or(0);
        let patterns = match Buffer::<f32>::new(&self.0) {
            Ok(values) => Patterns::single(values.as_ref(), len, self.1),
            Err(_) => Patterns::new(Buffer::<f64>::new(&self.0)?.as_ref().to_vec(), len, self.1),
        };
        patterns.map_err(raise)
    }
}

#[pyclass(frozen, name = "Model")]
pub struct NativeModel(pub Model);

impl NativeModel {
    fn as_operator(&self) -> PyResult<&AnalysisOperator> {
        match &self.0 {
            Model::AnalysisOperator(operator) => Ok(operator),
            _ => Err(PyTypeError::new_err("the model is no analysis operator")),
        }
    }

    fn as_dictionary(&self) -> PyResult<&Dictionary> {
        match &self.0 {
            Model::Dictionary(dictionary) => Ok(dictionary),
            _ => Err(PyTypeError::new_err("the model is no dictionary")),
        }
    }
}

#[pymethods]
impl NativeModel {
    #[staticmethod]
    fn analysis_operator(rows: PatternsArgument<'_>) -> PyResult<Self> {
        Ok(Self(Model::AnalysisOperator(AnalysisOperator::new(
            rows.read()?,
        ))))
    }

    #[staticmethod]
    fn dictionary(atoms: PatternsArgument<'_>, nonnegative: bool) -> PyResult<Self> {
        Ok(Self(Model::Dictionary(
            Dictionary::new(atoms.read()?).with_nonnegative(nonnegative),
        )))
    }

    #[staticmethod]
    fn from_bytes(bytes: &[u8]) -> PyResult<Self> {
        Model::from_bytes(bytes).map(Self).map_err(raise)
    }

    #[staticmethod]
    fn load(py: Python<'_>, path: PathBuf) -> PyResult<Self> {
        py.detach(|| {
            let bytes = cosparse_io::read_bytes(&path, Model::MOST_BYTES).map_err(file_error)?;
            let named = |error| PyValueError::new_err(format!("{}: {error}", path.display()));
            Model::from_bytes(&bytes).map(Self).map_err(named)
        })
    }

    fn save(&self, py: Python<'_>, path: PathBuf) -> PyResult<()> {
        py.detach(|| cosparse_io::write_bytes(&path, &self.0.to_bytes()).map_err(file_error))
    }

    fn to_bytes(&self) -> Vec<u8> {
        self.0.to_bytes()
    }

    fn mosaic(&self) -> Vec<u8> {
        Mosaic::new(&self.0.patterns()).to_png()
    }

    fn kind(&self) -> &'static str {
        self.0.kind()
    }

    /// The rows or atoms, and whether they have only single precision.
    fn patterns<'py>(&self, py: Python<'py>) -> PyResult<(Bound<'py, PyArray2<f64>>, bool)> {
        let patterns = self.0.patterns();
        let shape = [patterns.count(), patterns.signal_len()];
        let matrix = PyArray1::from_slice(py, patterns.values()).reshape(shape)?;
        Ok((matrix, patterns.is_single()))
    }

    fn count(&self) -> usize {
        self.0.patterns().count()
    }

    fn patch_shape(&self) -> Option<Vec<usize>> {
        self.0.patterns().patch_shape().map(Vec::from)
    }

    fn lam(&self) -> PyResult<Option<f64>> {
        Ok(self.as_dictionary()?.lam())
    }

    fn nonnegative(&self) -> PyResult<bool> {
        Ok(self.as_dictionary()?.is_nonnegative())
    }

    fn encode<'py>(
        &self,
        py: Python<'py>,
        signals: SignalsArgument<'py>,
        sparsity: Option<usize>,
        epsilon: Option<f64>,
        lam: Option<f64>,
        callback: Option<Py<PyAny>>,
    ) -> PyResult<Codes<'py>> {
        let (dictionary, signals) = (self.as_dictionary()?, signals.hold()?);
        let coding = lam.map_or(Coding::Greedy { sparsity, epsilon }, |lam| Coding::Lasso {
            lam,
        });
        let codes = watched(py, callback, |monitor| {
            dictionary.encode(&signals.view()?, coding, monitor)
        })?;
        Ok((
            codes.values.into_pyarray(py),
            codes.atoms.into_pyarray(py),
            codes.starts.into_pyarray(py),
            codes.unconverged,
        ))
    }

    fn cosparsity<'py>(
        &self,
        py: Python<'py>,
        signals: SignalsArgument<'py>,
        tol: f64,
    ) -> PyResult<Vector<'py, usize>> {
        let (operator, signals) = (self.as_operator()?, signals.hold()?);
        let counts = watched(py, None, |monitor| {
            operator.cosparsity(&signals.view()?, tol, monitor)
        })?;
        Ok(counts.into_pyarray(py))
    }

    fn sample<'py>(
        &self,
        py: Python<'py>,
        count: usize,
        cosparsity: usize,
        seed: u64,
    ) -> PyResult<Vector<'py, f64>> {
        let operator = self.as_operator()?;
        let signals = watched(py, None, |monitor| {
            operator.sample(count, cosparsity, seed, monitor)
        })?;
        Ok(signals.into_pyarray(py))
    }
}

/// The fitting `OSError` for a system error, or `ValueError` for the file's contents.
fn file_error(error: cosparse_io::Error) -> PyErr {
    match error.kind() {
        Some(kind) => io::Error::new(kind, error.to_string()).into(),
        None => PyValueError::new_err(error.to_string()),
    }
}
