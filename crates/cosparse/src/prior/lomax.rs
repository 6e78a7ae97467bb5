//! The multivariate Lomax distribution: Cevher (2009), §5.1, with signs.

use std::f64::consts::LN_2;

use rand::Rng;

use super::family::{check_scale, check_shape};
use super::sample::{GammaSampler, ensure_no_overflow};
use super::special::{ln_beta, ln_gamma};
use super::{Family, Prior};
use crate::error::{Result, ensure};
use crate::linalg::random::generator;

/// A prior on vectors, with density proportional to `(1 + Σ |xᵢ| / scaleᵢ)^-(q+N)`.
///
/// Each entry is generalized Pareto, but the entries share one random size. A draw is therefore a
/// multiple of a Laplace vector, and is not compressible.
///
/// ```
/// let prior = cosparse::prior::MultivariateLomax::new(0.5, 2.0)?;
/// let rest = prior.conditional(&[0, 1], &[3.0, -1.0])?;
/// assert_eq!((rest.q(), rest.scale(0)), (2.5, 6.0));
/// # Ok::<(), cosparse::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct MultivariateLomax {
    q: f64,
    scales: Vec<f64>,
    /// Whether one scale serves any number of coordinates.
    shared: bool,
}

impl MultivariateLomax {
    /// The distribution in any dimension, with one scale for all coordinates.
    pub fn new(q: f64, scale: f64) -> Result<Self> {
        Ok(Self {
            shared: true,
            ..Self::with_scales(q, vec![scale])?
        })
    }

    /// The distribution with one scale for each coordinate.
    pub fn with_scales(q: f64, scales: Vec<f64>) -> Result<Self> {
        // Conditioning adds the number of known entries to q, so q has no upper limit here.
        check_shape("q", if q.is_finite() && q > 1.0 { 1.0 } else { q })?;
        ensure!(!scales.is_empty(), "there must be at least one coordinate");
        scales.iter().try_for_each(|&scale| check_scale(scale))?;
        Ok(Self {
            q,
            scales,
            shared: false,
        })
    }

    /// The shape.
    pub fn q(&self) -> f64 {
        self.q
    }

    /// The scale of a coordinate. Panics if there is no such coordinate.
    pub fn scale(&self, index: usize) -> f64 {
        self.scales[if self.shared { 0 } else { index }]
    }

    /// The number of coordinates, if each has its own scale.
    pub fn dimension(&self) -> Option<usize> {
        (!self.shared).then_some(self.scales.len())
    }

    /// The logarithm of the density at the vector `x`.
    pub fn ln_pdf(&self, x: &[f64]) -> Result<f64> {
        self.check_dimension(x.len())?;
        let n = x.len() as f64;
        let size: f64 = x
            .iter()
            .enumerate()
            .map(|(i, x)| x.abs() / self.scale(i))
            .sum();
        let ln_scales: f64 = self.scales.iter().map(|scale| scale.ln()).sum();
        let ln_volume = n * LN_2
            + if self.shared {
                n * ln_scales
            } else {
                ln_scales
            };
        Ok(ln_gamma(n) - ln_beta(self.q, n) - ln_volume - (self.q + n) * size.ln_1p())
    }

    /// `draws` independent vectors of `n` entries each, one after another.
    pub fn sample(&self, n: usize, draws: usize, seed: u64) -> Result<Vec<f64>> {
        self.check_dimension(n)?;
        let mut generator = generator(seed);
        let laplace = Prior::new(Family::GeneralizedGaussian, 1.0, 1.0)?;
        let mut values = laplace.sample(n.saturating_mul(draws), generator.next_u64())?;
        let gamma = GammaSampler::new(self.q);
        for vector in values.chunks_mut(n) {
            let size = gamma.draw(&mut generator).raised(-1.0);
            vector
                .iter_mut()
                .enumerate()
                .for_each(|(i, x)| *x *= size * self.scale(i));
        }
        ensure_no_overflow(&values, self.q)?;
        Ok(values)
    }

    /// The distribution of one coordinate, which is generalized Pareto.
    pub fn marginal(&self, index: usize) -> Result<Prior> {
        self.check_indices(&[index])?;
        Prior::new(Family::GeneralizedPareto, self.q, self.scale(index))
    }

    /// The joint distribution of some coordinates, in the order given.
    pub fn joint_marginal(&self, indices: &[usize]) -> Result<Self> {
        self.check_indices(indices)?;
        Self::with_scales(self.q, indices.iter().map(|&i| self.scale(i)).collect())
    }

    /// The distribution of the other coordinates, given the `values` of those at `indices`.
    ///
    /// The shape grows by their number, and each scale by the factor `1 + Σ |xᵢ| / scaleᵢ`. (The
    /// paper divides by that factor, which does not agree with its density.)
    pub fn conditional(&self, indices: &[usize], values: &[f64]) -> Result<Self> {
        let (count, given) = (indices.len(), values.len());
        ensure!(
            count == given,
            "there are {count} indices but {given} values"
        );
        crate::linalg::vector::ensure_finite("values", values, &[given])?;
        let known = self.check_indices(indices)?;
        let size: f64 = indices
            .iter()
            .zip(values)
            .map(|(&i, x)| x.abs() / self.scale(i))
            .sum();
        let rest =
            (0..self.scales.len()).filter(|i| self.shared || known.binary_search(i).is_err());
        let scales = rest.map(|i| self.scales[i] * (1.0 + size)).collect();
        Ok(Self {
            shared: self.shared,
            ..Self::with_scales(self.q + count as f64, scales)?
        })
    }

    fn check_dimension(&self, n: usize) -> Result<()> {
        ensure!(n > 0, "a vector needs at least one entry");
        let own = self.dimension().unwrap_or(n);
        ensure!(
            own == n,
            "the prior has {own} scales, but the vector has {n} entries"
        );
        Ok(())
    }

    /// The indices in ascending order, if each names a different coordinate.
    fn check_indices(&self, indices: &[usize]) -> Result<Vec<usize>> {
        let mut sorted = indices.to_vec();
        sorted.sort_unstable();
        ensure!(
            sorted.windows(2).all(|pair| pair[0] < pair[1]),
            "an index is repeated"
        );
        if let (Some(&last), Some(n)) = (sorted.last(), self.dimension()) {
            ensure!(last < n, "index {last} is out of range for {n} coordinates");
        }
        Ok(sorted)
    }
}
