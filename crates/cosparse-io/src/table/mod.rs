//! Tables of text, as spreadsheets and programs save them.

mod cell;
mod layout;
mod rows;
mod write;

pub(crate) use write::{write, write_named};

use self::cell::{DecimalMark, number};
use self::layout::Layout;
use self::rows::Rows;
use crate::array::{Array, Values};
use crate::element::Element;
use crate::error::{Result, fault, require};
use crate::read::listing;

/// Numbers in named columns.
#[derive(Clone, Debug)]
pub struct Table {
    /// Each column's name, or its number from 1 if the table has no header.
    pub names: Vec<String>,
    /// The numbers, row by row.
    pub cells: Vec<f64>,
    has_header: bool,
}

impl Table {
    /// Removes the column that has a name, or else a number from 1.
    pub(crate) fn take_column(&mut self, name: &str) -> Result<Vec<f64>> {
        let width = self.names.len();
        let named: Vec<_> = (0..width).filter(|&i| self.names[i] == name).collect();
        require!(
            named.len() <= 1,
            "{} columns are named \"{name}\": give a number",
            named.len()
        );
        let numbered = name
            .parse::<usize>()
            .ok()
            .filter(|number| (1..=width).contains(number));
        let column =
            (named.first().copied().or(numbered.map(|number| number - 1))).ok_or_else(|| {
                fault!(
                    "no column is \"{name}\"; there are {}",
                    listing(&self.names)
                )
            })?;
        let taken = self
            .cells
            .iter()
            .skip(column)
            .step_by(width)
            .copied()
            .collect();
        let mut columns = (0..width).cycle();
        self.cells.retain(|_| columns.next() != Some(column));
        self.names.remove(column);
        Ok(taken)
    }
}

/// The whole table, or one column of it.
pub(crate) fn read(text: &str, column: Option<&str>, finite: bool) -> Result<Array> {
    let mut table = parse(text, column, finite)?;
    let (mut names, mut cells) = (table.names.clone(), vec![]);
    if let Some(name) = column {
        (names, cells) = (vec![name.into()], table.take_column(name)?);
    } else {
        std::mem::swap(&mut cells, &mut table.cells);
    }
    let width = names.len();
    let shape = if width == 1 {
        vec![cells.len()]
    } else {
        vec![cells.len() / width, width]
    };
    let mut array = Array::from_values(shape, Element::Float(8), Values::Double(cells), false);
    array.metadata.channels = table.has_header && width > 1;
    array.metadata.column_names = table.has_header.then_some(names);
    Ok(array)
}

/// `known_name` is a column's name, if the user gave one: the row that has it is the header.
pub(crate) fn parse(text: &str, known_name: Option<&str>, finite: bool) -> Result<Table> {
    let layout = Layout::of(text, known_name)?;
    let (mut cells, mut mark) = (Vec::new(), DecimalMark::default());
    let mut rows = Rows::new(text, layout.separator);
    while let Some(row) = rows.next_row() {
        if row.offset < layout.start || row.is_comment() {
            continue;
        }
        let (count, width) = (row.width(), layout.width);
        require!(
            count <= width && row.stated_width() >= width,
            "line {}, column {}: the row has {count} cells, but the table has {width} columns",
            row.line(),
            count.min(width) + 1
        );
        for (column, cell) in row
            .cells()
            .enumerate()
            .take(width)
            .skip(layout.label_columns)
        {
            let place = || format!("line {}, column {}", row.line(), column + 1);
            let value = number(cell).filter(|value| value.is_finite() || !finite);
            require!(!cell.is_empty(), "{}: the cell is empty", place());
            cells.push(value.ok_or_else(|| fault!("{}: \"{cell:.40}\" is not a number", place()))?);
            mark.observe(cell, &place)?;
        }
    }
    mark.check_settled(layout.separator)?;

    let width = layout.width - layout.label_columns;
    let has_header = layout.names.is_some();
    let names = layout
        .names
        .unwrap_or_else(|| (1..=width).map(|n| n.to_string()).collect());
    Ok(Table {
        names,
        cells,
        has_header,
    })
}
