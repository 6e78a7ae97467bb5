//! JPEG input, turned the way that its Exif data says it is shown.

use exif::{Exif, In, Tag, Value};
use zune_jpeg::JpegDecoder;
use zune_jpeg::zune_core::bytestream::ZCursor;
use zune_jpeg::zune_core::colorspace::ColorSpace;
use zune_jpeg::zune_core::options::DecoderOptions;

use super::{
    FROM_INKS, METRES_PER_CENTIMETRE, METRES_PER_INCH, orientation, parse_exif, per_metre, picture,
    upright, whole,
};
use crate::array::{Array, Element, Matrix};
use crate::binary::{ByteOrder, Encoding};
use crate::codec::{Codec, Family};
use crate::error::{Fault, Result};
use crate::limits;

pub(crate) const CODEC: Codec = Codec {
    family: Family::Media,
    has_names: false,
    read: |input| read(&whole(input.path)?).map(Matrix::Dense),
    writer: None,
    successor: Some("png"),
};

fn read(file: &[u8]) -> Result<Array> {
    let corrupt = |error| Fault::corrupt("JPEG", error);
    // Unless it is strict, the decoder fills in what a truncated file lacks.
    let options = DecoderOptions::default().set_strict_mode(true);
    let options = options
        .set_max_width(u16::MAX.into())
        .set_max_height(u16::MAX.into());
    let mut decoder = JpegDecoder::new_with_options(ZCursor::new(file), options);
    decoder.decode_headers().map_err(corrupt)?;
    let info = decoder.info().ok_or_else(Fault::truncated)?;
    let space = if info.components == 1 {
        ColorSpace::Luma
    } else {
        ColorSpace::RGB
    };
    let (shape, channels) = (
        [info.height.into(), info.width.into()],
        space.num_components(),
    );
    let count = limits::entries(&[shape[0], shape[1], channels])?;
    limits::check_claim(count, limits::expanded(file.len() as u64))?;
    decoder.set_options(options.jpeg_set_out_colorspace(space));

    let element = Element::Unsigned(1);
    let values = Encoding(element, ByteOrder::NATIVE)
        .fill(count, |bytes| decoder.decode_into(bytes).map_err(corrupt))?;
    let mut array = picture(shape.into(), channels, element, values);
    let exif = decoder.exif().and_then(|raw| parse_exif(raw));
    // A profile for four inks does not describe the RGB that they were turned into.
    array.metadata.colour_profile = decoder.icc_profile().filter(|_| info.components != 4);
    array.metadata.pixels_per_metre = jfif_density(file).or_else(|| exif_density(exif.as_ref()?));
    array.metadata.change = (info.components == 4).then_some(FROM_INKS);
    Ok(upright(array, orientation(exif.as_ref())))
}

fn field(exif: &Exif, tag: Tag) -> Option<&Value> {
    exif.get_field(tag, In::PRIMARY).map(|field| &field.value)
}

/// A JFIF segment always comes first. The decoder does not report its density.
fn jfif_density(file: &[u8]) -> Option<[f64; 2]> {
    let &[
        b'J',
        b'F',
        b'I',
        b'F',
        0,
        _,
        _,
        unit @ (1 | 2),
        x1,
        x0,
        y1,
        y0,
    ] = file.get(6..18)?
    else {
        return None;
    };
    per_metre(
        [[x1, x0], [y1, y0]].map(|bytes| u16::from_be_bytes(bytes).into()),
        if unit == 1 {
            METRES_PER_INCH
        } else {
            METRES_PER_CENTIMETRE
        },
    )
}

fn exif_density(exif: &Exif) -> Option<[f64; 2]> {
    let density = |tag| match field(exif, tag)? {
        Value::Rational(ratios) => ratios.first().map(|ratio| ratio.to_f64()),
        _ => None,
    };
    let unit = field(exif, Tag::ResolutionUnit).and_then(|unit| unit.get_uint(0));
    per_metre(
        [density(Tag::XResolution)?, density(Tag::YResolution)?],
        if unit == Some(3) {
            METRES_PER_CENTIMETRE
        } else {
            METRES_PER_INCH
        },
    )
}
