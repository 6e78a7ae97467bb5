//! PNG: any depth, with palettes expanded.

use std::io::{Cursor, Write};
use std::path::Path;

use png::{
    BitDepth, ColorType, Compression, Decoder, Encoder, Info, PixelDimensions, Transformations,
    Unit,
};

use super::levels::levels;
use super::{Layout, is_grey, orientation, parse_exif, picture, upright, whole};
use crate::array::{Array, COLOUR_PROFILE, Element, Matrix, SPACING};
use crate::binary::{ByteOrder, Encoding};
use crate::codec::{Codec, Complex, Family, Numbers, Writer};
use crate::error::{Error, Fault, Result, fault, require};
use crate::limits;

pub(crate) const CODEC: Codec = Codec {
    family: Family::Media,
    has_names: false,
    read: |input| read(&whole(input.path)?).map(Matrix::Dense),
    writer: Some(Writer {
        holds_shape: |shape, metadata| {
            Layout::of(shape, metadata).is_some_and(|l| l.pages() == 1 && l.channels <= 4)
        },
        numbers: Numbers::Chosen(levels),
        complex: Complex::Magnitude,
        keeps: &[SPACING, COLOUR_PROFILE],
        needs: None,
        write: |array, output| output.stream(|sink| write(&array, &Layout::of_array(&array), sink)),
    }),
    successor: None,
};

/// The picture in the bytes of a PNG file, whose name is for error messages.
pub fn decode_png(name: &Path, file: &[u8]) -> std::result::Result<Array, Error> {
    read(file).map_err(|fault| fault.in_file(name))
}

fn read(file: &[u8]) -> Result<Array> {
    let length = file.len() as u64;
    let corrupt = |error| Fault::corrupt("PNG", error);
    let mut decoder = Decoder::new(Cursor::new(file));
    decoder.set_transformations(Transformations::EXPAND);
    decoder.set_ignore_text_chunk(true);
    let header = decoder.read_header_info().map_err(corrupt)?;
    let shape = vec![header.height as usize, header.width as usize];
    let pixels = limits::entries(&shape)?;
    limits::check_claim(
        pixels * header.bits_per_pixel() / 8,
        limits::expanded(length),
    )?;

    let mut reader = decoder.read_info().map_err(corrupt)?;
    let (colour, depth) = reader.output_color_type();
    let element = Element::Unsigned(if depth == BitDepth::Sixteen { 2 } else { 1 });
    let mut channels = colour.samples();
    let frames = reader
        .info()
        .animation_control
        .map_or(1, |control| control.num_frames);
    require!(
        frames <= 1,
        "it is an animation: save its frames as the pages of a TIFF"
    );
    let count = limits::entries(&[shape[0], shape[1], channels])?;
    let decode = |bytes: &mut [u8]| reader.next_frame(bytes).map(drop).map_err(corrupt);
    let mut values = Encoding(element, ByteOrder::Big).fill(count, decode)?;

    let info = reader.info();
    let palette = info
        .palette
        .as_deref()
        .filter(|_| info.color_type == ColorType::Indexed);
    let is_grey = palette.is_some_and(|colours| is_grey(colours.as_chunks().0.iter().copied()));
    if is_grey {
        // From blue on: the grey level, and the opacity if there is one.
        let kept = channels - 2;
        values = values.select((0..pixels * kept).map(|i| i / kept * channels + 2 + i % kept));
        channels = kept;
    }
    let mut array = picture(shape, channels, element, values);
    array.metadata.alpha = channels % 2 == 0;
    array.metadata.colour_profile = info
        .icc_profile
        .as_deref()
        .filter(|_| !is_grey)
        .map(Vec::from);
    array.metadata.pixels_per_metre = (info.pixel_dims.filter(|size| size.unit == Unit::Meter))
        .map(|size| [size.xppu.into(), size.yppu.into()]);
    let exif = info.exif_metadata.as_deref().and_then(parse_exif);
    Ok(upright(array, orientation(exif.as_ref())))
}

fn write(array: &Array, layout: &Layout, sink: &mut dyn Write) -> Result<()> {
    let metadata = &array.metadata;
    let mut info = Info::with_size(layout.width as u32, layout.height as u32);
    let colours = [
        ColorType::Grayscale,
        ColorType::GrayscaleAlpha,
        ColorType::Rgb,
        ColorType::Rgba,
    ];
    info.color_type = colours[layout.channels - 1];
    info.bit_depth = if metadata.element.bytes() == 2 {
        BitDepth::Sixteen
    } else {
        BitDepth::Eight
    };
    info.icc_profile = metadata.colour_profile.as_deref().map(Into::into);
    info.pixel_dims = metadata.pixels_per_metre.map(|[x, y]| PixelDimensions {
        xppu: x.round() as u32,
        yppu: y.round() as u32,
        unit: Unit::Meter,
    });
    let mut bytes = Vec::with_capacity(array.size() * metadata.element.bytes());
    Encoding(metadata.element, ByteOrder::Big).write(&array.values, &mut bytes)?;
    // Searching for repeats takes many times as long, and finds few in a photograph.
    encode(info, &bytes, Compression::Fast, sink).map_err(|error| fault!("{error}"))
}

/// The bytes of a PNG file that shows rows of 8-bit grey levels.
///
/// # Panics
/// Unless there are `width * height` levels, and at least one.
pub fn grey_png(width: usize, height: usize, levels: &[u8]) -> Vec<u8> {
    let mut file = Vec::new();
    encode(
        Info::with_size(width as u32, height as u32),
        levels,
        Compression::Balanced,
        &mut file,
    )
    .expect("the levels fill the picture");
    file
}

fn encode(
    info: Info,
    bytes: &[u8],
    compression: Compression,
    sink: &mut dyn Write,
) -> std::result::Result<(), png::EncodingError> {
    let mut encoder = Encoder::with_info(sink, info)?;
    encoder.set_compression(compression);
    let mut writer = encoder.write_header()?;
    writer.write_image_data(bytes)?;
    writer.finish()
}
