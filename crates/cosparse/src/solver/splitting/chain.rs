//! `min ½|x - y|² + Σ rₖ |xₖ₊₁ - xₖ|` for a real line, exactly and in linear time.
//!
//! Source: Johnson, "A dynamic programming algorithm for the fused lasso and L0-segmentation", 2013.
//!
//! The least cost of the entries up to `k`, as a function of `xₖ`, has a rising, piecewise linear
//! slope. Passing an edge clips that slope to `±rₖ`, and where it clips bounds `xₖ` given `xₖ₊₁`.

use std::collections::VecDeque;

use crate::linalg::vector::norm;
use crate::prior::penalty::GroupNorm;
use crate::runtime::check;
use crate::{Monitor, Scalar};

/// Entries between two looks at the monitor.
const WATCHED: usize = 1 << 20;

/// Where the slope bends, and what its gradient and its intercept gain there.
struct Knot {
    at: f64,
    gradient: f64,
    intercept: f64,
}

/// The solution, and `Ωᴴ u` for its dual point; `None` if the monitor cancels.
pub fn denoise_chain<T: Scalar>(
    y: &[T],
    penalty: &GroupNorm<T>,
    monitor: &dyn Monitor,
) -> Option<(Vec<T>, Vec<T>)> {
    // No larger radius changes the solution, and one would drown the data in the intercepts.
    let (len, most) = (y.len(), 2.0 * norm(y) * (y.len() as f64).sqrt());
    let radius = |k: usize| {
        if k + 1 < len {
            penalty.radius(k).min(most)
        } else {
            0.0
        }
    };
    let (mut lows, mut highs) = (Vec::with_capacity(len), Vec::with_capacity(len));
    let (mut knots, mut before) = (VecDeque::<Knot>::new(), 0.0);
    for (k, y) in y.iter().enumerate() {
        if k.is_multiple_of(WATCHED) && check(monitor).is_err() {
            return None;
        }
        let (y, radius) = (y.real_f64(), radius(k));
        let (mut left, mut right) = ((1.0, radius - before - y), (1.0, before - radius - y));
        while let Some(knot) = knots.front().filter(|knot| left.0 * knot.at + left.1 < 0.0) {
            left = (left.0 + knot.gradient, left.1 + knot.intercept);
            knots.pop_front();
        }
        while let Some(knot) = knots
            .back()
            .filter(|knot| right.0 * knot.at + right.1 > 0.0)
        {
            right = (right.0 - knot.gradient, right.1 - knot.intercept);
            knots.pop_back();
        }
        let root = |(gradient, intercept): (f64, f64)| Knot {
            at: -intercept / gradient,
            gradient,
            intercept,
        };
        let (low, high) = (root(left), root((-right.0, -right.1)));
        lows.push(T::of(low.at));
        highs.push(T::of(high.at));
        knots.push_front(low);
        knots.push_back(high);
        before = radius;
    }

    let (mut x, mut next) = (lows, f64::NEG_INFINITY);
    for (x, high) in x.iter_mut().zip(&highs).rev() {
        next = next.min(high.real_f64()).max(x.real_f64());
        *x = T::of(next);
    }
    let (mut force, mut before) = (highs, 0.0);
    for (k, force) in force.iter_mut().enumerate() {
        let (here, radius) = (x[k].real_f64(), radius(k));
        let rise = x.get(k + 1).map_or(0.0, |next| next.real_f64() - here);
        // At a jump the dual point is known, which keeps rounding from adding up.
        let inside = (before + here - y[k].real_f64()).max(-radius).min(radius);
        let u = if rise == 0.0 {
            inside
        } else {
            radius.copysign(rise)
        };
        (*force, before) = (T::of(before - u), u);
    }
    Some((x, force))
}
