//! Parallel rays, which see every line alike but for a shift.
//!
//! Lines whose shifts differ by whole pixels can be added up before any overlap is worked out, and
//! that takes no look-ups. So each line is shared between the two nearest of a few fractional
//! shifts, and only the sums at those phases meet the detectors.

use pulp::{Simd, WithSimd};

use super::Lines;
use super::geometry::View;
use super::overlap::{Integral, Spread, Sums};
use crate::Real;
use crate::linalg::simd::arch;
use crate::linalg::vector::{add_combination_with, add_scaled};
use crate::operator::kernel::filter::filter;
use crate::runtime::parallel;

/// The sharing blurs by a variance of `1 / (6 PHASES²)`: a sixteenth of what pixel and detector do.
const PHASES: usize = 4;

/// How one view's lines lie in its sums, which follow one another.
#[derive(Clone, Copy)]
struct Shear {
    /// Where the first line starts, and how far each moves on, in `PHASES`ths of a pixel.
    first: f64,
    step: f64,
    /// The entries of one sum.
    len: usize,
    /// Where the ray through the axis crosses the sum of phase 0.
    middle: f64,
}

impl Shear {
    fn new(view: &View, count: usize, len: usize, stride: usize) -> Self {
        let shift = view.crossing(0, count)[1];
        let reach = shift.abs().ceil() + 1.0;
        Self {
            first: PHASES as f64 * (reach - shift),
            step: -(PHASES as f64) * view.slope,
            len: stride + 2 * reach as usize,
            middle: reach + (len - 1) as f64 / 2.0,
        }
    }

    /// The two places at which a line starts, with its share in each.
    #[inline(always)]
    fn places<R: Real>(&self, line: usize) -> [(usize, R); 2] {
        let exact = self.first + self.step * line as f64;
        let below = exact as usize;
        let start = |fine: usize| fine % PHASES * self.len + fine / PHASES;
        let share = exact - below as f64;
        [
            (start(below), R::of(1.0 - share)),
            (start(below + 1), R::of(share)),
        ]
    }

    fn crossing(&self, phase: usize) -> [f64; 2] {
        [1.0, self.middle - phase as f64 / PHASES as f64]
    }
}

/// Adds each line to each view's sums.
struct Fold<'a, R>(&'a Lines<R>, &'a mut [(Shear, Vec<R>)]);

impl<R: Real> WithSimd for Fold<'_, R> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        for (index, line) in self.0.iter().enumerate() {
            for (shear, sums) in self.1.iter_mut() {
                for (start, share) in shear.places::<R>(index) {
                    add_combination_with(simd, &mut sums[start..][..line.len()], [share], [line]);
                }
            }
        }
    }
}

pub fn project<R: Real>(lines: &Lines<R>, views: &[&View]) -> Vec<Vec<f64>> {
    let shears =
        (views.iter()).map(|view| Shear::new(view, lines.count, lines.len, lines.stride()));
    let mut folded: Vec<_> = shears
        .map(|shear| (shear, vec![R::zero(); PHASES * shear.len]))
        .collect();
    arch().dispatch(Fold(lines, &mut folded));
    let mut integral = Integral::default();
    let readings = |(view, (shear, phases)): (&&View, (Shear, Vec<R>))| {
        let mut sums = Sums::new(view);
        for (phase, line) in phases.chunks(shear.len).enumerate() {
            integral.set(line);
            sums.add(&integral, shear.crossing(phase));
        }
        sums.readings()
    };
    views.iter().zip(folded).map(readings).collect()
}

pub fn project_back<'a, R: Real>(
    lines: &mut Lines<R>,
    views: usize,
    spread: &(dyn Fn(usize) -> Spread<'a> + Sync),
    cost: usize,
) {
    let (count, len, stride) = (lines.count, lines.len, lines.stride());
    // No view's sums are longer, since no slope passes 1.
    let room = PHASES * (stride + count + 4);
    let mut phases = vec![R::zero(); views * room];
    let mut shears = vec![None; views];
    let tasks = phases.chunks_mut(room).zip(&mut shears).enumerate();
    parallel::for_each(16 * views * room, tasks, |(view, (phases, slot))| {
        let spread = spread(view);
        let shear = slot.insert(Shear::new(spread.view, count, len, stride));
        for (phase, line) in phases.chunks_mut(shear.len).take(PHASES).enumerate() {
            let mut sums = vec![0.0; shear.len + 1];
            spread.add_to(&mut sums, shear.crossing(phase));
            (line.iter_mut().zip(sums.windows(2)))
                .for_each(|(value, ends)| *value = R::of(ends[1] - ends[0]));
        }
    });
    lines.for_each_block(cost, &|first, block| {
        let (mut offsets, mut taps) = (vec![0; 2 * views], vec![[R::zero()]; 2 * views]);
        let mut sum = vec![R::zero(); stride];
        for (index, line) in (first..).zip(block.chunks_mut(stride)) {
            for (view, shear) in shears.iter().flatten().enumerate() {
                for (at, (start, share)) in (2 * view..).zip(shear.places(index)) {
                    (offsets[at], taps[at]) = (view * room + start, [share]);
                }
            }
            filter([&mut sum], &phases, &offsets, &taps);
            add_scaled(line, R::one(), &sum);
        }
    });
}
