//! One level of the periodic wavelet transform, over every axis.
//!
//! The first axis is filtered two slabs at a time, and each slab then goes through the remaining
//! axes while it is in the cache. An axis of odd length leaves its last entry out of the filter,
//! and carries it to the end of the low-pass half, which keeps the transform orthogonal.

use super::filters::MOST_TAPS;
use crate::Scalar;
use crate::linalg::vector::{parts, parts_mut};
use crate::operator::kernel::copy::{copy, deinterleave, interleave};
use crate::operator::kernel::filter::filter;
use crate::operator::kernel::grid::SHARE;
use crate::operator::kernel::{Direction, Scratch, reals_in};
use crate::runtime::parallel;

/// Pairs of a line that are filtered at once.
const RUN: usize = 512;

/// The filters of one direction.
pub struct Level<T: Scalar> {
    direction: Direction,
    /// The weights of each input in the two outputs. In the adjoint, the low-pass inputs come first.
    taps: Vec<[T::Part; 2]>,
    /// How far a pair's first input lies before it: in entries forward, and in pairs back.
    lead: usize,
    scratch: Scratch<T>,
}

/// Where some pairs of outputs go.
enum Target<'a, T> {
    /// The low-pass and the high-pass slabs.
    Halves(&'a mut [T], &'a mut [T]),
    /// Even and odd slabs, in turn.
    Alternating(&'a mut [T]),
}

impl<T: Scalar> Level<T> {
    pub fn new(filters: &[[f64; 2]], direction: Direction) -> Self {
        let half = filters.len() / 2;
        let (taps, lead) = match direction {
            Direction::Forward => (filters.to_vec(), half - 1),
            Direction::Adjoint => (transposed(filters), half / 2),
        };
        Self {
            direction,
            taps: taps.iter().map(|pair| pair.map(T::Part::of)).collect(),
            lead,
            scratch: Scratch::default(),
        }
    }

    /// Transforms `source` to `out`. Every axis of `shape` has at least two entries.
    pub fn run(&self, shape: &[usize], source: &[T], out: &mut [T]) {
        self.along_first_axis(shape, source, out, None);
    }

    /// Without a workspace, this takes one for each thread; with one, it stays on this thread.
    fn along_first_axis(
        &self,
        shape: &[usize],
        source: &[T],
        out: &mut [T],
        mut room: Option<&mut [T]>,
    ) {
        let Some((&len, rest)) = shape.split_first() else {
            return copy(source, out);
        };
        let (width, half) = (rest.iter().product::<usize>(), len / 2);
        let pairs = if rest.is_empty() {
            RUN
        } else {
            SHARE.div_ceil(2 * width)
        };
        let work = |room: &mut [T], (index, target): (usize, Target<'_, T>)| match rest {
            [] => self.line(source, index * pairs, target, room),
            _ => self.slabs(shape, source, index * pairs, target, room),
        };
        let mut share_out = |targets: &mut (dyn ExactSizeIterator<Item = _> + Send)| {
            if let Some(room) = &mut room {
                return targets.enumerate().for_each(|task| work(room, task));
            }
            let cost = source.len() * (4 + self.taps.len());
            let workspace = || self.scratch.take(4 * (width + RUN + MOST_TAPS));
            parallel::for_each_with(cost, targets.enumerate(), workspace, |room, task| {
                work(room, task)
            });
        };
        let (carried_from, carried) = match self.direction {
            Direction::Forward => {
                let (low, high) = out.split_at_mut((len - half) * width);
                let (low, carried) = low.split_at_mut(half * width);
                let halves = low
                    .chunks_mut(pairs * width)
                    .zip(high.chunks_mut(pairs * width));
                share_out(&mut halves.map(|(low, high)| Target::Halves(low, high)));
                (len - 1, carried)
            }
            Direction::Adjoint => {
                let (paired, carried) = out.split_at_mut(2 * half * width);
                share_out(
                    &mut paired
                        .chunks_mut(2 * pairs * width)
                        .map(Target::Alternating),
                );
                (half, carried)
            }
        };
        if !carried.is_empty() {
            self.along_first_axis(
                rest,
                &source[carried_from * width..][..width],
                carried,
                room,
            );
        }
    }

    /// Filters across slabs for the pairs from `first` on, and sends each through the other axes.
    fn slabs(
        &self,
        shape: &[usize],
        source: &[T],
        first: usize,
        mut target: Target<'_, T>,
        room: &mut [T],
    ) {
        let (len, width) = (shape[0], source.len() / shape[0]);
        let (filtered, room) = room.split_at_mut(2 * width);
        let mut offsets = [0; MOST_TAPS];
        let offsets = &mut offsets[..self.taps.len()];
        for pair in 0..target.len() / (2 * width) {
            self.input_slabs(len, first + pair, offsets);
            offsets.iter_mut().for_each(|slab| *slab *= width);
            let [a, b] = self.filter(source, offsets, filtered);
            let (to_a, to_b) = match &mut target {
                Target::Halves(low, high) => (&mut low[pair * width..], &mut high[pair * width..]),
                Target::Alternating(out) => out[2 * pair * width..].split_at_mut(width),
            };
            self.along_first_axis(&shape[1..], a, &mut to_a[..width], Some(room));
            self.along_first_axis(&shape[1..], b, &mut to_b[..width], Some(room));
        }
    }

    /// Which of `len` slabs each tap of a pair reads.
    fn input_slabs(&self, len: usize, pair: usize, slabs: &mut [usize]) {
        let half = len / 2;
        let fill = |slabs: &mut [usize], at: usize, period: usize, base: usize| {
            let mut slab = self.first_input(at, period);
            for place in slabs {
                *place = base + slab;
                slab = if slab + 1 == period { 0 } else { slab + 1 };
            }
        };
        match self.direction {
            Direction::Forward => fill(slabs, 2 * pair, 2 * half, 0),
            Direction::Adjoint => {
                let (low, high) = slabs.split_at_mut(self.taps.len() / 2);
                fill(low, pair, half, 0);
                fill(high, pair, half, len - half);
            }
        }
    }

    /// Filters the pairs of a line from `first` on.
    fn line(&self, source: &[T], first: usize, target: Target<'_, T>, room: &mut [T]) {
        let (count, half, depth) = (target.len() / 2, source.len() / 2, self.taps.len() / 2);
        let span = count + depth - 1;
        let (extended, room) = room.split_at_mut(2 * span);
        let mut offsets = [0; MOST_TAPS];
        let offsets = &mut offsets[..2 * depth];
        match target {
            Target::Halves(low, high) => {
                self.extend(&source[..2 * half], 2 * first, extended);
                let phases = &mut room[..2 * span];
                deinterleave(extended, phases);
                for (tap, offset) in offsets.iter_mut().enumerate() {
                    *offset = reals_in::<T>() * (tap % 2 * span + tap / 2);
                }
                filter(
                    [parts_mut(low), parts_mut(high)],
                    parts(phases),
                    offsets,
                    &self.taps,
                );
            }
            Target::Alternating(out) => {
                let (low, high) = extended.split_at_mut(span);
                self.extend(&source[..half], first, low);
                self.extend(&source[source.len() - half..], first, high);
                for tap in 0..depth {
                    (offsets[tap], offsets[depth + tap]) = (tap, span + tap);
                }
                let [even, odd] = self.filter(extended, offsets, &mut room[..2 * count]);
                interleave(even, odd, out);
            }
        }
    }

    /// Fills the two halves of `out` from the inputs that start at `offsets`.
    fn filter<'a>(&self, source: &[T], offsets: &mut [usize], out: &'a mut [T]) -> [&'a [T]; 2] {
        offsets
            .iter_mut()
            .for_each(|offset| *offset *= reals_in::<T>());
        let (a, b) = out.split_at_mut(out.len() / 2);
        filter(
            [parts_mut(a), parts_mut(b)],
            parts(source),
            offsets,
            &self.taps,
        );
        [a, b]
    }

    fn first_input(&self, at: usize, period: usize) -> usize {
        at.checked_sub(self.lead)
            .unwrap_or_else(|| (at + self.lead * (period - 1)) % period)
    }

    /// Fills `out` with a periodic signal, from the first input of the output at `at`.
    fn extend(&self, period: &[T], at: usize, mut out: &mut [T]) {
        let mut rest = &period[self.first_input(at, period.len())..];
        while !out.is_empty() {
            let (piece, after) = out.split_at_mut(rest.len().min(out.len()));
            copy(&rest[..piece.len()], piece);
            (out, rest) = (after, period);
        }
    }
}

impl<T> Target<'_, T> {
    fn len(&self) -> usize {
        match self {
            Self::Halves(low, _) => 2 * low.len(),
            Self::Alternating(out) => out.len(),
        }
    }
}

/// The weights of nearby low-pass, then high-pass, coefficients in an even and an odd entry.
fn transposed(filters: &[[f64; 2]]) -> Vec<[f64; 2]> {
    let half = filters.len() / 2;
    let reach = half / 2;
    let weight = |band: usize, pair: usize, parity: usize| {
        let tap = (2 * reach + half + parity).checked_sub(2 * pair + 1);
        tap.and_then(|tap| filters.get(tap))
            .map_or(0.0, |taps| taps[band])
    };
    let band =
        |band| (0..=2 * reach).map(move |pair| [0, 1].map(|parity| weight(band, pair, parity)));
    band(0).chain(band(1)).collect()
}
