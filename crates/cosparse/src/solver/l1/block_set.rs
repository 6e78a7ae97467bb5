//! The groups that block coordinate descent works on, and its sweeps over them.
//!
//! The sweeps minimise the penalty plus a quadratic in the change `d` since they began,
//! `½|B d|² - Re⟨slopes, d⟩`, where `B` is the columns with their rows weighted. They run in single
//! precision, so their errors vanish with that change. Source: Tseng, "Convergence of a block
//! coordinate descent method for nondifferentiable minimization", 2001.

use std::ops::Range;

use num_traits::Zero;

use super::block::{Curvature, Shrinkage};
use super::column::{Column, Padded, SHARE, combine, correlate, gather};
use super::face::Face;
use super::problem::{Point, Problem};
use crate::Scalar;
use crate::linalg::vector::{cast, norm, parts, parts_mut, real_dot};
use crate::prior::penalty::ElasticGroups;
use crate::runtime::parallel;
use crate::solver::anderson::Anderson;
use crate::solver::columns::Columns;

/// One sweep in so many visits the zeros, which seldom move.
const ZEROS_INTERVAL: usize = 3;
/// The sweeps that extrapolation gets before Newton's method may try.
const FEWEST_SWEEPS: usize = 24;
/// The share of `|B d|²` below which single precision cannot rank two points.
const RESOLUTION: f64 = 1e-6;
/// A row whose curvature had a smaller share of the mean would turn rounding errors into long steps.
const LEAST_CURVATURE: f64 = 1e-7;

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
        let least = LEAST_CURVATURE * curvatures.iter().sum::<f64>() / curvatures.len() as f64;
        let roots: Vec<f32> = curvatures
            .iter()
            .map(|&c| c.max(least).sqrt() as f32)
            .collect();
        let (work, mut sources) = (self.work(), Vec::with_capacity(self.values.len()));
        for block in &mut self.blocks {
            block.curvature = None;
            for roots in roots.chunks(self.a.rows()) {
                let columns = self.columns[block.columns.clone()].iter();
                sources.extend(columns.map(|column| (column, roots)));
            }
        }
        let lacking = sources.iter().skip(self.weighted.len());
        (self.weighted).extend(lacking.map(|source| source.0.blank()));
        let shares = self.weighted.chunks_mut(SHARE).zip(sources.chunks(SHARE));
        parallel::for_each(work, shares, |(outs, sources)| {
            for (out, (column, roots)) in outs.iter_mut().zip(sources) {
                out.set_weighted(column, roots);
            }
        });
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
        let mean_length = self.work() / products.len().max(1);
        for (task, change) in change.chunks(self.a.rows()).enumerate() {
            (narrow.entries_mut().iter_mut().zip(change)).for_each(|(out, d)| *out = d.cast());
            for [columns, entries] in self.runs(task) {
                let (columns, outs) = (&self.columns[columns], &mut products[entries]);
                let shares = columns.chunks(SHARE).zip(outs.chunks_mut(SHARE));
                parallel::for_each(columns.len() * mean_length, shares, |(columns, outs)| {
                    correlate(columns, narrow.entries(), outs)
                });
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

    /// The penalty of some values, whose signs are allowed.
    pub fn penalty(&self, values: &[W], lam: f64) -> f64 {
        let of_block = |block: &Block<W>| {
            let (by, Range { start, end }) = (self.shrinkage(block.weight, lam), &block.columns);
            by.cost(by.energy(&values[self.tasks * start..self.tasks * end]))
        };
        self.blocks.iter().map(of_block).sum()
    }

    /// Sweeps until a step is no longer than `enough` says of the first one's length, but at most
    /// `limit` times. Returns the sweeps taken, and that first length.
    pub fn settle(&mut self, lam: f64, limit: usize, enough: &dyn Fn(f64) -> f64) -> (usize, f64) {
        let (mut anderson, mut first, mut is_close) = (Anderson::default(), None, false);
        let mut last_newton = 0;
        for count in 0.. {
            let skips_zeros = count % ZEROS_INTERVAL != 0 && !is_close;
            let step = self.sweep(lam, skips_zeros);
            let length = norm(&step);
            let first = *first.get_or_insert(length);
            is_close = length <= enough(first);
            if (is_close && !skips_zeros) || count + 1 >= limit || !length.is_finite() {
                return (count + 1, first);
            }
            if !is_close && !skips_zeros && self.is_newton_due(count - last_newton) {
                self.take_newton_steps(lam);
                (anderson, last_newton) = (Anderson::default(), count);
                continue;
            }
            let offset = parts(self.offset.entries());
            anderson.push(parts(&step).to_vec(), parts(&self.values), offset);
            let Some((mut values, mut other)) = anderson.extrapolate() else {
                continue;
            };
            let proposal = bytemuck::cast_slice_mut(&mut values);
            let rise = self.confine(proposal, bytemuck::cast_slice_mut(&mut other), lam);
            let energy = real_dot(offset, offset);
            let rise = rise + 0.5 * (real_dot(&other, &other) - energy);
            let rounding = f64::EPSILON * real_dot(&self.values, &self.slopes).abs();
            if rise <= RESOLUTION * energy + 16.0 * rounding {
                parts_mut(&mut self.values).copy_from_slice(&values);
                parts_mut(self.offset.entries_mut()).copy_from_slice(&other);
            }
        }
        unreachable!("the limit ends the loop")
    }

    /// Whether so many sweeps over a loss's model have cost as much as Newton's method would. The
    /// squared loss has its own, on the whole problem.
    fn is_newton_due(&self, sweeps: usize) -> bool {
        if self.weighted.is_empty() || sweeps < FEWEST_SWEEPS {
            return false;
        }
        let support = self.values.iter().filter(|&&x| x != W::zero()).count();
        Face::cost(self.problem.rows(), support)
            .is_some_and(|cost| cost <= 2 * sweeps * self.work())
    }

    /// Minimises a loss's model, which is real, over the non-zero entries.
    fn take_newton_steps(&mut self, lam: f64) {
        let (rows, height) = (self.a.rows(), self.room.entries().len());
        let (mut face, mut held) = (Face::default(), Vec::new());
        for block in &self.blocks {
            let (first, count) = (held.len(), block.columns.len());
            let entries = self.tasks * block.columns.start..self.tasks * block.columns.end;
            for (i, entry) in entries.enumerate() {
                if self.values[entry] == W::zero() {
                    continue;
                }
                let (column, size, task) = (&self.weighted[entry], self.sizes[entry], i / count);
                let product = column.dot(&self.offset.entries()[task * height..][..height]);
                (face.slopes).push(self.slopes[entry].real() + size * product.real_f64());
                face.x.push(self.values[entry].real());
                let (start, room) = (face.columns.len(), self.room.entries_mut());
                face.columns.resize(start + self.tasks * rows, 0.0);
                column.add_to(room, Scalar::of(1.0));
                for (out, value) in face.columns[start + task * rows..]
                    .iter_mut()
                    .zip(&mut room[..rows])
                {
                    *out = size * std::mem::take(value).real_f64();
                }
                held.push((entry, task));
            }
            (face.groups).push((first..held.len(), self.shrinkage(block.weight, lam)));
        }
        face.minimise();
        for ((entry, task), value) in held.into_iter().zip(face.x) {
            let step = std::mem::replace(&mut self.values[entry], W::of(value)) - W::of(value);
            let offset = &mut self.offset.entries_mut()[task * height..][..height];
            self.weighted[entry].add_to(offset, step.rescaled(self.sizes[entry]));
        }
    }

    /// Sets to zero what an extrapolation has moved off a kink of the penalty, or across one: a few
    /// such entries would outweigh all that it gains. Returns the rise in all but the quadratic.
    fn confine(&self, values: &mut [W], offset: &mut [W::Narrow], lam: f64) -> f64 {
        let (zero, height, mut rise) = (W::zero(), self.room.entries().len(), 0.0);
        for block in &self.blocks {
            let (by, count) = (self.shrinkage(block.weight, lam), block.columns.len());
            let entries = self.tasks * block.columns.start..self.tasks * block.columns.end;
            let along = |entry: usize| values[entry].real_product(self.values[entry]);
            let has_crossed = by.threshold > 0.0 && entries.clone().map(along).sum::<f64>() <= 0.0;
            let (mut before, mut after) = (0.0, 0.0);
            for (i, entry) in entries.enumerate() {
                let (old, new) = (self.values[entry], &mut values[entry]);
                let is_barred = by.nonnegative && new.real_product(old) <= 0.0;
                if (has_crossed || is_barred) && *new != zero {
                    let column = self.weighted.get(entry);
                    let column = column.unwrap_or(&self.columns[block.columns.start + i % count]);
                    let step = std::mem::replace(new, zero).rescaled(self.sizes[entry]);
                    column.add_to(&mut offset[i / count * height..][..height], step);
                }
                rise -= (*new - old).real_product(self.slopes[entry]);
                (before, after) = (before + old.modulus_sq(), after + new.modulus_sq());
            }
            rise += by.cost(after) - by.cost(before);
        }
        rise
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
