//! Solves a symmetric positive definite Toeplitz system, in time that grows as its size squared.
//!
//! Levinson, "The Wiener RMS error criterion in filter design and prediction", 1946.

use super::vector::{add_scaled, dot};
use super::vectorized;

/// A prediction-error filter that grows by one tap at a time.
pub struct Lattice {
    forward: Vec<f64>,
    /// The same taps in reverse, at the end of the vector, so that growing moves nothing.
    backward: Vec<f64>,
    taps: usize,
}

impl Lattice {
    /// The filter that predicts nothing, with room for this many taps.
    pub fn new(room: usize) -> Self {
        let (mut forward, mut backward) = (vec![0.0; room], vec![0.0; room]);
        (forward[0], backward[room - 1]) = (1.0, 1.0);
        Self {
            forward,
            backward,
            taps: 1,
        }
    }

    pub fn taps(&self) -> &[f64] {
        &self.forward[..self.taps]
    }

    fn reversed(&self) -> &[f64] {
        &self.backward[self.backward.len() - self.taps..]
    }

    /// Adds a stage with this reflection coefficient.
    pub fn grow(&mut self, reflection: f64) {
        self.taps += 1;
        let first = self.backward.len() - self.taps;
        let (forward, backward) = (&mut self.forward[..self.taps], &mut self.backward[first..]);
        vectorized(
            #[inline(always)]
            move || {
                for (f, b) in forward.iter_mut().zip(backward) {
                    (*f, *b) = (*f + reflection * *b, *b + reflection * *f);
                }
            },
        );
    }
}

/// The solution for the matrix with this first `row`; none if rounding makes that indefinite.
pub fn solve(row: &[f64], side: &[f64]) -> Option<Vec<f64>> {
    let (len, reversed) = (side.len(), Vec::from_iter(row.iter().rev().copied()));
    let (mut lattice, mut error, mut x) = (Lattice::new(len), row[0], vec![0.0; len]);
    for k in 0..len {
        if k > 0 {
            let reflection = -dot(&row[1..=k], lattice.reversed()) / error;
            lattice.grow(reflection);
            error *= 1.0 - reflection * reflection;
        }
        (error > 0.0).then_some(())?;
        let miss = side[k] - dot(&reversed[len - 1 - k..len - 1], &x[..k]);
        add_scaled(&mut x[..=k], miss / error, lattice.reversed());
    }
    Some(x)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::linalg::random::{gaussian, generator};
    use crate::testing::assert_close;

    #[test]
    fn it_inverts_the_product() {
        let row = Vec::from_iter((0..37).map(|lag| 0.9f64.powi(lag) * f64::from(lag).cos()));
        let truth: Vec<f64> = gaussian(&mut generator(0), 37);
        let product = |i: usize| (0..37).map(|j| row[i.abs_diff(j)] * truth[j]).sum();
        assert_close(
            &solve(&row, &Vec::from_iter((0..37).map(product))).unwrap(),
            &truth,
            1e-10,
        );
        assert_eq!(solve(&[1.0, 2.0], &[1.0, 1.0]), None);
    }
}
