//! Gathering a page's samples, as they are stored, from its strips or tiles.

use tiff::tags::Tag;

use super::YCBCR;
use super::compression::Compression;
use super::page::Pages;
use super::tags::no_data;
use crate::array::{Array, Element};
use crate::binary::{ByteOrder, Encoding};
use crate::error::{Fault, Result, fault, require};
use crate::picture::picture;
use crate::{limits, memory};

// Values of the predictor.
const DIFFERENCES: u16 = 2;
const FLOAT_DIFFERENCES: u16 = 3;

pub(super) struct Storage {
    /// Height, width and samples in a pixel.
    shape: [usize; 3],
    /// The same for a strip or a tile. If each sample has a plane of its own, a chunk has one.
    chunk: [usize; 3],
    pub bits: usize,
    encoding: Encoding,
    compression: Compression,
    predictor: u16,
    /// The offset and the length of each chunk.
    places: Vec<(usize, usize)>,
    /// What a chunk holds that GDAL has left out.
    blank: f64,
}

impl Storage {
    pub fn of(pages: &mut Pages) -> Result<Self> {
        let shape @ [height, width, samples] = pages.shape()?;
        let bits = pages.number(Tag::BitsPerSample)?.unwrap_or(1usize);
        let element = match (pages.number(Tag::SampleFormat)?.unwrap_or(1u16), bits) {
            (1, 1..=16 | 32 | 64) => Element::Unsigned(bits.div_ceil(8)),
            (2, 8 | 16 | 32 | 64) => Element::Signed(bits / 8),
            (3, 16 | 32 | 64) => Element::Float(bits / 8),
            _ => return Err(fault!("its kind of {bits}-bit samples is not supported")),
        };
        let compression = Compression::of(pages)?;
        require!(
            pages.number(Tag::PhotometricInterpretation)? != Some(YCBCR)
                || compression.is_jpeg()
                || pages.numbers::<u16>(Tag::ChromaSubsampling)? == [1, 1],
            "its subsampled YCbCr is not supported"
        );
        let together = match pages.number(Tag::PlanarConfiguration)? {
            Some(2u16) => 1,
            _ => samples,
        };
        let tile = (pages.number(Tag::TileLength)?).zip(pages.number(Tag::TileWidth)?);
        let offsets = pages.numbers(Tag::TileOffsets)?;
        let ((down, across), offsets, lengths) = match tile.filter(|_| !offsets.is_empty()) {
            Some(tile) => (tile, offsets, Tag::TileByteCounts),
            None => {
                let rows = pages.number(Tag::RowsPerStrip)?.unwrap_or(height);
                let offsets = pages.numbers(Tag::StripOffsets)?;
                ((rows.min(height), width), offsets, Tag::StripByteCounts)
            }
        };
        let chunk = [down, across, together];
        require!(limits::entries(&chunk)? > 0, "its tiles are empty");
        Ok(Self {
            shape,
            chunk,
            bits,
            encoding: Encoding(element, pages.order()),
            compression,
            predictor: pages.number(Tag::Predictor)?.unwrap_or(1),
            places: offsets.into_iter().zip(pages.numbers(lengths)?).collect(),
            blank: no_data(pages).unwrap_or(0.0),
        })
    }

    fn bytes(&self, [height, width, samples]: [usize; 3]) -> usize {
        height * (width * samples * self.bits).div_ceil(8)
    }

    /// The bytes in all chunks, discounted if the compression expands further than most.
    pub fn claim(&self) -> Result<usize> {
        let bytes = self.bytes(self.chunk).checked_mul(self.places.len());
        let bytes = bytes.filter(|&bytes| bytes < 1 << 48);
        Ok((bytes.ok_or_else(Fault::truncated)?).div_ceil(self.compression.extra_expansion()))
    }

    /// How many such pages, one after another, a file of this length has room for.
    pub fn repeats(&self, length: usize) -> usize {
        let start = self.places.first().filter(|_| self.compression.is_none());
        start.map_or(1, |start| {
            length.saturating_sub(start.0) / self.bytes(self.shape)
        })
    }

    /// Reads this page, or one that lies so many `later` in a run without headers.
    pub fn read(&self, file: &[u8], later: usize) -> Result<Array> {
        let ([height, width, samples], [down, across, together]) = (self.shape, self.chunk);
        let (element, count) = (self.encoding.0, height * width * samples);
        let (pixel, planes) = (together * element.bytes(), samples / together);
        let is_whole_rows = across == width && self.bits == 8 * element.bytes();
        let mut places = self.places.iter();
        let mut decode = |buffer: &mut [u8]| {
            let &(offset, length) = places.next().ok_or_else(Fault::truncated)?;
            if (offset, length) == (0, 0) {
                return self.fill_blank(buffer);
            }
            let data = file.get(offset.saturating_add(later * self.bytes(self.shape))..);
            let data = data.ok_or_else(Fault::truncated)?;
            (self.compression).decode(data, length, self.chunk, buffer)?;
            self.undo_predictor(buffer);
            Ok(())
        };
        let values = self.encoding.fill(count, |bytes| {
            let mut scratch = memory::zeros(self.bytes(self.chunk) * usize::from(!is_whole_rows))?;
            let (row_bytes, stored_bytes) = (width * pixel, self.bytes([1, across, together]));
            let planes = bytes.chunks_mut(height * row_bytes);
            for band in planes.flat_map(|plane| plane.chunks_mut(down * row_bytes)) {
                if is_whole_rows {
                    decode(band)?;
                    continue;
                }
                let stored = &mut scratch[..band.len() / row_bytes * stored_bytes];
                for left in (0..width).step_by(across) {
                    decode(stored)?;
                    let part = left * pixel..width.min(left + across) * pixel;
                    for (row, from) in band.chunks_mut(row_bytes).zip(stored.chunks(stored_bytes)) {
                        self.unpack(from, &mut row[part.clone()]);
                    }
                }
            }
            Ok(())
        })?;
        let planes = Array::from_values(vec![planes, count / planes], element, values, false);
        Ok(picture(
            vec![height, width],
            samples,
            element,
            planes.transposed().values,
        ))
    }

    fn fill_blank(&self, buffer: &mut [u8]) -> Result<()> {
        let mut blank = vec![];
        self.encoding.write(&vec![self.blank].into(), &mut blank)?;
        (buffer.iter_mut().zip(blank.iter().cycle())).for_each(|(byte, &blank)| *byte = blank);
        Ok(())
    }

    /// Samples that do not fill their bytes follow one another, the highest bit first.
    fn unpack(&self, stored: &[u8], row: &mut [u8]) {
        let (size, bits) = (self.encoding.0.bytes(), self.bits);
        if bits == 8 * size {
            return row.copy_from_slice(&stored[..row.len()]);
        }
        for (index, sample) in row.chunks_exact_mut(size).enumerate() {
            let byte = |next: usize| stored.get(index * bits / 8 + next).copied().unwrap_or(0);
            let window = u32::from_be_bytes([byte(0), byte(1), byte(2), 0]);
            let value = window << (index * bits % 8) >> (32 - bits);
            sample.copy_from_slice(&value.to_be_bytes()[4 - size..]);
        }
        self.encoding.reorder(row, ByteOrder::Big);
    }

    fn undo_predictor(&self, rows: &mut [u8]) {
        let ([_, across, together], size) = (self.chunk, self.encoding.0.bytes());
        for row in rows.chunks_mut(self.bytes([1, across, together])) {
            if self.predictor == DIFFERENCES {
                self.encoding.reorder(row, ByteOrder::Little);
                match size {
                    1 => accumulate::<1>(row, together),
                    2 => accumulate::<2>(row, together),
                    4 => accumulate::<4>(row, together),
                    _ => accumulate::<8>(row, together),
                }
                self.encoding.reorder(row, ByteOrder::Little);
            } else if self.predictor == FLOAT_DIFFERENCES {
                // The highest byte of every float comes first, then every second byte, and so on.
                accumulate::<1>(row, together);
                let (planes, count) = (row.to_vec(), row.len() / size);
                for (index, number) in row.chunks_exact_mut(size).enumerate() {
                    (number.iter_mut().zip(0..))
                        .for_each(|(byte, k)| *byte = planes[k * count + index]);
                }
                self.encoding.reorder(row, ByteOrder::Big);
            }
        }
    }
}

/// Adds to each little-endian integer the one that lies `step` before it.
fn accumulate<const N: usize>(row: &mut [u8], step: usize) {
    let numbers = row.as_chunks_mut::<N>().0;
    let value = |bytes: [u8; N]| {
        bytes
            .iter()
            .rev()
            .fold(0, |high: u64, &low| high << 8 | u64::from(low))
    };
    for index in step..numbers.len() {
        let sum = value(numbers[index]).wrapping_add(value(numbers[index - step]));
        numbers[index].copy_from_slice(&sum.to_le_bytes()[..N]);
    }
}
