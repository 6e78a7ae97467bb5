//! The data term `Σ |yᵢ| g(Ω yᵢ/|yᵢ|) / Σ |yᵢ|` and its gradient, on all signals or on a batch.
//!
//! `g` sums `|z| - s ln(1 + |z|/s)` over the entries, which is the l1 norm at `s = 0`. A signal
//! counts by its direction and a weight, so multiples of one signal merge into one, and a batch
//! drawn in proportion to the weights needs none of its own.

use super::frame::Frame;
use crate::learn::training_set::{TrainingSet, read_direction, spread_sample};
use crate::linalg::matrix::{add_product, multiply};
use crate::linalg::random::Generator;
use crate::linalg::vector::cast;
use crate::linalg::{MatMut, MatRef, vectorized};
use crate::model::Signals;
use crate::runtime::check;
use crate::runtime::parallel::{SerialTask, for_each_beside, partial_sums};
use crate::{Error, Monitor, Result};

/// Signals in one pair of matrix products.
const BLOCK: usize = 128;
/// Enough that rounding the weights to whole tickets hardly changes them.
const FEWEST_TICKETS: usize = 1 << 18;

pub(super) struct Objective<'a> {
    signals: &'a Signals<'a>,
    /// A signal for each distinct direction, and its share of the weight.
    members: Vec<(usize, f64)>,
    /// Those signals, each repeated in proportion to its weight.
    tickets: Vec<usize>,
    /// The mean norm of the signals that are not zero.
    pub scale: f64,
    /// The batch: unit signals one after another, and weights that sum to 1.
    directions: Vec<f32>,
    weights: Vec<f32>,
    holds_all: bool,
    monitor: &'a dyn Monitor,
}

impl<'a> Objective<'a> {
    pub fn new(
        signals: &'a Signals<'a>,
        generator: &mut Generator,
        monitor: &'a dyn Monitor,
    ) -> Result<Self> {
        let TrainingSet { mut members, scale } = TrainingSet::new(signals, generator, monitor)?;
        members.sort_unstable_by_key(|member| (member.direction, member.index));
        let groups = members.chunk_by(|a, b| a.direction == b.direction);
        let mut members: Vec<(usize, f64)> = groups
            .map(|group| {
                (
                    group[0].index,
                    group.iter().map(|m| f64::from(m.size)).sum(),
                )
            })
            .collect();
        members.sort_unstable_by_key(|member| member.0);
        let total: f64 = members.iter().map(|member| member.1).sum();
        members.iter_mut().for_each(|member| member.1 /= total);
        let count = members.len().max(FEWEST_TICKETS);
        let (mut tickets, mut so_far) = (Vec::with_capacity(count + 1), 0.0);
        for &(index, weight) in &members {
            so_far += weight;
            tickets.resize((so_far * count as f64).round() as usize, index);
        }
        Ok(Self {
            signals,
            members,
            tickets,
            scale,
            directions: Vec::new(),
            weights: Vec::new(),
            holds_all: false,
            monitor,
        })
    }

    /// Takes a fresh batch of `size` signals, or all of them if that costs little more.
    pub fn draw(&mut self, size: usize, generator: &mut Generator) -> Result<()> {
        self.draw_beside(&mut || (), size, generator)
    }

    /// [`Objective::draw`], and a serial task.
    pub fn draw_beside(
        &mut self,
        serial: SerialTask,
        size: usize,
        generator: &mut Generator,
    ) -> Result<()> {
        let takes_all = self.members.len() <= 2 * size;
        if takes_all && self.holds_all {
            serial();
            return Ok(());
        }
        self.holds_all = takes_all;
        let chosen: Vec<usize>;
        (chosen, self.weights) = if takes_all {
            self.members.iter().map(|m| (m.0, m.1 as f32)).unzip()
        } else {
            let draws = spread_sample(self.tickets.len(), size, generator).into_iter();
            draws.map(|t| (self.tickets[t], 1.0 / size as f32)).unzip()
        };
        let (signals, len) = (self.signals, self.signals.signal_len());
        self.directions.resize(chosen.len() * len, 0.0);
        let blocks = self
            .directions
            .chunks_mut(BLOCK * len)
            .zip(chosen.chunks(BLOCK));
        for_each_beside(serial, 16 * chosen.len() * len, blocks, |(out, indices)| {
            let mut scratch = vec![0.0; len];
            for (direction, &index) in out.chunks_exact_mut(len).zip(indices) {
                read_direction(signals, index, &mut scratch, direction);
            }
        });
        check(self.monitor)
    }

    /// A subgradient of the l1 norm on the batch.
    pub fn subgradient(&self, frame: &Frame) -> Result<Frame> {
        self.subgradient_beside(&mut || (), frame)
    }

    /// [`Objective::subgradient`], and a serial task.
    pub fn subgradient_beside(&self, serial: SerialTask, frame: &Frame) -> Result<Frame> {
        let signs = |products: &mut [f32], weights: &[f32]| {
            vectorized(
                #[inline(always)]
                || {
                    for (z, &weight) in products.chunks_exact_mut(frame.rows).zip(weights) {
                        z.iter_mut().for_each(|z| *z = weight.copysign(*z));
                    }
                },
            );
            0.0
        };
        Ok(self.accumulate(serial, frame, &signs)?.1)
    }

    /// The l1 norm on the batch.
    pub fn l1(&self, frame: &Frame) -> Result<f64> {
        Ok(self.smoothed(frame, 1e-12)?.0)
    }

    /// The value and the gradient on the batch, with smoothing `s`.
    pub fn smoothed(&self, frame: &Frame, s: f64) -> Result<(f64, Frame)> {
        let slopes = |products: &mut [f32], weights: &[f32]| {
            vectorized(
                #[inline(always)]
                || {
                    let mut value = 0.0;
                    for (z, &weight) in products.chunks_exact_mut(frame.rows).zip(weights) {
                        value += f64::from(weight) * smoothed_l1(z, s);
                        z.iter_mut()
                            .for_each(|z| *z *= weight / (s as f32 + z.abs()));
                    }
                    value
                },
            )
        };
        self.accumulate(&mut || (), frame, &slopes)
    }

    /// `loss` turns a block of `Ω y` into weighted derivatives, and returns its value.
    fn accumulate(
        &self,
        serial: SerialTask,
        frame: &Frame,
        loss: &(dyn Fn(&mut [f32], &[f32]) -> f64 + Sync),
    ) -> Result<(f64, Frame)> {
        let (rows, len, count) = (frame.rows, self.signals.signal_len(), self.weights.len());
        let entries: Vec<f32> = cast(&frame.to_samples(len).values);
        let operator = faer::Mat::from_fn(rows, len, |i, j| entries[i * len + j]);
        let parts = partial_sums(rows * len * count, rows * len)
            .min(count.div_ceil(2 * BLOCK))
            .max(1);
        let sum_part = |part: usize| {
            let (mut value, mut gradient) = (0.0, vec![0.0f32; rows * len]);
            let mut products = vec![0.0; rows * BLOCK];
            let end = (part + 1) * count / parts;
            for start in (part * count / parts..end).step_by(BLOCK) {
                check(self.monitor).ok()?;
                let size = BLOCK.min(end - start);
                let block = &self.directions[start * len..][..size * len];
                let block = MatRef::from_column_major_slice(block, len, size);
                let products = &mut products[..rows * size];
                let out = MatMut::from_column_major_slice_mut(products, rows, size);
                multiply(out, operator.as_ref(), block);
                value += loss(products, &self.weights[start..][..size]);
                let slopes = MatRef::from_column_major_slice(products, rows, size);
                let sum = MatMut::from_column_major_slice_mut(&mut gradient, len, rows);
                add_product(sum, 1.0, block, slopes.transpose());
            }
            Some((value, gradient))
        };
        let (mut sums, cost) = (vec![None; parts], rows * len * count / 2);
        for_each_beside(serial, cost, sums.iter_mut().enumerate(), |(part, sum)| {
            *sum = sum_part(part);
        });
        let sums: Option<Vec<_>> = sums.into_iter().collect();
        let sums = sums.ok_or(Error::Cancelled)?;
        let mut gradient = Frame::zeros(rows, len);
        for (_, part) in &sums {
            let pairs = gradient.values.iter_mut().zip(part);
            pairs.for_each(|(sum, &entry)| *sum += f64::from(entry));
        }
        let value = sums.iter().map(|sum| sum.0).sum();
        Ok((value, gradient.into_basis(frame.cols)))
    }
}

/// `Σ |z| - s ln(1 + |z|/s)`. Logarithms are dear, so it takes few, of products.
#[inline(always)]
fn smoothed_l1(z: &[f32], s: f64) -> f64 {
    const LANES: usize = 8;
    // With |z| near 1 and s ≥ 1e-12, a product of this many stays finite.
    const FACTORS: usize = 16;
    let (mut total, inverse) = (0.0, s.recip());
    for run in z.chunks(LANES * FACTORS) {
        let (mut sums, mut products) = ([0.0; LANES], [1.0; LANES]);
        let (groups, rest) = run.as_chunks::<LANES>();
        let mut last = [0.0; LANES];
        last[..rest.len()].copy_from_slice(rest);
        for group in groups.iter().chain([&last]) {
            for lane in 0..LANES {
                let size = f64::from(group[lane].abs());
                sums[lane] += size;
                products[lane] *= 1.0 + size * inverse;
            }
        }
        total += sums
            .iter()
            .zip(products)
            .map(|(sum, p)| sum - s * p.ln())
            .sum::<f64>();
    }
    total
}
