//! Settling what points and commas mean in a table, so that 1,234 is never silently misread.

use super::cell::{MARKS, Role, role};
use crate::error::{Result, fault};
use crate::text::Flaw;
use crate::words::excerpt;

const ADVICE: &str = "save the table with decimal points, and without thousands separators";

/// The first cell in which the point, and the comma, has each [`Role`].
#[derive(Default)]
pub(super) struct Marks([[Option<Flaw>; 3]; 2]);

impl Marks {
    /// Once it has, a cell that is a plain number has nothing to add.
    #[inline]
    pub fn has_decimal_point(&self) -> bool {
        self.0[0][Role::Decimal as usize].is_some()
    }

    /// Notes the marks in a cell that is a number.
    pub fn observe(&mut self, cell: &str, offset: usize, column: usize) {
        for (mark, first) in MARKS.into_iter().zip(&mut self.0) {
            if let Some(role) = role(cell, mark) {
                first[role as usize].get_or_insert_with(|| Flaw {
                    offset,
                    column: Some(column),
                    why: format!("\"{}\"", excerpt(cell)),
                });
            }
        }
    }

    /// Adds what a later part of the table shows.
    pub fn merge(&mut self, later: Self) {
        for (first, later) in self
            .0
            .iter_mut()
            .flatten()
            .zip(later.0.into_iter().flatten())
        {
            *first = first.take().or(later);
        }
    }

    /// The mark that was taken for decimal in some cells, but that others show to group thousands.
    pub fn settle(&self, text: &str, separator: u8) -> Result<Option<char>> {
        let clash = |a: Option<&Flaw>, b: Option<&Flaw>, message: [&str; 2]| match a.zip(b) {
            Some((a, b)) => Err(fault!(
                "{} {}, but {} {}: {ADVICE}",
                a.describe(text),
                message[0],
                b.describe(text),
                message[1]
            )),
            None => Ok(()),
        };
        let [point, comma] = self.0.each_ref().map(|[decimal, either, grouping]| {
            let either = either.as_ref().filter(|_| grouping.is_none());
            (decimal.as_ref().or(either), grouping.as_ref())
        });
        clash(point.0, comma.0, ["has a point", "has a comma"])?;
        clash(point.1, comma.1, ["groups by points", "by commas"])?;
        for (decimal, grouping) in [point, comma] {
            clash(
                decimal,
                grouping,
                ["has a decimal mark", "groups by the same"],
            )?;
        }
        // Semicolons are what spreadsheets write where the comma is the decimal mark.
        let (unusual, name) = match separator {
            b';' => (0, "point"),
            _ => (1, "comma"),
        };
        if let [None, Some(either), None] = &self.0[unusual]
            && self.0[1 - unusual][Role::Grouping as usize].is_none()
        {
            let advice = match separator {
                b';' => "save the table with commas between its cells, and no thousands separators",
                _ => ADVICE,
            };
            return Err(fault!(
                "{} may have a decimal {name} or a thousands separator: {advice}",
                either.describe(text)
            ));
        }
        let is_misread = |mark: &usize| matches!(self.0[*mark], [_, Some(_), Some(_)]);
        Ok((0..MARKS.len()).find(is_misread).map(|mark| MARKS[mark]))
    }
}
