//! `cosparse mri`.

use std::path::{Path, PathBuf};

use cosparse::model::Model;
use cosparse::mri::{Options, image_shape, reconstruct_stack};
use cosparse::{Scalar, c32, c64};
use cosparse_io::kspace::{self, Kspace, Trajectory};
use cosparse_io::{Array, Element, Metadata};

use super::recover::describe;
use crate::failure::{Failure, Result};
use crate::files::{Job, Paths};
use crate::options::{Shape, load_prior};
use crate::progress::Bar;
use crate::summary::Printer;

/// Reconstruct an MRI scan from raw k-space
#[derive(clap::Args)]
#[command(after_help = "Examples:
  cosparse mri scan.cfl -o image.nii.gz
  cosparse mri knee.h5 -o knee.npy
  cosparse mri spokes.cfl --trajectory traj.cfl -o image.cfl

FILE has BART's layout if it is .cfl, and fastMRI's if it is HDF5. Otherwise its coils come first.
The zero frequency is in the middle, and what was not sampled is zero.
A learned prior can invent or erase detail. This is no medical device.")]
pub struct Mri {
    #[command(flatten)]
    paths: Paths,
    /// Each sample's frequencies, in cycles across the field of view [default: on a grid]
    #[arg(long, value_name = "FILE")]
    trajectory: Option<PathBuf>,
    /// The image's sides, as in 256x256 [default: the least that hold the trajectory]
    #[arg(long, requires = "trajectory")]
    shape: Option<Shape>,
    /// The coils' sensitivities [default: estimated]
    #[arg(long, value_name = "FILE")]
    maps: Option<PathBuf>,
    /// The axis of FILE, from 0, that holds separate slices [default: as its layout has it]
    #[arg(long, value_name = "AXIS")]
    slice_axis: Option<usize>,
    /// A learned model of images [default: the shipped one]
    #[arg(long, value_name = "FILE")]
    prior: Option<PathBuf>,
}

impl Mri {
    pub fn run(&self, printer: &mut Printer) -> Result<()> {
        let model = load_prior(self.prior.as_deref())?;
        let trajectory = self
            .trajectory
            .as_deref()
            .map(Trajectory::read)
            .transpose()?;
        let shared = [&self.trajectory, &self.maps, &self.prior].map(Option::as_deref);
        self.paths.plan().for_each(&shared, printer, &mut |job| {
            job.guard.check_columns(job.output, &[])?;
            let scan = Kspace::read(job.input, trajectory.as_ref(), self.slice_axis)?;
            let reconstruct = match scan.samples.is_single_float() {
                true => Self::reconstruct::<c32>,
                false => Self::reconstruct::<c64>,
            };
            reconstruct(self, job, scan, trajectory.as_ref(), model.as_ref())
        })
    }

    fn reconstruct<T: Scalar>(
        &self,
        job: Job,
        mut scan: Kspace,
        trajectory: Option<&Trajectory>,
        prior: Option<&Model>,
    ) -> Result<()> {
        let (shape, monitor) = (scan.samples.shape().to_vec(), &Bar::new("reconstructing"));
        let mut options = Options {
            trajectory: trajectory.map(|trajectory| &trajectory.points[..]),
            shape: self.shape.as_ref().map(|shape| &shape.0[..]),
            maps: None,
            prior,
            monitor,
        };
        let image = image_shape(&shape[1..], &options)?;
        let result = scan.result_shape(&image, job.output);
        cosparse_io::check_format(job.output, &result, &Metadata::of(Element::Float(8)), true)?;
        let read_maps = |path: &Path| kspace::read_maps(path, &scan, &image);
        let mut maps = self.maps.as_deref().map(read_maps).transpose()?;
        options.maps = maps.as_mut().map(Array::entries::<T>);
        job.summary.add("coils", shape[1]);
        let as_flag = |error: cosparse::Error| {
            Failure::new(error.to_string().replace("slice_axis=", "--slice-axis"))
        };
        let recoveries =
            reconstruct_stack(scan.samples.entries(), &shape, &options).map_err(as_flag)?;
        describe(&recoveries, "mri".into(), job.summary);
        let images = Vec::from_iter(recoveries.into_iter().flat_map(|recovery| recovery.x));
        let images = Array::new(&[&shape[..1], &image].concat(), &images);
        job.summary
            .write("output", job.output, scan.result(images, job.output))
    }
}
