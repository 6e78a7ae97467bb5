//! The columns that coordinate descent works on, copied at unit norm in single precision.

use std::ops::Range;

use num_traits::Zero;
use pulp::{Arch, Simd, WithSimd};

use super::problem::{pull, shrink};
use crate::linalg::parallel;
use crate::linalg::vector::{add_combination_with, dots_with};
use crate::solver::columns::Columns;
use crate::{Result, Scalar};

/// Columns gathered in one thread's share.
const SHARE: usize = 32;

/// One entry of `x`, in the units of its unit column.
#[derive(Clone, Copy)]
pub(super) struct Member<W> {
    pub index: usize,
    pub weight: f64,
    pub value: W,
    /// The column's correlation with the vector from which a sweep's `offset` is measured.
    pub base: W,
    /// The running mean of the value before shrinkage, which ranks the entries for a basis.
    pub mean: W,
}

/// What a sweep does.
#[derive(Clone, Copy)]
pub(super) struct Sweep {
    /// Times an entry's weight, its threshold.
    pub level: f64,
    pub nonnegative: bool,
    /// The share of this sweep in [`Member::mean`].
    pub averaging: f64,
}

/// What a sweep found.
#[derive(Clone, Copy, Default)]
pub(super) struct Tally {
    /// The norm of the change in the entries.
    pub change: f64,
    /// The degrees of freedom: for real data, the number of non-zeros.
    pub freedom: f64,
    /// `Σ w|x|`.
    pub penalty: f64,
    /// `Σ w²` over the non-zeros.
    pub weight_sq: f64,
}

/// A dense column, aligned and padded with zeros to whole cache lines.
pub(super) struct Padded<N> {
    storage: Vec<N>,
    range: Range<usize>,
}

impl<N: Scalar> Padded<N> {
    pub fn zeros(len: usize) -> Self {
        let line = 64 / size_of::<N>();
        let len = len.next_multiple_of(line);
        let storage = vec![N::zero(); len + line];
        let start = storage.as_ptr().align_offset(64).min(line);
        Self {
            storage,
            range: start..start + len,
        }
    }

    #[inline(always)]
    pub fn entries(&self) -> &[N] {
        &self.storage[self.range.clone()]
    }

    #[inline(always)]
    pub fn entries_mut(&mut self) -> &mut [N] {
        &mut self.storage[self.range.clone()]
    }
}

enum Column<N> {
    Dense(Padded<N>),
    Sparse(Vec<(u32, N)>),
}

pub(super) struct WorkingSet<W: Scalar> {
    slots: Vec<(Member<W>, Column<W::Narrow>)>,
}

impl<W: Scalar<Part = f64>> WorkingSet<W> {
    pub fn new() -> Self {
        Self { slots: Vec::new() }
    }

    pub fn members(&self) -> impl ExactSizeIterator<Item = &Member<W>> {
        self.slots.iter().map(|slot| &slot.0)
    }

    pub fn members_mut(&mut self) -> impl Iterator<Item = &mut Member<W>> {
        self.slots.iter_mut().map(|slot| &mut slot.0)
    }

    /// The share of the columns' entries that are stored.
    pub fn density(&self, rows: usize) -> f64 {
        let stored = self.slots.iter().map(|slot| match &slot.1 {
            Column::Dense(_) => rows,
            Column::Sparse(entries) => entries.len(),
        });
        stored.sum::<usize>().max(1) as f64 / (rows * self.slots.len()).max(1) as f64
    }

    pub fn shuffle(&mut self, generator: &mut impl rand::Rng) {
        rand::seq::SliceRandom::shuffle(&mut self.slots[..], generator);
    }

    /// Makes the set hold exactly the chosen columns, gathering only those that are new.
    pub fn choose(&mut self, a: &dyn Columns<W>, mut chosen: Vec<bool>) -> Result<()> {
        self.slots
            .retain(|slot| std::mem::take(&mut chosen[slot.0.index]));
        let new: Vec<usize> = (0..chosen.len()).filter(|&j| chosen[j]).collect();
        let shares: Vec<&[usize]> = new.chunks(SHARE).collect();
        let cost = 8 * new.len() * a.rows();
        let gathered = parallel::map(cost, shares.len(), |share| gather(a, shares[share]));
        let zero = W::zero();
        for (indices, columns) in shares.into_iter().zip(gathered) {
            let member = |&index| Member {
                index,
                weight: 0.0,
                value: zero,
                base: zero,
                mean: zero,
            };
            self.slots.extend(indices.iter().map(member).zip(columns?));
        }
        Ok(())
    }

    /// Minimises over each entry in turn, keeping `offset` in step with the changes.
    pub fn sweep(&mut self, sweep: Sweep, offset: &mut Padded<W::Narrow>) -> Tally {
        Arch::new().dispatch(Kernel(self, sweep, offset.entries_mut()))
    }
}

fn gather<W: Scalar<Part = f64>>(
    a: &dyn Columns<W>,
    indices: &[usize],
) -> Result<Vec<Column<W::Narrow>>> {
    let sparse = |&j: &usize| {
        let ((rows, values), size) = (a.sparse_column(j)?, a.norms()?[j]);
        let values = values
            .into_iter()
            .map(|value| value.scaled(1.0 / size).cast());
        Some(Column::Sparse(rows.iter().copied().zip(values).collect()))
    };
    if let Some(columns) = indices.iter().map(sparse).collect() {
        return Ok(columns);
    }
    let dense = |wide: &[W]| {
        let mut column = Padded::<W::Narrow>::zeros(wide.len());
        let entries = column.entries_mut().iter_mut();
        entries
            .zip(wide)
            .for_each(|(narrow, wide)| *narrow = wide.cast());
        Column::Dense(column)
    };
    Ok(a.gather_unit(indices)?
        .chunks(a.rows())
        .map(dense)
        .collect())
}

struct Kernel<'a, W: Scalar>(&'a mut WorkingSet<W>, Sweep, &'a mut [W::Narrow]);

impl<W: Scalar<Part = f64>> WithSimd for Kernel<'_, W> {
    type Output = Tally;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> Tally {
        let Self(set, sweep, offset) = self;
        let mut tally = Tally::default();
        for (member, column) in &mut set.slots {
            let correlation: W::Narrow = match column {
                Column::Dense(column) => dots_with(simd, [column.entries()], offset)[0],
                Column::Sparse(entries) => {
                    entries.iter().fold(W::Narrow::zero(), |sum, &(i, a)| {
                        sum + a.conjugate() * offset[i as usize]
                    })
                }
            };
            let unshrunk = member.value + member.base + correlation.cast::<W>();
            let threshold = sweep.level * member.weight;
            let value = shrink(unshrunk, threshold, sweep.nonnegative);
            member.mean += (unshrunk - member.mean).scaled(sweep.averaging);
            if value != member.value {
                let change = member.value - value;
                let factor: W::Narrow = change.cast();
                match column {
                    Column::Dense(column) => {
                        add_combination_with(simd, offset, [factor], [column.entries()]);
                    }
                    Column::Sparse(entries) => {
                        entries
                            .iter()
                            .for_each(|&(i, a)| offset[i as usize] += a * factor);
                    }
                }
                member.value = value;
                tally.change += change.modulus_sq();
            }
            if value != W::zero() {
                let size = pull(unshrunk, sweep.nonnegative);
                // Shrinkage damps a complex entry's phase too.
                tally.freedom += if W::IS_COMPLEX {
                    1.0 - 0.5 * threshold / size
                } else {
                    1.0
                };
                tally.penalty += member.weight * (size - threshold);
                tally.weight_sq += member.weight * member.weight;
            }
        }
        tally.change = tally.change.sqrt();
        tally
    }
}
