//! The groups that block coordinate descent works on, and its sweeps over them.
//!
//! The sweeps minimise the penalty plus a quadratic in the change `d` since they began,
//! `½|B d|² - Re⟨slopes, d⟩`, where `B` is the columns with their rows weighted. They run in single
//! precision, so their errors vanish with that change. Source: Tseng, "Convergence of a block
//! coordinate descent method for nondifferentiable minimization", 2001.

use std::ops::Range;

use num_traits::Zero;

use super::block::{Curvature, Shrinkage};
use super::column::{Column, Padded, combine, correlate, gather};
use super::problem::{Point, Problem};
use crate::Scalar;
use crate::linalg::vector::{cast, norm, parts, parts_mut, real_dot};
use crate::prior::penalty::ElasticGroups;
use crate::solver::anderson::Anderson;
use crate::solver::columns::Columns;

/// One sweep in so many visits the zeros, which seldom move.
const ZEROS_INTERVAL: usize = 3;
/// The share of `|B d|²` below which single precision cannot rank two points.
const RESOLUTION: f64 = 1e-6;

struct Block<W> {
    group: usize,
    /// Its place among the set's columns.
    columns: Range<usize>,
    weight: f64,
    /// Found when it first moves.
    curvature: Option<Curvature<W>>,
}

pub(super) struct BlockSet<'a, W: Scalar> {
    problem: &'a Problem<'a, W>,
    a: &'a dyn Columns<W>,
    penalty: &'a ElasticGroups,
    /// The signals that share the groups.
    tasks: usize,
    /// In the order of their groups.
    blocks: Vec<Block<W>>,
    columns: Vec<Column<W::Narrow>>,
    /// The column of `B` for each entry, unless those are the columns themselves.
    weighted: Vec<Column<W::Narrow>>,
    /// For each entry, its place in `x` and its column's norm. A block holds one task after another.
    places: Vec<usize>,
    sizes: Vec<f64>,
    pub values: Vec<W>,
    /// The correlations at `origin`.
    pub slopes: Vec<W>,
    /// The values when the sweeps began.
    pub origin: Vec<W>,
    /// `-B d` for each task.
    offset: Padded<W::Narrow>,
    /// Zeros for one task.
    room: Padded<W::Narrow>,
}

impl<'a, W: Scalar<Part = f64>> BlockSet<'a, W> {
    pub fn new(problem: &'a Problem<W>, a: &'a dyn Columns<W>, penalty: &'a ElasticGroups) -> Self {
        let (tasks, room) = (problem.cols() / a.cols(), Padded::zeros(a.rows()));
        Self {
            problem,
            a,
            penalty,
            tasks,
            blocks: Vec::new(),
            columns: Vec::new(),
            weighted: Vec::new(),
            places: Vec::new(),
            sizes: Vec::new(),
            values: Vec::new(),
            slopes: Vec::new(),
            origin: Vec::new(),
            offset: Padded::zeros(tasks * room.entries().len()),
            room,
        }
    }

    /// The multiply-adds of one product with the set.
    pub fn work(&self) -> usize {
        let stored = self.columns.iter().map(|each| each.stored(self.a.rows()));
        self.tasks * stored.sum::<usize>()
    }

    /// Holds exactly these rising groups, at this point. Only new columns are gathered.
    pub fn choose(&mut self, groups: &[usize], point: &Point<W>) {
        let (problem, penalty) = (self.problem, self.penalty);
        let members = |&group: &usize| {
            let members = penalty.groups.members(group);
            members.filter(|&j| problem.size(j) > 0.0)
        };
        let is_new = |group: &&usize| {
            self.blocks
                .binary_search_by_key(*group, |b| b.group)
                .is_err()
        };
        let new: Vec<usize> = groups.iter().filter(is_new).flat_map(members).collect();
        let mut new = gather(self.a, &new);
        let mut blocks = std::mem::take(&mut self.blocks).into_iter().peekable();
        let mut columns = std::mem::take(&mut self.columns).into_iter();
        self.places.clear();
        for &group in groups {
            while let Some(dropped) = blocks.next_if(|block| block.group < group) {
                columns.by_ref().take(dropped.columns.len()).for_each(drop);
            }
            let (start, count) = (self.columns.len(), members(&group).count());
            let kept = blocks.next_if(|block| block.group == group);
            match kept {
                Some(_) => self.columns.extend(columns.by_ref().take(count)),
                None => self.columns.extend(new.by_ref().take(count)),
            }
            for task in 0..self.tasks {
                (self.places).extend(members(&group).map(|j| task * self.a.cols() + j));
            }
            self.blocks.push(Block {
                group,
                columns: start..start + count,
                weight: penalty.weights[group],
                curvature: kept.and_then(|block| block.curvature),
            });
        }
        self.sizes = self.places.iter().map(|&j| problem.size(j)).collect();
        self.values = self.places.iter().map(|&j| point.x[j]).collect();
        self.slopes = (self.places.iter().map(|&j| point.correlations[j])).collect();
        self.restart();
    }

    /// Writes the values to their places in `x`.
    pub fn store(&self, x: &mut [W]) {
        (self.places.iter().zip(&self.values)).for_each(|(&j, &value)| x[j] = value);
    }

    /// Measures changes from the present values, whose slopes must be those that it holds.
    pub fn restart(&mut self) {
        self.origin.clone_from(&self.values);
        self.offset.entries_mut().fill(W::Narrow::zero());
    }

    /// Weights each row by the root of its curvature.
    pub fn weigh(&mut self, curvatures: &[f64]) {
        let roots: Vec<f32> = curvatures.iter().map(|&c| (c as f32).sqrt()).collect();
        let mut entry = 0;
        for block in &mut self.blocks {
            block.curvature = None;
            for roots in roots.chunks(self.a.rows()) {
                for column in &self.columns[block.columns.clone()] {
                    if entry == self.weighted.len() {
                        self.weighted.push(column.blank());
                    }
                    self.weighted[entry].set_weighted(column, roots);
                    entry += 1;
                }
            }
        }
    }

    /// The unweighted columns times a change in the values.
    pub fn image(&self, change: &[W]) -> Vec<W> {
        let scaled = change.iter().zip(&self.sizes);
        let factors: Vec<W::Narrow> = scaled.map(|(d, &size)| d.rescaled(size)).collect();
        let image = |task: usize| {
            let mut sum = Padded::zeros(self.a.rows());
            for [columns, entries] in self.runs(task) {
                combine(&self.columns[columns], &factors[entries], sum.entries_mut());
            }
            cast(&sum.entries()[..self.a.rows()])
        };
        (0..self.tasks).map(image).collect::<Vec<Vec<W>>>().concat()
    }

    /// Brings the slopes up to date with a change in the residual.
    pub fn correlate(&mut self, change: &[W]) {
        let mut products = vec![W::Narrow::zero(); self.slopes.len()];
        let mut narrow = Padded::zeros(self.a.rows());
        for (task, change) in change.chunks(self.a.rows()).enumerate() {
            (narrow.entries_mut().iter_mut().zip(change)).for_each(|(out, d)| *out = d.cast());
            for [columns, entries] in self.runs(task) {
                correlate(
                    &self.columns[columns],
                    narrow.entries(),
                    &mut products[entries],
                );
            }
        }
        for ((slope, product), &size) in self.slopes.iter_mut().zip(products).zip(&self.sizes) {
            *slope += product.rescaled::<W>(size);
        }
    }

    /// Stretches of columns whose entries for one task lie side by side, with those entries.
    fn runs(&self, task: usize) -> Vec<[Range<usize>; 2]> {
        if self.tasks == 1 {
            return vec![[0..self.columns.len(), 0..self.columns.len()]];
        }
        let run = |block: &Block<W>| {
            let start = self.tasks * block.columns.start + task * block.columns.len();
            [block.columns.clone(), start..start + block.columns.len()]
        };
        self.blocks.iter().map(run).collect()
    }

    fn shrinkage(&self, weight: f64, lam: f64) -> Shrinkage {
        Shrinkage {
            threshold: lam * weight,
            ridge: if weight > 0.0 {
                self.penalty.ridge
            } else {
                0.0
            },
            nonnegative: self.problem.penalty.nonnegative,
        }
    }

    /// The penalty of some values; infinite if a sign is barred.
    pub fn penalty(&self, values: &[W], lam: f64) -> f64 {
        if self.problem.penalty.nonnegative && values.iter().any(|value| value.real() < 0.0) {
            return f64::INFINITY;
        }
        let of_block = |block: &Block<W>| {
            let (by, Range { start, end }) = (self.shrinkage(block.weight, lam), &block.columns);
            let energy = by.energy(&values[self.tasks * start..self.tasks * end]);
            by.threshold * energy.sqrt() + 0.5 * by.ridge * energy
        };
        self.blocks.iter().map(of_block).sum()
    }

    /// Sweeps until a step is no longer than `enough` says of the first one's length, but at most
    /// `limit` times. Returns the sweeps taken, and that first length.
    pub fn settle(&mut self, lam: f64, limit: usize, enough: &dyn Fn(f64) -> f64) -> (usize, f64) {
        let (mut anderson, mut first, mut is_close) = (Anderson::default(), None, false);
        for count in 0.. {
            let skips_zeros = count % ZEROS_INTERVAL != 0 && !is_close;
            let step = self.sweep(lam, skips_zeros);
            let length = norm(&step);
            let first = *first.get_or_insert(length);
            is_close = length <= enough(first);
            if (is_close && !skips_zeros) || count + 1 >= limit || !length.is_finite() {
                return (count + 1, first);
            }
            let offset = parts(self.offset.entries());
            anderson.push(parts(&step).to_vec(), parts(&self.values), offset);
            let Some((values, other)) = anderson.extrapolate() else {
                continue;
            };
            let cost = |values: &[W]| self.penalty(values, lam) - real_dot(values, &self.slopes);
            let energy = real_dot(offset, offset);
            let rise = cost(bytemuck::cast_slice(&values)) - cost(&self.values)
                + 0.5 * (real_dot(&other, &other) - energy);
            let rounding = f64::EPSILON * real_dot(&self.values, &self.slopes).abs();
            if rise <= RESOLUTION * energy + 16.0 * rounding {
                parts_mut(&mut self.values).copy_from_slice(&values);
                parts_mut(self.offset.entries_mut()).copy_from_slice(&other);
            }
        }
        unreachable!("the limit ends the loop")
    }

    /// Minimises over each block in turn. Returns the step back, for unit columns.
    #[inline(never)]
    pub fn sweep(&mut self, lam: f64, skips_zeros: bool) -> Vec<W> {
        let (zero, height) = (W::zero(), self.room.entries().len());
        let mut steps = vec![zero; self.values.len()];
        let mut products = vec![W::Narrow::zero(); steps.len()];
        let mut room = Default::default();
        for at in 0..self.blocks.len() {
            let by = self.shrinkage(self.blocks[at].weight, lam);
            let block = &mut self.blocks[at];
            let entries = self.tasks * block.columns.start..self.tasks * block.columns.end;
            let values = &mut self.values[entries.clone()];
            let is_zero = values.iter().all(|&value| value == zero);
            if (is_zero && skips_zeros) || values.is_empty() {
                continue;
            }
            let (count, sizes) = (block.columns.len(), &self.sizes[entries.clone()]);
            let (columns, stride) = match self.weighted.is_empty() {
                true => (&self.columns[block.columns.clone()], 0),
                false => (&self.weighted[entries.clone()], count),
            };
            let (offset, products) = (self.offset.entries_mut(), &mut products[..sizes.len()]);
            // One entry alone takes less time than the loops over tasks and columns would.
            if let ([value], [column], Some(curvature @ Curvature::Uniform(_))) =
                (&mut *values, columns, &block.curvature)
            {
                let product = column.dot(offset).rescaled::<W>(sizes[0]);
                let mut next = [self.slopes[entries.start] + product];
                curvature.minimise(&[*value], &mut next, by, &mut room);
                let step = (*value - next[0]).scaled(sizes[0]);
                (*value, steps[entries.start]) = (next[0], step);
                if step != zero {
                    column.add_to(offset, step.cast());
                }
                continue;
            }
            for task in 0..self.tasks {
                let (columns, vector) = (
                    &columns[task * stride..][..count],
                    &offset[task * height..][..height],
                );
                correlate(columns, vector, &mut products[task * count..][..count]);
            }
            let (next, slopes) = (&mut steps[entries.clone()], &self.slopes[entries]);
            for i in 0..next.len() {
                next[i] = slopes[i] + products[i].rescaled::<W>(sizes[i]);
            }
            if is_zero && by.energy(next) <= by.threshold.powi(2) {
                next.fill(zero);
                continue;
            }
            let curvature = block.curvature.get_or_insert_with(|| {
                Curvature::new(columns, &sizes[..count], by.nonnegative, &mut self.room)
            });
            curvature.minimise(values, next, by, &mut room);
            for i in 0..next.len() {
                (values[i], next[i]) = (next[i], (values[i] - next[i]).scaled(sizes[i]));
                products[i] = next[i].cast();
            }
            for task in 0..self.tasks {
                let vector = &mut offset[task * height..][..height];
                let columns = &columns[task * stride..][..count];
                combine(columns, &products[task * count..][..count], vector);
            }
        }
        steps
    }
}
