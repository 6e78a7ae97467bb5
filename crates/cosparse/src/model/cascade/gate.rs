//! The nonlinearity of a stage.
//!
//! The analysis coefficients come in pairs `(a, b)`, which become `(a b / (1 + |b|), max(b, 0))`.
//! The first is a shrinkage of `a` whose strength `b` draws from the neighbourhood, as a scale
//! mixture's is; the second is a one-sided soft threshold.

use super::aligned::LANES;
use super::map::Map;
use crate::linalg::vectorized;

/// Gates vectors of so many channels.
#[inline(always)]
pub(crate) fn apply(vectors: &mut [f32], channels: usize) {
    vectorized(
        #[inline(always)]
        move || match channels.is_multiple_of(2 * LANES) {
            true => apply_by::<LANES>(vectors, channels),
            false => apply_by::<{ LANES / 2 }>(vectors, channels),
        },
    );
}

#[inline(always)]
fn apply_by<const N: usize>(vectors: &mut [f32], channels: usize) {
    for vector in vectors.chunks_exact_mut(channels) {
        let (firsts, seconds) = vector.split_at_mut(channels / 2);
        let firsts = firsts.as_chunks_mut::<N>().0.iter_mut();
        for (a, b) in firsts.zip(seconds.as_chunks_mut::<N>().0) {
            let (first, second) = (*a, *b);
            *a = std::array::from_fn(|i| first[i] * second[i] / (1.0 + second[i].abs()));
            *b = std::array::from_fn(|i| if second[i] > 0.0 { second[i] } else { 0.0 });
        }
    }
}

/// Turns the gradient of the result of [`apply`] into that of its `input`.
pub(crate) fn carry_back(input: &Map, gradient: &mut Map) {
    let channels = input.channels;
    let (inputs, vectors) = (&*input.values, &mut *gradient.values);
    vectorized(
        #[inline(always)]
        move || match channels.is_multiple_of(2 * LANES) {
            true => carry_back_by::<LANES>(inputs, vectors, channels),
            false => carry_back_by::<{ LANES / 2 }>(inputs, vectors, channels),
        },
    );
}

#[inline(always)]
fn carry_back_by<const N: usize>(inputs: &[f32], vectors: &mut [f32], channels: usize) {
    for (vector, input) in (vectors.chunks_exact_mut(channels)).zip(inputs.chunks_exact(channels)) {
        let (firsts, seconds) = vector.as_chunks_mut::<N>().0.split_at_mut(channels / 2 / N);
        let (a, b) = input.as_chunks::<N>().0.split_at(channels / 2 / N);
        for ((first, second), (&a, &b)) in firsts.iter_mut().zip(seconds).zip(a.iter().zip(b)) {
            let (of_first, of_second) = (*first, *second);
            let damping: [f32; N] = std::array::from_fn(|i| 1.0 / (1.0 + b[i].abs()));
            *first = std::array::from_fn(|i| of_first[i] * b[i] * damping[i]);
            *second = std::array::from_fn(|i| {
                let through = if b[i] > 0.0 { of_second[i] } else { 0.0 };
                through + of_first[i] * a[i] * damping[i] * damping[i]
            });
        }
    }
}
