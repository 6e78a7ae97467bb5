//! `cosparse despike`.

use cosparse::Scalar;
use cosparse::restore::{Options, Restored, despike};

use crate::failure::Result;
use crate::restoration::{Restoration, RestorationJob, Subject};
use crate::summary::Printer;

/// Repair hot pixels, cosmic rays, clicks and dropouts, and change nothing else
#[derive(clap::Args)]
#[command(after_help = "Examples:
  cosparse despike frame.tif -o repaired.tif
  cosparse despike record.wav -o repaired.wav")]
pub struct Despike {
    #[command(flatten)]
    restoration: Restoration,
}

impl Despike {
    pub fn run(&self, printer: &mut Printer) -> Result<()> {
        self.restoration.run(self, (None, None), None, printer)
    }
}

impl RestorationJob for Despike {
    const TASK: &str = "despiking";

    fn apply<T: Scalar>(&self, subject: &Subject<T>, options: &Options) -> Result<Restored<T>> {
        Ok(despike(&subject.image, options)?)
    }
}
