//! Reading some of the columns of a file.

use std::path::Path;

use super::layout::Layout;
use super::{Columns, Holes, Regression, read_columns, regression};
use crate::array::Array;
use crate::error::{Error, Result, require};
use crate::format::is_table;
use crate::source::parse_text;
use crate::variable::split_variable;

impl Columns {
    /// Reads these columns of a table. If none is named, the file may be of any format.
    pub fn read(&self, path: &Path, holes: Holes) -> std::result::Result<Array, Error> {
        match holes {
            _ if !(self.chosen.is_empty() && self.ignored.is_empty()) => {
                parse(path, |text, picked| read_columns(text, picked, self, holes))
            }
            Holes::Refused => crate::read(path),
            Holes::Marked => crate::read_marked(path),
            Holes::Spelled => crate::read_verbatim(path),
            Holes::Finite => crate::read_with_nan(path),
            Holes::Any => crate::read_incomplete(path),
        }
    }

    /// Reads a table's `target` column, and these columns as the features that predict it.
    pub fn read_regression(
        &self,
        path: &Path,
        target: &str,
    ) -> std::result::Result<Regression, Error> {
        parse(path, |text, picked| {
            let mut wish = self.clone();
            wish.chosen.extend(picked.map(String::from));
            regression::read(text, target, &wish)
        })
    }
}

/// The names in a table's header, if the file is a table that has one.
pub fn header_of(path: &Path) -> Option<Vec<String>> {
    parse(path, |text, _| Layout::of(text, &[], true))
        .ok()?
        .header
}

fn parse<T>(
    path: &Path,
    parse: impl FnOnce(&str, Option<&str>) -> Result<T>,
) -> std::result::Result<T, Error> {
    let (file, picked) = split_variable(path);
    let read = || {
        require!(is_table(file), "only a table of text has named columns");
        parse_text(file, |text| parse(text, picked))
    };
    read().map_err(|fault| fault.in_file(path))
}
