//! The sorted magnitudes of `n` independent draws: Cevher (2009), eq. 7 and 8, and Table 1.
//!
//! The probability of exceeding the `i`-th largest magnitude is itself a `Beta(i, n + 1 - i)`
//! variable, whatever the prior. Its mean gives the typical value, and its quantiles exact bands.

use std::f64::consts::E;

use super::law::{Law, Tails};
use super::special::{ln_gamma, sigmoid};
use super::{Decay, Family, Prior};
use crate::error::{Result, ensure};

/// How to bound an order statistic.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Band {
    /// From the order statistic's own distribution.
    #[default]
    Exact,
    /// From the normal approximation of eq. 8, cut at zero. It is too narrow at the top ranks.
    Normal,
}

impl Prior {
    /// The typical `rank`-th largest magnitude among `n` draws (eq. 7), for `rank` from 1 to `n`.
    ///
    /// It is not the mean, which a power-law tail makes infinite up to the rank `1/q`.
    pub fn order_statistic(&self, rank: usize, n: usize) -> f64 {
        self.magnitude_at(typical_tails(rank, n))
    }

    /// The interval that holds the `rank`-th largest magnitude among `n` draws with probability
    /// `level`, and misses it equally often on each side.
    pub fn order_statistic_band(&self, rank: usize, n: usize, level: f64, band: Band) -> [f64; 2] {
        if !((1..=n).contains(&rank) && (0.0..1.0).contains(&level)) {
            return [f64::NAN; 2];
        }
        let above = Tails::from_upper(0.5 * (1.0 - level));
        match band {
            Band::Exact => {
                let exceedance = Law::log_beta_prime(rank as f64, (n - rank + 1) as f64);
                [above, above.swapped()].map(|tails| {
                    let logit = exceedance.quantile(tails);
                    self.magnitude_at(Tails {
                        lower: sigmoid(-logit),
                        upper: sigmoid(logit),
                    })
                })
            }
            Band::Normal => {
                let centre = self.order_statistic(rank, n);
                let share = rank as f64 / n as f64;
                let sd = (share * (1.0 - share) / n as f64).sqrt();
                let half = above.normal_score() * sd * (-self.ln_magnitude_pdf(centre)).exp();
                [(centre - half).max(0.0), centre + half]
            }
        }
    }

    /// The power law that the sorted magnitudes of `n` draws follow (Table 1).
    ///
    /// Fails where the table's `p` is not positive, which takes a tiny `n`.
    pub fn decay(&self, n: usize) -> Result<Decay> {
        let (q, ln_n) = (self.q(), (n as f64).ln());
        let ln_factorial = ln_gamma(1.0 + 1.0 / q).max(0.0);
        let (p, ln_radius) = match (self.family(), self.law) {
            (_, Law::LogBetaPrime { b, ln_norm, .. }) => (q, (ln_n - b.ln() - ln_norm) / q),
            (_, Law::Normal) => (q * (2.0 * ln_n).sqrt(), (2.0 * ln_n).sqrt() / q),
            (Family::Frechet, _) => (q, ln_n / q),
            (Family::Weibull, _) => (q * ln_n, ln_n.ln() / q),
            (Family::Gamma, _) => (ln_n + q.ln(), q * ln_factorial + (ln_n + q.ln()).ln()),
            _ => (q * (ln_n - q.ln()), ln_factorial + (ln_n - q.ln()).ln() / q),
        };
        ensure!(
            n > 0 && p > 0.0,
            "n = {n} is too few draws for {self} to show a decay"
        );
        Ok(Decay {
            p,
            radius: (ln_radius + self.scale().ln()).exp(),
        })
    }
}

/// The shape of the generalized Gaussian whose `n` draws decay with the exponent `p`: the smaller
/// root of `q ln(n/q) = p`.
///
/// ```
/// let q = cosparse::prior::generalized_gaussian_shape(0.7, 1000)?;
/// assert!((q * (1000.0 / q).ln() - 0.7).abs() < 1e-12);
/// # Ok::<(), cosparse::Error>(())
/// ```
pub fn generalized_gaussian_shape(p: f64, n: usize) -> Result<f64> {
    let largest = n as f64 / E;
    ensure!(
        p > 0.0 && p <= largest,
        "p must be positive and at most n/e = {largest}, but is {p}"
    );
    // At the largest p, rounding can step past the branch point, where W is -1, and give NaN.
    Ok(-p / lambert_w::lambert_wm1(-p / n as f64).min(-1.0))
}

/// The mean probabilities below and above the `rank`-th largest of `n` draws.
pub(super) fn typical_tails(rank: usize, n: usize) -> Tails {
    let (rank, total) = (rank as f64, n as f64 + 1.0);
    Tails {
        lower: (total - rank) / total,
        upper: rank / total,
    }
}

/// At most `count` distinct ranks from 1 to `last`, evenly spread on a logarithmic axis.
pub(super) fn log_spaced_ranks(last: usize, count: usize) -> Vec<usize> {
    let rank = |i| {
        (last as f64)
            .powf(i as f64 / (count.max(2) - 1) as f64)
            .round() as usize
    };
    let mut ranks: Vec<usize> = (0..count).map(rank).collect();
    ranks.dedup();
    ranks
}
