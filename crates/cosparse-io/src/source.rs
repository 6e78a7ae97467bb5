//! Opening a file to read it.

use std::fs::File;
use std::io::{BufReader, Read};
use std::path::Path;

use crate::error::{Result, require};
use crate::{limits, memory};

pub(crate) type Source = BufReader<File>;

/// A file and its length.
pub(crate) fn open(path: &Path) -> Result<(Source, u64)> {
    let details = path.metadata()?;
    require!(details.is_file(), "this is not a regular file");
    Ok((BufReader::new(File::open(path)?), details.len()))
}

/// A whole file, unless it is longer than `limit` bytes.
pub(crate) fn bytes(path: &Path, limit: u64) -> Result<Vec<u8>> {
    let (mut source, length) = open(path)?;
    require!(
        length <= limit,
        "the file is past the limit of {limit} bytes"
    );
    let mut bytes = memory::reserve(length as usize)?;
    source.read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Parses UTF-8, or what a byte-order mark says. Other bytes become U+FFFD, which is in no number.
pub(crate) fn parse_text<T>(path: &Path, parse: impl FnOnce(&str) -> Result<T>) -> Result<T> {
    let bytes = bytes(path, limits::MAX_TEXT_BYTES)?;
    parse(&encoding_rs::UTF_8.decode(&bytes).0)
}
