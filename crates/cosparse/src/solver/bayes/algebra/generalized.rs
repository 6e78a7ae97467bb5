//! Labels and counts: a Gaussian site stands for each sample's likelihood, as for each entry's prior.
//!
//! A round solves the weighted problem by one of the other algebras, and then moves the samples'
//! sites too. The intercept is free, which the features' weighted means take care of.

use super::{Algebra, Factored, Iterative, Levels, PROBES, Plan, Precision, Sites, System};
use crate::linalg::Mat;
use crate::linalg::matrix::column;
use crate::linalg::vector::{add_scaled, dot};
use crate::noise::Loss;
use crate::operator::{View, image_energies};
use crate::runtime::parallel;
use crate::solver::Units;
use crate::solver::bayes::tilted::{self, Site, response};
use crate::solver::bayes::{Noise, column_mut};
use crate::{Monitor, Operator, Result};

/// The share of a full step that the samples' sites take.
const DAMPING: f64 = 0.7;
/// The steps of conjugate gradients in a solve that starts from the last round's answer.
const STEPS: usize = 16;
/// A sample decides at most this share of its own prediction, if that is known exactly or by simulation.
const MOST_LEVERAGE: (f64, f64) = (0.9999, 0.9);
/// The samples whose sites are found at once.
const CHUNK: usize = 256;

/// A mean and a variance.
pub type Moments = (f64, f64);

/// A generalised linear model's samples, and their sites.
pub struct Generalized<'a> {
    /// The features, stored by columns, and what they are multiplied by.
    features: (&'a dyn Operator<f64>, f64),
    loss: Loss,
    y: &'a [f64],
    weights: &'a [f64],
    sites: Vec<Site>,
    /// The solves of the last round, if they are iterative.
    duals: Option<Vec<Vec<f64>>>,
    /// How many times more the counts scatter than Poisson's law allows.
    pub dispersion: f64,
    /// How far the last round left the samples' sites from rest, in posterior standard deviations.
    pub unrest: f64,
    monitor: &'a dyn Monitor,
}

/// What the posterior says of one sample's `z`.
#[derive(Clone, Copy)]
struct Prediction {
    z: f64,
    leverage: f64,
    /// Its mean and variance without the sample's own site.
    withheld: (f64, f64),
}

/// The features less their `means`, and each row times its factor.
struct Centred<'a> {
    a: &'a dyn Operator<f64>,
    means: Vec<f64>,
    factors: Vec<f64>,
}

impl Operator<f64> for Centred<'_> {
    fn input_shape(&self) -> &[usize] {
        self.a.input_shape()
    }

    fn output_shape(&self) -> &[usize] {
        self.a.output_shape()
    }

    fn apply(&self, x: &[f64], out: &mut [f64]) -> Result<()> {
        self.a.apply(x, out)?;
        let mean = dot(&self.means, x);
        out.iter_mut()
            .zip(&self.factors)
            .for_each(|(z, factor)| *z = (*z - mean) * factor);
        Ok(())
    }

    fn adjoint(&self, y: &[f64], out: &mut [f64]) -> Result<()> {
        let weighted = Vec::from_iter(y.iter().zip(&self.factors).map(|(y, factor)| y * factor));
        self.a.adjoint(&weighted, out)?;
        add_scaled(out, -dot(y, &self.factors), &self.means);
        Ok(())
    }
}

impl Centred<'_> {
    /// Writes column `j`, and returns it.
    fn column<'c>(&self, j: usize, out: &'c mut [f64]) -> &'c [f64] {
        if let Some(stored) = self.a.matrix() {
            out.copy_from_slice(column(stored, j));
        } else if let Some((rows, values)) = self.a.sparse_columns().map(|stored| stored.column(j))
        {
            out.fill(0.0);
            rows.iter()
                .zip(values)
                .for_each(|(&i, &value)| out[i as usize] = value);
        }
        let mean = self.means[j];
        out.iter_mut()
            .zip(&self.factors)
            .for_each(|(x, factor)| *x = (*x - mean) * factor);
        out
    }

    fn written(&self) -> Mat<f64> {
        let mut entries = Mat::zeros(self.rows(), self.cols());
        (0..self.cols()).for_each(|j| _ = self.column(j, column_mut(entries.as_mut(), j)));
        entries
    }

    fn energies(&self) -> Vec<f64> {
        let (total, mut room) = (dot(&self.factors, &self.factors), vec![0.0; self.rows()]);
        let energy = |j: usize| match self.a.sparse_columns().map(|stored| stored.column(j)) {
            Some((rows, values)) => {
                let squares = rows
                    .iter()
                    .zip(values)
                    .map(|(&i, x)| (x * self.factors[i as usize]).powi(2));
                (squares.sum::<f64>() - total * self.means[j].powi(2)).max(0.0)
            }
            None => {
                let column = self.column(j, &mut room);
                dot(column, column)
            }
        };
        (0..self.cols()).map(energy).collect()
    }
}

impl<'a> Generalized<'a> {
    /// For `z = scale · features x + intercept`, and samples that count `weights` times.
    pub fn new(
        (features, scale): (&'a dyn Operator<f64>, f64),
        loss: Loss,
        (y, weights): (&'a [f64], &'a [f64]),
        monitor: &'a dyn Monitor,
    ) -> Result<Self> {
        let plan = Plan::new((features, 1), Units::ONE, false, monitor)?;
        let is_exact = plan.covariance < ((PROBES + 1) * STEPS) as f64 * plan.step;
        let mean = dot(y, weights) / weights.iter().sum::<f64>();
        let intercept = if loss == Loss::Poisson {
            mean.ln()
        } else {
            (mean / (1.0 - mean)).ln()
        };
        let site = |(&y, &weight)| tilted::site(loss, y, weight, (intercept, 1.0));
        Ok(Self {
            features: (features, scale),
            loss,
            y,
            weights,
            sites: y.iter().zip(weights).map(site).collect(),
            duals: (!is_exact).then(Vec::new),
            dispersion: 1.0,
            unrest: f64::INFINITY,
            monitor,
        })
    }

    /// Whether its rounds factor a matrix.
    pub fn is_exact(&self) -> bool {
        self.duals.is_none()
    }

    /// The variance of `z` at the features' weighted mean, and the value of that `z`.
    fn middle(&self) -> (f64, f64) {
        let variance = 1.0 / self.sites.iter().map(|site| site.precision).sum::<f64>();
        (
            variance,
            variance * self.sites.iter().map(|site| site.shift).sum::<f64>(),
        )
    }

    /// The problem that the sites pose, whose noise is white with a variance of one.
    fn whitened(&self) -> Result<(Centred<'a>, Vec<f64>)> {
        let ((a, scale), (variance, middle)) = (self.features, self.middle());
        let shares = Vec::from_iter(self.sites.iter().map(|site| site.precision * variance));
        let datum = |site: &Site| (site.shift - site.precision * middle) / site.precision.sqrt();
        let centred = Centred {
            a,
            means: a.adjoint_image(&shares)?.into_owned(),
            factors: self
                .sites
                .iter()
                .map(|site| scale * site.precision.sqrt())
                .collect(),
        };
        Ok((centred, self.sites.iter().map(datum).collect()))
    }

    /// Hands the exact algebra of the present sites to a job.
    pub fn factored<R>(&self, job: impl FnOnce(&mut dyn Factored<f64>) -> Result<R>) -> Result<R> {
        let (a, y) = self.whitened()?;
        if a.rows() <= a.cols() {
            return job(&mut System::unreduced(a.written(), y));
        }
        let (entries, levels) = (a.written(), Levels::dense(a.cols()));
        let view = View::from(&entries);
        job(&mut Precision::new(
            (&view, 1.0),
            None,
            &y,
            &levels,
            self.monitor,
        )?)
    }

    fn iterative<'s>(&'s self, a: &'s Centred, y: Vec<f64>) -> Result<Iterative<'s, f64>> {
        let bands = vec![0; a.cols()];
        let mut algebra = Iterative::new(a, y, None, &bands, Some(a.energies()), self.monitor)?;
        algebra.separate();
        Ok(algebra)
    }

    /// The entries' cavities, and the variance that they leave in each sample's `z`, times its precision.
    fn solve(&mut self, sites: &Sites<f64>, noise: &mut Noise) -> Result<(Vec<Moments>, Vec<f64>)> {
        let (a, y) = self.whitened()?;
        let (readings, errors) = match self.duals.take() {
            None if a.rows() <= a.cols() => {
                let mut system = System::unreduced(a.written(), y);
                let readings = system.cavities(sites, noise)?;
                return Ok((
                    readings,
                    system
                        .noise_shares
                        .iter()
                        .map(|share| (1.0 - share).max(0.0))
                        .collect(),
                ));
            }
            None => self.factored(|algebra| {
                Ok((
                    algebra.cavities(sites, noise)?,
                    algebra.errors(&sites.variances, 1.0)?,
                ))
            })?,
            Some(duals) => {
                let mut algebra = self.iterative(&a, y)?;
                algebra.simulated = Some(Vec::new());
                if !duals.is_empty() {
                    algebra.duals = duals;
                }
                let readings = algebra.cavities(sites, noise)?;
                let Iterative {
                    duals, simulated, ..
                } = algebra;
                self.duals = Some(duals);
                (readings, simulated.unwrap_or_default())
            }
        };
        let offsets = Vec::from_iter(errors.iter().map(|error| -dot(&a.means, error)));
        let draws = Mat::from_fn(a.cols(), errors.len(), |j, k| errors[k][j]);
        let energies = image_energies(
            a.a,
            draws.as_ref(),
            &offsets,
            (errors.len() as f64).powf(-0.5),
        )?;
        Ok((
            readings,
            energies
                .iter()
                .zip(&a.factors)
                .map(|(energy, factor)| energy * factor * factor)
                .collect(),
        ))
    }

    /// The features' weighted mean, the value of `z` there, and its variance. No `x` changes these.
    pub fn centre(&self) -> Result<(Vec<f64>, f64, f64)> {
        let (variance, middle) = self.middle();
        Ok((self.whitened()?.0.means, middle, variance))
    }

    /// Each sample's `z` as all the others predict it, a mean and a variance, if the posterior has this
    /// mean and the entries these sites.
    pub fn withheld(
        &mut self,
        x: &[f64],
        sites: &Sites<f64>,
        mut noise: Noise,
    ) -> Result<Vec<(f64, f64)>> {
        let leverages = self.solve(sites, &mut noise)?.1;
        Ok(self
            .predictions(x, &leverages)?
            .iter()
            .map(|own| own.withheld)
            .collect())
    }

    /// Given the posterior mean `x`, and the share of each `z` that its own site decides.
    fn predictions(&self, x: &[f64], leverages: &[f64]) -> Result<Vec<Prediction>> {
        let ((a, scale), (least, middle)) = (self.features, self.middle());
        let image = a.image(x)?;
        let mean: f64 = image
            .iter()
            .zip(&self.sites)
            .map(|(z, site)| z * site.precision * least)
            .sum();
        let intercept = middle - scale * mean;
        let most = if self.is_exact() && a.rows() <= a.cols() {
            MOST_LEVERAGE.0
        } else {
            MOST_LEVERAGE.1
        };
        let of_sample = |i: usize| {
            let (Site { precision, shift }, z) = (self.sites[i], scale * image[i] + intercept);
            let leverage = (leverages[i] + precision * least).min(most);
            let variance = leverage / (precision * (1.0 - leverage));
            let withheld = (z - variance * (shift - precision * z), variance);
            Prediction {
                z,
                leverage,
                withheld,
            }
        };
        Ok((0..image.len()).map(of_sample).collect())
    }

    /// Moves the samples' sites.
    fn update(&mut self, predictions: Vec<Prediction>) {
        let of_sample = |i: usize| {
            let weight = self.weights[i] / self.dispersion;
            tilted::site(self.loss, self.y[i], weight, predictions[i].withheld)
        };
        let (m, chunks) = (self.y.len(), self.y.len().div_ceil(CHUNK));
        let of_chunk =
            |k: usize| Vec::from_iter((k * CHUNK..m.min((k + 1) * CHUNK)).map(of_sample));
        let found = parallel::map(1000 * m, chunks, of_chunk).concat();
        let (mut unrest, mut freedom, mut scatter, mut left) = (0.0, 0.0, 0.0, 0.0);
        for (i, (new, Prediction { z, leverage, .. })) in
            found.into_iter().zip(predictions).enumerate()
        {
            let old = &mut self.sites[i];
            let (narrowing, pull) = (new.precision - old.precision, new.shift - old.shift);
            unrest += leverage * (pull - narrowing * z).powi(2) / old.precision;
            (old.precision, old.shift) = (
                old.precision + DAMPING * narrowing,
                old.shift + DAMPING * pull,
            );
            let [expected, variance, _] = response(self.loss, z);
            scatter += self.weights[i] * (self.y[i] - expected).powi(2) / variance.max(0.1);
            left += (self.weights[i] - leverage).max(0.0) * variance.min(0.1) / 0.1;
            freedom += leverage;
        }
        self.unrest = (unrest / freedom).sqrt();
        if self.loss == Loss::Poisson {
            // Pearson's estimate, leaning toward one where few samples are left to tell.
            self.dispersion = (self.dispersion * (scatter + 2.0) / (left + 2.0))
                .sqrt()
                .max(1.0);
        }
    }
}

impl Algebra<f64> for Generalized<'_> {
    fn cavities(&mut self, sites: &Sites<f64>, noise: &mut Noise) -> Result<Vec<(f64, f64)>> {
        let (readings, leverages) = self.solve(sites, noise)?;
        let mean = |(j, &(reading, c)): (usize, &(f64, f64))| {
            sites.means[j]
                + (reading - sites.means[j]) * sites.variances[j] / (sites.variances[j] + c)
        };
        let x = Vec::from_iter(readings.iter().enumerate().map(mean));
        self.update(self.predictions(&x, &leverages)?);
        Ok(readings)
    }

    fn errors(&self, variances: &[f64], noise: f64) -> Result<Vec<Vec<f64>>> {
        if self.is_exact() {
            return self.factored(|algebra| algebra.errors(variances, noise));
        }
        let (a, y) = self.whitened()?;
        self.iterative(&a, y)?.errors(variances, noise)
    }

    fn widest_site(&self) -> f64 {
        if self.is_exact() {
            1e3
        } else {
            super::iterative::WIDEST_SITE
        }
    }
}
