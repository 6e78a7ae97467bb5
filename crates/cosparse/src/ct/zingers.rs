//! Wild readings, one or two detectors wide, each of which would draw a line across the slice.

use super::sinogram::{Sinogram, median, peak};

/// A zinger stands out so many times as far as the sharpest detail of a typical view. A thin wire
/// is in every view, so it stays.
const SHARPER: f64 = 3.0;
/// And by this share of a typical view's peak, in case the views are smooth.
const LEAST: f64 = 0.1;
/// The detectors, and the views, whose median a reading is compared with.
const NEAR: usize = 5;

/// The `NEAR` positions around one, of `len`.
fn around(at: usize, len: usize) -> std::ops::Range<usize> {
    let start = at.saturating_sub(NEAR / 2).min(len.saturating_sub(NEAR));
    start..len.min(start + NEAR)
}

fn usual(view: &[f64], at: usize) -> f64 {
    let mut near = [0.0; NEAR];
    near.copy_from_slice(&view[around(at, view.len())]);
    near.sort_unstable_by(f64::total_cmp);
    near[NEAR / 2]
}

pub fn remove(sinogram: &mut Sinogram) {
    let (views, detectors) = (sinogram.views().len(), sinogram.detectors);
    if views < 3 || detectors < NEAR {
        return;
    }
    let excess = |view: &[f64], at: usize| view[at] - usual(view, at);
    let sharpest =
        |view| (0..detectors).fold(0.0, |most: f64, at| most.max(excess(view, at).abs()));
    let sharpest = Vec::from_iter(sinogram.views().map(sharpest));
    let least = (SHARPER * median(sharpest.iter().copied()))
        .max(LEAST * median(sinogram.views().map(peak)));
    let totals = Vec::from_iter(sinogram.views().map(|view| view.iter().sum::<f64>()));
    let suspects = sinogram.values.chunks_mut(detectors).enumerate();
    for (index, view) in suspects.filter(|(index, _)| sharpest[*index] > least) {
        let wild = (0..detectors).filter(|&at| excess(view, at).abs() > least);
        let repairs = Vec::from_iter(wild.map(|at| (at, usual(view, at))));
        let change: f64 = repairs.iter().map(|&(at, usual)| usual - view[at]).sum();
        // A thin plate seen edge-on is as sharp, but every view holds the same mass.
        let surplus = totals[index] - median(around(index, views).map(|other| totals[other]));
        if (surplus + change).abs() < surplus.abs() {
            repairs.into_iter().for_each(|(at, usual)| view[at] = usual);
        }
    }
}
