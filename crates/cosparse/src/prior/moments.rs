//! The three means that settle a gamma or a log-normal fit, in one vectorised pass.

use super::elementary::ln;
use super::magnitudes::{ensure_enough, nonzero_magnitudes};
use crate::error::{Result, ensure};
use crate::linalg::vector::ensure_finite;
use crate::linalg::vectorized;

const BLOCK: usize = 64;

/// Statistics of the non-zero magnitudes of a sample.
pub(super) struct Moments {
    pub ln_mean: f64,
    pub mean_ln: f64,
    pub deviation_of_ln: f64,
}

impl Moments {
    pub fn new(values: &[f64]) -> Result<Self> {
        ensure_finite("x", values, &[values.len()])?;
        // Logarithms are taken from that of one entry, so that their variance keeps its digits.
        let first = nonzero_magnitudes(values).next().unwrap_or(1.0);
        let (origin, share) = (ln(first), 1.0 / values.len() as f64);
        let mut sums = [[0.0; BLOCK]; 4];
        vectorized(
            #[inline(always)]
            || {
                let [counts, sizes, logs, squares] = &mut sums;
                for part in values.chunks(BLOCK) {
                    // A fixed length and no branches let the compiler vectorise.
                    let mut block = [0.0; BLOCK];
                    block[..part.len()].copy_from_slice(part);
                    for i in 0..BLOCK {
                        let size = f64::abs(block[i]);
                        let kept = if size >= f64::MIN_POSITIVE { 1.0 } else { 0.0 };
                        let log = kept * (ln(size) - origin);
                        counts[i] += kept;
                        sizes[i] += share * size;
                        logs[i] += log;
                        squares[i] += log * log;
                    }
                }
            },
        );
        let [count, size, log, square] = sums.map(|lanes| lanes.iter().sum::<f64>());
        ensure_enough(count as usize)?;
        let variance = square / count - (log / count).powi(2);
        ensure!(
            variance > 0.0,
            "every magnitude to fit is {first}, so there is no shape to fit"
        );
        Ok(Self {
            ln_mean: size.ln() - (share * count).ln(),
            mean_ln: origin + log / count,
            deviation_of_ln: variance.sqrt(),
        })
    }
}
