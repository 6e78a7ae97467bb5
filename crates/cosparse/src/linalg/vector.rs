//! Kernels on slices. Sizes come back as `f64`, so that single-precision data keeps its range.

use std::any::{Any, TypeId};
use std::borrow::Cow;

use pulp::{Simd, WithSimd};

use super::simd::arch;
use super::{Scalar, vectorized};
use crate::{Error, Result};

/// Sums longer than this go on in double precision.
const BLOCK: usize = 2048;

/// `aᴴ b`.
pub fn dot<T: Scalar>(a: &[T], b: &[T]) -> T {
    dots([a], b)[0]
}

/// `aᴴ b` for several `a`, reading `b` once.
#[inline(never)]
pub fn dots<T: Scalar, const K: usize>(a: [&[T]; K], b: &[T]) -> [T; K] {
    struct Kernel<'a, T, const K: usize>([&'a [T]; K], &'a [T]);
    impl<T: Scalar, const K: usize> WithSimd for Kernel<'_, T, K> {
        type Output = [T; K];
        #[inline(always)]
        fn with_simd<S: Simd>(self, simd: S) -> [T; K] {
            dots_with(simd, self.0, self.1)
        }
    }
    arch().dispatch(Kernel(a, b))
}

/// [`dots`], inside a kernel that has chosen its instruction set.
#[inline(always)]
pub fn dots_with<S: Simd, T: Scalar, const K: usize>(simd: S, a: [&[T]; K], b: &[T]) -> [T; K] {
    let (registers, tail) = T::registers::<S>(b);
    let mut heads = [registers; K];
    for k in 0..K {
        assert_eq!(a[k].len(), b.len());
        heads[k] = &T::registers::<S>(a[k]).0[..registers.len()];
    }
    // Independent sums hide the latency of the multiply-add.
    let ways = if K == 1 { 4 } else { 2 };
    let mut sums = [[T::splat(simd, T::zero()); 4]; K];
    let whole = registers.len() / ways * ways;
    for (start, group) in registers.chunks_exact(ways).enumerate() {
        for k in 0..K {
            let head = &heads[k][start * ways..][..ways];
            for way in 0..ways {
                sums[k][way] = T::conj_fused(simd, head[way], group[way], sums[k][way]);
            }
        }
    }
    let mut products = [T::zero(); K];
    for k in 0..K {
        let mut sum = sums[k][0];
        for &other in &sums[k][1..ways] {
            sum = T::plus(simd, sum, other);
        }
        for i in whole..registers.len() {
            sum = T::conj_fused(simd, heads[k][i], registers[i], sum);
        }
        products[k] = T::total(simd, sum);
        for (&a, &b) in a[k][b.len() - tail.len()..].iter().zip(tail) {
            products[k] += a.conjugate() * b;
        }
    }
    products
}

/// `y += factor x`.
pub fn add_scaled<T: Scalar>(y: &mut [T], factor: T, x: &[T]) {
    add_combination(y, [factor], [x]);
}

/// `y += share (x - y)`.
pub(crate) fn blend(y: &mut [f32], share: f32, x: &[f32]) {
    (y.iter_mut().zip(x)).for_each(|(y, x)| *y += share * (x - *y));
}

/// `y += Σ factors[k] x[k]`, writing `y` once.
#[inline(never)]
pub fn add_combination<T: Scalar, const K: usize>(y: &mut [T], factors: [T; K], x: [&[T]; K]) {
    struct Kernel<'a, T, const K: usize>(&'a mut [T], [T; K], [&'a [T]; K]);
    impl<T: Scalar, const K: usize> WithSimd for Kernel<'_, T, K> {
        type Output = ();
        #[inline(always)]
        fn with_simd<S: Simd>(self, simd: S) {
            let Self(y, factors, x) = self;
            let lanes = size_of::<T::Register<S>>() / size_of::<T>();
            if y.len() < 8 * lanes {
                return add_combination_with(simd, y, factors, x);
            }
            // A load across two cache lines takes twice as long, so the middle follows the first
            // `x`'s alignment. The ends are whole registers that overlap it, and round as it does.
            let first = x[0].as_ptr().addr().wrapping_neg() / size_of::<T>() % lanes;
            let (last, whole) = (y.len() - lanes, (y.len() - first) / lanes * lanes);
            let mut ends = [
                T::registers::<S>(y).0[0],
                T::registers::<S>(&y[last..]).0[0],
            ];
            let (head, tail) = bytemuck::cast_slice_mut::<_, T>(&mut ends).split_at_mut(lanes);
            add_combination_with(simd, head, factors, pieces(x, 0, lanes));
            add_combination_with(simd, tail, factors, pieces(x, last, lanes));
            add_combination_with(
                simd,
                &mut y[first..][..whole],
                factors,
                pieces(x, first, whole),
            );
            y[..lanes].copy_from_slice(head);
            y[last..].copy_from_slice(tail);
        }
    }
    assert!(x.iter().all(|x| x.len() == y.len()));
    arch().dispatch(Kernel(y, factors, x));
}

#[inline(always)]
fn pieces<T, const K: usize>(mut slices: [&[T]; K], start: usize, len: usize) -> [&[T]; K] {
    for slice in &mut slices {
        *slice = &slice[start..][..len];
    }
    slices
}

/// [`add_combination`], inside a kernel that has chosen its instruction set.
#[inline(always)]
pub fn add_combination_with<S: Simd, T: Scalar, const K: usize>(
    simd: S,
    y: &mut [T],
    factors: [T; K],
    x: [&[T]; K],
) {
    let len = y.len();
    let (registers, tail) = T::registers_mut::<S>(y);
    let mut splats = [T::splat(simd, T::zero()); K];
    let mut heads: [&[T::Register<S>]; K] = [&[]; K];
    for k in 0..K {
        assert_eq!(x[k].len(), len);
        splats[k] = T::splat(simd, factors[k]);
        heads[k] = &T::registers::<S>(x[k]).0[..registers.len()];
    }
    for i in 0..registers.len() {
        let mut sum = registers[i];
        for k in 0..K {
            sum = T::fused(simd, splats[k], heads[k][i], sum);
        }
        registers[i] = sum;
    }
    let start = len - tail.len();
    for (i, y) in tail.iter_mut().enumerate() {
        for k in 0..K {
            *y += factors[k] * x[k][start + i];
        }
    }
}

/// `x *= factor`.
#[inline(never)]
pub fn scale<T: Scalar>(x: &mut [T], factor: f64) {
    let factor = T::Real::of(factor);
    vectorized(
        #[inline(always)]
        || parts_mut(x).iter_mut().for_each(|x| *x *= factor),
    );
}

/// The real numbers in a slice, with real and imaginary parts interleaved.
pub fn parts<T: Scalar>(x: &[T]) -> &[T::Real] {
    bytemuck::cast_slice(x)
}

/// [`parts`], to write to.
pub fn parts_mut<T: Scalar>(x: &mut [T]) -> &mut [T::Real] {
    bytemuck::cast_slice_mut(x)
}

/// `Re(aᴴ b)`, accurate on long single-precision vectors too.
pub fn real_dot<T: Scalar>(a: &[T], b: &[T]) -> f64 {
    assert_eq!(a.len(), b.len());
    let blocks = parts(a).chunks(BLOCK).zip(parts(b).chunks(BLOCK));
    blocks.fold(0.0, |sum, (a, b)| sum + dot(a, b).real_f64())
}

/// `|x|₂`, with no overflow or underflow on the way. NaN or infinite if an entry is.
#[inline(never)]
pub fn norm<T: Scalar>(x: &[T]) -> f64 {
    let square = real_dot(x, x);
    let smallest_exact = <T::Real as num_traits::Float>::min_positive_value().real_f64();
    if square.is_nan() || (square.is_finite() && square * T::PRECISION > smallest_exact) {
        return square.sqrt();
    }
    let sizes = parts(x).iter().map(|part| part.real_f64().abs());
    let largest = sizes.clone().fold(0.0, f64::max);
    if largest == 0.0 {
        return 0.0;
    }
    largest
        * sizes
            .map(|size| (size / largest).powi(2))
            .sum::<f64>()
            .sqrt()
}

/// The largest of some numbers, or zero; NaN does not count. It vectorises, unlike a fold of floats.
#[inline(always)]
pub(crate) fn largest(values: impl Iterator<Item = f64>) -> f64 {
    // The bits of positive numbers are in the same order as they.
    let bits = |value: f64| {
        if value > 0.0 {
            value.to_bits() as i64
        } else {
            0
        }
    };
    vectorized(
        #[inline(always)]
        move || f64::from_bits(values.map(bits).fold(0, i64::max) as u64),
    )
}

/// The power of two below a size, by which scaling is exact; one for zero.
pub fn unit_of(size: f64) -> f64 {
    if size.is_normal() {
        const EXPONENT: u64 = 0x7ff << 52;
        f64::from_bits(size.to_bits() & EXPONENT)
    } else {
        1.0
    }
}

/// `x` divided by the [unit](unit_of) of its norm, and that unit.
pub fn near_unit_norm<T: Scalar>(x: &[T]) -> (Vec<T>, f64) {
    let unit = unit_of(norm(x));
    (rescaled(x, 1.0 / unit), unit)
}

/// [`Scalar::rescaled`] of each value.
pub fn rescaled<T: Scalar, U: Scalar>(x: &[T], factor: f64) -> Vec<U> {
    x.iter().map(|x| x.rescaled(factor)).collect()
}

/// The same values as another scalar type.
pub fn cast<T: Scalar, U: Scalar>(x: &[T]) -> Vec<U> {
    x.iter().map(|&x| x.cast()).collect()
}

/// [`cast`], without a copy if the type is the same.
pub(crate) fn viewed_as<T: Scalar, U: Scalar>(x: &[T]) -> Cow<'_, [U]> {
    match TypeId::of::<T>() == TypeId::of::<U>() {
        true => Cow::Borrowed(bytemuck::cast_slice(x)),
        false => Cow::Owned(cast(x)),
    }
}

/// [`viewed_as`], for values that are not needed again.
pub(crate) fn converted<T: Scalar, U: Scalar>(x: Vec<T>) -> Vec<U> {
    let mut held = Some(x);
    let same = (&mut held as &mut dyn Any).downcast_mut::<Option<Vec<U>>>();
    same.and_then(Option::take)
        .unwrap_or_else(|| cast(&held.unwrap_or_default()))
}

/// Refuses NaN and infinity, naming the first one's position in a row-major array of this shape.
#[inline(never)]
pub fn ensure_finite<T: Scalar>(name: &str, values: &[T], shape: &[usize]) -> Result<()> {
    if real_dot(values, values).is_finite() {
        return Ok(());
    }
    let Some(mut index) = values.iter().position(|value| !value.finite()) else {
        return Ok(());
    };
    let mut position = vec![0; shape.len()];
    for (coordinate, &size) in position.iter_mut().zip(shape).rev() {
        (*coordinate, index) = (index % size, index / size);
    }
    let name = name.to_owned();
    Err(Error::NonFinite { name, position })
}

/// `|a - b|₂`, for data near unit scale.
#[inline(never)]
pub fn distance<T: Scalar>(a: &[T], b: &[T]) -> f64 {
    assert_eq!(a.len(), b.len());
    let (mut difference, mut sum) = ([T::zero(); 256], 0.0);
    for (a, b) in a.chunks(256).zip(b.chunks(256)) {
        let difference = &mut difference[..a.len()];
        difference
            .iter_mut()
            .zip(a)
            .zip(b)
            .for_each(|((out, &a), &b)| *out = a - b);
        sum += real_dot(difference, difference);
    }
    sum.sqrt()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::c64;
    use crate::linalg::random::{gaussian, generator};

    #[test]
    fn kernels_match_direct_sums_at_every_length_and_alignment() {
        let [a, b] = [0, 1].map(|seed| gaussian::<c64>(&mut generator(seed), 110));
        for (start, len) in (0..400).map(|at| (at % 4, at / 4)) {
            let (a, b, factor) = (&a[start..][..len], &b[..len], c64::new(0.5, -2.0));
            let product: c64 = a.iter().zip(b).map(|(a, b)| a.conj() * b).sum();
            assert!((dot(a, b) - product).norm() + (real_dot(a, b) - product.re).abs() < 1e-12);
            let mut sum = b.to_vec();
            add_scaled(&mut sum, factor, a);
            assert!((0..len).all(|i| (sum[i] - b[i] - factor * a[i]).norm() < 1e-14));
        }
    }

    #[test]
    fn a_norm_neither_overflows_nor_underflows() {
        for size in [1e-300, 1e300] {
            assert!((norm(&[3.0 * size, 4.0 * size]) / size - 5.0).abs() < 1e-14);
        }
    }
}
