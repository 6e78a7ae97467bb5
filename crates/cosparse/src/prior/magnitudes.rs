//! What a fit reads from its data: the magnitudes that are not zero.
//!
//! No family draws an exact zero, and zeros would make the likelihood unbounded.

use crate::error::{Result, ensure};
use crate::linalg::vector::ensure_finite;

/// Subnormal numbers, which have lost their digits, count as zeros.
pub(super) fn nonzero_magnitudes(values: &[f64]) -> impl Iterator<Item = f64> + Clone {
    values
        .iter()
        .map(|value| value.abs())
        .filter(|&magnitude| magnitude >= f64::MIN_POSITIVE)
}

pub(super) fn ensure_enough(count: usize) -> Result<()> {
    ensure!(
        count >= 2,
        "a fit needs at least 2 non-zero values, but x has {count}"
    );
    Ok(())
}

pub(super) fn ensure_varied(smallest: f64, largest: f64) -> Result<()> {
    ensure!(
        smallest < largest,
        "every magnitude to fit is {largest}, so there is no shape to fit"
    );
    Ok(())
}

/// How many magnitudes there are, and the bits of the least and the largest.
#[derive(Clone, Copy)]
pub(super) struct Span {
    pub count: usize,
    low: u64,
    high: u64,
}

impl Span {
    pub fn of(magnitudes: impl Iterator<Item = f64>) -> Self {
        let widen = |(count, low, high), bits: u64| (count + 1, bits.min(low), bits.max(high));
        let (count, low, high) = magnitudes.map(f64::to_bits).fold((0, u64::MAX, 0), widen);
        Self { count, low, high }
    }
}

/// A histogram of the leading bits of floats, which is near even in their logarithms and costs none.
pub(super) struct Bins {
    first: u64,
    shift: u32,
    /// The count, sum and sum of squares of the remaining bits.
    sums: Vec<[f64; 3]>,
}

/// The magnitudes in one bin.
pub(super) struct Bin {
    pub count: f64,
    pub mean: f64,
    deviation: f64,
    width: f64,
}

impl Bins {
    /// At most about `most` bins, for at least one magnitude.
    pub fn new(magnitudes: impl Iterator<Item = f64>, span: Span, most: u64) -> Self {
        let width = ((span.high - span.low) / most + 1).next_power_of_two();
        let shift = width.ilog2();
        let first = span.low >> shift;
        let mut sums = vec![[0.0; 3]; ((span.high >> shift) - first + 1) as usize];
        magnitudes.map(f64::to_bits).for_each(|bits| {
            let offset = (bits & (width - 1)) as i64 as f64;
            let bin = &mut sums[((bits >> shift) - first) as usize];
            *bin = [bin[0] + 1.0, bin[1] + offset, bin[2] + offset * offset];
        });
        Self { first, shift, sums }
    }

    /// The bins that are not empty, in rising order.
    pub fn occupied(&self) -> impl DoubleEndedIterator<Item = Bin> {
        let bin = |(index, &[count, sum, squares]): (usize, &[f64; 3])| {
            let start = f64::from_bits((self.first + index as u64) << self.shift);
            let (spacing, mean) = (start.next_up() - start, sum / count);
            Bin {
                count,
                mean: (start + mean * spacing).min(f64::MAX),
                deviation: (squares / count - mean * mean).max(0.0).sqrt() * spacing,
                width: (1u64 << self.shift) as f64 * spacing,
            }
        };
        let all = self.sums.iter().enumerate();
        all.filter(|(_, sums)| sums[0] > 0.0).map(bin)
    }
}

/// A sample as the logarithms of its magnitudes, each with its share of the total.
pub(super) struct LogSample {
    /// Pairs of a logarithm, less `centre`, and a share.
    points: Vec<(f64, f64)>,
    pub centre: f64,
    pub deviation: f64,
}

impl LogSample {
    pub fn new(values: &[f64]) -> Result<Self> {
        ensure_finite("x", values, &[values.len()])?;
        let span @ Span { count, low, high } = Span::of(nonzero_magnitudes(values));
        ensure_enough(count)?;
        let unit = f64::from_bits(high);
        ensure_varied(f64::from_bits(low), unit)?;

        let mut points = condensed(values, span).unwrap_or_else(|| {
            let mut points = Vec::with_capacity(count);
            points.extend(nonzero_magnitudes(values).map(|x| (x, 1.0)));
            points
        });
        let (ln_unit, share) = (unit.ln(), 1.0 / count as f64);
        for (x, weight) in &mut points {
            (*x, *weight) = (x.ln() - ln_unit, *weight * share);
        }
        let mut sample = Self {
            points,
            centre: ln_unit,
            deviation: 0.0,
        };
        let mean = sample.mean(|log| log);
        sample.points.iter_mut().for_each(|(log, _)| *log -= mean);
        sample.centre += mean;
        sample.deviation = sample.mean(|log| log * log).sqrt();
        ensure_varied(unit * (1.0 - sample.deviation), unit)?;
        Ok(sample)
    }

    /// The mean of `f` over the centred logarithms.
    pub fn mean(&self, f: impl Fn(f64) -> f64) -> f64 {
        self.means(|log| [f(log)])[0]
    }

    pub fn means<const K: usize>(&self, f: impl Fn(f64) -> [f64; K]) -> [f64; K] {
        self.points.iter().fold([0.0; K], |sums, &(log, share)| {
            let terms = f(log);
            std::array::from_fn(|k| sums[k] + share * terms[k])
        })
    }

    /// `ln mean exp(power · log)`, without overflow.
    pub fn ln_moment(&self, power: f64) -> f64 {
        let largest = self
            .points
            .iter()
            .fold(0.0, |most, &(log, _)| (power * log).max(most));
        largest + self.mean(|log| (power * log - largest).exp()).ln()
    }
}

/// A large sample as a few thousand weighted magnitudes, so that a fit costs one pass over it.
///
/// Each narrow bin becomes two points with its mean and variance, which moves a fitted parameter
/// by about 1e-8. `None` if the sample is small, or if outliers have left the bins too wide.
fn condensed(values: &[f64], span: Span) -> Option<Vec<(f64, f64)>> {
    const BINS: u64 = 1 << 13;
    if span.count as u64 <= 2 * BINS {
        return None;
    }
    let mut points = Vec::new();
    for bin in Bins::new(nonzero_magnitudes(values), span, BINS).occupied() {
        if bin.count > 0.05 * span.count as f64 && bin.deviation > 1e-3 * bin.width {
            return None;
        }
        let point = |sign: f64| (bin.mean + sign * bin.deviation).min(f64::MAX);
        points.extend([-1.0, 1.0].map(|sign| (point(sign), 0.5 * bin.count)));
    }
    Some(points)
}
