//! A prediction-error filter: the analysis operator that a stretch of signal gives for itself.
//!
//! Burg, "Maximum entropy spectral analysis", 1975, on the known runs only, with the tapered weights
//! of Kaveh and Lippert (1983). Akaike's criterion chooses the order.

use std::ops::Range;

use crate::linalg::toeplitz::Lattice;
use crate::linalg::vector::{dot, norm};
use crate::linalg::vectorized;

/// White noise of this share of the signal is added. It keeps the fit above the rounding of single
/// precision, and the equations that the filter leads to within reach of double.
const DITHER: f64 = 1e-5;
/// What a tap costs, in logarithms of the variance for each sample. Akaike's 2 is for the best
/// prediction of one sample, and a gap needs more of the fine structure.
const COST: f64 = 1.5;
/// A reflection coefficient shrinks as if its sampling variance were this share of what it is.
const SHRINKAGE: f64 = 0.2;
const LANES: usize = 16;

/// `Σ taps[k] x[t − k]` is white noise of unit variance.
pub struct Predictor {
    pub taps: Vec<f64>,
}

impl Predictor {
    /// Fits at most `order` past samples, on the `known` runs of a signal without a mean.
    pub fn fit(signal: &[f64], weights: &[f32], known: &[Range<usize>], order: usize) -> Self {
        let known_len: usize = known.iter().map(Range::len).sum();
        let size = known
            .iter()
            .map(|run| norm(&signal[run.clone()]))
            .fold(0.0, f64::hypot);
        let unit = (size / (known_len.max(1) as f64).sqrt()).max(1e-30);
        let dithered = |(at, value): (usize, &f64)| (value / unit + DITHER * scrambled(at)) as f32;
        let mut forward = Vec::from_iter(signal.iter().enumerate().map(dithered));
        let (mut backward, mut runs) = (forward.clone(), known.to_vec());
        let mut totals = vec![[0.0; 2]];
        for (at, &weight) in weights.iter().enumerate() {
            let ([sum, squares], weight) = (totals[at], f64::from(weight));
            totals.push([sum + weight, squares + weight * weight]);
        }
        let (mut reflections, mut last) = (Vec::new(), 0.0);
        // The score so far; and the best score, with its order and its variance.
        let (mut score, mut best) = (0.0, (f64::NEG_INFINITY, 0, 1.0));
        for stage in 1..=order {
            runs.retain(|run| run.len() > 1);
            let ([mut sums, mut differences], [mut weight, mut squares]) = ([0.0; 2], [0.0; 2]);
            for run in &mut runs {
                let middles = run.start + stage / 2..run.end - 1 + stage / 2;
                let errors = (&mut forward[run.clone()], &mut backward[run.clone()]);
                let [sum, difference] = advance(errors, last, &weights[middles.clone()]);
                (sums, differences) = (sums + sum, differences + difference);
                weight += totals[middles.end][0] - totals[middles.start][0];
                squares += totals[middles.end][1] - totals[middles.start][1];
                run.end -= 1;
            }
            let (count, total) = (weight * weight / squares, sums + differences);
            if !(count >= 2.0 * (stage + 1) as f64 && sums > 0.0 && differences > 0.0) {
                break;
            }
            let (raw, left) = (
                (differences - sums) / total,
                4.0 * sums * differences / (total * total),
            );
            let kept = raw * raw / (raw * raw + SHRINKAGE * left * left / count);
            let left = left + (raw * (1.0 - kept)).powi(2);
            last = (raw * kept) as f32;
            reflections.push(f64::from(last));
            score -= left.ln() + COST / count;
            if score > best.0 {
                best = (score, stage, left * total / (4.0 * weight));
            }
        }
        let mut lattice = Lattice::new(best.1 + 1);
        reflections[..best.1]
            .iter()
            .for_each(|&reflection| lattice.grow(reflection));
        let deviation = unit * f64::sqrt(best.2);
        Self {
            taps: lattice.taps().iter().map(|tap| tap / deviation).collect(),
        }
    }

    pub fn order(&self) -> usize {
        self.taps.len() - 1
    }

    /// A row of the signal's inverse covariance, whose diagonal entry is in the middle.
    pub fn precision(&self) -> Vec<f64> {
        let (taps, order) = (&self.taps, self.order());
        let half = Vec::from_iter((0..=order).map(|lag| dot(&taps[lag..], &taps[..=order - lag])));
        half[1..].iter().rev().chain(&half).copied().collect()
    }
}

/// A fixed sequence that is as good as white noise of unit variance.
fn scrambled(at: usize) -> f64 {
    let mixed = (at as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let mixed = (mixed ^ mixed >> 29).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    f64::from((mixed >> 32) as i32) / f64::from(i32::MAX) * 3f64.sqrt()
}

/// Takes a run's errors through a stage, which leaves one pair fewer. Returns the weighted energies
/// of their sums and of their differences, which keep their precision as a reflection nears ±1.
fn advance(
    (forward, backward): (&mut [f32], &mut [f32]),
    reflection: f32,
    weights: &[f32],
) -> [f64; 2] {
    vectorized(
        #[inline(always)]
        move || {
            let (mut sums, mut differences) = ([0f32; LANES], [0f32; LANES]);
            let lanes = |values: &[f32], at: usize| -> [f32; LANES] {
                *values[at..].first_chunk().expect("the run has so many")
            };
            let (whole, rest) = weights.as_chunks::<LANES>();
            for (index, weights) in whole.iter().enumerate() {
                let at = index * LANES;
                let (mut f, mut b) = (lanes(forward, at + 1), lanes(backward, at));
                let (earlier, later) = (lanes(forward, at), lanes(backward, at + 1));
                for lane in 0..LANES {
                    f[lane] += reflection * later[lane];
                    b[lane] += reflection * earlier[lane];
                    let (sum, difference) = (f[lane] + b[lane], f[lane] - b[lane]);
                    sums[lane] += weights[lane] * sum * sum;
                    differences[lane] += weights[lane] * difference * difference;
                }
                forward[at..][..LANES].copy_from_slice(&f);
                backward[at..][..LANES].copy_from_slice(&b);
            }
            let mut totals =
                [sums, differences].map(|lanes| lanes.map(f64::from).iter().sum::<f64>());
            for (at, weight) in (whole.len() * LANES..).zip(rest) {
                let f = forward[at + 1] + reflection * backward[at + 1];
                let b = backward[at] + reflection * forward[at];
                (forward[at], backward[at]) = (f, b);
                totals[0] += f64::from(weight * (f + b) * (f + b));
                totals[1] += f64::from(weight * (f - b) * (f - b));
            }
            totals
        },
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::linalg::random::{gaussian, generator};
    use crate::testing::assert_close;

    #[test]
    fn it_finds_the_filter_that_made_the_signal() {
        let mut signal: Vec<f64> = gaussian(&mut generator(0), 20_000);
        for t in 2..signal.len() {
            signal[t] = 3.0 * signal[t] + 1.6 * signal[t - 1] - 0.8 * signal[t - 2];
        }
        signal[9_000..9_100].fill(1e6);
        let found = Predictor::fit(&signal, &[1.0; 20_000], &[0..9_000, 9_100..20_000], 2);
        assert_close(&found.taps, &[1.0 / 3.0, -1.6 / 3.0, 0.8 / 3.0], 0.01);
    }
}
