//! Writing tables, with the fewest digits that read back exactly.

use std::io::{self, Write};

use csv::{Writer, WriterBuilder};

use crate::array::Array;
use crate::error::Result;

pub(crate) fn write(array: &Array, separator: u8, sink: &mut dyn Write) -> Result<()> {
    let mut writer = writer(separator, sink);
    let width = array.size() / array.shape[0];
    if let Some(names) = array
        .metadata
        .column_names
        .as_ref()
        .filter(|names| names.len() == width)
    {
        write_row(
            &mut writer,
            names.iter().map(|name| as_text(name)).collect(),
        )?;
    }
    let digits = |x: f64| {
        if array.is_single() {
            format!("{:?}", x as f32)
        } else {
            format!("{x:?}")
        }
    };
    for start in (0..array.size()).step_by(width) {
        write_row(
            &mut writer,
            (start..start + width)
                .map(|i| digits(array.values.get(i)))
                .collect(),
        )?;
    }
    Ok(writer.flush()?)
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
