//! Forward differences along every axis, whose l1 norm is the total variation.

use std::f64::consts::PI;
use std::ops::Range;

use super::interface::built_in;
use super::kernel::grid::{self, checked_size, for_each_share};
use super::{Eigenbasis, Operator, Spectrum};
use crate::linalg::vectorized;
use crate::{Result, Scalar};

/// Forward differences, zero at the far edge. The output's leading axis is the direction.
///
/// ```
/// use cosparse::{Operator, operator::Gradient};
///
/// let mut slopes = [0.0; 8];
/// Gradient::new(&[2, 2])?.apply(&[1.0, 2.0, 5.0, 9.0], &mut slopes)?;
/// assert_eq!(slopes, [4.0, 7.0, 0.0, 0.0, 1.0, 0.0, 4.0, 0.0]);
/// # Ok::<(), cosparse::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Gradient {
    shape: Vec<usize>,
    output: Vec<usize>,
}

impl Gradient {
    /// The differences of signals of this shape.
    pub fn new(shape: &[usize]) -> Result<Self> {
        checked_size("the signal", shape)?;
        let output = [&[shape.len()], shape].concat();
        checked_size("the output", &output)?;
        Ok(Self {
            shape: shape.to_vec(),
            output,
        })
    }

    /// The runs of `range` whose entries have a next one along an axis.
    #[inline(always)]
    fn runs(&self, axis: usize, range: Range<usize>) -> impl Iterator<Item = Range<usize>> {
        let stride = self.stride(axis);
        let period = stride * self.shape[axis];
        let blocks = (range.start / period * period..range.end).step_by(period);
        blocks
            .map(move |block| block.max(range.start)..(block + period - stride).min(range.end))
            .filter(|run| run.start < run.end)
    }

    #[inline(always)]
    fn stride(&self, axis: usize) -> usize {
        self.shape[axis + 1..].iter().product()
    }

    /// Fills `out` with the outputs from `start` on.
    pub(crate) fn apply_piece<T: Scalar>(&self, x: &[T], mut start: usize, mut out: &mut [T]) {
        while !out.is_empty() {
            let (axis, first) = (start / x.len(), start % x.len());
            let (piece, rest) = out.split_at_mut(out.len().min(x.len() - first));
            self.differences(axis, x, first, piece);
            (start, out) = (start + piece.len(), rest);
        }
    }

    /// Fills `out` with the differences along `axis`, from entry `start` on.
    fn differences<T: Scalar>(&self, axis: usize, x: &[T], start: usize, out: &mut [T]) {
        let stride = self.stride(axis);
        vectorized(
            #[inline(always)]
            || {
                let mut done = 0;
                for run in self.runs(axis, start..start + out.len()) {
                    out[done..run.start - start].fill(T::zero());
                    done = run.end - start;
                    let pairs = x[run.start..].iter().zip(&x[run.start + stride..]);
                    for (slope, (&here, &next)) in
                        out[run.start - start..done].iter_mut().zip(pairs)
                    {
                        *slope = next - here;
                    }
                }
                out[done..].fill(T::zero());
            },
        );
    }

    /// Fills `out` with the adjoint of `y`, from entry `start` on.
    pub(crate) fn adjoint_piece<T: Scalar>(&self, y: &[T], start: usize, out: &mut [T]) {
        let end = start + out.len();
        out.fill(T::zero());
        vectorized(
            #[inline(always)]
            || {
                for (axis, slopes) in y.chunks_exact(y.len() / self.shape.len()).enumerate() {
                    for run in self.runs(axis, start..end) {
                        for (sum, &slope) in out[run.start - start..].iter_mut().zip(&slopes[run]) {
                            *sum -= slope;
                        }
                    }
                    let stride = self.stride(axis);
                    let before = start.saturating_sub(stride)..end.saturating_sub(stride);
                    for run in self.runs(axis, before) {
                        let sums = &mut out[run.start + stride - start..];
                        for (sum, &slope) in sums.iter_mut().zip(&slopes[run]) {
                            *sum += slope;
                        }
                    }
                }
            },
        );
    }
}

impl<T: Scalar> Operator<T> for Gradient {
    built_in!(shape => output);

    fn apply(&self, x: &[T], out: &mut [T]) -> Result<()> {
        for_each_share(out, 2, &|start, share| self.apply_piece(x, start, share));
        Ok(())
    }

    fn adjoint(&self, y: &[T], out: &mut [T]) -> Result<()> {
        for_each_share(out, 4, &|start, share| self.adjoint_piece(y, start, share));
        Ok(())
    }

    fn as_gradient(&self) -> Option<&Gradient> {
        Some(self)
    }

    fn norm_bound(&self) -> Option<f64> {
        let squares = self.shape.iter().map(|&n| eigenvalue(n - 1, 2 * n));
        Some(squares.sum::<f64>().sqrt())
    }

    fn gram_spectrum(&self, basis: Eigenbasis) -> Option<Spectrum> {
        // Fourier waves diagonalise the periodic differences, which include these.
        let exact = basis == Eigenbasis::Cosine;
        let periods = 1 + usize::from(exact);
        let values = grid::outer_sum(&self.shape, |axis, k| {
            eigenvalue(k, periods * self.shape[axis])
        });
        Some(Spectrum { values, exact })
    }
}

/// The squared gain of a difference on a wave of `cycles` in `period` entries.
fn eigenvalue(cycles: usize, period: usize) -> f64 {
    (2.0 * (PI * cycles as f64 / period as f64).sin()).powi(2)
}
