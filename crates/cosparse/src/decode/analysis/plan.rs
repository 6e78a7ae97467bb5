//! Chooses the variables and the form of the measurements, from what `A` and `Ω` can do.
//!
//! In order of preference: both are diagonal in the same waves; they are small enough to factorise;
//! `A` has orthonormal rows; or nothing is known, and the measurements get a dual variable.

use std::any::Any;

use crate::linalg::vector::{cast, norm};
use crate::linalg::{Mat, matrix};
use crate::operator::kernel::{Direction, reals_in};
use crate::operator::{Dense, Waves};
use crate::solver::splitting::{Diagonal, Fit, Metric, WaveBasis, blend};
use crate::{Error, Operator, Result, Scalar, c64};

/// The most multiply-adds, roughly, to spend on a factorisation: about a second's worth.
const MOST_WORK: f64 = 1.1e9;
/// The most entries to store of an `A` that is not stored already.
const MOST_ENTRIES: usize = 1 << 22;
/// Up to this size, a matrix costs about as little to apply as any fast transform.
const FEW_ENTRIES: usize = 1 << 16;

/// The operators and their norms, with `|y| = 1`. The plan's `B` is `A T |Ω| / |A|`.
pub struct Parts<'a, T: Scalar> {
    pub a: &'a dyn Operator<T>,
    pub a_norm: f64,
    pub omega: &'a dyn Operator<T>,
    pub omega_norm: f64,
    pub y: &'a [T],
}

type Plan<'a, T> = (Metric<T>, Fit<'a, T>);

impl<'a, T: Scalar> Parts<'a, T> {
    pub fn plan(&self, nonnegative: bool) -> Result<Plan<'a, T>> {
        let (a, scalar) = (self.a, Metric::Scalar(self.omega_norm.recip()));
        if !nonnegative {
            if let Some(plan) = self.in_shared_waves()? {
                return Ok(plan);
            }
            let entries = a.rows().saturating_mul(a.cols());
            let is_worth_storing = match a.has_orthonormal_rows() {
                true => entries <= FEW_ENTRIES,
                false => entries <= MOST_ENTRIES || a.matrix().is_some(),
            };
            if is_worth_storing
                && is_affordable::<T>(a.rows().min(a.cols()), a.rows().max(a.cols()))
            {
                return self.factorised();
            }
            if a.has_orthonormal_rows() {
                let gains = vec![T::Part::of(1.0); a.rows()];
                let fit = Diagonal::new(Some(Box::new(a)), gains, self.y.to_vec(), 0.0);
                return Ok((scalar, Fit::Exact(fit)));
            }
            for waves in [Waves::Cosine, Waves::Fourier] {
                if let Some(spectrum) = a.gram_spectrum(waves).filter(|spectrum| spectrum.exact) {
                    let flat = vec![self.omega_norm.powi(2); a.cols()];
                    return self.in_waves(waves, a.input_shape(), &spectrum.values, &flat);
                }
            }
        }
        let factor = self.a_norm.recip();
        Ok((
            scalar,
            Fit::Dual {
                a,
                factor,
                y: self.y,
                nonnegative,
            },
        ))
    }

    fn in_shared_waves(&self) -> Result<Option<Plan<'a, T>>> {
        let shape = self.omega.input_shape();
        if shape != self.a.input_shape() && !self.a.has_orthonormal_columns() {
            return Ok(None);
        }
        for waves in [Waves::Cosine, Waves::Fourier] {
            if let Some(measured) = self
                .a
                .gram_spectrum(waves)
                .filter(|spectrum| spectrum.exact)
                && let Some(analysed) = self.omega.gram_spectrum(waves)
            {
                return self
                    .in_waves(waves, shape, &measured.values, &analysed.values)
                    .map(Some);
            }
        }
        Ok(None)
    }

    /// The plan when `Aᴴ A` has the spectrum `measured`, and `Ωᴴ Ω` at most `analysed`.
    fn in_waves(
        &self,
        waves: Waves,
        shape: &[usize],
        measured: &[f64],
        analysed: &[f64],
    ) -> Result<Plan<'a, T>> {
        let (basis, n) = (WaveBasis::new(waves, shape)?, measured.len());
        let least = negligible::<T>() * self.a_norm;
        let gain = |j: usize| Some(measured[j].sqrt()).filter(|&gain| gain > least);
        let divide = |values: &mut [T]| {
            for (j, value) in values.iter_mut().enumerate() {
                *value = value.scaled(T::Part::of(gain(j).map_or(0.0, f64::recip)));
            }
        };
        let (mut signal, mut target) = (vec![T::zero(); n], vec![T::zero(); n]);
        self.a.adjoint(self.y, &mut signal)?;
        basis.transform(&signal, &mut target, Direction::Forward)?;
        divide(&mut target);
        // Subtracting squared norms would lose half the digits, so find the least residual itself.
        let mut least_squares = target.clone();
        divide(&mut least_squares);
        basis.transform(&least_squares, &mut signal, Direction::Adjoint)?;
        let mut residual = vec![T::zero(); self.y.len()];
        self.a.apply(&signal, &mut residual)?;
        blend(&mut residual, -1.0, [(1.0, self.y)]);

        let metric_gains = Metric::<T>::wave_gains(analysed, self.omega_norm);
        let unit = self.omega_norm / self.a_norm;
        let gains =
            (0..n).map(|j| T::Part::of(gain(j).unwrap_or(0.0) * unit * metric_gains[j].real_f64()));
        let fit = Diagonal::new(None, gains.collect(), target, norm(&residual));
        Ok((Metric::Waves(basis, metric_gains), Fit::Exact(fit)))
    }

    fn best_metric(&self) -> Result<Metric<T>> {
        let (omega, n) = (self.omega, self.omega.cols());
        if let Some(spectrum) = omega.gram_spectrum(Waves::Cosine) {
            let basis = WaveBasis::new(Waves::Cosine, omega.input_shape())?;
            return Ok(Metric::Waves(
                basis,
                Metric::<T>::wave_gains(&spectrum.values, self.omega_norm),
            ));
        }
        if !is_affordable::<T>(n, n.max(omega.rows())) {
            return Ok(Metric::Scalar(self.omega_norm.recip()));
        }
        let mut analysed = vec![T::zero(); omega.rows()];
        let gram = tabulate([n, n], self.omega_norm.powi(-2), &mut |unit, column| {
            omega.apply(unit, &mut analysed)?;
            omega.adjoint(&analysed, column)
        })?;
        Ok(Metric::exact(gram, self.omega_norm))
    }

    /// The plan from the singular value decomposition of `B`.
    fn factorised(&self) -> Result<Plan<'a, T>> {
        let (a, metric) = (self.a, self.best_metric()?);
        let (unit, is_tall) = (self.omega_norm / self.a_norm, a.rows() >= a.cols());
        let mut signal = vec![T::zero(); a.cols()];
        let shape = [a.rows().max(a.cols()), a.rows().min(a.cols())];
        let tall = tabulate(shape, unit, &mut |unit, column| match is_tall {
            true => metric
                .to_signal(unit, &mut signal)
                .and_then(|()| a.apply(&signal, column)),
            false => a
                .adjoint(unit, &mut signal)
                .and_then(|()| metric.pull_back(&signal, column)),
        })?;
        let (mut left, values, mut right) = decompose(&tall)?;
        if !is_tall {
            std::mem::swap(&mut left, &mut right);
        }
        let rank = values.partition_point(|&value| value > negligible::<T>() * values[0]);
        let kept = rank.max(1);
        let (mut target, mut explained) = (vec![T::Wide::of(0.0); kept], cast(self.y));
        let y: Vec<T::Wide> = cast(self.y);
        matrix::adjoint(left.subcols(0, rank), &y, &mut target[..rank]);
        matrix::apply(left.subcols(0, kept), &target, &mut explained);
        blend(&mut explained, -1.0, [(1.0, &y)]);
        let rows = (0..kept).flat_map(|j| matrix::column(right.as_ref(), j));
        let entries: Vec<T> = rows.map(|entry| entry.conjugate().cast()).collect();
        let frame = Box::new(Dense::row_major(kept, a.cols(), entries)?);
        let fit = Diagonal::new(
            Some(frame),
            cast(&values[..kept]),
            cast(&target),
            norm(&explained),
        );
        Ok((metric, Fit::Exact(fit)))
    }
}

/// Below this relative gain, a direction holds more rounding error than measurement.
fn negligible<T: Scalar>() -> f64 {
    T::PRECISION.powf(2.0 / 3.0)
}

fn is_affordable<T: Scalar>(short: usize, long: usize) -> bool {
    ((short * reals_in::<T>()) as f64).powi(2) * long as f64 <= MOST_WORK
}

type Map<'a, T> = &'a mut dyn FnMut(&[T], &mut [T]) -> Result<()>;

/// The matrix of a linear map, times `factor`.
fn tabulate<T: Scalar>(
    [rows, cols]: [usize; 2],
    factor: f64,
    map: Map<'_, T>,
) -> Result<Mat<T::Wide>> {
    let (mut unit, mut column) = (vec![T::zero(); cols], vec![T::zero(); rows]);
    let mut table = Mat::zeros(rows, cols);
    for j in 0..cols {
        unit[j] = T::one();
        map(&unit, &mut column)?;
        unit[j] = T::zero();
        for (entry, value) in table.col_as_slice_mut(j).iter_mut().zip(&column) {
            *entry = value.cast::<T::Wide>().scaled(factor);
        }
    }
    Ok(table)
}

type Svd<W> = (Mat<W>, Vec<f64>, Mat<W>);

/// `(U, S, V)`, with the singular values falling.
fn decompose<W: Scalar>(a: &Mat<W>) -> Result<Svd<W>> {
    let found = decompose_wide(a).and_then(|svd| svd.downcast().ok());
    found
        .map(|svd| *svd)
        .ok_or_else(|| Error::Invalid("the operator returned NaN or infinity".into()))
}

/// Not generic, so that this slow compilation happens in one crate only.
#[inline(never)]
fn decompose_wide(a: &dyn Any) -> Option<Box<dyn Any>> {
    fn attempt<W: Scalar>(a: &dyn Any) -> Option<Box<dyn Any>> {
        let svd = a.downcast_ref::<Mat<W>>()?.thin_svd().ok()?;
        let values = svd.S().column_vector().iter().map(|value| value.real_f64());
        let svd: Svd<W> = (svd.U().to_owned(), values.collect(), svd.V().to_owned());
        Some(Box::new(svd))
    }
    attempt::<f64>(a).or_else(|| attempt::<c64>(a))
}
