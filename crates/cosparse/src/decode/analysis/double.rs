//! A second opinion in double precision, for a small problem that has no duality gap.
//!
//! Along directions that `A` and `Ω` barely see, single precision cannot tell a slope from none.

use super::Analysis;
use super::problem::AnalysisProblem;
use crate::decode::Options;
use crate::decode::compressible::residual_norm;
use crate::linalg::Mat;
use crate::linalg::vector::{cast, norm};
use crate::operator::entries::write_matrix;
use crate::operator::{Dense, Sparse, VectorField};
use crate::solver::splitting::Misfit;
use crate::{Monitor, Operator, Recovery, Result, Scalar, Status};

/// An operator's entries in double precision, and its shapes.
struct Written<W: Scalar> {
    entries: Box<dyn Operator<W>>,
    shapes: [Vec<usize>; 2],
    fields: Vec<VectorField>,
}

impl<W: Scalar> Written<W> {
    fn new<T: Scalar<Wide = W>>(original: &dyn Operator<T>, monitor: &dyn Monitor) -> Result<Self> {
        let (rows, cols) = (original.rows(), original.cols());
        let mut matrix = Mat::<W>::zeros(rows, cols);
        write_matrix(original, 1.0, matrix.as_mut(), monitor)?;
        let values = Vec::from_iter((0..cols).flat_map(|j| matrix.col_as_slice(j).iter().copied()));
        let dense = Dense::column_major::<W>(rows, cols, values)?;
        let entries: Box<dyn Operator<W>> = match Sparse::find(&dense, monitor)? {
            Some(sparse) => Box::new(sparse),
            None => Box::new(dense),
        };
        let shapes = [original.input_shape(), original.output_shape()].map(<[usize]>::to_vec);
        Ok(Self {
            entries,
            shapes,
            fields: original.vector_fields(),
        })
    }
}

impl<W: Scalar> Operator<W> for Written<W> {
    fn input_shape(&self) -> &[usize] {
        &self.shapes[0]
    }

    fn output_shape(&self) -> &[usize] {
        &self.shapes[1]
    }

    fn apply(&self, x: &[W], out: &mut [W]) -> Result<()> {
        self.entries.apply(x, out)
    }

    fn adjoint(&self, y: &[W], out: &mut [W]) -> Result<()> {
        self.entries.adjoint(y, out)
    }

    fn vector_fields(&self) -> Vec<VectorField> {
        self.fields.clone()
    }
}

/// Goes on from the solution `x` in single precision, to a hundredth of its tolerance.
pub fn solve<T: Scalar>(
    (a, y): (&dyn Operator<T>, &[T]),
    prior: Analysis<'_, T>,
    goal: (Misfit, f64),
    options: &Options<'_, T>,
    (x, tol): (&[T], f64),
) -> Result<Recovery<T::Wide>> {
    let Options {
        weights,
        nonnegative,
        max_iter,
        monitor,
        ..
    } = *options;
    let (a, omega) = (
        Written::new(a, monitor)?,
        Written::new(prior.omega, monitor)?,
    );
    let prior = Analysis {
        isotropic: prior.isotropic,
        ..Analysis::new(&omega)
    };
    let (y, x0) = (cast::<T, T::Wide>(y), cast::<T, T::Wide>(x));
    let options = Options {
        weights,
        nonnegative,
        max_iter,
        monitor,
        x0: Some(&x0[..]),
        tol: Some(tol / 100.0),
        ..Options::default()
    };
    AnalysisProblem::new(&a, &y, prior, goal, &options)?.solve()
}

/// Takes the `finer` solution, if it is better by far more than the tolerance `tol`. One that has
/// not converged confirms nothing.
pub fn prefer<T: Scalar>(
    found: &mut Recovery<T>,
    finer: Recovery<T::Wide>,
    (a, y): (&dyn Operator<T>, &[T]),
    tol: f64,
) -> Result<()> {
    if finer.status == Status::Cancelled {
        found.status = Status::Cancelled;
    } else if finer.objective < (1.0 - 30.0 * tol) * found.objective
        && finer.status != Status::Infeasible
    {
        let x = cast::<T::Wide, T>(&finer.x);
        let misfit = residual_norm(a, y, &x)?;
        // Such a point may be so large that rounding it spoils the fit.
        if (misfit - finer.residual_norm).abs() <= 0.1 * tol * norm(y) {
            (found.x, found.objective, found.residual_norm) = (x, finer.objective, misfit);
            found.status = finer.status;
        } else {
            found.status = Status::Stalled;
        }
        found.iterations += finer.iterations;
    } else if finer.status == Status::IterationLimit {
        found.status = Status::Stalled;
    }
    Ok(())
}
