//! Where propagation starts.

use super::task::Task;
use crate::decode::{Options, basis_pursuit};
use crate::linalg::random::{gaussian, generator};
use crate::linalg::vector::norm;
use crate::operator::{Repeated, Scaled};
use crate::solver::bayes::{Beliefs, Start, band_sizes, band_sums, phases};
use crate::{Operator, Result, Scalar};

/// Below this dispersion of the squared singular values, noise is approached from above.
const FLAT: f64 = 0.36;
/// The noise that they show is their estimate of it, less so many of its standard errors.
const DEVIATIONS: f64 = 2.0;
/// With more rows, propagation finds every sparse fit that basis pursuit does.
const MOST_PURSUED: usize = 100;
/// How much stronger than it looks the coarsest band is first taken to be.
const COARSE_ODDS: f64 = 16.0;

/// Sites as wide as `Aᴴ y` suggests for each band. Where the singular values are too alike to tell
/// noise from signal well, also the least variance of noise that they do show.
pub fn first<T: Scalar>(task: &Task<T>, a: &dyn Operator<T>) -> Result<(Start, Option<f64>)> {
    let a: &dyn Operator<T> = &Scaled::new(T::of(1.0 / task.units.gain), Repeated::new(a, task.y))?;
    let (m, n, bands) = (a.rows(), a.cols(), task.bands);
    let (mut powers, mut generator) = (vec![1.0; band_sizes(bands).len()], generator(1));
    let mut least_noise = None;
    if powers.len() > 1 {
        // Real signals hold most of their energy in a band or two, far above their noise.
        let energies = |measured: &[T]| -> Result<Vec<f64>> {
            let back = a.adjoint_image(measured)?;
            Ok(band_sums(bands, powers.len(), |j| {
                back[j].modulus_sq().real_f64()
            }))
        };
        let seen = energies(&task.units.measurements(task.y))?;
        let unit = energies(&a.image(&phases(&mut generator, n))?)?;
        let ratio = |(seen, unit): (&f64, &f64)| (seen / (unit + 1e-30)).clamp(1e-8, n as f64);
        powers = seen.iter().zip(&unit).map(ratio).collect();
        // So where the data cannot tell the coarsest band from another, it is the coarsest.
        powers[0] *= COARSE_ODDS;
    } else if m <= n && task.noise.is_learned() {
        // The means of the squared singular values, and of their squares.
        let (count, mut first, mut second) = (
            if task.a.has_orthonormal_rows() {
                1
            } else {
                3 + 500 / m.max(16)
            },
            0.0,
            0.0,
        );
        for _ in 0..count {
            let back = a.adjoint_image(&phases(&mut generator, m))?.into_owned();
            first += norm(&back).powi(2) / (count * m) as f64;
            second += norm(&a.image(&back)?).powi(2) / (count * m) as f64;
        }
        let dispersion = (second / (first * first) - 1.0).max(1e-6);
        if dispersion < FLAT {
            // Signal lies more along the strong directions, and noise does not (Dicker, 2014).
            let lean = norm(&a.adjoint_image(&task.units.measurements(task.y))?).powi(2)
                / (n as f64 * first)
                - 1.0;
            let share =
                1.0 - lean / dispersion - DEVIATIONS * (2.0 / (m as f64 * dispersion)).sqrt();
            least_noise = Some(share.clamp(0.0, 1.0) * n as f64 / m as f64);
        }
    }
    let mut start = Start {
        variances: bands.iter().map(|&band| powers[band as usize]).collect(),
        beliefs: Beliefs::new(task.given.clone(), task.nonnegative, &powers, [m.min(n), n]),
        noise: if least_noise.is_some() {
            task.noise.annealed()
        } else {
            task.noise
        },
    };
    start.beliefs.sharing = task.sharing.cloned();
    Ok((
        start,
        least_noise.filter(|_| task.given.is_none() && !task.expects_noise),
    ))
}

/// A start at basis pursuit's answer, if that is too sparse to be a coincidence.
pub fn at_sparse_fit<T: Scalar>(task: &Task<T>, start: &Start) -> Result<Option<Start>> {
    let (m, n) = (task.a.rows(), task.a.cols());
    // Complex pursuit is too slow to be a mere check.
    if T::IS_COMPLEX
        || !(4..=MOST_PURSUED.min(n - 1)).contains(&m)
        || task.given.is_some()
        || task.sharing.is_some()
        || task.is_rough
    {
        return Ok(None);
    }
    let options = Options {
        nonnegative: task.nonnegative,
        max_iter: Some(10 * m),
        monitor: task.monitor,
        ..Options::default()
    };
    // The squared entries of a fit, and how many of them stand above a cliff. A heavy tail also ends
    // far below its top, but has no cliff.
    let pursue = |y: &[T]| -> Result<_> {
        let fit = basis_pursuit(task.a, y, &options)?;
        let squares = Vec::from_iter(
            fit.x
                .iter()
                .map(|x| (x.real_f64() / task.units.signal()).powi(2)),
        );
        let mut sorted = squares.clone();
        sorted.sort_by(|a, b| b.total_cmp(a));
        let (cliff, rounding) = (
            (1e4 * T::PRECISION).max(1e-8),
            (100.0 * T::PRECISION).max(1e-9),
        );
        let count = sorted.partition_point(|&square| square >= rounding * rounding * sorted[0]);
        let stands = fit.converged()
            && (1..n).contains(&count)
            && sorted[count] < cliff * cliff * sorted[count - 1];
        Ok((squares, stands.then(|| (count, sorted[count - 1]))))
    };
    let (squares, Some((count, least))) = pursue(task.y)? else {
        return Ok(None);
    };
    if 10 * count >= 9 * m {
        return Ok(None);
    }
    // Dependent rows let any data be fitted by fewer entries.
    let dense = Vec::from_iter(
        gaussian::<f64>(&mut generator(12), n)
            .iter()
            .map(|z| T::of(z.abs() * task.units.signal())),
    );
    let rank = pursue(&task.a.image(&dense)?)?
        .1
        .map_or(m, |(count, _)| count);
    Ok((10 * count < 9 * rank).then(|| Start {
        variances: squares.iter().map(|square| square + 1e-8 * least).collect(),
        noise: task.noise.guessing(1e-8),
        beliefs: start.beliefs.clone(),
    }))
}
