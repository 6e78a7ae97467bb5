//! `cosparse ct`.

use std::f64::consts::TAU;
use std::ops::Range;
use std::path::{Path, PathBuf};

use cosparse::ct::{Options, Scan, reconstruct};
use cosparse::{Real, Status};
use cosparse_io::{Array, Exchange};

use crate::failure::{Result, failure, require};
use crate::files::{Job, Plan};
use crate::guard::Permission;
use crate::input::read_shared;
use crate::options::load_prior;
use crate::progress::Bar;
use crate::summary::{Printer, Summary};

/// Angles whose unit is not stated are in degrees if any is larger than this.
const MOST_RADIANS: f64 = 2.0 * TAU;

/// Reconstruct CT slices from a sinogram, or from raw counts
#[derive(clap::Args)]
#[command(after_help = "Examples:
  cosparse ct scan.h5 -o slices.tif
  cosparse ct sinogram.npy --arc 180 -o slice.npy

A learned prior can invent or erase detail. This is no medical device.")]
pub struct Ct {
    /// A Data Exchange file, or an array of (views, detectors) or (views, rows, detectors); or
    /// several, or a folder, to run as a batch
    #[arg(required = true, value_name = "FILE")]
    inputs: Vec<PathBuf>,
    /// The file to write, or for a batch the folder
    #[arg(short, long, value_name = "PATH")]
    output: PathBuf,
    /// The angle of each view: in degrees if any passes 4 pi, and otherwise in radians
    #[arg(long, value_name = "FILE")]
    angles: Option<PathBuf>,
    /// In its place, even steps from 0 to one step short of this
    #[arg(
        long,
        value_name = "DEGREES",
        conflicts_with = "angles",
        allow_negative_numbers = true
    )]
    arc: Option<f64>,
    /// The input holds raw counts, and this holds views without the object
    #[arg(long, value_name = "FILE")]
    flats: Option<PathBuf>,
    /// Views without the beam
    #[arg(long, value_name = "FILE")]
    darks: Option<PathBuf>,
    /// The detector that sees the rotation axis, counting from 0 [default: found]
    #[arg(long, value_name = "DETECTOR", allow_negative_numbers = true)]
    center: Option<f64>,
    /// For a fan beam, the distance from the source to the detector, in detector widths
    #[arg(long, value_name = "WIDTHS")]
    source_distance: Option<f64>,
    /// Only these rows of a stack, counting from 0: one, or START:END without the end
    #[arg(long, value_name = "ROWS", value_parser = rows)]
    rows: Option<Range<usize>>,
    /// The side of a slice [default: the number of detectors]
    #[arg(long, value_name = "PIXELS")]
    size: Option<usize>,
    /// Whether to suppress rings [default: yes for raw counts]
    #[arg(long, value_name = "yes|no", value_parser = clap::builder::BoolishValueParser::new(), hide_possible_values = true)]
    rings: Option<bool>,
    /// A model of your own, from `cosparse learn`
    #[arg(long, value_name = "FILE")]
    prior: Option<PathBuf>,
    #[command(flatten)]
    permission: Permission,
}

fn rows(text: &str) -> std::result::Result<Range<usize>, &'static str> {
    let number = |text: &str| text.trim().parse::<usize>().ok();
    let range = match text.split_once(':') {
        Some((start, end)) => number(start).zip(number(end)),
        None => number(text).map(|row| (row, row.saturating_add(1))),
    };
    (range.map(|(start, end)| start..end))
        .filter(|range| !range.is_empty())
        .ok_or("write a row, or a range such as 100:110")
}

impl Ct {
    pub fn run(&self, printer: &mut Printer) -> Result<()> {
        let model = load_prior(self.prior.as_deref())?;
        let plan = Plan {
            inputs: &self.inputs,
            output: Some(&self.output),
            // Few formats of input can hold slices too, and HDF5 cannot be written.
            extension: Some("tif"),
            permission: self.permission,
        };
        let shared = [&self.angles, &self.flats, &self.darks, &self.prior].map(Option::as_deref);
        plan.for_each(&shared, printer, &mut |job| {
            let (bar, mut options) = (Bar::new("reconstructing"), Options::default());
            (options.center, options.source_distance) = (self.center, self.source_distance);
            (options.size, options.rings) = (self.size, self.rings);
            (options.prior, options.monitor) = (model.as_ref(), &bar);
            let scan = self.read(job.input, job.summary)?;
            match scan.data.is_single() {
                true => self.reconstruct::<f32>(scan, &options, job),
                false => self.reconstruct::<f64>(scan, &options, job),
            }
        })
    }

    /// The scan, with what the options add to it or replace.
    fn read(&self, input: &Path, summary: &mut Summary) -> Result<Exchange> {
        let mut scan = Exchange::read(input)?;
        summary.notes_on(input, scan.data.table_notes(None));
        let mut given = |path: &Option<PathBuf>| {
            let read = |path| read_shared(path, cosparse_io::read, summary);
            path.as_deref().map(read).transpose()
        };
        scan.angles = given(&self.angles)?
            .map(|angles| (angles, None))
            .or(scan.angles);
        scan.flats = given(&self.flats)?.or(scan.flats);
        scan.darks = given(&self.darks)?.or(scan.darks);
        let shape = scan.data.shape().to_vec();
        require!(
            matches!(shape.len(), 2 | 3) && !scan.data.is_complex(),
            "a scan is real, and (views, detectors) or (views, rows, detectors), but the shape is {shape:?}"
        );
        require!(
            !(scan.data.metadata.channels && shape.len() == 3),
            "a sinogram is grey, but this has colours or channels"
        );
        for (name, frames) in [("flats", &mut scan.flats), ("darks", &mut scan.darks)] {
            let Some(array) = frames.take() else { continue };
            require!(
                array.shape().ends_with(&shape[1..]) && !array.is_complex(),
                "the {name} must be real views of shape {:?}, but have the shape {:?}",
                &shape[1..],
                array.shape()
            );
            let count = array.size() / shape[1..].iter().product::<usize>().max(1);
            *frames = Some(self.chosen_rows(array.reshaped(&[&[count], &shape[1..]].concat()))?);
        }
        scan.data = self.chosen_rows(scan.data)?;
        Ok(scan)
    }

    fn chosen_rows(&self, views: Array) -> Result<Array> {
        let Some(rows) = &self.rows else {
            return Ok(views);
        };
        let &[_, count, _] = views.shape() else {
            return Err(failure!("--rows is for a stack, but this is one sinogram"));
        };
        require!(
            rows.end <= count,
            "--rows passes the end: there are {count} rows"
        );
        let keep = Vec::from_iter((0..count).map(|row| rows.contains(&row)));
        let swap = |array: Array| array.permuted(&[1, 0, 2]);
        Ok(swap(swap(views).select_rows(&keep)))
    }

    fn radians(&self, scan: &mut Exchange) -> Result<Vec<f64>> {
        let views = scan.data.shape()[0];
        if let Some(arc) = self.arc {
            require!(
                arc.abs() > MOST_RADIANS,
                "--arc is in degrees, and {arc} is too short to reconstruct from"
            );
            let angle = |view| (arc * view as f64 / views as f64).to_radians();
            return Ok((0..views).map(angle).collect());
        }
        let Some((angles, is_degrees)) = &mut scan.angles else {
            return Err(failure!(
                "the angles of the views are needed: give --angles FILE, or --arc 180 for even steps over a half turn"
            ));
        };
        let angles = angles.entries::<f64>();
        let in_degrees =
            is_degrees.unwrap_or(angles.iter().any(|angle| angle.abs() > MOST_RADIANS));
        let factor = if in_degrees { 1f64.to_radians() } else { 1.0 };
        Ok(angles.iter().map(|angle| factor * angle).collect())
    }

    fn reconstruct<R: Real>(&self, mut scan: Exchange, options: &Options, job: Job) -> Result<()> {
        let (angles, summary) = (self.radians(&mut scan)?, job.summary);
        let shape = scan.data.shape().to_vec();
        let side = self.size.unwrap_or(shape[shape.len() - 1]);
        let mut slices = [&shape[1..shape.len() - 1], &[side; 2]].concat();
        // One slice is a picture, which more formats hold.
        if slices.len() == 3 && slices[0] == 1 {
            slices.remove(0);
        }
        let mut metadata = Array::new::<R>(&[1], &[R::of(0.0)]).metadata;
        let mut spaced = metadata.clone();
        if spaced.space_as_slices_of(&scan.data.metadata, slices.len() == 3) {
            match self.source_distance {
                None => metadata = spaced,
                Some(_) => summary.notes_on(
                    job.input,
                    ["the spacing is not kept, since a fan magnifies".into()],
                ),
            }
        }
        cosparse_io::check_format(job.output, &slices, &metadata, false)?;
        let measured = Scan::new(scan.data.entries::<R>(), &shape, &angles)
            .with_flats(scan.flats.as_mut().map(Array::entries))
            .with_darks(scan.darks.as_mut().map(Array::entries));
        let found = reconstruct(&measured, options)?;
        let ends = [f64::min, f64::max].map(|pick| angles.iter().copied().fold(f64::NAN, pick));
        summary.add("method", found.recovery.method);
        summary.add_status(found.recovery.status);
        summary.add("views", angles.len());
        summary.add("degrees", ends.map(f64::to_degrees).to_vec());
        summary.add("center", found.center);
        summary.add("noise_std", found.recovery.noise_std);
        let notes = [
            (
                found.is_truncated,
                "the object is wider than the detector, so its overall level is uncertain",
            ),
            (
                found.recovery.status == Status::Stalled,
                "the result contradicts the scan: check the angles, the center and the beam",
            ),
        ];
        summary.notes_on(
            job.input,
            notes.iter().filter(|note| note.0).map(|note| note.1.into()),
        );
        drop(scan);
        let mut result = Array::new(&slices, &found.recovery.x);
        result.metadata = metadata;
        summary.write("output", job.output, result)
    }
}
