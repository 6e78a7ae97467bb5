//! The inverse covariance of a whitened system, kept up to date as panels of sites change.

use super::panel::{Panel, Site, WIDTH, subtract};
use crate::Scalar;
use crate::linalg::matrix::{self, column};
use crate::linalg::vector::{add_scaled, scale};
use crate::linalg::{Mat, MatMut, MatRef, vectorized};
use crate::solver::bayes::column_mut;
use crate::solver::bayes::whitened::Whitened;

/// One pass over the entries.
pub struct Sweep<'a, W> {
    matrix: MatRef<'a, W>,
    /// `C⁻¹`, and its product with the residual.
    inverse: Mat<W>,
    dual: Vec<W>,
    /// The open panel's columns, and `C⁻¹` times them.
    columns: Mat<W>,
    images: Mat<W>,
    changes: Mat<W>,
}

impl<'a, W: Scalar<Part = f64>> Sweep<'a, W> {
    pub fn new(whitened: &'a Whitened<W>) -> Self {
        let rank = whitened.residual().len();
        let [columns, images, changes] = [(); 3].map(|()| Mat::zeros(rank, WIDTH));
        Self {
            matrix: whitened.matrix(),
            inverse: Mat::identity(rank, rank),
            dual: whitened.residual().to_vec(),
            columns,
            images,
            changes,
        }
    }

    /// The panel of these entries, of which there are at most [`WIDTH`].
    pub fn open(&mut self, entries: &[usize], sites: &[Site<W>]) -> Panel<W> {
        let mut panel = Panel {
            gram: [[W::zero(); WIDTH]; WIDTH],
            scores: [W::zero(); WIDTH],
            sites: Default::default(),
        };
        for (slot, &j) in entries.iter().enumerate() {
            column_mut(self.columns.as_mut(), slot).copy_from_slice(column(self.matrix, j));
            panel.sites[slot] = sites[j];
        }
        let count = entries.len();
        let columns = self.columns.subcols(0, count);
        let images = self.images.subcols_mut(0, count);
        matrix::multiply(images, self.inverse.as_ref(), columns);
        let gram = MatMut::from_column_major_slice_mut(panel.gram.as_flattened_mut(), WIDTH, WIDTH);
        let gram = gram.submatrix_mut(0, 0, count, count);
        matrix::multiply(gram, columns.adjoint(), self.images.subcols(0, count));
        matrix::adjoint(columns, &self.dual, &mut panel.scores[..count]);
        panel
    }

    /// Takes in the net change from the `panel` as it was opened to these sites.
    pub fn close(&mut self, mut panel: Panel<W>, sites: &[Site<W>]) {
        // Each column's image under the changing `C⁻¹`, as a combination of the first images.
        let mut mixes = [[W::zero(); WIDTH]; WIDTH];
        (0..WIDTH).for_each(|i| mixes[i][i] = W::one());
        let (mut used, mut steps, mut count) = (mixes, [(0.0, W::zero()); WIDTH], 0);
        let mut widens = [false; WIDTH];
        (0..sites.len()).for_each(|i| widens[i] = sites[i].variance > panel.sites[i].variance);
        vectorized(
            #[inline(always)]
            || {
                // Widening first never leaves the data unexplained, which would cost digits.
                for widening in [true, false] {
                    for (i, &new) in sites.iter().enumerate() {
                        let old = panel.sites[i];
                        let same = (new.mean, new.variance) == (old.mean, old.variance);
                        if same || widening != widens[i] {
                            continue;
                        }
                        let (overlaps, own) = (panel.gram[i], mixes[i]);
                        (used[count], steps[count]) = (own, panel.replace(i, new));
                        for (mix, overlap) in mixes.iter_mut().zip(overlaps) {
                            subtract(mix, overlap.conjugate().scaled(steps[count].0), &own);
                        }
                        count += 1;
                    }
                }
            },
        );
        let used = MatRef::from_column_major_slice(used.as_flattened(), WIDTH, WIDTH);
        matrix::multiply(
            self.changes.subcols_mut(0, count),
            self.images.subcols(0, sites.len()),
            used.submatrix(0, 0, sites.len(), count),
        );
        for (slot, &(factor, shift)) in steps[..count].iter().enumerate() {
            let change = column(self.changes.as_ref(), slot);
            add_scaled(&mut self.dual, -shift, change);
            let scaled = column_mut(self.columns.as_mut(), slot);
            scaled.copy_from_slice(change);
            scale(scaled, factor);
        }
        let [left, right] = [&self.changes, &self.columns].map(|both| both.subcols(0, count));
        matrix::add_product(self.inverse.as_mut(), -W::one(), left, right.adjoint());
    }
}
