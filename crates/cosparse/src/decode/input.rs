//! The options and input checks that the decoders share.

use crate::error::ensure;
use crate::linalg::vector::ensure_finite;
use crate::runtime::Unwatched;
use crate::solver::columns::Widened;
use crate::{Monitor, Operator, Result, Scalar};

/// Options of the l1 decoders. The defaults suit most problems.
#[derive(Clone, Copy, Debug)]
pub struct Options<'a, T> {
    /// Replaces `|x|₁` by `Σ weights[j] |x[j]|`. A zero leaves that entry unpenalised.
    pub weights: Option<&'a [f64]>,
    /// Restricts `x` to real numbers that are not negative.
    pub nonnegative: bool,
    /// The relative duality gap to reach. The default depends on the precision and the operator.
    pub tol: Option<f64>,
    /// The most iterations to take.
    pub max_iter: Option<usize>,
    /// A guess to start from.
    pub x0: Option<&'a [T]>,
    /// Watches the solve, and may cancel it.
    pub monitor: &'a dyn Monitor,
}

impl<T> Default for Options<'_, T> {
    fn default() -> Self {
        Self {
            weights: None,
            nonnegative: false,
            tol: None,
            max_iter: None,
            x0: None,
            monitor: &Unwatched,
        }
    }
}

impl<'a, T: Scalar> Options<'a, T> {
    /// The same options with another guess, which may be of another type.
    pub(crate) fn with_guess<U>(&self, x0: Option<&'a [U]>) -> Options<'a, U> {
        let Self {
            weights,
            nonnegative,
            tol,
            max_iter,
            monitor,
            ..
        } = *self;
        Options {
            weights,
            nonnegative,
            tol,
            max_iter,
            x0,
            monitor,
        }
    }

    /// Checks the options for a signal and for penalised terms of these shapes.
    pub fn check(&self, signal_shape: &[usize], penalised_shape: &[usize]) -> Result<()> {
        if let Some(weights) = self.weights {
            check_array("weights", weights, penalised_shape)?;
            for (j, weight) in weights.iter().enumerate() {
                ensure!(
                    *weight >= 0.0,
                    "weights must not be negative, but entry {j} is {weight}"
                );
            }
        }
        if let Some(x0) = self.x0 {
            check_array("x0", x0, signal_shape)?;
        }
        if let Some(tol) = self.tol {
            ensure!(
                tol > 0.0 && tol < 1.0,
                "tol must lie between 0 and 1, but is {tol}"
            );
        }
        ensure!(self.max_iter != Some(0), "max_iter must be at least 1");
        Ok(())
    }
}

/// Checks that `y` is finite and fits `a`. [`Operator::check`] checks `a` itself.
pub fn check_measurements<T: Scalar>(a: &dyn Operator<T>, y: &[T]) -> Result<()> {
    let (rows, cols) = (a.rows(), a.cols());
    ensure!(
        rows > 0 && cols > 0,
        "A is empty: its shape is {rows}×{cols}"
    );
    check_array("y", y, a.output_shape())
}

/// The operator, checked and with its columns measured. The cheaper checks of `y` come first.
pub(super) fn measured<'a, T: Scalar>(a: &'a dyn Operator<T>, y: &[T]) -> Result<Widened<'a, T>> {
    check_measurements(a, y)?;
    Widened::for_measurements(a, y)
}

fn check_array<T: Scalar>(name: &str, values: &[T], shape: &[usize]) -> Result<()> {
    let (len, needed) = (values.len(), shape.iter().product::<usize>());
    ensure!(
        len == needed,
        "{name} has {len} entries, but {needed} are needed"
    );
    ensure_finite(name, values, shape)
}
