//! Searches along one variable, for fitting.

/// Where `is_past` turns from false to true in `[low, high]`, or the nearer end if it never does.
pub(super) fn bisect(mut low: f64, mut high: f64, mut is_past: impl FnMut(f64) -> bool) -> f64 {
    for _ in 0..44 {
        let middle = 0.5 * (low + high);
        if is_past(middle) {
            high = middle;
        } else {
            low = middle;
        }
    }
    0.5 * (low + high)
}

#[derive(Clone, Copy)]
struct Point {
    x: f64,
    cost: f64,
}

/// The minimum of `cost` in `[low, high]` that lies downhill from `start`, to about 1e-7.
///
/// It brackets the minimum with doubling steps, then follows Brent, *Algorithms for Minimization
/// without Derivatives* (1973): parabolas while they make progress, and golden sections otherwise.
pub(super) fn minimise(start: f64, (low, high): (f64, f64), cost: &dyn Fn(f64) -> f64) -> f64 {
    const TOLERANCE: f64 = 1e-7;
    const GOLDEN: f64 = 0.381_966;
    let at = |x: f64| {
        let x = x.clamp(low, high);
        Point {
            x,
            cost: cost(x).min(f64::INFINITY),
        } // A NaN counts as uphill.
    };

    let mut second = at(start.min(high - 0.3));
    let mut best = at(second.x + 0.3);
    if second.cost < best.cost {
        std::mem::swap(&mut best, &mut second);
    }
    let mut third = at(best.x + 2.0 * (best.x - second.x));
    while third.cost < best.cost {
        (second, best) = (best, third);
        third = at(best.x + 2.0 * (best.x - second.x));
    }

    let (mut left, mut right) = (second.x.min(third.x), second.x.max(third.x));
    let (mut last_step, mut step_before) = (right - left, right - left);
    while (best.x - left).max(right - best.x) > 2.0 * TOLERANCE {
        let (near, far) = (best.x - second.x, best.x - third.x);
        let (p, q) = (
            near * (best.cost - third.cost),
            far * (best.cost - second.cost),
        );
        let mut step = 0.5 * (far * q - near * p) / (p - q);
        let room = if best.x - left > right - best.x {
            left - best.x
        } else {
            right - best.x
        };
        if step.abs() < 0.5 * step_before.abs() && (left..right).contains(&(best.x + step)) {
            step_before = last_step;
        } else {
            (step, step_before) = (GOLDEN * room, room);
        }
        if step
            .abs()
            .min(best.x + step - left)
            .min(right - best.x - step)
            < TOLERANCE
        {
            step = TOLERANCE.copysign(room);
        }
        last_step = step;

        let mut trial = at(best.x + step);
        if trial.cost < best.cost {
            std::mem::swap(&mut best, &mut trial);
        }
        *(if trial.x < best.x {
            &mut left
        } else {
            &mut right
        }) = trial.x;
        if trial.cost <= second.cost {
            (third, second) = (second, trial);
        } else if trial.cost <= third.cost || third.x == best.x {
            third = trial;
        }
    }
    best.x
}
