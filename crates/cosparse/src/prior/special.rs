//! Incomplete gamma and beta functions, with arguments in logarithms and results as multiples of the density.
//!
//! Heavy tails need `1 - x` below the rounding error of `x`, and order statistics need shapes in
//! the millions. Library routines, which take `x` and return a probability, give neither.
//!
//! Sources: DLMF 5.11, 5.15, 8.7 and 8.9; DiDonato and Morris, ACM TOMS 18 (1992), for the beta
//! function's continued fraction.

use std::f64::consts::LN_2;

pub(super) use statrs::function::gamma::{digamma, ln_gamma};

/// Expansions converge in about `10 √shape` terms, so only a NaN meets this bound.
const MAX_TERMS: usize = 100_000;

/// `ln(1 + eᵘ)`.
pub(super) fn softplus(u: f64) -> f64 {
    u.max(0.0) + ln_one_plus((-u.abs()).exp())
}

/// `1 / (1 + e⁻ᵘ)`.
pub(super) fn sigmoid(u: f64) -> f64 {
    1.0 / (1.0 + (-u).exp())
}

/// The sigmoids of `u` and `-u`.
pub(super) fn sigmoids(u: f64) -> (f64, f64) {
    let odds = (-u.abs()).exp();
    let large = 1.0 / (1.0 + odds);
    if u > 0.0 {
        (large, odds * large)
    } else {
        (odds * large, large)
    }
}

/// `ln(1 - p)` from `ln p`.
pub(super) fn ln_complement(ln_p: f64) -> f64 {
    if ln_p > -LN_2 {
        (-ln_p.min(0.0).exp_m1()).ln()
    } else {
        (-ln_p.exp()).ln_1p()
    }
}

/// `ln B(a, b)`, without the cancellation of two huge log-gammas when one shape is large.
pub(super) fn ln_beta(a: f64, b: f64) -> f64 {
    let (small, large) = (a.min(b), a.max(b));
    let sum = a + b;
    if large < 100.0 {
        return ln_gamma(a) + ln_gamma(b) - ln_gamma(sum);
    }
    let stirling = |x: f64| (1.0 - 1.0 / (30.0 * x * x)) / (12.0 * x);
    ln_gamma(small) - (large - 0.5) * (small / large).ln_1p() - small * (sum.ln() - 1.0)
        + (stirling(large) - stirling(sum))
}

/// The digamma function and its first four derivatives, to about 1e-6 at `x = 5` and to
/// rounding error from `x = 200`.
pub(super) fn polygammas_of_large(x: f64) -> [f64; 5] {
    let r = 1.0 / x;
    let r2 = r * r;
    [
        x.ln() - r * (0.5 + r * (1.0 / 12.0 - r2 / 120.0)),
        r * (1.0 + r * (0.5 + r * (1.0 / 6.0 - r2 / 30.0))),
        -r2 * (1.0 + r * (1.0 + r * (0.5 - r2 / 6.0))),
        r2 * r * (2.0 + r * (3.0 + r * (2.0 - r2))),
        -r2 * r2 * (6.0 + r * (12.0 + r * (10.0 - 7.0 * r2))),
    ]
}

/// `first + a₁/(b₁ + a₂/(b₂ + …))` by Steed's method, where `term(m)` is `(aₘ, bₘ)`.
fn continued_fraction(first: f64, term: impl Fn(f64) -> (f64, f64)) -> f64 {
    let (a, b) = term(1.0);
    let (mut d, mut change) = (1.0 / b, a / b);
    let mut value = first + change;
    for m in 2..MAX_TERMS as u32 {
        if change.abs() <= 1e-15 * value.abs() {
            break;
        }
        let (a, b) = term(f64::from(m));
        let carried = a * d;
        d = 1.0 / (b + carried);
        change *= -carried * d;
        value += change;
    }
    value
}

/// The probability on one side of a point, as a multiple of the density there.
pub(super) struct Side {
    pub is_upper: bool,
    pub ratio: f64,
}

/// The quicker side of `u` to sum, for the logarithm of a `Gamma(a)` variable.
pub(super) fn gamma_side(a: f64, u: f64) -> Side {
    let x = u.exp();
    if x < a + 1.0 {
        let (mut sum, mut term, mut divisor) = (1.0, 1.0, a);
        while term > 1e-17 * sum {
            divisor += 1.0;
            term *= x / divisor;
            sum += term;
        }
        Side {
            is_upper: false,
            ratio: sum / a,
        }
    } else {
        let first = x.min(1e300) + 1.0 - a;
        let ratio = 1.0 / continued_fraction(first, |m| (m * (a - m), first + 2.0 * m));
        Side {
            is_upper: true,
            ratio,
        }
    }
}

/// The same for the logit of a `Beta(a, b)` variable.
pub(super) fn beta_side(a: f64, b: f64, u: f64) -> Side {
    let lower_tail = |a: f64, b: f64, x: f64, y: f64| {
        let excess = a * y - b * x + 1.0;
        let fraction = continued_fraction(a * excess / (a + 1.0), |m| {
            let ratio = x / (a + 2.0 * m - 1.0);
            let shared = m * (b - m) * ratio;
            (
                (a + m - 1.0) * (a + b + m - 1.0) * shared * ratio,
                m + shared + (a + m) * (excess + m * (1.0 + y)) / (a + 2.0 * m + 1.0),
            )
        });
        1.0 / fraction
    };
    let (x, y) = sigmoids(u);
    // Each side's fraction converges only below about its mean.
    let is_upper = x * (b + 1.0) >= y * (a + 1.0);
    let ratio = if is_upper {
        lower_tail(b, a, y, x)
    } else {
        lower_tail(a, b, x, y)
    };
    Side { is_upper, ratio }
}

/// `ln(1 + x)` for a finite `x ≥ 0`, in half the time of `ln_1p` (Goldberg, 1991, theorem 4).
pub(super) fn ln_one_plus(x: f64) -> f64 {
    let rounded = 1.0 + x;
    match rounded == 1.0 {
        true => x,
        false => rounded.ln() * (x / (rounded - 1.0)),
    }
}
