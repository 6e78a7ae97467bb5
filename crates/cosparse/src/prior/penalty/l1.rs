//! The weighted l1 norm `Σ w|x|`, perhaps on the non-negative numbers only.

use super::{ElasticGroups, Groups, Penalty, Profile};
use crate::linalg::vector::largest;
use crate::linalg::vectorized;
use crate::runtime::parallel;
use crate::{Real, Scalar};

/// Entries in one thread's share.
pub const SHARE: usize = 1 << 14;
/// Sums longer than this go on in double precision.
const BLOCK: usize = 2048;
const LANES: usize = 16;

/// The norm, with weights of the real type `R`.
pub struct L1Norm<R> {
    pub weights: Vec<R>,
    /// Whether it is infinite where an entry is negative. The entries are then real.
    pub nonnegative: bool,
    /// If given, the norm sums the lengths of its groups.
    pub elastic: Option<ElasticGroups>,
}

impl<R: Real> L1Norm<R> {
    /// The same weights, which must be equal within each of these groups.
    pub fn grouped(self, groups: Groups, ridge: f64) -> Self {
        let elastic = Some(ElasticGroups {
            weights: groups.firsts(&self.weights),
            groups,
            ridge,
        });
        Self { elastic, ..self }
    }

    /// The least `lam` for which these correlations are dual feasible on the penalised entries.
    pub fn dual_norm<T: Scalar<Part = R>>(&self, correlations: &[T]) -> f64 {
        if let Some(elastic) = &self.elastic {
            return elastic.dual_norm(correlations, self.nonnegative);
        }
        let pairs = correlations.iter().zip(&self.weights);
        let ratio = |size: T::Real, weight: T::Real| {
            let ratio = (size / weight).real_f64();
            if weight > T::Real::of(0.0) {
                ratio
            } else {
                0.0
            }
        };
        match self.nonnegative {
            true => largest(pairs.map(|(&c, &weight)| ratio(dual_modulus(c, true), weight))),
            false => largest(pairs.map(|(&c, &weight)| ratio(dual_modulus(c, false), weight))),
        }
    }

    /// Projects `x` on the ball of this radius, and returns the threshold, which Newton's method
    /// finds from a guess. The signs must be allowed already.
    pub fn project<T: Scalar<Part = R>>(
        &self,
        x: &mut [T],
        radius: f64,
        mut threshold: f64,
    ) -> f64 {
        let mut last_slope = -1.0;
        for _ in 0..100 {
            let (mut total, mut slope) = (0.0, 0.0);
            for (&x, weight) in x.iter().zip(&self.weights) {
                let (size, weight) = (x.modulus().real_f64(), weight.real_f64());
                let kept = f64::from(size > threshold * weight) * weight;
                (total, slope) = (total + kept * size, slope + kept * weight);
            }
            if slope == last_slope || (slope == 0.0 && (threshold == 0.0 || radius == 0.0)) {
                break;
            }
            (threshold, last_slope) = (((total - radius) / slope).max(0.0), slope);
        }
        let cut = T::Real::of(if radius > 0.0 {
            threshold
        } else {
            2.0 * threshold
        });
        x.iter_mut()
            .zip(&self.weights)
            .for_each(|(x, &weight)| *x = x.shrink(cut * weight));
        threshold
    }
}

impl<T: Scalar> Penalty<T> for L1Norm<T::Part> {
    /// The signs are taken to be allowed.
    fn value(&self, x: &[T]) -> f64 {
        if let Some(elastic) = &self.elastic {
            return elastic.norm(x);
        }
        let blocks = x.chunks(BLOCK).zip(self.weights.chunks(BLOCK));
        blocks
            .flat_map(|(x, weights)| weighted_sums(x, weights))
            .sum()
    }

    fn prox(&self, step: f64, x: &[T], direction: &[T], out: &mut [T]) {
        let cut = T::Real::of(if self.elastic.is_some() { 0.0 } else { step });
        let (length, nonnegative) = (T::Real::of(step), self.nonnegative);
        let inputs = x.chunks(SHARE).zip(direction.chunks(SHARE));
        let shares = out.chunks_mut(SHARE).zip(self.weights.chunks(SHARE));
        parallel::for_each(
            4 * x.len(),
            shares.zip(inputs),
            |((out, weights), (x, slopes))| {
                vectorized(
                    #[inline(always)]
                    || {
                        for (((out, &weight), &x), slope) in
                            out.iter_mut().zip(weights).zip(x).zip(slopes)
                        {
                            *out = shrink(x + slope.scaled(length), cut * weight, nonnegative);
                        }
                    },
                );
            },
        );
        if let Some(elastic) = &self.elastic {
            elastic.shrink(out, step, 1.0);
        }
    }

    fn conjugate(&self, _: &[T]) -> f64 {
        0.0
    }

    fn profile(&self) -> Profile {
        let terms = self.weights.len();
        let total: f64 = self.weights.iter().map(|weight| weight.real_f64()).sum();
        Profile {
            terms,
            slope: total / terms as f64,
            is_curved: false,
        }
    }
}

/// `Σ w|x|` in independent lanes, which the compiler can vectorise.
fn weighted_sums<T: Scalar>(values: &[T], weights: &[T::Real]) -> [f64; LANES] {
    let (values, last_values) = values.as_chunks::<LANES>();
    let (weights, last_weights) = weights.as_chunks::<LANES>();
    vectorized(
        #[inline(always)]
        move || {
            let mut lanes = [T::Real::of(0.0); LANES];
            for (values, weights) in values.iter().zip(weights) {
                for i in 0..LANES {
                    lanes[i] += values[i].modulus() * weights[i];
                }
            }
            for (i, (&value, &weight)) in last_values.iter().zip(last_weights).enumerate() {
                lanes[i] += value.modulus() * weight;
            }
            lanes.map(Scalar::real_f64)
        },
    )
}

/// The most that a correlation gains from a unit entry, within the sign constraint.
#[inline(always)]
pub fn dual_modulus<T: Scalar>(correlation: T, nonnegative: bool) -> T::Real {
    if nonnegative {
        correlation.real()
    } else {
        correlation.modulus()
    }
}

/// The proximal map of `threshold |·|`, within the sign constraint.
#[inline(always)]
pub fn shrink<T: Scalar>(value: T, threshold: T::Real, nonnegative: bool) -> T {
    let barred = nonnegative & (value.real() < T::Real::of(0.0));
    if barred {
        T::zero()
    } else {
        value.shrink(threshold)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_projection_lands_on_the_ball() {
        let norm = L1Norm {
            weights: vec![1.0, 1.0, 2.0, 0.0],
            nonnegative: false,
            elastic: None,
        };
        let mut x = [4.0, -0.5, -3.0, 7.0];
        assert_eq!(norm.project(&mut x, 5.0, 0.0), 1.0);
        assert_eq!(x, [3.0, 0.0, -1.0, 7.0]);
    }
}
