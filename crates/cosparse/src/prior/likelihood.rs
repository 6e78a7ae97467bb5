//! Fitting a prior by maximum likelihood.
//!
//! In most families the best value of one parameter follows cheaply from the other, which leaves
//! a search along one variable. Costs are mean negative log-likelihoods of the logarithms.

use super::law::Law;
use super::magnitudes::LogSample;
use super::search::{bisect, minimise};
use super::special::{digamma, ln_beta, ln_gamma, sigmoid, softplus};
use super::{Family, Prior};
use crate::error::Result;

/// The bounds on `ln s` when a scale mixture's `s` is fitted: from 0.05 to 20.
pub(super) const LN_S_RANGE: (f64, f64) = (-3.0, 3.0);

/// A shape, the logarithm of a scale less the sample's centre, and their cost.
struct Estimate {
    q: f64,
    ln_scale: f64,
    cost: f64,
}

impl Prior {
    /// The member of `family` under which the non-zero magnitudes of `values` are most likely.
    ///
    /// A scale mixture keeps its `s`. Where ever larger shapes fit ever better, as for a
    /// generalized Pareto on Gaussian data, `q` stops at 1000.
    pub fn fit(family: Family, values: &[f64]) -> Result<Self> {
        fit_sample(family.checked()?, &LogSample::new(values)?)
    }

    /// [`Prior::fit`] for a scale mixture whose `s` is fitted too, between 0.05 and 20.
    pub fn fit_scale_mixture(values: &[f64]) -> Result<Self> {
        let sample = LogSample::new(values)?;
        let s = minimise(0.0, LN_S_RANGE, &|ln_s| {
            fit_mixture(ln_s.exp(), &sample).cost
        })
        .exp();
        fit_sample(Family::ScaleMixture { s }, &sample)
    }
}

fn fit_sample(family: Family, sample: &LogSample) -> Result<Prior> {
    let (low, high) = family.fit_range();
    let (q, ln_scale) = match (family, family.mixture_shape()) {
        (_, Some(s)) => {
            let best = fit_mixture(s, sample);
            (best.q, best.ln_scale)
        }
        (Family::LogNormal, _) => (1.0 / sample.deviation, 0.0),
        (Family::LogLogistic, _) => fit_log_logistic(sample),
        (Family::Gamma, _) => {
            let ln_mean = sample.ln_moment(1.0);
            let ln_q = bisect(low, high, |ln_q| ln_q - digamma(ln_q.exp()) < ln_mean);
            (ln_q.exp(), ln_mean - ln_q)
        }
        _ => {
            let at = |ln_q: f64| best_gamma_scale(family, ln_q.exp(), sample);
            let best = at(minimise(-sample.deviation.ln(), (low, high), &|ln_q| {
                at(ln_q).cost
            }));
            (best.q, best.ln_scale)
        }
    };
    Prior::new(
        family,
        q.clamp(low.exp(), high.exp()),
        (sample.centre + ln_scale).exp(),
    )
}

/// Where `z^power` is gamma with shape `a`, the best scale makes its mean `a`.
fn best_gamma_scale(family: Family, q: f64, sample: &LogSample) -> Estimate {
    let (power, law) = family.power_and_law(q);
    let a = if let Law::LogGamma { a, .. } = law {
        a
    } else {
        1.0
    };
    let shift = sample.ln_moment(power) - a.ln();
    let cost = a * (shift + 1.0) + ln_gamma(a) - power.abs().ln();
    Estimate {
        q,
        ln_scale: shift / power,
        cost,
    }
}

/// Searches over the scale. The best `q` at each solves `ψ(a + b) - ψ(b) = mean ln(1 + z^s)`,
/// with `a = 1/s` and `b = q/s`.
fn fit_mixture(s: f64, sample: &LogSample) -> Estimate {
    let (low, high) = Family::ScaleMixture { s }.fit_range();
    let a = 1.0 / s;
    let at = |ln_scale: f64| {
        let mean = sample.mean(|log| softplus(s * (log - ln_scale)));
        let is_past = |b: f64| digamma(a + b) - digamma(b) < mean;
        let q = bisect(low, high, |ln_q| is_past(ln_q.exp() / s)).exp();
        let cost = ln_scale + (a + q / s) * mean + ln_beta(a, q / s) - s.ln();
        Estimate { q, ln_scale, cost }
    };
    let range = (
        f64::MIN_POSITIVE.ln() - sample.centre,
        f64::MAX.ln() - 1.0 - sample.centre,
    );
    at(minimise(0.0, range, &|ln_scale| at(ln_scale).cost))
}

/// Damped Newton steps on `q log - shift`, in which the likelihood is concave.
fn fit_log_logistic(sample: &LogSample) -> (f64, f64) {
    let cost = |q: f64, shift: f64| {
        shift + 2.0 * sample.mean(|log| softplus(q * log - shift)) - q.max(0.0).ln()
    };
    let (mut q, mut shift) = (1.8 / sample.deviation, 0.0);
    let mut lowest = cost(q, shift);
    for _ in 0..100 {
        let [p, p_log, w, w_log, w_log2] = sample.means(|log| {
            let p = sigmoid(q * log - shift);
            let w = 2.0 * p * (1.0 - p);
            [p, p * log, w, w * log, w * log * log]
        });
        let (gain_q, gain_shift) = (1.0 / q - 2.0 * p_log, 2.0 * p - 1.0);
        let curvature_q = w_log2 + 1.0 / (q * q);
        let determinant = curvature_q * w - w_log * w_log;
        let step_q = (w * gain_q + w_log * gain_shift) / determinant;
        let step_shift = (w_log * gain_q + curvature_q * gain_shift) / determinant;
        let lower = (0..30)
            .map(|halvings| 0.5f64.powi(halvings))
            .find_map(|length| {
                let trial = (q + length * step_q, shift + length * step_shift);
                let trial_cost = cost(trial.0, trial.1);
                (trial_cost <= lowest + 1e-12).then_some((trial, trial_cost))
            });
        let Some(accepted) = lower else { break };
        ((q, shift), lowest) = accepted;
        if gain_q * step_q + gain_shift * step_shift < 1e-12 {
            break;
        }
    }
    (q, shift / q)
}
