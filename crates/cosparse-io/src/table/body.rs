//! The numbers under a table's header.

use std::ops::Range;

use super::cell::{is_missing, local_number, why_no_number};
use super::layout::Layout;
use super::marks::Marks;
use super::rows::Row;
use super::skipped::Skipped;
use crate::error::Result;
use crate::memory;
use crate::text::{self, Parsed};

/// What may stand in for a finite number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Holes {
    /// Nothing.
    Refused,
    /// NaN, where the file itself marks a hole. A table marks none.
    Marked,
    /// NaN and infinity.
    Spelled,
    /// Those, and as NaN a table's empty cell or one such as `NA`.
    Any,
    /// All of those but infinity.
    Finite,
}

impl Holes {
    pub(super) fn takes_gaps(self) -> bool {
        matches!(self, Self::Any | Self::Finite)
    }

    fn takes(self, value: f64) -> bool {
        match self {
            Self::Refused | Self::Marked => value.is_finite(),
            Self::Finite => !value.is_infinite(),
            Self::Spelled | Self::Any => true,
        }
    }
}

struct Body<'a> {
    text: &'a str,
    layout: &'a Layout,
    /// Where each wanted column goes in a row of numbers, and how many there are.
    places: Vec<Option<usize>>,
    count: usize,
    holes: Holes,
    grouping: Option<char>,
}

#[derive(Default)]
pub(super) struct Numbers {
    /// Row by row.
    pub cells: Vec<f64>,
    /// The lines that are no rows, here and around the body.
    pub skipped: Skipped,
    /// A mark that is known to group thousands.
    pub grouping: Option<char>,
    marks: Marks,
}

/// The numbers in some columns. Other columns may hold any text.
pub(super) fn numbers(
    text: &str,
    layout: &Layout,
    columns: &[usize],
    holes: Holes,
) -> Result<Numbers> {
    let mut places = vec![None; layout.width];
    (columns.iter().enumerate()).for_each(|(place, &column)| places[column] = Some(place));
    let mut body = Body {
        text: &text[..layout.body.end],
        layout,
        places,
        count: columns.len(),
        holes,
        grouping: None,
    };
    let numbers = body.parse()?;
    body.grouping = numbers.marks.settle(text, layout.separator)?;
    match body.grouping {
        Some(_) => body.parse(),
        None => Ok(numbers),
    }
}

impl Body<'_> {
    fn parse(&self) -> Result<Numbers> {
        let (text, start) = (self.text, self.layout.body.start);
        // A line may end inside quotes.
        let is_divisible = memchr::memchr(b'"', &text.as_bytes()[start..]).is_none();
        let pieces = text::in_pieces(text, start, is_divisible, |range| self.piece(range))?;
        let mut all = Numbers {
            cells: memory::concatenate(pieces.iter().map(|piece| &piece.cells))?,
            skipped: self.layout.skipped.clone(),
            grouping: self.grouping,
            marks: Marks::default(),
        };
        for piece in pieces {
            all.skipped.extend(piece.skipped);
            all.marks.merge(piece.marks);
        }
        Ok(all)
    }

    fn piece(&self, range: Range<usize>) -> Parsed<Numbers> {
        let (mut piece, width) = (Numbers::default(), self.layout.width);
        piece.skipped = self.layout.each_row(self.text, range, |row| {
            let start = piece.cells.len();
            piece.cells.resize(start + self.count, 0.0);
            // A blank line is one empty cell.
            let mut cells = row.cells().chain((width == 1).then_some(""));
            let mut column = 0;
            for (place, cell) in self.places.iter().zip(&mut cells) {
                if let Some(place) = place {
                    piece.cells[start + place] =
                        self.number(cell, row, column, &mut piece.marks)?;
                }
                column += 1;
            }
            if column < width || cells.any(|cell| !cell.is_empty()) {
                let end = row.width();
                let why = format!("the row ends at column {end}, but the table at column {width}");
                return Err(row.flaw(Some(end.min(width)), why));
            }
            Ok(())
        })?;
        Ok(piece)
    }

    #[inline]
    fn number(&self, cell: &str, row: &Row, column: usize, marks: &mut Marks) -> Parsed<f64> {
        let plain = cell.parse::<f64>().ok().filter(|_| self.grouping.is_none());
        match plain.or_else(|| local_number(cell, self.grouping)) {
            Some(value) if self.holes.takes(value) => {
                if plain.is_none()
                    || (!marks.has_decimal_point() && cell.bytes().any(|b| b == b'.'))
                {
                    marks.observe(cell, row.span.start, column);
                }
                Ok(value)
            }
            None if self.holes.takes_gaps() && (cell.is_empty() || is_missing(cell)) => {
                Ok(f64::NAN)
            }
            _ => Err(row.flaw(Some(column), why_no_number(cell))),
        }
    }
}
