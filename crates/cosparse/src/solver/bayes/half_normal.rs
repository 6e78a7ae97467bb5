//! One entry's posterior, when its prior is a mixture of the positive halves of centred Gaussians.
//!
//! Under each component the posterior is a Gaussian that is cut off at zero.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_PI};

use statrs::function::erf::erfc;

use super::mixture::{Cavity, Moments};

/// Beyond so many deviations above zero the cut changes nothing; as far below, series take over.
const FAR: f64 = 7.0;

/// A component's posterior before the cut: its deviation, and its mean in units of that.
fn uncut(cavity: Cavity, variance: f64) -> (f64, f64) {
    let gain = variance / (variance + cavity.variance);
    let size = (gain * cavity.square / cavity.variance).sqrt();
    (
        (gain * cavity.variance).sqrt(),
        if cavity.is_negative { -size } else { size },
    )
}

/// The density at the cut over the mass that is left, and the mean and variance that are left, for a
/// unit Gaussian about `centre`.
fn cut(centre: f64) -> [f64; 3] {
    if centre > FAR {
        return [0.0, centre, 1.0];
    }
    if centre < -FAR {
        let small = centre.powi(-2);
        let mean = (1.0 - small * (2.0 - small * (10.0 - 74.0 * small))) / -centre;
        return [
            mean - centre,
            mean,
            small * (1.0 - small * (6.0 - small * (50.0 - 518.0 * small))),
        ];
    }
    let ratio = FRAC_2_PI.sqrt() * (-0.5 * centre * centre).exp() / erfc(-FRAC_1_SQRT_2 * centre);
    [ratio, centre + ratio, 1.0 - ratio * (centre + ratio)]
}

/// The logarithm of twice the mass above zero, of a unit Gaussian about `centre`.
pub fn log_doubled_mass(centre: f64) -> f64 {
    erfc(-FRAC_1_SQRT_2 * centre).max(1e-100).ln()
}

/// Turns a cavity's likelihoods under whole Gaussians into those under their halves, up to a factor.
pub fn halve(cavity: Cavity, variances: &[f64], row: &mut [f64]) {
    for (likelihood, &variance) in row.iter_mut().zip(variances) {
        let centre = uncut(cavity, variance).1;
        if cavity.is_negative {
            // Every component shares the factor `exp(-r² / 2c)`, which could underflow.
            *likelihood = (cavity.variance / (cavity.variance + variance)).sqrt() / cut(centre)[0];
        } else {
            *likelihood *= if centre > FAR {
                2.0
            } else {
                erfc(-FRAC_1_SQRT_2 * centre)
            };
        }
    }
}

/// The posterior of one cavity, from its row of likelihoods.
pub fn moments(cavity: Cavity, variances: &[f64], weights: &[f64], row: &[f64]) -> Moments {
    let (mut total, mut mean, mut variance) = (0.0, 0.0, 0.0);
    for ((&component, weight), likelihood) in variances.iter().zip(weights).zip(row) {
        let (deviation, centre) = uncut(cavity, component);
        let [_, own_mean, own_variance] = cut(centre);
        total += weight * likelihood;
        let (share, apart) = (weight * likelihood / total, deviation * own_mean - mean);
        mean += share * apart;
        variance = (1.0 - share) * (variance + share * apart * apart)
            + share * deviation * deviation * own_variance;
    }
    // A clear reading's mean is a multiple of it, which interpolates far better.
    match !cavity.is_negative && cavity.square > cavity.variance {
        true => Moments {
            gain: mean / cavity.square.sqrt(),
            offset: 0.0,
            variance,
        },
        false => Moments {
            gain: 0.0,
            offset: mean,
            variance,
        },
    }
}
