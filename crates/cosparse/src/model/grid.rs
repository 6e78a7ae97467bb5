//! A borrowed array of samples, in its own type and memory order.

use crate::error::ensure;
use crate::linalg::vector::real_dot;
use crate::runtime::parallel;
use crate::{Error, Real, Result};

macro_rules! samples {
    ($($variant:ident($t:ty)),+) => {
        /// Borrowed numbers. Any of these slices converts with `into()`.
        #[derive(Clone, Copy, Debug)]
        pub enum Samples<'a> {
            $(#[doc = concat!("`", stringify!($t), "` values.")] $variant(&'a [$t]),)+
        }

        $(impl<'a> From<&'a [$t]> for Samples<'a> {
            fn from(values: &'a [$t]) -> Self {
                Self::$variant(values)
            }
        })+

        impl Samples<'_> {
            fn len(self) -> usize {
                match self {
                    $(Self::$variant(values) => values.len(),)+
                }
            }

            /// `out[i] = self[start + offsets[i]]`; without offsets, `self[start + i]`.
            pub(super) fn gather(self, start: usize, offsets: Option<&[usize]>, out: &mut [f64]) {
                match self {
                    $(Self::$variant(values) => {
                        let values = &values[start..];
                        let Some(offsets) = offsets else {
                            return out.iter_mut().zip(values).for_each(|(out, &x)| *out = x.into());
                        };
                        for (out, &offset) in out.iter_mut().zip(offsets) {
                            *out = values[offset].into();
                        }
                    })+
                }
            }
        }
    };
}
samples!(F32(f32), F64(f64), U8(u8), U16(u16), I16(i16));

/// An array of any number of axes: a table of signals, an image or a volume.
#[derive(Clone, Debug)]
pub struct Grid<'a> {
    pub(super) samples: Samples<'a>,
    pub(crate) shape: Vec<usize>,
    pub(crate) missing: Option<&'a [bool]>,
    column_major: bool,
}

impl<'a> Grid<'a> {
    /// A row-major array.
    pub fn new(samples: impl Into<Samples<'a>>, shape: &[usize]) -> Self {
        Self {
            samples: samples.into(),
            shape: shape.to_vec(),
            missing: None,
            column_major: false,
        }
    }

    /// Says that the first axis is the one that is contiguous.
    pub fn column_major(self) -> Self {
        Self {
            column_major: true,
            ..self
        }
    }

    /// Marks the samples that are unknown, in their order. Their values are ignored.
    pub fn with_missing(self, missing: &'a [bool]) -> Self {
        let missing = missing.contains(&true).then_some(missing);
        Self { missing, ..self }
    }

    pub(super) fn strides(&self) -> Vec<usize> {
        let stride = |axis: usize| match self.column_major {
            true => self.shape[..axis].iter().product(),
            false => self.shape[axis + 1..].iter().product(),
        };
        (0..self.shape.len()).map(stride).collect()
    }

    /// Refuses a wrong length, and a known sample that is not finite.
    pub(crate) fn check(&self, name: &str) -> Result<()> {
        let size = (self.shape.iter()).fold(1, |size: usize, &side| size.saturating_mul(side));
        ensure!(
            self.samples.len() == size && self.missing.is_none_or(|mask| mask.len() == size),
            "{name}, or its mask, does not fill the shape {:?}",
            self.shape
        );
        let known = |offset: usize| self.missing.is_none_or(|missing| !missing[offset]);
        let bad = match self.samples {
            Samples::F32(values) => first_nonfinite(values, &known),
            Samples::F64(values) => first_nonfinite(values, &known),
            _ => None,
        };
        let Some(offset) = bad else {
            return Ok(());
        };
        let axes = self.strides().into_iter().zip(&self.shape);
        Err(Error::NonFinite {
            name: name.to_owned(),
            position: axes.map(|(stride, side)| offset / stride % side).collect(),
        })
    }
}

fn first_nonfinite<R: Real>(values: &[R], known: &(dyn Fn(usize) -> bool + Sync)) -> Option<usize> {
    const SHARE: usize = 1 << 16;
    let firsts = parallel::map(values.len(), values.len().div_ceil(SHARE), |index| {
        let mut range = index * SHARE..values.len().min((index + 1) * SHARE);
        let share = &values[range.clone()];
        let is_suspect = !real_dot(share, share).is_finite();
        is_suspect.then(|| range.find(|&i| !values[i].finite() & known(i)))?
    });
    firsts.into_iter().flatten().next()
}
