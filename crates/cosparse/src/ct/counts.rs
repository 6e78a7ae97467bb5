//! From raw counts to line integrals, each with the weight of its count.
//!
//! The logarithm of a Poisson count has the inverse of that count as its variance (Sauer and
//! Bouman, "A local update strategy for iterative reconstruction from projections", 1993).

use super::detectors::{bridge, responsive};
use super::sinogram::{Sinogram, median, smoothed};

/// A detector is dead if its flat is below this share of a typical one.
const DEAD: f64 = 0.01;

pub fn take_logarithm(counts: &mut Sinogram, flats: &Sinogram, darks: Option<&Sinogram>) {
    let detectors = counts.detectors;
    let dark = darks.map_or(vec![0.0; detectors], Sinogram::mean_view);
    let mut beam = flats.mean_view();
    (beam.iter_mut().zip(&dark)).for_each(|(beam, dark)| *beam -= dark);
    let (mut working, typical) = (responsive(counts), median(beam.iter().copied()));
    working.retain(|&at| beam[at] > (DEAD * typical).max(0.0));
    if working.is_empty() {
        return counts.values.fill(0.0);
    }
    for view in counts.values.chunks_mut(detectors) {
        (view.iter_mut().zip(&dark)).for_each(|(count, dark)| *count -= dark);
    }
    bridge(&mut counts.values, detectors, &working);
    bridge(&mut beam, detectors, &working);
    // A ray that nothing passed is taken as half the least that was seen.
    let seen = counts.values.iter().copied().filter(|&count| count > 0.0);
    let least = seen.fold(beam[0], f64::min) / 2.0;
    (counts.values.iter_mut()).for_each(|count| *count = count.max(least));
    counts.weights = Some(weights(counts));
    for view in counts.values.chunks_mut(detectors) {
        (view.iter_mut().zip(&beam)).for_each(|(value, beam)| *value = (beam / *value).ln());
    }
}

/// Each variance also gets that of a typical count, since the pixels' own error limits the
/// brightest rays. A count is smoothed first, or the weights would favour its upward errors.
fn weights(counts: &Sinogram) -> Vec<f32> {
    let smooth = (counts.views()).flat_map(|view| (0..view.len()).map(|at| smoothed(view, at)));
    let typical = (smooth.clone().map(f64::ln).sum::<f64>() / counts.values.len() as f64).exp();
    Vec::from_iter(smooth.map(|count| (2.0 * count / (count + typical)).sqrt() as f32))
}
