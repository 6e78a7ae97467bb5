//! Orthogonal matching pursuit in its order-recursive form: each step adds the column that lowers
//! the residual most, whatever the columns' norms.
//!
//! A matrix-free operator's column norms are too dear to compute. They start as low estimates from
//! random probes, and a column's is made exact before it can be chosen.

use super::columns::Columns;
use super::lookahead::Lookahead;
use super::{Solver, Step};
use crate::linalg::vector::{add_scaled, dot, largest, near_unit_norm, norm, scale};
use crate::linalg::{Qr, random, vectorized};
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
    /// The reciprocal of each column's norm, or zero; and whether that is exact.
    inverses: Vec<f64>,
    is_exact: Vec<bool>,
    probes_done: usize,
    /// The share of each column's squared norm that lies within the span of the support.
    covered: Vec<f64>,
    /// How much each column would lower the squared residual; zero unless that is beyond rounding.
    gains: Vec<f64>,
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
        // This is the product that measuring the columns may have taken already.
        let (y_norm, (mut residual, unit)) = (norm(y), near_unit_norm(y));
        let mut correlations = vec![W::zero(); a.cols()];
        a.adjoint(&residual, &mut correlations)?;
        if y_norm > 0.0 {
            scale(&mut residual, unit / y_norm);
            scale(&mut correlations, unit / y_norm);
        }
        let (inverses, probes_done) = match a.norms() {
            Some(norms) => (norms.iter().copied().map(reciprocal).collect(), PROBES),
            None => (vec![0.0; a.cols()], 0),
        };
        Ok(Self {
            a,
            precision,
            sparsity,
            epsilon,
            y_norm,
            residual,
            correlations,
            inverses,
            is_exact: vec![a.norms().is_some(); a.cols()],
            probes_done,
            covered: vec![0.0; a.cols()],
            gains: vec![0.0; a.cols()],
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
            x[j] = value.scaled(self.y_norm * self.inverses[j]);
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
        for (inverse, value) in self.inverses.iter_mut().zip(image) {
            *inverse = reciprocal(reciprocal(*inverse).hypot(share * value.modulus()));
        }
        self.probes_done += 1;
        Ok(())
    }

    /// Brings the gains up to date, and returns the first of the columns with the largest.
    fn best(&mut self) -> Option<usize> {
        let noise = (4.0 * self.precision * norm(&self.residual)).powi(2);
        let (dependent, count) = (64.0 * self.precision, self.gains.len());
        let (correlations, inverses) = (&self.correlations[..count], &self.inverses[..count]);
        let (covered, is_exact) = (&self.covered[..count], &self.is_exact[..count]);
        let gains = &mut self.gains[..count];
        vectorized(
            #[inline(always)]
            move || {
                for j in 0..count {
                    let correlation = correlations[j].scaled(inverses[j]).modulus_sq();
                    let least = if is_exact[j] { 0.0 } else { 2.0 * dependent };
                    let outside = (1.0 - covered[j]).max(least);
                    let counts = (outside > dependent) & (correlation > noise);
                    gains[j] = if counts { correlation / outside } else { 0.0 };
                }
            },
        );
        let most = largest(self.gains.iter().copied());
        let first = self.gains.iter().position(|&gain| gain == most);
        first.filter(|_| most > 0.0)
    }

    /// `Aᴴ` of the factor's newest direction, which column `j` has brought.
    fn overlaps(&mut self, j: usize) -> Result<Vec<W>> {
        let coordinates = self.factor.newest_coordinates();
        let suits = |_: &_| Lookahead::suits(self.a, coordinates);
        if let Some(mut lookahead) = self.lookahead.take().filter(suits) {
            let others = self.gains.iter().copied().zip(0..);
            let others = others.filter(|&(gain, other)| gain > 0.0 && other != j);
            let overlaps = lookahead.overlaps(self.a, j, coordinates, others)?;
            self.lookahead = Some(lookahead);
            return Ok(overlaps);
        }
        let mut overlaps = vec![W::zero(); self.a.cols()];
        self.a.adjoint(self.factor.newest(), &mut overlaps)?;
        Ok(overlaps)
    }

    /// Whether no column correlates with the residual, even one that was taken for dependent, and
    /// rounding errors are too small to hide one that does.
    fn is_least_squares_fit(&mut self) -> Result<bool> {
        self.a.adjoint(&self.residual, &mut self.correlations)?;
        let left = norm(&self.residual);
        let noise = 32.0 * (self.precision * left + f64::EPSILON);
        if left * left < 100.0 * noise {
            return Ok(false);
        }
        let mut columns = self.correlations.iter().zip(&self.inverses);
        Ok(columns.all(|(correlation, &inverse)| correlation.scaled(inverse).modulus() <= noise))
    }

    fn add(&mut self, j: usize, mut column: Vec<W>) -> Result<()> {
        scale(&mut column, self.inverses[j]);
        self.covered[j] = 1.0;
        if self.factor.push(&column).is_err() {
            return Ok(());
        }
        let overlaps = self.overlaps(j)?;
        let (direction, before) = (self.factor.newest(), norm(&self.residual));
        let coordinate = dot(direction, &self.residual);
        add_scaled(&mut self.residual, -coordinate, direction);
        for ((covered, overlap), &inverse) in
            self.covered.iter_mut().zip(&overlaps).zip(&self.inverses)
        {
            *covered += overlap.scaled(inverse).modulus_sq();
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
        if !std::mem::replace(&mut self.is_exact[j], true) {
            let estimate = std::mem::replace(&mut self.inverses[j], reciprocal(norm(&column)));
            self.covered[j] *= (self.inverses[j] / estimate).powi(2);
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

/// Zero stays zero.
fn reciprocal(size: f64) -> f64 {
    if size > 0.0 { 1.0 / size } else { 0.0 }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::solver::columns::Widened;
    use crate::testing::{Planted, assert_close, finish};

    fn pursue(planted: &Planted, sparsity: usize) -> Vec<f64> {
        let matrix = planted.matrix();
        let a = Widened::<f64>::new(&matrix).unwrap();
        let mut solver =
            MatchingPursuit::new(&a, &planted.y, sparsity, None, f64::EPSILON).unwrap();
        assert_eq!(finish(&mut solver), Status::Converged);
        solver.solution()
    }

    #[test]
    fn it_finds_the_planted_signal() {
        let planted = Planted::new(0);
        assert_close(&pursue(&planted, 3), &planted.x, 1e-12);
    }

    #[test]
    fn the_residual_is_orthogonal_to_the_support() {
        let planted = Planted::new(1);
        let x = pursue(&planted, 2);
        let pairs = x.iter().zip(planted.correlations(&x));
        let on_support: Vec<f64> = pairs
            .filter(|pair| *pair.0 != 0.0)
            .map(|pair| pair.1)
            .collect();
        assert_close(&on_support, &[0.0; 2], 1e-12);
    }
}
