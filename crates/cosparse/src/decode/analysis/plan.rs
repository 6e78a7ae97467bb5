//! Chooses the variables and the form of the measurements, from what `A` and `Ω` can do.
//!
//! In order of preference: both are diagonal in the same basis; they are small enough to factorise;
//! `A` has orthonormal rows; or nothing is known, and the measurements get a dual variable.

use std::any::Any;

use crate::linalg::conjugate_gradients::Map;
use crate::linalg::vector::{cast, norm};
use crate::linalg::{Mat, blend, matrix};
use crate::operator::entries::write_columns;
use crate::operator::kernel::{Direction, reals_in};
use crate::operator::{Dense, Eigenbasis};
use crate::solver::splitting::{DataTerm, Diagonalised, EigenTransform, FLOOR_WEIGHT, Metric};
use crate::{Error, Operator, Result, Scalar, Unwatched, c64};

/// The most multiply-adds, roughly, to spend on a factorisation: about a second's worth.
const MOST_WORK: f64 = 1.1e9;
/// The most entries to store of an `A` that is not stored already.
const MOST_ENTRIES: usize = 1 << 22;
/// Up to this size, a matrix costs about as little to apply as any fast transform.
const FEW_ENTRIES: usize = 1 << 16;
/// A relative gain that magnifies rounding errors enough to matter.
const FAINT: f64 = 0.03;

/// The operators and their norms, with `|y| = 1`. The plan's `B` is `A T |Ω| / |A|`.
pub struct Parts<'a, T: Scalar> {
    pub a: &'a dyn Operator<T>,
    pub a_norm: f64,
    pub omega: &'a dyn Operator<T>,
    pub omega_norm: f64,
    pub y: &'a [T],
    /// The least value of `x`, if it has one.
    pub floor: Option<f64>,
    /// How much of `y` may go unmet because `A` barely measures it.
    pub dispensable: f64,
}

type Plan<'a, T> = (Metric<T>, DataTerm<'a, T>);

impl<'a, T: Scalar> Parts<'a, T> {
    pub fn plan(&self) -> Result<Plan<'a, T>> {
        let (a, y, scalar) = (self.a, self.y, Metric::Scalar(self.omega_norm.recip()));
        let factor = self.a_norm.recip();
        if let Some(plan) = self.in_shared_basis()? {
            return Ok(plan);
        }
        let entries = a.rows().saturating_mul(a.cols());
        let is_worth_storing = match a.has_orthonormal_rows() {
            true => entries <= FEW_ENTRIES,
            false => entries <= MOST_ENTRIES || a.matrix().is_some(),
        };
        if is_worth_storing && is_affordable::<T>(a.rows().min(a.cols()), a.rows().max(a.cols())) {
            return self.factorised();
        }
        if !a.has_orthonormal_rows() {
            for basis in [Eigenbasis::Cosine, Eigenbasis::Fourier] {
                if let Some(spectrum) = a.gram_spectrum(basis).filter(|spectrum| spectrum.exact) {
                    let flat = vec![self.omega_norm.powi(2); a.cols()];
                    return self.in_basis(basis, a.input_shape(), &spectrum.values, flat);
                }
            }
        } else if self.floor.is_none() {
            let gains = vec![T::Part::of(1.0); a.rows()];
            let fit = Diagonalised::new(Some(Box::new(a)), gains, y.to_vec(), 0.0, 0.0);
            return Ok((scalar, DataTerm::Exact(fit)));
        }
        Ok((scalar, DataTerm::Dual { a, factor, y }))
    }

    /// What a floor adds to `Ωᴴ Ω / |Ω|²` in the metric, as a multiple of the identity.
    fn stiffness(&self) -> f64 {
        self.floor.map_or(0.0, |_| FLOOR_WEIGHT.powi(2))
    }

    /// The gains of the metric where `Ωᴴ Ω` has at most this spectrum.
    fn spectral_gains(&self, mut spectrum: Vec<f64>) -> Vec<T::Part> {
        let added = self.stiffness() * self.omega_norm.powi(2);
        spectrum.iter_mut().for_each(|value| *value += added);
        Metric::<T>::spectral_gains(&spectrum, self.omega_norm)
    }

    fn in_shared_basis(&self) -> Result<Option<Plan<'a, T>>> {
        let shape = self.omega.input_shape();
        if shape != self.a.input_shape() && !self.a.has_orthonormal_columns() {
            return Ok(None);
        }
        for basis in [Eigenbasis::Cosine, Eigenbasis::Fourier] {
            if let Some(measured) = self
                .a
                .gram_spectrum(basis)
                .filter(|spectrum| spectrum.exact)
                && let Some(analysed) = self.omega.gram_spectrum(basis)
            {
                return self
                    .in_basis(basis, shape, &measured.values, analysed.values)
                    .map(Some);
            }
        }
        Ok(None)
    }

    /// The plan when `Aᴴ A` has the spectrum `measured`, and `Ωᴴ Ω` at most `analysed`.
    fn in_basis(
        &self,
        basis: Eigenbasis,
        shape: &[usize],
        measured: &[f64],
        analysed: Vec<f64>,
    ) -> Result<Plan<'a, T>> {
        let (basis, n) = (EigenTransform::new(basis, shape)?, measured.len());
        // A smaller gain would make the least-squares fit too large to find its residual.
        let least = negligible::<T>() * self.a_norm;
        let gain = |j: usize| Some(measured[j].sqrt()).filter(|&gain| gain > least);
        let divide = |values: &mut [T]| {
            for (j, value) in values.iter_mut().enumerate() {
                *value = value.scaled(T::Part::of(gain(j).map_or(0.0, f64::recip)));
            }
        };
        // `Aᴴ` leaves its rounding errors in faint components: refine those from the residual.
        let is_faint = |j: usize| gain(j).is_some_and(|gain| gain < FAINT * self.a_norm);
        let rounds = if (0..n).any(is_faint) { 3 } else { 1 };
        let [mut signal, mut target, mut spectrum] = [(); 3].map(|()| vec![T::zero(); n]);
        let mut residual = self.y.to_vec();
        for round in 0..rounds {
            self.a.adjoint(&residual, &mut signal)?;
            basis.transform(&signal, &mut spectrum, Direction::Forward)?;
            divide(&mut spectrum);
            for j in (0..n).filter(|&j| round == 0 || is_faint(j)) {
                target[j] += spectrum[j];
            }
            // Subtracting squared norms would lose half the digits, so find the residual itself.
            spectrum.copy_from_slice(&target);
            divide(&mut spectrum);
            basis.transform(&spectrum, &mut signal, Direction::Adjoint)?;
            self.a.apply(&signal, &mut residual)?;
            blend(&mut residual, -1.0, [(1.0, self.y)]);
        }

        let metric_gains = self.spectral_gains(analysed);
        let unit = self.omega_norm / self.a_norm;
        let gains =
            (0..n).map(|j| T::Part::of(gain(j).unwrap_or(0.0) * unit * metric_gains[j].real_f64()));
        let ignored = measured
            .iter()
            .map(|power| power.sqrt())
            .filter(|&gain| gain <= least);
        let ignored = ignored.fold(0.0, f64::max) / self.a_norm;
        let fit = Diagonalised::new(None, gains.collect(), target, norm(&residual), ignored);
        Ok((Metric::Spectral(basis, metric_gains), DataTerm::Exact(fit)))
    }

    fn best_metric(&self) -> Result<Metric<T>> {
        let (omega, n) = (self.omega, self.omega.cols());
        if let Some(spectrum) = omega.gram_spectrum(Eigenbasis::Cosine) {
            let basis = EigenTransform::new(Eigenbasis::Cosine, omega.input_shape())?;
            return Ok(Metric::Spectral(
                basis,
                self.spectral_gains(spectrum.values),
            ));
        }
        if !is_affordable::<T>(n, n.max(omega.rows())) {
            let bound = self.omega_norm * (1.0 + self.stiffness()).sqrt();
            return Ok(Metric::Scalar(bound.recip()));
        }
        let mut gram = tabulate([n, n], self.omega_norm.powi(-2), &mut |unit, column| {
            omega.normal(unit, column)
        })?;
        (0..n).for_each(|i| gram[(i, i)] += T::Wide::of(self.stiffness()));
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
        let (y, mut target) = (
            cast::<T, T::Wide>(self.y),
            vec![T::Wide::of(0.0); values.len()],
        );
        matrix::adjoint(left.as_ref(), &y, &mut target);
        // A smaller singular value may be all rounding error.
        let least = (16.0 + (shape[0] as f64).sqrt()) * T::PRECISION * values[0];
        let mut rank = values.partition_point(|&value| value > least);
        target[rank..].fill(T::Wide::of(0.0));
        // Meeting a faint direction exactly magnifies the data's rounding, so do so only at need.
        let mut left_out = 0.0;
        while rank > 0 && values[rank - 1] < negligible::<T>() * values[0] {
            left_out = f64::hypot(left_out, target[rank - 1].modulus());
            if left_out >= self.dispensable {
                break;
            }
            rank -= 1;
            target[rank] = T::Wide::of(0.0);
        }
        let (kept, mut explained) = (rank.max(1), y.clone());
        target.truncate(kept);
        matrix::apply(left.subcols(0, kept), &target, &mut explained);
        blend(&mut explained, -1.0, [(1.0, &y)]);
        let rows = (0..kept).flat_map(|j| matrix::column(right.as_ref(), j));
        let entries: Vec<T> = rows.map(|entry| entry.conjugate().cast()).collect();
        let frame = Box::new(Dense::row_major(kept, a.cols(), entries)?);
        let fit = Diagonalised::new(
            Some(frame),
            cast(&values[..kept]),
            cast(&target),
            norm(&explained),
            if rank < values.len() { least } else { 0.0 },
        );
        Ok((metric, DataTerm::Exact(fit)))
    }
}

/// Below this relative gain, a direction of exact data holds more rounding error than measurement.
fn negligible<T: Scalar>() -> f64 {
    T::PRECISION.powf(2.0 / 3.0)
}

fn is_affordable<T: Scalar>(short: usize, long: usize) -> bool {
    ((short * reals_in::<T>()) as f64).powi(2) * long as f64 <= MOST_WORK
}

/// The matrix of a linear map, times `factor`. It is small enough to need no watching.
fn tabulate<T: Scalar>([rows, cols]: [usize; 2], factor: f64, map: Map<T>) -> Result<Mat<T::Wide>> {
    let mut table = Mat::zeros(rows, cols);
    write_columns(map, factor, table.as_mut(), &Unwatched).map(|()| table)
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
