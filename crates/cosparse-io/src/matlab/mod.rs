//! MATLAB's .mat files, versions 4 to 7.3, after MathWorks' "MAT-File Format"; and Octave's.
//!
//! The crates for this format cannot serve: they skip sparse matrices or refuse 32-bit integers,
//! inflate every variable without a limit, and panic or print on bad input.

mod level4;
mod level5;
mod level73;
mod octave;
mod parts;
mod sole;
mod write;

use std::io::{Read, Seek};

pub(crate) use sole::sole_array;

use crate::array::{Array, Element, Matrix, Values};
use crate::binary::ByteOrder;
use crate::codec::{Codec, Complex, Family, Numbers, Writer, any_shape};
use crate::conform::usual_or_bool;
use crate::error::{Fault, Result, fault};
use crate::source::{Input, open, parse_text};

pub(crate) const CODEC: Codec = Codec {
    name: "MATLAB",
    family: Family::Arrays,
    has_names: true,
    read,
    writer: Some(Writer {
        holds_shape: any_shape,
        numbers: Numbers::Chosen(usual_or_bool),
        complex: Complex::Kept,
        keeps: &[],
        needs: None,
        write: |array, output| {
            let transpose = array.transposed();
            output.stream(|sink| write::write(&transpose, sink))
        },
    }),
    successor: None,
};

/// The objects that may hold a file's data, and so count among its arrays. Their layout is not public.
const DATA_OBJECTS: [&str; 4] = ["table", "timetable", "timeseries", "gpuArray"];

fn read(input: &Input) -> Result<Matrix> {
    let ((mut source, length), variable) = (open(input.path)?, input.variable);
    let mut start = Vec::new();
    (&mut source)
        .take(level5::HEADER_BYTES)
        .read_to_end(&mut start)?;
    // Only version 4 has a zero among its first four bytes.
    if start.iter().take(4).any(|&byte| byte == 0) {
        source.rewind()?;
        return level4::read(source, length, variable);
    }
    match start.get(124..) {
        Some(b"\0\x01IM") => level5::read(source, ByteOrder::Little, length, variable),
        Some(b"\x01\0MI") => level5::read(source, ByteOrder::Big, length, variable),
        Some(b"\0\x02IM" | b"\x02\0MI") => level73::read(input),
        _ if start.starts_with(b"\x89HDF") => level73::read(input),
        _ => parse_text(input.path, |text| octave::read(text, variable)),
    }
}

fn unreadable_object() -> Fault {
    fault!("this variable is one of MATLAB's objects: resave it as an array")
}

/// Joins parts that are stored apart, perhaps in narrower types than their class.
fn join(shape: Vec<usize>, class: Element, real: Values, imaginary: Option<Values>) -> Array {
    let complex = imaginary.is_some();
    let mut values = match imaginary {
        Some(imaginary) => {
            let part = |i: usize| [&real, &imaginary][i % 2].get(i / 2);
            Values::floats(class.fits_single(), (0..2 * real.len()).map(part))
        }
        None => real,
    };
    if !class.is_integer() {
        values.make_floats(class.fits_single());
    }
    Array::from_values(shape, class, values, complex)
}
