//! Numbers to and from their bytes.

use std::io::{self, Read, Write};
use std::ops::Range;

use half::f16;

use crate::array::Element::{self, Bool, Float, Signed, Unsigned};
use crate::array::{Values, each, widen};
use crate::error::{Result, fault};
use crate::{limits, memory};

/// Numbers are converted this many at a time.
const BLOCK: usize = 1 << 13;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum ByteOrder {
    Little,
    Big,
}

impl ByteOrder {
    pub const NATIVE: Self = Self::big_if(cfg!(target_endian = "big"));

    pub const fn big_if(is_big: bool) -> Self {
        if is_big { Self::Big } else { Self::Little }
    }
}

/// A number type in a byte order.
#[derive(Clone, Copy)]
pub(crate) struct Encoding(pub Element, pub ByteOrder);

impl Encoding {
    /// Reads `count` numbers from a source that can deliver at most `available` bytes.
    pub fn read(self, source: &mut dyn Read, count: usize, available: u64) -> Result<Values> {
        let (element, size) = (self.0, self.0.bytes());
        limits::check_claim(count.saturating_mul(size), available)?;
        let mut values = element.zeros(count)?;
        if Element::of(&values) == element {
            source.read_exact(values.bytes_mut())?;
            self.reorder(values.bytes_mut(), ByteOrder::NATIVE);
            return Ok(values);
        }
        let mut block = vec![0; BLOCK.min(count) * size];
        for start in (0..count).step_by(BLOCK) {
            let block = &mut block[..BLOCK.min(count - start) * size];
            source.read_exact(block)?;
            self.reorder(block, ByteOrder::Little);
            decode(element, block, &mut values, start)?;
        }
        Ok(values)
    }

    /// The `count` numbers that a decoder puts in a buffer.
    pub fn fill(self, count: usize, fill: impl FnOnce(&mut [u8]) -> Result<()>) -> Result<Values> {
        let mut values = self.0.zeros(count)?;
        if Element::of(&values) == self.0 {
            fill(values.bytes_mut())?;
            self.reorder(values.bytes_mut(), ByteOrder::NATIVE);
            return Ok(values);
        }
        drop(values);
        let mut bytes = memory::zeros(count * self.0.bytes())?;
        fill(&mut bytes)?;
        self.read(&mut &bytes[..], count, u64::MAX)
    }

    /// The number at an offset in a header.
    pub fn get(self, header: &[u8], offset: usize) -> f64 {
        let number = self.read(&mut &header[offset..], 1, u64::MAX);
        number.expect("the header has this field").get(0)
    }

    /// Sets the number at an offset in a header.
    pub fn put(self, header: &mut [u8], offset: usize, number: f64) {
        let field = &mut header[offset..][..self.0.bytes()];
        encode(self.0, &[number], field);
        self.reorder(field, ByteOrder::Little);
    }

    /// Writes numbers, which for an integer type must be whole and in range.
    pub fn write(self, values: &Values, sink: &mut dyn Write) -> io::Result<()> {
        self.in_blocks(values, 0..values.len(), |bytes| sink.write_all(bytes))
    }

    /// Hands over the bytes of some of the values.
    pub fn in_blocks<E>(
        self,
        values: &Values,
        range: Range<usize>,
        mut take: impl FnMut(&[u8]) -> std::result::Result<(), E>,
    ) -> std::result::Result<(), E> {
        let (Self(element, order), size) = (self, self.0.bytes());
        if Element::of(values) == element && (order == ByteOrder::NATIVE || size == 1) {
            return take(&values.bytes()[range.start * size..range.end * size]);
        }
        let (mut wide, mut block) = (Vec::new(), Vec::new());
        for start in range.clone().step_by(BLOCK) {
            let part = start..range.end.min(start + BLOCK);
            wide.clear();
            each!(values, numbers => wide.extend(numbers[part].iter().map(|&x| widen(x))));
            block.resize(wide.len() * size, 0);
            encode(element, &wide, &mut block);
            self.reorder(&mut block, ByteOrder::Little);
            take(&block)?;
        }
        Ok(())
    }

    /// Turns bytes from this order into another, or back.
    pub fn reorder(self, bytes: &mut [u8], other: ByteOrder) {
        // Sizes that are known at compile time vectorise.
        fn reverse<const N: usize>(bytes: &mut [u8]) {
            (bytes.as_chunks_mut::<N>().0.iter_mut()).for_each(|number| number.reverse());
        }
        match self.0.bytes() {
            size if size == 1 || self.1 == other => (),
            2 => reverse::<2>(bytes),
            4 => reverse::<4>(bytes),
            8 => reverse::<8>(bytes),
            size => bytes.chunks_exact_mut(size).for_each(<[u8]>::reverse),
        }
    }
}

/// Decodes little-endian numbers of a type that is not held as it is, into the values from `start`.
fn decode(element: Element, bytes: &[u8], values: &mut Values, start: usize) -> Result<()> {
    macro_rules! by {
        ($numbers:ident, $value:expr) => {
            for (number, &bytes) in $numbers[start..].iter_mut().zip(bytes.as_chunks().0) {
                *number = $value(bytes);
            }
        };
    }
    match (element, values) {
        (Bool, Values::Bytes(v)) => by!(v, |[byte]: [u8; 1]| u8::from(byte != 0)),
        (Signed(1), Values::Shorts(v)) => by!(v, |b| i8::from_le_bytes(b).into()),
        (Signed(3), Values::Single(v)) => {
            by!(
                v,
                |[a, b, c]: [u8; 3]| (i32::from_le_bytes([0, a, b, c]) >> 8) as f32
            )
        }
        (Float(2), Values::Single(v)) => by!(v, |b| f16::from_le_bytes(b).into()),
        (Signed(4), Values::Double(v)) => by!(v, |b| i32::from_le_bytes(b).into()),
        (Unsigned(4), Values::Double(v)) => by!(v, |b| u32::from_le_bytes(b).into()),
        (Signed(8), Values::Double(v)) => by!(v, |b| i64::from_le_bytes(b) as f64),
        (Unsigned(8), Values::Double(v)) => by!(v, |b| u64::from_le_bytes(b) as f64),
        (Float(16), Values::Double(v)) => by!(v, |b| long_double(u128::from_le_bytes(b))),
        _ => return Err(fault!("its {element} are not supported")),
    }
    Ok(())
}

/// Encodes numbers as little-endian ones. Floats are of 2, 4 or 8 bytes.
fn encode(element: Element, numbers: &[f64], bytes: &mut [u8]) {
    fn by<const N: usize>(numbers: &[f64], bytes: &mut [u8], bits: impl Fn(f64) -> u64) {
        for (bytes, &number) in bytes.as_chunks_mut::<N>().0.iter_mut().zip(numbers) {
            bytes.copy_from_slice(&bits(number).to_le_bytes()[..N]);
        }
    }
    let whole = |x: f64| x as i64 as u64;
    match (element, element.bytes()) {
        (Float(2), _) => by::<2>(numbers, bytes, |x| f16::from_f64(x).to_bits().into()),
        (Float(4), _) => by::<4>(numbers, bytes, |x| (x as f32).to_bits().into()),
        (Float(_), _) => by::<8>(numbers, bytes, f64::to_bits),
        (Unsigned(8), _) => by::<8>(numbers, bytes, |x| x as u64),
        (_, 1) => by::<1>(numbers, bytes, whole),
        (_, 2) => by::<2>(numbers, bytes, whole),
        (_, 3) => by::<3>(numbers, bytes, whole),
        (_, 4) => by::<4>(numbers, bytes, whole),
        _ => by::<8>(numbers, bytes, whole),
    }
}

/// C's `long double`. Files do not say which kind they hold, so, like NumPy, take this machine's:
/// x87's 80 bits, or IEEE's 128.
fn long_double(bits: u128) -> f64 {
    let (head, mantissa) = if cfg!(any(target_arch = "x86", target_arch = "x86_64")) {
        ((bits >> 64) as u16, bits as u64)
    } else {
        ((bits >> 112) as u16, (bits >> 49) as u64 | 1 << 63)
    };
    let magnitude = match i32::from(head & 0x7fff) {
        0 => 0.0,
        0x7fff if mantissa << 1 != 0 => f64::NAN,
        exponent => mantissa as f64 / 2f64.powi(63) * 2f64.powi(exponent - 16383),
    };
    if head >> 15 == 1 {
        -magnitude
    } else {
        magnitude
    }
}
