//! Iteratively reweighted least squares (Chartrand and Yin, 2008), for `1 < s ≤ 2`.
//!
//! A round minimises `Σ |x[j]|² / d[j]` subject to `|y - A x| ≤ epsilon`. The variances `d` may
//! span twenty decades, which no factorisation survives. So a large one is capped, and its term is
//! recentred near the last estimate: that adds a proximal term, and leaves the fixed points alone.

use super::{Reweighting, residual_norm};
use crate::linalg::vector::{add_scaled, cast, norm};
use crate::operator::Scaled;
use crate::solver::bayes::algebra::{Covariance, System};
use crate::solver::{Solver, Step, Units};
use crate::{Monitor, Operator, Result, Scalar, Status};

/// Rounds after which the weights are fixed, if they have not settled.
const REWEIGHTINGS: usize = 40;
/// The root mean square change, relative to the smoothing, at which they have.
const SETTLED: f64 = 5e-3;
/// How far the residual may fall short of `epsilon`, relatively.
const SLACK: f64 = 1e-3;

enum Engine<'a, T: Scalar> {
    Factored(System<T::Wide>),
    Iterative {
        a: Scaled<T, &'a dyn Operator<T>>,
        y: Vec<T>,
        monitor: &'a dyn Monitor,
    },
}

/// The state of the reweighting, in [`Units`].
pub struct WeightedSquares<'a, T: Scalar> {
    engine: Engine<'a, T>,
    s: f64,
    epsilon: f64,
    /// The smoothing to end at; without one it follows the entry of this rank.
    target: Option<f64>,
    rank: usize,
    /// The multiplier of the constraint, relative to the squared smoothing.
    noise: f64,
    rounds: usize,
    settled: bool,
    /// The estimate.
    pub x: Vec<T::Wide>,
    /// The smoothing of the latest weights.
    pub smoothing: f64,
}

impl<'a, T: Scalar> WeightedSquares<'a, T> {
    /// The reweightings, and some rounds to meet the constraint after them.
    pub const MOST_ROUNDS: usize = REWEIGHTINGS + 5;

    pub fn new(
        a: &'a dyn Operator<T>,
        y: &[T],
        units: Units,
        options: &Reweighting,
        target: Option<f64>,
        monitor: &'a dyn Monitor,
    ) -> Result<Self> {
        let engine = match is_small(a) {
            true => Engine::Factored(System::of(a, y, units, monitor)?),
            false => Engine::Iterative {
                a: Scaled::new(T::of(1.0 / units.gain), a)?,
                y: units.measurements(y),
                monitor,
            },
        };
        let epsilon = options.epsilon / units.measurement;
        Ok(Self {
            engine,
            s: options.s,
            epsilon,
            target,
            rank: (a.rows().min(a.cols()) / 2).max(1),
            noise: epsilon / (a.cols() as f64).sqrt(),
            rounds: 0,
            settled: false,
            x: vec![T::Wide::default(); a.cols()],
            smoothing: (a.cols() as f64).sqrt(),
        })
    }

    /// Lowers the smoothing, gradually enough not to lock in the first estimate's errors.
    fn lower_smoothing(&mut self) {
        let mut sizes: Vec<f64> = self.x.iter().map(|x| x.modulus()).collect();
        let largest = sizes.iter().copied().fold(0.0, f64::max);
        let ranked = *sizes
            .select_nth_unstable_by(self.rank - 1, |a, b| b.total_cmp(a))
            .1;
        let wanted = match self.target {
            Some(target) => ranked.min(0.7 * self.smoothing).max(target),
            None => ranked,
        };
        // With noise, entries that the data do not need fall to zero; the smoothing must not follow.
        let noise_level = 0.3 * self.epsilon / (2.0 * self.rank as f64).sqrt();
        let least = (10.0 * T::PRECISION * largest).max(1e-30);
        self.smoothing = wanted.clamp(least, 1e12).max(if self.target.is_none() {
            noise_level
        } else {
            0.0
        });
    }

    /// Each term's centre and variance, the latter relative to the squared smoothing.
    fn sites(&self) -> (Vec<T::Wide>, Vec<f64>) {
        let cap = match self.engine {
            Engine::Factored(_) => 1e6,
            Engine::Iterative { .. } => 100.0,
        };
        let site = |&x: &T::Wide| {
            let square = x.scaled(1.0 / self.smoothing).modulus_sq();
            let variance = match self.s {
                2.0 => 1.0 + square,
                s => (1.0 + square.powf(0.5 * s)) * (1.0 + square).powf(1.0 - 0.5 * s),
            };
            let capped = variance.min(cap);
            (x.scaled(1.0 - capped / variance), capped)
        };
        self.x.iter().map(site).unzip()
    }

    /// The minimiser for these sites, its residual's norm, and whether the linear solve finished.
    fn solve(&self, centres: &[T::Wide], variances: &[f64]) -> Result<(Vec<T::Wide>, f64, bool)> {
        let (a, y, monitor) = match &self.engine {
            Engine::Factored(system) => {
                let (x, residual) = system.nearest(centres, variances, self.noise);
                return Ok((x, residual, true));
            }
            Engine::Iterative { a, y, monitor } => (a, y, *monitor),
        };
        let (mut x, variances): (Vec<T>, Vec<T::Real>) = (cast(centres), cast(variances));
        let [mut side, mut dual] = [(); 2].map(|()| vec![T::zero(); y.len()]);
        a.apply(&x, &mut side)?;
        (side.iter_mut().zip(y)).for_each(|(side, &y)| *side = y - *side);
        let covariance = Covariance {
            a,
            variances: &variances,
            // A trace of noise keeps the system regular when the rows are dependent.
            noise: self.noise.max(100.0 * T::PRECISION),
            preconditioner: None,
            monitor,
        };
        let (tol, limit) = if self.settled {
            (1e-6, 1000)
        } else {
            (1e-3, 200)
        };
        let finished = covariance.solve(&side, &mut dual, tol, limit)? < limit;
        let mut step = vec![T::zero(); x.len()];
        a.adjoint(&dual, &mut step)?;
        (step.iter_mut().zip(&variances)).for_each(|(step, &d)| *step = step.scaled(d));
        add_scaled(&mut x, T::one(), &step);
        Ok((cast(&x), residual_norm(a, y, &x)?, finished))
    }
}

/// Whether a round that factors an M×M covariance is affordable.
fn is_small<T: Scalar>(a: &dyn Operator<T>) -> bool {
    let (m, n) = (a.rows() as f64, a.cols() as f64);
    m.min(n).powi(2) * n <= if m <= 400.0 { 2e9 } else { 3e8 }
        && (a.matrix().is_some() || m * n <= f64::from(1 << 22))
}

impl<T: Scalar> Solver for WeightedSquares<'_, T> {
    fn step(&mut self) -> Result<Step> {
        let (centres, variances) = self.sites();
        let (mut x, mut residual, mut finished) = self.solve(&centres, &variances)?;
        let size = (x.len() as f64).sqrt();
        let tolerance = size * (100.0 * T::PRECISION).max(1e-7);
        let goal = self.epsilon * (1.0 - 0.5 * SLACK);
        let on_target = |residual: f64| (residual / goal - 1.0).abs() <= 0.5 * SLACK;
        if self.epsilon > 0.0 {
            // The residual grows with the multiplier, at most in proportion: secants in logarithms.
            let mut slope: f64 = 1.0;
            for _ in 0..if self.settled { 30 } else { 1 } {
                if on_target(residual) {
                    break;
                }
                let stride = ((goal / residual).ln() / slope).clamp(-3.0, 3.0);
                self.noise *= stride.exp();
                if self.settled {
                    let before = residual;
                    (x, residual, finished) = self.solve(&centres, &variances)?;
                    slope = (residual / before).ln() / stride;
                    slope = if slope > 1e-3 { slope.min(1.0) } else { 1e-3 };
                }
            }
        }
        if !residual.is_finite() {
            return Ok(Step::Stop(Status::Stalled));
        }
        let mut change = std::mem::replace(&mut self.x, x);
        add_scaled(&mut change, <T::Wide as Scalar>::of(-1.0), &self.x);
        let change = norm(&change) / (size * self.smoothing);
        self.rounds += 1;
        if self.settled {
            let least_residual = match &self.engine {
                Engine::Factored(system) => system.leftover.sqrt(),
                Engine::Iterative { .. } => 0.0,
            };
            return Ok(if residual <= self.epsilon + tolerance {
                Step::Stop(Status::Converged)
            } else if least_residual > self.epsilon + tolerance {
                Step::Stop(Status::Infeasible)
            } else if finished && self.rounds < Self::MOST_ROUNDS {
                Step::Continue(Some(residual / size))
            } else {
                Step::Stop(Status::Stalled)
            });
        }
        let before = self.smoothing;
        self.lower_smoothing();
        let steady = (self.smoothing / before).ln().abs() < 0.02;
        self.settled = (steady && change < SETTLED) || self.rounds == REWEIGHTINGS;
        Ok(Step::Continue(Some(change)))
    }
}
