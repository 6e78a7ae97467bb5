//! `cosparse completions`.

use clap::CommandFactory;
use clap_complete::Shell;

use crate::Arguments;
use crate::failure::Result;
use crate::summary::Printer;

/// Print a script with which a shell completes this command
#[derive(clap::Args)]
#[command(after_help = "Example:
  cosparse completions bash > ~/.local/share/bash-completion/completions/cosparse")]
pub struct Completions {
    /// The shell
    shell: Shell,
}

impl Completions {
    pub fn run(&self, printer: &mut Printer) -> Result<()> {
        // The generator panics if a pipe closes under it.
        let mut script = Vec::new();
        clap_complete::generate(
            self.shell,
            &mut Arguments::command(),
            "cosparse",
            &mut script,
        );
        printer.write(&script);
        Ok(())
    }
}
