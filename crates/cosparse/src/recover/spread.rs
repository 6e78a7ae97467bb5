//! Error bars of a signal, from those of its coefficients.
//!
//! The coefficients' errors are not independent: together they are almost invisible to `A`. So
//! errors are drawn independently, taken to the signal, and rid of what `A` would have seen.

use crate::linalg::random::generator;
use crate::linalg::vector::{add_scaled, norm};
use crate::solver::bayes::{algebra::Covariance, phases};
use crate::{Monitor, Operator, Progress, Result, Scalar};

/// Each entry's standard deviation in the signal; their squares add up to those of `std`.
pub fn of_signal<T: Scalar>(
    a: &dyn Operator<T>,
    basis: &dyn Operator<T>,
    std: &[T::Real],
    noise_std: f64,
    monitor: &dyn Monitor,
) -> Result<Vec<T::Real>> {
    let (m, n, total) = (a.rows(), a.cols(), norm(std));
    let typical = total / (n as f64).sqrt();
    let mut generator = generator(4);
    let [mut seen, mut dual] = [(); 2].map(|()| vec![T::zero(); m]);
    let [mut error, mut visible] = [(); 2].map(|()| vec![T::zero(); n]);
    a.apply(&phases(&mut generator, n), &mut seen)?;
    let gain = if a.has_orthonormal_rows() {
        1.0
    } else {
        norm(&seen) / (m as f64).sqrt()
    };
    // The noise relative to a typical measured error, so that the sums below stay in range.
    let noise = (noise_std / (gain * typical)).clamp(1e-3, 1e3);
    if total == 0.0 || gain == 0.0 {
        return Ok(vec![T::Real::of(typical); n]);
    }
    let unit_gain = crate::operator::Scaled::new(T::of(1.0 / gain), a)?;
    let covariance = Covariance {
        a: &unit_gain,
        variances: &vec![T::Real::of(1.0); n],
        noise: noise * noise,
        preconditioner: None,
        monitor,
    };
    let (mut squares, limit) = (vec![0.0; n], ((1 << 19) / n.max(m)).clamp(12, 64));
    for iteration in 0..limit {
        if !monitor.proceed(Progress::at(iteration, limit)) {
            return Ok(vec![T::Real::of(typical); n]);
        }
        let mut coefficients = phases::<T>(&mut generator, std.len());
        for (c, std) in coefficients.iter_mut().zip(std) {
            *c = c.scaled(T::Real::of(std.real_f64() / typical));
        }
        basis.adjoint(&coefficients, &mut error)?;
        unit_gain.apply(&error, &mut seen)?;
        add_scaled(&mut seen, T::of(noise), &phases(&mut generator, m));
        dual.fill(T::zero());
        match a.has_orthonormal_rows() {
            true => add_scaled(&mut dual, T::of(1.0 / (1.0 + noise * noise)), &seen),
            false => _ = covariance.solve(&seen, &mut dual, 0.1, 8)?,
        }
        unit_gain.adjoint(&dual, &mut visible)?;
        for ((sum, &error), &visible) in squares.iter_mut().zip(&error).zip(&visible) {
            *sum += (error - visible).modulus_sq().real_f64();
        }
    }
    let sum = squares.iter().sum::<f64>().max(f64::MIN_POSITIVE);
    let std = |square: f64| T::Real::of(total * (square / sum).sqrt());
    Ok(squares.into_iter().map(std).collect())
}
