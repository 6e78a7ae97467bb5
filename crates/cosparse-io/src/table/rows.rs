//! Splitting text into rows of cells.

use std::io::{self, Read};
use std::ops::Range;

use csv::{Reader, ReaderBuilder, StringRecord};

use super::cell::{is_data, is_missing};
use crate::text::{self, Flaw};

/// What a comment starts with.
pub(super) const COMMENTS: [char; 2] = ['#', '%'];

/// The rows in part of a text. A space as the separator stands for any run of white space.
pub(super) struct Rows<'a> {
    /// The text, up to the end of the part.
    text: &'a str,
    separator: u8,
    reader: Reader<Feed<'a>>,
    /// Where the reader started.
    origin: usize,
    record: StringRecord,
    span: Range<usize>,
}

/// The text, with spaces for its tabs if both separate.
struct Feed<'a> {
    bytes: &'a [u8],
    is_spaced: bool,
}

pub(super) struct Row<'a> {
    record: &'a StringRecord,
    is_spaced: bool,
    /// The row as it is in the text, and where.
    pub line: &'a str,
    pub span: Range<usize>,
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
        Self {
            text: &text[..range.end],
            separator,
            origin: range.start,
            span: range.start..range.start,
            reader: builder.from_reader(Feed {
                bytes: text[range].as_bytes(),
                is_spaced: separator == b' ',
            }),
            record: StringRecord::new(),
        }
    }

    /// The next line, even if it is blank, with those that a quoted cell runs on to.
    pub fn next_line(&mut self) -> Option<Row<'_>> {
        self.advance().map(|()| self.row())
    }

    /// The next row that has more than separators and white space.
    pub fn next_row(&mut self) -> Option<Row<'_>> {
        self.advance()?;
        while self.row().is_empty() {
            self.advance()?;
        }
        Some(self.row())
    }

    fn row(&self) -> Row<'_> {
        Row {
            record: &self.record,
            is_spaced: self.separator == b' ',
            line: &self.text[self.span.clone()],
            span: self.span.clone(),
        }
    }

    fn advance(&mut self) -> Option<()> {
        let (text, start) = (self.text, self.span.end);
        let last = if matches!(text.as_bytes().get(start)?, b'\r' | b'\n') {
            self.record.clear();
            start
        } else if let Some(comment) = comment_with_quote(text, start) {
            // The reader would take the quote to open a cell, and run on into the next lines.
            let after = text::next_line(text, start)..text.len();
            *self = Self::new(text, after, self.separator);
            let cells = comment.split(char::from(self.separator));
            self.record.extend(cells.map(|cell| cell.trim_matches('"')));
            start
        } else {
            // A flexible reader of valid text in memory has no way to fail.
            self.reader.read_record(&mut self.record).ok()?;
            (self.origin + self.reader.position().byte() as usize - 1).max(start)
        };
        self.span = start..text::next_line(text, last);
        Some(())
    }
}

fn comment_with_quote(text: &str, start: usize) -> Option<&str> {
    let rest = (text[start..].trim_start_matches([' ', '\t'])).strip_prefix(COMMENTS)?;
    let line = &text[start..text::line_end(text, start)];
    let quotes = line.matches('"').count();
    (quotes % 2 == 1 || (quotes > 0 && rest.starts_with(' '))).then_some(line)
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

    /// Whether every cell is empty.
    pub fn is_empty(&self) -> bool {
        self.record.as_slice().trim_start().is_empty()
    }

    /// Whether the line has not even a separator.
    pub fn is_blank(&self) -> bool {
        self.is_empty() && self.stated_width() <= 1 && !self.line.contains('"')
    }

    /// Whether the row starts as a comment does, and not as a spreadsheet's `#N/A` or `#DIV/0!`.
    pub fn is_marked(&self) -> bool {
        let first = self.cells().next().unwrap_or_default();
        first.starts_with(COMMENTS) && !is_missing(first)
    }

    /// Whether the row is marked, and is not data under a label such as `#2`.
    pub fn is_comment(&self) -> bool {
        let mut cells = self.cells();
        let is_label = |cell: &str| cell.len() > 1 && !cell[1..].starts_with([' ', '#', '%']);
        self.is_marked()
            && (self.is_spaced || !cells.next().is_some_and(is_label) || !cells.any(is_data))
    }

    pub fn flaw(&self, column: Option<usize>, why: String) -> Flaw {
        Flaw {
            offset: self.span.start,
            column,
            why,
        }
    }
}
