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
use crate::operator::kernel::fft::{RealPlans, plan_real};
use crate::{Error, Result, c32};

/// `w` and `L`, for unit noise. Coefficients below `2√w - L` vanish.
const PENALTY: (f32, f32) = (1.7, 0.16);
/// The sides and strides of the patches of signals, and of volumes.
const RUNS: [(usize, usize); 6] = [
    (8, 2),
    (32, 8),
    (128, 32),
    (512, 128),
    (2048, 512),
    (8192, 2048),
];
const CUBES: [(usize, usize); 2] = [(4, 2), (8, 4)];
/// A run of this many samples or more is analysed in Fourier's basis, where a tone's phase does not
/// matter, and a transform is fast. One of more than the second must fit four times into the signal.
const LONG_RUNS: (usize, usize) = (128, 512);
/// There the first pass is the garrote with this squared threshold, and the second takes the first's
/// variances this much larger, since shrinkage leaves them low.
const FOURIER: (f32, f32) = (2.8, 1.5);
/// The numbers that a long run is taken to keep in any case: its mean, and what the taper spreads from it.
const UNSHRUNK: f32 = 3.0;
/// The most samples that a learned operator's rows may have: it takes their cube to invert it.
const LONGEST_ROW: usize = 2048;

/// One operator for each size of patch, the largest last.
pub(super) struct Analysis(Vec<Frame>);

struct Frame {
    grid: PatchGrid,
    transform: Transform,
}

enum Transform {
    Rows {
        /// Row-major, and scaled so that each coefficient has unit noise.
        rows: Vec<f32>,
        /// The transpose of their pseudo-inverse.
        duals: Vec<f32>,
    },
    Fourier(RealPlans<f32>),
}

impl Analysis {
    /// Cosine patches of several sizes, for a signal or a volume.
    pub fn cosines(shape: Shape) -> Result<Self> {
        let is_volume = rank(shape) > 1;
        let sizes = if is_volume { &CUBES[..] } else { &RUNS[..] };
        let fitting = sizes.iter().enumerate().filter(|&(index, &(side, _))| {
            index == 0 || is_volume || side <= shape[2].min(LONG_RUNS.1.max(shape[2] / 4))
        });
        let frames = fitting.map(|(_, &(side, stride))| {
            let side = shape.map(|len| len.min(side));
            let (transform, power) = if side[2] >= LONG_RUNS.0 {
                (Transform::Fourier(plan_real(side[2])?), 2)
            } else {
                let rows: Vec<f32> = cast(&cosine_rows(side));
                (
                    Transform::Rows {
                        duals: rows.clone(),
                        rows,
                    },
                    1,
                )
            };
            // A window with unit mean square keeps a tone within a few coefficients.
            let height = f64::sqrt(if power == 1 { 2.0 } else { 8.0 / 3.0 });
            let taper = (0..side[2]).map(|i| {
                (height * (PI * (i as f64 + 0.5) / side[2] as f64).sin().powi(power)) as f32
            });
            let (stride, taper) = (
                side.map(|side| side.min(stride)),
                (!is_volume).then(|| taper.collect()),
            );
            Ok(Frame {
                grid: PatchGrid {
                    side,
                    stride,
                    centred: true,
                    taper,
                },
                transform,
            })
        });
        frames.collect::<Result<_>>().map(Self)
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
            transform: Transform::Rows {
                rows: cast(&rows),
                duals,
            },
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
        match &self.transform {
            Transform::Rows { rows, duals } => self.shrink_by_rows((rows, duals), patches, guide),
            Transform::Fourier(plans) => shrink_spectra(plans, patches, guide),
        }
    }

    fn shrink_by_rows(
        &self,
        (operator, duals): (&[f32], &[f32]),
        patches: &mut [f32],
        guide: Option<&[f32]>,
    ) -> Vec<f32> {
        let len = size(self.grid.side);
        let (rows, count) = (operator.len() / len, patches.len() / len);
        let analyse = |patches: &[f32]| {
            let mut coefficients = vec![0.0; rows * count];
            let out = MatMut::from_column_major_slice_mut(&mut coefficients, rows, count);
            multiply(
                out,
                MatRef::from_row_major_slice(operator, rows, len),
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
        let duals = MatRef::from_column_major_slice(duals, len, rows);
        multiply(
            MatMut::from_column_major_slice_mut(patches, len, count),
            duals,
            MatRef::from_column_major_slice(&noise, rows, count),
        );
        let weight = |removed: &[f32]| rows as f32 / (1.0 + lane_sum(removed, |share| 1.0 - share));
        removed.chunks_exact(rows).map(weight).collect()
    }
}

/// The rule for tapered runs, in Fourier's basis.
fn shrink_spectra(
    (forward, inverse): &RealPlans<f32>,
    patches: &mut [f32],
    guide: Option<&[f32]>,
) -> Vec<f32> {
    let len = forward.len();
    let (mut bins, mut guiding, mut copy) = (
        forward.make_output_vec(),
        forward.make_output_vec(),
        vec![0.0; len],
    );
    let mut room = vec![c32::ZERO; forward.get_scratch_len().max(inverse.get_scratch_len())];
    let (mut removed, unit) = (vec![0.0; bins.len()], 1.0 / len as f32);
    let shrink = |(index, patch): (usize, &mut [f32])| {
        // The plans fail only on lengths that differ from their own.
        _ = forward.process_with_scratch(patch, &mut bins, &mut room);
        if let Some(guide) = guide {
            copy.copy_from_slice(&guide[index * len..][..len]);
            _ = forward.process_with_scratch(&mut copy, &mut guiding, &mut room);
        }
        let (spectrum, guiding, shares) = (&mut bins[..], &guiding[..], &mut removed[..]);
        let kept = vectorized(
            #[inline(always)]
            move || {
                for ((bin, guiding), share) in spectrum.iter_mut().zip(guiding).zip(&mut *shares) {
                    *share = match guide {
                        None => FOURIER.0 / (unit * bin.norm_sqr()).max(FOURIER.0),
                        Some(_) => 1.0 / (1.0 + FOURIER.1 * unit * guiding.norm_sqr()),
                    };
                    *bin *= unit * *share;
                }
                lane_sum(shares, |share| 1.0 - share)
            },
        );
        _ = inverse.process_with_scratch(&mut bins, patch, &mut room);
        len as f32 / (UNSHRUNK + 2.0 * kept)
    };
    patches
        .chunks_exact_mut(len)
        .enumerate()
        .map(shrink)
        .collect()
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
