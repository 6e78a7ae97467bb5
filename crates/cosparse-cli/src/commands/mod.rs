//! The commands, one a file.

mod analyze;
mod completions;
mod convert;
mod ct;
mod deblur;
mod declip;
mod demo;
mod denoise;
mod despike;
mod inpaint;
mod learn;
mod mri;
mod recover;
mod sample;
mod show;

use crate::failure::Result;
use crate::summary::Printer;

#[derive(clap::Subcommand)]
pub enum Command {
    Demo(demo::Demo),
    Recover(Box<recover::Recover>),
    Denoise(denoise::Denoise),
    Despike(despike::Despike),
    Declip(declip::Declip),
    Inpaint(inpaint::Inpaint),
    Deblur(deblur::Deblur),
    Mri(mri::Mri),
    Ct(Box<ct::Ct>),
    Analyze(analyze::Analyze),
    Sample(sample::Sample),
    Learn(learn::Learn),
    Show(show::Show),
    Convert(convert::Convert),
    Completions(completions::Completions),
}

impl Command {
    pub fn run(&self, printer: &mut Printer) -> Result<()> {
        match self {
            Self::Demo(command) => command.run(printer),
            Self::Recover(command) => command.run(printer),
            Self::Denoise(command) => command.run(printer),
            Self::Despike(command) => command.run(printer),
            Self::Declip(command) => command.run(printer),
            Self::Inpaint(command) => command.run(printer),
            Self::Deblur(command) => command.run(printer),
            Self::Mri(command) => command.run(printer),
            Self::Ct(command) => command.run(printer),
            Self::Analyze(command) => command.run(printer),
            Self::Sample(command) => command.run(printer),
            Self::Learn(command) => command.run(printer),
            Self::Show(command) => command.run(printer),
            Self::Convert(command) => command.run(printer),
            Self::Completions(command) => command.run(printer),
        }
    }
}
