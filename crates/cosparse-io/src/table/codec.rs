//! What a table of text can hold.

use super::read;
use super::write::write;
use crate::array::Matrix;
use crate::codec::{Codec, Complex, Family, Numbers, Writer, one_or_two_axes};
use crate::conform::as_text;
use crate::source::parse_text;

pub(crate) const fn codec<const SEPARATOR: u8>() -> Codec {
    Codec {
        name: "table",
        family: Family::Table(SEPARATOR),
        has_names: true,
        read: |input| {
            parse_text(input.path, |text| read(text, input.variable, input.holes))
                .map(Matrix::Dense)
        },
        writer: Some(Writer {
            holds_shape: one_or_two_axes,
            numbers: Numbers::Chosen(as_text),
            complex: Complex::Refused,
            keeps: &[],
            needs: None,
            write: |array, output| output.stream(|sink| write(&array, SEPARATOR, sink)),
        }),
        successor: None,
    }
}
