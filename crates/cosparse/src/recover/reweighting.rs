//! Recovery under any noise model, by the methods for white noise.
//!
//! The model's Gaussian approximation at an estimate whitens the measurements. That gives the next
//! estimate, as in iteratively reweighted least squares.

use super::{Belief, Settings, under_white_noise};
use crate::array::{frequency, quantile};
use crate::error::ensure;
use crate::linalg::vector::{cast, norm};
use crate::noise::{Likelihood, Noise, Observation, learn_from_residual};
use crate::operator::{Dct, Diagonal, Mask, Product};
use crate::{Operator, Recovery, Result, Scalar, Status, c64};

const MOST_ROUNDS: usize = 5;
/// It has settled once no weight changes by this factor.
const SETTLED: f64 = 1.3;
/// A measurement that counts for less is left out.
const LEAST_WEIGHT: f64 = 0.2;
/// No frequency is raised by more than this factor above the noisiest.
const MOST_WHITENING: f64 = 1e3;
/// A residual below this share of the data is rounding, and has no kind.
const EXACT: f64 = 1e-5;
/// A residual is mostly noise if it holds this share of the learned noise, and under this of the data.
const MOSTLY_NOISE: (f64, f64) = (0.7, 0.5);
/// A measurement is local if it sees less than this share of the entries.
const LOCAL: f64 = 0.1;
/// A learned kind is kept if the noise that it leaves unexplained falls to this share.
const BETTER: f64 = 0.95;

/// Solves under the noise that is given, and learns the rest of it.
pub(super) fn recover<T: Scalar>(
    a: &dyn Operator<T>,
    y: &[T],
    settings: &Settings<T>,
) -> Result<Recovery<T>> {
    ensure!(
        settings.noise.is_none() || settings.noise_std.is_none(),
        "give noise or noise_std, not both"
    );
    let given = checked(a, settings.noise)?;
    let is_known = given.unknown().is_empty() && given.typical_std() > 0.0;
    let is_white = given.is_gaussian()
        && given.spectrum().is_none()
        && given.unknown().iter().all(|&name| name == "white");
    let noise_std = settings
        .noise_std
        .or((is_white && given.terms().count() > 0).then(|| given.typical_std()));
    let measured: Vec<c64> = cast(y);
    if is_known && !is_white && !given.has("outliers") {
        // The measurements are the first estimate of their means.
        return Ok(iterate(a, &measured, measured.clone(), (given, true), settings)?.0);
    }
    let mut first = under_white_noise(
        a,
        y,
        &Settings {
            noise_std,
            ..*settings
        },
    )?;
    let level = first.noise_std.unwrap_or(0.0);
    first.noise = Some(Likelihood::white(level.min(f64::MAX)).into());
    // What a denoiser leaves is the detail that it could not predict, and says little of the noise.
    let has_model =
        matches!(settings.prior, Belief::Image | Belief::Model(_)) && settings.noise.is_none();
    if noise_std.is_some()
        || (is_white && settings.noise.is_some())
        || has_model
        || first.status == Status::Cancelled
        || first.residual_norm <= EXACT * norm(y)
    {
        return Ok(first);
    }
    let means = predicted(a, &first.x)?;
    let residuals: Vec<c64> = measured
        .iter()
        .zip(&means)
        .map(|(y, mean)| y - mean)
        .collect();
    if settings.noise.is_none() && !is_redundant(a, &residuals)? {
        return Ok(first);
    }
    let mostly_noise = (MOSTLY_NOISE.0 * level * (y.len() as f64).sqrt()..MOSTLY_NOISE.1 * norm(y))
        .contains(&first.residual_norm);
    let noise = learn_from_residual(
        &means,
        &residuals,
        (a.output_shape(), T::IS_COMPLEX),
        mostly_noise || settings.noise.is_some(),
        &given,
    )?;
    if noise.is_gaussian() && noise.spectrum().is_none() {
        return Ok(first);
    }
    let (second, unexplained) = iterate(a, &measured, means, (noise, is_known), settings)?;
    let is_better = unexplained < BETTER * level && second.converged() >= first.converged();
    Ok(
        if is_better || settings.noise.is_some() || second.status == Status::Cancelled {
            second
        } else {
            first
        },
    )
}

fn checked<T: Scalar>(a: &dyn Operator<T>, noise: Option<&Noise>) -> Result<Likelihood> {
    let Some(noise) = noise else {
        return Ok(Likelihood::default());
    };
    let (own, axes) = (
        &noise.channels()[0],
        a.output_shape().iter().filter(|&&side| side > 1).count(),
    );
    ensure!(
        noise.channels().len() == 1
            && own
                .spectrum()
                .is_none_or(|spectrum| spectrum.mixing().is_none()),
        "measurements have no channels, but the noise has: give its spectrum an axis for each of theirs"
    );
    ensure!(
        own.spectrum()
            .is_none_or(|spectrum| spectrum.is_white() || spectrum.rank() == axes),
        "the noise's spectrum needs an axis for each of the measurements' {:?}",
        a.output_shape()
    );
    own.ensure_suits(T::IS_COMPLEX).map(|()| own.clone())
}

/// Whether other measurements can vouch for the one that misses most. If it alone sees a few
/// entries, what looks like noise in it may as well be signal.
fn is_redundant<T: Scalar>(a: &dyn Operator<T>, residuals: &[c64]) -> Result<bool> {
    let worst =
        (0..a.rows()).max_by(|&i, &j| residuals[i].norm_sqr().total_cmp(&residuals[j].norm_sqr()));
    let impulse = Vec::from_iter((0..a.rows()).map(|i| T::of(f64::from(Some(i) == worst))));
    let row: Vec<c64> = cast(&a.adjoint_image(&impulse)?);
    let size = norm(&row);
    let entries = row
        .iter()
        .map(|entry| (entry / size).norm_sqr().powi(2))
        .sum::<f64>()
        .recip();
    Ok(a.rows() >= 2 * a.cols() || entries > LOCAL * a.cols() as f64)
}

fn predicted<T: Scalar>(a: &dyn Operator<T>, x: &[T]) -> Result<Vec<c64>> {
    Ok(cast(&a.image(x)?))
}

/// The last estimate, and the noise's level in the whitened measurements, whose volume is the data's.
fn iterate<T: Scalar>(
    a: &dyn Operator<T>,
    y: &[c64],
    mut means: Vec<c64>,
    (mut noise, is_known): (Likelihood, bool),
    settings: &Settings<T>,
) -> Result<(Recovery<T>, f64)> {
    let mut whitening = Whitening::new(&noise, y, &means, is_known);
    for round in 1.. {
        let (operator, data, level) = whitening.apply(a, &noise, &means)?;
        let mut found = under_white_noise(
            &operator,
            &data,
            &Settings {
                noise_std: is_known.then_some(level),
                ..*settings
            },
        )?;
        means = predicted(a, &found.x)?;
        let (unexplained, next) = (
            found.noise_std.unwrap_or(level),
            Whitening::new(&noise, y, &means, is_known),
        );
        if round == MOST_ROUNDS || found.status == Status::Cancelled || next.is_near(&whitening) {
            noise.brightness = means.iter().map(|mean| mean.re / means.len() as f64).sum();
            if !is_known && level > 0.0 {
                noise = noise.scaled(unexplained / level);
            }
            found.residual_norm = norm(&Vec::from_iter(
                y.iter().zip(&means).map(|(y, mean)| y - mean),
            ));
            (found.noise_std, found.noise) = (Some(noise.typical_std()), Some(noise.into()));
            return Ok((found, unexplained));
        }
        whitening = next;
    }
    unreachable!("the last round returns")
}

/// The whitened operator and data, and the level of their noise.
type Whitened<'a, T> = (Box<dyn Operator<T> + 'a>, Vec<T>, f64);

/// A Gaussian approximation for each measurement.
struct Whitening {
    data: Vec<c64>,
    is_kept: Vec<bool>,
    stds: Vec<f64>,
}

impl Whitening {
    fn new(noise: &Likelihood, y: &[c64], means: &[c64], is_known: bool) -> Self {
        let stds: Vec<f64> = means
            .iter()
            .map(|mean| noise.level(mean.re).max(f64::MIN_POSITIVE))
            .collect();
        let gain = noise.spectrum().map_or(1.0, |spectrum| spectrum.gain());
        let misses = y
            .iter()
            .zip(means)
            .zip(&stds)
            .map(|((y, mean), std)| (y - mean).norm() / std);
        let typical = (quantile(&mut Vec::from_iter(misses), 0.5) / 0.675).max(if is_known {
            gain
        } else {
            0.0
        });
        let approximate = |((&y, &mean), &std): ((&c64, &c64), &f64)| {
            // Of a complex measurement, only the size of its miss counts.
            let measured = if y.im == 0.0 && mean.im == 0.0 {
                y.re
            } else {
                mean.re + (y - mean).norm()
            };
            let gaussian = noise.approximate(&Observation {
                measured,
                mean: mean.re,
                std: std * gain,
                misfit: std * typical,
            });
            (
                y + (gaussian.datum - measured),
                gaussian.weight >= LEAST_WEIGHT,
            )
        };
        let (data, mut is_kept): (_, Vec<bool>) =
            y.iter().zip(means).zip(&stds).map(approximate).unzip();
        if !is_kept.contains(&true) {
            is_kept.fill(true);
        }
        Self {
            data,
            is_kept,
            stds,
        }
    }

    fn is_near(&self, other: &Self) -> bool {
        self.is_kept == other.is_kept
            && (self.stds.iter().zip(&other.stds)).all(|(a, b)| a.max(*b) < SETTLED * a.min(*b))
    }

    fn apply<'a, T: Scalar>(
        &self,
        a: &'a dyn Operator<T>,
        noise: &Likelihood,
        means: &[c64],
    ) -> Result<Whitened<'a, T>> {
        let shape = a.output_shape();
        // Factors whose product is 1 leave the levels of different models comparable.
        let evening = |stds: &[f64]| {
            let level = (stds.iter().map(|std| std.ln()).sum::<f64>() / stds.len() as f64).exp();
            Diagonal::new(shape, stds.iter().map(|std| T::of(level / std)).collect())
                .map(|factors| (factors, level))
        };
        let (weights, level) = evening(&self.stds)?;
        let (whitener, level): (Box<dyn Operator<T>>, _) = match noise.spectrum() {
            None => (
                Box::new(Product::new(Mask::new(shape, &self.is_kept)?, weights)?),
                level,
            ),
            Some(spectrum) => {
                let long: Vec<usize> = shape.iter().copied().filter(|&side| side > 1).collect();
                let sides =
                    [3, 2, 1].map(|back| long.len().checked_sub(back).map_or(1, |axis| long[axis]));
                let least = (spectrum.peak(0) / MOST_WHITENING).max(f64::MIN_POSITIVE);
                let std = |at| spectrum.deviation(0, frequency(sides, at)).max(least);
                let (filter, gain) = evening(&Vec::from_iter((0..a.rows()).map(std)))?;
                (
                    Box::new(Product::new(
                        filter,
                        Product::new(Dct::new(shape)?, weights)?,
                    )?),
                    level * gain,
                )
            }
        };
        // A filter would spread an outlier, so its mean stands in for it.
        let datum = |at: usize| {
            if self.is_kept[at] {
                self.data[at]
            } else {
                means[at]
            }
            .cast()
        };
        let data = whitener
            .image(&Vec::from_iter((0..a.rows()).map(datum)))?
            .into_owned();
        Ok((Box::new(Product::new(whitener, a)?), data, level))
    }
}
