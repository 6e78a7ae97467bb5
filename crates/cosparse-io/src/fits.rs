//! FITS images and cubes, after version 4.0 of the standard. Axes are in astropy's order.
//!
//! An output takes over every card of the input's header but those that say how it was stored.

use std::io::{self, Read, Write};

use crate::array::Element::{self, Float, Signed, Unsigned};
use crate::array::{Array, Fact, Matrix, Medium};
use crate::binary::{ByteOrder, Encoding};
use crate::codec::{Codec, Complex, Family, Numbers, Output, Writer};
use crate::conform::USUAL;
use crate::error::{Fault, Result, fault, require};
use crate::source::{Input, stream};
use crate::variable::choose_variable;
use crate::{limits, no_data};

const NAME: &str = "FITS";
/// The primary header has the key 0, and an extension's the key 1.
const HEADER: Fact = "FITS header";
/// The note on an image that is not alone in its file.
pub(crate) const OTHER_EXTENSIONS: &str = "holds none of the input's other extensions";

pub(crate) const CODEC: Codec = Codec {
    name: NAME,
    family: Family::Media,
    has_names: true,
    read,
    writer: Some(Writer {
        holds_shape: |shape, _| !shape.is_empty(),
        numbers: Numbers::Listed(USUAL),
        complex: Complex::Magnitude,
        keeps: &[HEADER],
        needs: None,
        write,
    }),
    successor: None,
};

const CARD: usize = 80;
const BLOCK: usize = 36 * CARD;
/// These, and each `NAXISn`, would be untrue of an output.
const STORAGE_KEYS: &str = "SIMPLE XTENSION BITPIX PCOUNT GCOUNT GROUPS EXTEND NEXTEND BSCALE BZERO \
                            BLANK DATAMIN DATAMAX CHECKSUM DATASUM";

/// The cards before `END`.
struct Header(Vec<[u8; CARD]>);

fn key(card: &[u8; CARD]) -> &[u8] {
    card[..8].trim_ascii_end()
}

impl Header {
    /// `None` unless the first card has this key. Anything may follow the last extension.
    fn read(source: &mut dyn Read, first: &str) -> Result<Option<Self>> {
        let (mut cards, mut block) = (vec![], vec![]);
        source.take(BLOCK as u64).read_to_end(&mut block)?;
        if !block.starts_with(first.as_bytes()) {
            return Ok(None);
        }
        limits::check_claim(BLOCK, block.len() as u64)?;
        loop {
            for card in block.as_chunks().0 {
                if key(card) == b"END" {
                    return Ok(Some(Self(cards)));
                }
                cards.push(*card);
            }
            source.read_exact(&mut block)?;
        }
    }

    /// A card's value, without its quotes or its comment.
    fn text(&self, name: &str) -> Option<&str> {
        let card = (self.0.iter()).find(|card| key(card) == name.as_bytes() && card[8] == b'=')?;
        let (value, end) = match card[9..].trim_ascii_start() {
            [b'\'', quoted @ ..] => (quoted, b'\''),
            bare => (bare, b'/'),
        };
        str::from_utf8(value.split(|&byte| byte == end).next()?.trim_ascii()).ok()
    }

    fn number(&self, name: &str) -> Option<f64> {
        self.text(name)?.replace(['D', 'd'], "e").parse().ok()
    }

    fn required(&self, name: &str) -> Result<f64> {
        let lacks = || Fault::corrupt(NAME, format!("a header has no number for {name}"));
        self.number(name).ok_or_else(lacks)
    }

    /// The slowest axis first.
    fn shape(&self) -> Result<Vec<usize>> {
        let axes = (1..=(self.required("NAXIS")? as usize).min(999)).rev();
        (axes.map(|axis| Ok(self.required(&format!("NAXIS{axis}"))? as usize))).collect()
    }

    /// The length of the data that follow, before they are padded.
    fn data_bytes(&self) -> Result<u64> {
        let mut shape = self.shape()?;
        shape.pop_if(|_| self.text("GROUPS") == Some("T"));
        let entries = shape.iter().map(|&side| side as f64).reduce(|a, b| a * b);
        let group = self.number("PCOUNT").unwrap_or(0.0) + entries.unwrap_or(0.0);
        Ok(
            (self.required("BITPIX")?.abs() / 8.0 * self.number("GCOUNT").unwrap_or(1.0) * group)
                as u64,
        )
    }

    /// As astropy lists it, with the version after a comma unless that is the first.
    fn name(&self, index: usize) -> String {
        match (self.text("EXTNAME"), self.number("EXTVER").unwrap_or(1.0)) {
            (Some(name), 1.0) => name.into(),
            (Some(name), version) => format!("{name},{version}"),
            (None, _) => index.to_string(),
        }
    }

    /// The cards that an output takes over.
    fn kept(&self) -> Vec<u8> {
        let is_storage = |key: &[u8]| {
            key.starts_with(b"NAXIS")
                || STORAGE_KEYS.split(' ').any(|other| other.as_bytes() == key)
        };
        self.0
            .iter()
            .filter(|card| !is_storage(key(card)))
            .flatten()
            .copied()
            .collect()
    }
}

fn read(input: &Input) -> Result<Matrix> {
    let (mut source, available) = stream(input.path)?;
    let mut next = Header::read(&mut source, "SIMPLE  =")?;
    let primary = next
        .as_ref()
        .ok_or_else(|| fault!("not a FITS file"))?
        .kept();
    let (mut names, mut found, mut index, mut with_data) = (vec![], None, 0, 0);
    while let Some(header) = next {
        let (bytes, name) = (header.data_bytes()?, header.name(index));
        let is_image = header.text("XTENSION").is_none_or(|kind| kind == "IMAGE")
            && header.text("GROUPS") != Some("T");
        let is_packed = header.text("ZIMAGE") == Some("T");
        let is_wanted = input.variable.is_none_or(|wanted| {
            [&name, &format!("{name},1"), &index.to_string()]
                .iter()
                .any(|name| name.eq_ignore_ascii_case(wanted))
        });
        let mut data = (&mut source).take(bytes);
        if bytes > 0 && (is_image || is_packed) {
            names.push(name);
            if is_wanted && found.is_none() {
                require!(
                    !is_packed,
                    "its image is compressed in tiles: run funpack on it"
                );
                let mut array = image(&header, &mut data, available)?;
                array.metadata.keep(HEADER, 0, primary.clone());
                if index > 0 {
                    array.metadata.keep(HEADER, 1, header.kept());
                }
                found = Some(array);
            }
        }
        let padding = (BLOCK as u64 - bytes % BLOCK as u64) % BLOCK as u64;
        data.set_limit(data.limit().saturating_add(padding));
        io::copy(&mut data, &mut io::sink())?;
        (index, with_data) = (index + 1, with_data + usize::from(bytes > 0));
        next = Header::read(&mut source, "XTENSION=")?;
    }
    if input.variable.is_none() || found.is_none() {
        choose_variable(&names, input.variable)?;
    }
    let mut array = found.expect("an image was chosen");
    array.metadata.change = (with_data > 1).then_some(OTHER_EXTENSIONS);
    Ok(Matrix::Dense(array))
}

/// FITS has unsigned bytes and wider integers that are signed. It holds the other kind with this
/// `BZERO`, which flips the highest bit.
fn zero_of(element: Element) -> Option<i128> {
    match element {
        Signed(1) => Some(-128),
        Unsigned(bytes @ 2..) => Some(1 << (8 * bytes - 1)),
        _ => None,
    }
}

fn flip_signs(bytes: &mut [u8], element: Element) {
    (bytes.iter_mut().step_by(element.bytes())).for_each(|byte| *byte ^= 0x80);
}

fn image(header: &Header, source: &mut dyn Read, available: u64) -> Result<Array> {
    let (stored, flipped) = match header.required("BITPIX")? as i64 {
        8 => (Unsigned(1), Signed(1)),
        bits @ (16 | 32 | 64) => (Signed(bits as usize / 8), Unsigned(bits as usize / 8)),
        bits @ (-32 | -64) => (Float(-bits as usize / 8), Float(0)),
        bits => return Err(Fault::corrupt(NAME, format!("its BITPIX is {bits}"))),
    };
    let (slope, zero) = (
        header.number("BSCALE").unwrap_or(1.0),
        header.number("BZERO").unwrap_or(0.0),
    );
    let shift = zero_of(flipped)
        .map(|shift| shift as f64)
        .filter(|&shift| (slope, zero) == (1.0, shift));
    let (element, shape) = (shift.map_or(stored, |_| flipped), header.shape()?);
    let count = limits::entries(&shape)?;
    limits::check_claim(count * element.bytes(), available)?;
    let values = Encoding(element, ByteOrder::Big).fill(count, |bytes| {
        source.read_exact(bytes)?;
        if shift.is_some() {
            flip_signs(bytes, element);
        }
        Ok(())
    })?;

    let (mut array, shift) = (
        Array::from_values(shape, element, values, false),
        shift.unwrap_or(0.0),
    );
    array.metadata.medium = Medium::Picture;
    array.metadata.no_data =
        (header.number("BLANK").filter(|_| element.is_integer())).map(|blank| blank + shift);
    no_data::replace(&mut array, f64::NAN);
    // The standard takes NaN for a pixel that is undefined.
    array.metadata.no_data = array.values.position(f64::is_nan).map(|_| f64::NAN);
    array.rescale(slope, zero - shift);
    Ok(array)
}

fn write(array: Array, output: &mut Output) -> Result<()> {
    let (metadata, element) = (&array.metadata, array.metadata.element);
    let card = |key: &str, value: &dyn std::fmt::Display| {
        format!("{:CARD$}", format!("{key:8}= {value:>20}"))
    };
    let bits = 8 * element.bytes() as i64 * if element.is_integer() { 1 } else { -1 };
    let mut storage = card("BITPIX", &bits) + &card("NAXIS", &array.shape.len());
    storage.extend(
        (array.shape.iter().rev().zip(1..)).map(|(side, axis)| card(&format!("NAXIS{axis}"), side)),
    );
    let scale = zero_of(element).map(|zero| card("BSCALE", &1) + &card("BZERO", &zero));
    let (simple, primary) = (
        card("SIMPLE", &"T"),
        metadata.record(HEADER, 0).unwrap_or_default(),
    );
    let headers = match metadata.record(HEADER, 1) {
        None => vec![(
            simple + &storage + scale.as_deref().unwrap_or_default(),
            primary,
        )],
        Some(extension) => {
            let start = format!("{:CARD$}", "XTENSION= 'IMAGE   '")
                + &storage
                + &card("PCOUNT", &0)
                + &card("GCOUNT", &1);
            vec![
                (
                    simple + &card("BITPIX", &8) + &card("NAXIS", &0) + &card("EXTEND", &"T"),
                    primary,
                ),
                (start + scale.as_deref().unwrap_or_default(), extension),
            ]
        }
    };
    let pad = |sink: &mut dyn Write, length: usize, byte: u8| {
        sink.write_all(&vec![byte; length.next_multiple_of(BLOCK) - length])
    };
    output.stream(|sink| {
        for (start, kept) in &headers {
            let header = [start.as_bytes(), kept, b"END"].concat();
            sink.write_all(&header)?;
            pad(sink, header.len(), b' ')?;
        }
        Encoding(element, ByteOrder::Big).in_blocks(&array.values, 0..array.size(), |bytes| {
            let mut bytes = std::borrow::Cow::from(bytes);
            if scale.is_some() {
                flip_signs(bytes.to_mut(), element);
            }
            sink.write_all(&bytes)
        })?;
        Ok(pad(sink, array.size() * element.bytes(), 0)?)
    })
}
