//! Each method against a closed form or the optimality conditions.

use super::{DataTerm, Denoising, Goal, Metric, Misfit, PrimalDual, denoise_chain};
use crate::linalg::random::{gaussian, generator};
use crate::operator::{Gradient, Identity};
use crate::prior::penalty::{GroupNorm, L1Norm, Penalty, Profile};
use crate::testing::{assert_close, dot, finish};
use crate::{Status, Unwatched};

const LEN: usize = 30;

/// Of unit norm.
fn data() -> Vec<f64> {
    let y = gaussian::<f64>(&mut generator(0), LEN);
    y.iter().map(|value| value / dot(&y, &y).sqrt()).collect()
}

/// `argmin ½|y - x|² + penalty(x)`, by the general method.
fn denoised(y: &[f64], penalty: impl Penalty<f64>) -> Vec<f64> {
    let identity = Identity::new(&[LEN]).unwrap();
    let goal = Goal {
        omega: &identity,
        omega_norm: 1.0,
        metric: Metric::Scalar(1.0),
        fit: DataTerm::Dual {
            a: &identity,
            factor: 1.0,
            y,
        },
        misfit: Misfit::Squared,
        penalty: Box::new(penalty),
        floor: None,
        tol: 1e-10,
        by_gap: false,
    };
    let mut solver = PrimalDual::new(goal, None, None).unwrap();
    assert_eq!(finish(&mut solver), Status::Converged);
    solver.estimate().unwrap().0.to_vec()
}

#[test]
fn the_l1_norm_gives_soft_thresholding() {
    let penalty = L1Norm {
        elastic: None,
        weights: vec![0.1; LEN],
        nonnegative: false,
    };
    let expected: Vec<f64> = data().iter().map(|y| y - y.clamp(-0.1, 0.1)).collect();
    assert_close(&denoised(&data(), penalty), &expected, 1e-8);
}

/// `|x|²`, which is no norm.
struct Ridge;

impl Penalty<f64> for Ridge {
    fn value(&self, x: &[f64]) -> f64 {
        dot(x, x)
    }

    fn prox(&self, step: f64, x: &[f64], direction: &[f64], out: &mut [f64]) {
        (0..LEN).for_each(|j| out[j] = (x[j] + step * direction[j]) / (1.0 + 2.0 * step));
    }

    fn conjugate(&self, u: &[f64]) -> f64 {
        dot(u, u) / 4.0
    }

    fn profile(&self) -> Profile {
        Profile {
            terms: LEN,
            slope: 0.1,
            is_curved: true,
        }
    }
}

#[test]
fn another_penalty_needs_only_the_trait() {
    let expected: Vec<f64> = data().iter().map(|y| y / 3.0).collect();
    assert_close(&denoised(&data(), Ridge), &expected, 1e-8);
}

#[test]
fn total_variation_on_a_line_is_optimal_by_both_methods() {
    let (y, omega, lam) = (data(), Gradient::new(&[LEN]).unwrap(), 0.15);
    let mut penalty = GroupNorm::<f64>::new(&omega, false, None).unwrap();
    penalty.scale = lam;
    let (x, _) = denoise_chain(&y, &penalty, &Unwatched).unwrap();
    // The residual's running sum is the dual point: within `lam`, and on it at every jump.
    let mut dual = 0.0;
    for k in 0..LEN - 1 {
        dual += x[k] - y[k];
        let jump = x[k + 1] - x[k];
        assert!(dual.abs() <= lam + 1e-12 && (lam * jump.abs() - dual * jump).abs() < 1e-12);
    }
    assert_close(&[dual + x[LEN - 1] - y[LEN - 1]], &[0.0], 1e-12);

    let mut solver = Denoising::new((&omega, 2.0), &penalty, (&y, 0.0), None, 1e-7);
    assert_eq!(finish(&mut solver), Status::Converged);
    assert_close(&solver.finish().0, &x, 1e-3);
}
