//! An N-dimensional array, with what its file said about it.

mod axes;
mod element;
mod matrix;
mod metadata;
mod roles;
mod series;
mod sparse;
mod values;

use cosparse::Scalar;

pub use element::Element;
pub use matrix::Matrix;
pub(crate) use metadata::{
    AXES, Axis, COLOUR_PROFILE, Fact, NO_DATA, Record, Role, SAMPLE_RATE, SPACING, TIME_STEP,
};
pub use metadata::{Medium, Metadata};
pub use sparse::Triplets;
pub(crate) use sparse::{expand_pointers, indices};
pub(crate) use values::{Values, each, widen};

use crate::memory;

/// A dense array in row-major order. Integers are taken at face value.
#[derive(Clone, Debug)]
pub struct Array {
    pub(crate) shape: Vec<usize>,
    pub(crate) values: Values,
    pub(crate) complex: bool,
    /// What the file said, or what the next one should.
    pub metadata: Metadata,
}

impl Array {
    /// Copies entries that are in row-major order.
    ///
    /// # Panics
    /// If the shape does not have that many entries.
    pub fn new<T: Scalar>(shape: &[usize], entries: &[T]) -> Self {
        assert_eq!(shape.iter().product::<usize>(), entries.len());
        let values = if is_single::<T>() {
            Values::Single(memory::collect(
                bytemuck::cast_slice(entries).iter().copied(),
            ))
        } else {
            Values::Double(memory::collect(
                bytemuck::cast_slice(entries).iter().copied(),
            ))
        };
        Self::from_values(shape.to_vec(), Element::of(&values), values, T::IS_COMPLEX)
    }

    pub(crate) fn from_values(
        shape: Vec<usize>,
        element: Element,
        values: Values,
        complex: bool,
    ) -> Self {
        Self {
            shape,
            values,
            complex,
            metadata: Metadata::of(element),
        }
    }

    /// The length of each axis.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The number of entries.
    pub fn size(&self) -> usize {
        self.values.len() / self.parts()
    }

    /// Whether the entries are complex.
    pub fn is_complex(&self) -> bool {
        self.complex
    }

    /// Whether single precision holds the entries without loss.
    pub fn is_single(&self) -> bool {
        self.values.is_single()
    }

    /// Whether the file held floats of at most single precision, and not integers.
    pub fn is_single_float(&self) -> bool {
        matches!(self.metadata.element, Element::Float(..=4))
    }

    /// The entries as `T`, to which the array is first converted. A complex array that is asked for
    /// real entries gives magnitudes.
    pub fn entries<T: Scalar>(&mut self) -> &[T] {
        self.convert(is_single::<T>(), T::IS_COMPLEX);
        each!(&self.values, numbers => bytemuck::cast_slice(numbers))
    }

    /// Keeps values beyond the range of its integers from being clipped as it is written, and says
    /// how. A sound or a picture is scaled to fit, and plain numbers become floats.
    pub fn make_room(&mut self) -> Option<String> {
        let (element, (least, greatest)) = (self.metadata.element, self.metadata.element.range());
        let values = (0..self.values.len()).map(|index| self.values.get(index).round());
        let (low, high) = values.fold((least, greatest), |(low, high), value| {
            (low.min(value), high.max(value))
        });
        if !element.is_integer() || (low, high) == (least, greatest) {
            return None;
        }
        if self.metadata.medium == Medium::Numbers {
            self.metadata.element = Element::of(&self.values);
            return Some(format!("written as floats, since {element} would clip it"));
        }
        // Silence stays at zero. Unsigned levels have no such middle.
        let shift = if least == 0.0 { -low } else { 0.0 };
        let gain = (greatest - 1.0)
            / if least == 0.0 {
                high - low
            } else {
                high.max(-low)
            };
        self.values.update(|value| (value + shift) * gain);
        let raised = if shift > 0.0 {
            format!("raised by {shift} and ")
        } else {
            String::new()
        };
        let decibels = 20.0 * gain.log10();
        Some(format!(
            "{raised}scaled by {gain:.4} ({decibels:.1} dB), since {element} would clip it"
        ))
    }

    pub(crate) fn parts(&self) -> usize {
        1 + usize::from(self.complex)
    }

    /// Turns stored levels into the values that they stand for, which are floats.
    pub(crate) fn rescale(&mut self, slope: f64, offset: f64) {
        if (slope, offset) != (1.0, 0.0) {
            self.values.update(|level| level * slope + offset);
            self.metadata.element = Element::of(&self.values);
        }
    }

    /// Makes the entries floats.
    pub(crate) fn convert(&mut self, single: bool, complex: bool) {
        let (old, size) = (&self.values, self.size());
        if self.complex && !complex {
            let magnitude = |i: usize| old.get(2 * i).hypot(old.get(2 * i + 1));
            self.values = Values::floats(single, (0..size).map(magnitude));
        } else if complex && !self.complex {
            let part = |i: usize| if i % 2 == 1 { 0.0 } else { old.get(i / 2) };
            self.values = Values::floats(single, (0..2 * size).map(part));
        }
        self.values.make_floats(single);
        self.complex = complex;
    }
}

fn is_single<T: Scalar>() -> bool {
    size_of::<T::Real>() == size_of::<f32>()
}
