//! Restarted Halpern iteration, which speeds up a primal-dual step `T` toward its fixed point.
//!
//! Each iterate is the reflection `2 T z - z`, drawn toward an anchor by a weight that falls as
//! `1/k`. Once the steps have shrunk, the anchor moves and the step sizes are balanced anew. Source:
//! Lu and Yang, "Restarted Halpern PDHG for linear programming", 2024.

use crate::Scalar;
use crate::linalg::blend;

/// A step this much shorter than the first since the restart calls for the next.
const SUFFICIENT: f64 = 0.2;
/// So does one this much shorter, if the steps have begun to grow again.
const NECESSARY: f64 = 0.8;
/// The most that one restart changes a step size by.
pub const MOST_CHANGE: f64 = 10.0;

/// The count of steps, and the rule for when to restart.
pub struct Halpern {
    /// All the steps.
    pub taken: usize,
    /// Those since the anchor moved.
    pub since_restart: usize,
    /// The length of the first step after the restart, and of the last that was measured.
    strides: [f64; 2],
    shortest: usize,
    horizon: f64,
}

impl Halpern {
    /// An anchor stays for at least `shortest` steps, and for at most one in `horizon` of all.
    pub fn new(shortest: usize, horizon: f64) -> Self {
        Self {
            taken: 0,
            since_restart: 0,
            strides: [0.0; 2],
            shortest,
            horizon,
        }
    }

    /// Counts a step.
    pub fn count(&mut self) {
        (self.taken, self.since_restart) = (self.taken + 1, self.since_restart + 1);
    }

    /// Takes the length of the latest step, and says whether the caller must now move the anchor.
    ///
    /// The first step after a restart must be measured; the others may be skipped.
    pub fn restarts(&mut self, stride: f64) -> bool {
        let [first, last] = self.strides;
        self.strides = [
            if self.since_restart == 1 {
                stride
            } else {
                first
            },
            stride,
        ];
        let has_gained =
            stride < SUFFICIENT * first || (stride < NECESSARY * first && stride > last);
        let is_long = self.horizon * self.since_restart as f64 > self.taken as f64;
        let is_due = self.since_restart >= self.shortest && (has_gained || is_long);
        if is_due {
            self.since_restart = 0;
        }
        is_due
    }

    /// Moves `now` to the next iterate, given its image `next` under the step.
    pub fn advance<T: Scalar>(&self, now: &mut [T], next: &[T], anchor: &[T]) {
        let weight = 1.0 / (self.since_restart + 1) as f64;
        blend(
            now,
            weight - 1.0,
            [(2.0 * (1.0 - weight), next), (weight, anchor)],
        );
    }
}

/// The factor that takes a primal `step` size halfway, in logarithms, to the `balanced` one: the
/// distance that the primal side has moved since the last restart, over the dual side's.
pub fn rebalancing(step: f64, balanced: f64) -> f64 {
    (balanced / step)
        .sqrt()
        .clamp(MOST_CHANGE.recip(), MOST_CHANGE)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::c64;

    /// The step whose reflection turns the plane by a small angle. Zero is its fixed point, to
    /// which it would itself take thousands of steps.
    fn step(z: c64) -> c64 {
        (z + z * c64::cis(0.1)) / 2.0
    }

    #[test]
    fn anchoring_meets_its_bound() {
        let (mut halpern, mut z) = (Halpern::new(usize::MAX, 1.0), [c64::ONE]);
        for k in 1..300 {
            halpern.count();
            let next = [step(z[0])];
            halpern.advance(&mut z, &next, &[c64::ONE]);
            assert!((step(z[0]) - z[0]).norm() <= (1.0 + 1e-12) / (k + 1) as f64);
        }
    }

    #[test]
    fn restarts_make_the_rate_linear() {
        let (mut halpern, mut z, mut anchor) = (Halpern::new(2, 3.0), [c64::ONE], [c64::ONE]);
        for _ in 0..1000 {
            halpern.count();
            let next = [step(z[0])];
            match halpern.restarts((next[0] - z[0]).norm()) {
                true => (z, anchor) = (next, next),
                false => halpern.advance(&mut z, &next, &anchor),
            }
        }
        assert!(z[0].norm() < 1e-10);
    }
}
