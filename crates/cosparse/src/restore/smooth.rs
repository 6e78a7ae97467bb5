//! Fills the holes of smooth data, such as terrain, more exactly than a denoiser can.

use crate::array::{Flags, Planes, Region, Selection, Stack, Tile, Tiling, Units, rank, size};
use crate::solver::thin_plate;
use crate::{Monitor, Result};

/// A plate is kept if it errs by less than this share of the loop's last level, as the loop would.
const TOLERANCE: f64 = 0.2;
/// The side of a tile, for each number of axes.
const SIDES: [usize; 4] = [1, 1 << 16, 512, 64];
/// A plate forgets its edge within a few widths of its holes. A hole with this many samples in a row
/// at a window's edge is too wide for that, and the window grows.
const NARROW: usize = 6;
pub(super) const MARGIN: usize = 4 * NARROW;

/// Replaces the estimate in each hole that a thin plate fills better than a loop that ends at this
/// level. Returns the samples that it replaced, and whether those are all the holes.
pub(super) fn refill_smooth(
    planes: &dyn Planes,
    units: &Units,
    estimate: &mut Stack,
    last_level: f64,
    monitor: &dyn Monitor,
) -> Result<(Flags, bool)> {
    let shape = planes.shape();
    let tiling = Tiling {
        core: [SIDES[rank(shape)]; 3],
        margin: [MARGIN; 3],
        step: [1; 3],
    };
    let (mut replaced, mut all) = (Flags::new(estimate.values.len()), true);
    for (plane, estimate) in estimate.planes_mut().enumerate() {
        let (one, mut wanted): (&dyn Planes, _) =
            (&Selection::one(planes, plane), Flags::new(size(shape)));
        one.scan(0, |first, values| {
            let holes = (first..).zip(values).filter(|(_, value)| value.is_nan());
            holes.for_each(|(at, _)| wanted.set(at))
        });
        for tile in tiling.tiles(shape, Some(&wanted)) {
            if !places(&tile.inner, shape).any(|at| wanted.get(at)) {
                continue;
            }
            let (mut inner, mut outer) = (tile.inner, tile.outer);
            let mut values = one.cut(&outer).values;
            while cuts_a_wide_hole(&values, &outer, shape) {
                inner = Tiling {
                    margin: outer.shape().map(|side| side / 2),
                    ..tiling
                }
                .widened(&inner, shape, 1);
                outer = tiling.widened(&inner, shape, 1);
                values = one.cut(&outer).values;
            }
            let holes = Vec::from_iter(values.iter().map(|value| value.is_nan()));
            for (value, at) in values.iter_mut().zip(places(&outer, shape)) {
                *value = if value.is_nan() {
                    estimate[at].into()
                } else {
                    (*value - units.offsets[plane]) / units.scales[plane]
                };
            }
            let mut is_smooth = Flags::new(values.len());
            (thin_plate::fill(
                &mut values,
                &holes,
                outer.shape(),
                TOLERANCE * last_level,
                monitor,
            )?
            .into_iter())
            .for_each(|at| is_smooth.set(at));
            let within = Tile {
                outer: outer.clone(),
                inner: inner.clone(),
            }
            .inner_within([0; 3]);
            for (at, local) in places(&inner, shape).zip(places(&within, outer.shape())) {
                if wanted.take(at) {
                    all &= is_smooth.get(local);
                    if is_smooth.get(local) {
                        estimate[at] = values[local] as f32;
                        replaced.set(plane * size(shape) + at);
                    }
                }
            }
        }
    }
    Ok((replaced, all))
}

fn places(region: &Region, shape: [usize; 3]) -> impl Iterator<Item = usize> + use<> {
    let width = region.width();
    region
        .lines(shape)
        .flat_map(move |start| start..start + width)
}

/// Whether a face of a window, that is not one of the whole array, has a cube of holes on it.
fn cuts_a_wide_hole(values: &[f64], window: &Region, whole: [usize; 3]) -> bool {
    let (shape, cube) = (window.shape(), window.shape().map(|side| side.min(NARROW)));
    let is_hole = |corner| places(&Region::at(corner, cube), shape).all(|at| values[at].is_nan());
    (0..3).any(|axis| {
        let faces = [
            (window.0[axis].start > 0, 0),
            (window.0[axis].end < whole[axis], shape[axis] - cube[axis]),
        ];
        faces
            .into_iter()
            .filter(|(is_cut, _)| *is_cut)
            .any(|(_, depth)| {
                let mut starts = [0, 1, 2].map(|a| (0..=shape[a] - cube[a]).step_by(NARROW));
                starts[axis] = (depth..=depth).step_by(1);
                let [zs, ys, xs] = starts;
                zs.into_iter()
                    .any(|z| ys.clone().any(|y| xs.clone().any(|x| is_hole([z, y, x]))))
            })
    })
}
