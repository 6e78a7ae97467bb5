//! Tells a picture's noise from texture that is as even, and has the same spectrum.
//!
//! Noise rises as it falls, and knows nothing of the scene. Texture is made of grains, blades and
//! their shadows, so it is lopsided or heavy-tailed; and it is more or less of the same light, so it
//! keeps its hue.

use super::evidence::Evidence;
use super::octave::{Octave, band, ramp};
use super::patches::Patches;
use super::{Likelihood, root_mean_square};
use crate::array::{Meaning, rank, size};
use crate::linalg::vector::{add_scaled, dot, norm, scale};

/// The skewness, beyond chance, at which texture is suspected and at which it is sure. A camera's
/// tone curve leaves its noise about the first.
const SKEWNESS: (f64, f64) = (0.04, 0.08);
/// The same for the excess kurtosis. A camera's own smoothing leaves its noise up to the first.
const KURTOSIS: (f64, f64) = (0.28, 0.4);
/// The same for the correlation of colour with what shading would make of it.
const SHADING: (f64, f64) = (0.1, 0.22);
/// And for the share of the brightness's power that is shading: under grey noise, faint shading is
/// all that the colours hold.
const SHADED: (f64, f64) = (0.1, 0.3);
/// In fewer patches than this, chance alone would reach those.
const FEWEST: usize = 48;
/// Chance explains this many standard errors.
const CHANCE: f64 = 2.0;
/// Along each axis, half-overlapping patches raise the variance of a mean by this factor.
const OVERLAP: f64 = 1.5;
/// Patches are in units of the contrast, where a norm below this is none.
const TINY: f64 = 1e-30;

/// For each source, from 0 to 1, how far its quiet patches look like noise. Each has two `octaves`,
/// and the second is that of the `coarser` patches.
pub(super) fn beliefs(
    evidence: &Evidence,
    noise: &Likelihood,
    octaves: &[Vec<Octave>],
    coarser: &Patches,
) -> Vec<f64> {
    let by_moments = |source: usize| {
        let (patches, quiet) = (&evidence.patches, &octaves[source][0].quiet);
        let coefficients = patches.mixed(evidence.mixing.unmixing(source));
        let [skewness, kurtosis] = moments(patches, &coefficients, quiet);
        (1.0 - ramp(skewness - own_skewness(noise, patches, quiet), SKEWNESS))
            * (1.0 - ramp(kurtosis, KURTOSIS))
    };
    if evidence.meaning != Meaning::Colour {
        return (0..octaves.len()).map(by_moments).collect();
    }
    // Fine floors in both opponent colours are noise, whatever shows through it in the brightness.
    let by_colour = octaves[1][0].trust.min(octaves[2][0].trust);
    // Cameras and JPEG leave little colour in the finest octave.
    let shading = shading(evidence, coarser, &octaves[0][1].quiet);
    vec![by_moments(0).max(by_colour) * (1.0 - shading); octaves.len()]
}

/// The size of the skewness, and the excess kurtosis, that chance does not explain.
fn moments(patches: &Patches, coefficients: &[f32], quiet: &[usize]) -> [f64; 2] {
    let len = size(patches.side);
    let used = Vec::from_iter((0..len).filter(|&k| matches!(band(patches.side, k), Some(0 | 1))));
    let samples = whitened(patches, coefficients, quiet, &used);
    let (count, overlap) = (quiet.len() as f64, OVERLAP.powi(rank(patches.side) as i32));
    let moment = |order: i32| {
        let own = |patch: &[f64]| patch.iter().map(|x| x.powi(order)).sum::<f64>() / len as f64;
        let each = Vec::from_iter(samples.chunks_exact(len).map(own));
        let mean = each.iter().sum::<f64>() / count;
        let variance = (dot(&each, &each) / count - mean * mean).max(0.0);
        mean.abs() - CHANCE * (overlap * variance / count).sqrt()
    };
    // Gaussian patches of one norm are even on a sphere.
    let sphere = 3.0 * used.len() as f64 / (used.len() + 2) as f64;
    [moment(3), moment(4) - sphere]
}

/// The quiet patches, made of the `used` coefficients alone, with variance 1 at each place.
///
/// Each coefficient and each patch counts alike, so that a few edges decide nothing.
fn whitened(patches: &Patches, coefficients: &[f32], quiet: &[usize], used: &[usize]) -> Vec<f64> {
    let (len, rows) = (size(patches.side), patches.rows());
    let mut samples = vec![0.0; quiet.len() * len];
    for &k in used {
        let mut weights = Vec::from_iter(
            quiet
                .iter()
                .map(|index| coefficients[index * len + k].into()),
        );
        normalise(&mut weights);
        (samples.chunks_exact_mut(len).zip(weights))
            .for_each(|(patch, weight)| add_scaled(patch, weight, &rows[k * len..][..len]));
    }
    samples.chunks_exact_mut(len).for_each(|patch| {
        normalise(patch);
    });
    for place in 0..len {
        let spread = root_mean_square(samples[place..].iter().step_by(len).copied()).max(TINY);
        samples[place..]
            .iter_mut()
            .step_by(len)
            .for_each(|x| *x /= spread);
    }
    samples
}

/// Scales values to a norm of 1, unless all are zero, and returns the factor.
fn normalise(values: &mut [f64]) -> f64 {
    let factor = 1.0 / norm(values).max(TINY);
    scale(values, factor);
    factor
}

/// The skewness that noise itself has in the quiet patches. That of photons is the share by which one
/// deviation raises their variance, and clipping adds about the share of the samples that it took.
fn own_skewness(noise: &Likelihood, patches: &Patches, quiet: &[usize]) -> f64 {
    let count = (quiet.len() * patches.means.len()) as f64;
    let mean = (patches.means.iter())
        .flat_map(|means| quiet.iter().map(|&index| means[index] / count))
        .sum();
    let level = noise.level(mean).max(f64::MIN_POSITIVE);
    let clipped: usize = quiet.iter().map(|&index| patches.clipped[index]).sum();
    ((noise.level(mean + level) / level).powi(2) - 1.0).max(0.0)
        + clipped as f64 / (count * size(patches.side) as f64)
}

/// From 0 to 1, how surely the colour in the middle band is the brightness times each patch's own hue.
fn shading(evidence: &Evidence, patches: &Patches, quiet: &[usize]) -> f64 {
    let (len, fewest) = (size(patches.side), FEWEST.min(quiet.len()));
    // The scene itself keeps its hue, so only the quietest patches, which show the floor, can tell.
    let quiet = &quiet[..(quiet.len() / 3).max(fewest)];
    let middle = Vec::from_iter((0..len).filter(|&k| band(patches.side, k) == Some(0)));
    let sources = [0, 1, 2].map(|source| patches.mixed(evidence.mixing.unmixing(source)));
    let means = [0, 1, 2].map(|source| evidence.mixing.source(source, &patches.means));
    let black = evidence.bounds.0 * evidence.mixing.unmixing(0).iter().sum::<f64>();
    let (mut shaded, mut seen) = (Vec::new(), Vec::new());
    for &index in quiet {
        let of = |source: usize| {
            Vec::from_iter(
                middle
                    .iter()
                    .map(|k| f64::from(sources[source][index * len + k])),
            )
        };
        let (mut brightness, light) = (of(0), means[0][index] - black);
        let weight = normalise(&mut brightness);
        for source in [1, 2] {
            let hue = if light > 0.0 {
                means[source][index] / light
            } else {
                0.0
            };
            shaded.extend(brightness.iter().map(|c| c * hue));
            seen.extend(of(source).iter().map(|c| c * weight));
        }
    }
    // Photon noise keeps the hue too, as it is greatest in the brightest colour. But noise that is
    // independent across the colours has more power in hue than in brightness, so only the rest counts.
    let rest = (1.0 - dot(&seen, &seen) / quiet.len() as f64).max(0.0);
    let [shaded_norm, seen_norm] = [&shaded, &seen].map(|values| norm(values).max(TINY));
    let along = dot(&shaded, &seen) / shaded_norm;
    ramp(rest * along / seen_norm, SHADING) * ramp(along / shaded_norm, SHADED)
}
