//! NumPy's .npy.

use std::io::{Read, Write};

use npyz::{DType, Endianness, NpyHeader, Order, TypeChar, WriteOptions, WriterBuilder};

use crate::array::Array;
use crate::element::{ByteOrder, Element};
use crate::error::{Fault, Result, fault, require};
use crate::limits;
use crate::read::Matrix;

/// NumPy refuses longer headers too.
const MAX_HEADER_BYTES: u32 = 10_000;

/// Reads an array from a source that can deliver at most `available` bytes.
pub(crate) fn read(source: &mut dyn Read, available: u64) -> Result<Matrix> {
    let header = read_header(source)?;
    let (element, order, complex) = number_type(&header.dtype()).ok_or_else(|| {
        fault!(
            "the array's type, {}, is not a number type",
            header.dtype().descr()
        )
    })?;
    let mut shape: Vec<_> = header
        .shape()
        .iter()
        .map(|&side| usize::try_from(side).unwrap_or(usize::MAX))
        .collect();
    let count = limits::entries(&shape)? * (1 + usize::from(complex));
    let values = element.read(source, order, count, available)?;
    Ok(if header.order() == Order::Fortran {
        shape.reverse();
        Matrix::Transposed(Array::from_values(shape, element, values, complex))
    } else {
        Matrix::Dense(Array::from_values(shape, element, values, complex))
    })
}

pub(crate) fn read_header(source: &mut dyn Read) -> Result<NpyHeader> {
    // The parser allocates whatever length the file states, so look at that first.
    let mut start = [0; 12];
    source.read_exact(&mut start)?;
    require!(start.starts_with(b"\x93NUMPY"), "not a NumPy .npy file");
    let high = if start[6] == 1 {
        [0, 0]
    } else {
        [start[10], start[11]]
    };
    let length = u32::from_le_bytes([start[8], start[9], high[0], high[1]]);
    require!(
        length <= MAX_HEADER_BYTES,
        "the header is past the limit of {MAX_HEADER_BYTES} bytes"
    );
    NpyHeader::from_reader(start.chain(source)).map_err(|error| Fault::corrupt(".npy", error))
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
    let is_big = plain.endianness() == Endianness::Big;
    let order = if is_big {
        ByteOrder::Big
    } else {
        ByteOrder::Little
    };
    Some((element, order, plain.type_char() == TypeChar::Complex))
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
    Ok(element.write(&array.values, ByteOrder::Little, sink)?)
}
