//! A descent step for one matrix of weights: momentum, with its singular values made equal.
//!
//! This is Muon (Jordan and others, 2024). Image features are strongly correlated, so a plain
//! gradient is ruled by a few directions, and the rest learn slowly.

use crate::model::cascade::map::Aligned;
use crate::model::cascade::product::{Product, Strided};

const MOMENTUM: f32 = 0.9;
/// Weights shrink by this share of the rate at each step.
const DECAY: f32 = 0.02;
/// `x ← (a + b x² + c x⁴) x` lifts every singular value in (0.002, 1] to about 1 in five rounds.
const LIFT: [f32; 3] = [3.4445, -4.775, 2.0315];

/// One matrix of weights as it is trained.
pub(super) struct Parameter {
    pub weights: Aligned,
    momentum: Aligned,
    columns: usize,
}

impl Parameter {
    pub fn new(weights: Aligned, columns: usize) -> Self {
        Self {
            momentum: Aligned::zeros(weights.len()),
            weights,
            columns,
        }
    }

    pub fn descend(&mut self, mut gradient: Aligned, rate: f32) {
        for (momentum, gradient) in self.momentum.iter_mut().zip(gradient.iter_mut()) {
            *momentum = MOMENTUM * *momentum + *gradient;
            *gradient += MOMENTUM * *momentum;
        }
        let direction = product(
            Strided::rows(&gradient, self.columns),
            &whitener(&gradient, self.columns),
            gradient.len() / self.columns,
            self.columns,
        );
        for (weight, direction) in self.weights.iter_mut().zip(direction.iter()) {
            *weight -= rate * (direction + DECAY * *weight);
        }
    }
}

/// Roughly `(XᵀX)^(-1/2)`, by Newton-Schulz rounds on the small Gram matrix.
fn whitener(matrix: &[f32], n: usize) -> Aligned {
    let square = |left: &[f32], right: &[f32]| product(Strided::rows(left, n), right, n, n);
    let mut gram = product(Strided::columns(matrix, n), matrix, n, n);
    let mut whitener = Aligned::zeros(n * n);
    let trace: f32 = gram.iter().step_by(n + 1).sum();
    if !trace.is_normal() {
        return whitener;
    }
    gram.iter_mut().for_each(|entry| *entry /= trace);
    whitener
        .iter_mut()
        .step_by(n + 1)
        .for_each(|entry| *entry = trace.sqrt().recip());
    for _ in 0..5 {
        let mut lift = square(&gram, &gram);
        lift.iter_mut()
            .zip(gram.iter())
            .for_each(|(lift, gram)| *lift = LIFT[2] * *lift + LIFT[1] * gram);
        lift.iter_mut()
            .step_by(n + 1)
            .for_each(|entry| *entry += LIFT[0]);
        whitener = square(&whitener, &lift);
        gram = square(&lift, &square(&gram, &lift));
    }
    whitener
}

fn product(left: Strided, right: &[f32], rows: usize, columns: usize) -> Aligned {
    let mut out = Aligned::zeros(rows * columns);
    let size = [rows, right.len() / columns, columns];
    Product {
        size,
        left,
        right: (right, columns),
        out: (&mut out, columns),
        add: false,
    }
    .run();
    out
}
