//! Real arrays that are restored together: a grey image, three colours, or the parts of complex data.

use crate::c64;

/// Depth, height and width. Data with fewer axes has leading sides of 1.
pub(super) type Shape = [usize; 3];

/// The most points that a statistic of the whole is drawn from.
const SAMPLE: usize = 1 << 15;

pub(super) fn size(shape: Shape) -> usize {
    shape.iter().product()
}

/// The axes that are longer than 1.
pub(super) fn rank(shape: Shape) -> usize {
    shape.iter().filter(|&&side| side > 1).count()
}

/// One, two (real and imaginary) or three (colour) planes of one shape.
pub(super) trait Planes: Sync {
    fn shape(&self) -> Shape;
    fn count(&self) -> usize;
    /// Copies consecutive samples of a plane, from the row-major position `start`.
    fn read(&self, plane: usize, start: usize, out: &mut [f64]);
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
        let (mut low, mut high) = (f64::INFINITY, f64::NEG_INFINITY);
        for plane in 0..self.count() {
            self.scan(plane, |_, piece| {
                for &value in piece {
                    low = if value < low { value } else { low };
                    high = if value > high { value } else { high };
                }
            });
        }
        (low, high)
    }

    /// The planes' values at points spread over the whole, where all are finite.
    fn sample(&self) -> Vec<[f64; 3]> {
        let len = size(self.shape());
        let step = len.div_ceil(SAMPLE);
        let point = |index: usize| {
            // The jitter keeps the points from falling in step with rows or with a pattern.
            let at = index * step + (index.wrapping_mul(0x9e37_79b9) >> 12) % step;
            let mut values = [0.0; 3];
            (0..self.count()).for_each(|plane| self.read(plane, at, &mut values[plane..=plane]));
            values
        };
        (0..len / step)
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
            true if self.count() == 3 => widest / 3f64.sqrt(),
            true => widest,
            false => (0..self.count())
                .map(|plane| self.span(plane))
                .fold(0.0, f64::hypot),
        }
    }

    fn span(&self, plane: usize) -> f64 {
        let (mut low, mut high) = (f64::INFINITY, f64::NEG_INFINITY);
        self.scan(plane, |_, piece| {
            piece
                .iter()
                .for_each(|&value| (low, high) = (low.min(value), high.max(value)))
        });
        (high - low).max(0.0)
    }
}

/// A rotation that makes the planes nearly independent, and leaves white noise white.
#[derive(Clone, Copy, Debug)]
pub(super) struct Mixing([[f64; 3]; 3]);

impl Mixing {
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
        }
    }

    pub fn inward(&self, plane: usize, value: f64) -> f32 {
        // An outlier may be any size, and its square must not overflow.
        ((value - self.offsets[plane]) / self.scale).clamp(-1e12, 1e12) as f32
    }

    pub fn outward(&self, plane: usize, value: f32) -> f64 {
        f64::from(value) * self.scale + self.offsets[plane]
    }
}
