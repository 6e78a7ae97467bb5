//! Several signals that share a support.

use super::{Settings, under_white_noise};
use crate::linalg::vector::{distance, norm, scale};
use crate::noise::Likelihood;
use crate::operator::Repeated;
use crate::{Operator, Recovery, Result, Scalar, Status};

/// Signals whose residuals differ by more than this factor are in units of their own.
const UNLIKE: f64 = 3.0;
const MOST_RESCALINGS: usize = 3;

/// `y` holds the signals' measurements, one after the other.
pub fn recover<T: Scalar>(
    a: &dyn Operator<T>,
    y: &[T],
    settings: &Settings<T>,
) -> Result<Recovery<T>> {
    let (whole, m, n) = (Repeated::new(a, y), a.rows(), a.cols());
    if settings.noise.is_some() {
        // Each measurement gets a weight of its own, so the signals no longer share a matrix.
        let columns = settings.basis.map_or(n, Operator::rows);
        let labels = settings
            .groups
            .map_or_else(|| (0..columns as i64).collect(), <[i64]>::to_vec);
        let basis = settings
            .basis
            .map(|basis| Repeated::times(basis, y.len() / m));
        let settings = Settings {
            basis: basis.as_ref().map(|basis| basis as &dyn Operator<T>),
            groups: Some(&labels.repeat(y.len() / m)),
            joint: false,
            ..*settings
        };
        return super::under_any_noise(&whole, y, &settings);
    }
    let mut found = under_white_noise(a, y, settings)?;
    let misfits = |x: &[T]| -> Result<Vec<f64>> {
        let fit = <dyn Operator<T>>::image(&whole, x)?;
        Ok(y.chunks(m)
            .zip(fit.chunks(m))
            .map(|(y, fit)| distance(y, fit))
            .collect())
    };
    let mut units = vec![1.0; y.len() / m];
    for round in 0..MOST_RESCALINGS {
        let left = misfits(&found.x)?;
        let is_exact = (left.iter().zip(y.chunks(m)))
            .all(|(&misfit, y)| misfit <= 1e3 * T::PRECISION * norm(y));
        let relative = Vec::from_iter(left.iter().zip(&units).map(|(left, unit)| left / unit));
        let least = |values: &[f64]| {
            (values.iter().filter(|&&value| value > 0.0)).fold(f64::MAX, |a, &b| a.min(b))
        };
        let is_open =
            settings.noise_std.is_none() && !is_exact && found.status != Status::Cancelled;
        if !is_open
            || relative
                .iter()
                .all(|&misfit| misfit <= UNLIKE * least(&relative))
        {
            break;
        }
        // The first fit serves the loudest signals alone, so its residuals are no guide.
        let left = if round == 0 {
            y.chunks(m).map(norm).collect()
        } else {
            left
        };
        let mut even = y.to_vec();
        for ((y, unit), misfit) in even.chunks_mut(m).zip(&mut units).zip(&left) {
            *unit = (misfit / least(&left)).max(1.0);
            scale(y, 1.0 / *unit);
        }
        found = under_white_noise(a, &even, settings)?;
        found
            .x
            .chunks_mut(n)
            .zip(&units)
            .for_each(|(x, &unit)| scale(x, unit));
        if let Some(std) = &mut found.std {
            std.chunks_mut(n)
                .zip(&units)
                .for_each(|(std, &unit)| scale(std, unit));
            found.objective = norm(std).powi(2);
        }
        found.noise_std = found
            .noise_std
            .map(|std| std * norm(&units) / (units.len() as f64).sqrt());
        found.residual_norm = norm(&misfits(&found.x)?);
    }
    found.noise = found
        .noise_std
        .map(|std| Likelihood::white(std.min(f64::MAX)).into());
    Ok(found)
}
