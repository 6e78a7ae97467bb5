//! Real arrays that are restored together: a grey image, three colours, or the parts of complex data.

use super::{Meaning, Mixing, Region, quantile};
use crate::Real;

/// Depth, height and width. Data with fewer axes has leading sides of 1.
pub type Shape = [usize; 3];

/// The most points that a statistic of the whole is drawn from.
const SAMPLE: usize = 1 << 15;
/// The share of the samples, at each end, that does not count toward the contrast.
const EXTREME: f64 = 0.002;

pub fn size(shape: Shape) -> usize {
    shape.iter().product()
}

/// The axes that are longer than 1.
pub fn rank(shape: Shape) -> usize {
    shape.iter().filter(|&&side| side > 1).count()
}

/// The coordinates of a row-major position.
#[inline]
pub fn point([_, height, width]: Shape, at: usize) -> Shape {
    [at / width / height, at / width % height, at % width]
}

/// The row-major positions, spread over the whole, from which its statistics are drawn.
pub fn sample_positions(shape: Shape) -> impl Iterator<Item = usize> {
    let step = size(shape).div_ceil(SAMPLE);
    // The jitter keeps the points from falling in step with rows or with a pattern.
    let jitter = move |index: usize| (index.wrapping_mul(0x9e37_79b9) >> 12) % step;
    (0..size(shape) / step).map(move |index| index * step + jitter(index))
}

/// The bounds of no samples.
pub const NO_BOUNDS: (f64, f64) = (f64::INFINITY, f64::NEG_INFINITY);

/// The bounds that hold two others.
pub fn joined(a: (f64, f64), b: (f64, f64)) -> (f64, f64) {
    (a.0.min(b.0), a.1.max(b.1))
}

/// Planes of one shape. NaN marks a sample that is missing.
pub trait Planes: Sync {
    fn shape(&self) -> Shape;
    fn count(&self) -> usize;
    /// Copies consecutive samples of a plane, from the row-major position `start`.
    fn read(&self, plane: usize, start: usize, out: &mut [f64]);

    /// A plane's least and greatest sample, if they are known without reading it.
    fn known_bounds(&self, _plane: usize) -> Option<(f64, f64)> {
        None
    }
}

impl dyn Planes + '_ {
    /// Calls `visit(start, samples)` on successive pieces of a plane.
    pub fn scan(&self, plane: usize, mut visit: impl FnMut(usize, &[f64])) {
        let (len, mut buffer) = (size(self.shape()), [0.0; 1024]);
        for start in (0..len).step_by(buffer.len()) {
            let piece = &mut buffer[..(len - start).min(1024)];
            self.read(plane, start, piece);
            visit(start, piece);
        }
    }

    /// The least and the greatest sample that is not NaN.
    pub fn bounds(&self) -> (f64, f64) {
        (0..self.count())
            .map(|plane| self.bounds_of(plane))
            .fold(NO_BOUNDS, joined)
    }

    /// The same for one plane.
    pub fn bounds_of(&self, plane: usize) -> (f64, f64) {
        self.known_bounds(plane).unwrap_or_else(|| {
            let (mut low, mut high) = NO_BOUNDS;
            self.scan(plane, |_, piece| {
                for &value in piece {
                    low = if value < low { value } else { low };
                    high = if value > high { value } else { high };
                }
            });
            (low, high)
        })
    }

    /// Each plane's values at the [`sample_positions`] where all are finite.
    pub fn sample(&self) -> Vec<Vec<f64>> {
        let (mut sample, mut values) = (vec![Vec::new(); self.count()], vec![0.0; self.count()]);
        for at in sample_positions(self.shape()) {
            (0..self.count()).for_each(|plane| self.read(plane, at, &mut values[plane..=plane]));
            if values.iter().all(|value| value.is_finite()) {
                (sample.iter_mut().zip(&values)).for_each(|(plane, &value)| plane.push(value));
            }
        }
        sample
    }

    /// The span from dark to bright, leaving out a few outliers. It is zero only for constant planes.
    pub fn contrast(&self, meaning: Meaning) -> f64 {
        let (sample, mixing) = (self.sample(), Mixing::of(self, meaning));
        let span = |source: usize| {
            let values = &mut mixing.source(source, &sample);
            quantile(values, 1.0 - EXTREME) - quantile(values, EXTREME)
        };
        let widest = (0..self.count()).map(span).fold(0.0, f64::max);
        match widest > 0.0 {
            // Brightness is the sum of three colours over √3.
            true if meaning == Meaning::Colour => widest / 3f64.sqrt(),
            true => widest,
            false => (0..self.count())
                .map(|plane| self.bounds_of(plane))
                .map(|(low, high)| (high - low).max(0.0))
                .fold(0.0, f64::hypot),
        }
    }

    /// A copy of a region.
    pub fn cut(&self, region: &Region) -> Stack<f64> {
        let mut stack = Stack::zeros(region.shape(), self.count());
        for (plane, values) in stack.planes_mut().enumerate() {
            let lines = values.chunks_exact_mut(region.width());
            (lines.zip(region.lines(self.shape())))
                .for_each(|(line, start)| self.read(plane, start, line));
        }
        stack
    }
}

/// Planes that are being worked on.
#[derive(Clone, Debug)]
pub struct Stack<R = f32> {
    /// The shape of each plane.
    pub shape: Shape,
    /// One row-major plane after another.
    pub values: Vec<R>,
}

impl<R: Real> Stack<R> {
    /// So many planes of zeros.
    pub fn zeros(shape: Shape, count: usize) -> Self {
        Self {
            shape,
            values: vec![R::zero(); count * size(shape)],
        }
    }

    /// One plane.
    pub fn plane(&self, plane: usize) -> &[R] {
        &self.values[plane * size(self.shape)..][..size(self.shape)]
    }

    /// Each plane.
    pub fn planes(&self) -> impl Iterator<Item = &[R]> {
        self.values.chunks_exact(size(self.shape))
    }

    /// Each plane, to write to.
    pub fn planes_mut(&mut self) -> impl Iterator<Item = &mut [R]> {
        self.values.chunks_exact_mut(size(self.shape))
    }
}

impl<R: Real> Planes for Stack<R> {
    fn shape(&self) -> Shape {
        self.shape
    }

    fn count(&self) -> usize {
        self.values.len() / size(self.shape)
    }

    fn read(&self, plane: usize, start: usize, out: &mut [f64]) {
        out.iter_mut()
            .zip(&self.plane(plane)[start..])
            .for_each(|(out, &value)| *out = value.real_f64());
    }
}

/// Some consecutive planes of others.
pub struct Selection<'a>(pub &'a dyn Planes, pub std::ops::Range<usize>);

impl<'a> Selection<'a> {
    pub fn one(planes: &'a dyn Planes, plane: usize) -> Self {
        Self(planes, plane..plane + 1)
    }
}

impl Planes for Selection<'_> {
    fn shape(&self) -> Shape {
        self.0.shape()
    }

    fn count(&self) -> usize {
        self.1.len()
    }

    fn read(&self, plane: usize, start: usize, out: &mut [f64]) {
        self.0.read(self.1.start + plane, start, out);
    }

    fn known_bounds(&self, plane: usize) -> Option<(f64, f64)> {
        self.0.known_bounds(self.1.start + plane)
    }
}

/// A region of other planes.
pub struct Crop<'a>(pub &'a dyn Planes, pub &'a Region);

impl Planes for Crop<'_> {
    fn shape(&self) -> Shape {
        self.1.shape()
    }

    fn count(&self) -> usize {
        self.0.count()
    }

    fn read(&self, plane: usize, mut start: usize, mut out: &mut [f64]) {
        let (shape, corner, [_, height, width]) = (self.shape(), self.1.corner(), self.0.shape());
        while !out.is_empty() {
            let [z, y, x] = point(shape, start);
            let (line, rest) = out.split_at_mut(out.len().min(shape[2] - x));
            let first = ((corner[0] + z) * height + corner[1] + y) * width + corner[2] + x;
            self.0.read(plane, first, line);
            (start, out) = (start + line.len(), rest);
        }
    }
}
