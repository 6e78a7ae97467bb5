//! Brings a problem to unit size, so that no tolerance depends on the caller's units.

use crate::error::ensure;
use crate::linalg::random::{gaussian, generator};
use crate::linalg::vector::{norm, rescaled, unit_of};
use crate::{Operator, Result, Scalar};

/// A solver sees `A / gain` and `y / measurement`.
#[derive(Clone, Copy, Debug)]
pub struct Units {
    /// The unit of `A`.
    pub gain: f64,
    /// The unit of `y`.
    pub measurement: f64,
}

impl Units {
    /// Changes nothing.
    pub const ONE: Self = Self {
        gain: 1.0,
        measurement: 1.0,
    };

    /// Powers of two near these norms, by which scaling is exact. An `A` that is near enough to
    /// unit size keeps it, which saves a pass after every product.
    pub fn exact(a_norm: f64, y_norm: f64) -> Self {
        let gain = match unit_of(a_norm) {
            1e-3..1e3 => 1.0,
            unit => unit,
        };
        let measurement = unit_of(y_norm);
        Self { gain, measurement }
    }

    /// The units in which `A`'s columns have a mean square norm of one and `|y|² = N`, so that the
    /// entries of `x` are about one; unless `A` or `y` is zero.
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
}
