//! Objects that are wider than the detector.
//!
//! Their unseen parts still absorb, so the slice is solved on a grid that holds them. Each view is
//! continued as that of a uniform disc (after Hsieh and others, "A novel reconstruction algorithm
//! to extend the CT scan field-of-view", 2004), which sizes that grid and gives the first estimate.

use super::sinogram::{Sinogram, ends, median, peak};
use crate::array::quantile;

/// The most by which a view is taken to pass the detector's end, as a factor on its distance from the axis.
const FARTHEST: f64 = 2.0;
/// A view is markedly cut off if its end has this share of its peak. A disc then lacks 5% of its width.
const MARKED: f64 = 0.3;
/// An end below this share of the peak sees only air.
const AIR: f64 = 0.05;
/// The share of the views that may be wider than the rest by chance.
const BY_CHANCE: f64 = 0.05;
/// A view holds only noise if its peak is below so many times the noise's deviation.
const FAINT: f64 = 6.0;

fn is_empty(sinogram: &Sinogram) -> bool {
    median(sinogram.views().map(peak)) <= FAINT * sinogram.roughness()
}

/// For each view, the value at each end as a share of its peak.
fn shares(sinogram: &Sinogram) -> Vec<[f64; 2]> {
    let is_empty = is_empty(sinogram);
    let of_view = |view: &[f64]| match is_empty || peak(view) == 0.0 {
        true => [0.0; 2],
        false => ends(view).map(|end| end.max(0.0) / peak(view)),
    };
    sinogram.views().map(of_view).collect()
}

/// The share at each end that only a few views pass.
fn widest(sinogram: &Sinogram) -> [f64; 2] {
    let shares = shares(sinogram);
    let at_end = |end: usize| Vec::from_iter(shares.iter().map(|shares| shares[end]));
    [0, 1].map(|end| quantile(&mut at_end(end), 1.0 - BY_CHANCE))
}

pub fn is_marked(sinogram: &Sinogram) -> bool {
    widest(sinogram).iter().any(|&share| share > MARKED)
}

/// Whether there is an object, with air at both ends.
pub fn is_whole(sinogram: &Sinogram) -> bool {
    !is_empty(sinogram) && widest(sinogram).iter().all(|&share| share < AIR)
}

/// The radius of a disc whose chord at the distance 1 is this share of its diameter.
fn radius(share: f64) -> f64 {
    (1.0 - share * share).max(FARTHEST.powi(-2)).sqrt().recip()
}

/// How far from the axis the object reaches, if the detector reaches these `spans`.
pub fn extent(sinogram: &Sinogram, spans: [f64; 2]) -> f64 {
    let ends = spans.into_iter().zip(widest(sinogram));
    ends.fold(0.0, |most, (span, share)| most.max(span * radius(share)))
}

/// The views, with so many more detectors before and after.
pub fn continued(sinogram: &Sinogram, spans: [f64; 2], margins: [usize; 2]) -> Sinogram {
    let (detectors, mut values) = (sinogram.detectors, Vec::new());
    for (view, shares) in sinogram.views().zip(shares(sinogram)) {
        let levels = ends(view);
        let beyond = |end: usize, steps: usize| {
            let (square, at) = (
                radius(shares[end]).powi(2),
                1.0 + (steps as f64 + 0.5) / spans[end],
            );
            match square > at * at {
                true => levels[end] * ((square - at * at) / (square - 1.0)).sqrt(),
                false => 0.0,
            }
        };
        values.extend((0..margins[0]).rev().map(|steps| beyond(0, steps)));
        values.extend(view);
        values.extend((0..margins[1]).map(|steps| beyond(1, steps)));
    }
    Sinogram::new(values, detectors + margins[0] + margins[1])
}
