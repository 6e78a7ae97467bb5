//! Brings a problem to the units, and a small one to the form, in which the solvers work.

use super::{System, column_mut};
use crate::error::ensure;
use crate::linalg::random::{gaussian, generator};
use crate::linalg::vector::norm;
use crate::linalg::{Mat, Scalar};
use crate::{Error, Monitor, Operator, Progress, Result};

/// Whether a round that factors an M×M covariance is affordable.
pub fn is_small<T: Scalar>(a: &dyn Operator<T>) -> bool {
    let (m, n) = (a.rows() as f64, a.cols() as f64);
    let (rank, entries) = (m.min(n), m * n);
    let cost = rank * rank * n;
    // With few rows, too few can be held out to check the alternative; so pay more.
    let affordable = cost <= 3e8 || (m <= 400.0 && cost <= 2e9);
    affordable && (a.matrix().is_some() || entries <= f64::from(1 << 22))
}

/// The units in which `A`'s columns and the entries of `x` are about one in size.
#[derive(Clone, Copy)]
pub struct Units {
    /// The root mean square of the columns' norms.
    pub gain: f64,
    /// The unit of `y`, in which `|y|² = N`.
    pub measurement: f64,
}

impl Units {
    /// The units of a problem, unless `A` or `y` is zero.
    pub fn of<T: Scalar>(a: &dyn Operator<T>, y: &[T]) -> Result<Option<Self>> {
        const PROBES: usize = 3;
        let root = (a.cols() as f64).sqrt();
        let mut frobenius = (a.rows() as f64).sqrt();
        if !a.has_orthonormal_rows() {
            let (mut generator, mut image) = (generator(0), vec![T::zero(); a.rows()]);
            frobenius = 0.0;
            for _ in 0..PROBES {
                let probe = gaussian(&mut generator, a.cols());
                a.apply(&probe, &mut image)?;
                frobenius += norm(&image) * root / (norm(&probe) * PROBES as f64);
            }
        }
        let (gain, measurement) = (frobenius / root, norm(y) / root);
        if gain == 0.0 || measurement == 0.0 {
            return Ok(None);
        }
        let in_range = |size: f64| T::of(size).finite() && T::of(1.0 / size).finite();
        ensure!(
            [gain, measurement, measurement / gain]
                .into_iter()
                .all(in_range),
            "the scales of A and y put the problem beyond the range of its number type"
        );
        Ok(Some(Self { gain, measurement }))
    }

    /// The unit of `x`.
    pub fn signal(&self) -> f64 {
        self.measurement / self.gain
    }

    /// `y` in its unit.
    pub fn measurements<T: Scalar, U: Scalar>(&self, y: &[T]) -> Vec<U> {
        rescaled(y, 1.0 / self.measurement)
    }

    /// `x` in the caller's units.
    pub fn restore<U: Scalar, T: Scalar>(&self, x: &[U]) -> Vec<T> {
        rescaled(x, self.signal())
    }

    /// The problem written out in double precision, and reduced.
    pub fn system<T: Scalar>(
        &self,
        a: &dyn Operator<T>,
        y: &[T],
        monitor: &dyn Monitor,
    ) -> Result<System<T::Wide>> {
        let entries = self.entries(a, monitor)?;
        System::new(
            entries.as_ref(),
            &self.measurements(y),
            T::PRECISION,
            monitor,
        )
    }

    /// `A` written out in double precision.
    pub fn entries<T: Scalar>(
        &self,
        a: &dyn Operator<T>,
        monitor: &dyn Monitor,
    ) -> Result<Mat<T::Wide>> {
        let (m, n, factor) = (a.rows(), a.cols(), 1.0 / self.gain);
        let mut entries = Mat::<T::Wide>::zeros(m, n);
        if let Some(stored) = a.matrix() {
            for j in 0..n {
                for (i, entry) in column_mut(entries.as_mut(), j).iter_mut().enumerate() {
                    *entry = stored[(i, j)].cast::<T::Wide>().scaled(factor);
                }
            }
        } else {
            let limit = m.min(n);
            let (mut unit, mut line) = (vec![T::zero(); limit], vec![T::zero(); m.max(n)]);
            for k in 0..limit {
                if !monitor.proceed(Progress {
                    iteration: k,
                    limit,
                    error: None,
                }) {
                    return Err(Error::Cancelled);
                }
                unit[k] = T::one();
                match m < n {
                    true => a.adjoint(&unit, &mut line)?,
                    false => a.apply(&unit, &mut line)?,
                }
                unit[k] = T::zero();
                for (other, value) in rescaled::<T, T::Wide>(&line, factor)
                    .into_iter()
                    .enumerate()
                {
                    match m < n {
                        true => entries[(k, other)] = value.conjugate(),
                        false => entries[(other, k)] = value,
                    }
                }
            }
        }
        Ok(entries)
    }
}

fn rescaled<T: Scalar, U: Scalar>(values: &[T], factor: f64) -> Vec<U> {
    let convert = |value: &T| value.cast::<T::Wide>().scaled(factor).cast();
    values.iter().map(convert).collect()
}
