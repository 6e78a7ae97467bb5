//! An array's numbers in memory. The integers of pictures and sounds stay as narrow as they are.

use crate::error::Result;
use crate::memory;

/// Real numbers, or the parts of complex numbers in turn.
#[derive(Clone, Debug)]
pub(crate) enum Values {
    Bytes(Vec<u8>),
    Words(Vec<u16>),
    Shorts(Vec<i16>),
    Single(Vec<f32>),
    Double(Vec<f64>),
}

/// Evaluates an expression on the vector inside [`Values`], whatever its type.
macro_rules! each {
    ($values:expr, $vector:ident => $body:expr) => {
        match $values {
            $crate::array::Values::Bytes($vector) => $body,
            $crate::array::Values::Words($vector) => $body,
            $crate::array::Values::Shorts($vector) => $body,
            $crate::array::Values::Single($vector) => $body,
            $crate::array::Values::Double($vector) => $body,
        }
    };
}

pub(crate) use each;

macro_rules! from_vectors {
    ($($variant:ident: $number:ty),*) => {$(
        impl From<Vec<$number>> for Values {
            fn from(numbers: Vec<$number>) -> Self {
                Self::$variant(numbers)
            }
        }
    )*};
}

from_vectors!(Bytes: u8, Words: u16, Shorts: i16, Single: f32, Double: f64);

pub(crate) fn widen(number: impl Into<f64>) -> f64 {
    number.into()
}

impl Values {
    /// Floats in single or in double precision.
    pub fn floats(single: bool, numbers: impl ExactSizeIterator<Item = f64>) -> Self {
        if single {
            Self::Single(memory::collect(numbers.map(|x| x as f32)))
        } else {
            Self::Double(memory::collect(numbers))
        }
    }

    pub fn len(&self) -> usize {
        each!(self, numbers => numbers.len())
    }

    /// Whether single precision holds them all.
    pub fn is_single(&self) -> bool {
        !matches!(self, Self::Double(_))
    }

    pub fn is_float(&self) -> bool {
        matches!(self, Self::Single(_) | Self::Double(_))
    }

    #[inline]
    pub fn get(&self, index: usize) -> f64 {
        each!(self, numbers => widen(numbers[index]))
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = f64> + '_ {
        (0..self.len()).map(|index| self.get(index))
    }

    /// Their bytes, in this machine's order.
    pub fn bytes(&self) -> &[u8] {
        each!(self, numbers => bytemuck::cast_slice(numbers))
    }

    pub fn bytes_mut(&mut self) -> &mut [u8] {
        each!(self, numbers => bytemuck::cast_slice_mut(numbers))
    }

    /// The values at some indices.
    pub fn select(&self, indices: impl ExactSizeIterator<Item = usize>) -> Self {
        each!(self, numbers => memory::collect(indices.map(|index| numbers[index])).into())
    }

    /// Numbers in the type of these, which must hold them.
    pub fn of_same_type(&self, numbers: impl ExactSizeIterator<Item = f64>) -> Self {
        match self {
            Self::Bytes(_) => Self::Bytes(memory::collect(numbers.map(|x| x as u8))),
            Self::Words(_) => Self::Words(memory::collect(numbers.map(|x| x as u16))),
            Self::Shorts(_) => Self::Shorts(memory::collect(numbers.map(|x| x as i16))),
            _ => Self::floats(self.is_single(), numbers),
        }
    }

    /// Makes room for `count` values in all.
    pub fn reserve(&mut self, count: usize) -> Result<()> {
        each!(self, numbers => {
            let first = std::mem::replace(numbers, memory::reserve(count)?);
            numbers.extend(first);
        });
        Ok(())
    }

    /// Appends values that are of the same type.
    pub fn append(&mut self, more: &Self) {
        each!(self, numbers => numbers.extend_from_slice(bytemuck::cast_slice(more.bytes())));
    }

    pub fn make_floats(&mut self, single: bool) {
        if !self.is_float() || self.is_single() != single {
            *self =
                each!(&self, numbers => Self::floats(single, numbers.iter().map(|&x| widen(x))));
        }
    }

    /// Changes each value, as a float.
    pub fn update(&mut self, mut change: impl FnMut(f64) -> f64) {
        self.make_floats(self.is_single());
        if let Self::Single(numbers) = self {
            (numbers.iter_mut()).for_each(|x| *x = change((*x).into()) as f32);
        } else if let Self::Double(numbers) = self {
            numbers.iter_mut().for_each(|x| *x = change(*x));
        }
    }

    /// The index of the first value that passes a test, which should be rare.
    pub fn position(&self, test: impl Fn(f64) -> bool) -> Option<usize> {
        // A loop without an early exit vectorises.
        const BLOCK: usize = 1024;
        let block = each!(self, numbers => {
            let mut blocks = numbers.chunks(BLOCK);
            blocks.position(|block| block.iter().fold(false, |any, &x| any | test(widen(x))))
        })?;
        (block * BLOCK..).find(|&index| test(self.get(index)))
    }

    pub fn first_not_finite(&self) -> Option<usize> {
        (self.is_float()).then(|| self.position(|x| !x.is_finite()))?
    }
}
