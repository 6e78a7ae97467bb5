//! Writing an array to a file of any format.

use std::path::Path;

use crate::array::{Array, Metadata};
use crate::codec::{Codec, Complex, Family, Output, Writer};
use crate::conform::conform;
use crate::error::{Error, Result, fault, require};
use crate::table;
use crate::whole::write_whole;
use crate::words::shape_text;

/// Writes an array whole or not at all, with the type in its metadata or the nearest that the
/// format has. Returns a note on each loss, such as clipping.
pub fn write(path: &Path, array: Array) -> std::result::Result<Vec<String>, Error> {
    write_any(path, array).map_err(|fault| fault.in_file(path))
}

/// Checks that a file's format can hold an array, so that no long computation is wasted.
pub fn check_format(
    path: &Path,
    shape: &[usize],
    metadata: &Metadata,
    complex: bool,
) -> std::result::Result<(), Error> {
    writer(path, shape, metadata, complex)
        .map(drop)
        .map_err(|fault| fault.in_file(path))
}

/// Writes a table of text with a column of names, then the named columns. NaN is left empty.
pub fn write_named_rows(
    path: &Path,
    names: &[String],
    columns: &[(&str, Vec<f64>)],
) -> std::result::Result<(), Error> {
    let written = match Codec::of(path).map(|codec| codec.family) {
        Ok(Family::Table(separator)) => write_whole(path, &mut |sink| {
            table::write_named(names, columns, separator, sink)
        }),
        _ => Err(fault!("only a table of text has named rows")),
    };
    written.map_err(|fault| fault.in_file(path))
}

/// The writer of a file's format, if that can hold such an array.
fn writer(
    path: &Path,
    shape: &[usize],
    metadata: &Metadata,
    complex: bool,
) -> Result<&'static Writer> {
    let codec = Codec::of(path)?;
    let writer = codec.writer.as_ref().ok_or_else(|| {
        let successor = codec.successor.unwrap_or("npy");
        fault!("this format is only read: write .{successor}")
    })?;
    require!(
        (writer.holds_shape)(shape, metadata),
        "this format cannot hold an array of shape {}: write .npy",
        shape_text(shape)
    );
    require!(
        !(complex && writer.complex == Complex::Refused),
        "this format cannot hold complex numbers: write .npy"
    );
    match writer.needs.filter(|fact| !metadata.facts().contains(fact)) {
        Some(fact) => Err(fault!("this format needs a {fact}, which the input lacks")),
        None => Ok(writer),
    }
}

fn write_any(path: &Path, mut array: Array) -> Result<Vec<String>> {
    let writer = writer(path, &array.shape, &array.metadata, array.complex)?;
    require!(array.size() > 0, "the array has no entries");
    let mut lost = array.metadata.facts();
    array.metadata.fit(&array.shape);
    (array.metadata.records).retain(|record| writer.keeps.contains(&record.fact));
    let kept = array.metadata.facts();
    lost.retain(|fact| !(kept.contains(fact) && writer.keeps.contains(fact)));
    let notes = conform(&mut array, writer)?;
    let mut output = Output { path, notes };
    output.lose(&lost);
    (writer.write)(array, &mut output)?;
    Ok(output.notes)
}
