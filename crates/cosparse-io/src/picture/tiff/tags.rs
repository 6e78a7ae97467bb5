//! The tags that pass from an input to an output as they are.

use tiff::tags::{Tag, Type};

use super::imagej::{self, IMAGEJ};
use super::page::Pages;
use crate::array::{COLOUR_PROFILE, Element, Fact, Metadata, Record};

pub(super) const GEOREFERENCING: Fact = "georeferencing";
/// Such as the names, scales and offsets of bands.
pub(super) const GDAL_METADATA: Fact = "GDAL metadata";
pub(super) const LOOKUP_TABLE: Fact = "lookup table";

/// GeoTIFF's scale, tie points, transformation and three lists of keys, and a satellite's camera.
const GEO_TAGS: [u16; 7] = [33550, 33922, 34264, 34735, 34736, 34737, 50844];
const GDAL_TAG: Tag = Tag::Unknown(42112);

pub(super) fn is_georeferenced(pages: &mut Pages) -> bool {
    (GEO_TAGS.iter()).any(|&tag| pages.entry(Tag::from_u16_exhaustive(tag)).is_some())
}

pub(super) fn no_data(pages: &mut Pages) -> Option<f64> {
    pages.text(Tag::GdalNodata)?.trim().parse().ok()
}

pub(super) fn keep(pages: &mut Pages, metadata: &mut Metadata, is_imagej: bool) {
    if let Some((_, profile)) = pages
        .entry(Tag::IccProfile)
        .filter(|_| metadata.change.is_none())
    {
        metadata.keep(COLOUR_PROFILE, 0, profile);
    }
    for tag in GEO_TAGS {
        keep_tag(
            pages,
            Tag::from_u16_exhaustive(tag),
            GEOREFERENCING,
            metadata,
        );
    }
    keep_tag(pages, GDAL_TAG, GDAL_METADATA, metadata);
    // The text has more digits than the samples that it stands for.
    metadata.no_data = no_data(pages).map(|marker| match metadata.element {
        Element::Float(4) => f64::from(marker as f32),
        _ => marker,
    });
    if is_imagej {
        // Its description gives these their unit, which need not be one that we know.
        for tag in [Tag::XResolution, Tag::YResolution, Tag::ResolutionUnit] {
            keep_tag(pages, tag, IMAGEJ, metadata);
        }
        for (tag, kind, bytes) in imagej::blocks(pages).into_iter().flatten() {
            metadata.keep(IMAGEJ, key(tag, kind), bytes);
        }
    }
}

pub(super) fn keep_tag(pages: &mut Pages, tag: Tag, fact: Fact, metadata: &mut Metadata) {
    if let Some((kind, bytes)) = pages.entry(tag) {
        metadata.keep(fact, key(tag, kind), bytes);
    }
}

pub(super) fn key(tag: Tag, kind: Type) -> u32 {
    u32::from(kind.to_u16()) << 16 | u32::from(tag.to_u16())
}

/// The tag that a record was kept from, if any.
pub(super) fn tag_of(record: &Record) -> Option<(Tag, Type)> {
    let kind = Type::from_u16((record.key >> 16) as u16)?;
    Some((Tag::from_u16_exhaustive(record.key as u16), kind))
}
