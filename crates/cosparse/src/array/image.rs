//! The caller's array, and the groups of its channels that are restored together.

use std::ops::Range;

use super::{Planes, Shape, Stack, Tile, rank};
use crate::error::ensure;
use crate::linalg::vector::{ensure_finite, parts, parts_mut};
use crate::{Real, Result, Scalar};

/// The most channels whose noise may be learned together.
const MOST_JOINED: usize = 16;
/// Two lines of so many samples or more are a stereo signal, and no picture.
const STEREO: usize = 256;

/// A borrowed row-major signal, image or volume, which may have one more axis for its channels.
#[derive(Clone, Copy, Debug)]
pub struct Image<'a, T> {
    pub(crate) samples: &'a [T],
    pub(crate) shape: &'a [usize],
    channel_axis: Option<usize>,
    alpha: Option<bool>,
}

impl<'a, T: Scalar> Image<'a, T> {
    /// An array of this shape. Of three axes, a last one of length 3 is taken for colour. Of two,
    /// one of length 2 is taken for stereo if the other has 256 samples or more.
    pub fn new(samples: &'a [T], shape: &'a [usize]) -> Self {
        Self {
            samples,
            shape,
            channel_axis: None,
            alpha: None,
        }
    }

    /// Names the axis of the channels. Three channels of an image are colours, and are restored
    /// together; any others are restored one by one, unless they share their noise.
    pub fn with_channels(self, axis: usize) -> Self {
        Self {
            channel_axis: Some(axis),
            ..self
        }
    }

    /// Says whether the last channel is opacity, which is kept as it is. By default it is in an
    /// image of shape (H, W, 4), though [`denoise`](crate::restore::denoise()) takes it for one more colour
    /// if it is as noisy as the others.
    pub fn with_alpha(self, alpha: bool) -> Self {
        Self {
            alpha: Some(alpha),
            ..self
        }
    }

    /// Checks the shape, and that every sample is finite.
    pub(crate) fn finite_layout(&self) -> Result<Layout> {
        let layout = self.layout()?;
        ensure_finite("image", self.samples, self.shape)?;
        Ok(layout)
    }

    pub(crate) fn layout(&self) -> Result<Layout> {
        let layout = Layout::new(self.shape, self.channel_axis, self.alpha, T::IS_COMPLEX)?;
        ensure!(
            count(self.shape) == self.samples.len(),
            "an image of shape {:?} cannot have {} samples",
            self.shape,
            self.samples.len()
        );
        Ok(layout)
    }
}

/// Where an array's channels lie.
#[derive(Clone, Debug)]
pub struct Layout {
    /// The sides other than the channels'.
    pub sides: Vec<usize>,
    /// The same without those of length 1.
    pub shape: Shape,
    pub channels: usize,
    pub channel_axis: Option<usize>,
    pub has_alpha: bool,
    /// Whether that rests on the shape alone.
    pub guesses_alpha: bool,
    pub is_colour: bool,
    /// Whether the channels may share their noise. Frames along a leading axis do not.
    pub may_share_noise: bool,
    /// The samples between one channel and the next.
    run: usize,
    /// The real numbers in a sample.
    parts: usize,
}

impl Layout {
    pub fn new(
        shape: &[usize],
        channel_axis: Option<usize>,
        alpha: Option<bool>,
        complex: bool,
    ) -> Result<Self> {
        ensure!(
            !shape.is_empty() && !shape.contains(&0),
            "the image is empty: its shape is {shape:?}"
        );
        ensure!(
            channel_axis.is_some() || !matches!(shape, [_, _, 4]),
            "the shape {shape:?} may be colour with alpha, or a thin volume: \
             name the channel axis (channel_axis=-1), or put the volume's short axis first"
        );
        let channel_axis = channel_axis.or(match shape {
            [_, _, 3] => Some(2),
            &[samples, 2] if samples >= STEREO => Some(1),
            &[2, samples] if samples >= STEREO => Some(0),
            _ => None,
        });
        if let Some(axis) = channel_axis {
            ensure!(
                axis < shape.len() && shape.len() > 1,
                "axis {axis} cannot be the channel axis of an array of shape {shape:?}"
            );
        }
        let (sides, channels, run) = split(shape, channel_axis);
        let long: Vec<usize> = sides.iter().copied().filter(|&side| side > 1).collect();
        ensure!(
            long.len() <= 3,
            "an image has at most three axes besides its channel axis, but the shape is {shape:?}"
        );
        let mut squeezed = [1; 3];
        squeezed[3 - long.len()..].copy_from_slice(&long);
        let looks_like_rgba = matches!((shape, channel_axis), ([_, _, 4], Some(2))) && !complex;
        let has_alpha = channels > 1 && alpha.unwrap_or(looks_like_rgba);
        let is_colour = channels - usize::from(has_alpha) == 3 && sides.len() == 2 && !complex;
        let may_share_noise =
            (2..=MOST_JOINED).contains(&channels) && !complex && (run == 1 || rank(squeezed) == 1);
        Ok(Self {
            may_share_noise,
            sides,
            shape: squeezed,
            channels,
            channel_axis,
            has_alpha,
            guesses_alpha: has_alpha && alpha.is_none(),
            is_colour,
            run,
            parts: 1 + usize::from(complex),
        })
    }

    /// The layout of a box of the array, whose `squeezed` sides lie along the same axes as the
    /// array's. The box has every channel, if they [are joined](Self::joins_channels).
    pub fn part(&self, shape: &[usize], squeezed: Shape) -> Self {
        let (sides, channels, run) = split(shape, self.channel_axis);
        Self {
            sides,
            shape: squeezed,
            channels,
            run,
            ..*self
        }
    }

    /// Whether a channel's treatment depends on its place among the others.
    pub fn joins_channels(&self) -> bool {
        self.is_colour || self.has_alpha || self.may_share_noise
    }

    /// The channels other than alpha.
    pub fn data_channels(&self) -> Range<usize> {
        0..self.channels - usize::from(self.has_alpha)
    }

    /// The groups that a prior sees together: the colours, or each channel; and last any alpha.
    pub fn groups(&self) -> Vec<Group<'_>> {
        let colours = if self.is_colour { 3 } else { 0 };
        let others = (colours..self.channels).map(|channel| channel..channel + 1);
        let ranges = self
            .is_colour
            .then_some(0..colours)
            .into_iter()
            .chain(others);
        ranges.map(|channels| self.group(channels)).collect()
    }

    pub fn group(&self, channels: Range<usize>) -> Group<'_> {
        Group {
            layout: self,
            first: channels.start,
            count: channels.len() * self.parts,
        }
    }

    /// Every channel.
    pub fn all(&self) -> Group<'_> {
        self.group(0..self.channels)
    }
}

/// What a group's planes are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Meaning {
    Plain,
    Colour,
    /// The real and the imaginary part.
    Complex,
}

impl Meaning {
    /// What a sample's noise level is divided by to give a plane's: complex noise has two parts.
    pub fn noise_divisor(self) -> f64 {
        match self {
            Self::Complex => std::f64::consts::SQRT_2,
            _ => 1.0,
        }
    }
}

/// The sides other than the channels', the channels, and the samples from one channel to the next.
fn split(shape: &[usize], channel_axis: Option<usize>) -> (Vec<usize>, usize, usize) {
    let mut sides = shape.to_vec();
    let Some(axis) = channel_axis else {
        return (sides, 1, usize::MAX);
    };
    let channels = sides.remove(axis);
    let run = count(&sides[axis..]);
    (sides, channels, run)
}

/// The samples in an array of this shape, or `usize::MAX` if there are more.
pub fn count(shape: &[usize]) -> usize {
    shape.iter().copied().fold(1, usize::saturating_mul)
}

/// Channels that are restored together.
#[derive(Clone, Copy, Debug)]
pub struct Group<'a> {
    layout: &'a Layout,
    first: usize,
    /// The number of planes.
    pub count: usize,
}

impl<'a> Group<'a> {
    /// The indices of a plane's samples, from the pixel `start` on.
    pub fn indices(&self, plane: usize, start: usize) -> impl Iterator<Item = usize> + use<> {
        let Layout {
            run,
            channels,
            parts,
            ..
        } = *self.layout;
        let channel = self.first + plane / parts;
        let (mut index, mut left) = (
            (start / run * channels + channel) * run + start % run,
            run - start % run,
        );
        std::iter::repeat_with(move || {
            if left == 0 {
                (index, left) = (index + (channels - 1) * run, run);
            }
            (index, left) = (index + 1, left - 1);
            index - 1
        })
    }

    /// Replaces each of a plane's numbers, from the pixel `start` on, by `change(number, value)`.
    pub fn update<T: Scalar, V>(
        &self,
        samples: &mut [T],
        (plane, start): (usize, usize),
        values: impl IntoIterator<Item = V>,
        change: impl Fn(f64, V) -> f64,
    ) {
        let (numbers, step) = (parts_mut(samples), self.layout.parts);
        let part = plane % step;
        for (value, index) in values.into_iter().zip(self.indices(plane, start)) {
            let number = &mut numbers[index * step + part];
            *number = T::Real::of(change(number.real_f64(), value));
        }
    }

    /// Writes `value(plane, entry)` over a tile's inner region, from a stack that holds the outer
    /// one at a corner.
    pub fn write<T: Scalar, R: Real>(
        &self,
        samples: &mut [T],
        tile: &Tile,
        (corner, stack): (Shape, &Stack<R>),
        value: impl Fn(usize, f64) -> f64,
    ) {
        let inner = tile.inner_within(corner);
        for (plane, values) in stack.planes().enumerate() {
            for (start, within) in tile
                .inner
                .lines(self.layout.shape)
                .zip(inner.lines(stack.shape))
            {
                self.update(
                    samples,
                    (plane, start),
                    &values[within..][..inner.width()],
                    |_, entry| value(plane, entry.real_f64()),
                );
            }
        }
    }

    pub fn view<T: Scalar>(self, samples: &'a [T]) -> View<'a, T::Real> {
        View {
            group: self,
            numbers: parts(samples),
            missing: None,
        }
    }

    pub fn channels(&self) -> Range<usize> {
        self.first..self.first + self.count / self.layout.parts
    }

    /// Its planes, among those of [every channel](Layout::all).
    pub fn select<'p>(&self, all: &'p dyn Planes) -> super::Selection<'p> {
        let first = self.first * self.layout.parts;
        super::Selection(all, first..first + self.count)
    }

    pub fn is_alpha(&self) -> bool {
        !self.layout.data_channels().contains(&self.first)
    }

    pub fn meaning(&self) -> Meaning {
        match (self.layout.parts, self.count) {
            (2, _) => Meaning::Complex,
            (_, 3) if self.layout.is_colour => Meaning::Colour,
            _ => Meaning::Plain,
        }
    }
}

/// A group's planes within an array.
pub struct View<'a, R> {
    group: Group<'a>,
    numbers: &'a [R],
    /// Samples that read as NaN.
    missing: Option<&'a [bool]>,
}

impl<'a, R> View<'a, R> {
    /// The same, but the flagged samples read as NaN.
    pub fn without(self, missing: impl Into<Option<&'a [bool]>>) -> Self {
        let missing = missing.into();
        Self { missing, ..self }
    }
}

impl<R: Scalar> Planes for View<'_, R> {
    fn shape(&self) -> Shape {
        self.group.layout.shape
    }

    fn count(&self) -> usize {
        self.group.count
    }

    fn read(&self, plane: usize, start: usize, out: &mut [f64]) {
        let step = self.group.layout.parts;
        let part = plane % step;
        for (out, index) in out.iter_mut().zip(self.group.indices(plane, start)) {
            let is_missing = self.missing.is_some_and(|missing| missing[index]);
            *out = if is_missing {
                f64::NAN
            } else {
                self.numbers[index * step + part].real_f64()
            };
        }
    }
}
