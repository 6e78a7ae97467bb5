//! Writing an array to a file of any format.

use std::path::Path;

use crate::array::{Array, Medium, Metadata};
use crate::conform::conform;
use crate::error::{Error, Fault, Result, fault, require};
use crate::format::Format;
use crate::picture::{Layout, png, tiff};
use crate::whole::write_whole;
use crate::words::shape_text;
use crate::{bart, matlab, matrix_market, npy, npz, table, wav};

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
    let format = Format::of(path);
    format
        .and_then(|f| check(f, shape, metadata, complex))
        .map_err(|fault| fault.in_file(path))
}

/// Writes a table of text with a column of names, then the named columns. NaN is left empty.
pub fn write_named_rows(
    path: &Path,
    names: &[String],
    columns: &[(&str, Vec<f64>)],
) -> std::result::Result<(), Error> {
    let written = match Format::of(path) {
        Ok(Format::Table(separator)) => write_whole(path, &mut |sink| {
            table::write_named(names, columns, separator, sink)
        }),
        _ => Err(fault!("only a table of text has named rows")),
    };
    written.map_err(|fault| fault.in_file(path))
}

fn check(format: Format, shape: &[usize], metadata: &Metadata, complex: bool) -> Result<()> {
    let holds_shape = match format {
        Format::Jpeg => return Err(fault!("JPEG would add artefacts: write .png or .tif")),
        Format::Npy | Format::Npz | Format::Matlab => true,
        Format::Bart => shape.len() <= 16,
        Format::MatrixMarket | Format::Table(_) => matches!(shape.len(), 1 | 2),
        Format::Png => layout(shape, metadata).is_ok_and(|l| l.pages() == 1 && l.channels <= 4),
        Format::Tiff => layout(shape, metadata).is_ok(),
        Format::Wav => matches!(shape, [_] | [_, 1..=255]),
    };
    require!(holds_shape, "{}", unfit(shape));
    let is_real_only = matches!(format, Format::Table(_) | Format::Wav);
    require!(
        !(complex && is_real_only),
        "this format cannot hold complex numbers: write .npy"
    );
    require!(
        format != Format::Wav || matches!(metadata.medium, Medium::Sound(_)),
        "a WAV file needs a sample rate, which only a WAV input has"
    );
    Ok(())
}

fn unfit(shape: &[usize]) -> Fault {
    fault!(
        "this format cannot hold an array of shape {}: write .npy",
        shape_text(shape)
    )
}

fn layout(shape: &[usize], metadata: &Metadata) -> Result<Layout> {
    Layout::of(shape, metadata).ok_or_else(|| unfit(shape))
}

fn write_any(path: &Path, mut array: Array) -> Result<Vec<String>> {
    let format = Format::of(path)?;
    check(format, &array.shape, &array.metadata, array.complex)?;
    require!(array.size() > 0, "the array has no entries");
    let notes = conform(&mut array, format)?;
    if format == Format::Bart {
        return bart::write(array, path).map(|()| notes);
    }
    let layout = |array: &Array| layout(&array.shape, &array.metadata);
    // These formats are column-major.
    if matches!(format, Format::Matlab | Format::MatrixMarket) {
        array = array.transposed();
    }
    write_whole(path, &mut |sink| match (format, array.metadata.medium) {
        (Format::Npy, _) => npy::write(&array, sink),
        (Format::Npz, _) => npz::write(&array, sink),
        (Format::Matlab, _) => matlab::write(&array, sink),
        (Format::MatrixMarket, _) => matrix_market::write(&array, sink),
        (Format::Table(separator), _) => table::write(&array, separator, sink),
        (Format::Png, _) => png::write(&array, &layout(&array)?, sink),
        (Format::Tiff, _) => tiff::write(&array, &layout(&array)?, sink),
        (Format::Wav, Medium::Sound(rate)) => wav::write(&mut array, rate, sink),
        (Format::Bart | Format::Jpeg | Format::Wav, _) => unreachable!("ruled out above"),
    })?;
    Ok(notes)
}
