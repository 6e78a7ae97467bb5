//! A descent step for one matrix of weights: momentum, with its singular values made equal.
//!
//! This is Muon (Jordan and others, 2024). Image features are strongly correlated, so a plain
//! gradient is ruled by a few directions, and the rest learn slowly.

use crate::Result;
use crate::model::Archive;
use crate::model::cascade::aligned::Aligned;
use crate::model::cascade::map::lane_sum;
use crate::model::cascade::product::{Product, Strided};

const MOMENTUM: f32 = 0.95;
/// Weights shrink by this share of the rate at each step.
const DECAY: f32 = 0.02;
/// `x ← (a + b x² + c x⁴) x` lifts every singular value in (0.002, 1] to about 1 in five rounds.
const LIFT: [f32; 3] = [3.4445, -4.775, 2.0315];
/// The momentum changes slowly, so once it has built up, its whitener serves for so many steps.
const REUSE: usize = 4;
const BUILD_UP: usize = 40;

/// One matrix of weights as it is trained.
pub(super) struct Parameter {
    pub weights: Aligned,
    momentum: Aligned,
    whitener: Aligned,
    columns: usize,
}

impl Parameter {
    pub fn new(weights: Aligned, columns: usize) -> Self {
        Self {
            momentum: Aligned::zeros(weights.len()),
            whitener: Aligned::zeros(columns * columns),
            weights,
            columns,
        }
    }

    pub fn descend(&mut self, mut gradient: Aligned, rate: f32, step: usize) {
        for (momentum, gradient) in self.momentum.iter_mut().zip(gradient.iter_mut()) {
            *momentum = MOMENTUM * *momentum + *gradient;
            *gradient += MOMENTUM * *momentum;
        }
        let (rows, columns) = (gradient.len() / self.columns, self.columns);
        if step < BUILD_UP || step.is_multiple_of(REUSE) {
            self.whitener = whitener(&gradient, columns);
        }
        let direction = product(
            Strided::rows(&gradient, columns),
            &self.whitener,
            rows,
            columns,
        );
        // A whitener that is out of date may lift a sudden gradient too far.
        let power = lane_sum(&direction, |entry| entry * entry) / columns as f32;
        let gain = power.max(1.0).sqrt().recip();
        for (weight, direction) in self.weights.iter_mut().zip(direction.iter()) {
            *weight -= rate * (gain * direction + DECAY * *weight);
        }
    }

    /// Adds its state to a checkpoint, as one matrix.
    pub fn store(&self, index: usize, archive: &mut Archive) {
        let state = [&*self.weights, &self.momentum, &self.whitener].concat();
        let shape = [state.len() / self.columns, self.columns];
        archive.put(&format!("state_{index}"), &shape, &state);
    }

    pub fn restore(&mut self, index: usize, archive: &Archive) -> Result<()> {
        let len = self.weights.len();
        let shape = [2 * len / self.columns + self.columns, self.columns];
        let state: Vec<f32> = archive.matrix(&format!("state_{index}"), shape)?;
        self.weights.copy_from_slice(&state[..len]);
        self.momentum.copy_from_slice(&state[len..2 * len]);
        self.whitener.copy_from_slice(&state[2 * len..]);
        Ok(())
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
