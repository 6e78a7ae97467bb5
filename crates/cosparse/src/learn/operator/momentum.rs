//! `min |Ω Y|₁` over uniform normalised tight frames, by annealed momentum along the constraint.
//!
//! Most of a subgradient points off the constraint. Keeping the tangent part, and stepping a set
//! length along it, makes the length a temperature: long steps leave poor local minima, and the
//! last, shrinking geometrically, settle on the kink of a sharp one.

use super::frame::{Frame, Geometry};
use super::{Stages, Trainer, batch_size};
use crate::Result;
use crate::linalg::vector::{add_scaled, dot, norm, scale};
use crate::model::normalize;
use crate::solver::{Solver, Step};

/// The first step from a random start, relative to the frame's norm.
pub(super) const HOT: f64 = 0.35;
/// The first step that refines a frame, without leaving its basin.
pub(super) const WARM: f64 = 0.02;
const COOL: f64 = 1e-3;
const COLD: f64 = 1e-7;
/// The share of the steps that go from cool to cold.
const POLISH: f64 = 0.15;
const MOMENTUM: f64 = 0.8;
/// Rows repel each other beyond this cosine.
const TWIN: f64 = 0.95;
/// The force between two equal rows, relative to the data's pull on a row.
const REPULSION: f64 = 3.0;

struct Momentum<'a, 'b> {
    trainer: &'a mut Trainer<'b>,
    frame: &'a mut Frame,
    stages: Stages<'a>,
    velocity: Frame,
    heat: f64,
    step: usize,
    steps: usize,
}

/// Anneals a feasible frame, from the step length `heat`.
pub(super) fn anneal(
    trainer: &mut Trainer,
    stages: &mut Stages,
    frame: &mut Frame,
    heat: f64,
    steps: usize,
) -> Result<()> {
    let mut solver = Momentum {
        velocity: Frame::zeros(frame.rows, frame.cols),
        stages: *stages,
        trainer,
        frame,
        heat,
        step: 0,
        steps,
    };
    stages.run(&mut solver, steps)
}

impl Momentum<'_, '_> {
    fn relative_length(&self) -> f64 {
        let left = 1.0 - self.step as f64 / self.steps as f64;
        match left > POLISH {
            true => COOL + self.heat * ((left - POLISH) / (1.0 - POLISH)).powi(2),
            false => COLD * (COOL / COLD).powf(left / POLISH),
        }
    }
}

impl Solver for Momentum<'_, '_> {
    fn step(&mut self) -> Result<Step> {
        let length = self.relative_length() * (self.frame.cols as f64).sqrt();
        let (
            Trainer {
                objective,
                generator,
            },
            frame,
        ) = (&mut *self.trainer, &mut *self.frame);
        objective.draw(batch_size(frame), generator);
        let mut gradient = objective.subgradient(frame);
        let geometry = Geometry::new(frame, 1e-3 * frame.row_share());
        part_twins(frame, &geometry.overlaps, &mut gradient);

        scale(&mut self.velocity.values, MOMENTUM);
        add_scaled(&mut self.velocity.values, 1.0, &gradient.values);
        geometry.keep_tangent(frame, &mut self.velocity);
        let (speed, excesses) = (norm(&self.velocity.values), frame.row_excesses());
        if speed > 1e-9 {
            add_scaled(&mut frame.values, -length / speed, &self.velocity.values);
        }
        geometry.balance(frame, excesses);
        frame.tighten(1e-3 * length, &self.stages.within(self.step))?;
        self.step += 1;
        Ok(Step::Continue(None))
    }
}

/// Adds a force between rows that nearly coincide. The constraint allows a repeated basis, and the
/// l1 norm often favours one, but a twin row says nothing new.
fn part_twins(frame: &Frame, overlaps: &Frame, gradient: &mut Frame) {
    // So many rows in so few dimensions cannot all keep their distance.
    if frame.rows > frame.cols.pow(2) {
        return;
    }
    let share = frame.row_share();
    let mean_l1 = dot(&gradient.values, &frame.values) / frame.rows as f64;
    let strength = REPULSION * mean_l1 / share.sqrt();
    for (row, force) in gradient.rows_mut().enumerate() {
        for (other, overlap) in overlaps.row(row).iter().enumerate() {
            if overlap.abs() > TWIN * share && other != row {
                // Across the row and of unit length, so that the force does not fade as they meet.
                let mut toward = frame.row(other).to_vec();
                let own = frame.row(row);
                add_scaled(&mut toward, -overlap / dot(own, own), own);
                normalize(&mut toward);
                let depth = (overlap.abs() / share - TWIN) / (1.0 - TWIN);
                add_scaled(force, (strength * depth).copysign(*overlap), &toward);
            }
        }
    }
}
