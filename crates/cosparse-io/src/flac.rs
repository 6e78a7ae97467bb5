//! FLAC audio, in the units that a WAV file of it has.

use claxon::{FlacReader, FlacReaderOptions};

use crate::array::{Array, Element, Matrix, Values};
use crate::codec::{Codec, Family};
use crate::error::{Fault, Result, require};
use crate::source::{Input, open};
use crate::{limits, memory, wav};

const NAME: &str = "FLAC";

pub(crate) const CODEC: Codec = Codec {
    name: NAME,
    family: Family::Media,
    has_names: false,
    read,
    writer: None,
    successor: Some("wav"),
};

fn read(input: &Input) -> Result<Matrix> {
    let corrupt = |error| match error {
        claxon::Error::IoError(error) => error.into(),
        error => Fault::corrupt(NAME, error),
    };
    let options = FlacReaderOptions {
        metadata_only: false,
        read_vorbis_comment: false,
    };
    let mut reader = FlacReader::new_ext(open(input.path)?.0, options).map_err(corrupt)?;
    let info = reader.streaminfo();
    let (channels, bits) = (info.channels as usize, info.bits_per_sample);
    require!(bits <= 24, "its {bits}-bit samples are not supported");
    // A file that was written to a pipe does not state its length.
    let stated = info.samples.map(|frames| frames as usize);
    limits::entries(&[stated.unwrap_or(0), channels])?;

    // As in a WAV file, a sample that does not fill its bytes lies in their highest bits.
    let scale = (1 << (bits.next_multiple_of(8) - bits)) as f32;
    let (mut blocks, mut buffer, mut samples) = (reader.blocks(), vec![], vec![]);
    while stated.is_none_or(|frames| samples.len() < frames * channels)
        && let Some(block) = blocks.read_next_or_eof(buffer).map_err(corrupt)?
    {
        require!(
            block.channels() == info.channels,
            "its number of channels changes"
        );
        limits::entries(&[samples.len() + block.len() as usize])?;
        memory::grow(&mut samples, block.len() as usize)?;
        for frame in 0..block.duration() {
            samples.extend(
                (0..info.channels).map(|channel| block.sample(channel, frame) as f32 * scale),
            );
        }
        buffer = block.into_buffer();
    }
    let frames = samples.len() / channels;
    limits::check_claim(stated.unwrap_or(0), frames as u64)?;
    let element = Element::Signed(bits.div_ceil(8) as usize);
    let array = Array::from_values(
        vec![frames, channels],
        element,
        Values::Single(samples),
        false,
    );
    Ok(Matrix::Dense(wav::as_sound(array, info.sample_rate)))
}
