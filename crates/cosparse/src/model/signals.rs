//! A set of signals, read on demand from the rows of a table or from the patches of images.

use std::ops::Range;

use pulp::{Simd, WithSimd};

use super::patterns::MOST_ENTRIES;
use super::{Grid, Samples};
use crate::error::ensure;
use crate::linalg::simd::arch;
use crate::linalg::vector::{dots_with, norm, scale};
use crate::{Error, Result};

/// Signals of one length. Nothing is copied, so every patch of an image costs no memory.
///
/// ```
/// use cosparse::model::{Grid, Signals};
///
/// let image = vec![0u8; 20 * 30];
/// let patches = Signals::patches(vec![Grid::new(&image[..], &[20, 30])], &[8, 8])?;
/// assert_eq!((patches.count(), patches.signal_len()), (13 * 23, 64));
/// # Ok::<(), cosparse::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Signals<'a> {
    sources: Vec<Source<'a>>,
    patch_shape: Option<Vec<usize>>,
    removes_means: bool,
    has_missing: bool,
}

/// The windows of one grid. A table's rows are its windows of shape 1 × n.
#[derive(Clone, Debug)]
struct Source<'a> {
    grid: Grid<'a>,
    /// Their indices among all the signals.
    indices: Range<usize>,
    /// `(positions, stride)` of each axis along which the window moves, the last axis first.
    moves: Vec<(usize, usize)>,
    /// Where a window's samples lie, from its corner.
    offsets: Vec<usize>,
    /// Whether they lie one after another.
    is_contiguous: bool,
}

impl<'a> Signals<'a> {
    /// The rows of a table with two axes.
    pub fn rows(table: Grid<'a>) -> Result<Self> {
        let shape = &table.shape;
        ensure!(
            shape.len() == 2,
            "signals must have two axes, with a signal in each row, but has shape {shape:?}"
        );
        ensure!(
            !shape.contains(&0),
            "signals is empty: it has shape {shape:?}"
        );
        table.check("signals")?;
        let len = shape[1];
        Self::windows(vec![table], &[len])
    }

    /// Every patch of every image, with its mean removed.
    ///
    /// Axes that come before the patch's own hold separate images. An image that is smaller than
    /// a patch adds none.
    pub fn patches(images: Vec<Grid<'a>>, patch_shape: &[usize]) -> Result<Self> {
        ensure!(
            !patch_shape.is_empty() && !patch_shape.contains(&0),
            "a patch cannot have the shape {patch_shape:?}"
        );
        for (index, image) in images.iter().enumerate() {
            ensure!(
                image.shape.len() >= patch_shape.len(),
                "image {index}, of shape {:?}, has fewer axes than a patch of {patch_shape:?}",
                image.shape
            );
            image.check(&format!("image {index}"))?;
        }
        Ok(Self {
            patch_shape: Some(patch_shape.to_vec()),
            ..Self::windows(images, patch_shape)?.remove_means(true)
        })
    }

    fn windows(grids: Vec<Grid<'a>>, window: &[usize]) -> Result<Self> {
        let Some(first_shape) = grids.first().map(|grid| grid.shape.clone()) else {
            return Err(Error::Invalid("there are no images".into()));
        };
        let size = window
            .iter()
            .fold(1, |size: usize, &s| size.saturating_mul(s));
        ensure!(
            size <= MOST_ENTRIES,
            "a signal of shape {window:?} exceeds the limit of {MOST_ENTRIES} samples"
        );
        let mut sources: Vec<Source> = Vec::new();
        for grid in grids {
            let start = sources.last().map_or(0, |last| last.indices.end);
            sources.extend(Source::new(grid, window, start));
        }
        ensure!(
            !sources.is_empty(),
            "a patch of {window:?} fits the last axes of no image; the first is {first_shape:?}"
        );
        Ok(Self {
            has_missing: sources.iter().any(|source| source.grid.missing.is_some()),
            sources,
            patch_shape: None,
            removes_means: false,
        })
    }

    /// Chooses whether each signal loses its mean: by default patches do, and rows do not.
    pub fn remove_means(self, removes_means: bool) -> Self {
        Self {
            removes_means,
            ..self
        }
    }

    /// How many there are.
    pub fn count(&self) -> usize {
        self.sources.last().map_or(0, |last| last.indices.end)
    }

    /// The samples in each.
    pub fn signal_len(&self) -> usize {
        self.sources[0].offsets.len()
    }

    /// The shape of each, if they are patches.
    pub fn patch_shape(&self) -> Option<&[usize]> {
        self.patch_shape.as_deref()
    }

    pub(crate) fn is_single(&self) -> bool {
        (self.sources.iter()).all(|source| matches!(source.grid.samples, Samples::F32(_)))
    }

    pub(crate) fn removes_means(&self) -> bool {
        self.removes_means
    }

    pub(crate) fn has_missing(&self) -> bool {
        self.has_missing
    }

    pub(crate) fn ensure_complete(&self) -> Result<()> {
        ensure!(
            !self.has_missing,
            "only dictionaries take signals with missing samples"
        );
        Ok(())
    }

    /// Copies one signal, with zeros for its missing samples.
    pub(crate) fn read(&self, index: usize, out: &mut [f64]) {
        let (source, corner) = self.locate(index);
        let offsets = (!source.is_contiguous).then_some(&source.offsets[..]);
        source.grid.samples.gather(corner, offsets, out);
        match source.missing(corner) {
            Some(flags) => restrict(out, &flags.collect::<Vec<_>>(), self.removes_means),
            None if self.removes_means => center(out),
            None => {}
        }
    }

    /// Marks one signal's missing samples, and returns whether it has any.
    pub(crate) fn read_missing(&self, index: usize, out: &mut [bool]) -> bool {
        let (source, corner) = self.locate(index);
        match source.missing(corner) {
            Some(flags) => out.iter_mut().zip(flags).for_each(|(out, f)| *out = f),
            None => out.fill(false),
        }
        out.contains(&true)
    }

    fn locate(&self, index: usize) -> (&Source<'a>, usize) {
        let source = &self.sources[self.sources.partition_point(|s| s.indices.end <= index)];
        let (mut rest, mut corner) = (index - source.indices.start, 0);
        for &(positions, stride) in &source.moves {
            if rest < positions {
                return (source, corner + rest * stride);
            }
            corner += rest % positions * stride;
            rest /= positions;
        }
        (source, corner)
    }
}

impl<'a> Source<'a> {
    /// `None` if the window does not fit.
    fn new(grid: Grid<'a>, window: &[usize], start: usize) -> Option<Self> {
        let leading = std::iter::repeat_n(&1, grid.shape.len() - window.len());
        let (mut moves, mut offsets, mut count) = (Vec::new(), vec![0], 1);
        for ((size, stride), &side) in
            (grid.shape.iter().zip(grid.strides())).zip(leading.chain(window))
        {
            let positions = size.checked_sub(side)? + 1;
            count *= positions;
            if positions > 1 {
                moves.insert(0, (positions, stride));
            }
            let along = |offset| (0..side).map(move |step| offset + step * stride);
            offsets = offsets.into_iter().flat_map(along).collect();
        }
        Some(Self {
            grid,
            indices: start..start + count,
            moves,
            is_contiguous: offsets.iter().copied().eq(0..offsets.len()),
            offsets,
        })
    }

    fn missing(&self, corner: usize) -> Option<impl Iterator<Item = bool>> {
        let mask = &self.grid.missing?[corner..];
        Some(self.offsets.iter().map(move |&offset| mask[offset]))
    }
}

/// The sum, in several lanes, since each addition would otherwise wait for the last.
pub(crate) fn sum(signal: &[f64]) -> f64 {
    let ((groups, rest), mut sums) = (signal.as_chunks::<8>(), [0.0; 8]);
    for group in groups {
        (0..8).for_each(|lane| sums[lane] += group[lane]);
    }
    sums.iter().chain(rest).sum()
}

/// Subtracts the mean.
pub(crate) fn center(signal: &mut [f64]) {
    let mean = sum(signal) / signal.len() as f64;
    signal.iter_mut().for_each(|value| *value -= mean);
    clear_rounding(signal, mean);
}

/// Zeroes the missing samples and, with `remove_mean`, centres the known ones.
pub(crate) fn restrict(signal: &mut [f64], missing: &[bool], remove_mean: bool) {
    let known = || signal.iter().zip(missing).filter(|pair| !pair.1);
    let mean = match remove_mean {
        true => known().map(|pair| pair.0).sum::<f64>() / known().count().max(1) as f64,
        false => 0.0,
    };
    for (value, &missing) in signal.iter_mut().zip(missing) {
        *value = if missing { 0.0 } else { *value - mean };
    }
    clear_rounding(signal, mean);
}

/// Zeroes what is left of a constant signal once its mean has gone.
fn clear_rounding(signal: &mut [f64], mean: f64) {
    if signal.iter().all(|value| value.abs() <= 1e-13 * mean.abs()) {
        signal.fill(0.0);
    }
}

/// Scales a signal to unit norm, and returns the norm that it had. Zero stays zero.
pub(crate) fn normalize(signal: &mut [f64]) -> f64 {
    struct Kernel<'a>(&'a mut [f64]);
    impl WithSimd for Kernel<'_> {
        type Output = f64;
        #[inline(always)]
        fn with_simd<S: Simd>(self, simd: S) -> f64 {
            normalize_with(simd, self.0)
        }
    }
    arch().dispatch(Kernel(signal))
}

/// [`normalize`], inside a kernel that has chosen its instruction set.
#[inline(always)]
pub(super) fn normalize_with<S: Simd>(simd: S, signal: &mut [f64]) -> f64 {
    let [square] = dots_with(simd, [&*signal], signal);
    if (1e-250..1e250).contains(&square) {
        let inverse = square.sqrt().recip();
        signal.iter_mut().for_each(|value| *value *= inverse);
        return square.sqrt();
    }
    let size = norm(signal);
    if size < f64::MIN_POSITIVE {
        return 0.0;
    }
    scale(signal, size.recip());
    size
}
