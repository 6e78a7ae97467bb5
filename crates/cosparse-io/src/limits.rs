//! Size limits, which are checked against a header before anything is allocated.

use crate::error::{Fault, Result, require};
use crate::words::shape_text;

/// The most entries in one array.
pub(crate) const MAX_ENTRIES: usize = 1 << 31;
/// The most axes of one array.
const MAX_AXES: usize = 32;
/// The most rows or columns of a sparse matrix, and the most entries if it is to be made dense.
pub(crate) const MAX_SPARSE_SIDE: usize = 1 << 26;
/// The largest text file.
pub(crate) const MAX_TEXT_BYTES: u64 = 1 << 32;
/// The largest image file.
pub(crate) const MAX_PICTURE_BYTES: u64 = 1 << 34;
/// More than deflate, LZW, PackBits or JPEG can expand one byte to.
pub(crate) const MAX_EXPANSION: u64 = 4096;

/// The number of entries in a shape that is within the limits.
pub(crate) fn entries(shape: &[usize]) -> Result<usize> {
    require!(
        shape.len() <= MAX_AXES,
        "the array has more than {MAX_AXES} axes"
    );
    // An empty axis must not excuse the others, whose strides could overflow.
    let bound = (shape.iter()).fold(1, |count: usize, &side| count.saturating_mul(side.max(1)));
    require!(
        bound <= MAX_ENTRIES,
        "a {} array is past the limit of {MAX_ENTRIES} entries",
        shape_text(shape)
    );
    Ok(shape.iter().product())
}

/// The most bytes that can come out of compressed data.
pub(crate) fn expanded(compressed_bytes: u64) -> u64 {
    compressed_bytes.saturating_mul(MAX_EXPANSION)
}

/// Refuses a header that claims more bytes than the file can deliver.
pub(crate) fn check_claim(claimed: usize, available: u64) -> Result<()> {
    if claimed as u64 > available {
        Err(Fault::truncated())
    } else {
        Ok(())
    }
}
