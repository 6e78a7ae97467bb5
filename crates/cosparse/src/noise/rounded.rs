//! What rounding leaves in data that had less noise than one step.

use std::sync::Arc;

use super::evidence::Evidence;
use super::{Kind, Likelihood, Term};
use crate::Result;
use crate::error::ensure_nonnegative;

/// With fewer levels than this, or if under this share of its changes are single steps, the data is
/// a drawing or a map of labels, and exact.
const STAIRCASE: (usize, f64) = (8, 0.5);
/// A measured level up to this multiple of rounding's own is rounding alone.
const MARGIN: f64 = 1.1;
/// A staircase has at least this share as many repeats as steps. An exact ramp has none.
const PLATEAUS: f64 = 0.25;

pub(super) const KIND: Kind = Kind {
    name: "rounded",
    sets_level: true,
    build: |arguments| Ok(Arc::new(Rounded::new(arguments.number("step", None)?)?)),
    learn,
};

/// An error that is spread evenly over one step.
#[derive(Clone, Copy, Debug)]
pub struct Rounded {
    step: f64,
}

impl Rounded {
    /// Samples that are multiples of this step.
    pub fn new(step: f64) -> Result<Self> {
        ensure_nonnegative("step", step).map(|()| Self { step })
    }
}

impl Term for Rounded {
    fn name(&self) -> &'static str {
        KIND.name
    }

    fn is_gaussian(&self) -> bool {
        true
    }

    fn parameters(&self) -> Vec<(&'static str, Vec<f64>)> {
        vec![("step", vec![self.step])]
    }

    fn std(&self, _: f64) -> f64 {
        self.step / 12f64.sqrt()
    }
}

/// Other noise dithers rounding, and is measured with it. Without any, flat places read as exact.
fn learn(evidence: &Evidence, noise: &mut Likelihood) {
    let Some(term) = evidence.rounding().map(|step| Rounded { step }) else {
        return;
    };
    if noise.typical_std() >= MARGIN * term.std(0.0) || evidence.gaps().count() < STAIRCASE.0 {
        return;
    }
    let lines = evidence
        .blocks
        .iter()
        .flat_map(|block| block.values.chunks(block.shape[2]));
    let changes = lines
        .flat_map(|line| line.windows(2))
        .map(|pair| (pair[1] - pair[0]).abs());
    let mut counts = [0.0; 3];
    changes
        .filter(|change| !change.is_nan())
        .for_each(|change| counts[((change / term.step).round() as usize).min(2)] += 1.0);
    if counts[1] >= STAIRCASE.1 * (counts[1] + counts[2]) && counts[0] >= PLATEAUS * counts[1] {
        noise.remove("white");
        noise.insert(Arc::new(term));
    }
}
