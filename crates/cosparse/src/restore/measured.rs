//! The fit to any operator's measurements: `argmin |y - A x|² + damping |x - v|²`.

use super::denoiser::Pulse;
use super::image::Group;
use super::planes::{Planes, Stack};
use crate::error::ensure;
use crate::linalg::conjugate_gradients::solve;
use crate::linalg::vector::{add_scaled, cast, parts, parts_mut};
use crate::{Operator, Result, Scalar};

/// An operator as the loop sees it: of norm at most 1, from planes to real numbers.
pub(super) trait Measure {
    fn apply(&self, planes: &[f32]) -> Result<Vec<f32>>;
    fn adjoint(&self, numbers: &[f32]) -> Result<Vec<f32>>;
}

impl dyn Measure + '_ {
    /// Moves `estimate` toward the minimum. The next round goes on from there, so a few steps do.
    pub fn fit(&self, estimate: &mut Stack, y: &[f32], damping: f64, pulse: Pulse) -> Result<()> {
        let mut residual = y.to_vec();
        add_scaled(&mut residual, -1.0, &self.apply(&estimate.values)?);
        let mut normal = |change: &[f32], out: &mut [f32]| {
            pulse()?;
            out.copy_from_slice(&self.adjoint(&self.apply(change)?)?);
            add_scaled(out, damping as f32, change);
            Ok(())
        };
        let (side, mut change) = (self.adjoint(&residual)?, vec![0.0; estimate.values.len()]);
        solve(&mut normal, None, &side, &mut change, 0.02, 8)?;
        add_scaled(&mut estimate.values, 1.0, &change);
        Ok(())
    }
}

/// An operator divided by its norm.
pub(super) struct Planar<'a, T: Scalar> {
    pub a: &'a dyn Operator<T>,
    pub norm: f64,
    pub group: Group<'a>,
}

impl<T: Scalar> Planar<'_, T> {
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

    fn finished(&self, values: impl Iterator<Item = f64>) -> Result<Vec<f32>> {
        let values: Vec<f32> = values.map(|value| (value / self.norm) as f32).collect();
        ensure!(
            values.iter().all(|value| value.is_finite()),
            "the operator returned NaN or infinity"
        );
        Ok(values)
    }
}

impl<T: Scalar> Measure for Planar<'_, T> {
    fn apply(&self, planes: &[f32]) -> Result<Vec<f32>> {
        let mut y = vec![T::zero(); self.a.rows()];
        self.a.apply(&self.signal(planes, 1.0), &mut y)?;
        self.finished(parts(&y).iter().map(|part| part.real_f64()))
    }

    fn adjoint(&self, numbers: &[f32]) -> Result<Vec<f32>> {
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
        self.finished(planes.into_iter())
    }
}
