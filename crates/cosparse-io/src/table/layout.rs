//! Which lines of a text are a table's rows.

use std::ops::Range;

use super::cell::Kind;
use super::head::{Head, Sample};
use super::rows::{Row, Rows};
use super::separator::{has_decimal_commas, separator_and_width};
use super::skipped::{Skipped, Why};
use crate::error::Result;
use crate::text::{self, Parsed};

/// What spreadsheets' users call the rows that they add under their data.
const TOTALS: &str = "total,totals,grand total,sum,mean,average,median,summe,gesamt,somme,totale";

#[derive(Clone, Debug)]
pub(super) struct Layout {
    pub separator: u8,
    /// The cells in a row.
    pub width: usize,
    pub header: Option<Vec<String>>,
    /// The part of the text that holds the data.
    pub body: Range<usize>,
    /// The lines above and below it.
    pub skipped: Skipped,
    /// Whether the first column holds text, which may start as a comment does.
    is_labelled: bool,
}

impl Layout {
    /// `known` are names that the user gave. With `keeps_gaps`, empty cells may begin or end the data.
    pub fn of(text: &str, known: &[String], keeps_gaps: bool) -> Result<Self> {
        let (mut separator, mut width) = separator_and_width(text);
        let mut head = Sample::of(text, separator, width).head(known, keeps_gaps)?;
        if head.names.is_none()
            && (separator, width) == (b',', 2)
            && has_decimal_commas(text, head.start)?
        {
            (separator, width) = (b';', 1);
            head = Sample::of(text, separator, width).head(known, keeps_gaps)?;
        }
        let Head {
            names,
            start,
            kinds,
            skipped,
        } = head;
        let mut layout = Self {
            separator,
            width,
            header: names,
            body: start..text.len(),
            skipped,
            is_labelled: kinds[0] == Kind::Text,
        };
        layout.trim_foot(text, keeps_gaps);
        Ok(layout)
    }

    /// Leaves out the totals, remarks and empty lines under the last row.
    fn trim_foot(&mut self, text: &str, mut keeps_gaps: bool) {
        loop {
            let rest = &text[self.body.clone()];
            let mut endings = ["\r\r\n", "\r\n", "\n", "\r"].iter();
            let rest = (endings.find_map(|end| rest.strip_suffix(end))).unwrap_or(rest);
            let Some(start) = rest.rfind(['\r', '\n']).map(|at| self.body.start + at + 1) else {
                return;
            };
            let why = match &text[start..self.body.end] {
                "\n" | "\r\n" | "\r" => Some(Why::Empty),
                _ => (Rows::new(text, start..self.body.end, self.separator).next_line())
                    .and_then(|row| self.as_foot(&row, keeps_gaps)),
            };
            let Some(why) = why else { return };
            keeps_gaps &= !matches!(why, Why::Total | Why::Footer);
            self.skipped.push((why, start));
            self.body.end = start;
        }
    }

    fn as_foot(&self, row: &Row, keeps_gaps: bool) -> Option<Why> {
        if row.is_empty() {
            return (row.is_blank() || (!keeps_gaps && self.width > 1)).then_some(Why::Empty);
        }
        if let Some(why) = self.skips(row) {
            return Some(why);
        }
        let first = row.cells().find(|cell| !cell.is_empty())?;
        let is_total = |word: &str| word.eq_ignore_ascii_case(first.trim_end_matches(':'));
        let is_remark = self.width > 1
            && Kind::of(row.cells().next()?) == Kind::Text
            && match self.is_labelled {
                true => row.stated_width() == 1,
                false => row.width() == 1 || self.separator == b' ' && row.width() != self.width,
            };
        // An odd quote ends a cell that began on an earlier line.
        let is_whole = row.line.matches('"').count().is_multiple_of(2);
        let total = TOTALS.split(',').any(is_total).then_some(Why::Total);
        (total.or(is_remark.then_some(Why::Footer))).filter(|_| is_whole)
    }

    /// Among the data, every line is a row but a comment, and a blank one that lacks a row's
    /// separators. A single column has none, so there it is an empty cell.
    #[inline]
    fn skips(&self, row: &Row) -> Option<Why> {
        if row.is_marked() && (!self.is_labelled || row.is_comment()) {
            Some(Why::Comment)
        } else {
            (self.width > 1 && row.is_blank()).then_some(Why::Empty)
        }
    }

    /// Visits the rows in part of the body, and returns the other lines.
    pub fn each_row(
        &self,
        text: &str,
        part: Range<usize>,
        mut visit: impl FnMut(&Row) -> Parsed<()>,
    ) -> Parsed<Skipped> {
        let has_quotes = text[part.clone()].contains('"');
        let (mut rows, mut skipped) = (Rows::new(text, part, self.separator), Vec::new());
        while let Some(row) = rows.next_line() {
            if let Some(why) = self.skips(&row) {
                skipped.push((why, row.span.start));
                continue;
            }
            visit(&row)?;
            if has_quotes {
                let further = text::lines(text, row.span.clone()).skip(1);
                skipped.extend(further.map(|(start, _)| (Why::Quoted, start)));
            }
        }
        Ok(skipped)
    }

    /// A column's name, or else its number from 1.
    pub fn name(&self, column: usize) -> String {
        let name = self.header.as_ref().map(|names| &names[column]);
        (name.filter(|name| !name.is_empty()).cloned()).unwrap_or_else(|| (column + 1).to_string())
    }

    pub fn names(&self, columns: &[usize]) -> Vec<String> {
        columns.iter().map(|&column| self.name(column)).collect()
    }
}
