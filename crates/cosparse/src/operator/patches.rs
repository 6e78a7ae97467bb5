//! Every overlapping patch of a signal, and a matrix applied to each.

use std::ops::Range;

use super::interface::built_in;
use super::kernel::fft::GridFft;
use super::kernel::grid::{SHARE, checked_size, offset};
use super::kernel::lines::Axis;
use super::kernel::{Direction, Scratch};
use super::{Eigenbasis, Operator, Spectrum, VectorField};
use crate::error::ensure;
use crate::linalg::vector::ensure_finite;
use crate::linalg::{Mat, MatMut, MatRef, c64, matrix};
use crate::runtime::parallel;
use crate::{Result, Scalar};

/// Every patch that lies wholly inside a signal, flat in one row of the output each.
///
/// ```
/// use cosparse::{Operator, operator::Patches};
///
/// let second_differences = Patches::new(&[4], &[3])?.with_matrix(vec![1.0, -2.0, 1.0])?;
/// let mut curvature = [0.0; 2];
/// second_differences.apply(&[0.0, 1.0, 4.0, 9.0], &mut curvature)?;
/// assert_eq!(curvature, [2.0, 2.0]);
/// # Ok::<(), cosparse::Error>(())
/// ```
pub struct Patches<T> {
    shape: Vec<usize>,
    /// The number of patches along each axis.
    positions: Vec<usize>,
    /// Where each entry of a patch lies, from its first.
    offsets: Vec<usize>,
    /// The most patches that share an entry.
    overlap: usize,
    output: [usize; 2],
    matrix: Option<Vec<T>>,
    scratch: Scratch<T>,
}

impl<T: Scalar> Patches<T> {
    /// The patches of shape `size`, in row-major order of their first entries.
    pub fn new(shape: &[usize], size: &[usize]) -> Result<Self> {
        checked_size("the signal", shape)?;
        let entries = checked_size("the patch", size)?;
        ensure!(
            size.len() == shape.len() && size.iter().zip(shape).all(|(side, n)| side <= n),
            "a patch of shape {size:?} does not fit in a signal of shape {shape:?}"
        );
        let positions: Vec<_> = shape
            .iter()
            .zip(size)
            .map(|(n, side)| n - side + 1)
            .collect();
        let output = [positions.iter().product(), entries];
        checked_size("the output", &output)?;
        Ok(Self {
            shape: shape.to_vec(),
            offsets: (0..entries).map(|i| offset(i, size, shape)).collect(),
            overlap: positions
                .iter()
                .zip(size)
                .map(|(count, side)| count.min(side))
                .product(),
            positions,
            output,
            matrix: None,
            scratch: Scratch::default(),
        })
    }

    /// Multiplies every flat patch by a row-major matrix, such as a learned analysis operator.
    ///
    /// The output has the shape (patches, rows of the matrix).
    pub fn with_matrix(mut self, matrix: Vec<T>) -> Result<Self> {
        let (len, entries) = (matrix.len(), self.offsets.len());
        ensure!(
            len > 0 && len.is_multiple_of(entries),
            "the matrix has {len} entries, which are not whole rows as long as a patch, {entries}"
        );
        ensure_finite("the matrix", &matrix, &[len / entries, entries])?;
        self.output[1] = len / entries;
        checked_size("the output", &self.output)?;
        self.matrix = Some(matrix);
        Ok(self)
    }

    fn view(&self) -> Option<MatRef<'_, T>> {
        let view =
            |entries| MatRef::from_row_major_slice(entries, self.output[1], self.offsets.len());
        self.matrix.as_deref().map(view)
    }

    fn origin(&self, patch: usize) -> usize {
        offset(patch, &self.positions, &self.shape)
    }

    /// The patches handled at once.
    fn batch(&self) -> usize {
        (2 * SHARE).div_ceil(self.offsets.len().max(self.output[1]))
    }

    fn cost(&self) -> usize {
        self.rows() * self.matrix.as_ref().map_or(2, |_| self.offsets.len())
    }

    fn cut(&self, x: &[T], first: usize, patches: &mut [T]) {
        for (i, patch) in patches.chunks_exact_mut(self.offsets.len()).enumerate() {
            let x = &x[self.origin(first + i)..];
            for (entry, &offset) in patch.iter_mut().zip(&self.offsets) {
                *entry = x[offset];
            }
        }
    }

    /// Adds the adjoint of some patches' rows of `y` to `out`, which begins at entry `start`.
    fn paste(&self, y: &[T], range: Range<usize>, start: usize, out: &mut [T], room: &mut [T]) {
        let (entries, width) = (self.offsets.len(), self.output[1]);
        for first in range.clone().step_by(self.batch()) {
            let count = self.batch().min(range.end - first);
            let mut patches = &y[first * width..][..count * width];
            if let Some(omega) = self.view() {
                let room = &mut room[..count * entries];
                let product = MatMut::from_column_major_slice_mut(room, entries, count);
                let rows = MatRef::from_column_major_slice(patches, width, count);
                matrix::multiply(product, omega.adjoint(), rows);
                patches = room;
            }
            for (i, patch) in patches.chunks_exact(entries).enumerate() {
                let sums = &mut out[self.origin(first + i) - start..];
                for (&entry, &offset) in patch.iter().zip(&self.offsets) {
                    sums[offset] += entry;
                }
            }
        }
    }

    /// The spectrum of `Aᴴ A` if patches also wrapped round the edges, which only adds to it.
    ///
    /// `None` without a matrix, or if the signal is so small that those would be most patches.
    fn periodic_spectrum(&self) -> Option<Vec<f64>> {
        let (omega, entries) = (
            self.view().filter(|_| self.overlap == self.offsets.len())?,
            self.offsets.len(),
        );
        let mut gram = Mat::zeros(entries, entries);
        matrix::multiply(gram.as_mut(), omega.adjoint(), omega);
        let mut correlation = vec![c64::default(); self.cols()];
        for (j, &to) in self.offsets.iter().enumerate() {
            for (i, &from) in self.offsets.iter().enumerate() {
                let lag =
                    |Axis { len, stride }| (to / stride + len - from / stride % len) % len * stride;
                correlation[Axis::all(&self.shape).map(lag).sum::<usize>()] +=
                    gram[(i, j)].cast::<c64>();
            }
        }
        GridFft::new(&self.shape)
            .ok()?
            .transform(&mut correlation, Direction::Adjoint);
        let rounding = 16.0 * T::PRECISION * correlation.iter().fold(0.0, |most, z| z.re.max(most));
        Some(
            correlation
                .iter()
                .map(|z| z.re.max(0.0) + rounding)
                .collect(),
        )
    }

    /// The number of patches that begin before an entry of the signal.
    fn patches_before(&self, entry: usize) -> usize {
        let (mut low, mut high) = (0, self.output[0]);
        while low < high {
            let middle = low.midpoint(high);
            (low, high) = if self.origin(middle) < entry {
                (middle + 1, high)
            } else {
                (low, middle)
            };
        }
        low
    }
}

impl<T: Scalar> Operator<T> for Patches<T> {
    built_in!(shape => output);

    fn apply(&self, x: &[T], out: &mut [T]) -> Result<()> {
        let (entries, width, batch) = (self.offsets.len(), self.output[1], self.batch());
        let shares = out.chunks_mut(batch * width).enumerate();
        let workspace = || self.scratch.take(batch * entries);
        parallel::for_each_with(self.cost(), shares, workspace, |room, (i, share)| {
            let Some(omega) = self.view() else {
                return self.cut(x, i * batch, share);
            };
            let count = share.len() / width;
            let room = &mut room[..count * entries];
            self.cut(x, i * batch, room);
            let patches = MatRef::from_column_major_slice(room, entries, count);
            matrix::multiply(
                MatMut::from_column_major_slice_mut(share, width, count),
                omega,
                patches,
            );
        });
        Ok(())
    }

    fn adjoint(&self, y: &[T], out: &mut [T]) -> Result<()> {
        // A patch that begins in one stripe ends by the next, so alternate stripes never collide.
        let stripe = self.offsets[self.offsets.len() - 1].max(self.batch());
        let workspace = || self.scratch.take(self.batch() * self.offsets.len());
        out.fill(T::zero());
        for skipped in [0, stripe.min(out.len())] {
            let shares = out[skipped..].chunks_mut(2 * stripe).enumerate();
            parallel::for_each_with(self.cost(), shares, workspace, |room, (i, share)| {
                let start = skipped + 2 * stripe * i;
                let range = self.patches_before(start)..self.patches_before(start + stripe);
                self.paste(y, range, start, share, room);
            });
        }
        Ok(())
    }

    fn norm_bound(&self) -> Option<f64> {
        match &self.matrix {
            None => Some((self.overlap as f64).sqrt()),
            Some(_) => Some(
                self.periodic_spectrum()?
                    .into_iter()
                    .fold(0.0, f64::max)
                    .sqrt(),
            ),
        }
    }

    fn gram_spectrum(&self, basis: Eigenbasis) -> Option<Spectrum> {
        let values = (basis == Eigenbasis::Fourier).then(|| self.periodic_spectrum())??;
        Some(Spectrum {
            values,
            exact: false,
        })
    }

    fn vector_fields(&self) -> Vec<VectorField> {
        Vec::new()
    }
}
