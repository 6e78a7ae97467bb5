//! Writing each page as one uncompressed strip.

use tiff::TiffResult;
use tiff::encoder::{Rational, TiffEncoder};
use tiff::tags::{self, Tag};

use super::description::Description;
use super::{ALPHA, GREY, RGB};
use crate::array::{Array, Element};
use crate::binary::{ByteOrder, Encoding};
use crate::error::{Result, require};
use crate::picture::{Layout, METRES_PER_INCH};
use crate::whole::Sink;

pub(crate) fn write(array: &Array, layout: &Layout, sink: &mut Sink) -> Result<()> {
    require!(
        u32::try_from(array.size() * array.metadata.element.bytes()).is_ok(),
        "a TIFF file holds at most 4 GiB: write .npy"
    );
    let mut encoder = TiffEncoder::new(sink)?;
    for index in 0..layout.pages() {
        write_page(&mut encoder, array, layout, index)?;
    }
    Ok(())
}

fn write_page(
    encoder: &mut TiffEncoder<&mut Sink>,
    array: &Array,
    layout: &Layout,
    index: usize,
) -> TiffResult<()> {
    let (
        metadata,
        &Layout {
            height,
            width,
            channels,
            ..
        },
    ) = (&array.metadata, layout);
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
    let (count, mut offset) = (height * width * channels, None);
    let encoding = Encoding(metadata.element, ByteOrder::NATIVE);
    encoding.in_blocks(&array.values, index * count..(index + 1) * count, |bytes| {
        page.write_data(bytes)
            .map(|start| _ = offset.get_or_insert(start))
    })?;
    if index == 0 && layout.stack.len() > 1 {
        page.write_tag(
            Tag::ImageDescription,
            &Description::of_array(&array.shape).0[..],
        )?;
    }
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
    page.write_tag(
        Tag::StripOffsets,
        u32::try_from(offset.unwrap_or_default())?,
    )?;
    page.write_tag(
        Tag::StripByteCounts,
        u32::try_from(count * metadata.element.bytes())?,
    )?;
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
