//! One entry's posterior, when its prior is a mixture of centred Gaussians.
//!
//! The variances come from one ladder of powers of four, which is fine enough for any heavy-tailed
//! density and long enough for any signal in double precision.

use std::f64::consts::FRAC_2_PI;

use super::half_normal;
use crate::linalg::vector::dot;
use crate::linalg::vectorized;
use crate::prior::exp;

/// The number of rungs.
pub const RUNGS: usize = 112;
/// The rung whose variance is one.
const UNIT_RUNG: usize = 64;
/// Windows hold a multiple of this many rungs, to fill SIMD registers.
pub const LANES: usize = 8;
/// No component is ruled out, so that no reading is impossible.
const LEAST_WEIGHT: f64 = 1e-60;

/// A weight for each rung.
pub type Ladder = [f64; RUNGS];

/// The variance of a rung.
pub fn rung_variance(rung: usize) -> f64 {
    f64::from_bits((1023 + 2 * rung as u64 - 2 * UNIT_RUNG as u64) << 52)
}

/// The highest rung whose variance is at most this, within the ladder.
fn rung_below(variance: f64) -> usize {
    ((0.5 * variance.log2() + UNIT_RUNG as f64) as usize).min(RUNGS - 1)
}

/// A reading `r` of an entry, with Gaussian noise.
#[derive(Clone, Copy, Default)]
pub struct Cavity {
    /// `|r|²`.
    pub square: f64,
    /// Whether `r < 0`, where the sign matters.
    pub is_negative: bool,
    /// The variance of the noise.
    pub variance: f64,
    /// How many entries it stands for.
    pub count: f64,
    /// Its group, if entries share their variances.
    pub group: u32,
}

/// An entry's posterior.
#[derive(Clone, Copy, Default)]
pub struct Moments {
    /// The mean is `gain · r + offset`.
    pub gain: f64,
    pub offset: f64,
    /// The variance.
    pub variance: f64,
}

/// Where the entries lie.
#[derive(Clone, Copy, PartialEq)]
pub enum Domain {
    Real,
    Complex,
    Nonnegative,
}

/// The rungs that the data can tell apart. The first stands for all below it, and for zero.
#[derive(Clone)]
pub struct Window {
    first: usize,
    /// Each component's variance.
    pub variances: Vec<f64>,
    pub domain: Domain,
}

impl Window {
    /// The rungs that cover these variances.
    pub fn new(least: f64, most: f64, domain: Domain) -> Self {
        let end = (rung_below(most) + 2).clamp(LANES, RUNGS);
        let len = (end - rung_below(least).min(end - 1)).next_multiple_of(LANES);
        let first = end.saturating_sub(len);
        let mut variances: Vec<f64> = (first..first + len).map(rung_variance).collect();
        variances[0] = 0.0;
        Self {
            first,
            variances,
            domain,
        }
    }

    /// The number of components.
    pub fn len(&self) -> usize {
        self.variances.len()
    }

    /// Half the number of real dimensions of a reading.
    pub fn half(&self) -> f64 {
        if self.domain == Domain::Complex {
            1.0
        } else {
            0.5
        }
    }

    /// One past the highest rung.
    pub fn end(&self) -> usize {
        self.first + self.len()
    }

    /// Each component's share of a ladder.
    pub fn gather(&self, ladder: &Ladder) -> Vec<f64> {
        let mut shares = ladder[self.first..self.end()].to_vec();
        shares[0] += ladder[..self.first].iter().sum::<f64>() + LEAST_WEIGHT;
        shares[1..].iter_mut().for_each(|w| *w += LEAST_WEIGHT);
        shares
    }

    /// Writes each cavity's likelihood under each component, up to a factor for each cavity.
    pub fn likelihoods(&self, cavities: &[Cavity], rows: &mut [f64]) {
        let (half, widest) = (self.half(), self.variances[self.len() - 1]);
        let (complex, variances) = (self.domain == Domain::Complex, self.variances.as_slice());
        let whole = &mut *rows;
        vectorized(
            #[inline(always)]
            move || {
                for (cavity, row) in cavities.iter().zip(whole.chunks_exact_mut(variances.len())) {
                    let (c, rate) = (cavity.variance, half * cavity.square);
                    let least = 1.0 / (c + widest);
                    let blocks = row.as_chunks_mut::<LANES>().0.iter_mut();
                    // A block is copied, or the compiler would fear that it overlaps `out`.
                    for (out, &v) in blocks.zip(variances.as_chunks::<LANES>().0) {
                        for lane in 0..LANES {
                            let precision = 1.0 / (c + v[lane]);
                            let height = c * precision;
                            let height = if complex { height } else { height.sqrt() };
                            out[lane] = height * decay(rate * (precision - least));
                        }
                    }
                }
            },
        );
        if self.domain == Domain::Nonnegative {
            for (&cavity, row) in cavities.iter().zip(rows.chunks_exact_mut(variances.len())) {
                half_normal::halve(cavity, variances, row);
            }
        }
    }

    /// The logarithm of a cavity's density under the mixture, in units of its deviation.
    pub fn log_likelihood(&self, weights: &[f64], cavity: Cavity) -> f64 {
        let row = &mut [0.0; RUNGS][..self.len()];
        self.likelihoods(&[cavity], row);
        let widest = if cavity.is_negative {
            0.0
        } else {
            self.variances[self.len() - 1]
        };
        let density = dot(row, weights)
            * if cavity.is_negative {
                FRAC_2_PI.sqrt()
            } else {
                1.0
            };
        density.ln() - self.half() * cavity.square / (cavity.variance + widest)
    }

    /// The posterior of one cavity, from its row of likelihoods.
    #[inline(always)]
    pub fn moments(&self, weights: &[f64], row: &[f64], cavity: Cavity) -> Moments {
        if self.domain == Domain::Nonnegative {
            return half_normal::moments(cavity, &self.variances, weights, row);
        }
        let mut sums = [[0.0; LANES]; 4];
        let blocks = (self.variances.as_chunks::<LANES>().0.iter())
            .zip(weights.as_chunks::<LANES>().0)
            .zip(row.as_chunks::<LANES>().0);
        for ((v, weight), likelihood) in blocks {
            for lane in 0..LANES {
                let precision = 1.0 / (cavity.variance + v[lane]);
                let (kept, lost) = (v[lane] * precision, cavity.variance * precision);
                let share = weight[lane] * likelihood[lane];
                sums[0][lane] += share;
                sums[1][lane] += share * kept;
                sums[2][lane] += share * lost;
                sums[3][lane] += share * kept * lost;
            }
        }
        let whole = total(sums[0]);
        let mean = |sum: &[f64; LANES]| total(*sum) / whole;
        let gain = mean(&sums[1]);
        // The variance of the gain, in a form that is accurate both near zero and near one.
        let spread = (gain * mean(&sums[2]) - mean(&sums[3])).max(0.0);
        let variance = gain * cavity.variance + spread * cavity.square;
        Moments {
            gain,
            offset: 0.0,
            variance,
        }
    }
}

/// How far an entry with a variance matters, given the sum of `(variance / c)²` over its readings'
/// variances `c`. That sum measures how well they tell it from zero. An entry of about its own error's
/// size is there as often as the prior likes, whatever the data say, so the step comes later.
#[inline(always)]
pub fn visibility(contrast: f64) -> f64 {
    1.0 - 1.0 / (1.0 + contrast * contrast / 64.0)
}

/// The sum of the lanes, half by half.
#[inline(always)]
pub fn total([a, b, c, d, e, f, g, h]: [f64; LANES]) -> f64 {
    ((a + e) + (c + g)) + ((b + f) + (d + h))
}

/// `exp(-x)` to eight digits, for `x ≥ 0`; it levels off at 1e-130.
#[inline(always)]
pub fn decay(x: f64) -> f64 {
    exp::<8>(if x < 300.0 { -x } else { -300.0 })
}
