//! `cosparse show`.

use std::path::PathBuf;

use cosparse_io::mosaic::Mosaic;

use crate::failure::Result;
use crate::files::{Job, Plan, require_extension};
use crate::guard::Permission;
use crate::options::load_model;
use crate::summary::Printer;

/// Describe a model, and draw its rows or atoms as a mosaic
#[derive(clap::Args)]
#[command(after_help = "Example:
  cosparse show model.npz -o rows.png")]
pub struct Show {
    /// A model; or several, or a folder, to run as a batch
    #[arg(required = true, value_name = "FILE")]
    inputs: Vec<PathBuf>,
    /// The PNG file to write, or for a batch the folder
    #[arg(short, long, value_name = "PATH")]
    output: Option<PathBuf>,
    #[command(flatten)]
    permission: Permission,
}

impl Show {
    pub fn run(&self, printer: &mut Printer) -> Result<()> {
        let plan = Plan {
            inputs: &self.inputs,
            output: self.output.as_deref(),
            extension: Some("png"),
            permission: self.permission,
        };
        plan.for_each(
            &[],
            printer,
            &mut |Job {
                      input,
                      output,
                      summary,
                      ..
                  }| {
                let model = load_model(input)?;
                let patterns = model.patterns();
                summary.add("kind", model.kind());
                summary.add("count", patterns.count());
                summary.add(
                    "shape",
                    patterns.patch_shape().unwrap_or(&[patterns.signal_len()]),
                );
                if self.output.is_some() {
                    require_extension(output, "png")?;
                    cosparse_io::write_bytes(output, &Mosaic::new(&patterns).to_png())?;
                    summary.add_path("output", output);
                }
                Ok(())
            },
        )
    }
}
