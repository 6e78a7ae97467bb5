//! Denoises, inpaints or deblurs an array that is too large for memory, a block at a time.
//!
//! The result is that of [`denoise`](super::denoise()) or [`inpaint`](super::inpaint()) on the
//! whole. A first pass [summarises](Blocks::summarise) each block; a [survey](Blocks::survey) of
//! the summaries finds the whole's noise, contrast and holes, and names the window that each
//! block needs; a second pass [restores](Blocks::restore) the windows. Blocks may be worked on in
//! any order, and on any machine.
//!
//! ```
//! use cosparse::prior::{Family, Prior};
//! use cosparse::restore::blocks::{Block, Blocks, Task};
//! use cosparse::restore::{Image, Options, denoise};
//!
//! let noisy = Prior::new(Family::GeneralizedGaussian, 2.0, 1.0)?.sample(9000, 0)?;
//! let block = |span: &[std::ops::Range<usize>]| Block::new(&noisy[span[0].clone()], span);
//! let monitor = Options::default().monitor;
//!
//! let blocks = Blocks::new(&[9000], None, false, None, Task::Denoise(None))?;
//! let first = blocks.summarise(&block(&[0..4000]))?;
//! let second = blocks.summarise(&block(&[4000..9000]))?;
//! let survey = blocks.survey(&[first, second])?;
//! let window = survey.windows[0].as_ref().unwrap();
//! let start = blocks.restore(&block(window), &survey.statistics, monitor)?;
//!
//! let whole = denoise(&Image::new(&noisy, &[9000]), &Options::default())?.samples;
//! assert!(start[..4000].iter().zip(&whole).all(|(a, b)| (a - b).abs() < 1e-3));
//! # Ok::<(), cosparse::Error>(())
//! ```

mod global;
mod restore;
mod summary;
mod windows;

use std::ops::Range;

pub use self::global::GlobalStatistics;
pub use self::restore::Validation;
pub use self::summary::Summary;
use super::inpaint::holes;
use super::job::Job;
pub use super::job::{Encoded, Statistics, Task};
use super::kernel::Kernel;
use super::{Image, Options};
use crate::array::{Layout, Region, count};
use crate::error::ensure;
use crate::linalg::vector::ensure_finite;
use crate::model::Model;
use crate::noise::Noise;
use crate::{Error, Result, Scalar};

/// A box of an array: a range along each of its axes.
pub type Span = Vec<Range<usize>>;

/// The row-major samples of a box of the array.
#[derive(Clone, Debug)]
pub struct Block<'a, T> {
    samples: &'a [T],
    span: Span,
}

impl<'a, T> Block<'a, T> {
    /// The samples that lie within `span`.
    pub fn new(samples: &'a [T], span: &[Range<usize>]) -> Self {
        let span = span.to_vec();
        Self { samples, span }
    }
}

/// An array that is restored in blocks.
pub struct Blocks<'a> {
    shape: Vec<usize>,
    layout: Layout,
    is_complex: bool,
    job: Job<'a>,
}

/// Where a box lies, and where its channels lie within it.
struct Part {
    region: Region,
    layout: Layout,
}

impl<'a> Blocks<'a> {
    /// An array of this shape, whose channels are found as an [`Image`]'s are.
    pub fn new(
        shape: &[usize],
        channel_axis: Option<usize>,
        is_complex: bool,
        prior: Option<&'a Model>,
        task: Task,
    ) -> Result<Self> {
        let layout = Layout::new(shape, channel_axis, None, is_complex)?;
        ensure!(
            count(shape) < 1 << 48,
            "an array of shape {shape:?} exceeds the limit of 2^48 samples"
        );
        Ok(Self {
            shape: shape.to_vec(),
            job: Job::new(
                task,
                &layout,
                &Options {
                    prior,
                    ..Options::default()
                },
            )?,
            layout,
            is_complex,
        })
    }

    /// Says what is known of the noise.
    pub fn with_noise(mut self, noise: &'a Noise) -> Self {
        self.job.noise = Some(noise);
        self
    }

    /// Gives the kernel for [`Task::Deblur`], as [`deblur`](super::deblur()) takes it.
    pub fn with_kernel(mut self, kernel: &[f64], kernel_shape: &[usize]) -> Result<Self> {
        self.job.kernel = Some(Kernel::new(kernel, kernel_shape, &self.layout)?);
        Ok(self)
    }

    /// The axis of the channels, if there is one. Each range along it has its own survey.
    pub fn channel_axis(&self) -> Option<usize> {
        self.layout.channel_axis
    }

    /// Whether the last channel is opacity, which a mask of pixels should leave alone.
    pub fn has_alpha(&self) -> bool {
        self.layout.has_alpha
    }

    /// Whether a channel's treatment depends on its place among the others.
    fn joins_channels(&self) -> bool {
        let names_channels = |noise: &Noise| {
            noise.channels().len() > 1
                || noise.channels()[0]
                    .spectrum()
                    .is_some_and(|spectrum| spectrum.mixing().is_some())
        };
        self.layout.joins_channels() || self.job.noise.is_some_and(names_channels)
    }

    /// The array's axis for each axis of a [`Region`], which has only those longer than 1.
    fn axes(&self) -> [Option<usize>; 3] {
        let is_long = |&axis: &usize| self.shape[axis] > 1 && Some(axis) != self.channel_axis();
        let mut long = (0..self.shape.len()).rev().filter(is_long);
        let [x, y, z] = [long.next(), long.next(), long.next()];
        [z, y, x]
    }

    fn whole(&self) -> Region {
        Region::whole(self.layout.shape)
    }

    fn part(&self, span: &[Range<usize>]) -> Result<Part> {
        let fits = |(range, &len): (&Range<usize>, &usize)| !range.is_empty() && range.end <= len;
        ensure!(
            span.len() == self.shape.len() && span.iter().zip(&self.shape).all(fits),
            "{span:?} is not a box of an array of shape {:?}",
            self.shape
        );
        let region = Region(
            self.axes()
                .map(|axis| axis.map_or(0..1, |axis| span[axis].clone())),
        );
        let layout = self.layout.part(&sides(span), region.shape());
        ensure!(
            !self.joins_channels() || layout.channels == self.layout.channels,
            "a block must have all the channels that may be restored together"
        );
        Ok(Part { region, layout })
    }

    /// Checks a block. For inpainting, it also returns a flag for each of its samples.
    fn open<T: Scalar>(&self, block: &Block<T>) -> Result<(Part, Option<Vec<bool>>)> {
        let (part, shape) = (self.part(&block.span)?, sides(&block.span));
        ensure!(
            block.samples.len() == count(&shape) && T::IS_COMPLEX == self.is_complex,
            "the block at {:?} has the wrong number or type of samples",
            block.span
        );
        let mut flags = match self.job.task {
            Task::Denoise(_) | Task::Deblur(_) => {
                ensure_finite("image", block.samples, &shape).map(|()| None)
            }
            Task::Inpaint => {
                holes(&Image::new(block.samples, &shape), &part.layout, None).map(Some)
            }
        };
        if let Err(Error::NonFinite { position, .. }) = &mut flags {
            let coordinates = position.iter_mut().zip(&block.span);
            coordinates.for_each(|(coordinate, range)| *coordinate += range.start);
        }
        Ok((part, flags?))
    }
}

fn sides(span: &[Range<usize>]) -> Vec<usize> {
    span.iter().map(Range::len).collect()
}
