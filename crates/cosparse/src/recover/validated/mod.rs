//! The choice of method by measurements that are held out.
//!
//! Message passing and the lasso both fit most of the measurements, and are judged on the rest.
//! That also picks the lasso's penalty, and stops message passing before it can diverge. Those that
//! earn a share of the answer are then fitted to all the measurements.

mod activity;
mod blend;
mod lasso;
mod passing;
mod smooth;
mod split;

pub use smooth::Signal;

use self::lasso::Tuned;
use self::passing::Passing;
use self::smooth::Alternatives;
use self::split::Split;
use super::task::{Outcome, Task};
use crate::linalg::vector::{add_scaled, distance, norm, scale};
use crate::operator::{Adjoint, Product, basis};
use crate::runtime::try_map;
use crate::solver::Run;
use crate::solver::bayes::Posterior;
use crate::{Monitor, Result, Scalar, Status};

/// The errors of an estimate with gaps lie in a few places, so it takes this many to judge it.
const HELD_WITH_GAPS: usize = 120;
/// The share of those errors that count as independent evidence.
const TRUST_WITH_GAPS: f64 = 0.25;
/// Log odds beforehand: for smooth estimates of clean data with gaps; for message passing at a fixed
/// point; and for message passing that differs from the lasso where the measurements hardly see.
const SMOOTH_ODDS: f64 = 14.0;
const AT_REST_ODDS: f64 = 4.0;
const HIDDEN_ODDS: f64 = -12.0;

/// Every method's attempt on one split.
struct Candidates<T> {
    passing: Passing<T>,
    /// The others are not tried once message passing predicts flawlessly.
    lasso: Option<Tuned<T>>,
    /// Message passing in cosines, and the errors of interpolation.
    smooth: Option<(Passing<T>, Vec<T>)>,
}

/// Given the `signal` behind measurements with gaps, smooth estimates of it compete too.
pub fn solve<T: Scalar>(task: &Task<T>, signal: Option<Signal<T>>) -> Result<Outcome<T>> {
    let Some(signal) = signal else {
        return compete(task, None);
    };
    let cosines = &*basis::<T>("dct", signal.basis.input_shape())?;
    let alternatives = Alternatives {
        signal,
        cosines,
        task: Task {
            a: &Product::new(signal.a, Adjoint(cosines))?,
            bands: &cosines.bands().unwrap_or_else(|| vec![0; cosines.rows()]),
            given: None,
            ..*task
        },
    };
    compete(task, Some(&alternatives))
}

fn compete<T: Scalar>(
    task: &Task<T>,
    alternatives: Option<&Alternatives<T>>,
) -> Result<Outcome<T>> {
    let y = task.units.measurements::<T, T>(task.y);
    let wanted = if alternatives.is_some() {
        HELD_WITH_GAPS
    } else {
        1
    };
    let folds = split::folds(task, &y, wanted)?;
    let attempt = |keep: &Vec<bool>, _: &dyn Monitor| Candidates::new(task, alternatives, &y, keep);
    let mut by_fold = try_map(usize::MAX, folds.iter(), task.monitor, attempt)?;
    let mut weights = [1.0, 0.0, 0.0, 0.0];
    if by_fold[0].lasso.is_some() && !task.monitor.cancelled() {
        let mut errors = vec![Vec::<T>::new(); by_fold[0].errors().len()];
        for candidates in by_fold
            .iter()
            .filter(|candidates| candidates.lasso.is_some())
        {
            (errors.iter_mut().zip(candidates.errors())).for_each(|(all, own)| all.extend(own));
        }
        let (favour, trust) = match alternatives {
            // A wavelet's worst guesses lie where nothing was measured, and so nothing held out.
            // Noise keeps it from making them.
            Some(_) => {
                let clean = 1.0 - by_fold[0].share_of_noise(&errors[2]);
                let odds = clean * SMOOTH_ODDS;
                (
                    [0.0, 0.0, odds, odds + clean],
                    1.0 - clean * (1.0 - TRUST_WITH_GAPS),
                )
            }
            None => ([by_fold[0].favour(task, &y), 0.0, 0.0, 0.0], 1.0),
        };
        weights[..errors.len()].copy_from_slice(&blend::weights(&errors, &favour, trust));
    }
    by_fold
        .swap_remove(0)
        .finish(task, alternatives, &y, &folds[0], weights)
}

impl<T: Scalar> Candidates<T> {
    fn new(
        task: &Task<T>,
        alternatives: Option<&Alternatives<T>>,
        y: &[T],
        keep: &[bool],
    ) -> Result<Self> {
        let split = Split::new(task.a, y, keep)?;
        let mut candidates = Self {
            passing: Passing::attempt(task, &split)?,
            lasso: None,
            smooth: None,
        };
        if candidates.passing.is_flawless || task.monitor.cancelled() {
            return Ok(candidates);
        }
        candidates.lasso = Some(Tuned::new(&split, task.monitor)?);
        if let Some(alternatives) = alternatives {
            let passing = Passing::attempt(
                &alternatives.task,
                &Split::new(alternatives.task.a, y, keep)?,
            )?;
            let split = Split::new(alternatives.signal.a, y, keep)?;
            let filled = alternatives.interpolate(&split, passing.mean())?;
            candidates.smooth = Some((passing, split.errors(&filled, 1.0 / task.units.gain)?));
        }
        Ok(candidates)
    }

    /// The log odds for message passing against the lasso, before their errors are compared.
    fn favour(&self, task: &Task<T>, y: &[T]) -> f64 {
        let Some(tuned) = self.lasso.as_ref().filter(|_| !self.passing.is_at_rest()) else {
            return AT_REST_ODDS;
        };
        // Away from a fixed point it may err where the measurements hardly see, as under a blur.
        // That shows as a difference from the lasso which the held-out rows barely notice.
        let mut apart = self.passing.mean().to_vec();
        add_scaled(&mut apart, T::of(-task.units.gain), &tuned.x);
        let seen = distance(self.passing.errors(), &tuned.errors).powi(2);
        let expected = norm(&apart).powi(2) * tuned.errors.len() as f64 / y.len() as f64;
        if seen > 0.5 * expected {
            0.0
        } else {
            HIDDEN_ODDS
        }
    }

    /// How much of these held-out errors is noise, by the lower of the levels that were learned.
    fn share_of_noise(&self, errors: &[T]) -> f64 {
        let levels = self.smooth.iter().map(|(passing, _)| passing.noise());
        let noise = levels.fold(self.passing.noise(), f64::min);
        (noise * errors.len() as f64 / norm(errors).powi(2)).min(1.0)
    }

    /// The held-out errors of each method that was tried.
    fn errors(&self) -> Vec<&[T]> {
        let mut errors = vec![self.passing.errors()];
        errors.extend(self.lasso.as_ref().map(|tuned| tuned.errors.as_slice()));
        if let Some((passing, filled)) = &self.smooth {
            errors.extend([passing.errors(), filled]);
        }
        errors
    }

    /// Fits the methods to all of `y`, and blends them with these weights.
    fn finish(
        self,
        task: &Task<T>,
        alternatives: Option<&Alternatives<T>>,
        y: &[T],
        keep: &[bool],
        [passing, lasso, cosine, filled]: [f64; 4],
    ) -> Result<Outcome<T>> {
        let (mut posterior, iterations) = self.passing.finish(task, y, keep, passing > 0.0)?;
        let mut run = Run {
            status: Status::Converged,
            iterations,
        };
        let mut exact = false;
        if let Some(tuned) = self.lasso.filter(|_| lasso > 0.0) {
            exact = tuned.exact || task.noise.is_absent();
            let fit = tuned.refit(task, y, exact)?;
            run.iterations += fit.iterations;
            if lasso >= 0.5 {
                run.status = fit.status;
            }
            posterior.move_toward(&fit.x, lasso / (passing + lasso));
        }
        if let Some((alternatives, (smooth, _))) = alternatives
            .zip(self.smooth)
            .filter(|_| cosine + filled > 0.0)
        {
            let Posterior { mean, variance, .. } =
                smooth.finish(&alternatives.task, y, keep, cosine > 0.0)?.0;
            let coefficients = alternatives.blend(y, &mean, cosine / (cosine + filled))?;
            // The basis says where the errors lie, but each estimate says how large its own are.
            let (share, own) = (cosine + filled, posterior.variance.iter().sum::<f64>());
            let apart = (1.0 - share) * distance(&posterior.mean, &coefficients).powi(2);
            let total = (1.0 - share) * own + share * (variance.iter().sum::<f64>() + apart);
            posterior.move_toward(&coefficients, share);
            let widened = posterior
                .variance
                .iter()
                .sum::<f64>()
                .max(f64::MIN_POSITIVE);
            scale(&mut posterior.variance, total / widened);
        }
        let method = match (passing > 0.0, lasso > 0.0, cosine + filled > 0.0) {
            (true, false, false) => "message_passing",
            (true, true, false) => "message_passing+lasso",
            (false, _, false) if exact => "basis_pursuit",
            (false, _, false) => "lasso",
            (false, false, true) => "interpolation",
            (false, true, true) => "lasso+interpolation",
            (true, false, true) => "message_passing+interpolation",
            (true, true, true) => "message_passing+lasso+interpolation",
        };
        Ok(Outcome {
            posterior,
            method,
            run,
        })
    }
}
