//! NumPy's .npy.

use std::io::{Read, Write};

use npyz::{DType, Endianness, NpyHeader, Order, TypeChar, WriteOptions, WriterBuilder};

use crate::array::{Array, Element, Matrix};
use crate::binary::{ByteOrder, Encoding};
use crate::codec::{Codec, Complex, Family, Numbers, Writer, any_shape};
use crate::conform::usual_or_bool;
use crate::error::{Fault, Result, fault, require};
use crate::limits;
use crate::source::open;
use crate::words::excerpt;

pub(crate) const CODEC: Codec = Codec {
    name: "NumPy",
    family: Family::Arrays,
    has_names: false,
    read: |input| open(input.path).and_then(|(mut source, length)| read(&mut source, length)),
    writer: Some(Writer {
        holds_shape: any_shape,
        numbers: Numbers::Chosen(element),
        complex: Complex::Kept,
        keeps: &[],
        needs: None,
        write: |array, output| output.stream(|sink| write(&array, sink)),
    }),
    successor: None,
};

/// NumPy refuses longer headers too.
const MAX_HEADER_BYTES: usize = 10_000;

/// Reads an array from a source that can deliver at most `available` bytes.
pub(crate) fn read(source: &mut dyn Read, available: u64) -> Result<Matrix> {
    let header = read_header(source)?;
    let (element, order, complex) = number_type(&header.dtype()).ok_or_else(|| {
        fault!(
            "the array's type, {}, is not a number type",
            excerpt(&header.dtype().descr())
        )
    })?;
    let mut shape: Vec<_> = header
        .shape()
        .iter()
        .map(|&side| usize::try_from(side).unwrap_or(usize::MAX))
        .collect();
    let count = limits::entries(&shape)? * (1 + usize::from(complex));
    let values = Encoding(element, order).read(source, count, available)?;
    Ok(if header.order() == Order::Fortran {
        shape.reverse();
        Matrix::Transposed(Array::from_values(shape, element, values, complex))
    } else {
        Matrix::Dense(Array::from_values(shape, element, values, complex))
    })
}

pub(crate) fn read_header(source: &mut dyn Read) -> Result<NpyHeader> {
    // The parser allocates whatever length the file states, so look at that first.
    let mut header = vec![0; 12];
    source.read_exact(&mut header)?;
    require!(header.starts_with(b"\x93NUMPY"), "not a NumPy .npy file");
    let start = if header[6] == 1 { 10 } else { 12 };
    let length = (header[8..start].iter().rev()).fold(0, |high, &low| high << 8 | usize::from(low));
    require!(
        length <= MAX_HEADER_BYTES,
        "the header is past the limit of {MAX_HEADER_BYTES} bytes"
    );
    header.resize(header.len().max(start + length), 0);
    source.read_exact(&mut header[12..])?;

    // The parser's time doubles with each level of brackets, and a plain array has only two.
    let text = &mut header[start..];
    require!(
        text.iter().filter(|byte| b"{[(".contains(byte)).count() <= 2,
        "the array's type is a record, not a number type"
    );
    // Python 2 may write a side as 3L, which NumPy still reads.
    for at in 1..text.len() {
        if text[at] == b'L' && text[at - 1].is_ascii_digit() {
            text[at] = b' ';
        }
    }
    NpyHeader::from_reader(&header[..])
        .map_err(|_| Fault::corrupt(".npy", "its header is not valid"))
}

/// The element, its byte order, and whether an entry has two of them.
fn number_type(dtype: &DType) -> Option<(Element, ByteOrder, bool)> {
    let DType::Plain(plain) = dtype else {
        return None;
    };
    let bytes = plain.num_bytes()?;
    let element = match plain.type_char() {
        TypeChar::Bool => Element::Bool,
        TypeChar::Uint => Element::Unsigned(bytes),
        TypeChar::Int => Element::Signed(bytes),
        TypeChar::Float => Element::Float(bytes),
        TypeChar::Complex => Element::Float(bytes / 2),
        _ => return None,
    };
    let order = ByteOrder::big_if(plain.endianness() == Endianness::Big);
    Some((element, order, plain.type_char() == TypeChar::Complex))
}

pub(crate) fn element(array: &mut Array, notes: &mut Vec<String>) -> Element {
    match array.metadata.element {
        half @ Element::Float(2) => half,
        _ => usual_or_bool(array, notes),
    }
}

pub(crate) fn write(array: &Array, sink: &mut dyn Write) -> Result<()> {
    let element = array.metadata.element;
    let letter = match element {
        Element::Bool => 'b',
        Element::Unsigned(_) => 'u',
        Element::Signed(_) => 'i',
        Element::Float(_) if array.complex => 'c',
        Element::Float(_) => 'f',
    };
    let dtype = DType::parse(&format!("'<{letter}{}'", element.bytes() * array.parts()))?;
    let shape: Vec<_> = array.shape.iter().map(|&side| side as u64).collect();
    let header = WriteOptions::new_header_only().dtype(dtype).shape(&shape);
    let sink = header.writer(sink).write_header_only()?;
    Ok(Encoding(element, ByteOrder::Little).write(&array.values, sink)?)
}
