//! Decompressing one strip or tile.

use std::borrow::Cow;
use std::io::Read;

use flate2::bufread::ZlibDecoder;
use ruzstd::decoding::StreamingDecoder;
use tiff::tags::Tag;
use weezl::BitOrder;
use zune_jpeg::JpegDecoder;
use zune_jpeg::zune_core::bytestream::ZCursor;
use zune_jpeg::zune_core::options::DecoderOptions;

use super::NAME;
use super::page::Pages;
use crate::error::{Fault, Result, fault};

enum Method {
    None,
    Lzw,
    Deflate,
    PackBits,
    Zstandard,
    Fax,
    /// With the tables that all chunks share, if they do.
    Jpeg(Vec<u8>),
}

pub(super) struct Compression {
    method: Method,
    /// Whether the lowest bit of each byte comes first.
    is_reversed: bool,
}

impl Compression {
    pub fn of(pages: &mut Pages) -> Result<Self> {
        let method = match pages.number(Tag::Compression)?.unwrap_or(1u16) {
            1 => Method::None,
            4 => Method::Fax,
            5 => Method::Lzw,
            7 => Method::Jpeg(pages.entry(Tag::JPEGTables).map_or(vec![], |entry| entry.1)),
            8 | 32946 => Method::Deflate,
            32773 => Method::PackBits,
            34926 | 50000 => Method::Zstandard,
            other => {
                return Err(fault!(
                    "its compression (number {other}) is not supported: resave it with LZW or deflate"
                ));
            }
        };
        Ok(Self {
            method,
            is_reversed: pages.number(Tag::FillOrder)? == Some(2u16),
        })
    }

    pub fn is_none(&self) -> bool {
        matches!(self.method, Method::None)
    }

    pub fn is_jpeg(&self) -> bool {
        matches!(self.method, Method::Jpeg(_))
    }

    /// These two code a blank area so briefly that it expands this many times further than usual.
    pub fn extra_expansion(&self) -> usize {
        match self.method {
            Method::Fax | Method::Zstandard => 16,
            _ => 1,
        }
    }

    /// Fills the buffer with the first rows of a chunk of this shape, from the start of the data.
    pub fn decode(
        &self,
        data: &[u8],
        length: usize,
        shape: [usize; 3],
        buffer: &mut [u8],
    ) -> Result<()> {
        // Some writers misstate the length of data that is not compressed.
        let length = if self.is_none() { buffer.len() } else { length };
        let mut data = Cow::from(data.get(..length).ok_or_else(Fault::truncated)?);
        if self.is_reversed {
            data = data.iter().map(|byte| byte.reverse_bits()).collect();
        }
        let mut drain = |source: &mut dyn Read| source.read_exact(buffer).map_err(corrupt);
        match &self.method {
            Method::None => drain(&mut &data[..]),
            Method::Deflate => drain(&mut ZlibDecoder::new(&data[..])),
            Method::Zstandard => drain(&mut StreamingDecoder::new(&data[..]).map_err(corrupt)?),
            Method::Jpeg(tables) => drain(&mut &jpeg(tables, &data, shape)?[..]),
            Method::Lzw => lzw(&data, buffer),
            Method::PackBits => pack_bits(&data, buffer).ok_or_else(Fault::truncated),
            Method::Fax => group_4(&data, shape[1], buffer)
                .ok_or_else(|| corrupt("its fax codes are not valid")),
        }
    }
}

fn corrupt(cause: impl std::fmt::Display) -> Fault {
    Fault::corrupt(NAME, cause)
}

fn lzw(mut data: &[u8], mut buffer: &mut [u8]) -> Result<()> {
    let mut decoder = weezl::decode::Decoder::with_tiff_size_switch(BitOrder::Msb, 8);
    loop {
        let step = decoder.decode_bytes(data, buffer);
        (data, buffer) = (&data[step.consumed_in..], &mut buffer[step.consumed_out..]);
        // Not every writer ends with the code for the end.
        if buffer.is_empty() {
            return Ok(());
        }
        step.status.map_err(corrupt)?;
        if step.consumed_in + step.consumed_out == 0 {
            return Err(Fault::truncated());
        }
    }
}

fn pack_bits(mut data: &[u8], mut buffer: &mut [u8]) -> Option<()> {
    while !buffer.is_empty() {
        let code = *data.split_off_first()? as i8;
        let count = buffer.len().min(usize::from(code.unsigned_abs()) + 1);
        match code {
            i8::MIN => (),
            0.. => (buffer.split_off_mut(..count)?).copy_from_slice(data.split_off(..count)?),
            _ => (buffer.split_off_mut(..count)?).fill(*data.split_off_first()?),
        }
    }
    Some(())
}

fn group_4(data: &[u8], width: usize, buffer: &mut [u8]) -> Option<()> {
    buffer.fill(0);
    let mut rows = buffer.chunks_mut(width.div_ceil(8));
    let (width, height) = (width.try_into().ok()?, rows.len().try_into().ok());
    fax::decoder::decode_g4(data.iter().copied(), width, height, |changes| {
        let Some(row) = rows.next() else { return };
        // Runs are white and black in turn, and black is 1.
        for run in changes.chunks(2) {
            let black = run[0]..run.get(1).map_or(width, |&end| end.min(width));
            black.for_each(|x| row[usize::from(x / 8)] |= 0x80 >> (x % 8));
        }
    })?;
    rows.next().is_none().then_some(())
}

/// The samples in the colour space that they are stored in.
fn jpeg(tables: &[u8], data: &[u8], [height, width, samples]: [usize; 3]) -> Result<Vec<u8>> {
    // The tables are a file of their own, whose last marker and the data's first are dropped.
    let file = match tables.split_last_chunk::<2>() {
        Some((tables, _)) => [tables, data.get(2..).unwrap_or_default()].concat(),
        None => data.to_vec(),
    };
    let options = DecoderOptions::default()
        .set_max_width(width)
        .set_max_height(height);
    let mut decoder = JpegDecoder::new_with_options(ZCursor::new(file), options);
    decoder.decode_headers().map_err(corrupt)?;
    let is_chunk = |info: zune_jpeg::ImageInfo| {
        (info.width.into(), info.components.into()) == (width, samples)
    };
    let space = decoder
        .input_colorspace()
        .filter(|_| decoder.info().is_some_and(is_chunk));
    let space = space.ok_or_else(|| corrupt("its JPEG data are of another size"))?;
    decoder.set_options(options.jpeg_set_out_colorspace(space));
    decoder.decode().map_err(corrupt)
}
