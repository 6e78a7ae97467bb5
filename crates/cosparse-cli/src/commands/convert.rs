//! `cosparse convert`.

use cosparse_io::Holes;

use crate::failure::{Result, require};
use crate::files::Files;
use crate::guard::is_same_file;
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
        let columns = &self.files.columns;
        self.files.plan().for_each(&[], printer, &mut |job| {
            require!(
                !(columns.are_given() && is_same_file(job.input, job.output)),
                "its other columns would be lost: write to a new file"
            );
            let array = columns.columns().read(job.input, Holes::Spelled)?;
            job.guard.check_columns(job.output, &array.column_names())?;
            job.summary
                .notes_on(job.input, array.table_notes(Some(job.output)));
            job.summary.write("output", job.output, array)
        })
    }
}
