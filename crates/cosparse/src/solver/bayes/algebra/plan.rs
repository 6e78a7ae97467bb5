//! What each algebra would cost for an operator, in the time of one operation of a matrix product.

use super::{Iterative, Levels, Precision};
use crate::linalg::matrix::column;
use crate::linalg::vector::norm;
use crate::operator::Sparse;
use crate::solver::Units;
use crate::{Monitor, Operator, Result, Scalar};

/// A product with `A` and one with its adjoint: for each entry of a dense matrix, each non-zero of a
/// sparse one, and each row and column of any other operator.
const PRODUCTS: [f64; 3] = [40.0, 100.0, 800.0];
/// A call of an operator, and a pass over one entry of a vector.
const OVERHEAD: (f64, f64) = (1e6, 150.0);
/// The passes of a round over each entry of a matrix that is written out.
const PASSES: f64 = 150.0;
/// The most entries of a matrix that is written out, unless it is stored so already.
const MOST_ENTRIES: f64 = (1 << 25) as f64;

/// An operator's structure, and the exact algebra that suits it.
pub struct Plan<'a, T: Scalar> {
    a: &'a dyn Operator<T>,
    units: Units,
    sparse: Option<Sparse<T>>,
    /// Those of the precision, if that is the cheaper to factor.
    levels: Option<Levels>,
    /// The cost of an exact round; infinite if that would take too much memory.
    pub exact: f64,
    /// The same by the covariance, which resolves more digits.
    pub covariance: f64,
    /// The cost of a step of conjugate gradients.
    pub step: f64,
}

impl<'a, T: Scalar> Plan<'a, T> {
    /// For so many `signals` that `a` measures.
    pub fn new(
        (a, signals): (&'a dyn Operator<T>, usize),
        units: Units,
        with_steps: bool,
        monitor: &dyn Monitor,
    ) -> Result<Self> {
        let (m, n) = (a.rows() as f64, a.cols() as f64);
        let sparse = Sparse::find(a, monitor)?;
        let columns = sparse.as_ref().and_then(Operator::sparse_columns);
        // A dense matrix is read once for all signals.
        let (count, shared) = (signals as f64, 1.0 + (signals - 1) as f64 / 8.0);
        let products = match (columns, a.matrix()) {
            (Some(columns), _) => count * PRODUCTS[1] * columns.values.len() as f64,
            (_, Some(_)) => shared * PRODUCTS[0] * m * n,
            _ => count * (PRODUCTS[2] * (m + n) + OVERHEAD.0),
        };
        let most = if a.matrix().is_some() {
            MOST_ENTRIES.max(m * n)
        } else {
            MOST_ENTRIES
        };
        let within = |entries: f64, cost: f64| if entries <= most { cost } else { f64::INFINITY };
        let rank = m.min(n);
        let covariance = within(m * n, rank * n * (2.0 * rank + PASSES) + 1.5 * rank.powi(3));
        let levels = match sparse.as_ref().zip(columns) {
            Some((sparse, columns)) => {
                Levels::sparse(columns, sparse.adjoint_columns(), with_steps)
            }
            None => Levels::dense(a.cols()),
        };
        let written = if sparse.is_some() { 0.0 } else { m * n };
        let precision = within(written.max(levels.entries() as f64), levels.cost());
        Ok(Self {
            a,
            units,
            sparse,
            levels: (precision < covariance).then_some(levels),
            exact: precision.min(covariance) + (count - 1.0) * OVERHEAD.1 * (m + n),
            covariance,
            step: products + count * OVERHEAD.1 * (m + n),
        })
    }

    /// The operator, in its fastest form.
    pub fn operator(&self) -> &dyn Operator<T> {
        match &self.sparse {
            Some(sparse) if self.a.matrix().is_some() => sparse,
            _ => self.a,
        }
    }

    /// The exact algebra of the precision for `y` in its unit, if that is the cheaper.
    pub fn precision<'s>(
        &'s self,
        y: &'s [T::Wide],
        monitor: &'s dyn Monitor,
    ) -> Result<Option<Precision<'s, T>>> {
        let rows = self.sparse.as_ref().map(Sparse::adjoint_columns);
        let a = (self.operator(), 1.0 / self.units.gain);
        (self
            .levels
            .as_ref()
            .map(|levels| Precision::new(a, rows, y, levels, monitor)))
        .transpose()
    }

    /// The algebra of products with `scaled`, which is the operator in its unit, for all signals.
    pub fn iterative<'s>(
        &'s self,
        scaled: &'s dyn Operator<T>,
        y: &[T],
        bands: &[u32],
        monitor: &'s dyn Monitor,
    ) -> Result<Iterative<'s, T>> {
        let (n, gain) = (self.a.cols(), self.units.gain);
        let energy = |entries: &[T]| (norm(entries) / gain).powi(2);
        let energies: Option<Vec<f64>> = match (
            self.sparse.as_ref().and_then(Operator::sparse_columns),
            self.a.matrix(),
        ) {
            (Some(columns), _) => Some((0..n).map(|j| energy(columns.column(j).1)).collect()),
            (_, Some(stored)) if stored.row_stride() == 1 => {
                Some((0..n).map(|j| energy(column(stored, j))).collect())
            }
            (_, Some(stored)) => {
                let mut sums = vec![0.0; n];
                for i in 0..stored.nrows() {
                    let entries = sums.iter_mut().zip(column(stored.transpose(), i));
                    entries.for_each(|(sum, x)| {
                        *sum += x.rescaled::<T::Wide>(1.0 / gain).modulus_sq()
                    });
                }
                Some(sums)
            }
            _ => None,
        };
        let row_energy = self.a.has_orthonormal_rows().then(|| gain.powi(-2));
        let is_stored = energies.is_some() && bands.len() == n;
        let mut algebra = Iterative::new(
            scaled,
            self.units.measurements(y),
            row_energy,
            bands,
            energies.map(|energies| energies.repeat(bands.len() / n)),
            monitor,
        )?;
        algebra.stored = is_stored.then(|| self.operator());
        Ok(algebra)
    }
}
