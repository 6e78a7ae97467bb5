//! Fitting a prior by its order statistics: least squares on the log-log plot of sorted magnitudes.
//!
//! Likelihood follows the many small values. This follows the few large ones, which carry a
//! compressible signal (Cevher 2009, §7.2).

use super::law::Tails;
use super::likelihood::LN_S_RANGE;
use super::magnitudes::ensure_varied;
use super::order::{log_spaced_ranks, typical_tails};
use super::ranking::Ranking;
use super::search::minimise;
use super::{Family, Prior};
use crate::error::Result;

/// A prior, and how far its order statistics lie from the data's.
#[derive(Clone, Copy, Debug)]
pub struct Fit {
    /// The best member of its family.
    pub prior: Prior,
    /// The root mean square difference of the logarithms: 0.1 is about 10%.
    pub misfit: f64,
}

/// Some points of a sorted-magnitude curve.
pub(super) struct Curve(Vec<Anchor>);

struct Anchor {
    tails: Tails,
    ln_magnitude: f64,
    weight: f64,
}

impl Curve {
    /// The points at `ranks`, which rise.
    pub fn new(ranking: &Ranking, ranks: &[usize], weight: fn(f64) -> f64) -> Result<Self> {
        ensure_varied(ranking.at(ranks[ranks.len() - 1]), ranking.at(1))?;
        let total: f64 = ranks.iter().map(|&rank| weight(rank as f64)).sum();
        let anchor = |&rank: &usize| Anchor {
            tails: typical_tails(rank, ranking.len()),
            ln_magnitude: ranking.at(rank).ln(),
            weight: weight(rank as f64) / total,
        };
        Ok(Self(ranks.iter().map(anchor).collect()))
    }

    fn of_larger_half(values: &[f64]) -> Result<Self> {
        let ranking = Ranking::checked(values)?;
        let ranks = log_spaced_ranks((ranking.len() / 2).max(2), 64);
        Self::new(&ranking, &ranks, |_| 1.0)
    }

    pub fn fit(&self, family: Family) -> Result<Fit> {
        let cost = |ln_q: f64| {
            self.best_scale(family, ln_q.exp())
                .map_or(f64::NAN, |best| best.1)
        };
        let q = minimise(0.0, family.fit_range(), &cost).exp();
        let (ln_scale, variance) = self.best_scale(family, q)?;
        let prior = Prior::new(family, q, ln_scale.exp())?;
        Ok(Fit {
            prior,
            misfit: variance.sqrt(),
        })
    }

    /// The mean and variance of the residuals at unit scale: the best `ln scale`, and its cost.
    fn best_scale(&self, family: Family, q: f64) -> Result<(f64, f64)> {
        let unit = Prior::new(family, q, 1.0)?;
        let residual = |a: &Anchor| {
            (
                a.ln_magnitude - unit.ln_relative_magnitude(a.tails),
                a.weight,
            )
        };
        let residuals: Vec<(f64, f64)> = self.0.iter().map(residual).collect();
        let mean: f64 = residuals.iter().map(|(r, weight)| weight * r).sum();
        Ok((
            mean,
            residuals
                .iter()
                .map(|(r, weight)| weight * (r - mean).powi(2))
                .sum(),
        ))
    }
}

impl Prior {
    /// The member of `family` whose typical order statistics best match the larger half of the
    /// non-zero magnitudes of `values`, at 64 ranks spread evenly on a log-log plot.
    pub fn fit_order_statistics(family: Family, values: &[f64]) -> Result<Self> {
        Ok(Curve::of_larger_half(values)?.fit(family)?.prior)
    }

    /// [`Prior::fit_order_statistics`] for a scale mixture whose `s` is fitted too, between 0.05
    /// and 20.
    pub fn fit_scale_mixture_order_statistics(values: &[f64]) -> Result<Self> {
        let curve = Curve::of_larger_half(values)?;
        let at = |ln_s: f64| curve.fit(Family::ScaleMixture { s: ln_s.exp() });
        let ln_s = minimise(0.0, LN_S_RANGE, &|ln_s| {
            at(ln_s).map_or(f64::NAN, |fit| fit.misfit)
        });
        Ok(at(ln_s)?.prior)
    }
}
