//! The kernel of a blur, checked and put on an array's axes.

use crate::Result;
use crate::array::{Layout, Shape, Tiling, point, size};
use crate::error::ensure;
use crate::linalg::vector::ensure_finite;
use crate::operator::kernel::fft::fast_length;
use crate::operator::kernel::grid::checked_size;

/// Samples beyond the kernel's reach, which keep the seam of the periodic grid from the image.
const GUARD: usize = 8;
/// Rounding leaves negative taps of at most this share of the sum in a kernel of light.
const NEGLIGIBLE: f64 = 1e-3;

/// A kernel whose taps add up to 1.
pub(super) struct Kernel {
    pub taps: Vec<f64>,
    pub shape: Shape,
    /// What they added up to.
    pub gain: f64,
}

impl Kernel {
    pub fn new(taps: &[f64], sides: &[usize], layout: &Layout) -> Result<Self> {
        ensure!(
            checked_size("kernel", sides)? == taps.len(),
            "a kernel of shape {sides:?} cannot have {} entries",
            taps.len()
        );
        ensure!(
            sides.len() == layout.sides.len(),
            "kernel has shape {sides:?}, but needs one axis for each of the image's {:?}, and none for channels",
            layout.sides
        );
        ensure_finite("kernel", taps, sides)?;
        let sum: f64 = taps.iter().sum();
        ensure!(
            sum.abs() > 1e-6 * taps.iter().map(|tap| tap.abs()).sum::<f64>(),
            "the kernel adds up to zero, so it is no blur: the image's brightness is lost"
        );
        // Along an axis of length 1 the image can only be taken as constant, so the taps add up.
        let kept = || {
            sides
                .iter()
                .zip(&layout.sides)
                .rev()
                .filter(|(_, len)| **len > 1)
        };
        let mut shape = [1; 3];
        shape
            .iter_mut()
            .rev()
            .zip(kept())
            .for_each(|(side, (&taps, _))| *side = taps);
        let mut summed = vec![0.0; size(shape)];
        for (mut index, tap) in taps.iter().enumerate() {
            let (mut target, mut stride) = (0, 1);
            for (&side, &len) in sides.iter().zip(&layout.sides).rev() {
                if len > 1 {
                    (target, stride) = (target + index % side * stride, stride * side);
                }
                index /= side;
            }
            summed[target] += tap / sum;
        }
        Ok(Self {
            taps: summed,
            shape,
            gain: sum,
        })
    }

    pub fn is_nonnegative(&self) -> bool {
        self.taps.iter().map(|tap| tap.min(0.0)).sum::<f64>() > -NEGLIGIBLE
    }

    /// The root mean square of the taps' distances from the origin, along each axis.
    pub fn widths(&self) -> [f64; 3] {
        let term = |axis: usize, at: usize| {
            self.taps[at].abs()
                * (point(self.shape, at)[axis].abs_diff(self.shape[axis] / 2) as f64).powi(2)
        };
        [0, 1, 2].map(|axis| {
            (0..self.taps.len())
                .map(|at| term(axis, at))
                .sum::<f64>()
                .sqrt()
        })
    }

    /// A periodic grid that holds a tile, and a frame around it for what lies beyond.
    pub fn grid(&self, tile: Shape) -> Shape {
        // Half a kernel keeps opposite edges apart, and for one as large as the tile that must do.
        let frame = |axis: usize| {
            (self.shape[axis] + GUARD).min((self.shape[axis].max(tile[axis]) / 2).max(2 * GUARD))
        };
        std::array::from_fn(|axis| match self.shape[axis] {
            1 => tile[axis],
            _ => fast_length(tile[axis] + frame(axis)),
        })
    }

    /// A denoiser's tiling, with room for the blur and its inverse.
    pub fn tiling(&self, tiling: Tiling) -> Tiling {
        let margin: Shape =
            std::array::from_fn(|axis| tiling.margin[axis] + 2 * (self.shape[axis] - 1));
        Tiling {
            core: std::array::from_fn(|axis| tiling.core[axis].max(2 * margin[axis])),
            margin,
            ..tiling
        }
    }
}
