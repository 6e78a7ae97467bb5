//! The Gaussian algebra against its definitions, and the solvers against a planted signal.

use super::mixture::{Cavity, Window};
use super::{Beliefs, Covariance, Hypothesis, Noise, Propagation, Sampling, Start, System};
use crate::solver::Units;
use crate::testing::{COLS, Planted, ROWS, assert_close, dot, finish};
use crate::{Operator, Status, Unwatched};

const NOISE: f64 = 0.3;

fn variances() -> Vec<f64> {
    (0..COLS).map(|j| 0.1 + (j % 7) as f64).collect()
}

fn system(planted: &Planted, units: Units) -> System<f64> {
    System::of::<f64>(&planted.matrix(), &planted.y, units, &Unwatched).unwrap()
}

/// Holds `x` to the condition for the posterior mean: `x = D Aᵀ (y - A x) / noise`.
fn assert_is_posterior_mean(planted: &Planted, x: &[f64], variances: &[f64]) {
    let slopes = planted.correlations(x).into_iter().zip(variances);
    let expected: Vec<f64> = slopes.map(|(slope, d)| slope * d / NOISE).collect();
    assert_close(x, &expected, 1e-7);
}

#[test]
fn the_factored_and_the_iterative_solve_give_the_posterior_mean() {
    let (planted, variances) = (Planted::new(0), variances());
    let factored = system(&planted, Units::ONE).nearest(&[0.0; COLS], &variances, NOISE);
    assert_is_posterior_mean(&planted, &factored.0, &variances);

    let covariance = Covariance {
        a: &planted.matrix(),
        variances: &variances,
        noise: NOISE,
        preconditioner: None,
        monitor: &Unwatched,
    };
    let (mut dual, mut x) = ([0.0; ROWS], [0.0; COLS]);
    assert!(
        covariance
            .solve_afresh(&planted.y, &mut dual, 1e-13, 200)
            .unwrap()
    );
    planted.matrix().adjoint(&dual, &mut x).unwrap();
    x.iter_mut().zip(&variances).for_each(|(x, d)| *x *= d);
    assert_is_posterior_mean(&planted, &x, &variances);
}

#[test]
fn a_cavity_is_the_estimate_under_a_flat_prior() {
    let (planted, mut variances) = (Planted::new(1), variances());
    let (system, zeros) = (system(&planted, Units::ONE), [0.0; COLS]);
    let noise = &mut Noise::new(Some(NOISE), 1.0, f64::EPSILON);
    let (cavities, mean) = system
        .whiten(&zeros, &variances, noise)
        .read(&zeros, &variances);
    assert_is_posterior_mean(&planted, &mean, &variances);
    variances[3] = 1e7;
    assert_close(
        &[cavities[3].0],
        &[system.nearest(&zeros, &variances, NOISE).0[3]],
        1e-5,
    );
}

#[test]
fn a_mixtures_moments_are_direct_sums() {
    let (window, reading, c) = (Window::new(1e-3, 1e2, false), 1.7f64, 0.4);
    let weights: Vec<f64> = (0..window.len()).map(|k| 1.0 / (1 + k) as f64).collect();
    let cavity = Cavity {
        square: reading * reading,
        variance: c,
        count: 1.0,
    };
    let mut row = vec![0.0; window.len()];
    window.likelihoods(&[cavity], &mut row);
    let found = window.moments(&weights, &row, cavity);

    let expectation = |value: &dyn Fn(f64) -> f64| {
        let density = |v: f64| (-0.5 * cavity.square / (v + c)).exp() / (v + c).sqrt();
        let terms = window
            .variances
            .iter()
            .map(|&v| density(v) * value(v / (v + c)));
        dot(&terms.collect::<Vec<_>>(), &weights)
    };
    let total = expectation(&|_| 1.0);
    let mean = expectation(&|gain| gain * reading) / total;
    let square = expectation(&|gain| gain * c + (gain * reading).powi(2)) / total;
    assert_close(
        &[found.gain * reading, found.variance],
        &[mean, square - mean * mean],
        1e-6,
    );
}

#[test]
fn propagation_and_sampling_find_the_planted_signal() {
    let planted = Planted::new(2);
    let units = Units::of(&planted.matrix(), &planted.y).unwrap().unwrap();
    let (system, bands) = (system(&planted, units), [0; COLS]);
    let start = Start {
        variances: vec![1.0; COLS],
        beliefs: Beliefs::new(None, &[1.0], [ROWS, COLS]),
        noise: Noise::new(None, COLS as f64 / ROWS as f64, f64::EPSILON),
    };
    let mut propagation = Propagation::new(&system, &bands, start.clone());
    assert_eq!(finish(&mut propagation), Status::Converged);
    assert_close(
        &units.restore(&propagation.posterior.mean),
        &planted.x,
        1e-6,
    );

    let entries = Hypothesis::entries(&system, &bands, system.rows.as_ref());
    let mut sampling = Sampling::new(&[(&entries, &start); 4]);
    finish(&mut sampling);
    assert_close(
        &units.restore(&sampling.posterior().unwrap().mean),
        &planted.x,
        1e-4,
    );
}
