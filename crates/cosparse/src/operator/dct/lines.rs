//! The cosine transform of one line: shuffle it, take its FFT, and rotate each coefficient.

use std::f64::consts::PI;

use num_complex::Complex;

use crate::linalg::vectorized;
use crate::operator::kernel::Direction;
use crate::operator::kernel::fft::{Plans, RealPlans, as_complex, plan_complex, plan_real};
use crate::{Real, Result};

/// `scale √(2/n) exp(-iπk/2n)` for each `k` below `n`.
fn twiddles<R: Real>(len: usize, scale: f64) -> impl Iterator<Item = Complex<R>> {
    let n = len as f64;
    (0..len).map(move |k| {
        let twiddle = Complex::from_polar(scale * (2.0 / n).sqrt(), -PI * k as f64 / (2.0 * n));
        Complex::new(R::of(twiddle.re), R::of(twiddle.im))
    })
}

/// The transform of complex lines.
pub struct ComplexLines<R> {
    plans: Plans<R>,
    twiddles: Vec<Complex<R>>,
}

impl<R: Real> ComplexLines<R> {
    pub fn new(len: usize) -> Result<Self> {
        Ok(Self {
            plans: plan_complex(len)?,
            twiddles: twiddles(len, 0.5).collect(),
        })
    }

    pub fn room(&self) -> usize {
        let [forward, inverse] = &self.plans;
        forward.len()
            + forward
                .get_inplace_scratch_len()
                .max(inverse.get_inplace_scratch_len())
    }

    #[inline(never)]
    pub fn transform(
        &self,
        line: &mut [Complex<R>],
        room: &mut [Complex<R>],
        direction: Direction,
    ) {
        let (shuffled, room) = room.split_at_mut(line.len());
        let plan = &self.plans[direction as usize];
        vectorized(
            #[inline(always)]
            move || match direction {
                Direction::Forward => {
                    shuffle(line, shuffled, |entry, place| *place = *entry);
                    plan.process_with_scratch(shuffled, room);
                    self.rotate(shuffled, line, |w, v, mirror| {
                        let (sum, difference) = (v + mirror, v - mirror);
                        Complex::new(
                            w.re * sum.re - w.im * difference.im,
                            w.re * sum.im + w.im * difference.re,
                        )
                    });
                }
                Direction::Adjoint => {
                    self.rotate(line, shuffled, |w, v, mirror| {
                        w.conj() * Complex::new(v.re + mirror.im, v.im - mirror.re)
                    });
                    plan.process_with_scratch(shuffled, room);
                    shuffle(line, shuffled, |entry, place| *entry = *place);
                }
            },
        );
    }

    /// `to[k] = mix(twiddle k, from[k], from[n - k])`.
    #[inline(always)]
    fn rotate(
        &self,
        from: &[Complex<R>],
        to: &mut [Complex<R>],
        mix: impl Fn(Complex<R>, Complex<R>, Complex<R>) -> Complex<R>,
    ) {
        to[0] = from[0].scale(self.twiddles[0].re * R::SQRT_2());
        let inputs = self.twiddles[1..]
            .iter()
            .zip(&from[1..])
            .zip(from.iter().rev());
        for (to, ((&twiddle, &v), &mirror)) in to[1..].iter_mut().zip(inputs) {
            *to = mix(twiddle, v, mirror);
        }
    }
}

/// The transform of one real line.
pub struct RealLine<R> {
    plans: RealPlans<R>,
    /// `√(2/n) exp(-iπk/2n)` for `k` up to `n / 2`.
    twiddles: Vec<Complex<R>>,
}

impl<R: Real> RealLine<R> {
    pub fn new(len: usize) -> Result<Self> {
        Ok(Self {
            plans: plan_real(len)?,
            twiddles: twiddles(len, 1.0).take(len / 2 + 1).collect(),
        })
    }

    pub fn room(&self) -> usize {
        let (forward, inverse) = &self.plans;
        let own = forward.get_scratch_len().max(inverse.get_scratch_len());
        forward.len() + 2 * (self.twiddles.len() + own)
    }

    #[inline(never)]
    pub fn transform(&self, line: &mut [R], room: &mut [R], direction: Direction) {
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
