//! Entrywise multiplication: weights, gains, a coil's sensitivity.

use super::Operator;
use super::interface::built_in;
use super::kernel::grid::{checked_size, for_each_share};
use crate::error::ensure;
use crate::linalg::vector::ensure_finite;
use crate::{Result, Scalar, c64};

/// Multiplies each entry of a signal by a factor of its own.
///
/// ```
/// use cosparse::{Operator, operator::Diagonal};
///
/// let a = Diagonal::new(&[3], vec![1.0, 2.0, -3.0])?;
/// let mut y = [0.0; 3];
/// a.apply(&[5.0; 3], &mut y)?;
/// assert_eq!(y, [5.0, 10.0, -15.0]);
/// # Ok::<(), cosparse::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Diagonal<T> {
    shape: Vec<usize>,
    factors: Vec<T>,
}

impl<T: Scalar> Diagonal<T> {
    /// The operator on signals of this shape, with finite factors in row-major order.
    pub fn new(shape: &[usize], factors: Vec<T>) -> Result<Self> {
        let size = checked_size("the diagonal", shape)?;
        ensure!(
            factors.len() == size,
            "the diagonal has {} entries, but the shape {shape:?} has {size}",
            factors.len()
        );
        ensure_finite("the diagonal", &factors, shape)?;
        Ok(Self {
            shape: shape.to_vec(),
            factors,
        })
    }

    fn map(&self, x: &[T], out: &mut [T], entry: impl Fn(T, T) -> T + Sync) -> Result<()> {
        for_each_share(out, 2, &|start, share| {
            let pairs = self.factors[start..].iter().zip(&x[start..]);
            (share.iter_mut().zip(pairs)).for_each(|(out, (&factor, &x))| *out = entry(factor, x));
        });
        Ok(())
    }
}

impl<T: Scalar> Operator<T> for Diagonal<T> {
    built_in!(shape => shape);

    fn apply(&self, x: &[T], out: &mut [T]) -> Result<()> {
        self.map(x, out, |factor, x| factor * x)
    }

    fn adjoint(&self, y: &[T], out: &mut [T]) -> Result<()> {
        self.map(y, out, |factor, y| factor.conjugate() * y)
    }

    fn normal(&self, x: &[T], out: &mut [T]) -> Result<()> {
        self.map(x, out, |factor, x| factor.conjugate() * (factor * x))
    }

    fn norm_bound(&self) -> Option<f64> {
        let gains = self.factors.iter().map(|&x| x.cast::<c64>().norm());
        Some(gains.fold(0.0, f64::max))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::linalg::random::{gaussian, generator};
    use crate::linalg::vector::distance;
    use crate::operator::{Product, Stopping};

    #[test]
    fn the_normal_equations_match_their_closed_form() {
        let [d, e, b] = [0, 1, 2].map(|seed| gaussian::<c64>(&mut generator(seed), 12));
        let truth = (0..12).map(|i| b[i] / ((d[i] * e[i]).norm_sqr() + 0.5));
        let truth: Vec<c64> = truth.collect();
        let [d, e] = [d, e].map(|factors| Diagonal::new(&[3, 4], factors).unwrap());
        let a = Product::new(d, e).unwrap();
        let stopping = Stopping {
            tol: 1e-13,
            ..Stopping::default()
        };
        let mut x = vec![c64::ONE; 12];
        assert!(a.solve_normal(None, 0.5, &b, &mut x, stopping).unwrap());
        assert!(distance(&x, &truth) < 1e-10);
    }

    #[test]
    fn bad_factors_are_refused() {
        assert!(Diagonal::new(&[2], vec![1.0]).is_err());
        assert!(Diagonal::new(&[1], vec![f64::NAN]).is_err());
    }
}
