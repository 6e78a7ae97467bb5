//! Which measurements to withhold from a fit, so as to judge its estimate by them.

use rand::seq::SliceRandom;

use crate::linalg::random::generator;
use crate::linalg::vector::real_dot;
use crate::{Operator, Result, Scalar};

/// The rows of an operator that a fit can spare, in a random order that is the same on every run.
pub struct Holdout<'a, T: Scalar> {
    a: &'a dyn Operator<T>,
    rows: Vec<usize>,
}

impl<'a, T: Scalar> Holdout<'a, T> {
    /// Considers the rows that are `eligible`, such as the [`ordinary`] ones.
    pub fn new(a: &'a dyn Operator<T>, eligible: impl Fn(usize) -> bool) -> Self {
        let mut rows: Vec<usize> = (0..a.rows()).filter(|&i| eligible(i)).collect();
        rows.shuffle(&mut generator(0));
        Self { a, rows }
    }

    /// Whether each row is kept by this one of some disjoint folds, which withhold `size` rows each.
    ///
    /// A withheld Fourier sample's mirror image may stay. For a real signal that is a second
    /// reading with noise of its own, which is what shows a fit to be following the noise.
    pub fn keep(&self, fold: usize, size: usize) -> Vec<bool> {
        let mut keep = vec![true; self.a.rows()];
        (self.rows.iter().skip(fold * size).take(size)).for_each(|&i| keep[i] = false);
        keep
    }

    /// [`keep`](Self::keep), less the mirror images too, to judge a fit on what it has not seen.
    pub fn keep_unmirrored(&self, fold: usize, size: usize) -> Result<Vec<bool>> {
        let mut keep = self.keep(fold, size);
        if T::IS_COMPLEX && self.a.has_orthonormal_rows() {
            drop_mirrors(self.a, &mut keep)?;
        }
        Ok(keep)
    }
}

/// Whether each measurement, of some near unit scale, is small enough to be spared.
///
/// A few rows, such as an image's lowest frequencies, may hold most of the energy. No other row
/// can stand in for them, and their errors would drown the rest.
pub fn ordinary<T: Scalar>(y: &[T]) -> Vec<bool> {
    let squares: Vec<f64> = y.iter().map(|y| y.modulus_sq().real_f64()).collect();
    let m = y.len();
    let outsized = ranked(&squares, m - 1 - m / 100).max(20.0 * real_dot(y, y) / m as f64);
    squares.iter().map(|&square| square <= outsized).collect()
}

/// The value that has `rank` others below it.
pub fn ranked(values: &[f64], rank: usize) -> f64 {
    let mut values = values.to_vec();
    *values.select_nth_unstable_by(rank, f64::total_cmp).1
}

/// Drops the rows that are conjugates of dropped ones, since for a real signal they give them away.
fn drop_mirrors<T: Scalar>(a: &dyn Operator<T>, keep: &mut [bool]) -> Result<()> {
    let mut marks: Vec<T> = keep.iter().map(|&kept| T::of(f64::from(!kept))).collect();
    let mut signal = vec![T::zero(); a.cols()];
    a.adjoint(&marks, &mut signal)?;
    signal.iter_mut().for_each(|x| *x = x.conjugate());
    a.apply(&signal, &mut marks)?;
    for (kept, mark) in keep.iter_mut().zip(marks) {
        *kept &= mark.modulus().real_f64() < 0.9;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::c64;
    use crate::operator::{Fourier, Identity};

    #[test]
    fn folds_are_disjoint_and_spare_the_outsized_and_the_ineligible() {
        let mut y = vec![1.0; 200];
        y[7] = 1e3;
        let a = Identity::new(&[200]).unwrap();
        let ordinary = ordinary(&y);
        let holdout = Holdout::<f64>::new(&a, |i| ordinary[i] && i != 8);
        let folds = [0, 1].map(|fold| holdout.keep(fold, 100));
        for i in 0..200 {
            let times = folds.iter().filter(|keep| !keep[i]).count();
            assert_eq!(times, usize::from(i != 7 && i != 8));
        }
    }

    #[test]
    fn a_fourier_sample_goes_with_its_mirror() {
        let a = Fourier::<c64>::new(&[64], &[true; 64], false).unwrap();
        let holdout = Holdout::new(&a, |_| true);
        let keep = holdout.keep_unmirrored(0, 6).unwrap();
        assert!((0..64).all(|k| keep[k] == keep[(64 - k) % 64]));
        assert!((6..=12).contains(&keep.iter().filter(|&&kept| !kept).count()));
    }
}
