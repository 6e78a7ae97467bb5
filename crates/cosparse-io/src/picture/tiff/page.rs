//! The samples and the tags of one page after another.

use std::io::Cursor;

use tiff::decoder::ifd::Value;
use tiff::decoder::{ChunkType, Decoder, Limits};
use tiff::tags::{self, CompressionMethod, SampleFormat, Tag, Type};

use super::description::Description;
use super::{ALPHA, CMYK, GREY, NEGATIVE, PALETTE, PREMULTIPLIED, RGB, YCBCR, colour};
use crate::array::{Array, Element, Values};
use crate::binary::{ByteOrder, Encoding};
use crate::error::{Fault, Result, fault, require};
use crate::picture::{METRES_PER_CENTIMETRE, METRES_PER_INCH, per_metre, picture};
use crate::{limits, memory};

const COEFFICIENTS: Tag = Tag::Unknown(529);
const BLACK_AND_WHITE: Tag = Tag::Unknown(532);
/// A fax codes a blank row in one bit, so it expands this many times further than other data.
const FAX_EXPANSION: usize = 16;

pub(super) struct Pages {
    decoder: Decoder<Cursor<Vec<u8>>>,
    index: usize,
    length: u64,
    /// The bytes that the pages so far have claimed. Pages may all point at the same data.
    claimed: usize,
}

impl Pages {
    pub fn new(file: Vec<u8>) -> Result<Self> {
        let (length, mut bounds) = (file.len(), Limits::default());
        // No tag or strip is larger than the file, but a tag's numbers take more room once parsed.
        bounds.decoding_buffer_size = size_of::<Value>() * length;
        (bounds.intermediate_buffer_size, bounds.ifd_value_size) = (length, length);
        Ok(Self {
            decoder: Decoder::new(Cursor::new(file))?.with_limits(bounds),
            index: 0,
            length: length as u64,
            claimed: 0,
        })
    }

    pub fn has_more(&self) -> bool {
        self.decoder.more_images()
    }

    /// The pages that the description states, if the file is long enough for their samples; else 1.
    /// In ImageJ's stacks beyond 4 GiB they are more than the headers.
    pub fn stated_count(&self, page: &Array, description: &Description) -> usize {
        let stated = description.pages(page);
        let bytes = stated.saturating_mul(page.size() * page.metadata.element.bytes());
        if bytes as u64 <= self.length {
            stated.max(1)
        } else {
            1
        }
    }

    pub fn advance(&mut self) -> Result<()> {
        self.index += 1;
        Ok(self.decoder.next_image()?)
    }

    pub fn number<T: TryFrom<u64>>(&mut self, tag: Tag) -> Result<Option<T>> {
        Ok(self.decoder.find_tag_unsigned(tag)?)
    }

    pub fn bytes(&mut self, tag: Tag) -> Option<Vec<u8>> {
        let mut tags = self.decoder.image_ifd();
        let mut bytes = vec![0; tags.find_entry(tag)?.count().min(self.length) as usize];
        tags.find_tag_bytes(tag, &mut bytes, 0).ok()?.map(|_| bytes)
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

    /// Pixels per metre.
    pub fn resolution(&mut self, description: &Description) -> Result<Option<[f64; 2]>> {
        let metres = match self.number(Tag::ResolutionUnit)?.unwrap_or(2u16) {
            2 => Some(METRES_PER_INCH),
            3 => Some(METRES_PER_CENTIMETRE),
            _ => description.metres_per_unit(),
        };
        let density = self
            .fractions(Tag::XResolution)?
            .zip(self.fractions(Tag::YResolution)?);
        Ok(density
            .zip(metres)
            .and_then(|(([x], [y]), metres)| per_metre([x, y], metres)))
    }

    pub fn read(&mut self, description: &Description) -> Result<Array> {
        let interpretation = self
            .decoder
            .get_tag_unsigned(Tag::PhotometricInterpretation)?;
        let samples = self.number(Tag::SamplesPerPixel)?.unwrap_or(1usize);
        let is_relabelled = match interpretation {
            GREY | YCBCR => false,
            // tifffile saves an array of booleans so, and does not mean its negative.
            NEGATIVE => description.is_of_array() && self.decoder.colortype()?.bit_depth() == 1,
            RGB => samples > 3,
            PALETTE | CMYK => true,
            _ => {
                return Err(fault!(
                    "its colours are not grey, RGB, a palette, CMYK or YCbCr"
                ));
            }
        };
        if is_relabelled {
            self.relabel_as_grey()?;
        }
        let (mut array, bits) = self.samples()?;
        let extras = (self.decoder.find_tag_unsigned_vec(Tag::ExtraSamples)?).unwrap_or_default();
        array.metadata.alpha =
            array.metadata.channels && matches!(extras[..], [PREMULTIPLIED | ALPHA]);
        match interpretation {
            PALETTE => colour::look_up(&array, &self.decoder.get_tag_u16_vec(Tag::ColorMap)?),
            CMYK => colour::from_inks(array),
            YCBCR => colour::from_luma(
                array,
                self.fractions(COEFFICIENTS)?,
                self.fractions(BLACK_AND_WHITE)?,
            ),
            _ if bits < 8 => Ok(colour::stretched(array, bits)),
            _ if array.metadata.alpha && extras == [PREMULTIPLIED] => {
                Ok(colour::straightened(array))
            }
            _ => Ok(array),
        }
    }

    /// The samples as they are stored, and the bits in each.
    fn samples(&mut self) -> Result<(Array, usize)> {
        let (width, height) = self.decoder.dimensions()?;
        let ([height, width], colour) =
            ([height as usize, width as usize], self.decoder.colortype()?);
        let (channels, bits) = (
            usize::from(colour.num_samples()),
            usize::from(colour.bit_depth()),
        );
        let count = limits::entries(&[height, width, channels])?;
        let layout = self.decoder.image_buffer_layout()?;
        let element = match (layout.sample_format, bits) {
            (SampleFormat::Uint, 1 | 2 | 4) if channels == 1 => Element::Unsigned(1),
            (SampleFormat::Uint, 8 | 16 | 32 | 64) => Element::Unsigned(bits / 8),
            (SampleFormat::Int, 8 | 16 | 32 | 64) => Element::Signed(bits / 8),
            (SampleFormat::IEEEFP, 16 | 32 | 64) => Element::Float(bits / 8),
            _ => return Err(fault!("its {bits}-bit samples are not supported")),
        };
        // The decoder would ignore this tag.
        require!(
            self.number(Tag::FillOrder)? != Some(2u16),
            "its bits are in reversed order, which is not supported"
        );
        let row_bytes = (width * channels * bits).div_ceil(8);
        self.claim(height * row_bytes, (channels * bits).div_ceil(8))?;

        let (planes, encoding) = (layout.planes, Encoding(element, ByteOrder::NATIVE));
        let values = encoding.fill(height * row_bytes / element.bytes(), |bytes| {
            match self.decoder.get_chunk_type() {
                ChunkType::Tile if planes > 1 => {
                    self.read_tiled_planes(bytes, [height, width], element.bytes())
                }
                _ => Ok(self.decoder.read_image_bytes(bytes)?),
            }
        })?;
        let values = if bits < 8 {
            let mut samples = memory::reserve(count)?;
            for row in values.bytes().chunks_exact(row_bytes) {
                samples
                    .extend((0..width).map(|x| row[x * bits / 8] << (x * bits % 8) >> (8 - bits)));
            }
            Values::Bytes(samples)
        } else if planes > 1 {
            let planes =
                Array::from_values(vec![channels, count / channels], element, values, false);
            planes.transposed().values
        } else {
            values
        };
        Ok((
            picture(vec![height, width], channels, element, values),
            bits,
        ))
    }

    /// Refuses a page, or a tile of it, that the file is too short to hold.
    fn claim(&mut self, bytes: usize, pixel_bytes: usize) -> Result<()> {
        let is_fax = self.number(Tag::Compression)? == Some(CompressionMethod::Fax4.to_u16());
        let discount = if is_fax { FAX_EXPANSION } else { 1 };
        self.claimed += bytes / discount;
        let tile = match (
            self.decoder.get_chunk_type(),
            self.decoder.chunk_dimensions(),
        ) {
            (ChunkType::Tile, (width, height)) => {
                limits::entries(&[height as usize, width as usize])?
            }
            (ChunkType::Strip, _) => 0,
        };
        limits::check_claim(
            self.claimed.max(tile * pixel_bytes / discount),
            limits::expanded(self.length),
        )
    }

    /// The decoder forgets that the bottom tiles overhang in every plane but the first.
    fn read_tiled_planes(
        &mut self,
        bytes: &mut [u8],
        [height, width]: [usize; 2],
        size: usize,
    ) -> Result<()> {
        let (across, down) = self.decoder.chunk_dimensions();
        let (across, down) = (across as usize, down as usize);
        let (mut tile, mut index) = (memory::zeros(across * down * size)?, 0);
        let row_bytes = width * size;
        for band in (bytes.chunks_mut(height * row_bytes))
            .flat_map(|plane| plane.chunks_mut(down * row_bytes))
        {
            for left in (0..width).step_by(across) {
                self.decoder.read_chunk_bytes(index, &mut tile)?;
                let rows = tile.chunks(across.min(width - left) * size);
                for (row, part) in band.chunks_mut(row_bytes).zip(rows) {
                    row[left * size..][..part.len()].copy_from_slice(part);
                }
                index += 1;
            }
        }
        Ok(())
    }

    /// The decoder refuses palettes and drops extra samples, but gives every sample as it is stored if
    /// the page is labelled grey. This changes the label in our copy of the file.
    fn relabel_as_grey(&mut self) -> Result<()> {
        let pages = &mut self.decoder;
        let directory = pages.ifd_pointer().ok_or_else(Fault::truncated)?.0 as usize;
        let is_big_endian = pages.byte_order() == tags::ByteOrder::BigEndian;
        let bytes = |word: u16| {
            if is_big_endian {
                word.to_be_bytes()
            } else {
                word.to_le_bytes()
            }
        };
        let file = pages.inner().get_mut();
        // BigTIFF has wider counts and values.
        let (count_bytes, value_bytes) = if file[2..4] == bytes(43) {
            (8, 8)
        } else {
            (2, 4)
        };
        let start = [
            Tag::PhotometricInterpretation.to_u16(),
            Type::SHORT.to_u16(),
        ]
        .map(bytes);
        let entry = (file[directory + count_bytes..].chunks_exact_mut(4 + 2 * value_bytes))
            .find(|entry| entry.starts_with(start.as_flattened()))
            .ok_or_else(|| fault!("its label of colours is not valid"))?;
        entry[4 + value_bytes..][..2].copy_from_slice(&bytes(GREY));
        Ok(pages.seek_to_image(self.index)?)
    }
}
