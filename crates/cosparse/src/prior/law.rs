//! The three laws behind every family.
//!
//! In each family, `U = power · ln(|X| / scale)` is the logarithm of a gamma variable, the
//! logarithm of a beta prime variable, or a standard normal. All three are log-concave, so
//! Newton's method on the logarithm of a tail finds any quantile from any start. Near it, Halley's
//! method takes over.

use std::f64::consts::{PI, SQRT_2};

use statrs::function::erf::{erfc, erfc_inv};

use super::special::{
    Side, beta_side, gamma_side, ln_beta, ln_complement, ln_gamma, ln_one_plus,
    polygammas_of_large, sigmoid, sigmoids, softplus,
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

    /// From the logarithm of the upper one.
    pub fn from_ln_upper(ln_upper: f64) -> Self {
        // Beyond this the complement loses at most a digit, and `exp` is the quicker.
        match ln_upper > -0.1 {
            true => Self::from_lower(-ln_upper.exp_m1()),
            false => Self::from_upper(ln_upper.exp()),
        }
    }

    /// The logarithm of the upper one.
    pub fn ln_upper(self) -> f64 {
        match self.lower < 0.1 {
            true => (-self.lower).ln_1p(),
            false => self.upper.ln(),
        }
    }

    /// Whether both are probabilities.
    pub fn are_valid(self) -> bool {
        self.lower >= 0.0 && self.upper >= 0.0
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

    /// The logarithm of the normalising constant.
    pub fn ln_norm(self) -> f64 {
        match self {
            Self::LogGamma { ln_norm, .. } | Self::LogBetaPrime { ln_norm, .. } => ln_norm,
            Self::Normal => 0.5 * (2.0 * PI).ln(),
        }
    }

    /// The log-density at a finite `u`.
    pub fn ln_density(self, u: f64) -> f64 {
        match self {
            Self::LogGamma { a, ln_norm } => a * u - u.exp() - ln_norm,
            Self::LogBetaPrime { a, b, ln_norm } => {
                a * u.min(0.0) - b * u.max(0.0) - (a + b) * ln_one_plus((-u.abs()).exp()) - ln_norm
            }
            Self::Normal => -0.5 * u * u - self.ln_norm(),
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
        let (is_upper, tail) = match self {
            Self::LogGamma { a: 1.0, .. } => return Tails::from_ln_upper(-u.exp()),
            Self::LogBetaPrime { a: 1.0, b: 1.0, .. } => {
                let (lower, upper) = sigmoids(u);
                return Tails { lower, upper };
            }
            Self::LogBetaPrime { a: 1.0, b, .. } => return Tails::from_ln_upper(-b * softplus(u)),
            Self::Normal => (u > 0.0, 0.5 * erfc(u.abs() / SQRT_2)),
            _ => {
                let Side { is_upper, ratio } = self.side(u).0;
                (is_upper, (ratio * self.ln_density(u).exp()).min(1.0))
            }
        };
        if is_upper {
            Tails::from_upper(tail)
        } else {
            Tails::from_lower(tail)
        }
    }

    /// One side of a finite `u`, and the slope of the log-density there.
    fn side(self, u: f64) -> (Side, impl Fn() -> f64) {
        let side = match self {
            Self::LogGamma { a, .. } => gamma_side(a, u),
            Self::LogBetaPrime { a, b, .. } => beta_side(a, b, u),
            Self::Normal => unreachable!("the normal law has closed forms"),
        };
        let slope = move || match self {
            Self::LogGamma { a, .. } => a - u.exp(),
            Self::LogBetaPrime { a, b, .. } => a - (a + b) * sigmoid(u),
            Self::Normal => -u,
        };
        (side, slope)
    }

    /// The point with these probabilities below and above it; NaN if they are not probabilities.
    pub fn quantile(self, tails: Tails) -> f64 {
        if !tails.are_valid() {
            return f64::NAN;
        }
        if tails.lower == 0.0 || tails.upper == 0.0 {
            return f64::INFINITY.copysign(tails.lower - tails.upper);
        }
        let smaller_shape = match self {
            Self::Normal => return tails.normal_score(),
            Self::LogGamma { a: 1.0, .. } => return (-tails.ln_upper()).ln(),
            Self::LogBetaPrime { a: 1.0, b: 1.0, .. } => {
                return tails.lower.ln() - tails.upper.ln();
            }
            Self::LogBetaPrime { a: 1.0, b, .. } => {
                let root = tails.ln_upper() / b;
                return ln_complement(root) - root;
            }
            Self::LogGamma { a, .. } => a,
            Self::LogBetaPrime { a, b, .. } => a.min(b),
        };
        let z = if smaller_shape > 2.0 {
            tails.normal_score()
        } else {
            0.0
        };
        let normality = smaller_shape / (1.0 + z * z);
        if normality > 1000.0 {
            // The expansion is then good to 1e-10, and the tails' own series are at their slowest.
            return self.cornish_fisher(z);
        }
        let is_upper = tails.upper <= tails.lower;
        let (goal, sign) = if is_upper {
            (tails.upper.ln(), -1.0)
        } else {
            (tails.lower.ln(), 1.0)
        };
        let mut u = if normality > 2.0 {
            self.cornish_fisher(z)
        } else {
            self.quantile_bound(goal, is_upper)
        };
        for _ in 0..200 {
            let ((side, slope), ln_density) = (self.side(u), self.ln_density(u));
            let (ln_tail, ratio) = if side.is_upper == is_upper {
                (ln_density + side.ratio.ln(), side.ratio)
            } else {
                let density = ln_density.exp();
                let tail = (1.0 - side.ratio * density).max(f64::EPSILON);
                (tail.ln(), tail / density)
            };
            let miss = goal - ln_tail;
            let bend = 0.5 * miss * (sign * ratio * slope() - 1.0);
            u += sign * miss * ratio / if bend.abs() < 0.6 { 1.0 + bend } else { 1.0 };
            // Convergence is cubic, so this last step leaves only rounding error.
            if miss.abs().max(bend.abs()) < 3e-5 {
                break;
            }
        }
        u
    }

    /// A point beyond the quantile, in the smaller tail: Newton's method never overshoots from it.
    fn quantile_bound(self, ln_tail: f64, is_upper: bool) -> f64 {
        let asymptote = |shape: f64, ln_norm| (ln_tail + shape.ln() + ln_norm) / shape;
        match self {
            Self::LogGamma { a, ln_norm } | Self::LogBetaPrime { a, ln_norm, .. } if !is_upper => {
                asymptote(a, ln_norm)
            }
            Self::LogGamma { a, .. } => (a + (-2.0 * a * ln_tail).sqrt() - ln_tail).ln(),
            Self::LogBetaPrime { b, ln_norm, .. } => -asymptote(b, ln_norm),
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
