//! The constructors of the built-in operators.

use std::sync::Arc;

use cosparse::Operator;
use cosparse::operator::{
    self, Adjoint, Boundary, Convolution, Dense, Fourier, Gradient, Hadamard, Mask, Nufft, Patches,
    Product, Scaled, Sense, Sparse, Stack, Wavelet,
};
use numpy::{PyArrayDescr, PyUntypedArrayMethods};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use super::{Array, Native};
use crate::convert::{Buffer, Number, flags, raise, with_scalar};

type DType<'a, 'py> = &'a Bound<'py, PyArrayDescr>;

fn hold<T: Number>(built: cosparse::Result<impl Operator<T> + 'static>) -> PyResult<Native> {
    built.map(Native::new).map_err(raise)
}

fn entries<T: numpy::Element + Clone>(array: Array) -> PyResult<Vec<T>> {
    Ok(Buffer::<T>::new(array)?.as_ref().to_vec())
}

/// A C-contiguous matrix or, with `transposed`, its transpose.
#[pyfunction]
fn dense(entries: Array, transposed: bool) -> PyResult<Native> {
    let &[rows, cols] = entries.shape() else {
        return Err(PyValueError::new_err("a matrix has two dimensions"));
    };
    with_scalar!(entries.dtype(), T => {
        let entries = Buffer::<T>::new(entries)?;
        hold::<T>(match transposed {
            true => Dense::column_major::<T>(cols, rows, entries),
            false => Dense::row_major::<T>(rows, cols, entries),
        })
    })
}

#[pyfunction]
fn sparse(height: usize, starts: Array, rows: Array, values: Array) -> PyResult<Native> {
    let (starts, rows) = (entries(starts)?, entries(rows)?);
    with_scalar!(values.dtype(), T => hold::<T>(Sparse::from_columns(height, starts, rows, entries(values)?)))
}

#[pyfunction]
fn gaussian(dtype: DType, rows: usize, cols: usize, seed: u64) -> PyResult<Native> {
    let py = dtype.py();
    with_scalar!(dtype, T => hold::<T>(py.detach(|| operator::gaussian::<T>(rows, cols, seed))))
}

#[pyfunction]
fn mask(dtype: DType, keep: Array) -> PyResult<Native> {
    let mask = Mask::new(keep.shape(), &flags(keep)?);
    with_scalar!(dtype, T => hold::<T>(mask))
}

#[pyfunction]
fn fourier(dtype: DType, keep: Array, centered: bool, coils: Option<Array>) -> PyResult<Native> {
    with_scalar!(dtype, T => {
        let plain = Fourier::<T>::new(keep.shape(), &flags(keep)?, centered);
        match coils.map(entries).transpose()? {
            Some(coils) => hold(plain.and_then(|plain| plain.with_coils(coils))),
            None => hold(plain),
        }
    })
}

#[pyfunction]
fn nufft(
    dtype: DType,
    shape: Vec<usize>,
    trajectory: Array,
    coils: Option<Array>,
) -> PyResult<Native> {
    let (points, samples) = (entries(trajectory)?, trajectory.shape().split_last());
    with_scalar!(dtype, T => {
        let plain = Nufft::<T>::new(&shape, &points, samples.map_or(&[], |(_, samples)| samples));
        match coils.map(entries).transpose()? {
            Some(coils) => hold(plain.and_then(|plain| Sense::new(plain, coils))),
            None => hold(plain),
        }
    })
}

#[pyfunction]
fn basis(dtype: DType, name: &str, shape: Vec<usize>) -> PyResult<Native> {
    with_scalar!(dtype, T => Ok(Native::share(operator::basis::<T>(name, &shape).map_err(raise)?.into())))
}

#[pyfunction]
fn wavelet(dtype: DType, shape: Vec<usize>, name: &str, levels: Option<usize>) -> PyResult<Native> {
    with_scalar!(dtype, T => hold(Wavelet::<T>::new(&shape, name, levels)))
}

#[pyfunction]
fn hadamard(dtype: DType, n: usize) -> PyResult<Native> {
    with_scalar!(dtype, T => hold::<T>(Hadamard::new(n)))
}

#[pyfunction]
fn gradient(dtype: DType, shape: Vec<usize>) -> PyResult<Native> {
    with_scalar!(dtype, T => hold::<T>(Gradient::new(&shape)))
}

#[pyfunction]
fn convolution(shape: Vec<usize>, kernel: Array, wrap: bool) -> PyResult<Native> {
    let boundary = if wrap {
        Boundary::Wrap
    } else {
        Boundary::Reflect
    };
    with_scalar!(kernel.dtype(), T => {
        hold(Convolution::new(&shape, &entries::<T>(kernel)?, kernel.shape(), boundary))
    })
}

#[pyfunction]
fn patches(
    dtype: DType,
    shape: Vec<usize>,
    size: Vec<usize>,
    matrix: Option<Array>,
) -> PyResult<Native> {
    with_scalar!(dtype, T => {
        let plain = Patches::<T>::new(&shape, &size);
        match matrix.map(entries).transpose()? {
            Some(matrix) => hold(plain.and_then(|plain| plain.with_matrix(matrix))),
            None => hold(plain),
        }
    })
}

#[pyfunction]
fn radon(
    dtype: DType,
    shape: Vec<usize>,
    angles: Array,
    detectors: usize,
    center: Option<f64>,
    source_distance: Option<f64>,
) -> PyResult<Native> {
    let angles = entries(angles)?;
    let mut geometry = operator::Geometry::parallel(&angles, detectors);
    (geometry.center, geometry.source_distance) = (center, source_distance);
    with_scalar!(dtype, T => hold::<T>(operator::Radon::new(&shape, &geometry)))
}

#[pyfunction]
fn adjoint(dtype: DType, operator: &Native) -> PyResult<Native> {
    with_scalar!(dtype, T => hold::<T>(Ok(Adjoint(Arc::clone(operator.get::<T>()?)))))
}

#[pyfunction]
fn product(dtype: DType, outer: &Native, inner: &Native) -> PyResult<Native> {
    with_scalar!(dtype, T => {
        hold(Product::<T>::new(Arc::clone(outer.get::<T>()?), Arc::clone(inner.get::<T>()?)))
    })
}

#[pyfunction]
fn scaled(dtype: DType, real: f64, imag: f64, operator: &Native) -> PyResult<Native> {
    let factor = cosparse::c64::new(real, imag);
    with_scalar!(dtype, T => {
        hold(Scaled::new(cosparse::Scalar::cast::<T>(factor), Arc::clone(operator.get::<T>()?)))
    })
}

#[pyfunction]
fn stack(dtype: DType, parts: Vec<Bound<'_, Native>>) -> PyResult<Native> {
    with_scalar!(dtype, T => {
        let mut boxes: Vec<Box<dyn Operator<T>>> = Vec::new();
        for part in &parts {
            boxes.push(Box::new(Arc::clone(part.get().get::<T>()?)));
        }
        hold(Stack::new(boxes))
    })
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    macro_rules! add {
        ($($function:ident)*) => { $(module.add_function(wrap_pyfunction!($function, module)?)?;)* };
    }
    add! { adjoint basis convolution dense fourier gaussian gradient hadamard }
    add! { mask patches product scaled sparse stack wavelet }
    add! { nufft radon }
    Ok(())
}
