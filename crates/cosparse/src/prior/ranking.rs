//! Magnitudes in falling order. Very many are counted in narrow bins, and never copied or sorted.

use super::magnitudes::{Bins, Span, ensure_enough, nonzero_magnitudes};
use crate::error::Result;
use crate::linalg::vector::ensure_finite;

/// Up to this many magnitudes are sorted exactly.
const MOST_SORTED: usize = 1 << 18;
/// Over twenty decades, this many bins are each about a thousandth wide.
const BINS: u64 = 1 << 17;

/// Each magnitude, largest first, with the last rank that has it.
pub(super) struct Ranking(Vec<(f64, usize)>);

impl Ranking {
    /// Ranks positive, normal magnitudes.
    pub fn new(magnitudes: impl Iterator<Item = f64> + Clone) -> Self {
        let span = Span::of(magnitudes.clone());
        if span.count <= MOST_SORTED {
            let mut sorted: Vec<f64> = magnitudes.collect();
            // Positive floats sort as their bits do, and integers sort faster.
            sorted.sort_unstable_by_key(|magnitude| !magnitude.to_bits());
            return Self(sorted.into_iter().zip(1..).collect());
        }
        let mut rank = 0;
        let bins = Bins::new(magnitudes, span, BINS);
        let runs = bins.occupied().rev().map(|bin| {
            rank += bin.count as usize;
            (bin.mean, rank)
        });
        Self(runs.collect())
    }

    /// Ranks the non-zero magnitudes of finite data, of which there must be at least two.
    pub fn checked(values: &[f64]) -> Result<Self> {
        ensure_finite("x", values, &[values.len()])?;
        let ranking = Self::new(nonzero_magnitudes(values));
        ensure_enough(ranking.len()).map(|()| ranking)
    }

    pub fn len(&self) -> usize {
        self.0.last().map_or(0, |&(_, rank)| rank)
    }

    /// The magnitude at a rank from 1 to [`Ranking::len`].
    pub fn at(&self, rank: usize) -> f64 {
        self.0[self.0.partition_point(|&(_, last)| last < rank)].0
    }

    /// Forgets the magnitudes below `floor`.
    pub fn truncate(&mut self, floor: f64) {
        self.0.retain(|&(magnitude, _)| magnitude >= floor);
    }

    /// Each magnitude, largest first, and how many have it.
    pub fn runs(&self) -> impl Iterator<Item = (f64, usize)> {
        let run = |before: &mut usize, &(magnitude, rank): &(f64, usize)| {
            Some((magnitude, rank - std::mem::replace(before, rank)))
        };
        self.0.iter().scan(0, run)
    }
}
