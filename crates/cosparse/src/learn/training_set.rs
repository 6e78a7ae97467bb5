//! The signals from which a trainer draws its batches.

use rand::RngExt;

use crate::error::ensure;
use crate::linalg::random::Generator;
use crate::model::chunks::map_chunks;
use crate::model::{Signals, normalize};
use crate::{Monitor, Result};

/// Of more signals than this, a trainer sees a random subset, which is as good.
const MOST_MEMBERS: usize = 1 << 20;
/// One signal in so many may be an outlier, up to the second number.
const OUTLIERS: (usize, usize) = (50, 200);
/// No signal counts as larger than this times the largest that is no outlier.
const MOST_EXCESS: f64 = 4.0;

/// A signal that is not zero.
#[derive(Clone, Copy)]
pub(super) struct Member {
    pub index: usize,
    /// Its norm, capped if it is an outlier, over [`TrainingSet::scale`].
    pub size: f32,
    /// A hash of its direction, whatever its sign.
    pub direction: u64,
}

/// The signals that are not zero, in order.
///
/// Trainers see directions and relative sizes only, both rounded. Training is chaotic, and the
/// rounding is what keeps a change of units from leading to another model.
pub(super) struct TrainingSet {
    pub members: Vec<Member>,
    /// Their mean norm.
    pub scale: f64,
}

impl TrainingSet {
    pub fn new(
        signals: &Signals,
        generator: &mut Generator,
        monitor: &dyn Monitor,
    ) -> Result<Self> {
        let indices = spread_sample(signals.count(), MOST_MEMBERS, generator);
        let len = signals.signal_len();
        let workspace = || (vec![0.0; len], vec![0.0; len]);
        let parts = map_chunks(indices.len(), 8 * len, monitor, workspace, |own, range| {
            let survey = indices[range].iter().map(|&index| {
                let norm = read_direction(signals, index, &mut own.0, &mut own.1);
                (norm, hash(&own.1))
            });
            survey.collect::<Vec<_>>()
        })?;
        let norms = || {
            parts
                .iter()
                .flatten()
                .map(|signal| signal.0)
                .filter(|&norm| norm > 0.0)
        };
        let mut ranked: Vec<f64> = norms().collect();
        let count = ranked.len();
        let blank = if signals.removes_means() {
            "constant"
        } else {
            "zero"
        };
        ensure!(
            count > 0,
            "every signal is {blank}: there is nothing to learn"
        );
        let rank = (count / OUTLIERS.0).min(OUTLIERS.1);
        let cap = MOST_EXCESS * *ranked.select_nth_unstable_by(rank, |a, b| b.total_cmp(a)).1;
        drop(ranked);
        let scale: f64 = norms().map(|norm| norm.min(cap) / count as f64).sum();
        ensure!(scale.is_finite(), "the signals' norms overflow");
        let mut members = Vec::with_capacity(count);
        for (index, (norm, direction)) in indices.into_iter().zip(parts.into_iter().flatten()) {
            let size = (norm.min(cap) / scale) as f32;
            members.extend((size > 0.0).then_some(Member {
                index,
                size,
                direction,
            }));
        }
        Ok(Self { members, scale })
    }
}

/// Writes a signal at unit norm, rounded to a grid of 2⁻²⁴, and returns its norm.
pub(super) fn read_direction(
    signals: &Signals,
    index: usize,
    scratch: &mut [f64],
    direction: &mut [f32],
) -> f64 {
    // Doubles of this size lie 2⁻²⁴ apart.
    const ROUNDER: f64 = 1.5 * (1 << 28) as f64;
    signals.read(index, scratch);
    let norm = normalize(scratch);
    for (out, value) in direction.iter_mut().zip(scratch) {
        *out = (*value + ROUNDER - ROUNDER) as f32;
    }
    norm
}

/// Every index below `count`, or else one at random from each of `most` equal runs.
pub(super) fn spread_sample(count: usize, most: usize, generator: &mut Generator) -> Vec<usize> {
    if count <= most {
        return (0..count).collect();
    }
    let start = |run: usize| (run as u128 * count as u128 / most as u128) as usize;
    let draw = |run| generator.random_range(start(run)..start(run + 1));
    (0..most).map(draw).collect()
}

fn hash(direction: &[f32]) -> u64 {
    let first = direction.iter().find(|&&value| value != 0.0);
    let sign = first.map_or(1.0, |value| value.signum());
    let mixed = direction.iter().enumerate().map(|(position, value)| {
        let key = (position as u64) << 32 | u64::from((sign * value + 0.0).to_bits());
        let product = key.wrapping_mul(0x9e37_79b9_7f4a_7c15);
        (product ^ (product >> 29)).wrapping_mul(0xbf58_476d_1ce4_e5b9)
    });
    mixed.fold(0, |hash, term| hash.wrapping_add(term ^ (term >> 32)))
}
