//! The spectra of small patches, in which noise shows wherever the signal is flat.

use super::periodogram::hann;
use crate::array::{
    Neighbourhood, Planes, Region, Shape, Stack, cosine_line, point, separable, size,
};
use crate::linalg::matrix::multiply;
use crate::linalg::vector::{add_scaled, dot, norm, scale};
use crate::linalg::{MatMut, MatRef};

/// The patches that are transformed at once.
const BATCH: usize = 512;
/// A polynomial of this degree falls wholly in the lowest coefficients.
const TREND: usize = 2;

/// Half-overlapping patches, but for those that hold a hole.
pub struct Patches {
    pub side: Shape,
    /// How many lie along each axis of a block.
    grid: Shape,
    /// Each one's place on the grids of all blocks.
    places: Vec<usize>,
    /// For each plane, each patch's mean.
    pub means: Vec<Vec<f64>>,
    /// For each plane, one patch's coefficients after another's.
    pub coefficients: Vec<Vec<f32>>,
    /// The share of each patch's samples that equal the one before them in every plane.
    pub repeats: Vec<f32>,
    /// How many of each patch's samples lie on a bound.
    pub clipped: Vec<usize>,
}

impl Patches {
    /// The coefficients are in this `unit`. Those of a signal are tapered, to keep a tone within a few.
    pub fn cut(blocks: &[Stack<f64>], side: Shape, unit: f64, bounds: Option<(f64, f64)>) -> Self {
        let (shape, count, len) = (blocks[0].shape, blocks[0].count(), size(side));
        let step = side.map(|side| side.div_ceil(2));
        let counts: Shape = std::array::from_fn(|axis| {
            (shape[axis] + step[axis]).saturating_sub(side[axis]) / step[axis]
        });
        let total = if len < 4 || unit == 0.0 {
            0
        } else {
            size(counts) * blocks.len()
        };
        let mut patches = Self {
            side,
            grid: counts,
            places: Vec::new(),
            means: vec![Vec::new(); count],
            coefficients: vec![Vec::new(); count],
            repeats: Vec::new(),
            clipped: Vec::new(),
        };
        let (mut samples, mut patch) = (vec![Vec::new(); count], Vec::new());
        let rows = if total > 0 {
            patches.rows()
        } else {
            Vec::new()
        };
        let (low, high) = bounds.unwrap_or((f64::NAN, f64::NAN));
        for at in 0..total {
            if at % BATCH == 0 {
                patches.transform(&rows, &mut samples);
            }
            let place = point(counts, at % size(counts));
            let region = Region::at(std::array::from_fn(|axis| place[axis] * step[axis]), side);
            patch.clear();
            for plane in blocks[at / size(counts)].planes() {
                (region.lines(shape)).for_each(|start| patch.extend(&plane[start..][..side[2]]));
            }
            if patch.iter().any(|value: &f64| value.is_nan()) {
                continue;
            }
            let repeats =
                |plane: &[f64]| plane.windows(2).filter(|pair| pair[0] == pair[1]).count();
            let fewest = patch.chunks_exact(len).map(repeats).min().unwrap_or(0);
            patches.places.push(at);
            patches.repeats.push(fewest as f32 / len as f32);
            patches.clipped.push(
                patch
                    .iter()
                    .filter(|&&value| value == low || value == high)
                    .count(),
            );
            for (plane, values) in patch.chunks_exact(len).enumerate() {
                let from = samples[plane].len();
                samples[plane].extend(
                    values
                        .iter()
                        .map(|value| ((value - values[0]) / unit).clamp(-1e12, 1e12)),
                );
                let excess: f64 = samples[plane][from..].iter().sum();
                patches.means[plane].push(values[0] + unit * excess / len as f64);
            }
        }
        patches.transform(&rows, &mut samples);
        patches
    }

    /// Each coefficient's pattern, one after another.
    pub fn rows(&self) -> Vec<f64> {
        separable(self.side, |len| detrended(len, self.side[1] == 1))
    }

    /// Moves each plane's samples to its coefficients.
    fn transform(&mut self, rows: &[f64], samples: &mut [Vec<f64>]) {
        let len = size(self.side);
        for (coefficients, samples) in self
            .coefficients
            .iter_mut()
            .zip(samples)
            .filter(|(_, some)| !some.is_empty())
        {
            let (mut spectra, count) = (vec![0.0; samples.len()], samples.len() / len);
            multiply(
                MatMut::from_column_major_slice_mut(&mut spectra, len, count),
                MatRef::from_row_major_slice(rows, len, len),
                MatRef::from_column_major_slice(samples, len, count),
            );
            coefficients.extend(spectra.into_iter().map(|value| value as f32));
            samples.clear();
        }
    }

    /// For each of the `chosen` patches whose neighbours all are too: its place among them, and the
    /// mean of their `values`.
    pub fn pooled<const N: usize>(
        &self,
        chosen: &[usize],
        values: &[[f64; N]],
    ) -> Vec<(usize, [f64; N])> {
        let (block, neighbourhood) = (size(self.grid), Neighbourhood::new(self.grid, [1; 3]));
        let mut all = vec![
            [f64::NAN; N];
            self.places
                .last()
                .map_or(0, |last| (last + 1).next_multiple_of(block))
        ];
        (chosen.iter().zip(values)).for_each(|(&index, values)| all[self.places[index]] = *values);
        let full = size(self.side.map(|side| if side > 1 { 3 } else { 1 })) as f64;
        let mean = |(place, &index): (usize, &usize)| {
            let (first, at) = (
                self.places[index] / block * block,
                self.places[index] % block,
            );
            let (mut sums, mut count) = (all[first + at], 1.0);
            neighbourhood.for_each(at, |other| {
                (sums, count) = (
                    std::array::from_fn(|i| sums[i] + all[first + other][i]),
                    count + 1.0,
                )
            });
            (count == full && !sums[0].is_nan()).then(|| (place, sums.map(|sum| sum / full)))
        };
        chosen.iter().enumerate().filter_map(mean).collect()
    }

    pub fn len(&self) -> usize {
        self.repeats.len()
    }

    /// Each patch's coefficients in a weighted sum of the planes.
    pub fn mixed(&self, weights: &[f64]) -> Vec<f32> {
        let mut sums = vec![0.0; self.coefficients[0].len()];
        (weights.iter().zip(&self.coefficients))
            .for_each(|(&weight, plane)| add_scaled(&mut sums, weight as f32, plane));
        sums
    }

    /// The patches in which noise would be neither clipped nor blanked out.
    ///
    /// A patch is blank if this share of its samples are repeats. So many may always be clipped.
    pub fn usable(&self, blank: f32, clipped: usize) -> Vec<usize> {
        let mut kept: Vec<usize> = (0..self.len())
            .filter(|&i| self.repeats[i] < blank)
            .collect();
        let mut counts: Vec<usize> = kept.iter().map(|&i| self.clipped[i]).collect();
        if !kept.is_empty() {
            let allowed = *counts.select_nth_unstable(kept.len() / 4).1;
            kept.retain(|&i| self.clipped[i] <= allowed.max(clipped));
        }
        kept
    }
}

/// The cosine transform of a line, changed so that a trend leaks into no higher coefficient.
fn detrended(len: usize, tapered: bool) -> Vec<f64> {
    let mut rows = cosine_line(len);
    for k in 1..len {
        let (earlier, row) = rows.split_at_mut(k * len);
        let row = &mut row[..len];
        for (i, entry) in row.iter_mut().enumerate() {
            let place = (i as f64 + 0.5) / len as f64;
            if k <= TREND {
                *entry = (0.5 - place).powi(k as i32);
            } else if tapered {
                *entry *= hann(i, len);
            }
        }
        let apart = if tapered { TREND + 1 } else { k };
        for other in earlier.chunks_exact(len).take(apart) {
            add_scaled(row, -dot(other, row), other);
        }
        scale(row, 1.0 / norm(row));
    }
    rows
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_transform_is_orthonormal_and_blind_to_a_parabola() {
        let rows = detrended(8, false);
        let parabola: Vec<f64> = (0..8).map(|i| f64::from(3 * i * i - i + 9)).collect();
        for (k, row) in rows.chunks(8).enumerate() {
            assert!(k <= TREND || dot(row, &parabola).abs() < 1e-11);
            for (j, other) in rows.chunks(8).enumerate() {
                assert!((dot(row, other) - f64::from(j == k)).abs() < 1e-13);
            }
        }
    }
}
