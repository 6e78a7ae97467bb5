//! `cosparse declip`.

use cosparse::Scalar;
use cosparse::restore::{Options, Restored, declip};

use crate::failure::Result;
use crate::restoration::{Restoration, RestorationJob, Subject};
use crate::summary::Printer;

/// Restore the peaks that clipping cut off, and change nothing else
#[derive(clap::Args)]
#[command(after_help = "Examples:
  cosparse declip loud.wav -o whole.wav          (turned down if the peaks do not fit)
  cosparse declip loud.wav --float -o whole.wav  (at the same level)")]
pub struct Declip {
    #[command(flatten)]
    restoration: Restoration,
}

impl Declip {
    pub fn run(&self, printer: &mut Printer) -> Result<()> {
        self.restoration.run(self, (None, None), None, printer)
    }
}

impl RestorationJob for Declip {
    const TASK: &str = "declipping";
    const DECLIPS: bool = true;

    fn apply<T: Scalar>(&self, subject: &Subject<T>, options: &Options) -> Result<Restored<T>> {
        Ok(declip(&subject.image, options)?)
    }
}
