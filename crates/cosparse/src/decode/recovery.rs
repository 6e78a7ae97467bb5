//! What every decoder returns.

use crate::noise::Noise;
use crate::prior::Prior;
use crate::solver::Run;
use crate::{Scalar, Status};

/// An estimate, with the report on how it was found.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Recovery<T: Scalar> {
    /// The estimate, flat in the operator's input shape.
    pub x: Vec<T>,
    /// Why the solve stopped. Only [`Status::Converged`] vouches for `x`.
    pub status: Status,
    /// The algorithm that the decoder chose.
    pub method: &'static str,
    /// The steps that it took.
    pub iterations: usize,
    /// The value at `x` of what the decoder minimises.
    pub objective: f64,
    /// The relative duality gap, where the problem has one.
    pub gap: Option<f64>,
    /// The dual point that certifies `gap`, one entry for each measurement.
    pub dual: Option<Vec<T>>,
    /// `|y - A x|₂`.
    pub residual_norm: f64,
    /// The noise's standard deviation, where it is learned.
    pub noise_std: Option<f64>,
    /// The noise's model, where it is learned.
    pub noise: Option<Noise>,
    /// Each entry's error bar, where they are learned.
    pub std: Option<Vec<T::Real>>,
    /// The prior of the coefficients, where one is given or learned.
    pub prior: Option<Prior>,
    /// The prior learned for each band of a multiscale basis, coarsest first.
    pub band_priors: Vec<Prior>,
    /// For each coefficient, or each group in the order of the labels, the probability that it matters,
    /// where that is learned. See [`select`](crate::recover::select).
    pub inclusion: Option<Vec<f64>>,
    /// For each likely effect among like columns, the entries that may carry it and their
    /// probabilities. See [`credible_sets`](crate::recover::credible_sets).
    pub effects: Vec<Vec<(usize, f64)>>,
    /// Draws of the estimate's error, where a regression needs them.
    pub(crate) errors: Vec<Vec<T>>,
}

impl<T: Scalar> Recovery<T> {
    /// A report with none of the optional parts.
    pub(crate) fn new(
        x: Vec<T>,
        method: &'static str,
        run: Run,
        objective: f64,
        residual_norm: f64,
    ) -> Self {
        Self {
            x,
            status: run.status,
            method,
            iterations: run.iterations,
            objective,
            gap: None,
            dual: None,
            residual_norm,
            noise_std: None,
            noise: None,
            std: None,
            prior: None,
            band_priors: Vec::new(),
            inclusion: None,
            effects: Vec::new(),
            errors: Vec::new(),
        }
    }

    /// Whether the result meets the tolerance.
    pub fn converged(&self) -> bool {
        self.status == Status::Converged
    }
}
