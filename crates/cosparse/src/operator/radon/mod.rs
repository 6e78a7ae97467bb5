//! Line integrals through an image, along parallel or fanning rays.
//!
//! Each detector reads the mean over its width, by the distance-driven model (De Man and Basu,
//! "Distance-driven projection and backprojection in three dimensions", 2004). A view sweeps the
//! image's rows or its columns, whichever its rays cross more steeply.

mod fan;
mod geometry;
mod overlap;
mod shear;

pub use geometry::Geometry;

use self::geometry::View;
use super::Operator;
use super::interface::built_in;
use super::kernel::grid::checked_size;
use super::kernel::reals_in;
use crate::error::ensure;
use crate::linalg::vector::{parts, parts_mut};
use crate::runtime::parallel;
use crate::{Real, Result, Scalar};

/// The views that one task projects, so that they share each line while it is in the cache.
const VIEWS_PER_TASK: usize = 4;
/// The views whose tables are held at once while they are projected back.
const VIEWS_PER_BATCH: usize = 64;
/// The lines in one task; and the multiple to which they are padded, so that no loop has a tail.
const BLOCK: usize = 16;

/// The Radon transform: from an image to its sinogram, of shape (views, detectors).
///
/// The rotation axis is in the middle of the image. At the angle `θ`, the point `x` pixels to its
/// right and `y` above it is seen by the detector `center + x cos θ + y sin θ`, if rays are parallel.
///
/// ```
/// use cosparse::Operator;
/// use cosparse::operator::{Geometry, Radon};
///
/// let angles = [0.0, std::f64::consts::FRAC_PI_2];
/// let a = Radon::new(&[2, 2], &Geometry::parallel(&angles, 2))?;
/// let mut sums = [0f32; 4];
/// a.apply(&[1.0, 2.0, 3.0, 4.0], &mut sums)?;
/// assert_eq!(sums, [4.0, 6.0, 7.0, 3.0]); // the columns, then the rows from the bottom up
/// # Ok::<(), cosparse::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Radon {
    image: [usize; 2],
    sinogram: [usize; 2],
    views: Vec<View>,
    is_fan: bool,
}

/// An image's rows or its columns, each padded with zeros.
struct Lines<R> {
    values: Vec<R>,
    count: usize,
    len: usize,
}

impl Radon {
    /// The transform of images of this shape.
    pub fn new(shape: &[usize], geometry: &Geometry) -> Result<Self> {
        checked_size("the image", shape)?;
        ensure!(
            shape.len() == 2,
            "the Radon transform takes an image of two axes, but the shape is {shape:?}"
        );
        let image = [shape[0], shape[1]];
        let sinogram = [geometry.angles.len(), geometry.detectors];
        checked_size("the sinogram", &sinogram)?;
        Ok(Self {
            image,
            sinogram,
            views: geometry.views(image)?,
            is_fan: geometry.source_distance.is_some(),
        })
    }

    /// The cost of so many views, in multiply-adds.
    fn cost(&self, views: usize) -> usize {
        let each = if self.is_fan { 8 } else { 2 };
        (self.image[0] * self.image[1]).saturating_mul(each * views)
    }

    fn blank<R: Real>(&self, by_columns: bool) -> Lines<R> {
        let [count, len] = [by_columns, !by_columns].map(|axis| self.image[usize::from(axis)]);
        let values = vec![R::zero(); count * len.next_multiple_of(BLOCK)];
        Lines { values, count, len }
    }

    /// The distances in the image from one line to the next, and between a line's entries.
    fn strides(&self, by_columns: bool) -> [usize; 2] {
        match by_columns {
            true => [1, self.image[1]],
            false => [self.image[1], 1],
        }
    }

    /// Both arrays hold one number in every `step`.
    fn project<R: Real>(&self, x: &[R], out: &mut [R], step: usize) {
        let lines = [false, true].map(|by_columns| {
            let mut lines = self.blank::<R>(by_columns);
            let [across, along] = self.strides(by_columns).map(|stride| stride * step);
            let (len, stride) = (lines.len, lines.stride());
            for (index, line) in lines.values.chunks_mut(stride).enumerate() {
                let pixels = x[index * across..].iter().step_by(along);
                (line[..len].iter_mut().zip(pixels)).for_each(|(out, &pixel)| *out = pixel);
            }
            lines
        });
        let len = self.sinogram[1] * step;
        let tasks = (self.views.chunks(VIEWS_PER_TASK)).zip(out.chunks_mut(VIEWS_PER_TASK * len));
        parallel::for_each(self.cost(self.views.len()), tasks, |(views, out)| {
            for (lines, by_columns) in lines.iter().zip([false, true]) {
                let (views, rows): (Vec<&View>, Vec<&mut [R]>) = (views.iter())
                    .zip(out.chunks_mut(len))
                    .filter(|(view, _)| view.by_columns == by_columns)
                    .unzip();
                if views.is_empty() {
                    continue;
                }
                let readings = match self.is_fan {
                    true => fan::project(lines, &views),
                    false => shear::project(lines, &views),
                };
                for (row, readings) in rows.into_iter().zip(readings) {
                    (row.iter_mut().step_by(step).zip(readings))
                        .for_each(|(out, reading)| *out = R::of(reading));
                }
            }
        });
    }

    /// The adjoint of [`project`](Self::project), added to `out`.
    fn project_back<R: Real>(&self, y: &[R], out: &mut [R], step: usize) {
        for by_columns in [false, true] {
            let mut lines = self.blank::<R>(by_columns);
            let views: Vec<(&View, &[R])> = (self.views.iter())
                .zip(y.chunks(self.sinogram[1] * step))
                .filter(|(view, _)| view.by_columns == by_columns)
                .collect();
            for batch in views.chunks(VIEWS_PER_BATCH) {
                let spread = |index: usize| {
                    let (view, row) = batch[index];
                    overlap::Spread::new(view, row.iter().step_by(step).map(|y| y.real_f64()))
                };
                let back = match self.is_fan {
                    true => fan::project_back,
                    false => shear::project_back,
                };
                back(&mut lines, batch.len(), &spread, self.cost(batch.len()));
            }
            let [across, along] = self.strides(by_columns).map(|stride| stride * step);
            for (index, line) in lines.iter().enumerate() {
                let pixels = out[index * across..].iter_mut().step_by(along);
                (pixels.zip(&line[..lines.len])).for_each(|(pixel, &value)| *pixel += value);
            }
        }
    }
}

impl<R: Real> Lines<R> {
    fn stride(&self) -> usize {
        self.len.next_multiple_of(BLOCK)
    }

    fn iter(&self) -> impl Iterator<Item = &[R]> {
        self.values.chunks(self.stride())
    }

    /// Calls `work(index of the first line, lines)` on blocks of them, in parallel.
    fn for_each_block(&mut self, cost: usize, work: &(dyn Fn(usize, &mut [R]) + Sync)) {
        let len = BLOCK * self.stride();
        let blocks = self.values.chunks_mut(len).enumerate();
        parallel::for_each(cost, blocks, |(index, block)| work(index * BLOCK, block));
    }
}

impl<T: Scalar> Operator<T> for Radon {
    built_in!(image => sinogram);

    fn apply(&self, x: &[T], out: &mut [T]) -> Result<()> {
        let (x, out, step) = (parts(x), parts_mut(out), reals_in::<T>());
        (0..step).for_each(|part| self.project(&x[part..], &mut out[part..], step));
        Ok(())
    }

    fn adjoint(&self, y: &[T], out: &mut [T]) -> Result<()> {
        out.fill(T::zero());
        let (y, out, step) = (parts(y), parts_mut(out), reals_in::<T>());
        (0..step).for_each(|part| self.project_back(&y[part..], &mut out[part..], step));
        Ok(())
    }
}
