//! Opening a file to read it.

use std::fs::File;
use std::io::{BufReader, Read};
use std::path::Path;

use flate2::bufread::MultiGzDecoder;

use crate::error::{Result, require};
use crate::table::Holes;
use crate::{limits, memory};

pub(crate) type Source = BufReader<File>;

/// What a codec is asked to read.
pub(crate) struct Input<'a> {
    pub path: &'a Path,
    /// The array or the column that is wanted.
    pub variable: Option<&'a str>,
    pub holes: Holes,
}

/// A file and its length.
pub(crate) fn open(path: &Path) -> Result<(Source, u64)> {
    let details = path.metadata()?;
    require!(details.is_file(), "this is not a regular file");
    Ok((BufReader::new(File::open(path)?), details.len()))
}

pub(crate) fn is_gzipped(path: &Path) -> bool {
    (path.extension()).is_some_and(|extension| extension.eq_ignore_ascii_case("gz"))
}

/// A file's bytes, inflated if its name ends in `.gz`, and the most that there can be.
pub(crate) fn stream(path: &Path) -> Result<(Box<dyn Read>, u64)> {
    let (source, length) = open(path)?;
    Ok(match is_gzipped(path) {
        true => (
            Box::new(MultiGzDecoder::new(source)),
            limits::expanded(length),
        ),
        false => (Box::new(source), length),
    })
}

/// A whole file, unless it is longer than `limit` bytes.
pub(crate) fn bytes(path: &Path, limit: u64) -> Result<Vec<u8>> {
    let check = |length: u64| {
        require!(
            length <= limit,
            "the file is past the limit of {limit} bytes"
        );
        Ok(length as usize)
    };
    let mut bytes = memory::reserve(check(open(path)?.1)?)?;
    let mut source = stream(path)?.0.take(limit.saturating_add(1));
    check(source.read_to_end(&mut bytes)? as u64)?;
    Ok(bytes)
}

/// Parses UTF-8, or what a byte-order mark says. Other bytes become U+FFFD, which is in no number.
pub(crate) fn parse_text<T>(path: &Path, parse: impl FnOnce(&str) -> Result<T>) -> Result<T> {
    let bytes = bytes(path, limits::MAX_TEXT_BYTES)?;
    parse(&encoding_rs::UTF_8.decode(&bytes).0)
}
