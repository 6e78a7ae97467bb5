//! A power law for sorted magnitudes, and what follows from it: Cevher (2009), §3 and §4.

use std::fmt;

use super::scalar::three_digits;
use crate::error::{Result, ensure};

/// The law `|x|₍ᵢ₎ ≈ radius · i^(-1/p)` for the `i`-th largest magnitude of a signal.
///
/// ```
/// use cosparse::prior::{Decay, Threshold};
///
/// let x: Vec<f64> = (1..=100).map(|i| 3.0 / f64::from(i * i)).collect();
/// let decay = Decay::fit(&x, None, Threshold::default(), 0)?;
/// assert!((decay.p - 0.5).abs() < 1e-9 && (decay.radius - 3.0).abs() < 1e-9);
/// # Ok::<(), cosparse::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Decay {
    /// The smaller, the faster the decay. Infinite for magnitudes that do not decay.
    pub p: f64,
    /// The law's value at the first rank.
    pub radius: f64,
}

impl Decay {
    /// The magnitude at `rank`, counted from 1.
    pub fn at(&self, rank: f64) -> f64 {
        self.radius * rank.powf(-1.0 / self.p)
    }

    /// The bound on the `l_r` norm of all but the `terms` largest entries (eq. 6), for `r > p`.
    pub fn best_term_error(&self, terms: usize, r: f64) -> Result<f64> {
        let (p, k) = (self.p, terms as f64);
        ensure!(terms > 0, "terms must be at least 1");
        ensure!(
            r > p,
            "the error is bounded only in a norm r above p = {p}, but r is {r}"
        );
        Ok((r / p - 1.0).powf(-1.0 / r) * self.at(k) * k.powf(1.0 / r))
    }

    /// How many terms hold `share` of the `l_1` norm, at any length, for `p < 1`.
    ///
    /// The paper's `⌈(p/ε)^(p/(1-p))⌉`, with `ε = 1 - share`, takes that norm to be `R/(1-p)` and so
    /// leaves out up to a fifth too much. This uses the true norm. A random draw may need more.
    pub fn terms_for_share(&self, share: f64) -> Result<usize> {
        let p = self.p;
        ensure!(
            share > 0.0 && share < 1.0,
            "share must lie between 0 and 1, but is {share}"
        );
        ensure!(
            p < 1.0,
            "a fixed number of terms holds a share only if p < 1, but p is {p}"
        );
        // The sum of i^(-1/p) past K is just under its integral from K + 1/2.
        let ratio = p / (1.0 - p);
        let head: f64 = (1..=1000).map(|i| f64::from(i).powf(-1.0 / p)).sum();
        let norm = head + ratio * 1000.5f64.powf(-1.0 / ratio);
        let terms = ((ratio / ((1.0 - share) * norm)).powf(ratio) - 0.5)
            .ceil()
            .max(1.0);
        ensure!(
            terms < usize::MAX as f64,
            "that share takes {terms:e} terms, too many to count"
        );
        Ok(terms as usize)
    }
}

impl fmt::Display for Decay {
    /// Both parameters to three digits, as in `p = 0.400, R = 12.5`.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "p = {}, R = {}",
            three_digits(self.p),
            three_digits(self.radius)
        )
    }
}

/// About how many of `n` entries `m` measurements resolve: `K = m / (4 ln(n/m))`.
///
/// That rule breaks as `m` nears `n`, so `K` stays from 2 to `min(m, n)/2`, and never exceeds `n`.
///
/// ```
/// assert_eq!(cosparse::prior::resolvable_terms(128, 256), 46);
/// ```
pub fn resolvable_terms(m: usize, n: usize) -> usize {
    let most = m.min(n) / 2;
    let rule = if m < n {
        (m as f64 / (4.0 * (n as f64 / m as f64).ln())) as usize
    } else {
        most
    };
    rule.min(most).max(2).min(n)
}
