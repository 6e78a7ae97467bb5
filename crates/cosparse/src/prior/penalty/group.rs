//! The group norm `Σ radius · |vector|₂` on `Ω x`, and the balls of its dual.

use num_traits::Float;

use super::{Penalty, Profile};
use crate::error::ensure;
use crate::linalg::vector::{add_scaled, cast, real_dot, scale};
use crate::linalg::vectorized;
use crate::operator::kernel::grid::SHARE;
use crate::operator::{Gradient, VectorField};
use crate::runtime::parallel;
use crate::{Operator, Result, Scalar};

/// Vectors whose lengths are held at once.
const BLOCK: usize = 512;

/// A point among the outputs of `Ω`.
#[derive(Clone, Copy)]
pub enum Analysed<'a, T> {
    /// The outputs themselves.
    Stored(&'a [T]),
    /// The gradient of a signal, which is computed a block at a time and never stored.
    Slopes(&'a Gradient, &'a [T]),
}

impl<'a, T: Scalar> Analysed<'a, T> {
    /// `Ω x`, which is stored in `room` only if it must be.
    pub fn of(omega: &'a dyn Operator<T>, x: &'a [T], room: &'a mut Vec<T>) -> Result<Self> {
        if let Some(gradient) = omega.as_gradient() {
            return Ok(Self::Slopes(gradient, x));
        }
        room.resize(omega.rows(), T::zero());
        omega.apply(x, room).map(|()| Self::Stored(room))
    }

    /// The outputs from `start` on, of which at least as many as `room` holds.
    #[inline(always)]
    fn piece<'r>(self, start: usize, room: &'r mut [T]) -> &'r [T]
    where
        'a: 'r,
    {
        match self {
            Self::Stored(z) => &z[start..],
            Self::Slopes(gradient, x) => {
                gradient.apply_piece(x, start, room);
                room
            }
        }
    }
}

/// A weighted sum of the lengths of vectors, most often of one entry each.
#[derive(Clone)]
pub struct GroupNorm<T: Scalar> {
    /// They cover the outputs in order.
    fields: Vec<VectorField>,
    /// One for each vector, in the order of the fields.
    weights: Option<Vec<T::Part>>,
    /// Multiplies every weight.
    pub scale: f64,
}

impl<T: Scalar> GroupNorm<T> {
    /// The penalty with scale 1, given a weight for each output of `omega`.
    pub fn new(omega: &dyn Operator<T>, isotropic: bool, weights: Option<&[f64]>) -> Result<Self> {
        let vectors = if isotropic {
            omega.vector_fields()
        } else {
            Vec::new()
        };
        ensure!(
            !isotropic || !vectors.is_empty(),
            "isotropic needs an omega whose output has one more leading axis than its input, \
             such as a gradient, or a stack with one"
        );
        let scalars = |start, end| VectorField {
            start,
            components: 1,
            points: end - start,
        };
        let (mut fields, mut covered) = (Vec::new(), 0);
        for field in vectors {
            fields.extend([scalars(covered, field.start), field]);
            covered = field.start + field.components * field.points;
        }
        fields.push(scalars(covered, omega.rows()));
        fields.retain(|field| field.points > 0);
        let mut penalty = Self {
            fields,
            weights: None,
            scale: 1.0,
        };
        if let Some(weights) = weights {
            penalty.weigh(weights)?;
        }
        Ok(penalty)
    }

    fn weigh(&mut self, weights: &[f64]) -> Result<()> {
        self.scale = weights.iter().copied().fold(0.0, f64::max);
        let unit = if self.scale > 0.0 { self.scale } else { 1.0 };
        let mut each = Vec::new();
        for field in &self.fields {
            let mut components = weights[field.start..]
                .chunks(field.points)
                .take(field.components);
            let first = components.next().unwrap_or_default();
            ensure!(
                components.all(|other| other == first),
                "with isotropic, the components of a vector must have equal weights"
            );
            each.extend(first.iter().map(|weight| T::Part::of(weight / unit)));
        }
        self.weights = Some(each);
        Ok(())
    }

    /// The same penalty on another scalar type.
    pub fn cast<U: Scalar>(&self) -> GroupNorm<U> {
        GroupNorm {
            fields: self.fields.clone(),
            weights: self.weights.as_deref().map(cast),
            scale: self.scale,
        }
    }

    /// The number of vectors.
    fn count(&self) -> usize {
        self.fields.iter().map(|field| field.points).sum()
    }

    /// Each field, with the number of vectors before it.
    fn placed(&self) -> impl Iterator<Item = (usize, VectorField)> {
        self.fields.iter().scan(0, |next, &field| {
            Some((std::mem::replace(next, *next + field.points), field))
        })
    }

    /// The length of each vector of `z`.
    pub fn lengths(&self, z: Analysed<'_, T>) -> Vec<T::Part> {
        let mut lengths = vec![T::Part::of(0.0); self.count()];
        for (before, field) in self.placed() {
            let blocks = lengths[before..][..field.points].chunks_mut(BLOCK);
            for (first, lengths) in (0..).step_by(BLOCK).zip(blocks) {
                measure(z, field, first, lengths);
            }
        }
        lengths
    }

    /// The penalty of `z`, which need not be stored.
    pub fn total(&self, z: Analysed<'_, T>) -> f64 {
        let of_field = |(before, field): (usize, VectorField)| {
            let of_block = |first: usize| {
                let mut lengths = [T::Part::of(0.0); BLOCK];
                let lengths = &mut lengths[..BLOCK.min(field.points - first)];
                measure(z, field, first, lengths);
                let ones = [T::Part::of(1.0); BLOCK];
                let weights = self
                    .weights
                    .as_ref()
                    .map_or(&ones[..], |all| &all[before + first..]);
                real_dot(lengths, &weights[..lengths.len()])
            };
            let of_share = |share: usize| {
                let firsts = share * SHARE..field.points.min((share + 1) * SHARE);
                firsts.step_by(BLOCK).map(of_block).sum::<f64>()
            };
            sum(&parallel::map(
                4 * field.components * field.points,
                field.points.div_ceil(SHARE),
                of_share,
            ))
        };
        self.scale * self.placed().map(of_field).sum::<f64>()
    }

    fn weight(&self, vector: usize) -> f64 {
        self.weights
            .as_ref()
            .map_or(1.0, |weights| weights[vector].real_f64())
    }

    /// The weight of one vector's length.
    pub fn radius(&self, vector: usize) -> f64 {
        self.scale * self.weight(vector)
    }

    /// The penalty of `z`, with each length `t` replaced by `smoothing · ln(1 + t / smoothing)`.
    pub fn smoothed_value(&self, z: Analysed<'_, T>, smoothing: f64) -> f64 {
        let lengths = self.lengths(z).into_iter().enumerate();
        let terms =
            lengths.map(|(i, length)| self.weight(i) * (length.real_f64() / smoothing).ln_1p());
        self.scale * smoothing * terms.sum::<f64>()
    }

    /// The penalty that touches [`GroupNorm::smoothed_value`] from above at these lengths.
    pub fn reweighted(&self, mut lengths: Vec<T::Part>, smoothing: f64) -> Self {
        for (i, length) in lengths.iter_mut().enumerate() {
            *length = T::Part::of(self.weight(i) / (1.0 + length.real_f64() / smoothing));
        }
        Self {
            fields: self.fields.clone(),
            weights: Some(lengths),
            scale: self.scale,
        }
    }

    /// Sets `u` to the point of the dual balls that is nearest to `keep · u + factor · z`.
    pub fn project(&self, u: &mut [T], keep: f64, factor: f64, z: Analysed<'_, T>) {
        let cost = 4 * u.len();
        for (before, field) in self.placed() {
            let components = u[field.start..]
                .chunks_mut(field.points)
                .take(field.components);
            let mut components: Vec<_> = components.map(|all| all.chunks_mut(SHARE)).collect();
            let shares = (0..field.points).step_by(SHARE).map(|first| {
                (
                    first,
                    components
                        .iter_mut()
                        .flat_map(Iterator::next)
                        .collect::<Vec<_>>(),
                )
            });
            parallel::for_each(cost, shares, |(first, mut share)| {
                let weights = self.weights.as_ref().map(|all| &all[before + first..]);
                let factors = [keep, factor, self.scale].map(T::Part::of);
                project(
                    &mut share,
                    (z, field.start + first),
                    field.points,
                    factors,
                    weights,
                );
            });
        }
    }
}

impl<T: Scalar> Penalty<T> for GroupNorm<T> {
    fn value(&self, x: &[T]) -> f64 {
        self.total(Analysed::Stored(x))
    }

    /// What the projection on the dual balls leaves.
    fn prox(&self, step: f64, x: &[T], direction: &[T], out: &mut [T]) {
        out.copy_from_slice(direction);
        self.project(out, 1.0, step.recip(), Analysed::Stored(x));
        add_scaled(out, -T::one(), direction);
        scale(out, -step);
        add_scaled(out, T::one(), x);
    }

    fn conjugate(&self, _: &[T]) -> f64 {
        0.0
    }

    fn prox_conjugate(&self, step: f64, u: &[T], z: &mut [T]) {
        self.project(z, step, 1.0, Analysed::Stored(u));
    }

    fn profile(&self) -> Profile {
        let mean = |weights: &Vec<T::Part>| sum(weights) / weights.len() as f64;
        Profile {
            terms: self.count(),
            slope: self.scale * self.weights.as_ref().map_or(1.0, mean),
            is_curved: self.fields.iter().any(|field| field.components > 1),
        }
    }
}

fn sum<R: Scalar>(values: &[R]) -> f64 {
    values.iter().map(|value| value.real_f64()).sum()
}

/// The lengths of up to a block of a field's vectors, from the `first` on.
#[inline(never)]
fn measure<T: Scalar>(
    z: Analysed<'_, T>,
    field: VectorField,
    first: usize,
    lengths: &mut [T::Part],
) {
    vectorized(
        #[inline(always)]
        move || {
            lengths.fill(T::Part::of(0.0));
            let mut slopes = [T::zero(); BLOCK];
            for component in 0..field.components {
                let at = field.start + component * field.points + first;
                let z = z.piece(at, &mut slopes[..lengths.len()]);
                for (square, z) in lengths.iter_mut().zip(z) {
                    *square += z.modulus_sq();
                }
            }
            lengths
                .iter_mut()
                .for_each(|length| *length = length.sqrt());
        },
    );
}

/// [`GroupNorm::project`] on some vectors, whose components lie `stride` apart from `start` on.
#[inline(never)]
fn project<T: Scalar>(
    u: &mut [&mut [T]],
    (z, start): (Analysed<'_, T>, usize),
    stride: usize,
    [keep, factor, scale]: [T::Part; 3],
    weights: Option<&[T::Part]>,
) {
    let (len, one) = (u[0].len(), T::Part::of(1.0));
    vectorized(
        #[inline(always)]
        move || {
            let (ones, mut slopes) = ([one; BLOCK], [T::zero(); BLOCK]);
            for first in (0..len).step_by(BLOCK) {
                let mut sizes = [T::Part::of(0.0); BLOCK];
                let sizes = &mut sizes[..BLOCK.min(len - first)];
                for (k, u) in u.iter_mut().enumerate() {
                    let z = z.piece(start + k * stride + first, &mut slopes[..sizes.len()]);
                    let pairs = u[first..].iter_mut().zip(z);
                    for (square, (u, z)) in sizes.iter_mut().zip(pairs) {
                        *u = u.scaled(keep) + z.scaled(factor);
                        *square += u.modulus_sq();
                    }
                }
                let weights = weights.map_or(&ones[..], |all| &all[first..]);
                for (size, &weight) in sizes.iter_mut().zip(weights) {
                    let shrink = scale * weight / size.sqrt();
                    *size = if shrink < one { shrink } else { one };
                }
                for u in u.iter_mut() {
                    u[first..]
                        .iter_mut()
                        .zip(&*sizes)
                        .for_each(|(u, &shrink)| *u = u.scaled(shrink));
                }
            }
        },
    );
}
