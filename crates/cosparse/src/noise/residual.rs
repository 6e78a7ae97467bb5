//! Learns the noise's kind from what a fit under white noise leaves of any measurements.

use super::channels::is_restricted;
use super::evidence::Evidence;
use super::{Correlated, Likelihood, Outliers, PoissonGaussian, root_mean_square, white};
use crate::array::{Image, point, quantile, size};
use crate::linalg::vector::norm;
use crate::operator::Dct;
use crate::{Operator, Result, Scalar, c64};

/// Fewer measurements say nothing of the noise's kind.
const FEWEST: usize = 24;
/// A residual is an outlier beyond so many deviations.
const OUTLYING: f64 = 5.0;
/// The logarithm of the odds by which a kind must beat white noise, and what each parameter costs.
const EVIDENCE: (f64, f64) = (10.0, 1.5);
/// The fewest coefficients behind an entry of a spectrum, and the most entries along an axis.
const ENTRIES: (usize, usize) = (16, 17);

/// The deviation of the white noise in an array, and whether most of the array lies on that floor.
pub fn white_std<T: Scalar>(image: &Image<T>) -> Result<(f64, bool)> {
    let layout = image.finite_layout()?;
    let group = layout.groups()[0];
    let evidence = Evidence::new(&group.view(image.samples), group.meaning(), false, None);
    let is_floor = white::floor(&evidence.patches, &evidence.patches.coefficients[0]).is_cluster;
    Ok((
        root_mean_square(evidence.levels.into_iter()) * group.meaning().noise_divisor(),
        is_floor,
    ))
}

/// `given`, with the terms that the residuals of these means call for, and white noise if it has no level.
///
/// Unless the residuals are `mostly_noise`, they show only outliers.
pub fn learn_from_residual(
    means: &[c64],
    residuals: &[c64],
    (shape, is_complex): (&[usize], bool),
    mostly_noise: bool,
    given: &Likelihood,
) -> Result<Likelihood> {
    let (mut noise, m) = (given.clone(), residuals.len());
    noise.unknown.clear();
    let unit = (norm(residuals) / (m as f64).sqrt()).max(f64::MIN_POSITIVE);
    let squares: Vec<f64> = residuals.iter().map(|r| (r / unit).norm_sqr()).collect();
    let may_learn = |name| {
        m >= FEWEST && (given.unknown.contains(&name) || !(is_restricted(given) || given.has(name)))
    };
    // A complex residual has two degrees of freedom.
    let (freedom, median) = if is_complex {
        (2.0, 0.693)
    } else {
        (1.0, 0.455)
    };
    let typical = quantile(&mut squares.clone(), 0.5) / median;
    let line = (may_learn("poisson_gaussian") && mostly_noise && !is_complex)
        .then(|| line(means, &squares, typical))
        .flatten();
    let variance = |at: usize| line.map_or(typical, |(slope, zero)| slope * (means[at].re - zero));
    let is_outlier = |&at: &usize| squares[at] * freedom > OUTLYING.powi(2) * variance(at);
    let outliers = (0..m).filter(is_outlier).count();
    if given.unknown.contains(&"outliers") || (outliers > 0 && may_learn("outliers")) {
        noise = noise.with(Outliers::new((outliers as f64 / m as f64).min(0.5))?);
    }
    if let Some((slope, zero)) = line {
        return Ok(noise.with(PoissonGaussian::new(unit * (unit * slope), 0.0, zero)?));
    }
    if !is_restricted(&noise) {
        noise = noise.with(white::White {
            std: unit * if outliers > 0 { typical.sqrt() } else { 1.0 },
        });
    }
    if may_learn("correlated")
        && mostly_noise
        && outliers == 0
        && let Some(spectrum) = spectrum(residuals, shape, unit, freedom)?
    {
        noise = noise.with(spectrum);
    }
    Ok(noise)
}

/// The slope of the variance against the mean, and the mean at which it vanishes, if it rises.
fn line(means: &[c64], squares: &[f64], typical: f64) -> Option<(f64, f64)> {
    let (low, high) = means
        .iter()
        .fold((f64::INFINITY, f64::NEG_INFINITY), |(low, high), mean| {
            (mean.re.min(low), mean.re.max(high))
        });
    // The best slope through a zero, with its cost. Outliers are capped, so as not to pass for a slope.
    let fit = |shape: &dyn Fn(f64) -> f64| {
        let ratios: Vec<f64> = means
            .iter()
            .zip(squares)
            .map(|(mean, square)| square / shape(mean.re))
            .collect();
        let cap = OUTLYING.powi(2) * quantile(&mut ratios.clone(), 0.5) / 0.455;
        let slope = ratios.iter().map(|ratio| ratio.min(cap)).sum::<f64>() / ratios.len() as f64;
        (
            means
                .iter()
                .map(|mean| (slope * shape(mean.re)).ln())
                .sum::<f64>()
                / 2.0,
            slope,
        )
    };
    (low < high && typical > 0.0).then_some(())?;
    let zeros = (0..8).map(|step| low - (high - low) / 2.5f64.powi(step));
    let fits = zeros.map(|zero| (fit(&|mean| mean - zero), zero));
    let ((cost, slope), zero) = fits.min_by(|a, b| a.0.0.total_cmp(&b.0.0))?;
    (cost + EVIDENCE.0 + EVIDENCE.1 < fit(&|_| 1.0).0).then_some((slope, zero))
}

/// The mean power of the cosine coefficients near each entry of a table, if that beats a flat one.
fn spectrum(
    residuals: &[c64],
    shape: &[usize],
    unit: f64,
    freedom: f64,
) -> Result<Option<Correlated>> {
    let long: Vec<usize> = shape.iter().copied().filter(|&side| side > 1).collect();
    if long.len() > 3 {
        return Ok(None);
    }
    let (mut sides, mut coefficients) = ([1; 3], residuals.to_vec());
    sides[3 - long.len()..].copy_from_slice(&long);
    Dct::<c64>::new(shape)?.apply(residuals, &mut coefficients)?;
    let fewest = (2.0 * ENTRIES.0 as f64).powf(1.0 / long.len() as f64);
    let table = sides.map(|side| {
        if side > 1 {
            ((side as f64 / fewest) as usize + 1).clamp(2, ENTRIES.1)
        } else {
            1
        }
    });
    let mut sums = vec![(0.0, 0.0); size(table)];
    for (at, coefficient) in coefficients.iter().enumerate() {
        let [z, y, x] = [0, 1, 2]
            .map(|axis| (2 * point(sides, at)[axis] * (table[axis] - 1) / sides[axis]).div_ceil(2));
        let sum = &mut sums[(z * table[1] + y) * table[2] + x];
        *sum = (sum.0 + (coefficient / unit).norm_sqr(), sum.1 + 1.0);
    }
    let powers: Vec<f64> = sums
        .iter()
        .map(|(sum, count)| {
            if *count > 0.0 {
                (sum / count).max(1e-6)
            } else {
                1.0
            }
        })
        .collect();
    let gain: f64 = sums
        .iter()
        .zip(&powers)
        .map(|((_, count), power)| -freedom / 2.0 * count * power.ln())
        .sum();
    // However sure, a ripple of a few percent is not worth another solve.
    let needed = (EVIDENCE.0 + EVIDENCE.1 * powers.len() as f64).max(0.05 * residuals.len() as f64);
    Ok((gain > needed).then(|| Correlated::of(powers, table, None)))
}
