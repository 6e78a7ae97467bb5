//! The short-time Fourier transform of a signal.

use std::f64::consts::PI;

use super::Table;
use crate::linalg::vector::norm;
use crate::linalg::vectorized;
use crate::operator::kernel::fft::{RealPlans, plan_real};
use crate::{Result, c32};

/// Transforms one frame at a time. White noise of unit variance has unit power in every bin.
pub struct ShortTime {
    pub hop: usize,
    taper: Vec<f32>,
    plans: RealPlans<f32>,
    frame: Vec<f32>,
    /// The last frame's spectrum.
    pub bins: Vec<c32>,
    room: Vec<c32>,
}

impl ShortTime {
    /// Frames of an even length under Hann's taper. They add up to the signal if they overlap fourfold.
    pub fn hann(len: usize, hop: usize) -> Result<Self> {
        Self::new(len, hop, 2)
    }

    /// Frames under the root of that taper, which add up to the signal though they overlap by half.
    pub fn sine(len: usize) -> Result<Self> {
        Self::new(len, len / 2, 1)
    }

    fn new(len: usize, hop: usize, power: i32) -> Result<Self> {
        let taper = Vec::from_iter(
            (0..len).map(|i| (PI * (i as f64 + 0.5) / len as f64).sin().powi(power)),
        );
        let (size, plans) = (norm(&taper), plan_real::<f32>(len)?);
        Ok(Self {
            hop,
            taper: taper.iter().map(|weight| (weight / size) as f32).collect(),
            frame: vec![0.0; len],
            bins: vec![c32::ZERO; len / 2 + 1],
            room: vec![c32::ZERO; plans.0.get_scratch_len().max(plans.1.get_scratch_len())],
            plans,
        })
    }

    /// The frames that fit within so many samples.
    pub fn count(&self, samples: usize) -> usize {
        (samples + self.hop).saturating_sub(self.taper.len()) / self.hop
    }

    /// Sets `bins` to the spectrum of one of a signal's frames.
    pub fn analyse(&mut self, signal: &[f32], index: usize) {
        self.analyse_about(signal, index, 0.0);
    }

    fn analyse_about(&mut self, signal: &[f32], index: usize, level: f32) {
        let terms = self
            .frame
            .iter_mut()
            .zip(&signal[index * self.hop..])
            .zip(&self.taper);
        vectorized(
            #[inline(always)]
            move || terms.for_each(|((out, value), weight)| *out = (value - level) * weight),
        );
        // The plans fail only on lengths that differ from their own.
        _ = self
            .plans
            .0
            .process_with_scratch(&mut self.frame, &mut self.bins, &mut self.room);
    }

    /// Adds the frame whose spectrum is `bins` to a signal, and spoils them.
    pub fn synthesise(&mut self, signal: &mut [f32], index: usize) {
        _ = self
            .plans
            .1
            .process_with_scratch(&mut self.bins, &mut self.frame, &mut self.room);
        let scale = self.hop as f32 / self.taper.len() as f32;
        let terms = signal[index * self.hop..]
            .iter_mut()
            .zip(&self.frame)
            .zip(&self.taper);
        vectorized(
            #[inline(always)]
            move || terms.for_each(|((sum, value), weight)| *sum += scale * value * weight),
        );
    }

    /// The power in each bin of these frames, a row for each; about their own means if `centred`.
    pub fn powers(
        &mut self,
        signal: &[f32],
        frames: impl Iterator<Item = usize>,
        centred: bool,
    ) -> Table {
        let (mut values, len) = (Vec::new(), self.taper.len());
        for index in frames {
            let sum = centred.then(|| signal[index * self.hop..][..len].iter().sum::<f32>());
            self.analyse_about(signal, index, sum.unwrap_or(0.0) / len as f32);
            values.extend(self.bins.iter().map(|bin| bin.norm_sqr().max(Table::LEAST)));
        }
        Table {
            values,
            width: self.bins.len(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::linalg::random::{gaussian, generator};

    #[test]
    fn frames_add_up_to_the_signal_and_noise_keeps_its_power() {
        let signal: Vec<f32> = gaussian(&mut generator(0), 8192);
        for mut transform in [
            ShortTime::hann(64, 16).unwrap(),
            ShortTime::sine(64).unwrap(),
        ] {
            let (mut sum, count) = (vec![0.0; 8192], transform.count(8192));
            for index in 0..count {
                transform.analyse(&signal, index);
                transform.synthesise(&mut sum, index);
            }
            assert!((64..8128).all(|at| (sum[at] - signal[at]).abs() < 1e-5));
            let powers = transform.powers(&signal, 0..count, false).values;
            assert!((powers.iter().sum::<f32>() / powers.len() as f32 - 1.0).abs() < 0.05);
        }
    }
}
