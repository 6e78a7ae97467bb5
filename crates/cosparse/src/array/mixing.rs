//! Changes of basis across planes, which make them or their noise nearly independent.

use super::{Meaning, Planes};
use crate::c64;
use crate::linalg::factor::hermitian_eigen;
use crate::linalg::vector::add_scaled;
use crate::linalg::{Mat, MatRef};

/// The weights of red, green and blue in the brightness and in two opponent colours: a rotation.
pub fn opponents() -> [[f64; 3]; 3] {
    let [a, b, c] = [3.0, 2.0, 6.0].map(|norm: f64| norm.sqrt().recip());
    [[a, a, a], [b, 0.0, -b], [c, -2.0 * c, c]]
}

/// Three planes as brightness and opponent colours, one after another.
pub fn as_opponents(planes: &[&[f32]]) -> Vec<f32> {
    let area = planes[0].len();
    let mut sources = vec![0.0; 3 * area];
    for (source, weights) in sources.chunks_mut(area).zip(opponents()) {
        for (plane, weight) in planes.iter().zip(weights) {
            add_scaled(source, weight as f32, plane);
        }
    }
    sources
}

/// A square matrix, whose columns say how each source enters the planes, with its inverse.
#[derive(Clone, Debug, PartialEq)]
pub struct Mixing {
    /// Both are row-major.
    matrix: Vec<f64>,
    inverse: Vec<f64>,
}

impl Mixing {
    /// `None` if the row-major matrix is not square, or is singular to working precision.
    pub fn new(matrix: Vec<f64>) -> Option<Self> {
        let n = matrix.len().isqrt();
        (n > 0 && n * n == matrix.len()).then_some(())?;
        // Each plane may have its own units.
        let sizes: Vec<f64> = (matrix.chunks(n))
            .map(|row| row.iter().copied().fold(0.0, f64::hypot))
            .collect();
        let even = Mat::from_fn(n, n, |i, j| matrix[i * n + j] / sizes[i]);
        let product = |a: MatRef<f64>, b: MatRef<f64>| {
            Mat::from_fn(n, n, |i, j| {
                (0..n).map(|k| a[(i, k)] * b[(k, j)]).sum::<f64>()
            })
        };
        let (values, vectors) = hermitian_eigen(product(even.transpose(), even.as_ref()).as_ref())?;
        (values[0] > 1e-12 * values[n - 1]).then_some(())?;
        let divided = Mat::from_fn(n, n, |i, j| vectors[(i, j)] / values[j]);
        let gram_inverse = product(divided.as_ref(), vectors.transpose());
        let inverse = product(gram_inverse.as_ref(), even.transpose());
        let inverse = (0..n * n).map(|k| inverse[(k / n, k % n)] / sizes[k % n]);
        Some(Self {
            inverse: inverse.collect(),
            matrix,
        })
    }

    /// The rotation that suits a prior, and leaves white noise white.
    ///
    /// Colours become brightness and two opponent colours. Complex data turns so that it is as
    /// real and positive as it can be, which makes its phase irrelevant.
    pub fn of(planes: &dyn Planes, meaning: Meaning) -> Self {
        let n = planes.count();
        let inverse = match meaning {
            Meaning::Colour => opponents().concat(),
            Meaning::Complex => {
                let turn = main_phase(&planes.sample());
                vec![turn.re, turn.im, -turn.im, turn.re]
            }
            Meaning::Plain => return Self::identity(n),
        };
        let matrix = (0..n * n).map(|k| inverse[k % n * n + k / n]).collect();
        Self { matrix, inverse }
    }

    pub fn identity(n: usize) -> Self {
        let matrix: Vec<f64> = (0..n * n).map(|k| f64::from(k / n == k % n)).collect();
        let inverse = matrix.clone();
        Self { matrix, inverse }
    }

    pub fn count(&self) -> usize {
        self.matrix.len().isqrt()
    }

    pub fn matrix(&self) -> &[f64] {
        &self.matrix
    }

    /// The share of a source in a plane.
    pub fn weight(&self, plane: usize, source: usize) -> f64 {
        self.matrix[plane * self.count() + source]
    }

    /// The weights of the planes whose sum is a source.
    pub fn unmixing(&self, source: usize) -> &[f64] {
        &self.inverse[source * self.count()..][..self.count()]
    }

    /// One source, from values of each plane.
    pub fn source<V: AsRef<[f64]>>(&self, source: usize, planes: &[V]) -> Vec<f64> {
        let mut sums = vec![0.0; planes[0].as_ref().len()];
        for (weight, values) in self.unmixing(source).iter().zip(planes) {
            (sums.iter_mut().zip(values.as_ref())).for_each(|(sum, value)| *sum += weight * value);
        }
        sums
    }
}

fn main_phase(sample: &[Vec<f64>]) -> c64 {
    let parts = sample.iter().flatten();
    let largest = parts.fold(f64::MIN_POSITIVE, |most, part| most.max(part.abs()));
    let points =
        (sample[0].iter().zip(&sample[1])).map(|(re, im)| c64::new(re / largest, im / largest));
    let axis = c64::cis(points.clone().map(|point| point * point).sum::<c64>().arg() / 2.0);
    let skew: f64 = points.map(|point| (point * axis.conj()).re.powi(3)).sum();
    axis * skew.signum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn unmixing_inverts_planes_in_any_units() {
        let mixing = Mixing::new(vec![1e-9, 2e-9, 3e9, -1e9]).unwrap();
        for (i, j) in [(0, 0), (0, 1), (1, 0), (1, 1)] {
            let terms = (0..2).map(|plane| mixing.unmixing(i)[plane] * mixing.weight(plane, j));
            assert!((terms.sum::<f64>() - f64::from(i == j)).abs() < 1e-12);
        }
        assert_eq!(Mixing::new(vec![1.0, 2.0, 2.0, 4.0]), None);
        assert_eq!(Mixing::new(vec![0.0; 4]), None);
    }
}
