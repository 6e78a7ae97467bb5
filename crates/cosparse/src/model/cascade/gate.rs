//! The nonlinearity of a stage.
//!
//! The analysis coefficients come in pairs `(a, b)`, which become `(a b / (1 + |b|), max(b, 0))`.
//! The first is a shrinkage of `a` whose strength `b` draws from the neighbourhood, as a scale
//! mixture's is; the second is a one-sided soft threshold.

use super::map::Map;
use super::resample::for_each_row;
use crate::linalg::vectorized;

pub(crate) fn apply(map: &mut Map) {
    let channels = map.channels;
    for_each_row(map, |_, row| {
        vectorized(
            #[inline(always)]
            || {
                for vector in row.chunks_exact_mut(channels) {
                    let (firsts, seconds) = vector.split_at_mut(channels / 2);
                    for (a, b) in firsts
                        .as_chunks_mut::<8>()
                        .0
                        .iter_mut()
                        .zip(seconds.as_chunks_mut::<8>().0)
                    {
                        let (first, second) = (*a, *b);
                        *a =
                            std::array::from_fn(|i| first[i] * second[i] / (1.0 + second[i].abs()));
                        *b = std::array::from_fn(|i| if second[i] > 0.0 { second[i] } else { 0.0 });
                    }
                }
            },
        );
    });
}

/// Turns the gradient of the result of [`apply`] into that of its `input`.
pub(crate) fn carry_back(input: &Map, gradient: &mut Map) {
    let channels = input.channels;
    vectorized(
        #[inline(always)]
        || {
            for (vector, input) in gradient
                .values
                .chunks_exact_mut(channels)
                .zip(input.values.chunks_exact(channels))
            {
                let (firsts, seconds) = vector.split_at_mut(channels / 2);
                let (a, b) = input.split_at(channels / 2);
                for ((first, second), (&a, &b)) in
                    firsts.iter_mut().zip(seconds).zip(a.iter().zip(b))
                {
                    let damping = 1.0 / (1.0 + b.abs());
                    *second = if b > 0.0 { *second } else { 0.0 } + *first * a * damping * damping;
                    *first *= b * damping;
                }
            }
        },
    );
}
