//! Tables of text, as spreadsheets and programs save them.

mod body;
mod cell;
mod codec;
mod columns;
mod encoding;
mod file;
mod frame;
mod head;
mod layout;
mod marks;
mod regression;
mod rows;
mod separator;
mod skipped;
mod times;
mod write;

use std::sync::Arc;

pub use body::Holes;
pub(crate) use codec::codec;
pub use columns::Columns;
pub use encoding::{Code, Column, Encoding};
pub use file::header_of;
pub(crate) use frame::Frame;
pub use frame::Times;
pub use regression::Regression;
pub(crate) use write::write_named;

use self::body::{Numbers, numbers};
use self::layout::Layout;
use crate::array::{Array, Element, Values};
use crate::error::{Result, require};

/// Columns without names are channels, and no picture, if they are this few and this long.
const MOST_BARE_CHANNELS: usize = 16;
const LEAST_ROWS_A_CHANNEL: usize = 10;

/// The whole table, or the columns that follow a file's name.
pub(crate) fn read(text: &str, picked: Option<&str>, holes: Holes) -> Result<Array> {
    read_columns(text, picked, &Columns::default(), holes)
}

fn read_columns(text: &str, picked: Option<&str>, wish: &Columns, holes: Holes) -> Result<Array> {
    let layout = Layout::of(text, &wish.names(picked), holes.takes_gaps())?;
    let there = match picked {
        Some(list) => columns::find_all(&layout, &[list.into()])?,
        None => (0..layout.width).collect(),
    };
    let used = wish.used(&layout, &there)?;
    let is_label = match used.len() {
        0 | 1 => vec![false; layout.width],
        _ => columns::labels(text, &layout),
    };
    let is_open = wish.chosen.is_empty();
    let is_index = |column| is_open && picked.is_none() && columns::is_index(&layout, column);
    let (labels, wanted): (Vec<_>, Vec<_>) =
        (used.iter()).partition(|&&column| is_label[column] || is_index(column));
    require!(
        !wanted.is_empty(),
        "the table has no column of numbers to use"
    );

    let found = numbers(text, &layout, &wanted, holes)?;
    let width = wanted.len();
    let height = found.cells.len() / width;
    require!(height > 0, "the table has no row of numbers");
    let is_recording = width <= MOST_BARE_CHANNELS && height >= LEAST_ROWS_A_CHANNEL * width;
    let channels = width > 1 && (layout.header.is_some() || is_recording || !labels.is_empty());
    let is_time = match channels && is_open {
        true => times::find(&layout.names(&wanted), &found.cells),
        false => vec![false; width],
    };
    let mut places = vec![None; layout.width];
    for (place, &column) in wanted.iter().enumerate() {
        places[column] = (!is_time[place]).then_some(place);
    }
    let kept = if wish.keeps_unused { there } else { used };
    let written = Vec::from_iter(kept.iter().map(|&column| (column, places[column])));
    let passes_some = written.iter().any(|column| column.1.is_none());
    let frame = Frame {
        notes: notes(text, &layout, &found, width),
        layout,
        text: if passes_some { text } else { "" }.into(),
        grouping: found.grouping,
        shape: shape(height, width),
        written,
        numbers: wanted.into_iter().zip(is_time).collect(),
        labels,
    };
    let values = Values::Double(found.cells);
    let mut array = Array::from_values(frame.shape.clone(), Element::Float(8), values, false);
    (array.metadata.channels, array.metadata.table) = (channels, Some(Arc::new(frame)));
    Ok(array)
}

/// One column is a vector.
fn shape(height: usize, width: usize) -> Vec<usize> {
    match width {
        1 => vec![height],
        _ => vec![height, width],
    }
}

fn notes(text: &str, layout: &Layout, found: &Numbers, width: usize) -> Vec<String> {
    let mut notes = skipped::notes(text, found.skipped.clone());
    if text.contains(char::REPLACEMENT_CHARACTER) {
        notes.push("names or labels lost characters, since the text is not UTF-8".into());
    }
    let mut names = layout.header.iter().flatten();
    if names.any(|name| cell::number(name).is_some()) {
        notes.push("the header has numbers, which were taken as names".into());
    }
    if ends_in_sums(&found.cells, width) {
        notes.push("the last row looks like the sum of the others, but is used as data".into());
    }
    notes
}

fn ends_in_sums(cells: &[f64], width: usize) -> bool {
    let (above, last) = cells.split_at(cells.len().saturating_sub(width));
    let is_sum = |(column, last): (usize, &f64)| {
        let sum: f64 = above[column..].iter().step_by(width).sum();
        (sum - last).abs() < 1e-4 * last.abs()
    };
    above.len() >= 4 * width && last.iter().enumerate().all(is_sum)
}
