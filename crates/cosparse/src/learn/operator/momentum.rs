//! `min |Ω Y|₁` over uniform normalised tight frames, by annealed momentum along the constraint.
//!
//! Most of a subgradient points off the constraint. Keeping the tangent part, and stepping a set
//! length along it, makes the length a temperature: long steps leave poor local minima, and the
//! last, shrinking geometrically, settle on the kink of a sharp one.

use super::frame::Frame;
use super::geometry::Geometry;
use super::trainer::{Trainer, batch_size};
use crate::linalg::vector::{add_scaled, dot, norm, scale};
use crate::model::normalize;
use crate::runtime::parallel::SerialTask;
use crate::solver::{Solver, Step};
use crate::{Error, Result};

/// The first step from a random start, relative to the frame's norm.
pub(super) const HOT: f64 = 0.12;
/// The first step that refines a frame, without leaving its basin.
pub(super) const WARM: f64 = 0.02;
const COOL: f64 = 1e-3;
const COLD: f64 = 1e-7;
/// The share of the steps that go from cool to cold.
const POLISH: f64 = 0.15;
/// The velocity remembers this share of the steps, within these bounds. A long memory averages out
/// the kinks of the l1 norm, and reaches a lower minimum.
const MEMORY: (f64, f64, f64) = (0.03, 5.0, 50.0);
/// How far from tight a step may leave the frame, relative to its length.
const LOOSENESS: f64 = 0.03;
/// Rows repel each other beyond this cosine.
const TWIN: f64 = 0.95;
/// The force between two equal rows, relative to the data's pull on a row.
const REPULSION: f64 = 3.0;
/// The algebra on a frame with more rows can keep every thread busy by itself.
const MOST_SERIAL_ROWS: usize = 256;

struct Momentum<'a, 'b> {
    trainer: &'a mut Trainer<'b>,
    frame: &'a mut Frame,
    velocity: Frame,
    heat: f64,
    step: usize,
    steps: usize,
}

/// Anneals a feasible frame, from the step length `heat`.
pub(super) fn anneal(
    trainer: &mut Trainer,
    frame: &mut Frame,
    heat: f64,
    steps: usize,
) -> Result<()> {
    let (timeline, size) = (trainer.timeline, batch_size(frame));
    trainer.objective.draw(size, &mut trainer.generator)?;
    let mut solver = Momentum {
        velocity: Frame::zeros(frame.rows, frame.cols),
        trainer,
        frame,
        heat,
        step: 0,
        steps,
    };
    timeline.run(&mut solver, steps)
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
    /// The frame's algebra is serial, so it runs beside the gradient and the next batch's reading.
    fn step(&mut self) -> Result<Step> {
        let length = self.relative_length() * (self.frame.cols as f64).sqrt();
        let momentum = 1.0
            - (MEMORY.0 * self.steps as f64)
                .clamp(MEMORY.1, MEMORY.2)
                .recip();
        let Trainer {
            objective,
            generator,
            timeline,
        } = &mut *self.trainer;
        let (frame, velocity, timeline) = (&mut *self.frame, &mut self.velocity, *timeline);
        let (rows, size) = (frame.rows, batch_size(frame));

        let mut geometry = None;
        let mut linearise = || geometry = Some(Geometry::new(frame, 1e-3 * frame.row_share()));
        let mut gradient = share(rows, &mut linearise, |serial| {
            objective.subgradient_beside(serial, frame)
        })?;
        let (geometry, mut outcome) = (geometry.ok_or(Error::Cancelled)?, Ok(true));
        let mut advance = || {
            part_twins(frame, &geometry.overlaps, &mut gradient);
            scale(&mut velocity.values, momentum);
            add_scaled(&mut velocity.values, 1.0, &gradient.values);
            geometry.keep_tangent(frame, velocity, timeline)?;
            let (speed, excesses) = (norm(&velocity.values), frame.row_excesses());
            if speed > 1e-9 {
                add_scaled(&mut frame.values, -length / speed, &velocity.values);
            }
            geometry.balance(frame, excesses);
            frame.tighten(LOOSENESS * length, timeline)
        };
        share(rows, &mut || outcome = advance(), |serial| {
            objective.draw_beside(serial, size, generator)
        })?;
        self.step += 1;
        outcome.map(|_| Step::Continue(None))
    }
}

/// Hands a serial task on a frame of so many rows to `job`, unless it is better done first.
fn share<R>(rows: usize, serial: SerialTask, job: impl FnOnce(SerialTask) -> R) -> R {
    if rows <= MOST_SERIAL_ROWS {
        return job(serial);
    }
    serial();
    job(&mut || ())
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
