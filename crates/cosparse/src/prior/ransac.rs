//! Fitting `ln|x|₍ᵢ₎ = ln R - (1/p) ln i` to the largest magnitudes, despite outliers: Cevher
//! (2009), §6 and eq. 14, by the random sample consensus of Fischler and Bolles (1981).

use std::f64::consts::LN_2;

use rand::RngExt;

use super::Decay;
use super::law::{Law, Tails};
use super::ranking::Ranking;
use crate::error::{Result, ensure};
use crate::linalg::random;

/// How many lines through two points are tried.
const DRAWS: usize = 500;
/// Lines are drawn from, and scored on, at most this many evenly spaced ranks.
const MOST_VOTERS: usize = 2048;
/// The best line is refitted to at most this many.
const MOST_POINTS: usize = 1 << 16;

/// How far from the line a magnitude may lie and still support it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Threshold {
    /// This far in natural logarithms. The default is the paper's `ln 2`: a factor of two.
    Log(f64),
    /// As far as an order statistic of a power-law prior strays, but for this probability. The
    /// gate is wide at the first ranks, and narrows as one over the rank's square root.
    TailProbability(f64),
}

impl Default for Threshold {
    fn default() -> Self {
        Self::Log(LN_2)
    }
}

/// A point of the log-log plot, and the residuals with which it supports a line.
#[derive(Clone, Copy)]
struct Point {
    x: f64,
    y: f64,
    gate: [f64; 2],
}

#[derive(Clone, Copy)]
struct Line {
    intercept: f64,
    slope: f64,
}

impl Decay {
    /// Fits the law to the `terms` largest non-zero magnitudes of `values`.
    ///
    /// By default those are the top tenth, and at least ten: further down, a prior's order
    /// statistics bend away from its power law. For an estimate made from `m` measurements, pass
    /// [`resolvable_terms`](super::resolvable_terms).
    pub fn fit(
        values: &[f64],
        terms: Option<usize>,
        threshold: Threshold,
        seed: u64,
    ) -> Result<Self> {
        match threshold {
            Threshold::Log(width) => {
                ensure!(width > 0.0, "threshold must be positive, but is {width}");
            }
            Threshold::TailProbability(tail) => {
                ensure!(
                    tail > 0.0 && tail < 1.0,
                    "tail_probability must lie between 0 and 1, but is {tail}"
                );
            }
        }
        let terms = terms.unwrap_or(default_terms(values.len()));
        ensure!(terms >= 2, "terms must be at least 2, but is {terms}");
        let ranking = Ranking::checked(values)?;
        Ok(Self::fit_ranked(
            &ranking,
            terms.min(ranking.len()),
            threshold,
            seed,
        ))
    }

    /// The fit to the first `terms` magnitudes, which are two or more.
    pub(super) fn fit_ranked(
        ranking: &Ranking,
        terms: usize,
        threshold: Threshold,
        seed: u64,
    ) -> Self {
        let width = if let Threshold::Log(width) = threshold {
            width
        } else {
            LN_2
        };
        let ln_largest = ranking.at(1).ln();
        let ranks = || (1..=terms).step_by(terms.div_ceil(MOST_POINTS));
        let point = |rank: usize| Point {
            x: (rank as f64).ln(),
            y: ranking.at(rank).ln() - ln_largest,
            gate: [-width, width],
        };
        let mut points: Vec<Point> = ranks().map(point).collect();
        let mut line = consensus(&points, seed);
        if let Threshold::TailProbability(tail) = threshold {
            // Under the law, the i-th magnitude is R G^(-1/p) for G ~ Gamma(i). Taking p from the
            // first fit gives every candidate the same gates; else the steepest would win.
            let above = Tails::from_upper(0.5 * tail);
            for (rank, point) in ranks().zip(&mut points) {
                let law = Law::log_gamma(rank as f64);
                point.gate =
                    [above, above.swapped()].map(|t| line.slope * (law.quantile(t) - point.x));
            }
            line = consensus(&points, seed);
        }
        Self {
            p: 1.0 / line.slope.abs(),
            radius: (line.intercept + ln_largest).exp(),
        }
    }
}

pub(super) fn default_terms(n: usize) -> usize {
    (n / 10).max(10)
}

/// The least-squares line through the supporters of the best-supported line through two points.
fn consensus(points: &[Point], seed: u64) -> Line {
    let stride = points.len().div_ceil(MOST_VOTERS);
    let voters: Vec<Point> = points.iter().copied().step_by(stride).collect();
    let mut generator = random::generator(seed);
    let (mut best, mut most_votes) = (least_squares(points.iter()), 0);
    for _ in 0..DRAWS {
        let first = generator.random_range(0..voters.len());
        let second = (first + generator.random_range(1..voters.len())) % voters.len();
        let line = least_squares([&voters[first], &voters[second]].into_iter());
        let votes = voters.iter().filter(|point| point.supports(line)).count();
        if votes > most_votes.max(1) {
            (best, most_votes) = (line, votes);
        }
        if most_votes == voters.len() {
            break;
        }
    }
    if most_votes == 0 {
        return best;
    }
    least_squares(points.iter().filter(|point| point.supports(best)))
}

impl Point {
    fn supports(&self, line: Line) -> bool {
        let residual = self.y - line.intercept - line.slope * self.x;
        (self.gate[0] <= residual) & (residual <= self.gate[1])
    }
}

fn least_squares<'a>(points: impl Iterator<Item = &'a Point> + Clone) -> Line {
    let add = |(n, x, y), point: &Point| (n + 1.0, x + point.x, y + point.y);
    let (count, sum_x, sum_y) = points.clone().fold((0.0, 0.0, 0.0), add);
    let (mean_x, mean_y) = (sum_x / count, sum_y / count);
    let (xx, xy) = points.fold((0.0, 0.0), |(xx, xy), point| {
        let dx = point.x - mean_x;
        (xx + dx * dx, xy + dx * (point.y - mean_y))
    });
    Line {
        intercept: mean_y - xy / xx * mean_x,
        slope: xy / xx,
    }
}
