//! Operators that pass entries through unchanged: all of them, or some.

use super::Operator;
use super::interface::built_in;
use super::kernel::grid::{self, checked_size};
use crate::error::ensure;
use crate::{Result, Scalar};

/// The operator that changes nothing.
#[derive(Clone, Debug)]
pub struct Identity {
    shape: Vec<usize>,
}

impl Identity {
    /// The identity on signals of this shape.
    pub fn new(shape: &[usize]) -> Result<Self> {
        checked_size("the signal", shape)?;
        Ok(Self {
            shape: shape.to_vec(),
        })
    }
}

impl<T: Scalar> Operator<T> for Identity {
    built_in!(unitary shape);

    fn apply(&self, x: &[T], out: &mut [T]) -> Result<()> {
        grid::copy_all(x, out);
        Ok(())
    }

    fn adjoint(&self, y: &[T], out: &mut [T]) -> Result<()> {
        self.apply(y, out)
    }

    fn is_identity(&self) -> bool {
        true
    }
}

/// Keeps some entries of a signal, in row-major order.
///
/// ```
/// use cosparse::{Operator, operator::Mask};
///
/// let a = Mask::new(&[2, 2], &[true, false, false, true])?;
/// let mut x = [9.0; 4];
/// a.adjoint(&[1.0, 2.0], &mut x)?;
/// assert_eq!(x, [1.0, 0.0, 0.0, 2.0]);
/// # Ok::<(), cosparse::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Mask {
    shape: Vec<usize>,
    count: [usize; 1],
    kept: Vec<u32>,
}

impl Mask {
    /// Keeps the entries where `keep` is true.
    pub fn new(shape: &[usize], keep: &[bool]) -> Result<Self> {
        let kept = kept_positions(shape, keep)?;
        Ok(Self {
            shape: shape.to_vec(),
            count: [kept.len()],
            kept,
        })
    }
}

/// The rising positions at which a mask is true.
pub(super) fn kept_positions(shape: &[usize], keep: &[bool]) -> Result<Vec<u32>> {
    let size = checked_size("keep", shape)?;
    ensure!(
        keep.len() == size,
        "keep has {} entries, but the shape {shape:?} has {size}",
        keep.len()
    );
    let kept: Vec<u32> = (0..size as u32).filter(|&i| keep[i as usize]).collect();
    ensure!(
        !kept.is_empty(),
        "keep is false everywhere, so nothing is measured"
    );
    Ok(kept)
}

impl<T: Scalar> Operator<T> for Mask {
    built_in!(shape => count);

    fn apply(&self, x: &[T], out: &mut [T]) -> Result<()> {
        grid::for_each_share(out, 4, &|start, share| {
            for (value, &position) in share.iter_mut().zip(&self.kept[start..]) {
                *value = x[position as usize];
            }
        });
        Ok(())
    }

    fn adjoint(&self, y: &[T], out: &mut [T]) -> Result<()> {
        grid::for_each_share(out, 2, &|start, share| {
            let rank = |position| {
                self.kept
                    .partition_point(|&kept| (kept as usize) < position)
            };
            let inside = rank(start)..rank(start + share.len());
            share.fill(T::zero());
            for (&value, &position) in y[inside.clone()].iter().zip(&self.kept[inside]) {
                share[position as usize - start] = value;
            }
        });
        Ok(())
    }

    fn has_orthonormal_rows(&self) -> bool {
        true
    }

    fn has_orthonormal_columns(&self) -> bool {
        self.kept.len() == self.shape.iter().product()
    }
}
