//! TIFF: grey, RGB or palette pages of any number type. Several pages make a volume.

use std::io::Cursor;

use tiff::decoder::ifd::Value;
use tiff::decoder::{Decoder, Limits};
use tiff::encoder::{Rational, TiffEncoder};
use tiff::tags::{self, Tag, Type};
use tiff::{TiffError, TiffResult};

use super::{Layout, METRES_PER_INCH, is_grey, per_metre, picture, upright};
use crate::array::{Array, Values};
use crate::element::{ByteOrder, Element};
use crate::error::{Fault, Result, fault, require};
use crate::limits;
use crate::whole::Sink;

type Pages = Decoder<Cursor<Vec<u8>>>;

// Values of the photometric interpretation.
const GREY: u16 = 1;
const RGB: u16 = 2;
const PALETTE: u16 = 3;
/// The value of an extra sample that is opacity, not multiplied into the colours.
const ALPHA: u16 = 2;

impl From<TiffError> for Fault {
    fn from(error: TiffError) -> Self {
        match error {
            TiffError::IoError(error) => error.into(),
            error => Self::corrupt("TIFF", error),
        }
    }
}

pub(crate) fn read(file: Vec<u8>) -> Result<Array> {
    let length = file.len() as u64;
    let mut bounds = Limits::default();
    // No tag or strip is larger than the file, but a tag's numbers take more room once parsed.
    bounds.decoding_buffer_size = size_of::<Value>() * file.len();
    (bounds.intermediate_buffer_size, bounds.ifd_value_size) = (file.len(), file.len());
    let mut pages = Decoder::new(Cursor::new(file))?.with_limits(bounds);

    let mut array = read_page(&mut pages, 0, length)?;
    let orientation = pages.find_tag_unsigned(Tag::Orientation)?.unwrap_or(1);
    let (mut index, mut count) = (0, 1);
    array = upright(array, orientation);
    while pages.more_images() {
        pages.next_image()?;
        index += 1;
        let is_thumbnail = pages
            .find_tag_unsigned(Tag::NewSubfileType)?
            .unwrap_or(0u32)
            & 1
            == 1;
        if is_thumbnail {
            continue;
        }
        count += 1;
        limits::entries(&[&[count], array.shape()].concat())?;
        let page = upright(read_page(&mut pages, index, length)?, orientation);
        require!(
            page.shape == array.shape && page.metadata.element == array.metadata.element,
            "page {count} differs from the first in size or type, so the pages are no volume"
        );
        page.values
            .iter()
            .for_each(|value| array.values.push(value));
    }
    if count > 1 {
        array.shape.insert(0, count);
    }
    Ok(array)
}

fn read_page(pages: &mut Pages, index: usize, length: u64) -> Result<Array> {
    let interpretation: u16 = pages.get_tag_unsigned(Tag::PhotometricInterpretation)?;
    require!(
        interpretation <= PALETTE,
        "only grey, RGB and palette TIFFs are supported"
    );
    if interpretation == PALETTE {
        relabel_as_grey(pages)?;
        pages.seek_to_image(index)?;
    }
    let mut array = read_samples(pages, length)?;
    if interpretation == PALETTE {
        array = look_up(&array, &pages.get_tag_u16_vec(Tag::ColorMap)?)?;
    }
    let extras = pages
        .find_tag_unsigned_vec::<u16>(Tag::ExtraSamples)?
        .unwrap_or_default();
    array.metadata.alpha = array.metadata.channels && matches!(extras[..], [1 | ALPHA]);
    array.metadata.colour_profile = pages.get_tag_u8_vec(Tag::IccProfile).ok();
    let unit = pages
        .find_tag_unsigned(Tag::ResolutionUnit)?
        .unwrap_or(2u16);
    if let (Some(Value::Rational(x, per_x)), Some(Value::Rational(y, per_y)), 2 | 3) = (
        pages.find_tag(Tag::XResolution)?,
        pages.find_tag(Tag::YResolution)?,
        unit,
    ) {
        let density = [
            f64::from(x) / f64::from(per_x),
            f64::from(y) / f64::from(per_y),
        ];
        array.metadata.pixels_per_metre = per_metre(density, unit == 2);
    }
    Ok(array)
}

fn read_samples(pages: &mut Pages, length: u64) -> Result<Array> {
    let (width, height) = pages.dimensions()?;
    let (shape, colour) = ([height as usize, width as usize], pages.colortype()?);
    let (channels, bits) = (
        usize::from(colour.num_samples()),
        usize::from(colour.bit_depth()),
    );
    let count = limits::entries(&[shape[0], shape[1], channels])?;
    let layout = pages.image_buffer_layout()?;
    limits::check_claim(layout.complete_len, limits::expanded(length))?;
    let element = match (layout.sample_format, bits) {
        (tags::SampleFormat::Uint, 1 | 2 | 4) if channels == 1 => Element::Unsigned(1),
        (tags::SampleFormat::Uint, 8 | 16 | 32 | 64) => Element::Unsigned(bits / 8),
        (tags::SampleFormat::Int, 8 | 16 | 32 | 64) => Element::Signed(bits / 8),
        (tags::SampleFormat::IEEEFP, 16 | 32 | 64) => Element::Float(bits / 8),
        _ => return Err(fault!("its {bits}-bit samples are not supported")),
    };
    let mut bytes = vec![0; layout.complete_len];
    pages.read_image_bytes(&mut bytes)?;
    if bits < 8 {
        let rows = bytes.chunks_exact((shape[1] * bits).div_ceil(8));
        let sample = |row: &[u8], bit: usize| row[bit / 8] << (bit % 8) >> (8 - bits);
        bytes = rows
            .flat_map(|row| (0..shape[1]).map(move |x| sample(row, x * bits)))
            .collect();
    }
    let stored = element.decode(&bytes, ByteOrder::NATIVE)?;
    require!(
        stored.len() >= count,
        "its layout of samples is not supported"
    );
    let pixels = count / channels;
    let values = match layout.planes {
        1 => stored,
        _ => stored.like(count, |i| stored.get(i % channels * pixels + i / channels)),
    };
    Ok(picture(shape.into(), channels, element, values))
}

/// The decoder refuses palettes, but reads the same page if it is labelled grey. This changes the
/// label in our copy of the file.
fn relabel_as_grey(pages: &mut Pages) -> Result<()> {
    let directory = pages.ifd_pointer().ok_or_else(Fault::truncated)?.0 as usize;
    let is_big_endian = pages.byte_order() == tags::ByteOrder::BigEndian;
    let bytes = |word: u16| {
        if is_big_endian {
            word.to_be_bytes()
        } else {
            word.to_le_bytes()
        }
    };
    let file = pages.inner().get_mut();
    // BigTIFF has wider counts and values.
    let (count_bytes, value_bytes) = if file[2..4] == bytes(43) {
        (8, 8)
    } else {
        (2, 4)
    };
    let start = [
        Tag::PhotometricInterpretation.to_u16(),
        Type::SHORT.to_u16(),
    ]
    .map(bytes);
    let entry = (file[directory + count_bytes..].chunks_exact_mut(4 + 2 * value_bytes))
        .find(|entry| entry.starts_with(start.as_flattened()))
        .ok_or_else(|| fault!("its kind of palette is not supported"))?;
    entry[4 + value_bytes..][..2].copy_from_slice(&bytes(GREY));
    Ok(())
}

/// A colour map lists all reds, then greens, then blues, in 16 bits.
fn look_up(indices: &Array, map: &[u16]) -> Result<Array> {
    let size = map.len() / 3;
    let is_valid = |index| (0.0..size as f64).contains(&index);
    require!(
        !indices.metadata.channels && indices.values.iter().all(is_valid),
        "a pixel is not in the palette"
    );
    let channels = if is_grey((0..size).map(|i| [0, 1, 2].map(|c| map[c * size + i]))) {
        1
    } else {
        3
    };
    // Some writers leave 8-bit levels unscaled.
    let shift = if map.iter().all(|&level| level < 256) {
        0
    } else {
        8
    };
    let values = Values::of(true, indices.size() * channels, |i| {
        (map[i % channels * size + indices.values.get(i / channels) as usize] >> shift).into()
    });
    Ok(picture(
        indices.shape.clone(),
        channels,
        Element::Unsigned(1),
        values,
    ))
}

/// Writes each page as one uncompressed strip.
pub(crate) fn write(array: &Array, layout: &Layout, sink: &mut Sink) -> Result<()> {
    let element = array.metadata.element;
    let mut bytes = Vec::with_capacity(array.size() * element.bytes());
    element.write(&array.values, ByteOrder::NATIVE, &mut bytes)?;
    let mut encoder = TiffEncoder::new(sink)?;
    for strip in bytes.chunks_exact(bytes.len() / layout.pages) {
        write_page(&mut encoder, array, layout, strip)?;
    }
    Ok(())
}

fn write_page(
    encoder: &mut TiffEncoder<&mut Sink>,
    array: &Array,
    &Layout {
        height,
        width,
        channels,
        ..
    }: &Layout,
    strip: &[u8],
) -> TiffResult<()> {
    let metadata = &array.metadata;
    let format: u16 = match metadata.element {
        Element::Bool | Element::Unsigned(_) => 1,
        Element::Signed(_) => 2,
        Element::Float(_) => 3,
    };
    let (interpretation, colours) = if matches!(channels, 3 | 4) {
        (RGB, 3)
    } else {
        (GREY, 1)
    };
    let is_alpha = metadata.alpha || (channels == 4 && !metadata.channels);
    let mut page = encoder.image_directory()?;
    let offset = page.write_data(strip)?;
    page.write_tag(Tag::ImageWidth, u32::try_from(width)?)?;
    page.write_tag(Tag::ImageLength, u32::try_from(height)?)?;
    page.write_tag(
        Tag::BitsPerSample,
        &vec![8 * metadata.element.bytes() as u16; channels][..],
    )?;
    page.write_tag(Tag::SampleFormat, &vec![format; channels][..])?;
    page.write_tag(Tag::SamplesPerPixel, channels as u16)?;
    page.write_tag(Tag::PhotometricInterpretation, interpretation)?;
    page.write_tag(Tag::Compression, tags::CompressionMethod::None)?;
    page.write_tag(Tag::RowsPerStrip, u32::try_from(height)?)?;
    page.write_tag(Tag::StripOffsets, u32::try_from(offset)?)?;
    page.write_tag(Tag::StripByteCounts, u32::try_from(strip.len())?)?;
    if channels > colours {
        let extra = if is_alpha { ALPHA } else { 0 };
        page.write_tag(Tag::ExtraSamples, &vec![extra; channels - colours][..])?;
    }
    if let Some(profile) = &metadata.colour_profile {
        page.write_tag(Tag::IccProfile, &profile[..])?;
    }
    let per_inch = metadata
        .pixels_per_metre
        .map(|density| density.map(|d| d * METRES_PER_INCH));
    let [x, y] = per_inch.unwrap_or([1.0; 2]).map(|density| {
        let denominator = (1e9 / density).clamp(1.0, 1e4).floor();
        Rational {
            n: (density * denominator).round() as u32,
            d: denominator as u32,
        }
    });
    let unit = per_inch.map_or(tags::ResolutionUnit::None, |_| tags::ResolutionUnit::Inch);
    page.write_tag(Tag::XResolution, x)?;
    page.write_tag(Tag::YResolution, y)?;
    page.write_tag(Tag::ResolutionUnit, unit)?;
    page.finish()
}
