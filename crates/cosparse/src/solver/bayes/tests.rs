//! The Gaussian algebra against its definitions, and the solvers against a planted signal.

use super::algebra::{Algebra, Covariance, Factored, Plan, Sites, System};
use super::mixture::{Cavity, Domain, Window};
use super::{Beliefs, Noise, Propagation, Rounds, Start};
use crate::linalg::random::{gaussian, generator};
use crate::operator::Sparse;
use crate::solver::Units;
use crate::testing::{COLS, Planted, ROWS, assert_close, dot, finish};
use crate::{Operator, Status, Unwatched, c64};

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
            < 200
    );
    planted.matrix().adjoint(&dual, &mut x).unwrap();
    x.iter_mut().zip(&variances).for_each(|(x, d)| *x *= d);
    assert_is_posterior_mean(&planted, &x, &variances);
}

#[test]
fn a_cavity_is_the_estimate_under_a_flat_prior() {
    let (planted, mut variances) = (Planted::new(1), variances());
    let (mut system, noise) = (
        system(&planted, Units::ONE),
        &mut Noise::new(Some(NOISE), 1.0, f64::EPSILON),
    );
    let sites = Sites {
        means: vec![0.0; COLS],
        variances: variances.clone(),
    };
    let (cavities, zeros) = (system.cavities(&sites, noise).unwrap(), sites.means);
    variances[3] = 1e7;
    assert_close(
        &[cavities[3].0],
        &[system.nearest(&zeros, &variances, NOISE).0[3]],
        1e-5,
    );
}

#[test]
fn a_mixtures_moments_are_direct_sums() {
    let (window, reading, c) = (Window::new(1e-3, 1e2, Domain::Real), 1.7f64, 0.4);
    let weights: Vec<f64> = (0..window.len()).map(|k| 1.0 / (1 + k) as f64).collect();
    let cavity = Cavity {
        square: reading * reading,
        variance: c,
        ..Cavity::default()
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
fn propagation_finds_the_planted_signal() {
    let planted = Planted::new(2);
    let units = Units::of(&planted.matrix(), &planted.y).unwrap().unwrap();
    let start = Start {
        variances: vec![1.0; COLS],
        beliefs: Beliefs::new(None, false, &[1.0], [ROWS, COLS]),
        noise: Noise::new(None, COLS as f64 / ROWS as f64, f64::EPSILON),
    };
    let mut state = Propagation::new(&[0; COLS], start);
    assert_eq!(
        finish(&mut Rounds(&mut state, &mut system(&planted, units))),
        Status::Converged
    );
    assert_close(&units.restore(&state.estimate(true).mean), &planted.x, 1e-6);
}

/// All that an exact algebra says, as real numbers.
fn findings(algebra: &mut dyn Factored<c64>, sites: &Sites<c64>) -> Vec<f64> {
    let mut noise = Noise::new(None, 30.0, f64::EPSILON);
    let readings = algebra.cavities(sites, &mut noise).unwrap();
    let blocks = algebra.informations(&sites.variances, NOISE, &[vec![40, 3, 41, 70], vec![299]]);
    let readings = readings
        .iter()
        .flat_map(|&(reading, c)| [reading.re, reading.im, c]);
    let blocks = blocks
        .unwrap()
        .concat()
        .into_iter()
        .flat_map(|z| [z.re, z.im]);
    readings
        .chain(blocks)
        .chain([noise.variance, algebra.deviance().unwrap()])
        .collect()
}

#[test]
fn a_banded_precision_agrees_with_the_covariance() {
    const N: usize = 300;
    let rows = Vec::from_iter((0..N as u32).flat_map(|j| j..j + 5));
    let a = Sparse::from_columns(
        N + 4,
        (0..=N).map(|j| 5 * j).collect(),
        rows,
        gaussian(&mut generator(0), 5 * N),
    )
    .unwrap();
    let y = gaussian::<c64>(&mut generator(1), N + 4);
    let plan = Plan::new((&a, 1), Units::ONE, true, &Unwatched).unwrap();
    assert!(plan.exact < 0.2 * plan.covariance);
    let mut precision = plan.precision(&y, &Unwatched).unwrap().unwrap();
    let mut system = System::of::<c64>(&a, &y, Units::ONE, &Unwatched).unwrap();
    let sites = Sites {
        means: gaussian(&mut generator(2), N),
        variances: (0..N).map(|j| 0.1 + (j % 7) as f64).collect(),
    };
    for _ in ["entries", "steps"] {
        assert_close(
            &findings(&mut precision, &sites),
            &findings(&mut system, &sites),
            1e-6,
        );
        precision.use_steps();
        system.use_steps();
    }
}
