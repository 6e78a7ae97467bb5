//! Several operators applied to one signal.

use super::compose::shapes_fit;
use super::kernel::Scratch;
use super::kernel::grid::checked_size;
use super::{Eigenbasis, Operator, Spectrum, VectorField};
use crate::error::ensure;
use crate::linalg::vector::add_scaled;
use crate::{Result, Scalar};

/// Operators one above another. The output is flat: each part's in turn.
///
/// ```
/// use cosparse::Operator;
/// use cosparse::operator::{Gradient, Stack, Wavelet};
///
/// let shape = [16, 16];
/// let omega = Stack::<f64>::new(vec![
///     Box::new(Wavelet::new(&shape, "db2", None)?),
///     Box::new(Gradient::new(&shape)?),
/// ])?;
/// assert_eq!(omega.rows(), 3 * 256);
/// # Ok::<(), cosparse::Error>(())
/// ```
pub struct Stack<'a, T> {
    parts: Vec<Box<dyn Operator<T> + 'a>>,
    shape: Vec<usize>,
    output: [usize; 1],
    scratch: Scratch<T>,
}

impl<'a, T: Scalar> Stack<'a, T> {
    /// The stack of operators that take the same shape, or that shape made flat.
    pub fn new(parts: Vec<Box<dyn Operator<T> + 'a>>) -> Result<Self> {
        ensure!(!parts.is_empty(), "a stack needs at least one operator");
        let shapes = || parts.iter().map(|part| part.input_shape());
        let shape = shapes()
            .find(|shape| shape.len() > 1)
            .unwrap_or(parts[0].input_shape());
        for (i, other) in shapes().enumerate() {
            ensure!(
                shapes_fit(shape, other),
                "cannot stack: operator {i} takes shape {other:?}, but another takes {shape:?}"
            );
        }
        let output = [parts
            .iter()
            .fold(0, |sum: usize, part| sum.saturating_add(part.rows()))];
        checked_size("the output", &output)?;
        Ok(Self {
            shape: shape.to_vec(),
            output,
            parts,
            scratch: Scratch::default(),
        })
    }

    /// Each part, with the first of its outputs.
    fn placed(&self) -> impl Iterator<Item = (usize, &dyn Operator<T>)> {
        self.parts.iter().scan(0, |next, part| {
            Some((std::mem::replace(next, *next + part.rows()), &**part))
        })
    }
}

impl<T: Scalar> Operator<T> for Stack<'_, T> {
    fn input_shape(&self) -> &[usize] {
        &self.shape
    }

    fn output_shape(&self) -> &[usize] {
        &self.output
    }

    fn apply(&self, x: &[T], out: &mut [T]) -> Result<()> {
        self.placed()
            .try_for_each(|(start, part)| part.apply(x, &mut out[start..][..part.rows()]))
    }

    fn adjoint(&self, y: &[T], out: &mut [T]) -> Result<()> {
        self.parts[0].adjoint(&y[..self.parts[0].rows()], out)?;
        let term = &mut *self.scratch.take(out.len());
        for (start, part) in self.placed().skip(1) {
            part.adjoint(&y[start..][..part.rows()], term)?;
            add_scaled(out, T::one(), term);
        }
        Ok(())
    }

    fn check(&self) -> Result<()> {
        self.parts.iter().try_for_each(|part| part.check())
    }

    fn norm_bound(&self) -> Option<f64> {
        self.parts.iter().try_fold(0.0, |bound: f64, part| {
            Some(bound.hypot(part.norm_bound()?))
        })
    }

    fn bands(&self) -> Option<Vec<u32>> {
        self.parts
            .iter()
            .try_fold(Vec::new(), |mut labels: Vec<u32>, part| {
                let taken = labels.iter().max().map_or(0, |last| last + 1);
                labels.extend(part.bands()?.iter().map(|band| taken + band));
                Some(labels)
            })
    }

    fn gram_spectrum(&self, basis: Eigenbasis) -> Option<Spectrum> {
        let (mut values, mut exact) = (vec![0.0; self.cols()], true);
        for part in &self.parts {
            let same_basis = part.input_shape() == self.shape || part.has_orthonormal_columns();
            let spectrum = same_basis.then(|| part.gram_spectrum(basis))??;
            add_scaled(&mut values, 1.0, &spectrum.values);
            exact &= spectrum.exact;
        }
        Some(Spectrum { values, exact })
    }

    fn vector_fields(&self) -> Vec<VectorField> {
        let moved = self.placed().flat_map(|(first, part)| {
            part.vector_fields()
                .into_iter()
                .map(move |field| VectorField {
                    start: first + field.start,
                    ..field
                })
        });
        moved.collect()
    }
}
