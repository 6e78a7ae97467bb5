//! The three means that settle a gamma or a log-normal fit, in one vectorised pass.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2};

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
        let (origin, share) = (ln_of_normal(first), 1.0 / values.len() as f64);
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
                        let log = kept * (ln_of_normal(size) - origin);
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

/// `ln x` to rounding error for a positive normal `x`, and finite for a smaller one, in arithmetic
/// that vectorises.
#[inline(always)]
fn ln_of_normal(x: f64) -> f64 {
    const ONE: u64 = 1f64.to_bits();
    const TWO_TO_52: f64 = (1u64 << 52) as f64;
    // x = 2^k m with m from 1/√2 to √2, and ln m = 2 artanh((m - 1) / (m + 1)).
    let biased = (x.to_bits() + (ONE - FRAC_1_SQRT_2.to_bits())) >> 52;
    let m = f64::from_bits(x.to_bits() + ONE - (biased << 52));
    let k = f64::from_bits(biased | TWO_TO_52.to_bits()) - (TWO_TO_52 + 1023.0);
    let s = (m - 1.0) / (m + 1.0);
    let z = s * s;
    let tail =
        2.0 / 11.0 + z * (2.0 / 13.0 + z * (2.0 / 15.0 + z * (2.0 / 17.0 + z * (2.0 / 19.0))));
    let series = 2.0 + z * (2.0 / 3.0 + z * (0.4 + z * (2.0 / 7.0 + z * (2.0 / 9.0 + z * tail))));
    k * LN_2 + s * series
}
