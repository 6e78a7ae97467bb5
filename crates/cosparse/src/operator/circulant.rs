//! A blur of real planes on a periodic grid.
//!
//! The data covers part of the grid. The frame around it has no weight, so nothing is assumed of
//! what lies beyond the data's edges, and they do not ring (Almeida and Figueiredo, "Deconvolving
//! images with unknown boundaries", 2013).

use super::interface::built_in;
use super::kernel::Scratch;
use super::kernel::grid::{for_each_share, outer_sum};
use super::kernel::half_spectrum::HalfSpectrum;
use super::{Operator, Stopping, normal};
use crate::{Result, c32};

/// The same periodic convolution of each of some planes.
pub struct Circulant {
    /// The planes, and then the grid.
    shape: [usize; 4],
    fft: HalfSpectrum,
    gains: Vec<c32>,
    scratch: Scratch<c32>,
}

impl Circulant {
    /// The kernel's origin is entry `n / 2` of each axis.
    pub fn new(taps: &[f64], sides: [usize; 3], grid: [usize; 3], planes: usize) -> Result<Self> {
        let (fft, [depth, height, width]) = (HalfSpectrum::new(grid)?, grid);
        let mut response = vec![0.0; depth * height * width];
        for (index, &tap) in taps.iter().enumerate() {
            let point = [
                index / sides[2] / sides[1],
                index / sides[2] % sides[1],
                index % sides[2],
            ];
            let [z, y, x] = std::array::from_fn(|axis| {
                (point[axis] + grid[axis] - sides[axis] / 2 % grid[axis]) % grid[axis]
            });
            response[(z * height + y) * width + x] += tap as f32;
        }
        let mut gains = vec![c32::ZERO; depth * height * fft.kept()];
        fft.forward(&response, &mut gains);
        for (index, gain) in gains.iter_mut().enumerate() {
            if (2 * (index % fft.kept())).is_multiple_of(width) {
                *gain *= std::f32::consts::SQRT_2;
            }
        }
        Ok(Self {
            shape: [planes, depth, height, width],
            fft,
            gains,
            scratch: Scratch::default(),
        })
    }

    /// A Gaussian blur with these standard deviations.
    pub fn gaussian(widths: [f64; 3], grid: [usize; 3], planes: usize) -> Result<Self> {
        let exponent = |axis: usize, i: usize| {
            -(i.abs_diff(grid[axis] / 2) as f64 / widths[axis]).powi(2) / 2.0
        };
        let mut taps = Vec::from_iter(outer_sum(&grid, exponent).into_iter().map(f64::exp));
        let sum: f64 = taps.iter().sum();
        taps.iter_mut().for_each(|tap| *tap /= sum);
        Self::new(&taps, grid, grid, planes)
    }

    /// The mean over all frequencies of a function of the power that the blur passes.
    pub fn mean(&self, term: impl Fn(f32) -> f32) -> f64 {
        let (kept, width) = (self.fft.kept(), self.shape[3]);
        let line = |gains: &[c32]| {
            let twice: f32 = gains[1..width.div_ceil(2)]
                .iter()
                .map(|gain| term(gain.norm_sqr()))
                .sum();
            let ends = gains[width.div_ceil(2)..].iter().chain(&gains[..1]);
            f64::from(2.0 * twice + ends.map(|gain| term(gain.norm_sqr())).sum::<f32>())
        };
        self.gains.chunks(kept).map(line).sum::<f64>() / (self.gains.len() / kept * width) as f64
    }

    /// Multiplies each frequency of some planes by a function of the blur's gain there.
    pub fn filter(&self, x: &[f32], out: &mut [f32], response: impl Fn(c32) -> c32 + Sync) {
        let spectrum = &mut *self.scratch.take(x.len() / self.shape[3] * self.fft.kept());
        self.fft.forward(x, spectrum);
        self.multiply(spectrum, response);
        self.fft.inverse(spectrum, out);
    }

    fn multiply(&self, spectrum: &mut [c32], response: impl Fn(c32) -> c32 + Sync) {
        for plane in spectrum.chunks_mut(self.gains.len()) {
            for_each_share(plane, 8, &|start, values| {
                (values.iter_mut().zip(&self.gains[start..]))
                    .for_each(|(value, &gain)| *value *= response(gain));
            });
        }
    }
}

impl Operator<f32> for Circulant {
    built_in!(shape => shape);

    fn apply(&self, x: &[f32], out: &mut [f32]) -> Result<()> {
        self.filter(x, out, |gain| gain);
        Ok(())
    }

    fn adjoint(&self, y: &[f32], out: &mut [f32]) -> Result<()> {
        self.filter(y, out, |gain| gain.conj());
        Ok(())
    }

    /// Among the frequencies, where the solution for even weights is the preconditioner.
    fn solve_normal(
        &self,
        weights: Option<&[f32]>,
        damping: f64,
        b: &[f32],
        x: &mut [f32],
        stopping: Stopping,
    ) -> Result<bool> {
        let mut spectra = [(); 2].map(|()| vec![c32::ZERO; self.shape[0] * self.gains.len()]);
        let [side, solution] = &mut spectra;
        self.fft.forward(b, side);
        if x.iter().any(|&value| value != 0.0) {
            self.fft.forward(x, solution);
        }
        let product = &mut |spectrum: &[c32], out: &mut [c32]| {
            out.copy_from_slice(spectrum);
            self.multiply(out, |gain| gain);
            if let Some(weights) = weights {
                self.fft.inverse(out, x);
                (x.iter_mut().zip(weights)).for_each(|(value, weight)| *value *= weight);
                self.fft.forward(x, out);
            }
            self.multiply(out, |gain| gain.conj());
            Ok(())
        };
        let preconditioner = &mut |spectrum: &[c32], out: &mut [c32]| {
            out.copy_from_slice(spectrum);
            self.multiply(out, |gain| {
                c32::from((gain.norm_sqr() + damping as f32).recip())
            });
            Ok(())
        };
        let outcome = normal::solve(
            product,
            Some(preconditioner),
            damping,
            (side, solution),
            stopping,
        );
        self.fft.inverse(solution, x);
        outcome
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::linalg::random::{gaussian, generator};
    use crate::linalg::vector::{add_scaled, cast, distance};
    use crate::operator::{Boundary, Convolution};

    #[test]
    fn it_matches_a_direct_sum_and_solves_weighted_equations() {
        for grid in [[1, 1, 9], [1, 6, 8], [3, 4, 5]] {
            let (len, sides) = (grid.iter().product(), grid.map(|side| side.min(3)));
            let taps = gaussian::<f64>(&mut generator(0), sides.iter().product());
            let a = Circulant::new(&taps, sides, grid, 1).unwrap();
            let direct =
                Convolution::<f32>::new(&grid, &cast(&taps), &sides, Boundary::Wrap).unwrap();
            let [x, mut image, mut b] =
                [1, 2, 3].map(|seed| gaussian::<f32>(&mut generator(seed), len));
            a.apply(&x, &mut b).unwrap();
            direct.apply(&x, &mut image).unwrap();
            assert!(distance(&b, &image) < 1e-4);
            assert!(
                (a.mean(|power| power) - taps.iter().map(|tap| tap * tap).sum::<f64>()).abs()
                    < 1e-4
            );

            let weights = Vec::from_iter((0..len).map(|i| (i % 3) as f32 / 2.0));
            (image.iter_mut().zip(&weights)).for_each(|(y, weight)| *y *= weight);
            direct.adjoint(&image, &mut b).unwrap();
            add_scaled(&mut b, 0.5, &x);
            let mut found = vec![1.0; len];
            a.solve_normal(Some(&weights), 0.5, &b, &mut found, Stopping::default())
                .unwrap();
            assert!(distance(&found, &x) < 1e-3);
        }
    }
}
