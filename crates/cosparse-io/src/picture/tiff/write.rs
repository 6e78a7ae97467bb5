//! Writing each page as one uncompressed strip. The strips lie in one run, as ImageJ expects.

use tiff::encoder::{DirectoryEncoder, Rational, TiffEncoder, TiffKindStandard};
use tiff::tags::{CompressionMethod, ResolutionUnit, Tag, Type};
use tiff::{Directory, TiffResult};

use super::imagej::{self, CURVE, IMAGEJ};
use super::ome::{self, OME_XML};
use super::stack::{Plan, Side};
use super::tags::{LOOKUP_TABLE, key, tag_of};
use super::{ALPHA, DESCRIPTION, GREY, NAME, NEGATIVE, PALETTE, RGB, shaped};
use crate::array::Element::{self, Float, Signed, Unsigned};
use crate::array::{AXES, Array, COLOUR_PROFILE, Metadata, Role, TIME_STEP};
use crate::binary::{ByteOrder, Encoding};
use crate::codec::Output;
use crate::conform::{USUAL, nearest};
use crate::error::{Result, require};
use crate::picture::METRES_PER_INCH;
use crate::whole::{Sink, write_whole};

type Page<'a, 'b> = DirectoryEncoder<'a, &'b mut Sink, TiffKindStandard>;

/// A TIFF's own type is kept. Any other becomes one that ImageJ opens, if that has the range.
pub(super) fn element(array: &mut Array, _: &mut Vec<String>) -> Element {
    let wanted = array.metadata.element;
    if array.metadata.origin == NAME {
        return wanted;
    }
    let finite = || array.values.iter().filter(|value| value.is_finite());
    let peak = || finite().fold(0.0, |peak, value| value.abs().max(peak));
    match wanted {
        Signed(1) => Signed(2),
        Signed(8) | Unsigned(8) if peak() <= i32::MAX.into() => Signed(4),
        // Below this, single precision would lose more than its last digits.
        Float(8..) if matches!(peak(), 0.0 | 1e-30..=3e38) => Float(4),
        _ => nearest(USUAL, array),
    }
}

/// With ImageJ's description if the input has one or names its axes, and else with tifffile's.
pub(super) fn plain(array: Array, output: &mut Output) -> Result<()> {
    let metadata = &array.metadata;
    let plan = Plan::of(&array.shape, metadata).expect("the codec holds this shape");
    let kept = |fact| metadata.record(fact, 0).map(<[u8]>::to_vec);
    if metadata.record(CURVE, 0).is_some() && !metadata.element.is_integer() {
        output.lose(&[CURVE]);
    }
    if plan.page_shape()[2] == 3 && metadata.element.bytes() > 2 {
        let note = "ImageJ needs Bio-Formats to open colours of more than 16 bits";
        output.notes.push(note.into());
    }
    let is_named = (plan.stack.iter()).any(|side| side.axis.role != Role::Unknown);
    let is_imagej = is_named || kept(IMAGEJ).is_some();
    if let Some(plan) = plan.clone().lettered().filter(|_| is_imagej) {
        output.lose(kept(DESCRIPTION).map(|_| DESCRIPTION).as_slice());
        let text = kept(IMAGEJ).unwrap_or_else(|| imagej::describe(&plan).into());
        return write(
            array,
            plan.in_order(imagej::ORDER),
            Some(text),
            true,
            output,
        );
    }
    output.lose(is_named.then_some(AXES).as_slice());
    let shape = Vec::from_iter(plan.stack.iter().chain(&plan.page).map(|side| side.length));
    let text = (plan.stack.len() > 1).then(|| shaped::describe(&shape).into());
    let text = kept(DESCRIPTION).or(text);
    write(array, plan, text, false, output)
}

pub(super) fn ome(array: Array, output: &mut Output) -> Result<()> {
    let metadata = &array.metadata;
    let plan = Plan::of(&array.shape, metadata).and_then(Plan::lettered);
    let plan = plan.expect("the codec holds this shape");
    let kept = metadata.records(OME_XML).next();
    let (xml, order) = (kept.and_then(|xml| ome::revise(xml, metadata.element, plan.pages())))
        .unwrap_or_else(|| ome::describe(&plan, metadata.element));
    write(
        array,
        plan.in_order(&order),
        Some(xml.into()),
        false,
        output,
    )
}

fn write(
    array: Array,
    plan: Plan,
    description: Option<Vec<u8>>,
    is_imagej: bool,
    output: &mut Output,
) -> Result<()> {
    let bytes = array.size() * array.metadata.element.bytes();
    require!(
        u32::try_from(bytes).is_ok(),
        "a TIFF file holds at most 4 GiB: write .npy"
    );
    let is_timed = |side: &Side| side.axis.role == Role::Time && side.axis.step.is_some();
    output.lose(
        plan.page
            .iter()
            .any(is_timed)
            .then_some(TIME_STEP)
            .as_slice(),
    );
    let order = Vec::from_iter(plan.stack.iter().chain(&plan.page).map(|side| side.index));
    let array = array.permuted(&order);
    let (metadata, strip) = (&array.metadata, (bytes / plan.pages()) as u32);
    write_whole(output.path, &mut |sink| {
        let (mut encoder, mut start) = (TiffEncoder::new(sink)?, None);
        for index in 0..plan.pages() {
            let mut page = encoder.image_directory()?;
            if index == 0 {
                let encoding = Encoding(metadata.element, ByteOrder::NATIVE);
                encoding.in_blocks(&array.values, 0..array.size(), |bytes| {
                    page.write_data(bytes).map(|at| _ = start.get_or_insert(at))
                })?;
                align(&mut page)?;
                if let Some(text) = &description {
                    write_bytes(
                        &mut page,
                        Tag::ImageDescription,
                        Type::ASCII,
                        &[text, &[0][..]].concat(),
                    )?;
                }
            }
            let offset = start.unwrap_or_default() + index as u64 * u64::from(strip);
            write_layout(&mut page, metadata, &plan, offset, strip)?;
            write_resolution(&mut page, &plan, is_imagej)?;
            write_kept(&mut page, metadata, index == 0)?;
            align(&mut page)?;
            page.finish()?;
        }
        Ok(())
    })
}

fn write_layout(
    page: &mut Page,
    metadata: &Metadata,
    plan: &Plan,
    offset: u64,
    strip: u32,
) -> TiffResult<()> {
    let [height, width, samples] = plan.page_shape();
    let format: u16 = match metadata.element {
        Signed(_) => 2,
        Float(_) => 3,
        _ => 1,
    };
    let colours = if matches!(samples, 3 | 4) { 3 } else { 1 };
    let bits = 8 * metadata.element.bytes() as u16;
    page.write_tag(Tag::ImageWidth, u32::try_from(width)?)?;
    page.write_tag(Tag::ImageLength, u32::try_from(height)?)?;
    page.write_tag(Tag::BitsPerSample, &vec![bits; samples][..])?;
    page.write_tag(Tag::SampleFormat, &vec![format; samples][..])?;
    page.write_tag(Tag::SamplesPerPixel, samples as u16)?;
    page.write_tag(
        Tag::PhotometricInterpretation,
        if colours == 3 {
            RGB
        } else {
            grey_label(metadata)
        },
    )?;
    page.write_tag(Tag::Compression, CompressionMethod::None)?;
    page.write_tag(Tag::RowsPerStrip, u32::try_from(height)?)?;
    page.write_tag(Tag::StripOffsets, u32::try_from(offset)?)?;
    page.write_tag(Tag::StripByteCounts, strip)?;
    if samples > colours {
        let is_alpha = metadata.alpha || (samples == 4 && !metadata.channels);
        let extra = if is_alpha { ALPHA } else { 0 };
        page.write_tag(Tag::ExtraSamples, &vec![extra; samples - colours][..])?;
    }
    Ok(())
}

/// How the input showed its values, if that still suits their type.
fn grey_label(metadata: &Metadata) -> u16 {
    let label = metadata.record(
        LOOKUP_TABLE,
        key(Tag::PhotometricInterpretation, Type::SHORT),
    );
    match label
        .and_then(|label| label.try_into().ok())
        .map(u16::from_ne_bytes)
    {
        Some(PALETTE) if matches!(metadata.element, Unsigned(_)) => PALETTE,
        Some(NEGATIVE) => NEGATIVE,
        _ => GREY,
    }
}

fn write_resolution(page: &mut Page, plan: &Plan, is_imagej: bool) -> TiffResult<()> {
    let (metres, unit) = match plan.pixel() {
        Some(_) if !is_imagej => (METRES_PER_INCH, ResolutionUnit::Inch),
        _ => (imagej::UNIT, ResolutionUnit::None),
    };
    let [x, y] = plan.pixel().unwrap_or([metres; 2]).map(|size| {
        let density = metres / size;
        let denominator = 10f64.powf((2e9 / density).log10().floor().clamp(0.0, 9.0));
        Rational {
            n: (density * denominator).round() as u32,
            d: denominator as u32,
        }
    });
    page.write_tag(Tag::XResolution, x)?;
    page.write_tag(Tag::YResolution, y)?;
    page.write_tag(Tag::ResolutionUnit, unit)
}

/// These replace the tags that were written before.
fn write_kept(page: &mut Page, metadata: &Metadata, is_first: bool) -> TiffResult<()> {
    for record in &metadata.records {
        match tag_of(record) {
            _ if record.fact == COLOUR_PROFILE => {
                write_bytes(page, Tag::IccProfile, Type::UNDEFINED, &record.bytes)?;
            }
            None | Some((Tag::PhotometricInterpretation, _)) => (),
            Some((Tag::Unknown(_), _)) if record.fact == IMAGEJ && !is_first => (),
            Some((tag, kind)) => write_bytes(page, tag, kind, &record.bytes)?,
        }
    }
    match metadata.no_data {
        Some(marker) => page.write_tag(Tag::GdalNodata, &marker.to_string().to_lowercase()[..]),
        None => Ok(()),
    }
}

fn write_bytes(page: &mut Page, tag: Tag, kind: Type, bytes: &[u8]) -> TiffResult<()> {
    let mut directory = Directory::empty();
    directory.extend([(tag, page.write_entry_bytes(kind, bytes)?)]);
    page.extend_from(&directory);
    align(page)
}

/// Tags and their values start at even offsets, which the encoder does not see to.
fn align(page: &mut Page) -> TiffResult<()> {
    let offset = page.write_data(&[0u8; 0][..])?;
    page.write_data(&[0u8][..offset as usize % 2]).map(drop)
}
