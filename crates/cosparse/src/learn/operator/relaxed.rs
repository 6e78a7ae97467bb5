//! The relaxed formulation of Yaghoobi, Nam, Gribonval and Davies (2012):
//! `min g(Ω Y) + γ/4 |ΩᵀΩ - I|² + λ/4 Σ (|ωᵢ|² - n/a)²`, with `g` a smoothed l1 norm.
//!
//! It is solved by L-BFGS (Nocedal, 1980) with a backtracking line search, for ever less
//! smoothing. With no memory that is their gradient descent.

use std::collections::VecDeque;

use super::frame::Frame;
use super::objective::Objective;
use super::trainer::{Trainer, batch_size};
use crate::linalg::matrix::add_product;
use crate::linalg::vector::{add_scaled, dot, scale};
use crate::operator::{Dense, spectral_norm};
use crate::solver::{Solver, Step};
use crate::{Result, Status};

const SMOOTHINGS: [f64; 3] = [0.1, 0.01, 0.001];
/// A line search needs one objective throughout, so each smoothing keeps one large batch.
const BATCH_GROWTH: usize = 4;
/// `γ` over the data's strongest pull.
const PENALTY: f64 = 4.0;
const MOST_HALVINGS: usize = 20;

/// `s` and `γ`.
#[derive(Clone, Copy)]
struct Weights {
    smoothing: f64,
    tightness: f64,
}

/// A frame with its objective and gradient.
struct Point {
    frame: Frame,
    value: f64,
    gradient: Vec<f64>,
}

/// A past step, and the change of the gradient over it.
struct Secant {
    step: Vec<f64>,
    change: Vec<f64>,
    curvature: f64,
}

struct Relaxed<'a> {
    objective: &'a Objective<'a>,
    weights: Weights,
    point: Point,
    secants: VecDeque<Secant>,
    memory: usize,
    /// The step size along the plain gradient.
    rate: f64,
}

/// Minimises with `memory` secants, in at most `steps` line searches.
pub(super) fn minimize(
    trainer: &mut Trainer,
    frame: &mut Frame,
    memory: usize,
    steps: usize,
) -> Result<()> {
    let Trainer {
        objective,
        generator,
        timeline,
    } = trainer;
    for (stage, smoothing) in SMOOTHINGS.into_iter().enumerate() {
        objective.draw(BATCH_GROWTH * batch_size(frame), generator)?;
        let tightness = tightness(objective, frame)?;
        let weights = Weights {
            smoothing,
            tightness,
        };
        let mut solver = Relaxed {
            objective,
            weights,
            point: evaluate(objective, frame.clone(), weights)?,
            secants: VecDeque::new(),
            memory,
            rate: 0.1,
        };
        timeline.run(&mut solver, (steps + stage) / SMOOTHINGS.len())?;
        *frame = solver.point.frame;
    }
    Ok(())
}

/// `γ`, which must outweigh the data's strongest pull on the frame, or that direction collapses.
/// It comes to about 1.5 for the 24 × 16 operator of the source.
fn tightness(objective: &Objective, frame: &Frame) -> Result<f64> {
    let slope = objective.subgradient(frame)?;
    Ok(PENALTY * spectral_norm::<f64>(&Dense::row_major(slope.rows, slope.cols, slope.values)?)?)
}

fn evaluate(
    objective: &Objective,
    frame: Frame,
    Weights {
        smoothing,
        tightness,
    }: Weights,
) -> Result<Point> {
    let uniformity = tightness / (1.5 * frame.row_share());
    let (mut value, mut gradient) = objective.smoothed(&frame, smoothing)?;
    let (slack, excesses) = (frame.slack(), frame.row_excesses());
    value += tightness / 4.0 * dot(&slack.values, &slack.values);
    value += uniformity / 4.0 * dot(&excesses, &excesses);
    add_product(gradient.view_mut(), tightness, frame.view(), slack.view());
    for (index, row) in gradient.rows_mut().enumerate() {
        add_scaled(row, uniformity * excesses[index], frame.row(index));
    }
    let gradient = gradient.values;
    Ok(Point {
        frame,
        value,
        gradient,
    })
}

impl Relaxed<'_> {
    /// The gradient times the estimate of the inverse Hessian, by the two-loop recursion.
    fn direction(&self) -> Vec<f64> {
        let mut direction = self.point.gradient.clone();
        let mut shares = Vec::with_capacity(self.secants.len());
        for secant in self.secants.iter().rev() {
            let share = dot(&secant.step, &direction) / secant.curvature;
            add_scaled(&mut direction, -share, &secant.change);
            shares.push(share);
        }
        let last = self.secants.back();
        let rate = last.map_or(self.rate, |s| s.curvature / dot(&s.change, &s.change));
        scale(&mut direction, rate);
        for (secant, share) in self.secants.iter().zip(shares.iter().rev()) {
            let returned = dot(&secant.change, &direction) / secant.curvature;
            add_scaled(&mut direction, share - returned, &secant.step);
        }
        direction
    }

    fn remember(&mut self, step: Vec<f64>, next: &Point) {
        let mut change = next.gradient.clone();
        add_scaled(&mut change, -1.0, &self.point.gradient);
        let curvature = dot(&step, &change);
        if curvature > 0.0 {
            self.secants.push_back(Secant {
                step,
                change,
                curvature,
            });
        } else {
            // The objective is concave here, and the old secants would keep the steps short.
            self.secants.clear();
        }
        if self.secants.len() > self.memory {
            self.secants.pop_front();
        }
    }
}

impl Solver for Relaxed<'_> {
    fn step(&mut self) -> Result<Step> {
        let mut step = self.direction();
        scale(&mut step, -1.0);
        for halvings in 0..MOST_HALVINGS {
            let promised = -dot(&step, &self.point.gradient);
            // The products are in single precision, and a smaller gain is lost in their rounding.
            if promised <= 1e-8 * self.point.value {
                break;
            }
            let mut frame = self.point.frame.clone();
            add_scaled(&mut frame.values, 1.0, &step);
            let next = evaluate(self.objective, frame, self.weights)?;
            if next.value <= self.point.value - 1e-4 * promised {
                if self.secants.is_empty() {
                    self.rate *= 1.25 * 0.5f64.powi(halvings as i32);
                }
                self.remember(step, &next);
                self.point = next;
                return Ok(Step::Continue(None));
            }
            scale(&mut step, 0.5);
        }
        Ok(Step::Stop(Status::Stalled))
    }
}
