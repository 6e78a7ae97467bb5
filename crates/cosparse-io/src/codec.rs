//! What a format declares: how it is read, how it is written, and what it can hold.

use std::io::Write;
use std::path::Path;

use flate2::Compression;
use flate2::write::GzEncoder;

use crate::array::{Array, Element, Fact, Matrix, Metadata};
use crate::error::Result;
use crate::source::{Input, is_gzipped};
use crate::whole::write_whole;

pub(crate) struct Codec {
    pub name: &'static str,
    pub family: Family,
    /// Whether a file may hold several arrays, which `file:name` picks from.
    pub has_names: bool,
    pub read: fn(&Input) -> Result<Matrix>,
    /// `None` if the format is only read.
    pub writer: Option<Writer>,
    /// The extension that a result takes by default, if this format would not hold it exactly.
    pub successor: Option<&'static str>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Family {
    Arrays,
    /// Text, and what separates the cells when it is written.
    Table(u8),
    /// Images or audio.
    Media,
}

/// The refusals, and the notes on what a write loses, follow from this.
pub(crate) struct Writer {
    pub holds_shape: fn(&[usize], &Metadata) -> bool,
    pub numbers: Numbers,
    pub complex: Complex,
    pub keeps: &'static [Fact],
    /// What the format cannot do without.
    pub needs: Option<Fact>,
    /// Is given an array of a shape and a number type that the format holds.
    pub write: fn(Array, &mut Output) -> Result<()>,
}

/// The number types that a format holds.
pub(crate) enum Numbers {
    /// The narrower first, and the widest float last.
    Listed(&'static [Element]),
    /// Picks the type, and may scale the values to it, with a note.
    Chosen(fn(&mut Array, &mut Vec<String>) -> Element),
    /// Likewise, in a format that has no floats.
    Levels(fn(&mut Array, &mut Vec<String>) -> Element),
}

/// What becomes of complex numbers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Complex {
    Kept,
    Magnitude,
    Refused,
}

/// A file to be written, and the notes on it.
pub(crate) struct Output<'a> {
    pub path: &'a Path,
    pub notes: Vec<String>,
}

impl Output<'_> {
    pub fn lose(&mut self, facts: &[Fact]) {
        if !facts.is_empty() {
            (self.notes).push(format!("does not keep the input's {}", facts.join(", ")));
        }
    }

    /// Writes the file whole or not at all, compressed if its name ends in `.gz`.
    pub fn stream(&self, mut write: impl FnMut(&mut dyn Write) -> Result<()>) -> Result<()> {
        write_whole(self.path, &mut |sink| {
            if !is_gzipped(self.path) {
                return write(sink);
            }
            let mut packer = GzEncoder::new(sink, Compression::fast());
            write(&mut packer)?;
            Ok(packer.try_finish()?)
        })
    }
}

pub(crate) fn any_shape(_: &[usize], _: &Metadata) -> bool {
    true
}

pub(crate) fn one_or_two_axes(shape: &[usize], _: &Metadata) -> bool {
    matches!(shape.len(), 1 | 2)
}
