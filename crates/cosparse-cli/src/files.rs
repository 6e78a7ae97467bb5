//! Which files a command reads and writes: batches, folders, and keeping inputs safe.

use std::collections::HashSet;
use std::path::{Path, PathBuf, is_separator};

use cosparse_io::{check_place, is_readable, is_writable, split_variable};

use crate::failure::{Result, failure, require};
use crate::summary::{Printer, Summary};

/// The arguments of a command that makes one output from each input.
#[derive(clap::Args)]
pub struct Files {
    /// A file; or several, or a folder, to run as a batch
    #[arg(required = true, value_name = "FILE")]
    inputs: Vec<PathBuf>,
    /// The file to write, or for a batch the folder
    #[arg(short, long, value_name = "PATH")]
    output: PathBuf,
    #[command(flatten)]
    permission: Permission,
}

#[derive(clap::Args, Clone, Copy)]
pub struct Permission {
    /// Let an output replace an input
    #[arg(long, display_order = 99)]
    overwrite: bool,
}

/// Keeps outputs from replacing inputs, or one another.
pub struct Guard {
    inputs: HashSet<PathBuf>,
    outputs: HashSet<PathBuf>,
}

impl Permission {
    pub fn guard(self, inputs: &[&Path]) -> Guard {
        let guarded = inputs.iter().filter(|_| !self.overwrite);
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

/// The same for every path to one file. BART's .hdr and .cfl are one.
fn identity(path: &Path) -> PathBuf {
    let is_header = path.extension().is_some_and(|extension| extension == "hdr");
    let path = if is_header {
        path.with_extension("cfl")
    } else {
        path.to_owned()
    };
    path.canonicalize()
        .or_else(|_| std::path::absolute(&path))
        .unwrap_or(path)
}

/// One input, and where its result goes.
pub struct Job<'a> {
    pub input: &'a Path,
    pub output: &'a Path,
    pub guard: &'a mut Guard,
    pub summary: &'a mut Summary,
}

impl Files {
    /// Does the job for each input. One that fails does not stop the rest.
    ///
    /// `shared` are the other files that the command reads.
    pub fn for_each(
        &self,
        shared: &[Option<&Path>],
        printer: &mut Printer,
        work: &mut dyn FnMut(Job) -> Result<()>,
    ) -> Result<()> {
        let is_batch = self.inputs.len() > 1 || self.inputs[0].is_dir();
        let inputs = expand(&self.inputs, is_readable)?;
        let is_folder =
            self.output.is_dir() || self.output.to_string_lossy().ends_with(is_separator);
        if is_batch {
            require!(
                is_folder || !is_readable(&self.output),
                "several inputs need a folder as --output, not {}",
                self.output.display()
            );
            printer.expect_batch();
        }
        if is_batch || is_folder {
            create_folder(&self.output)?;
        }
        let read = inputs
            .iter()
            .map(PathBuf::as_path)
            .chain(shared.iter().flatten().copied());
        let mut guard = self.permission.guard(&read.collect::<Vec<_>>());
        for input in &inputs {
            let output = if is_batch || is_folder {
                self.output.join(output_name(input))
            } else {
                self.output.clone()
            };
            let mut summary = Summary::new();
            summary.add_path("input", input);
            let outcome = guard.claim(&output).and_then(|()| {
                work(Job {
                    input,
                    output: &output,
                    guard: &mut guard,
                    summary: &mut summary,
                })
            });
            match outcome {
                Ok(()) => printer.print(summary),
                Err(failure) => printer.fail(Some(input), &failure.about(input)),
            }
        }
        Ok(())
    }
}

pub fn create_folder(path: &Path) -> Result<()> {
    std::fs::create_dir_all(path).map_err(|error| failure!("{error}").about(path))
}

/// The input's own name; `data.mat:A` gives `data_A.mat`, and a JPEG gives a PNG.
fn output_name(input: &Path) -> PathBuf {
    let (file, variable) = split_variable(input);
    let mut name = file.file_stem().unwrap_or_default().to_owned();
    if let Some(variable) = variable {
        name.push(format!("_{}", variable.replace(is_separator, "_")));
    }
    name.push(".");
    name.push(
        file.extension()
            .filter(|_| is_writable(file))
            .unwrap_or("png".as_ref()),
    );
    name.into()
}

/// Replaces each folder by its wanted files, in order of name. Hidden files are left out.
pub fn expand(paths: &[PathBuf], is_wanted: fn(&Path) -> bool) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for path in paths {
        if !path.is_dir() {
            files.push(path.clone());
            continue;
        }
        let start = files.len();
        let unreadable = |error: std::io::Error| failure!("{error}").about(path);
        for entry in path.read_dir().map_err(unreadable)? {
            let entry = entry.map_err(unreadable)?;
            let is_hidden = entry.file_name().as_encoded_bytes().starts_with(b".");
            files.extend(Some(entry.path()).filter(|f| !is_hidden && !f.is_dir() && is_wanted(f)));
        }
        if files.len() == start {
            return Err(failure!("the folder has no file that this command reads").about(path));
        }
        files[start..].sort();
    }
    Ok(files)
}
