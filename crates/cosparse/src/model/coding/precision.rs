//! The two precisions in which signals are coded: their tolerances, and their SIMD instructions.

use pulp::Simd;

use crate::Real;

/// `f32` or `f64`. Every tolerance is for signals and atoms of unit norm.
pub(super) trait Precision: Real {
    /// Whether a hard signal is handed on to a wider type.
    const IS_SINGLE: bool;
    /// An atom with less than this squared norm outside the support's span counts as inside it.
    const DEPENDENT: Self;
    /// Such a squared norm may be all rounding error up to this size.
    const LEAST_ROOM: Self;
    /// A correlation that exceeds its penalty by less than this is rounding error.
    const ROUNDING: Self;
    /// The error in a squared residual, which comes by subtraction.
    const RESIDUAL_ERROR: f64;

    fn minus<S: Simd>(simd: S, a: Self::Register<S>, b: Self::Register<S>) -> Self::Register<S>;
    fn times<S: Simd>(simd: S, a: Self::Register<S>, b: Self::Register<S>) -> Self::Register<S>;
    fn over<S: Simd>(simd: S, a: Self::Register<S>, b: Self::Register<S>) -> Self::Register<S>;
    fn larger<S: Simd>(simd: S, a: Self::Register<S>, b: Self::Register<S>) -> Self::Register<S>;
    fn magnitude<S: Simd>(simd: S, a: Self::Register<S>) -> Self::Register<S>;
    /// `if a > b { yes } else { no }` in each lane.
    fn if_greater<S: Simd>(simd: S, a_b_yes_no: [Self::Register<S>; 4]) -> Self::Register<S>;
    fn largest_lane<S: Simd>(simd: S, a: Self::Register<S>) -> Self;
    fn least_lane<S: Simd>(simd: S, a: Self::Register<S>) -> Self;

    /// 0, 1, 2, … across the lanes.
    #[inline(always)]
    fn lane_numbers<S: Simd>() -> Self::Register<S> {
        let numbers: [Self; 16] = std::array::from_fn(|lane| Self::of(lane as f64));
        Self::registers::<S>(&numbers).0[0]
    }
}

macro_rules! instructions {
    ($($binary:ident = $of:ident),+; $abs:ident, $select:ident, $greater:ident, $max:ident, $min:ident) => {
        $(#[inline(always)]
        fn $binary<S: Simd>(simd: S, a: Self::Register<S>, b: Self::Register<S>) -> Self::Register<S> {
            simd.$of(a, b)
        })+
        #[inline(always)]
        fn magnitude<S: Simd>(simd: S, a: Self::Register<S>) -> Self::Register<S> {
            simd.$abs(a)
        }
        #[inline(always)]
        fn if_greater<S: Simd>(simd: S, [a, b, yes, no]: [Self::Register<S>; 4]) -> Self::Register<S> {
            simd.$select(simd.$greater(a, b), yes, no)
        }
        #[inline(always)]
        fn largest_lane<S: Simd>(simd: S, a: Self::Register<S>) -> Self {
            simd.$max(a)
        }
        #[inline(always)]
        fn least_lane<S: Simd>(simd: S, a: Self::Register<S>) -> Self {
            simd.$min(a)
        }
    };
}

impl Precision for f32 {
    const IS_SINGLE: bool = true;
    const DEPENDENT: f32 = 1e-4;
    const LEAST_ROOM: f32 = 1e-6;
    const ROUNDING: f32 = 3e-7;
    const RESIDUAL_ERROR: f64 = 2e-6;
    instructions! {
        minus = sub_f32s, times = mul_f32s, over = div_f32s, larger = max_f32s;
        abs_f32s, select_f32s, greater_than_f32s, reduce_max_f32s, reduce_min_f32s
    }
}

impl Precision for f64 {
    const IS_SINGLE: bool = false;
    const DEPENDENT: f64 = 1e-12;
    const LEAST_ROOM: f64 = 1e-12;
    const ROUNDING: f64 = 1e-12;
    const RESIDUAL_ERROR: f64 = 1e-14;
    instructions! {
        minus = sub_f64s, times = mul_f64s, over = div_f64s, larger = max_f64s;
        abs_f64s, select_f64s, greater_than_f64s, reduce_max_f64s, reduce_min_f64s
    }
}
