//! JPEG. An input is turned the way that its Exif data says it is shown.

use ::exif::{Exif, In, Tag, Value};
use jpeg_encoder::{
    ColorType, Encoder, EncodingError, PixelDensity, PixelDensityUnit, SamplingFactor,
};
use zune_jpeg::JpegDecoder;
use zune_jpeg::zune_core::bytestream::ZCursor;
use zune_jpeg::zune_core::colorspace::ColorSpace;
use zune_jpeg::zune_core::options::DecoderOptions;

use super::exif::{self, EXIF};
use super::levels::levels;
use super::{
    FROM_INKS, Layout, METRES_PER_CENTIMETRE, METRES_PER_INCH, density, per_metre, picture,
    set_density, whole,
};
use crate::array::{Array, COLOUR_PROFILE, Element, Matrix, SPACING};
use crate::binary::{ByteOrder, Encoding};
use crate::codec::{Codec, Complex, Family, Numbers, Output, Writer};
use crate::error::{Fault, Result, fault};
use crate::limits;

/// High enough that the artefacts are fainter than what restoring leaves.
const QUALITY: u8 = 95;

pub(crate) const CODEC: Codec = Codec {
    name: "JPEG",
    family: Family::Media,
    has_names: false,
    read: |input| read(&whole(input.path)?).map(Matrix::Dense),
    writer: Some(Writer {
        holds_shape: |shape, metadata| {
            Layout::of(shape, metadata).is_some_and(|l| {
                l.pages() == 1
                    && matches!(l.channels, 1 | 3)
                    && l.height.max(l.width) <= u16::MAX.into()
            })
        },
        numbers: Numbers::Levels(|array, notes| levels(array, 1, notes)),
        complex: Complex::Magnitude,
        keeps: &[SPACING, COLOUR_PROFILE, EXIF],
        needs: None,
        write,
    }),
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
    let exif = decoder.exif().and_then(|raw| exif::parse(raw));
    // A profile for four inks does not describe the RGB that they were turned into.
    if let Some(profile) = decoder.icc_profile().filter(|_| info.components != 4) {
        array.metadata.keep(COLOUR_PROFILE, 0, profile);
    }
    set_density(
        &mut array,
        jfif_density(file).or_else(|| exif_density(exif.as_ref()?)),
    );
    array.metadata.change = (info.components == 4).then_some(FROM_INKS);
    Ok(exif::apply(array, exif.as_ref()))
}

fn write(array: Array, output: &mut Output) -> Result<()> {
    let (layout, metadata) = (Layout::of_array(&array), &array.metadata);
    let mut levels = Vec::with_capacity(array.size());
    Encoding(metadata.element, ByteOrder::NATIVE).write(&array.values, &mut levels)?;
    let per_inch = density(&array).map(|both| both.map(|d| (d * METRES_PER_INCH).round()));
    let held = per_inch.filter(|both| both.iter().all(|d| (1.0..=u16::MAX.into()).contains(d)));
    output.lose((per_inch != held).then_some(SPACING).as_slice());
    (output.notes).push(format!(
        "JPEG adds artefacts, at quality {QUALITY}; .png and .tif add none"
    ));
    let encode = |file: &mut Vec<u8>| {
        let mut encoder = Encoder::new(file, QUALITY);
        encoder.set_sampling_factor(SamplingFactor::F_1_1);
        if let Some([x, y]) = held {
            let (density, unit) = ((x as u16, y as u16), PixelDensityUnit::Inches);
            encoder.set_density(PixelDensity { density, unit });
        }
        (metadata.record(EXIF, 0)).map_or(Ok(()), |exif| encoder.add_exif_metadata(exif))?;
        (metadata.record(COLOUR_PROFILE, 0)).map_or(Ok(()), |icc| encoder.add_icc_profile(icc))?;
        let colour = if layout.channels == 1 {
            ColorType::Luma
        } else {
            ColorType::Rgb
        };
        encoder.encode(&levels, layout.width as u16, layout.height as u16, colour)
    };
    let mut file = vec![];
    encode(&mut file).map_err(|error: EncodingError| fault!("{error}"))?;
    output.stream(|sink| Ok(sink.write_all(&file)?))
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
