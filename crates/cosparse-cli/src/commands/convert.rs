//! `cosparse convert`.

use crate::failure::Result;
use crate::files::Files;
use crate::summary::Printer;

/// Write an array in another format, or see how a file is read
#[derive(clap::Args)]
#[command(after_help = "Examples:
  cosparse convert kspace.cfl -o kspace.npy
  cosparse convert data.mat:A -o A.csv")]
pub struct Convert {
    #[command(flatten)]
    files: Files,
}

impl Convert {
    pub fn run(&self, printer: &mut Printer) -> Result<()> {
        self.files.plan().for_each(&[], printer, &mut |job| {
            job.summary
                .write("output", job.output, cosparse_io::read_verbatim(job.input)?)
        })
    }
}
