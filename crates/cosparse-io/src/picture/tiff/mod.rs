//! TIFF, after its revision 6.0: pages of any number type. Several pages make a volume.

mod colour;
mod description;
mod page;
mod write;

use tiff::TiffError;
use tiff::tags::Tag;

use self::description::Description;
use self::page::Pages;
use super::{Layout, upright, whole};
use crate::array::{Array, COLOUR_PROFILE, Element, Matrix, SPACING};
use crate::codec::{Codec, Complex, Family, Numbers, Writer};
use crate::conform::{USUAL, nearest};
use crate::error::{Fault, Result, require};
use crate::limits;
use crate::whole::write_whole;

pub(crate) const CODEC: Codec = Codec {
    family: Family::Media,
    has_names: false,
    read: |input| read(whole(input.path)?).map(Matrix::Dense),
    writer: Some(Writer {
        holds_shape: |shape, metadata| Layout::of(shape, metadata).is_some(),
        numbers: Numbers::Chosen(|array, _| match array.metadata.element {
            half @ Element::Float(2) => half,
            _ => nearest(USUAL, array),
        }),
        complex: Complex::Magnitude,
        keeps: &[SPACING, COLOUR_PROFILE],
        needs: None,
        write: |array, output| {
            write_whole(output.path, &mut |sink| {
                write::write(&array, &Layout::of_array(&array), sink)
            })
        },
    }),
    successor: None,
};

// Values of the photometric interpretation.
const NEGATIVE: u16 = 0;
const GREY: u16 = 1;
const RGB: u16 = 2;
const PALETTE: u16 = 3;
const CMYK: u16 = 5;
const YCBCR: u16 = 6;
// Values of an extra sample that is opacity, multiplied into the colours or not.
const PREMULTIPLIED: u16 = 1;
const ALPHA: u16 = 2;
/// The bits of a page's type that mark a thumbnail or a mask of transparency.
const AUXILIARY: u32 = 0b101;

impl From<TiffError> for Fault {
    fn from(error: TiffError) -> Self {
        match error {
            TiffError::IoError(error) => error.into(),
            error => Self::corrupt("TIFF", error),
        }
    }
}

fn read(file: Vec<u8>) -> Result<Array> {
    let mut pages = Pages::new(file)?;
    let description = pages.bytes(Tag::ImageDescription).unwrap_or_default();
    let description = Description(String::from_utf8_lossy(&description).into_owned());
    let orientation = pages.number(Tag::Orientation)?.unwrap_or(1);

    let mut array = pages.read(&description)?;
    if array.metadata.change.is_none() {
        array.metadata.colour_profile = pages.bytes(Tag::IccProfile);
    }
    array.metadata.pixels_per_metre = pages.resolution(&description)?;
    let stated = pages.stated_count(&array, &description);
    require!(
        pages.has_more() || stated == 1,
        "its header lists only the first page of a stack: resave it as BigTIFF or OME-TIFF"
    );
    let (mut array, mut count) = (upright(array, orientation), 1);
    if stated > 1 {
        array.values.reserve(stated * array.size())?;
    }
    while pages.has_more() {
        pages.advance()?;
        if pages.number(Tag::NewSubfileType)?.unwrap_or(0u32) & AUXILIARY != 0 {
            continue;
        }
        count += 1;
        limits::entries(&[&[count], array.shape()].concat())?;
        let page = upright(pages.read(&description)?, orientation);
        require!(
            page.shape == array.shape && page.metadata.element == array.metadata.element,
            "page {count} differs from the first in size or type, so the pages are no volume"
        );
        array.values.append(&page.values);
    }
    description.stack(array, count)
}
