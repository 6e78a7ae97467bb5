//! Finding a table's header, and where its data begin.

use std::ops::Range;

use super::cell::{Kind, MARKS, is_data, number};
use super::columns::is_named;
use super::rows::{COMMENTS, Row, Rows};
use super::separator::ends_sample;
use super::skipped::{Skipped, Why};
use super::times::{is_even, is_monotone};
use crate::error::{Result, fault};
use crate::text::{self, Flaw};

/// A column's kind is the commonest in this many rows, from well below any titles.
const TYPICAL_ROWS: usize = 5;
/// The first number is looked for in this many lines.
const MOST_LINES: usize = 1 << 20;

/// What stands above a table's data.
pub(super) struct Head {
    pub names: Option<Vec<String>>,
    /// The offset of the first row of data.
    pub start: usize,
    /// What each column mostly holds: numbers, dates or text.
    pub kinds: Vec<Kind>,
    pub skipped: Skipped,
}

/// The first lines of a table.
pub(super) struct Sample<'a> {
    text: &'a str,
    is_spaced: bool,
    width: usize,
    lines: Vec<Line>,
    kinds: Vec<Kind>,
}

struct Line {
    span: Range<usize>,
    /// Up to the last that is not empty.
    cells: Vec<String>,
    kinds: Vec<Kind>,
    stated_width: usize,
    is_comment: bool,
    is_marked: bool,
    is_blank: bool,
}

impl Line {
    fn of(row: &Row) -> Self {
        let cells = Vec::from_iter(row.cells().take(row.width()).map(String::from));
        Self {
            span: row.span.clone(),
            kinds: cells.iter().map(|cell| Kind::of(cell)).collect(),
            cells,
            stated_width: row.stated_width(),
            is_comment: row.is_comment(),
            is_marked: row.is_marked(),
            is_blank: row.is_blank(),
        }
    }

    fn has_figures(&self) -> bool {
        !self.is_comment && (self.kinds.iter()).any(|k| matches!(k, Kind::Number | Kind::Spoilt))
    }

    fn numbers(&self) -> Vec<f64> {
        self.cells.iter().filter_map(|cell| number(cell)).collect()
    }

    /// For each number, whether it is written as programs write floats.
    fn floats(&self) -> impl Iterator<Item = bool> {
        let numbers = (self.cells.iter().zip(&self.kinds)).filter(|pair| *pair.1 == Kind::Number);
        numbers.map(|(cell, _)| cell.contains(MARKS) || cell.contains(char::is_alphabetic))
    }

    /// The cells as a header, without the sign of a comment.
    fn names(&self, width: usize) -> Vec<String> {
        let mut names = self.cells.clone();
        if self.is_marked {
            if names.len() > width && names[0].trim_matches(COMMENTS).is_empty() {
                names.remove(0);
            } else if names[0].len() > 1 {
                names[0] = names[0].trim_start_matches('#').trim_start().into();
            }
        }
        names
    }
}

impl<'a> Sample<'a> {
    pub fn of(text: &'a str, separator: u8, width: usize) -> Self {
        let (mut rows, mut lines) = (Rows::new(text, 0..text.len(), separator), Vec::new());
        let mut data_rows = 0;
        while let Some(row) = rows.next_line() {
            if ends_sample(data_rows, row.span.start) || lines.len() == MOST_LINES {
                break;
            }
            let line = Line::of(&row);
            data_rows += usize::from(line.has_figures());
            lines.push(line);
        }
        let is_row = |line: &&Line| line.has_figures() && line.stated_width >= width;
        let typical = Vec::from_iter(lines.iter().rev().filter(is_row).take(TYPICAL_ROWS));
        let kind = |column: usize| {
            let count = |kind| {
                let holds = |line: &&&Line| line.kinds.get(column) == Some(&kind);
                typical.iter().filter(holds).count()
            };
            let kinds = [Kind::Text, Kind::Date, Kind::Number];
            (kinds.into_iter().max_by_key(|&kind| count(kind))).unwrap_or(Kind::Number)
        };
        Self {
            text,
            is_spaced: separator == b' ',
            width,
            kinds: (0..width).map(kind).collect(),
            lines,
        }
    }

    /// `known` are names of columns that the user gave: a row that has one is the header.
    pub fn head(self, known: &[String], keeps_gaps: bool) -> Result<Head> {
        let lines = &self.lines;
        let figures = lines.iter().position(Line::has_figures);
        let first = (lines
            .iter()
            .position(|line| self.is_typical(line))
            .or(figures))
        .ok_or_else(|| fault!("the table has no row of numbers"))?;
        let bare = self.bare_start(first, keeps_gaps);
        let header = match self.short_header() {
            Some(header) => Some(header),
            None => (self.header(first, bare, known)?).map(|i| (i, lines[i].names(self.width))),
        };
        let above = header.as_ref().map(|header| header.0);
        let start = match above {
            Some(index) if !lines[index].is_comment || index >= bare => {
                (index + 1..lines.len()).find(|&i| !self.precedes_data(&lines[i]))
            }
            _ => Some(bare),
        };
        let start = start.ok_or_else(|| fault!("the table has no row of numbers"))?;
        let why = |index: usize| match &lines[index] {
            line if line.cells.is_empty() => Why::Empty,
            line if line.is_marked => Why::Comment,
            _ if above.is_some_and(|above| above < index) => Why::Units,
            _ => Why::Title,
        };
        let others = (0..start).filter(|&index| Some(index) != above);
        Ok(Head {
            skipped: others.map(|i| (why(i), lines[i].span.start)).collect(),
            names: header.map(|header| header.1),
            start: lines[start].span.start,
            kinds: self.kinds,
        })
    }

    /// The kind of each cell, with that of its column.
    fn pairs(&self, line: &'a Line) -> impl Iterator<Item = (Kind, Kind)> {
        line.kinds.iter().copied().zip(self.kinds.iter().copied())
    }

    /// Whether a line has numbers, and text only where the rows below have it too.
    fn is_typical(&self, line: &Line) -> bool {
        let fits = |(cell, column)| cell != Kind::Text || column == Kind::Text;
        line.has_figures() && line.stated_width >= self.width && self.pairs(line).all(fits)
    }

    /// Whether a line is full, has no number, and has words above numbers.
    fn is_heading(&self, line: &Line) -> bool {
        line.cells.len() == self.width
            && !line.is_comment
            && !line.kinds.contains(&Kind::Number)
            && (self.pairs(line)).any(|(cell, column)| cell.is_label() && column == Kind::Number)
    }

    /// Whether a line under the header is a comment, or a row of units, which labels have none of.
    fn precedes_data(&self, line: &Line) -> bool {
        let is_unit = |(cell, &column): (&String, &Kind)| {
            // A dash means that there is none.
            let is_none = cell.is_empty() || cell == "-";
            is_none || (!is_data(cell) && (column != Kind::Text || cell.starts_with(['(', '['])))
        };
        let is_units = !line.cells.is_empty() && line.cells.iter().zip(&self.kinds).all(is_unit);
        line.is_comment || (self.width > 1 && (line.is_blank || is_units))
    }

    /// Without a header, the first line that was meant as data, even if a cell is spoilt.
    fn bare_start(&self, first: usize, keeps_gaps: bool) -> usize {
        let holds_data = |line: &Line| match &line.cells[..] {
            _ if line.is_marked || line.is_blank => false,
            [] => keeps_gaps,
            [cell, ..] if line.stated_width != self.width => is_data(cell),
            [cell] if self.kinds[0] != Kind::Text => is_data(cell),
            cells => cells.len() == 1 || cells.iter().any(|cell| is_data(cell)),
        };
        (self.lines[..first].iter().position(holds_data)).unwrap_or(first)
    }

    fn header(&self, first: usize, bare: usize, known: &[String]) -> Result<Option<usize>> {
        // A number may be a column's position, and may be in the data too.
        let has_name = |line: &Line| {
            let is_known = |name: &String| known.iter().any(|known| is_named(name, known));
            let names = line.names(self.width);
            (names.iter()).any(|name| is_known(name) && number(name).is_none())
        };
        let is_full = |line: &Line| line.names(self.width).len() == self.width;
        let found = self.heading(first);
        if found.is_some_and(|index| has_name(&self.lines[index])) {
            return Ok(found);
        }
        let searched = &self.lines[..found.map_or(self.lines.len(), |_| first)];
        if let Some(named) = (searched.iter()).position(|line| has_name(line) && is_full(line)) {
            return Ok(Some(named));
        }
        if found.is_some() {
            return Ok(found);
        }
        let is_ragged = |line: &&Line| has_name(line) && line.cells.len() > 1 && !self.is_spaced;
        if let Some(line) = self.lines[..=first].iter().find(is_ragged) {
            let (end, width) = (line.cells.len(), self.width);
            let why = format!("the header ends at column {end}, but the table at column {width}");
            return Err(self.flaw(line, why).in_text(self.text));
        }
        let is_commented =
            |line: &Line| line.is_comment && is_full(line) && !line.kinds.contains(&Kind::Number);
        match self.lines[..bare].iter().rposition(is_commented) {
            Some(index) => Ok(Some(index)),
            None => self.numeric_header(bare),
        }
    }

    /// The top of the last block of full lines without numbers, so that units may follow it.
    fn heading(&self, first: usize) -> Option<usize> {
        let lines = &self.lines[..first];
        let last = lines.iter().rposition(|line| self.is_heading(line))?;
        let is_wordy = |line: &Line| {
            line.stated_width >= self.width
                && line.cells.len() > self.width / 2
                && !line.is_comment
                && !line.kinds.contains(&Kind::Number)
        };
        let block = (0..=last)
            .rev()
            .take_while(|&i| i == last || is_wordy(&lines[i]));
        let mut headings = block.filter(|&index| self.is_heading(&lines[index]));
        if self.width > 1 {
            return headings.last();
        }
        // Above one column every title is full, and `about 5` under a name is a spoilt number.
        let is_spoilt = |&index: &usize| lines[index].cells[0].split_whitespace().any(is_data);
        headings.find(|index| !is_spoilt(index)).or(Some(last))
    }

    /// A first row whose numbers name the columns, as wavelengths or years do.
    fn numeric_header(&self, index: usize) -> Result<Option<usize>> {
        let line = &self.lines[index];
        let below = Vec::from_iter(self.lines[index + 1..].iter().filter(|l| l.has_figures()));
        let Some(next) = below.first().filter(|_| line.cells.len() == self.width) else {
            return Ok(None);
        };
        let numbers = line.numbers();
        let is_whole = !line.floats().any(|is_float| is_float);
        let stands_out = is_whole && next.floats().any(|is_float| is_float);
        let is_count = is_whole && numbers.iter().zip(0..).all(|(&x, i)| x == f64::from(i));
        let is_scale = |x: &[f64]| is_monotone(x) && (x.len() >= 10 || x.len() >= 3 && is_even(x));
        let is_header = if line.cells[0].is_empty() {
            // The corner above the rows' labels.
            let labels = Vec::from_iter(below.iter().filter_map(|line| number(&line.cells[0])));
            let is_filled = below.iter().all(|line| !line.cells[0].is_empty());
            is_filled && (is_count || is_monotone(&labels) || is_scale(&numbers))
        } else if line.kinds.contains(&Kind::Text) {
            let differs = is_scale(&numbers) && !is_scale(&next.numbers());
            differs || (stands_out && numbers.len() > 1 && is_monotone(&numbers))
        } else {
            let are_floats = below
                .iter()
                .all(|line| line.floats().all(|is_float| is_float));
            let is_doubtful = match is_count {
                true => stands_out && (are_floats || self.width > 2),
                false => is_whole && are_floats && below.len() > 3 && is_scale(&numbers),
            };
            if is_doubtful && numbers.len() == self.width {
                let why = format!(
                    "{0} and so on may be the column numbers that pandas writes, or data: save the \
                     table with header=False, or write the {0} as {0}.0",
                    line.cells[0]
                );
                return Err(self.flaw(line, why).in_text(self.text));
            }
            false
        };
        Ok(is_header.then_some(index))
    }

    /// The header of R's `write.table`, which has no cell above the rows' labels.
    fn short_header(&self) -> Option<(usize, Vec<String>)> {
        let mut lines = (self.lines.iter().enumerate()).filter(|line| !line.1.cells.is_empty());
        let (index, header) = (lines.next())
            .filter(|(_, line)| !line.is_comment && line.stated_width + 1 == self.width)?;
        let mut next_row = || {
            let (_, row) = lines.next()?;
            let has_data = row.cells[1..].iter().any(|cell| is_data(cell));
            (has_data && row.stated_width == self.width).then_some(row)
        };
        let row = next_row()?;
        let (_, line) = text::lines(self.text, row.span.clone()).next()?;
        let first = &row.cells[0];
        let is_quoted = line.starts_with('"') && !line.ends_with('"') && !first.contains(MARKS);
        let counts = first == "1" && next_row().is_some_and(|next| next.cells[0] == "2");
        // Between spaces, or above two columns, a title looks the same.
        let is_plain = (counts || !is_data(first)) && !self.is_spaced && self.width > 2;
        let mut names = [&[String::new()], &header.cells[..]].concat();
        names.resize(self.width, String::new());
        ((is_quoted || is_plain) && !names.iter().any(|name| is_data(name)))
            .then_some((index, names))
    }

    fn flaw(&self, line: &Line, why: String) -> Flaw {
        Flaw {
            offset: line.span.start,
            column: None,
            why,
        }
    }
}
