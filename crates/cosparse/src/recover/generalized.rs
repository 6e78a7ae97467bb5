//! Regression of counts and of labels: a linear model of the logarithm of a rate, or of the odds.

use super::inference::{Inference, MOST_ROUNDS};
use super::samples::Samples;
use super::standard::{Size, Standard};
use super::task::Task;
use super::{Regression, Uncertainty};
use crate::decode::check_measurements;
use crate::error::ensure;
use crate::linalg::random::{gaussian, generator};
use crate::linalg::vector::{distance, dot, scale};
use crate::noise::Loss;
use crate::operator::Sparse;
use crate::runtime::Stages;
use crate::solver::Units;
use crate::solver::bayes::algebra::{Generalized, Moments, Sites};
use crate::solver::bayes::{Beliefs, Noise, Start};
use crate::{Monitor, Operator, Result, Status};

/// The distance from rest at which the samples' sites stop, in posterior standard deviations.
const TOLERANCE: f64 = 0.1;
/// The rounds in which a Gaussian prior's variance and the samples' sites settle.
const GAUSSIAN_ROUNDS: usize = 12;

/// The kind of prior that the coefficients have.
#[derive(Clone, Copy, PartialEq)]
pub enum Tail {
    Gaussian,
    Learned,
}

/// Fits `counts ≈ exp(features · coefficients + intercept)`; a sample counts as often as its weight says.
///
/// The counts follow Poisson's law, or scatter more: the report's `noise_std` says by what factor.
/// The model's [`Uncertainty`] is that of the logarithm of the rate.
///
/// ```
/// use cosparse::{operator::Dense, recover::regress_counts, Unwatched};
///
/// let features = Dense::row_major(5, 1, [0.0, 1.0, 2.0, 3.0, 4.0])?;
/// let model = regress_counts(&features, &[50.0, 100.0, 200.0, 400.0, 800.0], None, &Unwatched)?;
/// assert!((model.recovery.x[0] - 2f64.ln()).abs() < 0.01);
/// # Ok::<(), cosparse::Error>(())
/// ```
pub fn regress_counts(
    features: &dyn Operator<f64>,
    counts: &[f64],
    weights: Option<&[f64]>,
    monitor: &dyn Monitor,
) -> Result<Regression<f64>> {
    check_measurements(features, counts)?;
    Loss::Poisson.check(counts)?;
    let design = Design::new(features, counts, weights)?;
    let counts = design.samples.of(counts);
    ensure!(
        counts.iter().any(|&count| count > 0.0),
        "the counts are all zero, so they have no rate"
    );
    Ok(design
        .fit(Loss::Poisson, Tail::Learned, &counts, monitor)?
        .0)
}

/// The distinct samples, and their standardised features.
pub struct Design {
    pub samples: Samples,
    standard: Standard<f64>,
}

impl Design {
    pub fn new(features: &dyn Operator<f64>, y: &[f64], weights: Option<&[f64]>) -> Result<Self> {
        features.check()?;
        let sparse = features
            .matrix()
            .map(|_| Sparse::find(features, &crate::Unwatched))
            .transpose()?
            .flatten();
        let features = sparse.as_ref().map_or(features, |sparse| sparse);
        let mut samples = Samples::new(y.len(), weights)?;
        // Weights that add up to one still stand for whole samples.
        let factor = 1.0 / samples.mean_weight().min(1.0);
        scale(&mut samples.weights, factor);
        let samples = samples.distinct(features, y)?;
        let own = samples.features(features)?;
        let standard = Standard::new(own.as_deref().unwrap_or(features), Size::WherePresent)?;
        Ok(Self { samples, standard })
    }

    /// The model of these samples' `y`, and for labels, the mean and variance of each one's linear prediction
    /// from all the others.
    pub fn fit(
        &self,
        loss: Loss,
        tail: Tail,
        y: &[f64],
        monitor: &dyn Monitor,
    ) -> Result<(Regression<f64>, Vec<Moments>)> {
        let (a, monitor) = (&*self.standard.a, &Stages::new(monitor));
        // Coefficients of about one then change a prediction by about one.
        let (m, n, unit) = (
            a.rows(),
            a.cols(),
            (y.len() as f64 / self.standard.energy.max(1.0)).sqrt(),
        );
        let noise = Noise::new(Some(1.0), 1.0, f64::EPSILON);
        let task = Task {
            a,
            y,
            units: Units {
                gain: 1.0,
                measurement: unit,
            },
            bands: &vec![0; n],
            sharing: None,
            given: None,
            nonnegative: false,
            noise,
            expects_noise: true,
            is_rough: false,
            wants_errors: loss == Loss::Poisson,
            max_iter: MOST_ROUNDS,
            monitor,
        };
        let start = Start {
            // A Gaussian variance falls much faster than it rises.
            variances: vec![if tail == Tail::Gaussian { 16.0 } else { 1.0 }; n],
            beliefs: Beliefs::new(None, false, &[1.0], [m.min(n), n]),
            noise,
        };
        let mut algebra = Generalized::new((a, unit), loss, (y, &self.samples.weights), monitor)?;
        let mut inference = Inference::new(&task, start);
        if tail == Tail::Gaussian {
            inference.state.gaussian_rounds = GAUSSIAN_ROUNDS;
            inference.rounds(&mut algebra, GAUSSIAN_ROUNDS)?;
        } else {
            inference.finish(&mut algebra)?;
        }
        while inference.run.status == Status::Converged
            && algebra.unrest > TOLERANCE
            && !inference.state.wanders()
        {
            inference.finish(&mut algebra)?;
        }
        let (mut outcome, status) = (
            inference.outcome("expectation_propagation", true),
            inference.run.status,
        );
        let mut withheld = vec![(0.0, 1.0); m];
        if status != Status::Cancelled && loss == Loss::Logistic {
            let state = &inference.state;
            // Sites that are held back would understate each sample's pull on the fit.
            let sites = Sites {
                means: state.sites.means.clone(),
                variances: state.widened(&algebra),
            };
            withheld = algebra.withheld(&outcome.posterior.mean, &sites, noise)?;
        }
        if status != Status::Cancelled && tail == Tail::Learned {
            outcome.errors = inference.errors(&algebra)?;
            if algebra.is_exact() {
                algebra.factored(|exact| inference.select_afresh(&mut outcome, exact))?;
            }
        }
        let mut recovery = task.report(outcome, None)?;
        let (means, middle, variance) = algebra.centre()?;
        let (offsets, mut errors) = (
            gaussian::<f64>(&mut generator(11), recovery.errors.len()),
            Vec::new(),
        );
        for (error, offset) in recovery.errors.iter().zip(&offsets) {
            errors.extend(error);
            errors.push(offset * variance.sqrt() - dot(&means, error));
        }
        scale(&mut errors, (offsets.len().max(1) as f64).powf(-0.5));
        let mut uncertainty = Uncertainty {
            features: n,
            errors,
            noise: 0.0,
        };
        uncertainty.unstandardise(&self.standard.shifts, &self.standard.factors);
        let intercept = middle - dot(&means, &recovery.x);
        let expected = Vec::from_iter(
            a.image(&recovery.x)?
                .iter()
                .map(|z| loss.mean(z + intercept)),
        );
        (recovery.status, recovery.residual_norm) = (status, distance(y, &expected));
        recovery.noise_std = (loss == Loss::Poisson).then(|| algebra.dispersion.sqrt());
        let intercept = intercept + self.standard.restore(&mut recovery);
        Ok((
            Regression {
                recovery,
                intercept,
                uncertainty,
                loss,
            },
            withheld,
        ))
    }
}
