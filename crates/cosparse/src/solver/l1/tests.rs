//! Each algorithm alone, against the optimality conditions or the planted signal.

use super::{
    ActiveSet, CoordinateDescent, Goal, PrimalDual, Problem, ProximalGradient, Start, Terms,
};
use crate::Status;
use crate::operator::spectral_norm;
use crate::solver::columns::{Columns, Widened};
use crate::testing::{Planted, assert_close, finish};

const LAM: f64 = 0.8;

type Method = fn(&Problem<f64>, &dyn Columns<f64>, Goal) -> Vec<f64>;

/// The solutions of a few problems, in the caller's units. The method knows the norms of the
/// columns if they are `stored`, and else only the operator's.
fn solutions(stored: bool, goal: Goal, solve: Method) -> impl Iterator<Item = (Planted, Vec<f64>)> {
    (0..4).map(move |seed| {
        let planted = Planted::new(seed);
        let matrix = planted.matrix();
        let (a, bound) = (
            Widened::<f64>::new(&matrix).unwrap(),
            [spectral_norm(&matrix).unwrap()],
        );
        let sizes = a.norms().filter(|_| stored).unwrap_or(&bound);
        let problem =
            Problem::new(&a, sizes, &planted.y, Terms::default(), f64::EPSILON, 1e-9).unwrap();
        let x = problem
            .units
            .restore(&solve(&problem, &a, problem.scaled(goal)));
        (Planted::new(seed), x)
    })
}

fn by_active_set(problem: &Problem<f64>, a: &dyn Columns<f64>, goal: Goal) -> Vec<f64> {
    let mut solver = ActiveSet::new(problem, a, goal, Start::default());
    assert_eq!(finish(&mut solver), Status::Converged);
    solver.take_point().unwrap().x
}

fn by_proximal_gradient(problem: &Problem<f64>, _: &dyn Columns<f64>, goal: Goal) -> Vec<f64> {
    let mut solver = ProximalGradient::new(problem, goal, problem.start(None).unwrap());
    assert_eq!(finish(&mut solver), Status::Converged);
    solver.point.x
}

#[test]
fn the_active_set_solves_the_lasso() {
    for (planted, x) in solutions(true, Goal::Penalty(LAM), by_active_set) {
        planted.assert_solves_lasso(&x, LAM);
    }
}

#[test]
fn the_active_set_finds_the_planted_signal_exactly() {
    for (planted, x) in solutions(true, Goal::Residual(0.0), by_active_set) {
        assert_close(&x, &planted.x, 1e-12);
        assert_eq!(x.iter().filter(|&&x| x != 0.0).count(), 3);
    }
}

#[test]
fn coordinate_descent_solves_the_lasso() {
    let solve = |problem: &Problem<f64>, a: &dyn Columns<f64>, goal| {
        let mut solver = CoordinateDescent::new(problem, a, goal, problem.start(None).unwrap());
        // It stalls by design, once an exact method would be cheaper.
        assert!(matches!(
            finish(&mut solver),
            Status::Converged | Status::Stalled
        ));
        solver.point.x
    };
    for (planted, x) in solutions(true, Goal::Penalty(LAM), solve) {
        planted.assert_solves_lasso(&x, LAM);
    }
}

#[test]
fn proximal_gradient_solves_the_lasso() {
    for (planted, x) in solutions(false, Goal::Penalty(LAM), by_proximal_gradient) {
        planted.assert_solves_lasso(&x, LAM);
    }
}

#[test]
fn a_radius_is_the_lasso_at_some_penalty() {
    for (stored, solve) in [
        (true, by_active_set as Method),
        (false, by_proximal_gradient),
    ] {
        for (planted, x) in solutions(stored, Goal::Radius(3.0), solve) {
            assert_close(&[x.iter().map(|x| x.abs()).sum()], &[3.0], 1e-8);
            planted.assert_solves_lasso(&x, planted.correlations(&x)[3]);
        }
    }
}

#[test]
fn the_primal_dual_method_finds_the_planted_signal() {
    let solve = |problem: &Problem<f64>, _: &dyn Columns<f64>, _| {
        let mut solver = PrimalDual::new(problem, 0.0, problem.start(None).unwrap());
        assert_eq!(finish(&mut solver), Status::Converged);
        solver.point.x
    };
    for (planted, x) in solutions(false, Goal::Residual(0.0), solve) {
        assert_close(&x, &planted.x, 1e-7);
    }
}
