//! Entries that share one variance: a group, or a row of several signals (Wipf and Rao, 2007).

use std::sync::Arc;

use super::half_normal;
use super::mixture::{Cavity, Domain, RUNGS, Window, decay};
use crate::linalg::vectorized;
use crate::prior::ln;
use crate::prior::penalty::Groups;

/// Which entries share a variance.
#[derive(Clone)]
pub struct Sharing {
    /// Each entry's group. The signals lie one after the other.
    pub labels: Arc<[u32]>,
    /// The number of entries in each group.
    pub sizes: Arc<[f64]>,
    pub signals: usize,
}

impl Sharing {
    /// For so many signals, each with these groups; nothing if every entry stands alone.
    pub fn new(groups: &Groups, signals: usize) -> Option<Self> {
        let entries = signals * groups.columns();
        let size = |group| (signals * groups.members(group).len()) as f64;
        (0..entries).any(|j| groups.of(j) != j).then(|| Self {
            labels: (0..entries).map(|j| groups.of(j) as u32).collect(),
            sizes: (0..groups.count()).map(size).collect(),
            signals,
        })
    }

    /// Whether group `j` is just entry `j` of each signal.
    pub fn is_by_rows(&self) -> bool {
        let columns = self.labels.len() / self.signals;
        self.labels[..columns].iter().copied().eq(0..columns as u32)
    }

    /// Each group's likelihood under each component, up to a factor: the product of its members'.
    pub fn likelihoods(&self, window: &Window, cavities: &[Cavity]) -> Vec<f64> {
        let (width, half, variances) = (window.len(), window.half(), window.variances.as_slice());
        let mut rows = vec![0.0; self.sizes.len() * width];
        vectorized(
            #[inline(always)]
            || {
                for &cavity in cavities {
                    let row = &mut rows[cavity.group as usize * width..][..width];
                    // The half of a Gaussian replaces it for a negative reading, and corrects it otherwise.
                    if !cavity.is_negative {
                        for (sum, &variance) in row.iter_mut().zip(variances) {
                            let total = cavity.variance + variance;
                            *sum -= half * (ln(total) + cavity.square / total);
                        }
                    }
                    if window.domain == Domain::Nonnegative {
                        let factors = &mut [1.0; RUNGS][..width];
                        half_normal::halve(cavity, variances, factors);
                        row.iter_mut()
                            .zip(factors)
                            .for_each(|(sum, factor)| *sum += ln(*factor));
                    }
                }
                for row in rows.chunks_exact_mut(width) {
                    let peak = row.iter().copied().fold(f64::MIN, f64::max);
                    row.iter_mut()
                        .for_each(|value| *value = decay(peak - *value));
                }
            },
        );
        rows
    }
}
