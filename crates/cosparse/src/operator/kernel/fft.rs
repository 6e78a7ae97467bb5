//! The fast Fourier transform over every axis of an array.

use std::any::Any;
use std::sync::Arc;

use num_complex::Complex;
use realfft::{ComplexToReal, RealFftPlanner, RealToComplex};
use rustfft::{Fft, FftPlanner};

use super::grid::for_each_share;
use super::lines::Axis;
use super::{Direction, Scratch};
use crate::error::ensure;
use crate::linalg::vectorized;
use crate::{Real, Result, Scalar};

/// The longest axis to plan for: a plan takes several times the memory of one line.
const LONGEST_AXIS: usize = 1 << 28;

/// The forward and the inverse transform of complex lines.
pub type Plans<R> = [Arc<dyn Fft<R>>; 2];
/// The forward and the inverse transform of real lines.
pub type RealPlans<R> = (Arc<dyn RealToComplex<R>>, Arc<dyn ComplexToReal<R>>);

/// The planners are slow to compile. Functions that are not generic keep other crates from
/// compiling them again.
macro_rules! planner {
    ($name:ident, $real:ty) => {
        #[inline(never)]
        fn $name(len: usize, real: bool) -> Box<dyn Any> {
            if real {
                let mut planner = RealFftPlanner::<$real>::new();
                return Box::new((planner.plan_fft_forward(len), planner.plan_fft_inverse(len)));
            }
            let mut planner = FftPlanner::<$real>::new();
            Box::new([planner.plan_fft_forward(len), planner.plan_fft_inverse(len)])
        }
    };
}
planner!(plan_single, f32);
planner!(plan_double, f64);

fn plan<R: Real, P: 'static>(len: usize, real: bool) -> Result<P> {
    ensure!(
        len <= LONGEST_AXIS,
        "an axis of {len} entries is too long to transform: the limit is {LONGEST_AXIS}"
    );
    let planner = if size_of::<R>() == 4 {
        plan_single
    } else {
        plan_double
    };
    Ok(*planner(len, real)
        .downcast()
        .expect("there are two real types"))
}

/// Plans the transforms of complex lines.
pub fn plan_complex<R: Real>(len: usize) -> Result<Plans<R>> {
    plan::<R, _>(len, false)
}

/// Plans the transforms of real lines.
pub fn plan_real<R: Real>(len: usize) -> Result<RealPlans<R>> {
    plan::<R, _>(len, true)
}

/// The unnormalised transform of complex arrays of one shape.
pub struct GridFft<R: Real> {
    axes: Vec<(Axis, Plans<R>)>,
    scratch: Scratch<Complex<R>>,
}

impl<R: Real> GridFft<R> {
    pub fn new(shape: &[usize]) -> Result<Self> {
        Self::of_blocks(shape, 1)
    }

    /// The transform of arrays that have one more axis, of `block` entries, which is left alone.
    pub fn of_blocks(shape: &[usize], block: usize) -> Result<Self> {
        let axes = Axis::all(shape).map(|Axis { len, stride }| {
            let stride = stride * block;
            Ok((Axis { len, stride }, plan_complex(len)?))
        });
        Ok(Self {
            axes: axes.collect::<Result<_>>()?,
            scratch: Scratch::default(),
        })
    }

    /// The transform along only the axes that are `chosen`.
    pub fn along(mut self, chosen: &dyn Fn(Axis) -> bool) -> Self {
        self.axes.retain(|(axis, _)| chosen(*axis));
        self
    }

    /// The factor by which a transform and its adjoint together multiply.
    pub fn gain(&self) -> usize {
        self.axes.iter().map(|(axis, _)| axis.len).product()
    }

    pub fn transform(&self, data: &mut [Complex<R>], direction: Direction) {
        for (axis, plans) in &self.axes {
            let plan = &plans[direction as usize];
            let room = plan.get_inplace_scratch_len();
            axis.transform(data, &self.scratch, room, &|lines, room| {
                plan.process_with_scratch(lines, room);
            });
        }
    }
}

/// Multiplies each frequency by a real gain.
#[inline(never)]
pub fn filter<R: Real>(spectrum: &mut [Complex<R>], gains: &[R]) {
    for_each_share(spectrum, 2, &|start, share| {
        let terms = share.iter_mut().zip(&gains[start..]);
        vectorized(
            #[inline(always)]
            move || terms.for_each(|(value, &gain)| *value = value.scale(gain)),
        );
    });
}

/// Complex numbers, or an even number of reals, as the type that the plans take.
pub fn as_complex<T: Scalar>(values: &mut [T]) -> &mut [Complex<T::Part>] {
    bytemuck::cast_slice_mut(values)
}

/// The least length, from `len` up, that has only small factors.
pub fn fast_length(len: usize) -> usize {
    let odd_parts = [1, 3, 5, 9, 15, 27, 45, 81, 135];
    let lengths = odd_parts.map(|odd| odd * len.div_ceil(odd).next_power_of_two());
    lengths.into_iter().fold(usize::MAX, usize::min)
}
