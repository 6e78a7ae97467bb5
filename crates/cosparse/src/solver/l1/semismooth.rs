//! The method of multipliers on the dual problem, with semismooth Newton steps, for a group penalty
//! and the squared loss or a bound on the residual.
//!
//! A step factors a matrix, so unlike a sweep it is indifferent to how `A` is conditioned. The dual
//! point `θ` gives the signal `x = prox(anchor + σ Aᵀθ)`, and Newton's method makes `y - A x` what `θ`
//! says that it should be. Then `x` becomes the anchor, and `σ` grows. Source: Li, Sun and Toh, "A
//! highly efficient semismooth Newton augmented Lagrangian method for solving lasso problems", 2018.

use super::problem::{Goal, Point, Problem};
use crate::linalg::factor::{lower_gram, solve_positive};
use crate::linalg::vector::{add_scaled, dot, norm, parts, parts_mut};
use crate::linalg::{MatRef, matrix};
use crate::runtime::checkpoint;
use crate::solver::{Solver, Step};
use crate::{Monitor, Result, Scalar, Status};

/// The most entries of the real matrix, and the most multiply-adds of a step.
const MOST_ENTRIES: f64 = (1 << 24) as f64;
const MOST_WORK: f64 = 1e10;
/// What `σ` grows by, and the most by which `σ |θ|` may pass `|x|`, whose digits that costs.
const GROWTH: f64 = 10.0;
const LARGEST_STRIDE: f64 = 1e7;
/// The most Newton steps from one anchor.
const MOST_INNER_STEPS: usize = 30;
/// The share of the gradient that damps a step where the Hessian is singular.
const DAMPING: f64 = 1e-4;

pub(crate) struct Semismooth<'a, W: Scalar> {
    problem: &'a Problem<'a, W>,
    goal: Goal,
    pub point: Point<W>,
    dual: Dual,
}

impl<'a, W: Scalar<Part = f64>> Semismooth<'a, W> {
    /// The multiply-adds of one step, if the method suits the problem and can afford it.
    pub fn cost(problem: &Problem<W>, goal: Goal) -> Option<f64> {
        let [rows, cols] =
            [problem.rows(), problem.cols()].map(|n| (n * parts(&[W::one()]).len()) as f64);
        let side = match goal {
            Goal::Penalty(_) => rows.min(cols),
            _ => rows,
        };
        let work = side * (rows * cols + side * side / 3.0) / 2.0;
        (problem.misfit.is_none() && rows * cols <= MOST_ENTRIES && work <= MOST_WORK)
            .then_some(work)
    }

    /// Forms the real matrix.
    pub fn new(
        problem: &'a Problem<W>,
        goal: Goal,
        point: Point<W>,
        monitor: &dyn Monitor,
    ) -> Result<Self> {
        let penalty = problem.penalty.elastic.as_ref();
        let penalty = penalty.expect("the plain problems have their own solvers");
        let (y, anchor) = (parts(&problem.y).to_vec(), parts(&point.x).to_vec());
        let (mut unit, mut a) = (vec![W::zero(); problem.cols()], Vec::new());
        let mut column = vec![W::zero(); problem.rows()];
        let mut groups = vec![Group::default(); penalty.weights.len()];
        let (lam, epsilon) = match goal {
            Goal::Penalty(lam) => (lam, None),
            goal => (1.0, Some(goal.value())),
        };
        for j in 0..anchor.len() {
            checkpoint(monitor, j, anchor.len())?;
            parts_mut(&mut unit)[j] = 1.0;
            problem.apply(&unit, &mut column)?;
            parts_mut(&mut unit)[j] = 0.0;
            a.extend(parts(&column));
            let index = penalty.groups.of(j * problem.cols() / anchor.len());
            let (group, weight) = (&mut groups[index], penalty.weights[index]);
            group.members.push(j);
            group.energy = group.energy.max(norm(&column).powi(2));
            (group.threshold, group.ridge) =
                (lam * weight, penalty.ridge * f64::from(weight > 0.0));
        }
        groups.retain(|group| group.energy > 0.0);
        let mut dual = Dual {
            theta: parts(&point.residual).to_vec(),
            a,
            y,
            groups,
            nonnegative: problem.penalty.nonnegative,
            epsilon,
            anchor,
            sigma: 1.0,
            inner_steps: 0,
        };
        if epsilon.is_some() {
            let start = problem.start(None)?;
            let scale = problem.penalty.dual_norm(&start.correlations).max(1e-3);
            dual.theta = dual.y.iter().map(|y| y / scale).collect();
            dual.anchor.fill(0.0);
            dual.sigma = 1.0 / norm(&dual.theta);
        }
        Ok(Self {
            problem,
            goal,
            point,
            dual,
        })
    }
}

impl<W: Scalar<Part = f64>> Solver for Semismooth<'_, W> {
    fn step(&mut self) -> Result<Step> {
        let Some(x) = self.dual.step() else {
            return Ok(Step::Stop(Status::Stalled));
        };
        parts_mut(&mut self.point.x).copy_from_slice(&x);
        self.point.dual =
            (self.dual.epsilon).map(|_| bytemuck::cast_slice(&self.dual.theta).to_vec());
        self.problem.evaluate(&mut self.point)?;
        Ok(match self.problem.judge(self.goal, &self.point)?.error {
            error if error <= self.problem.tol => Step::Stop(Status::Converged),
            error => Step::Continue(Some(error)),
        })
    }
}

#[derive(Clone, Default)]
struct Group {
    members: Vec<usize>,
    /// The largest squared norm of a column, by which the group's `σ` is divided.
    energy: f64,
    threshold: f64,
    ridge: f64,
}

/// The iteration, on real numbers.
struct Dual {
    /// Column after column.
    a: Vec<f64>,
    y: Vec<f64>,
    groups: Vec<Group>,
    nonnegative: bool,
    /// The bound on the residual, if that takes the place of the squared loss.
    epsilon: Option<f64>,
    theta: Vec<f64>,
    anchor: Vec<f64>,
    sigma: f64,
    inner_steps: usize,
}

impl Dual {
    fn matrix(&self) -> MatRef<'_, f64> {
        MatRef::from_column_major_slice(&self.a, self.y.len(), self.anchor.len())
    }

    fn correlations(&self, theta: &[f64]) -> Vec<f64> {
        let mut out = vec![0.0; self.anchor.len()];
        matrix::adjoint(self.matrix(), theta, &mut out);
        out
    }

    /// The signal at these correlations, and the share of its length that each group has kept.
    fn signal(&self, correlations: &[f64]) -> (Vec<f64>, Vec<f64>) {
        let least = if self.nonnegative { 0.0 } else { f64::MIN };
        let mut x = vec![0.0; correlations.len()];
        let shrink = |group: &Group| {
            let (step, mut energy) = (self.sigma / group.energy, 0.0);
            for &j in &group.members {
                x[j] = (self.anchor[j] + step * correlations[j]).max(least);
                energy += x[j] * x[j];
            }
            let kept = match group.threshold > 0.0 {
                true => (1.0 - step * group.threshold / energy.sqrt()).max(0.0),
                false => 1.0,
            };
            (group.members.iter()).for_each(|&j| x[j] *= kept / (1.0 + step * group.ridge));
            kept
        };
        let kept = self.groups.iter().map(shrink).collect();
        (x, kept)
    }

    /// The residual is this multiple of the dual point.
    fn slack(&self, theta: &[f64]) -> f64 {
        self.epsilon.map_or(1.0, |epsilon| epsilon / norm(theta))
    }

    fn gradient(&self, x: &[f64]) -> Vec<f64> {
        let mut gradient = vec![0.0; self.y.len()];
        matrix::apply(self.matrix(), x, &mut gradient);
        add_scaled(&mut gradient, -1.0, &self.y);
        add_scaled(&mut gradient, self.slack(&self.theta), &self.theta);
        gradient
    }

    /// The norm of a signal, for unit columns.
    fn length(&self, x: impl Fn(usize) -> f64) -> f64 {
        let energy = |g: &Group| g.energy * g.members.iter().map(|&j| x(j).powi(2)).sum::<f64>();
        self.groups.iter().map(energy).sum::<f64>().sqrt()
    }

    /// Takes a Newton step, and returns the new signal; nothing if rounding errors prevent that.
    fn step(&mut self) -> Option<Vec<f64>> {
        let (mut correlations, size) = (self.correlations(&self.theta), norm(&self.theta));
        let (x, _) = self.signal(&correlations);
        let moved = self.length(|j| x[j] - self.anchor[j]);
        let is_solved = norm(&self.gradient(&x)) * self.sigma * size <= moved;
        if is_solved || self.inner_steps == MOST_INNER_STEPS {
            let largest = LARGEST_STRIDE * self.length(|j| x[j]).max(1.0) / size;
            self.sigma = (self.sigma * if is_solved { GROWTH } else { 1.0 }).min(largest);
            (self.anchor, self.inner_steps) = (x, 0);
        }
        self.inner_steps += 1;
        let (x, kept) = self.signal(&correlations);
        let gradient = self.gradient(&x);
        let direction = self.direction(&self.root(&x, &kept), &gradient)?;
        let (image, first) = (self.correlations(&direction), dot(&direction, &gradient));
        // Slopes, unlike values, do not drown in rounding errors near the minimum.
        let slope = |length: f64| {
            let (mut theta, mut correlations) = (self.theta.clone(), correlations.clone());
            add_scaled(&mut theta, length, &direction);
            add_scaled(&mut correlations, length, &image);
            self.slack(&theta) * dot(&direction, &theta) - dot(&direction, &self.y)
                + dot(&image, &self.signal(&correlations).0)
        };
        let (mut short, mut long, mut length) = (0.0, 1.0, 1.0);
        for _ in 0..60 {
            match slope(length) / -first {
                share if share > 1e-3 => long = length,
                share if share < -0.1 && length < 1.0 => short = length,
                _ => break,
            }
            length = f64::midpoint(short, long);
        }
        add_scaled(&mut self.theta, length, &direction);
        add_scaled(&mut correlations, length, &image);
        let x = self.signal(&correlations).0;
        (norm(&x) + norm(&self.theta) < 1e30).then_some(x)
    }

    /// The columns of `B`, where `B Bᵀ` is the derivative of `A x` by `θ`.
    fn root(&self, x: &[f64], kept: &[f64]) -> Vec<f64> {
        let (mut root, column) = (Vec::new(), |j| matrix::column(self.matrix(), j));
        for (group, &kept) in self.groups.iter().zip(kept).filter(|pair| *pair.1 > 0.0) {
            let step = 1.0 / (group.energy / self.sigma + group.ridge);
            let members = (group.members.iter()).filter(|&&j| x[j] != 0.0 || !self.nonnegative);
            let length = members.clone().map(|&j| x[j] * x[j]).sum::<f64>().sqrt();
            // Shrinkage damps a change across the group's direction, and not along it.
            let across = if group.members.len() > 1 { kept } else { 1.0 };
            let mut along = vec![0.0; self.y.len()];
            for &j in members {
                root.extend(column(j).iter().map(|a| a * (step * across).sqrt()));
                let share = (step * (1.0 - across)).sqrt() * x[j] / length;
                add_scaled(&mut along, share, column(j));
            }
            if across < 1.0 {
                root.extend(along);
            }
        }
        root
    }

    /// Newton's direction.
    fn direction(&self, root: &[f64], gradient: &[f64]) -> Option<Vec<f64>> {
        let (rows, size) = (gradient.len(), norm(&self.theta));
        let b = MatRef::from_column_major_slice(root, rows, root.len() / rows);
        let (slack, rounding) = (
            self.slack(&self.theta),
            4.0 * f64::EPSILON * norm(root).powi(2),
        );
        let mut direction: Vec<f64> = gradient.iter().map(|slope| -slope).collect();
        if self.epsilon.is_none() && b.ncols() < rows {
            // Woodbury's identity leaves a smaller system.
            let (mut side, mut image) = (vec![0.0; b.ncols()], vec![0.0; rows]);
            matrix::adjoint(b, gradient, &mut side);
            solve_positive(lower_gram(b.transpose()), 1.0 + rounding, &mut side)?;
            matrix::apply(b, &side, &mut image);
            add_scaled(&mut direction, 1.0, &image);
            return Some(direction);
        }
        let (mut hessian, mut shift) = (lower_gram(b), slack + rounding);
        if self.epsilon.is_some() {
            for (j, theta) in self.theta.iter().enumerate() {
                add_scaled(
                    hessian.col_as_slice_mut(j),
                    -slack * theta / size / size,
                    &self.theta,
                );
            }
            shift += DAMPING * norm(gradient) / size + 4.0 * f64::EPSILON * slack;
        }
        solve_positive(hessian, shift, &mut direction).map(|()| direction)
    }
}
