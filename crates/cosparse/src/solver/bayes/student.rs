//! Student's t, with or without a share of exact zeros, fitted to noisy readings.
//!
//! The t is a Gaussian whose variance is inverse gamma. Each call takes one Gauss-Newton step on
//! `Σ ln Σ_k w_k N(r; 0, c + v_k)`, the likelihood of the cavities.

use super::mixture::{Cavity, LANES, Ladder, RUNGS, Window, rung_variance, total};
use crate::linalg::vectorized;
use crate::prior::ln;

/// `ln q`, the logarithm of the typical variance `scale² / q`, and the log odds of a non-zero.
pub type Shape = [f64; 3];

const LONGEST_STEP: Shape = [0.3, 2.0, 1.0];
const LOWEST: Shape = [-4.0, -80.0, -16.0];
const HIGHEST: Shape = [3.4, 60.0, 6.0];

/// The cavities of one band, as the fit needs them.
pub struct Readings<'a> {
    pub window: &'a Window,
    /// Variances beyond this are tapered off.
    pub ceiling: f64,
    pub cavities: &'a [Cavity],
    /// A row of likelihoods for each cavity.
    pub rows: &'a [f64],
}

/// A Gaussian prior on a shape.
#[derive(Clone, Copy)]
pub struct Anchor {
    pub centre: Shape,
    pub precision: Shape,
}

impl Anchor {
    /// What is plausible before any data: a compressible tail, or zeros among light-tailed entries.
    pub fn vague(sparse: bool) -> Self {
        match sparse {
            true => Self {
                centre: [1.5, 0.0, 0.0],
                precision: [2.0, 0.01, 0.1],
            },
            false => Self {
                centre: [0.0; 3],
                precision: [0.5, 0.001, 1.0],
            },
        }
    }

    /// Multiplies it by another Gaussian.
    pub fn combine(&mut self, centre: Shape, precision: Shape) {
        for p in 0..3 {
            self.precision[p] += precision[p];
            self.centre[p] += (centre[p] - self.centre[p]) * precision[p] / self.precision[p];
        }
    }

    fn penalty(&self, shape: Shape) -> f64 {
        let term = |p: usize| self.precision[p] * (shape[p] - self.centre[p]).powi(2);
        0.5 * (0..3).map(term).sum::<f64>()
    }
}

/// One band's prior.
#[derive(Clone, Copy)]
pub struct Student {
    pub shape: Shape,
    /// Whether there is a share of exact zeros.
    sparse: bool,
}

impl Student {
    /// A first guess for entries with this mean square, which is either `fitted` or rough.
    pub fn new(power: f64, sparse: bool, fitted: bool) -> Self {
        let ln_typical = power.ln().clamp(LOWEST[1], HIGHEST[1]);
        let shape = match (sparse, fitted) {
            (true, _) => [1.5, ln_typical + 0.5, -1.0],
            (false, true) => [1.2, ln_typical - 1.0, 0.0],
            (false, false) => [0.0, ln_typical - 4.0, 0.0],
        };
        Self { shape, sparse }
    }

    /// `(q, scale)`.
    pub fn parameters(&self) -> (f64, f64) {
        let [ln_q, ln_typical, _] = self.shape;
        (ln_q.exp(), (0.5 * (ln_q + ln_typical)).exp())
    }

    /// The weights of the window's components, then their derivatives by the shape.
    pub fn weights(&self, window: &Window, ceiling: f64) -> [Vec<f64>; 4] {
        let [ln_q, ln_typical, odds] = self.shape;
        let (half_q, typical, end) = (0.5 * ln_q.exp(), ln_typical.exp(), window.end());
        let lowest = rung_variance(0).ln() - ln_typical;
        let [mut weight, mut by_q, mut by_typical, mut by_odds]: [Ladder; 4] = [[0.0; RUNGS]; 4];
        for k in 0..end {
            let ratio = typical / rung_variance(k);
            by_q[k] = -half_q * (lowest + k as f64 * 4f64.ln() + ratio);
            by_typical[k] = half_q * (1.0 - ratio);
            weight[k] = by_q[k] - rung_variance(k) / ceiling;
        }
        let peak = weight[..end].iter().copied().fold(f64::MIN, f64::max);
        for w in &mut weight[..end] {
            *w = if *w > peak - 140.0 {
                (*w - peak).exp()
            } else {
                0.0
            };
        }
        let total: f64 = weight.iter().sum();
        let share = if self.sparse {
            1.0 / (1.0 + (-odds).exp())
        } else {
            1.0
        };
        for slope in [&mut by_q, &mut by_typical] {
            let mean = slope.iter().zip(&weight).map(|(s, w)| s * w).sum::<f64>() / total;
            for (s, w) in slope.iter_mut().zip(&weight) {
                *s = (*s - mean) * w * share / total;
            }
        }
        for (w, slope) in weight.iter_mut().zip(&mut by_odds) {
            *w *= share / total;
            *slope = *w * (1.0 - share);
        }
        weight[0] += 1.0 - share;
        by_odds[0] -= share * (1.0 - share);
        [weight, by_q, by_typical, by_odds].map(|ladder| window.gather(&ladder))
    }

    /// Moves by `rate` of a Gauss-Newton step, and returns the log-likelihood that it reaches.
    pub fn improve(&mut self, readings: &Readings, anchor: Anchor, rate: f64) -> f64 {
        let [weights, slopes @ ..] = self.weights(readings.window, readings.ceiling);
        let densities = readings.mix(&weights);
        let free = if self.sparse { 3 } else { 2 };
        let slopes: Vec<_> = slopes[..free].iter().map(|s| readings.mix(s)).collect();
        let (mut gradient, mut curvature) = ([0.0; 3], [[0.0; 3]; 3]);
        for (i, cavity) in readings.cavities.iter().enumerate() {
            let (mut score, inverse) = ([0.0; 3], 1.0 / densities[i]);
            for p in 0..free {
                // One wild reading would otherwise make the curvature huge, and stop the fit.
                score[p] = (slopes[p][i] * inverse).clamp(-10.0, 10.0);
                gradient[p] += cavity.count * score[p];
                for other in 0..=p {
                    curvature[p][other] += cavity.count * score[p] * score[other];
                }
            }
        }
        for p in 0..3 {
            gradient[p] -= anchor.precision[p] * (self.shape[p] - anchor.centre[p]);
            curvature[p][p] += anchor.precision[p] + 0.03;
        }
        let step = solve(curvature, gradient);
        let excess = (0..3).map(|p| step[p].abs() / LONGEST_STEP[p]);
        let mut length = rate / excess.fold(1.0, f64::max);
        let before = readings.log_likelihood(&densities);
        for _ in 0..3 {
            let mut trial = *self;
            for p in 0..free {
                trial.shape[p] = (self.shape[p] + length * step[p]).clamp(LOWEST[p], HIGHEST[p]);
            }
            let [weights, ..] = trial.weights(readings.window, readings.ceiling);
            let after = readings.log_likelihood(&readings.mix(&weights));
            if after - anchor.penalty(trial.shape) >= before - anchor.penalty(self.shape) {
                *self = trial;
                return after;
            }
            length /= 3.0;
        }
        before
    }
}

impl Readings<'_> {
    /// Each row's weighted sum.
    fn mix(&self, weights: &[f64]) -> Vec<f64> {
        let mut sums = vec![0.0; self.cavities.len()];
        let (rows, weights) = (
            self.rows.chunks_exact(weights.len()),
            weights.as_chunks::<LANES>().0,
        );
        vectorized(
            #[inline(always)]
            || {
                for (sum, row) in sums.iter_mut().zip(rows) {
                    let mut lanes = [0.0; LANES];
                    for (row, weights) in row.as_chunks::<LANES>().0.iter().zip(weights) {
                        (0..LANES).for_each(|lane| lanes[lane] += row[lane] * weights[lane]);
                    }
                    *sum = total(lanes);
                }
            },
        );
        sums
    }

    fn log_likelihood(&self, densities: &[f64]) -> f64 {
        let mut terms = densities.to_vec();
        vectorized(
            #[inline(always)]
            || {
                // The product with zero keeps a NaN.
                for (p, cavity) in terms.iter_mut().zip(self.cavities) {
                    *p = cavity.count * ln(p.abs()) + 0.0 * *p;
                }
            },
        );
        terms.iter().sum()
    }
}

/// Solves a positive definite system, given by its lower triangle.
fn solve(mut a: [Shape; 3], mut b: Shape) -> Shape {
    for (pivot, row) in [(0, 1), (0, 2), (1, 2)] {
        let factor = a[row][pivot] / a[pivot][pivot];
        b[row] -= factor * b[pivot];
        (pivot + 1..=row).for_each(|column| a[row][column] -= factor * a[column][pivot]);
    }
    for row in (0..3).rev() {
        let known: f64 = (row + 1..3).map(|later| a[later][row] * b[later]).sum();
        b[row] = (b[row] - known) / a[row][row];
    }
    b
}
