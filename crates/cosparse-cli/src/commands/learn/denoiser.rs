//! `cosparse learn denoiser`.

use std::path::PathBuf;

use cosparse::learn::denoiser::{Training, learn_denoiser};
use cosparse::model::Model;
use cosparse::model::cascade::Cascade;
use cosparse_io::CheckpointFile;

use super::Session;
use super::examples::Reading;
use crate::failure::{Result, failure};
use crate::options::load_model;
use crate::summary::Summary;

/// Train the image model on images of your own kind, clean or noisy
#[derive(clap::Args)]
#[command(after_help = "Examples:
  cosparse learn denoiser photos/ -o model.npz
  cosparse learn denoiser frames/ --noisy -o model.npz
  cosparse denoise noisy.png --prior model.npz -o clean.png")]
pub struct Denoiser {
    #[command(flatten)]
    session: Session,
    /// The images are noisy, and there are no clean ones
    #[arg(long, conflicts_with = "from_scratch")]
    noisy: bool,
    /// The number of steps
    #[arg(long, value_name = "N", default_value_t = Training::default().steps)]
    steps: usize,
    /// A model to start from [default: the shipped one]
    #[arg(long, value_name = "FILE")]
    initial: Option<PathBuf>,
    /// Keep only that model's layers, and start from random weights
    #[arg(long)]
    from_scratch: bool,
    /// Keep the state in this file, and go on from it if it exists
    #[arg(long, value_name = "FILE")]
    checkpoint: Option<PathBuf>,
}

impl Denoiser {
    pub fn run(&self) -> Result<Summary> {
        let initial = match &self.initial {
            None => Cascade::shipped(),
            Some(path) => match load_model(path)? {
                Model::Cascade(cascade) => cascade,
                other => {
                    let kind = other.kind();
                    return Err(failure!("its kind is {kind}, but a cascade is needed").about(path));
                }
            },
        };
        let checkpoints = self.checkpoint.clone().map(CheckpointFile);
        let reading = Reading {
            keeps_colour: true,
            ..Reading::default()
        };
        let from = self.initial.as_deref();
        (self.session).run(from, reading, &|examples, monitor, summary| {
            examples.require_axes(2)?;
            let training = Training {
                steps: self.steps,
                noisy: self.noisy,
                pairs: &[],
                initial: Some(&initial),
                from_scratch: self.from_scratch,
                seed: self.session.seed,
                checkpoints: checkpoints.as_ref().map(|file| file as _),
                monitor,
            };
            let cascade = learn_denoiser(&examples.grids(), &training)?;
            summary.add("steps", self.steps);
            if self.noisy {
                summary.add("adapted", cascade != initial);
            }
            Ok(Model::Cascade(cascade))
        })
    }
}
