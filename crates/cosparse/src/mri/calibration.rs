//! Which data the coils' maps are learned from.

use super::sampling::{Sampling, picked};
use crate::array::{Region, Shape, rank, size};
use crate::error::ensure;
use crate::learn::sensitivity::{Espirit, coil_images};
use crate::operator::Fourier;
use crate::{Monitor, Operator, Result, c32};

/// The side of the box that calibrates. A larger one gives the same maps.
const SIDE: usize = 24;
/// A narrower box has small patches, which give blunter maps, so it is completed first. That is by
/// a model with one set, so not if the box shows that the field of view folds.
const WIDE: usize = 16;
/// The least side of a box that can show it, and its fewest samples.
const LEAST: (usize, usize) = (8, 8 * SIDE);
/// The side of the blurred image that completes it, and of the blurred volume.
const BLURRED: [usize; 2] = [48, 32];
/// Maps are periodic, and off the grid an object may reach the edge without folding. So there they
/// are learned on a field of view that is this much wider.
const ZOOM: f64 = 1.25;
/// Unless this share of the box with this side is sampled, an image and its alias are alike to the
/// smooth maps. Every other line makes up 4/7 of it.
const NEEDED: (f64, usize) = (0.65, 7);

/// Maps of the shape (sets, coils, pixels) on an image's grid, from samples with white noise of unit variance.
pub(super) fn calibrate(
    sampling: &Sampling,
    samples: &[c32],
    (sets, image): (Option<usize>, Shape),
    monitor: &dyn Monitor,
) -> Result<Vec<c32>> {
    let (shape, len) = (sampling.shape, sampling.points.len());
    if samples.len() == len {
        return Ok(vec![c32::ONE; size(image)]);
    }
    let is_wide = |sides: Shape| (0..3).all(|axis| sides[axis] >= shape[axis].min(WIDE));
    let full = full_box(sampling).filter(|&(sides, _)| is_wide(sides) || size(sides) >= LEAST.1);
    if let Some((sides, cells)) = full {
        let espirit = Espirit::new(&picked(samples, len, &cells), sides, monitor)?;
        let sets = sets.unwrap_or_else(|| 1 + usize::from(espirit.is_folded()));
        if is_wide(sides) || sets == 2 {
            return espirit.maps(sets, image, [1.0; 3], monitor);
        }
    }
    let cells = sampling.cells(shape.map(|side| side.min(NEEDED.1)));
    let share = cells.iter().flatten().count() as f64 / cells.len() as f64;
    ensure!(
        share >= NEEDED.0,
        "there is too little calibration data to estimate the coils' maps: {:.0}% of the {} central \
         frequencies are sampled, and {:.0}% are needed. Sample the middle of k-space, or give maps",
        100.0 * share,
        cells.len(),
        100.0 * NEEDED.0
    );
    let is_whole = |axis: usize| {
        sampling
            .points
            .iter()
            .all(|point| point[axis].fract() == 0.0)
    };
    let zoom = [0, 1, 2].map(|axis| if is_whole(axis) { 1.0 } else { ZOOM });
    let most = BLURRED[usize::from(rank(shape) == 3)];
    let blurred = [0, 1, 2].map(|axis| most.min((shape[axis] as f64 * zoom[axis]) as usize));
    let (middle, inside) = sampling.middle(blurred, zoom)?;
    let mut y = picked(samples, len, &inside);
    middle.weigh(&mut y);
    let images = coil_images(&*middle.operator, blurred, &y, monitor)?;
    let sides = blurred.map(|side| side.min(SIDE));
    let low = Fourier::low_band(blurred, sides)?;
    let mut calibration = vec![c32::ZERO; samples.len() / len * size(sides)];
    for (image, spectrum) in images
        .chunks(size(blurred))
        .zip(calibration.chunks_mut(size(sides)))
    {
        low.apply(image, spectrum)?;
    }
    Espirit::new(&calibration, sides, monitor)?.maps(sets.unwrap_or(1), image, zoom, monitor)
}

/// The sides and the samples of the largest centred box that is sampled in full, if it is large enough.
fn full_box(sampling: &Sampling) -> Option<(Shape, Vec<usize>)> {
    sampling.is_grid().then_some(())?;
    let most = sampling.shape.map(|side| side.min(SIDE));
    let cells = sampling.cells(most);
    let within = |sides: Shape| {
        let corner = [0, 1, 2].map(|axis| most[axis] / 2 - sides[axis] / 2);
        let starts = Region::at(corner, sides).lines(most);
        let samples = starts.flat_map(|start| &cells[start..start + sides[2]]);
        samples.copied().collect::<Option<Vec<usize>>>()
    };
    let mut sides = most.map(|side| side.min(LEAST.0));
    for axis in (0..3 * (SIDE - LEAST.0)).map(|turn| turn % 3) {
        let mut wider = sides;
        wider[axis] += 1;
        if wider[axis] <= most[axis] && within(wider).is_some() {
            sides = wider;
        }
    }
    Some((sides, within(sides)?))
}
