//! Whole missing rows or columns, such as the dead traces of a seismic gather.
//!
//! Each recorded line may have a character of its own, which a prior for pictures takes for edges;
//! averaging across lines then does better. So some known lines are hidden and restored too, to
//! learn the best blend of the prior's estimate with linear interpolations between near lines.

use super::conjugate::solve;
use super::planes::{Planes, Shape, Stack, Units, rank};
use crate::Result;

/// Interpolation `r` is between the known lines that are `r`-th nearest on each side.
const RINGS: usize = 3;
/// Of the known lines within `NEAR` of a missing one, every `SPACING`-th is hidden.
const NEAR: usize = 24;
const SPACING: usize = 4;
/// Fewer hidden samples than this do not settle the weights.
const FEWEST_SAMPLES: usize = 200;

/// How much of the way to move from the prior's estimate to each interpolation.
pub(super) type Blend = [f32; RINGS];

/// The lines of an image, of which some are missing.
#[derive(Clone)]
pub(super) struct Traces {
    missing: Vec<bool>,
    /// The samples in a line.
    len: usize,
    /// The step from one line to the next, and from one sample of a line to the next.
    steps: (usize, usize),
}

impl Traces {
    /// `None` unless the planes have two axes, and all their NaN make whole rows or whole columns.
    pub fn find(planes: &dyn Planes) -> Option<Self> {
        let [_, height, width] = Some(planes.shape()).filter(|&shape| rank(shape) == 2)?;
        let (mut in_rows, mut in_columns) = (vec![0; height], vec![0; width]);
        for plane in 0..planes.count() {
            planes.scan(plane, |start, values| {
                for (index, _) in (start..).zip(values).filter(|(_, value)| value.is_nan()) {
                    in_rows[index / width] += 1;
                    in_columns[index % width] += 1;
                }
            });
        }
        let (counts, len, steps) = [
            (in_rows, width, (width, 1)),
            (in_columns, height, (1, width)),
        ]
        .into_iter()
        .find(|(counts, len, _)| {
            counts
                .iter()
                .all(|&count| count == 0 || count == len * planes.count())
        })?;
        Some(Self {
            missing: counts.iter().map(|&count| count > 0).collect(),
            len,
            steps,
        })
    }

    /// Learns the blend, given a way to `restore` planes. `None` if too little is known.
    pub fn learn(
        &self,
        planes: &dyn Planes,
        units: &Units,
        restore: &dyn Fn(&dyn Planes) -> Result<Stack>,
    ) -> Result<Option<Blend>> {
        let count = self.missing.len();
        let is_near = |&line: &usize| {
            self.missing[line.saturating_sub(NEAR)..count.min(line + NEAR)].contains(&true)
        };
        let hidden: Vec<usize> = self
            .lines(false)
            .filter(is_near)
            .skip(SPACING / 2)
            .step_by(SPACING)
            .collect();
        if hidden.len() * self.len < FEWEST_SAMPLES {
            return Ok(None);
        }
        let mut fewer = self.clone();
        hidden.iter().for_each(|&line| fewer.missing[line] = true);
        let (estimate, known) = (
            restore(&Hiding(planes, &fewer))?,
            fewer.lines(false).collect::<Vec<_>>(),
        );
        // The normal equations of least squares, with their right-hand side in the last column.
        let mut sums = [[0.0; RINGS + 1]; RINGS];
        for plane in 0..planes.count() {
            for &line in &hidden {
                for (index, moves) in self.moves(estimate.plane(plane), &known, line) {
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
        let size = (0..RINGS)
            .map(|ring| sums[ring][ring])
            .sum::<f64>()
            .max(f64::MIN_POSITIVE);
        let normal = |weights: &[f32]| {
            let product = |row: &[f64; RINGS + 1]| {
                row.iter()
                    .zip(weights)
                    .map(|(sum, weight)| (sum / size) as f32 * weight)
                    .sum::<f32>()
            };
            Ok(sums
                .iter()
                .zip(weights)
                .map(|(row, weight)| product(row) + 1e-4 * weight)
                .collect())
        };
        let side = sums.iter().map(|row| (row[RINGS] / size) as f32).collect();
        Ok(solve(
            &normal,
            &|values| Ok(values.to_vec()),
            side,
            1e-4,
            2 * RINGS,
        )?
        .try_into()
        .ok())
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

    fn lines(&self, missing: bool) -> impl Iterator<Item = usize> {
        (0..self.missing.len()).filter(move |&line| self.missing[line] == missing)
    }

    /// Each sample of a line: its index, and how far each interpolation lies from its estimate.
    fn moves(&self, plane: &[f32], known: &[usize], line: usize) -> Vec<(usize, Blend)> {
        let next = known.partition_point(|&other| other < line);
        let sample = |at: usize| {
            let value = |line: usize| plane[line * self.steps.0 + at * self.steps.1];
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
                line * self.steps.0 + at * self.steps.1,
                std::array::from_fn(|ring| interpolated(ring) - value(line)),
            )
        };
        (0..self.len).map(sample).collect()
    }
}

/// Planes in which more lines read as NaN.
struct Hiding<'a>(&'a dyn Planes, &'a Traces);

impl Planes for Hiding<'_> {
    fn shape(&self) -> Shape {
        self.0.shape()
    }

    fn count(&self) -> usize {
        self.0.count()
    }

    fn read(&self, plane: usize, start: usize, out: &mut [f64]) {
        self.0.read(plane, start, out);
        let Traces { missing, steps, .. } = self.1;
        for (index, value) in (start..).zip(out) {
            if missing[index / steps.0 % missing.len()] {
                *value = f64::NAN;
            }
        }
    }
}
