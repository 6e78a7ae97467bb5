//! SEG-Y, after the SEG's revision 2.0: traces of one length, each behind a header of its own.
//!
//! An output takes over all of the input's headers byte for byte, but for the number type.

use std::io::Read;

use crate::array::Element::{self, Float, Signed, Unsigned};
use crate::array::{Array, Axis, Fact, Matrix, Medium, Role, TIME_STEP};
use crate::binary::{ByteOrder, Encoding};
use crate::codec::{Codec, Complex, Family, Numbers, Output, Writer};
use crate::conform::nearest;
use crate::error::{Result, fault, require};
use crate::source::{Input, open};
use crate::{limits, memory};

const NAME: &str = "SEG-Y";
/// Those of the file have the key 0, and those of all traces the key 1.
const HEADERS: Fact = "SEG-Y headers";

pub(crate) const CODEC: Codec = Codec {
    name: NAME,
    family: Family::Media,
    has_names: false,
    read,
    writer: Some(Writer {
        holds_shape: |shape, _| {
            matches!(shape, [0..=0xffff] | [_, 0..=0xffff] | [_, _, 0..=0xffff])
        },
        // Few programs read the other types.
        numbers: Numbers::Chosen(|array, _| match array.metadata.origin {
            NAME => nearest(&TYPES.map(|kind| kind.1), array),
            _ => nearest(&[Signed(2), Signed(4), Float(4)], array),
        }),
        complex: Complex::Refused,
        keeps: &[TIME_STEP, HEADERS],
        needs: None,
        write,
    }),
    successor: None,
};

const TEXT_BYTES: usize = 3200;
const FILE_HEADER_BYTES: usize = 3600;
const TRACE_HEADER_BYTES: usize = 240;
const MICROSECOND: f64 = 1e-6;
/// In microseconds, for an array that has none.
const USUAL_INTERVAL: f64 = 4000.0;

/// The code of IBM's floats.
const IBM: f64 = 1.0;
const TYPES: [(f64, Element); 12] = [
    (16.0, Unsigned(1)),
    (8.0, Signed(1)),
    (11.0, Unsigned(2)),
    (3.0, Signed(2)),
    (7.0, Signed(3)),
    (10.0, Unsigned(4)),
    (2.0, Signed(4)),
    (12.0, Unsigned(8)),
    (9.0, Signed(8)),
    (5.0, Float(4)),
    (IBM, Float(4)),
    (6.0, Float(8)),
];

/// A number's offset in its header, and its type.
#[derive(Clone, Copy)]
struct Field(usize, Element);

// In the file's header.
const INTERVAL: Field = Field(3216, Unsigned(2));
const SAMPLES: Field = Field(3220, Unsigned(2));
const FORMAT: Field = Field(3224, Unsigned(2));
const REVISION: Field = Field(3500, Unsigned(1));
const IS_FIXED: Field = Field(3502, Unsigned(2));
const MORE_TEXTS: Field = Field(3504, Signed(2));
// In a trace's header.
const TRACE_NUMBER: Field = Field(0, Signed(4));
const TRACE_KIND: Field = Field(28, Signed(2));
const TRACE_SAMPLES: Field = Field(114, Unsigned(2));
const TRACE_INTERVAL: Field = Field(116, Unsigned(2));
const INLINE: Field = Field(188, Signed(4));
const CROSSLINE: Field = Field(192, Signed(4));

impl Field {
    fn get(self, header: &[u8], order: ByteOrder) -> f64 {
        Encoding(self.1, order).get(header, self.0)
    }

    fn set(self, header: &mut [u8], order: ByteOrder, value: f64) {
        Encoding(self.1, order).put(header, self.0, value);
    }
}

/// The code of a format is small in the file's own byte order.
fn byte_order(header: &[u8]) -> ByteOrder {
    ByteOrder::big_if(header[FORMAT.0] == 0)
}

fn read(input: &Input) -> Result<Matrix> {
    let (mut source, length) = open(input.path)?;
    let mut header = vec![0; FILE_HEADER_BYTES];
    source.read_exact(&mut header)?;
    let order = byte_order(&header);
    let code = FORMAT.get(&header, order);
    let &(_, element) = (TYPES.iter().find(|kind| kind.0 == code)).ok_or_else(|| {
        fault!("not a SEG-Y file, or its sample format ({code}) is not supported")
    })?;
    let start = FILE_HEADER_BYTES + MORE_TEXTS.get(&header, order) as usize * TEXT_BYTES;
    limits::check_claim(start + TRACE_HEADER_BYTES, length)?;
    header.resize(start + TRACE_HEADER_BYTES, 0);
    source.read_exact(&mut header[FILE_HEADER_BYTES..])?;
    source.seek_relative(-(TRACE_HEADER_BYTES as i64))?;
    let first = header.split_off(start);
    // Some writers fill in only the traces' headers.
    let [samples, interval] =
        [(SAMPLES, TRACE_SAMPLES), (INTERVAL, TRACE_INTERVAL)].map(|(own, traces)| {
            match own.get(&header, order) {
                0.0 => traces.get(&first, order),
                value => value,
            }
        });
    let (samples, rest) = (samples as usize, length as usize - start);
    let (data_bytes, traces) = (
        samples * element.bytes(),
        rest / (TRACE_HEADER_BYTES + samples * element.bytes()),
    );
    require!(
        samples > 0 && traces * (TRACE_HEADER_BYTES + data_bytes) == rest,
        "the file is truncated, or its traces do not all have {samples} samples"
    );

    let count = limits::entries(&[traces, samples])?;
    let mut headers = memory::zeros(traces * TRACE_HEADER_BYTES)?;
    let values = Encoding(element, order).fill(count, |bytes| {
        for (header, data) in
            (headers.chunks_mut(TRACE_HEADER_BYTES)).zip(bytes.chunks_mut(data_bytes))
        {
            source.read_exact(header)?;
            source.read_exact(data)?;
        }
        if code == IBM {
            recode(bytes, order, from_ibm);
        }
        Ok(())
    })?;
    let mut shape = grid(&headers, order).map_or(vec![traces], Vec::from);
    let mut axes = vec![Axis::default(); shape.len()];
    shape.push(samples);
    axes.push(Axis::new(Role::Time, Some(interval * MICROSECOND)));
    let mut array = Array::from_values(shape, element, values, false);
    (array.metadata.medium, array.metadata.axes) = (Medium::Picture, axes);
    array.metadata.keep(HEADERS, 0, header);
    array.metadata.keep(HEADERS, 1, headers);
    Ok(Matrix::Dense(array))
}

/// The lines, and the traces in each, if their inline and crossline numbers fill a rectangle.
fn grid(headers: &[u8], order: ByteOrder) -> Option<[usize; 2]> {
    let numbers = |field: Field| {
        Vec::from_iter((headers.chunks(TRACE_HEADER_BYTES)).map(|header| field.get(header, order)))
    };
    let (inlines, crosslines) = (numbers(INLINE), numbers(CROSSLINE));
    [(&inlines, &crosslines), (&crosslines, &inlines)]
        .into_iter()
        .find_map(|(slow, fast)| {
            let width = slow.iter().position(|&line| line != slow[0])?;
            let is_full = width > 1
                && fast[0] != fast[1]
                && slow
                    .chunks(width)
                    .all(|line| line.iter().all(|&number| number == line[0]))
                && fast.chunks(width).all(|line| line == &fast[..width]);
            is_full.then_some([slow.len() / width, width])
        })
}

/// Changes each word of four bytes.
fn recode(bytes: &mut [u8], order: ByteOrder, change: impl Fn(u32) -> u32) {
    for word in bytes.as_chunks_mut().0 {
        *word = match order {
            ByteOrder::Big => change(u32::from_be_bytes(*word)).to_be_bytes(),
            ByteOrder::Little => change(u32::from_le_bytes(*word)).to_le_bytes(),
        };
    }
}

const SIGN: u32 = 1 << 31;

/// IBM's float is a sign, a power of 16 plus 64, and a fraction of 24 bits.
fn from_ibm(bits: u32) -> u32 {
    let power = (bits >> 24 & 0x7f) as i32 - 64;
    let magnitude = f64::from(bits & 0xff_ffff) * 2f64.powi(4 * power - 24);
    bits & SIGN | (magnitude as f32).to_bits()
}

fn to_ibm(bits: u32) -> u32 {
    let magnitude = f64::from(f32::from_bits(bits & !SIGN));
    if magnitude == 0.0 {
        return bits;
    }
    let power = ((magnitude.to_bits() >> 52) as i32 - 1023).div_euclid(4) + 1;
    let fraction = (magnitude * 2f64.powi(24 - 4 * power)).round() as u32;
    bits & SIGN | ((power + 64) as u32) << 24 | fraction
}

fn write(array: Array, output: &mut Output) -> Result<()> {
    let (metadata, element) = (&array.metadata, array.metadata.element);
    let made;
    let (header, headers) = match metadata.record(HEADERS, 0).zip(metadata.record(HEADERS, 1)) {
        Some(kept) => kept,
        None => {
            made = new_headers(&array, output)?;
            (&made.0[..], &made.1[..])
        }
    };
    let (mut header, order) = (header.to_vec(), byte_order(header));
    let is_ibm = FORMAT.get(&header, order) == IBM
        && element == Float(4)
        && array.values.first_not_finite().is_none();
    if !is_ibm {
        let kind = TYPES.iter().find(|kind| kind.1 == element);
        FORMAT.set(
            &mut header,
            order,
            kind.expect("the codec lists these types").0,
        );
    }
    let (samples, mut data) = (array.shape[array.shape.len() - 1], vec![]);
    output.stream(|sink| {
        sink.write_all(&header)?;
        for (header, start) in (headers.chunks(TRACE_HEADER_BYTES)).zip((0..).step_by(samples)) {
            data.clear();
            Encoding(element, order).in_blocks(&array.values, start..start + samples, |bytes| {
                std::io::Write::write_all(&mut data, bytes)
            })?;
            if is_ibm {
                recode(&mut data, order, to_ibm);
            }
            sink.write_all(header)?;
            sink.write_all(&data)?;
        }
        Ok(())
    })
}

/// The file's header and the traces', of revision 1. The lines are numbered from 1.
fn new_headers(array: &Array, output: &mut Output) -> Result<(Vec<u8>, Vec<u8>)> {
    let (order, last) = (ByteOrder::Big, array.shape.len() - 1);
    let (samples, axis) = (array.shape[last], array.metadata.axis(last));
    let step = axis.step.filter(|_| axis.role == Role::Time);
    let interval =
        (step.map(|step| (step / MICROSECOND).round())).filter(|us| (1.0..65536.0).contains(us));
    let interval = interval.unwrap_or_else(|| {
        let note =
            format!("states {USUAL_INTERVAL} µs between samples, for want of the input's own");
        output.notes.push(note);
        USUAL_INTERVAL
    });
    // Forty lines, which hold only their mark and their number in EBCDIC.
    let line = |number: u8| {
        [
            [0xc3, 0xf0 + number / 10, 0xf0 + number % 10].into(),
            vec![0x40; 77],
        ]
        .concat()
    };
    let mut header = Vec::from_iter((1..=40).flat_map(line));
    header.resize(FILE_HEADER_BYTES, 0);
    for (field, value) in [
        (INTERVAL, interval),
        (SAMPLES, samples as f64),
        (REVISION, 1.0),
        (IS_FIXED, 1.0),
    ] {
        field.set(&mut header, order, value);
    }
    let width = array.shape[..last].last().copied().unwrap_or(1);
    let mut headers = memory::zeros(array.size() / samples * TRACE_HEADER_BYTES)?;
    for (index, header) in headers.chunks_mut(TRACE_HEADER_BYTES).enumerate() {
        for (field, value) in [
            (TRACE_NUMBER, index + 1),
            (TRACE_KIND, 1),
            (TRACE_SAMPLES, samples),
            (TRACE_INTERVAL, interval as usize),
            (INLINE, index / width + 1),
            (CROSSLINE, index % width + 1),
        ] {
            field.set(header, order, value as f64);
        }
    }
    Ok((header, headers))
}
