//! Whether a file is one plain array, as those that we write are.

use std::io::Read;

use flate2::read::ZlibDecoder;

use super::level5::HEADER_BYTES;
use super::parts::{MATRIX_TAG, Parts};
use crate::binary::ByteOrder;
use crate::error::Result;
use crate::source::Source;

/// The name of the only variable, if the file is of version 5 to 7 and that is a numeric array.
pub(crate) fn sole_array(mut source: Source, length: u64) -> Result<Option<String>> {
    let mut header = [0; HEADER_BYTES as usize];
    source.read_exact(&mut header)?;
    let order = match &header[124..] {
        b"\0\x01IM" => ByteOrder::Little,
        b"\x01\0MI" => ByteOrder::Big,
        _ => return Ok(None),
    };
    let mut head = Parts {
        source: &mut source,
        order,
        available: length,
    };
    let (tag, bytes) = (head.word()?, u64::from(head.word()?));
    if length > HEADER_BYTES + 8 + bytes.next_multiple_of(8) {
        return Ok(None);
    }
    let mut source: Box<dyn Read> = Box::new(source);
    if tag != MATRIX_TAG {
        source = Box::new(ZlibDecoder::new(source));
        // The tag of the matrix inside.
        source.read_exact(&mut [0; 8])?;
    }
    let heading = Parts {
        source: &mut source,
        order,
        available: u64::MAX,
    }
    .heading()?;
    Ok(heading.and_then(|heading| heading.class.map(|_| heading.name)))
}
