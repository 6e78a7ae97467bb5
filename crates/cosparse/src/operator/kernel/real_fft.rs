//! The Fourier transform of a real array: half of it is computed, and the rest is its mirror image.

use num_complex::Complex;

use super::copy::interleave;
use super::fft::{GridFft, Plans, RealPlans, as_complex, plan_complex, plan_real};
use super::grid::SHARE;
use super::lines::Axis;
use super::{Direction, Scratch};
use crate::linalg::vectorized;
use crate::runtime::parallel;
use crate::{Real, Result};

/// The forward transform of real arrays of one shape.
pub struct RealGridFft<R: Real> {
    /// The last axis that is longer than one, and the shape before it.
    last: Axis,
    before: Vec<usize>,
    lines: Lines<R>,
    across: GridFft<R>,
    half: Scratch<R>,
    room: Scratch<R>,
}

enum Lines<R> {
    One(RealPlans<R>),
    /// Two lines go through one transform, as a complex line's parts. That suits odd lengths too.
    Pairs(Plans<R>),
}

impl<R: Real> RealGridFft<R> {
    pub fn new(shape: &[usize]) -> Result<Self> {
        let mut before: Vec<usize> = shape.iter().copied().filter(|&n| n > 1).collect();
        let len = before.pop().unwrap_or(1);
        Ok(Self {
            last: Axis { len, stride: 1 },
            lines: match before.is_empty() {
                true => Lines::One(plan_real(len)?),
                false => Lines::Pairs(plan_complex(len)?),
            },
            across: GridFft::of_blocks(&before, len / 2 + 1)?,
            before,
            half: Scratch::default(),
            room: Scratch::default(),
        })
    }

    /// `out = scale · fft(x)`.
    pub fn transform(&self, x: &[R], scale: R, out: &mut [Complex<R>]) {
        let (len, kept) = (self.last.len, self.last.len / 2 + 1);
        let plan = match &self.lines {
            Lines::Pairs([plan, _]) => plan,
            Lines::One((plan, _)) => {
                let room = &mut *self.room.take(len + 2 * plan.get_scratch_len());
                let (line, room) = room.split_at_mut(len);
                (line.iter_mut().zip(x)).for_each(|(scaled, &x)| *scaled = x * scale);
                let (low, high) = out.split_at_mut(kept);
                // The plan fails only on lengths that differ from its own.
                _ = plan.process_with_scratch(line, low, as_complex(room));
                return mirror(low, high);
            }
        };
        let rows = (SHARE / 4).div_ceil(2 * len) * 2;
        let half = &mut *self.half.take(x.len() / len * 2 * kept);
        let half = as_complex(half);
        let shares = x.chunks(rows * len).zip(half.chunks_mut(rows * kept));
        let workspace = || self.room.take(2 * (len + plan.get_inplace_scratch_len()));
        let cost = self.last.cost(x.len() / 2);
        parallel::for_each_with(cost, shares, workspace, |room, (lines, spectra)| {
            let (pair, room) = as_complex(room).split_at_mut(len);
            for (two, spectra) in lines.chunks(2 * len).zip(spectra.chunks_mut(2 * kept)) {
                // A line left over is paired with itself.
                interleave(
                    &two[..len],
                    &two[two.len() - len..],
                    bytemuck::cast_slice_mut(pair),
                );
                plan.process_with_scratch(pair, room);
                separate(pair, scale, spectra.split_at_mut(kept));
            }
        });
        self.across.transform(half, Direction::Forward);
        let shares = out.chunks_mut(rows * len).enumerate();
        parallel::for_each(4 * x.len(), shares, |(share, lines)| {
            for (row, line) in (share * rows..).zip(lines.chunks_exact_mut(len)) {
                let (low, high) = line.split_at_mut(kept);
                low.copy_from_slice(&half[row * kept..][..kept]);
                mirror(&half[self.opposite(row) * kept..][..kept], high);
            }
        });
    }

    /// The line whose frequencies along the other axes are the negatives of this one's.
    fn opposite(&self, row: usize) -> usize {
        let negated = |Axis { len, stride }| (len - row / stride % len) % len * stride;
        Axis::all(&self.before).map(negated).sum()
    }
}

/// Fills the high frequencies of a line from the low ones of its opposite.
fn mirror<R: Real>(low: &[Complex<R>], high: &mut [Complex<R>]) {
    vectorized(
        #[inline(always)]
        || {
            let pairs = high.iter_mut().rev().zip(&low[1..]);
            pairs.for_each(|(high, low)| *high = low.conj());
        },
    );
}

/// The low frequencies of two real lines, from the transform of the line whose parts they are.
fn separate<R: Real>(
    pair: &[Complex<R>],
    scale: R,
    (first, second): (&mut [Complex<R>], &mut [Complex<R>]),
) {
    let half = scale * R::of(0.5);
    vectorized(
        #[inline(always)]
        move || {
            let both = || pair[1..].iter().zip(pair.iter().rev());
            first[0] = Complex::from(pair[0].re * scale);
            for (out, (z, w)) in first[1..].iter_mut().zip(both()) {
                *out = Complex::new(z.re + w.re, z.im - w.im).scale(half);
            }
            if let [lowest, rest @ ..] = second {
                *lowest = Complex::from(pair[0].im * scale);
                for (out, (z, w)) in rest.iter_mut().zip(both()) {
                    *out = Complex::new(z.im + w.im, w.re - z.re).scale(half);
                }
            }
        },
    );
}
