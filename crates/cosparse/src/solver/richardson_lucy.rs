//! Deconvolves sources that are few and not negative, such as stars, on a smooth ground.
//!
//! The steps are Richardson's (1972) and Lucy's (1974), with an l1 penalty, and extrapolated as by
//! Biggs and Andrews (1997). Withheld samples say how far to go, and so whether the scene is such.

use super::plug_and_play::DataTerm;
use super::{Solver, Status, Step, drive};
use crate::array::{Stack, quantile, size};
use crate::linalg::vector::real_dot;
use crate::operator::Circulant;
use crate::operator::kernel::grid::for_each_share;
use crate::{Error, Monitor, Operator, Result};

const MOST_STEPS: usize = 300;
/// One sample in so many is withheld.
const RARITY: u64 = 32;
/// The fit is as good as it gets once so many steps lower the error on those by less than this share.
const PATIENCE: (usize, f64) = (8, 0.01);
/// The scene is sources if the best fit has this many times the energy of its own blurred image.
/// An object that the blur resolves has barely more, and a star several times more.
const UNRESOLVED: f64 = 3.0;
/// A source survives if it is this many standard errors above the ground.
const SIGNIFICANCE: f32 = 2.0;
/// The ground is renewed once in so many steps, and the weights once in the second number.
const RENEWAL: (usize, usize) = (4, 16);
/// The darkest samples are this share of all, and zero is so many deviations below them.
const PEDESTAL: (f64, f64) = (0.02, 2.5);
/// A sample of the grid takes part if this share of its light is seen.
const LEAST_SEEN: f32 = 0.02;
/// No source falls below this, from which it can still grow.
const FAINTEST: f32 = 1e-10;
/// Extrapolation multiplies no source by more than this.
const MOST_GROWTH: f32 = 4.0;

struct RichardsonLucy<'a> {
    data: &'a DataTerm<'a>,
    smoothing: &'a Circulant,
    /// The level, in each plane, from which light is counted.
    zeros: Vec<f32>,
    /// The data above that, or NaN; and how far each sample counts.
    light: Vec<f32>,
    weights: Vec<f32>,
    /// What divides a step: the share of each source's light that is seen, plus the penalty.
    divisors: Vec<f32>,
    sources: Vec<f32>,
    ground: Vec<f32>,
    /// The sources before the last step, and the changes that the last two made.
    previous: Vec<f32>,
    changes: [Vec<f32>; 2],
    /// The least error on the withheld samples, after each step.
    losses: Vec<f64>,
    /// Whether the fit with that error is of unresolved sources.
    is_sparse: bool,
    steps: usize,
    /// The last step, once it is known. From then on nothing is withheld.
    end: Option<usize>,
}

/// The scene, if it is such sources.
///
/// `blur` is the data's operator, `smoothing` a far wider one, and `floors` the least value in each plane.
pub fn fit(
    data: &DataTerm,
    (blur, smoothing): (&Circulant, &Circulant),
    floors: &[f32],
    monitor: &dyn Monitor,
) -> Result<Option<Stack>> {
    let (len, (mut light, _)) = (
        size(data.y.shape()),
        data.residuals(&vec![0.0; blur.rows()], 0.0),
    );
    let (weights, mut divisors) = (
        Vec::from_iter(light.iter().map(|y| f32::from(!y.is_nan()))),
        light.clone(),
    );
    blur.adjoint(&weights, &mut divisors)?;
    let (mut zeros, mut sources, mut ground) = (Vec::new(), Vec::new(), Vec::new());
    for (plane, (light, divisors)) in light
        .chunks_mut(len)
        .zip(divisors.chunks_mut(len))
        .enumerate()
    {
        let known = &mut Vec::from_iter(
            light
                .iter()
                .step_by(5)
                .filter(|y| !y.is_nan())
                .map(|&y| f64::from(y)),
        );
        let dark = quantile(known, PEDESTAL.0);
        let std = data.std_at(plane, dark as f32);
        let zero = ((dark - PEDESTAL.1 * std) as f32).max(floors[plane]);
        light
            .iter_mut()
            .for_each(|y| *y = if *y < zero { 0.0 } else { *y - zero });
        let level = ((dark + std) as f32 - zero).max(FAINTEST);
        let penalty =
            SIGNIFICANCE * blur.mean(|power| power).sqrt() as f32 * (std as f32 / level).min(1.0);
        let start = (quantile(known, 0.9) - dark).max(std) as f32;
        sources.extend(
            divisors
                .iter()
                .map(|&seen| if seen > LEAST_SEEN { start } else { 0.0 }),
        );
        divisors
            .iter_mut()
            .for_each(|seen| *seen = seen.max(LEAST_SEEN) + penalty);
        ground.resize(ground.len() + len, level);
        zeros.push(zero);
    }
    let mut solver = RichardsonLucy {
        data,
        smoothing,
        zeros,
        light,
        weights,
        divisors,
        previous: sources.clone(),
        changes: [(); 2].map(|()| vec![0.0; sources.len()]),
        sources,
        ground,
        losses: Vec::new(),
        is_sparse: false,
        steps: 0,
        end: None,
    };
    if drive(&mut solver, MOST_STEPS, monitor)?.status == Status::Cancelled {
        return Err(Error::Cancelled);
    }
    let (shape, values) = (data.y.shape(), solver.on_the_ground(&solver.sources));
    Ok(solver.is_sparse.then_some(Stack { shape, values }))
}

fn is_withheld(at: usize) -> bool {
    ((at as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 40).is_multiple_of(RARITY)
}

impl RichardsonLucy<'_> {
    /// Some light plus the ground, in the work's units.
    fn on_the_ground(&self, light: &[f32]) -> Vec<f32> {
        let len = light.len() / self.zeros.len();
        let planes = light
            .chunks(len)
            .zip(self.ground.chunks(len))
            .zip(&self.zeros);
        planes
            .flat_map(|((light, ground), zero)| {
                light
                    .iter()
                    .zip(ground)
                    .map(move |(light, ground)| light + ground + zero)
            })
            .collect()
    }

    /// The sources, carried on along their last change for as far as the last two agree.
    fn extrapolated(&self) -> Vec<f32> {
        let [last, before] = &self.changes;
        let share = (real_dot(last, before) / real_dot(before, before).max(f64::MIN_POSITIVE))
            .clamp(0.0, 1.0) as f32;
        // In proportion, so that they stay positive.
        let carried = |(&now, before): (&f32, &f32)| {
            now * (1.0 + share * (now / before.max(FAINTEST) - 1.0)).min(MOST_GROWTH)
        };
        self.sources
            .iter()
            .zip(&self.previous)
            .map(carried)
            .collect()
    }

    /// Judges some sources by Poisson's deviance on the withheld samples, and says whether to go on.
    fn validate(&mut self, sources: &[f32], blurred: &[f32]) -> bool {
        let deviance = |at: usize| {
            let (y, mean) = (
                f64::from(self.light[at]),
                f64::from(blurred[at].max(0.0) + self.ground[at]),
            );
            f64::from(self.weights[at])
                * (mean - y + if y > 0.0 { y * (y / mean).ln() } else { 0.0 })
        };
        let loss: f64 = (0..blurred.len())
            .filter(|&at| is_withheld(at) && self.weights[at] > 0.0)
            .map(deviance)
            .sum();
        let best = self.losses.last().map_or(loss, |&best| loss.min(best));
        if loss == best {
            let energy = |values: &[f32]| {
                values
                    .iter()
                    .zip(&self.weights)
                    .map(|(value, weight)| f64::from(weight * value * value))
                    .sum::<f64>()
            };
            self.is_sparse = energy(sources) > UNRESOLVED * energy(blurred);
        }
        self.losses.push(best);
        self.steps < PATIENCE.0 || best < (1.0 - PATIENCE.1) * self.losses[self.steps - PATIENCE.0]
    }
}

impl Solver for RichardsonLucy<'_> {
    fn step(&mut self) -> Result<Step> {
        let point = self.extrapolated();
        let mut ratios = self.data.predict(&point)?;
        if self.steps.is_multiple_of(RENEWAL.1) {
            self.weights = self
                .data
                .approximate(&self.on_the_ground(&ratios), false, 0.0)
                .weights;
        }
        if self.end.is_none() && !self.validate(&point, &ratios) {
            // Sources go on drawing together long after their blurred image has stopped changing.
            self.end = Some(if self.is_sparse {
                5 * self.steps / 2
            } else {
                self.steps
            });
        }
        if self.end == Some(self.steps) {
            return Ok(Step::Stop(Status::Converged));
        }
        self.steps += 1;

        // A sample that does not count is taken to be as predicted.
        for_each_share(&mut ratios, 8, &|start, ratios| {
            for (at, ratio) in (start..).zip(ratios) {
                let weight = if self.end.is_none() && is_withheld(at) {
                    0.0
                } else {
                    self.weights[at]
                };
                *ratio = if weight > 0.0 {
                    weight * (self.light[at] / (ratio.max(0.0) + self.ground[at]) - 1.0)
                } else {
                    0.0
                };
            }
        });
        let mut factors = vec![0.0; ratios.len()];
        if self.steps.is_multiple_of(RENEWAL.0) {
            self.smoothing.apply(&ratios, &mut factors)?;
            (self.ground.iter_mut().zip(&factors)).for_each(|(ground, factor)| {
                *ground = (*ground * (1.0 + factor).clamp(0.5, 2.0)).max(FAINTEST)
            });
        }
        (ratios.iter_mut().zip(&self.light))
            .for_each(|(ratio, y)| *ratio += f32::from(!y.is_nan()));
        self.data.a.adjoint(&ratios, &mut factors)?;
        std::mem::swap(&mut self.previous, &mut self.sources);
        self.changes.swap(0, 1);
        let terms = point.iter().zip(factors.iter().zip(&self.divisors));
        for ((source, change), (&point, (factor, divisor))) in
            self.sources.iter_mut().zip(&mut self.changes[0]).zip(terms)
        {
            *source = if point > 0.0 {
                (point * factor / divisor).max(FAINTEST)
            } else {
                0.0
            };
            *change = *source - point;
        }
        Ok(Step::Continue(None))
    }
}
