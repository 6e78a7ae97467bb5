//! Runs the plug-and-play loop on one slice, at a noise level that withheld views choose.
//!
//! A view's neighbouring samples share their errors, so withheld samples would hide most of the
//! noise: whole views are withheld. One pass of falling levels tries them all, and a second, with
//! every view, ends at the best.

use std::f64::consts::PI;

use super::sinogram::{Sinogram, moments};
use super::{overshoot, ramp, truncation};
use crate::array::{Meaning, Mixing, Planes, Stack, Units};
use crate::denoiser::{Denoiser, Sources};
use crate::linalg::vector::{add_scaled, distance, norm};
use crate::noise::Likelihood;
use crate::operator::{Geometry, Radon};
use crate::runtime::Stage;
use crate::solver::Run;
use crate::solver::plug_and_play::{Admm, DataTerm, falling};
use crate::{Error, Monitor, Operator, Result, Status};

/// The first and the last level that are tried, as shares of the contrast, and their number.
const TRIED: (f64, f64, usize) = (0.35, 0.005, 24);
/// The level when there are too few views to withhold one: typical of those that are chosen.
const UNTRIED: f64 = 0.03;
/// One view in so many is withheld.
const RARITY: usize = 8;
/// A level is as good as the best if its squared error on those is more by at most this share of
/// the best one's excess over its error on the rest. The highest such level is chosen: later ones
/// have had more rounds, and a view hides most of the slice's noise, which both flatter them.
const AS_GOOD: f64 = 0.06;
/// The first pass ends once so many levels have followed the best, and the last is not as good.
const PATIENCE: usize = 3;
/// The second pass's first level. High levels are what fills the gaps between views.
const SECOND: f64 = 0.3;
/// Its levels if the views cover every direction, and if none: a missing wedge fills slowly.
const SECOND_LEVELS: [f64; 2] = [16.0, 64.0];
/// The further rounds at the last level. Each sees another view of the slice, so their mean is returned.
const AVERAGED: usize = 6;
/// The conjugate gradients of a round.
const STEPS: usize = 3;
/// The width of the prior, against unit noise, in the fit from which the loop starts.
const FIRST_WIDTH: f64 = 3.0;
/// A slice contradicts its views if it misses them by more than so many times their roughness,
/// plus this share of their size.
const EXPLAINED: (f64, f64) = (2.0, 0.04);

pub struct Problem<'a> {
    sinogram: &'a Sinogram,
    geometry: Geometry<'a>,
    size: usize,
    /// The side of the grid that holds the whole object.
    side: usize,
}

/// The loop, whose levels are shares of the contrast.
struct Descent<'a> {
    admm: Admm<'a>,
    contrast: f64,
}

impl<'a> Problem<'a> {
    pub fn new(sinogram: &'a Sinogram, geometry: Geometry<'a>, size: usize) -> Self {
        let width =
            (2.0 * truncation::extent(sinogram, geometry.spans())).min(geometry.widest_image());
        let margin = ((width - size as f64) / 2.0).max(0.0) as usize;
        Self {
            sinogram,
            geometry,
            size,
            side: size + 2 * margin,
        }
    }

    /// The slice, how the run ended, and the norm of the residual.
    pub fn solve(
        &self,
        denoiser: &dyn Denoiser,
        monitor: &dyn Monitor,
    ) -> Result<(Vec<f64>, Run, f64)> {
        let (grid, mut run) = match self.descend(denoiser, monitor) {
            Err(Error::Cancelled) => (vec![0.0; self.side.pow(2)], Run::idle(Status::Cancelled)),
            done => done?,
        };
        let (measured, unit) = (&self.sinogram.values, self.sinogram.unit);
        let (residual, roughness) = (self.residual(&grid)?, self.sinogram.roughness());
        let size = norm(measured) / (measured.len() as f64).sqrt();
        // A drift of the beam offsets a whole slice, and contradicts nothing.
        let misfit = moments(&residual.values).1;
        if run.status == Status::Converged && misfit > EXPLAINED.0 * roughness + EXPLAINED.1 * size
        {
            run.status = Status::Stalled;
        }
        let unexplained = residual.roughness() / roughness.max(f64::MIN_POSITIVE);
        let grid = overshoot::remove(&grid, self.side, unexplained)?;
        let margin = (self.side - self.size) / 2;
        let lines = grid.chunks(self.side).skip(margin).take(self.size);
        let pixels = lines.flat_map(|line| &line[margin..][..self.size]);
        let slice = pixels.map(|&pixel| unit * f64::from(pixel)).collect();
        Ok((slice, run, unit * norm(&self.residual(&grid)?.values)))
    }

    fn residual(&self, grid: &[f32]) -> Result<Sinogram> {
        let mut predicted = vec![0f32; self.sinogram.values.len()];
        Radon::new(&[self.side; 2], &self.geometry)?.apply(grid, &mut predicted)?;
        let misses = (self.sinogram.values.iter().zip(predicted)).map(|(y, x)| y - f64::from(x));
        Ok(Sinogram::new(misses.collect(), self.sinogram.detectors))
    }

    /// Whether each view is withheld. They are spread over the directions, and none is an arc's end.
    fn withheld(&self) -> Vec<bool> {
        let angles = self.geometry.angles;
        let (mut order, mut withheld) =
            (Vec::from_iter(0..angles.len()), vec![false; angles.len()]);
        order.sort_by(|&a, &b| angles[a].total_cmp(&angles[b]));
        order.pop();
        (order.into_iter().skip(RARITY / 2).step_by(RARITY)).for_each(|view| withheld[view] = true);
        withheld
    }

    /// A damped fit to the kept views, continued to the edge of the grid.
    fn start(&self, withheld: &[bool], monitor: &dyn Monitor) -> Result<Stack> {
        let (center, spans) = (self.geometry.axis(), self.geometry.spans());
        let margins = spans.map(|span| (self.side as f64 / 2.0 - span).max(0.0) as usize);
        let continued = truncation::continued(self.sinogram, spans, margins);
        let mut geometry = self.geometry;
        (geometry.detectors, geometry.center) =
            (continued.detectors, Some(center + margins[0] as f64));
        let (a, y) = ramp::weighted(&continued, &geometry, self.side)?;
        let mut start = Stack::zeros([1, self.side, self.side], 1);
        let stopping = Admm::stopping(monitor);
        data_term(&a, &without(&y, withheld), &Units::same()).prox(
            &mut start,
            FIRST_WIDTH,
            stopping,
        )?;
        Ok(start)
    }

    fn descend(&self, denoiser: &dyn Denoiser, monitor: &dyn Monitor) -> Result<(Vec<f32>, Run)> {
        let (withheld, share) = (self.withheld(), ramp::coverage(self.geometry.angles) / PI);
        let levels = (share * SECOND_LEVELS[0] + (1.0 - share) * SECOND_LEVELS[1]) as usize;
        let rounds = TRIED.2 + levels + AVERAGED;
        let start = self.start(&withheld, &Stage::new(monitor, 0..0, rounds))?;
        let mut mean = start.clone();
        mean.values
            .iter_mut()
            .for_each(|value| *value = value.max(0.0));
        let contrast = <dyn Planes>::contrast(&mean, Meaning::Plain);
        if contrast <= f64::from(f32::EPSILON) * norm(&mean.values) / self.side as f64 {
            return Ok((mean.values, Run::idle(Status::Converged)));
        }
        let (a, y) = ramp::weighted(self.sinogram, &self.geometry, self.side)?;
        let (kept, all) = (without(&y, &withheld), without(&y, &[false]));
        let (units, mixing) = (Units::same(), Mixing::identity(1));
        let sources = Sources {
            denoiser,
            mixing: &mixing,
            spectrum: None,
        };
        let mut admm = Admm::new(
            sources,
            data_term(&a, &kept, &units),
            start,
            None,
            (rounds, monitor),
        );
        (admm.floor, admm.steps) = (Some(0.0), STEPS);
        let mut descent = Descent { admm, contrast };
        let outcome = descent.choose_level(&y, &withheld).and_then(|level| {
            descent.admm.data.y = &all;
            descent.finish(level, levels, &mut mean.values)
        });
        let status = match outcome {
            Err(Error::Cancelled) => {
                mean.values.clone_from(&descent.admm.estimate.values);
                Status::Cancelled
            }
            other => other.map(|()| Status::Converged)?,
        };
        mean.values
            .iter_mut()
            .for_each(|value| *value = value.max(0.0));
        let iterations = descent.admm.rounds;
        Ok((mean.values, Run { status, iterations }))
    }
}

/// The views, with NaN for those that are withheld.
fn without(y: &[f32], withheld: &[bool]) -> Stack {
    let mut values = y.to_vec();
    let views = values.chunks_mut(y.len() / withheld.len()).zip(withheld);
    (views.filter(|(_, withheld)| **withheld)).for_each(|(view, _)| view.fill(f32::NAN));
    let shape = [1, 1, y.len()];
    Stack { shape, values }
}

fn data_term<'a>(a: &'a dyn Operator<f32>, y: &'a Stack, units: &'a Units) -> DataTerm<'a> {
    DataTerm {
        a,
        y,
        units,
        noise: vec![Likelihood::white(1.0)],
        least: 0.0,
    }
}

impl Descent<'_> {
    /// The operator keeps norms, so the data's noise is taken to be the denoiser's level.
    fn round(&mut self, share: f64) -> Result<()> {
        let level = share * self.contrast;
        self.admm.data.noise = vec![Likelihood::white(level)];
        match self.admm.descend(&[level], false)? {
            Status::Cancelled => Err(Error::Cancelled),
            _ => Ok(()),
        }
    }

    fn choose_level(&mut self, y: &[f32], withheld: &[bool]) -> Result<f64> {
        if !withheld.contains(&true) {
            return Ok(UNTRIED);
        }
        let (len, mut tried) = (y.len() / withheld.len(), Vec::new());
        let (mut least, mut allowed, mut since) = (f64::INFINITY, f64::INFINITY, 0);
        for level in falling(TRIED.0, TRIED.1, TRIED.2) {
            self.round(level)?;
            let predicted = self.admm.data.predict(&self.admm.estimate.values)?;
            let [fitted, error] = [false, true].map(|wanted| {
                let views = y.chunks(len).zip(predicted.chunks(len)).zip(withheld);
                let views = views.filter(|(_, withheld)| **withheld == wanted);
                moments(&Vec::from_iter(
                    views.map(|((y, x), _)| distance(y, x).powi(2)),
                ))
                .0
            });
            tried.push((level, error));
            since += 1;
            if error < least {
                (least, since) = (error, 0);
                allowed = error + AS_GOOD * (error - fitted).max(0.0);
            } else if since >= PATIENCE && error > allowed {
                break;
            }
        }
        let good = tried.iter().find(|(_, error)| *error <= allowed);
        Ok(good.map_or(UNTRIED, |(level, _)| *level))
    }

    fn finish(&mut self, level: f64, levels: usize, mean: &mut [f32]) -> Result<()> {
        falling(SECOND.max(level), level, levels).try_for_each(|level| self.round(level))?;
        mean.fill(0.0);
        for _ in 0..AVERAGED {
            self.round(level)?;
            add_scaled(mean, 1.0 / AVERAGED as f32, &self.admm.estimate.values);
        }
        Ok(())
    }
}
