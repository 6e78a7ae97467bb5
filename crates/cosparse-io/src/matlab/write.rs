//! Writing version 5, with one uncompressed variable.

use std::io::Write;

use super::parts::{COMPLEX_FLAG, LOGICAL_FLAG, MATRIX_TAG, TYPES};
use crate::array::Element::{self, Bool, Signed, Unsigned};
use crate::array::{Array, Values};
use crate::binary::{ByteOrder, Encoding};
use crate::error::{Result, require};
use crate::variable::WRITTEN_NAME;

/// Writes an array, given its transpose; a vector becomes a column.
pub(super) fn write(transpose: &Array, sink: &mut dyn Write) -> Result<()> {
    let (element, logical) = match transpose.metadata.element {
        Bool => (Unsigned(1), LOGICAL_FLAG),
        element => (element, 0),
    };
    let complex = if transpose.complex { COMPLEX_FLAG } else { 0 };
    let flags = Values::Double(vec![(codes(element).1 | logical | complex).into(), 0.0]);
    let mut shape = Vec::from_iter(transpose.shape.iter().rev().map(|&side| side as f64));
    shape.resize(shape.len().max(2), 1.0);
    let (shape, name) = (shape.into(), Values::Bytes(WRITTEN_NAME.into()));
    let mut parts = vec![
        (Unsigned(4), &flags),
        (Signed(4), &shape),
        (Signed(1), &name),
    ];
    let values = &transpose.values;
    let half = |first: usize| values.select((first..values.len()).step_by(2));
    let halves = transpose.complex.then(|| [half(0), half(1)]);
    let numbers = halves
        .as_ref()
        .map_or(std::slice::from_ref(values), |both| both);
    parts.extend(numbers.iter().map(|numbers| (element, numbers)));

    let size = |(element, values): &(Element, &Values)| element.bytes() * values.len();
    let total: usize = parts
        .iter()
        .map(|part| 8 + size(part).next_multiple_of(8))
        .sum();
    require!(
        total < 1 << 31,
        "a .mat file holds at most 2 GiB in one variable: write .npy"
    );
    let head = |tag: u32, bytes: usize| [tag, bytes as u32].map(u32::to_le_bytes).concat();
    let title = "MATLAB 5.0 MAT-file, written by cosparse";
    write!(sink, "{title:116}\0\0\0\0\0\0\0\0\0\x01IM")?;
    sink.write_all(&head(MATRIX_TAG, total))?;
    for part @ &(element, values) in &parts {
        sink.write_all(&head(codes(element).0, size(part)))?;
        Encoding(element, ByteOrder::Little).write(values, sink)?;
        sink.write_all(&[0; 8][..size(part).next_multiple_of(8) - size(part)])?;
    }
    Ok(())
}

/// A type's tag and class.
fn codes(element: Element) -> (u32, u32) {
    let entry = TYPES.iter().find(|entry| entry.0 == element);
    entry.map_or((0, 0), |&(_, tag, class)| (tag, class))
}
