//! Finds where an image repeats itself so exactly that groups of patches beat the cascade.
//!
//! There a group holds much signal, yet its patches are close; or the cascade has taken the same
//! thing from all of them, which was then no noise but a pattern.

/// The side of a cell, in pixels.
const CELL: usize = 4;
/// Trust begins and is complete at these mean shares, over the cells within this reach.
const BACKING: (f32, f32) = (0.55, 0.8);
const SURROUNDINGS: usize = 10;

/// What one group of patches shows, in units of the noise's variance.
#[derive(Clone, Copy)]
pub(super) struct Signs {
    /// The power that the patches' estimated noises share.
    pub lost: f32,
    /// The mean squared difference from the first patch to the last.
    pub mismatch: f32,
    /// The variance within the mean patch.
    pub variance: f32,
    /// The share of the group's coefficients that hold signal.
    pub density: f32,
}

/// Weighted sums of [`Signs`], and last the sum of the weights, for each cell.
pub(super) struct SignMap {
    sums: Vec<[f32; 5]>,
    /// The cells in a row.
    width: usize,
    first_row: usize,
}

/// For each cell, the groups' share of the answer.
pub(super) struct Trust {
    shares: Vec<f32>,
    width: usize,
}

impl SignMap {
    /// An empty map of some rows of pixels.
    pub fn new(rows: std::ops::Range<usize>, width: usize) -> Self {
        let (first_row, width) = (rows.start / CELL, width.div_ceil(CELL));
        let sums = vec![[0.0; 5]; (rows.end.div_ceil(CELL) - first_row) * width];
        Self {
            sums,
            width,
            first_row,
        }
    }

    #[inline(always)]
    pub fn add(&mut self, (y, x): (usize, usize), weight: f32, signs: Signs) {
        let terms = [
            signs.lost,
            signs.mismatch,
            signs.variance,
            signs.density,
            1.0,
        ];
        let sums = &mut self.sums[(y / CELL - self.first_row) * self.width + x / CELL];
        *sums = std::array::from_fn(|i| sums[i] + weight * terms[i]);
    }

    pub fn merge(&mut self, part: &Self) {
        let sums = self.sums[(part.first_row - self.first_row) * self.width..].as_flattened_mut();
        sums.iter_mut()
            .zip(part.sums.as_flattened())
            .for_each(|(sum, term)| *sum += term);
    }

    pub fn trust(&self) -> Trust {
        let mean = |sums: &[f32; 5]| sums.map(|sum| sum / sums[4].max(f32::MIN_POSITIVE));
        let local: Vec<_> = self.pooled(&self.sums, 1).iter().map(mean).collect();
        let share = |sums: &[f32; 5]| {
            let [lost, mismatch, variance, density, _] = mean(sums);
            // A logistic fit to which estimate was the better, on photographs and on gratings.
            let odds = 14.2
                + 165.0 * lost.clamp(-0.05, 0.1)
                + 5.0 * (density + 1e-4).ln()
                + 1.45 * (variance + 0.01).ln()
                - 4.1 * (mismatch + 0.005).ln();
            if odds.is_finite() {
                (0.5 + odds / 2.5).clamp(0.0, 1.0)
            } else {
                0.0
            }
        };
        let shares: Vec<_> = self
            .pooled(&local, 3)
            .iter()
            .map(|sums| [share(sums), 1.0])
            .collect();
        // A small island is more often chance than a pattern.
        let backed = |([share, _], [sum, count]): (&[f32; 2], [f32; 2])| {
            share * ((sum / count - BACKING.0) / (BACKING.1 - BACKING.0)).clamp(0.0, 1.0)
        };
        let shares = shares
            .iter()
            .zip(self.pooled(&shares, SURROUNDINGS))
            .map(backed)
            .collect();
        Trust {
            shares,
            width: self.width,
        }
    }

    /// The sums over the cells within `radius` of each.
    fn pooled<const N: usize>(&self, cells: &[[f32; N]], reach: usize) -> Vec<[f32; N]> {
        let along = |cells: &[[f32; N]], stride: usize, len: usize| -> Vec<[f32; N]> {
            let sum = |at: usize| {
                let place = at / stride % len;
                let near = place.saturating_sub(reach)..len.min(place + reach + 1);
                near.fold([0.0; N], |sums, other| {
                    let terms = cells[at - place * stride + other * stride];
                    std::array::from_fn(|i| sums[i] + terms[i])
                })
            };
            (0..cells.len()).map(sum).collect()
        };
        along(
            &along(cells, 1, self.width),
            self.width,
            cells.len() / self.width,
        )
    }
}

impl Trust {
    pub fn at(&self, y: usize, x: usize) -> f32 {
        self.shares[y / CELL * self.width + x / CELL]
    }
}
