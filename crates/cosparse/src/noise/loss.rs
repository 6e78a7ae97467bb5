//! The misfits of stated convex problems: negative log-likelihoods of `y` given `z = A x`.
//!
//! Each is shifted to be zero at a perfect fit, so that a gap can be relative to it. Sources: Nelder
//! and Wedderburn, "Generalized linear models", 1972; Huber, "Robust estimation of a location
//! parameter", 1964.

use std::str::FromStr;

use crate::error::ensure;
use crate::linalg::vectorized;
use crate::prior::{exp, ln};
use crate::{Error, Result};

/// At 1.345 deviations, Huber's estimate is 95% efficient in Gaussian noise; a deviation is 1.4826
/// median absolute ones.
const KNEE_PER_MEDIAN_DEVIATION: f64 = 1.345 * 1.4826;
/// The exponential of anything larger could overflow once it is squared.
const LARGEST_EXPONENT: f64 = 300.0;

/// What the [`lasso`](crate::decode::lasso) sums over the measurements, with `z = A x`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub enum Loss {
    /// `½|y - z|²`.
    #[default]
    Squared,
    /// `ln(1 + eᶻ) - y z`, less its least value. `y` is from 0 to 1, or else -1 stands for 0.
    Logistic,
    /// `eᶻ - y z`, less its least value. `y` is a count or a rate.
    Poisson,
    /// `½(y - z)²` within the knee, and `knee (|y - z| - ½ knee)` beyond it.
    Huber {
        /// By default, 1.345 × 1.4826 times the median of `|y - median(y)|`; `max |y|` if that is zero.
        knee: Option<f64>,
    },
}

impl FromStr for Loss {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match name {
            "squared" => Ok(Self::Squared),
            "logistic" => Ok(Self::Logistic),
            "poisson" => Ok(Self::Poisson),
            "huber" => Ok(Self::Huber { knee: None }),
            _ => Err(Error::Invalid(format!(
                "loss must be squared, logistic, poisson or huber, not {name:?}"
            ))),
        }
    }
}

impl Loss {
    /// The Huber loss with this knee, if one is given. Any other loss refuses it.
    pub fn with_knee(self, knee: Option<f64>) -> Result<Self> {
        ensure!(
            knee.is_none() || matches!(self, Self::Huber { .. }),
            "only the huber loss has a knee"
        );
        Ok(knee.map_or(self, |_| Self::Huber { knee }))
    }

    /// Refuses measurements that have no likelihood.
    pub(crate) fn check(self, y: &[f64]) -> Result<()> {
        let (allowed, rule) = match self {
            Self::Logistic if y.iter().all(|y| y.abs() == 1.0) => return Ok(()),
            Self::Logistic => (0.0..=1.0, "from 0 to 1, or all -1 or 1, for the logistic"),
            Self::Poisson => (0.0..=1e100, "from 0 to 1e100 for the poisson"),
            Self::Huber { knee: Some(knee) } => {
                ensure!(
                    knee > 0.0 && knee.is_finite(),
                    "knee must be finite and positive, but is {knee}"
                );
                return Ok(());
            }
            _ => return Ok(()),
        };
        match y.iter().position(|y| !allowed.contains(y)) {
            Some(i) => Err(Error::Invalid(format!(
                "y must be {rule} loss, but entry {i} is {}",
                y[i]
            ))),
            None => Ok(()),
        }
    }

    /// The expected measurement at `z`.
    pub fn mean(self, z: f64) -> f64 {
        match self {
            Self::Logistic => 1.0 / (1.0 + (-z).exp()),
            Self::Poisson => z.exp(),
            _ => z,
        }
    }

    /// Whether `z` is in the units of `y`, so that both may be rescaled.
    pub(crate) fn is_scalable(self) -> bool {
        matches!(self, Self::Squared | Self::Huber { .. })
    }
}

/// A loss on given measurements. A dual point `θ` is a residual: minus the gradient at some `z`.
pub(crate) struct Misfit {
    loss: Loss,
    y: Vec<f64>,
    /// Infinite but for Huber's loss.
    knee: f64,
    /// The sum of each term's least value.
    floor: f64,
}

impl Misfit {
    /// `y` has been checked, and divided by `unit`.
    pub fn new(loss: Loss, mut y: Vec<f64>, unit: f64) -> Self {
        let (mut knee, mut floor) = (f64::INFINITY, 0.0);
        match loss {
            Loss::Logistic => {
                y.iter_mut().for_each(|y| *y = y.max(0.0));
                floor = y.iter().map(|&y| entropy(y, 1.0 - y)).sum();
            }
            Loss::Huber { knee: given } => {
                knee = given.map_or_else(|| default_knee(&y), |knee| knee / unit);
            }
            Loss::Squared | Loss::Poisson => {}
        }
        Self {
            loss,
            y,
            knee,
            floor,
        }
    }

    /// The loss at `z`.
    #[inline(never)]
    pub fn value(&self, z: &[f64]) -> f64 {
        let knee = self.knee;
        let total = match self.loss {
            Loss::Logistic => self.sum(
                z,
                #[inline(always)]
                |y, z| {
                    let tail = exponential(-z.abs());
                    // The second term restores what the first one's sum has rounded off.
                    let softplus = ln(1.0 + tail) + (tail - ((1.0 + tail) - 1.0)) / (1.0 + tail);
                    softplus + if z > 0.0 { (1.0 - y) * z } else { -y * z }
                },
            ),
            Loss::Poisson => self.sum(
                z,
                #[inline(always)]
                |y, z| {
                    let excess = z - ln(y);
                    match y > 0.0 {
                        true => y * (exponential(excess) - 1.0 - excess),
                        false => exponential(z),
                    }
                },
            ),
            _ => self.sum(z, move |y, z| {
                let held = (y - z).abs().min(knee);
                held * ((y - z).abs() - 0.5 * held)
            }),
        };
        (total - self.floor).max(0.0)
    }

    /// Minus the gradient at `z`.
    #[inline(never)]
    pub fn residual(&self, z: &[f64], out: &mut [f64]) {
        let knee = self.knee;
        match self.loss {
            Loss::Logistic => self.map(
                z,
                out,
                #[inline(always)]
                |y, z| {
                    let odds = exponential(-z.abs());
                    let rare = odds / (1.0 + odds);
                    if z > 0.0 { (y - 1.0) + rare } else { y - rare }
                },
            ),
            Loss::Poisson => self.map(z, out, |y, z| y - exponential(z)),
            _ => self.map(z, out, move |y, z| (y - z).min(knee).max(-knee)),
        }
    }

    /// The second derivatives at `z`. Where they are nearly zero, so that Newton's step would be
    /// wild, `damping` times a curvature that would make a safe one.
    #[inline(never)]
    pub fn curvature(&self, z: &[f64], residual: &[f64], damping: f64) -> Vec<f64> {
        let each = |((&y, &z), &r): ((&f64, &f64), &f64)| match self.loss {
            Loss::Logistic => ((y - r) * (1.0 - y + r)).max(damping * r.abs()),
            Loss::Poisson => (y - r).max(damping * r.abs()),
            _ if (y - z).abs() <= self.knee => 1.0,
            _ => damping * self.knee / (y - z).abs(),
        };
        self.y.iter().zip(z).zip(residual).map(each).collect()
    }

    /// A bound on the second derivatives, on the way from a residual to zero.
    pub fn largest_curvature(&self, residual: &[f64]) -> f64 {
        match self.loss {
            Loss::Logistic => 0.25,
            Loss::Poisson => {
                (self.y.iter().zip(residual)).fold(0.0, |most, (&y, &r)| y.max(y - r).max(most))
            }
            _ => 1.0,
        }
    }

    /// `y` less its expected value.
    pub fn error(&self, z: &[f64], residual: &[f64]) -> Vec<f64> {
        match self.loss.is_scalable() {
            true => self.y.iter().zip(z).map(|(y, z)| y - z).collect(),
            false => residual.to_vec(),
        }
    }

    /// How freely each entry of `θ` may move before it leaves the conjugate's domain.
    pub fn room(&self, theta: &[f64]) -> Vec<f64> {
        self.curvature(&self.y, theta, 0.0)
    }

    /// `θ`, with the probabilities or rates `y - θ` brought into their range.
    pub fn confined(&self, theta: &[f64]) -> Vec<f64> {
        let each = |(&y, &theta): (&f64, &f64)| match self.loss {
            Loss::Logistic => theta.min(y).max(y - 1.0),
            Loss::Poisson => theta.min(y),
            _ => theta,
        };
        self.y.iter().zip(theta).map(each).collect()
    }

    /// The largest multiple of `θ`, up to one, at which the conjugate is finite.
    pub fn reach(&self, theta: &[f64]) -> f64 {
        let share = |(&y, &theta): (&f64, &f64)| {
            let limit = match self.loss {
                Loss::Logistic | Loss::Poisson if theta > 0.0 => y,
                Loss::Logistic => 1.0 - y,
                _ => self.knee,
            };
            match theta.abs() > limit {
                true => limit / theta.abs(),
                false => 1.0,
            }
        };
        self.y.iter().zip(theta).map(share).fold(1.0, f64::min)
    }

    /// Minus the conjugate at `-scale θ`, for a scale within [reach](Self::reach).
    #[inline(never)]
    pub fn dual_value(&self, theta: &[f64], scale: f64) -> f64 {
        let total = match self.loss {
            Loss::Logistic => self.sum(
                theta,
                #[inline(always)]
                move |y, theta| entropy(y - scale * theta, 1.0 - y + scale * theta),
            ),
            Loss::Poisson => self.sum(
                theta,
                #[inline(always)]
                move |y, theta| {
                    let (step, mean) = (scale * theta, (y - scale * theta).max(0.0));
                    let (log_y, log_ratio) = (ln(y), ln(mean / y));
                    match y > 0.0 {
                        true => step * (log_y - 1.0) - mean * log_ratio,
                        false => mean * (1.0 - ln(mean)),
                    }
                },
            ),
            _ => self.sum(theta, move |y, theta| {
                scale * theta * (y - 0.5 * scale * theta)
            }),
        };
        total - self.floor
    }

    #[inline(always)]
    fn map(&self, values: &[f64], out: &mut [f64], term: impl Fn(f64, f64) -> f64) {
        let y = &self.y[..];
        vectorized(
            #[inline(always)]
            move || {
                for ((out, &y), &value) in out.iter_mut().zip(y).zip(values) {
                    *out = term(y, value);
                }
            },
        );
    }

    #[inline(always)]
    fn sum(&self, values: &[f64], term: impl Fn(f64, f64) -> f64) -> f64 {
        let mut terms = vec![0.0; values.len()];
        self.map(values, &mut terms, term);
        terms.iter().sum()
    }
}

#[inline(always)]
fn exponential(z: f64) -> f64 {
    exp::<14>(z.clamp(-LARGEST_EXPONENT, LARGEST_EXPONENT))
}

/// `-p ln p - q ln q` for `p + q = 1`, exact where either is tiny.
#[inline(always)]
fn entropy(p: f64, q: f64) -> f64 {
    let rare = p.min(q).max(0.0);
    let common = 1.0 - rare;
    -rare * ln(rare) - common * ln(common) + (rare - (1.0 - common))
}

fn default_knee(y: &[f64]) -> f64 {
    let median = |mut values: Vec<f64>| {
        let mut at = |rank| *values.select_nth_unstable_by(rank, f64::total_cmp).1;
        at((y.len() - 1) / 2).midpoint(at(y.len() / 2))
    };
    let middle = median(y.to_vec());
    match median(y.iter().map(|y| (y - middle).abs()).collect()) {
        0.0 => y
            .iter()
            .fold(f64::MIN_POSITIVE, |most, y| y.abs().max(most)),
        deviation => KNEE_PER_MEDIAN_DEVIATION * deviation,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_loss_meets_its_derivatives_and_its_conjugate() {
        let (y, z) = ([0.0, 1.0, 0.3, 1.0, 0.0], [-2.0, 0.5, 1.5, -30.0, 3.0]);
        let huber = Loss::Huber { knee: Some(1.3) };
        for loss in [Loss::Squared, Loss::Logistic, Loss::Poisson, huber] {
            let misfit = Misfit::new(loss, y.to_vec(), 1.0);
            let slopes = |z: &[f64]| {
                let mut out = [0.0; 5];
                misfit.residual(z, &mut out);
                out
            };
            let residual = slopes(&z);
            for (i, curvature) in misfit.curvature(&z, &residual, 0.0).iter().enumerate() {
                let (mut above, mut below) = (z, z);
                (above[i], below[i]) = (z[i] + 1e-5, z[i] - 1e-5);
                let rise = misfit.value(&above) - misfit.value(&below);
                assert!((rise / 2e-5 + residual[i]).abs() < 1e-7);
                assert!(((slopes(&below)[i] - slopes(&above)[i]) / 2e-5 - curvature).abs() < 1e-7);
            }
            // Fenchel and Young's equality.
            let product: f64 = residual.iter().zip(z).map(|(r, z)| r * z).sum();
            assert_eq!(misfit.reach(&residual), 1.0);
            assert!((misfit.value(&z) + product - misfit.dual_value(&residual, 1.0)).abs() < 1e-12);
        }
    }
}
