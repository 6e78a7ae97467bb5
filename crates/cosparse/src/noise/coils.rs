//! Noise that several receivers share, and the few mixtures of them that hold the signal.
//!
//! Sources: Pruessmann and others, "Advances in sensitivity encoding with arbitrary k-space
//! trajectories", 2001, on whitening; Huang and others, "A software channel compression technique
//! for faster reconstruction with many channels", 2008.

use crate::linalg::factor::hermitian_eigen;
use crate::linalg::matrix::multiply;
use crate::linalg::vector::add_scaled;
use crate::linalg::{Mat, MatRef};
use crate::{Error, Result, Scalar, c32, c64};

/// No mixture is taken to have less than this share of the mean noise power. Real arrays stay
/// within it; a dead coil, or data without noise, would make whitening magnify errors without limit.
const LEAST_POWER: f64 = 0.01;

/// Virtual coils, with independent noise of unit variance.
pub struct Whitening {
    /// From the coils to the virtual ones, and back.
    pub forward: Mat<c64>,
    pub back: Mat<c64>,
    /// The root mean square of the noise in a coil.
    pub std: f64,
}

impl Whitening {
    /// From the coils' covariances where there is only noise, and where the signal is strong.
    pub fn new(noise: MatRef<c64>, signal: MatRef<c64>, most: usize) -> Result<Self> {
        let count = noise.nrows();
        let mean = |of: MatRef<c64>| (0..count).map(|i| of[(i, i)].re).sum::<f64>() / count as f64;
        // Single precision holds nothing fainter.
        let power = mean(noise).max(c32::PRECISION.powi(2) * mean(signal));
        let (powers, mixtures) = eigen(noise)?;
        let std = |i: usize| powers[i].max(LEAST_POWER * power).sqrt();
        let whiten = Mat::from_fn(count, count, |i, j| mixtures[(j, i)].conj() / std(i));
        let colour = Mat::from_fn(count, count, |i, j| mixtures[(i, j)] * std(j));
        let whitened = product(
            product(whiten.as_ref(), signal).as_ref(),
            adjoint(&whiten).as_ref(),
        );
        let (components, kept) = (eigen(whitened.as_ref())?.1, count.min(most));
        let strongest = components.subcols(count - kept, kept).to_owned();
        Ok(Self {
            forward: product(adjoint(&strongest).as_ref(), whiten.as_ref()),
            back: product(colour.as_ref(), strongest.as_ref()),
            std: power.sqrt(),
        })
    }
}

/// The mean of `v vᴴ`, over the coils' values `v` at some positions. The coils lie one after another.
pub fn covariance(values: &[c32], coils: usize, positions: &[usize]) -> Mat<c64> {
    let (len, scale) = (
        values.len() / coils,
        (positions.len() as f64).sqrt().recip(),
    );
    let entry = |coil: usize, j: usize| values[coil * len + positions[j]].rescaled(scale);
    let chosen: Mat<c64> = Mat::from_fn(coils, positions.len(), entry);
    product(chosen.as_ref(), adjoint(&chosen).as_ref())
}

/// The mixture of coils with the most power, turned so that its largest weight is positive.
pub fn principal(covariance: MatRef<c64>) -> Result<Vec<c32>> {
    let (vectors, count) = (eigen(covariance)?.1, covariance.nrows());
    let weights = (0..count).map(|i| vectors[(i, count - 1)]);
    let largest = weights.clone().max_by(|a, b| a.norm().total_cmp(&b.norm()));
    let turn = c64::cis(-largest.unwrap_or_default().arg());
    Ok(weights.map(|weight| (weight * turn).cast()).collect())
}

/// The mixtures, by the rows of `weights`, of arrays that lie one after another.
pub fn mix(weights: MatRef<c64>, arrays: &[c32]) -> Vec<c32> {
    let len = arrays.len() / weights.ncols();
    let mut mixed = vec![c32::ZERO; weights.nrows() * len];
    for (i, sums) in mixed.chunks_mut(len).enumerate() {
        for (j, array) in arrays.chunks(len).enumerate() {
            add_scaled(sums, weights[(i, j)].cast(), array);
        }
    }
    mixed
}

/// The rising eigenvalues and the eigenvectors of a covariance.
pub fn eigen(covariance: MatRef<c64>) -> Result<(Vec<f64>, Mat<c64>)> {
    let failure = || Error::Invalid("the coils' covariance could not be diagonalised".into());
    hermitian_eigen(covariance).ok_or_else(failure)
}

fn adjoint(a: &Mat<c64>) -> Mat<c64> {
    a.adjoint().to_owned()
}

fn product(a: MatRef<c64>, b: MatRef<c64>) -> Mat<c64> {
    let mut out = Mat::zeros(a.nrows(), b.ncols());
    multiply(out.as_mut(), a, b);
    out
}
