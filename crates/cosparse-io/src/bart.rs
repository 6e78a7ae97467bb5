//! BART's pair of files: sizes as text in .hdr, and column-major complex floats in .cfl.

use std::io::Write;
use std::path::Path;

use crate::array::{Array, Element, Matrix};
use crate::binary::{ByteOrder, Encoding};
use crate::codec::{Codec, Complex, Family, Numbers, Writer};
use crate::error::{Fault, Result, fault, require};
use crate::format::with_extension;
use crate::source::{open, parse_text};
use crate::whole::stage;
use crate::words::shape_text;
use crate::{limits, text};

pub(crate) const CODEC: Codec = Codec {
    name: "BART",
    family: Family::Arrays,
    has_names: false,
    read: |input| read(input.path),
    writer: Some(Writer {
        holds_shape: |shape, _| shape.len() <= MAX_AXES,
        numbers: Numbers::Listed(&[ENCODING.0]),
        complex: Complex::Kept,
        keeps: &[],
        needs: None,
        write: |array, output| write(array, output.path),
    }),
    successor: None,
};

const MAX_AXES: usize = 16;
pub(crate) const COIL_AXIS: usize = 3;
pub(crate) const SLICE_AXIS: usize = 13;
const ENCODING: Encoding = Encoding(Element::Float(4), ByteOrder::Little);

fn read(path: &Path) -> Result<Matrix> {
    let [header, data] = ["hdr", "cfl"].map(|half| with_extension(path, half));
    let blame = |half: &Path, why: Fault| match half == path {
        true => why,
        false => fault!("{}", why.in_file(half)),
    };
    let mut shape = parse_text(&header, sizes).map_err(|why| blame(&header, why))?;
    let count = 2 * limits::entries(&shape)?;
    let (mut source, length) = open(&data).map_err(|why| blame(&data, why))?;
    require!(
        length == (count * ENCODING.0.bytes()) as u64,
        "the .cfl file's {length} bytes are not the header's {} array",
        shape_text(&shape)
    );
    let values = ENCODING.read(&mut source, count, length)?;
    // BART pads every shape with ones.
    while shape.len() > 2 && shape.last() == Some(&1) {
        shape.pop();
    }
    shape.reverse();
    Ok(Matrix::Transposed(Array::from_values(
        shape, ENCODING.0, values, true,
    )))
}

fn sizes(header: &str) -> Result<Vec<usize>> {
    let mut lines = text::lines(header, 0..header.len()).map(|(_, line)| line);
    let line = lines.find(|&line| line == "# Dimensions").and(lines.next());
    let sizes = line.and_then(|line| {
        line.split_whitespace()
            .map(|side| side.parse().ok())
            .collect()
    });
    sizes.ok_or_else(|| fault!("the header has no sizes under \"# Dimensions\""))
}

/// BART knows an axis by its place, so a result keeps the places that its axes had in the input, even
/// where the coils have been combined.
fn in_axes(shape: &[usize], input: &[usize]) -> Option<Vec<usize>> {
    let sides = |shape: &[usize]| Vec::from_iter(shape.iter().copied().filter(|&side| side > 1));
    let mut combined = input.to_vec();
    combined
        .iter_mut()
        .skip(COIL_AXIS)
        .take(1)
        .for_each(|coils| *coils = 1);
    let fits = |places: &Vec<usize>| {
        sides(places) == sides(shape) && (shape.len()..=MAX_AXES).contains(&places.len())
    };
    [input.to_vec(), combined].into_iter().find(fits)
}

fn write(mut array: Array, path: &Path) -> Result<()> {
    let shape = in_axes(&array.shape, &array.metadata.file_shape).unwrap_or(array.shape.clone());
    let mut sizes = Vec::from_iter(shape.iter().map(usize::to_string));
    sizes.resize(sizes.len().max(1), "1".into());
    array.convert(true, true);
    let values = array.transposed().values;
    // Neither file is replaced until both are complete.
    let data = stage(&with_extension(path, "cfl"), &mut |sink| {
        Ok(ENCODING.write(&values, sink)?)
    })?;
    let header = stage(&with_extension(path, "hdr"), &mut |sink| {
        Ok(writeln!(sink, "# Dimensions\n{}", sizes.join(" "))?)
    })?;
    data.commit()?;
    header.commit()
}
