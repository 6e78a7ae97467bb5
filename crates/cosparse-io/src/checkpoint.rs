//! A training's checkpoint, as a file that is replaced whole.

use std::path::PathBuf;

use cosparse::learn::denoiser::Checkpoints;
use cosparse::model::Model;
use cosparse::{Error, Result};

use crate::{check_place, read_bytes, write_bytes};

/// The file that holds a training's latest checkpoint. It need not exist yet.
#[derive(Clone, Debug)]
pub struct CheckpointFile(pub PathBuf);

impl Checkpoints for CheckpointFile {
    fn latest(&self) -> Result<Option<Vec<u8>>> {
        // Better to learn now than after a thousand steps that it cannot be written.
        check_place(&self.0).map_err(invalid)?;
        let read = || read_bytes(&self.0, Model::MOST_BYTES).map_err(invalid);
        self.0.exists().then(read).transpose()
    }

    fn keep(&self, checkpoint: &[u8]) -> Result<()> {
        write_bytes(&self.0, checkpoint).map_err(invalid)
    }
}

fn invalid(cause: crate::Error) -> Error {
    Error::Invalid(format!("the checkpoint: {cause}"))
}
