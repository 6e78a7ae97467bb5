//! Activity classes: splits the bands of a multiscale basis by the energy around each coefficient.
//!
//! Large coefficients of real signals cluster at edges. A first estimate shows where, and separate
//! priors for calm and busy places then resolve more than one prior for the band can.

use super::band_sizes;
use crate::Scalar;

/// Smaller bands stay whole.
const LEAST_SIZE: usize = 500;
/// The shares of a band that are calmer than its second and its third class.
const SHARES: [f64; 2] = [0.55, 0.85];

/// Finer bands for an array of coefficients with this shape, if any band is large enough; and the
/// band that each is part of.
pub fn refine<T: Scalar>(
    bands: &[u32],
    estimate: &[T],
    shape: &[usize],
) -> Option<(Vec<u32>, Vec<u32>)> {
    let sizes = band_sizes(bands);
    if sizes.len() == 1 || sizes.iter().all(|&size| size < LEAST_SIZE as f64) {
        return None;
    }
    let activity = surroundings(estimate, shape);
    let mut members = vec![Vec::new(); sizes.len()];
    (bands.iter().zip(&activity)).for_each(|(&band, &value)| members[band as usize].push(value));
    let (mut classes, mut parents) = (Vec::new(), Vec::new());
    for (band, mut values) in (0..).zip(members) {
        let size = values.len();
        let shares = if size < LEAST_SIZE {
            &[]
        } else {
            SHARES.as_slice()
        };
        let mut limit = |share: f64| {
            *values
                .select_nth_unstable_by((share * size as f64) as usize, f32::total_cmp)
                .1
        };
        let limits: Vec<f32> = shares.iter().map(|&share| limit(share)).collect();
        classes.push((parents.len() as u32, limits));
        parents.extend(vec![band; shares.len() + 1]);
    }
    let class = |(&band, value): (&u32, f32)| {
        let (first, limits) = &classes[band as usize];
        first + limits.iter().filter(|&&limit| value > limit).count() as u32
    };
    Some((bands.iter().zip(activity).map(class).collect(), parents))
}

/// The energy around each entry, weighted by 1, 2, 1 along every axis, and without its own.
fn surroundings<T: Scalar>(values: &[T], shape: &[usize]) -> Vec<f32> {
    let squares: Vec<f64> = values.iter().map(|x| x.modulus_sq().real_f64()).collect();
    let (mut sums, mut stride) = (squares.clone(), 1);
    for &length in shape.iter().rev() {
        let smooth = |j: usize| {
            let place = j / stride % length;
            let before = if place > 0 { sums[j - stride] } else { 0.0 };
            let after = if place + 1 < length {
                sums[j + stride]
            } else {
                0.0
            };
            sums[j] + 0.5 * (before + after)
        };
        sums = (0..sums.len()).map(smooth).collect();
        stride *= length;
    }
    sums.iter()
        .zip(squares)
        .map(|(sum, own)| (sum - own) as f32)
        .collect()
}
