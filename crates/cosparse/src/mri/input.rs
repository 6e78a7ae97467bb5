//! Checks the arguments, and brings them to single precision.

use std::borrow::Cow;

use super::Options;
use super::scan::Scan;
use crate::array::{Shape, size};
use crate::error::ensure;
use crate::linalg::vector::{ensure_finite, norm, rescaled, unit_of, viewed_as};
use crate::operator::kernel::grid::checked_size;
use crate::{Monitor, Result, Scalar, c32};

/// The most coils. Each plane's whitening takes the cube of their number.
const MOST_COILS: usize = 512;
/// The most pixels in an image along a trajectory, whose shape no array vouches for.
const MOST_PIXELS: usize = 1 << 28;
/// A trajectory may pass the image's highest frequency by this factor, as a measured one does.
const OVERSHOOT: f64 = 1.1;
/// It must reach this share of that frequency, or it is in other units.
const LEAST_REACH: f64 = 0.1;

/// The shapes of one scan.
pub(super) struct Geometry {
    pub coils: usize,
    /// As the caller gets it.
    pub image: Vec<usize>,
    points: Option<Vec<[f64; 3]>>,
}

impl Geometry {
    pub fn new(
        shape: &[usize],
        trajectory: Option<&[f64]>,
        image: Option<&[usize]>,
    ) -> Result<Self> {
        let len = checked_size("kspace", shape)?;
        let Some(trajectory) = trajectory else {
            ensure!(
                (2..=4).contains(&shape.len()),
                "kspace has shape {shape:?}, but needs an axis of coils and 2 or 3 of frequencies"
            );
            let (coils, grid) = shape.split_at(usize::from(shape.len() > 2));
            ensure!(
                image.is_none_or(|image| image == grid),
                "without a trajectory the image has k-space's shape, {grid:?}: pad that with zeros for a finer one"
            );
            return Self::checked(coils.iter().product(), grid.to_vec(), None);
        };
        let (count, axes) = (len / shape[0], trajectory.len() / (len / shape[0]));
        ensure!(
            (2..=3).contains(&axes) && count * axes == trajectory.len(),
            "kspace has {} coils of {count} samples, so the trajectory needs 2 or 3 coordinates for \
             each of those, but it has {} numbers",
            shape[0],
            trajectory.len()
        );
        ensure_finite("trajectory", trajectory, &[&shape[1..], &[axes]].concat())?;
        let along = |axis: usize| trajectory[axis..].iter().step_by(axes);
        let reaches = Vec::from_iter(
            (0..axes).map(|axis| along(axis).fold(0.0, |most, k| k.abs().max(most))),
        );
        let least = |reach: &f64| (2.0 * (reach - 1e-3).ceil()).max(1.0) as usize;
        let sides = image.map_or_else(|| reaches.iter().map(least).collect(), <[usize]>::to_vec);
        ensure!(
            sides.len() == axes,
            "the trajectory has {axes} coordinates, but the shape is {sides:?}"
        );
        ensure!(
            checked_size("the image", &sides)? <= MOST_PIXELS,
            "the image of shape {sides:?} is too large: the limit is {MOST_PIXELS} pixels"
        );
        let shares = reaches
            .iter()
            .zip(&sides)
            .map(|(reach, &side)| 2.0 * reach / side as f64);
        let share = shares.fold(0.0, f64::max);
        // In radians, a trajectory reaches π.
        let is_short = image.is_none() && reaches.iter().all(|&reach| reach < 4.0);
        ensure!(
            (LEAST_REACH..=OVERSHOOT).contains(&share) && !is_short,
            "the trajectory reaches {reaches:.2?}, but must be in cycles across the field of view, \
             up to half of each side of the image ({sides:?})"
        );
        let points = trajectory
            .chunks(axes)
            .map(|point| padded(point, 0.0))
            .collect();
        Self::checked(shape[0], sides, Some(points))
    }

    fn checked(coils: usize, image: Vec<usize>, points: Option<Vec<[f64; 3]>>) -> Result<Self> {
        ensure!(
            coils <= MOST_COILS,
            "kspace has {coils} coils on its first axis, but the limit is {MOST_COILS}"
        );
        Ok(Self {
            coils,
            image,
            points,
        })
    }

    pub fn shape(&self) -> Shape {
        padded(&self.image, 1)
    }

    /// With maps, the image's grid is kept.
    pub fn scan(&self, kspace: &[c32], has_maps: bool, monitor: &dyn Monitor) -> Result<Scan> {
        match &self.points {
            Some(points) => Scan::along_trajectory(kspace, self.shape(), points.clone()),
            None => Scan::cartesian(kspace, self.shape(), has_maps, monitor),
        }
    }
}

/// Three coordinates, with `fill` before the given ones.
fn padded<V: Copy>(given: &[V], fill: V) -> [V; 3] {
    let mut all = [fill; 3];
    all[3 - given.len()..].copy_from_slice(given);
    all
}

/// Checks k-space of this shape, which has one more axis in front if it `is_stack`.
pub(super) fn check<T: Scalar>(
    (kspace, shape): (&[T], &[usize]),
    is_stack: bool,
    options: &Options<T>,
) -> Result<Geometry> {
    ensure!(T::IS_COMPLEX, "k-space needs a complex scalar type");
    ensure!(
        checked_size("kspace", shape)? == kspace.len(),
        "kspace has {} entries, which do not fill the shape {shape:?}",
        kspace.len()
    );
    let (slices, own) = shape.split_at(usize::from(is_stack));
    let geometry = Geometry::new(own, options.trajectory, options.shape)?;
    ensure_finite("kspace", kspace, shape)?;
    if let Some(maps) = options.maps {
        let one = slices.iter().product::<usize>() * geometry.coils * size(geometry.shape());
        ensure!(
            [one, 2 * one].contains(&maps.len()),
            "maps has {} entries, but needs one or two sets of {} maps of shape {:?}",
            maps.len(),
            geometry.coils,
            geometry.image
        );
        let sets = &[2][..maps.len() / one - 1];
        ensure_finite(
            "maps",
            maps,
            &[slices, sets, &[geometry.coils], &geometry.image].concat(),
        )?;
    }
    Ok(geometry)
}

/// The values in single precision, without a copy if it can be, and what 1 stands for.
pub(super) fn single<T: Scalar>(values: &[T]) -> (Cow<'_, [c32]>, f64) {
    let size = norm(values);
    match T::PRECISION == c32::PRECISION && (1e-15..1e15).contains(&size) {
        true => (viewed_as(values), 1.0),
        false => (rescaled(values, 1.0 / unit_of(size)).into(), unit_of(size)),
    }
}
