//! TIFF, after its revision 6.0: pages of any number type. Several pages make a stack.
//!
//! The `tiff` crate reads and writes the tags. The samples are decoded here, since its decoder
//! applies lookup tables, drops extra samples, and refuses packed bits and some valid tiles.

mod colour;
mod compression;
mod imagej;
mod ome;
mod page;
mod samples;
mod shaped;
mod stack;
mod tags;
mod write;

use tiff::TiffError;
use tiff::tags::Tag;

use self::imagej::{CURVE, IMAGEJ, ImageJ};
use self::ome::OME_XML;
use self::page::{Pages, Tables};
use self::stack::{Plan, Stack};
use self::tags::{GDAL_METADATA, GEOREFERENCING, LOOKUP_TABLE};
use super::{Layout, set_density, upright, whole};
use crate::array::Element::{Float, Signed, Unsigned};
use crate::array::{AXES, Array, COLOUR_PROFILE, Fact, Matrix, NO_DATA, SPACING, TIME_STEP};
use crate::codec::{Codec, Complex, Family, Numbers, Writer};
use crate::error::{Fault, Result, require};
use crate::limits;
use crate::source::Input;

const NAME: &str = "TIFF";
const DESCRIPTION: Fact = "description";

pub(crate) const CODEC: Codec = Codec {
    name: NAME,
    family: Family::Media,
    has_names: true,
    read: |input| read(input).map(Matrix::Dense),
    writer: Some(Writer {
        holds_shape: |shape, metadata| Layout::of(shape, metadata).is_some(),
        numbers: Numbers::Chosen(write::element),
        complex: Complex::Magnitude,
        keeps: &[
            AXES,
            SPACING,
            TIME_STEP,
            COLOUR_PROFILE,
            NO_DATA,
            GEOREFERENCING,
            GDAL_METADATA,
            LOOKUP_TABLE,
            IMAGEJ,
            CURVE,
            DESCRIPTION,
        ],
        needs: None,
        write: write::plain,
    }),
    successor: None,
};

pub(crate) const OME_CODEC: Codec = Codec {
    writer: Some(Writer {
        holds_shape: |shape, metadata| Plan::of(shape, metadata).and_then(Plan::lettered).is_some(),
        numbers: Numbers::Listed(&[
            Unsigned(1),
            Signed(1),
            Unsigned(2),
            Signed(2),
            Unsigned(4),
            Signed(4),
            Float(4),
            Float(8),
        ]),
        complex: Complex::Magnitude,
        keeps: &[
            AXES,
            SPACING,
            TIME_STEP,
            COLOUR_PROFILE,
            NO_DATA,
            GEOREFERENCING,
            GDAL_METADATA,
            LOOKUP_TABLE,
            OME_XML,
        ],
        needs: None,
        write: write::ome,
    }),
    ..CODEC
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

impl From<TiffError> for Fault {
    fn from(error: TiffError) -> Self {
        match error {
            TiffError::IoError(error) => error.into(),
            error => Self::corrupt(NAME, error),
        }
    }
}

fn read(input: &Input) -> Result<Array> {
    let file = whole(input.path)?;
    let mut pages = Pages::new(&file)?;
    let text = pages.text(Tag::ImageDescription).unwrap_or_default();
    let (imagej, is_map) = (ImageJ::of(&text), tags::is_georeferenced(&mut pages));
    let (shape, listed) = (pages.shape()?, pages.list()?);
    let ome = ome::stack(&text, input.variable, &listed, shape[2])?;
    require!(
        ome.is_some() || input.variable.is_none(),
        "this file holds one array, without a name"
    );
    let tables = match () {
        _ if is_map || imagej.is_some() || ome.is_some() => Tables::ForDisplay,
        _ if shaped::is_shaped(&text) => Tables::PaletteOnly,
        _ => Tables::Applied,
    };
    let stack = match (ome, &imagej) {
        (Some(stack), _) => stack,
        (_, Some(imagej)) => imagej.stack(listed, pages.contiguous()?),
        _ => shaped::stack(&text, listed, shape),
    };

    let mut array = read_pages(&mut pages, &stack, tables, imagej.as_ref())?;
    array = stack.arrange(array)?;
    if let Some(imagej) = imagej {
        imagej.calibrate(&mut array);
    }
    Ok(array)
}

/// An array with the shape and the metadata of the first page, and the values of all.
fn read_pages(
    pages: &mut Pages,
    stack: &Stack,
    tables: Tables,
    imagej: Option<&ImageJ>,
) -> Result<Array> {
    let mut array = pages.read(stack.pages[0], tables)?;
    let orientation = pages.number(Tag::Orientation)?.unwrap_or(1);
    set_density(&mut array, stack.density.or(pages.density(imagej)?));
    tags::keep(pages, &mut array.metadata, imagej.is_some());
    array = upright(array, orientation);
    if stack.pages.len() > 1 {
        let count = limits::entries(&[&[stack.pages.len()], array.shape()].concat())?;
        pages.check_room(stack.pages.len())?;
        array.values.reserve(count)?;
    }
    for &index in &stack.pages[1..] {
        let page = upright(pages.read(index, tables)?, orientation);
        require!(
            page.shape == array.shape && page.metadata.element == array.metadata.element,
            "page {} differs from the first in size or type, so the pages are no volume",
            index + 1
        );
        array.values.append(&page.values);
    }
    Ok(array)
}
