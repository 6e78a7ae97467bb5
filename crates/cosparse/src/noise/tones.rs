//! Tells a signal's noise from its steady tones.
//!
//! In short patches a held chord is as even as noise. But noise has the same power at any
//! resolution, and long windows see between the tones.

use super::evidence::Evidence;
use super::periodogram::{hann, powers};
use crate::array::quantile;
use crate::linalg::vector::norm;
use crate::operator::kernel::fft::GridFft;

const WINDOW: usize = 4096;
/// The lower quartile of a periodogram of noise, over its mean.
const QUARTILE: f64 = 0.2877;
/// A floor that keeps less than this share of its power there, in the geometric mean, is made of tones.
const KEPT: f64 = 0.4;

/// Whether a source has the power of this `table`, in squared `units`, between its tones too.
pub(super) fn lies_between(
    evidence: &Evidence,
    source: usize,
    (table, unit): (&[f64], f64),
) -> bool {
    let len = evidence.blocks[0].shape[2].min(WINDOW);
    let Ok(fft) = GridFft::<f64>::new(&[len]) else {
        return false;
    };
    let taper = Vec::from_iter((0..len).map(|i| hann(i, len)));
    let (unit, mut bins) = (unit * norm(&taper), vec![Vec::new(); table.len()]);
    for block in &evidence.blocks {
        let samples = evidence
            .mixing
            .source(source, &Vec::from_iter(block.planes()));
        for window in samples.chunks_exact(len) {
            // Holes and silence show nothing.
            if window.iter().any(|value| value.is_nan())
                || window.iter().all(|&value| value == window[0])
            {
                continue;
            }
            let tapered = (window.iter().zip(&taper))
                .map(|(value, weight)| (value - window[0]) / unit * weight);
            for (k, &power) in powers(tapered, &fft)[..=len / 2].iter().enumerate() {
                bins[(2 * k * (table.len() - 1) + len / 2) / len].push(power);
            }
        }
    }
    let seen = table
        .iter()
        .zip(&mut bins)
        .filter(|(_, all)| !all.is_empty());
    // Only what rises above the white noise is in question.
    let white = table.iter().copied().fold(f64::INFINITY, f64::min);
    let (kept, claimed) = seen.fold((0.0, 0.0), |(kept, claimed), (power, all)| {
        let share = (quantile(all, 0.25) / QUARTILE / power).clamp(1e-6, 1.0);
        (kept + (power - white) * share.ln(), claimed + power - white)
    });
    kept >= KEPT.ln() * claimed
}
