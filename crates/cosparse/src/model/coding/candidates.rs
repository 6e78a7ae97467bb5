//! Which atom enters a code next.

use pulp::Simd;

use super::blocks::{Aligned, WAYS, block_len, blocks, blocks_mut};
use super::precision::Precision;

/// In the lasso, an atom near the support's span gains less than it promises: signs soon change.
const LASSO_LEAST_ROOM: f64 = 0.02;

/// A line each of what an atom's gain depends on.
pub(super) struct Candidates<R> {
    /// Its inner product with the residual.
    pub correlations: Aligned<R>,
    /// Its squared norm outside the support's span.
    pub room: Aligned<R>,
    /// In the lasso, the correlation that it needs to enter.
    pub thresholds: Aligned<R>,
    /// The atom with the largest `(|correlation| - threshold)₊² / room`, unless that is zero.
    pub best: Option<usize>,
    /// Whether in the lasso only a positive correlation counts.
    pub nonnegative: bool,
}

impl<R: Precision> Candidates<R> {
    pub fn new(width: usize, nonnegative: bool) -> Self {
        Self {
            correlations: Aligned::new(width),
            room: Aligned::new(width),
            thresholds: Aligned::new(width),
            best: None,
            nonnegative,
        }
    }

    /// Keeps an atom from entering.
    #[inline(always)]
    pub fn bar<const LASSO: bool>(&mut self, atom: usize) {
        match LASSO {
            true => self.thresholds[atom] = R::infinity(),
            false => self.room[atom] = R::infinity(),
        }
    }

    /// Finds the best atom afresh.
    #[inline(always)]
    pub fn rank<S: Simd, const LASSO: bool>(&mut self, simd: S) {
        let zero = R::of(0.0);
        self.shift::<S, LASSO>(
            simd,
            [zero, zero],
            #[inline(always)]
            |_| [R::splat(simd, zero); WAYS],
        );
    }

    /// `correlations += step line` and `room += sign line²`, and finds the best atom then.
    ///
    /// `line` gives one block at a time, since computing it is free while the divisions run.
    #[inline(always)]
    pub fn shift<S: Simd, const LASSO: bool>(
        &mut self,
        simd: S,
        [step, sign]: [R; 2],
        mut line: impl FnMut(usize) -> [R::Register<S>; WAYS],
    ) {
        let (step, sign) = (R::splat(simd, step), R::splat(simd, sign));
        let (zero, noise) = (R::splat(simd, R::of(0.0)), R::ROUNDING * R::ROUNDING);
        let least_room = if LASSO {
            R::of(LASSO_LEAST_ROOM)
        } else {
            R::LEAST_ROOM
        };
        let (least_room, less_noise) = (R::splat(simd, least_room), R::splat(simd, -noise));
        let lanes = R::splat(simd, R::of((block_len::<R, S>() / WAYS) as f64));
        let (mut best, mut best_at, mut at) = (zero, zero, R::lane_numbers::<S>());
        let nonnegative = self.nonnegative;
        let changing =
            (blocks_mut::<R, S>(&mut self.correlations).iter_mut())
                .zip(blocks_mut::<R, S>(&mut self.room));
        let all = changing.zip(blocks::<R, S>(&self.thresholds));
        for (index, ((correlations, rooms), thresholds)) in all.enumerate() {
            let entries = line(index);
            for way in 0..WAYS {
                let entry = entries[way];
                let mut excess = R::fused(simd, step, entry, correlations[way]);
                let room = R::fused(simd, R::times(simd, sign, entry), entry, rooms[way]);
                (correlations[way], rooms[way]) = (excess, room);
                if LASSO {
                    if !nonnegative {
                        excess = R::magnitude(simd, excess);
                    }
                    excess = R::minus(simd, excess, thresholds[way]);
                    excess = R::larger(simd, excess, zero);
                }
                let square = R::fused(simd, excess, excess, less_noise);
                let gain = R::over(simd, square, R::larger(simd, room, least_room));
                best_at = R::if_greater(simd, [gain, best, at, best_at]);
                best = R::larger(simd, best, gain);
                at = R::plus(simd, at, lanes);
            }
        }
        let gain = R::largest_lane(simd, best);
        let winners = R::if_greater(simd, [R::splat(simd, gain), best, at, best_at]);
        let first = R::least_lane(simd, winners).real_f64() as u32 as usize;
        self.best = (gain > R::of(0.0)).then_some(first);
    }
}
