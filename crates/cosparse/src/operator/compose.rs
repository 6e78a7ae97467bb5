//! Operators made of others: an adjoint, a product, a multiple.

use super::kernel::Scratch;
use super::{Eigenbasis, Operator, Spectrum, VectorField};
use crate::Result;
use crate::error::ensure;
use crate::linalg::{MatRef, Scalar, c64};

/// The conjugate transpose of an operator.
#[derive(Clone, Copy, Debug)]
pub struct Adjoint<A>(pub A);

impl<T: Scalar, A: Operator<T>> Operator<T> for Adjoint<A> {
    fn input_shape(&self) -> &[usize] {
        self.0.output_shape()
    }

    fn output_shape(&self) -> &[usize] {
        self.0.input_shape()
    }

    fn apply(&self, x: &[T], out: &mut [T]) -> Result<()> {
        self.0.adjoint(x, out)
    }

    fn adjoint(&self, y: &[T], out: &mut [T]) -> Result<()> {
        self.0.apply(y, out)
    }

    fn check(&self) -> Result<()> {
        self.0.check()
    }

    fn matrix(&self) -> Option<MatRef<'_, T>> {
        self.0
            .matrix()
            .filter(|_| !T::IS_COMPLEX)
            .map(MatRef::transpose)
    }

    fn has_orthonormal_rows(&self) -> bool {
        self.0.has_orthonormal_columns()
    }

    fn has_orthonormal_columns(&self) -> bool {
        self.0.has_orthonormal_rows()
    }

    fn norm_bound(&self) -> Option<f64> {
        self.0.norm_bound()
    }
}

/// `outer ∘ inner`: applies `inner` first.
pub struct Product<'a, T> {
    outer: Box<dyn Operator<T> + 'a>,
    inner: Box<dyn Operator<T> + 'a>,
    scratch: Scratch<T>,
}

impl<'a, T: Scalar> Product<'a, T> {
    /// The product. Where the two meet, their shapes agree or one is flat.
    pub fn new(outer: impl Operator<T> + 'a, inner: impl Operator<T> + 'a) -> Result<Self> {
        let (taken, given) = (outer.input_shape(), inner.output_shape());
        ensure!(
            shapes_fit(taken, given),
            "cannot compose: the left operator takes shape {taken:?}, but the right gives {given:?}"
        );
        Ok(Self {
            outer: Box::new(outer),
            inner: Box::new(inner),
            scratch: Scratch::default(),
        })
    }
}

/// Whether two shapes are the same, or one is the other made flat.
pub(crate) fn shapes_fit(a: &[usize], b: &[usize]) -> bool {
    a == b || a == [b.iter().product()] || b == [a.iter().product()]
}

impl<T: Scalar> Operator<T> for Product<'_, T> {
    fn input_shape(&self) -> &[usize] {
        self.inner.input_shape()
    }

    fn output_shape(&self) -> &[usize] {
        self.outer.output_shape()
    }

    fn apply(&self, x: &[T], out: &mut [T]) -> Result<()> {
        let between = &mut *self.scratch.take(self.inner.rows());
        self.inner.apply(x, between)?;
        self.outer.apply(between, out)
    }

    fn adjoint(&self, y: &[T], out: &mut [T]) -> Result<()> {
        let between = &mut *self.scratch.take(self.inner.rows());
        self.outer.adjoint(y, between)?;
        self.inner.adjoint(between, out)
    }

    fn normal(&self, x: &[T], out: &mut [T]) -> Result<()> {
        let [mut there, mut back] = [(); 2].map(|()| self.scratch.take(self.inner.rows()));
        self.inner.apply(x, &mut there)?;
        self.outer.normal(&there, &mut back)?;
        self.inner.adjoint(&back, out)
    }

    fn check(&self) -> Result<()> {
        self.outer.check()?;
        self.inner.check()
    }

    fn has_orthonormal_rows(&self) -> bool {
        self.outer.has_orthonormal_rows() && self.inner.has_orthonormal_rows()
    }

    fn has_orthonormal_columns(&self) -> bool {
        self.outer.has_orthonormal_columns() && self.inner.has_orthonormal_columns()
    }

    fn norm_bound(&self) -> Option<f64> {
        Some(self.outer.norm_bound()? * self.inner.norm_bound()?)
    }

    fn bands(&self) -> Option<Vec<u32>> {
        self.outer.bands()
    }

    fn gram_spectrum(&self, basis: Eigenbasis) -> Option<Spectrum> {
        let keeps_norms = self.outer.has_orthonormal_columns();
        keeps_norms.then(|| self.inner.gram_spectrum(basis))?
    }

    fn vector_fields(&self) -> Vec<VectorField> {
        self.outer.vector_fields()
    }
}

/// An operator times a number.
#[derive(Clone, Copy, Debug)]
pub struct Scaled<T, A> {
    factor: T,
    operator: A,
}

impl<T: Scalar, A: Operator<T>> Scaled<T, A> {
    /// `factor · operator`, for a finite factor.
    pub fn new(factor: T, operator: A) -> Result<Self> {
        ensure!(
            factor.finite(),
            "an operator's factor must be finite, but is {factor}"
        );
        Ok(Self { factor, operator })
    }

    fn gain(&self) -> f64 {
        self.factor.cast::<c64>().norm()
    }
}

impl<T: Scalar, A: Operator<T>> Operator<T> for Scaled<T, A> {
    fn input_shape(&self) -> &[usize] {
        self.operator.input_shape()
    }

    fn output_shape(&self) -> &[usize] {
        self.operator.output_shape()
    }

    fn apply(&self, x: &[T], out: &mut [T]) -> Result<()> {
        self.operator.apply(x, out)?;
        out.iter_mut().for_each(|value| *value *= self.factor);
        Ok(())
    }

    fn adjoint(&self, y: &[T], out: &mut [T]) -> Result<()> {
        self.operator.adjoint(y, out)?;
        out.iter_mut()
            .for_each(|value| *value *= self.factor.conjugate());
        Ok(())
    }

    fn check(&self) -> Result<()> {
        self.operator.check()
    }

    fn has_orthonormal_rows(&self) -> bool {
        self.gain() == 1.0 && self.operator.has_orthonormal_rows()
    }

    fn has_orthonormal_columns(&self) -> bool {
        self.gain() == 1.0 && self.operator.has_orthonormal_columns()
    }

    fn norm_bound(&self) -> Option<f64> {
        Some(self.gain() * self.operator.norm_bound()?)
    }

    fn bands(&self) -> Option<Vec<u32>> {
        self.operator.bands()
    }

    fn gram_spectrum(&self, basis: Eigenbasis) -> Option<Spectrum> {
        let (mut spectrum, power) = (self.operator.gram_spectrum(basis)?, self.gain().powi(2));
        spectrum.values.iter_mut().for_each(|value| *value *= power);
        Some(spectrum)
    }

    fn vector_fields(&self) -> Vec<VectorField> {
        self.operator.vector_fields()
    }
}
