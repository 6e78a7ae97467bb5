//! Magnetic resonance images from raw k-space, of any number of coils, on a grid or off it.
//!
//! The sampling is read from the zeros, the coils' noise and maps are learned from the data, and a
//! [denoiser](crate::denoiser) is the prior. That can invent or erase detail: this is no medical device.
//!
//! ```
//! use cosparse::mri::{Options, reconstruct};
//! use cosparse::operator::Fourier;
//! use cosparse::{Operator, c32};
//!
//! // A disc, as two coils on either side of it see it, with a third of the outer lines left out.
//! let disc = |at: usize| f32::from((at / 48).abs_diff(24).pow(2) + (at % 48).abs_diff(24).pow(2) < 250);
//! let transform = Fourier::new(&[48, 48], &[true; 48 * 48], true)?;
//! let mut kspace = vec![c32::ZERO; 2 * 48 * 48];
//! for (coil, gain) in kspace.chunks_mut(48 * 48).zip([f32::cos, f32::sin]) {
//!     let seen = (0..48 * 48).map(|at| c32::from(disc(at) * gain((at % 48) as f32 / 30.0)));
//!     transform.apply(&Vec::from_iter(seen), coil)?;
//! }
//! for at in (0..kspace.len()).filter(|at| at % 3 == 1 && (at % 48).abs_diff(24) > 9) {
//!     kspace[at] = c32::ZERO;
//! }
//!
//! let found = reconstruct(&kspace, &[2, 48, 48], &Options::default())?;
//! let error: f32 = (0..48 * 48).map(|at| (found.x[at].norm() - disc(at)).powi(2)).sum();
//! assert!(found.converged() && error < 1.0);
//! # Ok::<(), cosparse::Error>(())
//! ```

mod calibration;
mod grid;
mod input;
mod problem;
mod sampling;
mod scan;
mod spikes;

use self::input::{Geometry, check, single};
use self::problem::{Problem, Solution};
use crate::array::{Layout, size};
use crate::denoiser::{Denoiser, choose};
use crate::error::ensure;
use crate::linalg::vector::{norm, rescaled};
use crate::model::Model;
use crate::runtime::{self, Stage, try_map};
use crate::solver::Run;
use crate::{Error, Monitor, Recovery, Result, Scalar, Status, Unwatched, c32};

/// What is known of a scan besides its samples. On a grid, nothing need be.
#[derive(Clone, Copy, Debug)]
pub struct Options<'a, T> {
    /// For samples off the grid: each one's 2 or 3 frequencies, in cycles across the field of view.
    pub trajectory: Option<&'a [f64]>,
    /// The image's shape. By default, along a trajectory, the least that holds its frequencies.
    pub shape: Option<&'a [usize]>,
    /// Each coil's sensitivity at each pixel, in one or two sets. By default they are estimated.
    pub maps: Option<&'a [T]>,
    /// What images look like. By default the shipped cascade.
    pub prior: Option<&'a Model>,
    /// Watches the job, and may cancel it.
    pub monitor: &'a dyn Monitor,
}

impl<T> Default for Options<'_, T> {
    fn default() -> Self {
        Self {
            trajectory: None,
            shape: None,
            maps: None,
            prior: None,
            monitor: &Unwatched,
        }
    }
}

/// The shape of the image that k-space of this shape gives.
pub fn image_shape<T>(shape: &[usize], options: &Options<T>) -> Result<Vec<usize>> {
    Ok(Geometry::new(shape, options.trajectory, options.shape)?.image)
}

/// The image or volume of complex k-space, whose shape starts with the coils.
///
/// On a grid the zero frequency is in the middle, and what was not sampled is zero. The image's size
/// is the root sum of squares of the coils' images, and its phase is that of their strongest mixture;
/// with one set of maps given, it is the image that they multiply. The status is
/// [`Stalled`](Status::Stalled) if it does not explain the samples, as under wrong maps.
pub fn reconstruct<T: Scalar>(
    kspace: &[T],
    shape: &[usize],
    options: &Options<T>,
) -> Result<Recovery<T>> {
    let geometry = check((kspace, shape), false, options)?;
    reconstruct_checked(kspace, &geometry, options)
}

/// [`reconstruct`] for each slice along the first axis. Any maps have that axis too.
pub fn reconstruct_stack<T: Scalar>(
    kspace: &[T],
    shape: &[usize],
    options: &Options<T>,
) -> Result<Vec<Recovery<T>>> {
    let geometry = check((kspace, shape), true, options)?;
    let slices = kspace.chunks(kspace.len() / shape[0]).enumerate();
    try_map(
        usize::MAX,
        slices,
        options.monitor,
        |(slice, kspace), monitor| {
            let maps = options
                .maps
                .and_then(|maps| maps.chunks(maps.len() / shape[0]).nth(slice));
            let options = Options {
                maps,
                monitor,
                ..*options
            };
            reconstruct_checked(kspace, &geometry, &options)
        },
    )
}

/// The coils' sensitivities, one image for each coil; then a second set of them, if the field of
/// view folds or `sets` is 2.
///
/// At each pixel a set has unit length, or is zero where there is no signal.
pub fn estimate_maps<T: Scalar>(
    kspace: &[T],
    shape: &[usize],
    sets: Option<usize>,
    options: &Options<T>,
) -> Result<Vec<T>> {
    let geometry = check((kspace, shape), false, options)?;
    let most = geometry.coils.min(2);
    ensure!(
        sets.is_none_or(|sets| (1..=most).contains(&sets)),
        "sets must be 1, or 2 if there are several coils"
    );
    Ok(rescaled(
        &maps_of(&single(kspace).0, &geometry, sets, options.monitor)?,
        1.0,
    ))
}

#[inline(never)]
fn maps_of(
    kspace: &[c32],
    geometry: &Geometry,
    sets: Option<usize>,
    monitor: &dyn Monitor,
) -> Result<Vec<c32>> {
    ensure!(
        norm(kspace) > 0.0,
        "kspace is all zero, so it says nothing of the coils"
    );
    let scan = geometry.scan(kspace, false, &Stage::new(monitor, 0..0, 1))?;
    let reference = scan.reference()?;
    let parts = try_map(
        usize::MAX,
        scan.problems(),
        monitor,
        |samples, monitor| match norm(samples) > 0.0 {
            true => Problem::new(&scan, samples)?.maps(sets, &reference, monitor),
            false => Ok(Vec::new()),
        },
    )?;
    Ok(scan.joined(parts))
}

fn reconstruct_checked<T: Scalar>(
    kspace: &[T],
    geometry: &Geometry,
    options: &Options<T>,
) -> Result<Recovery<T>> {
    let ((kspace, unit), maps) = (single(kspace), options.maps.map(single));
    let mut sides = geometry.shape();
    sides.sort_unstable();
    let denoiser = choose(
        options.prior,
        &Layout::new(&[sides[1].max(2), sides[2].max(2)], None, None, true)?,
    )?;
    let given = maps.as_ref().map(|(maps, _)| &maps[..]);
    let (found, unit) = match solve(&kspace, given, geometry, &*denoiser, options.monitor) {
        Err(Error::Cancelled) => (blank(&kspace, size(sides), Status::Cancelled), unit),
        other => other.map(|(found, own)| (found, unit * own))?,
    };
    let one_set = maps.filter(|(maps, _)| maps.len() == geometry.coils * size(sides));
    let x = rescaled(&found.image, unit / one_set.map_or(1.0, |(_, unit)| unit));
    let residual_norm = unit * found.residual_norm;
    // A denoiser is the gradient of no stated penalty, so the objective is the data's term alone.
    let objective = residual_norm.powi(2) / 2.0;
    Ok(Recovery {
        noise_std: Some(unit * found.noise_std),
        ..Recovery::new(x, denoiser.name(), found.run, objective, residual_norm)
    })
}

/// The whole image, and its unit.
#[inline(never)]
fn solve(
    kspace: &[c32],
    maps: Option<&[c32]>,
    geometry: &Geometry,
    denoiser: &dyn Denoiser,
    monitor: &dyn Monitor,
) -> Result<(Solution, f64)> {
    let idle = &Stage::new(monitor, 0..0, 1);
    runtime::check(idle)?;
    if norm(kspace) == 0.0 {
        return Ok((
            blank(kspace, size(geometry.shape()), Status::Converged),
            1.0,
        ));
    }
    let scan = geometry.scan(kspace, maps.is_some(), idle)?;
    let (reference, problems) = (scan.reference()?, scan.problems().enumerate());
    let mut parts = try_map(
        usize::MAX,
        problems,
        monitor,
        |(index, samples), monitor| {
            runtime::check(&Stage::new(monitor, 0..0, 1))?;
            if norm(samples) == 0.0 {
                return Ok(blank(samples, size(scan.part()), Status::Converged));
            }
            let maps = maps.map(|maps| scan.part_of(maps, index));
            Problem::new(&scan, samples)?.solve(maps, &reference, denoiser, monitor)
        },
    )?;
    let image = scan.joined(
        parts
            .iter_mut()
            .map(|part| std::mem::take(&mut part.image))
            .collect(),
    );
    let mut statuses = parts.iter().map(|part| part.run.status);
    let run = Run {
        status: (statuses.find(|&status| status != Status::Converged)).unwrap_or(Status::Converged),
        iterations: parts
            .iter()
            .map(|part| part.run.iterations)
            .max()
            .unwrap_or(0),
    };
    let total = |of: fn(&Solution) -> f64| parts.iter().map(of).fold(0.0, f64::hypot);
    let whole = Solution {
        image,
        run,
        residual_norm: total(|part| part.residual_norm),
        noise_std: total(|part| part.noise_std) / (parts.len() as f64).sqrt(),
    };
    Ok((whole, scan.unit))
}

/// An image of zeros, for these samples.
fn blank(samples: &[c32], pixels: usize, status: Status) -> Solution {
    Solution {
        image: vec![c32::ZERO; pixels],
        run: Run::idle(status),
        residual_norm: norm(samples),
        noise_std: 0.0,
    }
}
