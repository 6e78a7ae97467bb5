//! Writing tables, with the fewest digits that read back exactly.

use std::io::{self, Write};

use csv::{Writer, WriterBuilder};

use crate::array::Array;
use crate::error::Result;
use crate::text::{Digits, write_lines};

pub(crate) fn write(array: &Array, separator: u8, sink: &mut dyn Write) -> Result<()> {
    let width = array.size() / array.shape[0];
    let names = (array.metadata.column_names.as_ref()).filter(|names| names.len() == width);
    if let Some(names) = names {
        let mut writer = writer(separator, sink);
        write_row(
            &mut writer,
            names.iter().map(|name| as_text(name)).collect(),
        )?;
        writer.flush()?;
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

/// An apostrophe keeps a spreadsheet from running a name as a formula.
fn as_text(name: &str) -> String {
    let is_formula =
        name.starts_with(['=', '+', '-', '@', '\t', '\r']) && name.parse::<f64>().is_err();
    if is_formula {
        format!("'{name}")
    } else {
        name.into()
    }
}
