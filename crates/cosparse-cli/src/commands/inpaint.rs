//! `cosparse inpaint`.

use std::path::{Path, PathBuf};

use cosparse::Scalar;
use cosparse::noise::Noise;
use cosparse::restore::{Options, Restored, inpaint};
use cosparse_io::{Array, shape_text};

use crate::failure::{Result, require};
use crate::input::read_shared;
use crate::options::NOISE_HELP;
use crate::restoration::{Restoration, RestorationJob, Subject};
use crate::summary::{Printer, Summary};

/// Fill in the missing samples of an image, a volume or a signal
#[derive(clap::Args)]
#[command(after_help = "Examples:
  cosparse inpaint photo.png --missing mask.png -o whole.png
  cosparse inpaint gaps.npy -o whole.npy")]
pub struct Inpaint {
    #[command(flatten)]
    restoration: Restoration,
    /// Not zero (white) where samples are missing; NaN samples are missing in any case
    #[arg(long, value_name = "MASK")]
    missing: Option<PathBuf>,
    #[arg(long, value_name = "MODEL", help = NOISE_HELP)]
    noise: Option<Noise>,
}

/// The mask's shape and flags, if there is a mask.
struct Holes(Option<(Vec<usize>, Vec<bool>)>);

impl Inpaint {
    pub fn run(&self, printer: &mut Printer) -> Result<()> {
        let mask = self
            .missing
            .as_deref()
            .map(|path| read_shared(path, cosparse_io::read_mask, printer.shared()))
            .transpose()?;
        let holes = Holes(mask.map(|mask| mask.to_mask()));
        self.restoration.run(
            &holes,
            (self.noise.as_ref(), None),
            self.missing.as_deref(),
            printer,
        )
    }
}

impl RestorationJob for Holes {
    const TASK: &str = "inpainting";
    const FILLS_HOLES: bool = true;

    fn check(&self, array: &Array, path: &Path, summary: &mut Summary) -> Result<()> {
        require!(
            self.0.is_some() || !array.metadata.element.is_integer() || array.holes().is_some(),
            "integers cannot be NaN, so mark the missing samples with --missing"
        );
        let is_marked = self
            .0
            .as_ref()
            .is_some_and(|(_, flags)| flags.contains(&true));
        if !is_marked && array.holes().is_none() {
            summary.note(format!(
                "{}: no sample is NaN, or white in a mask, so none was filled in",
                path.display()
            ));
        }
        Ok(())
    }

    fn apply<T: Scalar>(&self, subject: &Subject<T>, options: &Options) -> Result<Restored<T>> {
        if let Some((shape, _)) = &self.0 {
            let sides =
                |shape: &[usize]| Vec::from_iter(shape.iter().copied().filter(|&side| side > 1));
            // If the last axis turns out not to hold channels, the core finds too few flags.
            let but_last = &subject.shape[..subject.shape.len().saturating_sub(1)];
            require!(
                [&subject.grid, subject.shape, but_last]
                    .map(sides)
                    .contains(&sides(shape)),
                "its shape is {}, but the mask's is {}",
                shape_text(&subject.grid),
                shape_text(shape)
            );
        }
        Ok(inpaint(
            &subject.image,
            self.0.as_ref().map(|(_, flags)| &flags[..]),
            options,
        )?)
    }
}
