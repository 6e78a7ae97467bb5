//! The four number types, behind one trait.

use std::fmt::{Debug, Display};
use std::iter::Sum;
use std::ops::Neg;

use bytemuck::Pod;
use faer::traits::{ComplexField, RealField};
use num_traits::{Float, FloatConst, NumAssign};
use pulp::Simd;

/// A single-precision complex number.
#[allow(non_camel_case_types)]
pub type c32 = num_complex::Complex<f32>;
/// A double-precision complex number.
#[allow(non_camel_case_types)]
pub type c64 = num_complex::Complex<f64>;

/// `f32` or `f64`.
pub trait Real: Scalar<Part = Self, Wide = f64> + Float + FloatConst + rustfft::FftNum {}
impl Real for f32 {}
impl Real for f64 {}

/// `f32`, `f64`, [`c32`] or [`c64`]. `T::Real` is the type of its modulus.
pub trait Scalar:
    ComplexField<Real = <Self as Scalar>::Part>
    + Lanes
    + Default
    + Debug
    + Display
    + NumAssign
    + Neg<Output = Self>
    + Sum
    + Send
    + Sync
{
    /// The same as `Self::Real`; naming it here gives that type its bounds.
    type Part: Real + RealField;
    /// The double-precision type of the same kind.
    type Wide: Scalar<Part = f64, Wide = Self::Wide>;
    /// The single-precision type of the same kind.
    type Narrow: Scalar<Part = f32>;
    /// Whether there is an imaginary part.
    const IS_COMPLEX: bool;
    /// The spacing of numbers near one.
    const PRECISION: f64;

    /// `re + i im`; a real type drops `im`.
    fn from_parts(re: Self::Real, im: Self::Real) -> Self;
    /// The real part.
    fn real(self) -> Self::Real;
    /// The imaginary part.
    fn imag(self) -> Self::Real;
    /// The real part, in double precision.
    fn real_f64(self) -> f64;
    /// The nearest value to a real number.
    fn of(value: f64) -> Self;

    /// A real number as this type.
    #[inline(always)]
    fn from_real(re: Self::Real) -> Self {
        Self::from_parts(re, Self::Real::of(0.0))
    }

    /// The nearest value of another type; a real type drops the imaginary part.
    #[inline(always)]
    fn cast<U: Scalar>(self) -> U {
        U::from_parts(
            U::Real::of(self.real_f64()),
            U::Real::of(self.imag().real_f64()),
        )
    }

    /// [`cast`](Self::cast) of the product with `factor`, which has room in double precision.
    #[inline(always)]
    fn rescaled<U: Scalar>(self, factor: f64) -> U {
        self.cast::<Self::Wide>().scaled(factor).cast()
    }

    /// The complex conjugate.
    #[inline(always)]
    fn conjugate(self) -> Self {
        Self::from_parts(self.real(), -self.imag())
    }

    /// The product with a real number.
    #[inline(always)]
    fn scaled(self, factor: Self::Real) -> Self {
        Self::from_parts(self.real() * factor, self.imag() * factor)
    }

    /// `Re(conj(self) other)`.
    #[inline(always)]
    fn real_product(self, other: Self) -> Self::Real {
        if Self::IS_COMPLEX {
            self.real() * other.real() + self.imag() * other.imag()
        } else {
            self.real() * other.real()
        }
    }

    /// `|self|²`.
    #[inline(always)]
    fn modulus_sq(self) -> Self::Real {
        self.real_product(self)
    }

    /// `|self|`. For speed a complex one is squared first, so bring data near unit scale.
    #[inline(always)]
    fn modulus(self) -> Self::Real {
        if Self::IS_COMPLEX {
            Float::sqrt(self.modulus_sq())
        } else {
            Float::abs(self.real())
        }
    }

    /// The proximal map of `threshold |·|`: moves toward zero by `threshold`, and stops there.
    #[inline(always)]
    fn shrink(self, threshold: Self::Real) -> Self {
        let size = self.modulus();
        let kept = if Self::IS_COMPLEX {
            self.scaled((size - threshold) / size)
        } else {
            Self::from_real((size - threshold).copysign(self.real()))
        };
        if size <= threshold {
            Self::zero()
        } else {
            kept
        }
    }

    /// Whether neither part is NaN or infinite.
    #[inline(always)]
    fn finite(self) -> bool {
        Float::is_finite(self.real()) & Float::is_finite(self.imag())
    }
}

/// A scalar's SIMD register, for kernels written once for every type and instruction set.
pub trait Lanes: Pod {
    /// One register.
    type Register<S: Simd>: Pod;
    /// The value in every lane.
    fn splat<S: Simd>(simd: S, value: Self) -> Self::Register<S>;
    /// `a b + c`.
    fn fused<S: Simd>(
        simd: S,
        a: Self::Register<S>,
        b: Self::Register<S>,
        c: Self::Register<S>,
    ) -> Self::Register<S>;
    /// `conj(a) b + c`.
    fn conj_fused<S: Simd>(
        simd: S,
        a: Self::Register<S>,
        b: Self::Register<S>,
        c: Self::Register<S>,
    ) -> Self::Register<S>;
    /// `a + b`.
    fn plus<S: Simd>(simd: S, a: Self::Register<S>, b: Self::Register<S>) -> Self::Register<S>;
    /// The sum of the lanes.
    fn total<S: Simd>(simd: S, a: Self::Register<S>) -> Self;

    /// The whole registers at the start of a slice, and what is left over.
    #[inline(always)]
    fn registers<S: Simd>(values: &[Self]) -> (&[Self::Register<S>], &[Self]) {
        let lanes = size_of::<Self::Register<S>>() / size_of::<Self>();
        let (head, tail) = values.split_at(values.len() / lanes * lanes);
        (bytemuck::cast_slice(head), tail)
    }

    /// [`Lanes::registers`], to write to.
    #[inline(always)]
    fn registers_mut<S: Simd>(values: &mut [Self]) -> (&mut [Self::Register<S>], &mut [Self]) {
        let lanes = size_of::<Self::Register<S>>() / size_of::<Self>();
        let (head, tail) = values.split_at_mut(values.len() / lanes * lanes);
        (bytemuck::cast_slice_mut(head), tail)
    }
}

macro_rules! lanes {
    ($t:ty, $register:ident, $splat:ident, $fused:ident, $conj:ident, $add:ident, $sum:ident) => {
        impl Lanes for $t {
            type Register<S: Simd> = S::$register;
            #[inline(always)]
            fn splat<S: Simd>(simd: S, value: Self) -> S::$register {
                simd.$splat(value)
            }
            #[inline(always)]
            fn fused<S: Simd>(
                simd: S,
                a: S::$register,
                b: S::$register,
                c: S::$register,
            ) -> S::$register {
                simd.$fused(a, b, c)
            }
            #[inline(always)]
            fn conj_fused<S: Simd>(
                simd: S,
                a: S::$register,
                b: S::$register,
                c: S::$register,
            ) -> S::$register {
                simd.$conj(a, b, c)
            }
            #[inline(always)]
            fn plus<S: Simd>(simd: S, a: S::$register, b: S::$register) -> S::$register {
                simd.$add(a, b)
            }
            #[inline(always)]
            fn total<S: Simd>(simd: S, a: S::$register) -> Self {
                simd.$sum(a)
            }
        }
    };
}
lanes! { f32, f32s, splat_f32s, mul_add_e_f32s, mul_add_e_f32s, add_f32s, reduce_sum_f32s }
lanes! { f64, f64s, splat_f64s, mul_add_e_f64s, mul_add_e_f64s, add_f64s, reduce_sum_f64s }
lanes! { c32, c32s, splat_c32s, mul_add_e_c32s, conj_mul_add_e_c32s, add_c32s, reduce_sum_c32s }
lanes! { c64, c64s, splat_c64s, mul_add_e_c64s, conj_mul_add_e_c64s, add_c64s, reduce_sum_c64s }

macro_rules! scalar {
    ($t:ty, $real:ty, $narrow:ty, $wide:ty, $complex:expr, $join:expr, $split:expr) => {
        impl Scalar for $t {
            type Part = $real;
            type Wide = $wide;
            type Narrow = $narrow;
            const IS_COMPLEX: bool = $complex;
            const PRECISION: f64 = <$real>::EPSILON as f64;
            #[inline(always)]
            fn from_parts(re: $real, im: $real) -> Self {
                $join(re, im)
            }
            #[inline(always)]
            fn real(self) -> $real {
                $split(self).0
            }
            #[inline(always)]
            fn imag(self) -> $real {
                $split(self).1
            }
            #[inline(always)]
            fn real_f64(self) -> f64 {
                self.real().into()
            }
            #[inline(always)]
            fn of(value: f64) -> Self {
                Self::from_parts(value as $real, 0.0)
            }
        }
    };
}
scalar! { f32, f32, f32, f64, false, |re, _| re, |x| (x, 0.0) }
scalar! { f64, f64, f32, f64, false, |re, _| re, |x| (x, 0.0) }
scalar! { c32, f32, c32, c64, true, c32::new, |z: c32| (z.re, z.im) }
scalar! { c64, f64, c32, c64, true, c64::new, |z: c64| (z.re, z.im) }
