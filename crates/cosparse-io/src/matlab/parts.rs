//! The tagged parts of one variable in versions 5 to 7.

use std::io::{self, Read};

use super::{DATA_OBJECTS, join};
use crate::array::Element::{self, Bool, Float, Signed, Unsigned};
use crate::array::{Matrix, Triplets, Values, expand_pointers, indices};
use crate::binary::{ByteOrder, Encoding};
use crate::error::{Fault, Result, fault, require};
use crate::limits;
use crate::words::excerpt;

pub(super) const MATRIX_TAG: u32 = 14;
const UTF8_TAG: u32 = 16;
const CELL_CLASS: u32 = 1;
const STRUCTURE_CLASS: u32 = 2;
const SPARSE_CLASS: u32 = 5;
const OBJECT_CLASS: u32 = 17;
pub(super) const COMPLEX_FLAG: u32 = 0x800;
pub(super) const LOGICAL_FLAG: u32 = 0x200;
/// The most bytes in all the names of a structure's fields.
const MAX_NAMES: usize = 1 << 20;

/// Each number type, with its code as a tag and as a variable's class.
pub(super) const TYPES: [(Element, u32, u32); 10] = [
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
pub(super) struct Parts<'a> {
    pub source: &'a mut dyn Read,
    pub order: ByteOrder,
    /// The most bytes that the source can deliver.
    pub available: u64,
}

/// The parts that come before a variable's contents.
pub(super) struct Heading {
    /// The type of its numbers, unless it is a structure, a cell array or an object.
    pub class: Option<Element>,
    flags: u32,
    pub shape: Vec<usize>,
    pub name: String,
}

impl Parts<'_> {
    pub fn word(&mut self) -> Result<u32> {
        let word = Encoding(Unsigned(4), self.order).read(self.source, 1, 4)?;
        Ok(word.get(0) as u32)
    }

    /// The next part, unless it has more than `most` numbers.
    fn next(&mut self, most: usize) -> Result<Values> {
        self.next_as(most, |element, _| element)
    }

    /// `actual` gives the part's type from the one that it is tagged with, and its bytes.
    fn next_as(
        &mut self,
        most: usize,
        actual: impl Fn(Element, usize) -> Element,
    ) -> Result<Values> {
        let first = self.word()?;
        // A part of up to four bytes shares one word between its tag and its length.
        let (tag, bytes, tag_bytes) = match first >> 16 {
            0 => (first, self.word()? as usize, 8),
            bytes => (first & 0xffff, bytes as usize, 4),
        };
        let numeric = TYPES.iter().find(|entry| entry.1 == tag);
        let element = (numeric.map(|entry| entry.0))
            .or((tag == UTF8_TAG).then_some(Unsigned(1)))
            .map(|element| actual(element, bytes))
            .filter(|element| bytes % element.bytes() == 0 && bytes / element.bytes() <= most)
            .ok_or_else(corrupt)?;
        let count = bytes / element.bytes();
        let values = Encoding(element, self.order).read(self.source, count, self.available)?;
        let padding = (tag_bytes + bytes).next_multiple_of(8) - tag_bytes - bytes;
        io::copy(&mut self.source.take(padding as u64), &mut io::sink())?;
        Ok(values)
    }

    fn text(&mut self, most: usize) -> Result<Vec<u8>> {
        Ok(self
            .next(most)?
            .iter()
            .map(|byte| byte as i16 as u8)
            .collect())
    }

    /// `None` for text, functions and most objects.
    pub fn heading(&mut self) -> Result<Option<Heading>> {
        let flags = self.next(2)?.iter().next().unwrap_or_default() as u32;
        let class = match (
            TYPES.iter().find(|entry| entry.2 == flags & 0xff),
            flags & 0xff,
        ) {
            (Some(_), _) | (_, SPARSE_CLASS) if flags & LOGICAL_FLAG != 0 => Some(Bool),
            (Some(entry), _) => Some(entry.0),
            (None, SPARSE_CLASS) => Some(Float(8)),
            (None, CELL_CLASS | STRUCTURE_CLASS) => None,
            (None, OBJECT_CLASS) => return self.object_heading(flags),
            (None, _) => return Ok(None),
        };
        let shape = Vec::from_iter(
            indices(self.next(64)?.iter())
                .iter()
                .map(|&side| side as usize),
        );
        let name = self.name()?;
        Ok(Some(Heading {
            class,
            flags,
            shape,
            name,
        }))
    }

    /// An object has no shape here, but three names: its own, its type system's and its class's.
    fn object_heading(&mut self, flags: u32) -> Result<Option<Heading>> {
        let (name, _, class) = (self.name()?, self.name()?, self.name()?);
        Ok(DATA_OBJECTS.contains(&&*class).then_some(Heading {
            class: None,
            flags,
            shape: vec![],
            name,
        }))
    }

    fn name(&mut self) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.text(4096)?).into_owned())
    }

    /// The names of a structure's fields, whose variables follow in this order.
    pub fn field_names(&mut self) -> Result<Vec<String>> {
        let length = self.next(1)?.iter().next().ok_or_else(corrupt)? as usize;
        let name = |padded: &[u8]| {
            let name = padded.split(|&byte| byte == 0).next().unwrap_or_default();
            String::from_utf8_lossy(name).into_owned()
        };
        Ok(self
            .text(MAX_NAMES)?
            .chunks(length.max(1))
            .map(name)
            .collect())
    }

    pub fn matrix(&mut self, class: Element, heading: &Heading) -> Result<Matrix> {
        if heading.flags & 0xff == SPARSE_CLASS {
            return self.sparse(class, heading).map(Matrix::Sparse);
        }
        let count = limits::entries(&heading.shape)?;
        let mut part = || {
            let stored = self.next(count)?;
            require!(stored.len() == count, "{}", heading.too_few());
            Ok(stored)
        };
        let (real, imaginary) = (part()?, heading.is_complex().then(part).transpose()?);
        let shape = heading.shape.iter().rev().copied().collect();
        Ok(Matrix::Transposed(join(shape, class, real, imaginary)))
    }

    fn sparse(&mut self, class: Element, heading: &Heading) -> Result<Triplets> {
        let shape: [usize; 2] = heading.shape[..].try_into().map_err(|_| corrupt())?;
        Triplets::check_shape(shape)?;
        let mut rows = indices(self.next(limits::MAX_ENTRIES)?.iter());
        let pointers = indices(self.next(shape[1] + 1)?.iter());
        require!(pointers.len() > shape[1], "{}", heading.too_few());
        // MATLAB may store room for more entries than there are.
        rows.truncate(pointers[shape[1]] as usize);
        let (count, columns) = (rows.len(), expand_pointers(&pointers, rows.len())?);
        let mut part = || {
            // MATLAB tags the bytes of a logical matrix as doubles.
            let stored = self.next_as(limits::MAX_ENTRIES, |tagged, bytes| match class {
                Bool if bytes != count * tagged.bytes() => Bool,
                _ => tagged,
            })?;
            require!(stored.len() >= count, "{}", heading.too_few());
            Ok(match stored.len() == count {
                true => stored,
                false => stored.select(0..count),
            })
        };
        let real = part()?;
        let imaginary = heading.is_complex().then(part).transpose()?;
        Triplets::new(
            shape,
            rows,
            columns,
            join(vec![count], class, real, imaginary),
        )
    }
}

impl Heading {
    pub fn is_cell(&self) -> bool {
        self.flags & 0xff == CELL_CLASS
    }

    pub fn is_object(&self) -> bool {
        self.flags & 0xff == OBJECT_CLASS
    }

    fn is_complex(&self) -> bool {
        self.flags & COMPLEX_FLAG != 0
    }

    fn too_few(&self) -> String {
        format!("{} has fewer numbers than it says", excerpt(&self.name))
    }
}

pub(super) fn corrupt() -> Fault {
    fault!("a variable is corrupt")
}
