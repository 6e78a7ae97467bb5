//! Versions 5 to 7: a header, then one tagged element for each variable, perhaps compressed.

use std::io::{self, Read, Seek, SeekFrom, Write};

use flate2::bufread::ZlibDecoder;

use super::join;
use crate::array::{Array, Values};
use crate::element::ByteOrder;
use crate::element::Element::{self, Float, Signed, Unsigned};
use crate::error::{Fault, Result, fault, require};
use crate::limits;
use crate::read::{Matrix, Source, choose_variable};
use crate::sparse::{Triplets, expand_pointers, indices};
use crate::write::VARIABLE;

pub(super) const HEADER_BYTES: u64 = 128;
const MATRIX_TAG: u32 = 14;
const COMPRESSED_TAG: u32 = 15;
const SPARSE_CLASS: u32 = 5;
const COMPLEX_FLAG: u32 = 0x800;
const LOGICAL_FLAG: u32 = 0x200;

/// Each number type, with its code as a tag and as a variable's class.
const TYPES: [(Element, u32, u32); 10] = [
    (Float(8), 9, 6),
    (Float(4), 7, 7),
    (Signed(1), 1, 8),
    (Unsigned(1), 2, 9),
    (Signed(2), 3, 10),
    (Unsigned(2), 4, 11),
    (Signed(4), 5, 12),
    (Unsigned(4), 6, 13),
    (Signed(8), 12, 14),
    (Unsigned(8), 13, 15),
];

/// The parts of one variable, read in turn.
struct Parts<'a> {
    source: Box<dyn Read + 'a>,
    order: ByteOrder,
    available: u64,
}

/// The parts of a numeric variable that come before its numbers.
struct Heading {
    class: Element,
    flags: u32,
    shape: Vec<usize>,
    name: String,
}

pub(super) fn read(
    mut source: Source,
    header: &[u8],
    length: u64,
    wanted: Option<&str>,
) -> Result<Matrix> {
    let order = match header.get(126..) {
        Some(b"IM") => ByteOrder::Little,
        Some(b"MI") => ByteOrder::Big,
        _ => {
            return Err(fault!(
                "not a MATLAB file: resave it with save('name.mat', '-v7')"
            ));
        }
    };
    let (mut names, mut offsets, mut offset) = (vec![], vec![], HEADER_BYTES);
    while offset < length {
        let (mut parts, end) = Parts::at(&mut source, offset, length, order)?;
        // The nameless variable holds MATLAB's own data about objects.
        if let Some(heading) = parts.heading()?.filter(|heading| !heading.name.is_empty()) {
            names.push(heading.name);
            offsets.push(offset);
        }
        offset = end;
    }
    let offset = offsets[choose_variable(&names, wanted)?];
    let (mut parts, _) = Parts::at(&mut source, offset, length, order)?;
    let heading = parts.heading()?.ok_or_else(Fault::truncated)?;
    let matrix = parts.matrix(heading)?;
    // Reaching the end verifies a compressed variable's checksum.
    io::copy(&mut parts.source.take(8), &mut io::sink())?;
    Ok(matrix)
}

fn word(source: &mut dyn Read, order: ByteOrder) -> Result<u32> {
    Ok(Unsigned(4).read(source, order, 1, 4)?.get(0) as u32)
}

impl<'a> Parts<'a> {
    /// The variable at an offset, and the offset of the next.
    fn at(
        source: &'a mut Source,
        offset: u64,
        length: u64,
        order: ByteOrder,
    ) -> Result<(Self, u64)> {
        source.seek(SeekFrom::Start(offset))?;
        let (tag, bytes) = (word(source, order)?, u64::from(word(source, order)?));
        let end = offset + 8 + bytes;
        limits::check_claim(end as usize, length)?;
        let mut parts = Self {
            source: Box::new(io::empty()),
            order,
            available: bytes,
        };
        match tag {
            MATRIX_TAG => parts.source = Box::new(source.take(bytes)),
            COMPRESSED_TAG => {
                parts.source = Box::new(ZlibDecoder::new(source.take(bytes)));
                parts.available = limits::expanded(bytes);
                // The tag of the matrix inside.
                parts.source.read_exact(&mut [0; 8])?;
            }
            _ => return Err(fault!("the variable at byte {offset} is corrupt")),
        }
        Ok((parts, end))
    }

    /// The next part, unless it has more than `most` numbers.
    fn next(&mut self, most: usize) -> Result<Values> {
        let first = word(&mut self.source, self.order)?;
        // A part of up to four bytes shares one word between its tag and its length.
        let (tag, bytes, tag_bytes) = match first >> 16 {
            0 => (first, word(&mut self.source, self.order)? as usize, 8),
            bytes => (first & 0xffff, bytes as usize, 4),
        };
        let &(element, ..) = (TYPES.iter().find(|entry| entry.1 == tag))
            .filter(|entry| bytes % entry.0.bytes() == 0 && bytes / entry.0.bytes() <= most)
            .ok_or_else(|| fault!("a variable is corrupt"))?;
        let count = bytes / element.bytes();
        let values = element.read(&mut self.source, self.order, count, self.available)?;
        let padding = (tag_bytes + bytes).next_multiple_of(8) - tag_bytes - bytes;
        io::copy(
            &mut (&mut self.source).take(padding as u64),
            &mut io::sink(),
        )?;
        Ok(values)
    }

    /// `None` for cells, structures, text and objects.
    fn heading(&mut self) -> Result<Option<Heading>> {
        let flags = self.next(2)?.iter().next().unwrap_or_default() as u32;
        let class = match TYPES.iter().find(|entry| entry.2 == flags & 0xff) {
            Some(_) if flags & LOGICAL_FLAG != 0 => Element::Bool,
            Some(entry) => entry.0,
            None if flags & 0xff == SPARSE_CLASS => Float(8),
            None => return Ok(None),
        };
        let shape = indices(self.next(64)?.iter());
        let name = self
            .next(4096)?
            .iter()
            .map(|byte| char::from(byte as u8))
            .collect();
        Ok(Some(Heading {
            class,
            flags,
            shape,
            name,
        }))
    }

    fn matrix(
        &mut self,
        Heading {
            class,
            flags,
            mut shape,
            name,
        }: Heading,
    ) -> Result<Matrix> {
        let complex = flags & COMPLEX_FLAG != 0;
        if flags & 0xff != SPARSE_CLASS {
            let count = limits::entries(&shape)?;
            let real = self.next(count)?;
            let imaginary = complex.then(|| self.next(count)).transpose()?;
            let is_whole = imaginary
                .iter()
                .chain([&real])
                .all(|part| part.len() == count);
            require!(is_whole, "{name} has fewer numbers than its shape says");
            shape.reverse();
            return Ok(Matrix::Transposed(join(shape, class, real, imaginary)));
        }

        let shape: [usize; 2] = shape.try_into().map_err(|_| fault!("{name} is corrupt"))?;
        let mut rows = indices(self.next(usize::MAX)?.iter());
        let pointers = indices(self.next(usize::MAX)?.iter());
        // MATLAB may store room for more entries than there are.
        let count = pointers.last().map_or(0, |&count| rows.len().min(count));
        rows.truncate(count);
        let columns = expand_pointers(&pointers, count)?;
        let mut part = || {
            let stored = self.next(usize::MAX)?;
            require!(
                stored.len() >= count,
                "{name} has fewer numbers than entries"
            );
            Ok(stored.like(count, |i| stored.get(i)))
        };
        // MATLAB tags the bytes of a logical sparse matrix as doubles; they are all ones.
        let real = if flags & LOGICAL_FLAG != 0 {
            Values::Double(vec![1.0; count])
        } else {
            part()?
        };
        let values = join(vec![count], class, real, complex.then(part).transpose()?);
        Triplets::new(shape, rows, columns, values).map(Matrix::Sparse)
    }
}

/// Writes one uncompressed variable; a vector becomes a column.
pub(crate) fn write(array: Array, sink: &mut dyn Write) -> Result<()> {
    let (element, parts, count) = (array.metadata.element, array.parts(), array.size());
    let class = TYPES
        .iter()
        .find(|entry| entry.0 == element)
        .map_or(0, |entry| entry.2);
    let flags = class | if array.complex { COMPLEX_FLAG } else { 0 };
    let mut shape: Vec<_> = array.shape.iter().map(|&side| side as f64).collect();
    shape.resize(shape.len().max(2), 1.0);
    let mut pieces = vec![
        (Unsigned(4), Values::Double(vec![flags.into(), 0.0])),
        (Signed(4), Values::Double(shape)),
        (
            Signed(1),
            Values::Double(VARIABLE.bytes().map(f64::from).collect()),
        ),
    ];
    let values = array.transposed().values;
    pieces.extend((0..parts).map(|p| (element, values.like(count, |i| values.get(i * parts + p)))));

    let bytes = |(element, values): &(Element, Values)| element.bytes() * values.len();
    let total: usize = pieces
        .iter()
        .map(|piece| 8 + bytes(piece).next_multiple_of(8))
        .sum();
    require!(
        total < 1 << 31,
        "a .mat file holds at most 2 GiB in one variable: write .npy"
    );
    write!(
        sink,
        "{:116}\0\0\0\0\0\0\0\0\0\x01IM",
        "MATLAB 5.0 MAT-file, written by cosparse"
    )?;
    sink.write_all(
        [MATRIX_TAG, total as u32]
            .map(u32::to_le_bytes)
            .as_flattened(),
    )?;
    for piece @ (element, values) in &pieces {
        let tag = TYPES
            .iter()
            .find(|entry| entry.0 == *element)
            .map_or(0, |entry| entry.1);
        sink.write_all(
            [tag, bytes(piece) as u32]
                .map(u32::to_le_bytes)
                .as_flattened(),
        )?;
        element.write(values, ByteOrder::Little, sink)?;
        sink.write_all(&[0; 8][..bytes(piece).next_multiple_of(8) - bytes(piece)])?;
    }
    Ok(())
}
