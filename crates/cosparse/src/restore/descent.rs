//! Runs the loop on any operator's measurements: the denoiser's level falls and, unless the noise
//! is known, withheld measurements decide how closely the rest are fitted.

use super::alternate::{Alternation, FIRST_LEVEL, falling};
use super::denoiser::{Cleaner, Denoiser, Pulse};
use super::fill::fill;
use super::measured::Measure;
use super::planes::{Mixing, Planes, Stack, size};
use super::withheld::Withheld;
use crate::linalg::random::{gaussian, generator};
use crate::linalg::vector::{add_scaled, distance, norm};
use crate::runtime::checkpoint;
use crate::solver::Run;
use crate::{Error, Monitor, Result, Status};

/// The weight of the prior against noisy data.
const STRENGTH: f64 = 0.7;
/// The estimate has settled once a round moves it by less than this share of the level. Each
/// round sees another view of the image, which never settles in full, so the share grows with time.
const SETTLED: f64 = 0.25;
/// The damping of the fit from which the loop starts.
const FIRST_DAMPING: f64 = 0.01;
/// The shares of the error on withheld measurements that may be noise. The first serves while the
/// level falls, since a loose fit would keep aliasing alive. Then the others are tried in turn.
const NOISE_SHARES: [f64; 4] = [0.25, 0.45, 0.7, 1.0];
/// The rounds in which a share is tried.
const TRIAL: usize = 3;
/// The rounds at the last level, once the noise is chosen, and how many of them do not count.
const LAST_ROUNDS: (usize, usize) = (6, 1);
/// The loop may take this many rounds for each level.
const PATIENCE: usize = 16;

/// A problem in the loop's units.
pub(super) struct Problem<'a> {
    pub a: &'a dyn Measure,
    pub y: Vec<f32>,
    /// The numbers in one measurement: two if it is complex.
    pub width: usize,
    /// The noise's deviation in each number of `y`, or an upper bound on it.
    pub noise: f64,
    /// The measurements that judge the noise level, unless that is given.
    pub withheld: Option<Vec<usize>>,
}

impl Problem<'_> {
    /// The estimate, how the run ended, and the noise level.
    pub fn solve(
        &self,
        mut start: Stack,
        denoiser: &dyn Denoiser,
        monitor: &dyn Monitor,
    ) -> Result<(Stack, Run, f64)> {
        let withheld = (self.withheld.as_deref())
            .map(|positions| Withheld::new(self.a, &self.y, self.width, positions));
        let a = withheld.as_ref().map_or(self.a, |withheld| withheld);
        let ((levels, last), mut status) = (denoiser.descent(), Status::Converged);
        let limit = PATIENCE * levels;
        match a.fit(&mut start, &self.y, FIRST_DAMPING, &|| {
            checkpoint(monitor, 0, limit)
        }) {
            Err(Error::Cancelled) => status = Status::Cancelled,
            other => other?,
        }
        fill_unseen(
            &mut start,
            &a.adjoint(&gaussian(&mut generator(0), self.y.len()))?,
        );
        let mixing = Mixing::of(&start);
        let mut descent = Descent {
            a,
            y: &self.y,
            alternation: Alternation::new(Cleaner { denoiser, mixing }, start, 1.0, None),
            mixing,
            noise: self.noise,
            limit,
            monitor,
        };
        if status == Status::Converged {
            status = match self.descend(&mut descent, withheld.as_ref(), levels, last) {
                Err(Error::Cancelled) if descent.alternation.rounds == limit => {
                    Status::IterationLimit
                }
                Err(Error::Cancelled) => Status::Cancelled,
                other => other.map(|()| status)?,
            };
        }
        let iterations = descent.alternation.rounds;
        let run = Run { status, iterations };
        Ok((descent.alternation.estimate, run, descent.noise))
    }

    fn descend<'a>(
        &'a self,
        descent: &mut Descent<'a>,
        withheld: Option<&Withheld>,
        levels: usize,
        last: f64,
    ) -> Result<()> {
        // The rounds at the last level make up for a fifth of the levels.
        for share in falling(FIRST_LEVEL, last, levels * 4 / 5) {
            if let Some(withheld) = withheld {
                let error = withheld.deviation(withheld.misses(descent.estimate())?);
                descent.noise = self
                    .noise
                    .min(NOISE_SHARES[0] * error.unwrap_or(self.noise));
            }
            descent.settle(share)?;
        }
        if let Some(withheld) = withheld {
            self.choose_noise(descent, withheld, last)?;
            descent.a = self.a;
        }
        // Each round sees another view of the image, so their mean is better than any one.
        let (rounds, skipped) = LAST_ROUNDS;
        let mut mean = vec![0.0; descent.estimate().len()];
        for round in 0..rounds {
            descent.settle(last)?;
            if round >= skipped {
                add_scaled(
                    &mut mean,
                    1.0 / (rounds - skipped) as f32,
                    descent.estimate(),
                );
            }
        }
        descent.alternation.estimate.values = mean;
        Ok(())
    }

    /// Raises the noise level for as long as the withheld measurements are predicted better.
    fn choose_noise(&self, descent: &mut Descent, withheld: &Withheld, last: f64) -> Result<()> {
        let mut best = withheld.misses(descent.estimate())?;
        for share in &NOISE_SHARES[1..] {
            let (Some(error), chosen) = (withheld.deviation(best.clone()), descent.noise) else {
                break;
            };
            if chosen >= self.noise {
                break;
            }
            descent.noise = self.noise.min(share * error);
            (0..TRIAL).try_for_each(|_| descent.settle(last))?;
            // A few large misses must not decide.
            let typical = 4.0 * self.width as f64 * error * error;
            let cost = |misses: &[f64]| -> f64 {
                misses.iter().map(|miss| (miss / typical).ln_1p()).sum()
            };
            let misses = withheld.misses(descent.estimate())?;
            if cost(&misses) >= cost(&best) {
                descent.noise = chosen;
                break;
            }
            best = misses;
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
            fill(plane, shape);
        }
    }
}

struct Descent<'a> {
    a: &'a dyn Measure,
    y: &'a [f32],
    alternation: Alternation<'a>,
    mixing: Mixing,
    noise: f64,
    /// The most rounds.
    limit: usize,
    monitor: &'a dyn Monitor,
}

impl Descent<'_> {
    fn estimate(&self) -> &[f32] {
        &self.alternation.estimate.values
    }

    fn contrast(&self) -> f64 {
        (&self.alternation.estimate as &dyn Planes).contrast(&self.mixing)
    }

    /// Stays at a level, given as a share of the contrast, until the estimate has settled there.
    /// Running out of rounds cancels the descent.
    fn settle(&mut self, share: f64) -> Result<()> {
        for attempt in 0.. {
            let (done, before) = (self.alternation.rounds, self.estimate().to_vec());
            if done == self.limit {
                return Err(Error::Cancelled);
            }
            let pulse: Pulse = &|| checkpoint(self.monitor, done, self.limit);
            let level = (share * self.contrast()).max(self.noise).max(1e-6);
            let damping = STRENGTH * (self.noise / level).powi(2);
            let fit = &mut |estimate: &mut Stack| self.a.fit(estimate, self.y, damping, pulse);
            self.alternation.round(level, fit, pulse)?;
            let settled = SETTLED * (1.0 + f64::from(attempt) / 4.0);
            if distance(&before, self.estimate()) <= settled * level * (before.len() as f64).sqrt()
            {
                break;
            }
        }
        Ok(())
    }
}
