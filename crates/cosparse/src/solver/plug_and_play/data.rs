//! The data step: the proximal map of a noise model's misfit, through an operator.

use crate::array::{Neighbourhood, Planes, Stack, Units, size};
use crate::linalg::vector::add_scaled;
use crate::noise::{Likelihood, Observation};
use crate::operator::Stopping;
use crate::operator::kernel::grid::{SHARE, for_each_share};
use crate::runtime::parallel;
use crate::{Operator, Result};

/// The median of χ² with one degree of freedom.
const MEDIAN_SQUARE: f64 = 0.455;
/// A sample that misses by under this many deviations is no outlier, whatever its neighbours do.
const PLAUSIBLE: f64 = 2.0;
/// No sample counts for more than this multiple of a typical one, so that a few steps can solve.
const MOST_WEIGHT: f32 = 16.0;

/// `y = A x + noise`, where `x` and `A x` are in the work's units, and `y` and the noise in their own.
pub struct DataTerm<'a> {
    pub a: &'a dyn Operator<f32>,
    /// NaN where nothing was measured.
    pub y: &'a dyn Planes,
    pub units: &'a Units,
    /// The noise of each plane of `y`, or of all.
    pub noise: Vec<Likelihood>,
    /// The least noise that is assumed, in the work's units.
    pub least: f64,
}

/// The misfit near an estimate, as `Σ weight (datum - A x)² / (2 variance)`.
pub struct Quadratic {
    pub data: Vec<f32>,
    pub weights: Vec<f32>,
    pub variance: f64,
}

impl DataTerm<'_> {
    fn noise(&self, plane: usize) -> &Likelihood {
        &self.noise[plane % self.noise.len()]
    }

    /// The largest of the planes' typical deviations, in the work's units.
    pub fn std(&self) -> f64 {
        let own = |plane| self.noise(plane).typical_std() / self.units.scales[plane];
        (0..self.y.count()).map(own).fold(self.least, f64::max)
    }

    /// The deviation at a mean in one plane, both in the work's units.
    pub fn std_at(&self, plane: usize, mean: f32) -> f64 {
        (self.noise(plane).std(self.units.outward(plane, mean)) / self.units.scales[plane])
            .max(self.least)
    }

    /// `A x`.
    pub fn predict(&self, estimate: &[f32]) -> Result<Vec<f32>> {
        let mut means = vec![0.0; self.a.rows()];
        self.a.apply(estimate, &mut means).map(|()| means)
    }

    /// The residual of each prediction, and the noise's deviation there with `extra` added to it.
    pub fn residuals(&self, means: &[f32], extra: f64) -> (Vec<f32>, Vec<f32>) {
        let (len, mut residuals, mut stds) = (size(self.y.shape()), means.to_vec(), means.to_vec());
        for (plane, (residuals, stds)) in residuals
            .chunks_mut(len)
            .zip(stds.chunks_mut(len))
            .enumerate()
        {
            let std_at =
                |mean: f32| (self.std_at(plane, mean).powi(2) + extra * extra).sqrt() as f32;
            let constant = self
                .noise(plane)
                .terms()
                .all(|term| term.stabiliser(0.0, 1.0).is_none())
                .then(|| std_at(0.0));
            let shares = residuals
                .chunks_mut(SHARE)
                .zip(stds.chunks_mut(SHARE))
                .enumerate();
            parallel::for_each(8 * len, shares, |(index, (residuals, stds))| {
                let mut measured = vec![0.0; residuals.len()];
                self.y.read(plane, index * SHARE, &mut measured);
                for ((residual, std), measured) in residuals.iter_mut().zip(stds).zip(measured) {
                    *std = constant.unwrap_or_else(|| std_at(*residual));
                    *residual = self.units.inward(plane, measured) - *residual;
                }
            });
        }
        (residuals, stds)
    }

    /// The Gaussian approximation at these predictions, with further noise of the deviation `extra`.
    ///
    /// Unless they are `by_variance`, the weights say only which samples count.
    pub fn approximate(&self, means: &[f32], by_variance: bool, extra: f64) -> Quadratic {
        let (residuals, stds) = self.residuals(means, extra);
        let (shape, len) = (self.y.shape(), size(self.y.shape()));
        let known = || {
            (0..means.len())
                .step_by(means.len().div_ceil(1 << 13) | 1)
                .filter(|&at| !residuals[at].is_nan())
        };
        let precisions = known().map(|at| f64::from(stds[at]).powi(-2));
        let variance = (known().count() as f64 / precisions.sum::<f64>()).max(0.0);
        let (neighbourhood, mut terms) =
            (Neighbourhood::nearest(shape), vec![[0.0; 2]; means.len()]);
        for (plane, terms) in terms.chunks_mut(len).enumerate() {
            let (noise, scale) = (self.noise(plane), self.units.scales[plane]);
            let [means, residuals, stds] =
                [means, &residuals, &stds].map(|all| &all[plane * len..]);
            for_each_share(terms, 30, &|start, terms| {
                let (mut measured, room) = (vec![0.0; terms.len()], &mut Vec::new());
                self.y.read(plane, start, &mut measured);
                for ((at, term), measured) in (start..)
                    .zip(terms)
                    .zip(measured)
                    .filter(|(_, y)| !y.is_nan())
                {
                    let std = f64::from(stds[at]);
                    let misfit = match f64::from(residuals[at].abs()) > PLAUSIBLE * std
                        && !noise.is_gaussian()
                    {
                        true => {
                            f64::from(neighbourhood.median(
                                at,
                                |other| residuals[other].abs(),
                                room,
                            )) / MEDIAN_SQUARE.sqrt()
                        }
                        false => std,
                    };
                    let gaussian = noise.approximate(&Observation {
                        measured,
                        mean: self.units.outward(plane, means[at]),
                        std: scale * std,
                        misfit: scale * misfit.max(std),
                    });
                    let precision = if by_variance && std > 0.0 {
                        variance / (std * std)
                    } else {
                        1.0
                    };
                    *term = [
                        self.units.inward(plane, gaussian.datum),
                        ((gaussian.weight * precision) as f32).min(MOST_WEIGHT),
                    ];
                }
            });
        }
        let (data, weights) = terms
            .into_iter()
            .map(|[datum, weight]| (datum, weight))
            .unzip();
        Quadratic {
            data,
            weights,
            variance,
        }
    }

    /// Moves `estimate` toward the least `Σ weight (datum - A x)² + damping |x - estimate|²`.
    /// The next round goes on from there, so a few steps do.
    pub fn step(
        &self,
        Quadratic { data, weights, .. }: &Quadratic,
        estimate: &mut [f32],
        damping: f64,
        stopping: Stopping,
    ) -> Result<()> {
        let mut residual = self.predict(estimate)?;
        (residual.iter_mut().zip(data).zip(weights))
            .for_each(|((mean, datum), weight)| *mean = weight * (datum - *mean));
        let [mut side, mut change] = [(); 2].map(|()| vec![0.0; estimate.len()]);
        self.a.adjoint(&residual, &mut side)?;
        self.a
            .solve_normal(Some(weights), damping, &side, &mut change, stopping)?;
        add_scaled(estimate, 1.0, &change);
        Ok(())
    }

    /// Moves `estimate` toward the least misfit plus `|x - estimate|² / (2 width²)`.
    pub fn prox(&self, estimate: &mut Stack, width: f64, stopping: Stopping) -> Result<()> {
        if !self.a.is_identity() {
            let is_gaussian = self.noise.iter().all(Likelihood::is_gaussian);
            let means = if is_gaussian {
                vec![0.0; self.a.rows()]
            } else {
                self.predict(&estimate.values)?
            };
            let quadratic = self.approximate(&means, true, 0.0);
            return self.step(
                &quadratic,
                &mut estimate.values,
                quadratic.variance / (width * width),
                stopping,
            );
        }
        // Sample by sample, it is exact and needs no memory.
        for (plane, values) in estimate.planes_mut().enumerate() {
            let (noise, units) = (self.noise(plane), self.units);
            let is_exact = noise.typical_std() == 0.0;
            for_each_share(values, 8, &|start, values| {
                let mut measured = vec![0.0; values.len()];
                self.y.read(plane, start, &mut measured);
                for (value, measured) in
                    values.iter_mut().zip(measured).filter(|(_, y)| !y.is_nan())
                {
                    let moved = || {
                        noise.prox(
                            measured,
                            units.outward(plane, *value),
                            width * units.scales[plane],
                        )
                    };
                    *value = units.inward(plane, if is_exact { measured } else { moved() });
                }
            });
        }
        Ok(())
    }
}
