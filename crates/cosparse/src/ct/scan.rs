//! What the user measured, and each of its rows as a sinogram.

use super::detectors::{bridge, responsive};
use super::sinogram::Sinogram;
use super::{counts, zingers};
use crate::error::ensure;
use crate::linalg::vector::{add_scaled, ensure_finite};
use crate::operator::Geometry;
use crate::operator::kernel::grid::checked_size;
use crate::runtime::check;
use crate::{Error, Monitor, Real, Result};

/// The axis is found from at most so many rows, spread evenly over a stack.
const SURVEYED: usize = 8;
/// A whole turn spans this, in radians, if it is converted from degrees twice.
const TWICE_CONVERTED: f64 = 0.11;
/// Counts that average less than this share of the beam are something else, such as logarithms.
const OPAQUE: f64 = 1e-3;

/// Line integrals or raw counts, of shape (views, detectors) or (views, rows, detectors).
#[derive(Clone, Copy, Debug)]
pub struct Scan<'a, R> {
    pub(super) samples: &'a [R],
    pub(super) shape: &'a [usize],
    angles: &'a [f64],
    flats: Option<&'a [R]>,
    darks: Option<&'a [R]>,
}

impl<'a, R: Real> Scan<'a, R> {
    /// Line integrals, with the angle of each view in radians.
    pub fn new(samples: &'a [R], shape: &'a [usize], angles: &'a [f64]) -> Self {
        Self {
            samples,
            shape,
            angles,
            flats: None,
            darks: None,
        }
    }

    /// The samples are raw counts, and these are one or more views without the object.
    pub fn with_flats(self, flats: impl Into<Option<&'a [R]>>) -> Self {
        let flats = flats.into();
        Self { flats, ..self }
    }

    /// And these are one or more views without the beam.
    pub fn with_darks(self, darks: impl Into<Option<&'a [R]>>) -> Self {
        let darks = darks.into();
        Self { darks, ..self }
    }

    /// Checks everything.
    pub(super) fn geometry(
        &self,
        center: Option<f64>,
        source_distance: Option<f64>,
    ) -> Result<Geometry<'a>> {
        let shape = self.shape;
        let (&[views, detectors] | &[views, _, detectors]) = shape else {
            return Err(Error::Invalid(format!(
                "a sinogram is (views, detectors) or (views, rows, detectors), but the shape is {shape:?}"
            )));
        };
        ensure!(
            checked_size("the sinogram", shape)? == self.samples.len(),
            "the sinogram has {} entries, which is not its shape {shape:?}",
            self.samples.len()
        );
        let hint = match shape.contains(&self.angles.len()) {
            true => ": put the views on its first axis",
            false => "",
        };
        ensure!(
            views == self.angles.len(),
            "there are {} angles, but the sinogram of shape {shape:?} has {views} views{hint}",
            self.angles.len()
        );
        ensure_finite("sinogram", self.samples, shape)?;
        self.check_fields()?;
        let mut geometry = Geometry::parallel(self.angles, detectors);
        (geometry.center, geometry.source_distance) = (center, source_distance);
        geometry.check([1, 1])?;
        let is_apart = |angle: &f64| (angle - self.angles[0]).abs() > TWICE_CONVERTED;
        ensure!(
            views < 3 || self.angles.iter().any(is_apart),
            "the views are all within 7 degrees, which shows no depth: are the angles in radians?"
        );
        ensure!(
            (-0.5..=detectors as f64 - 0.5).contains(&geometry.axis()),
            "center counts detectors from 0 to {}, but is {}",
            detectors - 1,
            geometry.axis()
        );
        Ok(geometry)
    }

    fn check_fields(&self) -> Result<()> {
        ensure!(
            self.flats.is_some() || self.darks.is_none(),
            "darks need flats, which are views without the object"
        );
        let view = self.samples.len() / self.shape[0];
        for (name, frames) in [("flats", self.flats), ("darks", self.darks)] {
            let Some(frames) = frames else { continue };
            ensure!(
                !frames.is_empty() && frames.len().is_multiple_of(view),
                "{name} must hold one or more views of shape {:?}, but has {} entries",
                &self.shape[1..],
                frames.len()
            );
            let shape = [&[frames.len() / view], &self.shape[1..]].concat();
            ensure_finite(name, frames, &shape)?;
        }
        Ok(())
    }

    /// A stack's outer rows may well lie outside the beam, but not all of them.
    pub(super) fn check_beam(&self) -> Result<()> {
        let mean = |frames: &[R]| {
            frames.iter().map(|count| count.real_f64()).sum::<f64>() / frames.len() as f64
        };
        let (Some(flats), dark) = (self.flats, self.darks.map_or(0.0, mean)) else {
            return Ok(());
        };
        let beam = mean(flats) - dark;
        ensure!(
            beam > 0.0,
            "the flats are no brighter than the darks, so there was no beam"
        );
        ensure!(
            mean(self.samples) - dark > OPAQUE * beam,
            "with flats, the sinogram must hold raw counts, but it is under {OPAQUE} of the beam"
        );
        Ok(())
    }

    fn rows(&self) -> usize {
        self.shape[1..self.shape.len() - 1].iter().product()
    }

    /// One row's line integrals, without zingers or dead detectors.
    pub(super) fn row(&self, row: usize) -> Sinogram {
        let detectors = self.shape[self.shape.len() - 1];
        let cut = |frames: &[R]| {
            let lines = frames.chunks(detectors).skip(row).step_by(self.rows());
            Sinogram::new(lines.flatten().map(|x| x.real_f64()).collect(), detectors)
        };
        let mut sinogram = cut(self.samples);
        if let Some(flats) = self.flats {
            counts::take_logarithm(&mut sinogram, &cut(flats), self.darks.map(cut).as_ref());
        } else {
            let working = responsive(&sinogram);
            bridge(&mut sinogram.values, detectors, &working);
        }
        zingers::remove(&mut sinogram);
        sinogram.normalise();
        sinogram
    }

    /// The mean of the surveyed rows, which is the sinogram of their mean slice.
    pub(super) fn mean_row(&self, monitor: &dyn Monitor) -> Result<Sinogram> {
        let rows = surveyed_rows(self.rows());
        let mut mean = vec![0.0; self.samples.len() / self.rows()];
        for &row in &rows {
            check(monitor)?;
            let row = self.row(row);
            add_scaled(&mut mean, row.unit / rows.len() as f64, &row.values);
        }
        let mut mean = Sinogram::new(mean, self.shape[self.shape.len() - 1]);
        mean.normalise();
        Ok(mean)
    }
}

/// The rows of a stack that [`survey`](super::survey) reads. On those alone it gives the same.
pub fn surveyed_rows(rows: usize) -> Vec<usize> {
    let count = rows.min(SURVEYED);
    Vec::from_iter((0..count).map(|index| (2 * index + 1) * rows / (2 * count)))
}
