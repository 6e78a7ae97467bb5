//! The `cosparse` command, as a function that both the executable and the Python package call.

mod commands;
mod failure;
mod files;
mod guard;
mod input;
mod isolation;
mod options;
mod progress;
mod restoration;
mod summary;

use std::ffi::OsString;
use std::io::Write;
use std::num::NonZeroU16;

use clap::Parser;
use cosparse::parallel;

use crate::commands::Command;
use crate::summary::{Exit, Printer};

/// Recover signals and images from too few, noisy or incomplete measurements.
#[derive(Parser)]
#[command(name = "cosparse", version, after_help = HELP)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    /// Print the summary as JSON
    #[arg(long, global = true, display_order = 100)]
    json: bool,
    /// Threads to use [default: COSPARSE_NUM_THREADS, or one for each core]
    #[arg(long, global = true, value_name = "N", display_order = 100)]
    threads: Option<NonZeroU16>,
}

const HELP: &str = "\
Examples:
  cosparse demo
  cosparse recover y.npy --matrix A.npy -o x.npy
  cosparse denoise noisy.png -o clean.png

A file's format follows its extension:
  .npy .npz .mat .h5 .mtx .cfl  .csv .tsv .txt .dat
  .png .tif .ome.tif .jpg  .nii .nii.gz .fits .sgy  .wav .flac
data.mat:A picks a variable, and data.csv:A,B columns.

Exit status: 0 done, 2 bad input, 3 written but not converged.";

/// Runs a command, given the arguments after the program's name.
///
/// Returns the exit status: 0 done, 2 bad input, 3 written but not converged.
pub fn run(args: impl IntoIterator<Item = OsString>) -> u8 {
    let exit = match Arguments::try_parse_from([OsString::from("cosparse")].into_iter().chain(args))
    {
        Ok(arguments) => execute(arguments),
        Err(message) => {
            // Inside Python, nothing else would flush.
            let printed = message.print().and_then(|()| std::io::stdout().flush());
            if message.use_stderr() || printed.is_err() {
                Exit::BadInput
            } else {
                Exit::Done
            }
        }
    };
    exit.status()
}

fn execute(arguments: Arguments) -> Exit {
    if let Some(count) = arguments.threads {
        parallel::set_thread_count(count.get().into());
    }
    let mut printer = Printer::new(arguments.json);
    if let Err(failure) = arguments.command.run(&mut printer) {
        printer.fail(None, &failure);
    }
    printer.finish()
}
