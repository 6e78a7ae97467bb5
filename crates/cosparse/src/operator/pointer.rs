//! A reference or a smart pointer to an operator is an operator.

use std::sync::Arc;

use super::{Eigenbasis, Gradient, Operator, SparseColumns, Spectrum, Stopping, VectorField};
use crate::Result;
use crate::linalg::{MatRef, Scalar};

macro_rules! forward {
    ($($method:ident($($argument:ident: $kind:ty),*) -> $result:ty;)*) => {$(
        fn $method(&self, $($argument: $kind),*) -> $result {
            (**self).$method($($argument),*)
        }
    )*};
}

macro_rules! pointers {
    ($($pointer:ty),*) => {$(
        impl<T: Scalar, A: Operator<T> + ?Sized> Operator<T> for $pointer {
            forward! {
                input_shape() -> &[usize];
                output_shape() -> &[usize];
                apply(x: &[T], out: &mut [T]) -> Result<()>;
                adjoint(y: &[T], out: &mut [T]) -> Result<()>;
                apply_to_real(x: &[T::Real], out: &mut [T]) -> Result<()>;
                normal(x: &[T], out: &mut [T]) -> Result<()>;
                solve_normal(weights: Option<&[T::Real]>, damping: f64, b: &[T], x: &mut [T], stopping: Stopping) -> Result<bool>;
                check() -> Result<()>;
                matrix() -> Option<MatRef<'_, T>>;
                sparse_columns() -> Option<SparseColumns<'_, T>>;
                has_orthonormal_rows() -> bool;
                has_orthonormal_columns() -> bool;
                norm_bound() -> Option<f64>;
                bands() -> Option<Vec<u32>>;
                gram_spectrum(basis: Eigenbasis) -> Option<Spectrum>;
                is_identity() -> bool;
                as_gradient() -> Option<&Gradient>;
                vector_fields() -> Vec<VectorField>;
            }
        }
    )*};
}

pointers!(&A, Box<A>, Arc<A>);
