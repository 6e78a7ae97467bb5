//! Splitting text into rows of cells.

use std::io::{self, Read};
use std::ops::Range;

use csv::{Reader, ReaderBuilder, StringRecord};

use crate::text::Flaw;

/// The rows in part of a text. A space as the separator stands for any run of white space.
pub(super) struct Rows<'a> {
    reader: Reader<Feed<'a>>,
    record: StringRecord,
    start: usize,
}

/// The text, with spaces for its tabs if both separate.
struct Feed<'a> {
    bytes: &'a [u8],
    is_spaced: bool,
}

pub(super) struct Row<'a> {
    record: &'a StringRecord,
    is_spaced: bool,
    /// Where in the text the row starts, or the line ends before it.
    pub offset: usize,
}

impl Read for Feed<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.bytes.read(buffer)?;
        if self.is_spaced {
            for byte in &mut buffer[..count] {
                *byte = if *byte == b'\t' { b' ' } else { *byte };
            }
        }
        Ok(count)
    }
}

impl<'a> Rows<'a> {
    pub fn new(text: &'a str, range: Range<usize>, separator: u8) -> Self {
        let mut builder = ReaderBuilder::new();
        builder
            .delimiter(separator)
            .has_headers(false)
            .flexible(true);
        let (start, bytes) = (range.start, text[range].as_bytes());
        Self {
            reader: builder.from_reader(Feed {
                bytes,
                is_spaced: separator == b' ',
            }),
            record: StringRecord::new(),
            start,
        }
    }

    /// The next row that has more than separators and white space.
    pub fn next_row(&mut self) -> Option<Row<'_>> {
        self.next_row_or_gap(usize::MAX)
    }

    /// Like [`Rows::next_row`], but a row of at least `width` empty cells counts too.
    pub fn next_row_or_gap(&mut self, width: usize) -> Option<Row<'_>> {
        let is_spaced = self.reader.get_ref().is_spaced;
        // A flexible reader of valid text in memory has no way to fail.
        while self.reader.read_record(&mut self.record).ok()? {
            let record = &self.record;
            // A lone pair of quotes is how a table of one column has an empty cell.
            let is_empty_cell = record.len() == 1 && record[0].is_empty();
            let is_gap = !is_spaced && record.len() >= width.max(2);
            if is_empty_cell || is_gap || !record.as_slice().trim_start().is_empty() {
                let offset = record
                    .position()
                    .map_or(0, |position| position.byte() as usize);
                return Some(Row {
                    record: &self.record,
                    is_spaced,
                    offset: self.start + offset,
                });
            }
        }
        None
    }
}

impl Row<'_> {
    pub fn cells(&self) -> impl Iterator<Item = &str> {
        let cells = self.record.iter().map(str::trim);
        cells.filter(|cell| !(self.is_spaced && cell.is_empty()))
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

    pub fn flaw(&self, column: Option<usize>, why: String) -> Flaw {
        Flaw {
            offset: self.offset,
            column,
            why,
        }
    }
}
