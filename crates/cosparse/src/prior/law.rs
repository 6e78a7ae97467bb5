//! The three laws behind every family.
//!
//! In each family, `U = power · ln(|X| / scale)` is the logarithm of a gamma variable, the
//! logarithm of a beta prime variable, or a standard normal. All three are log-concave, so
//! Newton's method on the logarithm of a tail finds any quantile from any start.

use std::f64::consts::{LN_2, PI, SQRT_2};

use statrs::function::erf::{erfc, erfc_inv};

use super::special::{
    ln_beta, ln_beta_tails, ln_complement, ln_gamma, ln_gamma_tails, polygammas_of_large, softplus,
};

/// A probability beside its complement, so that whichever is small keeps its digits.
#[derive(Clone, Copy, Debug)]
pub(super) struct Tails {
    pub lower: f64,
    pub upper: f64,
}

impl Tails {
    pub fn from_lower(lower: f64) -> Self {
        Self {
            lower,
            upper: 1.0 - lower,
        }
    }

    pub fn from_upper(upper: f64) -> Self {
        Self::from_lower(upper).swapped()
    }

    pub fn swapped(self) -> Self {
        Self {
            lower: self.upper,
            upper: self.lower,
        }
    }

    /// The standard normal quantile.
    pub fn normal_score(self) -> f64 {
        let size = SQRT_2 * erfc_inv(2.0 * self.lower.min(self.upper));
        size.copysign(self.lower - self.upper)
    }

    fn logarithms(self) -> (f64, f64) {
        if self.lower < self.upper {
            (self.lower.ln(), (-self.lower).ln_1p())
        } else {
            ((-self.upper).ln_1p(), self.upper.ln())
        }
    }
}

/// A distribution on the real line. `ln_norm` is the logarithm of its normalising constant.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Law {
    LogGamma { a: f64, ln_norm: f64 },
    LogBetaPrime { a: f64, b: f64, ln_norm: f64 },
    Normal,
}

impl Law {
    pub fn log_gamma(a: f64) -> Self {
        Self::LogGamma {
            a,
            ln_norm: ln_gamma(a),
        }
    }

    pub fn log_beta_prime(a: f64, b: f64) -> Self {
        Self::LogBetaPrime {
            a,
            b,
            ln_norm: ln_beta(a, b),
        }
    }

    /// The log-density at a finite `u`.
    pub fn ln_density(self, u: f64) -> f64 {
        match self {
            Self::LogGamma { a, ln_norm } => a * u - u.exp() - ln_norm,
            Self::LogBetaPrime { a, b, ln_norm } => {
                a * u.min(0.0) - b * u.max(0.0) - (a + b) * softplus(-u.abs()) - ln_norm
            }
            Self::Normal => -0.5 * (u * u + (2.0 * PI).ln()),
        }
    }

    /// The probabilities below and above `u`.
    pub fn tails(self, u: f64) -> Tails {
        if u.is_nan() {
            return Tails::from_lower(u);
        }
        if u.is_infinite() {
            return Tails::from_lower(f64::from(u > 0.0));
        }
        let (lower, upper) = self.ln_tails(u);
        Tails {
            lower: lower.exp(),
            upper: upper.exp(),
        }
    }

    fn ln_tails(self, u: f64) -> (f64, f64) {
        let from_upper = |upper| (ln_complement(upper), upper);
        match self {
            Self::LogGamma { a: 1.0, .. } => from_upper(-u.exp()),
            Self::LogGamma { a, .. } => ln_gamma_tails(a, u, self.ln_density(u)),
            Self::LogBetaPrime { a: 1.0, b, .. } => from_upper(-b * softplus(u)),
            Self::LogBetaPrime { a, b, .. } => ln_beta_tails(a, b, u, self.ln_density(u)),
            Self::Normal => {
                let small = erfc(u.abs() / SQRT_2).ln() - LN_2;
                if u > 0.0 {
                    from_upper(small)
                } else {
                    (small, ln_complement(small))
                }
            }
        }
    }

    /// The point with these probabilities below and above it; NaN if they are not probabilities.
    pub fn quantile(self, tails: Tails) -> f64 {
        if !(tails.lower >= 0.0 && tails.upper >= 0.0) {
            return f64::NAN;
        }
        if tails.lower == 0.0 || tails.upper == 0.0 {
            return f64::INFINITY.copysign(tails.lower - tails.upper);
        }
        let (ln_lower, ln_upper) = tails.logarithms();
        let smaller_shape = match self {
            Self::Normal => return tails.normal_score(),
            Self::LogGamma { a: 1.0, .. } => return (-ln_upper).ln(),
            Self::LogBetaPrime { a: 1.0, b, .. } => {
                return ln_complement(ln_upper / b) - ln_upper / b;
            }
            Self::LogGamma { a, .. } => a,
            Self::LogBetaPrime { a, b, .. } => a.min(b),
        };
        let z = tails.normal_score();
        let normality = smaller_shape / (1.0 + z * z);
        if normality > 1000.0 {
            // The expansion is then good to 1e-10, and the tails' own series are at their slowest.
            return self.cornish_fisher(z);
        }
        let mut u = if normality > 2.0 {
            self.cornish_fisher(z)
        } else {
            self.quantile_bound(ln_lower, ln_upper)
        };
        for _ in 0..200 {
            let (lower, upper) = self.ln_tails(u);
            let (tail, miss) = if ln_lower < ln_upper {
                (lower, ln_lower - lower)
            } else {
                (upper, upper - ln_upper)
            };
            u += miss * (tail - self.ln_density(u)).exp();
            // Convergence is quadratic, so this last step leaves only rounding error.
            if miss.abs() < 1e-7 {
                break;
            }
        }
        u
    }

    /// A point beyond the quantile, in the smaller tail: Newton's method never overshoots from it.
    fn quantile_bound(self, ln_lower: f64, ln_upper: f64) -> f64 {
        let asymptote =
            |ln_tail: f64, shape: f64, ln_norm| (ln_tail + shape.ln() + ln_norm) / shape;
        match self {
            Self::LogGamma { a, ln_norm } | Self::LogBetaPrime { a, ln_norm, .. }
                if ln_lower < ln_upper =>
            {
                asymptote(ln_lower, a, ln_norm)
            }
            Self::LogGamma { a, .. } => (a + (-2.0 * a * ln_upper).sqrt() - ln_upper).ln(),
            Self::LogBetaPrime { b, ln_norm, .. } => -asymptote(ln_upper, b, ln_norm),
            Self::Normal => 0.0,
        }
    }

    /// The quantile at the normal score `z`, from five cumulants (Abramowitz and Stegun 26.2.49).
    fn cornish_fisher(self, z: f64) -> f64 {
        let [mean, variance, third, fourth, fifth] = match self {
            Self::LogGamma { a, .. } => polygammas_of_large(a),
            Self::LogBetaPrime { a, b, .. } => {
                let (a, b) = (polygammas_of_large(a), polygammas_of_large(b));
                std::array::from_fn(|i| if i % 2 == 0 { a[i] - b[i] } else { a[i] + b[i] })
            }
            Self::Normal => return z,
        };
        let sd = variance.sqrt();
        let (g1, g2, g3) = (third / sd.powi(3), fourth / sd.powi(4), fifth / sd.powi(5));
        let z2 = z * z;
        let first = g1 * (z2 - 1.0) / 6.0;
        let second = z * (g2 * (z2 - 3.0) / 24.0 - g1 * g1 * (2.0 * z2 - 5.0) / 36.0);
        let third = g3 * (z2 * (z2 - 6.0) + 3.0) / 120.0 - g1 * g2 * (z2 * (z2 - 5.0) + 2.0) / 24.0
            + g1.powi(3) * (z2 * (12.0 * z2 - 53.0) + 17.0) / 324.0;
        mean + sd * (z + first + second + third)
    }
}
