//! Reading an input: which of a table's columns, and what the user is told of it.

use std::path::Path;

use cosparse_io::{Array, Columns, Error, Holes};

use crate::failure::Result;
use crate::summary::Summary;

#[derive(clap::Args)]
pub struct ColumnArguments {
    /// Of a table, use only these columns: names or numbers from 1, with commas between them
    #[arg(long, value_name = "COLUMNS", display_order = 98)]
    columns: Vec<String>,
    /// Of a table, do not use these columns
    #[arg(long, value_name = "COLUMNS", display_order = 98)]
    ignore: Vec<String>,
}

impl ColumnArguments {
    pub fn are_given(&self) -> bool {
        !(self.columns.is_empty() && self.ignore.is_empty())
    }

    pub fn columns(&self) -> Columns {
        Columns {
            chosen: self.columns.clone(),
            ignored: self.ignore.clone(),
            keeps_unused: false,
        }
    }

    /// What was measured: an array, or a table without its times and labels.
    pub fn read(&self, path: &Path, holes: Holes, summary: &mut Summary) -> Result<Array> {
        Ok(measured(self.columns().read(path, holes)?, path, summary))
    }
}

/// The same of a mask, a kernel or another file that serves every input.
pub fn read_shared(
    path: &Path,
    read: fn(&Path) -> std::result::Result<Array, Error>,
    notes: &mut Summary,
) -> Result<Array> {
    Ok(measured(read(path)?, path, notes))
}

fn measured(mut array: Array, path: &Path, summary: &mut Summary) -> Array {
    summary.notes_on(path, array.table_notes(None));
    summary.notes_on(path, array.take_times().map(|times| times.note));
    array
}
