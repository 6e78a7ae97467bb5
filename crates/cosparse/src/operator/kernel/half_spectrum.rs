//! The Fourier transform between a real array and the half of its spectrum that determines it.

use std::f32::consts::{FRAC_1_SQRT_2, SQRT_2};

use super::fft::{GridFft, RealPlans, as_complex, plan_real};
use super::grid::SHARE;
use super::lines::Axis;
use super::{Direction, Scratch};
use crate::runtime::parallel;
use crate::{Result, c32};

/// Frequencies that are their own mirror images count for half, so that inner products of half
/// spectra are those of the arrays, times a constant.
pub struct HalfSpectrum {
    last: Axis,
    plans: RealPlans<f32>,
    across: GridFft<f32>,
    /// What makes the round trip exact.
    scale: f32,
    room: Scratch<f32>,
}

impl HalfSpectrum {
    /// The transform of any number of arrays of this shape, one after another.
    pub fn new([depth, height, len]: [usize; 3]) -> Result<Self> {
        Ok(Self {
            last: Axis { len, stride: 1 },
            plans: plan_real(len)?,
            across: GridFft::of_blocks(&[depth, height], len / 2 + 1)?,
            scale: ((depth * height * len) as f32).recip(),
            room: Scratch::default(),
        })
    }

    /// The frequencies that are kept along the last axis.
    pub fn kept(&self) -> usize {
        self.last.len / 2 + 1
    }

    pub fn forward(&self, x: &[f32], spectrum: &mut [c32]) {
        let (len, kept, plan) = (self.last.len, self.kept(), &self.plans.0);
        let rows = (SHARE / 2).div_ceil(len);
        let shares = x.chunks(rows * len).zip(spectrum.chunks_mut(rows * kept));
        let workspace = || self.room.take(len + 2 * plan.get_scratch_len());
        parallel::for_each_with(
            self.last.cost(x.len()),
            shares,
            workspace,
            |room, (lines, spectra)| {
                let (room, copy) = room.split_at_mut(2 * plan.get_scratch_len());
                for (line, spectrum) in lines.chunks(len).zip(spectra.chunks_mut(kept)) {
                    copy.copy_from_slice(line);
                    // The plan fails only on lengths that differ from its own.
                    _ = plan.process_with_scratch(copy, spectrum, as_complex(room));
                    self.scale_ends(spectrum, FRAC_1_SQRT_2);
                }
            },
        );
        self.across.transform(spectrum, Direction::Forward);
    }

    /// It spoils the spectrum.
    pub fn inverse(&self, spectrum: &mut [c32], x: &mut [f32]) {
        self.across.transform(spectrum, Direction::Adjoint);
        let (len, kept, plan) = (self.last.len, self.kept(), &self.plans.1);
        let (rows, cost) = ((SHARE / 2).div_ceil(len), self.last.cost(x.len()));
        let shares = x
            .chunks_mut(rows * len)
            .zip(spectrum.chunks_mut(rows * kept));
        let workspace = || self.room.take(2 * plan.get_scratch_len());
        parallel::for_each_with(cost, shares, workspace, |room, (lines, spectra)| {
            for (line, spectrum) in lines.chunks_mut(len).zip(spectra.chunks_mut(kept)) {
                self.scale_ends(spectrum, SQRT_2);
                _ = plan.process_with_scratch(spectrum, line, as_complex(room));
                line.iter_mut().for_each(|value| *value *= self.scale);
            }
        });
    }

    /// Those frequencies of a real line are real, but for rounding errors.
    fn scale_ends(&self, spectrum: &mut [c32], factor: f32) {
        spectrum[0] = c32::from(factor * spectrum[0].re);
        if self.last.len.is_multiple_of(2) {
            let highest = &mut spectrum[self.last.len / 2];
            *highest = c32::from(factor * highest.re);
        }
    }
}
