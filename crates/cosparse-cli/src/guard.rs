//! Keeping outputs from replacing inputs, or one another.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use cosparse_io::{check_place, data_file, split_variable};

use crate::failure::{Result, failure};

#[derive(clap::Args, Clone, Copy)]
pub struct Permission {
    /// Let an output replace an input
    #[arg(long, display_order = 99)]
    overwrite: bool,
}

pub struct Guard {
    inputs: HashSet<PathBuf>,
    outputs: HashSet<PathBuf>,
}

impl Permission {
    pub fn guard<'a>(self, inputs: impl IntoIterator<Item = &'a Path>) -> Guard {
        let guarded = inputs.into_iter().filter(|_| !self.overwrite);
        let inputs = guarded
            .map(|input| identity(split_variable(input).0))
            .collect();
        Guard {
            inputs,
            outputs: HashSet::new(),
        }
    }
}

impl Guard {
    /// Checks, before the work is done, that its result may be written here.
    pub fn claim(&mut self, output: &Path) -> Result<()> {
        let identity = identity(output);
        if self.inputs.contains(&identity) {
            return Err(failure!("this is an input: add --overwrite to replace it").about(output));
        }
        if !self.outputs.insert(identity) {
            return Err(failure!("two outputs have this name").about(output));
        }
        Ok(check_place(output)?)
    }
}

/// The same for every path to one file, even one that is yet to be made.
fn identity(path: &Path) -> PathBuf {
    let path = data_file(path);
    let in_folder = || {
        let folder = std::path::absolute(&path).ok()?.parent()?.canonicalize();
        Some(folder.ok()?.join(path.file_name()?))
    };
    path.canonicalize().ok().or_else(in_folder).unwrap_or(path)
}
