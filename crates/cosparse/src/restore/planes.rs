//! Real arrays that are restored together: a grey image, three colours, or the parts of complex data.

use crate::c64;

/// Depth, height and width. Data with fewer axes has leading sides of 1.
pub(super) type Shape = [usize; 3];

/// The most points that a statistic of the whole is drawn from.
const SAMPLE: usize = 1 << 15;
/// The colours of a photograph have contrasts within this factor of each other.
const UNEVEN_CONTRASTS: f64 = 4.0;

pub(super) fn size(shape: Shape) -> usize {
    shape.iter().product()
}

/// The axes that are longer than 1.
pub(super) fn rank(shape: Shape) -> usize {
    shape.iter().filter(|&&side| side > 1).count()
}

/// The row-major positions, spread over the whole, from which its statistics are drawn.
pub(super) fn sample_positions(shape: Shape) -> impl Iterator<Item = usize> {
    let step = size(shape).div_ceil(SAMPLE);
    // The jitter keeps the points from falling in step with rows or with a pattern.
    let jitter = move |index: usize| (index.wrapping_mul(0x9e37_79b9) >> 12) % step;
    (0..size(shape) / step).map(move |index| index * step + jitter(index))
}

/// The bounds of no samples.
pub(super) const NO_BOUNDS: (f64, f64) = (f64::INFINITY, f64::NEG_INFINITY);

/// The bounds that hold two others.
pub(super) fn joined(a: (f64, f64), b: (f64, f64)) -> (f64, f64) {
    (a.0.min(b.0), a.1.max(b.1))
}

/// One, two (real and imaginary) or three (colour) planes of one shape.
pub(super) trait Planes: Sync {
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

    /// The planes' values at the [`sample_positions`] where all are finite.
    fn sample(&self) -> Vec<[f64; 3]> {
        let point = |at: usize| {
            let mut values = [0.0; 3];
            (0..self.count()).for_each(|plane| self.read(plane, at, &mut values[plane..=plane]));
            values
        };
        sample_positions(self.shape())
            .map(point)
            .filter(|values| values.iter().all(|value| value.is_finite()))
            .collect()
    }

    /// The span from dark to bright, leaving out a few outliers. It is zero only for constant planes.
    pub fn contrast(&self, mixing: &Mixing) -> f64 {
        let mut sample = self.sample();
        sample
            .iter_mut()
            .for_each(|values| *values = mixing.mix(*values));
        let span = |plane: usize| {
            let mut values: Vec<f64> = sample.iter().map(|values| values[plane]).collect();
            let (outliers, last) = (values.len() / 500, values.len().checked_sub(1)?);
            let mut ranked = |rank| *values.select_nth_unstable_by(rank, f64::total_cmp).1;
            Some(ranked(last - outliers) - ranked(outliers))
        };
        let widest = (0..self.count()).filter_map(span).fold(0.0, f64::max);
        match widest > 0.0 {
            // Brightness is the sum of three colours over √3.
            true if self.count() == 3 && *mixing != Mixing::NONE => widest / 3f64.sqrt(),
            true => widest,
            false => (0..self.count())
                .map(|plane| self.bounds_of(plane))
                .map(|(low, high)| (high - low).max(0.0))
                .fold(0.0, f64::hypot),
        }
    }
}

/// A rotation that makes the planes nearly independent, and leaves white noise white.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Mixing(pub [[f64; 3]; 3]);

impl Mixing {
    /// Leaves the planes as they are.
    pub const NONE: Self = Self([[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]]);

    /// Colours become brightness and two opponent colours. Complex data turns so that it is as
    /// real and positive as it can be, which makes its phase irrelevant.
    pub fn of(planes: &dyn Planes) -> Self {
        let [a, b, c] = [3.0, 2.0, 6.0].map(|norm: f64| norm.sqrt().recip());
        let turn = match planes.count() {
            3 => return Self([[a, a, a], [b, 0.0, -b], [c, -2.0 * c, c]]),
            2 => main_phase(&planes.sample()),
            _ => c64::ONE,
        };
        Self([
            [turn.re, turn.im, 0.0],
            [-turn.im, turn.re, 0.0],
            [0.0, 0.0, 1.0],
        ])
    }

    pub fn mix(&self, values: [f64; 3]) -> [f64; 3] {
        self.0
            .map(|row| row[0] * values[0] + row[1] * values[1] + row[2] * values[2])
    }

    /// The share of an original plane in a mixed one, and of that mixed plane in the original.
    pub fn weight(&self, mixed: usize, original: usize) -> f64 {
        self.0[mixed][original]
    }
}

fn main_phase(sample: &[[f64; 3]]) -> c64 {
    let largest = sample.iter().fold(f64::MIN_POSITIVE, |most, point| {
        most.max(point[0].abs()).max(point[1].abs())
    });
    let points = sample
        .iter()
        .map(|point| c64::new(point[0] / largest, point[1] / largest));
    let axis = c64::cis(points.clone().map(|point| point * point).sum::<c64>().arg() / 2.0);
    let skew: f64 = points.map(|point| (point * axis.conj()).re.powi(3)).sum();
    axis * skew.signum()
}

/// Planes that are being worked on, one after another, in units that keep them near 1.
#[derive(Clone, Debug)]
pub(super) struct Stack {
    pub shape: Shape,
    pub values: Vec<f32>,
}

impl Stack {
    pub fn zeros(shape: Shape, count: usize) -> Self {
        Self {
            shape,
            values: vec![0.0; count * size(shape)],
        }
    }

    pub fn plane(&self, plane: usize) -> &[f32] {
        &self.values[plane * size(self.shape)..][..size(self.shape)]
    }

    pub fn planes_mut(&mut self) -> impl Iterator<Item = &mut [f32]> {
        self.values.chunks_exact_mut(size(self.shape))
    }
}

impl Planes for Stack {
    fn shape(&self) -> Shape {
        self.shape
    }

    fn count(&self) -> usize {
        self.values.len() / size(self.shape)
    }

    fn read(&self, plane: usize, start: usize, out: &mut [f64]) {
        out.iter_mut()
            .zip(&self.plane(plane)[start..])
            .for_each(|(out, &value)| *out = value.into());
    }
}

/// The change between the data's units and a [`Stack`]'s.
#[derive(Clone, Copy, Debug)]
pub(super) struct Units {
    pub offsets: [f64; 3],
    pub scale: f64,
    /// What multiplies the scale in each plane.
    pub gains: [f64; 3],
}

impl Units {
    /// Units in which the contrast is 1 and, if `centred`, each plane's mean is near 0.
    pub fn of(planes: &dyn Planes, mixing: &Mixing, centred: bool) -> Self {
        let sample = if centred { planes.sample() } else { Vec::new() };
        let mean = |plane: usize| {
            // Measuring from one of the values keeps a constant plane exactly constant.
            let first = sample.first().map_or(0.0, |point| point[plane]);
            first
                + sample
                    .iter()
                    .map(|point| (point[plane] - first) / sample.len() as f64)
                    .sum::<f64>()
        };
        Self {
            offsets: std::array::from_fn(mean),
            scale: planes.contrast(mixing).max(f64::MIN_POSITIVE),
            gains: [1.0; 3],
        }
    }

    /// The same, but colours whose contrasts are far apart each get their own.
    pub fn evened(self, planes: &dyn Planes) -> Self {
        if planes.count() < 3 {
            return self;
        }
        let contrast = |plane| <dyn Planes>::contrast(&OnePlane(planes, plane), &Mixing::NONE);
        let contrasts: [f64; 3] = std::array::from_fn(contrast);
        let most = contrasts.into_iter().fold(0.0, f64::max);
        match contrasts.iter().any(|own| UNEVEN_CONTRASTS * own < most) {
            true => Self {
                scale: most,
                gains: contrasts.map(|own| own / most),
                ..self
            },
            false => self,
        }
    }

    pub fn inward(&self, plane: usize, value: f64) -> f32 {
        let scale = (self.scale * self.gains[plane]).max(f64::MIN_POSITIVE);
        // An outlier may be any size, and its square must not overflow.
        ((value - self.offsets[plane]) / scale).clamp(-1e12, 1e12) as f32
    }

    pub fn outward(&self, plane: usize, value: f32) -> f64 {
        f64::from(value) * (self.scale * self.gains[plane]) + self.offsets[plane]
    }
}

struct OnePlane<'a>(&'a dyn Planes, usize);

impl Planes for OnePlane<'_> {
    fn shape(&self) -> Shape {
        self.0.shape()
    }

    fn count(&self) -> usize {
        1
    }

    fn read(&self, _: usize, start: usize, out: &mut [f64]) {
        self.0.read(self.1, start, out);
    }

    fn known_bounds(&self, _: usize) -> Option<(f64, f64)> {
        self.0.known_bounds(self.1)
    }
}
