//! BART's pair of files: sizes as text in .hdr, and column-major complex floats in .cfl.

use std::io::Write;
use std::path::{Path, PathBuf};

use crate::array::Array;
use crate::element::{ByteOrder, Element};
use crate::error::{Result, fault};
use crate::limits;
use crate::read::{Matrix, open, read_text};
use crate::whole::stage;

const ELEMENT: Element = Element::Float(4);

pub(crate) fn read(path: &Path) -> Result<Matrix> {
    let (header, data) = pair(path);
    let text = read_text(&header).map_err(|why| fault!("{}", why.in_file(&header)))?;
    let mut lines = text.lines().map(str::trim).filter(|line| !line.is_empty());
    let mut shape: Vec<usize> = (lines.find(|&line| line == "# Dimensions").and(lines.next()))
        .and_then(|sizes| {
            sizes
                .split_whitespace()
                .map(|side| side.parse().ok())
                .collect()
        })
        .ok_or_else(|| fault!("the .hdr file has no sizes under \"# Dimensions\""))?;
    let count = 2 * limits::entries(&shape)?;
    let (mut source, length) = open(&data).map_err(|why| fault!("{}", why.in_file(&data)))?;
    if length != (count * ELEMENT.bytes()) as u64 {
        let shape = limits::shape_text(&shape);
        return Err(fault!(
            "the .cfl file's {length} bytes are not the header's {shape} array"
        ));
    }
    let values = ELEMENT.read(&mut source, ByteOrder::Little, count, length)?;
    // BART pads every shape with ones.
    while shape.len() > 2 && shape.last() == Some(&1) {
        shape.pop();
    }
    shape.reverse();
    Ok(Matrix::Transposed(Array::from_values(
        shape, ELEMENT, values, true,
    )))
}

pub(crate) fn write(mut array: Array, path: &Path) -> Result<()> {
    let sizes: Vec<_> = array.shape.iter().map(usize::to_string).collect();
    array.convert(true, true);
    let values = array.transposed().values;
    let (header, data) = pair(path);
    // Neither file is replaced until both are complete.
    let data = stage(&data, &mut |sink| {
        Ok(ELEMENT.write(&values, ByteOrder::Little, sink)?)
    })?;
    let header = stage(&header, &mut |sink| {
        Ok(writeln!(sink, "# Dimensions\n{}", sizes.join(" "))?)
    })?;
    data.commit()?;
    header.commit()
}

/// The header and the data, given either.
fn pair(path: &Path) -> (PathBuf, PathBuf) {
    let half = |extension| match path.extension() {
        Some(own) if own.eq_ignore_ascii_case(extension) => path.to_owned(),
        _ => path.with_extension(extension),
    };
    (half("hdr"), half("cfl"))
}
