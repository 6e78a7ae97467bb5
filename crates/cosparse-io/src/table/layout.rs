//! Finding a table's separator, its header and its first row of data.

use std::ops::Range;

use super::cell::{is_data, number};
use super::rows::Rows;
use crate::error::{Result, fault, require};
use crate::read::listing;

/// In order of preference. The comma is last, since it may be a decimal mark beside any other.
const SEPARATORS: [u8; 5] = *b"\t;| ,";
/// The separator is chosen on this many rows of data.
const SAMPLE: usize = 32;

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
        let mut best = (Sample::default(), SEPARATORS[0]);
        for separator in SEPARATORS {
            let sample = Sample::of(text, separator);
            if sample.numbers > best.0.numbers {
                best = (sample, separator);
            }
        }
        let (Sample { width, .. }, separator) = best;
        let layout = Self::with(text, separator, width, known_name)?;
        if separator == b','
            && width == 2
            && layout.header.is_none()
            && has_decimal_commas(text, layout.start)?
        {
            return Self::with(text, b';', 1, known_name);
        }
        Ok(layout)
    }

    /// Titles and comments are skipped. The header is the first of the full rows of text that are
    /// just above the data, so that a row of units may follow it.
    fn with(text: &str, separator: u8, width: usize, known_name: Option<&str>) -> Result<Self> {
        // A number may be a column's position, and may be in the data too.
        let known_name = known_name.filter(|name| number(name).is_none());
        let (mut header, mut is_named, mut is_under_header) = (None, false, false);
        let mut rows = Rows::new(text, separator);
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
            require!(
                is_full || !has_name || separator == b' ' || cells.len() == 1,
                "line {}: the header ends at column {}, but the table at column {width}",
                row.line(),
                cells.len()
            );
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
        _ if is_under_header && cells.iter().any(|cell| !is_data(cell)) => {
            cells.iter().any(|&cell| cell != "-" && is_data(cell))
        }
        _ => cells.iter().any(|cell| is_data(cell)) && !is_default_header(cells) || cells == [""],
    }
}

/// What pandas writes above unnamed columns: nothing, 0, 1, 2 and so on.
fn is_default_header(cells: &[&str]) -> bool {
    cells[0].is_empty()
        && cells[1..]
            .iter()
            .enumerate()
            .all(|(i, cell)| *cell == i.to_string())
}

/// The typical row of data, when the text is split at one separator.
#[derive(Default)]
struct Sample {
    numbers: usize,
    width: usize,
}

impl Sample {
    fn of(text: &str, separator: u8) -> Self {
        let (mut rows, mut seen) = (Rows::new(text, separator), Vec::new());
        let (mut header_width, mut is_header_filled) = (0, false);
        // Rows without numbers count only toward a far larger allowance, as titles.
        for _ in 0..SAMPLE * SAMPLE {
            let Some(row) = rows.next_row().filter(|_| seen.len() < SAMPLE) else {
                break;
            };
            let numbers = row.cells().filter_map(number).count();
            if row.is_comment() {
                continue;
            }
            if numbers == 0 && seen.is_empty() {
                header_width = row.width();
            } else {
                seen.push((numbers, row.width()));
                is_header_filled |= row.stated_width() == header_width;
            }
        }
        let count = |width| seen.iter().filter(|row| row.1 == width).count();
        // Among widths that are equally common, the first.
        let width = seen
            .iter()
            .rev()
            .map(|row| row.1)
            .max_by_key(|&width| count(width));
        // Rows that fall short of a header that some row fills are at fault, however many they are.
        let width = width.max(Some(header_width).filter(|_| is_header_filled && separator != b' '));
        seen.sort_unstable();
        Self {
            numbers: seen.get(seen.len() / 2).map_or(0, |row| row.0),
            width: width.unwrap_or(1),
        }
    }
}

/// Whether rows such as `1,5` are one column with decimal commas, rather than two of integers.
fn has_decimal_commas(text: &str, start: usize) -> Result<bool> {
    let is_digits = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    let (mut is_decimal, mut is_ragged, mut example) = (false, false, "");
    for line in text[start..]
        .split(['\r', '\n'])
        .map(str::trim)
        .filter(|line| !line.is_empty())
    {
        let Some((whole, fraction)) = line.split_once(',') else {
            is_ragged = true;
            continue;
        };
        let digits = fraction.split(['e', 'E']).next().unwrap_or_default();
        if !is_digits(whole.trim_start_matches(['-', '−'])) || !is_digits(digits) {
            return Ok(false);
        }
        // No program writes an integer as -0 or as 05.
        is_decimal |= whole == "-0" || (digits.len() > 1 && digits.starts_with('0'));
        example = if example.is_empty() { line } else { example };
    }
    require!(
        is_decimal || is_ragged,
        "\"{example}\" may be one number with a decimal comma, or two integers: use decimal \
         points, or add a header that names both columns"
    );
    Ok(is_decimal)
}
