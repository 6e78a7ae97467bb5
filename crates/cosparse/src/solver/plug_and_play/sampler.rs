//! The posterior mean of a blurred signal, from two draws with opposite noise.
//!
//! The denoiser expects white noise. A data step leaves none where the blur hides the signal, so the
//! denoiser would take its own guesses there for certain. Topping each step up to white noise makes
//! the result a draw from the posterior instead (after Kawar, Elad, Ermon and Song, "Denoising
//! diffusion restoration models", 2022).

use super::{DataTerm, FIRST_LEVEL, falling, find_noise};
use crate::array::{Planes, Stack, Tile, size};
use crate::denoiser::Sources;
use crate::linalg::random::{Generator, gaussian, generator};
use crate::linalg::vector::{add_scaled, distance};
use crate::operator::{Circulant, Stopping};
use crate::runtime::Stage;
use crate::solver::{Solver, Status, Step, drive};
use crate::{Error, Monitor, Result, c32};

const ROUNDS: usize = 14;
/// The weight of the prior against the data.
const STRENGTH: f64 = 0.27;
/// A data step may pass on noise of at most this share of the level, or the denoiser would keep it.
const MOST_NOISE: f64 = 0.65;
/// The last level is the geometric mean of this share of the contrast and the noise's.
const LAST_LEVEL: f64 = 0.025;
/// The data is given further noise of this share of the level's excess over the last. An early fit
/// that is too close turns any error of the model, such as an inexact kernel, into ringing, which
/// the prior then keeps as texture. The second share is for a model that is known to be inexact.
const ANNEALING: (f64, f64) = (0.1, 0.4);
/// The steps of the first data step, which has far to go, and of the others.
const STEPS: (usize, usize) = (12, 4);
const TOL: f64 = 0.01;
/// The denoiser smooths slightly too much, which this multiple of the lacking noise makes up for.
const TOP_UP: f64 = 1.05;

/// Beside the dark, a sample gets at least this share of its light.
const LEAST_LIT: f32 = 0.1;

/// Where the signal is known to be black.
pub struct Darkness {
    /// Each such position, with the nearest one that is not.
    pub places: Vec<(usize, usize)>,
    /// Black, in each plane's units.
    pub black: Vec<f32>,
}

impl Darkness {
    pub fn darken(&self, estimate: &mut Stack) {
        for (values, &black) in estimate.planes_mut().zip(&self.black) {
            self.places.iter().for_each(|&(at, _)| values[at] = black);
        }
    }

    /// A blurred image, with the light restored that its edges lost to the dark.
    fn undimmed(&self, blurred: &Stack, data: &DataTerm) -> Result<Stack> {
        let mut lit = blurred.clone();
        if !self.places.is_empty() {
            lit.values.fill(1.0);
            lit.planes_mut()
                .for_each(|plane| self.places.iter().for_each(|&(at, _)| plane[at] = 0.0));
            lit.values = data.predict(&lit.values)?;
            for ((shares, values), black) in lit.planes_mut().zip(blurred.planes()).zip(&self.black)
            {
                (shares.iter_mut().zip(values)).for_each(|(share, value)| {
                    *share = black + (value - black) / share.max(LEAST_LIT)
                });
            }
        }
        Ok(lit)
    }

    /// Continues the signal into the dark, since the denoiser must not see the step.
    fn hide(&self, estimate: &mut Stack) {
        for values in estimate.planes_mut() {
            self.places
                .iter()
                .for_each(|&(at, nearest)| values[at] = values[nearest]);
        }
    }
}

pub struct Sampler<'a> {
    sources: Sources<'a>,
    tiles: Vec<Tile>,
    data: &'a DataTerm<'a>,
    blur: &'a Circulant,
    darkness: &'a Darkness,
    /// The least value in each plane.
    floors: &'a [f32],
    levels: Vec<f64>,
    round: usize,
    draws: [Stack; 2],
    generator: Generator,
    monitor: &'a dyn Monitor,
}

impl<'a> Sampler<'a> {
    /// The mean of the draws. `blur` is the data's operator.
    pub fn run(
        sources: Sources<'a>,
        (data, blur, darkness): (&'a DataTerm<'a>, &'a Circulant, &'a Darkness),
        start: Stack,
        floors: &'a [f32],
        monitor: &'a dyn Monitor,
    ) -> Result<Stack> {
        let start = darkness.undimmed(&start, data)?;
        let last = (LAST_LEVEL * data.std()).sqrt().max(data.std());
        let mut sampler = Self {
            tiles: sources.tiling().tiles(start.shape, None),
            sources,
            data,
            blur,
            darkness,
            floors,
            levels: falling(FIRST_LEVEL.max(2.0 * last), last, ROUNDS).collect(),
            round: 0,
            draws: [start.clone(), start],
            generator: generator(0),
            monitor,
        };
        match drive(&mut sampler, ROUNDS, monitor)?.status {
            Status::Cancelled => Err(Error::Cancelled),
            _ => Ok(sampler.mean()),
        }
    }

    /// The least squared misfit, plus damped squared move from `start`, of a first data step; and its damping.
    pub fn misfit(
        (data, darkness): (&DataTerm, &Darkness),
        start: &Stack,
        monitor: &dyn Monitor,
    ) -> Result<(f64, f64)> {
        // Outliers are judged by `start` as it is, so that no frame can disown the data's edges.
        let quadratic = data.approximate(&start.values, false, FIRST_LEVEL);
        let mut start = darkness.undimmed(start, data)?;
        darkness.darken(&mut start);
        let (damping, mut moved) = (
            STRENGTH * (data.std() / FIRST_LEVEL).powi(2),
            start.values.clone(),
        );
        data.step(
            &quadratic,
            &mut moved,
            damping,
            Stopping {
                tol: TOL,
                max_iter: 2 * STEPS.0,
                monitor,
            },
        )?;
        let terms = data
            .predict(&moved)?
            .into_iter()
            .zip(quadratic.data)
            .zip(quadratic.weights);
        let misfit: f64 = terms
            .map(|((mean, datum), weight)| f64::from(weight * (datum - mean).powi(2)))
            .sum();
        Ok((
            misfit + damping * distance(&moved, &start.values).powi(2),
            damping,
        ))
    }

    fn mean(&self) -> Stack {
        let mut mean = Stack::zeros(self.draws[0].shape, self.draws[0].count());
        (self.draws.iter()).for_each(|draw| add_scaled(&mut mean.values, 0.5, &draw.values));
        mean
    }

    /// What a data step's result lacks of white noise of unit variance, where the data has `variance`.
    fn lacking_noise(&mut self, damping: f32, variance: f32) -> Stack {
        let (shape, count) = (self.draws[0].shape, self.draws[0].count());
        let (mut lacking, mut coloured) = (Stack::zeros(shape, count), vec![0.0; size(shape)]);
        // It is drawn for the sources, so that the data's phase plays no part.
        for source in 0..count {
            let response = |gain: c32| {
                c32::from(
                    (1.0 - variance * passed(gain.norm_sqr(), damping))
                        .max(0.0)
                        .sqrt(),
                )
            };
            self.blur.filter(
                &gaussian(&mut self.generator, size(shape)),
                &mut coloured,
                response,
            );
            for (plane, values) in lacking.planes_mut().enumerate() {
                add_scaled(
                    values,
                    self.sources.mixing.weight(plane, source) as f32,
                    &coloured,
                );
            }
        }
        lacking
    }
}

/// The share of the noise's power that a data step passes on, where the blur passes this share.
fn passed(power: f32, damping: f32) -> f32 {
    power / (power + damping).powi(2)
}

impl Solver for Sampler<'_> {
    fn step(&mut self) -> Result<Step> {
        let (level, monitor) = (
            self.levels[self.round],
            &Stage::new(self.monitor, self.round..self.round, ROUNDS),
        );
        let is_inexact = self
            .data
            .noise
            .iter()
            .any(|noise| noise.has("inexact_kernel") || noise.has("jpeg"));
        let extra =
            if is_inexact { ANNEALING.1 } else { ANNEALING.0 } * (level - self.levels[ROUNDS - 1]);
        self.draws
            .iter_mut()
            .for_each(|draw| self.darkness.darken(draw));
        let quadratic =
            self.data
                .approximate(&self.data.predict(&self.mean().values)?, true, extra);
        let variance = quadratic.variance / (level * level);
        let mut damping = STRENGTH * variance;
        while variance * self.blur.mean(|power| passed(power, damping as f32)) > MOST_NOISE.powi(2)
        {
            damping *= 1.15;
        }
        let mut lacking = self.lacking_noise(damping as f32, variance as f32);
        let max_iter = if self.round == 0 { STEPS.0 } else { STEPS.1 };
        for (draw, sign) in self.draws.iter_mut().zip([1.0, -1.0]) {
            let stopping = Stopping {
                tol: TOL,
                max_iter,
                monitor,
            };
            self.data
                .step(&quadratic, &mut draw.values, damping, stopping)?;
            self.darkness.hide(draw);
            add_scaled(
                &mut draw.values,
                sign * (TOP_UP * level) as f32,
                &lacking.values,
            );
        }
        let removed = &mut lacking;
        for draw in &mut self.draws {
            find_noise(
                (&self.sources, &self.tiles),
                draw,
                (level, self.round),
                removed,
                monitor,
            )?;
            for ((values, removed), floor) in
                draw.planes_mut().zip(removed.planes()).zip(self.floors)
            {
                (values.iter_mut().zip(removed))
                    .for_each(|(value, noise)| *value = (*value - noise).max(*floor));
            }
        }
        self.round += 1;
        Ok(if self.round == ROUNDS {
            Step::Stop(Status::Converged)
        } else {
            Step::Continue(None)
        })
    }
}
