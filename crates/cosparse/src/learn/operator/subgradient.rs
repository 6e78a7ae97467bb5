//! `min |Ω Y|₁` over uniform normalised tight frames, by the projected subgradient algorithm of
//! Yaghoobi, Nam, Gribonval and Davies (2012): a step, then one projection on each condition.

use super::frame::Frame;
use super::trainer::{Trainer, batch_size};
use crate::Result;
use crate::linalg::vector::add_scaled;
use crate::solver::{Solver, Step};

/// The rate falls geometrically from 1 to this; halving it whenever the objective rises stalls.
const LAST_RATE: f64 = 1e-3;

struct Subgradient<'a, 'b> {
    trainer: &'a mut Trainer<'b>,
    frame: &'a mut Frame,
    rate: f64,
    decay: f64,
}

pub(super) fn descend(trainer: &mut Trainer, frame: &mut Frame, steps: usize) -> Result<()> {
    let timeline = trainer.timeline;
    let mut solver = Subgradient {
        trainer,
        frame,
        rate: 1.0,
        decay: LAST_RATE.powf(1.0 / steps as f64),
    };
    timeline.run(&mut solver, steps)
}

impl Solver for Subgradient<'_, '_> {
    fn step(&mut self) -> Result<Step> {
        let Trainer {
            objective,
            generator,
            timeline,
        } = &mut *self.trainer;
        objective.draw(batch_size(self.frame), generator)?;
        let gradient = objective.subgradient(self.frame)?;
        add_scaled(&mut self.frame.values, -self.rate, &gradient.values);
        self.frame.tighten(1e-8, *timeline)?;
        self.frame.normalize_rows();
        self.rate *= self.decay;
        Ok(Step::Continue(None))
    }
}
