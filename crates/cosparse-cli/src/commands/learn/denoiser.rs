//! `cosparse learn denoiser`.

use cosparse::learn::denoiser::{Training, learn_denoiser};
use cosparse::model::Model;

use super::Session;
use crate::failure::Result;
use crate::summary::Summary;

/// Train the image model on clean images of your own kind
#[derive(clap::Args)]
#[command(after_help = "Example:
  cosparse learn denoiser photos/ -o model.npz
  cosparse denoise noisy.png --prior model.npz -o clean.png")]
pub struct Denoiser {
    #[command(flatten)]
    session: Session,
    /// The number of steps
    #[arg(long, value_name = "N", default_value_t = Training::default().steps)]
    steps: usize,
    /// Start afresh, not from the shipped model
    #[arg(long)]
    from_scratch: bool,
}

impl Denoiser {
    pub fn run(&self) -> Result<Summary> {
        self.session
            .run(None, false, &|examples, monitor, summary| {
                examples.require_axes(2)?;
                let Self {
                    steps,
                    from_scratch,
                    ..
                } = *self;
                let training = Training {
                    steps,
                    from_scratch,
                    seed: self.session.seed,
                    monitor,
                };
                summary.add("steps", steps);
                Ok(Model::Cascade(learn_denoiser(
                    &examples.grids(),
                    &training,
                )?))
            })
    }
}
