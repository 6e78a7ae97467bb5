//! `cosparse analyze`.

use std::path::{Path, PathBuf};

use cosparse::operator::basis;
use cosparse::prior::Compressibility;
use cosparse::{Scalar, c64};
use cosparse_io::plot::decay_svg;
use cosparse_io::{Array, Medium};
use serde_json::json;

use crate::failure::Result;
use crate::files::{Job, Plan, require_extension};
use crate::guard::Permission;
use crate::options::{amount, describe};
use crate::summary::{Printer, Summary};

/// Say how compressible a signal or an image is, and how many measurements it needs
#[derive(clap::Args)]
#[command(after_help = "Example:
  cosparse analyze photo.png --basis db2 --plot decay.svg")]
pub struct Analyze {
    /// A file; or several, or a folder, to run as a batch
    #[arg(required = true, value_name = "FILE")]
    inputs: Vec<PathBuf>,
    /// identity, dct, haar, or a wavelet such as db4 [default: db4 for an image, dct for audio,
    /// else identity]
    #[arg(long, value_name = "NAME")]
    basis: Option<String>,
    /// The relative errors for which to count the measurements that basis pursuit needs
    #[arg(long, value_delimiter = ',', value_parser = amount, default_value = "0.1,0.05,0.01")]
    error: Vec<f64>,
    /// Draw the sorted magnitudes and their fit in this SVG file, or for a batch this folder
    #[arg(long, short = 'o', value_name = "PATH")]
    plot: Option<PathBuf>,
    #[command(flatten)]
    permission: Permission,
}

impl Analyze {
    pub fn run(&self, printer: &mut Printer) -> Result<()> {
        let plan = Plan {
            inputs: &self.inputs,
            output: self.plot.as_deref(),
            extension: Some("svg"),
            permission: self.permission,
        };
        plan.for_each(&[], printer, &mut |job| self.analyze(job))
    }

    fn analyze(
        &self,
        Job {
            input,
            output,
            summary,
            ..
        }: Job,
    ) -> Result<()> {
        let plot = self.plot.is_some().then_some(output);
        plot.map(|path| require_extension(path, "svg"))
            .transpose()?;
        let mut signal = cosparse_io::read(input)?;
        if signal.mix_channels() {
            summary.note(format!(
                "{}: analysed the mean of the channels",
                input.display()
            ));
        }
        let name = self
            .basis
            .as_deref()
            .unwrap_or(match signal.metadata.medium {
                Medium::Picture => "db4",
                Medium::Sound(_) => "dct",
                Medium::Numbers => "identity",
            });
        summary.add("shape", signal.shape());
        summary.add("basis", name);
        let examine = if signal.is_complex() {
            examine::<c64>
        } else {
            examine::<f64>
        };
        let analysis = examine(signal.squeezed(), name)?;
        self.report(&analysis, summary)?;
        if let Some(path) = plot {
            let file = input.file_name().map_or(input, Path::new).display();
            let svg = decay_svg(&analysis, &format!("{file}, in the {name} basis"));
            cosparse_io::write_bytes(path, svg.as_bytes())?;
            summary.add_path("plot", path);
        }
        Ok(())
    }

    fn report(&self, analysis: &Compressibility, summary: &mut Summary) -> Result<()> {
        summary.add("size", analysis.size());
        summary.add("nonzeros", analysis.nonzeros());
        summary.add("p", analysis.decay().p);
        summary.add("radius", analysis.decay().radius);
        summary.add("p_holds", analysis.p_holds());
        summary.add("prior", analysis.prior().map(describe));
        let fits = analysis.fits().iter().map(|fit| {
            let mut fields = describe(fit.prior);
            fields["misfit"] = fit.misfit.into();
            fields
        });
        summary.add("fits", Vec::from_iter(fits));
        let needs = self.error.iter().map(|&error| {
            let count = analysis.measurements_for(error)?;
            let percent = 100.0 * count as f64 / analysis.size() as f64;
            Ok(json!({"relative_error": error, "measurements": count, "percent": percent}))
        });
        summary.add("needs", needs.collect::<Result<Vec<_>>>()?);
        Ok(())
    }
}

fn examine<T: Scalar>(mut signal: Array, name: &str) -> cosparse::Result<Compressibility> {
    let basis = basis::<T>(name, signal.shape())?;
    Compressibility::in_basis(signal.entries(), &*basis)
}
