//! Whole missing rows or columns, such as the dead traces of a seismic gather.
//!
//! Each recorded line may have a character of its own, which a prior for pictures takes for edges;
//! averaging across lines then does better. So some known lines are withheld and restored too, to
//! learn the best blend of the prior's estimate with linear interpolations between near lines.

use super::hole_map::{HOLE, HoleMap, KNOWN};
use crate::Result;
use crate::array::{Planes, Region, Shape, Stack, Units};
use crate::linalg::conjugate_gradients::solve;

/// Interpolation `r` is between the known lines that are `r`-th nearest on each side.
const RINGS: usize = 3;
/// Of the known lines within `NEAR` of a missing one, every `SPACING`-th is withheld.
pub(super) const NEAR: usize = 24;
const SPACING: usize = 4;
/// Fewer withheld samples than this do not settle the weights.
const FEWEST_SAMPLES: usize = 200;

/// How much of the way to move from the prior's estimate to each interpolation.
pub(super) type Blend = [f32; RINGS];

/// The normal equations for a [`Blend`], with their right-hand side in the last column. Those of
/// separate parts of an image add up.
pub(super) type Equations = [[f64; RINGS + 1]; RINGS];

/// The lines of an image, of which some are missing.
pub(super) struct DeadLines {
    /// The axis along which lines follow each other: 1 for rows, and 2 for columns.
    axis: usize,
    missing: Vec<bool>,
    /// The known lines to withhold.
    withheld: Vec<bool>,
    /// The samples in a line.
    len: usize,
}

impl DeadLines {
    /// The lines along an axis of an image, given which are missing.
    pub fn new(shape: Shape, axis: usize, missing: Vec<bool>) -> Self {
        let (count, len) = (missing.len(), shape[3 - axis]);
        let is_near = |&line: &usize| {
            !missing[line]
                && missing[line.saturating_sub(NEAR)..count.min(line + NEAR)].contains(&true)
        };
        let near = (0..count).filter(is_near);
        let chosen: Vec<usize> = near.skip(SPACING / 2).step_by(SPACING).collect();
        let mut withheld = vec![false; count];
        if chosen.len() * len >= FEWEST_SAMPLES {
            chosen.into_iter().for_each(|line| withheld[line] = true);
        }
        Self {
            axis,
            missing,
            withheld,
            len,
        }
    }

    /// The same lines as a box of the image holds them.
    pub fn within(&self, region: &Region) -> Self {
        let lines = &region.0[self.axis];
        Self {
            axis: self.axis,
            missing: self.missing[lines.clone()].to_vec(),
            withheld: self.withheld[lines.clone()].to_vec(),
            len: region.0[3 - self.axis].len(),
        }
    }

    /// Has `restore` estimate the withheld lines, and compares it with the truth inside a region.
    pub fn validate(
        &self,
        planes: &dyn Planes,
        units: &Units,
        region: &Region,
        restore: &dyn Fn(&dyn Planes) -> Result<Stack>,
    ) -> Result<Equations> {
        let mut sums = Equations::default();
        let lines = region.0[self.axis].clone();
        let tested: Vec<usize> = lines.filter(|&line| self.withheld[line]).collect();
        let known: Vec<usize> = self.lines(false).filter(|&i| !self.withheld[i]).collect();
        if tested.is_empty() || known.is_empty() {
            return Ok(sums);
        }
        let estimate = restore(&Withholding(planes, self))?;
        for plane in 0..planes.count() {
            for &line in &tested {
                let moves = self.moves(estimate.plane(plane), &known, line);
                for &(index, moves) in &moves[region.0[3 - self.axis].clone()] {
                    let mut truth = [0.0];
                    planes.read(plane, index, &mut truth);
                    let error = units.inward(plane, truth[0]) - estimate.plane(plane)[index];
                    for (row, a) in sums.iter_mut().zip(moves) {
                        row.iter_mut()
                            .zip(moves.into_iter().chain([error]))
                            .for_each(|(sum, b)| *sum += f64::from(a * b));
                    }
                }
            }
        }
        Ok(sums)
    }

    pub fn blend(&self, estimate: &mut Stack, blend: Blend) {
        let known: Vec<usize> = self.lines(false).collect();
        for plane in estimate.planes_mut() {
            for line in self.lines(true) {
                for (index, moves) in self.moves(plane, &known, line) {
                    plane[index] += moves
                        .iter()
                        .zip(blend)
                        .map(|(step, weight)| step * weight)
                        .sum::<f32>();
                }
            }
        }
    }

    /// The step from one line to the next, and from one sample of a line to the next.
    fn steps(&self) -> (usize, usize) {
        match self.axis {
            1 => (self.len, 1),
            _ => (1, self.missing.len()),
        }
    }

    fn lines(&self, missing: bool) -> impl Iterator<Item = usize> {
        (0..self.missing.len()).filter(move |&line| self.missing[line] == missing)
    }

    /// Each sample of a line: its index, and how far each interpolation lies from its estimate.
    fn moves(&self, plane: &[f32], known: &[usize], line: usize) -> Vec<(usize, Blend)> {
        let (next, steps) = (known.partition_point(|&other| other < line), self.steps());
        let sample = |at: usize| {
            let value = |line: usize| plane[line * steps.0 + at * steps.1];
            let interpolated = |ring: usize| {
                let (before, after) = (
                    known[next.saturating_sub(ring + 1)],
                    known[(next + ring).min(known.len() - 1)],
                );
                let share = ((line as f32 - before as f32) / (after - before).max(1) as f32)
                    .clamp(0.0, 1.0);
                value(before) + share * (value(after) - value(before))
            };
            (
                line * steps.0 + at * steps.1,
                std::array::from_fn(|ring| interpolated(ring) - value(line)),
            )
        };
        (0..self.len).map(sample).collect()
    }
}

/// The axis whose lines are each wholly missing or wholly known, if one is, and which are missing.
pub(super) fn dead_lines(map: impl Fn(usize) -> HoleMap) -> Option<(usize, Vec<bool>)> {
    [1, 2].into_iter().find_map(|axis| {
        let marks = map(axis).marks;
        let missing = || marks.iter().map(|&mark| mark == HOLE).collect();
        (!marks.contains(&(KNOWN | HOLE))).then(|| (axis, missing()))
    })
}

/// The blend that fits some validations best; zero if they tested nothing.
pub(super) fn best_blend<'a>(parts: impl IntoIterator<Item = &'a Equations>) -> Result<Blend> {
    let mut sums = Equations::default();
    for part in parts {
        let terms = sums.as_flattened_mut().iter_mut().zip(part.as_flattened());
        terms.for_each(|(sum, term)| *sum += term);
    }
    let size: f64 = (0..RINGS).map(|ring| sums[ring][ring]).sum();
    if size == 0.0 {
        return Ok(Blend::default());
    }
    let mut normal = |weights: &[f32], out: &mut [f32]| {
        let product = |row: &[f64; RINGS + 1]| {
            let terms = row.iter().zip(weights);
            terms.map(|(sum, x)| (sum / size) as f32 * x).sum::<f32>()
        };
        let rows = sums.iter().zip(weights);
        (out.iter_mut().zip(rows)).for_each(|(out, (row, x))| *out = product(row) + 1e-4 * x);
        Ok(())
    };
    let side: Vec<f32> = sums.iter().map(|row| (row[RINGS] / size) as f32).collect();
    let mut weights = vec![0.0; side.len()];
    solve(&mut normal, None, &side, &mut weights, 1e-4, 2 * RINGS)?;
    Ok(std::array::from_fn(|ring| weights[ring]))
}

/// Planes in which the withheld lines read as NaN too.
struct Withholding<'a>(&'a dyn Planes, &'a DeadLines);

impl Planes for Withholding<'_> {
    fn shape(&self) -> Shape {
        self.0.shape()
    }

    fn count(&self) -> usize {
        self.0.count()
    }

    fn read(&self, plane: usize, start: usize, out: &mut [f64]) {
        self.0.read(plane, start, out);
        let (withheld, steps) = (&self.1.withheld, self.1.steps());
        for (index, value) in (start..).zip(out) {
            if withheld[index / steps.0 % withheld.len()] {
                *value = f64::NAN;
            }
        }
    }
}
