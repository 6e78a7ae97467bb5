//! `cosparse analyze`.

use std::path::{Path, PathBuf};

use cosparse::noise::{self, Noise};
use cosparse::operator::basis;
use cosparse::prior::Compressibility;
use cosparse::restore::Image;
use cosparse::{Scalar, c64};
use cosparse_io::plot::{decay_and_noise_svg, decay_svg};
use cosparse_io::{Array, Holes, Medium};
use serde_json::json;

use crate::failure::Result;
use crate::files::{Job, Plan, require_extension};
use crate::guard::Permission;
use crate::input::ColumnArguments;
use crate::options::{amount, describe};
use crate::summary::{Printer, Summary};

/// Say how compressible a signal or an image is, how many measurements it needs, and what its noise is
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
    /// Draw the sorted magnitudes, their fit and the noise in this SVG file, or for a batch this folder
    #[arg(long, short = 'o', value_name = "PATH")]
    plot: Option<PathBuf>,
    #[command(flatten)]
    columns: ColumnArguments,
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
        let mut signal = self.columns.read(input, Holes::Refused, summary)?;
        let learn = if signal.is_complex() {
            learn_noise::<c64>
        } else {
            learn_noise::<f64>
        };
        let noise = learn(&mut signal);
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
        match &noise {
            Ok(noise) => {
                summary.add_noise(noise);
                summary.add("noise_std", noise.std());
            }
            Err(error) => summary.note(format!(
                "{}: its noise was not learned: {error}",
                input.display()
            )),
        }
        if let Some(path) = plot {
            let file = input.file_name().map_or(input, Path::new).display();
            let title = &format!("{file}, in the {name} basis");
            let svg = noise.map_or_else(
                |_| decay_svg(&analysis, title),
                |noise| decay_and_noise_svg(&analysis, title, &noise),
            );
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

fn learn_noise<T: Scalar>(signal: &mut Array) -> cosparse::Result<Noise> {
    let (shape, metadata) = (signal.shape().to_vec(), signal.metadata.clone());
    let image = Image::new(signal.entries::<T>(), &shape);
    noise::learn(&match metadata.channels {
        true => image
            .with_channels(shape.len() - 1)
            .with_alpha(metadata.alpha),
        false => image,
    })
}

fn examine<T: Scalar>(mut signal: Array, name: &str) -> cosparse::Result<Compressibility> {
    let basis = basis::<T>(name, signal.shape())?;
    Compressibility::in_basis(signal.entries(), &*basis)
}
