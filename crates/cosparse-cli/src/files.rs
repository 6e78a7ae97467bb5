//! Which files a command reads and writes: one of each, or batches and folders.

use std::ffi::OsString;
use std::path::{Component, Path, PathBuf, is_separator};

use cosparse_io::{data_file, is_readable, result_name, split_variable};

use crate::failure::{Result, failure, require};
use crate::guard::{Guard, Permission};
use crate::input::ColumnArguments;
use crate::isolation::isolated;
use crate::summary::{Printer, Summary};

/// The arguments of a command that makes one output from each input.
#[derive(clap::Args)]
pub struct Paths {
    /// A file; or several, or a folder, to run as a batch
    #[arg(required = true, value_name = "FILE")]
    inputs: Vec<PathBuf>,
    /// The file to write, or for a batch the folder
    #[arg(short, long, value_name = "PATH")]
    output: PathBuf,
    #[command(flatten)]
    permission: Permission,
}

/// The same, where an input may be a table.
#[derive(clap::Args)]
pub struct Files {
    #[command(flatten)]
    paths: Paths,
    #[command(flatten)]
    pub columns: ColumnArguments,
}

/// One input, and where its result goes.
pub struct Job<'a> {
    pub input: &'a Path,
    pub output: &'a Path,
    pub guard: &'a mut Guard,
    pub summary: &'a mut Summary,
}

/// Inputs that are handled one by one, and where their results go.
pub struct Plan<'a> {
    pub inputs: &'a [PathBuf],
    /// Without one, nothing is to be written, and each job's output is an empty path.
    pub output: Option<&'a Path>,
    /// The extension of the files in an output folder, if not each input's own.
    pub extension: Option<&'a str>,
    pub permission: Permission,
}

impl Files {
    pub fn plan(&self) -> Plan<'_> {
        self.paths.plan()
    }
}

impl Paths {
    pub fn plan(&self) -> Plan<'_> {
        Plan {
            inputs: &self.inputs,
            output: Some(&self.output),
            extension: None,
            permission: self.permission,
        }
    }
}

impl Plan<'_> {
    pub fn is_batch(&self) -> bool {
        self.inputs.len() > 1
            || self
                .inputs
                .iter()
                .any(|input| input.is_dir() || pattern(input).is_some())
    }

    /// Checks every output, then does the job for each input. One that fails does not stop the rest.
    ///
    /// `shared` are the other files that the command reads.
    pub fn for_each(
        &self,
        shared: &[Option<&Path>],
        printer: &mut Printer,
        work: &mut dyn FnMut(Job) -> Result<()>,
    ) -> Result<()> {
        if self.is_batch() {
            printer.expect_batch();
        }
        let (inputs, folder) = (expand(self.inputs, printer.shared())?, self.folder()?);
        let read = inputs
            .iter()
            .map(PathBuf::as_path)
            .chain(shared.iter().flatten().copied());
        let mut guard = self.permission.guard(read);
        let mut plan = |input: &Path| match (folder, self.output) {
            (Some(folder), _) => {
                let output = folder.join(self.output_name(input));
                guard.claim_derived(&output, input).map(|()| output)
            }
            (_, Some(output)) => guard.claim(output, Some(input)).map(|()| output.into()),
            _ => Ok(PathBuf::new()),
        };
        let outputs = Vec::from_iter(inputs.iter().map(|input| plan(input)));
        for (input, output) in inputs.iter().zip(outputs) {
            let mut summary = Summary::new();
            summary.add_path("input", input);
            let outcome = output.and_then(|output| {
                let mut work = |summary: &mut Summary| {
                    work(Job {
                        input,
                        output: &output,
                        guard: &mut guard,
                        summary,
                    })
                };
                match self.is_batch() {
                    true => isolated(&mut summary, &mut work),
                    false => work(&mut summary),
                }
            });
            match outcome {
                Ok(()) => printer.print(summary),
                Err(failure) => printer.fail(Some(input), &failure.about(input)),
            }
        }
        Ok(())
    }

    /// The output, if it is a folder, which is made if need be.
    fn folder(&self) -> Result<Option<&Path>> {
        let Some(output) = self.output else {
            return Ok(None);
        };
        if !(output.is_dir() || output.to_string_lossy().ends_with(is_separator)) {
            if !self.is_batch() {
                return Ok(None);
            }
            let has_extension = |wanted| require_extension(output, wanted).is_ok();
            require!(
                !is_readable(output) && !self.extension.is_some_and(has_extension),
                "several inputs need a folder as their output, not {}",
                output.display()
            );
        }
        create_folder(output).map(|()| Some(output))
    }

    /// The input's own name; `data.mat:A` gives `data_A.mat`, and a JPEG gives a PNG.
    fn output_name(&self, input: &Path) -> OsString {
        let (file, variable) = split_variable(input);
        let (stem, extension) = result_name(file);
        let mut name = stem.to_owned();
        if let Some(variable) = variable {
            name.push(format!("_{}", variable.replace(is_separator, "_")));
        }
        name.push(".");
        name.push(self.extension.unwrap_or(&extension));
        name
    }
}

pub fn require_extension(path: &Path, wanted: &str) -> Result<()> {
    match path.extension() {
        Some(extension) if extension.eq_ignore_ascii_case(wanted) => Ok(()),
        _ => Err(failure!("this file's name must end in .{wanted}").about(path)),
    }
}

pub fn create_folder(path: &Path) -> Result<()> {
    std::fs::create_dir_all(path).map_err(|error| failure!("{error}").about(path))
}

/// A path with wildcards that the shell has left, as those of Windows do.
fn pattern(path: &Path) -> Option<&str> {
    // Windows starts a long path with `\\?\`.
    let is_wild = |part| matches!(part, Component::Normal(name) if name.to_string_lossy().contains(['*', '?']));
    let is_pattern = path.components().any(is_wild) && !split_variable(path).0.exists();
    path.to_str().filter(|_| is_pattern)
}

/// Replaces each pattern by its matches, and each folder by the files that can be read, in order of
/// name. A note names a folder's other files, but for those that are hidden.
pub fn expand(paths: &[PathBuf], notes: &mut Summary) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for path in paths {
        if let Some(pattern) = pattern(path) {
            let options = glob::MatchOptions {
                require_literal_leading_dot: true,
                ..glob::MatchOptions::new()
            };
            let matches = glob::glob_with(pattern, options)
                .map_err(|error| failure!("{error}").about(path))?;
            let matches = matches.collect::<std::result::Result<Vec<_>, _>>();
            let matches = matches.map_err(|error| failure!("{error}").about(path))?;
            if matches.is_empty() {
                return Err(failure!("no file matches").about(path));
            }
            files.extend(matches);
            continue;
        }
        if !path.is_dir() {
            files.push(path.clone());
            continue;
        }
        let entries = (path
            .read_dir()
            .and_then(Iterator::collect::<std::io::Result<Vec<_>>>))
        .map_err(|error| failure!("{error}").about(path))?;
        let mut names = Vec::from_iter(entries.iter().map(|entry| entry.file_name()));
        names.retain(|name| !name.as_encoded_bytes().starts_with(b"."));
        names.sort();
        let (start, mut skipped) = (files.len(), Vec::new());
        for name in names {
            let file = path.join(&name);
            if !file.is_dir() && is_readable(&file) {
                files.push(file);
            } else if data_file(&file) == file || !data_file(&file).exists() {
                skipped.push(name.to_string_lossy().escape_debug().to_string());
            }
        }
        if files.len() == start {
            return Err(failure!("the folder has no file that this command reads").about(path));
        }
        if !skipped.is_empty() {
            let names = skipped.join(", ");
            notes.notes_on(
                path,
                [format!(
                    "skipped what is not a file of a known format: {names}"
                )],
            );
        }
    }
    Ok(files)
}
