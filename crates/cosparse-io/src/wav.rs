//! WAV audio. Several channels make the last axis.

use hound::{SampleFormat, WavReader, WavSpec, WavWriter};

use crate::array::{Array, Medium, Values};
use crate::element::Element;
use crate::error::{Fault, Result, fault, require};
use crate::limits;
use crate::read::Source;
use crate::whole::Sink;

pub(crate) fn read(source: Source, length: u64) -> Result<Array> {
    let mut reader = WavReader::new(source).map_err(corrupt)?;
    let (spec, frames) = (reader.spec(), reader.duration() as usize);
    let (bytes, channels) = (
        usize::from(spec.bits_per_sample.div_ceil(8)),
        spec.channels.into(),
    );
    let shape = if channels > 1 {
        vec![frames, channels]
    } else {
        vec![frames]
    };
    let count = limits::entries(&shape)?;
    limits::check_claim(count * bytes, length)?;
    let is_float = spec.sample_format == SampleFormat::Float;
    let element = if is_float {
        Element::Float(bytes)
    } else {
        Element::Signed(bytes)
    };
    let mut values = Values::reserve(element, count)?;
    if is_float {
        for sample in reader.samples::<f32>() {
            values.push(sample.map_err(corrupt)?.into());
        }
    } else {
        for sample in reader.samples::<i32>() {
            values.push(sample.map_err(corrupt)?.into());
        }
    }
    let mut array = Array::from_values(shape, element, values, false);
    array.metadata.medium = Medium::Sound(spec.sample_rate);
    array.metadata.channels = channels > 1;
    Ok(array)
}

pub(crate) fn write(array: &Array, sample_rate: u32, sink: &mut Sink) -> Result<()> {
    let element = array.metadata.element;
    let is_float = !element.is_integer();
    let bytes = (array.size() * element.bytes()) as u64;
    require!(
        bytes < u64::from(u32::MAX) - 128,
        "a WAV file holds at most 4 GiB: write .npy"
    );
    let spec = WavSpec {
        channels: (array.size() / array.shape[0]) as u16,
        sample_rate,
        bits_per_sample: 8 * element.bytes() as u16,
        sample_format: if is_float {
            SampleFormat::Float
        } else {
            SampleFormat::Int
        },
    };
    let write = || {
        let mut writer = WavWriter::new(sink, spec)?;
        array.values.iter().try_for_each(|value| match is_float {
            true => writer.write_sample(value as f32),
            false => writer.write_sample(value as i32),
        })?;
        writer.finalize()
    };
    write().map_err(|error| fault!("{error}"))
}

fn corrupt(error: hound::Error) -> Fault {
    Fault::corrupt("WAV (8 to 32-bit integers or 32-bit floats)", error)
}
