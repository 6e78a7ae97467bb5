//! The compressible analysis prior: an operator's coefficients follow a generalized Pareto law.
//!
//! A first pass shrinks each patch's coefficients by the penalty `w ln(1 + |z|/L)`. That law is a
//! mixture of Gaussians, and a second pass is the Wiener filter for the variances that the first
//! one found. A patch counts for more in the average when it keeps fewer coefficients, which also
//! chooses among patch sizes, place by place.

use std::f64::consts::PI;

use super::patches::{Average, PatchGrid};
use super::{Denoiser, MULTISCALE, Purpose, each_plane};
use crate::Monitor;
use crate::array::Layout;
use crate::array::Tiling;
use crate::array::{Shape, Stack, cosine_rows, rank, size};
use crate::error::ensure;
use crate::linalg::factor::hermitian_eigen;
use crate::linalg::matrix::multiply;
use crate::linalg::vector::cast;
use crate::linalg::{MatMut, MatRef, vectorized};
use crate::model::cascade::map::lane_sum;
use crate::model::{Patterns, normalize};
use crate::{Error, Result};

/// `w` and `L`, for unit noise. Coefficients below `2√w - L` vanish.
const PENALTY: (f32, f32) = (1.7, 0.16);
/// The sides and strides of the cosine patches of signals, and of volumes.
const RUNS: [(usize, usize); 5] = [(8, 1), (32, 2), (128, 16), (512, 64), (1024, 256)];
const CUBES: [(usize, usize); 2] = [(4, 2), (8, 4)];
/// The most samples that a learned operator's rows may have: it takes their cube to invert it.
const LONGEST_ROW: usize = 2048;

/// One operator for each size of patch, the largest last.
pub(super) struct Analysis(Vec<Frame>);

struct Frame {
    grid: PatchGrid,
    /// Row-major, and scaled so that each coefficient has unit noise.
    rows: Vec<f32>,
    /// The transpose of their pseudo-inverse.
    duals: Vec<f32>,
}

impl Analysis {
    /// Cosine patches of several sizes, for a signal or a volume.
    pub fn cosines(shape: Shape) -> Self {
        let is_volume = rank(shape) > 1;
        let sizes = if is_volume { &CUBES[..] } else { &RUNS[..] };
        let fitting = sizes
            .iter()
            .enumerate()
            .filter(|&(index, &(side, _))| index == 0 || is_volume || side <= shape[2]);
        let frames = fitting.map(|(_, &(side, stride))| {
            let side = shape.map(|len| len.min(side));
            let rows: Vec<f32> = cast(&cosine_rows(side));
            // A window with unit mean square keeps a tone within a few coefficients.
            let taper = (0..side[2])
                .map(|i| (2f64.sqrt() * (PI * (i as f64 + 0.5) / side[2] as f64).sin()) as f32);
            let (stride, taper) = (
                side.map(|side| side.min(stride)),
                (!is_volume).then(|| taper.collect()),
            );
            Frame {
                grid: PatchGrid {
                    side,
                    stride,
                    centred: true,
                    taper,
                },
                duals: rows.clone(),
                rows,
            }
        });
        Self(frames.collect())
    }

    pub fn learned(patterns: &Patterns, layout: &Layout) -> Result<Self> {
        let (grid, len, count) = (
            PatchGrid::of(patterns, layout)?,
            patterns.signal_len(),
            patterns.count(),
        );
        ensure!(
            len <= LONGEST_ROW,
            "an analysis operator that restores has rows of at most {LONGEST_ROW} samples, not {len}"
        );
        let mut rows = patterns.values().to_vec();
        rows.chunks_exact_mut(len)
            .for_each(|row| _ = normalize(row));
        let product = |left: MatRef<f64>, right: MatRef<f64>| {
            let mut out = vec![0.0; left.nrows() * right.ncols()];
            multiply(
                MatMut::from_row_major_slice_mut(&mut out, left.nrows(), right.ncols()),
                left,
                right,
            );
            out
        };
        let omega = MatRef::from_row_major_slice(&rows, count, len);
        let gram = product(omega.transpose(), omega);
        let (values, mut vectors) = hermitian_eigen(MatRef::from_row_major_slice(&gram, len, len))
            .ok_or_else(|| Error::Invalid("the analysis operator cannot be inverted".into()))?;
        for (j, &value) in values.iter().enumerate() {
            let factor = if value > 1e-6 * values[len - 1] {
                value.sqrt().recip()
            } else {
                0.0
            };
            vectors
                .col_mut(j)
                .iter_mut()
                .for_each(|entry| *entry *= factor);
        }
        let inverse = product(vectors.as_ref(), vectors.transpose());
        let duals = cast(&product(
            omega,
            MatRef::from_row_major_slice(&inverse, len, len),
        ));
        Ok(Self(vec![Frame {
            grid,
            rows: cast(&rows),
            duals,
        }]))
    }

    fn pass(
        &self,
        block: &[f32],
        guide: Option<&[f32]>,
        shape: Shape,
        monitor: &dyn Monitor,
    ) -> Result<Vec<f32>> {
        let mut average = Average::new(block.len());
        for frame in &self.0 {
            frame.grid.add(
                (block, guide),
                shape,
                &|patches, guide| Ok(frame.shrink(patches, guide)),
                &mut average,
                monitor,
            )?;
        }
        Ok(average.finish())
    }
}

impl Denoiser for Analysis {
    fn name(&self) -> &'static str {
        "compressible analysis prior"
    }

    fn tiling(&self) -> Tiling {
        self.0[self.0.len() - 1].grid.tiling(2)
    }

    fn ignores_offset(&self) -> bool {
        self.0[0].grid.centred
    }

    fn multiscale(&self) -> (usize, f64) {
        // A filter leaves a signal as sparse in long cosines as it was.
        match self.0[0].grid.taper {
            Some(_) => (0, 30.0),
            None => MULTISCALE,
        }
    }

    fn noise(&self, block: &Stack, purpose: Purpose, monitor: &dyn Monitor) -> Result<Stack> {
        each_plane(self, block, &|plane| {
            let mut guide = self.pass(plane, None, block.shape, monitor)?;
            if matches!(purpose, Purpose::Round(_)) {
                return Ok(guide);
            }
            (guide.iter_mut().zip(plane)).for_each(|(guide, noisy)| *guide = noisy - *guide);
            self.pass(plane, Some(&guide), block.shape, monitor)
        })
    }
}

impl Frame {
    /// A [`Rule`](super::patches::Rule).
    fn shrink(&self, patches: &mut [f32], guide: Option<&[f32]>) -> Vec<f32> {
        let len = size(self.grid.side);
        let (rows, count) = (self.rows.len() / len, patches.len() / len);
        let analyse = |patches: &[f32]| {
            let mut coefficients = vec![0.0; rows * count];
            let out = MatMut::from_column_major_slice_mut(&mut coefficients, rows, count);
            multiply(
                out,
                MatRef::from_row_major_slice(&self.rows, rows, len),
                MatRef::from_column_major_slice(patches, len, count),
            );
            coefficients
        };
        let mut noise = analyse(patches);
        let mut removed = guide.map_or_else(|| noise.clone(), analyse);
        vectorized(
            #[inline(always)]
            || {
                match guide {
                    None => removed.iter_mut().for_each(|z| *z = pareto_removal(*z)),
                    Some(_) => removed.iter_mut().for_each(|z| *z = 1.0 / (1.0 + *z * *z)),
                }
                noise
                    .iter_mut()
                    .zip(&removed)
                    .for_each(|(noise, share)| *noise *= share);
            },
        );
        let duals = MatRef::from_column_major_slice(&self.duals, len, rows);
        multiply(
            MatMut::from_column_major_slice_mut(patches, len, count),
            duals,
            MatRef::from_column_major_slice(&noise, rows, count),
        );
        let weight = |removed: &[f32]| rows as f32 / (1.0 + lane_sum(removed, |share| 1.0 - share));
        removed.chunks_exact(rows).map(weight).collect()
    }
}

/// The share of `z` that the penalty takes away: the larger root of `x + w/(L + x) = |z|` stays.
#[inline(always)]
fn pareto_removal(z: f32) -> f32 {
    let (weight, scale) = PENALTY;
    let (size, shifted) = (z.abs(), z.abs() + scale);
    let discriminant = shifted * shifted - 4.0 * weight;
    let share = 2.0 * weight / ((shifted + discriminant.abs().sqrt()) * size);
    if discriminant > 0.0 { share } else { 1.0 }
}
