//! `cosparse denoise`.

use cosparse::Scalar;
use cosparse::restore::{Options, Restored, denoise};

use crate::failure::Result;
use crate::options::NoiseArguments;
use crate::restoration::{Restoration, RestorationJob, Subject};
use crate::summary::Printer;

/// Remove noise from an image, a volume or a signal
#[derive(clap::Args)]
#[command(after_help = "Examples:
  cosparse denoise noisy.png -o clean.png
  cosparse denoise scans/ --noise-std 12 --prior model.npz -o clean/
  cosparse denoise frame.tif --noise 'poisson_gaussian(gain=2.1, offset=100)' -o clean.tif")]
pub struct Denoise {
    #[command(flatten)]
    restoration: Restoration,
    #[command(flatten)]
    noise: NoiseArguments,
}

impl Denoise {
    pub fn run(&self, printer: &mut Printer) -> Result<()> {
        self.restoration.run(self, self.noise.both(), None, printer)
    }
}

impl RestorationJob for Denoise {
    const TASK: &str = "denoising";

    fn apply<T: Scalar>(&self, subject: &Subject<T>, options: &Options) -> Result<Restored<T>> {
        Ok(denoise(&subject.image, options)?)
    }
}
