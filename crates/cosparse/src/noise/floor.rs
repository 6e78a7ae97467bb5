//! The variance of white noise, from the highest frequencies of the flattest patches.
//!
//! After Ponomarenko and others, "An automatic approach to lossy compression of AVIRIS images"
//! (2007). Patches are chosen by their low frequencies and measured on their high ones. The noise
//! in the two is independent, so the choice does not bias the measure.

use crate::array::{Shape, point, size};

/// The estimate rests on at least this share of the patches, and on at least so many.
const FEWEST: (f64, usize) = (0.03, 100);
/// A patch this many times as rough as the flattest few holds more than noise.
const EDGE: f64 = 8.0;
/// A patch looks like noise if its low frequencies have at most this multiple of the high ones' power.
const WHITE: f64 = 1.5;
/// Such patches are noise of one level if this share of all lie within a factor of this width, and
/// more than twice as many as within the same width below. It holds four fifths of χ².
const CLUSTER: (f64, f64) = (0.1, 2.2);
/// Noise leaves less than this share of its power in under one patch of a hundred.
const MUTED: f64 = 1.0 / 3.0;
/// Muted patches with detail in them number at most this share of the cluster.
const DETAILED: f64 = 0.25;

/// One patch of one plane.
#[derive(Clone, Copy)]
pub struct Patch<'a> {
    /// Its place among all patches.
    pub index: usize,
    pub mean: f64,
    pub coefficients: &'a [f32],
    /// The mean power of the lower and of the higher frequencies.
    pub low: f64,
    pub high: f64,
}

/// The coefficients of a patch, in two halves, each by rising frequency.
pub struct Bands {
    low: Vec<usize>,
    pub high: Vec<usize>,
    len: usize,
}

/// What the flattest of some patches show.
pub struct Floor<'a> {
    pub variance: f64,
    pub flattest: Vec<Patch<'a>>,
    /// Whether many patches agree on it.
    pub is_cluster: bool,
}

impl Bands {
    pub fn new(side: Shape) -> Self {
        let frequency = |k: &usize| point(side, *k).iter().sum::<usize>();
        let (top, mut all) = (frequency(&(size(side) - 1)), Vec::from_iter(1..size(side)));
        all.sort_by_key(frequency);
        let (high, mut low): (_, Vec<_>) = all.into_iter().partition(|k| 2 * frequency(k) > top);
        // A slope is no roughness, but the smallest patches have nothing else.
        low.retain(|k| frequency(k) > usize::from(top > 4));
        Self {
            low,
            high,
            len: size(side),
        }
    }

    /// The chosen patches of a plane.
    pub fn patches<'a>(
        &self,
        coefficients: &'a [f32],
        means: &[f64],
        chosen: &[usize],
    ) -> Vec<Patch<'a>> {
        let len = self.len;
        let patch = |&index: &usize| {
            let coefficients = &coefficients[index * len..][..len];
            Patch {
                index,
                mean: means[index],
                coefficients,
                low: power(coefficients, &self.low),
                high: power(coefficients, &self.high),
            }
        };
        chosen.iter().map(patch).collect()
    }

    pub fn floor<'a>(&self, mut patches: Vec<Patch<'a>>) -> Floor<'a> {
        let is_cluster = drop_muted(&mut patches);
        patches.sort_by(|a, b| a.low.total_cmp(&b.low));
        let Some(flat) = patches.get((patches.len() / 8).min(FEWEST.1 / 8)) else {
            return Floor {
                variance: 0.0,
                flattest: patches,
                is_cluster,
            };
        };
        // In a small picture even the flatter half may hold edges, which noise alone cannot explain.
        let fewest = (FEWEST.1.max((FEWEST.0 * patches.len() as f64) as usize))
            .min(patches.len().div_ceil(2))
            .min(patches.partition_point(|patch| patch.low <= EDGE * flat.low));
        let (mut count, mut variance) = (fewest, self.variance(&patches[..fewest]));
        // Keep the patches that are no rougher than noise of the level found so far would make them.
        for _ in 0..3 {
            count = patches
                .partition_point(|patch| patch.low <= variance)
                .max(fewest);
            variance = self.variance(&patches[..count]);
        }
        patches.truncate(count);
        Floor {
            variance,
            flattest: patches,
            is_cluster,
        }
    }

    fn variance(&self, patches: &[Patch]) -> f64 {
        let (count, mut sums) = (patches.len() as f64, vec![0.0; self.len]);
        for patch in patches {
            (sums.iter_mut().zip(patch.coefficients))
                .for_each(|(sum, &c)| *sum += f64::from(c).powi(2));
        }
        // The median ignores a tone or a fine pattern; this is the median of χ² over its mean.
        let mut powers: Vec<f64> = self.high.iter().map(|&k| sums[k] / count).collect();
        powers.sort_by(f64::total_cmp);
        let median = powers[(powers.len() - 1) / 2].midpoint(powers[powers.len() / 2]);
        median / (1.0 - 2.0 / (9.0 * count)).powi(3)
    }
}

/// The mean square of some coefficients.
pub fn power(coefficients: &[f32], band: &[usize]) -> f64 {
    band.iter()
        .map(|&k| f64::from(coefficients[k]).powi(2))
        .sum::<f64>()
        / band.len().max(1) as f64
}

/// If many patches hold noise of one level, drops those with far less: a scale bar, a mask, or a
/// highlight that a tone curve has flattened. Says whether there are so many.
fn drop_muted(patches: &mut Vec<Patch>) -> bool {
    let noisy = patches
        .iter()
        .filter(|patch| patch.low < WHITE * patch.high);
    let mut powers = Vec::from_iter(noisy.map(|patch| patch.high));
    powers.sort_unstable_by(f64::total_cmp);
    let below = |power: f64| powers.partition_point(|&other| other < power);
    let fewest = (CLUSTER.0 * patches.len() as f64).max(8.0) as usize;
    // The loudest cluster, by its densest window.
    let window = |top: f64| {
        [1, 2].map(|widths| {
            below(top / CLUSTER.1.powi(widths - 1)) - below(top / CLUSTER.1.powi(widths))
        })
    };
    let is_cluster =
        |top: &&f64| window(**top)[0] >= fewest.max(powers.len() / 4).max(2 * window(**top)[1]);
    let Some(top) = powers
        .iter()
        .rev()
        .step_by(powers.len() / 64 + 1)
        .find(is_cluster)
    else {
        return false;
    };
    let least = MUTED * top / CLUSTER.1.sqrt();
    // If much of the scene shows its detail without that noise, the cluster is a texture.
    let detailed = patches
        .iter()
        .filter(|patch| patch.high < least && patch.low > EDGE * patch.high);
    if detailed.count() as f64 > DETAILED * window(*top)[0] as f64 {
        return false;
    }
    patches.retain(|patch| patch.high >= least);
    true
}
