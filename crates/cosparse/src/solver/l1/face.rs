//! Newton's method on the non-zero groups of a penalised quadratic, where the penalty is smooth.
//!
//! Unlike a sweep, a step is indifferent to how the columns are conditioned. Groups may leave, but
//! only a sweep lets one join. Source of the projected search: Bertsekas, "Projected Newton methods
//! for optimization problems with simple constraints", 1982.

use std::ops::Range;

use super::block::Shrinkage;
use crate::linalg::factor::{lower_gram, solve_positive};
use crate::linalg::vector::{add_scaled, dot, norm};
use crate::linalg::{Mat, MatRef, matrix};

/// The share of itself that is added to the Hessian's diagonal, for dependent columns.
const REGULARISATION: f64 = 1e-12;
/// The halvings of a step, both before and after it has shrunk to the nearest kink.
const HALVINGS: i32 = 12;
/// The most entries of the columns.
const MOST_ENTRIES: usize = 1 << 24;

/// The penalty of `x + d`, plus `½|B d|² - ⟨slopes, d⟩`.
#[derive(Default)]
pub(super) struct Face {
    /// The columns of `B`, one after the other.
    pub columns: Vec<f64>,
    pub x: Vec<f64>,
    pub slopes: Vec<f64>,
    pub groups: Vec<(Range<usize>, Shrinkage)>,
}

impl Face {
    /// The multiply-adds that so many columns take, their copy included, if they fit in memory.
    pub fn cost(rows: usize, count: usize) -> Option<usize> {
        (count > 0 && rows.max(count) * count <= MOST_ENTRIES)
            .then(|| count * count * (rows + count) / 2 + 10 * rows * count)
    }

    /// Steps until no group leaves, or until the factors have cost as much as the Gram matrix.
    pub fn minimise(&mut self) {
        let (count, rows) = (self.x.len(), self.columns.len() / self.x.len());
        let lower = lower_gram(MatRef::from_row_major_slice(&self.columns, count, rows));
        let gram = Mat::from_fn(count, count, |i, j| lower[(i.max(j), i.min(j))]);
        for _ in 0..2 + 3 * rows / count {
            let has_left = self.direction(&gram).and_then(|d| self.search(&gram, &d));
            if has_left != Some(true) {
                break;
            }
        }
    }

    fn direction(&self, gram: &Mat<f64>) -> Option<Vec<f64>> {
        let (x, mut hessian, mut side) = (&self.x, gram.clone(), self.slopes.clone());
        for (group, by) in &self.groups {
            let length = norm(&x[group.clone()]);
            let bend = match length > 0.0 {
                true => by.threshold / length,
                false => 0.0,
            };
            for i in group.clone() {
                side[i] -= (bend + by.ridge) * x[i];
                hessian[(i, i)] += by.ridge + REGULARISATION * gram[(i, i)];
                // A length curves across its own direction only.
                for j in group.clone().filter(|_| bend > 0.0) {
                    hessian[(i, j)] += bend * (f64::from(i == j) - x[i] / length * (x[j] / length));
                }
            }
            let has_left = length == 0.0 && by.threshold > 0.0;
            for i in (group.clone()).filter(|&i| has_left || (by.nonnegative && x[i] == 0.0)) {
                hessian.as_mut().row_mut(i).fill(0.0);
                hessian.as_mut().col_mut(i).fill(0.0);
                (hessian[(i, i)], side[i]) = (1.0, 0.0);
            }
        }
        solve_positive(hessian, 0.0, &mut side).map(|()| side)
    }

    /// The entries that a whole step would take past zero, with the share of it that gets them there.
    fn kinks(&self, direction: &[f64]) -> Vec<(f64, Range<usize>)> {
        let mut parts = Vec::new();
        for (group, by) in &self.groups {
            if by.nonnegative {
                parts.extend(group.clone().map(|i| i..i + 1));
            } else if by.threshold > 0.0 {
                parts.push(group.clone());
            }
        }
        let kink = |part: Range<usize>| {
            let x = &self.x[part.clone()];
            let share = -dot(x, x) / dot(x, &direction[part.clone()]);
            (share > 0.0 && share <= 1.0).then_some((share, part))
        };
        parts.into_iter().filter_map(kink).collect()
    }

    /// Takes the longest step that pays, if any does, and says whether it has met a kink.
    fn search(&mut self, gram: &Mat<f64>, direction: &[f64]) -> Option<bool> {
        let (kinks, before) = (self.kinks(direction), self.penalty(&self.x));
        let nearest = kinks.iter().map(|kink| kink.0).fold(1.0, f64::min);
        let halves = || (0..HALVINGS).map(|halvings| 0.5f64.powi(halvings));
        let longer = halves().take_while(|&share| share > nearest);
        for share in longer.chain(halves().map(|half| half * nearest)) {
            let mut x = self.x.clone();
            add_scaled(&mut x, share, direction);
            for (_, part) in kinks.iter().filter(|kink| kink.0 <= share) {
                x[part.clone()].fill(0.0);
            }
            let (mut change, mut turn) = (x.clone(), vec![0.0; x.len()]);
            add_scaled(&mut change, -1.0, &self.x);
            matrix::apply(gram.as_ref(), &change, &mut turn);
            let rise = 0.5 * dot(&change, &turn) - dot(&change, &self.slopes);
            if rise + (self.penalty(&x) - before) <= 16.0 * f64::EPSILON * before {
                add_scaled(&mut self.slopes, -1.0, &turn);
                self.x = x;
                return Some(kinks.iter().any(|kink| kink.0 <= share));
            }
        }
        None
    }

    fn penalty(&self, x: &[f64]) -> f64 {
        let cost = |(group, by): &(Range<usize>, Shrinkage)| by.cost(by.energy(&x[group.clone()]));
        self.groups.iter().map(cost).sum()
    }
}
