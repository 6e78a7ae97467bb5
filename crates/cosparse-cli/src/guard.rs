//! Keeping outputs from replacing inputs, one another, or other data.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use cosparse_io::{Replaced, check_place, data_file, header_of, holds_more, split_variable};

use crate::failure::{Result, require};
use crate::options::load_model;

#[derive(clap::Args, Clone, Copy)]
pub struct Permission {
    /// Let an output replace its input, or a table with other columns
    #[arg(long, display_order = 99)]
    overwrite: bool,
}

pub struct Guard {
    overwrite: bool,
    inputs: HashSet<PathBuf>,
    outputs: HashSet<PathBuf>,
}

impl Permission {
    pub fn guard<'a>(self, inputs: impl IntoIterator<Item = &'a Path>) -> Guard {
        Guard {
            overwrite: self.overwrite,
            inputs: inputs.into_iter().map(identity).collect(),
            outputs: HashSet::new(),
        }
    }
}

/// Each check comes before the work is done, and its failure names the output.
impl Guard {
    /// Checks that an array may be written where the user said. `source` is what it is made from.
    pub fn claim(&mut self, output: &Path, source: Option<&Path>) -> Result<()> {
        about(output, || {
            self.reserve(output)?;
            let replaced = match source.filter(|source| is_same_file(source, output)) {
                Some(source) => Replaced::Input(split_variable(source).1),
                None => Replaced::Output,
            };
            require!(
                !holds_more(output, replaced),
                "{}",
                match cosparse_io::is_table(output) {
                    true => "its other columns would be lost: to keep them, choose with --columns",
                    false => "other variables or data there would be lost: write to a new file",
                }
            );
            Ok(())
        })
    }

    /// The same for a name that we made up, which is no leave to replace an unrelated file.
    pub fn claim_derived(&mut self, output: &Path, source: &Path) -> Result<()> {
        about(output, || {
            let file = split_variable(source).0;
            let twin = output.file_name().map(|name| file.with_file_name(name));
            // Such as p.png beside p.jpg.
            let is_beside = twin.is_some_and(|twin| is_same_file(&twin, output))
                && output.file_stem() == file.file_stem()
                && cosparse_io::is_readable(output)
                && output.exists();
            require!(
                is_same_file(source, output) || !(is_beside || self.is_input(output)),
                "this is not the file that the result is made from: write to another folder"
            );
            self.claim(output, Some(source))
        })
    }

    /// The same for a model, which is several arrays.
    pub fn claim_model(&mut self, output: &Path) -> Result<()> {
        match load_model(output) {
            Ok(_) => about(output, || self.reserve(output)),
            Err(_) => self.claim(output, None),
        }
    }

    /// Checks that a table which is there has no named column that the output lacks.
    pub fn check_columns(&self, output: &Path, names: &[String]) -> Result<()> {
        // An apostrophe keeps a written name from being a formula.
        let plain = |name: &String| name.trim_start_matches('\'').to_lowercase();
        let kept = HashSet::<_>::from_iter(names.iter().map(plain));
        let header = header_of(output).filter(|header| header.len() > 1);
        let is_lost = |name: &&String| !name.is_empty() && !kept.contains(&plain(name));
        let Some(lost) = header.iter().flatten().find(is_lost) else {
            return Ok(());
        };
        about(output, || {
            let lost = format!("its column {lost:?} would be lost: write to a new file");
            require!(!self.is_input(output), "{lost}");
            require!(self.overwrite, "{lost}, or add --overwrite");
            Ok(())
        })
    }

    fn is_input(&self, path: &Path) -> bool {
        self.inputs.contains(&identity(path))
    }

    fn reserve(&mut self, output: &Path) -> Result<()> {
        require!(
            split_variable(output).1.is_none(),
            "an output is a whole file, and not one of its variables or columns"
        );
        require!(
            self.overwrite || !self.is_input(output),
            "this is an input: add --overwrite to replace it"
        );
        require!(
            self.outputs.insert(identity(output)),
            "two outputs have this name"
        );
        Ok(check_place(output)?)
    }
}

fn about(output: &Path, check: impl FnOnce() -> Result<()>) -> Result<()> {
    check().map_err(|failure| failure.about(output))
}

pub fn is_same_file(one: &Path, other: &Path) -> bool {
    identity(one) == identity(other)
}

/// The same for every path to one file or to a part of it, even one that is yet to be made.
fn identity(path: &Path) -> PathBuf {
    let path = data_file(split_variable(path).0);
    let in_folder = || {
        let folder = std::path::absolute(&path).ok()?.parent()?.canonicalize();
        Some(folder.ok()?.join(path.file_name()?))
    };
    path.canonicalize().ok().or_else(in_folder).unwrap_or(path)
}
