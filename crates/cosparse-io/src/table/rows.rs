//! Splitting text into rows of cells.

use csv::{Reader, ReaderBuilder, StringRecord};

/// The rows that are not blank. A space as the separator stands for any run of white space.
pub(super) struct Rows<'a> {
    text: &'a str,
    reader: Reader<&'a [u8]>,
    record: StringRecord,
    is_spaced: bool,
}

pub(super) struct Row<'a> {
    text: &'a str,
    record: &'a StringRecord,
    is_spaced: bool,
    /// Where in the text the row starts, or the line ends before it.
    pub offset: usize,
}

impl<'a> Rows<'a> {
    pub fn new(text: &'a str, separator: u8) -> Self {
        let mut builder = ReaderBuilder::new();
        builder
            .delimiter(separator)
            .has_headers(false)
            .flexible(true);
        let reader = builder.from_reader(text.as_bytes());
        Self {
            text,
            reader,
            record: StringRecord::new(),
            is_spaced: separator == b' ',
        }
    }

    pub fn next_row(&mut self) -> Option<Row<'_>> {
        // A flexible reader of valid text in memory has no way to fail.
        while self.reader.read_record(&mut self.record).ok()? {
            // A lone pair of quotes is how a table of one column has an empty cell.
            let is_empty_cell = self.record.len() == 1 && self.record[0].is_empty();
            if is_empty_cell || !self.record.as_slice().trim().is_empty() {
                let offset = self
                    .record
                    .position()
                    .map_or(0, |position| position.byte() as usize);
                let Self {
                    text, is_spaced, ..
                } = *self;
                return Some(Row {
                    text,
                    record: &self.record,
                    is_spaced,
                    offset,
                });
            }
        }
        None
    }
}

impl Row<'_> {
    pub fn cells(&self) -> impl Iterator<Item = &str> {
        let fields = self
            .record
            .iter()
            .flat_map(|field| field.split(|c| self.is_spaced && c == '\t'));
        fields
            .map(str::trim)
            .filter(|cell| !(self.is_spaced && cell.is_empty()))
    }

    /// The number of cells up to the last that is not empty.
    pub fn width(&self) -> usize {
        (1..)
            .zip(self.cells())
            .filter(|(_, cell)| !cell.is_empty())
            .last()
            .map_or(0, |(n, _)| n)
    }

    /// The number of cells, the empty ones at the end too.
    pub fn stated_width(&self) -> usize {
        self.cells().count()
    }

    /// Whether the row starts with `#`, and not as a spreadsheet's `#N/A` or `#DIV/0!` does.
    pub fn is_comment(&self) -> bool {
        let first = self.cells().next().unwrap_or_default();
        first.starts_with('#') && !super::cell::is_missing(first)
    }

    /// The line on which the row starts, from 1, however lines end.
    pub fn line(&self) -> usize {
        let rest = self.text[self.offset..].trim_start_matches(['\r', '\n']);
        let before = &self.text[..self.text.len() - rest.len()];
        1 + before.matches(['\r', '\n']).count() - before.matches("\r\n").count()
    }
}
