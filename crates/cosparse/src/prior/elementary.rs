//! The logarithm and the exponential, to rounding error, in arithmetic that vectorises.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};

/// `ln x` for a positive normal `x`, and finite for a smaller one.
#[inline(always)]
pub(crate) fn ln(x: f64) -> f64 {
    const ONE: u64 = 1f64.to_bits();
    const TWO_TO_52: f64 = (1u64 << 52) as f64;
    // x = 2^k m with m from 1/√2 to √2, and ln m = 2 artanh((m - 1) / (m + 1)).
    let biased = (x.to_bits() + (ONE - FRAC_1_SQRT_2.to_bits())) >> 52;
    let m = f64::from_bits(x.to_bits() + ONE - (biased << 52));
    let k = f64::from_bits(biased | TWO_TO_52.to_bits()) - (TWO_TO_52 + 1023.0);
    let s = (m - 1.0) / (m + 1.0);
    let z = s * s;
    let tail =
        2.0 / 11.0 + z * (2.0 / 13.0 + z * (2.0 / 15.0 + z * (2.0 / 17.0 + z * (2.0 / 19.0))));
    let series = 2.0 + z * (2.0 / 3.0 + z * (0.4 + z * (2.0 / 7.0 + z * (2.0 / 9.0 + z * tail))));
    k * LN_2 + s * series
}

/// `eˣ` for `|x| ≤ 708`, from `TERMS` terms of its series: 8 give eight digits, and 14 all.
#[inline(always)]
pub(crate) fn exp<const TERMS: usize>(x: f64) -> f64 {
    // Adding this rounds to a whole number, and leaves that number in the lowest bits.
    const ROUNDER: f64 = 1.5 * (1u64 << 52) as f64;
    let coefficients = const {
        let (mut inverses, mut k) = ([1.0; TERMS], 1);
        while k < TERMS {
            inverses[k] = inverses[k - 1] / k as f64;
            k += 1;
        }
        inverses
    };
    let shifted = x * LOG2_E + ROUNDER;
    let rest = x - (shifted - ROUNDER) * LN_2;
    let mut series = coefficients[TERMS - 1];
    for k in (0..TERMS - 1).rev() {
        series = series * rest + coefficients[k];
    }
    series * f64::from_bits(shifted.to_bits().wrapping_add(1023) << 52)
}
