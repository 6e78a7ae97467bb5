//! Checks a problem, frees it of its units, and reports the solution in them again.

use super::Analysis;
use super::plan::Parts;
use super::rounds::{Rounds, Solution, leniency};
use crate::decode::{Options, check_measurements};
use crate::error::ensure;
use crate::linalg::blend;
use crate::linalg::vector::{add_scaled, dot, ensure_finite, norm, real_dot};
use crate::operator::{shapes_fit, spectral_norm};
use crate::prior::penalty::{Analysed, GroupNorm};
use crate::solver::splitting::Misfit;
use crate::solver::{Run, Units};
use crate::{Error, Operator, Recovery, Result, Scalar, Status, c64};

/// Up to this many entries in `Ω`'s matrix, iterations are so cheap that the defaults ask for more.
pub const SMALL: usize = 1 << 18;

/// A problem whose input is sound.
pub struct AnalysisProblem<'a, T: Scalar> {
    a: &'a dyn Operator<T>,
    prior: Analysis<'a, T>,
    options: &'a Options<'a, T>,
    misfit: Misfit,
    penalty: GroupNorm<T>,
    omega_norm: f64,
    /// The measurements, less those of the constant signal `offset`.
    y: Vec<T>,
    offset: T,
    /// The norm of the measurements as given.
    given_norm: f64,
}

impl<'a, T: Scalar> AnalysisProblem<'a, T> {
    pub fn new(
        a: &'a dyn Operator<T>,
        y: &[T],
        prior: Analysis<'a, T>,
        (misfit, lam): (Misfit, f64),
        options: &'a Options<'a, T>,
    ) -> Result<Self> {
        let omega = prior.omega;
        check_measurements(a, y)?;
        let (taken, signal) = (omega.input_shape(), a.input_shape());
        ensure!(
            shapes_fit(taken, signal),
            "omega takes shape {taken:?}, but A takes {signal:?}"
        );
        ensure!(omega.rows() > 0, "omega is empty");
        options.check(signal, omega.output_shape())?;
        ensure!(
            options.is_plain(),
            "the analysis decoders take no groups, joint, ridge or loss"
        );
        ensure_finite(
            "weights",
            options.weights.unwrap_or_default(),
            omega.output_shape(),
        )?;
        a.check()?;
        omega.check().map_err(|error| match error {
            Error::NonFinite { position, .. } => Error::NonFinite {
                name: "omega".into(),
                position,
            },
            other => other,
        })?;
        let mut penalty = GroupNorm::new(omega, prior.isotropic, options.weights)?;
        penalty.scale *= lam;
        let omega_norm = positive_norm(omega)?;
        let (y, offset, given_norm) = (y.to_vec(), T::zero(), norm(y));
        Ok(Self {
            a,
            prior,
            options,
            misfit,
            penalty,
            omega_norm,
            y,
            offset,
            given_norm,
        })
    }

    /// If `Ω` ignores constants, takes out the one that fits best. Then an offset in the data
    /// changes neither the iterations nor the meaning of the tolerance. Returns the norm of the rest.
    fn remove_offset(&mut self, a_norm: f64) -> Result<f64> {
        let (omega, ones, mut rest) = (
            self.prior.omega,
            vec![T::one(); self.a.cols()],
            self.given_norm,
        );
        let rounding = 4.0 * T::PRECISION * (ones.len() as f64).sqrt();
        if omega.as_gradient().is_none() && norm(&omega.image(&ones)?) > rounding * self.omega_norm
        {
            return Ok(rest);
        }
        let response = self.a.image(&ones)?;
        let size = norm(&response);
        if size <= 1e3 * rounding * a_norm {
            return Ok(rest);
        }
        // A second round removes what rounding left of a large offset.
        for _ in 0..2 {
            let blocks = response.chunks(1024).zip(self.y.chunks(1024));
            let overlap: c64 = blocks
                .map(|(response, y)| dot(response, y).cast::<c64>())
                .sum();
            let mut offset: T = (overlap / size / size).cast();
            if self.options.nonnegative {
                offset = T::of(offset.real_f64().max(-self.offset.real_f64()));
            }
            add_scaled(&mut self.y, -offset, &response);
            self.offset += offset;
            rest = norm(&self.y);
            if overlap.norm() / size < 10.0 * rest {
                break;
            }
        }
        Ok(rest)
    }

    /// Whether the dual points that the solvers find give a duality gap.
    fn has_gap(&self) -> bool {
        let is_plain = !self.prior.reweight && !self.options.nonnegative;
        is_plain && self.misfit == Misfit::Squared && self.a.has_orthonormal_columns()
    }

    pub fn is_small(&self) -> bool {
        self.prior.omega.rows().saturating_mul(self.a.cols()) <= SMALL
    }

    /// The tolerance and the iteration limit.
    pub fn limits(&self) -> (f64, usize) {
        let is_small = self.is_small();
        let tol = match T::PRECISION < 1e-10 {
            true if is_small => 1e-6,
            true if self.has_gap() || self.misfit != Misfit::Squared => 1e-5,
            _ => 1e-4,
        };
        let limit = if is_small { 200_000 } else { 20_000 };
        (
            self.options.tol.unwrap_or(tol),
            self.options.max_iter.unwrap_or(limit),
        )
    }

    pub fn solve(mut self) -> Result<Recovery<T>> {
        let (a, omega) = (self.a, self.prior.omega);
        let a_norm = positive_norm(a)?;
        let size = self.remove_offset(a_norm)?;
        let allowed = if let Misfit::Within(epsilon) = self.misfit {
            epsilon
        } else {
            0.0
        };
        if size <= allowed.max(10.0 * T::PRECISION * self.given_norm) {
            let solution = Solution {
                x: vec![T::zero(); a.cols()],
                force: self.has_gap().then(|| vec![T::zero(); a.cols()]),
                run: Run::idle(Status::Converged),
                method: "closed_form",
                smoothing: None,
            };
            return self.report(solution, Units::ONE);
        }
        let units = Units {
            gain: a_norm,
            measurement: size,
        };
        blend(&mut self.y, size.recip(), []);
        let (tol, limit) = self.limits();
        let mut penalty = self.penalty.clone();
        let misfit = match self.misfit {
            Misfit::Squared => {
                penalty.scale = (penalty.scale / size * self.omega_norm / a_norm).min(1e30);
                Misfit::Squared
            }
            Misfit::Within(epsilon) => {
                penalty.scale = 1.0;
                Misfit::Within(epsilon / size)
            }
        };
        let guess = |x0: &[T]| {
            x0.iter()
                .map(|&x| (x - self.offset).scaled(T::Part::of(units.signal().recip())))
                .collect()
        };
        let rounds = Rounds {
            parts: Parts {
                a,
                a_norm,
                omega,
                omega_norm: self.omega_norm,
                y: &self.y,
                dispensable: if misfit == Misfit::Within(0.0) {
                    0.1 * tol
                } else {
                    0.0
                },
                floor: self
                    .options
                    .nonnegative
                    .then_some(-self.offset.real_f64() / units.signal()),
            },
            misfit,
            tol,
            given_norm: self.given_norm / size,
            limit,
            monitor: self.options.monitor,
            by_gap: self.has_gap(),
            reweight: self.prior.reweight,
        };
        // From a guess this far off, rounding errors would swamp the solution.
        let is_usable = |x: &Vec<T>| norm(x) * T::PRECISION.sqrt() < 1.0;
        let guess = self.options.x0.map(guess).filter(is_usable);
        let solution = rounds.solve(penalty, guess)?;
        self.report(solution, units)
    }

    /// Measures the solution afresh, in the caller's units.
    fn report(mut self, solution: Solution<T>, units: Units) -> Result<Recovery<T>> {
        let (y_unit, x_unit) = (units.measurement, units.signal());
        let Solution {
            mut x,
            force,
            mut run,
            method,
            smoothing,
        } = solution;
        let mut room = Vec::new();
        let analysed = Analysed::of(self.prior.omega, &x, &mut room)?;
        let penalty = x_unit
            * match smoothing {
                Some(smoothing) => self.penalty.smoothed_value(analysed, smoothing),
                None => self.penalty.total(analysed),
            };
        drop(room);
        let mut residual = std::mem::take(&mut self.y);
        let (fit, unit) = (self.a.image(&x)?, x_unit / y_unit);
        blend(&mut residual, 1.0, [(-unit, &fit)]);
        let residual_norm = y_unit * norm(&residual);
        let rounding = (10.0 * T::PRECISION * self.given_norm).powi(2);
        let mut objective = match self.misfit {
            Misfit::Squared => {
                let objective = penalty + 0.5 * residual_norm.powi(2);
                // Without a gap, rounding in the solver's variables could pass for convergence.
                if run.status == Status::Converged && force.is_none() && smoothing.is_none() {
                    let slope = penalty - x_unit * y_unit * real_dot(&residual, &fit);
                    let gain = gain_by_shrinking(slope, (x_unit * norm(&fit)).powi(2));
                    if gain > rounding + 100.0 * self.limits().0 * objective {
                        run.status = Status::Stalled;
                    }
                }
                objective
            }
            Misfit::Within(epsilon) => {
                let slack = y_unit * leniency::<T>(self.limits().0, self.given_norm / y_unit);
                if run.status == Status::Converged && residual_norm > epsilon + slack {
                    run.status = Status::Stalled;
                }
                penalty
            }
        };
        drop(fit);
        let (mut gap, mut dual) = (None, None);
        if let Some(mut force) = force {
            // θ = r + A (Ωᴴu - Aᴴr): the part of the residual that A can reach gives way to the force.
            let work = real_dot(&force, &x);
            blend(&mut force, 1.0, [(-1.0, &self.a.adjoint_image(&residual)?)]);
            let excess = penalty + y_unit.powi(2) * (0.5 * real_dot(&force, &force) - work);
            let relative = if objective <= rounding {
                0.0
            } else {
                excess.max(0.0) / objective
            };
            if run.status == Status::Converged && relative > self.limits().0 + 10.0 * T::PRECISION {
                run.status = Status::Stalled;
            }
            gap = Some(relative);
            blend(&mut residual, y_unit, [(y_unit, &self.a.image(&force)?)]);
            dual = Some(residual);
        }
        let unit = T::Part::of(x_unit);
        x.iter_mut().for_each(|x| *x = x.scaled(unit) + self.offset);
        if self.options.nonnegative {
            // Adding the offset back can round an entry on the floor to just below it.
            x.iter_mut().for_each(|x| *x = T::of(x.real_f64().max(0.0)));
        }
        if gap.is_none() && smoothing.is_none() && self.offset != T::zero() {
            // That rounding can be all of a tiny penalty.
            let rounded = self
                .penalty
                .total(Analysed::of(self.prior.omega, &x, &mut Vec::new())?);
            objective = (objective - penalty).max(0.0) + rounded;
        }
        let mut recovery = Recovery::new(x, method, run, objective, residual_norm);
        (recovery.gap, recovery.dual) = (gap, dual);
        Ok(recovery)
    }
}

/// How much lower the lasso's objective is at the best point between zero and `x`, given its
/// derivatives along `x` there.
fn gain_by_shrinking(slope: f64, curvature: f64) -> f64 {
    let step = (slope / curvature).clamp(0.0, 1.0);
    step * (slope - 0.5 * step * curvature)
}

/// A bound on the norm that can be divided by.
fn positive_norm<T: Scalar>(operator: &dyn Operator<T>) -> Result<f64> {
    spectral_norm(operator).map(|norm| if norm > 0.0 { norm } else { 1.0 })
}
