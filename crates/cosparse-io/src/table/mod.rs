//! Tables of text, as spreadsheets and programs save them.

mod cell;
mod layout;
mod rows;
mod write;

pub(crate) use write::{write, write_named};

use self::cell::{DecimalMark, number, why_no_number};
use self::layout::Layout;
use self::rows::Rows;
use crate::array::{Array, Values};
use crate::element::Element;
use crate::error::{Result, fault, require};

/// A table with one column set apart, to be predicted from the others.
#[derive(Clone, Debug)]
pub struct Regression {
    /// The column that is set apart.
    pub target: Vec<f64>,
    /// The name of each other column, or its number from 1 if the table has no header.
    pub names: Vec<String>,
    /// The other columns' numbers, row by row.
    pub features: Vec<f64>,
}

/// The whole table, or one column of it.
pub(crate) fn read(text: &str, column: Option<&str>, finite: bool) -> Result<Array> {
    let layout = Layout::of(text, column)?;
    let columns: Vec<_> = match column {
        Some(name) => vec![layout.column(name)?],
        None => layout.columns().collect(),
    };
    let (cells, width) = (numbers(text, &layout, &columns, finite)?, columns.len());
    let shape = if width == 1 {
        vec![cells.len()]
    } else {
        vec![cells.len() / width, width]
    };
    let mut array = Array::from_values(shape, Element::Float(8), Values::Double(cells), false);
    if layout.header.is_some() {
        array.metadata.channels = width > 1;
        array.metadata.column_names = Some(layout.names(&columns));
    }
    Ok(array)
}

pub(crate) fn regression(text: &str, target: &str, ignored: &[String]) -> Result<Regression> {
    let layout = Layout::of(text, Some(target))?;
    let target = layout.column(target)?;
    let ignored: Vec<_> = ignored
        .iter()
        .map(|name| layout.column(name))
        .collect::<Result<_>>()?;
    let mut columns: Vec<_> = layout
        .columns()
        .filter(|&c| c != target && !ignored.contains(&c))
        .collect();
    require!(
        !columns.is_empty(),
        "the table has no column but the target"
    );
    let names = layout.names(&columns);

    let place = columns.partition_point(|&column| column < target);
    columns.insert(place, target);
    let mut features = numbers(text, &layout, &columns, true)?;
    let target = features
        .iter()
        .skip(place)
        .step_by(columns.len())
        .copied()
        .collect();
    let mut places = (0..columns.len()).cycle();
    features.retain(|_| places.next() != Some(place));
    Ok(Regression {
        target,
        names,
        features,
    })
}

/// The numbers in some columns, which are in order, row by row. Other columns may hold any text.
fn numbers(text: &str, layout: &Layout, columns: &[usize], finite: bool) -> Result<Vec<f64>> {
    let (mut numbers, mut mark) = (Vec::new(), DecimalMark::default());
    let mut rows = Rows::new(text, layout.separator);
    while let Some(row) = rows.next_row() {
        if row.offset < layout.start || row.is_comment() {
            continue;
        }
        let (count, width) = (row.width(), layout.width);
        require!(
            count <= width && row.stated_width() >= width,
            "line {}, column {}: the row ends at column {count}, but the table at column {width}",
            row.line(),
            count.min(width) + 1
        );
        let mut wanted = columns.iter().peekable();
        for (column, cell) in row
            .cells()
            .enumerate()
            .filter(|(c, _)| wanted.next_if_eq(&c).is_some())
        {
            let place = || format!("line {}, column {}", row.line(), column + 1);
            let value = number(cell).filter(|value| value.is_finite() || !finite);
            numbers.push(value.ok_or_else(|| fault!("{}: {}", place(), why_no_number(cell)))?);
            mark.observe(cell, &place)?;
        }
    }
    mark.check_settled(layout.separator)?;
    Ok(numbers)
}
