//! The commands, one a file.

mod completions;
mod convert;

use crate::failure::Result;
use crate::summary::Printer;

#[derive(clap::Subcommand)]
pub enum Command {
    Convert(convert::Convert),
    Completions(completions::Completions),
}

impl Command {
    pub fn run(&self, printer: &mut Printer) -> Result<()> {
        match self {
            Self::Convert(command) => command.run(printer),
            Self::Completions(command) => command.run(),
        }
    }
}
