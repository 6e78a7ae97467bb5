//! The families of scalar priors: Table 1 and §5.2 of Cevher, *Learning with Compressible
//! Priors* (NIPS 2009).

use super::law::Law;
use crate::error::{Result, ensure};

/// The shapes `q` and `s` for which the distribution functions keep their accuracy.
pub(super) const SHAPE_RANGE: (f64, f64) = (1e-4, 1e6);

/// A family of scalar priors, each with a shape `q` and a scale. Below, `z = |x| / scale`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Family {
    /// Signed, with density proportional to `(1 + z)^-(q+1)`.
    GeneralizedPareto,
    /// Signed, with density proportional to `(1 + z²)^-((q+1)/2)`.
    StudentT,
    /// Positive, with distribution function `exp(-z^-q)`.
    Frechet,
    /// Positive, with distribution function `1 / (1 + z^-q)`.
    LogLogistic,
    /// Signed, with density proportional to `exp(-z^q)`.
    GeneralizedGaussian,
    /// Positive, with distribution function `1 - exp(-z^q)`.
    Weibull,
    /// Positive, with density proportional to `z^(q-1) exp(-z)`.
    Gamma,
    /// Positive, with `q ln z` standard normal.
    LogNormal,
    /// Signed, with density proportional to `(1 + z^s)^-((q+1)/s)`.
    ScaleMixture {
        /// The shape near zero: 1 gives the generalized Pareto, and 2 Student's t.
        s: f64,
    },
}

impl Family {
    /// The families that have only a shape and a scale.
    pub const TWO_PARAMETER: [Self; 8] = [
        Self::GeneralizedPareto,
        Self::StudentT,
        Self::Frechet,
        Self::LogLogistic,
        Self::GeneralizedGaussian,
        Self::Weibull,
        Self::Gamma,
        Self::LogNormal,
    ];

    /// The names that [`Family::from_name`] accepts.
    pub const NAMES: [&str; 9] = [
        "pareto",
        "student-t",
        "frechet",
        "log-logistic",
        "generalized-gaussian",
        "weibull",
        "gamma",
        "log-normal",
        "scale-mixture",
    ];

    /// The family with one of [`Family::NAMES`]. The scale mixture needs `s`; no other takes it.
    pub fn from_name(name: &str, s: Option<f64>) -> Result<Self> {
        let names = Self::NAMES;
        let index = names.iter().take_while(|known| **known != name).count();
        ensure!(
            index < names.len(),
            "unknown family {name:?}: choose from {}",
            names.join(", ")
        );
        if let Some(&family) = Self::TWO_PARAMETER.get(index) {
            ensure!(s.is_none(), "s belongs to the scale mixture, not to {name}");
            return Ok(family);
        }
        ensure!(s.is_some(), "the scale mixture needs its second shape, s");
        Self::ScaleMixture {
            s: s.unwrap_or_default(),
        }
        .checked()
    }

    /// This family's entry in [`Family::NAMES`].
    pub fn name(self) -> &'static str {
        Self::NAMES[Self::TWO_PARAMETER
            .iter()
            .take_while(|family| **family != self)
            .count()]
    }

    /// Whether draws take both signs, symmetrically. The other families are positive.
    pub fn is_signed(self) -> bool {
        self == Self::GeneralizedGaussian || self.mixture_shape().is_some()
    }

    /// Whether the tail is a power law, so that the decay exponent is `q` at every length.
    pub fn has_power_tail(self) -> bool {
        matches!(self, Self::Frechet | Self::LogLogistic) || self.mixture_shape().is_some()
    }

    /// The `s` of a scale mixture, the generalized Pareto (1) and Student's t (2) among them.
    pub fn mixture_shape(self) -> Option<f64> {
        match self {
            Self::GeneralizedPareto => Some(1.0),
            Self::StudentT => Some(2.0),
            Self::ScaleMixture { s } => Some(s),
            _ => None,
        }
    }

    pub(super) fn checked(self) -> Result<Self> {
        self.mixture_shape()
            .map_or(Ok(()), |s| check_shape("s", s))
            .map(|()| self)
    }

    /// The `power` and the law of `power · ln z`, at the shape `q`.
    pub(super) fn power_and_law(self, q: f64) -> (f64, Law) {
        let mixture = |s: f64| (s, Law::log_beta_prime(1.0 / s, q / s));
        match self {
            Self::GeneralizedPareto => mixture(1.0),
            Self::StudentT => mixture(2.0),
            Self::ScaleMixture { s } => mixture(s),
            Self::LogLogistic => (q, Law::log_beta_prime(1.0, 1.0)),
            Self::Frechet => (-q, Law::log_gamma(1.0)),
            Self::Weibull => (q, Law::log_gamma(1.0)),
            Self::GeneralizedGaussian => (q, Law::log_gamma(1.0 / q)),
            Self::Gamma => (1.0, Law::log_gamma(q)),
            Self::LogNormal => (q, Law::Normal),
        }
    }

    /// The bounds on `ln q` in a fit.
    ///
    /// On light-tailed data the best `q` of some families is infinite, and by 1000 they have
    /// reached their limits. Below 0.01, a generalized Gaussian's scale underflows.
    pub(super) fn fit_range(self) -> (f64, f64) {
        let (low, high) = match self {
            Self::GeneralizedGaussian => (1e-2, 1e3),
            _ if self.is_signed() => (SHAPE_RANGE.0, 1e3),
            _ => SHAPE_RANGE,
        };
        (low.ln() + 1e-12, high.ln() - 1e-12)
    }
}

pub(super) fn check_shape(name: &str, shape: f64) -> Result<()> {
    let (low, high) = SHAPE_RANGE;
    ensure!(
        (low..=high).contains(&shape),
        "the shape {name} must be positive, from {low:e} to {high:e}, but is {shape}"
    );
    Ok(())
}

pub(super) fn check_scale(scale: f64) -> Result<()> {
    ensure!(
        scale > 0.0 && scale.is_finite(),
        "scale must be positive and finite, but is {scale}"
    );
    Ok(())
}
