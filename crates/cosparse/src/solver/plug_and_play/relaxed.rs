//! Over-relaxed plug-and-play ADMM for complex images, in few rounds and with the noise read from
//! the residual (after Eckstein and Bertsekas, "On the Douglas-Rachford splitting method", 1992).
//!
//! With the data step `P`, each round is `z = D(v)`, `x = P(2 z - v)`, `v ← v + α (x - z)`. The data
//! step needs only `Aᴴ A`, and costs far less than the denoiser, so it is solved closely.

use super::{FIRST_LEVEL, find_noise};
use crate::array::{Cut, Flags, Mixing, Shape, Stack, quantile, size, taper};
use crate::denoiser::{Denoiser, Sources};
use crate::linalg::vector::{add_scaled, norm, scale};
use crate::operator::{Fourier, Stopping};
use crate::runtime::{Stage, try_map};
use crate::solver::{Run, Solver, Status, Step, drive};
use crate::{Error, Monitor, Operator, Result, c32};

/// The rounds in which the level falls, and how many of the last ones are averaged. Each round sees
/// another view of the image, so their mean is better than any one.
const ROUNDS: (usize, usize) = (14, 4);
/// The loop may take this many rounds to settle.
const LIMIT: usize = 60;
/// It has settled once the data step moves the estimate by less than this share of the level.
const SETTLED: f64 = 0.5;
/// `α`. Beyond 2 the loop diverges.
const RELAXATION: f32 = 1.7;
/// The last level is the geometric mean of the noise and this share of the brightness. Aliasing
/// is not white, and outlives a level as low as the noise.
const LAST_LEVEL: f64 = 0.125;
/// The damping of the fit from which the loop starts.
const FIRST_DAMPING: f64 = 0.03;
/// The tolerance and the most steps of a data step. A looser one leaves the aliasing that the coils
/// only just resolve.
const INNER: (f64, usize) = (0.01, 8);
/// The frequencies, along each axis, of the phase that is taken out before denoising.
const PHASE_BAND: usize = 24;
/// A volume is cut along each axis in turn if it is this thick.
const THICK: usize = 32;
/// The share of the pixels that lie below the brightness.
const BRIGHT: f64 = 0.998;

/// `y = A x + noise`, where `x` is one or more images and `A` has a norm of about 1.
pub struct Relaxed<'a> {
    pub a: &'a dyn Operator<c32>,
    pub y: &'a [c32],
    pub shape: Shape,
    /// The entries of `x` that the measurements depend on.
    pub support: &'a [bool],
    /// The least deviation that is assumed for each part of a measurement.
    pub least_noise: f64,
    pub denoiser: &'a dyn Denoiser,
}

struct State<'a> {
    problem: &'a Relaxed<'a>,
    /// `v`.
    noisy: Vec<c32>,
    /// Of each pixel, at low resolution. Without it most of the image is in one real plane.
    phases: Vec<c32>,
    mean: Vec<c32>,
    brightness: f64,
    level: f64,
    noise: f64,
    round: usize,
    monitor: &'a dyn Monitor,
}

impl Relaxed<'_> {
    /// The estimate, how the run ended, and the deviation of each part of the noise.
    pub fn solve(&self, monitor: &dyn Monitor) -> Result<(Vec<c32>, Run, f64)> {
        let side = self.a.adjoint_image(self.y)?.into_owned();
        let start = self.fit(side, FIRST_DAMPING, &Stage::new(monitor, 0..0, LIMIT))?;
        let brightness = ranked_size(&start[..size(self.shape)], BRIGHT);
        if brightness == 0.0 {
            return Ok((start, Run::idle(Status::Converged), self.least_noise));
        }
        let mut state = State {
            problem: self,
            phases: self.phases(&start)?,
            mean: start.clone(),
            noisy: start,
            brightness,
            level: (FIRST_LEVEL * brightness).max(self.least_noise),
            noise: self.least_noise,
            round: 0,
            monitor,
        };
        let run = drive(&mut state, LIMIT, monitor)?;
        match run.status {
            Status::Cancelled => Err(Error::Cancelled),
            _ => Ok((state.mean, run, state.noise)),
        }
    }

    /// `(Aᴴ A + damping)⁻¹ side`, roughly.
    fn fit(&self, side: Vec<c32>, damping: f64, monitor: &dyn Monitor) -> Result<Vec<c32>> {
        let (mut x, (tol, max_iter)) = (vec![c32::ZERO; side.len()], INNER);
        let stopping = Stopping {
            tol,
            max_iter,
            monitor,
        };
        (self.a.solve_normal(None, damping, &side, &mut x, stopping)).map(|_| x)
    }

    fn phases(&self, images: &[c32]) -> Result<Vec<c32>> {
        let band = self.shape.map(|side| side.min(PHASE_BAND));
        let (low, len) = (Fourier::low_band(self.shape, band)?, size(self.shape));
        let (mut phases, mut spectrum) = (images.to_vec(), vec![c32::ZERO; size(band)]);
        for image in phases.chunks_mut(len) {
            low.apply(image, &mut spectrum)?;
            taper(&mut spectrum, band);
            low.adjoint(&spectrum, image)?;
        }
        for phase in &mut phases {
            let size = phase.norm_sqr().sqrt();
            *phase = if size > 0.0 { *phase / size } else { c32::ONE };
        }
        Ok(phases)
    }
}

impl State<'_> {
    /// `v - z`, with `z` zero outside the support.
    fn removed(&self, monitor: &dyn Monitor) -> Result<Vec<c32>> {
        let Relaxed {
            shape,
            support,
            denoiser,
            ..
        } = *self.problem;
        let is_thick = shape.iter().all(|&side| side >= THICK);
        let thinnest = (0..3).min_by_key(|&axis| shape[axis]).unwrap_or(0);
        let cut = Cut::new(shape, if is_thick { self.round % 3 } else { thinnest });
        let (plane, mixing) = (cut.plane_of(shape), Mixing::identity(2));
        let sources = Sources {
            denoiser,
            mixing: &mixing,
            spectrum: None,
        };
        let mut removed = vec![c32::ZERO; self.noisy.len()];
        for first in (0..removed.len()).step_by(size(shape)) {
            let positions = |slice: usize| cut.positions(slice).map(move |at| first + at);
            let slices = try_map(usize::MAX, 0..cut.count(), monitor, |slice, monitor| {
                let (mut parts, mut noise) = (Stack::zeros(plane, 2), Stack::zeros(plane, 2));
                for (i, at) in positions(slice).enumerate() {
                    let value = self.noisy[at] * self.phases[at].conj();
                    (parts.values[i], parts.values[size(plane) + i]) = (value.re, value.im);
                }
                let wanted = Flags::from_iter(positions(slice).map(|at| support[at]));
                let tiles = sources.tiling().tiles(plane, Some(&wanted));
                let when = (self.level, self.round);
                find_noise((&sources, &tiles), &parts, when, &mut noise, monitor).map(|()| noise)
            })?;
            for (slice, noise) in slices.iter().enumerate() {
                let parts = noise.plane(0).iter().zip(noise.plane(1));
                for (at, (&re, &im)) in positions(slice).zip(parts).filter(|(at, _)| support[*at]) {
                    removed[at] = c32::new(re, im) * self.phases[at];
                }
            }
        }
        Ok(removed)
    }

    /// The level of the next round, on the way to the last that this noise calls for.
    fn next_level(&self) -> f64 {
        let last = (LAST_LEVEL * self.brightness * self.noise)
            .sqrt()
            .max(self.noise);
        let left = ROUNDS.0.saturating_sub(self.round + 1).max(1);
        self.level * (last / self.level).powf(1.0 / left as f64)
    }
}

impl Solver for State<'_> {
    fn step(&mut self) -> Result<Step> {
        let monitor = &Stage::new(self.monitor, self.round..self.round, LIMIT);
        let Relaxed { a, y, support, .. } = *self.problem;
        let mut removed = self.removed(monitor)?;
        add_scaled(&mut self.noisy, -c32::ONE, &removed);
        let mut residual = a.image(&self.noisy)?.into_owned();
        (residual.iter_mut().zip(y)).for_each(|(mean, y)| *mean = y - *mean);
        // The median of Rayleigh's distribution, which a few large misses do not move.
        let typical = ranked_size(&residual, 0.5) / (2.0 * 2f64.ln()).sqrt();
        self.noise = typical.max(self.problem.least_noise);
        let (next, damping) = (self.next_level(), (self.noise / self.level).powi(2));
        scale(&mut removed, next / self.level);
        let mut side = a.adjoint_image(&residual)?.into_owned();
        drop(residual);
        add_scaled(&mut side, c32::from(-damping as f32), &removed);
        let change = self.problem.fit(side, damping, monitor)?;

        (self.round, self.level) = (self.round + 1, next);
        let (rounds, averaged) = ROUNDS;
        let counted = (self.round + averaged)
            .saturating_sub(rounds)
            .clamp(1, averaged);
        let share = 1.0 / counted as f32;
        scale(&mut self.mean, f64::from(1.0 - share));
        add_scaled(&mut self.mean, share.into(), &self.noisy);
        add_scaled(&mut self.mean, share.into(), &change);
        add_scaled(&mut self.noisy, c32::ONE, &removed);
        add_scaled(&mut self.noisy, RELAXATION.into(), &change);
        let count = support.iter().filter(|&&is_seen| is_seen).count();
        let moved = norm(&change) / (2.0 * count as f64).sqrt() / self.level;
        Ok(match self.round >= rounds && moved <= SETTLED {
            true => Step::Stop(Status::Converged),
            false => Step::Continue(Some(moved)),
        })
    }
}

/// The size that this share of the values lie below, of those that are not zero.
fn ranked_size(values: &[c32], share: f64) -> f64 {
    // An odd step does not fall in with rows of an even length.
    let some = values.iter().step_by(values.len().div_ceil(1 << 14) | 1);
    let squares = some.map(|value| f64::from(value.norm_sqr()));
    quantile(
        &mut Vec::from_iter(squares.filter(|&square| square > 0.0)),
        share,
    )
    .sqrt()
}
