//! Orthogonal matching pursuit in its order-recursive form: each step adds the column that lowers
//! the residual most, whatever the columns' norms.
//!
//! A matrix-free operator's column norms are too dear to compute. They start as low estimates from
//! random probes, and a column's is made exact before it can be chosen.

use super::columns::Columns;
use super::lookahead::Lookahead;
use super::{Solver, Step};
use crate::linalg::vector::{add_scaled, dot, norm, scale};
use crate::linalg::{Qr, random};
use crate::{Result, Scalar, Status};

/// With this many probes, half the estimate is too high for about one column in 3,000.
const PROBES: usize = 64;

pub(crate) struct MatchingPursuit<'a, W: Scalar> {
    a: &'a dyn Columns<W>,
    precision: f64,
    sparsity: usize,
    epsilon: Option<f64>,
    y_norm: f64,
    /// In units of `y_norm`, as are the correlations.
    residual: Vec<W>,
    correlations: Vec<W>,
    /// Each column's norm, and whether that is exact.
    norms: Vec<(f64, bool)>,
    probes_done: usize,
    /// The share of each column's squared norm that lies within the span of the support.
    covered: Vec<f64>,
    pub support: Vec<usize>,
    factor: Qr<W>,
    coordinates: Vec<W>,
    lookahead: Option<Lookahead<W>>,
}

impl<'a, W: Scalar<Part = f64>> MatchingPursuit<'a, W> {
    pub fn new(
        a: &'a dyn Columns<W>,
        y: &[W],
        sparsity: usize,
        epsilon: Option<f64>,
        precision: f64,
    ) -> Result<Self> {
        let (y_norm, mut residual) = (norm(y), y.to_vec());
        if y_norm > 0.0 {
            scale(&mut residual, 1.0 / y_norm);
        }
        let mut correlations = vec![W::zero(); a.cols()];
        a.adjoint(&residual, &mut correlations)?;
        let (norms, probes_done) = match a.norms() {
            Some(norms) => (norms.iter().map(|&norm| (norm, true)).collect(), PROBES),
            None => (vec![(0.0, false); a.cols()], 0),
        };
        Ok(Self {
            a,
            precision,
            sparsity,
            epsilon,
            y_norm,
            residual,
            correlations,
            norms,
            probes_done,
            covered: vec![0.0; a.cols()],
            support: Vec::new(),
            factor: Qr::new(a.rows()),
            coordinates: Vec::new(),
            lookahead: (a.is_slow_to_read() && sparsity > 4).then(Lookahead::default),
        })
    }

    /// Each column is measured at most once, and tried at most once.
    pub fn most_steps(&self) -> usize {
        PROBES + 2 * self.a.cols() + 1
    }

    /// The least-squares fit on the support.
    pub fn solution(&self) -> Vec<W> {
        let (mut x, mut values) = (vec![W::zero(); self.a.cols()], self.coordinates.clone());
        self.factor.solve(&mut values);
        for (&j, value) in self.support.iter().zip(values) {
            x[j] = value.scaled(self.y_norm / self.norms[j].0);
        }
        x
    }

    fn probe(&mut self) -> Result<()> {
        let probe = random::gaussian(
            &mut random::generator(self.probes_done as u64),
            self.a.rows(),
        );
        let mut image = vec![W::zero(); self.a.cols()];
        self.a.adjoint(&probe, &mut image)?;
        let share = (0.5 / PROBES as f64).sqrt();
        for ((norm, _), value) in self.norms.iter_mut().zip(image) {
            *norm = norm.hypot(share * value.modulus());
        }
        self.probes_done += 1;
        Ok(())
    }

    /// How much each column would lower the squared residual, where that is beyond rounding.
    fn gains(&self) -> impl Iterator<Item = (f64, usize)> {
        let (noise, dependent) = (
            4.0 * self.precision * norm(&self.residual),
            64.0 * self.precision,
        );
        let gain = move |(j, &(norm, exact)): (usize, &(f64, bool))| {
            let inverse = 1.0 / norm;
            let correlation = self.correlations[j].scaled(inverse).modulus_sq();
            let outside = 1.0 - self.covered[j];
            let outside = if exact {
                outside
            } else {
                outside.max(2.0 * dependent)
            };
            (outside > dependent && correlation > noise * noise).then(|| (correlation / outside, j))
        };
        self.norms.iter().enumerate().filter_map(gain)
    }

    /// The first of the columns with the largest gain.
    fn best(&self) -> Option<usize> {
        let better =
            |best: (f64, usize), next: (f64, usize)| if next.0 > best.0 { next } else { best };
        self.gains().reduce(better).map(|best| best.1)
    }

    /// `Aᴴ` of the factor's newest direction, which column `j` has brought.
    fn overlaps(&mut self, j: usize) -> Result<Vec<W>> {
        let coordinates = self.factor.newest_coordinates();
        let suits = |_: &_| Lookahead::suits(self.a, coordinates);
        if let Some(mut lookahead) = self.lookahead.take().filter(suits) {
            let overlaps = lookahead.overlaps(self.a, j, coordinates, self.gains())?;
            self.lookahead = Some(lookahead);
            return Ok(overlaps);
        }
        let mut overlaps = vec![W::zero(); self.a.cols()];
        self.a.adjoint(self.factor.newest(), &mut overlaps)?;
        Ok(overlaps)
    }

    /// Whether no column correlates with the residual, even one that was taken for dependent.
    fn is_least_squares_fit(&mut self) -> Result<bool> {
        self.a.adjoint(&self.residual, &mut self.correlations)?;
        let noise = 32.0 * (self.precision * norm(&self.residual) + f64::EPSILON);
        let mut columns = self.correlations.iter().zip(&self.norms);
        Ok(columns.all(|(correlation, (norm, _))| correlation.modulus() <= noise * norm))
    }

    fn add(&mut self, j: usize, mut column: Vec<W>) -> Result<()> {
        scale(&mut column, 1.0 / self.norms[j].0);
        self.covered[j] = 1.0;
        if self.factor.push(&column).is_err() {
            return Ok(());
        }
        let overlaps = self.overlaps(j)?;
        let (direction, before) = (self.factor.newest(), norm(&self.residual));
        let coordinate = dot(direction, &self.residual);
        add_scaled(&mut self.residual, -coordinate, direction);
        for ((covered, overlap), (norm, _)) in
            self.covered.iter_mut().zip(&overlaps).zip(&self.norms)
        {
            *covered += overlap.scaled(1.0 / norm).modulus_sq();
        }
        self.support.push(j);
        self.coordinates.push(coordinate);
        // Updated correlations keep the rounding errors of the larger residuals before them.
        let decades = |size: f64| (size.log10() / self.precision.log10() * 4.0) as i32;
        if decades(before) == decades(norm(&self.residual)) {
            add_scaled(&mut self.correlations, -coordinate, &overlaps);
            return Ok(());
        }
        self.a.adjoint(&self.residual, &mut self.correlations)
    }
}

impl<W: Scalar<Part = f64>> Solver for MatchingPursuit<'_, W> {
    fn step(&mut self) -> Result<Step> {
        let is_done = |pursuit: &Self| {
            let left = norm(&pursuit.residual);
            pursuit.support.len() >= pursuit.sparsity
                || left <= 16.0 * pursuit.precision
                || left * pursuit.y_norm <= pursuit.epsilon.unwrap_or(0.0)
        };
        if is_done(self) {
            return Ok(Step::Stop(Status::Converged));
        }
        if self.probes_done < PROBES {
            self.probe()?;
            return Ok(Step::Continue(None));
        }
        let Some(j) = self.best() else {
            let missed = self.epsilon.is_some() && norm(&self.residual) > self.precision.sqrt();
            return Ok(Step::Stop(match missed {
                false => Status::Converged,
                true if self.is_least_squares_fit()? => Status::Infeasible,
                true => Status::Stalled,
            }));
        };
        let column = self.a.gather(&[j])?;
        if let (estimate, false) = self.norms[j] {
            self.norms[j] = (norm(&column), true);
            self.covered[j] *= (estimate / self.norms[j].0).powi(2);
            if self.best() != Some(j) {
                return Ok(Step::Continue(None));
            }
        }
        self.add(j, column)?;
        Ok(match is_done(self) {
            true => Step::Stop(Status::Converged),
            false => Step::Continue(Some(norm(&self.residual))),
        })
    }
}
