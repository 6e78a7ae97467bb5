//! Computed tomography: from a sinogram, or from raw counts, to slices of attenuation.
//!
//! The operator is [`Radon`](crate::operator::Radon), the prior is a [denoiser](crate::denoiser),
//! and withheld views say how far the data is to be trusted. A learned prior can invent or erase
//! detail, and this is no medical device.
//!
//! ```
//! use cosparse::ct::{Options, Scan, reconstruct};
//!
//! // Twelve views of a disc of radius 8 and attenuation 1, on the axis, which detector 14 sees.
//! let angles: Vec<f64> = (0..12).map(|view| f64::from(15 * view).to_radians()).collect();
//! let chord = |at: usize| 2.0 * (64.0 - (at as f32 - 14.0).powi(2)).max(0.0).sqrt();
//! let sinogram: Vec<f32> = (0..12 * 32).map(|at| chord(at % 32)).collect();
//!
//! let found = reconstruct(&Scan::new(&sinogram, &[12, 32], &angles), &Options::default())?;
//! assert!((found.center - 14.0).abs() < 0.1 && found.shape == [32, 32]);
//! assert!((found.recovery.x[16 * 32 + 16] - 1.0).abs() < 0.1);
//! # Ok::<(), cosparse::Error>(())
//! ```

mod axis;
mod counts;
mod descent;
mod detectors;
mod overshoot;
mod ramp;
mod rings;
mod scan;
mod sinogram;
mod truncation;
mod zingers;

pub use scan::{Scan, surveyed_rows};

use self::descent::Problem;
use crate::array::Layout;
use crate::denoiser::{Denoiser, choose};
use crate::error::ensure;
use crate::model::Model;
use crate::operator::kernel::grid::checked_size;
use crate::runtime::{Stage, check, try_map};
use crate::solver::Run;
use crate::{Error, Monitor, Progress, Real, Recovery, Result, Status, Unwatched};

/// The widest slice. One takes about 5 GB.
const WIDEST: usize = 8192;

/// Options of [`reconstruct`]. The defaults suit a parallel beam.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Options<'a> {
    /// The detector that sees the rotation axis, counting from 0. By default it is found.
    pub center: Option<f64>,
    /// For a fan beam, [the distance from the source to the detector](crate::operator::Geometry::source_distance).
    pub source_distance: Option<f64>,
    /// The side of a slice. By default there are as many pixels as detectors.
    pub size: Option<usize>,
    /// Whether to remove the detectors' own errors, which draw rings. By default, from counts.
    pub rings: Option<bool>,
    /// What a slice looks like. By default the shipped cascade.
    pub prior: Option<&'a Model>,
    /// A prior of your own, in its place.
    pub denoiser: Option<&'a dyn Denoiser>,
    /// Watches the job, and may cancel it.
    pub monitor: &'a dyn Monitor,
}

impl Default for Options<'_> {
    fn default() -> Self {
        Self {
            center: None,
            source_distance: None,
            size: None,
            rings: None,
            prior: None,
            denoiser: None,
            monitor: &Unwatched,
        }
    }
}

/// A slice or a stack of them, with the report on how they were found.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Reconstruction<R: Real> {
    /// Its `x` is the attenuation in the width of a pixel, and its `noise_std` what the slices
    /// leave unexplained of a line integral. It has [stalled](Status::Stalled) if they contradict the scan.
    pub recovery: Recovery<R>,
    /// The shape of `x`: (size, size), or (rows, size, size).
    pub shape: Vec<usize>,
    /// The detector that sees the rotation axis.
    pub center: f64,
    /// Whether the object passes the detector's end, which leaves its overall level uncertain.
    pub is_truncated: bool,
}

/// Reconstructs each row of a scan as one slice, which is centred on the axis and never negative.
pub fn reconstruct<R: Real>(scan: &Scan<R>, options: &Options) -> Result<Reconstruction<R>> {
    match survey(scan, options) {
        Err(Error::Cancelled) => {
            let center = scan.geometry(options.center, None)?.axis();
            let monitor = &|_: Progress| false;
            reconstruct_about(
                scan,
                center,
                &Options {
                    monitor,
                    ..*options
                },
            )
        }
        center => {
            let mut found = reconstruct_about(scan, center?, options)?;
            if options.center.is_some() && found.recovery.converged() {
                let geometry = scan.geometry(options.center, options.source_distance)?;
                if axis::is_contradicted(&scan.mean_row(&Unwatched)?, &geometry) {
                    found.recovery.status = Status::Stalled;
                }
            }
            Ok(found)
        }
    }
}

/// The first half of [`reconstruct`], which needs to see a whole stack: refuses what is plainly no
/// sinogram, and returns the `center` that is given or found.
pub fn survey<R: Real>(scan: &Scan<R>, options: &Options) -> Result<f64> {
    let geometry = scan.geometry(options.center, options.source_distance)?;
    scan.check_beam()?;
    let monitor = &Stage::new(options.monitor, 0..0, 1);
    let mean = scan.mean_row(monitor)?;
    mean.refuse_other_quantities()?;
    (options.center).map_or_else(|| axis::find(&mean, &geometry, monitor), Ok)
}

/// The second half, which gives the same slices for any part of a stack.
pub fn reconstruct_about<R: Real>(
    scan: &Scan<R>,
    center: f64,
    options: &Options,
) -> Result<Reconstruction<R>> {
    let geometry = scan.geometry(Some(center), options.source_distance)?;
    let size = options.size.unwrap_or(geometry.detectors);
    ensure!(
        (1..=WIDEST).contains(&size.max(geometry.detectors)) && size > 0,
        "a slice must be 1 to {WIDEST} pixels wide, and so must the detector: bin the detectors"
    );
    geometry.check([size; 2])?;
    ensure!(
        options.prior.is_none() || options.denoiser.is_none(),
        "give a prior or a denoiser, not both"
    );
    let chosen = choose(options.prior, &Layout::new(&[size; 2], None, None, false)?)?;
    let denoiser = options.denoiser.unwrap_or(&*chosen);
    let shape = [&scan.shape[1..scan.shape.len() - 1], &[size; 2]].concat();
    let mut x = vec![R::zero(); checked_size("the result", &shape)?];
    let slices = x.chunks_mut(size * size).enumerate();
    let reports = try_map(
        usize::MAX,
        slices,
        options.monitor,
        |(row, out), monitor| {
            if check(monitor).is_err() {
                return Ok((Run::idle(Status::Cancelled), 0.0, false));
            }
            let mut sinogram = scan.row(row);
            if options.rings.unwrap_or(sinogram.weights.is_some()) {
                rings::remove(&mut sinogram, center);
            }
            let problem = Problem::new(&sinogram, geometry, size);
            let (slice, run, residual_norm) = problem.solve(denoiser, monitor)?;
            (out.iter_mut().zip(slice)).for_each(|(out, value)| *out = R::of(value));
            Ok((run, residual_norm, truncation::is_marked(&sinogram)))
        },
    )?;
    let mut statuses = reports.iter().map(|(run, ..)| run.status);
    let run = Run {
        status: (statuses.find(|&status| status != Status::Converged)).unwrap_or(Status::Converged),
        iterations: reports.iter().map(|(run, ..)| run.iterations).sum(),
    };
    let residual_norm = reports.iter().map(|report| report.1).fold(0.0, f64::hypot);
    let objective = residual_norm.powi(2) / 2.0;
    let mut recovery = Recovery::new(x, denoiser.name(), run, objective, residual_norm);
    recovery.noise_std = Some(residual_norm / (scan.samples.len() as f64).sqrt());
    Ok(Reconstruction {
        recovery,
        shape,
        center,
        is_truncated: reports.iter().any(|report| report.2),
    })
}
