//! Estimates that know no grid, for a local basis and measurements that leave gaps.
//!
//! A wavelet that falls between samples is barely measured, so its coefficient is a guess, and heavy
//! tails read a peak's few samples as spikes. Priors that treat every place alike do not. Which of
//! them suits the signal is judged on measurements that are held out.

use super::inference;
use super::stacking::{self, participation};
use super::task::{Outcome, Task};
use crate::holdout::{Holdout, ordinary};
use crate::linalg::random::{gaussian, generator};
use crate::linalg::vector::{add_scaled, cast, converted, distance, norm, rescaled, scale};
use crate::operator::{Adjoint, Gradient, Mask, Product, Scaled, Stack, basis, spectral_norm};
use crate::runtime::{check, try_map};
use crate::solver::bayes::algebra::Covariance;
use crate::{Monitor, Operator, Result, Scalar, Status};

/// The weight of the gradient against the data: so little that they are as good as met.
const STIFFNESS: f64 = 1e-3;
const PROBED_ROWS: usize = 5;
/// With fewer measurements, too few can be held out to judge these estimates by.
const FEWEST_ROWS: usize = 20;
/// The errors of an estimate with gaps lie in a few places, so it takes this many to judge it, in up
/// to so many folds.
const HELD: (usize, usize) = (120, 4);
/// The share of those errors that count as independent evidence.
const TRUST: f64 = 0.25;
/// Log odds beforehand for smooth estimates of clean data. A wavelet's worst guesses lie where
/// nothing was measured, and so nothing held out; noise keeps it from making them.
const SMOOTH_ODDS: f64 = 14.0;

/// The signal's own operator, and the basis in which the task sees it.
#[derive(Clone, Copy)]
pub struct Signal<'a, T: Scalar> {
    pub a: &'a dyn Operator<T>,
    pub basis: &'a dyn Operator<T>,
}

/// Estimates of the signal in the task's units: in its basis, in cosines, and by interpolation.
struct Candidates<T> {
    signals: [Vec<T>; 3],
    /// The lower of the learned variances of the noise, and the expected squared error in cosines.
    noise: f64,
    expected: f64,
    /// How the rounds in cosines ended.
    status: Status,
}

impl<T: Scalar> Signal<'_, T> {
    /// Whether some of it is not measured, and most measurements see only a few of its entries and
    /// coefficients.
    pub fn has_gaps(&self, task: &Task<T>) -> Result<bool> {
        let (m, n) = (self.a.rows(), self.a.cols());
        if m < FEWEST_ROWS || task.sharing.is_some() || task.bands.iter().all(|&band| band == 0) {
            return Ok(false);
        }
        let mut seen = vec![T::zero(); n];
        let mut probe: Vec<T> = gaussian(&mut generator(5), m);
        scale(&mut probe, 1.0 / task.units.gain);
        self.a.adjoint(&probe, &mut seen)?;
        let faint = 1e-4 * norm(&seen) / (n as f64).sqrt();
        let unseen = seen.iter().filter(|x| x.modulus().real_f64() < faint);
        if 50 * unseen.count() < n {
            return Ok(false);
        }
        let (mut row, mut local) = (vec![T::zero(); task.a.cols()], 0);
        for k in 0..PROBED_ROWS {
            probe.fill(T::zero());
            probe[(2 * k + 1) * m / (2 * PROBED_ROWS)] = T::of(1.0 / task.units.gain);
            task.a.adjoint(&probe, &mut row)?;
            self.a.adjoint(&probe, &mut seen)?;
            let is_local = |row: &[T]| 8.0 * participation(row) < row.len() as f64;
            local += usize::from(is_local(&row) && is_local(&seen));
        }
        Ok(2 * local > PROBED_ROWS)
    }

    /// The posterior of the coefficients, blended with smooth estimates as far as they predict better.
    pub fn solve(&self, task: &Task<T>) -> Result<Outcome<T::Wide>> {
        let (m, y) = (task.y.len(), task.units.measurements::<T, T>(task.y));
        let (ordinary, size) = (ordinary(&y), (m / 10).min(500 + m / 40));
        let holdout = Holdout::new(task.a, |i| ordinary[i]);
        let of_fold = |fold: usize, _: &dyn Monitor| {
            let keep = holdout.keep_unmirrored(fold, size)?;
            let found = self.candidates(task, &keep, true)?;
            let errors = |signal: &Vec<T>| {
                let image = self.a.image(signal)?;
                let error = |i: usize| y[i] - image[i].rescaled::<T>(1.0 / task.units.gain);
                Ok(Vec::from_iter((0..m).filter(|&i| !keep[i]).map(error)))
            };
            Ok((
                found
                    .signals
                    .iter()
                    .map(errors)
                    .collect::<Result<Vec<_>>>()?,
                found.noise,
            ))
        };
        let folds = try_map(
            usize::MAX,
            0..HELD.0.div_ceil(size).min(HELD.1),
            task.monitor,
            of_fold,
        )?;
        let errors = Vec::from_iter(
            (0..3).map(|k| Vec::from_iter(folds.iter().flat_map(|fold| fold.0[k].iter().copied()))),
        );
        let clean = 1.0 - (folds[0].1 * errors[1].len() as f64 / norm(&errors[1]).powi(2)).min(1.0);
        let odds = [0.0, clean * SMOOTH_ODDS, clean * (SMOOTH_ODDS + 1.0)];
        let weights = stacking::weights(&errors, &odds, 1.0 - clean * (1.0 - TRUST));

        // A signal that is exactly sparse in the basis can be missed by pooled rounds alone.
        let is_rough = weights[0] == 0.0 && (m > 1000 || norm(&errors[0]) > 2.0 * norm(&errors[1]));
        let mut outcome = inference::solve(&Task {
            is_rough,
            given: task.given.clone(),
            ..*task
        })?;
        let posterior = &mut outcome.posterior;
        if weights[0] == 1.0
            || outcome.run.status == Status::Cancelled
            || posterior.is_exact(T::PRECISION)
        {
            return Ok(outcome);
        }
        let Candidates {
            signals: [_, cosines, mut signal],
            noise,
            expected,
            status,
        } = self.candidates(task, &vec![true; m], false)?;
        let share = 1.0 - weights[0];
        scale(&mut signal, weights[2] / share);
        add_scaled(&mut signal, T::of(weights[1] / share), &cosines);
        let smooth: Vec<T::Wide> = cast(&self.basis.image(&signal)?);
        // The basis says where the errors lie, but each estimate says how large its own are.
        let (mut variances, own) = (
            posterior.variance.clone(),
            posterior.variance.iter().sum::<f64>(),
        );
        let apart = distance(&smooth, &posterior.mean).powi(2);
        for (j, variance) in variances.iter_mut().enumerate() {
            *variance = (*variance + (smooth[j] - posterior.mean[j]).modulus_sq()) * expected
                / (own + apart).max(f64::MIN_POSITIVE);
        }
        posterior.mix(&smooth, &variances, noise, share);
        let misfit = distance(
            &y,
            &rescaled(&self.a.image(&signal)?, 1.0 / task.units.gain),
        );
        posterior.noise = posterior.noise.max(if task.noise.is_learned() {
            (share * misfit).powi(2) / m as f64
        } else {
            0.0
        });
        if share > 0.5 {
            // Rough rounds need reach no fixed point, since held-out measurements vouch for them.
            outcome.run.status = match status {
                Status::IterationLimit => status,
                _ => Status::Converged,
            };
            outcome.method = "interpolation";
        }
        Ok(outcome)
    }

    /// The estimates from the rows to `keep`; that in the task's own basis only if it is to be compared.
    fn candidates(
        &self,
        task: &Task<T>,
        keep: &[bool],
        is_compared: bool,
    ) -> Result<Candidates<T>> {
        let part = &Product::new(Mask::new(self.a.output_shape(), keep)?, self.a)?;
        let y = &Vec::from_iter((0..keep.len()).filter(|&i| keep[i]).map(|i| task.y[i]));
        let solve = |basis: &dyn Operator<T>| {
            let a = &Product::new(part, Adjoint(basis))?;
            let bands = &basis.bands().unwrap_or_else(|| vec![0; basis.rows()]);
            let Outcome { posterior, run, .. } = inference::solve(&Task {
                a,
                y,
                bands,
                given: None,
                is_rough: true,
                ..*task
            })?;
            check(task.monitor)?;
            let signal = basis
                .adjoint_image(&converted(posterior.mean))?
                .into_owned();
            let expected = posterior.variance.iter().sum();
            Ok::<_, crate::Error>((signal, posterior.noise, expected, run.status))
        };
        let (cosines, noise, expected, status) =
            solve(&*basis::<T>("dct", self.basis.input_shape())?)?;
        let (own, own_noise, ..) = if is_compared {
            solve(self.basis)?
        } else {
            (Vec::new(), noise, 0.0, status)
        };
        let (mut filled, unit) = (
            cosines.clone(),
            Scaled::new(T::of(1.0 / task.units.gain), part)?,
        );
        interpolate(
            &unit,
            &task.units.measurements(y),
            self.basis.input_shape(),
            &mut filled,
            task.monitor,
        )?;
        Ok(Candidates {
            signals: [own, cosines, filled],
            noise: noise.min(own_noise),
            expected,
            status,
        })
    }
}

/// Moves a `signal` with this shape to the one with the least gradient that explains the
/// measurements. Between the samples of a line, that is linear interpolation.
fn interpolate<T: Scalar>(
    a: &dyn Operator<T>,
    y: &[T],
    shape: &[usize],
    signal: &mut [T],
    monitor: &dyn Monitor,
) -> Result<()> {
    let size = spectral_norm(a)?;
    if size == 0.0 {
        return Ok(());
    }
    let both = Stack::<T>::new(vec![
        Box::new(Scaled::new(T::of(1.0 / size), a)?),
        Box::new(Scaled::new(T::of(STIFFNESS.sqrt()), Gradient::new(shape)?)?),
    ])?;
    let mut misfit = vec![T::zero(); both.rows()];
    both.apply(signal, &mut misfit)?;
    scale(&mut misfit, -1.0);
    add_scaled(&mut misfit[..y.len()], T::of(1.0 / size), y);
    let [mut side, mut step] = [(); 2].map(|()| vec![T::zero(); signal.len()]);
    both.adjoint(&misfit, &mut side)?;
    drop(misfit);
    // The normal equations are a covariance, of the adjoint.
    let normal = Covariance {
        a: &Adjoint(&both),
        variances: &vec![T::Real::of(1.0); both.rows()],
        noise: 0.0,
        preconditioner: None,
        monitor,
    };
    normal.solve_afresh(&side, &mut step, 1e-3, 100)?;
    add_scaled(signal, T::one(), &step);
    Ok(())
}
