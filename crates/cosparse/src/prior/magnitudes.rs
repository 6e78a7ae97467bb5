//! What a fit reads from its data: the magnitudes that are not zero.
//!
//! No family draws an exact zero, and zeros would make the likelihood unbounded.

use crate::error::{Result, ensure};
use crate::linalg::vector::ensure_finite;

/// Subnormal numbers, which have lost their digits, count as zeros.
pub(super) fn nonzero_magnitudes(values: &[f64]) -> impl Iterator<Item = f64> {
    values
        .iter()
        .map(|value| value.abs())
        .filter(|&magnitude| magnitude >= f64::MIN_POSITIVE)
}

/// The non-zero magnitudes of finite data, of which there are at least two.
pub(super) fn checked_magnitudes(values: &[f64]) -> Result<Vec<f64>> {
    ensure_finite("x", values, &[values.len()])?;
    let magnitudes: Vec<f64> = nonzero_magnitudes(values).collect();
    ensure_enough(magnitudes.len())?;
    Ok(magnitudes)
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

/// Keeps the `count` largest magnitudes, largest first.
pub(super) fn keep_largest(magnitudes: &mut Vec<f64>, count: usize) {
    // Positive floats sort as their bits do, and integers sort faster.
    let key = |magnitude: &f64| !magnitude.to_bits();
    if count < magnitudes.len() {
        magnitudes.select_nth_unstable_by_key(count, key);
        magnitudes.truncate(count);
    }
    magnitudes.sort_unstable_by_key(key);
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
        let (count, low, high) = nonzero_magnitudes(values)
            .map(f64::to_bits)
            .fold((0, u64::MAX, 0), |(n, low, high), bits| {
                (n + 1, bits.min(low), bits.max(high))
            });
        ensure_enough(count)?;
        let unit = f64::from_bits(high);
        ensure_varied(f64::from_bits(low), unit)?;

        let mut points = condensed(values, count, low, high).unwrap_or_else(|| {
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
fn condensed(values: &[f64], count: usize, low: u64, high: u64) -> Option<Vec<(f64, f64)>> {
    const BINS: u64 = 1 << 13;
    if count as u64 <= 2 * BINS {
        return None;
    }
    // Bins of a float's leading bits are near even in its logarithm, and cost no logarithm.
    let shift = ((high - low) / BINS + 1).next_power_of_two().ilog2();
    let (first, width) = (low >> shift, 1u64 << shift);
    let mut bins = vec![[0.0; 3]; ((high >> shift) - first + 1) as usize];
    for bits in nonzero_magnitudes(values).map(f64::to_bits) {
        let offset = (bits & (width - 1)) as i64 as f64;
        let bin = &mut bins[((bits >> shift) - first) as usize];
        *bin = [bin[0] + 1.0, bin[1] + offset, bin[2] + offset * offset];
    }
    let mut points = Vec::new();
    for (index, [size, sum, squares]) in (first..).zip(bins).filter(|(_, bin)| bin[0] > 0.0) {
        let mean = sum / size;
        let spread = (squares / size - mean * mean).max(0.0).sqrt();
        if size > 0.05 * count as f64 && spread > 1e-3 * width as f64 {
            return None;
        }
        let start = f64::from_bits(index << shift);
        let point = |offset: f64| (start + offset * (start.next_up() - start)).min(f64::MAX);
        points.extend([mean - spread, mean + spread].map(|offset| (point(offset), 0.5 * size)));
    }
    Some(points)
}
