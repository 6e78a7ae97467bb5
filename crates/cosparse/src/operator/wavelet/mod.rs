//! Orthogonal wavelet transforms.
//!
//! Source: Mallat, "A theory for multiresolution signal decomposition", 1989.

mod filters;
mod level;

use super::Operator;
use super::interface::built_in;
use super::kernel::grid::{self, checked_size, read_corner, write_corner};
use super::kernel::{Direction, Scratch};
use crate::error::ensure;
use crate::{Result, Scalar};
pub(super) use filters::{NAMES, taps};
use level::Level;

/// An orthogonal wavelet transform over every axis, with periodic edges.
///
/// The coefficients have the signal's shape. Each level splits the leading corner into a low-pass
/// and a high-pass half along every axis; of an odd length, the low-pass half takes the extra entry.
///
/// ```
/// use cosparse::{Operator, operator::Wavelet};
///
/// let haar = Wavelet::<f64>::new(&[4], "haar", None)?;
/// let mut coefficients = [0.0; 4];
/// haar.apply(&[3.0, 3.0, 1.0, 1.0], &mut coefficients)?;
/// assert_eq!(coefficients.map(f64::round), [4.0, 2.0, 0.0, 0.0]);
/// assert_eq!(haar.bands(), Some(vec![0, 1, 2, 2]));
/// # Ok::<(), cosparse::Error>(())
/// ```
pub struct Wavelet<T: Scalar> {
    shape: Vec<usize>,
    /// The corner that each level transforms, finest first.
    corners: Vec<Vec<usize>>,
    /// The same, without their axes of one entry.
    squeezed: Vec<Vec<usize>>,
    analysis: Level<T>,
    synthesis: Level<T>,
    scratch: Scratch<T>,
}

impl<T: Scalar> Wavelet<T> {
    /// The transform named `haar`, `db1` to `db38`, or `sym2` to `sym20`.
    ///
    /// By default it has as many levels as leave every axis about as long as the filter, not
    /// counting axes that are too short for one level; and at least one.
    pub fn new(shape: &[usize], name: &str, levels: Option<usize>) -> Result<Self> {
        checked_size("the signal", shape)?;
        let filters = taps(name)?;
        let halved = |corner: &Vec<usize>| Some(corner.iter().map(|n| n.div_ceil(2)).collect());
        let mut corners: Vec<_> = std::iter::successors(Some(shape.to_vec()), halved)
            .take_while(|corner| corner.iter().any(|&n| n > 1))
            .collect();
        let most = corners.len();
        let useful = shape
            .iter()
            .map(|n| (n / (filters.len() - 1)).max(1).ilog2() as usize);
        let levels = levels.unwrap_or(
            useful
                .filter(|&levels| levels > 0)
                .min()
                .unwrap_or(most.min(1)),
        );
        ensure!(
            levels <= most,
            "levels is {levels}, but a signal of shape {shape:?} has at most {most}"
        );
        corners.truncate(levels);
        let squeeze = |corner: &Vec<usize>| corner.iter().copied().filter(|&n| n > 1).collect();
        Ok(Self {
            shape: shape.to_vec(),
            squeezed: corners.iter().map(squeeze).collect(),
            corners,
            analysis: Level::new(&filters, Direction::Forward),
            synthesis: Level::new(&filters, Direction::Adjoint),
            scratch: Scratch::default(),
        })
    }

    fn corner_size(&self, level: usize) -> usize {
        self.corners
            .get(level)
            .map_or(0, |corner| corner.iter().product())
    }

    /// Runs one level on its corner of `whole`.
    fn in_corner(
        &self,
        step: &Level<T>,
        level: usize,
        whole: &mut [T],
        before: &mut [T],
        after: &mut [T],
    ) {
        let (corner, size) = (&self.corners[level], self.corner_size(level));
        let is_contiguous = corner[1..] == self.shape[1..];
        if !is_contiguous {
            read_corner(whole, &self.shape, &mut before[..size], corner);
        }
        let source = if is_contiguous { &*whole } else { before };
        step.run(&self.squeezed[level], &source[..size], &mut after[..size]);
        write_corner(whole, &self.shape, &after[..size], corner);
    }

    fn finest(&self) -> &[usize] {
        self.squeezed.first().map_or(&[], Vec::as_slice)
    }
}

impl<T: Scalar> Operator<T> for Wavelet<T> {
    built_in!(unitary shape);

    fn apply(&self, x: &[T], out: &mut [T]) -> Result<()> {
        self.analysis.run(self.finest(), x, out);
        let room = &mut *self.scratch.take(2 * self.corner_size(1));
        let (before, after) = room.split_at_mut(self.corner_size(1));
        for level in 1..self.corners.len() {
            self.in_corner(&self.analysis, level, out, before, after);
        }
        Ok(())
    }

    fn adjoint(&self, y: &[T], out: &mut [T]) -> Result<()> {
        let room = &mut *self.scratch.take(y.len() + self.corner_size(1));
        let (whole, before) = room.split_at_mut(y.len());
        grid::copy_all(y, whole);
        for level in (1..self.corners.len()).rev() {
            self.in_corner(&self.synthesis, level, whole, before, out);
        }
        self.synthesis.run(self.finest(), whole, out);
        Ok(())
    }

    /// Band 0 is the approximation. Each level's orientations follow, from coarse to fine.
    fn bands(&self) -> Option<Vec<u32>> {
        let mut labels = vec![0; self.cols()];
        let mut taken = 0;
        for corner in self.corners.iter().rev() {
            let split_after = |axis: usize| corner[axis + 1..].iter().filter(|&&n| n > 1).count();
            let orientations = grid::outer_sum(corner, |axis, i| {
                f64::from(u32::from(i >= corner[axis].div_ceil(2)) << split_after(axis))
            });
            for (index, &orientation) in orientations.iter().enumerate() {
                if orientation > 0.0 {
                    labels[grid::offset(index, corner, &self.shape)] = taken + orientation as u32;
                }
            }
            taken += orientations[orientations.len() - 1] as u32;
        }
        Some(labels)
    }
}
