//! What `denoise`, `despike`, `declip`, `inpaint` and `deblur` share: one input restored to an output of the same kind.

use std::path::{Path, PathBuf};

use cosparse::noise::Noise;
use cosparse::restore::{Image, Options, Restored, inpaint};
use cosparse::{Scalar, Status, c32, c64};
use cosparse_io::{Array, Element, Holes, Medium};

use crate::failure::{Result, require};
use crate::files::Files;
use crate::options::load_prior;
use crate::progress::Bar;
use crate::summary::{Printer, Summary};

#[derive(clap::Args)]
pub struct Restoration {
    #[command(flatten)]
    files: Files,
    /// A model of your own, from `cosparse learn`
    #[arg(long, value_name = "FILE")]
    prior: Option<PathBuf>,
    /// The axis of an array that counts colours or channels, from 0, or -1 for the last
    #[arg(long, value_name = "AXIS", allow_negative_numbers = true)]
    channel_axis: Option<isize>,
    /// Write floats, unrounded, even if the input has integers
    #[arg(long)]
    float: bool,
}

/// An image, with its shape.
pub struct Subject<'a, T> {
    pub image: Image<'a, T>,
    pub shape: &'a [usize],
    /// The shape without the axis of channels, if the file or the user named one.
    pub grid: Vec<usize>,
}

/// One way to restore an image.
pub trait RestorationJob {
    /// What the progress bar says.
    const TASK: &str;
    /// Otherwise the holes that a file marks stay holes.
    const FILLS_HOLES: bool = false;
    /// Whether the result is meant to exceed the input's range, so that it must not be clipped to it.
    const DECLIPS: bool = false;

    /// Looks at an input before the work starts.
    fn check(&self, _: &Array, _: &Path, _: &mut Summary) -> Result<()> {
        Ok(())
    }

    fn apply<T: Scalar>(&self, subject: &Subject<T>, options: &Options) -> Result<Restored<T>>;
}

impl Restoration {
    /// `other` is a further file that the job reads.
    pub fn run<R: RestorationJob>(
        &self,
        task: &R,
        (noise, noise_std): (Option<&Noise>, Option<f64>),
        other: Option<&Path>,
        printer: &mut Printer,
    ) -> Result<()> {
        let model = load_prior(self.prior.as_deref())?;
        self.files
            .plan()
            .for_each(&[self.prior.as_deref(), other], printer, &mut |job| {
                let mut columns = self.files.columns.columns();
                columns.keeps_unused = true;
                let holes = if R::FILLS_HOLES {
                    Holes::Any
                } else {
                    Holes::Marked
                };
                let mut array = columns.read(job.input, holes)?;
                job.guard.check_columns(job.output, &array.column_names())?;
                job.summary
                    .notes_on(job.input, array.table_notes(Some(job.output)));
                cosparse_io::check_format(
                    job.output,
                    array.shape(),
                    &array.metadata,
                    array.is_complex(),
                )?;
                let times = array.take_times();
                job.summary
                    .notes_on(job.input, times.iter().map(|times| times.note.clone()));
                task.check(&array, job.input, job.summary)?;
                let restore = match (array.is_complex(), array.is_single()) {
                    (false, true) => Self::restore::<R, f32>,
                    (false, false) => Self::restore::<R, f64>,
                    (true, true) => Self::restore::<R, c32>,
                    (true, false) => Self::restore::<R, c64>,
                };
                let options = Options {
                    prior: model.as_ref(),
                    denoiser: None,
                    noise,
                    noise_std,
                    monitor: &Bar::new(R::TASK),
                };
                let mut restore = |array| {
                    restore(
                        self,
                        task,
                        array,
                        &options,
                        (job.input, job.output),
                        job.summary,
                    )
                };
                let mut result = match array.series_axis().filter(|_| self.channel_axis.is_none()) {
                    Some(time) => array.map_along(time, restore)?,
                    None => restore(array)?,
                };
                if let Some(times) = times {
                    result = times.beside(&result);
                }
                job.summary.write("output", job.output, result)
            })
    }

    fn restore<R: RestorationJob, T: Scalar>(
        &self,
        task: &R,
        mut array: Array,
        options: &Options,
        (input, output): (&Path, &Path),
        summary: &mut Summary,
    ) -> Result<Array> {
        let (shape, mut metadata) = (array.shape().to_vec(), array.metadata.clone());
        let holes = array.holes().filter(|_| !R::FILLS_HOLES);
        if holes.is_some() {
            let mut holed = Image::new(array.entries::<T>(), &shape);
            if metadata.channels {
                holed = holed.with_channels(shape.len() - 1);
            }
            array = Array::new(&shape, &inpaint(&holed, None, &Options::default())?.samples);
        }
        let (mut image, mut grid) = (Image::new(array.entries::<T>(), &shape), shape.clone());
        if let Some(axis) = self.channel_axis.or(metadata.channels.then_some(-1)) {
            let rank = shape.len() as isize;
            require!(
                (-rank..rank).contains(&axis),
                "--channel-axis is {axis}, but there are {rank} axes"
            );
            let axis = axis.rem_euclid(rank) as usize;
            image = image.with_channels(axis);
            grid.remove(axis);
        }
        if metadata.channels {
            image = image.with_alpha(metadata.alpha);
        }
        let Restored {
            samples,
            noise,
            noise_std,
            method,
            status,
            ..
        } = task.apply(
            &Subject {
                image,
                shape: &shape,
                grid,
            },
            options,
        )?;
        drop(array);
        summary.add("method", method);
        summary.add_noise(&noise);
        summary.add("noise_std", noise_std);
        if status != Status::Converged {
            summary.add_status(status);
            summary.note(format!(
                "{}: the result contradicts the data: check the kernel and the noise",
                input.display()
            ));
        }

        let mut result = Array::new(&shape, &samples);
        drop(samples);
        if let Some(holes) = holes {
            result.restore_holes(&holes);
        }
        // Whoever saves a picture or a sound as an array wants the numbers in full.
        let leaves_medium = metadata.medium != Medium::Numbers && !cosparse_io::is_media(output);
        if self.float || leaves_medium || metadata.element == Element::Bool {
            metadata.element = result.metadata.element;
        }
        result.metadata = metadata;
        if R::DECLIPS {
            let is_clipped = noise.channels().iter().any(|own| own.has("clipped"));
            let unchanged = "no samples pile up on a level, so none was changed";
            summary.notes_on(input, (!is_clipped).then(|| unchanged.into()));
            summary.notes_on(output, result.make_room());
        }
        Ok(result)
    }
}
