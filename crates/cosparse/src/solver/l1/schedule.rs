//! How coordinate descent sets its threshold and its memory.
//!
//! A sweep shrinks the entries by `threshold` against `z = r + memory · z`, not against the
//! residual `r` alone. Its fixed point is the lasso's solution at `lam = threshold (1 - memory)`. A
//! moderate memory acts as momentum, and a memory of one is the method of multipliers for `A x = y`
//! (Yin, Osher, Goldfarb and Darbon, 2008). So the threshold first falls until the goal is met or
//! the support nearly fills the measurements, and from then on the memory does the rest.

use super::problem::Goal;
use super::working_set::Tally;

pub(super) struct Schedule {
    pub goal: Goal,
    pub threshold: f64,
    pub memory: f64,
    /// Sweeps since the threshold stopped falling.
    pub settled: Option<usize>,
    first_threshold: f64,
    /// `|z| / threshold` at the last pass.
    last_spread: f64,
}

impl Schedule {
    pub fn new(goal: Goal, threshold: f64) -> Self {
        let threshold = if let Goal::Penalty(lam) = goal {
            threshold.max(lam)
        } else {
            threshold
        };
        let threshold = if threshold > 0.0 { threshold } else { 1.0 };
        Self {
            goal,
            threshold,
            memory: 0.0,
            settled: None,
            first_threshold: threshold,
            last_spread: 0.0,
        }
    }

    /// The lasso's penalty at the fixed point.
    pub fn lam(&self) -> f64 {
        self.threshold * (1.0 - self.memory)
    }

    /// Whether the memory is so long that `z` holds more than the residual could restore.
    pub fn has_multipliers(&self) -> bool {
        self.memory > 0.9
    }

    pub fn settle(&mut self) {
        self.settled.get_or_insert(0);
    }

    /// Lowers the threshold, the more slowly the fuller the support, or finds that it should stay.
    pub fn descend(&mut self, fullness: f64, residual_norm: f64, tally: &Tally) {
        self.memory = 0.8 * fullness;
        let next = self.threshold * (0.65 + 0.28 * fullness);
        match self.goal {
            Goal::Penalty(lam) if next * (1.0 - self.memory) <= lam => {
                self.threshold = lam / (1.0 - self.memory);
                self.settle();
            }
            Goal::Residual(epsilon) if residual_norm <= epsilon => self.settle(),
            Goal::Radius(radius) if tally.penalty >= radius => self.settle(),
            _ if next < 1e-12 * self.first_threshold => self.settle(),
            _ => self.threshold = next,
        }
    }

    /// Suits the momentum to the support that the sweeps have reached, at the same penalty.
    pub fn tune_momentum(&mut self, fullness: f64) {
        if let Goal::Penalty(lam) = self.goal {
            self.memory = 0.89 * fullness;
            self.threshold = lam / (1.0 - self.memory);
        }
    }

    /// Settles if `z` has shrunk in step with the threshold, as once a sparse signal is found.
    pub fn settle_if_exhausted(&mut self, z_norm: f64) {
        let spread = z_norm / self.threshold;
        if (spread / self.last_spread - 1.0).abs() < 0.1
            && self.threshold < 1e-4 * self.first_threshold
        {
            self.settle();
        }
        self.last_spread = spread;
    }

    /// Sets the memory so that the fixed point is the goal's solution.
    pub fn steer(&mut self, z_norm: impl FnOnce() -> f64, fullness: f64, tally: &Tally) {
        let lam = match self.goal {
            Goal::Penalty(lam) => lam,
            Goal::Residual(0.0) => 0.0,
            Goal::Residual(epsilon) => {
                let spread = z_norm() / self.threshold;
                // Where the residual is mostly noise, the penalty has little hold on it.
                let hold = tally.weight_sq / (1.0 - fullness) / spread.powi(2);
                let ratio = epsilon / (spread * self.lam());
                match 0.3 / hold {
                    gain if gain > 1.0 && ratio.is_finite() => {
                        self.lam() * ratio.powf(gain.min(30.0)).clamp(0.7, 1.4)
                    }
                    _ => (epsilon / spread).min(1.4 * self.threshold),
                }
            }
            Goal::Radius(radius) => {
                let correction = 0.5 * (tally.penalty - radius) / tally.weight_sq;
                (self.lam() + correction.clamp(-0.5 * self.threshold, self.threshold)).max(0.0)
            }
        };
        self.threshold = self.threshold.max(lam);
        self.memory = 1.0 - lam / self.threshold;
    }
}
