//! Panels: large entries, each with the entries whose columns could stand in for its own.

use std::collections::HashMap;

use super::algebra::Related;
use super::panel::WIDTH;
use crate::runtime::check;
use crate::{Monitor, Result, Scalar};

/// An entry heads a panel if it takes up this share of a measurement, and another column has this
/// correlation with its own.
const LEAST_SHARE: f64 = 0.2;
pub(super) const LIKE: f64 = 0.6;
/// Entries whose likes are looked for at once.
pub const BATCH: usize = 64;
/// A wide panel grows up to so many entries, while they take up fewer measurements than this.
const WIDE: (usize, f64) = (128, 6.0);

/// The entries that take up most of the measurements, and the columns that are like theirs.
pub struct Likeness {
    /// The share of a measurement that each entry takes up.
    pub shares: Vec<f64>,
    /// The largest first. Many twins share one measurement, so a batch of small ones counts too.
    heads: Vec<usize>,
    likes: HashMap<usize, Vec<(usize, f64)>>,
}

/// Rounded, so that ties fall the same way whatever the units.
fn rank(value: f64) -> i64 {
    -(1e6 * value).round() as i64
}

impl Likeness {
    /// Looks at the `most` largest entries.
    pub fn new<W: Scalar<Part = f64>>(
        algebra: &dyn Related<W>,
        shares: Vec<f64>,
        most: usize,
        monitor: &dyn Monitor,
    ) -> Result<Self> {
        let mut heads = Vec::from_iter(0..shares.len());
        heads.sort_by_cached_key(|&j| rank(shares[j]));
        let large = heads.partition_point(|&j| shares[j] > LEAST_SHARE);
        heads.truncate(large.max(BATCH).min(most));
        let mut likes = HashMap::new();
        for batch in heads.chunks(BATCH) {
            if !likes.is_empty() && likes.len() % (16 * BATCH) == 0 {
                check(monitor)?;
            }
            for (&head, mut others) in batch.iter().zip(algebra.correlations(batch, LIKE / 4.0)?) {
                others.retain(|&(j, _)| j != head);
                others
                    .sort_by_cached_key(|&(j, correlation)| (rank(correlation), j.abs_diff(head)));
                let near = others.partition_point(|other| other.1 >= LIKE);
                others.truncate(near.clamp(2 * WIDTH, WIDE.0));
                others.shrink_to_fit();
                likes.insert(head, others);
            }
        }
        Ok(Self {
            shares,
            heads,
            likes,
        })
    }

    /// The panels of the large entries, each of which fits a [`Panel`](super::panel::Panel).
    pub fn narrow_panels(&self) -> Vec<Vec<usize>> {
        self.panels(LEAST_SHARE, WIDTH)
    }

    /// Panels that hold all the likes of a few entries.
    pub fn wide_panels(&self) -> Vec<Vec<usize>> {
        self.panels(0.0, WIDE.0)
    }

    fn panels(&self, least_share: f64, width: usize) -> Vec<Vec<usize>> {
        let likes = |j: usize| {
            let likes = self.likes.get(&j).filter(|_| self.shares[j] > least_share);
            likes.into_iter().flatten().copied()
        };
        let (mut is_taken, mut panels) = (vec![false; self.shares.len()], Vec::new());
        // Each candidate's highest correlation with a member; zero for the other entries.
        let mut nearness = vec![0.0; self.shares.len()];
        for &head in &self.heads {
            if is_taken[head]
                || !likes(head).any(|(j, correlation)| correlation >= LIKE && !is_taken[j])
            {
                continue;
            }
            // It grows by the column that is most like the large entries in it.
            let (mut panel, mut candidates, mut load) = (Vec::new(), vec![head], 0.0);
            while let Some(best) =
                (0..candidates.len()).min_by_key(|&k| rank(nearness[candidates[k]]))
            {
                let has_room =
                    panel.len() < width && load < WIDE.1 && nearness[candidates[best]] >= LIKE;
                if panel.len() >= WIDTH && !has_room {
                    break;
                }
                let member = candidates.remove(best);
                panel.push(member);
                (is_taken[member], load) = (true, load + self.shares[member]);
                for (j, correlation) in likes(member).filter(|&(j, _)| !is_taken[j]) {
                    candidates.extend((nearness[j] == 0.0).then_some(j));
                    nearness[j] = correlation.max(nearness[j]);
                }
            }
            candidates.iter().for_each(|&j| nearness[j] = 0.0);
            panels.push(panel);
        }
        panels
    }
}
