//! Plug-and-play ADMM (Venkatakrishnan, Bouman and Wohlberg, 2013).
//!
//! With the data step `P`, each round is `z = D(x + u)`, `u ← x + u - z`, `x = P(z - u)`.

use super::{DataTerm, find_noise};
use crate::array::{Flags, Planes, Stack, Tile};
use crate::denoiser::Sources;
use crate::linalg::vector::{add_scaled, distance};
use crate::operator::Stopping;
use crate::runtime::Stage;
use crate::solver::{Run, Solver, Status, Step, drive};
use crate::{Error, Monitor, Result};

/// The weight of the prior against noisy data.
const STRENGTH: f64 = 0.7;
/// The estimate has settled once a round moves it by less than this share of the level. Each
/// round sees another view of the image, which never settles in full, so the share grows with time.
const SETTLED: f64 = 0.25;
/// The tolerance and the most steps of a data step.
const INNER: (f64, usize) = (0.02, 8);

pub struct Admm<'a> {
    sources: Sources<'a>,
    tiles: Vec<Tile>,
    pub data: DataTerm<'a>,
    /// `x`.
    pub estimate: Stack,
    /// `u`.
    removed: Stack,
    pub rounds: usize,
    /// The least value of `z`.
    pub floor: Option<f32>,
    /// The most steps of a data step.
    pub steps: usize,
    /// The most rounds.
    limit: usize,
    monitor: &'a dyn Monitor,
}

/// The rounds at some levels.
struct Descent<'s, 'a> {
    admm: &'s mut Admm<'a>,
    levels: &'s [f64],
    /// The rounds so far at the first level, if the estimate is to settle at each.
    attempts: Option<u32>,
}

impl<'a> Admm<'a> {
    /// With `wanted`, the denoiser runs only near the pixels that it marks.
    pub fn new(
        sources: Sources<'a>,
        data: DataTerm<'a>,
        start: Stack,
        wanted: Option<&Flags>,
        (limit, monitor): (usize, &'a dyn Monitor),
    ) -> Self {
        Self {
            tiles: sources.tiling().tiles(start.shape, wanted),
            removed: Stack::zeros(start.shape, start.count()),
            estimate: start,
            sources,
            data,
            rounds: 0,
            floor: None,
            steps: INNER.1,
            limit,
            monitor,
        }
    }

    pub fn into_estimate(self) -> Stack {
        self.estimate
    }

    /// How a data step stops.
    pub fn stopping(monitor: &dyn Monitor) -> Stopping<'_> {
        let (tol, max_iter) = INNER;
        Stopping {
            tol,
            max_iter,
            monitor,
        }
    }

    /// Takes a round at each level; or, if it `settles`, as many as the estimate needs there.
    pub fn descend(&mut self, levels: &[f64], settles: bool) -> Result<Status> {
        let (left, stage) = (
            self.limit - self.rounds,
            Stage::new(self.monitor, self.rounds..self.limit, self.limit),
        );
        let attempts = settles.then_some(0);
        match drive(
            &mut Descent {
                admm: self,
                levels,
                attempts,
            },
            left,
            &stage,
        ) {
            Err(Error::Cancelled) => Ok(Status::Cancelled),
            run => run.map(|Run { status, .. }| status),
        }
    }

    fn round(&mut self, level: f64) -> Result<()> {
        let within = &Stage::new(self.monitor, self.rounds..self.rounds, self.limit);
        add_scaled(&mut self.estimate.values, 1.0, &self.removed.values);
        let found = find_noise(
            (&self.sources, &self.tiles),
            &self.estimate,
            (level, self.rounds),
            &mut self.removed,
            within,
        );
        if let Some(floor) = self.floor {
            (self.removed.values.iter_mut().zip(&self.estimate.values))
                .for_each(|(removed, noisy)| *removed = removed.min(noisy - floor));
        }
        // A cancelled round still leaves an estimate.
        add_scaled(
            &mut self.estimate.values,
            if found.is_ok() { -2.0 } else { -1.0 },
            &self.removed.values,
        );
        self.rounds += 1;
        found.and_then(|()| {
            self.data.prox(
                &mut self.estimate,
                level / STRENGTH.sqrt(),
                Stopping {
                    max_iter: self.steps,
                    ..Self::stopping(within)
                },
            )
        })
    }
}

impl Solver for Descent<'_, '_> {
    fn step(&mut self) -> Result<Step> {
        let (level, before) = (
            self.levels[0],
            self.attempts.map(|_| self.admm.estimate.values.clone()),
        );
        self.admm.round(level)?;
        if let Some((attempts, before)) = self.attempts.as_mut().zip(before) {
            let allowed =
                SETTLED * (1.0 + f64::from(*attempts) / 4.0) * level * (before.len() as f64).sqrt();
            if distance(&before, &self.admm.estimate.values) > allowed {
                *attempts += 1;
                return Ok(Step::Continue(None));
            }
            *attempts = 0;
        }
        self.levels = &self.levels[1..];
        Ok(if self.levels.is_empty() {
            Step::Stop(Status::Converged)
        } else {
            Step::Continue(None)
        })
    }
}
