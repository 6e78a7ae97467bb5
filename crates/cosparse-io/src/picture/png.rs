//! PNG: any depth, with palettes expanded.

use std::io::{Cursor, Write};
use std::path::Path;

use png::chunk::ChunkType;
use png::{
    BitDepth, ColorType, Compression, Decoder, Encoder, Info, PixelDimensions, Transformations,
    Unit,
};

use super::exif::{self, EXIF};
use super::levels::levels;
use super::{Layout, density, is_grey, per_metre, picture, set_density, whole};
use crate::array::{Array, COLOUR_PROFILE, Element, Fact, Matrix, Record, SPACING};
use crate::binary::{ByteOrder, Encoding};
use crate::codec::{Codec, Complex, Family, Numbers, Writer};
use crate::error::{Error, Fault, Result, fault, require};
use crate::limits;

const COLOUR_SPACE: Fact = "gamma and colour space";
const CALIBRATION: Fact = "PNG calibration";
/// The chunks that pass from an input to an output as they are.
const KEPT: [(Fact, &[&[u8; 4]]); 2] = [
    (
        COLOUR_SPACE,
        &[b"gAMA", b"cHRM", b"sRGB", b"cICP", b"mDCV", b"cLLI"],
    ),
    (CALIBRATION, &[b"sCAL", b"pCAL", b"oFFs"]),
];

pub(crate) const CODEC: Codec = Codec {
    name: "PNG",
    family: Family::Media,
    has_names: false,
    read: |input| read(&whole(input.path)?).map(Matrix::Dense),
    writer: Some(Writer {
        holds_shape: |shape, metadata| {
            Layout::of(shape, metadata).is_some_and(|l| l.pages() == 1 && l.channels <= 4)
        },
        numbers: Numbers::Levels(|array, notes| levels(array, 2, notes)),
        complex: Complex::Magnitude,
        keeps: &[SPACING, COLOUR_PROFILE, COLOUR_SPACE, CALIBRATION, EXIF],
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
    // The decoder would panic.
    let palette_bytes = reader
        .info()
        .palette
        .as_ref()
        .map_or(0, |bytes| bytes.len());
    require!(
        palette_bytes % 3 == 0 && palette_bytes <= 3 * 256,
        "its palette is not up to 256 whole colours"
    );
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
    if let Some(profile) = info.icc_profile.as_deref().filter(|_| !is_grey) {
        array.metadata.keep(COLOUR_PROFILE, 0, profile.into());
    }
    let size = info.pixel_dims.filter(|size| size.unit == Unit::Meter);
    set_density(
        &mut array,
        size.and_then(|size| per_metre([size.xppu.into(), size.yppu.into()], 1.0)),
    );
    let mut exif = None;
    for (name, contents) in chunks(file) {
        if let Some((fact, _)) = KEPT.iter().find(|kept| kept.1.contains(&name)) {
            array
                .metadata
                .keep(fact, u32::from_be_bytes(*name), contents.into());
        } else if name == b"eXIf" {
            exif = exif::parse(contents);
        }
    }
    Ok(exif::apply(array, exif.as_ref()))
}

/// The name and the contents of each chunk. The decoder tells of only some, before the pixels.
fn chunks(file: &[u8]) -> impl Iterator<Item = (&[u8; 4], &[u8])> {
    let mut rest = file.get(8..).unwrap_or_default();
    std::iter::from_fn(move || {
        let (length, after) = rest.split_first_chunk()?;
        let (name, after) = after.split_first_chunk()?;
        let (contents, after) = after.split_at_checked(u32::from_be_bytes(*length) as usize)?;
        // Past the checksum.
        rest = after.get(4..)?;
        (name != b"IEND").then_some((name, contents))
    })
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
    info.icc_profile = metadata.record(COLOUR_PROFILE, 0).map(Into::into);
    info.exif_metadata = metadata.record(EXIF, 0).map(Into::into);
    info.pixel_dims = density(array).map(|[x, y]| PixelDimensions {
        xppu: x.round() as u32,
        yppu: y.round() as u32,
        unit: Unit::Meter,
    });
    let mut bytes = Vec::with_capacity(array.size() * metadata.element.bytes());
    Encoding(metadata.element, ByteOrder::Big).write(&array.values, &mut bytes)?;
    let kept = Vec::from_iter(KEPT.iter().flat_map(|kept| metadata.records(kept.0)));
    // Searching for repeats takes many times as long, and finds few in a photograph.
    encode(info, &kept, &bytes, Compression::Fast, sink).map_err(|error| fault!("{error}"))
}

/// The bytes of a PNG file that shows rows of 8-bit grey levels.
///
/// # Panics
/// Unless there are `width * height` levels, and at least one.
pub fn grey_png(width: usize, height: usize, levels: &[u8]) -> Vec<u8> {
    let mut file = Vec::new();
    encode(
        Info::with_size(width as u32, height as u32),
        &[],
        levels,
        Compression::Balanced,
        &mut file,
    )
    .expect("the levels fill the picture");
    file
}

fn encode(
    info: Info,
    chunks: &[&Record],
    bytes: &[u8],
    compression: Compression,
    sink: &mut dyn Write,
) -> std::result::Result<(), png::EncodingError> {
    let mut encoder = Encoder::with_info(sink, info)?;
    encoder.set_compression(compression);
    let mut writer = encoder.write_header()?;
    for chunk in chunks {
        writer.write_chunk(ChunkType(chunk.key.to_be_bytes()), &chunk.bytes)?;
    }
    writer.write_image_data(bytes)?;
    writer.finish()
}
