//! The fit to a blurred image: `argmin |y - crop(h * x)|² + damping |x - v|²`.
//!
//! `x` is larger than `y`, and nothing is assumed about what lies beyond the image's edges, so
//! they do not ring. With the blurred values out there as unknowns too, the problem is diagonal in
//! the Fourier basis (Reeves, "Fast image restoration without boundary artifacts", 2005).

use super::denoiser::Pulse;
use super::planes::{Shape, size};
use super::tiles::Region;
use crate::linalg::conjugate_gradients::solve;
use crate::linalg::vector::{add_scaled, norm, real_dot};
use crate::operator::kernel::fft::{GridFft, fast_length};
use crate::operator::kernel::grid::for_each_share;
use crate::operator::kernel::{Direction, Scratch};
use crate::{Result, c32};

/// Samples beyond the kernel's reach, which keep the seam of the periodic grid from the image.
const GUARD: usize = 8;

/// A kernel whose entries add up to 1.
pub(super) struct Kernel {
    pub taps: Vec<f64>,
    pub shape: Shape,
}

/// A blur on a periodic grid that holds an image and a frame around it.
pub(super) struct Blur {
    pub shape: Shape,
    /// Where the image lies.
    pub seen: Region,
    /// The positions outside it.
    frame: Vec<usize>,
    fft: GridFft<f32>,
    gains: Vec<c32>,
    scratch: Scratch<c32>,
}

impl Blur {
    /// The blur of an image that is a window on a larger scene, except along the axes that `wrap`.
    pub fn new(kernel: &Kernel, image: Shape, wrap: [bool; 3]) -> Result<Self> {
        let shape: Shape =
            std::array::from_fn(|axis| match kernel.shape[axis] == 1 || wrap[axis] {
                true => image[axis],
                false => fast_length(image[axis] + kernel.shape[axis] + GUARD),
            });
        let seen = Region::at(
            std::array::from_fn(|axis| (shape[axis] - image[axis]) / 2),
            image,
        );
        let mut is_seen = vec![false; size(shape)];
        seen.lines(shape)
            .for_each(|start| is_seen[start..][..image[2]].fill(true));
        let frame = (0..size(shape)).filter(|&index| !is_seen[index]).collect();

        let mut gains = vec![c32::ZERO; size(shape)];
        for (index, &tap) in kernel.taps.iter().enumerate() {
            let [_, height, width] = kernel.shape;
            let point = [
                index / width / height,
                index / width % height,
                index % width,
            ];
            let [z, y, x] = std::array::from_fn(|axis| {
                (point[axis] + shape[axis] - kernel.shape[axis] / 2 % shape[axis]) % shape[axis]
            });
            gains[(z * shape[1] + y) * shape[2] + x].re += tap as f32;
        }
        let fft = GridFft::new(&shape)?;
        fft.transform(&mut gains, Direction::Forward);
        Ok(Self {
            shape,
            seen,
            frame,
            fft,
            gains,
            scratch: Scratch::default(),
        })
    }

    pub fn apply(&self, grid: &[f32]) -> Vec<f32> {
        self.filtered(grid, |gain| gain)
    }

    /// The share of white noise's deviation that a fit passes on to the estimate.
    pub fn noise_gain(&self, damping: f64) -> f64 {
        let mut passed = vec![0.0; self.gains.len()];
        for_each_share(&mut passed, 8, &|start, shares| {
            (shares.iter_mut().zip(&self.gains[start..]))
                .for_each(|(share, &gain)| *share = passed_power(gain, damping as f32).sqrt());
        });
        norm(&passed) / (passed.len() as f64).sqrt()
    }

    /// Colours `white` noise of unit variance into what a fit lacks of that, where the data's own
    /// noise has this deviation.
    pub fn lacking_noise(&self, white: &[f32], damping: f64, deviation: f64) -> Vec<f32> {
        let (damping, variance) = (damping as f32, deviation.powi(2) as f32);
        self.filtered(white, |gain| {
            c32::from(
                (1.0 - variance * passed_power(gain, damping))
                    .max(0.0)
                    .sqrt(),
            )
        })
    }

    /// Moves `estimate` to the minimum, and returns its value. `observed` covers the grid, but counts
    /// only where it is seen.
    pub fn fit(
        &self,
        estimate: &mut [f32],
        observed: &[f32],
        damping: f32,
        pulse: Pulse,
    ) -> Result<f64> {
        let mut residual = self.apply(estimate);
        residual
            .iter_mut()
            .zip(observed)
            .for_each(|(blurred, observed)| *blurred = observed - *blurred);
        self.frame.iter().for_each(|&index| residual[index] = 0.0);

        // The residual in the frame is free, and takes the values that cost least.
        let cost = |gain: c32| c32::from(damping / (gain.norm_sqr() + damping));
        let in_frame = |grid: Vec<f32>| {
            self.frame
                .iter()
                .map(|&index| grid[index])
                .collect::<Vec<_>>()
        };
        let spread = |values: &[f32]| {
            let mut grid = vec![0.0; residual.len()];
            self.frame
                .iter()
                .zip(values)
                .for_each(|(&index, &value)| grid[index] = value);
            pulse().map(|()| grid)
        };
        let mut excess = vec![0.0; self.frame.len()];
        if !self.frame.is_empty() {
            let mut map = |values: &[f32], out: &mut [f32]| {
                out.copy_from_slice(&in_frame(self.filtered(&spread(values)?, cost)));
                Ok(())
            };
            let mut inverse = |values: &[f32], out: &mut [f32]| {
                let gain = |gain: c32| c32::from(gain.norm_sqr() + damping);
                out.copy_from_slice(&in_frame(self.filtered(&spread(values)?, gain)));
                Ok(())
            };
            let side = in_frame(self.filtered(&residual, cost));
            solve(&mut map, Some(&mut inverse), &side, &mut excess, 0.03, 20)?;
        }
        self.frame
            .iter()
            .zip(excess)
            .for_each(|(&index, excess)| residual[index] = -excess);

        let change = self.filtered(&residual, |gain| gain.conj() / (gain.norm_sqr() + damping));
        add_scaled(estimate, 1.0, &change);
        Ok(real_dot(&residual, &self.filtered(&residual, cost)))
    }

    /// Multiplies each frequency by a function of the blur's gain there.
    fn filtered(&self, grid: &[f32], response: impl Fn(c32) -> c32 + Sync) -> Vec<f32> {
        let share = 1.0 / grid.len() as f32;
        let spectrum = &mut *self.scratch.take(grid.len());
        for_each_share(spectrum, 4, &|start, values| {
            (values.iter_mut().zip(&grid[start..]))
                .for_each(|(value, &x)| *value = c32::from(share * x));
        });
        self.fft.transform(spectrum, Direction::Forward);
        for_each_share(spectrum, 8, &|start, values| {
            (values.iter_mut().zip(&self.gains[start..]))
                .for_each(|(value, &gain)| *value *= response(gain));
        });
        self.fft.transform(spectrum, Direction::Adjoint);
        let mut out = vec![0.0; grid.len()];
        for_each_share(&mut out, 4, &|start, values| {
            (values.iter_mut().zip(&spectrum[start..])).for_each(|(x, value)| *x = value.re);
        });
        out
    }
}

/// The share of the noise's power that a fit passes on, at a frequency where the blur has this gain.
fn passed_power(gain: c32, damping: f32) -> f32 {
    gain.norm_sqr() / (gain.norm_sqr() + damping).powi(2)
}
