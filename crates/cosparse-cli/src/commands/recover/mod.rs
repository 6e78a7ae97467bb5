//! `cosparse recover`.

mod decoder;
mod regression;
mod report;
mod sensing;

use std::path::PathBuf;

use clap::ArgGroup;
use cosparse::{Scalar, c32, c64};
use cosparse_io::{Array, Element, Metadata};

use self::decoder::{Decoder, DecoderArguments};
pub(super) use self::report::describe;
use self::sensing::{Sensing, SensingArguments};
use crate::failure::{Result, require};
use crate::files::{Files, Job};
use crate::options::amount;
use crate::progress::Bar;
use crate::summary::Printer;

/// Recover a signal x from too few or noisy measurements y = A x + noise
#[derive(clap::Args)]
#[command(group(ArgGroup::new("problem").required(true).args(["matrix", "fourier", "target"])))]
#[command(after_help = "Examples:
  cosparse recover y.npy --matrix A.npy -o x.npy
  cosparse recover y.npy --matrix A.npy --method lasso --lam 0.1 --basis db4 -o x.npy
  cosparse recover kspace.npy --fourier mask.npy --prior image -o slice.png
  cosparse recover table.csv --target octane --ignore id -o coefficients.csv

FILE holds y. One more axis at its end holds independent problems.")]
pub struct Recover {
    #[command(flatten)]
    files: Files,
    /// Also write each entry's error bar to this file
    #[arg(long, value_name = "FILE")]
    std: Option<PathBuf>,
    /// Also write the probability that each coefficient, or each group, matters to this file
    #[arg(long, value_name = "FILE")]
    inclusion: Option<PathBuf>,
    #[command(flatten, next_help_heading = "What was measured")]
    sensing: SensingArguments,
    /// FILE is a table: regress this column, by name or number, on the others and an intercept
    #[arg(long, value_name = "COLUMN", conflicts_with_all = ["std", "inclusion"])]
    #[arg(conflicts_with_all = DecoderArguments::NOT_FOR_TABLES)]
    target: Option<String>,
    /// The false discovery rate at which a table's columns are selected [default: 0.05]
    #[arg(long, value_name = "RATE", value_parser = amount, conflicts_with_all = ["matrix", "fourier"])]
    fdr: Option<f64>,
    #[command(flatten, next_help_heading = "How to recover it")]
    decoder: DecoderArguments,
}

impl Recover {
    pub fn run(&self, printer: &mut Printer) -> Result<()> {
        let plan = self.files.plan();
        if let Some(target) = &self.target {
            return plan.for_each(&[], printer, &mut |job| {
                let (loss, fdr) = (
                    self.decoder.loss.unwrap_or_default(),
                    self.fdr.unwrap_or(0.05),
                );
                regression::run(job, target, &self.files.columns, loss, fdr)
            });
        }
        let decoder = Decoder::new(&self.decoder, printer.shared())?;
        for (option, path) in [("std", &self.std), ("inclusion", &self.inclusion)] {
            require!(
                path.is_none() || !plan.is_batch(),
                "--{option} takes one input at a time"
            );
            require!(
                path.is_none() || decoder.has_error_bars(),
                "only --method auto has error bars for --{option}, and not with a model as --prior"
            );
        }
        let mut sensing = Sensing::read(&self.sensing, printer.shared())?;
        let shared = [self.sensing.files(), self.decoder.files()].concat();
        plan.for_each(&shared, printer, &mut |job| {
            for path in self.std.iter().chain(&self.inclusion) {
                job.guard.claim(path, None)?;
                job.guard.check_columns(path, &[])?;
            }
            job.guard.check_columns(job.output, &[])?;
            let y = sensing.read_measurements(job.input, &self.files.columns, job.summary)?;
            let is_single = y.is_single_float() && sensing.allows_single();
            let recover = match (y.is_complex() || sensing.is_complex(), is_single) {
                (false, true) => Self::recover::<f32>,
                (false, false) => Self::recover::<f64>,
                (true, true) => Self::recover::<c32>,
                (true, false) => Self::recover::<c64>,
            };
            recover(self, job, &mut sensing, &decoder, y)
        })
    }

    /// `y` has a column for each problem.
    fn recover<T: Scalar>(
        &self,
        job: Job,
        sensing: &mut Sensing,
        decoder: &Decoder,
        mut y: Array,
    ) -> Result<()> {
        let (signal_shape, problems) = (sensing.signal_shape(), y.shape()[1]);
        let shape = [
            &signal_shape[..],
            if problems > 1 {
                std::slice::from_ref(&problems)
            } else {
                &[]
            },
        ]
        .concat();
        let numbers = Metadata::of(Element::Float(8));
        cosparse_io::check_format(job.output, &shape, &numbers, T::IS_COMPLEX)?;
        if let Some(path) = &self.std {
            cosparse_io::check_format(path, &shape, &numbers, false)?;
        }
        if let Some(path) = &self.inclusion {
            cosparse_io::check_format(
                path,
                &[signal_shape.iter().product(), problems],
                &numbers,
                false,
            )?;
        }
        let a = sensing.operator::<T>()?;
        job.summary.add("measurements", a.rows());
        job.summary.add("unknowns", a.cols());
        let recoveries = decoder.solve(&*a, &signal_shape, y.entries(), &Bar::new("recovering"))?;
        report::describe(&recoveries, decoder.name(), job.summary);

        let estimates: Vec<_> = recoveries
            .iter()
            .flat_map(|recovery| recovery.x.chunks(a.cols()))
            .collect();
        job.summary
            .write("output", job.output, side_by_side(&shape, &estimates, &y))?;
        if let Some(path) = &self.std {
            match recoveries
                .iter()
                .map(|recovery| {
                    recovery
                        .std
                        .as_deref()
                        .map(|std| Vec::from_iter(std.chunks(a.cols())))
                })
                .collect::<Option<Vec<_>>>()
            {
                Some(bars) => {
                    job.summary
                        .write("std", path, side_by_side(&shape, &bars.concat(), &y))?
                }
                None => job.summary.note(format!(
                    "{}: not written, since the method that was chosen has no error bars",
                    path.display()
                )),
            }
        }
        if let Some(path) = &self.inclusion {
            let each = recoveries
                .iter()
                .map(|recovery| recovery.inclusion.as_deref());
            match each.collect::<Option<Vec<_>>>() {
                Some(all) => {
                    let shape = &[all[0].len(), all.len()][..all.len().min(2)];
                    let row = |j| all.iter().map(move |inclusion| inclusion[j]);
                    let array = Array::new(shape, &Vec::from_iter((0..shape[0]).flat_map(row)));
                    job.summary.write("inclusion", path, array)?;
                }
                None => job.summary.note(format!(
                    "{}: not written, since the method that was chosen has no such probabilities",
                    path.display()
                )),
            }
        }
        Ok(())
    }
}

/// The array whose last axis runs over these signals.
fn side_by_side<T: Scalar>(shape: &[usize], signals: &[&[T]], measured: &Array) -> Array {
    let row = |index| signals.iter().map(move |signal| signal[index]);
    let mut array = Array::new(shape, &Vec::from_iter((0..signals[0].len()).flat_map(row)));
    array.metadata.file_shape = measured.metadata.file_shape.clone();
    array
}
