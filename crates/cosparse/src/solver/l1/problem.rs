//! An l1 problem, scaled so that its data is of unit size.

use std::borrow::Cow;
use std::cell::Cell;

use crate::linalg::vector::{
    cast, converted, largest, near_unit_norm, norm, scale, unit_of, viewed_as,
};
use crate::noise::{Loss, Misfit};
use crate::prior::penalty::l1::{dual_modulus, shrink};
use crate::prior::penalty::{Groups, L1Norm};
use crate::solver::columns::Columns;
use crate::solver::{Units, keep_largest};
use crate::{Operator, Result, Scalar};

/// What trades the fit against `Σ w|x|`.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Goal {
    /// `min ½|y - A x|² + lam Σ w|x|`.
    Penalty(f64),
    /// `min Σ w|x|` subject to `|y - A x| ≤ epsilon`.
    Residual(f64),
    /// `min |y - A x|` subject to `Σ w|x| ≤ radius`.
    Radius(f64),
}

impl Goal {
    /// Its parameter.
    pub fn value(self) -> f64 {
        let (Self::Penalty(value) | Self::Residual(value) | Self::Radius(value)) = self;
        value
    }
}

/// What a problem has in place of `½|y - A x|²` and `|x|₁`, in the user's units.
#[derive(Clone, Copy, Default)]
pub(crate) struct Terms<'a> {
    pub weights: Option<&'a [f64]>,
    pub nonnegative: bool,
    /// Unless the problem is plain: the entries of one signal, and perhaps their labels.
    pub groups: Option<(usize, Option<&'a [i64]>)>,
    pub ridge: f64,
    pub loss: Loss,
    /// Whether a goal may be a constraint.
    pub is_constrained: bool,
}

/// The data of a problem; the [`Goal`] is apart, since it changes along a path.
pub(crate) struct Problem<'a, T: Scalar> {
    a: &'a dyn Operator<T>,
    pub units: Units,
    pub y: Vec<T>,
    pub y_norm: f64,
    /// The size of what the unpenalised entries cannot explain of `y`, which residuals are relative to.
    pub(super) penalised_norm: f64,
    pub penalty: L1Norm<T::Part>,
    /// The loss, unless it is the squared one. The problem is then real.
    pub(super) misfit: Option<Misfit>,
    /// The entries with zero weight.
    pub free: Vec<usize>,
    /// The norm of each column, or only one value: a bound on the operator's norm.
    sizes: Cow<'a, [f64]>,
    /// The precision of the operator's arithmetic, which may be lower than `T`'s.
    pub precision: f64,
    /// The gap to reach.
    pub tol: f64,
    /// How nearly the unpenalised entries must be optimal before the dual point is projected.
    pub(super) projection_bar: Cell<f64>,
    weight_unit: f64,
}

/// A candidate with the products that judge it.
#[derive(Clone)]
pub(crate) struct Point<T> {
    pub x: Vec<T>,
    /// `y - A x`, or minus the gradient of another loss.
    pub residual: Vec<T>,
    /// `A x`, for another loss only.
    pub image: Vec<T>,
    /// A direction in the dual space; `None` stands for the residual.
    pub dual: Option<Vec<T>>,
    /// `Aᴴ` of that direction.
    pub correlations: Vec<T>,
}

impl<T> Point<T> {
    pub fn direction(&self) -> &[T] {
        self.dual.as_ref().unwrap_or(&self.residual)
    }
}

impl<'a, T: Scalar> Problem<'a, T> {
    /// `sizes` holds the columns' norms or, for a matrix-free operator, a bound on its own.
    pub fn new(
        a: &'a dyn Operator<T>,
        sizes: &'a [f64],
        y: &[T],
        terms: Terms,
        precision: f64,
        tol: f64,
    ) -> Result<Self> {
        let Terms {
            weights,
            nonnegative,
            loss,
            ..
        } = terms;
        let y_size = if loss.is_scalable() { norm(y) } else { 1.0 };
        let units = Units::exact(largest(sizes.iter().copied()), y_size);
        let mut sizes = Cow::Borrowed(sizes);
        if units.gain != 1.0 {
            scale(sizes.to_mut(), 1.0 / units.gain);
        }
        let y = units.measurements(y);
        let weight_unit = weights.map_or(1.0, |weights| unit_of(largest(weights.iter().copied())));
        let weighted = weights.map_or(0, |_| a.cols());
        let weights: Vec<T::Real> = match weights {
            Some(weights) => (weights.iter().cycle().take(weighted))
                .map(|w| Scalar::of(w / weight_unit))
                .collect(),
            None => vec![Scalar::of(1.0); a.cols()],
        };
        let free = (0..weighted)
            .filter(|&j| weights[j].real_f64() == 0.0)
            .collect();
        let mut penalty = L1Norm {
            weights,
            nonnegative,
            elastic: None,
        };
        if let Some((columns, labels)) = terms.groups {
            let ridge = (terms.ridge / units.gain / units.gain).min(1e200);
            penalty = penalty.grouped(Groups::new(columns, labels), ridge);
        }
        // At zero, a probability or a rate misses its measurement by about one.
        let y_norm = match loss.is_scalable() {
            true => norm(&y),
            false => norm(&y).max((y.len() as f64).sqrt()),
        };
        let mut problem = Self {
            a,
            units,
            y_norm,
            penalised_norm: y_norm,
            misfit: (loss != Loss::Squared).then(|| Misfit::new(loss, cast(&y), units.measurement)),
            y,
            free,
            penalty,
            sizes,
            precision,
            tol,
            projection_bar: Cell::new(1e-2),
            weight_unit,
        };
        if terms.is_constrained {
            problem.penalised_norm = problem.norm_off_free_columns()?;
        }
        Ok(problem)
    }

    pub fn rows(&self) -> usize {
        self.y.len()
    }

    pub fn cols(&self) -> usize {
        self.penalty.weights.len()
    }

    /// The norm of column `j`, or a bound on it.
    pub fn size(&self, j: usize) -> f64 {
        self.sizes[j.min(self.sizes.len() - 1)]
    }

    /// The weight of column `j` once it has unit norm.
    pub fn unit_weight(&self, j: usize) -> f64 {
        self.penalty.weights[j].real_f64() / self.size(j)
    }

    /// The user's goal in the solvers' units.
    pub fn scaled(&self, goal: Goal) -> Goal {
        match goal {
            Goal::Penalty(lam) => Goal::Penalty((lam / self.lam_unit()).min(1e100)),
            Goal::Residual(epsilon) => {
                Goal::Residual((epsilon / self.units.measurement).min(1e100))
            }
            Goal::Radius(radius) => {
                Goal::Radius((radius / self.weight_unit / self.units.signal()).min(1e100))
            }
        }
    }

    /// What one unit of the solvers' `lam` is to the user.
    pub fn lam_unit(&self) -> f64 {
        self.units.measurement * self.units.gain / self.weight_unit
    }

    /// What one unit of the residual, of the objective and of the dual point is to the user.
    pub fn report_units(&self, goal: Goal) -> [f64; 3] {
        let (y, weight) = (self.units.measurement, self.weight_unit);
        match goal {
            Goal::Penalty(_) => [y, y * y, y],
            Goal::Residual(_) => [y, weight * self.units.signal(), weight / self.units.gain],
            Goal::Radius(_) => [y, y, 1.0],
        }
    }

    pub fn apply(&self, x: &[T], out: &mut [T]) -> Result<()> {
        self.a.apply(x, out)?;
        self.amplify(out);
        Ok(())
    }

    pub fn adjoint(&self, y: &[T], out: &mut [T]) -> Result<()> {
        self.a.adjoint(y, out)?;
        self.amplify(out);
        Ok(())
    }

    fn amplify(&self, values: &mut [T]) {
        if self.units.gain != 1.0 {
            scale(values, 1.0 / self.units.gain);
        }
    }

    /// `out = y - A x`.
    pub fn residual(&self, x: &[T], out: &mut [T]) -> Result<()> {
        self.apply(x, out)?;
        out.iter_mut()
            .zip(&self.y)
            .for_each(|(out, &y)| *out = y - *out);
        Ok(())
    }

    /// The evaluated point at the user's guess, or at zero.
    pub fn start(&self, guess: Option<&[T]>) -> Result<Point<T>> {
        let mut x = vec![T::zero(); self.cols()];
        for (j, &value) in guess.unwrap_or_default().iter().enumerate() {
            if value == T::zero() || self.size(j) == 0.0 || self.y_norm == 0.0 {
                continue;
            }
            let value = value.rescaled(1.0 / self.units.signal());
            x[j] = shrink(value, Scalar::of(0.0), self.penalty.nonnegative);
            // Rounding errors in so large a guess would swamp the data.
            let part = x[j].modulus().real_f64() * self.size(j);
            if !part.is_finite() || part * self.precision.sqrt() > self.y_norm {
                x.fill(T::zero());
                break;
            }
        }
        let (residual, correlations) = (self.y.clone(), vec![T::zero(); self.cols()]);
        let mut point = Point {
            x,
            residual,
            image: Vec::new(),
            dual: None,
            correlations,
        };
        let Some(misfit) = &self.misfit else {
            match guess {
                Some(_) => self.evaluate(&mut point)?,
                None => self.adjoint(&self.y, &mut point.correlations)?,
            }
            return Ok(point);
        };
        point.image.resize(self.rows(), T::zero());
        let at_zero = misfit.value(&viewed_as(&point.image));
        self.apply(&point.x, &mut point.image)?;
        // No solution fits worse than zero does, and an exponential of such a guess may overflow.
        if misfit.value(&viewed_as(&point.image)) > at_zero {
            point.x.fill(T::zero());
        }
        self.evaluate(&mut point)?;
        Ok(point)
    }

    /// Brings a point's products up to date with its `x` and `dual`.
    pub fn evaluate(&self, point: &mut Point<T>) -> Result<()> {
        if let Some(misfit) = &self.misfit {
            self.apply(&point.x, &mut point.image)?;
            let mut residual = vec![0.0; self.rows()];
            misfit.residual(&viewed_as(&point.image), &mut residual);
            point.residual = converted(residual);
            // At unit size it neither overflows nor underflows, and its product may be known.
            let (direction, unit) = near_unit_norm(point.direction());
            self.adjoint(&direction, &mut point.correlations)?;
            scale(&mut point.correlations, unit);
            return Ok(());
        }
        self.residual(&point.x, &mut point.residual)?;
        self.correlate(point)
    }

    /// The evaluated points at several signals, by matrix products with the dense `columns`.
    pub fn evaluate_all(&self, columns: &dyn Columns<T>, signals: Vec<Vec<T>>) -> Vec<Point<T>> {
        let (rows, cols, count) = (self.rows(), self.cols(), signals.len());
        let mut residuals = self.y.repeat(count);
        let mut correlations = columns.subtract_and_correlate(
            &signals.concat(),
            1.0 / self.units.gain,
            &mut residuals,
        );
        self.amplify(&mut correlations);
        let products = residuals.chunks(rows).zip(correlations.chunks(cols));
        let point = |(x, (residual, correlations)): (_, (&[T], &[T]))| Point {
            x,
            residual: residual.to_vec(),
            image: Vec::new(),
            dual: None,
            correlations: correlations.to_vec(),
        };
        signals.into_iter().zip(products).map(point).collect()
    }

    /// The largest correlation for its weight among some penalised columns.
    pub fn threshold_on(&self, columns: &[usize], point: &Point<T>) -> f64 {
        let ratios = columns.iter().map(|&j| self.ratio(point, j));
        ratios.filter(|ratio| ratio.is_finite()).fold(0.0, f64::max)
    }

    /// Adds to a rising list up to `room` columns whose correlations exceed `threshold` the most.
    pub fn add_violators(
        &self,
        chosen: &mut Vec<usize>,
        point: &Point<T>,
        threshold: f64,
        room: usize,
    ) {
        let others =
            (0..self.cols()).filter(|&j| self.size(j) > 0.0 && chosen.binary_search(&j).is_err());
        let mut scores: Vec<_> = others
            .map(|j| (self.ratio(point, j), j))
            .filter(|score| score.0 > threshold)
            .collect();
        keep_largest(&mut scores, room);
        chosen.extend(scores.iter().map(|score| score.1));
        chosen.sort_unstable();
    }

    /// A column's correlation for its weight; infinite if it has none.
    fn ratio(&self, point: &Point<T>, j: usize) -> f64 {
        match self.penalty.weights[j].real_f64() {
            0.0 => f64::INFINITY,
            weight => {
                dual_modulus(point.correlations[j], self.penalty.nonnegative).real_f64() / weight
            }
        }
    }

    /// Brings a point's correlations up to date with its direction.
    pub fn correlate(&self, point: &mut Point<T>) -> Result<()> {
        let direction = point.dual.as_ref().unwrap_or(&point.residual);
        self.adjoint(direction, &mut point.correlations)
    }
}
