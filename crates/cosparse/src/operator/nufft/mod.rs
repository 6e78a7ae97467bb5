//! The Fourier transform at any frequencies: an oversampled transform, then interpolation.
//!
//! `Aᴴ A` is a convolution, so one transform of twice the size applies it (Fessler and others,
//! "Toeplitz-based iterative image reconstruction for MRI", 2005).

mod gridding;
mod padded;

use std::f64::consts::TAU;
use std::sync::OnceLock;

use num_complex::Complex;

use self::gridding::{Gridding, Kernel};
use self::padded::Padded;
use super::Operator;
use super::interface::built_in;
use super::kernel::fft::{GridFft, as_complex, fast_length, filter};
use super::kernel::grid::checked_size;
use super::kernel::{Direction, Scratch, made_once};
use crate::error::ensure;
use crate::linalg::vector::ensure_finite;
use crate::{Real, Result, Scalar, c64};

/// The least oversampling, by the number of axes. Each axis magnifies the rounding errors at the
/// image's edge, by less the more it is oversampled.
const OVERSAMPLING: [f64; 3] = [1.33, 1.33, 1.5];
/// A cell of a padded transform takes about as long as this many taps of the interpolation.
const TAPS_PER_CELL: usize = 16;

/// Samples of a complex signal's Fourier transform at any frequencies, along one to three axes.
///
/// On whole frequencies it is the centred [`Fourier`](super::Fourier). Its relative error is about
/// 1e-5 in single precision, and 1e-10 in double.
///
/// ```
/// use cosparse::{Operator, c64, operator::Nufft};
///
/// // The entry after the origin, at half a cycle across the four: an eighth of a turn.
/// let a = Nufft::new(&[4], &[0.5], &[1])?;
/// let mut y = [c64::ZERO];
/// a.apply(&[0.0, 0.0, 0.0, 2.0].map(c64::from), &mut y)?;
/// assert!((y[0] - c64::cis(-std::f64::consts::FRAC_PI_4)).norm() < 1e-9);
/// # Ok::<(), cosparse::Error>(())
/// ```
pub struct Nufft<T: Scalar> {
    shape: Vec<usize>,
    output: Vec<usize>,
    plan: Plan<T::Part>,
}

impl<T: Scalar> Nufft<T> {
    /// `trajectory` holds a frequency for each axis of `shape`, in cycles across it, for each entry
    /// of an array of the shape `samples`. `T` must be complex.
    pub fn new(shape: &[usize], trajectory: &[f64], samples: &[usize]) -> Result<Self> {
        ensure!(T::IS_COMPLEX, "the NUFFT needs a complex scalar type");
        checked_size("the signal", shape)?;
        let (count, axes) = (checked_size("the trajectory", samples)?, shape.len());
        ensure!(
            axes <= 3,
            "the NUFFT takes 1 to 3 axes, but the shape is {shape:?}"
        );
        ensure!(
            trajectory.len() == count * axes,
            "the trajectory needs {axes} coordinates for each of {count} samples, but has {} numbers",
            trajectory.len()
        );
        ensure_finite("trajectory", trajectory, &[samples, &[axes]].concat())?;
        Ok(Self {
            shape: shape.to_vec(),
            output: samples.to_vec(),
            plan: Plan::new(shape, trajectory)?,
        })
    }

    /// Scales each sample so that no part of k-space counts for more than if it lay on the grid, and
    /// returns the gains.
    ///
    /// Source: Pipe and Menon, "Sampling density compensation in MRI", 1999.
    pub(crate) fn even_out(&mut self) -> Vec<T::Part> {
        self.plan.even_out()
    }
}

impl<T: Scalar> Operator<T> for Nufft<T> {
    built_in!(shape => output);

    fn apply(&self, x: &[T], out: &mut [T]) -> Result<()> {
        self.plan.apply(bytemuck::cast_slice(x), as_complex(out));
        Ok(())
    }

    fn adjoint(&self, y: &[T], out: &mut [T]) -> Result<()> {
        self.plan.adjoint(bytemuck::cast_slice(y), as_complex(out));
        Ok(())
    }

    fn normal(&self, x: &[T], out: &mut [T]) -> Result<()> {
        self.plan.normal(bytemuck::cast_slice(x), as_complex(out));
        Ok(())
    }
}

/// The transform, with its axes in the places that [`Gridding`] gives them.
struct Plan<R: Real> {
    /// In cycles for each entry.
    frequencies: Vec<[f64; 3]>,
    gains: Vec<R>,
    /// What gridding finds for the density of one sample in each cycle.
    unit_density: f64,
    padded: Padded<R>,
    gridding: Gridding<R>,
    /// The transform of twice the size, and the spectrum of `Aᴴ A` on it; none if that is slower.
    toeplitz: OnceLock<Option<(Padded<R>, Vec<R>)>>,
    scratch: Scratch<Complex<R>>,
}

impl<R: Real> Plan<R> {
    #[inline(never)]
    fn new(given: &[usize], trajectory: &[f64]) -> Result<Self> {
        let long: Vec<usize> = (0..given.len()).filter(|&axis| given[axis] > 1).collect();
        let axes = match long[..] {
            [outer, middle, last] => [Some(outer), Some(middle), Some(last)],
            [outer, last] => [Some(outer), None, Some(last)],
            _ => [None, None, long.first().copied().or(Some(0))],
        };
        let shape = axes.map(|axis| axis.map_or(1, |axis| given[axis]));
        let oversampling = OVERSAMPLING[long.len().max(1) - 1];
        let grid = axes.map(|axis| {
            let half = |axis: usize| (given[axis] as f64 * oversampling / 2.0).ceil() as usize;
            axis.map_or(1, |axis| {
                2 * fast_length(half(axis).max(Kernel::<R>::WIDTH))
            })
        });
        let kernels = [0, 1, 2].map(|axis| Kernel::new(grid[axis] as f64 / shape[axis] as f64));
        let transforms = kernels.map(Kernel::transform);
        // The signs put the zero frequency in the grid's middle, so that few points wrap around.
        let padded = Padded::new(shape, grid, &|axis, offset| {
            let sign = if offset % 2 == 0 { 1.0 } else { -1.0 };
            let taper = || transforms[axis](offset as f64 / grid[axis] as f64);
            axes[axis].map_or(1.0, |_| sign / (taper() * (shape[axis] as f64).sqrt()))
        })?;
        let of_point = |point: &[f64]| {
            axes.map(|axis| axis.map_or(0.0, |axis| (point[axis] / given[axis] as f64).fract()))
        };
        let frequencies: Vec<_> = trajectory.chunks(given.len()).map(of_point).collect();
        let position = |point: usize, axis| (frequencies[point][axis] + 0.5) * grid[axis] as f64;
        let used = (0..3).filter(|&axis| axes[axis].is_some());
        let density =
            |axis: usize| transforms[axis](0.0).powi(2) * shape[axis] as f64 / grid[axis] as f64;
        Ok(Self {
            gridding: Gridding::new(grid, kernels, frequencies.len(), &position),
            gains: vec![R::of(1.0); frequencies.len()],
            unit_density: used.map(density).product(),
            frequencies,
            padded,
            toeplitz: OnceLock::new(),
            scratch: Scratch::default(),
        })
    }

    #[inline(never)]
    fn apply(&self, x: &[Complex<R>], out: &mut [Complex<R>]) {
        let grid = &mut *self.scratch.take(self.padded.len());
        self.padded.forward(x, grid);
        self.gridding.interpolate(grid, out);
    }

    #[inline(never)]
    fn adjoint(&self, y: &[Complex<R>], out: &mut [Complex<R>]) {
        let grid = &mut *self.scratch.take(self.padded.len());
        self.gridding.spread(y, grid);
        self.padded.adjoint(grid, out);
    }

    #[inline(never)]
    fn normal(&self, x: &[Complex<R>], out: &mut [Complex<R>]) {
        let Some((padded, spectrum)) = made_once(&self.toeplitz, || self.embedding()) else {
            let mut samples = vec![Complex::default(); self.gains.len()];
            self.apply(x, &mut samples);
            return self.adjoint(&samples, out);
        };
        let grid = &mut *self.scratch.take(padded.len());
        padded.forward(x, grid);
        filter(grid, spectrum);
        padded.adjoint(grid, out);
    }

    fn embedding(&self) -> Option<(Padded<R>, Vec<R>)> {
        let shape = self.padded.shape;
        let grid = shape.map(|n| if n > 1 { fast_length(2 * n) } else { 1 });
        let (cells, pixels) = (grid.iter().product::<usize>(), shape.iter().product());
        if cells > self.padded.len() + self.gridding.taps() / TAPS_PER_CELL {
            return None;
        }
        let padded = Padded::new(shape, grid, &|_, _| 1.0).ok()?;
        // The point spread function reaches twice as far as the image, so it comes in blocks.
        let (mut spread, mut block) = (
            vec![Complex::default(); cells],
            vec![Complex::default(); pixels],
        );
        let scale = (cells as f64 * (pixels as f64).sqrt()).recip();
        for corner in 0..8 {
            let starts = [0, 1, 2].map(|axis| -((corner >> axis & 1) * shape[axis] as isize));
            if (0..3).any(|axis| shape[axis] == 1 && starts[axis] != 0) {
                continue;
            }
            let shifted = |(frequency, gain): (&[f64; 3], &R)| {
                let shift = |axis: usize| (starts[axis] + (shape[axis] / 2) as isize) as f64;
                let turns: f64 = (0..3).map(|axis| frequency[axis] * shift(axis)).sum();
                let value = c64::from_polar(scale * gain.real_f64(), TAU * turns);
                Complex::new(R::of(value.re), R::of(value.im))
            };
            let samples: Vec<_> = self
                .frequencies
                .iter()
                .zip(&self.gains)
                .map(shifted)
                .collect();
            self.adjoint(&samples, &mut block);
            let place = |axis: usize, i: usize| {
                (starts[axis] + i as isize).rem_euclid(grid[axis] as isize) as usize
            };
            for (row, line) in block.chunks(shape[2]).enumerate() {
                let row = place(0, row / shape[1]) * grid[1] + place(1, row % shape[1]);
                spread[row * grid[2] + place(2, 0)..][..shape[2]].copy_from_slice(line);
            }
        }
        (GridFft::new(&grid).ok()?).transform(&mut spread, Direction::Forward);
        Some((padded, spread.iter().map(|value| value.re).collect()))
    }

    #[inline(never)]
    fn even_out(&mut self) -> Vec<R> {
        /// Later rounds change the weights by a few percent.
        const ROUNDS: usize = 4;
        let (one, unit) = (R::of(1.0), R::of(self.unit_density));
        let mut weights = vec![Complex::from(one); self.gains.len()];
        let (mut densities, mut grid) = (weights.clone(), self.scratch.take(self.padded.len()));
        for _ in 0..ROUNDS {
            self.gridding.spread(&weights, &mut grid);
            self.gridding.interpolate(&grid, &mut densities);
            (weights.iter_mut().zip(&densities))
                .for_each(|(weight, density)| weight.re = one.min(weight.re * unit / density.re));
        }
        self.gains = weights.iter().map(|weight| weight.re.sqrt()).collect();
        self.gridding.scale(&self.gains);
        self.toeplitz = OnceLock::new();
        self.gains.clone()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::linalg::random::{gaussian, generator};
    use crate::linalg::vector::{distance, norm};

    #[test]
    fn the_convolution_is_the_adjoint_after_the_transform() {
        for shape in [&[37][..], &[20, 1], &[17, 24], &[6, 9, 8]] {
            let (count, pixels) = (3000, shape.iter().product());
            let points = gaussian::<f64>(&mut generator(0), count * shape.len());
            let trajectory: Vec<f64> = points.iter().map(|point| 4.0 * point).collect();
            let mut a = Nufft::<c64>::new(shape, &trajectory, &[count]).unwrap();
            a.even_out();
            let x = gaussian::<c64>(&mut generator(1), pixels);
            let (mut y, mut expected, mut found) = (vec![c64::ZERO; count], x.clone(), x.clone());
            a.apply(&x, &mut y).unwrap();
            a.adjoint(&y, &mut expected).unwrap();
            a.normal(&x, &mut found).unwrap();
            assert!(a.plan.toeplitz.get().unwrap().is_some());
            assert!(distance(&found, &expected) < 1e-8 * norm(&expected));
        }
    }
}
