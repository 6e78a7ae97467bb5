//! WAV audio, after Microsoft's RIFF and `WAVEFORMATEXTENSIBLE`, and the EBU's RF64.
//!
//! The light crate for this format cannot serve: it refuses 64-bit floats and padded chunks, and
//! misreads 24 bits in 32-bit words. Several channels make the last axis.

use std::io::{Read, Seek, Write};
use std::ops::RangeInclusive;
use std::path::Path;

use crate::array::{Array, Element, Matrix, Medium, SAMPLE_RATE};
use crate::binary::{ByteOrder, Encoding};
use crate::codec::{Codec, Complex, Family, Numbers, Writer};
use crate::conform::held;
use crate::error::{Fault, Result, fault, require};
use crate::limits;
use crate::source::open;

pub(crate) const CODEC: Codec = Codec {
    name: "WAV",
    family: Family::Media,
    has_names: false,
    read: |input| read(input.path).map(Matrix::Dense),
    writer: Some(Writer {
        holds_shape: |shape, _| matches!(shape, [_] | [_, 1..=255]),
        numbers: Numbers::Chosen(element),
        complex: Complex::Refused,
        keeps: &[SAMPLE_RATE],
        needs: Some(SAMPLE_RATE),
        write: |mut array, output| output.stream(|sink| write(&mut array, sink)),
    }),
    successor: None,
};

// Format tags.
const INTEGERS: u64 = 1;
const FLOATS: u64 = 3;
const EXTENSIBLE: u64 = 0xfffe;
/// What follows the true tag in an extensible format.
const TAG_SUFFIX: &[u8; 14] = b"\0\0\0\0\x10\0\x80\0\0\xaa\0\x38\x9b\x71";
/// The size of data that is too long for its field.
const UNSTATED: u64 = u32::MAX as u64;
/// A writer to a pipe cannot go back, so it states about the most that a signed or an unsigned field
/// holds, or else zero.
const PIPED: [RangeInclusive<u64>; 2] = [0x7fff_0000..=0x8000_0000, 0xffff_0000..=UNSTATED];
/// Samples of 8 bits are stored with this added.
const SILENCE: f64 = 128.0;

fn read(path: &Path) -> Result<Array> {
    let (mut source, length) = open(path)?;
    let mut start = [0; 12];
    source.read_exact(&mut start)?;
    require!(
        matches!(&start[..4], b"RIFF" | b"RF64" | b"BW64") && start.ends_with(b"WAVE"),
        "not a little-endian WAV file"
    );
    let (mut format, mut long_size) = (None, None);
    let size = loop {
        let mut head = [0; 8];
        source.read_exact(&mut head)?;
        let size = field(&head[4..]);
        if head.starts_with(b"data") {
            break size;
        }
        // Only the start of a chunk matters, and one of an odd size is padded.
        let mut body = [0; 40];
        let known = body.len().min(size as usize);
        source.read_exact(&mut body[..known])?;
        source.seek_relative(size.next_multiple_of(2) as i64 - known as i64)?;
        match &head[..4] {
            b"fmt " => format = Some(body),
            b"ds64" => long_size = Some(field(&body[8..16])),
            _ => (),
        }
    };
    let format = format.ok_or_else(|| Fault::corrupt("WAV", "no format precedes the samples"))?;
    let (element, channels) = sample_type(&format)?;
    let available = length - source.stream_position()?;
    let size = match long_size.filter(|_| size == UNSTATED).unwrap_or(size) {
        UNSTATED => available,
        0 if field(&start[4..8]) + 8 != length => available,
        size if PIPED.iter().any(|sizes| sizes.contains(&size)) => size.min(available),
        size => size,
    };
    let frames = size / (channels * element.bytes()) as u64;
    let shape = vec![usize::try_from(frames).unwrap_or(usize::MAX), channels];
    let count = limits::entries(&shape)?;

    let mut values = stored(element).read(&mut source, count, available)?;
    if element == Element::Signed(1) {
        values.update(|sample| sample - SILENCE);
    }
    let mut array = Array::from_values(shape, element, values, false);
    array.metadata.speakers =
        (field(&format[..2]) == EXTENSIBLE).then(|| field(&format[20..24]) as u32);
    Ok(as_sound(array, field(&format[4..8]) as u32))
}

/// Marks an array of samples by channels as audio. A single channel needs no axis.
pub(crate) fn as_sound(mut array: Array, rate: u32) -> Array {
    let metadata = &mut array.metadata;
    metadata.medium = Medium::Sound(rate);
    metadata.channels = array.shape.pop_if(|channels| *channels == 1).is_none();
    if metadata.element.is_integer() {
        metadata.full_scale = -metadata.element.range().0;
    }
    array
}

/// The type of a sample, and the number of channels. A sample that does not fill its bytes lies in
/// their highest bits, so it is read as one that does.
fn sample_type(format: &[u8; 40]) -> Result<(Element, usize)> {
    let [tag, channels, frame, bits, true_tag] =
        [0, 2, 12, 14, 24].map(|at| field(&format[at..at + 2]));
    let tag = if tag == EXTENSIBLE { true_tag } else { tag };
    require!(
        matches!(tag, INTEGERS | FLOATS),
        "its audio is compressed (format {tag}): resave it as PCM"
    );
    if channels == 0 || frame != channels * bits.div_ceil(8) || field(&format[4..8]) == 0 {
        return Err(Fault::corrupt("WAV", "its format's fields do not agree"));
    }
    let element = match (tag, (frame / channels) as usize) {
        (INTEGERS, bytes @ 1..=4) => Element::Signed(bytes),
        (FLOATS, bytes @ (4 | 8)) => Element::Float(bytes),
        _ => return Err(fault!("its {bits}-bit samples are not supported")),
    };
    Ok((element, channels as usize))
}

fn stored(element: Element) -> Encoding {
    match element {
        Element::Signed(1) => Encoding(Element::Unsigned(1), ByteOrder::Little),
        element => Encoding(element, ByteOrder::Little),
    }
}

fn field(bytes: &[u8]) -> u64 {
    (bytes.iter().rev()).fold(0, |value, &byte| value << 8 | u64::from(byte))
}

/// Players take floats to run from -1 to 1, whatever the integers that they came from did.
fn element(array: &mut Array, notes: &mut Vec<String>) -> Element {
    if let whole @ Element::Signed(1..=4) = array.metadata.element {
        return whole;
    }
    let full_scale = array.metadata.full_scale;
    if full_scale != 1.0 {
        array.values.update(|sample| sample / full_scale);
        notes.push(format!(
            "scaled so that {full_scale} is 1, the full scale of floats"
        ));
    }
    held(array)
}

fn write(array: &mut Array, sink: &mut dyn Write) -> Result<()> {
    let Medium::Sound(rate) = array.metadata.medium else {
        unreachable!("the codec needs a sample rate");
    };
    let (element, speakers) = (array.metadata.element, array.metadata.speakers);
    let (frames, bytes) = (array.shape[0] as u64, element.bytes() as u64);
    let (size, rate) = (array.size() as u64 * bytes, u64::from(rate));
    require!(
        size < UNSTATED - 128,
        "a WAV file holds at most 4 GiB: write .npy"
    );
    let (frame, tag) = (
        size / frames,
        if element.is_integer() {
            INTEGERS
        } else {
            FLOATS
        },
    );
    let stated_tag = speakers.map_or(tag, |_| EXTENSIBLE);
    let mut format = fields(&[
        (stated_tag, 2),
        (frame / bytes, 2),
        (rate, 4),
        (rate * frame, 4),
        (frame, 2),
        (8 * bytes, 2),
    ]);
    if let Some(speakers) = speakers {
        format.extend(fields(&[
            (22, 2),
            (8 * bytes, 2),
            (speakers.into(), 4),
            (tag, 2),
        ]));
        format.extend(TAG_SUFFIX);
    } else if tag == FLOATS {
        format.extend([0, 0]);
    }
    let head = |name: &[u8], size: u64| [name, &fields(&[(size, 4)])].concat();
    let mut chunks = [b"WAVE".to_vec(), head(b"fmt ", format.len() as u64), format].concat();
    if tag == FLOATS {
        chunks.extend([head(b"fact", 4), fields(&[(frames, 4)])].concat());
    }
    chunks.extend(head(b"data", size));
    sink.write_all(&head(
        b"RIFF",
        chunks.len() as u64 + size.next_multiple_of(2),
    ))?;
    sink.write_all(&chunks)?;
    if element == Element::Signed(1) {
        array.values.update(|sample| sample + SILENCE);
    }
    stored(element).write(&array.values, sink)?;
    Ok(sink.write_all(&[0][..size as usize % 2])?)
}

/// Little-endian fields, each given with its size.
fn fields(fields: &[(u64, usize)]) -> Vec<u8> {
    let bytes = |&(value, size): &(u64, usize)| value.to_le_bytes().into_iter().take(size);
    fields.iter().flat_map(bytes).collect()
}
