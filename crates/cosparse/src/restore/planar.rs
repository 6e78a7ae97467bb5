//! Any operator as the loop sees it: of norm at most 1, from planes to real numbers.

use crate::array::{Group, Planes};
use crate::error::ensure;
use crate::linalg::vector::{cast, parts, parts_mut};
use crate::{Operator, Result, Scalar};

/// An operator divided by its norm.
pub(super) struct Planar<'a, T: Scalar> {
    pub a: &'a dyn Operator<T>,
    pub norm: f64,
    pub group: Group<'a>,
    /// The real numbers in a signal, and in its measurements.
    lens: [usize; 2],
}

impl<'a, T: Scalar> Planar<'a, T> {
    pub fn new(a: &'a dyn Operator<T>, norm: f64, group: Group<'a>) -> Self {
        let lens = [a.cols(), a.rows()].map(|len| len << usize::from(T::IS_COMPLEX));
        Self {
            a,
            norm,
            group,
            lens,
        }
    }

    /// The planes, times `factor`, as the operator's input.
    pub fn signal(&self, planes: &[f32], factor: f64) -> Vec<T> {
        let mut x = vec![T::zero(); self.a.cols()];
        for (plane, values) in planes
            .chunks_exact(planes.len() / self.group.count)
            .enumerate()
        {
            self.group.update(&mut x, (plane, 0), values, |_, &value| {
                factor * f64::from(value)
            });
        }
        x
    }

    fn finish(&self, values: impl Iterator<Item = f64>, out: &mut [f32]) -> Result<()> {
        (out.iter_mut().zip(values)).for_each(|(out, value)| *out = (value / self.norm) as f32);
        ensure!(
            out.iter().all(|value| value.is_finite()),
            "the operator returned NaN or infinity"
        );
        Ok(())
    }
}

impl<T: Scalar> Operator<f32> for Planar<'_, T> {
    fn input_shape(&self) -> &[usize] {
        &self.lens[..1]
    }

    fn output_shape(&self) -> &[usize] {
        &self.lens[1..]
    }

    fn apply(&self, planes: &[f32], out: &mut [f32]) -> Result<()> {
        let mut y = vec![T::zero(); self.a.rows()];
        self.a.apply(&self.signal(planes, 1.0), &mut y)?;
        self.finish(parts(&y).iter().map(|part| part.real_f64()), out)
    }

    fn adjoint(&self, numbers: &[f32], out: &mut [f32]) -> Result<()> {
        let (mut y, mut x) = (
            vec![T::zero(); self.a.rows()],
            vec![T::zero(); self.a.cols()],
        );
        parts_mut(&mut y).copy_from_slice(&cast(numbers));
        self.a.adjoint(&y, &mut x)?;
        let (view, mut planes) = (self.group.view(&x), vec![0.0; parts(&x).len()]);
        let len = planes.len() / view.count();
        planes
            .chunks_exact_mut(len)
            .enumerate()
            .for_each(|(plane, values)| view.read(plane, 0, values));
        self.finish(planes.into_iter(), out)
    }
}
