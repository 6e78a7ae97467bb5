//! The columns that coordinate descent works on, and its sweep over them.

use num_traits::Zero;
use pulp::{Simd, WithSimd};

use super::column::{Column, Padded, gather};
use crate::Scalar;
use crate::linalg::simd::arch;
use crate::linalg::vector::{add_combination_with, dot, dots, dots_with};
use crate::prior::penalty::l1::{dual_modulus, shrink};
use crate::solver::columns::Columns;

/// Dense columns that a sweep reads together.
const GROUP: usize = 4;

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
    /// An entry shrinks by this times its weight.
    pub threshold: f64,
    pub nonnegative: bool,
    /// The share of this sweep in [`Member::mean`].
    pub averaging: f64,
    /// Whether to pass over groups of zeros, which seldom move.
    pub skips_zeros: bool,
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

pub(super) struct WorkingSet<W: Scalar> {
    slots: Vec<(Member<W>, Column<W::Narrow>)>,
    /// The inner products within each leading group of dense columns. With them, a group's products
    /// with `z` need not wait for each other's updates.
    overlaps: Vec<[[W::Narrow; GROUP]; GROUP]>,
}

impl<W: Scalar<Part = f64>> WorkingSet<W> {
    pub fn new() -> Self {
        Self {
            slots: Vec::new(),
            overlaps: Vec::new(),
        }
    }

    pub fn members(&self) -> impl ExactSizeIterator<Item = &Member<W>> {
        self.slots.iter().map(|slot| &slot.0)
    }

    pub fn members_mut(&mut self) -> impl Iterator<Item = &mut Member<W>> {
        self.slots.iter_mut().map(|slot| &mut slot.0)
    }

    /// The share of the columns' entries that are stored.
    pub fn density(&self, rows: usize) -> f64 {
        let stored = self.slots.iter().map(|slot| slot.1.stored(rows));
        stored.sum::<usize>().max(1) as f64 / (rows * self.slots.len()).max(1) as f64
    }

    pub fn shuffle(&mut self, generator: &mut impl rand::Rng) {
        rand::seq::SliceRandom::shuffle(&mut self.slots[..], generator);
        self.overlaps.clear();
    }

    /// Prepares the present order for many sweeps, with the zeros, which seldom move, last.
    pub fn arrange(&mut self) {
        self.slots.sort_by_key(|slot| slot.0.value == W::zero());
        let overlaps = |group: &[(Member<W>, Column<W::Narrow>); GROUP]| {
            let [Some(a), Some(b), Some(c), Some(d)] = group.each_ref().map(|slot| slot.1.dense())
            else {
                return None;
            };
            let (zero, [ba, ca, da]) = (W::Narrow::zero(), dots([b, c, d], a));
            let [cb, db] = dots([c, d], b);
            Some([
                [zero; GROUP],
                [ba, zero, zero, zero],
                [ca, cb, zero, zero],
                [da, db, dot(d, c), zero],
            ])
        };
        self.overlaps = self
            .slots
            .as_chunks()
            .0
            .iter()
            .map_while(overlaps)
            .collect();
    }

    /// Makes the set hold exactly the chosen columns, gathering only those that are new.
    pub fn choose(&mut self, a: &dyn Columns<W>, mut chosen: Vec<bool>) {
        self.overlaps.clear();
        self.slots
            .retain(|slot| std::mem::take(&mut chosen[slot.0.index]));
        let new: Vec<usize> = (0..chosen.len()).filter(|&j| chosen[j]).collect();
        let zero = W::zero();
        let member = |&index| Member {
            index,
            weight: 0.0,
            value: zero,
            base: zero,
            mean: zero,
        };
        self.slots
            .extend(new.iter().map(member).zip(gather(a, &new)));
    }

    /// Minimises over each entry in turn, keeping `offset` in step with the changes.
    pub fn sweep(&mut self, sweep: Sweep, offset: &mut Padded<W::Narrow>) -> Tally {
        arch().dispatch(Kernel(self, sweep, offset.entries_mut()))
    }
}

struct Kernel<'a, W: Scalar>(&'a mut WorkingSet<W>, Sweep, &'a mut [W::Narrow]);

impl<W: Scalar<Part = f64>> WithSimd for Kernel<'_, W> {
    type Output = Tally;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> Tally {
        let Self(set, sweep, offset) = self;
        let mut tally = Tally::default();
        let (groups, rest) = set.slots.as_chunks_mut::<GROUP>();
        let grouped = set.overlaps.len();
        for (group, overlaps) in groups.iter_mut().zip(&set.overlaps) {
            let [
                (m0, Column::Dense(c0)),
                (m1, Column::Dense(c1)),
                (m2, Column::Dense(c2)),
                (m3, Column::Dense(c3)),
            ] = group
            else {
                continue;
            };
            if sweep.skips_zeros && [m0.value, m1.value, m2.value, m3.value] == [W::zero(); GROUP] {
                continue;
            }
            let columns = [c0.entries(), c1.entries(), c2.entries(), c3.entries()];
            let mut correlations = dots_with(simd, columns, offset);
            let mut factors = [W::Narrow::zero(); GROUP];
            for (k, member) in [m0, m1, m2, m3].into_iter().enumerate() {
                factors[k] = sweep.update(member, correlations[k], &mut tally);
                for later in k + 1..GROUP {
                    correlations[later] += overlaps[later][k] * factors[k];
                }
            }
            if factors != [W::Narrow::zero(); GROUP] {
                add_combination_with(simd, offset, factors, columns);
            }
        }
        for (member, column) in groups[grouped..].iter_mut().flatten().chain(rest) {
            let correlation: W::Narrow = match &*column {
                Column::Dense(column) => dots_with(simd, [column.entries()], offset)[0],
                sparse => sparse.dot(offset),
            };
            let factor = sweep.update(member, correlation, &mut tally);
            match column {
                _ if factor == W::Narrow::zero() => {}
                Column::Dense(column) => {
                    add_combination_with(simd, offset, [factor], [column.entries()])
                }
                sparse => sparse.add_to(offset, factor),
            }
        }
        tally.change = tally.change.sqrt();
        tally
    }
}

impl Sweep {
    /// Minimises over one entry. Returns the multiple of its column that `z` gains.
    #[inline(always)]
    fn update<W: Scalar<Part = f64>>(
        self,
        member: &mut Member<W>,
        correlation: W::Narrow,
        tally: &mut Tally,
    ) -> W::Narrow {
        let unshrunk = member.value + member.base + correlation.cast::<W>();
        let own = self.threshold * member.weight;
        let value = shrink(unshrunk, own, self.nonnegative);
        let change = member.value - value;
        member.value = value;
        member.mean += (unshrunk - member.mean).scaled(self.averaging);
        tally.change += change.modulus_sq();
        if value != W::zero() {
            let size = dual_modulus(unshrunk, self.nonnegative);
            // Shrinkage damps a complex entry's phase too.
            tally.freedom += if W::IS_COMPLEX {
                1.0 - 0.5 * own / size
            } else {
                1.0
            };
            tally.penalty += member.weight * (size - own);
            tally.weight_sq += member.weight * member.weight;
        }
        change.cast()
    }
}
