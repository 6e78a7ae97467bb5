//! Runs the loop on any operator's measurements: the denoiser's level falls and, unless the noise
//! is known, withheld measurements decide how closely the rest are fitted.
//!
//! The estimate itself cannot tell how noisy the data is: with fewer measurements than unknowns,
//! a close fit hides their noise in the image's busy parts, and a loose one leaves aliasing.

use crate::array::{Meaning, Mixing, Planes, Stack, Units, quantile, size};
use crate::denoiser::{Denoiser, Sources};
use crate::holdout::Holdout;
use crate::linalg::random::{gaussian, generator};
use crate::linalg::vector::{add_scaled, norm};
use crate::noise::Likelihood;
use crate::runtime::Stage;
use crate::solver::plug_and_play::{Admm, DataTerm, FIRST_LEVEL, falling};
use crate::solver::{Run, harmonic};
use crate::{Error, Monitor, Operator, Result, Scalar, Status, c64};

/// The width of the prior, against unit noise, in the fit from which the loop starts.
const FIRST_WIDTH: f64 = 10.0;
/// The shares of the error on withheld measurements that may be noise. The first serves while the
/// level falls, since a loose fit would keep aliasing alive. Then the others are tried in turn.
const NOISE_SHARES: [f64; 4] = [0.25, 0.45, 0.7, 1.0];
/// A floor in the measurements is noise if the estimate leaves this share of it unpredicted.
const UNPREDICTED: f64 = 0.8;
/// The rounds in which a share is tried.
const TRIAL: usize = 3;
/// The rounds at the last level, once the noise is chosen, and how many of them do not count.
const LAST_ROUNDS: (usize, usize) = (6, 1);
/// The loop may take this many rounds for each level.
const PATIENCE: usize = 16;
/// One measurement in so many is withheld, but no fewer and no more than the two counts.
const RARITY: usize = 24;
const COUNTS: (usize, usize) = (100, 2000);

/// The measurements to withhold.
pub(super) fn withhold<T: Scalar>(a: &dyn Operator<T>, y: &[T]) -> Vec<usize> {
    let total = y.len();
    let count = (total / RARITY).clamp(COUNTS.0, COUNTS.1).min(total / 8);
    let keep = Holdout::new(a, |_| true).keep(0, count + count / 8);
    let mut positions: Vec<usize> = (0..total).filter(|&i| !keep[i]).collect();
    // The loop could not do without the largest, such as an image's mean.
    let size = |position: usize| y[position].cast::<c64>().norm();
    positions.sort_by(|&a, &b| size(a).total_cmp(&size(b)));
    positions.truncate(count);
    positions
}

/// A problem in the loop's units.
pub(super) struct Reconstruction<'a> {
    pub a: &'a dyn Operator<f32>,
    /// One plane of real numbers: two for each measurement, if they are complex.
    pub y: Stack,
    pub meaning: Meaning,
    /// The noise's deviation in each number of `y`, or an upper bound on it.
    pub noise: f64,
    /// Whether the bound is a floor that most of the measurements lie on.
    pub is_floor: bool,
    /// The measurements to withhold, unless the noise is known.
    pub withheld: Option<Vec<usize>>,
}

struct Descent<'a> {
    problem: &'a Reconstruction<'a>,
    admm: Admm<'a>,
    status: Status,
}

impl Reconstruction<'_> {
    fn width(&self) -> usize {
        1 + usize::from(self.meaning == Meaning::Complex)
    }

    /// The estimate, how the run ended, and the noise level.
    pub fn solve(
        &self,
        mut start: Stack,
        denoiser: &dyn Denoiser,
        monitor: &dyn Monitor,
    ) -> Result<(Stack, Run, f64)> {
        let (mut kept, units) = (self.y.clone(), Units::same());
        let mut probe = gaussian::<f32>(&mut generator(0), kept.values.len());
        for position in self.withheld.iter().flatten() {
            kept.values[position * self.width()..][..self.width()].fill(f32::NAN);
            probe[position * self.width()..][..self.width()].fill(0.0);
        }
        let ((levels, last), noise) = (denoiser.descent(), vec![Likelihood::white(1.0)]);
        let (limit, data) = (
            PATIENCE * levels,
            DataTerm {
                a: self.a,
                y: &kept,
                units: &units,
                noise,
                least: 0.0,
            },
        );
        let status = match data.prox(
            &mut start,
            FIRST_WIDTH,
            Admm::stopping(&Stage::new(monitor, 0..0, limit)),
        ) {
            Err(Error::Cancelled) => Status::Cancelled,
            other => other.map(|()| Status::Converged)?,
        };
        let mut echo = start.values.clone();
        self.a.adjoint(&probe, &mut echo)?;
        fill_unseen(&mut start, &echo);
        let mixing = Mixing::of(&start, self.meaning);
        let sources = Sources {
            denoiser,
            mixing: &mixing,
            spectrum: None,
        };
        let mut descent = Descent {
            problem: self,
            admm: Admm::new(sources, data, start, None, (limit, monitor)),
            status,
        };
        descent.set_noise(self.noise);
        descent.run(levels, last)?;
        let (run, noise) = (
            Run {
                status: descent.status,
                iterations: descent.admm.rounds,
            },
            descent.admm.data.std(),
        );
        Ok((descent.admm.into_estimate(), run, noise))
    }
}

impl Descent<'_> {
    fn run(&mut self, levels: usize, last: f64) -> Result<()> {
        // The rounds at the last level make up for a fifth of the levels.
        for share in falling(FIRST_LEVEL, last, levels * 4 / 5) {
            if let Some((error, _)) = self.validation()? {
                self.set_noise(NOISE_SHARES[0] * error);
            }
            self.settle(share)?;
        }
        self.choose_noise(last)?;
        self.admm.data.y = &self.problem.y;
        // Each round sees another view of the image, so their mean is better than any one.
        let (rounds, skipped) = LAST_ROUNDS;
        let mut mean = vec![0.0; self.admm.estimate.values.len()];
        for round in 0..rounds {
            self.settle(last)?;
            let share = if round < skipped {
                0.0
            } else {
                1.0 / (rounds - skipped) as f32
            };
            add_scaled(&mut mean, share, &self.admm.estimate.values);
        }
        self.admm.estimate.values = mean;
        Ok(())
    }

    /// Raises the noise level for as long as the withheld measurements are predicted better.
    fn choose_noise(&mut self, last: f64) -> Result<()> {
        let Some((mut error, mut best)) = self.validation()? else {
            return Ok(());
        };
        if self.problem.is_floor && error >= UNPREDICTED * self.problem.noise {
            self.set_noise(self.problem.noise);
            return (0..2 * TRIAL).try_for_each(|_| self.settle(last));
        }
        for share in &NOISE_SHARES[1..] {
            let chosen = self.admm.data.std();
            if chosen >= self.problem.noise {
                break;
            }
            self.set_noise(share * error);
            (0..TRIAL).try_for_each(|_| self.settle(last))?;
            // A few large misses must not decide.
            let typical = 4.0 * self.problem.width() as f64 * error * error;
            let cost = |misses: &[f64]| {
                misses
                    .iter()
                    .map(|miss| (miss / typical).ln_1p())
                    .sum::<f64>()
            };
            match self
                .validation()?
                .filter(|(_, misses)| cost(misses) < cost(&best))
            {
                Some(better) => (error, best) = better,
                None => {
                    self.set_noise(chosen);
                    break;
                }
            }
        }
        Ok(())
    }

    fn set_noise(&mut self, std: f64) {
        self.admm.data.noise = vec![Likelihood::white(std.min(self.problem.noise))];
    }

    /// The deviation, in each number, of Gaussian errors with the same median as those on the
    /// withheld measurements; and the square of each of those.
    fn validation(&self) -> Result<Option<(f64, Vec<f64>)>> {
        let (Reconstruction { y, withheld, .. }, width) = (self.problem, self.problem.width());
        let Some(withheld) = withheld
            .as_ref()
            .filter(|some| !some.is_empty() && self.status == Status::Converged)
        else {
            return Ok(None);
        };
        let means = self.admm.data.predict(&self.admm.estimate.values)?;
        let miss = |&position: &usize| {
            (position * width..)
                .take(width)
                .map(|at| f64::from(means[at] - y.values[at]).powi(2))
                .sum()
        };
        let misses: Vec<f64> = withheld.iter().map(miss).collect();
        let median_of_chi_squared = [0.455, 1.386][width - 1];
        Ok(Some((
            (quantile(&mut misses.clone(), 0.5) / median_of_chi_squared).sqrt(),
            misses,
        )))
    }

    /// Stays at a level, given as a share of the contrast, until the estimate has settled there.
    fn settle(&mut self, share: f64) -> Result<()> {
        if self.status == Status::Converged {
            let contrast = <dyn Planes>::contrast(&self.admm.estimate, self.problem.meaning);
            self.status = self.admm.descend(
                &[(share * contrast).max(self.admm.data.std()).max(1e-6)],
                true,
            )?;
        }
        Ok(())
    }
}

/// Fills in the pixels that no measurement touches, which are zero in the `echo` of random
/// measurements. Left at zero, they would pass for texture.
fn fill_unseen(start: &mut Stack, echo: &[f32]) {
    let shape = start.shape;
    for (plane, echo) in start.planes_mut().zip(echo.chunks_exact(size(shape))) {
        if norm(echo) > 0.0 {
            let unseen = plane.iter_mut().zip(echo).filter(|(_, echo)| **echo == 0.0);
            unseen.for_each(|(value, _)| *value = f32::NAN);
            harmonic::fill(plane, shape);
        }
    }
}
