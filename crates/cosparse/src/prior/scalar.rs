//! A scalar prior, and its density, distribution function and quantiles.

use std::f64::consts::LN_2;
use std::fmt;

use super::family::{Family, check_scale, check_shape};
use super::law::{Law, Tails};
use super::special::ln_one_plus;
use crate::error::Result;

/// Any scalar prior: a [`Family`] with its shape `q` and its scale.
///
/// The functions of one number return NaN for an argument outside their domain.
///
/// ```
/// use cosparse::prior::{Family, Prior};
///
/// let prior = Prior::new(Family::GeneralizedPareto, 0.5, 1.0)?;
/// assert!((prior.magnitude_isf(0.01) - 9999.0).abs() < 1e-6);
///
/// let fitted = Prior::fit(Family::GeneralizedPareto, &prior.sample(10_000, 0)?)?;
/// assert!((fitted.q() - 0.5).abs() < 0.03);
/// # Ok::<(), cosparse::Error>(())
/// ```
#[derive(Clone, Copy, PartialEq)]
pub struct Prior {
    family: Family,
    q: f64,
    scale: f64,
    ln_scale: f64,
    /// `ln |power|`.
    ln_power: f64,
    /// `power · ln(|X| / scale)` follows `law`.
    pub(super) power: f64,
    pub(super) law: Law,
}

impl Prior {
    /// The member of `family` with the shape `q`, from 1e-4 to 1e6, and a positive `scale`.
    pub fn new(family: Family, q: f64, scale: f64) -> Result<Self> {
        check_shape("q", q)?;
        check_scale(scale)?;
        let (power, law) = family.checked()?.power_and_law(q);
        Ok(Self {
            family,
            q,
            scale,
            ln_scale: scale.ln(),
            ln_power: power.abs().ln(),
            power,
            law,
        })
    }

    /// The family.
    pub fn family(&self) -> Family {
        self.family
    }

    /// The shape: the smaller, the heavier the tail.
    pub fn q(&self) -> f64 {
        self.q
    }

    /// The scale, in the units of the signal.
    pub fn scale(&self) -> f64 {
        self.scale
    }

    /// The density at `x`.
    pub fn pdf(&self, x: f64) -> f64 {
        self.ln_pdf(x).exp()
    }

    /// The logarithm of the density at `x`.
    pub fn ln_pdf(&self, x: f64) -> f64 {
        self.ln_pdf_at(x, self.ln_relative(x))
    }

    /// `P(X ≤ x)`.
    pub fn cdf(&self, x: f64) -> f64 {
        self.cdf_at(x, self.ln_relative(x))
    }

    /// `P(|X| ≤ x)`.
    pub fn magnitude_cdf(&self, x: f64) -> f64 {
        self.magnitude_tails(x, self.ln_relative(x)).lower
    }

    /// `P(|X| > x)`, accurate however small.
    pub fn magnitude_sf(&self, x: f64) -> f64 {
        self.magnitude_tails(x, self.ln_relative(x)).upper
    }

    /// The `x` with `P(|X| ≤ x) = u`.
    pub fn magnitude_quantile(&self, u: f64) -> f64 {
        self.magnitude_at(Tails::from_lower(u))
    }

    /// The `x` with `P(|X| > x) = t`, accurate however small `t` is.
    pub fn magnitude_isf(&self, t: f64) -> f64 {
        self.magnitude_at(Tails::from_upper(t))
    }

    pub(super) fn magnitude_at(&self, tails: Tails) -> f64 {
        if self.family == Family::GeneralizedPareto && tails.are_valid() {
            let z = (-tails.ln_upper() / self.q).exp_m1();
            if z.is_normal() {
                return self.scale * z;
            }
        }
        self.ln_magnitude_at(tails).exp()
    }

    pub(super) fn ln_magnitude_at(&self, tails: Tails) -> f64 {
        self.ln_relative_magnitude(tails) + self.ln_scale
    }

    /// `ln(x / scale)` at the quantile `x`, which stays finite where `x` overflows.
    pub(super) fn ln_relative_magnitude(&self, tails: Tails) -> f64 {
        self.law.quantile(self.oriented(tails)) / self.power
    }

    /// Here and below, `ln_z` is [`Prior::ln_relative`] of `x`.
    pub(super) fn ln_pdf_at(&self, x: f64, ln_z: f64) -> f64 {
        if self.family.is_signed() {
            self.ln_magnitude_pdf_at(x.abs(), ln_z) - LN_2
        } else {
            self.ln_magnitude_pdf_at(x, ln_z)
        }
    }

    pub(super) fn cdf_at(&self, x: f64, ln_z: f64) -> f64 {
        if !self.family.is_signed() {
            return self.magnitude_tails(x, ln_z).lower;
        }
        let tails = self.magnitude_tails(x.abs(), ln_z);
        if x < 0.0 {
            0.5 * tails.upper
        } else {
            0.5 + 0.5 * tails.lower
        }
    }

    pub(super) fn ln_magnitude_pdf(&self, x: f64) -> f64 {
        self.ln_magnitude_pdf_at(x, self.ln_relative(x))
    }

    fn ln_magnitude_pdf_at(&self, x: f64, ln_z: f64) -> f64 {
        if x < 0.0 || x == f64::INFINITY {
            return f64::NEG_INFINITY;
        }
        let z = x / self.scale;
        if self.family == Family::GeneralizedPareto && z.is_finite() {
            return -(self.q + 1.0) * ln_one_plus(z) - self.law.ln_norm() - self.ln_scale;
        }
        if x != 0.0 {
            return self.law.ln_density(self.power * ln_z) + self.ln_power - ln_z - self.ln_scale;
        }
        // Near zero the density is a multiple of x^(q-1) or a constant, or else vanishes.
        match (self.family, self.law) {
            (Family::Frechet, _) | (_, Law::Normal) => f64::NEG_INFINITY,
            (family, _) if !family.is_signed() && self.q != 1.0 => (1.0 - self.q) * f64::INFINITY,
            _ => self.ln_power - self.law.ln_norm() - self.ln_scale,
        }
    }

    pub(super) fn magnitude_tails(&self, x: f64, ln_z: f64) -> Tails {
        if x < 0.0 {
            return Tails::from_lower(0.0);
        }
        let z = x / self.scale;
        if self.family == Family::GeneralizedPareto && z.is_normal() {
            return Tails::from_ln_upper(-self.q * ln_one_plus(z));
        }
        self.oriented(self.law.tails(self.power * ln_z))
    }

    /// `ln(|x| / scale)`.
    pub(super) fn ln_relative(&self, x: f64) -> f64 {
        let z = x.abs() / self.scale;
        if z.is_normal() {
            z.ln()
        } else {
            x.abs().ln() - self.ln_scale
        }
    }

    /// A negative power exchanges the tails.
    fn oriented(&self, tails: Tails) -> Tails {
        if self.power < 0.0 {
            tails.swapped()
        } else {
            tails
        }
    }
}

impl fmt::Debug for Prior {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "Prior({:?}, q: {:?}, scale: {:?})",
            self.family, self.q, self.scale
        )
    }
}

impl fmt::Display for Prior {
    /// The family and its parameters to three digits, as in `pareto (q = 0.400, scale = 12.5)`.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (q, scale) = (three_digits(self.q), three_digits(self.scale));
        write!(f, "{} (q = {q}, scale = {scale}", self.family.name())?;
        if let Family::ScaleMixture { s } = self.family {
            write!(f, ", s = {}", three_digits(s))?;
        }
        write!(f, ")")
    }
}

pub(super) fn three_digits(value: f64) -> String {
    if (1e-3..1e4).contains(&value) {
        let decimals = (2.0 - value.log10().floor()).max(0.0) as usize;
        format!("{value:.decimals$}")
    } else {
        format!("{value:.2e}")
    }
}
