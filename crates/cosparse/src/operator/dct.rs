//! The orthonormal discrete cosine transform of type II, by a real FFT of the same length.
//!
//! Source: Makhoul, "A fast cosine transform in one and two dimensions", 1980.

use std::f64::consts::PI;

use num_complex::Complex;

use super::Operator;
use super::interface::built_in;
use super::kernel::fft::{RealPlans, as_complex, plan_real};
use super::kernel::grid::{self, checked_size};
use super::kernel::lines::Axis;
use super::kernel::{Direction, Scratch, reals_in};
use crate::linalg::vector::parts_mut;
use crate::linalg::vectorized;
use crate::{Real, Result, Scalar};

/// About this many of the lowest frequencies make band 0.
const COARSEST_BAND: usize = 8;

/// The orthonormal cosine transform (type II) over every axis.
///
/// Its [`bands`](Operator::bands) are half-octaves of the radial frequency.
///
/// ```
/// use cosparse::{Operator, operator::Dct};
///
/// let mut coefficients = [0.0_f64; 4];
/// Dct::new(&[2, 2])?.apply(&[1.0; 4], &mut coefficients)?;
/// assert!((coefficients[0] - 2.0).abs() < 1e-15 && coefficients[3].abs() < 1e-15);
/// # Ok::<(), cosparse::Error>(())
/// ```
pub struct Dct<T: Scalar> {
    shape: Vec<usize>,
    axes: Vec<(Axis, LineDct<T::Part>)>,
    scratch: Scratch<T::Part>,
}

impl<T: Scalar> Dct<T> {
    /// The transform of signals of this shape.
    pub fn new(shape: &[usize]) -> Result<Self> {
        checked_size("the signal", shape)?;
        let axes = Axis::all(shape).map(|mut axis| {
            // The two parts of a complex signal are separate real lines.
            axis.stride *= reals_in::<T>();
            Ok((axis, LineDct::new(axis.len)?))
        });
        Ok(Self {
            shape: shape.to_vec(),
            axes: axes.collect::<Result<_>>()?,
            scratch: Scratch::default(),
        })
    }

    fn transform(&self, x: &[T], out: &mut [T], direction: Direction) -> Result<()> {
        grid::copy(x, out);
        for (axis, dct) in &self.axes {
            axis.transform(parts_mut(out), &self.scratch, dct.room(), &|lines, room| {
                for line in lines.chunks_exact_mut(axis.len) {
                    dct.transform(line, room, direction);
                }
            });
        }
        Ok(())
    }
}

impl<T: Scalar> Operator<T> for Dct<T> {
    built_in!(unitary shape);

    fn apply(&self, x: &[T], out: &mut [T]) -> Result<()> {
        self.transform(x, out, Direction::Forward)
    }

    fn adjoint(&self, y: &[T], out: &mut [T]) -> Result<()> {
        self.transform(y, out, Direction::Adjoint)
    }

    fn bands(&self) -> Option<Vec<u32>> {
        Some(half_octaves(&self.shape))
    }
}

fn half_octaves(shape: &[usize]) -> Vec<u32> {
    let longest = shape.iter().fold(1, |longest, &n| n.max(longest)) as f64;
    let squares = grid::outer_sum(shape, |axis, k| {
        (k as f64 * longest / shape[axis] as f64).powi(2)
    });
    let rings = squares.iter().map(|square| square.max(1.0).log2() as usize);
    let mut counts = [0; usize::BITS as usize + 8];
    rings.clone().for_each(|ring| counts[ring] += 1);
    // A ring too small for statistics of its own shares a band with the next.
    let (mut band, mut held, mut left) = (0, 0, squares.len());
    let labels = counts.map(|count| {
        if held >= COARSEST_BAND && left >= COARSEST_BAND {
            (band, held) = (band + 1, 0);
        }
        (held, left) = (held + count, left - count);
        band
    });
    rings.map(|ring| labels[ring]).collect()
}

/// The transform of one real line.
struct LineDct<R> {
    plans: RealPlans<R>,
    /// `√(2/n) exp(-iπk/2n)` for `k` up to `n / 2`.
    twiddles: Vec<Complex<R>>,
}

impl<R: Real> LineDct<R> {
    fn new(len: usize) -> Result<Self> {
        let n = len as f64;
        let twiddle = |k| Complex::from_polar((2.0 / n).sqrt(), -PI * k as f64 / (2.0 * n));
        let twiddles = (0..=len / 2).map(twiddle);
        Ok(Self {
            plans: plan_real(len)?,
            twiddles: twiddles
                .map(|w| Complex::new(R::of(w.re), R::of(w.im)))
                .collect(),
        })
    }

    fn room(&self) -> usize {
        let (forward, inverse) = &self.plans;
        let own = forward.get_scratch_len().max(inverse.get_scratch_len());
        forward.len() + 2 * (self.twiddles.len() + own)
    }

    #[inline(never)]
    fn transform(&self, line: &mut [R], room: &mut [R], direction: Direction) {
        let (shuffled, room) = room[..self.room()].split_at_mut(line.len());
        let (spectrum, room) = as_complex(room).split_at_mut(self.twiddles.len());
        // The plans fail only on lengths that differ from theirs.
        vectorized(
            #[inline(always)]
            || match direction {
                Direction::Forward => {
                    shuffle(line, shuffled, |entry, place| *place = *entry);
                    _ = self.plans.0.process_with_scratch(shuffled, spectrum, room);
                    self.rotate(spectrum, line);
                }
                Direction::Adjoint => {
                    self.rotate_back(line, spectrum);
                    _ = self.plans.1.process_with_scratch(spectrum, shuffled, room);
                    shuffle(line, shuffled, |entry, place| *entry = *place);
                }
            },
        );
    }

    /// Each Fourier coefficient `k` holds the cosine coefficients `k` and `n - k`.
    #[inline(always)]
    fn rotate(&self, spectrum: &[Complex<R>], line: &mut [R]) {
        let (low, high) = line.split_at_mut(spectrum.len());
        low[0] = spectrum[0].re * self.twiddles[0].re * R::FRAC_1_SQRT_2();
        let pairs = || spectrum[1..].iter().zip(&self.twiddles[1..]);
        for (low, (v, w)) in low[1..].iter_mut().zip(pairs()) {
            *low = v.re * w.re - v.im * w.im;
        }
        for (high, (v, w)) in high.iter_mut().rev().zip(pairs()) {
            *high = -v.re * w.im - v.im * w.re;
        }
    }

    #[inline(always)]
    fn rotate_back(&self, line: &[R], spectrum: &mut [Complex<R>]) {
        let (zero, half) = (R::of(0.0), R::of(0.5));
        spectrum[0] = Complex::new(line[0] * self.twiddles[0].re * R::FRAC_1_SQRT_2(), zero);
        let pairs = line[1..]
            .iter()
            .zip(line.iter().rev())
            .zip(&self.twiddles[1..]);
        for (v, ((&low, &high), w)) in spectrum[1..].iter_mut().zip(pairs) {
            *v = Complex::new(low * w.re - high * w.im, -low * w.im - high * w.re).scale(half);
        }
        if line.len().is_multiple_of(2) {
            spectrum[line.len() / 2].im = zero;
        }
    }
}

/// Pairs each entry with its place in the order: even entries rising, then odd ones falling.
#[inline(always)]
fn shuffle<R>(line: &mut [R], shuffled: &mut [R], copy: impl Fn(&mut R, &mut R)) {
    let (pairs, last) = line.as_chunks_mut::<2>();
    let (rising, falling) = shuffled.split_at_mut(pairs.len() + last.len());
    if let [last] = last {
        copy(last, &mut rising[pairs.len()]);
    }
    for (([even, odd], up), down) in pairs.iter_mut().zip(rising).zip(falling.iter_mut().rev()) {
        copy(even, up);
        copy(odd, down);
    }
}
