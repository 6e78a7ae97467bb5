//! `cosparse denoise`.

use cosparse::Scalar;
use cosparse::restore::{Options, Restored, denoise};

use crate::failure::Result;
use crate::options::amount;
use crate::restoration::{Remedy, Restoration, Subject};
use crate::summary::Printer;

/// Remove noise from an image, a volume or a signal
#[derive(clap::Args)]
#[command(after_help = "Examples:
  cosparse denoise noisy.png -o clean.png
  cosparse denoise scans/ --noise-std 12 --prior model.npz -o clean/")]
pub struct Denoise {
    #[command(flatten)]
    restoration: Restoration,
    /// The noise's standard deviation, in the file's units [default: estimated]
    #[arg(long, value_name = "S", value_parser = amount)]
    noise_std: Option<f64>,
}

impl Denoise {
    pub fn run(&self, printer: &mut Printer) -> Result<()> {
        self.restoration.run(self, self.noise_std, None, printer)
    }
}

impl Remedy for Denoise {
    const TASK: &str = "denoising";

    fn apply<T: Scalar>(&self, subject: &Subject<T>, options: &Options) -> Result<Restored<T>> {
        Ok(denoise(&subject.image, options)?)
    }
}
