//! The tags of one page after another, and what they make of its samples.

use std::io::Cursor;

use tiff::decoder::ifd::Value;
use tiff::decoder::{Decoder, Limits};
use tiff::tags::{self, Tag, Type};

use super::imagej::ImageJ;
use super::samples::Storage;
use super::tags::{LOOKUP_TABLE, keep_tag};
use super::{ALPHA, CMYK, GREY, NEGATIVE, PALETTE, PREMULTIPLIED, RGB, YCBCR, colour};
use crate::array::{Array, Element};
use crate::binary::{ByteOrder, Encoding};
use crate::error::{Result, fault};
use crate::limits;
use crate::picture::{METRES_PER_CENTIMETRE, METRES_PER_INCH, per_metre};

const COEFFICIENTS: Tag = Tag::Unknown(529);
const BLACK_AND_WHITE: Tag = Tag::Unknown(532);
/// The bits of a page's type that mark a thumbnail or a mask of transparency.
const AUXILIARY: u32 = 0b101;

/// What a palette, or a label that zero is white, does to samples of up to 8 bits. Wider samples are
/// measurements, which no table changes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Tables {
    Applied,
    /// tifffile labels booleans as white on black, and does not mean their negative.
    PaletteOnly,
    /// In microscopy and in maps, they only say how the values are shown.
    ForDisplay,
}

pub(super) struct Pages<'a> {
    pub file: &'a [u8],
    decoder: Decoder<Cursor<&'a [u8]>>,
    /// The pages that have a header of their own. ImageJ gives none to the rest of a long stack.
    headers: usize,
    /// The bytes that the pages so far have claimed. Pages may all point at the same data.
    claimed: usize,
}

impl<'a> Pages<'a> {
    pub fn new(file: &'a [u8]) -> Result<Self> {
        let (length, mut bounds) = (file.len(), Limits::default());
        // No tag is larger than the file, but its numbers take more room once parsed.
        bounds.decoding_buffer_size = size_of::<Value>() * length;
        (bounds.intermediate_buffer_size, bounds.ifd_value_size) = (length, length);
        Ok(Self {
            file,
            decoder: Decoder::new(Cursor::new(file))?.with_limits(bounds),
            headers: 1,
            claimed: 0,
        })
    }

    /// The indices of all pages but thumbnails and masks.
    pub fn list(&mut self) -> Result<Vec<usize>> {
        let mut listed = vec![0];
        while self.decoder.more_images() {
            self.decoder.next_image()?;
            if self.number(Tag::NewSubfileType)?.unwrap_or(0u32) & AUXILIARY == 0 {
                listed.push(self.headers);
            }
            self.headers += 1;
        }
        self.decoder.seek_to_image(0)?;
        Ok(listed)
    }

    /// How many pages the first header could stand for, if it is the only one.
    pub fn contiguous(&mut self) -> Result<usize> {
        Ok(match self.headers {
            1 => Storage::of(self)?.repeats(self.file.len()),
            _ => 0,
        })
    }

    /// Refuses so many pages like the one that was read, if the file is too short for them.
    pub fn check_room(&self, count: usize) -> Result<()> {
        let most = limits::expanded(self.file.len() as u64);
        limits::check_claim(self.claimed.saturating_mul(count), most)
    }

    pub fn order(&self) -> ByteOrder {
        ByteOrder::big_if(self.decoder.byte_order() == tags::ByteOrder::BigEndian)
    }

    /// Height, width and samples in a pixel.
    pub fn shape(&mut self) -> Result<[usize; 3]> {
        let (width, height) = self.decoder.dimensions()?;
        let samples = self.number(Tag::SamplesPerPixel)?.unwrap_or(1);
        let shape = [height as usize, width as usize, samples];
        limits::entries(&shape).map(|_| shape)
    }

    /// A tag's first number.
    pub fn number<T: TryFrom<u64>>(&mut self, tag: Tag) -> Result<Option<T>> {
        Ok(self.numbers(tag)?.into_iter().next())
    }

    pub fn numbers<T: TryFrom<u64>>(&mut self, tag: Tag) -> Result<Vec<T>> {
        Ok(self.decoder.find_tag_unsigned_vec(tag)?.unwrap_or_default())
    }

    /// A tag's type and its bytes, in this machine's order.
    pub fn entry(&mut self, tag: Tag) -> Option<(Type, Vec<u8>)> {
        let order = self.order();
        let mut tags = self.decoder.image_ifd();
        let entry = tags.find_entry(tag)?;
        let (word, words) = match entry.field_type() {
            Type::BYTE | Type::ASCII | Type::UNDEFINED => (1, 1),
            Type::SHORT => (2, 1),
            Type::LONG => (4, 1),
            Type::RATIONAL => (4, 2),
            Type::DOUBLE => (8, 1),
            _ => return None,
        };
        let size = (entry.count() as usize).saturating_mul(word * words);
        let mut bytes = (size <= self.file.len()).then(|| vec![0; size])?;
        tags.find_tag_bytes(tag, &mut bytes, 0).ok()??;
        Encoding(Element::Unsigned(word), order).reorder(&mut bytes, ByteOrder::NATIVE);
        Some((entry.field_type(), bytes))
    }

    pub fn text(&mut self, tag: Tag) -> Option<String> {
        let bytes = self.entry(tag)?.1;
        let text = bytes.split(|&byte| byte == 0).next()?;
        Some(String::from_utf8_lossy(text).into_owned())
    }

    /// A tag's fractions, if it has so many.
    fn fractions<const N: usize>(&mut self, tag: Tag) -> Result<Option<[f64; N]>> {
        let values = match self.decoder.find_tag(tag)? {
            Some(Value::List(values)) => values,
            value => Vec::from_iter(value),
        };
        let fraction = |value: &Value| match *value {
            Value::Rational(above, below @ 1..) => Some(f64::from(above) / f64::from(below)),
            _ => None,
        };
        let fractions: Option<Vec<_>> = values.iter().map(fraction).collect();
        Ok(fractions.and_then(|fractions| fractions.try_into().ok()))
    }

    /// Pixels per metre, across and down.
    pub fn density(&mut self, imagej: Option<&ImageJ>) -> Result<Option<[f64; 2]>> {
        let metres = match self.number(Tag::ResolutionUnit)?.unwrap_or(2u16) {
            3 => Some(METRES_PER_CENTIMETRE),
            unit => (imagej.and_then(|imagej| imagej.metres("unit")))
                .or((unit == 2).then_some(METRES_PER_INCH)),
        };
        let density = self
            .fractions(Tag::XResolution)?
            .zip(self.fractions(Tag::YResolution)?);
        Ok(density
            .zip(metres)
            .and_then(|(([x], [y]), metres)| per_metre([x, y], metres)))
    }

    pub fn read(&mut self, index: usize, tables: Tables) -> Result<Array> {
        let header = index.min(self.headers - 1);
        self.decoder.seek_to_image(header)?;
        let storage = Storage::of(self)?;
        self.claimed += storage.claim()?;
        self.check_room(1)?;
        let (mut array, bits) = (storage.read(self.file, index - header)?, storage.bits);

        let extras: Vec<u16> = self.numbers(Tag::ExtraSamples)?;
        array.metadata.alpha =
            array.metadata.channels && matches!(extras[..], [PREMULTIPLIED | ALPHA]);
        let is_shade =
            array.metadata.element == Element::Unsigned(1) && tables != Tables::ForDisplay;
        match self.number(Tag::PhotometricInterpretation)?.unwrap_or(GREY) {
            PALETTE if is_shade => return colour::look_up(&array, &self.numbers(Tag::ColorMap)?),
            NEGATIVE if is_shade && tables == Tables::Applied && !array.metadata.channels => {
                let white = u8::MAX >> (8 - bits);
                (array.values.bytes_mut().iter_mut()).for_each(|level| *level = white - *level);
            }
            PALETTE if bits < 8 => return Ok(array),
            PALETTE | NEGATIVE if bits >= 8 => {
                keep_tag(
                    self,
                    Tag::PhotometricInterpretation,
                    LOOKUP_TABLE,
                    &mut array.metadata,
                );
                keep_tag(self, Tag::ColorMap, LOOKUP_TABLE, &mut array.metadata);
            }
            GREY if bits >= 8 => keep_tag(self, Tag::ColorMap, LOOKUP_TABLE, &mut array.metadata),
            NEGATIVE | GREY | RGB => (),
            CMYK => return colour::from_inks(colour::stretched(array, bits)),
            YCBCR => {
                let shares = self.fractions(COEFFICIENTS)?;
                return colour::from_luma(array, shares, self.fractions(BLACK_AND_WHITE)?);
            }
            _ => {
                return Err(fault!(
                    "its colours are not grey, RGB, a palette, CMYK or YCbCr"
                ));
            }
        }
        array = colour::stretched(array, bits);
        Ok(match array.metadata.alpha && extras == [PREMULTIPLIED] {
            true => colour::straightened(array),
            false => array,
        })
    }
}
