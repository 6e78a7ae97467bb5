//! Fitting a prior by maximum likelihood.
//!
//! In most families the best value of one parameter follows cheaply from the other, which leaves
//! a search along one variable. Costs are mean negative log-likelihoods of the logarithms.

use super::law::Law;
use super::magnitudes::LogSample;
use super::moments::Moments;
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
        let best = match family.checked()? {
            Family::Gamma | Family::LogNormal => fit_moments(family, &Moments::new(values)?),
            _ => fit_sample(family, &LogSample::new(values)?),
        };
        fitted(family, best)
    }

    /// [`Prior::fit`] for a scale mixture whose `s` is fitted too, between 0.05 and 20.
    pub fn fit_scale_mixture(values: &[f64]) -> Result<Self> {
        let sample = LogSample::new(values)?;
        let s = minimise(0.0, LN_S_RANGE, &|ln_s| {
            fit_mixture(ln_s.exp(), &sample).cost
        })
        .exp();
        let family = Family::ScaleMixture { s };
        fitted(family, fit_sample(family, &sample))
    }
}

/// The best `q` and `ln scale` of the gamma or the log-normal family.
fn fit_moments(family: Family, moments: &Moments) -> (f64, f64) {
    if family == Family::LogNormal {
        return (1.0 / moments.deviation_of_ln, moments.mean_ln);
    }
    let ((low, high), gap) = (family.fit_range(), moments.ln_mean - moments.mean_ln);
    let ln_q = bisect(low, high, |ln_q| ln_q - digamma(ln_q.exp()) < gap);
    (ln_q.exp(), moments.ln_mean - ln_q)
}

/// The best `q` and `ln scale` of any other family.
fn fit_sample(family: Family, sample: &LogSample) -> (f64, f64) {
    let (q, ln_scale) = if family == Family::LogLogistic {
        fit_log_logistic(sample)
    } else if let Some(s) = family.mixture_shape() {
        let best = fit_mixture(s, sample);
        (best.q, best.ln_scale)
    } else {
        let at = |ln_q: f64| best_gamma_scale(family, ln_q.exp(), sample);
        let best = at(minimise(
            -sample.deviation.ln(),
            family.fit_range(),
            &|ln_q| at(ln_q).cost,
        ));
        (best.q, best.ln_scale)
    };
    (q, sample.centre + ln_scale)
}

fn fitted(family: Family, (q, ln_scale): (f64, f64)) -> Result<Prior> {
    let (low, high) = family.fit_range();
    Prior::new(family, q.clamp(low.exp(), high.exp()), ln_scale.exp())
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
