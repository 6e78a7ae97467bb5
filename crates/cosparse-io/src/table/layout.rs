//! Finding a table's header and its first row of data.

use std::ops::Range;

use super::cell::{MARKS, is_data, number};
use super::rows::Rows;
use super::separator::{has_decimal_commas, separator_and_width};
use crate::error::{Result, fault, require};
use crate::text;
use crate::words::listing;

pub(super) struct Layout {
    pub separator: u8,
    /// The cells in a row.
    pub width: usize,
    pub header: Option<Vec<String>>,
    /// The offset of the first row of data.
    pub start: usize,
}

impl Layout {
    /// `known_name` is a column's name, if the user gave one: the row that has it is the header.
    pub fn of(text: &str, known_name: Option<&str>) -> Result<Self> {
        let (separator, width) = separator_and_width(text);
        let layout = Self::with(text, separator, width, known_name)?;
        if layout.header.is_none() {
            if separator == b',' && width == 2 && has_decimal_commas(text, layout.start)? {
                return Self::with(text, b';', 1, known_name);
            }
            layout.check_first_row(text)?;
        }
        Ok(layout)
    }

    /// Without its index, pandas heads unnamed columns with what looks like a row of data.
    fn check_first_row(&self, text: &str) -> Result<()> {
        let mut rows = Rows::new(text, self.start..text.len(), self.separator);
        let Some(first) = rows
            .next_row()
            .filter(|row| row.width() > 2 && counts_from_zero(row.cells()))
        else {
            return Ok(());
        };
        let why = "0, 1, 2 and so on may be the column numbers that pandas writes, or data: \
                   save the table with header=False, or write the 0 as 0.0";
        let flaw = first.flaw(None, why.into());
        match rows
            .next_row()
            .is_some_and(|row| row.cells().any(|cell| cell.contains(MARKS)))
        {
            true => Err(flaw.in_text(text)),
            false => Ok(()),
        }
    }

    /// Titles and comments are skipped. The header is the first of the full rows of text that are
    /// just above the data, so that a row of units may follow it.
    fn with(text: &str, separator: u8, width: usize, known_name: Option<&str>) -> Result<Self> {
        if let Some((names, start)) = short_header(text, separator, width) {
            return Ok(Self {
                separator,
                width,
                header: Some(names),
                start,
            });
        }
        // A number may be a column's position, and may be in the data too.
        let known_name = known_name.filter(|name| number(name).is_none());
        let (mut header, mut is_named, mut is_under_header) = (None, false, false);
        let mut rows = Rows::new(text, 0..text.len(), separator);
        let start = loop {
            let row = rows
                .next_row()
                .ok_or_else(|| fault!("the table has no row of numbers"))?;
            let mut cells: Vec<_> = row.cells().take(row.width().max(1)).collect();
            let has_name =
                |cells: &[&str]| !is_named && cells.iter().any(|&c| Some(c) == known_name);
            if row.is_comment() && !has_name(&cells) {
                cells[0] = cells[0].trim_start_matches('#').trim_start();
                cells.retain(|cell| !cell.is_empty());
            } else if !has_name(&cells) && holds_data(&cells, width, is_under_header) {
                break row.offset;
            }
            let (is_full, has_name) = (cells.len() == width, has_name(&cells));
            if has_name && !is_full && separator != b' ' && cells.len() > 1 {
                let end = cells.len();
                let why =
                    format!("the header ends at column {end}, but the table at column {width}");
                return Err(row.flaw(None, why).in_text(text));
            }
            let is_remark = row.is_comment() && holds_data(&cells, width, false);
            let is_units = is_under_header && width > 1;
            if is_full && !is_named && (has_name || !(is_remark || is_units)) {
                (header, is_named) = (
                    Some(cells.into_iter().map(String::from).collect()),
                    has_name,
                );
            }
            is_under_header = is_full && !row.is_comment();
        };
        Ok(Self {
            separator,
            width,
            header,
            start,
        })
    }

    /// The columns of numbers. A first column without a name labels the rows, as in pandas and R.
    pub fn columns(&self) -> Range<usize> {
        usize::from(
            self.header
                .as_ref()
                .is_some_and(|names| names[0].is_empty()),
        )..self.width
    }

    /// The column that has a name, or else a number from 1.
    pub fn column(&self, name: &str) -> Result<usize> {
        let names = self.names(&Vec::from_iter(0..self.width));
        let named: Vec<_> = self
            .columns()
            .filter(|&column| names[column] == name)
            .collect();
        require!(
            named.len() <= 1,
            "{} columns are named \"{name}\": give a number",
            named.len()
        );
        let numbered = name
            .parse::<usize>()
            .ok()
            .filter(|number| (1..=self.width).contains(number));
        (named.first().copied().or(numbered.map(|number| number - 1)))
            .ok_or_else(|| fault!("no column is \"{name}\"; there are {}", listing(&names)))
    }

    pub fn names(&self, columns: &[usize]) -> Vec<String> {
        let name = |&column: &usize| match &self.header {
            Some(names) => names[column].clone(),
            None => (column + 1).to_string(),
        };
        columns.iter().map(name).collect()
    }
}

/// Whether a row was meant as data, even if a cell is spoilt. Such a row is never skipped.
fn holds_data(cells: &[&str], width: usize, is_under_header: bool) -> bool {
    match cells {
        [] => true,
        [cell] if is_under_header && width == 1 => {
            is_data(cell) || cell.is_empty() || cell.split_whitespace().any(is_data)
        }
        [first, ..] if cells.len() != width => is_data(first),
        // In a row of units, a dash means that there is none.
        _ if is_under_header && cells.iter().all(|&cell| cell == "-") => false,
        _ if is_under_header && cells.iter().any(|cell| !is_data(cell)) => {
            cells.iter().any(|&cell| cell != "-" && is_data(cell))
        }
        _ => cells.iter().any(|cell| is_data(cell)) && !is_default_header(cells) || cells == [""],
    }
}

/// What pandas writes above unnamed columns: nothing, 0, 1, 2 and so on.
fn is_default_header(cells: &[&str]) -> bool {
    cells[0].is_empty() && counts_from_zero(cells[1..].iter().copied())
}

fn counts_from_zero<'a>(cells: impl Iterator<Item = &'a str>) -> bool {
    cells.enumerate().all(|(i, cell)| cell == i.to_string())
}

/// The header of R's `write.table`, which has no cell above the rows' labels, and where it ends.
fn short_header(text: &str, separator: u8, width: usize) -> Option<(Vec<String>, usize)> {
    let mut rows = Rows::new(text, 0..text.len(), separator);
    let header = rows
        .next_row()
        .filter(|row| !row.is_comment() && row.stated_width() + 1 == width)?;
    let names = Vec::from_iter([""].into_iter().chain(header.cells()).map(String::from));
    let mut label = || {
        let row = rows
            .next_row()
            .filter(|row| row.stated_width() == width && row.cells().skip(1).any(is_data))?;
        Some((row.offset, row.cells().next()?.to_owned()))
    };
    let (start, first) = label()?;
    let (_, line) = text::lines(text, start..text.len()).next()?;
    let is_quoted = line.starts_with('"') && !line.ends_with('"') && !first.contains(MARKS);
    // Between spaces, or above two columns, a title looks the same.
    let is_label = !is_data(&first) || (first == "1" && label().is_some_and(|next| next.1 == "2"));
    let is_plain = is_label && separator != b' ' && width > 2;
    ((is_quoted || is_plain) && !names.iter().any(|name| is_data(name))).then_some((names, start))
}
