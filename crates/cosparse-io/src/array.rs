//! An N-dimensional array, with what its file said about it.

use cosparse::Scalar;

use crate::element::Element;
use crate::error::Result;
use crate::limits;

/// Real numbers, or the parts of complex numbers in turn.
#[derive(Clone, Debug)]
pub(crate) enum Values {
    Single(Vec<f32>),
    Double(Vec<f64>),
}

impl Values {
    /// Room for numbers, in the smallest precision that holds their type.
    pub fn reserve(element: Element, count: usize) -> Result<Self> {
        Ok(if element.fits_single() {
            Self::Single(limits::reserve(count)?)
        } else {
            Self::Double(limits::reserve(count)?)
        })
    }

    /// The type that holds these values as they are.
    pub fn element(&self) -> Element {
        Element::Float(if matches!(self, Self::Single(_)) {
            4
        } else {
            8
        })
    }

    pub fn len(&self) -> usize {
        match self {
            Self::Single(values) => values.len(),
            Self::Double(values) => values.len(),
        }
    }

    pub fn get(&self, index: usize) -> f64 {
        match self {
            Self::Single(values) => values[index].into(),
            Self::Double(values) => values[index],
        }
    }

    pub fn push(&mut self, value: f64) {
        match self {
            Self::Single(values) => values.push(value as f32),
            Self::Double(values) => values.push(value),
        }
    }

    pub fn update(&mut self, mut change: impl FnMut(f64) -> f64) {
        match self {
            Self::Single(values) => values
                .iter_mut()
                .for_each(|x| *x = change((*x).into()) as f32),
            Self::Double(values) => values.iter_mut().for_each(|x| *x = change(*x)),
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = f64> + '_ {
        (0..self.len()).map(|index| self.get(index))
    }

    pub fn of(single: bool, count: usize, mut value: impl FnMut(usize) -> f64) -> Self {
        if single {
            Self::Single((0..count).map(|i| value(i) as f32).collect())
        } else {
            Self::Double((0..count).map(value).collect())
        }
    }

    /// New values in the precision of these.
    pub fn like(&self, count: usize, value: impl FnMut(usize) -> f64) -> Self {
        Self::of(matches!(self, Self::Single(_)), count, value)
    }
}

/// The kind of file that an array came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Medium {
    /// Bare numbers.
    Numbers,
    /// An image, or a stack of them.
    Picture,
    /// Audio, with its samples per second.
    Sound(u32),
}

/// What a file says about its array; an output keeps as much of it as its format can.
#[derive(Clone, Debug)]
pub struct Metadata {
    /// The type of the numbers in the file.
    pub element: Element,
    /// The kind of file.
    pub medium: Medium,
    /// Whether the last axis counts colours, audio channels or named columns.
    pub channels: bool,
    /// Whether the last channel is opacity.
    pub alpha: bool,
    pub(crate) pixels_per_metre: Option<[f64; 2]>,
    pub(crate) colour_profile: Option<Vec<u8>>,
    pub(crate) column_names: Option<Vec<String>>,
}

impl Metadata {
    /// Bare numbers of a type.
    pub fn of(element: Element) -> Self {
        Self {
            element,
            medium: Medium::Numbers,
            channels: false,
            alpha: false,
            pixels_per_metre: None,
            colour_profile: None,
            column_names: None,
        }
    }
}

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
            Values::Single(bytemuck::cast_slice(entries).to_vec())
        } else {
            Values::Double(bytemuck::cast_slice(entries).to_vec())
        };
        Self::from_values(shape.to_vec(), values.element(), values, T::IS_COMPLEX)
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

    /// Whether the entries are held in single precision, which they are if that loses nothing.
    pub fn is_single(&self) -> bool {
        matches!(self.values, Values::Single(_))
    }

    /// The entries as `T`, to which the array is first converted. A complex array that is asked for
    /// real entries gives magnitudes.
    pub fn entries<T: Scalar>(&mut self) -> &[T] {
        self.convert(is_single::<T>(), T::IS_COMPLEX);
        match &self.values {
            Values::Single(values) => bytemuck::cast_slice(values),
            Values::Double(values) => bytemuck::cast_slice(values),
        }
    }

    /// Which entries are not zero. A pixel counts if any of its colours does.
    pub fn to_mask(&self) -> (Vec<usize>, Vec<bool>) {
        let mut shape = self.shape.clone();
        let is_coloured = self.metadata.channels && self.metadata.medium == Medium::Picture;
        let channels = if is_coloured {
            shape.pop().unwrap_or(1)
        } else {
            1
        };
        let step = channels * self.parts();
        let colours = step - usize::from(self.metadata.alpha);
        let is_marked = |start: usize| {
            let is_visible = colours == step || self.values.get(start + colours) != 0.0;
            is_visible && (start..start + colours).any(|i| self.values.get(i) != 0.0)
        };
        (
            shape,
            (0..self.values.len())
                .step_by(step)
                .map(is_marked)
                .collect(),
        )
    }

    /// Averages a picture's colours, or a sound's channels. Returns whether there were several.
    pub fn mix_channels(&mut self) -> bool {
        if !self.metadata.channels || self.metadata.medium == Medium::Numbers {
            return false;
        }
        let step = self.shape.pop().unwrap_or(1);
        let (count, all) = (step - usize::from(self.metadata.alpha), &self.values);
        let mean = |i: usize| (0..count).map(|c| all.get(i * step + c)).sum::<f64>() / count as f64;
        self.values = all.like(all.len() / step, mean);
        (self.metadata.channels, self.metadata.alpha) = (false, false);
        count > 1
    }

    /// Which entries are NaN, if any is.
    pub fn holes(&self) -> Option<Vec<bool>> {
        let is_hole = |entry: usize| self.values.get(entry * self.parts()).is_nan();
        (0..self.size())
            .any(is_hole)
            .then(|| (0..self.size()).map(is_hole).collect())
    }

    pub(crate) fn parts(&self) -> usize {
        1 + usize::from(self.complex)
    }

    pub(crate) fn convert(&mut self, single: bool, complex: bool) {
        if (single, complex) == (self.is_single(), self.complex) {
            return;
        }
        let (old, size) = (&self.values, self.size());
        self.values = match (self.complex, complex) {
            (true, false) => Values::of(single, size, |i| old.get(2 * i).hypot(old.get(2 * i + 1))),
            (false, true) => Values::of(single, 2 * size, |i| {
                if i % 2 == 0 { old.get(i / 2) } else { 0.0 }
            }),
            _ => Values::of(single, old.len(), |i| old.get(i)),
        };
        self.complex = complex;
    }

    /// Reverses the order of the axes, which turns column-major entries into row-major ones.
    pub(crate) fn transposed(self) -> Self {
        let axes: Vec<_> = (0..self.shape.len()).rev().collect();
        self.permuted(&axes)
    }

    /// The array whose axis `i` is this one's `axes[i]`.
    pub fn permuted(mut self, axes: &[usize]) -> Self {
        let stride = |axis: usize| self.shape[axis + 1..].iter().product::<usize>() * self.parts();
        let mut walk: Vec<_> = axes
            .iter()
            .map(|&axis| (self.shape[axis], stride(axis)))
            .collect();
        walk.push((self.parts(), 1));
        walk.retain(|&(side, _)| side != 1);
        if !walk.is_sorted_by(|outer, inner| outer.1 >= inner.1) {
            let (mut position, mut offset) = (vec![0; walk.len()], 0);
            self.values = self.values.like(self.values.len(), |_| {
                let value = self.values.get(offset);
                for (position, &(side, stride)) in position.iter_mut().zip(&walk).rev() {
                    (*position, offset) = (*position + 1, offset + stride);
                    if *position < side {
                        break;
                    }
                    (*position, offset) = (0, offset - side * stride);
                }
                value
            });
        }
        self.shape = axes.iter().map(|&axis| self.shape[axis]).collect();
        self
    }

    /// The same entries in another shape.
    ///
    /// # Panics
    /// If the shape does not have that many entries.
    pub fn reshaped(self, shape: &[usize]) -> Self {
        assert_eq!(shape.iter().product::<usize>(), self.size());
        Self {
            shape: shape.to_vec(),
            ..self
        }
    }

    /// The part where `keep`, which has a flag for each index of the first axis, is true.
    pub fn select_rows(mut self, keep: &[bool]) -> Self {
        let rows: Vec<_> = (0..self.shape[0]).filter(|&row| keep[row]).collect();
        let (all, width) = (&self.values, self.values.len() / self.shape[0]);
        self.values = all.like(rows.len() * width, |i| {
            all.get(rows[i / width] * width + i % width)
        });
        self.shape[0] = rows.len();
        self
    }

    /// Drops the axes of length one, so that a row and a column are both a vector.
    pub fn squeezed(mut self) -> Self {
        self.shape.retain(|&side| side != 1);
        if self.shape.is_empty() {
            self.shape.push(1);
        }
        self
    }
}

fn is_single<T: Scalar>() -> bool {
    size_of::<T::Real>() == size_of::<f32>()
}
