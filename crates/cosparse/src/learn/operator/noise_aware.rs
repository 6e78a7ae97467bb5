//! Noise-aware learning (Yaghoobi, Nam, Gribonval and Davies, 2012):
//! `min ½|X - Y|² + lam |Ω X|₁`, over the frame `Ω` and the clean signals `X` in turn.
//!
//! Their `θ` is `1/lam`. The step in `X` is Douglas-Rachford splitting, in the form of ADMM on
//! `Z = Ω X`; a tight frame makes its linear solve a product.

use super::frame::Frame;
use super::momentum::{WARM, anneal};
use super::objective::Objective;
use super::trainer::{Trainer, batch_size};
use crate::learn::training_set::{read_direction, spread_sample};
use crate::linalg::matrix::{add_product, multiply};
use crate::linalg::vector::cast;
use crate::linalg::{MatMut, MatRef, Scalar, vectorized};
use crate::model::chunks::map_chunks;
use crate::model::{Grid, Signals};
use crate::{Error, Result};

/// Alternations after the first fit to the noisy signals. Together they take as many steps as it.
const ROUNDS: usize = 4;
/// The signals cleaned in a round, in batches.
const BATCHES: usize = 8;
const SPLITTING_STEPS: usize = 40;
/// The weight of `Z = Ω X`, relative to that of the data.
const COUPLING: f32 = 3.0;

/// Alternates from a frame that fits the noisy signals.
pub(super) fn alternate(
    trainer: &mut Trainer,
    signals: &Signals,
    frame: &mut Frame,
    lam: Option<f64>,
    steps: usize,
) -> Result<()> {
    let (len, scale) = (signals.signal_len(), trainer.objective.scale);
    let timeline = trainer.timeline;
    let mean_coefficient = trainer.objective.l1(frame)? / frame.rows as f64;
    let relative_lam = lam.map_or(mean_coefficient / 3.0, |lam| lam / scale) as f32;
    let mut generator = trainer.generator.clone();
    for _ in 0..ROUNDS {
        let entries: Vec<f32> = cast(&frame.to_samples(len).values);
        let operator = MatRef::from_row_major_slice(&entries, frame.rows, len);
        let chosen = spread_sample(signals.count(), BATCHES * batch_size(frame), &mut generator);
        let cost = 2 * SPLITTING_STEPS * entries.len();
        let scratch = || vec![0.0; len];
        let clean = map_chunks(chosen.len(), cost, timeline, scratch, |own, range| {
            let mut samples = vec![0.0; range.len() * len];
            for (&index, signal) in chosen[range].iter().zip(samples.chunks_exact_mut(len)) {
                let size = (read_direction(signals, index, own, signal) / scale) as f32;
                signal.iter_mut().for_each(|value| *value *= size);
            }
            denoise(operator, &samples, relative_lam)
        })?
        .concat();
        let clean = Signals::rows(Grid::new(&clean[..], &[chosen.len(), len]))?;
        let objective = Objective::new(&clean, &mut generator, timeline)?;
        if objective.scale < 1e-3 {
            return Err(Error::Invalid(format!(
                "lam is so large that the cleaned signals are zero; try {:.3e}",
                mean_coefficient * scale / 3.0
            )));
        }
        let mut inner = Trainer {
            objective,
            generator,
            timeline,
        };
        anneal(&mut inner, frame, WARM, steps.div_ceil(ROUNDS))?;
        generator = inner.generator;
    }
    Ok(())
}

/// `argmin ½|x - y|² + lam |Ω x|₁` for each signal, where `ΩᵀΩ` leaves the signals unchanged.
fn denoise(operator: MatRef<'_, f32>, noisy: &[f32], lam: f32) -> Vec<f32> {
    let (rows, len) = operator.shape();
    let count = noisy.len() / len;
    let mut clean = noisy.to_vec();
    let (mut split, mut dual) = (vec![0.0f32; rows * count], vec![0.0; rows * count]);
    for _ in 0..SPLITTING_STEPS {
        let out = MatMut::from_column_major_slice_mut(&mut split, rows, count);
        multiply(
            out,
            operator,
            MatRef::from_column_major_slice(&clean, len, count),
        );
        vectorized(
            #[inline(always)]
            || {
                for (z, u) in split.iter_mut().zip(&mut dual) {
                    let shrunk = (*z + *u).shrink(lam / COUPLING);
                    *u += *z - shrunk;
                    *z = shrunk - *u;
                }
            },
        );
        for (x, y) in clean.iter_mut().zip(noisy) {
            *x = y / (1.0 + COUPLING);
        }
        let out = MatMut::from_column_major_slice_mut(&mut clean, len, count);
        let target = MatRef::from_column_major_slice(&split, rows, count);
        add_product(
            out,
            COUPLING / (1.0 + COUPLING),
            operator.transpose(),
            target,
        );
    }
    clean
}
