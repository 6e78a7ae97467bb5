//! The options and input checks that the decoders share.

use std::borrow::Cow;

use crate::error::{ensure, ensure_nonnegative};
use crate::linalg::vector::{cast, ensure_finite};
use crate::noise::{Loss, Misfit};
use crate::prior::penalty::Groups;
use crate::runtime::Unwatched;
use crate::solver::columns::Widened;
use crate::solver::l1::{Goal, Terms};
use crate::{Monitor, Operator, Result, Scalar};

/// Options of the l1 decoders. The defaults suit most problems.
#[derive(Clone, Copy, Debug)]
pub struct Options<'a, T> {
    /// Replaces `|x|₁` by `Σ weights[j] |x[j]|`. A zero leaves that entry unpenalised, and
    /// infinity makes it zero.
    pub weights: Option<&'a [f64]>,
    /// Restricts `x` to real numbers that are not negative.
    pub nonnegative: bool,
    /// A label for each unknown. `|x|₁` becomes the sum of the Euclidean lengths of the groups with
    /// equal labels, each times the weight that its entries must share.
    pub groups: Option<&'a [i64]>,
    /// `y`, [`x0`](Self::x0) and the solution hold several problems, one after the other, which are
    /// solved as one: each group takes in the same entries of every signal.
    pub joint: bool,
    /// Adds `½ ridge |x|²` to the lasso, over the entries whose weight is not zero.
    pub ridge: f64,
    /// Replaces the lasso's `½|y - A x|²`.
    pub loss: Loss,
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
            groups: None,
            joint: false,
            ridge: 0.0,
            loss: Loss::Squared,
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
            groups,
            joint,
            ridge,
            loss,
            tol,
            max_iter,
            monitor,
            ..
        } = *self;
        Options {
            weights,
            nonnegative,
            groups,
            joint,
            ridge,
            loss,
            tol,
            max_iter,
            x0,
            monitor,
        }
    }

    /// Whether the penalty is the l1 norm, and the loss the squared one.
    pub(crate) fn is_plain(&self) -> bool {
        self.groups.is_none() && !self.joint && self.ridge == 0.0 && self.loss == Loss::Squared
    }

    /// What the solvers need of the options, for these goals and signals of so many entries.
    pub(crate) fn terms(&self, goals: &[Goal], columns: usize) -> Terms<'a> {
        Terms {
            weights: self.weights,
            nonnegative: self.nonnegative,
            groups: (!self.is_plain()).then_some((columns, self.groups)),
            ridge: self.ridge,
            loss: self.loss,
            is_constrained: !matches!(goals, [Goal::Penalty(_), ..]),
        }
    }

    /// Minus the loss's gradient at zero, with whose correlations a solve starts.
    pub(crate) fn first_residual<'y>(&self, y: &'y [T]) -> Cow<'y, [T]> {
        if self.loss == Loss::Squared {
            return Cow::Borrowed(y);
        }
        let (zeros, mut residual) = (vec![0.0; y.len()], vec![0.0; y.len()]);
        Misfit::new(self.loss, cast(y), 1.0).residual(&zeros, &mut residual);
        Cow::Owned(cast(&residual))
    }

    /// Checks the options and `y` for an l1 problem.
    pub(super) fn check_problem(&self, a: &dyn Operator<T>, y: &[T]) -> Result<()> {
        let (rows, shape) = (a.rows(), a.input_shape());
        match self.joint && y.len() > rows {
            true => (y.chunks(rows.max(1))).try_for_each(|y| check_measurements(a, y))?,
            false => check_measurements(a, y)?,
        }
        let tasks = [y.len() / rows];
        self.check(&[&tasks[..usize::from(self.joint)], shape].concat(), shape)?;
        ensure_nonnegative("ridge", self.ridge)?;
        if self.loss != Loss::Squared {
            ensure!(!T::IS_COMPLEX, "only the squared loss takes complex data");
            self.loss.check(&cast(y))?;
        }
        let Some(labels) = self.groups else {
            return Ok(());
        };
        check_length("groups", labels.len(), shape)?;
        if let Some(weights) = self.weights {
            let groups = Groups::new(labels.len(), self.groups);
            let shared = groups.firsts(weights);
            for (j, &weight) in weights.iter().enumerate() {
                let (label, other) = (labels[j], shared[groups.of(j)]);
                ensure!(
                    weight == other,
                    "weights must be equal within a group, but group {label} has {other} and {weight}"
                );
            }
        }
        Ok(())
    }

    /// Checks the options for a signal and for penalised terms of these shapes.
    pub fn check(&self, signal_shape: &[usize], penalised_shape: &[usize]) -> Result<()> {
        if let Some(weights) = self.weights {
            let bounded = weights.iter().map(|&w| if w > f64::MAX { 1.0 } else { w });
            check_array("weights", &Vec::from_iter(bounded), penalised_shape)?;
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
    check_length(name, values.len(), shape)?;
    ensure_finite(name, values, shape)
}

fn check_length(name: &str, len: usize, shape: &[usize]) -> Result<()> {
    let needed: usize = shape.iter().product();
    ensure!(
        len == needed,
        "{name} has {len} entries, but {needed} are needed"
    );
    Ok(())
}
