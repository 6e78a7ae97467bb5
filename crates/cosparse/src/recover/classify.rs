//! Classification: a logistic model for each class, calibrated together.
//!
//! Propagation predicts each sample from all the others at no cost. A temperature, and an offset for
//! each class, are fitted to those predictions (after Platt, 1999).

use std::f64::consts::FRAC_PI_8;

use super::Regression;
use super::generalized::{Design, Tail};
use crate::array::quantile;
use crate::decode::check_measurements;
use crate::error::ensure;
use crate::linalg::vector::{dot, scale};
use crate::linalg::{Mat, factor};
use crate::noise::Loss;
use crate::runtime::try_map;
use crate::solver::bayes::tilted::response;
use crate::{Monitor, Operator, Result};

/// The shape of the gamma prior on the sharpening, whose mode is one. The offsets' prior is a unit Gaussian.
const SHAPE: f64 = 2.0;
const MOST_STEPS: usize = 50;

/// A fitted multinomial logistic model.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Classification {
    /// Each class's log odds, up to a term that all share. Of two classes, only the second has a model.
    pub models: Vec<Regression<f64>>,
}

/// Learns to tell classes from a dense or sparse matrix of `features`, which has a sample in each row.
///
/// The `labels` count from 0, and a sample counts as often as its weight says.
///
/// ```
/// use cosparse::{operator::Dense, recover::classify, Unwatched};
///
/// let features = Dense::row_major(8, 1, [1.0, 2.0, 3.0, 4.0, 7.0, 8.0, 9.0, 10.0])?;
/// let model = classify(&features, &[0, 0, 0, 0, 1, 1, 1, 1], None, &Unwatched)?;
/// let chances = model.predict(&Dense::row_major(1, 1, [9.5])?)?;
/// assert!(chances[0][1] > 0.7);
/// # Ok::<(), cosparse::Error>(())
/// ```
pub fn classify(
    features: &dyn Operator<f64>,
    labels: &[usize],
    weights: Option<&[f64]>,
    monitor: &dyn Monitor,
) -> Result<Classification> {
    let y = Vec::from_iter(labels.iter().map(|&label| label as f64));
    check_measurements(features, &y)?;
    let design = Design::new(features, &y, weights)?;
    // The samples are now in the order of their labels.
    let labels = design.samples.of(labels);
    let mut classes = labels.clone();
    classes.dedup();
    ensure!(classes.len() > 1, "the samples hold only one class");
    let absent = classes
        .iter()
        .zip(0..)
        .find(|(class, count)| **class != *count);
    ensure!(
        absent.is_none(),
        "no sample has the class {}",
        absent.map_or(0, |pair| pair.1)
    );
    let fit = |&class: &usize, monitor: &dyn Monitor| {
        let y = Vec::from_iter(labels.iter().map(|&label| f64::from(label == class)));
        let [heavy, light] = [Tail::Learned, Tail::Gaussian].map(|tail| -> Result<_> {
            let (model, withheld) = design.fit(Loss::Logistic, tail, &y, monitor)?;
            Ok(Scored::new(model, &withheld, &y, &design.samples.weights))
        });
        Ok(Scored::blend([heavy?, light?], &y, &design.samples.weights))
    };
    let fits = match classes.len() {
        2 => vec![fit(&1, monitor)?],
        _ => try_map(usize::MAX, classes.iter(), monitor, fit)?,
    };
    let (mut models, withheld): (Vec<_>, Vec<_>) =
        fits.into_iter().map(|fit| (fit.model, fit.scores)).unzip();
    let (sharpening, offsets) = calibrate(&withheld, &labels, &design.samples.weights);
    let first = if models.len() == 1 { offsets[0] } else { 0.0 };
    for (model, offset) in models.iter_mut().rev().zip(offsets.iter().rev()) {
        sharpen(model, sharpening);
        model.intercept += offset - first;
    }
    Ok(Classification { models })
}

/// A model of one class, and each sample's score as all the others predict it.
struct Scored {
    model: Regression<f64>,
    scores: Vec<f64>,
}

impl Scored {
    /// Doubt about a score draws its probability toward a half (MacKay, 1992).
    fn new(
        mut model: Regression<f64>,
        withheld: &[(f64, f64)],
        y: &[f64],
        weights: &[f64],
    ) -> Self {
        let moderation = |z: &(f64, f64)| (1.0 + FRAC_PI_8 * z.1).powf(-0.5);
        let mut factors = Vec::from_iter(withheld.iter().map(moderation));
        let mut scores = [Vec::from_iter(withheld.iter().map(|z| z.0 * moderation(z)))];
        let labels = Vec::from_iter(y.iter().map(|&y| y as usize));
        let sharpening = calibrate(&scores, &labels, weights).0;
        scale(&mut scores[0], sharpening);
        sharpen(&mut model, sharpening * quantile(&mut factors, 0.5));
        let [scores] = scores;
        Self { model, scores }
    }

    fn loss(&self, y: &[f64], weights: &[f64]) -> f64 {
        let loss = |(&z, y): (&f64, &f64)| response(Loss::Logistic, z)[2] - y * z;
        dot(
            &Vec::from_iter(self.scores.iter().zip(y).map(loss)),
            weights,
        )
    }

    /// Averages the models with a learned and a Gaussian prior, by how well they predict.
    ///
    /// Among thousands of features, a few separate few samples by chance. Withholding a sample does not
    /// undo their choice, so the first model pays for that: the logarithm of the number of such choices.
    fn blend([mut heavy, light]: [Self; 2], y: &[f64], weights: &[f64]) -> Self {
        let inclusion = heavy
            .model
            .recovery
            .inclusion
            .as_deref()
            .unwrap_or_default();
        let chosen: f64 = inclusion.iter().sum();
        let choices = chosen * (inclusion.len().max(1) as f64 / chosen.max(1.0)).ln();
        let lead = heavy.loss(y, weights) + choices - light.loss(y, weights);
        let share = response(Loss::Logistic, lead)[0];
        let mix = |own: &mut f64, other: f64| *own += share * (other - *own);
        let (own, other) = (&mut heavy.model.recovery, &light.model.recovery);
        if let (Some(std), Some(others)) = (&mut own.std, &other.std) {
            for (j, std) in std.iter_mut().enumerate() {
                let mut variance = *std * *std;
                mix(&mut variance, others[j].powi(2));
                *std = (variance + share * (1.0 - share) * (own.x[j] - other.x[j]).powi(2)).sqrt();
            }
            own.objective = dot(std, std);
        }
        (own.x.iter_mut().zip(&other.x)).for_each(|(own, &other)| mix(own, other));
        (heavy.scores.iter_mut().zip(light.scores)).for_each(|(own, other)| mix(own, other));
        mix(&mut heavy.model.intercept, light.model.intercept);
        heavy
    }
}

/// Multiplies all of a model's scores.
fn sharpen(model: &mut Regression<f64>, factor: f64) {
    let recovery = &mut model.recovery;
    for values in recovery.std.iter_mut().chain([&mut recovery.x]) {
        scale(values, factor);
    }
    recovery.objective *= factor * factor;
    model.intercept *= factor;
}

impl Classification {
    /// For each row of `samples`, the probability of each class.
    pub fn predict(&self, samples: &dyn Operator<f64>) -> Result<Vec<Vec<f64>>> {
        let scores = self
            .models
            .iter()
            .map(|model| model.linear(samples))
            .collect::<Result<Vec<_>>>()?;
        Ok((0..samples.rows())
            .map(|i| softmax(of_sample(&scores, i)))
            .collect())
    }
}

/// One sample's score for each class, from each model's scores.
fn of_sample(scores: &[Vec<f64>], i: usize) -> Vec<f64> {
    (scores.len() == 1)
        .then_some(0.0)
        .into_iter()
        .chain(scores.iter().map(|scores| scores[i]))
        .collect()
}

fn softmax(mut scores: Vec<f64>) -> Vec<f64> {
    let peak = scores.iter().copied().fold(f64::MIN, f64::max);
    scores
        .iter_mut()
        .for_each(|score| *score = (*score - peak).exp());
    let total: f64 = scores.iter().sum();
    scores.iter().map(|score| score / total).collect()
}

/// The likeliest factor on the scores, and offset for each class, by Newton's method.
fn calibrate(scores: &[Vec<f64>], labels: &[usize], weights: &[f64]) -> (f64, Vec<f64>) {
    let count = scores.len().max(2);
    // From below, where no probability is saturated, Newton's steps do not overshoot.
    let (mut sharpening, mut offsets) = (0.1f64, vec![0.0; count]);
    for _ in 0..MOST_STEPS {
        let mut curvature = Mat::<f64>::identity(count + 1, count + 1);
        curvature[(count, count)] = SHAPE / (sharpening * sharpening);
        let mut step = Mat::from_fn(count + 1, 1, |k, _| {
            offsets
                .get(k)
                .map_or(SHAPE * (1.0 / sharpening - 1.0), |offset: &f64| -offset)
        });
        for (i, (&label, weight)) in labels.iter().zip(weights).enumerate() {
            let z = of_sample(scores, i);
            let chances = softmax(
                z.iter()
                    .zip(&offsets)
                    .map(|(z, offset)| sharpening * z + offset)
                    .collect(),
            );
            let mean = dot(&chances, &z);
            step[(label, 0)] += weight;
            step[(count, 0)] += weight * (z[label] - mean);
            for (k, chance) in chances.iter().map(|chance| weight * chance).enumerate() {
                step[(k, 0)] -= chance;
                curvature[(k, k)] += chance;
                (k..count).for_each(|other| curvature[(other, k)] -= chance * chances[other]);
                curvature[(count, k)] += chance * (z[k] - mean);
                curvature[(count, count)] += chance * (z[k] - mean).powi(2);
            }
        }
        if !factor::cholesky(curvature.as_mut()) {
            break;
        }
        factor::solve_lower(curvature.as_ref(), step.as_mut());
        factor::solve_lower_adjoint(curvature.as_ref(), step.as_mut());
        let length = (0..count).fold(2.0 * step[(count, 0)].abs() / sharpening, |most, k| {
            most.max(step[(k, 0)].abs())
        });
        sharpening += step[(count, 0)] / length.max(1.0);
        (0..count).for_each(|k| offsets[k] += step[(k, 0)] / length.max(1.0));
        if length < 1e-8 {
            break;
        }
    }
    (sharpening, offsets)
}
