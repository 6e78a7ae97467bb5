//! The number types that files hold.

use super::Values;
use crate::error::Result;
use crate::memory::zeros;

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

impl Element {
    /// Whether this type holds whole numbers only.
    pub fn is_integer(self) -> bool {
        !matches!(self, Self::Float(_))
    }

    /// The type that holds these values as they are.
    pub(crate) fn of(values: &Values) -> Self {
        match values {
            Values::Bytes(_) => Self::Unsigned(1),
            Values::Words(_) => Self::Unsigned(2),
            Values::Shorts(_) => Self::Signed(2),
            Values::Single(_) => Self::Float(4),
            Values::Double(_) => Self::Float(8),
        }
    }

    /// Room for numbers, in the narrowest type that holds this one.
    pub(crate) fn zeros(self, count: usize) -> Result<Values> {
        Ok(match self {
            Self::Bool | Self::Unsigned(1) => Values::Bytes(zeros(count)?),
            Self::Unsigned(2) => Values::Words(zeros(count)?),
            Self::Signed(1 | 2) => Values::Shorts(zeros(count)?),
            _ if self.fits_single() => Values::Single(zeros(count)?),
            _ => Values::Double(zeros(count)?),
        })
    }

    pub(crate) fn bytes(self) -> usize {
        match self {
            Self::Bool => 1,
            Self::Unsigned(bytes) | Self::Signed(bytes) | Self::Float(bytes) => bytes,
        }
    }

    /// The least and the greatest finite value.
    pub(crate) fn range(self) -> (f64, f64) {
        let count = 256f64.powi(self.bytes() as i32);
        let either_sign = |greatest: f64| (-greatest, greatest);
        match self {
            Self::Bool => (0.0, 1.0),
            Self::Unsigned(_) => (0.0, count - 1.0),
            Self::Signed(_) => (-count / 2.0, count / 2.0 - 1.0),
            Self::Float(2) => either_sign(half::f16::MAX.into()),
            Self::Float(4) => either_sign(f32::MAX.into()),
            Self::Float(_) => either_sign(f64::MAX),
        }
    }

    /// Whether `f32` holds every value of this type.
    pub(crate) fn fits_single(self) -> bool {
        self.bytes() <= 3 || self == Self::Float(4)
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
