//! The number types that files hold, and their bytes.

use std::io::{self, Read, Write};

use half::f16;

use crate::array::Values;
use crate::error::Result;
use crate::limits;

/// How a file stores one real number, or one part of a complex number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Element {
    /// One byte, zero or one.
    Bool,
    /// An unsigned integer of so many bytes.
    Unsigned(usize),
    /// A signed integer of so many bytes.
    Signed(usize),
    /// A floating-point number of so many bytes.
    Float(usize),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum ByteOrder {
    Little,
    Big,
}

impl ByteOrder {
    pub const NATIVE: Self = if cfg!(target_endian = "big") {
        Self::Big
    } else {
        Self::Little
    };
}

/// Numbers are converted this many at a time.
const BLOCK: usize = 1 << 13;

impl Element {
    /// Whether this type holds whole numbers only.
    pub fn is_integer(self) -> bool {
        !matches!(self, Self::Float(_))
    }

    pub(crate) fn bytes(self) -> usize {
        match self {
            Self::Bool => 1,
            Self::Unsigned(bytes) | Self::Signed(bytes) | Self::Float(bytes) => bytes,
        }
    }

    /// The least and the greatest value of an integer type.
    pub(crate) fn range(self) -> Option<(f64, f64)> {
        let count = 256f64.powi(self.bytes() as i32);
        match self {
            Self::Bool => Some((0.0, 1.0)),
            Self::Unsigned(_) => Some((0.0, count - 1.0)),
            Self::Signed(_) => Some((-count / 2.0, count / 2.0 - 1.0)),
            Self::Float(_) => None,
        }
    }

    /// Whether `f32` holds every value of this type.
    pub(crate) fn fits_single(self) -> bool {
        self.bytes() <= 3 || self == Self::Float(4)
    }

    /// Reads `count` numbers from a source that can deliver at most `available` bytes.
    pub(crate) fn read(
        self,
        source: &mut dyn Read,
        order: ByteOrder,
        count: usize,
        available: u64,
    ) -> Result<Values> {
        limits::check_claim(count.saturating_mul(self.bytes()), available)?;
        let mut values = Values::reserve(self, count)?;
        let mut block = vec![0; BLOCK.min(count) * self.bytes()];
        while values.len() < count {
            let block = &mut block[..BLOCK.min(count - values.len()) * self.bytes()];
            source.read_exact(block)?;
            if order == ByteOrder::Big {
                block
                    .chunks_exact_mut(self.bytes())
                    .for_each(<[u8]>::reverse);
            }
            self.append(block, &mut values);
        }
        Ok(values)
    }

    /// Decodes a whole buffer.
    pub(crate) fn decode(self, mut bytes: &[u8], order: ByteOrder) -> Result<Values> {
        let count = bytes.len() / self.bytes();
        self.read(&mut bytes, order, count, u64::MAX)
    }

    /// Appends little-endian numbers. The common types have loops of their own, which vectorise.
    fn append(self, bytes: &[u8], values: &mut Values) {
        match (self, values) {
            (Self::Float(4), Values::Single(values)) => {
                values.extend(bytes.as_chunks().0.iter().map(|&b| f32::from_le_bytes(b)));
            }
            (Self::Float(8), Values::Double(values)) => {
                values.extend(bytes.as_chunks().0.iter().map(|&b| f64::from_le_bytes(b)));
            }
            (Self::Unsigned(1), Values::Single(values)) => {
                values.extend(bytes.iter().map(|&b| f32::from(b)));
            }
            (_, values) => {
                bytes
                    .chunks_exact(self.bytes())
                    .for_each(|b| values.push(self.value(b)));
            }
        }
    }

    fn value(self, bytes: &[u8]) -> f64 {
        let bits = bytes
            .iter()
            .rev()
            .fold(0, |bits, &byte| bits << 8 | u128::from(byte));
        let unused = 64usize.saturating_sub(8 * bytes.len());
        match self {
            Self::Bool => f64::from(bits != 0),
            Self::Unsigned(_) => bits as u64 as f64,
            Self::Signed(_) => ((bits as i64) << unused >> unused) as f64,
            Self::Float(2) => f16::from_bits(bits as u16).into(),
            Self::Float(4) => f32::from_bits(bits as u32).into(),
            Self::Float(8) => f64::from_bits(bits as u64),
            Self::Float(_) => long_double(bits),
        }
    }

    /// Writes numbers, which for an integer type must be whole and in range. Floats are of 2, 4 or
    /// 8 bytes.
    pub(crate) fn write(
        self,
        values: &Values,
        order: ByteOrder,
        sink: &mut dyn Write,
    ) -> io::Result<()> {
        let mut block = Vec::with_capacity(BLOCK * self.bytes());
        for start in (0..values.len()).step_by(BLOCK) {
            block.clear();
            for index in start..values.len().min(start + BLOCK) {
                block
                    .extend_from_slice(&self.bits(values.get(index)).to_le_bytes()[..self.bytes()]);
            }
            if order == ByteOrder::Big {
                block
                    .chunks_exact_mut(self.bytes())
                    .for_each(<[u8]>::reverse);
            }
            sink.write_all(&block)?;
        }
        Ok(())
    }

    fn bits(self, value: f64) -> u64 {
        match self {
            Self::Bool | Self::Unsigned(_) => value as u64,
            Self::Signed(_) => value as i64 as u64,
            Self::Float(2) => f16::from_f64(value).to_bits().into(),
            Self::Float(4) => (value as f32).to_bits().into(),
            Self::Float(_) => value.to_bits(),
        }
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

impl std::fmt::Display for Element {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let kind = if self.is_integer() {
            "integers"
        } else {
            "floats"
        };
        write!(f, "{}-bit {kind}", 8 * self.bytes())
    }
}
