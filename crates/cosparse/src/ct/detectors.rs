//! Detectors that do not work, and what stands in for them.

use super::sinogram::Sinogram;

/// With fewer views, a detector may well read the same in all by chance.
const VIEWS_TO_BE_STUCK: usize = 16;

/// Those that are not stuck at one value between two that vary.
pub fn responsive(readings: &Sinogram) -> Vec<usize> {
    let varies = |at: usize| {
        readings
            .column(at)
            .any(|value| value != readings.values[at])
    };
    let is_stuck = |at: usize| {
        let is_inside = at > 0 && at + 1 < readings.detectors;
        is_inside && !varies(at) && varies(at - 1) && varies(at + 1)
    };
    let can_tell = readings.views().len() >= VIEWS_TO_BE_STUCK;
    Vec::from_iter((0..readings.detectors).filter(|&at| !(can_tell && is_stuck(at))))
}

/// Interpolates each view between the working detectors, of which there must be one.
pub fn bridge(views: &mut [f64], detectors: usize, working: &[usize]) {
    let (first, last) = (working[0], working[working.len() - 1]);
    for view in views.chunks_mut(detectors) {
        let ends = [view[first], view[last]];
        view[..first].fill(ends[0]);
        view[last..].fill(ends[1]);
        for pair in working.windows(2).filter(|pair| pair[1] > pair[0] + 1) {
            let step = (view[pair[1]] - view[pair[0]]) / (pair[1] - pair[0]) as f64;
            (pair[0] + 1..pair[1]).for_each(|at| view[at] = view[at - 1] + step);
        }
    }
}
