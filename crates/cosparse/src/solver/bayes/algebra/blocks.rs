//! Hermitian block tridiagonal matrices: their Cholesky factors, and the parts of their inverses that
//! lie near the diagonal, by the recurrence of Takahashi, Fagan and Chen (1973).

use crate::linalg::{Mat, MatMut, MatRef, factor, matrix};
use crate::runtime::check;
use crate::{Monitor, Result, Scalar};

/// A level's own block, and the one that joins it to the next level.
pub type Level<W> = [Mat<W>; 2];
/// A level, and an index within it.
pub type Place = (usize, usize);

/// `L`, where `L Lᴴ` is the matrix. Each joining block is kept as its adjoint.
pub struct Factor<W>(Vec<Level<W>>);

/// Whether a loop over the levels has done enough, since it last asked its monitor, to ask again.
fn is_due(level: usize, width: usize) -> bool {
    level > 0 && level.is_multiple_of(1 + (1 << 29) / (width + 20).pow(3))
}

impl<W: Scalar<Part = f64>> Factor<W> {
    /// Factors a matrix, given by its lower blocks; nothing if rounding has made it indefinite.
    pub fn new(mut levels: Vec<Level<W>>, monitor: &dyn Monitor) -> Result<Option<Self>> {
        for level in 0..levels.len() {
            let (done, rest) = levels.split_at_mut(level);
            let [own, joint] = &mut rest[0];
            if is_due(level, own.nrows()) {
                check(monitor)?;
            }
            if let Some([_, before]) = done.last() {
                matrix::add_product(own.as_mut(), -W::one(), before.adjoint(), before.as_ref());
            }
            if !factor::shared_cholesky(own.as_mut(), monitor)? {
                return Ok(None);
            }
            *joint = joint.adjoint().to_owned();
            factor::solve_lower(own.as_ref(), joint.as_mut());
        }
        Ok(Some(Self(levels)))
    }

    /// The logarithm of the matrix's determinant.
    pub fn log_determinant(&self) -> f64 {
        let of_level = |[own, _]: &Level<W>| {
            (0..own.nrows())
                .map(|k| own[(k, k)].real().ln())
                .sum::<f64>()
        };
        2.0 * self.0.iter().map(of_level).sum::<f64>()
    }

    /// `side = L⁻ᴴ L⁻¹ side`.
    pub fn solve(&self, side: &mut [W]) {
        let (len, mut start) = (side.len(), 0);
        let mut side = MatMut::from_column_major_slice_mut(side, len, 1);
        for [own, joint] in &self.0 {
            let (mut here, next) = pair(side.as_mut(), start, joint);
            factor::solve_lower(own.as_ref(), here.as_mut());
            matrix::add_product(next, -W::one(), joint.adjoint(), here.as_ref());
            start += own.nrows();
        }
        self.solve_adjoint(side);
    }

    /// `sides = L⁻ᴴ sides`.
    pub fn solve_adjoint(&self, mut sides: MatMut<'_, W>) {
        let mut start = sides.nrows();
        for [own, joint] in self.0.iter().rev() {
            start -= own.nrows();
            let (mut here, next) = pair(sides.as_mut(), start, joint);
            matrix::add_product(here.as_mut(), -W::one(), joint.as_ref(), next.as_ref());
            factor::solve_lower_adjoint(own.as_ref(), here);
        }
    }

    /// The inverse's own block for each level from `first` on, the last one first.
    pub fn inverse_blocks(&self, first: usize, monitor: &dyn Monitor) -> Result<Vec<Mat<W>>> {
        let mut blocks: Vec<Mat<W>> = Vec::new();
        for (level, [own, joint]) in self.0.iter().enumerate().skip(first).rev() {
            if is_due(level, own.nrows()) {
                check(monitor)?;
            }
            // It is `L⁻ᴴ (I + J N Jᴴ) L⁻¹`, for the joint `J` and the next level's block `N`.
            let mut middle = Mat::identity(own.nrows(), own.nrows());
            if let Some(next) = blocks.last() {
                add_form(middle.as_mut(), joint.as_ref(), next.as_ref());
            }
            factor::solve_lower_adjoint(own.as_ref(), middle.as_mut());
            let mut block = middle.adjoint().to_owned();
            factor::solve_lower_adjoint(own.as_ref(), block.as_mut());
            blocks.push(block);
        }
        Ok(blocks)
    }

    /// The inverse's diagonal.
    pub fn inverse_diagonal(&self, monitor: &dyn Monitor) -> Result<Vec<f64>> {
        if let [[only, _]] = self.0.as_slice() {
            return factor::inverse_diagonal(only.as_ref(), monitor);
        }
        let diagonal = |block: Mat<W>| (0..block.nrows()).map(move |k| block[(k, k)].real());
        Ok(self
            .inverse_blocks(0, monitor)?
            .into_iter()
            .rev()
            .flat_map(diagonal)
            .collect())
    }

    /// `Eᴴ (L Lᴴ)⁻¹ E`, where each column of `E` is a few signed entries in levels near each other.
    ///
    /// `blocks` are the inverse's, from the second level on.
    pub fn inverse_form(&self, columns: &[Vec<(Place, f64)>], blocks: &[Mat<W>]) -> Mat<W> {
        let levels = || columns.iter().flatten().map(|((level, _), _)| *level);
        let (first, last) = (levels().min().unwrap_or(0), levels().max().unwrap_or(0));
        let mut form = Mat::zeros(columns.len(), columns.len());
        let mut rows = Mat::<W>::zeros(self.0[first][0].nrows(), columns.len());
        for (level, [own, joint]) in (first..=last).zip(&self.0[first..]) {
            let mut start = if level == first { own.nrows() - 1 } else { 0 };
            for (k, terms) in columns.iter().enumerate() {
                for &((_, index), sign) in terms.iter().filter(|((at, _), _)| *at == level) {
                    rows[(index, k)] += W::of(sign);
                    start = start.min(index);
                }
            }
            let count = own.nrows() - start;
            let mut tail = rows.subrows_mut(start, count);
            factor::solve_lower(own.submatrix(start, start, count, count), tail.as_mut());
            matrix::add_product(
                form.as_mut(),
                W::one(),
                tail.as_ref().adjoint(),
                tail.as_ref(),
            );
            let mut next = Mat::zeros(joint.ncols(), columns.len());
            matrix::add_product(next.as_mut(), -W::one(), joint.adjoint(), rows.as_ref());
            rows = next;
        }
        if let Some(place) = blocks.len().checked_sub(last + 1) {
            add_form(
                form.as_mut(),
                rows.adjoint().to_owned().as_ref(),
                blocks[place].as_ref(),
            );
        }
        form
    }
}

/// `sum += outer inner outerᴴ`.
fn add_form<W: Scalar>(sum: MatMut<'_, W>, outer: MatRef<'_, W>, inner: MatRef<'_, W>) {
    let mut half = Mat::zeros(outer.nrows(), inner.ncols());
    matrix::multiply(half.as_mut(), outer, inner);
    matrix::add_product(sum, W::one(), half.as_ref(), outer.adjoint());
}

/// The rows of the two levels that a block joins.
fn pair<'v, W>(
    rows: MatMut<'v, W>,
    start: usize,
    joint: &Mat<W>,
) -> (MatMut<'v, W>, MatMut<'v, W>) {
    let (here, next) = joint.shape();
    rows.subrows_mut(start, here + next).split_at_row_mut(here)
}
