//! `cosparse learn`.

mod denoiser;
mod examples;
mod patterns;

use std::path::{Path, PathBuf};

use cosparse::model::Model;

use self::examples::{Examples, Reading};
use crate::failure::Result;
use crate::files::{expand, require_extension};
use crate::guard::Permission;
use crate::input::ColumnArguments;
use crate::progress::Bar;
use crate::summary::{Printer, Summary};

/// Learn an analysis operator, a dictionary or a denoiser from examples
#[derive(clap::Args)]
#[command(after_help = "Examples:
  cosparse learn operator photos/ -o model.npz
  cosparse learn dictionary signals.npy --atoms 50 -o model.npz
  cosparse learn denoiser photos/ -o model.npz")]
pub struct Learn {
    #[command(subcommand)]
    kind: Kind,
}

#[derive(clap::Subcommand)]
enum Kind {
    Operator(patterns::Operator),
    Dictionary(patterns::Dictionary),
    Denoiser(denoiser::Denoiser),
}

impl Learn {
    pub fn run(&self, printer: &mut Printer) -> Result<()> {
        printer.print(match &self.kind {
            Kind::Operator(command) => command.run(),
            Kind::Dictionary(command) => command.run(),
            Kind::Denoiser(command) => command.run(),
        }?);
        Ok(())
    }
}

/// What every kind of learning takes.
#[derive(clap::Args)]
struct Session {
    /// Arrays, images, audio, or folders of them
    #[arg(required = true, value_name = "FILE")]
    inputs: Vec<PathBuf>,
    /// The model to write, a .npz file
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// The same seed gives the same model
    #[arg(long, default_value_t = 0)]
    seed: u64,
    #[command(flatten)]
    columns: ColumnArguments,
    #[command(flatten)]
    permission: Permission,
}

type Trainer<'a> = &'a dyn Fn(&mut Examples, &Bar, &mut Summary) -> Result<Model>;

impl Session {
    /// Reads the examples, trains on them, and saves the model.
    fn run(&self, initial: Option<&Path>, reading: Reading, train: Trainer) -> Result<Summary> {
        let mut summary = Summary::new();
        let paths = expand(&self.inputs, &mut summary)?;
        require_extension(&self.output, "npz")?;
        let read = paths.iter().map(PathBuf::as_path).chain(initial);
        self.permission.guard(read).claim_model(&self.output)?;
        summary.add("files", paths.len());
        let mut examples = Examples::read(paths, &self.columns, reading, &mut summary)?;
        let model = train(&mut examples, &Bar::new("learning"), &mut summary)?;
        cosparse_io::write_bytes(&self.output, &model.to_bytes())?;
        summary.add("kind", model.kind());
        summary.add_path("output", &self.output);
        Ok(summary)
    }
}
