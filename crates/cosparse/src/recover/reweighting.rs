//! Recovery under any noise model, by the methods for white noise.
//!
//! The model's Gaussian approximation at an estimate whitens the measurements. That gives the next
//! estimate, as in iteratively reweighted least squares.

use super::{Belief, Settings};
use crate::array::{frequency, quantile};
use crate::error::ensure;
use crate::linalg::vector::{cast, norm};
use crate::noise::{Likelihood, Noise, Observation, Outliers, learn_from_residual};
use crate::operator::{Dct, Diagonal, Product, weighted_rows};
use crate::{Operator, Recovery, Result, Scalar, Status, c64};

const MOST_ROUNDS: usize = 5;
/// It has settled once no deviation changes by this factor, and hardly a weight by this much.
const SETTLED: (f64, f64) = (1.3, 0.25);
/// A measurement that counts for less is an outlier; for less still, it is left out.
const OUTLYING_WEIGHT: f64 = 0.2;
const LEAST_WEIGHT: f64 = 0.01;
/// A residual below this share of the learned noise is that of a fit through the data, and has no kind.
const INTERPOLATING: f64 = 0.3;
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

/// A method for white noise.
#[derive(Clone, Copy)]
pub(super) struct Fitter<'a, T: Scalar> {
    pub fit: &'a Fit<T>,
    /// Whether the rows are measurements of a signal, whose noise may have a spectrum or grow with
    /// their size; or samples, which show only outliers.
    pub rows_have_order: bool,
}

type Fit<T> = dyn Fn(&dyn Operator<T>, &[T], &Settings<T>) -> Result<Recovery<T>>;

/// Solves under the noise that is given, and learns the rest of it.
pub(super) fn recover<T: Scalar>(
    a: &dyn Operator<T>,
    y: &[T],
    settings: &Settings<T>,
    fitter: Fitter<T>,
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
        return Ok(iterate(
            a,
            &measured,
            measured.clone(),
            (given, true),
            settings,
            fitter,
        )?
        .0);
    }
    let mut first = (fitter.fit)(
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
    let interpolates = first.residual_norm < INTERPOLATING * level * (y.len() as f64).sqrt();
    if settings.noise.is_none()
        && (interpolates || (fitter.rows_have_order && !is_redundant(a, &residuals)?))
    {
        return Ok(first);
    }
    let mostly_noise = (MOSTLY_NOISE.0 * level * (y.len() as f64).sqrt()..MOSTLY_NOISE.1 * norm(y))
        .contains(&first.residual_norm);
    let noise = learn_from_residual(
        &means,
        &residuals,
        (a.output_shape(), T::IS_COMPLEX),
        (mostly_noise && fitter.rows_have_order) || settings.noise.is_some(),
        &given,
    )?;
    if noise.is_gaussian() && noise.spectrum().is_none() {
        return Ok(first);
    }
    let (second, unexplained) = iterate(a, &measured, means, (noise, is_known), settings, fitter)?;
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
    fitter: Fitter<T>,
) -> Result<(Recovery<T>, f64)> {
    let mut whitening = Whitening::new(&noise, y, &means, f64::from(is_known));
    for round in 1.. {
        let (operator, data, level) = whitening.apply(a, &noise, &means)?;
        let mut found = (fitter.fit)(
            &*operator,
            &data,
            &Settings {
                noise_std: is_known.then_some(level),
                ..*settings
            },
        )?;
        means = predicted(a, &found.x)?;
        let unexplained = found.noise_std.unwrap_or(level);
        let next = Whitening::new(&noise, y, &means, unexplained / level);
        if round == MOST_ROUNDS || found.status == Status::Cancelled || next.is_near(&whitening) {
            noise.brightness = means.iter().map(|mean| mean.re / means.len() as f64).sum();
            if !is_known && level > 0.0 {
                noise = noise.scaled(unexplained / level);
            }
            if !is_known
                && noise.has("outliers")
                && !settings
                    .noise
                    .is_some_and(|given| given.channels()[0].has("outliers"))
            {
                let count = next
                    .weights
                    .iter()
                    .filter(|&&weight| weight < OUTLYING_WEIGHT)
                    .count();
                noise = noise.with(Outliers::new((count as f64 / y.len() as f64).min(0.5))?);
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
    weights: Vec<f64>,
    stds: Vec<f64>,
}

impl Whitening {
    /// The noise is at `least` so many times the model's.
    fn new(noise: &Likelihood, y: &[c64], means: &[c64], least: f64) -> Self {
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
        // A fit draws its residuals in, so they are never taken to be less than the noise that it found.
        let typical = (quantile(&mut Vec::from_iter(misses), 0.5) / 0.675).max(least * gain);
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
                if gaussian.weight >= LEAST_WEIGHT {
                    gaussian.weight
                } else {
                    0.0
                },
            )
        };
        let (data, mut weights): (_, Vec<f64>) =
            y.iter().zip(means).zip(&stds).map(approximate).unzip();
        if weights.iter().filter(|&&weight| weight > 0.0).count() < 2 {
            weights.fill(1.0);
        }
        Self {
            data,
            weights,
            stds,
        }
    }

    fn is_near(&self, other: &Self) -> bool {
        let moved =
            (self.weights.iter().zip(&other.weights)).filter(|(a, b)| (*a - *b).abs() > SETTLED.1);
        moved.count() <= self.weights.len() / 500
            && (self.stds.iter().zip(&other.stds)).all(|(a, b)| a.max(*b) < SETTLED.0 * a.min(*b))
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
            (
                Vec::from_iter(stds.iter().map(|std| T::of(level / std))),
                level,
            )
        };
        let (mut weights, level) = evening(&self.stds);
        let is_kept = Vec::from_iter(self.weights.iter().map(|&weight| weight > 0.0));
        // A filter would spread an outlier, so its mean stands in for it.
        let datum = |at: usize| {
            if is_kept[at] {
                self.data[at]
            } else {
                means[at]
            }
            .cast::<T>()
        };
        let Some(spectrum) = noise.spectrum() else {
            let mean = self.weights.iter().sum::<f64>()
                / is_kept.iter().filter(|&&kept| kept).count() as f64;
            (weights.iter_mut().zip(&self.weights))
                .for_each(|(factor, weight)| *factor *= T::of((weight / mean).sqrt()));
            let data = (0..a.rows())
                .filter(|&at| is_kept[at])
                .map(|at| datum(at) * weights[at]);
            return Ok((weighted_rows(a, &is_kept, &weights)?, data.collect(), level));
        };
        let long: Vec<usize> = shape.iter().copied().filter(|&side| side > 1).collect();
        let sides = [3, 2, 1].map(|back| long.len().checked_sub(back).map_or(1, |axis| long[axis]));
        let least = (spectrum.peak(0) / MOST_WHITENING).max(f64::MIN_POSITIVE);
        let std = |at| spectrum.deviation(0, frequency(sides, at)).max(least);
        let (filter, gain) = evening(&Vec::from_iter((0..a.rows()).map(std)));
        let cosines = Product::new(Dct::new(shape)?, Diagonal::new(shape, weights)?)?;
        let whitener: Box<dyn Operator<T>> =
            Box::new(Product::new(Diagonal::new(shape, filter)?, cosines)?);
        let data = whitener
            .image(&Vec::from_iter((0..a.rows()).map(datum)))?
            .into_owned();
        Ok((Box::new(Product::new(whitener, a)?), data, level * gain))
    }
}
