//! The site of one label or one count: the Gaussian in `z = a x` that stands for its likelihood.
//!
//! It matches the mean and variance of the likelihood times the sample's cavity (Minka, 2001). These
//! come from the trapezoidal rule, on nodes that crowd around the mode.

use crate::linalg::vectorized;
use crate::noise::Loss;
use crate::prior::{exp, ln};

const NODES: usize = 32;
/// The nodes span so many of the cavity's deviations, but no more of the mode's own than this.
const SPAN: (f64, f64) = (6.0, 40.0);
/// A site has at least this precision for each unit of its slope. A grossly wrong label would else
/// become a datum at infinity.
const LEAST_CURVATURE: f64 = 0.02;

/// `exp(shift z - precision z² / 2)`.
#[derive(Clone, Copy, Default)]
pub struct Site {
    pub precision: f64,
    pub shift: f64,
}

/// The expected `y` at `z`, its derivative, and the logarithm of the likelihood's normaliser.
#[inline(always)]
pub fn response(loss: Loss, z: f64) -> [f64; 3] {
    let is_count = loss == Loss::Poisson;
    let power = exp::<12>((if is_count { z } else { -z.abs() }).clamp(-300.0, 300.0));
    let rare = power / (1.0 + power);
    match is_count {
        true => [power; 3],
        false => [
            if z > 0.0 { 1.0 - rare } else { rare },
            rare * (1.0 - rare),
            z.max(0.0) + ln(1.0 + power),
        ],
    }
}

/// The site of `y`, counted `weight` times, whose cavity has this mean and variance.
pub fn site(loss: Loss, y: f64, weight: f64, (mean, variance): (f64, f64)) -> Site {
    let mut mode = if loss == Loss::Poisson {
        mean.min(y.max(1.0).ln() + 2.0)
    } else {
        mean.clamp(-30.0, 30.0)
    };
    let (mut curvature, mut longest, mut last) = (1.0 / variance, 4.0, 0.0);
    for _ in 0..60 {
        let [expected, slope, _] = response(loss, mode);
        curvature = weight * slope + 1.0 / variance;
        let step = (weight * (y - expected) - (mode - mean) / variance) / curvature;
        // Newton's steps would swing across the logistic's knee for ever.
        longest *= if step * last < 0.0 { 0.5 } else { 1.2 };
        last = step.clamp(-longest, longest);
        mode += last;
        if step * step * curvature < 1e-4 {
            break;
        }
    }
    let deviation = curvature.powf(-0.5);
    let end = (SPAN.0 * variance.sqrt() / deviation).min(SPAN.1).asinh();
    let [total, offset, square, slope, bend] = vectorized(
        #[inline(always)]
        move || {
            let (mut terms, floor) = ([[0.0; NODES]; 5], response(loss, mode)[2]);
            #[expect(clippy::needless_range_loop, reason = "`k` indexes five rows at once")]
            for k in 0..NODES {
                let rise = exp::<10>(end * (2.0 * k as f64 / (NODES - 1) as f64 - 1.0));
                let offset = 0.5 * deviation * (rise - 1.0 / rise);
                let [expected, bend, normaliser] = response(loss, mode + offset);
                let log = weight * (y * offset - (normaliser - floor))
                    - offset * (mode - mean + 0.5 * offset) / variance;
                let mass = (rise + 1.0 / rise) * exp::<10>(log.clamp(-700.0, 300.0));
                let slope = weight * (y - expected);
                (terms[0][k], terms[1][k], terms[2][k]) =
                    (mass, mass * offset, mass * offset * offset);
                (terms[3][k], terms[4][k]) =
                    (mass * slope, mass * weight * bend - mass * slope * slope);
            }
            terms.map(|terms| terms.iter().sum::<f64>())
        },
    );
    let (centre, spread) = (
        mode + offset / total,
        square / total - (offset / total).powi(2),
    );
    // A weak site is a small difference of moments, but Stein's identities give it directly.
    let (slope, precision) = if spread > 0.8 * variance {
        let narrowing = bend / total + (slope / total).powi(2);
        (
            slope / total,
            narrowing / (1.0 - (variance * narrowing).min(0.5)),
        )
    } else {
        ((centre - mean) / variance, 1.0 / spread - 1.0 / variance)
    };
    let precision = precision
        .max(LEAST_CURVATURE * slope.abs())
        .max(1e-8 * weight);
    Site {
        precision,
        shift: slope + precision * centre,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_site_gives_the_moments_of_a_direct_sum() {
        let cases = [
            (Loss::Logistic, 1.0, 0.3, 0.5),
            (Loss::Logistic, 0.0, 2.0, 40.0),
            (Loss::Poisson, 0.0, 1.0, 2.0),
            (Loss::Poisson, 900.0, 3.0, 9.0),
        ];
        for (loss, y, mean, variance) in cases {
            let nodes = Vec::from_iter((-60_000..60_000).map(|k| 1e-3 * f64::from(k)));
            let log = |z: f64| {
                let normaliser = if loss == Loss::Poisson {
                    z.exp()
                } else {
                    z.exp().ln_1p()
                };
                y * z - normaliser - 0.5 * (z - mean) * (z - mean) / variance
            };
            let peak = nodes.iter().map(|&z| log(z)).fold(f64::MIN, f64::max);
            let moment = |power: i32| {
                nodes
                    .iter()
                    .map(|&z| z.powi(power) * (log(z) - peak).exp())
                    .sum::<f64>()
            };
            let centre = moment(1) / moment(0);
            let spread = moment(2) / moment(0) - centre * centre;

            let found = site(loss, y, 1.0, (mean, variance));
            let precision = found.precision + 1.0 / variance;
            assert!((precision * spread - 1.0).abs() < 0.02);
            assert!(
                ((found.shift + mean / variance) / precision - centre).abs() < 0.02 * spread.sqrt()
            );
        }
    }
}
