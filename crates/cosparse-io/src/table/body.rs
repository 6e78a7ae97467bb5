//! The numbers under a table's header.

use std::ops::Range;

use super::cell::{is_missing, local_number, why_no_number};
use super::layout::Layout;
use super::marks::Marks;
use super::rows::{Row, Rows};
use crate::error::Result;
use crate::memory;
use crate::text::{self, Parsed};

/// What may stand in for a finite number.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Holes {
    Refused,
    /// NaN and infinity.
    Spelled,
    /// Those, and as NaN an empty cell or one such as `NA`.
    Any,
}

struct Body<'a> {
    text: &'a str,
    layout: &'a Layout,
    is_wanted: Vec<bool>,
    holes: Holes,
    /// A mark that is known to group thousands.
    grouping: Option<char>,
}

#[derive(Default)]
struct Piece {
    numbers: Vec<f64>,
    marks: Marks,
}

/// The numbers in some columns, row by row. Other columns may hold any text.
pub(super) fn numbers(
    text: &str,
    layout: &Layout,
    columns: &[usize],
    holes: Holes,
) -> Result<Vec<f64>> {
    // Spreadsheets leave rows of bare separators under a table; they are not holes in it.
    let filled = text.trim_end_matches(|c: char| c.is_whitespace() || c == layout.separator.into());
    let text = &text[..text::line_end(text, filled.len().max(layout.start))];
    let mut is_wanted = vec![false; layout.width];
    columns.iter().for_each(|&column| is_wanted[column] = true);
    let mut body = Body {
        text,
        layout,
        is_wanted,
        holes,
        grouping: None,
    };
    let (numbers, marks) = body.parse()?;
    body.grouping = marks.settle(text, layout.separator)?;
    match body.grouping {
        Some(_) => Ok(body.parse()?.0),
        None => Ok(numbers),
    }
}

impl Body<'_> {
    fn parse(&self) -> Result<(Vec<f64>, Marks)> {
        let (text, start) = (self.text, self.layout.start);
        // A line may end inside quotes.
        let is_divisible = memchr::memchr(b'"', &text.as_bytes()[start..]).is_none();
        let pieces = text::in_pieces(text, start, is_divisible, |range| self.piece(range))?;
        let numbers = memory::concatenate(pieces.iter().map(|piece| &piece.numbers))?;
        let mut marks = Marks::default();
        pieces
            .into_iter()
            .for_each(|piece| marks.merge(piece.marks));
        Ok((numbers, marks))
    }

    fn piece(&self, range: Range<usize>) -> Parsed<Piece> {
        let (mut piece, width) = (Piece::default(), self.layout.width);
        let mut rows = Rows::new(self.text, range, self.layout.separator);
        let gap = if self.holes == Holes::Any {
            width
        } else {
            usize::MAX
        };
        while let Some(row) = rows.next_row_or_gap(gap) {
            if row.is_comment() {
                continue;
            }
            let (mut cells, mut count) = (row.cells(), 0);
            for (&is_wanted, cell) in self.is_wanted.iter().zip(&mut cells) {
                if is_wanted {
                    piece
                        .numbers
                        .push(self.number(cell, &row, count, &mut piece.marks)?);
                }
                count += 1;
            }
            if count < width || cells.any(|cell| !cell.is_empty()) {
                let end = row.width();
                let why = format!("the row ends at column {end}, but the table at column {width}");
                return Err(row.flaw(Some(end.min(width)), why));
            }
        }
        Ok(piece)
    }

    #[inline]
    fn number(&self, cell: &str, row: &Row, column: usize, marks: &mut Marks) -> Parsed<f64> {
        let plain = cell.parse::<f64>().ok().filter(|_| self.grouping.is_none());
        match plain.or_else(|| local_number(cell, self.grouping)) {
            Some(value) if value.is_finite() || self.holes != Holes::Refused => {
                if plain.is_none()
                    || (!marks.has_decimal_point() && cell.bytes().any(|b| b == b'.'))
                {
                    marks.observe(cell, row.offset, column);
                }
                Ok(value)
            }
            None if self.holes == Holes::Any && (cell.is_empty() || is_missing(cell)) => {
                Ok(f64::NAN)
            }
            _ => Err(row.flaw(Some(column), why_no_number(cell))),
        }
    }
}
