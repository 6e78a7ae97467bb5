//! Writing tables, with the fewest digits that read back exactly.

use std::io::{self, Write};

use csv::{Writer, WriterBuilder};

use super::Frame;
use super::cell::{MARKS, local_number};
use crate::array::Array;
use crate::error::Result;
use crate::text::{Digits, write_lines};

pub(crate) fn write(array: &Array, separator: u8, sink: &mut dyn Write) -> Result<()> {
    let width = array.size() / array.shape[0];
    let frame = (array.metadata.table.as_deref()).filter(|frame| frame.shape == array.shape);
    let names = frame.and_then(Frame::header);
    if let Some(names) = &names {
        let mut writer = writer(separator, sink);
        write_row(
            &mut writer,
            names.iter().map(|name| as_cell(name, separator)).collect(),
        )?;
        writer.flush()?;
    }
    if let Some(frame) = frame.filter(|frame| !frame.text.is_empty()) {
        return write_in_frame(array, frame, separator, sink);
    }
    // Two bare columns of integers would read back as one with decimal commas.
    let is_doubtful = separator == b',' && width == 2 && names.is_none();
    let digits = if array.metadata.element.is_integer() && !is_doubtful {
        Digits::Whole
    } else if array.is_single() {
        Digits::Single
    } else {
        Digits::Double
    };
    Ok(write_lines(array, width, separator, digits, sink)?)
}

/// Writes the array's columns among those that pass through from the table that was read.
fn write_in_frame(array: &Array, frame: &Frame, separator: u8, sink: &mut dyn Write) -> Result<()> {
    let (mut writer, mut outcome) = (writer(separator, sink), Ok(()));
    let (mut start, layout) = (0, &frame.layout);
    let rows = layout.each_row(&frame.text, layout.body.clone(), |row| {
        let cells = Vec::from_iter(row.cells());
        let cell = |&(column, place): &(usize, Option<usize>)| match place {
            Some(place) => digits(array.values.get(start + place)),
            None => passed(cells[column], frame.grouping, separator),
        };
        if outcome.is_ok() {
            outcome = writer.write_record(frame.written.iter().map(cell));
        }
        start += frame.numbers.len();
        Ok(())
    });
    rows.map_err(|flaw| flaw.in_text(&frame.text))?;
    outcome.map_err(io::Error::from)?;
    Ok(writer.flush()?)
}

fn digits(value: f64) -> Vec<u8> {
    let mut text = Vec::new();
    Digits::Double.push(value, &mut text);
    text
}

/// A cell as it was, but that a number gets a decimal point, as those beside it do.
fn passed(cell: &str, grouping: Option<char>, separator: u8) -> Vec<u8> {
    let is_local = cell.parse::<f64>().is_err() || (grouping.is_some() && cell.contains(MARKS));
    match is_local.then(|| local_number(cell, grouping)).flatten() {
        Some(value) => digits(value),
        None => as_cell(cell, separator).into(),
    }
}

/// Between spaces, an empty cell would not show.
fn as_cell(text: &str, separator: u8) -> String {
    as_text(if text.is_empty() && separator == b' ' {
        "NA"
    } else {
        text
    })
}

pub(crate) fn write_named(
    names: &[String],
    columns: &[(&str, Vec<f64>)],
    separator: u8,
    sink: &mut dyn Write,
) -> Result<()> {
    let mut writer = writer(separator, sink);
    let header = ["name"]
        .into_iter()
        .chain(columns.iter().map(|column| column.0));
    write_row(&mut writer, header.map(as_text).collect())?;
    let digits = |x: f64| {
        if x.is_nan() {
            String::new()
        } else {
            format!("{x:?}")
        }
    };
    for (row, name) in names.iter().enumerate() {
        let numbers = columns.iter().map(|column| digits(column.1[row]));
        write_row(
            &mut writer,
            [as_text(name)].into_iter().chain(numbers).collect(),
        )?;
    }
    Ok(writer.flush()?)
}

fn writer(separator: u8, sink: &mut dyn Write) -> Writer<&mut dyn Write> {
    WriterBuilder::new().delimiter(separator).from_writer(sink)
}

fn write_row(writer: &mut Writer<&mut dyn Write>, cells: Vec<String>) -> io::Result<()> {
    Ok(writer.write_record(cells)?)
}

/// An apostrophe keeps a spreadsheet from running a name or a label as a formula.
fn as_text(name: &str) -> String {
    let is_formula = name.starts_with(['=', '+', '-', '@', '\t', '\r'])
        && name.len() > 1
        && name.parse::<f64>().is_err();
    if is_formula {
        format!("'{name}")
    } else {
        name.into()
    }
}
